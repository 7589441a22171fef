"""Lining up the chunks of X with those of y and the weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from priorfit._base.checks import as_floats
from priorfit._base.cluster import is_dask
from priorfit._base.errors import InputError
from priorfit._base.types import Matrix
from priorfit.regression.rows import as_matrix


def no_rows(data: Any) -> Any:
    """A stand-in in memory, with the same columns and number of axes."""
    if is_dask(data) and hasattr(data, "divisions"):
        return data._meta
    return np.empty((0, *(_as_array(data).shape if is_dask(data) else np.shape(data))[1:]))


def _as_array(data: Any) -> Any:
    """A Dask frame or series becomes an array, with a chunk for each partition."""
    if not hasattr(data, "divisions"):
        return _counted(data) if np.isnan(data.shape[1:]).any() else data
    if data.ndim == 1:
        return data.to_dask_array()
    return data.map_partitions(as_matrix, meta=np.empty((0, len(data.columns))))


def as_chunked_matrix(X: Any) -> Any:
    matrix = _as_array(X)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(
            f"X must have rows and columns, but has shape {matrix.shape}. X[:, None] is one column."
        )
    return matrix


def is_counted(array: Any) -> bool:
    return not np.isnan(array.shape[0])


def _counted(array: Any) -> Any:
    """With the size of every chunk known, which takes a pass. The user's array is left alone."""
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def aligned(X: Any, given: dict[str, Any], *, must_count: bool) -> tuple[Any, dict[str, Any]]:
    """X, and the values for its rows in chunks like its own. None and single numbers stay."""
    arrays: dict[str, Any] = {
        name: _as_array(values) if is_dask(values) else as_floats(values, name)
        for name, values in given.items()
        if values is not None and np.ndim(values)
    }
    # Chunks of unknown sizes that come in equal numbers are paired, and checked as they are read.
    if not must_count and all(
        is_dask(array) and array.numblocks[0] == X.numblocks[0] and not is_counted(array)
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


@contextmanager
def placing_errors(number: int, start: float) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        first = "" if np.isnan(start) else f", whose row 0 is row {start:,} of the whole"
        raise type(error)(f"In chunk {number} of the rows{first}: {error}") from None


def side_by_side(chunks: list[Any]) -> Matrix:
    """One chunk of rows, from its chunks of columns."""
    matrices = [as_matrix(chunk) for chunk in chunks]
    if len(matrices) == 1:
        return matrices[0]
    return sparse.hstack(matrices, "csr") if sparse.issparse(matrices[0]) else np.hstack(matrices)
