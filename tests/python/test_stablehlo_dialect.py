"""The stablehlo dialect against StableHLO's own test vectors."""

import json

import numpy as np
import pytest

from strew.dialects import stablehlo
from support import assert_same_bits

ROWS = {"inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0], "index_vector_dim": 1}


def read_tensor(fields):
    return np.frombuffer(bytes.fromhex(fields["hex"]), fields["dtype"]).reshape(fields["shape"])


@pytest.mark.parametrize("bounds", ["crop", "drop"])
def test_every_vector_passes(shared, bounds):
    lines = (shared / "cases" / "stablehlo_scatter.jsonl").read_text().splitlines()
    assert lines
    for vector in map(json.loads, lines):
        *operands, expected = (
            read_tensor(vector[name]) for name in ("x", "indices", "updates", "expected")
        )
        result = stablehlo.scatter(*operands, vector["op"], bounds=bounds, **vector["dims"])
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape), vector["name"]
        assert result.tobytes() == expected.tobytes(), vector["name"]


@pytest.mark.parametrize(("start", "cropped"), [(3, [5, 6, 7, 1]), (-1, [2, 6, 7, 8])])
def test_the_specification_crops_where_xla_drops(start, cropped):
    dims = {"update_window_dims": [0], "scatter_dims_to_operand_dims": [0]}
    arguments = np.array([5, 6, 7, 8]), [start], [1, 2], "set"
    assert stablehlo.scatter(*arguments, **dims).tolist() == cropped
    assert stablehlo.scatter(*arguments, **dims, bounds="drop").tolist() == [5, 6, 7, 8]
    with pytest.raises(ValueError, match="must be crop"):
        stablehlo.scatter(*arguments, **dims, bounds="clamp")


def test_a_wider_computation_gives_its_type_to_the_result():
    arguments = np.float16([2048]), [0, 0, 0], [1, 1, 1], "add"
    assert_same_bits(stablehlo.scatter(*arguments, **ROWS), np.float16([2048]))
    wide = stablehlo.scatter(*arguments, **ROWS, computation_dtype="float32")
    assert_same_bits(wide, np.float32([2051]))
    with pytest.raises(TypeError, match="float32 cannot be promoted to float16"):
        stablehlo.scatter(wide, *arguments[1:], **ROWS, computation_dtype="float16")


def test_several_inputs_need_one_shape_and_their_own_types():
    x, updates = np.zeros(3), np.ones(1)
    with pytest.raises(ValueError, match="inputs must have one shape"):
        stablehlo.scatter([x, x[:2]], [0], [updates, updates], "add", **ROWS)
    with pytest.raises(ValueError, match="2 inputs, but updates has 1"):
        stablehlo.scatter([x, x], [0], [updates], "add", **ROWS)
    with pytest.raises(TypeError, match="updates has dtype float32"):
        stablehlo.scatter([x, x], [0], [updates, np.float32([1])], "add", **ROWS)


def test_computations_that_no_op_expresses_are_refused():
    with pytest.raises(TypeError, match="div is not defined on int32"):
        stablehlo.scatter(np.int32([7]), [0], [2], "div", **ROWS)
    with pytest.raises(TypeError, match="max is not defined on complex64"):
        stablehlo.scatter(np.complex64([7]), [0], [2], "max", **ROWS)
