"""`strew.compare` and `strew compare`."""

import json
import re
from collections import Counter

import ml_dtypes
import numpy as np
import pytest

import strew
from strew.cli import main
from strew.porting._comparison.call_templates import TEMPLATES
from strew.porting._operators import dialect_operators
from support import assert_same_bits
from support.cli import execute, refusal, run

X = np.float32([10, 11, 12])
GRID = np.float32([[1, 2, 3], [4, 5, 6]])
STALLS = "jax torch --op add --x 2048 --indices 0,0 --updates 1 --dtype float16"


def finding(first, second, x, indices, updates, **options):
    [found] = strew.compare(x, indices, updates, dialects=[first, second], **options).findings
    return found


def results(comparison):
    return {each.name: each.result for each in comparison.runs}


def outcome_of(source, x, indices, updates):
    """Run printed source as a user would. None stands for a refused index."""
    names = {name: getattr(strew.dialects, name) for name in dir(strew.dialects)}
    names |= {"np": np, "strew": strew, "x": x.copy(), "indices": indices, "updates": updates}
    *statements, call = source.splitlines()
    try:
        exec("\n".join(statements), names)
        result = eval(call, names)
    except IndexError:
        return None
    return names["x"] if result is None else result.reshape(x.shape)


@pytest.mark.parametrize(
    ("indices", "jax", "tenferro", "ascend", "tensorflow"),
    [
        ([1], [10, 99, 12], [10, 110, 12], [10, -88, 12], [10, 99, 12]),
        ([1, 1], [10, 99, 12], [10, 209, 12], [10, -187, 12], [10, 99, 12]),
        ([5], [10, 11, 12], [10, 11, 111], [10, 11, 12], None),
        ([-1], [10, 11, 99], [109, 11, 12], [10, 11, 12], None),
    ],
)
def test_by_default_every_operator_runs(indices, jax, tenferro, ascend, tensorflow):
    comparison = strew.compare(X, indices, 99)
    found = {name: None if y is None else y.tolist() for name, y in results(comparison).items()}
    assert found["jax.at.set"] == jax
    assert found["tenferro.scatter"] == tenferro
    assert found["ascend.tensor_scatter_sub"] == ascend
    assert found["tensorflow.tensor_scatter_nd_update"] == tensorflow
    assert {name.partition(".")[0] for name in found} == {*dir(strew.dialects), "strew"}
    assert all((each.result is None) == bool(each.refusal) for each in comparison.runs)
    assert comparison.verdict is None
    assert X.tolist() == [10, 11, 12]


def test_no_operator_of_a_dialect_is_forgotten():
    other_names = (
        r".*_|jax\.at\.mul|numpy\.true_divide\.at|onnx\.scatter"
        r"|torch_scatter\.(scatter_\w+|segment_\w+_coo|\w+_csr)"
        # It stores other values than those of a scatter's updates.
        r"|ascend\.quant_scatter"
    )
    missing = dialect_operators().keys() - {template.function for template in TEMPLATES}
    assert [name for name in missing if not re.fullmatch(other_names, name)] == []


def test_every_template_states_the_same_scatter():
    rng, seen = np.random.default_rng(0), set()
    for shape, indices, window in [
        ((4,), [0, 2], ()),
        ((4, 2), [3], ()),
        ((5, 2, 3), [[[4], [0]], [[1], [3]]], ()),
        ((3, 4, 2), [[2, 1], [0, 3]], ()),
        ((6, 2), [3], (2,)),
        ((2, 6, 2), [[1, 3], [0, 1]], (1, 3)),
        ((5, 6), [[[3, 3]], [[0, 1]]], (2, 3)),
    ]:
        tuples = np.reshape(
            indices, (len(indices), 1) if np.ndim(indices) == 1 else np.shape(indices)
        )
        batch, depth = tuples.shape[:-1], tuples.shape[-1]
        updates = np.float32(2 ** rng.integers(1, 5, batch + window + shape[depth:]))
        floats = np.float32(rng.integers(1, 9, shape))
        for x in (floats, np.zeros_like(floats), np.int32(floats)):
            updates = updates.astype(x.dtype)
            for each in strew.compare(x, indices, updates, window=window).runs:
                if x.dtype == np.int32 and each.op not in ("and", "or", "xor"):
                    continue
                combine = {
                    "add": np.add,
                    "sub": np.subtract,
                    "mul": np.multiply,
                    "div": np.divide,
                    "min": np.minimum,
                    "max": np.maximum,
                    "and": np.bitwise_and,
                    "or": np.bitwise_or,
                    "xor": np.bitwise_xor,
                    "set": lambda _, new: new,
                    "mean": np.add if "torch_scatter" in each.name else lambda a, b: (a + b) / 2,
                }[each.op]
                expected = x.copy()
                for position in np.ndindex(batch):
                    key = tuple(tuples[position])
                    key = tuple(map(slice, key, np.add(key, window))) if window else key
                    expected[key] = combine(expected[key], updates[position])
                assert_same_bits(each.result, expected)
                assert_same_bits(outcome_of(each.call, x, np.array(indices), updates), expected)
                seen.add(each.name)
    assert seen == {template.name for template in TEMPLATES}


