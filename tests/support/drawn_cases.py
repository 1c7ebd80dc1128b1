"""Seeded cases of the calls in `drawn_calls`, and a way to run one on arrays of any kind."""

import zlib

import numpy as np

from support.drawn_calls import CALLS, FORM_FAULTS, INDEX_FAULTS, draw_arrays

FLOATS = [np.float32, np.float32, np.float64, np.float16]


class Arguments:
    """The `a` and the `pick` of one call."""

    def __init__(self, arrays, choices, copy):
        self.arrays, self.choices, self.copy = arrays, list(choices), copy
        self.written = []

    def __getattr__(self, name):
        return self.arrays[name]

    def writable(self, array):
        self.written.append(self.copy(array))
        return self.written[-1]

    def pick(self, options):
        return options[self.choices.pop() % len(options)]


def bind(name, choices, copy, read=lambda array: array):
    """Return a function from the arrays to all that the call returns and writes."""
    call = CALLS[name]

    def function(arrays):
        a = Arguments(arrays, choices, copy)
        returned = call(a, a.pick)
        parts = returned if isinstance(returned, tuple) else (returned,)
        return [read(part) for part in (*parts, *a.written) if part is not None]

    return function


def drawn_cases(name, count, batches):
    """Yield `count` choices of options, each with `batches` of arrays of one form."""
    for number in range(count):
        rng = np.random.default_rng([zlib.crc32(name.encode()), number, batches])
        choices, dtype = rng.integers(720, size=12).tolist(), FLOATS[rng.integers(len(FLOATS))]
        form_fault = rng.choice(FORM_FAULTS) if number % 4 == 3 else None
        faults = np.resize(rng.permutation(INDEX_FAULTS), batches)
        yield (
            choices,
            [
                (
                    draw_arrays(rng, dtype, fault, form_fault),
                    f"case {number}, {fault}, {form_fault}",
                )
                for fault in faults
            ],
        )
