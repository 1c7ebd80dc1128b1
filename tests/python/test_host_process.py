"""strew as a guest: among threads, after `fork`, at exit, and in another float mode."""

import ctypes
import platform
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import strew
from strew._internals import tuned
from support.every_call import CALLS, assert_same_results
from support.programs import run_program

# Large enough to release the GIL and to be shared between threads.
LARGE_CALLS = """if True:
    import os, signal, sys, threading
    import numpy as np, strew
    from strew._internals import tuned

    rng = np.random.default_rng(0)
    x, ids, rows = np.zeros((500, 16)), rng.integers(0, 500, 5000), rng.random((5000, 16))
    expected = x.copy()
    np.add.at(expected, ids, rows)
    plan = strew.plan(ids, 500)

    def check():
        with tuned(threads=3, eager_threads=True):
            assert strew.explain(strew.scatter, x, ids, rows, "add").threads > 1
            for result in (
                strew.scatter(x, ids, rows, "add"),
                strew.scatter(x, plan, rows, "add"),
                strew.segment_reduce(rows, strew.plan(ids, 500), "add"),
            ):
                assert result.tobytes() == expected.tobytes()
"""


def test_many_threads_call_at_once_from_the_very_first_call():
    program = """
    from concurrent.futures import ThreadPoolExecutor
    from support.every_call import CALLS, assert_same_results

    # An import hook in Python, as debuggers install, lets threads switch inside a lazy import.
    import builtins, time
    plain_import = builtins.__import__
    builtins.__import__ = lambda *given, **named: time.sleep(0) or plain_import(*given, **named)
    sys.setswitchinterval(1e-5)
    start = threading.Barrier(8)

    def work(_):
        start.wait()
        strew.gather([1], [0])
        results = [call.results(call.arguments()) for call in CALLS]
        for _ in range(10):
            check()
        return results

    with ThreadPoolExecutor(8) as pool:
        for results in list(pool.map(work, range(8))):
            for call, result in zip(CALLS, results):
                assert_same_results(result, call.results(call.arguments()))
    print("done")
    """
    assert run_program(LARGE_CALLS + program) == "done\n"


def test_a_child_forked_in_the_middle_of_other_threads_calls_has_threads_and_plans():
    program = """
    import psutil

    check()
    stop = threading.Event()

    def work():
        while not stop.is_set():
            check()

    threading.Thread(target=work).start()
    for _ in range(20):
        if (child := os.fork()) == 0:
            signal.alarm(300)
            check()
            os._exit(0 if psutil.Process().num_threads() > 1 else 2)
        print(os.waitpid(child, 0)[1], flush=True)
    stop.set()
    """
    assert run_program(LARGE_CALLS + program).split() == ["0"] * 20


@pytest.mark.parametrize(
    "call",
    [
        "strew.scatter(x, ids, rows, 'add')",
        "strew.scatter(x, [1], [2], 'add')",
        "strew.at(x)[[1]].add(2, accumulator=float)",
        "strew.segment_softmax(rows, plan)",
        "strew.plan(ids, 500)",
        "strew.explain(strew.scatter, x, ids, rows, 'add')",
    ],
)
def test_the_interpreter_exits_while_daemon_threads_are_inside_a_call(call):
    program = f"""
    import time

    def work(started):
        while True:
            {call}
            started.set()

    for started in [threading.Event() for _ in range(4)]:
        threading.Thread(target=work, args=[started], daemon=True).start()
        started.wait()

    class Slow:
        # Leaves the threads time to ask for the GIL while the interpreter is going.
        def __del__(self, sleep=time.sleep, write=os.write):
            sleep(0.1)
            write(1, b"gone")

    sys.modules["slow"] = Slow()
    """
    assert run_program(LARGE_CALLS + program) == "gone"


def test_plans_and_threads_serve_to_the_very_end():
    program = """
    import atexit

    class Late:
        def __del__(self, given=(x, plan, rows, "add"), scatter=strew.scatter, write=os.write):
            write(1, b"late" if scatter(*given).tobytes() == self.expected else b"wrong")

    late = Late()
    late.expected, late.cycle, late.plan = expected.tobytes(), late, strew.plan(ids, 500)
    check()
    atexit.register(check)
    """
    assert run_program(LARGE_CALLS + program) == "late"


# The 32-bit word of fenv_t that controls arithmetic, and each mode's bits in it.
FPCR = {"flush": 1 << 24, "down": 2 << 22, "up": 1 << 22, "towards zero": 3 << 22}
MXCSR = {"flush": 0x8040, "down": 0x2000, "up": 0x4000, "towards zero": 0x6000}
CONTROL = {
    ("linux", "x86_64"): (7, MXCSR),
    ("linux", "aarch64"): (0, FPCR),
    ("darwin", "arm64"): (2, FPCR),
}


@contextmanager
def float_mode(mode):
    if (system := (sys.platform, platform.machine())) not in CONTROL:
        pytest.skip("the layout of this platform's float environment is not known")
    word, bits = CONTROL[system]
    libm = ctypes.CDLL(None)
    saved, changed = ((ctypes.c_uint32 * 8)() for _ in range(2))
    libm.fegetenv(saved)
    libm.fegetenv(changed)
    changed[word] |= bits[mode]
    libm.fesetenv(changed)
    try:
        yield
    finally:
        libm.fesetenv(saved)


def numpys_own():
    return np.array([0.1, -0.1, 0.7, 1e-40]).astype(np.float32).tobytes()


@pytest.mark.parametrize("mode", ["flush", "down", "up", "towards zero"])
def test_the_callers_float_mode_changes_no_bit_and_is_kept(mode):
    x, narrow = np.zeros(4, np.float32), np.float32([1e-40])
    numbers = [0.1, -0.1, 0.7, 1e-40]
    jobs = []
    for call in CALLS:
        tiny = {
            n: a * np.finfo(a.dtype).tiny
            for n, a in call.arguments().items()
            if a.dtype.kind == "f"
        }
        jobs += [(call, call.arguments()), (call, call.arguments() | tiny)]

    def everything():
        results = [
            strew.scatter(x, [0, 1, 2, 3], numbers, "add"),
            strew.scatter(np.zeros(1), [0], narrow, "add"),
            *(strew.scatter(x, 0, number, "set") for number in numbers),
            *(strew.gather(x, 9, bounds="drop", fill_value=number) for number in numbers),
            strew.dialects.jax.at(x)[:].set(np.array(numbers)),
        ]
        with tuned(threads=3, eager_threads=True):
            for call, arguments in jobs:
                results += call.results({name: a.copy() for name, a in arguments.items()})
        with pytest.raises(IndexError):
            strew.scatter(x, [9], 1, "add")
        return results

    expected, usual = everything(), numpys_own()
    with float_mode(mode):
        before, results, after = numpys_own(), everything(), numpys_own()
    assert usual != before == after
    assert_same_results(results, expected)
