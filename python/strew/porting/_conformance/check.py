"""Runs the conformance suite on a kernel that Python can call."""

import copy
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from strew._arrays import as_numpy
from strew.porting._calls import output_of, without_gradients
from strew.porting._conformance.case import Case
from strew.porting._conformance.judge import Answer, Judgement, expected_result, judge, judge_all
from strew.porting._conformance.report import Report
from strew.porting._conformance.shrink import shrink
from strew.porting._conformance.suite import DEFAULT_COUNT, Suite, is_well_formed
from strew.porting._operators import Operator, operator_named

_LAYOUT_FAULTS = {
    "column-major": "depends on the memory layout",
    "strided": "depends on the memory layout",
    "expanded": "depends on the memory layout",
    "aliased": "updates read after they were overwritten",
}


@dataclass(frozen=True)
class _Kernel:
    function: Callable[..., Any]
    operator: Operator

    def answer(self, case: Case) -> Answer:
        """Run a case. If it fails, and passes on fresh dense arrays, suspect the layout."""
        answer = self._run(case)
        if case.layout not in _LAYOUT_FAULTS or answer.fault or self._is_right(case, answer):
            return answer
        dense = replace(case, layout="dense")
        is_refused = isinstance(expected_result(case, self.operator), ValueError)
        if is_refused or not self._is_right(dense, self._run(dense)):
            return answer
        return answer._replace(layout_fault=_LAYOUT_FAULTS[case.layout])

    def _is_right(self, case: Case, answer: Answer) -> bool:
        return judge(case, self.operator, answer, ()).verdict != "wrong"

    def _run(self, case: Case) -> Answer:
        x, indices, updates = case.arrays()
        try:
            result = self.function(x, indices, updates, **copy.deepcopy(dict(case.options)))
        except (Exception, SystemExit) as error:  # noqa: BLE001 - that is how a kernel refuses
            message = " ".join(f"the kernel raised {type(error).__name__}: {error}".split())[:300]
            fault = "wrote before refusing" if x.tobytes() != case.x.tobytes() else None
            return Answer(None, fault, message)
        with without_gradients():
            output = as_numpy(output_of(result, x), "the kernel's result")
        # A kernel that works in place writes to x, and so to updates that are a view of it.
        inputs = [*(indices if isinstance(indices, tuple) else [indices]), updates, x]
        for array, original in zip(inputs, [*case.index_arrays, case.updates, case.x], strict=True):
            may_change = np.may_share_memory(array, x) and x.tobytes() == output.tobytes()
            if array.tobytes() != original.tobytes() and not may_change:
                return Answer(None, "changed its inputs")
        return Answer(output.copy())

    def shrunk(self, rule: str | None, failure: Judgement) -> Judgement:
        """Return the judgement of a small case that is wrong under the same rule."""

        def retry(case: Case) -> Judgement | None:
            if not is_well_formed(case, self.operator):
                return None
            found = judge(case, self.operator, self.answer(case), [rule] if rule else None)
            is_alike = rule in found.rules if rule else not found.rules
            return found if found.verdict == "wrong" and is_alike else None

        return shrink(failure, retry)


def cases(
    dialect: str,
    *,
    count: int = DEFAULT_COUNT,
    seed: int = 0,
    dtypes: Collection[Any] | None = None,
    index_dtypes: Collection[Any] | None = None,
    skip: Collection[str] = (),
    **options: Any,
) -> list[Case]:
    """Return the cases that `check_kernel` runs, given the same arguments.

    >>> sorted({case.x.dtype.name for case in strew.testing.cases("ascend.tensor_scatter_sub")})
    ['float16', 'float32', 'int32', 'int8', 'uint8']
    """
    return Suite(operator_named(dialect), options, seed).cases(count, dtypes, index_dtypes, skip)


def check_kernel(
    fn: Callable[..., Any],
    dialect: str,
    *,
    count: int = DEFAULT_COUNT,
    seed: int = 0,
    dtypes: Collection[Any] | None = None,
    index_dtypes: Collection[Any] | None = None,
    skip: Collection[str] = (),
    **options: Any,
) -> Report:
    """Hold a kernel to a dialect's operator on seeded cases, and shrink what it gets wrong.

    Args:
        fn: Is called as `fn(x, indices, updates, **options)` with NumPy arrays; `indices` is a
            tuple of them if the operator takes a NumPy key. It returns the result, or writes it to
            `x` and returns None. To refuse a call it raises any `Exception`.
        dialect: An operator that `strew info --dialects` lists, or one of strew's own scatters.
        count: The number of cases.
        seed: Chooses the cases.
        dtypes: The element types to use; by default all that the operator takes.
        index_dtypes: The index types to use; by default all that it takes.
        skip: Kinds of case to leave out, such as "above" for a kernel that checks no index.
        options: Parameters of the operator to hold fixed. Otherwise its axis, its dimension
            numbers and whatever has no default vary from case to case, and the rest are not passed.

    Returns:
        A `Report`, which is true if no case is wrong.

    Examples:
        >>> def kernel(x, indices, updates):
        ...     x[indices] += updates
        >>> report = strew.testing.check_kernel(kernel, "numpy.add.at", count=9, dtypes=["int32"])
        >>> report.passed, report.rule
        (False, 'a lost update')

    The cases go round every pair of element and index type that the operator takes, and round the
    kinds below. `x` is not zero, and unless a kind says otherwise its sums are exact in any order.
    Windows overlap in part where the operator allows. No case has 2^31 elements; use `strew.verify`
    at that size.

    | Kind | Has |
    | --- | --- |
    | `plain` | valid indices, distinct as far as there is room |
    | `duplicates`, `many`, `hot` | up to 6, 60 and 1,900 updates of a few destinations |
    | `negative`, `above`, `below` | indices from -n to -1, past the end, and before -n |
    | `huge` | indices at the ends of their type |
    | `past-32-bits` | an index that would be valid if it were cut to 32 bits |
    | `spill` | an index that would land in the next row |
    | `random` | floats that round, and integers that wrap |
    | `wide`, `long` | rows of up to 2,100 elements; an axis of up to 35,000 |
    | `long-negative` | an axis that int8 cannot span |
    | `high-rank` | 5 to 8 axes, where the others have 1 to 4 |
    | `no-updates`, `empty` | no index; an `x` without elements |
    | `special`, `subnormal` | NaN, infinities and zeros of both signs; subnormals |
    | `accumulator` | a sum that stalls if it is rounded at each update |
    | `column-major`, `strided`, `expanded` | such layouts in memory |
    | `aliased` | for NumPy's operators, updates that are a view of `x` |
    | `read-only` | for NumPy's operators, an `x` that must not be written |

    The report groups the cases under the fewest rules. Besides those of `strew.verify` it has
    "refused a valid call", "no kernel for a type", "wrote before refusing", "took an output that it
    must refuse", "changed its inputs", "another shape or type", "depends on the memory layout" and
    "updates read after they were overwritten".
    """
    if not callable(fn):
        raise TypeError(f"check_kernel: the kernel must be a function, not {fn!r}")
    suite = Suite(operator_named(dialect), options, seed)
    kernel = _Kernel(fn, suite.operator)
    chosen = suite.cases(count, dtypes, index_dtypes, skip)
    return judge_all(suite, [(case, kernel.answer(case)) for case in chosen], kernel.shrunk)
