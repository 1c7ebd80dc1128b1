"""How each dialect's operators spell one `Scatter`.

A spelling is source text, so the call that a user is shown is the one that ran. Its rules are not
written here: they come from `explain` and the operator table.
"""

import ast
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

import strew
from strew._explain import Explanation, explain
from strew._table import OPERATORS
from strew._types import NumPyArray
from strew.porting._scatter import Scatter

Outcome = NumPyArray | IndexError | TypeError | ValueError
# What an original leaves open, and its dialect therefore had to decide.
Gap = Literal["flat_bounds", "unchecked", "collisions"]


class Rules(NamedTuple):
    """The rules that an operator follows, under the names of strew's own options."""

    op: str
    negative: str
    bounds: str
    accumulator: str
    nan: str
    column_major_order: bool


def _window_parts(scatter: Scatter) -> dict[str, str]:
    rank, axes = len(scatter.batch), list(range(scatter.depth))
    dims = {
        "update_window_dims": list(range(rank, scatter.updates.ndim)),
        "inserted_window_dims": [] if scatter.window else axes,
        "scatter_dims_to_operand_dims": axes,
    }
    lists = ", ".join(map(str, dims.values()))
    keywords = ", ".join(f"{name}={value}" for name, value in dims.items())
    return {
        "corners": "indices" if scatter.indices.ndim > 1 else "indices[:, None]",
        "dims": f"strew.ScatterDims({lists}, {rank})",
        "numbers": f"jax.lax.ScatterDimensionNumbers({lists})",
        "keywords": f"{keywords}, index_vector_dim={rank}",
    }


def _cache_parts(scatter: Scatter) -> dict[str, str]:
    length = scatter.window[-1] if scatter.window else 1
    block = f"updates.reshape{(scatter.count, length, *scatter.x.shape[scatter.depth :])}"
    if scatter.depth == 1 and scatter.count == 1:
        start = "indices.reshape(1)"
        return {"cache": "x[None]", "start": start, "starts": start, "block": block}
    if scatter.depth == 2 and scatter.window[:1] in ((), (1,)):
        return {"cache": "x", "starts": "indices.reshape(-1, 2)", "block": block}
    return {}


def _row_parts(scatter: Scatter) -> dict[str, str]:
    x, shape = scatter.x, (scatter.count, *scatter.update_shape)
    ids = "indices" if scatter.indices.ndim == 1 else "indices.ravel()"
    column = f"indices.reshape{(-1,) + (1,) * (x.ndim - 1)}"
    parts = {
        "ids": ids,
        "rows": "updates" if len(scatter.batch) == 1 else f"updates.reshape{shape}",
        "spread": ids if x.ndim == 1 else f"np.broadcast_to({column}, {shape})",
    }
    if x.ndim == 1:
        parts["flat_ids"] = ids
    if (scatter.tuples[1:] >= scatter.tuples[:-1]).all():
        parts["sorted_ids"] = ids
    return parts


def _parts(scatter: Scatter) -> dict[str, str]:
    """Return the text of each argument that can state this scatter."""
    parts = _window_parts(scatter) | _cache_parts(scatter)
    if not scatter.window:
        components = "tuple(np.moveaxis(indices, -1, 0))"
        is_list = scatter.indices.ndim == 1
        parts |= {"key": "indices" if is_list else components, "tuples": parts["corners"]}
        parts |= {"keys": "(indices,)" if is_list else components}
        parts |= _row_parts(scatter) if scatter.depth == 1 else {}
    return parts | {"zeros": "x.shape", "segments": "len(x)"}


def _evaluate(source: str, scatter: Scatter, x: NumPyArray) -> Any:
    """Run the templates of this package, which hold nothing of a user's but literals."""
    names = {name: getattr(strew.dialects, name) for name in _dialects()}
    names |= {"np": np, "strew": strew, "indices": scatter.indices, "updates": scatter.updates}
    return eval(source, names | {"x": x})


@functools.cache
def _dialects() -> list[str]:
    return dir(strew.dialects)


