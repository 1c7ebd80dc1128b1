"""The source text with which each dialect's operators state one `Scatter`.

A template is filled in and evaluated, so the call that a user is shown is the one that ran. An
operator's rules are not written here: they come from `explain` and the operator table.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

import strew
from strew._api.explain import Explanation, explain
from strew._table import OPERATORS
from strew._types import NumPyArray, Op
from strew.porting._comparison.scatter import Scatter

Outcome = NumPyArray | IndexError | TypeError | ValueError
# What an original may leave unspecified: which bounds rule holds, what a bad index does, and what
# colliding updates give.
Unspecified = Literal["flat_bounds", "unchecked", "collisions"]


class Semantics(NamedTuple):
    """The rules that an operator follows, under the names of strew's own options."""

    op: str
    negative: str
    bounds: str
    accumulator: str
    nan: str
    column_major_order: bool


def _window_placeholders(scatter: Scatter) -> dict[str, str]:
    # The batching dims are left to their defaults, and JAX has no `index_vector_dim`.
    dims = list(scatter.dims._asdict().items())[:4]
    values = [str(value) for _, value in dims]
    return {
        "corners": "indices" if scatter.indices.ndim > 1 else "indices[:, None]",
        "dims": f"strew.ScatterDims({', '.join(values)})",
        "numbers": f"jax.lax.ScatterDimensionNumbers({', '.join(values[:3])})",
        "keywords": ", ".join(f"{name}={value}" for name, value in dims),
    }


def _cache_placeholders(scatter: Scatter) -> dict[str, str]:
    length = scatter.window[-1] if scatter.window else 1
    block = f"updates.reshape{(scatter.count, length, *scatter.x.shape[scatter.depth :])}"
    if scatter.depth == 1 and scatter.count == 1:
        start = "indices.reshape(1)"
        return {"cache": "x[None]", "start": start, "starts": start, "block": block}
    if scatter.depth == 2 and scatter.window[:1] in ((), (1,)):
        return {"cache": "x", "starts": "indices.reshape(-1, 2)", "block": block}
    return {}


def _row_placeholders(scatter: Scatter) -> dict[str, str]:
    x, shape = scatter.x, (scatter.count, *scatter.update_shape)
    ids = "indices" if scatter.indices.ndim == 1 else "indices.ravel()"
    column = f"indices.reshape{(-1,) + (1,) * (x.ndim - 1)}"
    parts = {
        "ids": ids,
        "rows": "updates" if len(scatter.batch) == 1 else f"updates.reshape{shape}",
        "spread": ids if x.ndim == 1 else f"np.broadcast_to({column}, {shape})",
    }
    row = (1, x[:1].size)
    parts["pages"] = f"x.reshape{(1, len(x), *row)}"
    parts["tokens"] = f"updates.reshape{(scatter.count, *row)}"
    if x.ndim == 1:
        parts["flat_ids"] = ids
    if (scatter.tuples[1:] >= scatter.tuples[:-1]).all():
        parts["sorted_ids"] = ids
    return parts


def _placeholders(scatter: Scatter) -> dict[str, str]:
    """Return the source for each placeholder. One that cannot state this scatter is absent."""
    parts = _window_placeholders(scatter) | _cache_placeholders(scatter)
    if not scatter.window:
        components = "tuple(np.moveaxis(indices, -1, 0))"
        is_list = scatter.indices.ndim == 1
        parts |= {"key": "indices" if is_list else components, "tuples": parts["corners"]}
        parts |= {"keys": "(indices,)" if is_list else components}
        parts |= _row_placeholders(scatter) if scatter.depth == 1 else {}
    return parts | {"zeros": "x.shape", "segments": "len(x)"}


@functools.cache
def _modules() -> dict[str, object]:
    dialects = {name: getattr(strew.dialects, name) for name in dir(strew.dialects)}
    return dialects | {"np": np, "strew": strew}


