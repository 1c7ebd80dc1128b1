"""Arrays as users have them, in every position of every kind of call."""

import io
import tempfile

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import as_strided

import strew
from support import assert_same_bits
from support.cli import refusal, run
from support.every_call import ARRAYS, CALLS, INDICES, WRITTEN, assert_same_results


def filled(array, values):
    array[...] = values
    return array


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def unaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:]
    return filled(memory.view(array.dtype).reshape(array.shape), array)


def packed_field(array):
    return filled(np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])["value"], array)


def backwards(array):
    return np.flip(np.flip(array).copy(order="F"))


def mapped(array, mode="r+"):
    with tempfile.TemporaryFile() as file:
        array.tofile(file)
        return np.memmap(file, array.dtype, mode, shape=array.shape)


def mapped_read_only(array):
    return mapped(array, "r")


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def in_pandas(array):
    """The labels run backwards, and must be ignored."""
    if array.ndim > 2:
        return array
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, range(len(array), 0, -1))


def nullable(array):
    return in_pandas(array).convert_dtypes() if array.ndim == 1 else array


def categorical(array):
    return in_pandas(array).astype("category") if array.ndim == 1 else array


def masked(array):
    return np.ma.array(array, mask=True)


def reloaded_bfloat16(array):
    file = io.BytesIO()
    np.save(file, array.astype(ml_dtypes.bfloat16))
    return np.load(io.BytesIO(file.getvalue()))


WRITABLE = [unaligned, packed_field, backwards, mapped]
READABLE = [swapped, read_only, mapped_read_only, memoryview, in_pandas, nullable, categorical]
# These follow their originals: StableHLO's lists hold several inputs, TensorFlow reads Python's
# floats as float32, Ascend has no float64, and NumPy casts a list of floats or an array of bools.
OWN_LISTS = ("stablehlo.scatter", "tensorflow.", "ascend.")
# A byte has no order, and a list of them is int64.
CODES = {"codes", "bytes8"}
CAST_INDICES = ("numpy.put", "numpy.bincount")
KEYS = ("at", "jax.at.", "numpy.add.at", "torch.index_put_")

every_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)


def changing(call, change, names):
    """Yield the call's arguments once for each of `names` that it takes, with that one changed."""
    for name in call.arguments():
        if name in names:
            yield call.arguments() | {name: change(ARRAYS[name].copy())}


def assert_refused(call, change, names, cause):
    for arguments in changing(call, change, names):
        outputs = [np.asarray(arguments[name]) for name in WRITTEN.intersection(arguments)]
        before = [output.tobytes() for output in outputs]
        with pytest.raises((TypeError, ValueError), match=cause):
            call.results(arguments)
        assert [output.tobytes() for output in outputs] == before


@every_call
def test_any_array_gives_the_result_of_a_clean_one(call):
    expected = call.results(call.arguments())
    inputs = ARRAYS.keys() - WRITTEN
    in_lists = INDICES if call.name.startswith(OWN_LISTS) else inputs - CODES
    for changes, names in (
        (WRITABLE, ARRAYS),
        (READABLE, inputs),
        ([np.ndarray.tolist, list], in_lists),
    ):
        for change in changes:
            for arguments in changing(call, change, names):
                assert_same_results(call.results(arguments), expected)


@every_call
@pytest.mark.parametrize("step", [0, 1], ids=["broadcast", "sliding"])
def test_an_input_may_overlap_itself(call, step):
    def overlapping(array):
        return as_strided(array, strides=(step * array.itemsize,) * array.ndim)

    for arguments in changing(call, overlapping, ARRAYS.keys() - WRITTEN):
        copies = {name: array.copy() for name, array in arguments.items()}
        assert_same_results(call.results(arguments), call.results(copies))


