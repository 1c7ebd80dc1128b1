# make test-large  more than 2^31 elements, and more than 2^31 updates. Needs 10 GiB of free memory,
#                  so it is no part of `make test-all`.

.PHONY: test-large

test-large: module $(call needs,test)
	"$(PY)" -m pytest tests/large
