# make test-rust  rustfmt, clippy and the tests of packages/rust, whose build script builds the
#                 library from this checkout. That reuses the objects of `make test` if both go
#                 through ccache, as in .ci/run. `make test-install` tries an installed library.

.PHONY: test-rust

# ccache hits only in a Ninja tree that has the depth and the flags of $(BUILD). The build script must
# ignore DESTDIR.
CARGO = cd packages/rust && PKG_CONFIG=false CARGO_TARGET_DIR="$(CURDIR)/build/rust" \
	DESTDIR="$(CURDIR)/build/rust/unused" \
	STREW_BUILD_DIR="$(CURDIR)/build/rust-library" CMAKE_GENERATOR=Ninja CMAKE_ARGS=$(WERROR) \
	CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0 $(if $(JOBS),CARGO_BUILD_JOBS=$(JOBS)) cargo

test-rust: $(call needs)
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	$(CARGO) test --locked

test-all: test-rust
