"""What a fit keeps of its rows. Batches are tallied alone, anywhere, and their tallies add."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from priorfit._base.types import IntArray
from priorfit.regression.folds import Folds
from priorfit.regression.row_summary import RowSummary
from priorfit.tables.coded_rows import CodedRows
from priorfit.tables.coding import GAP, Coder, Key
from priorfit.tables.design import Design

MOST_COEFFICIENTS = 2_000_000
SAMPLE_ROWS = 5_000
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Start(NamedTuple):
    """How many rows came before a batch."""

    read: int = 0
    used: int = 0  # folds follow these, so that a row left out moves no other to another fold


class Moments(NamedTuple):
    """Of one part of a term, over the rows on which it has a value."""

    size: float
    mean: float
    variance: float

    def merged(self, other: "Moments") -> "Moments":
        size, step = self.size + other.size, other.mean - self.mean
        share = other.size / size
        variance = (1 - share) * (self.variance + share * step * step) + share * other.variance
        return Moments(size, self.mean + share * step, variance)


@dataclass(frozen=True, eq=False)
class Sample:
    """About ``SAMPLE_ROWS`` of the rows used, chosen by their numbers alone. Never saved."""

    rows: pl.DataFrame
    numbers: IntArray

    def thinned(self, n_rows: int) -> "Sample":
        """A copy of the share that suits ``n_rows``. Golden-ratio steps follow no period."""
        tickets = self.numbers.astype(np.uint64) * _GOLDEN
        kept = np.flatnonzero(tickets <= np.uint64(min(2**64 * SAMPLE_ROWS // n_rows, 2**64 - 1)))
        return Sample(self.rows[kept], self.numbers[kept])

    def __add__(self, other: "Sample") -> "Sample":
        frames = [self.rows, other.rows]
        if self.rows.schema != other.rows.schema:
            frames = [frame.cast({pl.Enum: pl.String}) for frame in frames]
        rows = pl.concat(frames, how="vertical_relaxed", rechunk=True)
        return Sample(rows, np.concatenate([self.numbers, other.numbers]))


@dataclass(frozen=True, eq=False)
class Tally:
    """The summaries of some rows over a column for every level met, and the counts beside them."""

    keys: Sequence[Key] = ()
    summaries: Sequence[RowSummary] | None = None  # one a fold; None where only keys were wanted
    # By term and part, for the terms that may need a mean or a shared scale.
    moments: Mapping[tuple[int, int], Moments] = field(default_factory=dict)
    n_rows: int = 0
    n_left_out: int = 0
    missing: Mapping[str, int] = field(default_factory=dict)  # rows left out, by cause
    # Which rows were left out, as a polynomial hash: it shifts when other rows are put in front.
    left_out_mark: int = 0
    sample: Sample | None = None

    @property
    def end(self) -> Start:
        """Where the next batch starts, if these rows were the first."""
        return Start(self.n_rows + self.n_left_out, self.n_rows)

    def __add__(self, other: "Tally") -> "Tally":
        parts = [part for part in (self, other) if part.n_rows]
        keys = list(dict.fromkeys([*self.keys, *other.keys]))
        n_rows = self.n_rows + other.n_rows
        moments = {**self.moments, **other.moments}
        for place in self.moments.keys() & other.moments.keys():
            moments[place] = self.moments[place].merged(other.moments[place])
        shift = pow(int(_GOLDEN), self.end.read, 2**64)
        return Tally(
            keys,
            _add_summaries(parts, keys),
            moments,
            n_rows,
            self.n_left_out + other.n_left_out,
            dict(Counter(self.missing) + Counter(other.missing)),
            (self.left_out_mark + other.left_out_mark * shift) % 2**64,
            _add_samples([part.sample for part in parts], n_rows),
        )


def tally_batch(
    batch: pl.DataFrame,
    start: Start,
    design: Design,
    folds: Folds | None,
    *,
    summarize: bool = True,
    widest: int = MOST_COEFFICIENTS,
) -> Tally:
    """The tally of one batch, as ``design.batches`` gives it. A pure function of its arguments."""
    used, numbers, left_out = split_usable(batch, design, start.read)
    if not used.height:
        return left_out
    coded = CodedRows.of(design, used, numbers)
    widths = {block.term: block.width for block in coded.blocks}
    if sum(widths.values()) > widest:
        raise design.too_wide(widths, widest)
    summaries = None
    if summarize and folds:
        fold_of_row = folds.assign(used.height, start.used)
        parts = (coded.take(np.flatnonzero(fold_of_row == fold)) for fold in range(folds.count))
        summaries = [part.summarize() for part in parts]
    elif summarize:
        summaries = [coded.summarize()]
    end = start.used + used.height
    sample = Sample(used, np.arange(start.used, end)).thinned(end)
    moments = _moments(coded, design, used)
    return left_out + Tally(coded.keys, summaries, moments, used.height, sample=sample)


def split_usable(
    batch: pl.DataFrame, design: Design, first_row: int
) -> tuple[pl.DataFrame, IntArray, Tally]:
    """The rows that a fit uses, their numbers, and the tally of the others."""
    numbers, usable = np.arange(first_row, first_row + batch.height), design.usable(batch)
    if usable is None:
        return batch, numbers, Tally()
    missing = {what: int(rows.sum()) for what, rows in design.lacks(batch).items()}
    hashes = _GOLDEN ** np.flatnonzero(~usable).astype(np.uint64)
    left_out = Tally(n_left_out=len(hashes), missing=missing, left_out_mark=int(hashes.sum()))
    return batch.filter(usable), numbers[usable], left_out


def _moments(
    coded: CodedRows, design: Design, rows: pl.DataFrame
) -> dict[tuple[int, int], Moments]:
    moments, blocks = {}, [block for block in coded.blocks if block.term in design.measured]
    if others := [each for each in design.measured.items() if each[0] >= len(design.terms)]:
        blocks += Coder(design, rows).blocks(others)
    for block in blocks:
        weights = coded.counts
        if GAP in block.parts:
            weights = (1 - block.parts[GAP]) * (1.0 if weights is None else weights)
        size = float(len(coded.y) if weights is None else weights.sum())
        for part in (part for part in block.parts if part >= 0 and size):
            with np.errstate(all="ignore"):  # the summary refuses values that overflow
                mean = np.average(block.parts[part], weights=weights)
                variance = np.average((block.parts[part] - mean) ** 2, weights=weights)
            moments[block.term, part] = Moments(size, float(mean), float(variance))
    return moments


def _add_summaries(parts: Sequence[Tally], keys: Sequence[Key]) -> Sequence[RowSummary] | None:
    if len(parts) < 2:
        return parts[0].summaries if parts else None
    aligned = []
    for part in parts:
        if part.summaries is None:
            return None
        own = {key: column for column, key in enumerate(part.keys)}
        columns = np.array([own.get(key, -1) for key in keys], dtype=np.intp)
        aligned.append([summary.select(columns) for summary in part.summaries])
    return [first + second for first, second in zip(*aligned, strict=True)]


def _add_samples(samples: Sequence[Sample | None], n_rows: int) -> Sample | None:
    """A sample that lacks some rows' share, as after loading a fit, would mislead: drop it."""
    if len(samples) < 2:
        return samples[0] if samples else None
    first, second = samples
    return (first + second).thinned(n_rows) if first and second else None
