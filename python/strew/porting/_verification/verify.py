"""Judges another kernel's output."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal, ParamSpec, get_args

import numpy as np

from strew import _core
from strew._arrays import as_numpy, is_literal
from strew._dtypes import by_value
from strew._types import ArrayLike, NumPyArray, Shape
from strew.porting._bits import same_bits, same_number
from strew.porting._calls import Call, without_gradients
from strew.porting._floats import rounds
from strew.porting._verification import spill
from strew.porting._verification.diagnosis import diagnose
from strew.porting._verification.faults import option_variants
from strew.porting._verification.model import Model
from strew.porting._verification.sweep import CHUNK_BYTES, Output, Progress, Sample, Tally
from strew.porting._verification.tolerance import Grade
from strew.porting._verification.verdicts import Element, Update, Verdict, Verification

_Arguments = ParamSpec("_Arguments")

_ELEMENTS_SHOWN = 5
_UPDATES_SHOWN = 4
_NO_BOUND_NOTE = "the function is not just one of strew's scatters, so no bound is known for it"


def _coordinates(number: int, shape: Shape, order: Literal["C", "F"] = "C") -> Shape:
    return tuple(map(int, np.unravel_index(number, shape, order)))


def _check_shape(output: NumPyArray, shape: Shape) -> None:
    if output.shape != shape:
        raise ValueError(f"verify: the output has shape {output.shape}, but the call gives {shape}")


def _only_moves(pending: _core.PendingCall) -> bool:
    """Return whether `pending` is judged by its bits alone, with no model of its faults."""
    return not pending.is_scatter or pending.op == "first"


def _gives(pending: _core.PendingCall, output: NumPyArray) -> bool:
    """Return whether `pending` is a scatter into an array like `output`, or into it flattened."""
    nameless = "time64" if output.dtype.kind in "Mm" else f"bytes{output.itemsize}"
    same_type = pending.element_type in (output.dtype.name, nameless)
    return (
        not _only_moves(pending) and same_type and pending.shape in (output.shape, (output.size,))
    )


def _is_whole(pending: _core.PendingCall) -> bool:
    """Return whether `pending`, the first call of one of strew's functions, is its only call."""
    # A scatter into a broadcast constant, whose strides are all 0, gives an intermediate result.
    return pending.is_scatter and not pending.has_passes and any(pending.strides)


def _as_stored(model: Model, output: Output) -> Model:
    """Return the model under the accumulator and the rule for NaN that gave a stored result.

    Bounds and rules then refer to the stored result, whatever the defaults are.
    """
    if output.reference is None or output.stored_differs is None or not output.stored_differs.any():
        return model
    stored = Output(output.reference)
    for variant in option_variants(model.rules, model.dtype):
        varied = model.varied(variant)
        if stored.sweep(varied, limit=Grade.identical).worst == Grade.identical:
            return varied
    return model


