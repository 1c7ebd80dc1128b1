# Builds the library and the Python module for other systems.
#
# make test-arm      for AArch64 Linux, and runs the digest, the C++ tests and some Python tests under
#                    qemu. Needs Debian's g++-aarch64-linux-gnu, qemu-user and googletest.
# make test-macos    for Apple silicon, and inspects the files. Needs lld-19 and llvm-19.
# make test-windows  likewise for x86-64 Windows. Needs g++-mingw-w64-x86-64-posix and llvm-19.
# make test-wine     adds the AVX kernels to that, and runs the digest and some Python tests under
#                    wine. It is not part of test-all.
#
# Each also needs micromamba, for the other system's Python. TESTS=tests/python runs all Python tests.

.PHONY: test-arm test-macos test-windows test-wine

TESTS ?= $(patsubst %,tests/python/test_%.py,bitwise_ops dlpack long_sums plan_pickle skipped_nans)
PYTHON_VERSION = $$("$(PY)" -c 'import sysconfig; print(sysconfig.get_python_version())')
ZIG = $$("$(PY)" -c 'import ziglang; print(*ziglang.__path__)')
TEST_PACKAGES = $$("$(PY)" make/floors.py strew test | cut -d= -f1)

# $(call foreign_python,PREFIX,PLATFORM,OTHER_PACKAGES)
foreign_python = micromamba create --quiet --yes --override-channels --channel conda-forge \
	--prefix "$(CURDIR)/$(1)" --platform $(2) python=$(PYTHON_VERSION) $(3)
# $(call foreign_wheels,FOLDER,PLATFORMS,PACKAGES)
foreign_wheels = $(PIP_INSTALL) --no-compile --no-warn-conflicts --upgrade --only-binary :all: \
	--target $(1) $(addprefix --platform ,$(2)) $(3)

build/arm-python/site: pyproject.toml | $(call needs)
	$(call foreign_python,$(@D),linux-aarch64)
	$(call foreign_wheels,$@,manylinux_2_28_aarch64 manylinux2014_aarch64,$(TEST_PACKAGES))

# The linker does not know Apple's newest processor, and Zig's Clang refuses an alias in libc++ 16.
build/macos-python/site: pyproject.toml | $(call needs,test-macos)
	$(call foreign_python,$(@D),osx-arm64,libcxx=16)
	sed 's/arm64e\.x1-/arm64e-/g' "$(ZIG)/lib/libc/darwin/libSystem.tbd" >$(@D)/lib/libSystem.tbd
	sed -i 's/_LIBCPP_AVAILABILITY_FORMAT//' $(@D)/include/c++/v1/__format/format_parse_context.h
	$(call foreign_wheels,$@,macosx_11_0_arm64,numpy)

build/windows-python/site: pyproject.toml | $(call needs)
	$(call foreign_python,$(@D),win-64)
	$(call foreign_wheels,$@,win_amd64,numpy)

# $(call cross_configure,PORT,PYTHON_HEADERS,MODULE_SUFFIX). ccache cannot keep what shares headers.
cross_configure = $(call configure,build/$(1)) $(SHARE_HEADERS) $(WITH_PYTHON) -Wno-deprecated \
	--toolchain "$(CURDIR)/tests/ports/$(1).cmake" -DCMAKE_CXX_COMPILER_LAUNCHER= \
	-DPython_INCLUDE_DIR="$(CURDIR)/build/$(1)-python/$(2)" -DSKBUILD_SOABI= -DNB_SUFFIX=$(3) \
	-DPython_NumPy_INCLUDE_DIR="$(CURDIR)/build/$(1)-python/site/numpy/_core/include" \
	-DSTREW_BUILD_TESTS=ON -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON \
	-DFETCHCONTENT_SOURCE_DIR_GOOGLETEST=/usr/src/googletest
# $(call install_package,PORT) beside that system's wheels
define install_package
	rm -rf build/$(1)-python/site/strew
	cp -R python/strew build/$(1)-python/site
	rm -f build/$(1)-python/site/strew/*.so
	cmake --install build/$(1) --component python --prefix build/$(1)-python/site
endef
UNOPTIMISED := -DCMAKE_BUILD_TYPE=None -DSTREW_UNOPTIMISED=ON
INSPECT = "$(PY)" -m pytest --confcutdir tests/ports

QEMU_ARM := qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu
# A script that passes for the interpreter, so that tests can start `sys.executable`.
ARM_PYTHON := build/arm-python/bin/emulated-python
# qemu ignores a limit on memory, and aborts when a forked child starts a thread.
NOT_UNDER_QEMU := --deselect tests/python/test_limits.py -k 'not forked'

test-arm: digest build/arm-python/site
	$(call cross_configure,arm,include/python$(PYTHON_VERSION),.so) \
		-DCMAKE_CROSSCOMPILING_EMULATOR="$$(echo $(QEMU_ARM) | tr ' ' ';')"
	$(call compile,build/arm) --target strew_digest strew_tests _core
	$(call compare_digest,$(QEMU_ARM),build/arm,arm)
	$(QEMU_ARM) build/arm/tests/cpp/strew_tests $(EMULATED_TESTS)
	ctest --test-dir build/arm/tests/cpp --output-on-failure --no-tests=error -R '^Kernels\.'
	$(call install_package,arm)
	printf '#!/bin/sh\nexec %s -0 "$$0" "$${0%%/*}/python" "$$@"\n' '$(QEMU_ARM)' >$(ARM_PYTHON)
	chmod +x $(ARM_PYTHON)
	PYTHONPATH="$(CURDIR)/build/arm-python/site" "$(CURDIR)/$(ARM_PYTHON)" -m pytest \
		$(TESTS) $(NOT_UNDER_QEMU)

test-macos: build/macos-python/site $(call needs,test)
	$(call cross_configure,macos,include/python$(PYTHON_VERSION),.so) $(UNOPTIMISED) \
		-DZIG="$(ZIG)" -DLIBCXX="$(CURDIR)/build/macos-python"
	$(call compile,build/macos) --target strew_shared _core
	ctest --test-dir build/macos/tests/cpp --output-on-failure --no-tests=error -R '^Kernels\.'
	$(INSPECT) tests/ports/test_macos.py

CONFIGURE_WINDOWS = $(call cross_configure,windows,include,.pyd) $(UNOPTIMISED) \
	-DPython_LIBRARY="$(CURDIR)/build/windows-python/libs/python$$(echo $(PYTHON_VERSION) | tr -d .).lib"

test-windows: build/windows-python/site $(call needs,test)
	$(CONFIGURE_WINDOWS) -DSTREW_ISAS=baseline
	$(call compile,build/windows) --target strew_shared _core
	$(INSPECT) tests/ports/test_windows.py

WINE := WINEPREFIX="$(CURDIR)/build/wine" WINEDEBUG=-all wine
test-wine: digest build/windows-python/site
	$(call foreign_wheels,build/windows-python/site,win_amd64,$(TEST_PACKAGES) colorama tzdata)
	$(CONFIGURE_WINDOWS) -USTREW_ISAS
	$(call compile,build/windows) --target strew_digest _core
	$(WINE) build/windows/$(DIGEST).exe | tr -d '\r' | cmp build/digest.txt -
	$(call install_package,windows)
	PYTHONPATH=build/windows-python/site $(WINE) build/windows-python/python.exe -m pytest $(TESTS)

test-all: test-arm test-macos test-windows
