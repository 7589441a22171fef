"""A table with one row a group, read in batches: once to fit the prior, and again to shrink."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.cli.counts import are_events, are_trials, checked
from priorfit.conjugate import Beta, Gamma
from priorfit.tables.source import Table

ADDED_COLUMNS = ("raw", "estimate", "low", "high")
MOST_DRAWN = 5000


class Groups:
    def __init__(self, table: Table, family: type[Beta | Gamma], count: str, total: str) -> None:
        if count == total:
            raise InputError(f"Both columns are {count!r}. Name two different ones.")
        self.table, self.family, self.columns = table, family, (count, total)
        self.rows = self.rows_left_out = 0
        rules = are_trials(count, total) if family is Beta else are_events(count, total)
        tallies = family._tally(np.empty(0), np.empty(0))
        for batch in checked(table, table.batches(self.columns, numbers=self.columns), rules):
            complete = batch.drop_nulls()
            self.rows += complete.height
            self.rows_left_out += batch.height - complete.height
            more = family._tally(*self._counts(complete))
            tallies = tuple(old + new for old, new in zip(tallies, more, strict=True))
        self.prior = family._fit_tallies(*tallies)
        # The fit reaches its cap, the weight of all the data, only if the groups do not differ.
        prior = self.prior
        weight = prior.a + prior.b if isinstance(prior, Beta) else prior.rate
        self.pooled = weight > (1 - 1e-9) * tallies[2 if family is Beta else 1].total

    def posterior(self, counts: FloatArray, totals: FloatArray) -> Beta | Gamma:
        if isinstance(self.prior, Beta):
            return self.prior.update(successes=counts, trials=totals)
        return self.prior.update(events=counts, exposure=totals)

    def shrunk(self, level: float) -> Iterator[pl.DataFrame]:
        """Every row, with its other columns as they were written and the results added."""
        names = ADDED_COLUMNS
        while not set(names).isdisjoint(self.table.columns):
            names = tuple(f"rate_{name}" for name in names)  # type: ignore[assignment]
        whole = self.columns if self.family is Beta else self.columns[:1]
        for batch in self.table.batches(text=self._labels, numbers=self.columns):
            counts, totals = self._counts(batch)
            missing = np.isnan(counts + totals)
            posterior = self.posterior(np.where(missing, 0, counts), np.where(missing, 0, totals))
            raw = counts / np.where(totals > 0, totals, np.nan)
            results = np.where(missing, np.nan, [raw, posterior.mean(), *posterior.interval(level)])
            added = (
                pl.Series(*column, nan_to_null=True) for column in zip(names, results, strict=True)
            )
            yield batch.with_columns(*(batch[name].cast(pl.Int64) for name in whole), *added)

    def sample(self) -> tuple[list[str], FloatArray, FloatArray]:
        """The names, counts and totals of all the groups, or of evenly spaced ones if many."""
        stride, rows, parts = 1 + (self.rows - 1) // MOST_DRAWN, 0, []
        label = self._labels[:1]
        for batch in self.table.batches([*self.columns, *label], text=label, numbers=self.columns):
            numbers = pl.format("row {}", pl.int_range(rows + 1, rows + 1 + pl.len()))
            named = pl.coalesce(*(batch[name] for name in label), numbers)
            part = batch.select(
                name=named, count=batch[self.columns[0]], total=batch[self.columns[1]]
            )
            parts.append(part.drop_nulls().gather_every(stride, -rows % stride))
            rows += batch.height
        drawn: Any = pl.concat(parts)
        return drawn["name"].to_list(), drawn["count"].to_numpy(), drawn["total"].to_numpy()

    @property
    def _labels(self) -> list[str]:
        return [name for name in self.table.columns if name not in self.columns]

    def _counts(self, batch: pl.DataFrame) -> tuple[FloatArray, FloatArray]:
        return batch[self.columns[0]].to_numpy(), batch[self.columns[1]].to_numpy()
