"""One sheet of a workbook, held whole. Its cells become text, and are read as a CSV's are."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from priorfit._base.checks import suggest
from priorfit._base.errors import InputError
from priorfit._base.text import list_names
from priorfit._base.types import IntArray
from priorfit.tables.files.footers import count_data_rows
from priorfit.tables.files.layout import (
    BLANK_ROWS_NOTE,
    HEAD_ROWS,
    Row,
    find_layout,
)
from priorfit.tables.files.options import ReadOptions, setting
from priorfit.tables.files.part import SlicedPart
from priorfit.tables.files.text import as_strings, blank_rows

TAIL_ROWS = 1000
# Only so many rows are Python objects at once.
BATCH_ROWS = 4000
HOUR = timedelta(hours=1)


class WorkbookPart(SlicedPart):
    typed = False

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        try:
            with path.open("rb") as file:  # a name would be judged by its ending
                sheet = self._choose_sheet(CalamineWorkbook.from_filelike(file))
            cells = _as_text(sheet, options.decimal or ".")
        except CalamineError as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{name} is damaged, locked, or an archive and not a workbook: {reason}"
            ) from None
        head = _rows(cells, 0, HEAD_ROWS + (options.header_row or 0))
        layout = find_layout(head, len(head), self)
        tail_start = max(layout.data_line, cells.height - TAIL_ROWS)
        end = tail_start + count_data_rows(_rows(cells, tail_start, TAIL_ROWS), layout, self)
        body = cells[layout.data_line : end]
        is_kept = ~blank_rows(body.get_columns()) | (body.width == 1)
        if not is_kept.all():
            self.note(BLANK_ROWS_NOTE)
        self.columns, self.lines = layout.names, is_kept.arg_true() + layout.data_line + 1
        _fill_merged_cells(columns := cells.get_columns(), sheet, layout.data_line)
        named = (columns[position].gather(self.lines - 1) for position in layout.positions)
        self.cells = dict(zip(layout.names, named, strict=True))
        self.rows = range(len(self.lines))
        self.header_hint = (
            f" They are from row {layout.header_line} of sheet {sheet.name!r}. If that is wrong, "
            "give --header-row or --sheet (in Python, ReadOptions)."
        )

    def load(self, names: Sequence[str], start: int, length: int) -> list[pl.Series]:
        return [self.cells[name].slice(start, length) for name in names]

    def place(self, start: int, row: int) -> str:
        return f"{self.name}, row {self.lines[start + row]}"

    def _choose_sheet(self, book: CalamineWorkbook) -> CalamineSheet:
        names, given = book.sheet_names, self.options.sheet
        if given is not None:
            known = {f"{n + 1}": name for n, name in enumerate(names)} | {
                name: name for name in names
            }
            if str(given) not in known:
                raise InputError(
                    f"{self.name} has no sheet {given!r}, only {list_names(names)}."
                    + suggest(given, names)
                )
            return _load(book, known[str(given)])
        sheet = next(_tables(book), None) or _load(book, names[0])
        if others := [name for name in names if name != sheet.name]:
            self.note(
                f"Read sheet {sheet.name!r} and not {list_names(others)}. For another, give "
                f"{setting('sheet', others[0])}."
            )
        return sheet


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    with suppress(MergedCellsNotSupported):  # in OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=True)
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _tables(book: CalamineWorkbook) -> Iterator[CalamineSheet]:
    """The sheets that are more than a cover or a list of notes."""
    shown = (each for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible)
    sheets = (_load(book, each.name) for each in shown)
    return (sheet for sheet in sheets if min(sheet.width, sheet.height) > 1)


def _as_text(sheet: CalamineSheet, decimal: str) -> pl.DataFrame:
    """True numbers get the decimal mark of those typed as text."""

    def written(numbers: Sequence[float | None]) -> pl.Series:
        return as_strings(pl.Series(numbers, dtype=pl.Float64)).str.replace(
            ".", decimal, literal=True
        )

    def texts(cells: Sequence[Any]) -> pl.Series:
        types = set(map(type, cells))
        if types == {str} or types == {float}:
            return written(cells) if float in types else pl.Series(cells, dtype=pl.String)
        others = [None if type(cell) in (float, timedelta) else str(cell) for cell in cells]
        numbers = written([cell if type(cell) is float else None for cell in cells])
        if timedelta in types:
            hours = [cell / HOUR if type(cell) is timedelta else None for cell in cells]
            numbers = numbers.fill_null(written(hours) + " h")
        return numbers.fill_null(pl.Series(others, dtype=pl.String))

    rows, pieces = sheet.iter_rows() if sheet.start else iter(()), []
    while some := list(islice(rows, BATCH_ROWS)):
        pieces.append(pl.DataFrame([texts(cells) for cells in zip(*some, strict=True)]))
    return pl.concat(pieces, rechunk=True) if pieces else pl.DataFrame()


def _fill_merged_cells(columns: list[pl.Series], sheet: CalamineSheet, first_line: int) -> None:
    """A cell that is merged down several rows is stored only in the first."""
    sources: dict[int, IntArray] = {}
    margin = sheet.start[1] if sheet.start else 0  # the empty columns that the rows leave out
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if first_line <= top < bottom and 0 <= (place := left - margin) < len(columns):
                if place not in sources:
                    sources[place] = np.arange(len(columns[place]))
                sources[place][top : bottom + 1] = top
    for place, lines in sources.items():
        columns[place] = columns[place].gather(lines)


def _rows(cells: pl.DataFrame, start: int, length: int) -> list[Row]:
    rows = cells.slice(start, length).iter_rows()
    return [Row(n, [cell.strip() for cell in row]) for n, row in enumerate(rows, start)]
