"""Sizes and ranks beyond reach are refused before any long work, in a process with little room."""

import json
import re
import sys

import pytest

from support.programs import run_program

SIZES = {2**33: "MemoryError", 2**62: "ValueError", 2**63 - 1: "ValueError", 10**30: "ValueError"}
SIZED = [
    "strew.segment_reduce(row, [0], 'mean', num_segments=n)",
    "strew.segment_argmax(row, [0], num_segments=n)",
    "strew.segment_softmax(row, [0], num_segments=n)",
    "strew.gather_scatter(row, [0], [0], 'add', size=n)",
    "jax.ops.segment_max(row, [0], n, bucket_size=1)",
    "numpy.bincount([0], minlength=n)",
    "tensorflow.scatter_nd([[0]], row, (n, 4))",
    "tensorflow.unsorted_segment_mean(row, [0], n)",
    "torch_scatter.scatter_max(row, [0], 0, dim_size=n)",
    "torch_scatter.scatter_std(row, [0], 0, dim_size=n)",
    "torch_scatter.segment_sum_coo(row, [0], dim_size=n)",
]
CAUSES = {
    "MemoryError": r"allocate (\d+\.?\d* GiB|\d+ bytes)",
    "ValueError": r"too many elements|too big|is \d+, which is out of range|dimension exceeded",
}
REFUSALS = {
    **{
        re.sub(r"\bn\b", str(size), call): f"{error}: .*({CAUSES[error]})"
        for call in SIZED
        for size, error in SIZES.items()
    },
    "strew.plan(zeros(2**33), 1)": "MemoryError: plan: could not allocate",
    "strew.scatter(zeros(2**33), [0], 1, 'add')": "MemoryError: .*allocate",
    **dict.fromkeys(
        [
            "strew.gather(zeros(1, 2**32), zeros(2**32))",
            "strew.gather_nd(zeros(1, 2**32), zeros(2**32, 1))",
            "strew.at(row)[zeros(2**32, 1), zeros(2**32)].add(1)",
            "strew.plan([[0, 0]], (2**32, 2**32))",
            "strew.segment_reduce(zeros(1, 2**32), [0], 'add', num_segments=2**32)",
        ],
        "ValueError: .*has too many elements",
    ),
    **dict.fromkeys(
        [
            "strew.gather(ranked(17), [0])",
            "strew.gather(ranked(10), ranked(10))",
            "strew.at(row)[(None,) * 100].set(1)",
            "strew.plan(ranked(17), 1)",
            "strew.plan(zeros(1, 17), (1,) * 17)",
            "strew.segment_argmax(ranked(17), [0])",
            "strew.gather_windows(row, [0], strew.GatherDims(range(10**10), (), (0,), 1), (1, 1))",
            "tensorflow.scatter_nd([[0]], row, (1,) * 17)",
            "torch_scatter.scatter_sum(ranked(17), [0], 0)",
        ],
        "ValueError: .*at most 16",
    ),
}
if sys.platform != "linux":  # No other system holds a process to a size.
    REFUSALS = {call: error for call, error in REFUSALS.items() if "MemoryError" not in error}


@pytest.fixture(scope="module")
def errors():
    program = """
    import json, sys
    import numpy as np, strew
    from strew.dialects import jax, numpy, tensorflow, torch_scatter

    if sys.platform == "linux":
        import psutil, resource

        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28,) * 2)
    row = np.ones((1, 4))
    zeros = lambda *shape: np.broadcast_to(0, shape)
    ranked = lambda rank: zeros(*[1] * rank)

    def error_of(call):
        try:
            eval(call)
        except MemoryError as error:
            return f"MemoryError: {error}"
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return "no error"

    print(json.dumps({call: error_of(call) for call in sys.argv[1:]}))
    assert strew.segment_reduce(row, [1], "add").tolist() == [[0] * 4, [1] * 4]
    """
    return json.loads(run_program(program, *REFUSALS))


@pytest.mark.parametrize("call", REFUSALS)
def test_the_refusal_names_its_cause(errors, call):
    assert re.match(REFUSALS[call], errors[call]), errors[call]
