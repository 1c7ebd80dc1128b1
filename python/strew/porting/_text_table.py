"""Tables as text."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Let the error through. rich flushes stdout even as it captures, and would just exit."""
        raise BrokenPipeError


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]], wrap: bool = False) -> str:
    """Return the lines of a table. With `wrap`, its cells are folded to fit the terminal."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*row)
    plain = {} if wrap else {"width": 1000, "color_system": None, "force_jupyter": False}
    console = _Console(markup=False, highlight=False, **plain)  # type: ignore[arg-type]
    with console.capture() as capture:
        console.print(table)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())
