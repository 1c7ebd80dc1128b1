# make test-asan  the C++ tests under AddressSanitizer and UBSan, and a short seeded run of the fuzzer
# make test-tsan  the C++ tests under ThreadSanitizer
# make fuzz       fuzzes the C interface for FUZZ_SECONDS; its corpus and finds stay in build/asan
#
# They need Clang 18 or later with its runtime libraries; CLANG names one. To repeat a find, give
# its file to build/asan/tests/fuzz/strew_fuzz.

CLANG ?= $(firstword $(shell for name in clang++-21 clang++-20 clang++-19 clang++-18 clang++; \
	do command -v $$name; done))
FUZZ_SECONDS ?= 1200

# $(call build_sanitized,TREE,SANITIZER)
build_sanitized = $(call configure,$(1)) -DSTREW_SANITIZER=$(2) -DSTREW_BUILD_TESTS=ON \
	-DCMAKE_CXX_COMPILER="$(or $(CLANG),$(error there is no Clang; set CLANG))" \
	-DCMAKE_PROJECT_strew_INCLUDE="$(CURDIR)/tests/sanitizers.cmake" \
	-DCMAKE_BUILD_TYPE=None -DSTREW_ISAS=baseline && $(call compile,$(1))

# $(call test_sanitized,TREE). The Kernels tests are about optimised objects.
test_sanitized = STREW_TEST_SCALE=0.3 ctest --test-dir $(1) --output-on-failure --no-tests=error \
	--timeout 900 --exclude-regex '^Kernels\.' $(if $(JOBS),-j $(JOBS))

FUZZ = cd build/asan && tests/fuzz/strew_fuzz -max_len=256 -len_control=0 -timeout=300 \
	-print_funcs=0 -print_final_stats=1

.PHONY: asan test-asan test-tsan fuzz
test-all: test-asan test-tsan

test-asan fuzz: export UBSAN_OPTIONS := print_stacktrace=1
# By default it ends a forked child that starts a thread, and sleeps a second at every exit.
test-tsan: export TSAN_OPTIONS := halt_on_error=1 die_after_fork=0 atexit_sleep_ms=0

asan: $(call needs)
	$(call build_sanitized,build/asan,address)

test-asan: asan
	$(call test_sanitized,build/asan)
	$(FUZZ) -seed=1 -runs=10000 -verbosity=0

test-tsan: $(call needs)
	$(call build_sanitized,build/tsan,thread)
	$(call test_sanitized,build/tsan)

fuzz: asan
	mkdir -p build/asan/corpus
	$(FUZZ) -max_total_time=$(FUZZ_SECONDS) corpus
