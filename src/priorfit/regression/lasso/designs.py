"""Standardised columns of dense or sparse rows, made on demand so that X is never copied whole.

A standardised column is centred, multiplied by the roots of the weights, and of length 1. A fold
is the same X with weight 0 on its test rows.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy import uintp
from scipy import sparse

from priorfit._base.kernels import kernel
from priorfit._base.threads import blocks, parallel_map, split_evenly, thread_count
from priorfit._base.types import EPSILON, FloatArray, IntArray, Matrix
from priorfit.regression.lasso.compiling import entry
from priorfit.regression.row_blocks import check_squares
from priorfit.regression.rows import Rows

# A pass over fewer cells than this is over before a thread would start.
THREADED_CELLS = 1_000_000
THREADED_PRODUCTS = 20_000_000


class Design(ABC):
    """``centre`` and ``spread`` cover the columns and then the target."""

    origin: FloatArray
    lengths: IntArray  # how many values each column stores

    def __init__(self, rows: Rows, y: FloatArray, weights: FloatArray, fit_intercept: bool) -> None:
        self.X, self.shares = rows.X, weights / weights.sum()
        self.roots = np.sqrt(self.shares)
        # Measured from one of its own values, a constant is exactly zero and no digits are lost.
        self.anchor = int(weights.argmax()) if fit_intercept else None
        y_origin = y[self.anchor] if fit_intercept else 0.0
        y_offset = self.shares @ (y - y_origin) if fit_intercept else 0.0
        with np.errstate(all="ignore"):
            centred = y - y_origin - y_offset
            weighted = self.shares * centred
            sums, squares, crossed = self._moments(weighted)
            squares = np.append(squares, weighted @ centred)
        check_squares(squares, np.append(sums, np.abs(weighted).max()), rows)
        self.offset = sums * fit_intercept
        self.centre = np.append(self.origin + self.offset, y_origin + y_offset)
        variance = squares - np.append(self.offset, 0.0) ** 2
        varies = variance > 256 * EPSILON * squares + (EPSILON * self.centre) ** 2
        self.spread = np.sqrt(np.where(varies, variance, 0.0))
        scale = varies / (self.spread + ~varies)
        self.scale, self.target = scale[:-1], self.roots * centred * scale[-1]
        self.correlations = crossed * self.scale * scale[-1]

    @abstractmethod
    def _moments(self, weighted: FloatArray) -> FloatArray:
        """Set ``origin``, and return the weighted sums of ``X - origin`` and of its square, and its
        products with ``weighted``.
        """

    @abstractmethod
    def columns(self, chosen: IntArray) -> tuple[Matrix, Any]:
        """The chosen columns as rows and, if sparse, the multiple of ``roots`` to take from each."""

    @abstractmethod
    def screen(self, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Rough products of centred residuals with all columns, before ``scale`` is applied.

        Also bounds on their errors, after ``scale``, for a residual of length 1.
        """

    def residuals(self, coef: FloatArray, block: Matrix, lean: FloatArray | None) -> FloatArray:
        """The residual of each row of ``coef`` on what ``columns`` gave."""
        residuals = np.subtract(self.target, product(coef, block), order="C")
        if lean is not None:
            residuals += np.outer(coef @ lean, self.roots)
        return residuals

    def products(self, residuals: FloatArray, chosen: IntArray) -> FloatArray:
        """The exact products of residuals with the chosen columns."""
        length = chosen.size if sparse.issparse(self.X) else 64 + 200_000 // self.roots.size
        spans = blocks(slice(0, chosen.size), length)
        return np.hstack([residuals @ self.columns(chosen[span])[0].T for span in spans])

    def residual(self, coef: FloatArray) -> FloatArray:
        support = coef.nonzero()[0]
        return self.residuals(coef[None, support], *self.columns(support))