def _evaluate(source: str, scatter: Scatter, x: NumPyArray) -> Any:
    """Run a filled template. It is safe, since a user can add nothing to one but literals."""
    arrays = {"x": x, "indices": scatter.indices, "updates": scatter.updates}
    return eval(source, _modules() | arrays)


@dataclass(frozen=True)
class Template:
    """A call of one operator, with the options that select its op and any that a user added.

    `Template("numpy.put(x, {flat_ids}, {rows})", (("mode", "clip"),))` has the `function`
    `numpy.put` and the `name` `numpy.put(mode="clip")`. Its `source` for 1-D arrays is
    `numpy.put(x, indices, updates, mode="clip")`.
    """

    text: str
    options: tuple[tuple[str, object], ...] = ()

    @property
    def function(self) -> str:
        """The operator's name in `strew.dialects`."""
        return re.sub(r"\(.*", "", self.text.replace("(x)[{key}]", ""))

    @property
    def dialect(self) -> str:
        """The system that the operator belongs to, such as "jax"."""
        return self.function.partition(".")[0]

    @property
    def name(self) -> str:
        """The function with its options, as `compare` takes and prints it."""
        return f"{self.function}({self._keywords})" if self.options else self.function

    @property
    def unspecified(self) -> set[Unspecified]:
        """The topics on which the operator's original promises nothing."""
        options = dict(self.options)
        topics: dict[Unspecified, bool] = {
            "flat_bounds": self.function == "ascend.tensor_scatter_sub"
            and "flat_bounds" not in options,
            "unchecked": self.function.startswith("ascend.scatter")
            or self.function == "torch_scatter.segment_coo"
            or (self.dialect == "torch_scatter" and options.get("reduce") in ("mul", "min", "max")),
            "collisions": self.function.startswith("ascend.scatter")
            or (self.dialect == "onnx" and options.get("reduction", "none") == "none"),
        }
        return {topic for topic, is_open in topics.items() if is_open}

    @property
    def op(self) -> str:
        """How the updates combine, such as "add"."""
        return probe(self).op

    @property
    def _keywords(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.options).replace("'", '"')

    def with_options(self, **options: object) -> Self:
        """Return the same operator with further options."""
        return replace(self, options=tuple((dict(self.options) | options).items()))

    def source(self, scatter: Scatter) -> str | None:
        """Return the call on `x`, `indices` and `updates`, or None if it cannot state them."""
        try:
            call = self.text.format_map(_placeholders(scatter))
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

    def rules(self, scatter: Scatter) -> Semantics:
        """Return the operator's rules at these ranks and types, or raise if it refuses them."""
        shape = (scatter.window or (1,) * scatter.depth) + (1,) * (scatter.x.ndim - scatter.depth)
        harmless = replace(scatter, indices=np.zeros((1, scatter.depth), scatter.indices.dtype))
        x = np.ones(shape, scatter.x.dtype)
        found = self.explain(harmless.filled(x, np.ones((), x.dtype)))
        operator = OPERATORS[found.name]
        # JAX's divide begins by multiplying the divisors together, which is what `explain` sees.
        op = "div" if self.function == "jax.at.divide" else str(found.op)
        nan, by_column = operator.nan, operator.column_major_order
        return Semantics(op, found.negative, found.bounds, found.accumulator, nan, by_column)


class Probe(NamedTuple):
    """A template's op, and a type that it takes: float32 if it can, or else int32."""

    op: str
    dtype: type[np.generic]


@functools.lru_cache(maxsize=1024)
def probe(template: Template) -> Probe:
    """Try a template on one element. If it takes neither type, raise its error for float32."""
    errors = []
    for dtype in (np.float32, np.int32):
        x = np.ones(1, dtype)
        try:
            return Probe(template.rules(Scatter(x, np.zeros(1, np.int64), x)).op, dtype)
        except (TypeError, ValueError) as error:
            errors.append(error)
    raise errors[0]


def _named(text: str, names: str) -> Iterator[Template]:
    """Yield a template for each of the names, which takes the place of the `*`."""
    return (Template(text.replace("*", name)) for name in names.split())


