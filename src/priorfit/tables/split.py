"""A table whose rows stay with Dask's workers. Functions go to its pieces, and results return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

from priorfit._base.cluster import add_up, needs_one_process, task
from priorfit.tables.files.units import Units
from priorfit.tables.source import Header, Kind, Table

Result = TypeVar("Result")
Noted = tuple[Any, dict[str, None], Units]


class Piece(NamedTuple):
    """How a worker gets some of the rows: ``open(*inputs)``, where the inputs are Dask's tasks."""

    open: Callable[..., Table]
    inputs: Sequence[Any] = ()


class SplitTable(Table, ABC):
    """It knows its columns, but gives no batches."""

    def __init__(self, header: Header, paths: Sequence[Path], scheduler: Any) -> None:
        super().__init__([], paths, header)
        self.scheduler = scheduler

    @abstractmethod
    def pieces(self, columns: Sequence[str]) -> list[Piece]:
        """At least one, in the order of the rows. They may lack any other columns."""

    @abstractmethod
    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        """``function``, on a worker, of a table that begins with at least so many of the rows."""

    def batches(self, *_: Any, **__: Any) -> NoReturn:
        raise needs_one_process("it needs the rows themselves")

    def shown_kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        """The first piece usually settles them all. The others are asked only for the rest."""
        shown: dict[str, Kind] = {}
        for span in (slice(1), slice(1, None)):
            if names and (pieces := self.pieces(names)[span]):
                shown |= self.reduce(partial(Table.shown_kinds, names=names), _first_said, pieces)
                names = [name for name in names if name not in shown]
        return shown

    def reduce(
        self,
        function: Callable[..., Result],
        add: Callable[[Result, Result], Result],
        pieces: Sequence[Piece],
        each: Iterable[Any] | None = None,
    ) -> Result:
        """The sum in order of ``function(piece)``, or of ``function(piece, its item of each)``."""
        extras = repeat(()) if each is None else ((item,) for item in each)
        tasks = [
            task(partial(_read_piece, function, extra, piece.open), "read", *piece.inputs)
            for piece, extra in zip(pieces, extras, strict=False)
        ]
        total, noted, units = add_up(tasks, partial(_add_with_notes, add), self.scheduler)
        self.noted |= noted
        self.units = self.units.merged(units)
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
        return table.reduce(function, add, table.pieces(columns))
    return function(table)


def _first_said(first: dict[str, Kind], second: dict[str, Kind]) -> dict[str, Kind]:
    return second | first


def _read_piece(
    function: Callable[..., Any], extra: tuple[Any, ...], open: Callable[..., Table], *inputs: Any
) -> Noted:
    piece = open(*inputs)
    return function(piece, *extra), piece.noted, piece.units


def _add_with_notes(add: Callable[[Any, Any], Any], first: Noted, second: Noted) -> Noted:
    return add(first[0], second[0]), first[1] | second[1], first[2].merged(second[2])
