"""The design of a sparse X, which is centred implicitly and so stays sparse."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorfit._base.threads import blocks
from priorfit._base.types import EPSILON, FloatArray, IntArray, Matrix
from priorfit.regression.lasso.compiling import entry, unsigned
from priorfit.regression.lasso.design import Design, share_out
from priorfit.regression.rows import Rows


class Stored(NamedTuple):
    """Sparse columns in the types that kernels take."""

    starts: IntArray
    rows: np.ndarray
    values: FloatArray

    @classmethod
    def of(cls, matrix: Matrix) -> "Stored":
        rows = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(matrix.indptr.astype(np.intp), rows, matrix.data)


class SparseDesign(Design):
    def __init__(
        self, rows: Rows, y: FloatArray, weights: FloatArray, fit_intercept: bool, shift: FloatArray
    ) -> None:
        """``rows.X`` and ``shift`` are what ``shift_full_columns`` gave."""
        origin = np.append(shift, y[weights.argmax()]) if fit_intercept else None
        self.stored = Stored.of(rows.X)
        super().__init__(rows, y, weights, origin)

    def _share_out(self, loop: Callable[..., None], *given: object, passes: int = 1) -> None:
        share_out(
            lambda span: loop(self.stored, *given, span.start, span.stop),
            self.origin.size,
            4 * passes * self.X.nnz,
        )

    def _add_moments(self, weighted: FloatArray, moments: FloatArray) -> None:
        self._share_out(_add_moments, self.shares, weighted, moments)

    def columns(self, chosen: IntArray) -> tuple[Matrix, FloatArray]:
        starts = np.zeros(chosen.size + 1, np.intp)
        np.cumsum(self.stored.starts[chosen + 1] - self.stored.starts[chosen], out=starts[1:])
        taken = Stored(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1]))
        given = self.stored, chosen, self.scale, self.roots, taken
        share_out(lambda span: _gather(*given, span.start, span.stop), chosen.size, 16 * starts[-1])
        arrays = taken.values, taken.rows.view(np.int32), starts.astype(self.X.indptr.dtype)
        block = sparse.csr_array(arrays, (chosen.size, self.roots.size))
        return block, self.offset[chosen] * self.scale[chosen]

    def screen(self, residuals: FloatArray) -> tuple[Matrix, FloatArray]:
        rough = np.empty((len(residuals), self.scale.size), np.float32)
        self._share_out(_multiply, residuals * self.roots, rough, passes=len(rough))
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


@entry
def _add_moments(
    stored: Stored,
    shares: FloatArray,
    weighted: FloatArray,
    moments: FloatArray,
    first: int,
    last: int,
) -> None:
    starts, rows, values = stored
    for j in range(first, last):
        total = square = crossed = 0.0
        for at in range(unsigned(starts[j]), unsigned(starts[j + 1])):
            total += shares[rows[at]] * values[at]
            square += shares[rows[at]] * values[at] * values[at]
            crossed += weighted[rows[at]] * values[at]
        moments[0, j], moments[1, j], moments[2, j] = total, square, crossed


@entry
def _multiply(
    stored: Stored, vectors: FloatArray, products: np.ndarray, first: int, last: int
) -> None:
    starts, rows, values = stored
    for line in range(len(vectors)):
        for j in range(first, last):
            total = 0.0
            for at in range(unsigned(starts[j]), unsigned(starts[j + 1])):
                total += values[at] * vectors[line, rows[at]]
            products[line, j] = total


@entry
def _gather(
    stored: Stored,
    chosen: IntArray,
    scale: FloatArray,
    roots: FloatArray,
    taken: Stored,
    first: int,
    last: int,
) -> None:
    (starts, rows, values), place = stored, taken.starts[first]
    for j in chosen[first:last]:
        for at in range(unsigned(starts[j]), unsigned(starts[j + 1])):
            taken.rows[place] = rows[at]
            taken.values[place] = values[at] * (scale[j] * roots[rows[at]])
            place += 1