BF16 = np.array([256, 1], ml_dtypes.bfloat16)
BY_COLUMN = (np.float32([0]), np.zeros((2, 2, 1), int), [[2**24, 1], [-(2**24), 0]])
NAN = np.float32([1, np.nan])


@pytest.mark.parametrize(
    ("first", "second", "data", "verdict", "update", "rule"),
    [
        ("jax", "tenferro.set_at", (X, [1, 1, -1, 5], [1, 2, 3, 4]), "same", None, None),
        ("tensorflow", "torch", (X, [5], 99), "same", None, None),
        ("jax", "tenferro", (X, [1], 99), "different", 0, "op"),
        ("jax", "tenferro", (0 * X, [0, 1, 2, 1], 99), "different", 3, "duplicates"),
        ("jax.at.add", "tenferro", (X, [0, 0, -1], 99), "different", 2, "negative"),
        ("jax.at.add", "tenferro", (X, [0, 5, -1], 99), "different", 1, "bounds"),
        ("jax.at.add", "tenferro", (X, [0, -4], 99), "different", 1, "bounds"),
        ("jax.at.add", "torch.index_add", (X, [0, -1], 99), "different", 1, "negative"),
        ("jax.at.add(mode=clip)", "jax", (X, [0, 3], 99), "different", 1, "bounds"),
        # The second update heals what the first did.
        ("jax", "jax.lax.scatter", (X, [-1, 2, 0, -3], [1, 2, 3, 4]), "different", 0, "negative"),
        ("jax.at.max", "numpy.fmax.at", (X, [0, 1], NAN), "different", 1, "nan"),
        ("torch_scatter.scatter(reduce=mean)", "torch", (X, [0], 2), "different", 0, "op"),
        ("jax.at.add", "tenferro", (BF16, [0], 1), "different", None, "inputs"),
        ("jax.at.add", "torch", (BF16, [1, 0, 0], 1), "rounding only", 2, "accumulator"),
        # What rounding does earlier must not hide a real difference.
        ("jax.at.add", "strew", (BF16, [0, 0, 7], 1), "different", 2, "bounds"),
        # Nor does an update of zero that goes astray make one.
        ("jax.at.add", "strew.scatter_nd(op=add, bounds=clamp)", (BF16, [7, 0, 0], [0, 1, 1]),
         "rounding only", 2, "accumulator"),
        ("jax.at.add", "tenferro", BY_COLUMN, "rounding only", 2, "order"),
        ("jax.at.divide", "numpy", (X, [1, 1], [7, 3]), "rounding only", 1, "order"),
        ("tensorflow", "ascend", (GRID, [[0, 1], [0, 4]], 9), "unspecified", 1, "bounds"),
        ("jax", "ascend", (GRID, [[0, 1], [1, -1]], 9), "unspecified", 1, "bounds"),
        ("jax", "ascend", (GRID, [[0, 1], [2, 0]], 9), "same", None, None),
        ("tensorflow", "ascend", (GRID, [[2, 0], [0, 4]], 9), "different", 0, "bounds"),
        ("jax", "ascend.tensor_scatter_sub(flat_bounds=true)", (GRID, [[0, 4]], 9),
         "different", 0, "bounds"),
        ("jax", "onnx", (X, [0, 2, -1], 9), "unspecified", 2, "duplicates"),
        ("jax", "ascend.scatter", (GRID, [[0, 1], [1, 3]], 9), "unspecified", 1, "bounds"),
        ("jax", "torch_scatter.scatter(reduce=max)", (X, [-1], 99), "unspecified", 0, "negative"),
    ],
)  # fmt: skip
def test_the_verdict_the_first_update_and_the_rule(first, second, data, verdict, update, rule):
    found = finding(first, second, *data)
    assert (found.verdict, found.update, found.rule) == (verdict, update, rule)


