"""The stablehlo dialect against the verifier and the reference interpreter inside jaxlib."""

import re

import numpy as np
import pytest
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from strew.dialects import stablehlo as ours
from support import assert_same_bits
from support.differential import Comparison, Draw, gather_dims

COMPUTATIONS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "min": "minimum",
    "max": "maximum",
    "and": "and",
    "or": "or",
    "xor": "xor",
}
NUMBERS = [np.dtype(name) for name in ("i1", "i4", "u2", "f2", "f4", "f8")]


def tensor_type(shape, dtype):
    dtype = np.dtype(dtype)
    element = f"{dtype.kind.replace('u', 'ui')}{dtype.itemsize * 8}" if dtype.kind != "b" else "i1"
    return f"tensor<{''.join(f'{extent}x' for extent in shape)}{element}>"


def literal(array):
    if array.size == 0:
        return ""
    return str(array.tolist()).lower() if array.dtype == bool else f'"0x{array.tobytes().hex()}"'


def interpret(operation, operands, results, verify_only=False):
    """Runs `operation`, which has no types yet, on constants. `results` holds shapes and dtypes."""
    types = [tensor_type(array.shape, array.dtype) for array in operands]
    result_types = ", ".join(tensor_type(*result) for result in results)
    constants = "\n".join(
        f"%c{i} = stablehlo.constant dense<{literal(array)}> : {types[i]}"
        for i, array in enumerate(operands)
    )
    operation = operation.replace("OPERANDS", ", ".join(f"%c{i}" for i in range(len(operands))))
    text = f"""func.func @main() -> ({result_types}) {{
        {constants}
        %r:{len(results)} = {operation} : ({", ".join(types)}) -> ({result_types})
        return {", ".join(f"%r#{i}" for i in range(len(results)))} : {result_types}
    }}"""
    with mlir.make_ir_context():
        module = ir.Module.parse(text)
        if verify_only:
            return None
        values = stablehlo.eval_module(module, [])
        return [
            np.array(ir.DenseElementsAttr(value)).astype(dtype).reshape(shape)
            for value, (shape, dtype) in zip(values, results, strict=True)
        ]


def fields(dims):
    return ", ".join(f"{name} = {value}" for name, value in dims.items())


def interpret_scatter(inputs, indices, updates, ops, dtypes, dims):
    scalars = [tensor_type((), dtype) for dtype in dtypes]
    arguments = [f"%{side}{i}: {t}" for side in ("old", "new") for i, t in enumerate(scalars)]
    body = [
        f"%y{i} = stablehlo.{COMPUTATIONS[op]} %old{i}, %new{i} : {scalars[i]}"
        for i, op in enumerate(ops)
        if op != "set"
    ]
    returned = [f"%new{i}" if op == "set" else f"%y{i}" for i, op in enumerate(ops)]
    operation = f""""stablehlo.scatter"(OPERANDS) ({{
        ^bb0({", ".join(arguments)}):
        {" ".join(body)}
        stablehlo.return {", ".join(returned)} : {", ".join(scalars)}
    }}) {{scatter_dimension_numbers = #stablehlo.scatter<{fields(dims)}>}}"""
    results = [(x.shape, dtype) for x, dtype in zip(inputs, dtypes, strict=True)]
    interpret(operation, [*inputs, indices, *updates], results, verify_only=True)
    # The interpreter aborts on a wider computation, so the conversions are done for it.
    inputs, updates = (
        [array.astype(dtype) for array, dtype in zip(arrays, dtypes, strict=True)]
        for arrays in (inputs, updates)
    )
    return interpret(operation, [*inputs, indices, *updates], results)


def their_scatter(x, indices, updates, op, computation_dtype=None, **dims):
    dtype = x.dtype if computation_dtype is None else computation_dtype
    return interpret_scatter([x], indices, [updates], [op], [dtype], dims)[0]


