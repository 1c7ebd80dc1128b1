"""The default limit on a call's threads."""

from strew import _core


def get_num_threads() -> int:
    """Return the most threads that a call uses unless it is given `threads`.

    This starts as `STREW_NUM_THREADS`, else `OMP_NUM_THREADS`, else the number of cores that the
    process may use.
    """
    return _core.get_num_threads()


def set_num_threads(threads: int) -> None:
    """Set `get_num_threads()` for the process. It may exceed the cores, and changes no result.

    >>> before = strew.get_num_threads()
    >>> strew.set_num_threads(3)
    >>> strew.get_num_threads()
    3
    >>> strew.set_num_threads(before)
    """
    _core.set_num_threads(threads)