@pytest.mark.parametrize(
    ("dialects", "verdict", "truth"),
    [
        (["jax", "numpy.put"], "same", True),
        (["jax.at.divide", "numpy"], "rounding only", True),
        (["jax", "onnx"], "unspecified", False),
        (["jax", "tenferro"], "different", False),
        (None, None, False),
    ],
)
def test_only_a_comparison_that_shows_agreement_is_true(dialects, verdict, truth):
    comparison = strew.compare(X, [1, 1], [7, 3], dialects=dialects)
    assert (comparison.verdict, bool(comparison)) == (verdict, truth)


def test_a_comparison_prints_as_the_command_does():
    comparison = strew.compare(X, [1, 1], [7, 3], dialects=["jax", "tenferro"])
    _, outcome = execute("compare jax tenferro --x 10,11,12 --indices 1,1 --updates 7,3")
    assert "different" in outcome.stdout
    assert f"{comparison}\n" == outcome.stdout


def test_a_window_that_lies_partly_outside_is_described():
    found = finding("stablehlo", "jax.lax", np.ones(5), [0, 3], [1, 2, 3], window=3, op="add")
    assert (found.update, found.index, found.rule, found.elements) == (1, (3,), "bounds", 2)
    assert "applies it to x[3:5]; jax.lax.scatter_add skips it" in found.reason
    assert 'bounds="drop"' in finding("jax", "stablehlo", np.ones(5), [3], 2, window=3).fix


def test_a_late_update_is_found_among_many():
    indices = np.random.default_rng(0).integers(0, 50, 20_000)
    indices[[12_345, 19_000]] = -1
    found = finding("jax.at.add", "tenferro", np.ones((50, 4)), indices, 1)
    assert (found.update, found.rule) == (12_345, "negative")


def test_random_pairs_part_where_a_search_of_every_prefix_says_and_the_fix_works():
    rng, verdicts, own_dialect, able = np.random.default_rng(1), Counter(), 0, {}
    for _ in range(150):
        shape, depth = [((4,), 1), ((3, 2), 1), ((3, 4), 2)][rng.integers(3)]
        x = np.float32(rng.integers(0, 5, shape))
        indices = rng.integers(0, 3, (5, depth))
        indices[rng.random(indices.shape) < 0.15] = rng.choice([-6, -1, 4])
        updates = np.float32(rng.integers(1, 5, (5, *shape[depth:])))
        op = rng.choice(["set", "add", "sub", "max", None])
        if (shape, op) not in able:
            runs = strew.compare(x + 1, indices, updates, op=op).runs
            able[shape, op] = [each.name for each in runs if not re.search("div|coo", each.name)]
        names = rng.choice(able[shape, op], 2).tolist()
        comparison = strew.compare(x, indices, updates, dialects=names)
        [found], [ours, theirs] = comparison.findings, comparison.runs
        verdicts[found.verdict] += 1
        if found.verdict == "same":
            np.testing.assert_equal(ours.result, theirs.result)
        elif found.rule != "inputs":
            np.testing.assert_equal(outcome_of(found.fix, x, indices, updates), ours.result)
            own_dialect += found.fix.splitlines()[-1].startswith(names[1].partition(".")[0])
        if found.verdict == "different" and found.rule != "inputs":
            prefixes = (
                strew.compare(x, indices[:n], updates[:n], dialects=names).runs for n in range(1, 6)
            )
            agreed = [np.array_equal(a.result, b.result) for a, b in prefixes]
            assert found.update == agreed.index(False)
    assert min(verdicts[name] for name in ("same", "different", "unspecified")) >= 10
    assert own_dialect > 50


