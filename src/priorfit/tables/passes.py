"""Passes over a table in bounded memory: tallying its batches on threads, or coding them all."""

import operator
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import accumulate, islice

import numpy as np
import polars as pl
from scipy import sparse

from priorfit._base.cluster import needs_one_process
from priorfit._base.errors import InputError
from priorfit._base.threads import parallel_map, serial_blas, thread_count
from priorfit.regression.model import Model
from priorfit.regression.row_summary import LARGEST_SIDE
from priorfit.regression.rows import Rows
from priorfit.tables.coded_rows import CodedRows, RowError
from priorfit.tables.design import Design, TooWide
from priorfit.tables.formula import categorical
from priorfit.tables.layout import Layout
from priorfit.tables.source import Table
from priorfit.tables.split import SplitTable
from priorfit.tables.tally import (
    MOST_COEFFICIENTS,
    Start,
    Tally,
    split_usable,
    tally_batch,
)

CHUNK_CELLS = 2_000_000
MOST_CHUNK_CELLS = 16_000_000
# Past this many columns a summary is dear enough to count the levels before making it.
NARROW = 1_000


def tally_table(table: Table, design: Design, model: Model, earlier: Tally) -> Tally:
    """``earlier`` plus the table's rows. It has no summaries if they would be wide and useless."""
    if isinstance(table, SplitTable) and (reason := model.needs_rows(0, 0)):
        raise needs_one_process(reason)
    if design.row_width <= NARROW:
        with suppress(TooWide):
            return _Pass(design, model, widest=NARROW).over(table, earlier)
    elif not (any(map(categorical, design.terms)) or model.needs_rows(1, design.row_width)):
        return _Pass(design, model, width=design.row_width).over(table, earlier)
    census = _Pass(design, model, summarize=False).over(table, earlier)
    if model.needs_rows(census.n_rows, len(census.keys)):
        return census
    return _Pass(design, model, width=len(census.keys)).over(table, earlier)


@dataclass(frozen=True)
class _Pass:
    """One reading of the rows. Neither threads nor workers change the order of adding."""

    design: Design
    model: Model
    width: int = 0  # the number of coded columns, where a census has counted them
    summarize: bool = True
    widest: int = MOST_COEFFICIENTS

    def over(self, table: Table, earlier: Tally) -> Tally:
        if not isinstance(table, SplitTable):
            return self._extend(earlier, table, earlier.end)
        pieces, starts = table.pieces(list(self.design.kinds)), None
        if self.summarize and self.model.folds:  # a row's fold follows from its number
            counts = table.reduce(self._count_part, operator.add, pieces)
            starts = accumulate(counts, initial=earlier.n_rows)
        return self._add(earlier, table.reduce(self._tally_part, self._add, pieces, starts))

    def _count_part(self, part: Table) -> list[int]:
        batches = self.design.batches(part, self.design.essential)
        return [sum(_count_usable(batch, self.design) for batch in batches)]

    def _tally_part(self, part: Table, used_before: int = 0) -> Tally:
        """Without the sample, as no row may leave a worker."""
        return replace(self._extend(Tally(), part, Start(0, used_before)), sample=None)

    def _extend(self, total: Tally, table: Table, start: Start) -> Tally:
        design = self.design
        # Merging two summaries costs as much as summarising some tens of rows for each column.
        rows = max(CHUNK_CELLS // design.row_width, 2 * design.row_width)
        rows = max(rows, min(200 * self.width, MOST_CHUNK_CELLS // design.row_width))
        chunks = _numbered(rechunk(design.batches(table), rows), design, start)
        # BLAS's idle threads spin against polars', which only a wide summary makes up for.
        with _placing_errors(table, start.read), nullcontext() if self.width else serial_blas():
            while group := list(islice(chunks, 1 if self.width else thread_count())):
                for tally in parallel_map(self._tally_chunk, group):
                    total = self._add(total, tally)
                group.clear()  # before the next is read
        return total

    def _tally_chunk(self, chunk: tuple[pl.DataFrame, Start]) -> Tally:
        folds = self.model.folds
        return tally_batch(*chunk, self.design, folds, summarize=self.summarize, widest=self.widest)

    def _add(self, first: Tally, second: Tally) -> Tally:
        total = first + second
        if len(total.keys) > self.widest:
            raise self.design.too_wide(_widths(total), self.widest)
        _check_width(total, self.design, self.model)
        return total


def _check_width(tally: Tally, design: Design, model: Model) -> None:
    # Only the lasso can do without a square matrix.
    if min(tally.n_rows, len(tally.keys)) > LARGEST_SIDE and model.name != "lasso":
        raise design.too_wide(_widths(tally), LARGEST_SIDE)


def _widths(tally: Tally) -> Counter[int]:
    return Counter(key.term for key in tally.keys)


def rechunk(batches: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """The same rows in frames of about this height. A batch that is near it is not copied."""
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(batch)
        height = sum(frame.height for frame in held)
        if 2 * height >= rows:
            yield from _joined(held).iter_slices(-(-height // max(1, round(height / rows))))
            held = []
    if held:
        yield _joined(held)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed")


def _numbered(
    chunks: Iterable[pl.DataFrame], design: Design, start: Start
) -> Iterator[tuple[pl.DataFrame, Start]]:
    for chunk in chunks:
        yield chunk, start
        start = Start(start.read + chunk.height, start.used + _count_usable(chunk, design))


def _count_usable(batch: pl.DataFrame, design: Design) -> int:
    usable = design.usable(batch)
    return batch.height if usable is None else int(usable.sum())


@contextmanager
def _placing_errors(table: Table, earlier_rows: int) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise InputError(f"{table.place(error.row - earlier_rows)}: {error.reason}") from None


def collect_rows(batches: Iterable[pl.DataFrame], layout: Layout) -> Rows:
    """Every usable row in the fit's columns, for a model that cannot work from a summary."""
    pieces = []
    for batch in rechunk(batches, max(1, MOST_CHUNK_CELLS // layout.design.row_width)):
        used, numbers, _ = split_usable(batch, layout.design, 0)
        if used.height:
            coded = CodedRows.of(layout.design, used, numbers)
            rows = coded.rows()
            pieces.append((rows.X @ layout.transfer(coded.keys), rows.y, rows.counts, rows.row_sd))
    matrices, *per_row = zip(*pieces, strict=True)
    if any(map(sparse.issparse, matrices)):
        X = sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], "csr")
        X.sort_indices()
    else:
        X = matrices[0] if len(matrices) == 1 else np.concatenate(matrices)
    y, counts, row_sd = (None if each[0] is None else np.concatenate(each) for each in per_row)
    return Rows(X, np.asarray(y), counts, row_sd, layout.names)
