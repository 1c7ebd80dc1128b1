# make bench                      strew beside its peers on every workload; results in build/bench
# make bench ROWS='graph_* mesh'  some of them
# make bench ARGS='--quick'       strew alone; ARGS=--help lists the other options
# make bench-calls                the fixed cost of a call, alone and inside frameworks
# make bench-exact                exact sums beside the default ones
# make bench-verify               `strew.verify` as the number of updates grows
# make bench-kernels              the C++ kernels, with Google Benchmark; ARGS are its own

.PHONY: bench bench-calls bench-exact bench-verify bench-kernels test-bench

bench: module $(call needs,bench)
	"$(PY)" -m benchmarks $(if $(ROWS),'$(ROWS)') $(ARGS)

bench-calls: module $(call needs,bench)
	"$(PY)" -m benchmarks.calls $(ARGS)

bench-exact: module $(call needs)
	"$(PY)" -m benchmarks.exact $(ARGS)

bench-verify: module $(call needs)
	"$(PY)" -m benchmarks.verify $(ARGS)

bench-kernels: $(call needs)
	$(CONFIGURE) -DSTREW_BUILD_BENCHMARKS=ON
	$(COMPILE) --target strew_kernel_benchmarks
	$(BUILD)/benchmarks/strew_kernel_benchmarks $(ARGS)

test-bench: module $(call needs,test bench)
	"$(PY)" -m pytest tests/benchmarks

test-all: test-bench
