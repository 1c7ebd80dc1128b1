"""Arrays as text: typed lists, pasted arrays and tables."""

import shlex
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

from strew.cli._io.reader import ArraySource
from support import assert_same_bits
from support.cli import execute, printed, read, refusal, refusal_of_x, run

TABLE = np.float32([[1.5, -2, 3], [4, 5.25, 6000]])


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(content):
    Path("t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return "t.csv"


@pytest.mark.parametrize(
    "command",
    [
        "verify --x 16777217 --updates 0 --got 16777216",
        "verify --x 16777216 --updates 0 --got 16777217",
        "verify --x 0 --updates 16777217 --got 16777216",
        "run --x 0.5,16777217 --updates 0",
        "run --x 16777217.0 --updates 0",
        "run --x 1.6777217e7 --updates 0",
        "run --x 1 --updates 1e-50",
        "run --x 1 --updates 2049 --dtype float16",
        "run --x 1 --updates 257 --dtype bfloat16",
        "run --x 1j,16777217 --updates 0 --dtype complex64",
        f"run --x {2**53 + 1} --updates 0 --dtype float64",
        "run --x 1 --updates 300 --dtype int8",
        "run --x 1 --updates 'array([16777217])'",
        "run --x 1 --updates 'tensor([16777217], dtype=torch.int32)'",
        "run --x t.csv --updates 0",
        "run --x 1 --updates 1 --dialect torch.index_add --dim 0 --alpha 16777217",
        "compare --x 16777217 --updates 0",
        "compare --x 0 --updates 16777217",
        # Rounded, these would be called identical.
        "verify --x 1 --updates 0 --got 1.00000001",
        "verify --x 2048 --updates 0 --got 2049.0 --dtype float16",
    ],
)
def test_a_number_that_its_type_would_change_is_refused(command):
    table("1\n16777217\n")
    assert "--dtype" in refusal(f"{command} --indices 0 --op add")


def test_a_wider_type_shows_the_difference():
    command = "verify --x 16777217 --indices 0 --updates 0 --op add --dtype int32 --got"
    assert execute(f"{command} 16777216")[0] == 3
    assert run(f"{command} 16777217").stdout.startswith("identical")


@pytest.mark.parametrize(
    ("text", "dtype", "expected"),
    [
        ("0.1,3.14159265358979,1e20,123456790.0", None, np.float32([0.1, np.pi, 1e20, 123456792])),
        ("16777216,-0", None, np.float32([2**24, -0.0])),
        ("16777217.0,1e-50", "float32", np.float32([2**24, 0])),
        ("9007199254740993.0,9.007199254740995e15", "int64", np.int64([2**53 + 1, 2**53 + 3])),
    ],
)
def test_floats_round_and_integers_stay_whole(text, dtype, expected):
    assert_same_bits(read(text, dtype), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_what_run_prints_is_identical_for_verify(rng, dtype):
    x = rng.standard_normal(200) * 10.0 ** rng.integers(-4, 4, 200)
    x = x + 1j * rng.integers(3, size=200) if dtype == "complex64" else x
    np.save("x.npy", x.astype(getattr(ml_dtypes, dtype, dtype)))
    scatter = "--x x.npy --indices 0 --updates 1 --op add"
    got = shlex.quote(run(f"run {scatter}").stdout)
    assert run(f"verify {scatter} --got {got}").stdout.startswith("identical")


@pytest.mark.parametrize(
    "text",
    [
        *("1,000 2,000", "1,234 5,678", "[1,234.5 6]", "1,234, 5,678", "1,000", "12,000,000"),
        *("1,5 2,5", "1,5, 2,5", "1,5;2,5", "1,5 3", "1.234,5 2", "0,05", "[[1,5 2,5]]"),
        *("1 000", "1\N{NARROW NO-BREAK SPACE}234"),
    ],
)
def test_a_separator_that_may_lie_inside_a_number_is_refused(text):
    message = refusal_of_x(text)
    assert "is ambiguous" in message
    assert "thousands separator or a decimal comma" in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10,110,120", [10, 110, 120]),
        ("1,5", [1, 5]),
        ("1,0,0", [1, 0, 0]),
        ("1,2, 3", [1, 2, 3]),
        ("1, 234, 000", [1, 234, 0]),
        ("1,2,\n3,4", [1, 2, 3, 4]),
        ("0.5,1.5 2", [0.5, 1.5, 2]),
        ("[1,5] [2,5]", [[1, 5], [2, 5]]),
    ],
)
def test_a_plain_list_is_not_ambiguous(text, expected):
    assert_same_bits(read(text), np.float32(expected))


