# make pins  records additions to the public interfaces in tests/pins/*.txt. It refuses a removal or
#            an incompatible change. `make test` and `make test-install` check the lists.

.PHONY: pins

pins: module $(call needs,test)
	$(COMPILE) --target strew_shared strew_archive
	STREW_RECORD_PINS=1 STREW_BUILD_DIR=$(BUILD) "$(PY)" -m pytest -k is_as_pinned \
		tests/python/test_pins.py tests/install/test_c_pins.py