def their_gather(x, indices, slice_sizes, **dims):
    sizes = ": " + ", ".join(map(str, slice_sizes)) if slice_sizes else ""
    operation = f""""stablehlo.gather"(OPERANDS) {{slice_sizes = array<i64{sizes}>,
        dimension_numbers = #stablehlo.gather<{fields(dims)}>}}"""
    # The verifier names the shape that it infers when it is told a wrong one.
    with pytest.raises(ir.MLIRError) as refusal:
        interpret(operation, [x, indices], [((99,) * 9, x.dtype)])
    inferred = re.search(r"inferred type\(s\) 'tensor<((?:\d+x)*)", str(refusal.value))
    if inferred is None:
        raise refusal.value
    shape = tuple(map(int, inferred[1].split("x")[:-1]))
    return interpret(operation, [x, indices], [(shape, x.dtype)])[0]


def visits_window_by_window(case):
    window_dims, rank = case.dims["update_window_dims"], len(case.updates_shape)
    return window_dims == list(range(rank - len(window_dims), rank))


@pytest.mark.parametrize("op", ["set", *COMPUTATIONS])
def test_scatter_agrees(op):
    draw = Draw(op)
    comparison = Comparison(ours.scatter, their_scatter, refusals=ir.MLIRError)
    for _ in range(200):
        case = draw.spoiled_windows(draw.windows())
        numbers = NUMBERS[:3] if op in ("and", "or", "xor") else NUMBERS
        dtype = draw.pick(NUMBERS[3:] if op == "div" else [*numbers, np.dtype(bool)])
        order_shows = op == "set" or (dtype.kind == "f" and op not in ("min", "max"))
        if order_shows and not visits_window_by_window(case):
            continue  # see test_windows_are_applied_whole_as_in_xla
        x, updates = (draw.values(s, dtype, True) for s in (case.shape, case.updates_shape))
        comparison.check(x, case.indices, updates, op, **case.dims)
    comparison.assert_saw_both_outcomes()


def test_gather_agrees():
    draw = Draw("gather")
    comparison = Comparison(ours.gather, their_gather, refusals=ir.MLIRError)
    for _ in range(400):
        case = draw.spoiled_windows(draw.windows())
        x = draw.values(case.shape, draw.pick(NUMBERS))
        comparison.check(x, case.indices, slice_sizes=case.sizes, **gather_dims(case.dims))
    comparison.assert_saw_both_outcomes()


ROWS = {"inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0], "index_vector_dim": 1}


def test_several_inputs_take_an_op_each():
    draw, indices, ops = Draw("several"), np.array([1, 1, 5, 0]), ["add", "max", "set"]
    dtypes = ["f4", "i4", "f2"]
    inputs, updates = ([draw.values(length, dtype) for dtype in dtypes] for length in (3, 4))
    results = ours.scatter(inputs, indices, updates, ops, **ROWS)
    expected = interpret_scatter(inputs, indices, updates, ops, dtypes, ROWS)
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)


def test_the_computation_may_be_wider_but_of_the_same_kind():
    draw, indices = Draw("wider"), np.array([1, 1, 1, 0])
    comparison = Comparison(ours.scatter, their_scatter, refusals=ir.MLIRError)
    for dtype in NUMBERS:
        for wider in NUMBERS:
            if dtype.kind == wider.kind == "f" and wider.itemsize < dtype.itemsize:
                continue  # the specification forbids this, but the verifier ignores float widths
            x, updates = draw.values(3, dtype), draw.values(4, dtype)
            comparison.check(x, indices, updates, "add", computation_dtype=wider, **ROWS)
    assert (comparison.accepted, comparison.refused) == (12, 21)


def test_windows_are_applied_whole_as_in_xla():
    arguments = np.zeros(3, "i4"), np.array([0, 1]), np.int32([[1, 2], [3, 4]]), "set"
    dims = {"update_window_dims": [0], "scatter_dims_to_operand_dims": [0], "index_vector_dim": 1}
    assert their_scatter(*arguments, **dims).tolist() == [1, 3, 4]
    assert ours.scatter(*arguments, **dims).tolist() == [1, 2, 4]