@pytest.mark.parametrize(
    ("first", "second", "data", "words"),
    [
        ("jax", "tenferro", (X, [1, -1], 99), "tenferro.set_at(x, indices, updates)"),
        ("tenferro", "jax.at.add", (X, [5, -1], 99), '"clip", wrap_negative_indices=False'),
        ("ascend", "tensorflow", (X, [5], 99), 'bad_indices_policy="IGNORE"'),
        ("jax.at.add", "tenferro", (X, [-1, 5], 99), "np.where(indices < 0"),
        ("jax.at.add", "ascend", (X, [1], 99), "updates = -updates\nascend.tensor_scatter_sub"),
        ("tensorflow", "ascend", (GRID, [[0, 4]], 9), 'IndexError("out of range")\nascend.'),
        ("tenferro", "jax.at.add", BY_COLUMN, 'order="F")\njax.at'),
        ("jax.at.add", "torch.scatter_add", (BF16, [0, 0], 1), "torch.index_put"),
        ("torch.scatter_add", "jax", (BF16, [0, 0], 1), "strew.scatter_nd(x, indices[:, None]"),
    ],
)
def test_the_fix_stays_in_the_second_dialect_where_it_can(first, second, data, words):
    x, indices, updates = data
    comparison = strew.compare(x, indices, updates, dialects=[first, second])
    assert words in comparison.findings[0].fix
    indices = np.array(indices)
    updates = np.broadcast_to(np.array(updates, x.dtype), indices.shape[:-1] or indices.shape)
    fixed = outcome_of(comparison.findings[0].fix, x, indices, updates)
    np.testing.assert_equal(fixed, comparison.runs[0].result)


@pytest.mark.parametrize(
    ("dialects", "op", "expected"),
    [
        ("jax tenferro", None, "jax.at.set tenferro.scatter"),
        ("jax tenferro", "set", "jax.at.set tenferro.set_at"),
        ("torch.index_add_ JAX", None, "torch.index_add jax.at.add"),
        ("tensorflow ascend", None, "tensorflow.tensor_scatter_nd_sub ascend.tensor_scatter_sub"),
        ("onnx.scatter_nd numpy", "max", 'onnx.scatter_nd(reduction="max") numpy.maximum.at'),
        ("jax.at.add stablehlo.scatter", None, 'jax.at.add stablehlo.scatter(op="add")'),
    ],
)
def test_what_a_short_name_means(dialects, op, expected):
    comparison = strew.compare(X, [1], 9, dialects=dialects.split(), op=op)
    assert " ".join(results(comparison)) == expected


def test_the_census_needs_only_a_shape():
    indices = [7, 2**40, 7, -1, 7, -(2**41), 2**40 - 1]
    comparison = strew.compare(indices=indices, shape=(2**40, 64), op="add")
    census = comparison.census
    tallies = (census.duplicates, census.overlaps, census.negative, census.out_of_range)
    assert [(each.count, each.first) for each in tallies] == [(3, 2), (0, None), (2, 3), (2, 1)]
    assert (census.updates, census.hottest, census.hottest_count) == (7, (7,), 3)
    assert "jax.at.add" in census.negative.treatments["counted from the end"]
    assert "jax.lax.scatter_add" in census.negative.treatments["skipped"]
    assert census.out_of_range.treatments["clamped"] == ("tenferro.scatter",)
    assert "torch.index_add" in census.out_of_range.treatments["refused"]
    assert len(census.duplicates.treatments) == 1
    assert comparison.runs == ()


def test_the_census_of_windows_matches_painting_them():
    rng = np.random.default_rng(2)
    for _ in range(20):
        corners, canvas, seen = rng.integers(0, 8, (8, 2)), np.zeros((8, 9), int), set()
        expected = Counter()
        for row, column in corners:
            box = canvas[row : row + 2, column : column + 3]
            if box.shape != (2, 3):
                expected["outside"] += 1
                continue
            expected["same" if (row, column) in seen else "overlap" if box.any() else "new"] += 1
            seen.add((row, column))
            box += 1
        census = strew.compare(indices=corners, shape=(8, 9), window=(2, 3), op="add").census
        assert census.duplicates.count == expected["same"]
        assert census.overlaps.count == expected["overlap"]
        assert census.out_of_range.count == expected["outside"]
        assert canvas[census.hottest] == census.hottest_count == canvas.max()


def test_the_census_knows_what_splits_duplicates():
    names = ["jax.at.add", "torch.scatter_add", "tenferro", "onnx.scatter_nd"]
    assert strew.compare(BF16, [0, 0], dialects=names).census.duplicates.treatments == {
        "combined in order, rounded each time": ("jax.at.add",),
        "combined in order, rounded once": ("torch.scatter_add",),
        "types or ranks refused": ("tenferro.scatter",),
        "unspecified": ("onnx.scatter_nd",),
    }
    by_column = strew.compare(*BY_COLUMN[:2], op="add").census.duplicates.treatments
    assert by_column["combined in column-major order"] == ("tenferro.scatter",)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ((X, [1, 1, -1, 5], [1, 2, 3, 4]), []),
        (([7, 0, 0], [1, 1, -1, 5], [1, 2, 3, 4]), ["x is zero"]),
        ((X, [1, 1, -1, 5], 0), ["every update is zero"]),
        ((X, [1, 1, -1, 5], 9), ["who wins"]),
        ((X, [0, 1], 9), ["no duplicates", "negative", "out of range"]),
        ((X, [], []), ["nothing is updated"]),
    ],
)
def test_data_that_cannot_show_a_difference_is_warned_of(data, expected):
    warnings = strew.compare(*data, dialects="jax").warnings
    assert len(warnings) == len(expected)
    assert all(words in warning for words, warning in zip(expected, warnings, strict=True))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.complex64, ml_dtypes.float8_e5m2])
