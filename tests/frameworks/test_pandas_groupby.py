"""`segment_reduce` against pandas' `groupby`, which skips NaN and NaT."""

import numpy as np
import pandas as pd
import pytest

import strew

OPS = ("sum", "prod", "min", "max", "mean", "var", "std", "count", "first", "last")


def test_numbers_match(rng):
    data, ids = rng.uniform(0.5, 1.5, (4000, 3)), rng.integers(0, 60, 4000)
    data[rng.random(data.shape) < 0.2] = np.nan
    groups = pd.DataFrame(data).groupby(ids)
    ours = strew.segment_reduce(data, ids, (*OPS, "argmin", "argmax"), nan="skip", ddof=1)
    for name, result in zip((*OPS, "idxmin", "idxmax"), ours, strict=True):
        expected = groups.agg(name).to_numpy()
        assert result.dtype == expected.dtype
        np.testing.assert_allclose(result, expected, rtol=1e-13, err_msg=name)


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[s]"])
@pytest.mark.parametrize("op", ["min", "max", "first", "last", "count"])
def test_times_match(dtype, op, rng):
    times, ids = rng.integers(-(10**9), 10**9, 300).view(dtype), rng.integers(0, 100, 300)
    times[rng.random(300) < 0.4] = "NaT"
    groups = pd.Series(times).groupby(pd.Categorical(ids, range(101)), observed=False)
    found = strew.segment_reduce(times, ids, op, num_segments=101, nan="skip")
    np.testing.assert_array_equal(found, groups.agg(op).to_numpy(), strict=True)