@dataclass(frozen=True)
class Spelling:
    """One operator, with the options that select its op and any that a user added."""

    template: str
    options: tuple[tuple[str, object], ...] = ()

    @property
    def function(self) -> str:
        """The operator's name in `strew.dialects`."""
        return re.sub(r"\(.*", "", self.template.replace("(x)[{key}]", ""))

    @property
    def dialect(self) -> str:
        """The system that it belongs to."""
        return self.function.partition(".")[0]

    @property
    def name(self) -> str:
        """The text that selects it."""
        return f"{self.function}({self._keywords})" if self.options else self.function

    @property
    def needs_zeros(self) -> bool:
        """Whether it takes no `x`, and starts from zeros."""
        return "{zeros}" in self.template or "{segments}" in self.template

    @property
    def gaps(self) -> set[Gap]:
        """What the original leaves open."""
        options = dict(self.options)
        gaps: dict[Gap, bool] = {
            "flat_bounds": self.function == "ascend.tensor_scatter_sub"
            and "flat_bounds" not in options,
            "unchecked": self.function in ("ascend.scatter", "torch_scatter.segment_coo")
            or (self.dialect == "torch_scatter" and options.get("reduce") in ("mul", "min", "max")),
            "collisions": self.function == "ascend.scatter"
            or (self.dialect == "onnx" and options.get("reduction", "none") == "none"),
        }
        return {gap for gap, is_open in gaps.items() if is_open}

    @property
    def op(self) -> str:
        """How its updates combine."""
        return _plain_rules(self).op

    @property
    def _keywords(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.options).replace("'", '"')

    def with_options(self, **options: object) -> Self:
        """Return the same operator with further options."""
        return replace(self, options=tuple((dict(self.options) | options).items()))

    def source(self, scatter: Scatter) -> str | None:
        """Return the call on `x`, `indices` and `updates`, or None if it cannot state them."""
        try:
            call = self.template.format_map(_parts(scatter))
        except KeyError:
            return None
        return f"{call[:-1]}, {self._keywords})" if self.options else call

    def run(self, scatter: Scatter) -> Outcome:
        """Return the result, or the error with which the operator refuses."""
        source, x = self.source(scatter), scatter.x.copy()
        if source is None:
            return ValueError(f"{self.name} cannot express this scatter")
        try:
            result = _evaluate(source, scatter, x)
        except (IndexError, TypeError, ValueError) as error:
            return error.with_traceback(None)
        return x if result is None else np.asarray(result).reshape(x.shape)

    def explain(self, scatter: Scatter) -> Explanation:
        """Return what the call would do, or raise what it would raise."""
        x = np.empty(scatter.x.shape, scatter.x.dtype)
        return explain(_evaluate, str(self.source(scatter)), scatter, x)

    def rules(self, scatter: Scatter) -> Rules:
        """Return its rules at these ranks and types, which may be refused."""
        shape = (scatter.window or (1,) * scatter.depth) + (1,) * (scatter.x.ndim - scatter.depth)
        harmless = replace(scatter, indices=np.zeros((1, scatter.depth), scatter.indices.dtype))
        x = np.ones(shape, scatter.x.dtype)
        found = self.explain(harmless.filled(x, np.ones((), x.dtype)))
        row = OPERATORS[found.name]
        # Its first step is to multiply the divisors together.
        op = "div" if self.function == "jax.at.divide" else str(found.op)
        return Rules(
            op, found.negative, found.bounds, found.accumulator, row.nan, row.column_major_order
        )


@functools.lru_cache(maxsize=1024)
def _plain_rules(spelling: Spelling) -> Rules:
    x = np.ones(1, np.float32)
    return spelling.rules(Scatter(x, np.zeros(1, np.int64), x))


def _named(template: str, names: str) -> Iterator[Spelling]:
    return (Spelling(template.replace("*", name)) for name in names.split())


def _by_option(template: str, option: str, values: str) -> Iterator[Spelling]:
    """Yield a spelling for each value. A dash stands for the operator's default."""
    for value in values.split():
        yield Spelling(template, () if value == "-" else ((option, value),))


_OPS = "set add sub mul div min max mean"
# Within a dialect the commonest operator comes first.
SPELLINGS = (
    *_named("jax.at(x)[{key}].*(updates)", "set add subtract multiply divide min max"),
    *_named("jax.lax.*(x, {corners}, updates, {numbers})", "scatter scatter_add scatter_sub"),
    *_named("jax.lax.scatter_*(x, {corners}, updates, {numbers})", "mul min max"),
    Spelling("jax.ops.segment_sum({rows}, {ids}, {segments})"),
    Spelling("tenferro.scatter(x, {corners}, updates, {keywords})"),
    Spelling("tenferro.set_at(x, {ids}, {rows})"),
    *_named("tensorflow.tensor_scatter_nd_*(x, {tuples}, updates)", "update add sub min max"),
    Spelling("tensorflow.scatter_nd({tuples}, updates, {zeros})"),
    Spelling("tensorflow.unsorted_segment_sum({rows}, {ids}, {segments})"),
    Spelling("ascend.tensor_scatter_sub(x, {tuples}, updates)"),
    Spelling("ascend.scatter({cache}, {starts}, {block}, 1)"),
    *_by_option("torch.scatter(x, 0, {spread}, {rows})", "reduce", "- add multiply"),
    Spelling("torch.scatter_add(x, 0, {spread}, {rows})"),
    *_by_option(
        "torch.scatter_reduce(x, 0, {spread}, {rows})", "reduce", "sum prod amin amax mean"
    ),
    *_named("torch.index_*(x, 0, {ids}, {rows})", "copy add"),
    *_by_option("torch.index_reduce(x, 0, {ids}, {rows})", "reduce", "prod amin amax mean"),
    Spelling("torch.index_put(x, {keys}, updates)"),
    Spelling("torch.index_put(x, {keys}, updates)", (("accumulate", True),)),
    *_by_option("torch_scatter.scatter({rows}, {ids}, 0, x)", "reduce", "- mul min max mean"),
    *_by_option("torch_scatter.segment_coo({rows}, {sorted_ids}, x)", "reduce", "- min max mean"),
    *_named("numpy.*.at(x, {key}, updates)", "add subtract multiply divide"),
    *_named("numpy.*.at(x, {key}, updates)", "minimum maximum fmin fmax"),
    Spelling("numpy.put_along_axis(x, {spread}, {rows}, 0)"),
    Spelling("numpy.put(x, {flat_ids}, {rows})"),
    *_by_option("onnx.scatter_nd(x, {tuples}, updates)", "reduction", "- add mul min max mean"),
    *_by_option(
        "onnx.scatter_elements(x, {spread}, {rows})", "reduction", "- add mul min max mean"
    ),
    Spelling("onnx.tensor_scatter({cache}, {block}, {start}, 1)"),
    *_by_option(
        "stablehlo.scatter(x, {corners}, updates, {keywords})", "op", "set add sub mul div min max"
    ),
    *_by_option("strew.scatter_nd(x, {tuples}, updates)", "op", _OPS),
    *_by_option("strew.scatter_windows(x, {corners}, updates, dims={dims})", "op", _OPS),
)
# These systems' scatter has one op, which their bare name keeps whatever it is compared with.
_ONE_OP = ("tenferro", "ascend")


