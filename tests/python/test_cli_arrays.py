"""How the command line reads arrays."""

import io
import json
import os
import pickle
import sys
import tracemalloc
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from strew.cli._io.reader import ArraySource
from support import assert_same_bits
from support.cli import read, refusal, refusal_of_x, run

X = np.arange(1, 7, dtype=np.float64).reshape(2, 3)


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(save, *args, **options):
    file = io.BytesIO()
    save(file, *args, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10,11,12", [10, 11, 12]),
        (" [1, -1] ", [1, -1]),
        ("-1", [-1]),
        ("\N{MINUS SIGN}1, +2,", [-1, 2]),
        ("[[1. 2.]\n [3. 4.]]", [[1, 2], [3, 4]]),
        ("(1,2),(3,4)", [[1, 2], [3, 4]]),
        ("007,1e-3,-0.0,NaN,-inf", [7, 1e-3, -0.0, np.nan, -np.inf]),
        ("1\r\n2\r\n3\r\n", [1, 2, 3]),
        ("1, 2,\n3\n", [1, 2, 3]),
        ("[]", []),
    ],
)
def test_lists_are_float32(text, expected):
    assert_same_bits(read(text), np.float32(expected))


def test_typed_integers_are_exact():
    assert_same_bits(ArraySource.parse("", "-1,2").indices(), np.int64([-1, 2]))
    run(f"run --x {2**63 + 1},0 --indices 0 --updates 2 --op add --dtype uint64 -o y.npy")
    assert_same_bits(np.load("y.npy"), np.uint64([2**63 + 3, 0]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--x 1,,2", "comma"),
        ("--x [1,2", "brackets"),
        ("--x 1,2]", "brackets"),
        ("--x 1;2", "'1;2' is not a number"),
        ("--x '1,2\r\n3,4'", "put each row in brackets"),
        ("--x '1 2\n3 4\n'", "put each row in brackets"),
        ("--x 1,n/a", "'n/a' is not a number"),
        ("--x ''", "blank"),
        ("--x [[1,2],[3]]", "differ in length"),
        ("--x 1e39", "does not fit in float32"),
        ("--x 1e999", "too large"),
        ("--x 300 --dtype int8", "does not fit in int8"),
        ("--x 1.5 --dtype int8", "1.5"),
        ("--x 1 --indices 0.5", "integers"),
        (f"--x 1 --indices {2**64}", "does not fit"),
        ("--x missing.npy", "cannot read missing.npy: No such file"),
        ("--x missing.npz:x", "cannot read missing.npz: No such file"),
        ("--x missing.bin:int8:4", "cannot read missing.bin: No such file"),
        ("--x .", "directory"),
    ],
)
def test_bad_lists_and_names_are_refused(options, words):
    assert words in refusal(f"run --indices 0 --updates 1 --op set {options}")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_npy_of_any_order_byte_order_and_version(version, order, byte_order):
    for name, array in {"x": X, "i": np.int32([1, 1]), "u": np.float32(X)}.items():
        stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
        Path(name).write_bytes(saved(np.lib.format.write_array, stored, version))
    run("run --x x --indices i --updates u --op add -o y.npy")
    assert_same_bits(np.load("y.npy"), np.float64([[1, 2, 3], [9, 12, 15]]))


def test_typed_updates_take_the_dtype_of_an_x_file():
    np.save("x.npy", np.float64([0]))
    run("run --x x.npy --indices 0 --updates 0.1 --op add -o y.npy")
    assert_same_bits(np.load("y.npy"), np.float64([0.1]))
    assert "not converted" in refusal("run --x x.npy --indices 0 --updates 1 --op add --dtype f4")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_keys(save):
    save("a:b.npz", **{"x": X, "layer:0": -X})
    save("one.npz", X)
    assert_same_bits(read("a:b.npz:layer:0"), -X)
    assert_same_bits(read("one.npz"), X)
    assert "needs a key, as in FILE:KEY; its keys are x, layer:0" in refusal_of_x("a:b.npz")
    assert "no 'y'; its keys are x, layer:0" in refusal_of_x("a:b.npz:y")


