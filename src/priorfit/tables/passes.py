"""Passes over a table in bounded memory: tallying its batches on threads, or coding them all."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice

import numpy as np
import polars as pl
from scipy import sparse

from priorfit._base.errors import InputError
from priorfit._base.threads import parallel_map, thread_count
from priorfit.regression.model import Model
from priorfit.regression.row_summary import LARGEST_SIDE
from priorfit.regression.rows import Rows
from priorfit.tables.coded_rows import CodedRows, RowError
from priorfit.tables.design import Design, TooWide
from priorfit.tables.layout import Layout
from priorfit.tables.source import Table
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
    running = partial(_running_tallies, table, design, model, earlier)
    with _placing_errors(table, earlier.end.read):
        if design.row_width <= NARROW:
            with suppress(TooWide):
                return _last(running(0, widest=NARROW))
        for census in running(0, summarize=False):
            _check_width(census, design, model)
        if model.needs_rows(census.n_rows, len(census.keys)):
            return census
        return _last(running(len(census.keys)))


def _last(tallies: Iterable[Tally]) -> Tally:
    return deque(tallies, maxlen=1)[0]


def _running_tallies(
    table: Table,
    design: Design,
    model: Model,
    total: Tally,
    width: int,
    *,
    summarize: bool = True,
    widest: int = MOST_COEFFICIENTS,
) -> Iterator[Tally]:
    """The total before any row and after each chunk. Threads do not change the order of adding."""

    def tally_chunk(chunk: tuple[pl.DataFrame, Start]) -> Tally:
        return tally_batch(*chunk, design, model.folds, summarize=summarize, widest=widest)

    # Merging two summaries costs as much as summarising some tens of rows for each column.
    rows = max(CHUNK_CELLS // design.row_width, 2 * design.row_width)
    rows = max(rows, min(200 * width, MOST_CHUNK_CELLS // design.row_width))
    chunks = _numbered(rechunk(design.batches(table), rows), design, total.end)
    yield total
    while group := list(islice(chunks, 1 if width else thread_count())):
        for tally in parallel_map(tally_chunk, group):
            total += tally
            if len(total.keys) > widest:
                raise design.too_wide(_widths(total), widest)
            yield total


def _check_width(tally: Tally, design: Design, model: Model) -> None:
    # Only the lasso can do without a square matrix.
    if min(tally.n_rows, len(tally.keys)) > LARGEST_SIDE and model.name != "lasso":
        raise design.too_wide(_widths(tally), LARGEST_SIDE)


def _widths(tally: Tally) -> Counter[int]:
    return Counter(key.term for key in tally.keys)


def rechunk(batches: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """The same rows in frames of this height, but for the last."""
    held: list[pl.DataFrame] = []
    height = 0
    for batch in batches:
        while height + batch.height >= rows:
            taken = rows - height
            yield _joined([*held, batch.head(taken)])
            held, height, batch = [], 0, batch.slice(taken)
        if batch.height:
            held, height = [*held, batch], height + batch.height
    if held:
        yield _joined(held)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed")


def _numbered(
    chunks: Iterable[pl.DataFrame], design: Design, start: Start
) -> Iterator[tuple[pl.DataFrame, Start]]:
    for chunk in chunks:
        yield chunk, start
        usable = design.usable(chunk)
        used = chunk.height if usable is None else int(usable.sum())
        start = Start(start.read + chunk.height, start.used + used)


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
