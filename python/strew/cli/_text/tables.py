"""Tables of numbers, as np.savetxt, pandas and spreadsheets write them."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from strew.cli._text.numbers import GROUPED_BY_COMMAS, WITH_DECIMAL_COMMA, Numbers, parse_number
from strew.porting._formats import choose_key

# A spreadsheet's #N/A and #DIV/0! stand for values, so they begin no comment.
# Excel's hint `sep=;` and Markdown's fences are passed over too.
_COMMENT = re.compile(r"\s*#(?!(?:N/A|NV|[A-Z/0]+[!?]|#+)\s*(?:[,;|\t]|$))|sep=.$|```")
# What a header may hold. Taking N/A or $5 for a name would lose a row in silence.
_NAME = re.compile(r"(?!(?:n/?a|n\.a\.|null|none|nat|missing)$)[^\W\d]|[\[(%°]\D*$", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
# Cells, joined by commas, that are likely parts of numbers: `1,000`, `1,05` and `1,5 2,5`.
_COMMA_IN_NUMBER = re.compile(
    r"(?:^|,)[+-]?[1-9]\d{0,2},0\d\d\b|^[+-]?(?:0|[1-9]\d*),0\d+$|\d +[+-]?\d"
)


class _Row(NamedTuple):
    line: int
    cells: list[str]


def _is_number(cell: str) -> bool:
    try:
        parse_number(cell)
    except ValueError:
        return False
    return True


def _is_name(cell: str) -> bool:
    return bool(_NAME.match(cell)) and not _is_number(cell)


def _separator(lines: list[str]) -> str:
    """Return the cell separator. A title may hold any punctuation, so the last row decides."""
    last = _QUOTED.sub("0", next((line for line in reversed(lines) if re.search(r"\w", line)), ""))
    for separator in ";|":
        if separator in last:
            return separator
    if "\t" in last and not re.search(r",\s", last):
        return "\t"
    unquoted = (_QUOTED.sub("0", line) for line in lines if "," in line)
    return "," if "," in last or any(re.search(r"\d,\d", line) for line in unquoted) else " "


def _split_rows(lines: list[str], separator: str) -> Iterator[_Row]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]  # noqa: PLW2901
            # pandas writes `""` for a NaN in a single column, which is no empty row.
            if any(cells) or lines[reader.line_num - 1] == '""':
                yield _Row(reader.line_num, cells)
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is no row of a table ({error})") from None


def _is_numbering(cells: list[str]) -> bool:
    return bool(cells) and all(cell == str(number) for number, cell in enumerate(cells))


def _is_header(row: _Row, following: _Row | None, key: str | None) -> bool:
    """Return whether a row at the top of a table is a title or names the columns."""
    if key in row.cells:
        return True
    if not row.cells[0] and _is_numbering(row.cells[1:]) and following and following.cells[0]:
        return True  # pandas, with its row labels and its own names for the columns
    # A `""` is an empty row above a header, but a missing value above a number.
    cells = row.cells if any(row.cells) or following is None else following.cells
    names = [cell for cell in cells if cell]
    return bool(names) and all(map(_is_name, names))


def _split_header(rows: list[_Row], key: str | None) -> tuple[_Row | None, list[_Row]]:
    """Return the last row above the numbers, and the rows from there on."""
    header = None
    for count, row in enumerate(rows):
        following = rows[count + 1] if count + 1 < len(rows) else None
        if (header and key in header.cells) or not _is_header(row, following, key):
            return header, rows[count:]
        header = row
    shown = f"; line {header.line} has {header.cells[0][:40]!r}" if header else ""
    raise ValueError(f"it is text that holds no table of numbers{shown}")


def _check_header(header: _Row | None, body: list[_Row], separator: str) -> None:
    """Refuse a top row that leaves the meaning of the columns in doubt."""
    first, width = body[0], len(body[0].cells)
    if header is None:
        below = chain.from_iterable(row.cells for row in islice(body, 1, None))
        if len(body) > 1 and _is_numbering(first.cells) and all("." in cell for cell in below):
            raise ValueError(
                f"line {first.line} is ambiguous: it may be numbers, or the names that pandas "
                "gives to columns; delete it, or write its 0 as 0.0"
            )
    elif len(header.cells) < width and (len(header.cells) > 1 or _commas_may_join(body, separator)):
        raise ValueError(
            f"line {header.line} names {len(header.cells)} of the {width} columns of line "
            f"{first.line}, so the rows may have labels or decimal commas; name every column"
        )


def _commas_may_join(body: list[_Row], separator: str) -> bool:
    """Return whether each row could as well be one number with a comma inside."""
    return separator == "," and all(_may_be_one_number(",".join(row.cells)) for row in body)


def _may_be_one_number(text: str) -> bool:
    return bool(GROUPED_BY_COMMAS.fullmatch(text) or WITH_DECIMAL_COMMA.fullmatch(text))


def _choose_columns(header: _Row | None, body: list[_Row], key: str | None) -> list[int]:
    names = header.cells if header else []
    if key is not None:
        if not names:
            raise ValueError(f"it has no header, so it has no column {key!r}; --dtype names a type")
        if names.count(choose_key([name for name in names if name], key)) > 1:
            raise ValueError(f"it has several columns named {key!r}")
        if all(len(row.cells) <= names.index(key) for row in body):
            raise ValueError(f"its column {key!r} is empty")
        return [names.index(key)]
    # A sheet need not begin in its first column, and a line may end in a separator.
    width = max(len(row.cells) for row in body)
    columns = [
        column
        for column in range(width)
        if (any(names[column : column + 1]) and len(names) == width > 1)
        or any(column < len(row.cells) and row.cells[column] for row in body)
    ]
    has_row_labels = len(columns) > 1 and len(names) == width and not names[0]
    if has_row_labels and all(names[column] for column in columns if column):
        return [column for column in columns if column]
    return columns or [0]


def _parse_grouped(cell: str) -> complex:
    return parse_number(cell.replace(",", "") if GROUPED_BY_COMMAS.fullmatch(cell) else cell)


def _parse_with_decimal_comma(cell: str) -> complex:
    if WITH_DECIMAL_COMMA.fullmatch(cell):
        return parse_number(re.sub(r"[.\s]", "", cell).replace(",", "."))
    if "." in cell:
        raise ValueError(f"{cell[:40]!r} has a decimal point, but other cells have a decimal comma")
    return parse_number(cell)


def _parse_cells(cells: list[str], parse: Callable[[str], complex]) -> tuple[list[complex], str]:
    """Return the numbers before the first bad cell, and that cell's error, or ""."""
    values: list[complex] = []
    try:
        values.extend(map(parse, cells))
    except ValueError as error:
        is_empty = not cells[len(values)]
        return values, "the cell is empty; write nan for a gap" if is_empty else str(error)
    return values, ""


