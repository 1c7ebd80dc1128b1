# make test-nehalem  runs this build on an emulated processor without AVX. Needs qemu-user.
# make test-clang    builds every kernel set with Clang
#
# Each must print the same digest of seeded results as the usual build on x86-64 Linux.

.PHONY: digest test-nehalem test-clang

DIGEST := tests/cpp/strew_digest
SHARE_HEADERS = -DCMAKE_PROJECT_strew_INCLUDE="$(CURDIR)/tests/shared_headers.cmake"
# $(call compare_digest,EMULATOR,TREE,NAME)
define compare_digest
	$(1) $(2)/$(DIGEST) >build/digest-$(3).txt
	cmp build/digest.txt build/digest-$(3).txt || \
		{ diff build/digest.txt build/digest-$(3).txt | head -20; false; }
endef

# The tests with much data are slow under qemu, and the digest reaches the same kernels. qemu 7.2
# itself aborts when a forked child starts a thread.
SLOW_TESTS := *Property*:LargeCall.*:MemoryPaths.*:ExpLog.AreWithinOneUlp
EMULATED_TESTS := --gtest_brief=1 --gtest_filter='-$(SLOW_TESTS):*Fork*:*ProcessMayExit*'

digest: $(call needs)
	$(CONFIGURE) -DSTREW_BUILD_TESTS=ON
	$(COMPILE) --target strew_digest strew_tests
	$(BUILD)/$(DIGEST) >build/digest.txt

QEMU_NEHALEM := qemu-x86_64 -cpu Nehalem
test-nehalem: digest
	$(call compare_digest,$(QEMU_NEHALEM),$(BUILD),nehalem)
	$(QEMU_NEHALEM) $(BUILD)/tests/cpp/strew_tests $(EMULATED_TESTS)

# Only the kernels are optimised here, to keep the build short.
test-clang: digest
	$(call configure,build/clang) -DSTREW_BUILD_TESTS=ON -DCMAKE_BUILD_TYPE=None \
		$(SHARE_HEADERS) -DCMAKE_CXX_COMPILER="$(or $(CLANG),$(error there is no Clang; set CLANG))"
	$(call compile,build/clang) --target strew_digest
	$(call compare_digest,,build/clang,clang)

test-all: test-nehalem test-clang
