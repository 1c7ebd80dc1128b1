"""`strew run`: operators, options and the output file."""

import errno
import inspect
import io
import os
import re
import stat
import threading
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import strew
from strew.porting._operators import dialect_operators
from support import assert_same_bits, random_values
from support.cli import printed, refusal, run

pytestmark = pytest.mark.usefixtures("in_tmp_path")

ADD = "run --x 10,11,12 --indices 1,1 --updates 1,2 --op add"


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("indices", "jax", "tenferro"),
    [
        ("1", [10, 99, 12], [10, 110, 12]),
        ("1,1", [10, 99, 12], [10, 209, 12]),
        ("5", [10, 11, 12], [10, 11, 111]),
        ("-1", [10, 11, 99], [109, 11, 12]),
    ],
)
def test_bare_dialect_names_give_the_founding_table(indices, jax, tenferro):
    command = f"run --x 10,11,12 --indices {indices} --updates 99 --dialect"
    assert printed(f"{command} jax") == printed(f"{command} tenferro.set_at") == jax
    assert printed(f"{command} tenferro") == tenferro


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--x -1,2,3 --indices -1,2 --updates -.5,-2e0 --op add", [-1, 2, 0.5]),
        ("--x 1,2 --indices=-1 --updates -inf --op min", [1, -np.inf]),
        ("--x 1,2 --indices 0,7 --updates 5 --op set --bounds drop", [5, 2]),
        ("--x 1,2 --indices 0,-1 --updates 5 --op mul --negative drop", [5, 2]),
        ("--x 9,9 --indices 0,0 --updates 1,2 --op max --no-include-self", [2, 9]),
        ("--x 1,2 --indices 0,0 --updates nan,5 --op max --nan skip", [5, 2]),
        ("--x 2048 --indices 0,0 --updates 1 --op add --dtype float16", [2050]),
        ("--x 2048 --indices 0,0 --updates 1 --op add --dtype f2 --accumulator element", [2048]),
        ("--x [[1,2],[3,4]] --indices 0 --updates 9 --op set --axis -1", [[9, 2], [9, 4]]),
        ("--x [[1,2],[3,4]] --indices [[1,0]] --updates 9 --op sub --form nd", [[1, 2], [-6, 4]]),
        ("--x [[1,2],[3,4]] --indices 1,0 --updates 9 --op set --form nd", [[1, 2], [9, 4]]),
        (
            "--x [[1,2],[3,4]] --indices [[1,0]] --updates 9 --op set --form elements",
            [[1, 9], [9, 4]],
        ),
        ("--x [[1,2,3]] --indices 1 --updates [[8,9]] --form cache --axis 1", [[1, 8, 9]]),
        (
            "--x [[1,2],[3,4]] --indices 1 --updates [[8],[9]] --form cache --axis 1",
            [[1, 8], [3, 9]],
        ),
        ("--x [[1,2],[3,4]] --indices 2 --updates 9 --form paged", [[1, 2], [9, 4]]),
        ("--x [[1,2]] --dtype int8 --indices 1 --updates 1.3 --form paged --scale 0.5", [[1, 3]]),
        (
            (
                "--x [[[1],[2]]] --dtype int8 --indices 1 --updates [[[1.3]]] "
                "--dialect ascend.quant_scatter --quant-scales [0.5] --quant-zero-points [4]"
            ),
            [[[1], [7]]],
        ),
        (
            (
                "--x [[[[1]],[[2]]]] --indices 1 --updates [[[9]]] "
                "--dialect ascend.scatter_pa_kv_cache --cache-mode Norm"
            ),
            [[[[1]], [[9]]]],
        ),
        ("--x false,false --indices 1 --updates true --op add --dtype bool", [False, True]),
        ("--x 1+2j --indices 0 --updates -1j --op mul --dtype complex64", [2 - 1j]),
        ("--x 1,2 --indices [] --updates [] --op add --threads 3 --backend reference", [1, 2]),
        (
            (
                "--x 0,0,0 --indices 0,1 --updates [[1,2],[10,20]] --op add --form windows "
                "--update-window-dims 1 --inserted-window-dims [] --scatter-dims-to-operand-dims 0 "
                "--index-vector-dim 1"
            ),
            [1, 12, 20],
        ),
        ("--x 1,2 --indices 1,1 --updates 3 --dialect jax --op mul", [1, 18]),
        ("--x 1,2 --indices 7 --updates 3 --dialect jax.at.add --mode clip", [1, 5]),
        ("--x 1,2 --indices -1 --updates 3 --dialect jax --no-wrap-negative-indices", [1, 2]),
        ("--x [[1,2],[3,4]] --indices 1 --indices 0 --updates 9 --dialect jax", [[1, 2], [9, 4]]),
        (
            "--x [[1,2,3]] --indices 1 --updates [[9]] --dialect ascend.scatter --axis -1",
            [[1, 9, 3]],
        ),
        (
            (
                "--x [[1,2],[3,4]] --indices [[0,3]] --updates 9 --flat-bounds "
                "--dialect ascend.tensor_scatter_sub"
            ),
            [[1, 2], [3, -5]],
        ),
    ],
)
def test_options_reach_the_operator(options, expected):
    assert printed(f"run {options}") == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "choose --op OP or --dialect NAME"),
        ("--op plus", "invalid choice"),
        ("--op add --indices 0", "only once"),
        ("--op add --bunds drop", "no option --bunds"),
        ("--op add 7", "belongs to no option"),
        ("--op add --axis first", "--axis must be an integer"),
        ("--op add --axis 99999999999999999999", "axis"),
        ("--op add --threads 0", "--threads"),
        ("--op add --dtype U3", "no type of number"),
        ("--op div --dtype int32", "div"),
        ("--op add --form windows --index-vector-dim 1", "needs --update-window-dims"),
        ("--dialect ascend", "ascend.scatter_pa_kv_cache, ascend.tensor_scatter_sub"),
        ("--dialect ascend.scatter", "needs --axis"),
        ("--dialect matlab", "no dialect 'matlab'"),
        ("--dialect tenferro.gather", "tenferro.scatter"),
        ("--dialect tenferro --op set", "would do add"),
        ("--dialect tenferro --bounds drop", "no option --bounds"),
        ("--dialect tenferro --form nd", "--form"),
        ("--dialect jax --unique-indices perhaps", "true or false"),
    ],
)
def test_unusable_options_are_named(options, words):
    assert words in refusal(f"run --x 1,2 --indices 1 --updates 3 -o out.npy {options}")
    assert not list(Path().iterdir())


