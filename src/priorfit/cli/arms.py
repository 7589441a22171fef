"""The arms of an experiment, summarised from a table a batch at a time."""

import numpy as np
import polars as pl

from priorfit._base.errors import InputError
from priorfit._base.progress import note
from priorfit._base.text import list_names
from priorfit.cli.counts import Rule, are_events, are_trials, checked, is_finite, named
from priorfit.cli.experiment import MOST_ARMS, Experiment, Kind
from priorfit.tables.files.text import without_gap_marks
from priorfit.tables.source import Table

YES, NO = ("1", "true", "yes", "y", "t"), ("0", "false", "no", "n", "f")


def read_experiment(
    table: Table, arm: str, outcome: str, total: str | None, kind: Kind | None, success: str | None
) -> Experiment:
    """``total`` names the trials or the exposure. Without a ``kind``, the outcomes decide it."""
    columns = [arm, outcome, *filter(None, [total])]
    if len(set(columns)) < len(columns):
        raise InputError(f"The columns are {list_names(columns)}, but must all be different.")
    in_words = success is not None or (total is None and table.kinds([outcome])[outcome] == "text")
    value, rules = (
        _from_words(outcome, success) if in_words else _from_numbers(outcome, total, kind)
    )
    text = columns[: 1 + in_words]
    marked = table.with_gap_marks(text)
    batches = (
        without_gap_marks(batch, marked)
        for batch in table.batches(columns, text=text, numbers=columns[len(text) :])
    )
    size = named(total) if total else pl.lit(1.0)
    summary, rows = None, 0
    for batch in checked(table, batches, rules):
        rows += batch.height
        part = _summarise(batch.select(arm=named(arm), value=value, size=size))
        summary = part if summary is None else _merge(pl.concat([summary, part]))
        if summary.height > MOST_ARMS:
            raise InputError(f"{arm!r} has more than {MOST_ARMS} arms. Is it the right column?")
    if summary is None or summary.height < 2:
        raise InputError(f"{table.name} needs two or more arms in {arm!r} to compare.")

    summary = summary.sort("arm")
    if success is not None and not summary["sum"].sum():
        raise InputError(f"{outcome!r} is never {success!r}. Check the spelling of --success.")
    left_out = rows - int(summary["rows"].sum())
    if left_out:
        note(f"Rows left out for a missing value: {left_out:,}.")
    sums, sizes, squares = (summary[name].to_numpy() for name in ("sum", "size", "squares"))
    kind = kind or (Kind.RATE if summary["binary"].all() else Kind.MEAN)
    return Experiment(
        kind, summary["arm"].to_list(), sums, sizes, np.sqrt(squares), outcome, left_out
    )


def _from_words(outcome: str, success: str | None) -> tuple[pl.Expr, list[Rule]]:
    words = named(outcome).str.to_lowercase()
    if success is not None:
        return (words == success.strip().lower()).cast(pl.Float64), []
    expected = "a number, or yes or no. For other words, name the good one with --success"
    return words.is_in(YES).cast(pl.Float64), [(outcome, words.is_in(YES + NO), expected)]


def _from_numbers(outcome: str, total: str | None, kind: Kind | None) -> tuple[pl.Expr, list[Rule]]:
    value = named(outcome)
    if kind is Kind.EVENTS:
        return value, are_events(outcome, total)
    if total:
        return value, are_trials(outcome, total)
    if kind is Kind.RATE:
        return value, [(outcome, value.is_in([0.0, 1.0]), "0 or 1, unless --trials is given")]
    return value, is_finite(outcome)


def _summarise(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row as a summary of its own, merged. An arm with only missing outcomes is kept."""
    value, size = pl.col("value"), pl.col("size")
    complete = value.is_not_null() & size.is_not_null()
    singles = rows.drop_nulls("arm").select(
        "arm",
        rows=complete.cast(pl.Int64),
        sum=pl.when(complete).then(value).otherwise(0.0),
        size=pl.when(complete).then(size).otherwise(0.0),
        squares=pl.lit(0.0),
        binary=((value == 0) | (value == 1)).fill_null(True),
    )
    return _merge(singles)


def _merge(summaries: pl.DataFrame) -> pl.DataFrame:
    rows, total = pl.col("rows"), pl.col("sum")
    # Squares are taken about each arm's mean, so an offset in the outcome costs no digits.
    between = (rows * (total / rows - total.sum() / rows.sum()) ** 2).fill_nan(0.0)
    return summaries.group_by("arm").agg(
        pl.col("rows", "sum", "size").sum(),
        (pl.col("squares") + between).sum(),
        pl.col("binary").all(),
    )
