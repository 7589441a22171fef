"""Tables on Dask: a Dask frame, or files that a cluster's workers read."""

import glob
import os
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeVar

from priorfit._base.cluster import check_cluster, compute, is_dask, task
from priorfit._base.errors import InputError
from priorfit.tables.source import Kind, ReadOptions, Table, open_table
from priorfit.tables.split import Part, SplitTable

Result = TypeVar("Result")

# Enough rows to tell what a column of Python objects holds.
TYPED_ROWS = 20_000


def open_anywhere(data: Any, reading: ReadOptions | None, scheduler: Any) -> Table:
    """``open_table``, or a table that stays with the workers if Dask is involved."""
    if scheduler is not None:
        check_cluster(scheduler)
    if is_dask(data):
        return DaskFrame(data, reading, scheduler)
    if scheduler is None:
        return open_table(data, reading)
    return ClusterFiles(_absolute_paths(data), reading, scheduler)


class DaskFrame(SplitTable):
    def __init__(self, frame: Any, reading: ReadOptions | None, scheduler: Any) -> None:
        template = frame_template(frame)
        super().__init__("the Dask frame", open_table(template, reading).kinds(), scheduler)
        self._frame, self._reading = frame, reading
        if any(dtype == "object" for dtype in template.dtypes):
            self._kinds = self.on_head(methodcaller("kinds"), TYPED_ROWS)

    def split(self, columns: Sequence[str]) -> list[Part]:
        return [
            Part(partial(open_partition, self._reading, number), [partition])
            for number, partition in enumerate(self._partitions(columns))
        ]

    def _partitions(self, columns: Sequence[str]) -> list[Any]:
        wanted, frame = set(columns), self._frame
        if len(wanted) < len(self.columns):
            labels = zip(frame.columns, self.columns, strict=True)
            frame = frame[[label for label, name in labels if name in wanted]]
        # This much lets Dask skip unwanted columns. Its whole optimiser would merge partitions,
        # and an error could no longer give the number by which the user knows one.
        return frame.simplify().to_delayed(optimize_graph=False)

    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        partitions, taken = self._partitions(self.columns), 1
        while True:
            heads = [task(methodcaller("head", rows), "head", each) for each in partitions[:taken]]
            job = partial(_of_heads, function, self._reading)
            height, result = compute(task(job, "survey", heads), self.scheduler)
            if height >= rows or taken >= len(partitions):
                return result
            taken = max(2 * taken, taken * rows // height + 1 if height else 0)


def frame_template(frame: Any) -> Any:
    """A pandas frame with the Dask frame's columns and no rows."""
    if not hasattr(frame, "columns") or frame.ndim != 2:
        raise InputError(
            f"The data are a Dask {type(frame).__name__}, but must be a frame with named columns. "
            "The estimators, such as priorfit.Ridge, take Dask arrays."
        )
    return frame._meta


def open_partition(reading: ReadOptions | None, number: int, partition: Any) -> Table:
    table = open_table(partition, reading)
    table.name = f"partition {number} of the Dask frame"
    return table


def _of_heads(
    function: Callable[[Table], Result], reading: ReadOptions | None, heads: list[Any]
) -> tuple[int, Result]:
    import pandas as pd

    head = pd.concat([each for each in heads if len(each)] or heads[:1])
    return len(head), function(open_table(head, reading))


class ClusterFiles(SplitTable):
    """Even the glob is expanded by a worker, so the client need not see the files."""

    def __init__(self, names: list[str], reading: ReadOptions | None, scheduler: Any) -> None:
        self._open = partial(open_table, names, reading)
        self._reading = reading
        name, kinds, paths = compute(task(partial(_describe, self._open), "open"), scheduler)
        super().__init__(name, kinds, scheduler)
        self.paths = paths

    def split(self, columns: Sequence[str]) -> list[Part]:
        return [Part(partial(open_table, path, self._reading)) for path in self.paths]

    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        return compute(task(partial(_of_files, function, self._open), "survey"), self.scheduler)


def _describe(open_files: Callable[[], Table]) -> tuple[str, dict[str, Kind], list[Path]]:
    table = open_files()
    return table.name, table.kinds(), table.paths


def _of_files(function: Callable[[Table], Result], open_files: Callable[[], Table]) -> Result:
    return function(open_files())


def _absolute_paths(data: Any) -> list[str]:
    """A worker has its own working folder, so a relative name would mean another file there."""
    given = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(name, str | os.PathLike) and name != "-" for name in given):
        raise InputError(
            "With a scheduler the workers read the rows, so the data must be files or a Dask "
            "frame. For a table in memory or on standard input, give no scheduler."
        )
    here, paths = Path.cwd(), [Path(name).expanduser() for name in given]
    return [str((here if path.exists() else Path(glob.escape(str(here)))) / path) for path in paths]
