# make test-ascend  the Ascend kernels without an NPU: in Triton's interpreter, through Huawei's
#                   compiler, and that compiler's output on the CPU. It always installs, into
#                   build/ascend, and needs Python 3.11, clang-19 and mlir-19-tools
# make npu-check    on an NPU: build, test and benchmark; installs nothing, and needs $(PYTHON) to have
#                   strew's dependencies, nanobind, pytest, Hypothesis, torch_npu and triton-ascend

.PHONY: test-ascend npu-check

ASCEND := build/ascend
# The tests use the first two's internal interfaces, and the interpreter breaks on NumPy 2.4.
ASCEND_PINS := triton-ascend==3.2.0 ascendnpu-ir==1.2.0 numpy==2.2.* pybind11 setuptools
ASCEND_PYTEST := $(ASCEND)/bin/python -m pytest

# Triton-Ascend installs under the name of the Triton that PyTorch requires, so that one goes first.
test-ascend: module $(call needs,test-oldest)
	"$(PY)" -m venv --clear --without-pip $(ASCEND)
	$(call install_into,$(ASCEND),torch==2.9.* pytest hypothesis $$("$(PY)" make/floors.py strew | cut -d= -f1))
	"$(PY)" -m pip --python $(ASCEND)/bin/python uninstall --quiet --yes triton
	$(call install_into,$(ASCEND),$(ASCEND_PINS))
	TRITON_INTERPRET=1 $(ASCEND_PYTEST) tests/ascend/test_interpreter.py
	$(ASCEND_PYTEST) tests/ascend/test_compiler.py
	rm -rf $(ASCEND)

test-all: test-ascend

NPU := build/npu

# The vendor's SDK puts its own packages on the path.
npu-check: export PYTHONPATH := $(PYTHONPATH):$(INHERITED_PYTHONPATH)
npu-check:
	@"$(PYTHON)" -c 'import sys, torch_npu; sys.exit(not torch_npu.npu.is_available())' || { \
		echo "npu-check needs an Ascend NPU, and $(PYTHON) with torch_npu finds none" >&2; false; }
	cmake -S . -B $(NPU) --log-level=WARNING -DSTREW_CUDA=OFF -DSTREW_BUILD_PYTHON=ON \
		-DPython_EXECUTABLE="$$(command -v "$(PYTHON)")"
	MAKEFLAGS= cmake --build $(NPU) -j $(or $(JOBS),$(CORES)) --target _core
	cmake --install $(NPU) --component python --prefix python
	"$(PYTHON)" -m pytest tests/npu
	"$(PYTHON)" -m benchmarks.npu
