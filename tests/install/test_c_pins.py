"""A program built against an earlier strew.h must run on this library."""

import pins.c


def test_the_c_interface_is_as_pinned(library, prefix, tmp_path):
    pins.check(pins.FOLDER / "c.txt", pins.c.facts(library, prefix / "include", tmp_path))
