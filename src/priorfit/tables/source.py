"""One interface to a table, whether it is in memory or in many files."""

import os
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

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
from priorfit.tables.files.options import ReadOptions, setting
from priorfit.tables.files.part import BadCell, Chunk, Kind, Part
from priorfit.tables.files.units import Units

__all__ = ["Kind", "ReadOptions", "Table", "open_table"]

MOST_THREADS = 4
MOST_NOTES = 20
_DTYPES = {"number": pl.Float64(), "text": pl.String(), "boolean": pl.Boolean(), **DTYPES}

_Job = Callable[[], tuple[pl.DataFrame, float]]


def open_table(data: Any, options: ReadOptions | None = None) -> "Table":
    """A data frame, a dict of columns, or files: a path, a glob, ``"-"`` or a list of those."""
    if isinstance(data, Table):
        return data
    if not isinstance(options, ReadOptions | None):
        raise InputError(f"reading is {options!r}, but must be a ReadOptions.")
    options = options or ReadOptions()
    given = data if isinstance(data, list | tuple) else [data]
    if not given:
        raise InputError("The list of files is empty.")
    if not all(isinstance(item, str | os.PathLike) for item in given):
        return Table([partial(FramePart, data, "the table", options)])
    paths = expand(given)
    return Table([partial(File(path).open, options) for path in paths], paths)


class Header(NamedTuple):
    """What a table's first part says of its columns, and every other part must agree with."""

    name: str
    options: ReadOptions
    columns: list[str]
    hint: str

    @classmethod
    def of(cls, part: Part) -> "Header":
        header = cls(part.name, part.options, part.columns, part.header_hint)
        header.require(part.options.text)
        return header

    def require(self, names: Iterable[str]) -> None:
        counts = Counter(self.columns)
        for name in names:
            if counts[name] > 1:
                raise InputError(
                    f"{counts[name]} columns of {self.name} are named {name!r}. Rename them."
                )
            if not counts[name]:
                listing = f" Its columns are {list_names(self.columns) or 'none'}.{self.hint}"
                raise InputError(
                    f"There is no column {name!r} in {self.name}.{suggest(name, counts) or listing}"
                )

    def require_same_columns(self, part: Part) -> None:
        found, wanted = set(part.columns), set(self.columns)
        differences = {"lacks": sorted(wanted - found), "adds": sorted(found - wanted)}
        if told := [f"{verb} {list_names(names)}" for verb, names in differences.items() if names]:
            raise InputError(
                f"The header of {part.name} differs from that of {self.name}: it "
                f"{' and '.join(told)}."
            )


class Table:
    """Rows that can be read many times, in batches, with one kind of value in each column.

    Numbers are Float64 and text is String, or Enum for a categorical column in memory. A missing
    value is null, never NaN. Only the columns asked for are read or can cause an error.
    """

    def __init__(
        self,
        openers: Sequence[Callable[[], Part]],
        paths: Sequence[Path] = (),
        header: Header | None = None,
        kinds: Mapping[str, Kind] | None = None,
    ) -> None:
        """Some of a larger table's parts are read as in the whole, given its header and kinds."""
        self.paths, self.known_kinds = list(paths), dict(kinds or {})
        self.noted: dict[str, None] = {}  # a set that keeps its order
        self.units = Units()
        self._openers, self._header = openers, header

    @cached_property
    def header(self) -> Header:
        return self._header or Header.of(self._first.part)

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.header.columns))

    @cached_property
    def name(self) -> str:
        return self.header.name + " and the other files" * (len(self.paths) > 1)

    @property
    def notes(self) -> list[str]:
        """What was decided about the files, as sentences. Complete once a pass has ended."""
        notes = list(self.noted)
        more = len(notes) - MOST_NOTES
        return notes if more <= 1 else [*notes[:MOST_NOTES], f"And {more:,} more such notes."]

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that no column has, or that several have."""
        self.header.require(names)

    def kinds(self, columns: Sequence[str] | None = None) -> dict[str, Kind]:
        """Each column's kind, judged from its first values. One with none counts as text."""
        names, known = self._names(columns), self.known_kinds
        known |= dict.fromkeys(self.header.options.text, "text")
        if pending := [name for name in names if name not in known]:
            known |= self.shown_kinds(pending)
        return {name: known.setdefault(name, "text") for name in names}

    def shown_kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        """The kinds of those columns that have a value."""
        shown: dict[str, Kind] = {}
        for part in self._parts():
            part.sample(names)
            shown |= {name: kind for name in names if (kind := part.kind(name))}
            if not (names := [name for name in names if name not in shown]):
                break
        return shown

    def maybe_empty(self, names: Sequence[str]) -> list[str]:
        """These columns, less those whose first cells are known to hold a value."""
        self._first.sample(names)
        return [name for name in names if not self._first.has_value(name)]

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

    @cached_property
    def _first(self) -> Columns:
        return self._open(self._openers[0], self._header)

    def _parts(self) -> Iterator[Columns]:
        """Later files are opened in turn and let go, so that memory does not grow with them."""
        yield self._first
        for opener in self._openers[1:]:
            yield self._open(opener, self.header)

    def _open(self, opener: Callable[[], Part], header: Header | None) -> Columns:
        part = opener()
        if header:
            header.require_same_columns(part)
        self.noted |= part.notes
        part.notes = self.noted
        return Columns(part)

    def _jobs(self, kinds: Mapping[str, Kind]) -> Iterator[_Job]:
        for columns in self._parts() if kinds else ():
            Header.of(columns.part).require(kinds)
            readers = columns.readers(kinds)
            plain = {}
            for name, reader in readers.items():
                if isinstance(reader, NumberReader):
                    self._require_agreement(columns, name, reader.unit)
                    if reader.is_plain:
                        plain[name] = reader.expected_decimal
            for chunk in columns.part.chunks(list(kinds), plain):
                yield partial(_read_chunk, chunk, readers)

    def _require_agreement(self, columns: Columns, name: str, unit: str) -> None:
        """Refuse a part whose numbers mean something else than the other parts' do."""
        unit = unit or columns.part.units.get(name, "")
        if unit or (columns.part.shows_units and columns.samples[name].cells):
            self.units.settle(name, unit, columns.part.name)
        if self.known_kinds.get(name) == "number" and columns.has_codes(name):
            raise InputError(
                f"Column {name!r} has numbers in {self.header.name}, but digits with leading zeros "
                f"in {columns.part.name}. If they are all labels, give {setting('text', name)}."
            )


def _read_chunk(chunk: Chunk, readers: Mapping[str, Reader]) -> tuple[pl.DataFrame, float]:
    columns = {}
    for (name, reader), cells in zip(readers.items(), chunk.load(), strict=True):
        try:
            columns[name] = reader(cells)
        except BadCell as fault:
            value = str(cells[fault.row]).strip()[:60]
            raise InputError(
                f"{chunk.place(fault.row)}: column {name!r} has {value!r}, {fault.problem}"
            ) from None
    return pl.DataFrame(columns), chunk.share


def _run_ahead(jobs: Iterator[_Job]) -> Iterator[tuple[pl.DataFrame, float]]:
    """The jobs' results in order, with a few under way once more than the first is wanted."""
    yield from (job() for job in islice(jobs, 1))
    threads = min(MOST_THREADS, pl.thread_pool_size())
    with ThreadPoolExecutor(threads, "priorfit-read") as pool:
        running: deque[Future[tuple[pl.DataFrame, float]]] = deque()
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