def _points_may_group(cells: list[str], width: int, separator: str) -> bool:
    """Return whether a table without commas looks like 250, 1.000 and 12.500 in a German sheet."""
    if not all(map(WITH_DECIMAL_COMMA.fullmatch, cells)):
        return False
    # Elsewhere, a column of integers may well stand beside one with three decimals.
    parts = [cells] if separator == ";" else (cells[column::width] for column in range(width))
    for part in parts:
        dotted = [cell for cell in part if "." in cell]
        if 0 < len(dotted) < len(part) and (separator == ";" or any(c[-1] == "0" for c in dotted)):
            return True
    return False


def _read_cells(
    cells: list[str], width: int, separator: str, place: Callable[[int], str]
) -> list[complex]:
    """Return the numbers by the one convention, decimal point or decimal comma, that fits all."""
    values, problem = _parse_cells(cells, parse_number)
    if not problem and not _points_may_group(cells, width, separator):
        return values
    by_point, point_problem = _parse_cells(cells, _parse_grouped)
    by_comma, comma_problem = _parse_cells(cells, _parse_with_decimal_comma)
    if point_problem and comma_problem:
        at, problem = max((len(by_point), point_problem), (len(by_comma), comma_problem))
        hint = "; FILE:NAME reads only the column with that header"
        raise ValueError(
            f"{place(at)}: {problem}{hint if width > 1 and _is_name(cells[at]) else ''}"
        )
    if point_problem or comma_problem:
        return by_comma if point_problem else by_point
    at = next(at for at, cell in enumerate(cells) if "," in cell or "." in cell)
    raise ValueError(
        f"{place(at)}: {cells[at]!r} is ambiguous: it may be {by_point[at]} or {by_comma[at]}; "
        "save the table with decimal points and no thousands separators"
    )


def _check_separator(body: list[_Row], columns: list[int], separator: str) -> None:
    """Refuse rows whose commas or spaces may lie inside numbers, as in `1,000` or `1,5 2,5`."""
    for row in body if separator in ", " else ():
        cells = row.cells[columns[0] : columns[-1] + 1]
        text = ",".join(cells)
        is_quoted = text.count(",") >= len(cells)
        if len(cells) > 1 and not is_quoted and _COMMA_IN_NUMBER.search(text):
            raise ValueError(
                f"line {row.line} is ambiguous: {separator.join(cells)[:40]!r} may have a "
                "thousands separator or a decimal comma; write numbers as in 1000.5"
            )


def _check_lengths(body: list[_Row], needed: int) -> None:
    shortest, longest = (pick(body, key=lambda row: len(row.cells)) for pick in (min, max))
    if len(shortest.cells) < needed:
        hint = "; a decimal comma or a thousands separator may have cut a number in two"
        raise ValueError(
            f"its rows differ in length: line {longest.line} has {len(longest.cells)} cells, "
            f"and line {shortest.line} has {len(shortest.cells)}"
            f"{hint if _may_be_one_number(','.join(longest.cells)) else ''}"
        )


def parse_table(text: str, key: str | None) -> Numbers:
    """Return a table, or its column named `key`. One row or one column is 1-D, as in np.loadtxt.

    Raises `ValueError` or `FormatError`.
    """
    lines = ["" if _COMMENT.match(line) else line for line in text.rstrip("\x1a").splitlines()]
    separator = _separator(lines)
    header, body = _split_header(list(_split_rows(lines, separator)), key)
    _check_header(header, body, separator)
    columns = _choose_columns(header, body, key)
    _check_separator(body, columns, separator)
    # A chosen column cannot be trusted in a row that has lost or gained a cell.
    _check_lengths(body, columns[-1] + 1 if key is None else max(len(row.cells) for row in body))

    def place(at: int) -> str:
        row, column = divmod(at, len(columns))
        return f"line {body[row].line}, column {columns[column] + 1}"

    cells = [row.cells[column] for row in body for column in columns]
    is_flat = 1 in (len(body), len(columns))
    shape = (len(cells),) if is_flat else (len(body), len(columns))
    return Numbers(_read_cells(cells, len(columns), separator, place), shape, is_table=True)
