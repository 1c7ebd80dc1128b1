"""Includes point one way, as docs/architecture.md says."""

import graphlib
import re
from pathlib import Path, PurePosixPath

import pytest

ROOT = Path(__file__).parents[2]

# What each layer may include besides itself: whole layers, or single headers.
SPEC = {"include", "base", "spec"}
LOWERING = SPEC | {"lowering"}
BACKEND = LOWERING | {"backends"}
RUNTIME = BACKEND | {"runtime"}
INTEROP = {"src/backends/cuda/interop.hpp"}
MAY_INCLUDE = {
    "include": set(),
    "base": {"include"},
    "spec": {"include", "base"},
    "lowering": SPEC,
    "backends": LOWERING,
    "backends/reference": SPEC | {"backends", "src/backends/cpu/passes/host_backend.hpp"},
    "backends/cpu/kernels": SPEC | {"src/backends/cpu/accumulate/overflow_sums.hpp"},
    "backends/cpu": BACKEND | {"backends/cpu/kernels"},
    "backends/cuda/kernels": SPEC | {"src/backends/cuda/device/runtime.hpp"},
    "backends/cuda": BACKEND | {"backends/cuda/kernels"},
    "runtime": BACKEND,
    "verify": RUNTIME,
    "ops": RUNTIME,
    "dialects": RUNTIME | {"ops"},
    "c_api": INTEROP | {"include", "base", "runtime", "ops", "dialects"},
    "bindings": RUNTIME
    | INTEROP
    | {"verify", "ops", "dialects", "src/backends/cpu/threads/pool.hpp"},
}
# The one file that lists the back ends, and so includes what lies above it.
REGISTRY = "src/backends/registry.cpp"
REGISTERED = {
    "src/backends/cpu/backend.hpp",
    "src/backends/cuda/backend.hpp",
    "src/backends/reference/reference.hpp",
}
# A public header that declares a layer's functions belongs to that layer.
PUBLIC_HEADERS = {
    r"(call|plan|routine)\.hpp": "runtime",
    r"(scatter|gather|gather_scatter|segments)\.hpp": "ops",
    r"dialects/.*|strew\.hpp": "dialects",
    r"strew\.h": "c_api",
}
FOREIGN_HEADERS = {
    r"(nanobind|numpy|xla)/.*|Python\.h": {"bindings"},
    r"cuda.*|(cub|thrust)/.*": {"backends/cuda", "backends/cuda/kernels"},
}


@pytest.fixture(scope="module")
def sources():
    return {
        path.relative_to(ROOT).as_posix(): path.read_text()
        for folder in ("include", "src", "python/bindings")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".hpp", ".cpp", ".cu", ".cuh")
    }


def layer_of(path):
    if path.startswith("python/"):
        return "bindings"
    if path.startswith("src/"):
        folders = map(str, PurePosixPath(path).relative_to("src").parents)
        return next((folder for folder in folders if folder in MAY_INCLUDE), path)
    name = path.removeprefix("include/strew/")
    owners = (layer for pattern, layer in PUBLIC_HEADERS.items() if re.fullmatch(pattern, name))
    return next(owners, "include")


def includes(sources):
    """Yield each file with a header that it includes: the project's by path, others by name."""
    for path, text in sources.items():
        folder = PurePosixPath(path).parent
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            beside = folder.parent / name[3:] if name.startswith("../") else folder / name
            places = (str(beside), f"src/{name}", f"include/{name}")
            yield path, next((place for place in places if place in sources), name)


def is_allowed(path, header, sources):
    layer = layer_of(path)
    if header not in sources:
        rules = FOREIGN_HEADERS.items()
        return all(layer in layers for pattern, layers in rules if re.fullmatch(pattern, header))
    if path.startswith("include/") and not header.startswith("include/"):
        return False
    if path == REGISTRY and header in REGISTERED:
        return True
    return not {layer_of(header), header}.isdisjoint(MAY_INCLUDE[layer] | {layer})


def wrong_includes(sources):
    return [pair for pair in includes(sources) if not is_allowed(*pair, sources)]


def order_modules(sources):
    """Raise `CycleError` unless modules, each a header with its source, have an order."""
    order = graphlib.TopologicalSorter()
    for pair in includes(sources):
        user, used = (name.rpartition(".")[0] for name in pair)
        # Among kernels, one header lists them all, for the back end above.
        if pair[1] in sources and user != used and "/kernels/" not in used:
            order.add(user, used)
    return list(order.static_order())


def test_each_layer_includes_only_those_below_it(sources):
    assert set(map(layer_of, sources)) == set(MAY_INCLUDE)
    assert wrong_includes(sources) == []


def test_no_two_modules_need_each_other(sources):
    order = order_modules(sources)
    assert order.index("src/spec/problem") < order.index("src/ops/operation")


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("src/spec/problem.cpp", '#include "lowering/lower.hpp"'),
        ("src/backends/cpu/backend.cpp", '#include "strew/dialects/jax.hpp"'),
        ("src/backends/planned_steps.cpp", '#include "backends/cpu/backend.hpp"'),
        ("src/ops/segments/groups.cpp", '#include "dialects/operators.hpp"'),
        ("src/runtime/call.cpp", "#include <nanobind/nanobind.h>"),
        ("include/strew/call.hpp", '#include "base/fail.hpp"'),
        ("python/bindings/call.cpp", '#include "backends/cpu/threads/workers.hpp"'),
    ],
)
def test_an_include_that_points_the_wrong_way_is_found(sources, path, line):
    assert path in dict(wrong_includes(sources | {path: line}))


def test_modules_that_need_each_other_are_found(sources):
    with pytest.raises(graphlib.CycleError):
        order_modules(sources | {"python/bindings/arrays.cpp": '#include "arguments.hpp"'})