def test_an_npy_file_has_no_keys():
    np.save("x.npy", X)
    assert "no key 'x'" in refusal_of_x("x.npy:x")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (saved(np.save, X), X),
        (safetensors.numpy.save({"x": X}), X),
        (saved(np.savetxt, X), np.float32(X)),
    ],
    ids=["npy", "safetensors", "text"],
)
def test_an_array_may_come_through_a_pipe(content, expected):
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    assert_same_bits(read(f"/dev/fd/{reader}"), expected)
    os.close(reader)


@pytest.mark.parametrize(
    ("name", "options"),
    [("bfloat16", ""), ("float8_e4m3fn", "--dtype float8_e4m3fn"), ("float8_e5m2", "")],
)
def test_the_types_of_ml_dtypes_survive_np_save(name, options):
    dtype = getattr(ml_dtypes, name)
    np.save("x.npy", np.array([1.5, 2], dtype))
    np.save("u.npy", np.array([-3], dtype))
    run(f"run --x x.npy --indices 1 --updates u.npy --op set -o y.npy {options}")
    assert_same_bits(np.load("y.npy").view(dtype), np.array([1.5, -3], dtype))


def test_one_byte_of_unknown_type_is_not_guessed():
    np.save("x.npy", np.ones(2, ml_dtypes.float8_e4m3fn))
    assert "--dtype" in refusal_of_x("x.npy")


def save_safetensors(file, array):
    file.write(safetensors.numpy.save({"x": array}, metadata={"note": "a test"}))


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed, save_safetensors])
def test_a_file_cut_anywhere_is_refused(save):
    whole = saved(save, X)
    for length in range(0, len(whole), 3):
        Path("x.npy").write_bytes(whole[:length])
        assert "--x: cannot read x.npy" in refusal_of_x("x.npy")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    "content",
    [pickle.dumps(Trap()), *(saved(save, np.array([Trap()])) for save in (np.save, np.savez))],
    ids=["pickle", "npy", "npz"],
)
def test_pickles_are_never_loaded(content):
    Path("x.npy").write_bytes(content)
    assert "pickle" in refusal_of_x("x.npy")
    assert not Path("unpickled").exists()


def test_a_checkpoint_of_torch_needs_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with zipfile.ZipFile("model.bin", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(Trap()))
    Path("plain.bin").write_bytes(pickle.dumps(Trap()))
    for text in ("model.bin", "model.bin:uint8", "plain.bin:uint8"):
        assert "pickle" in refusal_of_x(text)
    assert "from torch.save, which needs PyTorch" in refusal_of_x("model.bin")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (b"Dear all,\r\nsee below\r\n", "it is text that holds no table"),
        (b"version https://git-lfs.example/spec/v1\n", "Git LFS"),
        (X.tobytes(), "name a raw dump as FILE:DTYPE:SHAPE"),
        (saved(np.save, X).replace(b"NUMPY\1", b"NUMPY\7"), "version 7"),
        (saved(np.save, X).replace(b"(2, 3)", b"(-1,3)"), "damaged"),
        (saved(np.save, X)[:-8], "float64 [2, 3] takes 48 bytes, and 40 are there"),
        (saved(np.savez, X).replace(X.tobytes(), (-X).tobytes()), "CRC"),
    ],
    ids=range(8),
)
def test_an_unusable_file_is_told_apart(content, words):
    Path("x").write_bytes(content)
    assert words in refusal_of_x("x")


