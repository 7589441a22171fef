"""CSV and its kin, in blocks. Each block goes the fastest of three ways that reads it rightly.

1. polars parses the columns asked for, numbers straight to floats.
2. Where a number is spelt otherwise, polars parses them as text.
3. Where rows are blank or uneven, or quotes stray, Python's ``csv`` splits the block.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from priorfit._base.errors import InputError
from priorfit.tables.files.decoding import Unreadable, read_text
from priorfit.tables.files.footers import count_data_rows
from priorfit.tables.files.layout import (
    BLANK_ROWS_NOTE,
    HEAD_ROWS,
    Row,
    find_layout,
)
from priorfit.tables.files.options import ReadOptions, setting
from priorfit.tables.files.part import Chunk, Part
from priorfit.tables.files.records import (
    OPEN_QUOTE,
    detect_separator,
    is_rectangular,
    split_rows,
    whole_records,
)
from priorfit.tables.files.text import blank_rows

BLOCK_BYTES = 8 * 2**20
WIDE_BLOCK_BYTES = 32 * 2**20
EDGE_BYTES = 2**16  # at either end of the file, for the dialect and the footer
LONGEST_RECORD_BYTES = 16 * 2**20


class DelimitedPart(Part):
    typed, shows_units = False, True

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self.path = path
        self._footer_bytes: int | None = None
        with self._placing_faults(lambda: 0):
            start, _ = next(read_text(path, self, EDGE_BYTES), (b"", 0))
        if 4 * start.count(b"\0") > len(start):
            raise InputError(
                f"{name} is not a table, or is UTF-16 and needs {setting('encoding', 'utf-16-le')}."
            )
        self.separator = options.separator or detect_separator(start)
        self.points_may_group = self.separator == ";"
        self.layout = find_layout(*self._head(), self)
        self.columns = self.layout.names
        self.positions = dict(zip(self.columns, self.layout.positions, strict=True))
        # Each column of each block has a fixed cost, which a wide file must spread over more text.
        self.block_bytes = BLOCK_BYTES if self.layout.width < 500 else WIDE_BLOCK_BYTES
        self.header_hint = (
            f" They are from line {self.layout.header_line}, split at {self.separator!r}. If that "
            "is wrong, give --header-row or --separator (in Python, ReadOptions)."
        )

    def chunks(self, names: Sequence[str], plain: Mapping[str, str | None]) -> Iterator[Chunk]:
        for index, (block, share) in enumerate(self._data_blocks()):
            load = partial(self._load, index, block, names, plain)
            yield Chunk(load, partial(self._place, index, block), share)

    def _head(self) -> tuple[list[Row], int]:
        """The first rows, and the number of lines that they take up."""
        wanted = HEAD_ROWS + (self.options.header_row or 0)
        rows: list[Row] = []
        lines = 0
        for index, (block, _) in enumerate(self._record_blocks(EDGE_BYTES)):
            with self._placing_faults(partial(int, lines)):
                for line, cells in split_rows(block, self.separator):
                    if len(rows) == wanted:
                        return rows, lines + line
                    rows.append(Row(lines + line, cells))
            lines += block.count(b"\n")
            if index >= 4 and len(rows) >= wanted - HEAD_ROWS + 10:  # enough of very long rows
                break
        return rows, lines

    def _record_blocks(self, size: int) -> Iterator[tuple[bytes, float]]:
        """The whole file, in blocks that end with a record."""
        rest, owed, count = b"", 0.0, 0

        def lines_handed_out() -> int:
            return sum(block.count(b"\n") for block, _ in islice(self._record_blocks(size), count))

        with self._placing_faults(lines_handed_out):
            for text, share in read_text(self.path, self, size):
                text, owed = rest + text, owed + share
                end = whole_records(text, self.separator)
                rest = text[end:]
                if end:
                    count += 1
                    yield text[:end], owed
                    owed = 0.0
                elif len(rest) > LONGEST_RECORD_BYTES:
                    raise Unreadable(f"the row is longer than 16 MB, or {OPEN_QUOTE}")
        if rest:
            yield rest + b"\n", owed

    def _data_blocks(self) -> Iterator[tuple[bytes, float]]:
        """The file without its header and its footer."""
        lines_to_skip = self.layout.data_line
        held, held_share = b"", 0.0
        for block, share in self._record_blocks(self.block_bytes):
            if lines_to_skip:
                *skipped, block = block.split(b"\n", lines_to_skip)
                lines_to_skip -= len(skipped)
            if held and len(block) >= EDGE_BYTES:  # so the last block holds the whole footer
                yield held, held_share
                held, held_share = b"", 0.0
            held, held_share = held + block, held_share + share
        if self._footer_bytes is None:
            self._footer_bytes = len(self._footer(held))
        if block := held[: len(held) - self._footer_bytes]:
            yield block, held_share

    def _footer(self, block: bytes) -> bytes:
        start = whole_records(block[: -max(EDGE_BYTES, 64 * self.layout.width)], self.separator)
        try:
            tail = list(split_rows(block[start:], self.separator))
        except Unreadable:
            return b""  # loading it names the line
        kept = count_data_rows(tail, self.layout, self)
        return block[start:].split(b"\n", tail[kept].line)[-1] if kept < len(tail) else b""

    def _load(
        self, index: int, block: bytes, names: Sequence[str], plain: Mapping[str, str | None]
    ) -> list[pl.Series]:
        positions = [self.positions[name] for name in names]
        # A point must be a decimal mark for polars to meet it.
        has_points = b"." in block
        floats = {
            self.positions[name] for name, mark in plain.items() if not has_points or mark == "."
        }
        commas = not has_points and set(plain.values()) == {","} and self.separator != ","
        for typed in [floats, set()] if floats else [floats]:
            with suppress(pl.exceptions.PolarsError, OSError):
                if columns := self._parse(block, positions, typed, commas):
                    return columns
                break
        rows = self._rows(index, block)
        return [
            pl.Series([row.cells[position] for row in rows], dtype=pl.String)
            for position in positions
        ]

    def _parse(
        self, block: bytes, positions: list[int], floats: set[int], decimal_comma: bool
    ) -> list[pl.Series] | None:
        """The columns at ``positions``, or None where polars would misread the block."""
        width, wanted = self.layout.width, sorted(positions)
        parse = partial(
            pl.read_csv,
            block,
            has_header=False,
            separator=self.separator,
            schema={
                f"column_{n + 1}": pl.Float64 if n in floats else pl.String for n in range(width)
            },
            decimal_comma=decimal_comma,
        )
        columns = dict(
            zip(wanted, parse(columns=wanted if len(wanted) < width else None), strict=True)
        )
        # Reading every column, polars refuses a long row, and a short one leaves a null at the end.
        is_proven = len(wanted) == width and not columns[width - 1].has_nulls()
        if not is_proven and not is_rectangular(block, self.separator, width):
            return None
        # One letter is much quicker to look for than two.
        if b'"' in block and b' "' in block and any(map(_hides_quotes, columns.values())):
            return None
        if width > 1 and blank_rows(list(columns.values())).any():
            # Only the other columns can tell a blank row from one with missing values.
            blank = blank_rows(
                parse(schema={f"{n}": pl.String for n in range(width)}).get_columns()
            )
            if blank.any():
                self.note(BLANK_ROWS_NOTE)
                return [columns[position].filter(~blank) for position in positions]
        return [columns[position] for position in positions]

    def _rows(self, index: int, block: bytes) -> list[Row]:
        """The rows of data in a block, each with all its cells."""
        width, rows = self.layout.width, []
        with self._placing_faults(partial(self._first_line, index)):
            for row in split_rows(block, self.separator):
                # In a single column, a blank line is how a missing value is written.
                if width > 1 and not any(row.cells):
                    self.note(BLANK_ROWS_NOTE)
                else:
                    rows.append(row if len(row.cells) == width else self._evened(row))
        return rows

    def _evened(self, row: Row) -> Row:
        width, count = self.layout.width, len(row.cells)
        is_padding = not any(row.cells[width:])
        if is_padding and (
            self.options.ragged or not count or self.layout.positions[-1] < count < width
        ):
            return Row(row.line, (row.cells + [""] * width)[:width])
        way_out = (
            f"If it is whole and in order, give {setting('ragged', True)}."
            if is_padding
            else f"Put quotes around a cell that holds {self.separator!r}, or give --separator."
        )
        raise Unreadable(f"the row {row} has {count} cells, not {width}. {way_out}", row.line)

    def _first_line(self, index: int) -> int:
        """Counted only for a message, so that a sound file does not pay for it."""
        earlier = islice(self._data_blocks(), index)
        return self.layout.data_line + sum(block.count(b"\n") for block, _ in earlier)

    def _place(self, index: int, block: bytes, row: int) -> str:
        line = self._first_line(index) + self._rows(index, block)[row].line
        return f"{self.name}, line {line + 1}"

    @contextmanager
    def _placing_faults(self, first_line: Callable[[], int]) -> Iterator[None]:
        try:
            yield
        except Unreadable as fault:
            line = first_line() + fault.lines + 1
            raise InputError(f"{self.name}, line {line}: {fault.problem}") from None


def _hides_quotes(column: pl.Series) -> bool:
    """polars keeps the quotes of a cell that has a space before them."""
    return column.dtype == pl.String and bool(column.str.starts_with(' "').any())
