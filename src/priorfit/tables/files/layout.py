"""Where the table lies among the titles, units, totals and footnotes that people put around it."""

import math
import re
import unicodedata
from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from priorfit._base.errors import InputError
from priorfit.tables.files.numbers import is_missing, is_number
from priorfit.tables.files.options import setting
from priorfit.tables.files.part import Part

HEAD_ROWS = 200
BLANK_ROWS_NOTE = "Skipped blank rows."
_TOTAL_WORD = "(?:totals?|totale|totaal|sum|summe|gesamt|somme|suma|average|mean)"
TOTAL = re.compile(rf"(?i)(?:(?:grand |overall )?{_TOTAL_WORD}|all)(?: ?\(.*\))?\W*")
SUBTOTAL = re.compile(rf"(?i)(.*?)\W*\b(?:sub-?)?{_TOTAL_WORD}\b\W*(.*)")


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
    heads = [cells[n] for n in positions if n < len(cells) and _is_numeric(body[1:20], n)]
    return len(heads) >= 2 and not all(map(is_missing, heads))


def _is_numeric(rows: Sequence[Row], place: int) -> bool:
    cells = [cell for row in rows for cell in row.cells[place : place + 1] if not is_missing(cell)]
    return bool(cells) and all(map(is_number, cells))


def _note_unnamed(header: Row, body: Sequence[Row], part: Part) -> None:
    for place, name in enumerate(header.cells):
        if not name and any(cell for row in body for cell in row.cells[place : place + 1]):
            part.note(f"Left out column {place + 1}, which has no name.")


def count_data_rows(tail: Sequence[Row], layout: Layout, part: Part) -> int:
    """How many of a file's last rows come before its footer."""
    rows = [row for row in tail if not row.is_blank]
    if part.options.footer_rows is not None:
        del rows[max(0, len(rows) - part.options.footer_rows) :]
    else:
        while len(rows) > 1 and (role := _footer_role(rows, layout)):
            part.note(
                f"Skipped {rows.pop()} at the end of {part.name} as {role}. "
                f"To keep it, give {setting('footer_rows', 0)}."
            )
        _refuse_subtotals(rows[-HEAD_ROWS:], part)
    return tail.index(rows[-1]) + 1 if rows else 0


def _footer_role(rows: Sequence[Row], layout: Layout) -> str | None:
    last, above = rows[-1], rows[-200:-1]
    if len(layout.names) == 1:
        return None
    label = last.filled[0]
    if TOTAL.fullmatch(label) and not any(label in row.cells for row in above):
        return "a row of totals"
    has_label = any(last.cells[: layout.positions[0] + 1])
    # Under a label of its own, one sum could be chance.
    if not is_number(last.cells[0]) and _count_sums(last, rows[:-1], 3) > has_label:
        return "a row of totals"
    is_short = len(last.cells) < layout.width
    if is_number(label) or is_missing(label):
        return None
    prose = [row for row in rows[-20:] if row.is_labels and len(row.filled) <= len(last.filled)]
    data = [row for row in above if row not in prose]
    # A row that was cut short also has few cells, but follows the others with no gap.
    after_gap = bool(data) and len(rows) - 1 - rows.index(data[-1]) < last.line - data[-1].line
    if is_short and (after_gap or label.startswith(("#", "(", "```"))):
        return "a footnote"
    stands_out = after_gap or is_short or (label == last.cells[0] and _is_numeric(data, 0))
    if len(last.filled) == 1 and stands_out and re.search(r"[^\W\d]\W* \S", label):
        return "a footnote"
    return None


def _refuse_subtotals(rows: Sequence[Row], part: Part) -> None:
    """A row that is called a total, and names the group above it or adds it up."""
    start = 0
    for index, row in enumerate(rows):
        labels = (cell for cell in row.cells[:4] if len(cell) < 100)
        if called := next(filter(None, map(SUBTOTAL.fullmatch, labels)), None):
            group, start = rows[start:index], index + 1
            name = called[1] or called[2]
            names_group = name and len(group) > 1 and any(name in each.cells[:4] for each in group)
            is_unique = sum(called[0] in each.cells[:4] for each in rows) == 1
            if (names_group and is_unique) or _count_sums(row, group, 2) > 1:
                raise InputError(
                    f"{part.name} has subtotals among its rows, such as {row}. Remove them or, if "
                    f"they are data, give {setting('footer_rows', 0)}."
                )


def _count_sums(last: Row, above: Sequence[Row], least_terms: int) -> int:
    """How many numbers ``last`` has, if each is the sum of enough numbers above it; else 0."""

    def number(cell: str) -> float:
        return float(cell.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?", cell) else 0.0

    def is_sum(place: int) -> bool:
        terms = [number(cell) for row in above for cell in row.cells[place : place + 1]]
        total = number(last.cells[place])
        return (
            sum(term != 0 for term in terms) >= least_terms
            and total > max(terms)
            and math.isclose(total, sum(terms))
        )

    places = [place for place, cell in enumerate(last.cells) if is_number(cell)]
    return len(places) if all(map(is_sum, places)) else 0