@pytest.mark.parametrize(
    "name",
    [
        *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "bfloat16", "float32", "float64", "complex64", "float8_e8m0fnu"),
        *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
    ],
)
def test_safetensors_and_dumps_keep_every_type(name):
    array = X.astype(getattr(ml_dtypes, name, name))
    others = {"none": array[:0], "one": array[0, 0, ...], "first": np.int64([7])}
    safetensors.numpy.save_file({"layer:0": array, **others}, "m.safetensors")
    for key, expected in {"layer:0": array, **others}.items():
        assert_same_bits(read(f"m.safetensors:{key}"), expected)
    Path("x.bin").write_bytes(array.tobytes())
    assert_same_bits(read(f"x.bin:{name}:2x3"), array)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shape": [2, 4]}, "invalid shape"),
        ({"shape": [-2, -3]}, "invalid JSON in header"),
        ({"shape": 6}, "invalid JSON in header"),
        ({"data_offsets": [8, 56]}, "invalid offset"),
        ({"data_offsets": [0]}, "invalid JSON in header"),
        ({"shape": [5], "data_offsets": [0, 40]}, "not fully covered"),
        ({"dtype": "F4", "shape": [96]}, "its type F4 is none of"),
    ],
)
def test_a_safetensors_header_that_does_not_fit_is_refused(change, words):
    entry = {"dtype": "F64", "shape": [2, 3], "data_offsets": [0, 48]} | change
    header = json.dumps({"x": entry}).encode()
    Path("x").write_bytes(len(header).to_bytes(8, "little") + header + X.tobytes())
    assert words in refusal_of_x("x")


@pytest.mark.parametrize(
    ("layout", "shape"),
    [("", (6,)), (":6", (6,)), (":-1x3", (2, 3)), (":3,-1", (3, 2)), (":[1, 2, 3]", (1, 2, 3))],
)
def test_the_shape_of_a_dump(layout, shape):
    X.tofile("x.bin")
    assert_same_bits(read(f"x.bin:float64{layout}"), X.reshape(shape))


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ("float64:2x4", "it has 48 bytes, but float64 [2, 4] takes 64"),
        ("float32:2x3", "it has 48 bytes, but float32 [2, 3] takes 24"),
        ("float64:-1x4", "takes a multiple of 32"),
        ("float64:-1x0", "it has 48 bytes"),
        ("float64:[]", "float64 [] takes 8"),
        ("float:2x3", "'float' is not the full name of a type"),
        ("2x3", "FILE:DTYPE:SHAPE"),
        ("float64:-1x-1", "not a shape"),
        ("float64:2.0x3", "not a shape"),
    ],
)
def test_a_dump_must_fit_exactly(layout, words):
    X.tofile("x.bin")
    assert words in refusal_of_x(f"x.bin:{layout}")


@pytest.mark.parametrize("content", [b"PK\3\4", b"\x80\4\0.", b"\x93NUMPY", b""])
def test_a_dump_may_begin_like_another_format(content):
    Path("x.bin").write_bytes(content)
    assert read(f"x.bin:uint8:{len(content)}").tobytes() == content


def test_formats_mix_and_an_operator_that_works_in_place_leaves_the_file():
    X.tofile("x.bin")
    safetensors.numpy.save_file({"i": np.int32([1, 1]), "u": X}, "m")
    run("run --x x.bin:float64:2x3 --indices m:i --updates m:u --dialect numpy.add.at -o y.npy")
    assert_same_bits(np.load("y.npy"), np.float64([[1, 2, 3], [9, 12, 15]]))
    assert Path("x.bin").read_bytes() == X.tobytes()


@pytest.mark.parametrize(
    ("save", "key"),
    [
        (np.save, ""),
        (np.savez, ""),
        (save_safetensors, ""),
        (lambda file, array: file.write(array.tobytes()), ":float64"),
    ],
)
def test_files_are_mapped_and_not_loaded(save, key):
    array = np.arange(2.0**21)
    Path("x").write_bytes(saved(save, array))
    tracemalloc.start()
    found = read(f"x{key}")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 4
    assert_same_bits(found, array)
