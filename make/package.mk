# make test-package  installs an sdist, a wheel built from it and a git URL, each into a clean
#                    environment, and runs `strew demo` and the tutorial there; then
#                    packages/torch-scatter, with pip and with uv. The builds reuse the objects of
#                    `module` if that was built through ccache, as .ci/run does.

.PHONY: test-package

# $(call cached,VARIABLE) of the tree in $(BUILD)
cached = "$$(sed -n 's/^$(1):[A-Z]*=//p' $(BUILD)/CMakeCache.txt)"

# ccache tells c++ from g++, and versions of CMake order the flags differently.
test-package: module $(call needs,test test-package)
	CXX=$(call cached,CMAKE_CXX_COMPILER) CMAKE_EXECUTABLE=$(call cached,CMAKE_COMMAND) \
		CMAKE_ARGS="$(WERROR) -DSTREW_CUDA=OFF" SKBUILD_BUILD_DIR=$(BUILD) \
		$(if $(JOBS),CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS)) \
		"$(PY)" -m pytest --confcutdir tests/package tests/package

test-all: test-package
