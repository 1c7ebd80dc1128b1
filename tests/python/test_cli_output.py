"""The formats that `strew run -o` writes."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from support import assert_same_bits
from support.cli import read, refusal, run

RESULT = np.float32([[0.1, 2, 3], [14, 15, 16]])


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copying(array, name):
    """Return the command that writes `array` to `name` unchanged."""
    np.save("x.npy", array)
    np.save("u.npy", array[:0])
    dtype = f"--dtype {array.dtype}" if array.dtype.kind != "U" else ""
    return f"run --x x.npy --indices [] --updates u.npy --op set {dtype} -o {name}"


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("y.npy", np.load),
        ("y.npz", lambda name: np.load(name)["result"]),
        ("y.safetensors", lambda name: safetensors.numpy.load_file(name)["result"]),
        ("y.bin", lambda name: np.fromfile(name, "<f4").reshape(2, 3)),
        ("y.raw", lambda name: np.fromfile(name, "<f4").reshape(2, 3)),
        ("Y.CSV", lambda name: np.loadtxt(name, "f4", delimiter=",")),
        ("y.tsv", lambda name: np.loadtxt(name, "f4", delimiter="\t")),
        ("y.txt", lambda name: np.loadtxt(name, "f4")),
    ],
)
def test_the_name_says_the_format(name, load):
    np.save("x.npy", np.float32([[0.1, 2, 3], [4, 5, 6]]).copy("F"))
    run(f"run --x x.npy --indices 1 --updates 10 --dialect numpy.add.at -o {name}")
    assert_same_bits(load(name), RESULT)


@pytest.mark.parametrize("suffix", ["npz", "safetensors", "bin", "csv"])
@pytest.mark.parametrize(
    "name",
    [
        "bool",
        "int8",
        "int64",
        "uint64",
        "float16",
        "bfloat16",
        "float8_e4m3fn",
        "float32",
        "float64",
        "complex64",
    ],
)
def test_an_output_is_read_again_with_the_same_bits(rng, name, suffix):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    array = rng.integers(2 if name == "bool" else 256, size=600 * dtype.itemsize, dtype="u1").view(
        dtype
    )
    if "float" in name or "complex" in name:
        with np.errstate(all="ignore"):
            array[np.isnan(array)] = 0
            # Rounded to float64 first, the last of these misses the float32 that it is short for.
            special = [np.nan, -np.nan, -0.0, np.inf, np.uint32(0x15AE43FD).view("f4")]
            array[:5] = np.array(special).astype(dtype)
    array = array.reshape(200, 3)
    run(copying(array, f"y.{suffix}"))
    assert_same_bits(read(f"y.bin:{name}:200x3" if suffix == "bin" else f"y.{suffix}", name), array)


def test_a_column_in_a_table_is_the_output_for_an_x_of_one_column():
    scatter = "--x [[1],[2]] --indices 1 --updates 3 --op add"
    run(f"run {scatter} -o y.csv")
    assert Path("y.csv").read_text() == "1.0\n5.0\n"
    assert run(f"verify {scatter} --got y.csv").stdout.startswith("identical")


@pytest.mark.parametrize(
    ("array", "name", "words"),
    [
        (np.ones((2, 2, 2)), "y.csv", "cannot have the shape [2, 2, 2]"),
        (np.ones((0, 2)), "y.csv", "cannot have the shape [0, 2]"),
        (np.uint32([0, 0x7FC00001]).view("f4"), "y.txt", "cannot keep every bit"),
        (np.ones(2, "c16"), "y.safetensors", "no type complex128"),
        (np.array(["a"]), "y.bin", "only numbers"),
        (np.array(["a"]), "y.csv", "only numbers"),
    ],
)
def test_a_result_that_the_format_cannot_hold_writes_nothing(array, name, words):
    Path(name).write_bytes(b"earlier")
    assert words in refusal(copying(array, name))
    assert Path(name).read_bytes() == b"earlier"
    assert sorted(map(str, Path().iterdir())) == ["u.npy", "x.npy", name]
