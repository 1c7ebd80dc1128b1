# make lint    clang-format, clang-tidy and ruff on all code, and mypy on the Python source
# make format  rewrites what the formatters can mend
#
# The tools are pinned in pyproject.toml, so that every machine gives the same verdict; clang-tidy
# before 16 cannot read libstdc++'s ranges. Linting the benchmarks needs Google Benchmark.

tracked = $(or $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1))),\
	$(error git lists no $(1), so nothing would be checked))
FORMATTED = $(call tracked,'*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh')
CUDA_ROOT = $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc)))

# $(call tidy,FILES,ARGUMENTS)
tidy = printf '%s\n' $(1) | xargs -r -P $(or $(JOBS),$$(getconf _NPROCESSORS_ONLN)) -I {} \
	clang-tidy --quiet {} $(2)
# $(call tidy_cpp,FILES,FLAGS)
tidy_cpp = $(call tidy,$(1),-p $(BUILD) $(addprefix --extra-arg=,$(2) $(WITH_COMMON_HEADERS)) \
	--extra-arg=-idirafter$$($(CXX) -print-file-name=include) --extra-arg=-isystem/usr/include/eigen3)
WITH_COMMON_HEADERS = -fmodules -fno-implicit-module-maps -fmodules-cache-path="$(CURDIR)/$(BUILD)/modules" \
	-fmodule-map-file="$(CURDIR)/make/tidy/module.modulemap" -include"$(CURDIR)/make/tidy/common_headers.hpp"
GTEST_USERS := tests/cpp/%_test.cpp tests/c_api/%_test.cpp

.PHONY: lint lint-format lint-python lint-cpp lint-cuda format

lint: lint-format lint-python lint-cpp lint-cuda

lint-format: $(call needs,lint)
	@clang-format --dry-run --Werror $(FORMATTED)

lint-python: $(call needs,lint)
	"$(PY)" -m ruff format --check .
	"$(PY)" -m ruff check .
	"$(PY)" -m mypy

# This tree is never built: it only lists every source's flags. The sanitizers' headers come with
# the compiler, not with clang-tidy.
lint-cpp: BUILD := build/lint
lint-cpp: $(call needs,lint)
	$(CONFIGURE) -DSTREW_BUILD_TESTS=ON -DSTREW_BUILD_BENCHMARKS=ON
	rm -rf $(BUILD)/modules
	@$(call tidy_cpp,$(filter-out $(GTEST_USERS),$(call tracked,'*.cpp')))
	@$(call tidy_cpp,$(filter $(GTEST_USERS),$(call tracked,'*.cpp')),-DSTREW_WITH_GTEST)
	@$(call tidy,$(call tracked,'*.c'),-- -std=c99 -Iinclude)
	@$(call tidy,tests/ascend/routines.hpp,-- -std=c++20)

# nvcc's flags mean nothing to clang-tidy, so the kernels get their own.
lint-cuda: $(call needs,lint)
ifneq ($(CUDA_ROOT),)
	@$(call tidy,$(call tracked,'*.cu'),-- -std=c++20 -Iinclude -Isrc --cuda-path=$(CUDA_ROOT) \
		-isystem $(CUDA_ROOT)/include/cccl --cuda-host-only -Wno-unknown-cuda-version)
else
	@echo "nvcc is not on PATH, so the CUDA kernels $(if $(CI),cannot be linted,are skipped)"
	@$(if $(CI),false)
endif

format: $(call needs,lint)
	@clang-format -i $(FORMATTED)
	"$(PY)" -m ruff check --fix-only .
	"$(PY)" -m ruff format .