@pytest.mark.parametrize(
    "array",
    [
        TABLE,
        np.float64([0.1, np.nan, -np.inf, 1e300]),
        np.int64([[1], [-(2**62)]]),
        np.uint8(np.arange(60).reshape(2, 3, 10)),
        np.array([True, False]),
        np.complex128([1 + 2j, 1.25 - 0.5j]),
        np.array([1.5, 0.1], ml_dtypes.bfloat16),
        np.float16(65504)[...],
        np.zeros((0, 3), np.int32),
    ],
    ids=lambda array: array.dtype.name,
)
def test_a_numpy_repr_keeps_its_type_and_shape(array):
    assert_same_bits(read(repr(array)), array)
    assert_same_bits(read(table(repr(array))), array)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([1., 2.], device='cuda:0', grad_fn=<AddBackward0>)", np.float32([1, 2])),
        ("Parameter containing:\ntensor([0.1000], requires_grad=True)", np.float32([0.1])),
        ("tensor([1, 2])", np.int64([1, 2])),
        ("torch.tensor([1, 2], dtype=torch.float)", np.float32([1, 2])),
        ("tensor([], size=(0, 3), dtype=torch.int8)", np.zeros((0, 3), np.int8)),
        ("Array([1., 2.], dtype=float32, weak_type=True)", np.float32([1, 2])),
        ("jnp.array([1, 2])", np.int32([1, 2])),
        ("tf.Tensor(\n[[1 2]\n [3 4]], shape=(2, 2), dtype=int16)", np.int16([[1, 2], [3, 4]])),
        ("<tf.Tensor: shape=(2,), dtype=float64, numpy=array([1., 2.])>", np.float64([1, 2])),
        ("<tf.Tensor: shape=(), dtype=int32, numpy=7>", np.array(7, np.int32)),
        (
            "<tf.Variable 'v:0' shape=(1,) dtype=float16, numpy=\narray([1.], dtype=float16)>",
            np.float16([1]),
        ),
        ("[np.float64(0.1), np.float64(2.0)]", np.float64([0.1, 2])),
    ],
)
def test_other_systems_arrays_may_be_pasted(text, expected):
    assert_same_bits(read(text), expected)


def test_pasted_indices_and_updates_fit_x():
    pasted = "--indices 'tensor([1], dtype=torch.int32)' --updates 'array([0.1], dtype=float32)'"
    assert printed(f"run --x 'array([0., 0.])' {pasted} --op set") == [0, float(np.float32(0.1))]
    assert printed("run --x 1,2 --indices 'array([1])' --updates 'array([3.])' --op add") == [1, 5]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (repr(np.arange(2000)), "abbreviated"),
        ("tensor([0., 1.,  ..., 9.])", "abbreviated"),
        ("[0 1 ... 9]", "abbreviated"),
        ("array([1, 2", "brackets"),
        ("tensor(indices=tensor([[0]]), values=tensor([1.]), size=(2,), nnz=1)", "dense"),
        ("tf.Tensor([1 2], shape=(3,), dtype=int32)", "shows 2 numbers"),
        ("array([1], dtype=object)", "no type of number"),
        ("array([print(1)])", "'print' is not a number"),
    ],
)
def test_an_unusable_paste_is_told_apart(text, words):
    assert words in refusal_of_x(text)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";", ", ", "|"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int64"])
def test_np_savetxt_keeps_every_bit(rng, dtype, delimiter):
    array = (rng.standard_normal((5, 3)) * 1000).astype(dtype)
    np.savetxt("x.txt", array, delimiter=delimiter, header="a b c", footer="end")
    assert_same_bits(read("x.txt", dtype), array)


def test_a_whole_scatter_from_np_savetxt():
    for name, array in {
        "x": TABLE,
        "i": [1, 1],
        "u": TABLE,
        "y": [[1.5, -2, 3], [9.5, 8.5, 12003]],
    }.items():
        np.savetxt(name, array)
    assert_same_bits(ArraySource.parse("", "i").indices(), np.int64([1, 1]))
    assert run("verify --x x --indices i --updates u --op add --got y").stdout.startswith(
        "identical"
    )


