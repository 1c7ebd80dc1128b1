# make docs                  the manual as a site, in build/site; a warning fails it
# make test-docs             the manual's links and names, and its code that needs only NumPy
# make test-docs-frameworks  its code that needs PyTorch, JAX, TensorFlow or Dask
# make test-site             that the site shows every public name, and loads nothing from elsewhere
#
# Its C and C++ run in `make test-install`.

.PHONY: docs test-docs test-docs-frameworks test-site

FRAMEWORK_PAGES := tests/manual/test_framework_pages.py
SITE_TESTS := tests/manual/test_site.py

docs: module $(call needs,docs)
	COLUMNS=100 "$(PY)" -m mkdocs build

test-docs: module $(call needs,test)
	"$(PY)" -m pytest tests/manual --ignore $(FRAMEWORK_PAGES) --ignore $(SITE_TESTS)

test-docs-frameworks: module $(call needs,test frameworks test-dask)
	"$(PY)" -m pytest $(FRAMEWORK_PAGES)

test-site: docs $(call needs,test)
	"$(PY)" -m pytest $(SITE_TESTS)

test: test-docs

# `make run` is the README's first command.
test-all: run test-docs-frameworks test-site
