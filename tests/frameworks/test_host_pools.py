"""Calls from a framework's own workers: its forked processes and its threads."""

import numpy as np
import tensorflow as tf

import strew
from strew._internals import tuned
from support import assert_same_bits, random_values
from support.programs import run_program


def test_data_loaders_and_other_children_may_be_forked_after_use():
    program = """
    import os, signal
    import numpy as np, strew, torch
    from strew._internals import tuned

    torch.set_num_threads(2)
    strew.set_num_threads(2)
    rng = np.random.default_rng(0)
    x, ids, rows = np.zeros((500, 16)), rng.integers(0, 500, 5000), rng.random((5000, 16))
    expected = x.copy()
    np.add.at(expected, ids, rows)
    plan = strew.plan(ids, 500)

    def is_right(convert):
        with tuned(eager_threads=True):
            sums = [strew.scatter(convert(x), i, convert(rows), "add") for i in (ids, plan)]
        return all(np.asarray(each).tobytes() == expected.tobytes() for each in sums)

    def both(_=None):
        return is_right(np.asarray) and is_right(torch.from_numpy)

    print(both())
    loader = torch.utils.data.DataLoader(
        range(4), collate_fn=both, num_workers=1, multiprocessing_context="fork", timeout=300
    )
    print(*loader, *loader, flush=True)
    # Unlike a loader's worker, this child keeps PyTorch's thread count, but has lost the threads.
    if os.fork() == 0:
        signal.alarm(120)
        os._exit(not both())
    print(os.wait()[1] == 0, both())
    """
    assert run_program(program).split() == ["True"] * 11


def test_calls_from_inside_tensorflows_pool(rng):
    ids, batches = rng.integers(0, 50, 5000), random_values(rng, (16, 5000, 8), "f4")

    def total(rows):
        with tuned(threads=3, eager_threads=True):
            return strew.segment_reduce(rows, ids, "add")

    sums = tf.data.Dataset.from_tensor_slices(batches).map(
        lambda rows: tf.numpy_function(total, [rows], tf.float32), num_parallel_calls=4
    )
    expected = np.zeros((16, 50, 8), np.float32)
    np.add.at(expected, (slice(None), ids), batches)
    assert_same_bits(np.stack(list(sums)), expected)
