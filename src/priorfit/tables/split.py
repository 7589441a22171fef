"""A table whose rows stay with Dask's workers. Functions go to its parts, and results come back."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple, NoReturn, TypeVar

from priorfit._base.cluster import add_up, needs_one_process, task
from priorfit.tables.source import Kind, Table

Result = TypeVar("Result")


class Part(NamedTuple):
    """How a worker gets some of the rows: ``open(*inputs)``, where the inputs are Dask's tasks."""

    open: Callable[..., Table]
    inputs: Sequence[Any] = ()


class SplitTable(Table):
    """It knows its columns and their kinds, but gives no batches."""

    def __init__(self, name: str, kinds: dict[str, Kind], scheduler: Any) -> None:
        self.name, self.columns, self.paths, self.notes = name, list(kinds), [], []
        self._kinds, self.scheduler = kinds, scheduler

    def kinds(self, columns: Sequence[str] | None = None) -> dict[str, Kind]:
        self.require(columns or ())
        return {name: self._kinds[name] for name in (self.columns if columns is None else columns)}

    def batches(self, *_: Any, **__: Any) -> NoReturn:
        raise needs_one_process("it needs the rows themselves")

    @abstractmethod
    def split(self, columns: Sequence[str]) -> list[Part]:
        """At least one part, in the order of the rows. They may lack any other columns."""

    @abstractmethod
    def on_head(self, function: Callable[[Table], Result], rows: int) -> Result:
        """``function``, on a worker, of a table that begins with at least so many of the rows."""

    def reduce(
        self,
        function: Callable[..., Result],
        add: Callable[[Result, Result], Result],
        columns: Sequence[str],
        each: Iterable[Any] | None = None,
    ) -> Result:
        """The sum in order of ``function(part)``, or of ``function(part, its item of each)``."""
        extras = repeat(()) if each is None else ((item,) for item in each)
        tasks = [
            task(partial(_read_part, function, extra, part.open), "read", *part.inputs)
            for part, extra in zip(self.split(columns), extras, strict=False)
        ]
        total, notes = add_up(tasks, partial(_add_with_notes, add), self.scheduler)
        self.notes = list(dict.fromkeys([*self.notes, *notes]))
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


Noted = tuple[Any, list[str]]


def _read_part(
    function: Callable[..., Any], extra: tuple[Any, ...], open: Callable[..., Table], *inputs: Any
) -> Noted:
    part = open(*inputs)
    return function(part, *extra), part.notes


def _add_with_notes(add: Callable[[Any, Any], Any], first: Noted, second: Noted) -> Noted:
    return add(first[0], second[0]), list(dict.fromkeys([*first[1], *second[1]]))