def _by_option(text: str, option: str, values: str) -> Iterator[Template]:
    """Yield a template for each value of the option. A dash stands for its default."""
    for value in values.split():
        yield Template(text, () if value == "-" else ((option, value),))


_OPS = " ".join(get_args(Op))
# Within a dialect the commonest operator comes first.
TEMPLATES = (
    *_named("jax.at(x)[{key}].*(updates)", "set add subtract multiply divide min max"),
    *_named("jax.lax.*(x, {corners}, updates, {numbers})", "scatter scatter_add scatter_sub"),
    *_named("jax.lax.scatter_*(x, {corners}, updates, {numbers})", "mul min max"),
    Template("jax.ops.segment_sum({rows}, {ids}, {segments})"),
    Template("tenferro.scatter(x, {corners}, updates, {keywords})"),
    Template("tenferro.set_at(x, {ids}, {rows})"),
    *_named("tensorflow.tensor_scatter_nd_*(x, {tuples}, updates)", "update add sub min max"),
    Template("tensorflow.scatter_nd({tuples}, updates, {zeros})"),
    Template("tensorflow.unsorted_segment_sum({rows}, {ids}, {segments})"),
    Template("ascend.tensor_scatter_sub(x, {tuples}, updates)"),
    Template("ascend.scatter({cache}, {starts}, {block}, 1)"),
    Template("ascend.scatter_nd_update(x, {tuples}, updates)"),
    Template(
        "ascend.scatter_pa_kv_cache({tokens}, {tokens}, {pages}, {pages}.copy(), {ids})",
        (("cache_mode", "Norm"),),
    ),
    *_by_option("torch.scatter(x, 0, {spread}, {rows})", "reduce", "- add multiply"),
    Template("torch.scatter_add(x, 0, {spread}, {rows})"),
    *_by_option(
        "torch.scatter_reduce(x, 0, {spread}, {rows})", "reduce", "sum prod amin amax mean"
    ),
    *_named("torch.index_*(x, 0, {ids}, {rows})", "copy add"),
    *_by_option("torch.index_reduce(x, 0, {ids}, {rows})", "reduce", "prod amin amax mean"),
    Template("torch.index_put(x, {keys}, updates)"),
    Template("torch.index_put(x, {keys}, updates)", (("accumulate", True),)),
    *_by_option("torch_scatter.scatter({rows}, {ids}, 0, x)", "reduce", "- mul min max mean"),
    *_by_option("torch_scatter.segment_coo({rows}, {sorted_ids}, x)", "reduce", "- min max mean"),
    *_named("numpy.*.at(x, {key}, updates)", "add subtract multiply divide"),
    *_named("numpy.*.at(x, {key}, updates)", "minimum maximum fmin fmax"),
    Template("numpy.put_along_axis(x, {spread}, {rows}, 0)"),
    Template("numpy.put(x, {flat_ids}, {rows})"),
    *_by_option("onnx.scatter_nd(x, {tuples}, updates)", "reduction", "- add mul min max mean"),
    *_by_option(
        "onnx.scatter_elements(x, {spread}, {rows})", "reduction", "- add mul min max mean"
    ),
    Template("onnx.tensor_scatter({cache}, {block}, {start}, 1)"),
    *_by_option(
        "stablehlo.scatter(x, {corners}, updates, {keywords})", "op", _OPS.replace("mean", "")
    ),
    *_by_option("strew.scatter_nd(x, {tuples}, updates)", "op", _OPS),
    *_by_option("strew.scatter_windows(x, {corners}, updates, dims={dims})", "op", _OPS),
)


def able_to_express(scatter: Scatter, starts_from_zeros: bool) -> list[Template]:
    """Return the templates that can state this scatter."""
    available = set(_placeholders(scatter))
    if not starts_from_zeros:
        available -= {"zeros", "segments"}  # These stand in for `x` in operators that take none.
    return [
        template
        for template in TEMPLATES
        if available >= set(re.findall(r"{(\w+)}", template.text))
        and (scatter.window or template.function != "strew.scatter_windows")
    ]