@dataclass(frozen=True)
class Verifier:
    """Does the work of `verify`, with further options for the command line and the suite."""

    call: Call
    progress: Progress | None = None
    # If given, only these rules are tried.
    suspects: Collection[str] | None = None
    # A stored result, perhaps from other defaults, by which to judge in place of the call's own.
    stored: NumPyArray | None = None

    def judge(self, output: ArrayLike) -> Verification:
        """Return the verdict on `output`. A large one is streamed, without running the call."""
        given = None if is_literal(output) else as_numpy(output, "verify: the output")
        x_size = None

        def begin(pending: _core.PendingCall) -> Verification | None:
            nonlocal x_size
            x_size = math.prod(pending.shape)
            if pending.parts > 1:
                raise ValueError("verify: the call updates several arrays; verify one at a time")
            if given is None or given.nbytes <= CHUNK_BYTES or not self.call.is_strew_function:
                return None
            if self.stored is not None or not _is_whole(pending):
                return None
            _check_shape(given, pending.shape)
            return self._judge_scatter(pending, given, None) if _gives(pending, given) else None

        found = self.call.observe(begin)
        return self._judge_by_running(output, given, x_size) if found is None else found

    def _judge_by_running(
        self, output: ArrayLike, given: NumPyArray | None, x_size: int | None
    ) -> Verification:
        try:
            result = self.call.result(x_size)
        except IndexError:
            if self.stored is not None and given is not None:
                flat = Output(given.ravel(), self.stored.ravel())
                return _report(flat.compare(Grade.wrong), given.shape, "C", None)
            refused = self.call.observe(lambda call: self._judge_refused(call, output, given))
            if refused is None:
                raise
            return refused
        reference = result if self.stored is None else self.stored
        array = by_value(output, reference.dtype, "verify: the output") if given is None else given
        _check_shape(array, reference.shape)
        if array.dtype != reference.dtype:
            raise TypeError(
                f"verify: the output has dtype {array.dtype}, but the call gives {reference.dtype}"
            )
        stored_differs = None if self.stored is None else ~same_number(result, reference).ravel()
        flat = Output(array.ravel(), reference.ravel(), stored_differs, self.progress)
        if same_bits(flat.values, reference.ravel()).all():
            return _report(Tally(), array.shape, "C", None)

        def judge(pending: _core.PendingCall | None) -> Verification:
            if pending and _gives(pending, array):
                return self._judge_scatter(pending, array, flat)
            only_moves = pending is not None and _only_moves(pending)
            found = Grade.inconclusive if rounds(array.dtype) and not only_moves else Grade.wrong
            return _report(flat.compare(found, only_moves), array.shape, "C", None)

        observed = self.call.observe(judge)
        return judge(None) if observed is None else observed

    def _judge_refused(
        self, pending: _core.PendingCall, output: ArrayLike, given: NumPyArray | None
    ) -> Verification | None:
        if given is None and not pending.element_type.startswith(("bytes", "time")):
            given = by_value(output, np.dtype(pending.element_type), "verify: the output")
        if given is None or not _gives(pending, given):
            return None
        found = self._judge_scatter(pending, given, None)
        return found if found.note else None

    def _judge_scatter(
        self, pending: _core.PendingCall, array: NumPyArray, output: Output | None
    ) -> Verification:
        """Judge one scatter. `output` is given if the function has run, and holds its result."""
        # A large output is read in the order of its memory.
        by_column = output is None and np.isfortran(array) and pending.shape == array.shape
        order: Literal["C", "F"] = "F" if by_column and array.nbytes > CHUNK_BYTES else "C"
        maps = tuple(spill.read_only_maps([array, *self.call.numpy_arrays()]))
        model = Model(pending, array.dtype, order == "F", maps)
        refusal = model.refusal() if output is None else None
        output = output or Output(array.ravel(order), progress=self.progress)
        with np.errstate(all="ignore"):
            model = _as_stored(model, output)
            tally = output.sweep(model)
            if tally.is_postprocessed and model.rules.only_selects:
                # The scatter is only a sub-call, like a softmax's maxima, and bounds no element.
                return _report(output.compare(Grade.inconclusive), array.shape, order, None)
            if tally.is_postprocessed:
                tally = replace(output, is_postprocessed=True).sweep(model)
            differs = bool(refusal) or tally.worst != Grade.identical
            rules = diagnose(model, output, tally, bool(refusal), self.suspects) if differs else []
        found = _report(tally, array.shape, order, model)
        if refusal:
            found = replace(found, verdict="wrong", note=f"the call must be refused: {refusal}")
        return replace(found, rule=next(iter(rules), None), alternatives=tuple(rules[1:]))


def _first_updates(model: Model, sample: Sample) -> Iterator[Update]:
    pairs = model.routing.pairs(sample.element, sample.element + 1)
    numbers = (int(number) for _, positions in pairs for number in positions)
    # With the values first, the search for positions ends at the last that is needed.
    for value, number in zip(sample.updates[:_UPDATES_SHOWN], numbers, strict=False):
        position = _coordinates(number, model.rules.updates_shape)
        yield Update(position, model.replay.tuple_at(number), value)


def _report(
    tally: Tally, shape: Shape, order: Literal["C", "F"], model: Model | None
) -> Verification:
    def describe(sample: Sample) -> Element:
        return Element(
            position=_coordinates(sample.element, shape, order),
            original=sample.old,
            expected=sample.expected,
            got=sample.got,
            bound=None if math.isnan(sample.bound) else float(sample.bound),
            update_count=sample.updates.size,
            updates=tuple(_first_updates(model, sample)) if model else (),
        )

    counts = [math.prod(shape) - sum(tally.counts), *tally.counts[1:]]
    return Verification(
        verdict=get_args(Verdict)[tally.worst],
        counts=dict(zip(get_args(Verdict), counts, strict=True)),
        elements=tuple(map(describe, tally.samples[tally.worst][:_ELEMENTS_SHOWN])),
        largest_error=tally.largest_error,
        largest_bound=tally.largest_bound,
        note=_NO_BOUND_NOTE if tally.unmodelled and tally.worst != Grade.wrong else None,
    )


