# make test-cuda  the CUDA back end without a GPU: emulated on the host, then compiled by nvcc
# make gpu-check  on a GPU: build, test, sanitise and benchmark; installs nothing, and needs $(PYTHON)
#                 to have nanobind, pytest, Hypothesis, ml_dtypes, PyTorch, JAX and CuPy
# make gpu-test, gpu-sanitize and gpu-bench are its parts. ARGS go to the benchmark.

.PHONY: test-cuda test-cuda-emulated test-cuda-python test-cuda-build
.PHONY: gpu-check gpu-build gpu-test gpu-sanitize gpu-bench

# A tree keeps the generator that it was made with. Unlike Ninja, Make must be told to use the cores.
generator_for = $(if $(wildcard $(1)/Makefile),,$(if $(shell PATH="$(PATH)"; command -v ninja),\
	-G Ninja -DCMAKE_MAKE_PROGRAM="$$(command -v ninja)"))
CORES = $(shell env -u OMP_NUM_THREADS nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

# $(call build_with_cuda,tree,python,CMake options) leaves a whole package in tree/site.
define build_with_cuda
	cmake -S . -B $(1) $(or $(call generator_for,$(1)),-G "Unix Makefiles") \
		--log-level=WARNING $(WERROR) -DSTREW_CUDA=ON -DSTREW_BUILD_PYTHON=ON \
		-DPython_EXECUTABLE="$$(command -v "$(2)")" $(3)
	MAKEFLAGS= cmake --build $(1) -j $(or $(JOBS),$(CORES)) --target _core strew_gpu_tests
	rm -rf $(1)/site && mkdir $(1)/site && cp -R python/strew $(1)/site && rm -f $(1)/site/strew/*.so
	cmake --install $(1) --component python --prefix $(1)/site
endef

test-all: test-cuda-emulated test-cuda-python test-cuda-build

test-cuda: test-cuda-emulated test-cuda-python test-cuda-build

# ThreadSanitizer cannot start where addresses are randomised too widely.
test-cuda-emulated: $(call needs)
	$(CONFIGURE)
	$(COMPILE) --target strew_emulated_tests strew_emulated_races
	$(BUILD)/tests/cuda/strew_emulated_tests
	$$(setarch -R true 2>/dev/null && echo setarch -R) \
		$(BUILD)/tests/cuda/strew_emulated_races --percent 5 small_random dense_rows batches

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
GPU_TESTS := $(GPU)/tests/cuda/strew_gpu_tests
GPU_PYTHON := PYTHONPATH=$(GPU)/site "$(PYTHON)"
SANITIZE := compute-sanitizer --error-exitcode 1 --report-api-errors no --tool

gpu-check: gpu-test gpu-sanitize gpu-bench

gpu-build:
	$(call build_with_cuda,$(GPU),$(PYTHON),-DCMAKE_CUDA_ARCHITECTURES=native)

gpu-test: gpu-build
	$(GPU_TESTS)
	$(GPU_PYTHON) -m pytest tests/gpu

gpu-sanitize: gpu-build
	$(SANITIZE) memcheck $(GPU_TESTS) --percent 10 small_random dense_rows batches segment a_plan
	$(SANITIZE) racecheck $(GPU_TESTS) --percent 3 small_random dense_rows batches

gpu-bench: gpu-build
	$(GPU_PYTHON) -m benchmarks.gpu --output $(GPU)/benchmark.json $(ARGS)
