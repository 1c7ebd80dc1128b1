name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  all:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    env:
      # StableHLO's test vectors, the field cases and Cora are not in this repository, so the tests
      # that read them are skipped here, and listed as skipped.
      STREW_SHARED: none
    steps:
      # Without git, the checkout would be a plain folder.
      - run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends bzip2 ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      # For the Pythons of the other systems.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    env:
      STREW_SHARED: none
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make run
      - run: make test

  # Each wheel is installed, and runs `strew demo`.
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: pipx run cibuildwheel
        env:
          CIBW_SKIP: cp31[134]-*
