"""One interface to a table, whether it is in memory or in many files."""

import os
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from priorfit._base.checks import suggest
from priorfit._base.errors import InputError
from priorfit._base.progress import track
from priorfit._base.text import list_names
from priorfit.tables.files.columns import Columns, Reader
from priorfit.tables.files.dates import DTYPES
from priorfit.tables.files.frames import FramePart
from priorfit.tables.files.numbers import NumberReader
from priorfit.tables.files.opening import File, expand
from priorfit.tables.files.options import ReadOptions
from priorfit.tables.files.part import BadCell, Chunk, Kind, Part

__all__ = ["Kind", "ReadOptions", "Table", "open_table"]

MOST_THREADS = 4
MOST_NOTES = 20
_DTYPES = {"number": pl.Float64(), "text": pl.String(), "boolean": pl.Boolean(), **DTYPES}

_Job = Callable[[], tuple[pl.DataFrame, float]]


def open_table(data: Any, options: ReadOptions | None = None) -> "Table":
    """A data frame, a dict of columns, or files: a path, a glob, ``"-"`` or a list of those."""
    if isinstance(data, Table):
        return data
    _refuse_fork()
    if not isinstance(options, ReadOptions | None):
        raise InputError(f"reading is {options!r}, but must be a ReadOptions.")
    options = options or ReadOptions()
    given = data if isinstance(data, list | tuple) else [data]
    if not given:
        raise InputError("The list of files is empty.")
    if not all(isinstance(item, str | os.PathLike) for item in given):
        return Table([partial(FramePart, data, "the table", options)], [])
    paths = expand(given)
    return Table([partial(File(path).open, options) for path in paths], paths)


@cache
def _first_process() -> int:
    return os.getpid()


def _refuse_fork() -> None:
    """polars' threads do not survive a fork, and the child would wait on them for ever."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "Tables cannot be read in a process forked from one that has already read a table. "
            "Use threads, joblib, or multiprocessing.get_context('spawn')."
        )


class Table:
    """Rows that can be read many times, in batches, with one kind of value in each column.

    Numbers are Float64 and text is String, or Enum for a categorical column in memory. A missing
    value is null, never NaN. Only the columns asked for are read or can cause an error.
    """

    def __init__(
        self,
        openers: Sequence[Callable[[], Part]],
        paths: list[Path],
        kinds: Mapping[str, Kind] | None = None,
    ) -> None:
        self._openers, self.paths, self._kinds = openers, paths, dict(kinds or {})

    @cached_property
    def _first(self) -> Columns:
        part = self._openers[0]()
        _require(part, part.options.text)
        self._kinds |= dict.fromkeys(part.options.text, "text")
        return Columns(part)

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self._first.part.columns))

    @cached_property
    def name(self) -> str:
        return self._first.part.name + (" and the other files" if len(self._openers) > 1 else "")

    @property
    def notes(self) -> list[str]:
        """What was decided about the files, as sentences. Complete once a pass has ended."""
        notes = list(self._first.part.notes)
        more = len(notes) - MOST_NOTES
        return notes if more <= 1 else [*notes[:MOST_NOTES], f"And {more:,} more such notes."]

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that no column has, or that several have."""
        _require(self._first.part, names)

    def kinds(self, columns: Sequence[str] | None = None) -> dict[str, Kind]:
        """Each column's kind, judged from its first values. One with none counts as text."""
        names = self._names(columns)
        pending = [name for name in names if name not in self._kinds]
        for part in self._parts() if pending else ():
            part.sample(pending)
            self._kinds |= {name: kind for name in pending if (kind := part.kind(name))}
            if not (pending := [name for name in pending if name not in self._kinds]):
                break
        return {name: self._kinds.setdefault(name, "text") for name in names}

    def with_gap_marks(self, names: Sequence[str]) -> list[str]:
        """Those of these columns of text in which NA and its like mean missing.

        ``batches`` leaves such marks in, so that a fit can judge later files as it did its first.
        """
        self.require(names)
        self._first.sample(names)
        return list(filter(self._first.marks_gaps, names))

    def batches(
        self,
        columns: Sequence[str] | None = None,
        *,
        text: Collection[str] = (),
        numbers: Collection[str] = (),
    ) -> Iterator[pl.DataFrame]:
        """The rows in order, in frames that are never empty and are parsed ahead on threads.

        The columns in ``text`` and ``numbers`` are read as such, whatever they look like.
        """
        jobs = self._jobs(self._kinds_wanted(columns, text, numbers))
        with track(f"Reading {self.name}", len(self._openers)) as advance:
            for frame, share in _run_ahead(jobs):
                advance(share)
                if frame.height:
                    yield frame

    def read(
        self,
        columns: Sequence[str] | None = None,
        *,
        text: Collection[str] = (),
        numbers: Collection[str] = (),
    ) -> pl.DataFrame:
        """All the batches as one frame."""
        if frames := list(self.batches(columns, text=text, numbers=numbers)):
            return pl.concat(frames)
        kinds = self._kinds_wanted(columns, text, numbers)
        return pl.DataFrame(schema={name: _DTYPES[kind] for name, kind in kinds.items()})

    def place(self, row: int) -> str:
        """Where a row, counted from 0 over all batches, stands. It reads the files again."""
        for columns in self._parts():
            for chunk in columns.part.chunks(self.columns[:1], {}):
                height = len(chunk.load()[0])
                if row < height:
                    return chunk.place(int(row))
                row -= height
        return self.name

    def _names(self, columns: Sequence[str] | None) -> list[str]:
        names = self.columns if columns is None else list(dict.fromkeys(columns))
        self.require(names)
        return names

    def _kinds_wanted(
        self, columns: Sequence[str] | None, text: Collection[str], numbers: Collection[str]
    ) -> dict[str, Kind]:
        names = self._names(columns)
        if not names:  # the rows can still be counted
            names = text = self.columns[:1]
        demanded: dict[str, Kind] = dict.fromkeys(numbers, "number")
        demanded |= dict.fromkeys(text, "text")
        kinds = self.kinds([name for name in names if name not in demanded]) | demanded
        return {name: kinds[name] for name in names}

    def _parts(self) -> Iterator[Columns]:
        """Later files are opened in turn and let go, so that memory does not grow with them."""
        yield self._first
        first = self._first.part
        for opener in self._openers[1:]:
            part = opener()
            _require_same_columns(part, first)
            first.notes |= part.notes
            part.notes = first.notes
            yield Columns(part)

    def _jobs(self, kinds: Mapping[str, Kind]) -> Iterator[_Job]:
        for columns in self._parts() if kinds else ():
            _require(columns.part, kinds)
            readers = columns.readers(kinds)
            plain = {
                name: reader.expected_decimal
                for name, reader in readers.items()
                if isinstance(reader, NumberReader) and reader.is_plain
            }
            for chunk in columns.part.chunks(list(kinds), plain):
                yield partial(_read_chunk, chunk, readers)