def verify(
    output: ArrayLike,
    function: Callable[_Arguments, object],
    /,
    *args: _Arguments.args,
    **options: _Arguments.kwargs,
) -> Verification:
    """Judge whether `output`, from another kernel, is the result of `function(*args, **options)`.

    `function` is any function of strew or of a dialect, or a method of `at(x)[key]`. No argument is
    written, even by an operator that works in place. Memory-mapped arrays are streamed.

    Returns:
        A `Verification`, whose `verdict` is "identical"; "rounding" if another order or accumulator
        could give every element; "inconclusive" if so, but within a bound that could hide a lost
        update; or "wrong", as is any output for an index that the call refuses. It is true for the
        first two.

    Raises:
        TypeError: The output has another dtype, or the call refuses one.
        ValueError: The output has another shape, or the call refuses a shape or an option.

    Examples:
        >>> x, ids = np.float32([10, 11, 12]), np.array([1, 5])
        >>> found = strew.verify([10, 110, 12], strew.dialects.jax.at(x)[ids].set, 99)
        >>> found.verdict, found.rule
        ('wrong', 'added instead of set')

    Arrays may be of any framework, on the CPU, and may require grad. The verdict is that of the
    worst element:

    - "identical": it has the call's bits. After arithmetic, all NaNs count as one.
    - "rounding": it is within the bound below. Under "set" it is one of the competing updates, and
      under "min" and "max" a zero of the other sign.
    - "inconclusive": it is within the bound, but more than half of its updates are too small to
      show against twice that bound. Or it could come from an overflow or underflow in some order.
    - "wrong": anything else. Integers, and elements that no update reaches, have no tolerance.

    If the call refuses an index, any output of a scatter is wrong, and for a gather the
    `IndexError` is raised.

    **The bound** holds for every order or tree of the arithmetic, with rounding to nearest in the
    element's type, or in a wider one and then once to the element's. Let u be the type's unit
    roundoff, n the number of operations, and S the sum of the sizes of the terms, the old value
    included. The greatest distance from the true value is:

    - `n u S` for "add" and "sub", in each part of a complex number; or 0 if no partial sum can
      round, as with small integers.
    - About `(n + 3) u S / count` for "mean".
    - `(1 - c u)**-n - 1` times the value's size for "mul" and "div", where c is 1 and 2, or for
      complex numbers 3 and 8.
    - For a single addition, subtraction or real product, that of correct rounding.
    - For a sum of products, as with `weights` or PyTorch's `alpha`, `2 u` times the sum of the
      updates' sizes more (`6 u` if complex), since a kernel may fuse the two operations.

    With updates of like size, a sum turns inconclusive at about 11 of them in bfloat16, 32 in
    float16 and 2,900 in float32. Even under "rounding", an update smaller than `largest_bound`
    could be lost unseen; the cases of `strew.testing` leave no such room.

    No bound is known for a function that changes its scatter's floats afterwards: a softmax,
    `gather_dot`, float32 weights on 16-bit rows, JAX's `divide` and its promotions, or a function
    of your own. An element that differs is then inconclusive. One that no update reaches is still
    wrong if it differs in the first half of its digits.

    **A rule** is named if the call, changed in that way, leaves no element wrong. That explains the
    output but proves no cause, so `alternatives` lists the other rules that fit. A fault of
    arithmetic may be joined to one of addressing. The rules are:

    - Another op, as in "added instead of set".
    - Another policy, as in "clamped instead of dropped" or "a negative index dropped instead of
      counted from the end".
    - "flat-offset bounds": the kernel tests an offset into the whole tensor, not each component.
    - "an index cut to 32 bits", "an offset cut to 32 bits", "an unsigned index read as signed" and
      "arithmetic in the index's narrow type".
    - "the leading axes wrapped too": a ring buffer's batch entry is taken modulo its length.
    - "a lost update", as from a race or `x[i] += u`. It is tried on the first 24 wrong elements.
    - "started from zeros instead of x", and the old value left out or included.
    - A NaN that is ignored, propagated or taken for zero, and "a NaN's payload changed".
    - "subnormals flushed to zero".

    For "rounding" and "inconclusive", the rule is a change that gives the same bits: reverse order,
    rounded at every update, accumulated in a wider type, summed exactly, the old value taken last,
    or the sign of a zero. strew sums a mean in float64, so a kernel that sums one in float32 is
    "rounded at every update".

    **Large outputs**, of over 8 MiB, are judged piece by piece, in time that is near linear in the
    elements and the updates. At most 2^20 updates are held at once. Beyond about seven million
    elements or rows, and for one element with very many updates, they are first sorted into a
    temporary file in `TMPDIR`. It takes the element's size and usually up to 4 bytes more for each
    update, and is removed. Segment functions, message passing, `torch_scatter` and functions of
    your own are run in memory instead.
    """
    if not callable(function):
        raise TypeError(
            f"verify: the second argument is a {type(function).__name__}, but must be a function, "
            'as in verify(output, strew.scatter, x, indices, updates, "add")'
        )
    with without_gradients():
        return Verifier(Call(function, args, options)).judge(output)
