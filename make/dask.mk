# make test-dask   the calls on Dask arrays, in this process and on a local cluster
# make bench-dask  their speed beside Dask's own, flox and one process, and their memory; ARGS=--help lists the options

.PHONY: test-dask bench-dask

test-dask: module $(call needs,test test-dask)
	"$(PY)" -m pytest tests/chunked

bench-dask: module $(call needs,bench-dask)
	"$(PY)" -m benchmarks.chunked $(ARGS)

test-all: test-dask
