"""Rows in Dask arrays. Each chunk is checked and summarised where it lies, as any array is."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from priorfit._base.checks import as_floats
from priorfit._base.cluster import add_up, is_dask, needs_one_process, task
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, Matrix
from priorfit.regression.model import Model
from priorfit.regression.row_summary import LARGEST_SIDE, RowSummary, check_size
from priorfit.regression.rows import as_matrix, check_rows

Summaries = list[RowSummary]


def no_rows(data: Any) -> Any:
    """A stand-in in memory, with the same columns and number of axes."""
    if is_dask(data) and hasattr(data, "iloc"):
        return data._meta
    return np.empty((0, *(_as_array(data).shape if is_dask(data) else np.shape(data))[1:]))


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
    matrix = _as_matrix(X)
    given = {"y": y, "sample_weight": sample_weight, "row_sd": row_sd}
    # A row's fold follows from its number, and a wide X is refused by its shape before any work.
    must_count = model.folds is not None or matrix.shape[1] > LARGEST_SIDE
    matrix, per_row = _aligned(matrix, given, must_count=must_count)
    if _is_counted(matrix):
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
    if not _is_counted(matrix):
        _check_shape(model, n_rows, matrix.shape[1])
    return summaries


def map_chunks(function: Callable[..., Any], X: Any, **per_row: Any) -> Any:
    """``function(X, **per_row)``, which gives an array or a pair of arrays by row, kept lazy."""
    import dask.array as da
    from dask import delayed

    matrix, per_row = _aligned(_as_matrix(X), per_row, must_count=False)
    arrays = {name: each for name, each in per_row.items() if is_dask(each)}
    function = partial(function, **{name: per_row[name] for name in per_row.keys() - arrays.keys()})
    # A trial on no rows gives the result's shape, and finds bad options now instead of later.
    trial = function(no_rows(matrix))
    template = _stacked(trial)
    axes = "ikl"[: template.ndim]
    result = da.blockwise(
        _map_chunk,
        axes,
        # As a task of its own, the fit goes to each worker once instead of with every chunk.
        *(delayed(partial(_by_position, function, list(arrays)), traverse=False), None),
        *(matrix, "ij"),
        *(item for array in arrays.values() for item in (array, "i")),
        new_axes=dict(zip(axes[1:], template.shape[1:], strict=True)),
        align_arrays=False,
        meta=template,
        token="priorfit-predict",
    )
    return (result[..., 0], result[..., 1]) if isinstance(trial, tuple) else result


def _as_array(data: Any) -> Any:
    """A Dask frame or series becomes an array, with a chunk for each partition."""
    if hasattr(data, "chunks"):
        if np.isnan(data.shape[1:]).any():
            return _counted(data)
        return data
    if data.ndim == 1:
        return data.to_dask_array()
    return data.map_partitions(as_matrix, meta=np.empty((0, len(data.columns))))


def _as_matrix(X: Any) -> Any:
    matrix = _as_array(X)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(
            f"X must have rows and columns, but has shape {matrix.shape}. X[:, None] is one column."
        )
    return matrix


def _is_counted(array: Any) -> bool:
    return not np.isnan(array.shape[0])


def _counted(array: Any) -> Any:
    """With the size of every chunk known, which takes a pass. The user's array is left alone."""
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _aligned(X: Any, given: dict[str, Any], *, must_count: bool) -> tuple[Any, dict[str, Any]]:
    """X, and the values for its rows in chunks like its own. None and single numbers stay."""
    arrays = {
        name: _as_array(values) if is_dask(values) else as_floats(values, name)
        for name, values in given.items()
        if values is not None and np.ndim(values)
    }
    # Chunks of unknown sizes that come in equal numbers are paired, and checked as they are read.
    if not must_count and all(
        is_dask(array) and array.numblocks[0] == X.numblocks[0] and not _is_counted(array)
        for array in ([X, *arrays.values()] if arrays else [])
    ):
        return X, given | arrays
    X = _counted(X)
    return X, given | {name: _chunked_like(X, array, name) for name, array in arrays.items()}


def _chunked_like(X: Any, values: Any, name: str) -> Any:
    import dask.array as da

    array = _counted(values) if is_dask(values) else values
    if len(array) != len(X) or array.ndim > (2 if name == "y" else 1):
        raise InputError(
            f"X has {len(X):,} rows but {name} has shape {array.shape}. Give one for each row."
        )
    chunks = X.chunks[0], *array.shape[1:]
    return array.rechunk(chunks) if is_dask(array) else da.from_array(array, chunks, name=False)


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
    with _placing_errors(number, start):
        matrix = _side_by_side(X)
        if isinstance(y, list):
            y = np.hstack([as_floats(columns, "y") for columns in y])
        if matrix.shape[0] == 0 and np.size(y) == 0:
            return []
        rows = check_rows(matrix, y, sample_weight, row_sd, may_be_weightless=True)
        return model.summarize(rows, int(start) if model.folds else 0)


@contextmanager
def _placing_errors(number: int, start: float) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        first = "" if np.isnan(start) else f", whose row 0 is row {start:,} of the whole"
        raise type(error)(f"In chunk {number} of the rows{first}: {error}") from None


def _side_by_side(chunks: list[Any]) -> Matrix:
    matrices = [as_matrix(chunk) for chunk in chunks]
    if len(matrices) == 1:
        return matrices[0]
    return sparse.hstack(matrices, "csr") if sparse.issparse(matrices[0]) else np.hstack(matrices)


def _add(first: Summaries, second: Summaries) -> Summaries:
    if not (first and second):
        return first or second
    return [one + other for one, other in zip(first, second, strict=True)]


def _by_position(function: Callable[..., Any], names: list[str], X: Matrix, *values: Any) -> Any:
    return function(X, **dict(zip(names, values, strict=True)))


def _map_chunk(function: Callable[..., Any], X: list[Any], *per_row: Any) -> FloatArray:
    return _stacked(function(_side_by_side(X), *per_row))


def _stacked(result: Any) -> FloatArray:
    return np.stack(result, axis=-1) if isinstance(result, tuple) else result
