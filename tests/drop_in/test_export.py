"""`torch.compile`, `torch.export` and ONNX. A graph takes seconds, so each holds many calls."""

import pytest
import torch
from torch.testing import assert_close

import torch_scatter
from support.every_call import assert_same_results
from support.onnx_export import EXPORTERS, Wrapped, any_sizes, by_torchscript, in_runtime
from support.segment_calls import NAMES, inputs, options, parts
from support.torchscript import script, trace
from torch_scatter import scatter, scatter_add, scatter_mean, scatter_std, scatter_sum

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit", "ignore::FutureWarning")


def arguments(rows, segments, width):
    indices = (inputs(name, rows, segments)[1] for name in ("scatter", "coo", "csr"))
    return *(inputs(name, rows, segments, width)[0] for name in ("scatter", "gather")), *indices


def every_function(is_sized):
    def run(src, table, index, ids, pointers):
        results = []
        for name in NAMES:
            data = table if name.startswith("gather") else src
            where = {"coo": ids, "csr": pointers}.get(name[-3:], index)
            given = options(name, table.size(0) if is_sized else None)
            results += parts(getattr(torch_scatter, name)(data, where, **given))
        return results

    return run


def with_gradients(function, src, table, *rest):
    leaves = [src.clone().requires_grad_(), table.clone().requires_grad_()]
    results = function(*leaves, *rest)
    loss = sum(part.sin().sum() for part in results if part.is_floating_point())
    return [part.detach() for part in results], torch.autograd.grad(loss, leaves)


def assert_same_passes(recorded, function):
    for later in (arguments(9, 5, 3), arguments(20, 8, 2)):
        (results, gradients), expected = (with_gradients(f, *later) for f in (recorded, function))
        assert_same_results(results, expected[0])
        assert_close(gradients, expected[1], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("is_sized", [True, False])
def test_every_function_compiles_whole(is_sized):
    torch.compiler.reset()
    function = every_function(is_sized)
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same_passes(compiled, function)


@pytest.mark.parametrize(("is_sized", "strict"), [(True, True), (False, False)])
def test_every_function_exports_with_dynamic_sizes(is_sized, strict):
    function, example = every_function(is_sized), arguments(7, 4, 6)
    program = torch.export.export(
        Wrapped(function), (example,), dynamic_shapes=any_sizes(example), strict=strict
    )
    module = program.module()
    assert_same_passes(lambda *tensors: module(tensors), function)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_out_is_written_by_compiled_functions_and_operators(mode):
    def write(src, index, sums, largest):
        scatter_sum(src, index, 0, sums)
        torch.ops.torch_scatter.scatter_max(src, index, 0, largest, None)
        return sums + largest

    torch.compiler.reset()
    with mode():
        found, expected = ([torch.ones(4, 3), torch.ones(4, 3)] for _ in range(2))
        found.append(
            torch.compile(write, fullgraph=True, backend="aot_eager")(*inputs("scatter"), *found)
        )
        expected.append(write(*inputs("scatter"), *expected))
    assert_same_results(found, expected)


def plain_functions(src, table, index):
    """All that the original exports to ONNX."""
    size, wide = table.size(0), torch.stack([index, index.flip(0)])
    cube, sums, means, squares = torch.stack([src, src * 2]), table * 4, table * 5, table * 6
    scatter_sum(src, index, 0, sums)
    scatter_mean(src, index, 0, means)
    scatter_std(src, index, 0, squares)
    return (
        torch.stack([sums, means, squares]),
        scatter_sum(cube, wide, 1, None, size),
        scatter_mean(cube.transpose(1, 2), index, dim_size=size),
        scatter_std(cube[:, :, None], wide, -3, None, size),
        scatter_sum(src, index, 0, None, size),
        scatter_sum(src, index, 0),
        scatter_add(src.t(), index, dim_size=size),
        scatter_sum(src, index, 0, table * 2),
        scatter(src[:, :2].t(), wide, 1, None, size, "sum"),
        scatter(src, index, 0, None, size, "mean"),
        scatter_mean(src, index, 0, table * 3),
        scatter_mean((src * 9).long(), index, 0, None, size),
        scatter_std(src, index, 0, None, size),
        scatter_std(src.t(), index, dim_size=size, unbiased=False),
    )


ROUTES = EXPORTERS | {
    "scripted": lambda function, example: by_torchscript(script(function), example),
    "traced": lambda function, example: by_torchscript(trace(function, example), example),
}


@pytest.mark.parametrize("export", ROUTES.values(), ids=ROUTES)
def test_what_the_original_exports_to_onnx_gives_the_same_values_at_other_sizes(export):
    run = in_runtime(export(plain_functions, arguments(7, 4, 6)[:3]))
    later = arguments(20, 8, 3)[:3]
    assert_close(run(*later), list(plain_functions(*later)))


@pytest.mark.parametrize("route", ["torchscript", "traced"])
def test_both_the_result_of_a_std_and_its_write_reach_onnx(route):
    def both(src, table, index):
        squares = table * table
        return scatter_std(src, index, 0, squares), squares + 1

    later = arguments(20, 8, 3)[:3]
    assert_close(
        in_runtime(ROUTES[route](both, arguments(7, 4, 6)[:3]))(*later), list(both(*later))
    )


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_the_rest_say_why_they_do_not_export(exporter):
    with pytest.raises(Exception, match="cannot be exported to ONNX, because ONNX has no such"):
        EXPORTERS[exporter](lambda *a: torch_scatter.scatter_max(*a, 0, None, 4), inputs("scatter"))
