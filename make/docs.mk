# make test-docs             the manual's links and names, and its code that needs only NumPy
# make test-docs-frameworks  its code that needs PyTorch, JAX, TensorFlow or Dask
#
# Its C and C++ run in `make test-install`.

.PHONY: test-docs test-docs-frameworks

FRAMEWORK_PAGES := tests/manual/test_framework_pages.py

test-docs: module $(call needs,test)
	"$(PY)" -m pytest tests/manual --ignore $(FRAMEWORK_PAGES)

test-docs-frameworks: module $(call needs,test frameworks test-dask)
	"$(PY)" -m pytest $(FRAMEWORK_PAGES)

test: test-docs

# `make run` is the README's first command.
test-all: run test-docs-frameworks
