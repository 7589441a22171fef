"""Tables on Dask: a Dask frame, or files that a cluster's workers read."""

import glob
import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeVar

from priorfit._base.cluster import check_cluster, compute, is_dask, task
from priorfit._base.errors import InputError
from priorfit.tables.files.frames import FramePart
from priorfit.tables.files.opening import File, expand
from priorfit.tables.files.part import Part, SlicedPart
from priorfit.tables.source import Header, Kind, ReadOptions, Table, open_table
from priorfit.tables.split import Piece, SplitTable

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
        template = FramePart(frame_template(frame), "the Dask frame", options)
        super().__init__(Header.of(template), [], scheduler)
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
            Piece(partial(_open_frames, header, self.known_kinds, number), [partition])
            for number, partition in enumerate(partitions)
        ]

    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        pieces, taken = self.pieces(self.columns), 1
        job = partial(_of_heads, function, self.header, self.known_kinds)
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


def _open_frames(header: Header, kinds: dict[str, Kind], first: int, *frames: Any) -> Table:
    openers = [
        partial(FramePart, frame, f"partition {number} of {header.name}", header.options)
        for number, frame in enumerate(frames, first)
    ]
    return Table(openers, [], header, kinds)


def _of_heads(
    function: Callable[[Table], Result], header: Header, kinds: dict[str, Kind], heads: list[Any]
) -> tuple[int, Result]:
    return sum(map(len, heads)), function(_open_frames(header, kinds, 0, *heads))


class ClusterFiles(SplitTable):
    """Even a glob is expanded by a worker, so the client need not see the files."""

    def __init__(self, names: list[str], options: ReadOptions, scheduler: Any) -> None:
        check_cluster(scheduler)
        job = partial(_find_files, names, options, PIECE_BYTES)
        header, self._cuts = compute(task(job, "open"), scheduler)
        super().__init__(header, [path for path, _ in self._cuts], scheduler)

    def pieces(self, columns: Sequence[str]) -> list[Piece]:
        return [
            Piece(self._opener([path], piece, count))
            for path, count in self._cuts
            for piece in range(count)
        ]

    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        job = partial(_of_table, function, self._opener(self.paths))
        return compute(task(job, "survey"), self.scheduler)

    def _opener(self, paths: list[Path], piece: int = 0, count: int = 1) -> Callable[[], Table]:
        openers = [partial(_open_file, path, self.header.options, piece, count) for path in paths]
        return partial(Table, openers, paths, self.header, self.known_kinds)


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
    sizes = [path.stat().st_size if path.suffix == ".parquet" else 0 for path in paths]
    cuts = [(path, 1 + size // piece_bytes) for path, size in zip(paths, sizes, strict=True)]
    return Header.of(File(paths[0]).open(options)), cuts


def _open_file(path: Path, options: ReadOptions, piece: int, count: int) -> Part:
    """One of ``count`` equal runs of the file's rows, which keep their numbers in messages."""
    part = File(path).open(options)
    if isinstance(part, SlicedPart):
        part.rows = range(*(len(part.rows) * at // count for at in (piece, piece + 1)))
    return part


def _of_table(function: Callable[[Table], Result], opener: Callable[[], Table]) -> Result:
    return function(opener())
