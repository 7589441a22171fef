"""What every format offers: column names, and rows in chunks that any thread can load."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from priorfit.tables.files.options import ReadOptions

Kind: TypeAlias = Literal["number", "text", "boolean", "date", "datetime", "time"]

CHUNK_CELLS = 2**21
LEAST_CHUNK_ROWS = 1024
# In Arrow and Parquet, pandas stores an index that has no name as a column.
STORED_INDEX = "__index_level_"


class Chunk(NamedTuple):
    # The columns asked for, as text or in their stored type, and not under the user's names.
    load: Callable[[], list[pl.Series]]
    place: Callable[[int], str]  # names one of its rows
    share: float  # of the part, for progress


class BadCell(Exception):
    """A cell that cannot be read. Whoever knows the chunk adds its place and its value."""

    def __init__(self, faulty: pl.Series, problem: str) -> None:
        self.row, self.problem = int(faulty.arg_true()[0]), problem


def refuse_cells(faulty: pl.Series, problem: str) -> None:
    if faulty.any():
        raise BadCell(faulty, problem)


class Part(ABC):
    """One file or frame of a table."""

    # Whether the format records types, so that a column of digits is text on purpose.
    typed = True
    # Whether a number appears as it was shown. A workbook holds 12% as 0.12.
    shows_units = False
    # Whether 1.234 may well mean 1234, as in the countries that separate cells by semicolons.
    points_may_group = False
    # How the header was found, for the message about a column that is not in it.
    header_hint = ""
    columns: list[str]

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name, self.options = name, options
        self.notes: dict[str, None] = {}  # a set that keeps its order
        self.units: dict[str, str] = {}  # by column, from a row below the header

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    @abstractmethod
    def chunks(self, names: Sequence[str], plain: Mapping[str, str | None]) -> Iterator[Chunk]:
        """``plain`` has the columns that should hold bare numbers, with any known decimal mark."""


class SlicedPart(Part):
    """A part that can go straight to any row."""

    rows: range  # those to be read

    @abstractmethod
    def load(self, names: Sequence[str], start: int, length: int) -> list[pl.Series]: ...

    def place(self, start: int, row: int) -> str:
        return f"{self.name}, row {start + row + 1}"

    def chunk_rows(self, names: Sequence[str], wanted: int) -> int:
        """A length of chunk near the one wanted that suits the way the rows are stored."""
        return wanted

    def chunks(self, names: Sequence[str], plain: Mapping[str, str | None]) -> Iterator[Chunk]:
        rows = self.rows
        step = self.chunk_rows(names, max(LEAST_CHUNK_ROWS, CHUNK_CELLS // max(16, len(names))))
        cuts = range(rows.start - rows.start % step + step, rows.stop, step)
        for start, stop in pairwise([rows.start, *cuts, rows.stop] if rows else []):
            load = partial(self.load, names, start, stop - start)
            yield Chunk(load, partial(self.place, start), (stop - start) / len(rows))