def _require(part: Part, names: Iterable[str]) -> None:
    counts = Counter(part.columns)
    for name in names:
        if counts[name] > 1:
            raise InputError(
                f"{counts[name]} columns of {part.name} are named {name!r}. Rename them."
            )
        if not counts[name]:
            listing = f" Its columns are {list_names(part.columns) or 'none'}.{part.header_hint}"
            raise InputError(
                f"There is no column {name!r} in {part.name}.{suggest(name, counts) or listing}"
            )


def _require_same_columns(part: Part, first: Part) -> None:
    found, wanted = set(part.columns), set(first.columns)
    differences = {"lacks": sorted(wanted - found), "adds": sorted(found - wanted)}
    if told := [f"{verb} {list_names(names)}" for verb, names in differences.items() if names]:
        raise InputError(
            f"The header of {part.name} differs from that of {first.name}: it {' and '.join(told)}."
        )


def _read_chunk(chunk: Chunk, readers: Mapping[str, Reader]) -> tuple[pl.DataFrame, float]:
    columns = {}
    for (name, reader), cells in zip(readers.items(), chunk.load(), strict=True):
        try:
            columns[name] = reader(cells.alias(""))  # as in `cells_of`
        except BadCell as fault:
            value = str(cells[fault.row]).strip()[:60]
            raise InputError(
                f"{chunk.place(fault.row)}: column {name!r} has {value!r}, {fault.problem}"
            ) from None
    return pl.DataFrame(columns), chunk.share


def _run_ahead(jobs: Iterator[_Job]) -> Iterator[tuple[pl.DataFrame, float]]:
    """The jobs' results in order, with a few always under way."""
    first = list(islice(jobs, 2))
    if len(first) < 2:
        yield from (job() for job in first)
        return
    threads = min(MOST_THREADS, pl.thread_pool_size())
    with ThreadPoolExecutor(threads, "priorfit-read") as pool:
        running: deque[Future[tuple[pl.DataFrame, float]]] = deque()
        for job in chain(first, jobs):
            running.append(pool.submit(job))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
