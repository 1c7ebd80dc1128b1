"""Imports point one way, as docs/architecture.md says, and the extension matches its stub."""

import ast
import re
from pathlib import Path

import pytest

from strew import _core
from strew._dispatch import shortcut  # noqa: F401 - it adds to a class of the extension

PACKAGE = Path(__file__).parents[2] / "python" / "strew"

# Each may import only itself and those before it.
LAYERS = [
    "_core", "_types", "_lazy", "_report", "_dims", "_dtypes", "_table", "_operation", "_inference",
    "_traced_plan", "_framework", "_internals", "_arrays", "_autodiff", "_dispatch", "_api",
    "dialects", "__init__", "frameworks", "porting", "testing", "cli", "__main__",
]  # fmt: skip


@pytest.fixture(scope="module")
def sources():
    return {path.relative_to(PACKAGE): path.read_text() for path in PACKAGE.rglob("*.py")}


def layer_of(path):
    return path.parts[0].removesuffix(".py")


def imported_layers(node):
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    else:
        return
    for package, layer, *_ in (f"{name}.".split(".") for name in names):
        if package == "strew":
            yield layer if layer in LAYERS else "__init__"


def wrong_imports(sources):
    for path, text in sources.items():
        # The package itself only lists the public names, and loads each on first use.
        if layer_of(path) == "__init__":
            continue
        module = ast.parse(text)
        for node in ast.walk(module):
            for layer in imported_layers(node):
                # A framework's code is a plug-in, which any function may load when it meets one.
                is_plug_in = layer == "frameworks" and node not in module.body
                if LAYERS.index(layer) > LAYERS.index(layer_of(path)) and not is_plug_in:
                    yield path.as_posix(), layer


def test_each_layer_imports_only_those_below_it(sources):
    assert set(map(layer_of, sources)) == set(LAYERS) - {"_core"}
    assert list(wrong_imports(sources)) == []


@pytest.mark.parametrize(
    ("path", "text", "layer"),
    [
        ("_arrays/numpy.py", "from strew._dispatch.operands import Named", "_dispatch"),
        ("_autodiff/op_derivatives.py", "from strew import scatter", "__init__"),
        ("_api/plan.py", "import strew.frameworks.torch", "frameworks"),
        ("dialects/onnx.py", "def load():\n    from strew import porting", "porting"),
    ],
)
def test_an_import_that_points_the_wrong_way_is_found(path, text, layer):
    assert list(wrong_imports({Path(path): text})) == [(path, layer)]


def declared_in(scope):
    """Return the public names that a module or class of the stub declares, with their nodes."""
    nodes = {
        node.target.id if isinstance(node, ast.AnnAssign) else node.name: node
        for node in scope.body
        if isinstance(node, ast.AnnAssign | ast.FunctionDef | ast.ClassDef)
    }
    return {name: node for name, node in nodes.items() if not name.startswith("_")}


def defined_in(scope):
    return {name for name in vars(scope) if not name.startswith("_")}


def test_the_stub_declares_what_the_extension_defines():
    declared = declared_in(ast.parse((PACKAGE / "_core.pyi").read_text()))
    assert set(declared) == defined_in(_core)
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            assert set(declared_in(node)) == defined_in(getattr(_core, name)), name


def parameters(function):
    """Return the names of a function's parameters, with None for one that takes no keyword."""
    given = function.args
    return [None] * len(given.posonlyargs) + [a.arg for a in (*given.args, *given.kwonlyargs)]


def test_the_stub_gives_each_function_the_parameters_that_it_has():
    declared = declared_in(ast.parse((PACKAGE / "_core.pyi").read_text()))
    stubs = {name: node for name, node in declared.items() if isinstance(node, ast.FunctionDef)}
    assert len(stubs) > 20
    for name, stub in stubs.items():
        (signature, *_), *_ = getattr(_core, name).__nb_signature__
        # Its types and defaults are not all Python.
        plain = re.sub(r"ndarray\[.*?\]|\\=?\d+|::", "_", signature)
        real = ast.parse(f"{plain}: ...").body[0]
        assert parameters(stub) == parameters(real), name
