# make test-cuda  the CUDA back end without a GPU: emulated on the host, then compiled by nvcc
# make gpu-check  on a GPU: builds for it, and runs the parts below in their order. It installs
#                 nothing, and needs $(PYTHON) to have nanobind, pytest, Hypothesis, ml_dtypes,
#                 PyTorch, JAX and CuPy, and for the last part Numba and rich
#
# Each part is a target, sized to take under ten minutes. The most telling come first:
#   gpu-test-kernels    seeded requests against the reference loop; plans, streams and graphs
#   gpu-test-python     tests/gpu: arrays of PyTorch, CuPy and JAX
#   gpu-bench-messages  a suite of the GPU benchmark, which checks every answer
#   gpu-bench-segments, gpu-bench-scatters, gpu-bench-caches
#   gpu-memcheck        a share of those requests under compute-sanitizer
#   gpu-racecheck
#   gpu-cpu-table       the CPU benchmark on many cores, which such a machine has
# gpu-test, gpu-sanitize and gpu-bench each run the parts of their kind. ARGS go to the benchmarks,
# and their figures to the folder RESULTS. Rows of real data need STREW_SHARED, as in `make bench`.
#
# Where a GPU is at hand only briefly, build beforehand on any machine with nvcc, whose processor is
# of the same kind and whose C and C++ libraries are no newer:
#   make gpu-prebuild ARCH=90 PYTHON=python3.12  for that GPU, and that machine's version of Python
# Copy the checkout with build/gpu-prebuilt, which holds two files. There, with no compiler or network:
#   make gpu-test-kernels PREBUILT=1             or any other of these targets

.PHONY: test-cuda test-cuda-emulated test-cuda-python test-cuda-build

# A tree keeps the generator that it was made with. Unlike Ninja, Make must be told to use the cores.
generator_for = $(if $(wildcard $(1)/Makefile),,$(if $(shell PATH="$(PATH)"; command -v ninja),\
	-G Ninja -DCMAKE_MAKE_PROGRAM="$$(command -v ninja)"))
