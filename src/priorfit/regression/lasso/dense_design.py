"""The design of a dense X, in either memory order and either precision."""

from functools import cached_property

import numpy as np

from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.lasso.compiling import entry, in_order, unsigned
from priorfit.regression.lasso.design import Design, product, share_out
from priorfit.regression.rows import Rows

# A screen whose error bound is above this leaves too many columns in doubt.
COARSEST_SCREEN = 0.02


class DenseDesign(Design):
    def __init__(
        self, rows: Rows, y: FloatArray, weights: FloatArray, fit_intercept: bool, rough: Matrix
    ) -> None:
        """``rough`` is X, or its copy in single precision."""
        self.rough, self.by_column = rough, not rows.X.flags.c_contiguous
        # One array type, whatever the order and flags of X, means one compilation.
        self.lines = (rows.X.T if self.by_column else rows.X).view()
        self.lines.flags.writeable = False
        # Measured from one of its own values, a constant is exactly zero.
        heaviest = weights.argmax()
        origin = np.concatenate([rows.X[heaviest], y[heaviest, None]]) if fit_intercept else None
        super().__init__(rows, y, weights, origin)

    def _add_moments(self, weighted: FloatArray, moments: FloatArray) -> None:
        given = self.lines, self.by_column, self.origin, self.shares, weighted, moments
        share_out(
            lambda span: _add_moments(*given, span.start, span.stop), self.origin.size, self.X.size
        )

    def columns(self, chosen: IntArray) -> tuple[FloatArray, None]:
        block = np.empty((chosen.size, self.roots.size))
        given = self.lines, self.by_column, self.origin, self.offset, self.scale, self.roots
        share_out(
            lambda span: _gather(*given, chosen[span], block[span]), chosen.size, 16 * block.size
        )
        return block, None

    def screen(self, residuals: FloatArray) -> tuple[Matrix, FloatArray]:
        matrix, errors = self._screening
        weighted = residuals * self.roots
        if self.centred:  # X is not, so even the residual's rounding must sum to zero
            weighted -= (residuals @ self.roots)[:, None] * self.shares
        with np.errstate(all="ignore"):  # whatever overflows is checked again exactly
            return product(weighted.astype(matrix.dtype), matrix).astype(
                np.float32, copy=False
            ), errors

    @cached_property
    def _screening(self) -> tuple[Matrix, FloatArray]:
        """The quickest matrix that is precise enough for most columns, and its error bounds."""
        uncentred_length = 1 + np.abs(self.centre[:-1]) * self.scale
        for matrix in (self.rough, self.X):
            errors = self.screen_errors(float(np.finfo(matrix.dtype).eps) * uncentred_length)
            if np.count_nonzero(errors > COARSEST_SCREEN) <= errors.size // 50:
                break
        return matrix, errors


def in_single_precision(X: FloatArray) -> Matrix:
    rough = np.empty_like(X, dtype=np.float32)
    source, copy = X.ravel("K"), rough.ravel("K")

    def convert(span: slice) -> None:
        with np.errstate(all="ignore"):
            copy[span] = source[span]

    share_out(convert, X.size, X.size)
    return rough


@entry
def _add_moments(
    lines: FloatArray,
    by_column: bool,
    origin: FloatArray,
    shares: FloatArray,
    weighted: FloatArray,
    moments: FloatArray,
    first: int,
    last: int,
) -> None:
    if by_column:
        for j in range(unsigned(first), unsigned(last)):
            total = square = crossed = 0.0
            for i in range(shares.size):
                value = _minus(lines[j, i], origin[j])
                total += shares[i] * value
                square += shares[i] * value * value
                crossed += weighted[i] * value
            moments[0, j], moments[1, j], moments[2, j] = total, square, crossed
    else:
        for i in range(0, shares.size, 2):  # two rows at once halve the traffic in sums
            k = i + (i + 1 < shares.size)
            share, pull = shares[i], weighted[i]
            next_share, next_pull = shares[k] * (k - i), weighted[k] * (k - i)
            for j in range(unsigned(first), unsigned(last)):
                value, below = _minus(lines[i, j], origin[j]), _minus(lines[k, j], origin[j])
                moments[0, j] += share * value + next_share * below
                moments[1, j] += share * value * value + next_share * below * below
                moments[2, j] += pull * value + next_pull * below


@in_order
def _minus(value: float, origin: float) -> float:
    """A difference that the compiler may not rearrange, as it may the sums around it."""
    return value - origin


@in_order
def _gather(
    lines: FloatArray,
    by_column: bool,
    origin: FloatArray,
    offset: FloatArray,
    scale: FloatArray,
    roots: FloatArray,
    chosen: IntArray,
    block: FloatArray,
) -> None:
    """Fill the rows of ``block`` with standardised columns, a cache line of them at a time."""
    stride = roots.size if by_column else 8
    for first in range(0, roots.size, stride):
        last = first + stride if first + stride < roots.size else roots.size
        for slot in range(chosen.size):
            j = unsigned(chosen[slot])
            for i in range(unsigned(first), unsigned(last)):
                value = lines[j, i] if by_column else lines[i, j]
                block[slot, i] = (value - origin[j] - offset[j]) * scale[j] * roots[i]
