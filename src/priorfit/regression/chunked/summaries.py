"""The summaries of a Dask array: one task for each chunk of rows, and a tree that adds them."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from priorfit._base.checks import as_floats
from priorfit._base.cluster import add_up, is_dask, needs_one_process, task
from priorfit._base.errors import InputError
from priorfit.regression.chunked.arrays import (
    aligned,
    as_chunked_matrix,
    is_counted,
    placing_errors,
    side_by_side,
)
from priorfit.regression.model import Model
from priorfit.regression.row_summary import LARGEST_SIDE, RowSummary, check_size
from priorfit.regression.rows import check_rows

Summaries = list[RowSummary]  # one a fold; none for a chunk without rows


def summarize_chunks(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any,
    row_sd: Any,
    *,
    may_be_weightless: bool = False,
) -> Summaries:
    """What ``model.summarize`` would give for all the rows."""
    if reason := model.needs_rows(0, 0):
        raise needs_one_process(reason)
    if y is None:
        raise InputError("A regression requires y to be passed, but the target y is None.")
    matrix = as_chunked_matrix(X)
    given = {"y": y, "sample_weight": sample_weight, "row_sd": row_sd}
    # A row's fold follows from its number, and a wide X is refused by its shape before any work.
    must_count = model.folds is not None or matrix.shape[1] > LARGEST_SIDE
    matrix, per_row = aligned(matrix, given, must_count=must_count)
    if is_counted(matrix):
        _check_shape(model, *matrix.shape)
    chunks = [_row_chunks(each, matrix.numblocks[0]) for each in (matrix, *per_row.values())]
    starts = accumulate(matrix.chunks[0], initial=0)
    tasks = [
        task(partial(_summarize_chunk, model, number, start), "summarize", *inputs)
        for number, (start, *inputs) in enumerate(zip(starts, *chunks, strict=False))
    ]
    summaries = add_up(tasks, _add)
    n_rows = sum(summary.n_rows for summary in summaries)
    if not (summaries and (n_rows or may_be_weightless)):
        lack = "Every sample_weight is zero" if summaries else "X has no rows"
        raise InputError(f"{lack}, so there is nothing to fit.")
    if not is_counted(matrix):
        _check_shape(model, n_rows, matrix.shape[1])
    return summaries


def _check_shape(model: Model, n_rows: int, n_columns: int) -> None:
    if reason := n_rows and model.needs_rows(n_rows, n_columns):
        raise needs_one_process(reason)
    check_size(n_rows, n_columns)


def _row_chunks(values: Any, count: int) -> Sequence[Any]:
    """For each chunk of rows, its task, or the list of its tasks if there are columns."""
    if not (is_dask(values) and values.ndim):
        return [values] * count
    # Optimised apart, X and y would each repeat whatever work they have in common.
    return values.to_delayed(optimize_graph=False).tolist()


def _summarize_chunk(
    model: Model, number: int, start: float, X: list[Any], y: Any, sample_weight: Any, row_sd: Any
) -> Summaries:
    with placing_errors(number, start):
        matrix = side_by_side(X)
        if isinstance(y, list):
            y = np.hstack([as_floats(columns, "y") for columns in y])
        if matrix.shape[0] == 0 and np.size(y) == 0:
            return []
        rows = check_rows(matrix, y, sample_weight, row_sd, may_be_weightless=True)
        return model.summarize(rows, int(start) if model.folds else 0)


def _add(first: Summaries, second: Summaries) -> Summaries:
    if not (first and second):
        return first or second
    return [one + other for one, other in zip(first, second, strict=True)]
