"""One interface to a table, whether in memory or in files."""

import glob
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from priorfit._base.checks import suggest
from priorfit._base.errors import InputError
from priorfit.tables.files.options import ReadOptions

__all__ = ["Kind", "ReadOptions", "Table", "open_table"]

Kind = Literal["number", "text", "boolean", "date", "datetime", "time"]


class Table:
    def __init__(self, frame: pl.DataFrame, name: str, paths: list[Path]) -> None:
        self._frame, self.name, self.paths = frame, name, paths
        self.columns = frame.columns
        self.notes: list[str] = []

    def require(self, columns: Collection[str]) -> None:
        for name in columns:
            if name not in self.columns:
                raise InputError(
                    f"{self.name} has no column {name!r}.{suggest(name, self.columns)}"
                )

    def kinds(self, columns: Sequence[str] | None = None) -> dict[str, Kind]:
        named: dict[Any, Kind] = {
            pl.Float64: "number",
            pl.Boolean: "boolean",
            pl.Date: "date",
            pl.Datetime: "datetime",
            pl.Time: "time",
        }
        schema = self.read(columns).schema
        return {name: named.get(dtype.base_type(), "text") for name, dtype in schema.items()}

    def batches(
        self,
        columns: Sequence[str] | None = None,
        *,
        text: Collection[str] = (),
        numbers: Collection[str] = (),
    ) -> Iterator[pl.DataFrame]:
        yield from self.read(columns, text=text, numbers=numbers).iter_slices(65536)

    def read(
        self,
        columns: Sequence[str] | None = None,
        *,
        text: Collection[str] = (),
        numbers: Collection[str] = (),
    ) -> pl.DataFrame:
        names = list(dict.fromkeys(self.columns if columns is None else columns))
        self.require(names)
        return self._frame.select(
            self._frame[name].cast(pl.String)
            if name in text
            else self._frame[name].cast(pl.Float64).fill_nan(None)
            if name in numbers or self._frame[name].dtype.is_numeric()
            else self._frame[name]
            for name in names
        )

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"


def open_table(data: Any, options: ReadOptions | None = None) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike | list | tuple):
        given = map(str, data if isinstance(data, list | tuple) else [data])
        paths = [Path(path) for name in given for path in sorted(glob.glob(name)) or [name]]
        frames = [
            pl.read_parquet(path)
            if path.suffix == ".parquet"
            else pl.read_csv(
                sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes(),
                infer_schema_length=None,
                null_values=["NA"],
                try_parse_dates=True,
            )
            for path in paths
        ]
        return Table(pl.concat(frames, how="vertical_relaxed"), str(paths[0]), paths)
    return Table(pl.DataFrame(data), "the table", [])
