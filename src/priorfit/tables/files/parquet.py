"""Parquet, a slice at a time: polars' own batches read ahead by hundreds of megabytes."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from priorfit._base.errors import InputError
from priorfit.tables.files.layout import tidy
from priorfit.tables.files.options import ReadOptions
from priorfit.tables.files.part import STORED_INDEX, SlicedPart


class ParquetPart(SlicedPart):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self.scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        # A slice holds its whole row group while it is read, and polars uses every core for it.
        self.lock = threading.Lock()
        with _reporting_damage(name):
            stored = self.scan.collect_schema().names()
            self.rows = range(self.scan.select(pl.len()).collect().item())
        kept = [
            (tidy(name), n) for n, name in enumerate(stored) if not name.startswith(STORED_INDEX)
        ]
        self.columns, self.positions = [name for name, _ in kept], dict(kept)

    def chunk_rows(self, names: Sequence[str], wanted: int) -> int:
        """Whole row groups, unless they are very long: a slice across two decodes both."""
        if len(self.rows) <= wanted:
            return wanted
        # polars does not tell their length, but leaves a column in the pieces that were stored.
        group = max(self.load(names[:1], 0, 2 * wanted)[0].chunk_lengths())
        return group * max(1, wanted // group)

    def load(self, names: Sequence[str], start: int, length: int) -> list[pl.Series]:
        wanted = pl.nth([self.positions[name] for name in names])
        with self.lock, _reporting_damage(f"{self.name}, rows {start + 1} to {start + length},"):
            columns = self.scan.select(wanted).slice(start, length).collect().get_columns()
        # Each file has its own list of categories, and they could not be joined.
        return [
            cells.cast(pl.Categorical) if cells.dtype == pl.Enum else cells
            for cells in (named.alias("") for named in columns)
        ]


@contextmanager
def _reporting_damage(place: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{place} is damaged, or is not Parquet: {reason}") from None