@pytest.mark.parametrize("index_type", [np.int8, np.int32, np.uint64])
def test_any_types_get_a_verdict(dtype, index_type):
    x, indices = np.ones((3, 2), dtype), np.array([[1], [1], [9]], index_type)
    names = ["jax.at.set", *dir(strew.dialects)]
    comparison = strew.compare(x, indices, x * np.zeros((), dtype), dialects=names)
    assert comparison.verdict == "different"
    assert len(strew.compare(x[:0], indices, 1).runs) > 50


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"dialects": ["mxnet"]}, ValueError, "choose from jax, tenferro"),
        ({"dialects": ["jax.at.plus"]}, ValueError, "jax.at.add"),
        ({"dialects": ["jax.at.add(mode=odd)"]}, ValueError, "odd"),
        ({"dialects": ["jax.at.add(colour=1)"]}, ValueError, "colour"),
        ({"dialects": ["jax.at.add(mode=len(x))"]}, ValueError, "not spelled"),
        ({"dialects": ["jax.at.add"], "op": "set"}, ValueError, "jax.at.add does add"),
        ({"dialects": ["torch"], "window": 2}, ValueError, "cannot express"),
        ({"dialects": []}, ValueError, "empty"),
        ({"op": "plus"}, ValueError, "set, add"),
        ({"window": 4}, ValueError, "window"),
        ({"indices": [[0, 1]]}, ValueError, "name 2 axes"),
        ({"indices": [0.5]}, TypeError, "integer"),
        ({"updates": [1, 2]}, ValueError, r"must broadcast to \(1,\)"),
        ({"updates": np.ones(1)}, TypeError, "float64"),
        ({"shape": 3}, TypeError, "or else"),
    ],
)
def test_bad_arguments_are_refused(options, error, words):
    with pytest.raises(error, match=f"^compare: .*{words}"):
        strew.compare(**{"x": X, "indices": [1], "updates": 9} | options)


@pytest.mark.parametrize(
    ("command", "status", "verdict"),
    [
        ("--x 10,11,12 --indices 1,1 --updates 99", 0, None),
        ("--shape 3 --indices -1,5", 0, None),
        ("jax --dialect torch --x 1,2 --indices 1 --updates nan", 0, "same"),
        ("jax torch tenferro --x 1,2 --indices 1 --updates 9", 3, "different"),
        ("jax onnx --x 1,2 --indices 1,1 --updates 9", 4, "unspecified"),
        (STALLS, 0, "rounding only"),
        (f"{STALLS} --strict", 3, "rounding only"),
    ],
)
def test_the_exit_status_follows_the_verdict(command, status, verdict, capsys):
    assert main(["compare", *command.split()]) == status
    assert verdict is None or f": {verdict}" in capsys.readouterr().out
    capsys.readouterr()
    assert main(["compare", *command.split(), "--json"]) == status
    assert json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["verdict"] == verdict


def test_the_command_reads_files_and_shows_large_results_by_digest(tmp_path):
    np.arange(4000, dtype=np.float16).tofile(tmp_path / "x.bin")
    command = f"compare jax torch --x {tmp_path}/x.bin:float16:-1x4 --indices 3 --updates 7"
    ours, theirs = json.loads(run(f"{command} --json").stdout)["runs"]
    assert ours["result"] is None
    assert ours["sha256"] == theirs["sha256"]
    assert ours["sha256"][:16] in run(command).stdout
    assert "--updates" in refusal("compare --x 1 --indices 0")
    assert "4,5" in refusal("compare --shape -3 --indices 0")


def test_a_call_that_takes_only_integers_is_compared_like_any_other():
    wide = "stablehlo.scatter(op=add, computation_dtype=int64)"
    found = finding(wide, "jax.at.add", np.int32([1, 2]), [-1], 3)
    assert (found.verdict, found.rule) == ("different", "negative")
    assert found.reason.endswith("skips it; jax.at.add applies it to x[1]")
