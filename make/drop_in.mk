# make test-drop-in   packages/torch-scatter: its interface, TorchScript, export and devices
# make bench-drop-in  its speed beside the original; ARGS=--help lists the options
# make test-original  its values beside the original's
#
# The last two first compile the original from its source release, into build/original, which takes
# about ten minutes. Remove that folder after changing PyTorch.

.PHONY: test-drop-in bench-drop-in test-original

ORIGINAL := build/original
# It needs a process in which PyTorch Geometric has not yet looked for torch_scatter.
GEOMETRIC_ON_DROP_IN := tests/drop_in/test_geometric.py

test-drop-in: module $(call needs,test frameworks)
	"$(PY)" -m pytest tests/drop_in --ignore $(GEOMETRIC_ON_DROP_IN)

# Its setup.py imports PyTorch, and pip's cache would not notice another release of that.
$(ORIGINAL): | $(call needs,frameworks)
	FORCE_ONLY_CPU=1 $(if $(JOBS),MAX_JOBS=$(JOBS)) $(PIP_INSTALL) --no-deps --no-build-isolation \
		--use-pep517 --no-cache-dir --no-binary torch-scatter --target $@ torch-scatter==2.1.2

bench-drop-in: module $(ORIGINAL)
	"$(PY)" -m benchmarks.drop_in $(ORIGINAL) $(ARGS)

test-original: module $(ORIGINAL) $(call needs,test)
	"$(PY)" -m pytest tests/original

test-all: test-drop-in