def able_to_express(scatter: Scatter, starts_from_zeros: bool) -> list[Spelling]:
    """Return the spellings that can state this scatter."""
    parts = _parts(scatter)
    return [
        spelling
        for spelling in SPELLINGS
        if parts.keys() >= set(re.findall(r"{(\w+)}", spelling.template))
        and (starts_from_zeros or not spelling.needs_zeros)
        and (scatter.window or spelling.function != "strew.scatter_windows")
    ]


def _parse(text: str) -> tuple[str, dict[str, object]]:
    """Split `name(option=value, ...)`, where a bare word is a string."""
    name, bracket, rest = text.strip().partition("(")
    options = {}
    try:
        call = ast.parse(f"f({rest if bracket else ')'}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
            raise ValueError
        for keyword in call.keywords:
            node = keyword.value
            value = node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
            if not keyword.arg or not re.fullmatch(r"[\w.+-]*", str(value)):
                raise ValueError
            options[keyword.arg] = {"true": True, "false": False}.get(str(value), value)
    except (SyntaxError, ValueError):
        raise ValueError(f'{text!r} is not spelled as in jax.at.add(mode="clip")') from None
    return name.strip().lower().removesuffix("_"), options


def _with_options(spelling: Spelling, options: dict[str, object]) -> Spelling:
    spelling = spelling.with_options(**options)
    try:
        _plain_rules(spelling)
    except (SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"{spelling.name} is no operator: {error}") from None
    return spelling


def _candidates(name: str, able: Sequence[Spelling]) -> list[Spelling]:
    def named(spellings: Sequence[Spelling]) -> list[Spelling]:
        exact = any(each.function == name for each in SPELLINGS)
        return [
            each
            for each in spellings
            if (each.function == name if exact else each.function.startswith(f"{name}."))
        ]

    if found := named(able):
        return found
    dialect = name.partition(".")[0]
    others = ", ".join(dict.fromkeys(each.function for each in able if each.dialect == dialect))
    if named(SPELLINGS):
        advice = f"; try {others}" if others else ""
        raise ValueError(f"{name} cannot express a scatter of these shapes{advice}")
    others = others or ", ".join(dict.fromkeys(each.dialect for each in able))
    raise ValueError(f"there is no operator {name!r} to compare; choose from {others}")


def _choose(text: str, able: Sequence[Spelling], op: str | None, hint: str) -> Spelling:
    name, options = _parse(text)
    found = _candidates(name, able)
    # Where options choose the op, the user's win. A full name means what it does by default.
    is_settled = name == found[0].function and (
        options.keys() & dict(found[-1].options) or not (op or found[0].options)
    )
    if is_settled or (op is None and name in _ONE_OP):
        chosen = _with_options(found[0], options)
    else:
        fitting = next((each for each in found if each.op == (op or hint)), found[0])
        chosen = _with_options(fitting, options)
    if op and chosen.op != op:
        raise ValueError(f"op is {op!r}, but {chosen.name} does {chosen.op}")
    return chosen


def select(names: Sequence[str] | None, op: str | None, able: Sequence[Spelling]) -> list[Spelling]:
    """Return the operators that these names mean, by default all that are able.

    A bare dialect takes `op`, or else that of the first operator named in full, or else "set".
    """
    if op is not None and op not in _OPS.split():
        raise ValueError(f"op is {op!r}, but must be one of {', '.join(_OPS.split())}")
    if names is None:
        return [spelling for spelling in able if op in (None, spelling.op)]
    functions = {spelling.function for spelling in SPELLINGS}
    hints = [_choose(text, able, op, "set").op for text in names if _parse(text)[0] in functions]
    hints += ["sub" if any(_parse(text)[0] == "ascend" for text in names) else "set"]
    return [_choose(text, able, op, hints[0]) for text in names]
