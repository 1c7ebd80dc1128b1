"""What an owner does in a shuffle of several rounds.

The senders take turns in *rounds*, and an owner takes each round into the states of its slices, as
a chain takes a block. So it never holds more than one round, even if all of that comes to it.
"""

import itertools
import math
from typing import cast

import numpy as np

from strew._types import NumPyArray, Shape
from strew.frameworks.dask import _parcels, _passes
from strew.frameworks.dask._exchange import Packing, Parcels
from strew.frameworks.dask._folds import Updates
from strew.frameworks.dask._passes import Pass, States, Tables
from strew.frameworks.dask._statistics import Softmax


def _updates(own: Pass, shape: Shape, parcels: Parcels, starts: NumPyArray | None) -> Updates:
    routing, depth = own.routing, len(own.routing.edges)
    size, width = math.prod(shape[:depth]), math.prod(shape[depth:])
    keys, values, positions = _parcels.open_records(routing, parcels, width, starts)
    rules = _passes.rules_of_blocks(routing.rules, routing.is_nd)
    return Updates(rules, size, keys, np.ascontiguousarray(values), positions)


def take(
    own: Pass,
    states: States | None,
    shape: Shape,
    parcels: Parcels,
    starts: NumPyArray | None = None,
    centres: Tables = (),
) -> States:
    """Take one more round into the states of an owner of `shape`."""
    parts = _passes.parts(own, _updates(own, shape, parcels, starts), centres)
    return _passes.advance(own, states, [parts], 0)


def normalize(own: Pass, shape: Shape, parcels: Parcels, tables: Tables) -> Packing:
    """Send back the softmax of each row of one round."""
    updates = _updates(own, shape, parcels, None)
    rows = cast("Softmax", own.statistics[0]).normalize(updates, *tables)
    counts = _parcels.counts(own.routing, parcels, rows.shape[1])
    return Packing.of(rows, [0, *itertools.accumulate(counts)])
