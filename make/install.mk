# make test-install  installs the library to a temporary prefix, and builds and runs the C, C++ and
#                    Rust examples against it. Needs pkg-config and rustc.

.PHONY: test-install

test-install: $(call needs,test)
	$(CONFIGURE)
	$(COMPILE) --target strew_shared
	STREW_BUILD_DIR=$(BUILD) "$(PY)" -m pytest --confcutdir tests/install tests/install

test-all: test-install
