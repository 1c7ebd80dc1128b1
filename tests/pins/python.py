"""The facts of the Python interface: names, signatures, fields and the values of options."""

import ast
import dataclasses
import enum
import inspect
import pkgutil
import typing
from collections import defaultdict
from pathlib import Path
from types import ModuleType

import strew
from pins import as_set

# The special methods that are part of a class's promise.
_PROTOCOLS = ("__bool__", "__enter__", "__exit__", "__getitem__")


def _parts(annotation):
    """Yield an annotation and all that are nested in it."""
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _parts(argument)


def _is_ours(thing):
    return inspect.isclass(thing) and thing.__module__.partition(".")[0] == "strew"


def _plain(signature):
    parameters = (each.replace(annotation=each.empty) for each in signature.parameters.values())
    return str(inspect.Signature(list(parameters)))


def _public_modules(name, folder):
    """Yield the name and the source file of a package and of its public modules."""
    yield name, folder / "__init__.py"
    for found in pkgutil.iter_modules([folder]):
        if found.name.startswith("_"):
            continue
        if found.ispkg:
            yield from _public_modules(f"{name}.{found.name}", folder / found.name)
        else:
            yield f"{name}.{found.name}", folder / f"{found.name}.py"


class _Survey:
    def __init__(self):
        self.facts = {}
        # The strings that an option takes or a field holds, by module or class.
        self.values = defaultdict(set)
        self.named_classes = {
            getattr(module, name) for module in (strew, strew.testing) for name in module.__all__
        }

    def module(self, name, module):
        members = getattr(module, "__all__", None)
        if members is None:
            # Only a package that loads its modules lazily can do without.
            assert "__dir__" in vars(module), f"{name} has no __all__"
            members = dir(module)
        self.facts[name] = as_set(members)
        for member in vars(module).get("__all__", ()):
            self.member(name, member, getattr(module, member))

    def source(self, name, path):
        """The same from the source, for a module that imports a framework."""
        body = ast.parse(path.read_text()).body
        [members] = (
            ast.literal_eval(node.value) for node in body if ast.unparse(node).startswith("__all__")
        )
        self.facts[name] = as_set(members)
        functions = {node.name: node.args for node in body if isinstance(node, ast.FunctionDef)}
        for member in members:
            for node in ast.walk(functions[member]):
                node.annotation = None
            self.facts[f"{name}.{member}"] = f"({ast.unparse(functions[member])})"

    def member(self, scope, name, thing):
        path = f"{scope}.{name}"
        if inspect.isclass(thing):
            self.type(path, thing)
        elif callable(thing):
            self.function(scope, path, thing)
        elif not isinstance(thing, ModuleType | str):  # such as `numpy.add` and `tensorflow.math`
            members = [member for member in dir(thing) if not member.startswith("_")]
            self.facts[path] = as_set(members)
            for member in members:
                self.member(path, member, getattr(thing, member))

    def function(self, scope, path, function):
        signature = inspect.signature(function)
        self.facts[path] = _plain(signature)
        for name, parameter in signature.parameters.items():
            self.literals(scope, name, parameter.annotation)
            for options in filter(typing.is_typeddict, _parts(parameter.annotation)):
                self.facts[f"{path}(**{name})"] = as_set(options.__annotations__)
        self.unnamed_classes(f"{path}()", signature.return_annotation)

    def type(self, path, kind):
        if issubclass(kind, enum.Enum):
            self.facts[path] = as_set(kind.__members__)
            return
        if issubclass(kind, tuple):
            self.facts[path] = _plain(inspect.signature(kind))
            return
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        types = {field.name: field.type for field in fields}
        members = [name for name in {*dir(kind), *types} if name[0] != "_" or name in _PROTOCOLS]
        self.facts[path] = as_set(members)
        for name in members:
            if name in types:
                self.literals(path, name, types[name])
                self.unnamed_classes(f"{path}.{name}", types[name])
            elif inspect.isfunction(method := getattr(kind, name)):
                self.function(path, f"{path}.{name}", method)

    def unnamed_classes(self, path, annotation):
        """Describe, under the way to reach them, the classes that users meet but cannot import."""
        for kind in filter(_is_ours, _parts(annotation)):
            if kind not in self.named_classes:
                self.type(path, kind)

    def literals(self, scope, name, annotation):
        for part in _parts(annotation):
            if typing.get_origin(part) is typing.Literal:
                self.values[f"{scope}: values of {name}"].update(typing.get_args(part))


def facts():
    """Return them, having imported no framework."""
    survey = _Survey()
    for name, path in _public_modules("strew", Path(strew.__file__).parent):
        if name.startswith("strew.frameworks."):
            survey.source(name, path)
        else:
            survey.module(name, pkgutil.resolve_name(f"{name}:"))
    return survey.facts | {name: as_set(values) for name, values in survey.values.items()}
