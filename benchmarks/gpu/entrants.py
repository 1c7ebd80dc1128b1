"""What is timed on one device, and strew's entrants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

from torch import Tensor

from benchmarks.libraries import Spelling, strew_layers
from benchmarks.libraries.strew import Calls, runs_layers
from benchmarks.libraries.torch import load
from benchmarks.workloads import Array, Workload


class Operands(NamedTuple):
    """A workload's arrays other than `x`."""

    indices: Any
    updates: Any
    sources: Any
    at_targets: Any

    @classmethod
    def of(cls, work: Workload) -> Self:
        return cls(work.index, work.updates, work.sources, work.at_targets)


@dataclass(frozen=True)
class Entrant:
    # "strew", "strew, no wait", "default" or "deterministic".
    column: str
    name: str
    # Takes what `load` gives, and returns a result or a tuple of them, which may be unfinished.
    call: Callable[[Any], Any]
    load: Callable[[], Any]
    wait: Callable[[Any], object] = lambda _: None
    # For each result.
    unload: Callable[[Any], Tensor] = lambda result: result


def from_spelling(column: str, name: str, spelling: Spelling, work: Workload, x: Tensor) -> Entrant:
    """A spelling of the CPU benchmark on PyTorch's tensors, made under the device of `x`."""

    # Once is enough: of these only a paged cache is written, and that the same way each time.
    @cache
    def load_x() -> Any:
        with x.device:
            return spelling.load(work.x.copy()) if spelling.load else x

    entrant = Entrant(column, name, spelling.call, load_x)
    if work.form != "paged" or (unload := spelling.unload) is None:
        return entrant
    return replace(entrant, unload=lambda rows: load(unload(rows)))


def results_on_the_cpu(work: Workload) -> tuple[Tensor, ...]:
    """What strew gives there."""
    if runs_layers(work):
        spelling = strew_layers.spelling(work)
        result = spelling.call((spelling.load or load)(work.x))
    else:
        result = Calls(load=load).of(work)(load(work.x.copy("K")))
    return result if isinstance(result, tuple) else (result,)


def strew_entrants(work: Workload, x: Tensor, operands: Operands) -> Iterator[Entrant]:
    if runs_layers(work):
        with x.device:
            spelling = strew_layers.spelling(work)
        yield from_spelling("strew", "strew", spelling, work, x)
        return
    loaded = {id(array): tensor for array, tensor in zip(Operands.of(work), operands, strict=True)}

    def on_device(array: Array) -> Tensor:
        return loaded[id(array)] if id(array) in loaded else load(array).to(x.device)

    yield Entrant("strew", "strew", Calls(load=on_device).of(work), x.clone)
    # Offsets leave no index to wait for, and `coalesce` must wait for its shape.
    if work.form != "coalesce" and not (work.form == "segments" and work.strew_plans):
        calls = Calls(load=on_device, policies={"bounds": "clamp"})
        yield Entrant("strew, no wait", "strew", calls.of(work), x.clone)
