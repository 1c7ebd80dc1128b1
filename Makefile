# make run       set up .venv, build, and run the demo
# make test      the C++ tests, and the Python tests that need only NumPy
# make test-all  what needs heavy packages or further builds
#
# PYTHON=python3.12 picks the interpreter for .venv. ENV=/path/to/env uses an environment that
# already holds the dependencies and a jaxlib, and installs nothing. JOBS=2 limits the build.

PYTHON ?= python3
BUILD := build/dev
.DEFAULT_GOAL := module
# Several targets share one build tree and one environment.
.NOTPARALLEL:

ifeq ($(origin ENV),command line)
  VENV := $(abspath $(ENV))
  needs =
else
  VENV := $(CURDIR)/.venv
  # $(call needs,test lint) is the prerequisite that installs these extras of pyproject.toml.
  needs = $(eval EXTRAS += $(1))$(addprefix .venv/installed-,build $(1)) .venv/xla-header
  EXTRAS := build
  JAXLIB := $(VENV)/xla-header/jaxlib
endif

PY := $(VENV)/bin/python
export PATH := $(VENV)/bin:$(PATH)
# Given the usual shell, Apple's make starts simple commands itself, and looks on the PATH it began with.
SHELL := /usr/bin/env sh
INHERITED_PYTHONPATH := $(PYTHONPATH)
export PYTHONPATH := $(CURDIR)/python

WERROR := -DSTREW_WERROR=$(if $(CI),ON,OFF)
# $(call configure,TREE) and $(call compile,TREE)
configure = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(WERROR) -DSTREW_CUDA=OFF \
	-DCMAKE_MAKE_PROGRAM="$$(command -v ninja)"
compile = cmake --build $(1) $(if $(JOBS),-j $(JOBS))
WITH_PYTHON = -DSTREW_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(PY)" -DSTREW_JAXLIB_DIR="$(JAXLIB)"
CONFIGURE = $(call configure,$(BUILD)) $(WITH_PYTHON)
COMPILE = $(call compile,$(BUILD))

.PHONY: dependencies module run test test-cpp test-python test-frameworks test-all clean

# An environment that is too old or half made must not stay, or every later try would use it.
.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "strew needs Python 3.11 or later; name one, as in: make run PYTHON=python3.12" >&2; false; }
	$(PYTHON) -m venv .venv || { rm -f $@; false; }

PIP_INSTALL := "$(PY)" -m pip install --quiet --disable-pip-version-check
# The editable install brings the dependencies and the `strew` command. `module` compiles.
# $(call install,INSTALLER,EXTRAS)
install = STREW_DEPENDENCIES_ONLY=1 $(1) --config-settings editable.mode=inplace \
	--editable ".[$$(echo $(2) | tr ' ' ,)]"

.venv/installed-%: pyproject.toml | .venv/pyvenv.cfg
	$(call install,$(PIP_INSTALL),$*)
	touch $@

# What any target needs, all at once. uv unpacks the frameworks several times as fast as pip, but
# does not read pip's settings, which may be the only way to an index.
dependencies: $(call needs)
	$(if $(EXTRAS),,$(error ENV= installs nothing))
	$(PIP_INSTALL) uv
	$(call install,"$(PY)" -m uv pip install --quiet,$(sort $(EXTRAS))) || \
		$(call install,$(PIP_INSTALL),$(sort $(EXTRAS)))
	touch $(addprefix .venv/installed-,$(sort $(EXTRAS)))

# $(call install_into,ENVIRONMENT,REQUIREMENTS), with pip likewise. Triton serves only GPUs.
install_into = set -f; \
	echo triton | "$(PY)" -m uv pip install --quiet --python $(1) --excludes - $(2) || \
	"$(PY)" -m pip --python $(1)/bin/python install --quiet --disable-pip-version-check $(2)

# Only the header of the pinned jaxlib is unpacked, so that any JAX can be installed beside it.
.venv/xla-header: pyproject.toml make/xla_header.py | .venv/pyvenv.cfg
	"$(PY)" make/xla_header.py $@

# Builds the extension module and puts it beside the Python source.
module: $(call needs)
	$(CONFIGURE)
	$(COMPILE) --target _core
	cmake --install $(BUILD) --component python --prefix python

run: module
	"$(PY)" -m strew demo

test: test-cpp test-python

test-cpp: $(call needs)
	$(CONFIGURE) -DSTREW_BUILD_TESTS=ON
	$(COMPILE)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error $(if $(JOBS),-j $(JOBS))

test-python: module $(call needs,test)
	"$(PY)" -m pytest

test-frameworks: module $(call needs,test frameworks)
	"$(PY)" -m pytest tests/frameworks

test-all: test-frameworks

clean:
	rm -rf build python/strew/_core.*.so

include $(wildcard make/*.mk)
