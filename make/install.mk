# make test-install  installs the library to a temporary prefix, and builds and runs the C, C++ and
#                    Rust examples against it. Needs pkg-config, Cargo, Eigen, and for
#                    std::mdspan a Clang with libc++, which CLANG names.

.PHONY: test-install

test-install: $(call needs,test)
	$(CONFIGURE)
	$(COMPILE) --target strew_shared strew_archive
	STREW_BUILD_DIR=$(BUILD) CLANG="$(or $(CLANG),$(error there is no Clang; set CLANG))" \
		"$(PY)" -m pytest --confcutdir tests/install tests/install

test-all: test-install
