# make test-oldest  the tests on the floor of each requirement in pyproject.toml, and on PyTorch 2.10
#
# It always installs, into build/oldest, which takes 8 GB while it runs. Not all floors have wheels
# beyond Python 3.12. With ENV=, name a JAXLIB that is no newer than JAX's floor.

.PHONY: test-oldest

OLDEST := build/oldest
OLDEST_PYTEST := PATH="$(CURDIR)/$(OLDEST)/bin:$$PATH" $(OLDEST)/bin/python -m pytest

# $(call floors,EXTRAS). tensorflow-cpu is the same release, without the GPU kernels.
floors = $$("$(PY)" make/floors.py $(1) | sed 's/^tensorflow==/tensorflow-cpu==/')
install_oldest = $(call install_into,$(OLDEST),$(1))

# These are slow, and test strew's own kernels and rules more than its use of other packages.
OLDEST_LEFT_OUT := $(addprefix --ignore tests/python/test_,\
	against_oracle.py check_kernel.py exact.py torch_scatter_dialect.py)
frameworks_tests = $(patsubst %,tests/frameworks/test_%.py,$(1))
# A dialect is compared only with the release that it follows, so those tests are not among these.
OLDEST_FRAMEWORK_TESTS := tests/chunked/test_graphs.py $(call frameworks_tests,\
	array_kinds exact_sums host_pools porting_kinds segment_kinds \
	jax_32_bit_mode jax_primitive jax_random_keys \
	tensorflow_graphs tensorflow_kernels tensorflow_tapes \
	torch_autograd torch_freed_storage torch_jit_trace torch_patch torch_tracers) \
	tests/drop_in/test_torchscript.py
OLDEST_COMPILE_TESTS := $(call frameworks_tests,torch_compiled_plans) \
	$(addprefix tests/frameworks/test_torch_compile.py::test_,\
		every_call_compiles_whole_to_the_same_bits one_graph_serves_every_size) \
	tests/frameworks/test_torch_compiled_numbers.py::test_a_changed_value_is_still_checked

# The floors exclude one another: TensorFlow's needs a later ml_dtypes, and ONNX's a later protobuf
# than TensorFlow's takes. So they are installed in turn.
test-oldest: module $(call needs,test-oldest)
	"$(PY)" -m venv --clear --without-pip $(OLDEST)
	$(call install_oldest,$(call floors,strew test))
	$(OLDEST_PYTEST) $(OLDEST_LEFT_OUT)
	$(call install_oldest,$(call floors,torch jax tensorflow test-dask))
	$(OLDEST_PYTEST) $(OLDEST_FRAMEWORK_TESTS) $(OLDEST_COMPILE_TESTS)
	$(call install_oldest,torch==2.10.*)
	$(OLDEST_PYTEST) $(OLDEST_COMPILE_TESTS)
	$(call install_oldest,$(call floors,onnx))
	$(OLDEST_PYTEST) $(call frameworks_tests,onnx_dialect)
	rm -rf $(OLDEST)

test-all: test-oldest
