"""The design of a sparse X, which is centred implicitly and so stays sparse."""

import numpy as np
from scipy import sparse

from priorfit._base.threads import blocks
from priorfit._base.types import EPSILON, FloatArray, IntArray, Matrix
from priorfit.regression.lasso.compiling import entry, unsigned
from priorfit.regression.lasso.design import Design, share_out
from priorfit.regression.rows import Rows


class SparseDesign(Design):
    def __init__(
        self, rows: Rows, y: FloatArray, weights: FloatArray, fit_intercept: bool, shift: FloatArray
    ) -> None:
        """``rows.X`` and ``shift`` are what ``shift_full_columns`` gave."""
        origin = np.append(shift, y[weights.argmax()]) if fit_intercept else None
        self.lines = rows.X.T
        super().__init__(rows, y, weights, origin)

    def _add_moments(self, weighted: FloatArray, moments: FloatArray) -> None:
        given = *stored_arrays(self.X), self.shares, weighted, moments
        share_out(
            lambda span: _add_moments(*given, span.start, span.stop),
            self.origin.size,
            4 * self.X.nnz,
        )

    def columns(self, chosen: IntArray) -> tuple[Matrix, FloatArray]:
        block, scale = self.lines[chosen], self.scale[chosen]
        block.data *= np.repeat(scale, np.diff(block.indptr)) * self.roots.take(block.indices)
        return block, self.offset[chosen] * scale

    def screen(self, residuals: FloatArray) -> tuple[Matrix, FloatArray]:
        rough = np.empty((len(residuals), self.scale.size), np.float32)

        def fill(span: slice) -> None:
            for row in range(span.start, span.stop):
                with np.errstate(over="ignore"):  # whatever overflows is checked again exactly
                    rough[row] = self.lines @ (residuals[row] * self.roots)

        share_out(fill, len(rough), 4 * len(rough) * self.X.nnz)
        return rough, self.screen_errors(2 * EPSILON)


def shift_full_columns(X: sparse.csc_array) -> tuple[sparse.csc_array, FloatArray]:
    """X with its mostly filled columns measured from their medians, and those medians.

    The other columns have a mean below their spread, so centring them implicitly loses no digits.
    """
    shift = np.zeros(X.shape[1])
    full = np.flatnonzero(np.diff(X.indptr) > X.shape[0] // 2)
    for span in blocks(slice(0, full.size), 1 + 1_000_000 // X.shape[0]):
        shift[full[span]] = np.quantile(X[:, full[span]].toarray(), 0.5, axis=0, method="lower")
    if full.size:
        shift[~np.isfinite(shift)] = 0.0  # so that the error names the right cell
        X = X - sparse.csc_array(np.ones((X.shape[0], 1))) @ sparse.csc_array(shift[None])
    return X, shift


def stored_arrays(matrix: Matrix) -> tuple[IntArray, np.ndarray, FloatArray]:
    """Where each line starts, and its positions and values, in the types that kernels take."""
    positions = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.intp), positions, matrix.data


@entry
def _add_moments(
    starts: IntArray,
    rows: np.ndarray,
    values: FloatArray,
    shares: FloatArray,
    weighted: FloatArray,
    moments: FloatArray,
    first: int,
    last: int,
) -> None:
    for j in range(first, last):
        total = square = crossed = 0.0
        for at in range(unsigned(starts[j]), unsigned(starts[j + 1])):
            total += shares[rows[at]] * values[at]
            square += shares[rows[at]] * values[at] * values[at]
            crossed += weighted[rows[at]] * values[at]
        moments[0, j], moments[1, j], moments[2, j] = total, square, crossed
