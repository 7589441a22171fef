"""One sheet of a workbook, held whole. Its cells become text, and are read as a CSV's are."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from priorfit._base.checks import suggest
from priorfit._base.errors import InputError
from priorfit._base.text import list_names
from priorfit.tables.files.layout import (
    BLANK_ROWS_NOTE,
    HEAD_ROWS,
    Row,
    count_data_rows,
    find_layout,
)
from priorfit.tables.files.options import ReadOptions, setting
from priorfit.tables.files.part import SlicedPart
from priorfit.tables.files.text import as_strings, blank_rows

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

TAIL_ROWS = 1000


class WorkbookPart(SlicedPart):
    typed = False

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        import fastexcel

        super().__init__(name, options)
        try:
            book = fastexcel.read_excel(path.read_bytes())
            sheet = self._choose_sheet(book)
            cells = self._as_text(book, sheet)
        except fastexcel.FastExcelError as error:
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
        self.cells = dict(zip(layout.names, body.filter(is_kept)[:, layout.positions], strict=True))
        self.rows = range(len(self.lines))
        self.header_hint = (
            f" They are from row {layout.header_line} of sheet {sheet.name!r}. If that is wrong, "
            "give --header-row or --sheet (in Python, ReadOptions)."
        )

    def load(self, names: Sequence[str], start: int, length: int) -> list[pl.Series]:
        return [self.cells[name].slice(start, length) for name in names]

    def place(self, start: int, row: int) -> str:
        return f"{self.name}, row {self.lines[start + row]}"

    def _choose_sheet(self, book: "ExcelReader") -> "ExcelSheet":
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
            return _load(book, known[str(given)], "string")
        sheet = next(_tables(book), None) or _load(book, 0, "string")
        if others := [name for name in names if name != sheet.name]:
            self.note(
                f"Read sheet {sheet.name!r} and not {list_names(others)}. For another, give "
                f"{setting('sheet', others[0])}."
            )
        return sheet

    def _as_text(self, book: "ExcelReader", sheet: "ExcelSheet") -> pl.DataFrame:
        """fastexcel's own text for a number stops at nine decimals, so write each one afresh."""
        texts = sheet.to_polars()
        numbers = _load(book, sheet.name, "float").to_polars()
        exact = []
        for text, number in zip(texts, numbers, strict=True):
            is_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
            exact.append(as_strings(number).zip_with(is_rounded, text))
        if self.options.decimal == ",":  # true numbers must then be written as those typed as text
            truths = _load(book, sheet.name, "boolean").to_polars()  # null where a cell is text
            exact = [
                text.zip_with(truth.is_null(), text.str.replace(".", ",", literal=True))
                for text, truth in zip(exact, truths, strict=True)
            ]
        # A time of day is stored as a moment on the calendar's day zero.
        return pl.DataFrame(exact).select(pl.all().str.strip_prefix("1899-12-31 "))


def _load(
    book: "ExcelReader", sheet: str | int, dtype: Literal["string", "float", "boolean"]
) -> "ExcelSheet":
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _tables(book: "ExcelReader") -> Iterator["ExcelSheet"]:
    """The sheets that are more than a cover or a list of notes."""
    sheets = (_load(book, name, "string") for name in book.sheet_names)
    return (
        sheet
        for sheet in sheets
        if sheet.visible == "visible" and min(sheet.width, sheet.height) > 1
    )


def _rows(cells: pl.DataFrame, start: int, length: int) -> list[Row]:
    rows = cells.slice(start, length).iter_rows()
    return [Row(n, [(cell or "").strip() for cell in row]) for n, row in enumerate(rows, start)]
