"""Tables on Dask: a Dask frame, or files that a cluster's workers read."""

import glob
import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from priorfit._base.cluster import check_cluster, compute, is_dask, task
from priorfit._base.errors import InputError
from priorfit.tables.files.frames import FramePart
from priorfit.tables.files.opening import File, expand
from priorfit.tables.files.part import Part, SlicedPart
from priorfit.tables.source import ReadOptions, Table, open_table
from priorfit.tables.split import HeadedTable, Header, Piece, SplitTable

Result = TypeVar("Result")

# A Parquet file is cut into pieces of about this size. Text cannot be: a line may begin in quotes.
PIECE_BYTES = 128 * 2**20


def open_anywhere(data: Any, reading: ReadOptions | None, scheduler: Any) -> Table:
    """``open_table``, or a table that stays with the workers if Dask is involved."""
    options = reading or ReadOptions()
    if (scheduler is None and not is_dask(data)) or not isinstance(options, ReadOptions):
        return open_table(data, reading)
    if is_dask(data):
        return DaskFrame(data, options, scheduler)
    return ClusterFiles(_absolute_paths(data), options, scheduler)


class DaskFrame(SplitTable):
    def __init__(self, frame: Any, options: ReadOptions, scheduler: Any) -> None:
        name = "the Dask frame"
        columns = FramePart(frame_template(frame), name, options).columns
        super().__init__(Header(name, options, columns, "", {}), name, scheduler)
        self._frame = frame
        if scheduler is not None:
            check_cluster(scheduler)

    def pieces(self, columns: Sequence[str]) -> list[Piece]:
        header, frame = self.header, self._frame
        wanted = {*columns, *header.options.text}
        if len(wanted) < len(header.columns):
            labels = zip(frame.columns, header.columns, strict=True)
            kept = {name: label for label, name in labels if name in wanted}
            header, frame = header._replace(columns=list(kept)), frame[list(kept.values())]
        # This much lets Dask skip unwanted columns. Its whole optimiser would merge partitions,
        # and an error could no longer give the number by which the user knows one.
        partitions = frame.simplify().to_delayed(optimize_graph=False)
        return [
            Piece(partial(_open_frame, header, f"partition {number} of {self.name}"), [partition])
            for number, partition in enumerate(partitions)
        ]

    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        pieces, taken = self.pieces(self.columns), 1
        job = partial(_of_heads, function, self.header)
        while True:
            first = pieces[:taken]
            heads = [task(methodcaller("head", rows), "head", *piece.inputs) for piece in first]
            height, result = compute(task(job, "survey", heads), self.scheduler)
            if height >= rows or taken >= len(pieces):
                return result
            taken = max(2 * taken, math.ceil(taken * rows / height) if height else 0)


def frame_template(frame: Any) -> Any:
    """A pandas frame with the Dask frame's columns and no rows."""
    if not (hasattr(frame, "iloc") and frame.ndim == 2):
        raise InputError(
            f"data is a Dask {type(frame).__name__}, but must be a frame with named columns. "
            "The estimators, such as priorfit.Ridge, take Dask arrays."
        )
    return frame._meta


def _open_frame(header: Header, name: str, frame: Any) -> HeadedTable:
    return HeadedTable(header, name, partial(FramePart, frame, name, header.options))


def _of_heads(
    function: Callable[[Table], Result], header: Header, heads: list[Any]
) -> tuple[int, Result]:
    openers = (
        partial(FramePart, head, f"partition {number} of {header.name}", header.options)
        for number, head in enumerate(heads)
    )
    return sum(map(len, heads)), function(HeadedTable(header, header.name, *openers))


class ClusterFiles(SplitTable):
    """Even a glob is expanded by a worker, so the client need not see the files."""

    def __init__(self, names: list[str], options: ReadOptions, scheduler: Any) -> None:
        check_cluster(scheduler)
        job = partial(_find_files, names, options, PIECE_BYTES)
        header, self._cuts = compute(task(job, "open"), scheduler)
        others = " and the other files" if len(self._cuts) > 1 else ""
        super().__init__(header, header.name + others, scheduler)
        self.paths = [path for path, _ in self._cuts]

    def pieces(self, columns: Sequence[str]) -> list[Piece]:
        options = self.header.options
        return [
            Piece(partial(HeadedTable, self.header, str(path), opener))
            for path, count in self._cuts
            for opener in (partial(_open_file, path, options, at, count) for at in range(count))
        ]

    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        openers = (partial(_open_file, path, self.header.options) for path in self.paths)
        job = partial(_of_files, function, self.header, self.name, *openers)
        return compute(task(job, "survey"), self.scheduler)


def _absolute_paths(data: Any) -> list[str]:
    """A worker has its own working folder, so a relative name would mean another file there."""
    given = data if isinstance(data, list | tuple) else [data]
    if not (given and all(isinstance(name, str | os.PathLike) and name != "-" for name in given)):
        raise InputError(
            "With a scheduler the workers read the rows, so the data must be files or a Dask "
            "frame. For a table in memory or on standard input, give no scheduler."
        )
    here, paths = Path.cwd(), [Path(name) for name in given]
    escaped = Path(glob.escape(str(here)))
    return [
        str(path if str(path).startswith("~/") else (here if path.exists() else escaped) / path)
        for path in paths
    ]


def _find_files(
    names: list[str], options: ReadOptions, piece_bytes: int
) -> tuple[Header, list[tuple[Path, int]]]:
    """The first file's header, and each file with the number of its pieces."""
    paths = expand(names)
    first = _open_file(paths[0], options)
    sizes = [path.stat().st_size if path.suffix == ".parquet" else 0 for path in paths]
    cuts = [(path, 1 + size // piece_bytes) for path, size in zip(paths, sizes, strict=True)]
    return Header(first.name, options, first.columns, first.header_hint, {}), cuts


def _open_file(path: Path, options: ReadOptions, piece: int = 0, count: int = 1) -> Part:
    part = File(path).open(options)
    return _Span(part, piece, count) if count > 1 and isinstance(part, SlicedPart) else part


def _of_files(
    function: Callable[[Table], Result], header: Header, name: str, *openers: Callable[[], Part]
) -> Result:
    return function(HeadedTable(header, name, *openers))


class _Span(SlicedPart):
    """One of ``count`` equal runs of a part's rows, which keep their numbers in messages."""

    def __init__(self, whole: SlicedPart, piece: int, count: int) -> None:
        super().__init__(whole.name, whole.options)
        self.whole, self.columns = whole, whole.columns
        self.first, end = (whole.height * at // count for at in (piece, piece + 1))
        self.height = end - self.first

    def load(self, names: Sequence[str], start: int, length: int) -> list[pl.Series]:
        return self.whole.load(names, self.first + start, length)

    def place(self, start: int, row: int) -> str:
        return self.whole.place(self.first + start, row)