def test_a_bad_index_leaves_an_earlier_output_as_it_was():
    Path("out.npy").write_bytes(b"earlier")
    message = refusal("run --x 1,2 --indices 0,5 --updates 3 --op add -o out.npy")
    assert "is 5" in message
    assert "--bounds drop" in message
    assert Path("out.npy").read_bytes() == b"earlier"


def test_skipped_updates_are_reported():
    assert "skipped 1 of 2" in run("run --x 1,2 --indices 0,5 --updates 3 --dialect jax").stderr


def test_explain_writes_nothing():
    assert "steps            2" in run(f"{ADD} --explain -o out.npy").stdout
    assert not Path("out.npy").exists()


def test_every_dialect_function_with_updates_is_reachable():
    operators = dialect_operators()
    reached = {operator.function for operator in operators.values()}
    for name in dir(strew.dialects):
        module = getattr(strew.dialects, name)
        for function in filter(inspect.isroutine, map(vars(module).get, module.__all__)):
            parameters = inspect.signature(function).parameters
            arrays = [p for p in parameters.values() if p.annotation is strew._types.Array]
            # A gather into `out` has three arrays too.
            if len(arrays) >= 3 and not re.search("gather|select", function.__name__):
                full_name = f"{name}.{function.__name__}"
                assert function in reached or full_name in operators, full_name


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("jax.lax.scatter_add --indices 1,-1", [10, 13, 12]),
        ("stablehlo --op mul --indices 1,7", [10, 22, 12]),
        ("numpy --op sub --indices -1,-1", [10, 11, 7]),
        ("numpy.minimum --indices 0,0", [2, 11, 12]),
        ("numpy.put --indices 3,4 --mode wrap", [2, 3, 12]),
        ("numpy.put_along_axis --indices 2,0 --axis none", [3, 11, 2]),
        ("onnx.scatter_nd --indices [[1],[-2]] --reduction add", [10, 16, 12]),
        ("onnx.scatter_elements --indices 1,1 --reduction none", [10, 3, 12]),
        (
            "tensorflow.tensor_scatter_nd_sub --indices [[0],[9]] --bad-indices-policy IGNORE",
            [8, 11, 12],
        ),
        ("torch.index_add --indices 0,0 --dim 0 --alpha -2", [0, 11, 12]),
        ("torch.index_put_ --indices -1,-1 --accumulate", [10, 11, 17]),
        (
            "torch.scatter_reduce --indices 1,1 --axis 0 --reduce amax --no-include-self",
            [10, 3, 12],
        ),
        ("torch_scatter.scatter_min --indices 1,1", [10, 2, 12]),
    ],
)
def test_each_system_is_reached_under_its_own_names(options, expected):
    assert printed(f"run --x 10,11,12 --updates 2,3 --dialect {options}") == expected