def test_a_table_is_not_rounded_to_a_type_that_nobody_chose():
    np.savetxt("x.txt", [1 / 3])
    assert "--dtype" in refusal_of_x("x.txt")
    assert "--dtype" in refusal("run --x 0 --indices 0 --updates x.txt --op add")
    assert_same_bits(read("x.txt", "float32"), np.float32([1 / 3]))


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2,3\n4,5.25,6000",
        "\ufeff1.5,-2,3\r\n4,5.25,6000\r\n",
        "1.5,-2,3\r4,5.25,6000\r",
        "\n1.5,-2,3\n,,\n  \n4,5.25,6000\n,,\n",
        "Results for May\n\nwidth (mm),b,c\n1.5,-2,3\n4,5.25,6000\n",
        ",,,,\n,a,b,c,\n,1.5,-2,3,\n,4,5.25,6000,\n",
        '"1.5","-2","3"\n"4","5.25","6,000"\n',
        "sep=;\n1,5;\N{MINUS SIGN}2;3\n4;5,25;6.000\n",
        "1,5\t-2\t3\n4\t5,25\t6\N{NO-BREAK SPACE}000\n",
        "  1.5   -2     3\n    4 5.25  6000\n",
        "größe;b;c\n1,5;-2;3\n4;5,25;6000\n".encode("cp1252"),
        "a\tb\tc\r\n1.5\t-2\t3\r\n4\t5.25\t6000\r\n".encode("utf-16"),
        "[[1.5, -2, 3],\n [4, 5.25, 6000]]\n",
        pd.DataFrame(TABLE).to_csv(),
        pd.DataFrame(TABLE, columns=[*"abc"]).to_csv(),
    ],
    ids=range(15),
)
def test_an_untidy_table_reads_like_a_clean_one(content):
    assert_same_bits(read(table(content)), TABLE)


def test_one_row_or_column_is_a_list_and_a_key_names_a_column():
    for content in ("1,2,3\n", "1,2.000,3\n", "1\n2\n3\n", 'Title\n""\nmy values\n1\n\n2\n3\n'):
        assert_same_bits(read(table(content)), np.float32([1, 2, 3]))
    table("Edges\nname,dst,2024\nAda,1,0.5\nBob,0,1.5\n")
    assert printed("run --x 0,0 --indices t.csv:dst --updates t.csv:2024 --op add") == [1.5, 0.5]
    assert "line 3, column 1: 'Ada' is not a number" in refusal_of_x(table("t\na,b\nAda,1\n"))
    assert "no 'c'; its keys are a, b" in refusal_of_x("t.csv:c")


def test_a_table_is_not_taken_for_a_dump():
    assert "no column 'float32'" in refusal_of_x(f"{table('1,23')}:float32")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("1,2\n3\n", "line 1 has 2 cells, and line 2 has 1"),
        ("1,2\n3,4,5\n", "line 2 has 3 cells, and line 1 has 2"),
        ("1,2\n,4\n", "line 2, column 1: the cell is empty"),
        (",2\n3,4\n", "line 1, column 1: the cell is empty"),
        ('1\n""\n3\n', "line 2, column 1: the cell is empty"),
        ("1\n#N/A\n3\n", "line 2, column 1: '#N/A' is not a number"),
        ("N/A\n2\n", "line 1, column 1: 'N/A' is not a number"),
        ("$1\n2\n", "'$1' is not a number"),
        ("1,2\nTotal,2\n", "line 2, column 1: 'Total' is not a number"),
        ('"1,000",2\n', "'1,000' is ambiguous: it may be 1000 or 1.0"),
        ("1.000;250\n", "'1.000' is ambiguous: it may be 1.0 or 1000"),
        ("1,000\n2,000\n", "line 1 is ambiguous"),
        ("1,5 2,5\n", "line 1 is ambiguous"),
        ("1 000\n2 000\n", "line 1 is ambiguous"),
        ("1 234,5\n2 345,5\n", "line 1 is ambiguous"),
        ("1,5\n2\n", "a decimal comma"),
        ("price\n1,5\n2,5\n", "decimal commas"),
        ('"a" "b"\n"1" 5 6\n', "labels"),
        ("1,5;2.5\n", "decimal point"),
        (pd.DataFrame(TABLE).to_csv(index=False), "names that pandas gives"),
        ('1,"2\n', "line 1 is no row"),
        ("a,b\n", "no table of numbers"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(content, words):
    assert words in refusal_of_x(table(content))


def test_indices_in_a_table_must_be_whole():
    assert "holds 0.5" in refusal(f"run --x 1 --indices {table('1,0.5')} --updates 1 --op add")


def test_compare_does_not_drop_an_index():
    assert "once" in refusal("compare --x [[1,2]] --indices 0 --indices 0 --updates 1")
