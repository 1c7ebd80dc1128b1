"""Seeded arguments of the segment functions."""

import random

import numpy as np

from strew._internals import tuned
from support import FLOATS, INTEGERS, random_values


def segment_of(number, count, negative, bounds):
    if number < 0 and negative == "drop":
        return None
    number += count if number < 0 and negative == "from_end" else 0
    if 0 <= number < count:
        return number
    return {"clamp": min(max(number, 0), count - 1), "periodic": number % count}.get(bounds)


class Case:
    """Data and ids in some layout, the policies that let them pass, and each segment's members."""

    def __init__(self, seed, dtypes, odd=True):
        self.pick = pick = random.Random(seed).choice
        self.rng = rng = np.random.default_rng(seed)
        self.count = pick([1, 3, 8])
        shape = pick([(), (0,), (9,), (30,), (30,), (4, 5)])
        self.rest = pick([(), (), (3,), (2, 2), (0,)])
        ids = np.asarray(rng.integers(0, self.count, shape))
        negative, bounds = pick(["drop", "from_end", "out_of_range"]), "error"
        if pick([True, False]):
            ids = np.asarray(rng.integers(-self.count - 2, self.count + 2, shape))
            bounds = pick(["drop", "crop", "clamp", "periodic"])
        self.ids = self.lay_out(ids.astype(pick(INTEGERS if bounds == "error" else INTEGERS[:4])))
        self.options = {"negative": negative, "bounds": bounds, "num_segments": self.count}
        if ids.size and ids.max() >= 0 and pick([True, False]):
            self.count = int(ids.max()) + 1
            del self.options["num_segments"]

        self.dtype = pick(dtypes)
        data = random_values(rng, shape + self.rest, self.dtype)
        if odd and pick([True, False]):
            for value in [0, 1] + ([-0.0, np.nan, np.inf, -np.inf] if self.dtype in FLOATS else []):
                data[rng.random(data.shape) < pick([0, 0.1, 0.6])] = value
        self.data = self.lay_out(data)
        self.rows = data.reshape(ids.size, *self.rest)
        self.members = [[] for _ in range(self.count)]
        for position, number in enumerate(ids.flat):
            if (segment := segment_of(int(number), self.count, negative, bounds)) is not None:
                self.members[segment].append(position)

    def lay_out(self, array):
        if array.ndim and self.pick([True, False]):
            return np.stack([array[::-1]] * 2, -1)[::-1, ..., 0]
        return np.array(array, order=self.pick("CF"))

    def run(self, function, *arguments, **options):
        with tuned(threads=self.pick([1, 2, 7]), eager_threads=True):
            return function(self.data, self.ids, *arguments, **self.options, **options)

    def columns(self):
        """Yield the place of each result, with the positions and values that belong to it."""
        for segment, positions in enumerate(self.members):
            for at in np.ndindex(self.rest):
                yield (segment, *at), positions, [self.rows[(p, *at)] for p in positions]
