"""For strew's own tools, tests and benchmarks. Nothing here is a stable interface."""

from collections.abc import Iterator
from contextlib import contextmanager

from strew import _core
from strew._core import active_isa, available_isas, backends, cuda_devices
from strew._table import OPERATORS

__all__ = ["OPERATORS", "active_isa", "available_isas", "backends", "cuda_devices", "tuned"]


@contextmanager
def tuned(
    *,
    threads: int | None = None,
    backend: str | None = None,
    isa: str | None = None,
    strategy: str | None = None,
    eager_threads: bool = False,
    cache_bytes: int = 0,
    scratch_limit: int | None = None,
    count: bool = False,
) -> Iterator[_core.Overrides]:
    """Steer every call that this thread makes inside the block, those of dialects included.

    A call's own `threads` and `backend` win. With `count`, the object yielded tallies the work
    that was done. No setting changes a result.
    """
    overrides = _core.Overrides(
        threads, backend, isa, strategy, eager_threads, cache_bytes, scratch_limit, count
    )
    token = _core.overrides.set(overrides)
    try:
        yield overrides
    finally:
        _core.overrides.reset(token)
