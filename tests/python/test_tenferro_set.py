"""examples/tenferro_set.py has the bits of `set_at`."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from strew.dialects import tenferro
from support import assert_same_bits

SCRIPT = str(Path(__file__).resolve().parents[2] / "examples" / "tenferro_set.py")
set_in_graph = runpy.run_path(SCRIPT)["set_in_graph"]


def test_the_script_prints_the_same_twice(capsys):
    runpy.run_path(SCRIPT, run_name="__main__")
    assert capsys.readouterr().out == "recipe: [10.  2. -0.]\nset_at: [10.  2. -0.]\n"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("row", [(), (3,), (2, 2)])
def test_it_has_the_bits_of_set_at(dtype, index_type, row, rng):
    limits = np.iinfo(index_type)
    values = np.array([np.nan, -np.nan, np.inf, -np.inf, -0.0, 0.0, *range(1, 7)], dtype)
    for size in (0, 1, 2, 7, 40):
        choices = np.array([*range(-size - 2, size + 2), limits.min, limits.max], index_type)
        for count in (0, 1, 2, 3, 4, 5, 16, 17, 100):
            x, updates = (rng.choice(values, (length, *row)) for length in (size, count))
            ids = rng.choice(choices, count)
            expected = tenferro.set_at(x, ids, updates)
            assert_same_bits(set_in_graph(x, ids, updates), expected, any_nan=False)


def test_the_last_of_any_set_of_duplicates_wins():
    positions = np.arange(7)
    for chosen in range(1, 2**7):
        ids = np.where((chosen >> positions) % 2, 0, 1)
        assert set_in_graph(np.array([-1]), ids, positions).tolist() == [chosen.bit_length() - 1]
