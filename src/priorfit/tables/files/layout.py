"""Where the table lies below the titles, and what its header and row of units say."""

import unicodedata
from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from priorfit._base.errors import InputError
from priorfit.tables.files.numbers import is_missing, is_number
from priorfit.tables.files.part import Part

HEAD_ROWS = 200
BLANK_ROWS_NOTE = "Skipped blank rows."


class Row(NamedTuple):
    line: int  # counted from 0
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        # Re-saving with another separator leaves cells that hold only the old one.
        return [cell for cell in self.cells if cell.strip(",;")]

    @property
    def is_blank(self) -> bool:
        return not any(cell.strip(",;") for cell in self.cells)

    @property
    def is_labels(self) -> bool:
        return not any(map(is_number, self.cells))

    def __str__(self) -> str:
        return repr(" ".join(self.filled)[:60])


class Layout(NamedTuple):
    names: list[str]
    positions: list[int]  # of the named columns
    width: int  # the number of cells in a row of data
    header_line: int  # counted from 1, with 0 for none
    data_line: int  # counted from 0


def tidy(name: str) -> str:
    """A column name without the spaces and accents' spellings that nobody can see or type."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def find_layout(head: Sequence[Row], end: int, part: Part) -> Layout:
    """The layout shown by a file's first rows, which take up ``end`` lines."""
    rows = [row for row in head if not row.is_blank]
    if not rows:
        raise InputError(f"{part.name} is empty.")
    if part.options.header_row == 0:
        width = mode(len(row.cells) for row in rows)
        return Layout([f"column{n + 1}" for n in range(width)], list(range(width)), width, 0, 0)
    index = _given_header(rows, part) if part.options.header_row else _find_header(rows)
    header, body = rows[index], rows[index + 1 :]
    if index and not part.options.header_row:
        part.note(f"Skipped what stands above the header on line {header.line + 1}: {rows[0]}.")
    positions = [place for place, cell in enumerate(header.cells) if cell.strip(",;")]
    last_skipped = header
    if _holds_units(body, positions):
        last_skipped = body.pop(0)
        part.note(f"Skipped line {last_skipped.line + 1} as a row of units: {last_skipped}.")
        units = zip(header.cells, last_skipped.cells, strict=False)
        # Under a heading of %, 12 stays 12, unlike the cell 12%.
        part.units = {
            tidy(name): unit.strip("()[] ").replace("%", "percent") for name, unit in units
        }
    _note_unnamed(header, body, part)
    # Rows may differ from the header in their trailing separators.
    span = positions[-1] + 1
    fitting = [row for row in body if len(row.cells) >= span]
    widths = [len(row.cells) for row in fitting if not any(row.cells[len(header.cells) :])]
    width = mode([len(header.cells), *widths] if len(widths) > 1 else [*widths, len(header.cells)])
    data_line = next((row.line for row in head if row.line > last_skipped.line), end)
    names = [tidy(header.cells[place]) for place in positions]
    return Layout(names, positions, width, header.line + 1, data_line)


def _given_header(rows: Sequence[Row], part: Part) -> int:
    for index, row in enumerate(rows):
        if row.line + 1 == part.options.header_row:
            return index
    raise InputError(f"{part.name} has no column names on line {part.options.header_row}.")


def _find_header(rows: Sequence[Row]) -> int:
    """The first row about as full as the table's. A wrong choice shows as an unknown column."""
    # An index column, as pandas and R write it, has no name.
    sizes = [len(row.filled) + (not row.cells[0]) for row in rows]
    full = sorted(sizes)[3 * len(sizes) // 4]
    first = next(index for index, size in enumerate(sizes) if size >= full)
    if not rows[first].is_labels:  # data under a header with gaps, unless years are the names
        above = [n for n in range(first) if rows[n].is_labels and 2 * sizes[n] > full]
        return max(above, key=sizes.__getitem__, default=first)
    if first + 1 < len(rows) and rows[first + 1].is_labels:  # names of groups above the names?
        upper, lower = rows[first].filled, rows[first + 1].filled
        has_numbers = not all(row.is_labels for row in rows[first + 2 : first + 5])
        return first + (
            has_numbers and len(set(upper)) + (not rows[first].cells[0]) < len(set(lower))
        )
    return first


def _holds_units(body: Sequence[Row], positions: Sequence[int]) -> bool:
    """Whether the first row has no number, and some word, above two or more columns of numbers."""
    if len(body) < 2 or not body[0].is_labels:
        return False
    cells = body[0].cells
    heads = [cells[n] for n in positions if n < len(cells) and is_numeric(body[1:20], n)]
    return len(heads) >= 2 and not all(map(is_missing, heads))


def is_numeric(rows: Sequence[Row], place: int) -> bool:
    cells = [cell for row in rows for cell in row.cells[place : place + 1] if not is_missing(cell)]
    return bool(cells) and all(map(is_number, cells))


def _note_unnamed(header: Row, body: Sequence[Row], part: Part) -> None:
    for place, name in enumerate(header.cells):
        if not name and any(cell for row in body for cell in row.cells[place : place + 1]):
            part.note(f"Left out column {place + 1}, which has no name.")
