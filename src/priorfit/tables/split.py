"""A table whose rows stay with Dask's workers. Functions go to its pieces, and results return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple, NoReturn, TypeVar

from priorfit._base.cluster import add_up, needs_one_process, task
from priorfit.tables.files.part import Chunk, Part
from priorfit.tables.source import Kind, ReadOptions, Table

Result = TypeVar("Result")
Noted = tuple[Any, list[str]]


class Header(NamedTuple):
    """What the client knows of the table, and what every piece must agree with."""

    name: str
    options: ReadOptions
    columns: list[str]
    hint: str
    kinds: dict[str, Kind]


class _HeaderPart(Part):
    def __init__(self, header: Header) -> None:
        super().__init__(header.name, header.options)
        self.columns, self.header_hint = header.columns, header.hint

    def chunks(self, names: Sequence[str], plain: Mapping[str, str | None]) -> Iterator[Chunk]:
        return iter(())


class HeadedTable(Table):
    """Some of a table's parts, checked and read as they would be in the whole."""

    def __init__(self, header: Header, name: str, *openers: Callable[[], Part]) -> None:
        super().__init__([partial(_HeaderPart, header), *openers], [], header.kinds)
        self.name = name

    def shown_kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        """The kinds of those columns that have a value in the last part."""
        *_, columns = self._parts()
        columns.sample(names)
        return {name: kind for name in names if (kind := columns.kind(name))}


class Piece(NamedTuple):
    """How a worker gets some of the rows: ``open(*inputs)``, where the inputs are Dask's tasks."""

    open: Callable[..., HeadedTable]
    inputs: Sequence[Any] = ()


class SplitTable(HeadedTable, ABC):
    """It knows its columns, but gives no batches."""

    def __init__(self, header: Header, name: str, scheduler: Any) -> None:
        super().__init__(header, name)
        self.header, self.scheduler = header._replace(kinds=self._kinds), scheduler

    @abstractmethod
    def pieces(self, columns: Sequence[str]) -> list[Piece]:
        """At least one, in the order of the rows. They may lack any other columns."""

    @abstractmethod
    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        """``function``, on a worker, of a table that begins with at least so many of the rows."""

    def batches(self, *_: Any, **__: Any) -> NoReturn:
        raise needs_one_process("it needs the rows themselves")

    def kinds(self, columns: Sequence[str] | None = None) -> dict[str, Kind]:
        """The first piece usually settles them all. The others are asked only for the rest."""
        names = self._names(columns)
        for span in (slice(1), slice(1, None)):
            pending = [name for name in names if name not in self._kinds]
            if pending and (pieces := self.pieces(pending)[span]):
                shown = partial(HeadedTable.shown_kinds, names=pending)
                self._kinds |= self._reduce(shown, _first_said, pieces, None)
        return {name: self._kinds.setdefault(name, "text") for name in names}

    def reduce(
        self,
        function: Callable[..., Result],
        add: Callable[[Result, Result], Result],
        columns: Sequence[str],
        each: Iterable[Any] | None = None,
    ) -> Result:
        """The sum in order of ``function(piece)``, or of ``function(piece, its item of each)``."""
        return self._reduce(function, add, self.pieces(columns), each)

    def _reduce(
        self,
        function: Callable[..., Result],
        add: Callable[[Result, Result], Result],
        pieces: Sequence[Piece],
        each: Iterable[Any] | None,
    ) -> Result:
        extras = repeat(()) if each is None else ((item,) for item in each)
        tasks = [
            task(partial(_read_piece, function, extra, piece.open), "read", *piece.inputs)
            for piece, extra in zip(pieces, extras, strict=False)
        ]
        total, notes = add_up(tasks, partial(_add_with_notes, add), self.scheduler)
        self._first.part.notes |= dict.fromkeys(notes)
        return total


def on_head(table: Table, function: Callable[[Table], Result], rows: int) -> Result:
    """``function`` of a table, for a function that reads no more than its first ``rows``."""
    return table.on_head(function, rows) if isinstance(table, SplitTable) else function(table)


def over_parts(
    table: Table,
    function: Callable[[Table], Result],
    add: Callable[[Result, Result], Result],
    columns: Sequence[str],
) -> Result:
    """``function`` of a table, for a function of these columns whose results on parts add."""
    if isinstance(table, SplitTable):
        return table.reduce(function, add, columns)
    return function(table)


def _first_said(first: dict[str, Kind], second: dict[str, Kind]) -> dict[str, Kind]:
    return second | first


def _read_piece(
    function: Callable[..., Any], extra: tuple[Any, ...], open: Callable[..., Table], *inputs: Any
) -> Noted:
    piece = open(*inputs)
    return function(piece, *extra), piece.notes


def _add_with_notes(add: Callable[[Any, Any], Any], first: Noted, second: Noted) -> Noted:
    return add(first[0], second[0]), list(dict.fromkeys([*first[1], *second[1]]))