class DenseDesign(Design):
    def __init__(
        self, rows: Rows, y: FloatArray, weights: FloatArray, fit_intercept: bool, rough: Matrix
    ) -> None:
        """``rough`` is X or its copy in single precision."""
        self.rough, self.by_column = rough, not rows.X.flags.c_contiguous
        # One array type, whatever the order and flags of X, means one compilation.
        self.lines = (rows.X.T if self.by_column else rows.X).view()
        self.lines.flags.writeable = False
        self.lengths = np.full(rows.X.shape[1], len(y))
        super().__init__(rows, y, weights, fit_intercept)

    def _moments(self, weighted: FloatArray) -> FloatArray:
        size = self.X.shape[1]
        self.origin = np.zeros(size) if self.anchor is None else self.X[self.anchor].astype(float)
        moments = np.zeros((3, size))
        given = self.lines, self.by_column, self.origin, self.shares, weighted, moments
        spans = split_evenly(size, self.X.size // THREADED_CELLS and max(2, size // 2000))
        parallel_map(lambda span: _add_dense_moments(*given, span.start, span.stop), spans)
        return moments

    def columns(self, chosen: IntArray) -> tuple[FloatArray, None]:
        block = np.empty((chosen.size, self.roots.size))
        given = self.origin, self.offset, self.scale, self.roots
        parallel_map(
            lambda span: _gather(self.lines, self.by_column, chosen[span], *given, block[span]),
            split_evenly(chosen.size, 2 if block.size > THREADED_CELLS / 10 else 1),
        )
        return block, None

    def screen(self, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
        matrix, errors = self._screening
        weighted = residuals * self.roots
        if self.anchor is not None:  # X is not centred here, so even rounding must not lean on it
            weighted -= weighted.sum(axis=1, keepdims=True) * self.shares
        return product(weighted.astype(matrix.dtype), matrix), errors

    @cached_property
    def _screening(self) -> tuple[Matrix, FloatArray]:
        """The quickest matrix that is precise enough for most columns, and its error bounds."""
        raw_length = 1 + np.abs(self.centre[:-1]) * self.scale
        for matrix in (self.rough, self.X):
            precision = np.finfo(matrix.dtype)
            errors = float(precision.eps) * raw_length + float(precision.tiny) * self.scale
            errors *= (self.roots.size + 4) / 2
            errors[self.spread[:-1] > float(precision.max) * 1e-6] = np.inf
            if np.count_nonzero(errors > 0.02) <= errors.size // 50:
                break
        return matrix, errors


class SparseDesign(Design):
    """X is stored by columns, and those that are mostly filled are measured from ``origin``.

    The others have a mean below their spread, so centring them implicitly loses no digits.
    """

    def __init__(
        self,
        rows: Rows,
        y: FloatArray,
        weights: FloatArray,
        fit_intercept: bool,
        origin: FloatArray,
    ) -> None:
        self.origin, self.starts = origin, rows.X.indptr.astype(np.intp)
        self.lengths = np.diff(self.starts)
        self.row_numbers = rows.X.indices.astype(np.int32, copy=False).view(np.uint32)
        super().__init__(rows, y, weights, fit_intercept)

    def _moments(self, weighted: FloatArray) -> FloatArray:
        moments = np.empty((3, self.X.shape[1]))
        _fill_sparse_moments(
            self.starts, self.row_numbers, self.X.data, self.shares, weighted, moments
        )
        return moments

    def columns(self, chosen: IntArray) -> tuple[Matrix, FloatArray]:
        block = self.X[:, chosen].T
        block.data *= (
            np.repeat(self.scale[chosen], np.diff(block.indptr)) * self.roots[block.indices]
        )
        return block, self.offset[chosen] * self.scale[chosen]

    def screen(self, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
        by_row, weighted = self.X.T, residuals * self.roots
        each = parallel_map if self.X.nnz > THREADED_CELLS / 10 else map
        rough = np.array(list(each(lambda residual: by_row @ residual, weighted)))
        return rough, np.full(self.scale.size, EPSILON * self.roots.size)


def product(left: FloatArray, right: Matrix) -> FloatArray:
    """``left @ right``, on our threads if it is large. Overflow is left for the caller to see."""
    if sparse.issparse(right):
        return np.ascontiguousarray(left @ right)
    out = np.empty((len(left), right.shape[1]), right.dtype)

    def fill(span: slice) -> None:
        with np.errstate(all="ignore"):
            np.matmul(left, right[:, span], out=out[:, span])

    if (len(left) + 8) * right.size < THREADED_PRODUCTS:
        fill(slice(None))
    else:
        parallel_map(fill, split_evenly(right.shape[1], thread_count()))
    return out


def shift_full_columns(X: sparse.csc_array) -> tuple[sparse.csc_array, FloatArray]:
    """X with its mostly filled columns measured from their medians, and those origins."""
    origin = np.zeros(X.shape[1])
    full = np.flatnonzero(np.diff(X.indptr) > X.shape[0] // 2)
    for span in blocks(slice(0, full.size), 1 + THREADED_CELLS // X.shape[0]):
        origin[full[span]] = np.nan_to_num(
            np.median(X[:, full[span]].toarray(), axis=0), posinf=0, neginf=0
        )
    if origin.any():
        X = X - sparse.csc_array(np.ones((X.shape[0], 1))) @ sparse.csc_array(origin[None])
    return X, origin


def in_single_precision(X: FloatArray) -> Matrix:
    rough = np.empty_like(X, dtype=np.float32)
    source, copy = X.ravel("K"), rough.ravel("K")

    def convert(span: slice) -> None:
        with np.errstate(all="ignore"):
            copy[span] = source[span]

    parallel_map(convert, split_evenly(X.size, min(X.size // THREADED_CELLS, 8)))
    return rough


@entry
def _add_dense_moments(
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
        for j in range(uintp(first), uintp(last)):
            total = square = crossed = 0.0
            for i in range(shares.size):
                value = _minus(lines[j, i], origin[j])
                total += shares[i] * value
                square += shares[i] * value * value
                crossed += weighted[i] * value
            moments[0, j], moments[1, j], moments[2, j] = total, square, crossed
    else:
        for i in range(shares.size):
            share, pull = shares[i], weighted[i]
            for j in range(uintp(first), uintp(last)):
                value = _minus(lines[i, j], origin[j])
                moments[0, j] += share * value
                moments[1, j] += share * value * value
                moments[2, j] += pull * value


@kernel(fastmath=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _minus(value: float, origin: float) -> float:
    """A difference that the compiler may not rearrange, as it may the sums around it."""
    return value - origin


@kernel(no_cfunc_wrapper=True)
def _gather(
    lines: FloatArray,
    by_column: bool,
    chosen: IntArray,
    origin: FloatArray,
    offset: FloatArray,
    scale: FloatArray,
    roots: FloatArray,
    block: FloatArray,
) -> None:
    """Fill the rows of ``block`` with standardised columns, a cache line of them at a time."""
    stride = roots.size if by_column else 8
    for first in range(0, roots.size, stride):
        last = first + stride if first + stride < roots.size else roots.size
        for slot in range(chosen.size):
            j = uintp(chosen[slot])
            for i in range(uintp(first), uintp(last)):
                value = lines[j, i] if by_column else lines[i, j]
                block[slot, i] = (value - origin[j] - offset[j]) * scale[j] * roots[i]


@entry
def _fill_sparse_moments(
    starts: IntArray,
    rows: np.ndarray,
    values: FloatArray,
    shares: FloatArray,
    weighted: FloatArray,
    moments: FloatArray,
) -> None:
    for j in range(starts.size - 1):
        total = square = crossed = 0.0
        for at in range(uintp(starts[j]), uintp(starts[j + 1])):
            total += shares[rows[at]] * values[at]
            square += shares[rows[at]] * values[at] * values[at]
            crossed += weighted[rows[at]] * values[at]
        moments[0, j], moments[1, j], moments[2, j] = total, square, crossed