CORES = $(shell env -u OMP_NUM_THREADS nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

# $(call copy_package,tree) leaves the Python source alone in tree/site.
copy_package = rm -rf $(1)/site && mkdir -p $(1)/site && cp -R python/strew $(1)/site && \
	rm -f $(1)/site/strew/*.so

# $(call build_with_cuda,tree,python,CMake options) leaves a whole package in tree/site.
define build_with_cuda
	cmake -S . -B $(1) $(or $(call generator_for,$(1)),-G "Unix Makefiles") \
		--log-level=WARNING $(WERROR) -DSTREW_CUDA=ON -DSTREW_BUILD_PYTHON=ON \
		-DPython_EXECUTABLE="$$(command -v "$(2)")" $(3)
	MAKEFLAGS= cmake --build $(1) -j $(or $(JOBS),$(CORES)) --target _core strew_gpu_tests
	$(call copy_package,$(1))
	cmake --install $(1) --component python --prefix $(1)/site
endef

test-all: test-cuda-emulated test-cuda-python test-cuda-build

test-cuda: test-cuda-emulated test-cuda-python test-cuda-build

# The tests that reach every kernel with a barrier.
RACE_TESTS := small_random dense_rows batches long_runs_of dots_of

# ThreadSanitizer cannot start where addresses are randomised too widely.
test-cuda-emulated: $(call needs)
	$(CONFIGURE)
	$(COMPILE) --target strew_emulated_tests strew_emulated_races
	$(BUILD)/tests/cuda/strew_emulated_tests
	$$(setarch -R true 2>/dev/null && echo setarch -R) \
		$(BUILD)/tests/cuda/strew_emulated_races --percent 5 $(RACE_TESTS)

test-cuda-python: $(call needs,test torch)
	$(CONFIGURE)
	$(COMPILE) --target strew_emulated_module
	"$(PY)" -m pytest tests/emulated

ifneq ($(shell command -v nvcc),)
# sm_75 has the tightest limits. A test compiles what differs for the other architectures.
test-cuda-build: $(call needs,test)
	mkdir -p build/cuda/ptx
	$(call build_with_cuda,build/cuda,$(PY),-DCMAKE_CUDA_ARCHITECTURES=75 \
		-DSTREW_JAXLIB_DIR="$(JAXLIB)" -DSTREW_KEEP_PTX="$(CURDIR)/build/cuda/ptx")
	PYTHONPATH=build/cuda/site "$(PY)" -m pytest tests/cuda
else
test-cuda-build:
	@echo "nvcc is not on PATH, so the CUDA build $(if $(CI),cannot be tested,is skipped)"
	@$(if $(CI),false)
endif

GPU := build/gpu
GPU_PREBUILT := build/gpu-prebuilt
RESULTS := build/gpu-results
GPU_TESTS := $(if $(PREBUILT),$(GPU_PREBUILT),$(GPU)/tests/cuda)/strew_gpu_tests
# Unbuffered, so that a part that is cut short leaves what it had found.
GPU_PYTHON := PYTHONPATH=$(GPU)/site PYTHONUNBUFFERED=1 "$(PYTHON)"
SANITIZE := compute-sanitizer --error-exitcode 1 --report-api-errors no --tool
GPU_TEST_PARTS := gpu-test-kernels gpu-test-python
GPU_BENCH_PARTS := $(addprefix gpu-bench-,messages segments scatters caches)
GPU_SANITIZE_PARTS := gpu-memcheck gpu-racecheck
GPU_PARTS := $(GPU_TEST_PARTS) $(GPU_BENCH_PARTS) $(GPU_SANITIZE_PARTS) gpu-cpu-table

.PHONY: gpu-check gpu-prebuild gpu-build gpu-test gpu-sanitize gpu-bench $(GPU_PARTS)

gpu-check: $(GPU_PARTS)
gpu-test: $(GPU_TEST_PARTS)
gpu-sanitize: $(GPU_SANITIZE_PARTS)
$(GPU_PARTS) gpu-bench: gpu-build

PRINT_BUILD_REQUIREMENTS := import sys, tomllib; \
	print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")

gpu-prebuild: TREE := build/gpu-prebuild
gpu-prebuild: $(call needs)
	$(if $(ARCH),,$(error name the GPU's architecture, as in ARCH=90 for an H100))
	"$(PYTHON)" -m venv --clear $(TREE)/env
	"$(PY)" -c '$(PRINT_BUILD_REQUIREMENTS)' < pyproject.toml > $(TREE)/requirements.txt
	$(TREE)/env/bin/python -m pip install --quiet --disable-pip-version-check -r $(TREE)/requirements.txt
	$(call build_with_cuda,$(TREE),$(CURDIR)/$(TREE)/env/bin/python,--fresh \
		-DCMAKE_CUDA_ARCHITECTURES="$(ARCH)" -DSTREW_JAXLIB_DIR="$(JAXLIB)")
	rm -rf $(GPU_PREBUILT) && mkdir $(GPU_PREBUILT)
	cp $(TREE)/site/strew/_core.*.so $(TREE)/tests/cuda/strew_gpu_tests $(GPU_PREBUILT)

# A prebuilt module goes beside the checkout's Python source, which can so be mended on the spot.
gpu-build:
ifdef PREBUILT
	$(call copy_package,$(GPU))
	cp $(GPU_PREBUILT)/_core.*.so $(GPU)/site/strew
else
	$(call build_with_cuda,$(GPU),$(PYTHON),-DCMAKE_CUDA_ARCHITECTURES=native)
endif
	mkdir -p $(RESULTS)

gpu-test-kernels:
	$(GPU_TESTS)

gpu-test-python:
	$(GPU_PYTHON) -m pytest tests/gpu

$(GPU_BENCH_PARTS): gpu-bench-%:
	$(GPU_PYTHON) -m benchmarks.gpu --suite $* --output $(RESULTS)/$*.json $(ARGS)

# In one process, so that ARGS may name rows of any suite.
gpu-bench:
	$(GPU_PYTHON) -m benchmarks.gpu --output $(RESULTS)/benchmark.json $(ARGS)

gpu-memcheck:
	$(SANITIZE) memcheck $(GPU_TESTS) --percent 10 $(RACE_TESTS) heads_dots segment a_plan

gpu-racecheck:
	$(SANITIZE) racecheck $(GPU_TESTS) --percent 3 $(RACE_TESTS)

gpu-cpu-table:
	$(GPU_PYTHON) -m benchmarks histogram sparse narrow graph_add graph_add_planned graph_max \
		graph_set embedding tensor_scatter_sub elements 'cache_[dp]*' \
		--peers numba,torch,jax,numpy --threads 1,2,4,8 --rounds 2 --output $(RESULTS)/cpu $(ARGS)
