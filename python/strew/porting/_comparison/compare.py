"""One scatter under several dialects' operators."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from strew._table import canonical_op
from strew._types import ArrayLike, NumPyArray, OpName
from strew.porting._calls import without_gradients
from strew.porting._comparison.blind_spots import index_warnings, value_warnings
from strew.porting._comparison.call_templates import Outcome, Template, able_to_express, probe
from strew.porting._comparison.equivalent_call import equivalent_call
from strew.porting._comparison.first_difference import Verdict, agree, differing, first_difference
from strew.porting._comparison.index_stats import index_stats
from strew.porting._comparison.results import Comparison, Finding, Run
from strew.porting._comparison.scatter import Scatter
from strew.porting._comparison.selection import select
from strew.porting._floats import rounds


def _run_all(templates: Sequence[Template], scatter: Scatter) -> list[Outcome]:
    """Return the outcomes. Equal results share one read-only array, which saves memory."""
    distinct: list[NumPyArray] = []
    outcomes = []
    for template in templates:
        outcome = template.run(scatter)
        if isinstance(outcome, np.ndarray):
            equal = [known for known in distinct if agree(known, outcome)]
            distinct += [] if equal else [outcome]
            outcome = equal[0] if equal else outcome
            outcome.flags.writeable = False
        outcomes.append(outcome)
    return outcomes


def _find(
    a: Template, b: Template, scatter: Scatter, ours: Outcome, theirs: Outcome, able: list[Template]
) -> Finding:
    found = first_difference(a, b, scatter, ours, theirs)
    elements = None
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray):
        elements = int(np.count_nonzero(differing(ours, theirs)))
    return Finding(
        first=a.name,
        second=b.name,
        **found._asdict(),
        index=None if found.update is None else tuple(scatter.tuples[found.update].tolist()),
        elements=elements,
        fix=None if found.verdict == "same" else equivalent_call(a, b, scatter, ours, able),
    )


def _compare(
    scatter: Scatter, has_values: bool, names: Sequence[str] | None, op: str | None
) -> Comparison:
    from_zeros = has_values and not differing(scatter.x, np.zeros((), scatter.x.dtype)).any()
    able = able_to_express(scatter, from_zeros)
    templates = select(names, op, able)
    if names is None and op is None and rounds(scatter.x.dtype):
        # An op that only integers have would add nothing but a refusal.
        templates = [each for each in templates if probe(each).dtype is np.float32]
    stats = index_stats(scatter, templates)
    if not has_values:
        return Comparison(None, (), (), stats, tuple(index_warnings(scatter, stats)))

    outcomes = _run_all(templates, scatter)
    runs = tuple(
        Run(each.name, each.op, str(each.source(scatter)), None, str(outcome))
        if isinstance(outcome, Exception)
        else Run(each.name, each.op, str(each.source(scatter)), outcome, None)
        for each, outcome in zip(templates, outcomes, strict=True)
    )
    findings = tuple(
        _find(templates[0], templates[n], scatter, outcomes[0], outcomes[n], able)
        for n in range(1, len(names or ()))
    )
    warnings = [*value_warnings(scatter, stats), *index_warnings(scatter, stats)]
    if all(run.result is None for run in runs):
        warnings.insert(0, "every operator refused, so no results were compared")
    verdict = max((each.verdict for each in findings), key=get_args(Verdict).index, default=None)
    return Comparison(verdict, findings, runs, stats, tuple(warnings))


def compare(
    x: ArrayLike = None,
    indices: ArrayLike = None,
    updates: ArrayLike = None,
    *,
    dialects: str | Sequence[str] | None = None,
    op: OpName | None = None,
    window: int | Sequence[int] = (),
    shape: int | Sequence[int] | None = None,
) -> Comparison:
    """Run one scatter under several dialects' operators, and tell whether they agree.

    Args:
        x: The starting values, on the CPU. They are never changed.
        indices: A list for axis 0, or else tuples for the leading axes, on the last axis.
        updates: Broadcasts to the index positions, then `window`, then the other axes of `x`.
            Without it nothing is run, and only the indices are studied.
        dialects: Names such as "jax", "torch.index_add" or 'jax.at.add(mode="clip")'. Each is
            judged against the first. By default all that can express the scatter run, unjudged.
        op: Leaves out the operators that do anything else.
        window: The length of each update along each indexed axis, if an index is only its start.
        shape: Stands in for `x` when there are no `updates`.

    Examples:
        >>> found = strew.compare([10, 11, 12], [1, 1], 99, dialects=["jax", "tenferro"])
        >>> [run.result.tolist() for run in found.runs]
        [[10, 99, 12], [10, 209, 12]]
        >>> found.verdict, found.findings[0].rule, found.findings[0].fix
        ('different', 'op', 'tenferro.set_at(x, indices, updates)')
        >>> strew.compare(indices=[0, 2, -1], shape=3).census.hottest
        (2,)

    Each named operator gets one of four verdicts against the first:

    - "same": they give the same bits, or both refuse. Any NaN equals any other.
    - "rounding only": they agree once they have one order and one accumulator.
    - "different": they do not, or only one refuses.
    - "unspecified": an original promises nothing for some update, and they do not differ before it.
      That is so for a tuple on which Ascend's two bounds rules disagree; for colliding updates in
      Ascend's `Scatter`, and in ONNX without a reduction; and for a bad index in Ascend's `Scatter`
      and in torch_scatter's own kernels.

    All else is judged by what the original does on a CPU. A finding's rule says what differs: "op"
    is how an update combines with its element, and "duplicates" the same where it shows only at an
    element that is reached again. "negative" and "bounds" are where an update lands, "order" and
    "accumulator" how a float is rounded, and "nan" what min and max do with a NaN.

    - A bare dialect, "strew" among them, does `op`, or else what the first operator named in full
      does, or else "set". Without `op`, "tenferro" is its `scatter`, and "ascend" is
      `tensor_scatter_sub`, which makes the other bare names subtract.
    - A finding's `fix` has been run on this data. It is in the second's dialect if an operator, an
      option or a preparation of the indices allows, and otherwise strew's own. Its `updates` is
      already broadcast.
    - Updates are numbered in row-major order. The first 256 are tried in turn (fewer for an `x` of
      over 65,536 elements) and the rest by bisection, which can pass over a difference that a later
      update undoes.
    - Operators that start from zeros, such as `tensorflow.scatter_nd`, take part when `x` is all
      zeros. `ascend.quant_scatter` stores other values than its updates, and takes no part.
    - Each distinct result is kept in memory, so name the operators if `x` is large.
    - From a `shape` alone, destinations are counted as if negative indices were from the end.
    """
    names = [dialects] if isinstance(dialects, str) else dialects
    try:
        if indices is None or (x is None) == (shape is None) or (x is None and updates is not None):
            raise TypeError("pass x, indices and updates, or else indices and a shape")
        if names is not None and not names:
            raise ValueError("dialects is empty; pass None for all of them")
        if shape is not None:
            x = np.broadcast_to(np.float32(0), shape)
        with without_gradients():
            scatter = Scatter.read(x, indices, updates, window)
        return _compare(scatter, updates is not None, names, op and canonical_op(op))
    except (IndexError, TypeError, ValueError) as error:
        error.args = (f"compare: {error}",)
        raise
