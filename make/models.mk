# make test-models  the examples that train models in PyTorch, and that decode with transformers;
#                   PyTorch Geometric on packages/torch-scatter.
#                   Downloads distilbert/distilgpt2 (350 MB) on its first run.

.PHONY: test-models

test-models: module $(call needs,test models)
	"$(PY)" -m pytest tests/models
	"$(PY)" -m pytest $(GEOMETRIC_ON_DROP_IN)

test-all: test-models
