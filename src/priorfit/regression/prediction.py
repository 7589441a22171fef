"""Functions of new rows, computed in float64 a block at a time."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from priorfit._base.threads import blocks, parallel_map, serial_blas
from priorfit._base.types import FloatArray, Matrix
from priorfit.regression.row_blocks import dense
from priorfit.regression.rows import require_finite

BLOCK_CELLS = 60_000
LARGEST_BLOCK_CELLS = 4_000_000
# BLAS wakes no threads for a product with fewer cells than this.
SERIAL_CELLS = 400_000


def map_row_blocks(
    function: Callable[[Matrix], FloatArray],
    X: Matrix,
    cells: int = BLOCK_CELLS,
    *,
    keep_sparse: bool = False,
) -> FloatArray:
    """``function`` of float64 blocks of X's rows, on threads, joined in order."""
    width = max(X.shape[1], 1)
    length = max(cells // width, min(256, LARGEST_BLOCK_CELLS // width), 1)
    spans = list(blocks(slice(0, X.shape[0]), length)) or [slice(0, 0)]

    def of_span(span: slice) -> FloatArray:
        with np.errstate(invalid="ignore"):  # callers look for NaN in the result
            return function(X[span] if keep_sparse else np.asarray(dense(X[span]), np.float64))

    return np.concatenate(parallel_map(of_span, spans))


def linear_prediction(X: Matrix, coef: FloatArray, names: Sequence[str] | None) -> FloatArray:
    """``X @ coef``, refusing NaN and infinity in X."""
    # BLAS's own threads would go on spinning, against the pool that finds intervals.
    if sparse.issparse(X) or (X.dtype == np.float64 and X.size < SERIAL_CELLS):
        with np.errstate(invalid="ignore"):
            product = X @ coef
    else:
        cells = LARGEST_BLOCK_CELLS // 4 if X.dtype == np.float64 else BLOCK_CELLS
        with serial_blas():
            product = map_row_blocks(lambda block: block @ coef, X, cells)
    if not np.isfinite(product).all():
        require_finite(X, names)
    return product
