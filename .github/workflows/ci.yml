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
          apt-get install -qq --no-install-recommends ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: .ci/run
