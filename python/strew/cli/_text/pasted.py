"""Arrays as NumPy, PyTorch, JAX and TensorFlow print them, such as `tensor([1., 2.])`."""

import ast
import math
import re
from dataclasses import replace

import numpy as np

from strew._types import DType
from strew.cli._text.lists import parse_list
from strew.cli._text.numbers import Numbers
from strew.porting._formats import numeric_dtype

_CALL = re.compile(
    r"(?:Parameter containing:\s*)?(?P<name>(?:\w+\.)?(?:[aA]rray|[tT]ensor))\((?P<inside>.*)\)",
    re.DOTALL,
)
_TENSORFLOW_REPR = re.compile(
    r"<tf\.(?:Tensor:|Variable '[^']*') shape=(?P<shape>\([^)]*\)),? dtype=(?P<dtype>\w+), "
    r"numpy=\s*(?:array\((?P<array>.*\])[^\]]*\)|(?P<scalar>[^\[\]]*))>",
    re.DOTALL,
)
# A header may begin with a bracket too, as in `[mm]`.
_START = re.compile(
    r"\s*(?:\[\s*(?:[-+\d.\[\]]|(?i:nan|inf|true|false)\b|np\.)"
    r"|<tf\.|Parameter containing:|(?:\w+\.)?(?:[aA]rray|[tT]ensor)\()"
)
# How the elements of `list(array)` print, such as np.float32(1.5).
_NUMPY_SCALAR = re.compile(r"\bnp\.([a-z]+\d+)\(([^()]*)\)")
_SAYS_NOTHING_OF_VALUES = {"device", "requires_grad", "grad_fn", "weak_type"}
_TORCH_ALIASES = {
    "torch.half": "float16",
    "torch.float": "float32",
    "torch.double": "float64",
    "torch.cfloat": "complex64",
    "torch.cdouble": "complex128",
    "torch.short": "int16",
    "torch.int": "int32",
    "torch.long": "int64",
}
# The integer, float and complex types that each system gives an array unless it is told otherwise.
_USUAL_DTYPES = {
    "numpy": ("int64", "float64", "complex128"),
    "torch": ("int64", "float32", "complex64"),
    "jax": ("int32", "float32", "complex64"),
}


def looks_like_array(text: str) -> bool:
    """Return whether a file's text begins as a list in brackets or a printed array does."""
    return bool(_START.match(text))


def _parse_elements(text: str) -> Numbers:
    if re.search(r"(?<![\w./])(\.\.\.|\N{HORIZONTAL ELLIPSIS})(?![\w./])", text):
        raise ValueError(
            "it is abbreviated, and `...` hides some numbers; save the array to a file"
        )
    types = {found[1] for found in _NUMPY_SCALAR.finditer(text)}
    nested = parse_list(_NUMPY_SCALAR.sub(r"\2", text))
    try:
        shape = np.shape(nested)
    except ValueError:
        raise ValueError("its rows differ in length or depth") from None
    values = np.array(nested, object).ravel().tolist()
    return Numbers(values, shape, _parse_dtype(types.pop()) if len(types) == 1 else None)


def _parse_dtype(name: str) -> DType:
    name = name.removeprefix("dtype(").strip("'\")")
    dtype = numeric_dtype(_TORCH_ALIASES.get(name, name.rpartition(".")[2]))
    if dtype is None:
        raise ValueError(f"its type {name} is no type of number")
    return dtype


def _parse_keywords(text: str) -> dict[str, str]:
    """Return the text of each value in `dtype=float32, shape=(2, 3)`."""
    try:
        # `grad_fn=<AddBackward0>` is the one part that is not Python.
        call = ast.parse(f"f({re.sub(r'=<.*>', '=None', text)})", mode="eval").body
    except (SyntaxError, RecursionError):
        call = None
    if not isinstance(call, ast.Call):
        raise ValueError(f"{text[:40]!r} is not understood")
    keywords = {str(each.arg): ast.unparse(each.value) for each in call.keywords}
    if unknown := keywords.keys() - _SAYS_NOTHING_OF_VALUES - {"dtype", "shape", "size"}:
        raise ValueError(f"it has {min(unknown)}=, but only a plain, dense array can be pasted")
    return keywords


def _usual_dtype(name: str, numbers: Numbers) -> DType:
    is_jax = name == "Array" or name.startswith("jnp.")
    system = "jax" if is_jax else "torch" if name.lower().endswith("tensor") else "numpy"
    integer, real, complex_ = _USUAL_DTYPES[system]
    kinds = set(map(type, numbers.values))
    if kinds == {bool}:
        return np.dtype(bool)
    is_integer = bool(kinds) and kinds <= {int, bool} and name != "torch.Tensor"
    return np.dtype(complex_ if complex in kinds else integer if is_integer else real)


def _parse_call(name: str, inside: str) -> Numbers:
    first_keyword = re.search(r"\b[a-z_]+ ?=", inside)
    split = len(inside) if first_keyword is None else first_keyword.start()
    keywords = _parse_keywords(inside[split:])
    elements = inside[:split].strip().removesuffix(",")
    numbers = _parse_elements(elements)
    shape = () if numbers.shape == (1,) and not elements.endswith(("]", ",)")) else numbers.shape
    if stated := keywords.get("shape", keywords.get("size")):
        shape = tuple(map(int, re.findall(r"\d+", stated)))
        if math.prod(shape) != len(numbers.values):
            raise ValueError(f"its shape is {stated}, but it shows {len(numbers.values)} numbers")
    dtype = _parse_dtype(keywords["dtype"]) if "dtype" in keywords else None
    return replace(
        numbers, shape=shape, stated_dtype=dtype, usual_dtype=_usual_dtype(name, numbers)
    )


def parse_array(text: str) -> Numbers:
    """Return the numbers of a printed array or of a plain list. Raises `ValueError`."""
    if found := _TENSORFLOW_REPR.fullmatch(text.strip()):
        elements = found["array"] or found["scalar"]
        return _parse_call(
            "tf.Tensor", f"{elements}, shape={found['shape']}, dtype={found['dtype']}"
        )
    if found := _CALL.fullmatch(text.strip()):
        return _parse_call(found["name"], found["inside"])
    if _CALL.match(f"{text.strip()})"):
        raise ValueError("its brackets do not match")
    return _parse_elements(text)