def test_a_new_dialect_needs_no_change_here(monkeypatch):
    def put(source, dim: int, tensor, index, /, *, times: int = 1):
        strew.scatter(tensor, index, source * times, "add", axis=dim, out=tensor)

    module = ModuleType("novel")
    module.put = put
    monkeypatch.setattr(strew.dialects, "novel", module, raising=False)
    monkeypatch.setattr(strew.dialects, "__dir__", lambda: ["novel"])
    command = "run --x 1,2 --indices 1 --updates 3 --dialect novel.put --axis 0 --times -2"
    assert printed(command) == [1, -4]


@pytest.mark.parametrize("threads", [1, 3])
def test_files_give_the_bits_of_the_serial_loop(rng, threads):
    x, updates = random_values(rng, (50, 7), "f4"), random_values(rng, (3000, 7), "f4")
    index = rng.integers(-50, 50, 3000, np.int16)
    np.savez("in.npz", x=x, i=index, u=updates)
    arrays = "--x in.npz:x --indices in.npz:i --updates in.npz:u"
    run(f"run {arrays} --op add --threads {threads} -o y.npy")
    np.add.at(x, index, updates)
    assert_same_bits(np.load("y.npy"), x)


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("x.npy", "also the input --x"),
        ("link.npy", "also the input --x"),
        ("folder", "names a folder"),
        ("new/", "names a folder"),
        ("nowhere/out.npy", "no folder nowhere"),
        ("x.npy/out.npy", "no folder x.npy"),
        ("out.json", "says no format that strew writes; end it in one of .npy, .npz"),
        ("out", "says no format"),
        ("n" * 300 + ".npy", "too long"),
    ],
)
def test_unusable_outputs_are_refused(output, words):
    np.save("x.npy", np.float32([1, 2]))
    Path("link.npy").symlink_to("x.npy")
    Path("folder").mkdir()
    assert words in refusal(f"run --x x.npy --indices 1 --updates 3 --op add -o {output}")
    assert np.load("x.npy").tolist() == [1, 2]
    assert sorted(map(str, Path().rglob("*"))) == ["folder", "link.npy", "x.npy"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
@pytest.mark.parametrize("locked", ["folder", "folder/out.npy"])
def test_a_read_only_output_is_refused(locked):
    Path("folder").mkdir()
    Path("folder/out.npy").write_bytes(b"earlier")
    Path(locked).chmod(0o500)
    assert "Permission denied" in refusal(f"{ADD} -o folder/out.npy")
    assert Path("folder/out.npy").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("failure", "words"),
    [(OSError(errno.ENOSPC, "No space left"), "No space left"), (KeyboardInterrupt, "interrupted")],
)
def test_a_write_that_stops_halfway_leaves_no_trace(monkeypatch, failure, words):
    def save(file, *_, **__):
        file.write(b"half")
        raise failure

    Path("out.npy").write_bytes(b"earlier")
    monkeypatch.setattr(np, "save", save)
    assert words in refusal(f"{ADD} -o out.npy")
    assert [path.read_bytes() for path in Path().iterdir()] == [b"earlier"]


def test_replacing_an_output_keeps_its_mode_and_its_links():
    Path("real.npy").touch(0o600)
    Path("link.npy").symlink_to("real.npy")
    run(f"{ADD} -o link.npy")
    assert Path("link.npy").is_symlink()
    assert stat.S_IMODE(Path("real.npy").stat().st_mode) == 0o600
    assert_same_bits(np.load("real.npy"), np.float32([10, 14, 12]))


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(
        target=lambda: received.append(Path("pipe").read_bytes()), daemon=True
    )
    reader.start()
    run(f"{ADD} -o pipe")
    reader.join(60)
    assert Path("pipe").is_fifo()
    assert np.load(io.BytesIO(received[0])).tolist() == [10, 14, 12]


def test_an_empty_list_holds_no_tuples():
    assert printed("run --x [[1,2],[3,4]] --form nd --indices [] --updates 9 --op set") == [
        [1, 2],
        [3, 4],
    ]
