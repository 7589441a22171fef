"""Columns of counts, checked so that an error names the file, the line and the value."""

from collections.abc import Iterable, Iterator
from typing import NoReturn

import polars as pl

from priorfit._base.errors import InputError
from priorfit.tables.source import Table

# A column, a condition on it that is false for a bad value, and what the value must be.
Rule = tuple[str, pl.Expr, str]


def named(name: str) -> pl.Expr:
    """The user's column, which ``pl.col`` would take for a pattern if called ``*`` or ``^a$``."""
    return pl.col(f"^{pl.escape_regex(name)}$" if name.startswith(("*", "^")) else name)


def _is_count(name: str) -> Rule:
    column = named(name)
    whole = column.is_between(0, 2.0**53) & (column == column.floor())
    return name, whole, "a count: a whole number, zero or more"


def is_finite(name: str) -> list[Rule]:
    return [(name, named(name).is_finite(), "a finite number")]


def are_trials(successes: str, trials: str) -> list[Rule]:
    within = successes, named(successes) <= named(trials), f"no more than {trials!r}"
    return [_is_count(successes), _is_count(trials), within]


def are_events(events: str, exposure: str | None) -> list[Rule]:
    if exposure is None:
        return [_is_count(events)]
    time = named(exposure)
    return [
        _is_count(events),
        (exposure, time.is_finite() & (time >= 0), "finite and not negative"),
        (events, (time > 0) | (named(events) == 0), f"0 where {exposure!r} is 0"),
    ]


def checked(
    table: Table, batches: Iterable[pl.DataFrame], rules: list[Rule]
) -> Iterator[pl.DataFrame]:
    """The batches of ``table``, until a row breaks a rule. A missing value breaks none."""
    rows_before = 0
    for batch in batches:
        if rules:
            broken = pl.any_horizontal(~holds for _, holds, _ in rules)
            if (rows := batch.select(broken.arg_true().head(1)).to_series()).len():
                _refuse(batch.slice(rows[0], 1), rules, table.place(rows_before + rows[0]))
        rows_before += batch.height
        yield batch


def _refuse(row: pl.DataFrame, rules: list[Rule], place: str) -> NoReturn:
    name, _, expected = next(rule for rule in rules if row.select(rule[1]).item() is False)
    value = row[name].item()
    shown = repr(value) if isinstance(value, str) else f"{value:.15g}"
    raise InputError(f"{place}: {name!r} is {shown}, but must be {expected}.")
