"""Functions of the rows of a Dask array, such as predictions, as Dask arrays."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from priorfit._base.cluster import is_dask
from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.chunked.arrays import (
    aligned,
    as_chunked_matrix,
    no_rows,
    placing_errors,
    side_by_side,
)


def map_chunks(function: Callable[..., Any], X: Any, **per_row: Any) -> Any:
    """``function(X, **per_row)``, which gives an array or a pair of arrays by row, kept lazy."""
    import dask.array as da
    from dask import delayed

    matrix, per_row = aligned(as_chunked_matrix(X), per_row, must_count=False)
    arrays = {name: each for name, each in per_row.items() if is_dask(each)}
    function = partial(function, **{name: per_row[name] for name in per_row.keys() - arrays.keys()})
    # A trial on no rows gives the result's shape, and finds bad options now instead of later.
    trial = function(no_rows(matrix))
    template = _stacked(trial)
    axes = "ikl"[: template.ndim]
    starts = list(accumulate(matrix.chunks[0], initial=0))
    # As a task of its own, the fit goes to each worker once instead of with every chunk.
    shared = delayed(partial(_map_chunk, function, list(arrays), starts), traverse=False)
    result = da.blockwise(
        operator.call,
        axes,
        *(shared, None),
        *(matrix, "ij"),
        *(da.arange(matrix.numblocks[0], chunks=1), "i"),
        *(item for array in arrays.values() for item in (array, "i")),
        new_axes=dict(zip(axes[1:], template.shape[1:], strict=True)),
        align_arrays=False,
        meta=template,
        token="priorfit-predict",
    )
    return (result[..., 0], result[..., 1]) if isinstance(trial, tuple) else result


def _map_chunk(
    function: Callable[..., Any],
    names: Sequence[str],
    starts: Sequence[float],
    X: list[Any],
    number: IntArray,
    *values: Any,
) -> FloatArray:
    with placing_errors(number.item(), starts[number.item()]):
        return _stacked(function(side_by_side(X), **dict(zip(names, values, strict=True))))


def _stacked(result: Any) -> FloatArray:
    return np.stack(result, axis=-1) if isinstance(result, tuple) else result
