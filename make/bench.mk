# make bench                      strew beside its peers on every workload; results in build/bench
# make bench SUITE=segments       one suite: scatters, segments, indexing, caches, messages or steps
# make bench ROWS='graph_* mesh'  some rows
# make bench ARGS='--quick'       strew alone; ARGS=--help lists the other options
# make bench-sweep                segment reductions in many shapes; lists each point that strew loses
# make bench-scale                whether rows keep half of their ratio at ten times their size
# make bench-growth               `gather_scatter` on both sides of the scratch limit
# make bench-calls                the fixed cost of a call, alone and inside frameworks
# make bench-exact                exact sums beside the default ones
# make bench-verify               `strew.verify` as the number of updates grows
# make bench-kernels              the C++ kernels, with Google Benchmark; ARGS are its own

.PHONY: bench bench-sweep bench-scale bench-growth
.PHONY: bench-calls bench-exact bench-verify bench-kernels test-bench

BENCH = "$(PY)" -m benchmarks $(if $(ROWS),'$(ROWS)') $(if $(SUITE),--suite '$(SUITE)') $(ARGS)

bench: module $(call needs,bench)
	$(BENCH)

bench-sweep: module $(call needs,bench)
	"$(PY)" -m benchmarks.sweep $(ARGS)

bench-scale: module $(call needs,bench)
	$(BENCH) --threads '' --scale 1 --output build/bench-scale/1
	$(BENCH) --threads '' --scale 10 --output build/bench-scale/10
	"$(PY)" -m benchmarks.compare build/bench-scale/1/results.json build/bench-scale/10/results.json

bench-growth: module $(call needs)
	"$(PY)" -m benchmarks.growth $(ARGS)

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