@pytest.mark.parametrize(
    "call",
    [call for call in CALLS if WRITTEN & call.arguments().keys()],
    ids=lambda call: call.name,
)
def test_an_input_that_overlaps_an_output_is_read_as_it_was(call):
    written = min(WRITTEN.intersection(call.arguments()))
    for name in call.arguments().keys() - WRITTEN:
        arguments, memory = call.arguments(), np.zeros(512, np.uint8)
        for each, start in ((written, 8), (name, 0)):
            view = np.ndarray(ARRAYS[each].shape, ARRAYS[each].dtype, memory, start)
            arguments[each] = filled(view, ARRAYS[each])
        if call.name.startswith("torch.") and name != "x":  # PyTorch refuses this.
            with pytest.raises(ValueError, match="shares memory"):
                call.results(arguments)
            continue
        expected = call.results({each: array.copy() for each, array in arguments.items()})
        assert_same_results(call.results(arguments), expected)


@every_call
def test_what_is_unclear_or_cannot_be_written_is_refused_with_its_cause(call):
    floats = {name for name, array in ARRAYS.items() if array.dtype.kind == "f"}
    columns = {name for name, array in ARRAYS.items() if array.ndim == 1}
    tables = {name for name, array in ARRAYS.items() if array.ndim == 2}
    assert_refused(call, masked, ARRAYS, "is a masked array")
    assert_refused(call, lambda a: list(masked(a)), ARRAYS.keys() - WRITTEN, "a masked array")
    assert_refused(call, lambda a: nullable(a).shift(1), columns, "has missing values")
    assert_refused(
        call, lambda a: in_pandas(a).astype(object), tables - WRITTEN, r"\.to_numpy\(dtype\)"
    )
    assert_refused(call, reloaded_bfloat16, floats, r"np\.save.*\.view\(ml_dtypes\.bfloat16\)")
    assert_refused(call, swapped, WRITTEN - CODES, "byte order")
    assert_refused(call, mapped_read_only, WRITTEN, "read-only")
    assert_refused(
        call, in_pandas, tables & WRITTEN, "must be an array to be written, not DataFrame"
    )
    if not call.name.startswith("tenferro"):  # Its indices may be whole floats.
        assert_refused(call, lambda a: a.astype(float), INDICES, "dtype float64, but must be")
    if call.name not in CAST_INDICES and not call.name.startswith(KEYS):
        assert_refused(call, lambda a: a.astype(bool), INDICES, "dtype bool, but must be")


@pytest.mark.parametrize("change", WRITABLE + READABLE)
def test_the_porting_tools_take_any_array(change):
    x, index, updates = (ARRAYS[name] for name in ("x", "i", "u"))
    output = strew.scatter(x, index, updates, "add")
    wrong = output + np.eye(4, 3)
    given = [change(array) for array in (x, index, updates)]
    assert strew.verify(change(output), strew.scatter, *given, "add").verdict == "identical"
    assert strew.verify(change(wrong), strew.scatter, *given, "add").verdict == "wrong"
    assert str(strew.compare(*given, op="add")) == str(strew.compare(x, index, updates, op="add"))


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Saves a scatter's arrays, with some changed, and returns the options that name them."""
    monkeypatch.chdir(tmp_path)

    def save(**changes):
        arrays = {"x": ARRAYS["x"], "indices": ARRAYS["i"], "updates": ARRAYS["u"]}
        np.savez("a.npz", **{name: changes.get(name, np.asarray)(a) for name, a in arrays.items()})
        return " ".join(f"--{name} a.npz:{name}" for name in arrays) + " --op add"

    return save


@pytest.mark.parametrize("name", ["x", "indices", "updates"])
def test_every_command_reads_swapped_members_of_an_archive(files, name):
    comparison = run(f"compare {files()}")
    options = files(**{name: swapped})
    assert run(f"compare {options}") == comparison
    run(f"run {options} -o y.npy")
    assert_same_bits(np.load("y.npy"), strew.scatter(ARRAYS["x"], ARRAYS["i"], ARRAYS["u"], "add"))
    np.save("y.npy", swapped(np.load("y.npy")))
    run(f"verify {options} --got y.npy --strict")


@pytest.mark.parametrize("command", ["run", "compare", "verify --got a.npz:x"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [(np.float32, "float32"), (np.bool_, "bool"), (reloaded_bfloat16, "bfloat16")],
)
def test_every_command_refuses_a_file_of_indices_that_are_no_integers(
    files, command, change, cause
):
    assert cause in refusal(f"{command} {files(indices=change)}")
