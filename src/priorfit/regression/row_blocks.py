"""One threaded pass over the rows, in blocks that stay in the processor's cache."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import TypeVar

import numpy as np
from scipy import sparse

from priorfit._base.threads import blocks, parallel_map, part_count, split_evenly
from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.rows import Rows

Total = TypeVar("Total")

BLOCK_CELLS = 40_000
SPARSE_BLOCK_CELLS = 100_000
# Above this share of non-zeros, BLAS on dense blocks beats sparse products.
DENSE_SHARE = 0.04
# Fewer non-zeros than this are not worth loading Numba for.
KERNEL_CELLS = 100_000
# Handing work to a thread pays from about this many multiplications.
PART_WORK = 6_000_000
MOST_PARTS = 16
# How far through the weight lie the rows from which a typical one is made.
SAMPLE_SHARES = (np.arange(9) + 0.5) / 9


class RowBlocks:
    """The rows of ``[1, X - origin, y - origin]``, each times the root of its weight.

    The origin is a typical row. Measuring from it keeps the digits of a column that lies far
    from zero, and makes a constant column exactly zero. ``chosen`` picks a subset of the rows.
    """

    def __init__(
        self, rows: Rows, chosen: IntArray | None = None, origin: FloatArray | None = None
    ) -> None:
        self.rows, self.chosen = rows, chosen
        self.size = len(rows.y if chosen is None else chosen)
        self.n_columns = rows.X.shape[1]
        self.width = 1 + self.n_columns + rows.y.shape[1]
        self.weights = rows.weights
        self.is_sparse = is_thin(rows.X)
        self.origin = self._typical_row() if origin is None else origin

    def _typical_row(self) -> FloatArray:
        """The median of a few rows, spread evenly through the weight."""
        if self.weights is None:
            picks = (SAMPLE_SHARES * self.size).astype(np.intp)
        else:
            running = np.cumsum(self.weights[self.locate(slice(0, self.size))])
            picks = np.searchsorted(running, SAMPLE_SHARES * running[-1])
        if self.chosen is not None:
            picks = self.chosen[picks]
        X, y, middle = self.rows.X[picks], self.rows.y[picks], len(picks) // 2
        if not self.is_sparse:
            return np.sort(np.concatenate([dense(X), y], axis=1, dtype=np.float64), axis=0)[middle]
        # Most of these columns are nearly all zero, and sorting them would only take time.
        origin = np.append(np.zeros(self.n_columns), np.sort(y, axis=0)[middle])
        if (filled := np.flatnonzero(np.bincount(X.tocsr().indices) > middle)).size:
            origin[filled] = np.sort(dense(X[:, filled]), axis=0)[middle]
        return origin

    def locate(self, span: slice) -> IntArray | slice:
        """Where a span of these rows lies among all the rows."""
        return span if self.chosen is None else self.chosen[span]

    def total(
        self,
        function: Callable[[Matrix, slice], Total],
        combine: Callable[[Total, Total], Total] = operator.iadd,
        *,
        keep_sparse: bool = True,
        height: int | None = None,
    ) -> Total:
        """Combine ``function(block, span)`` over all blocks. The block is reused afterwards.

        A result is taken to be a square of the block's width, unless ``height`` says otherwise.
        """
        stay_sparse = self.is_sparse and keep_sparse
        # Long enough that the result for each block costs little beside the block.
        length = max(BLOCK_CELLS // self.width, 4 * (height or self.width))
        if stay_sparse:
            length = max(length, SPARSE_BLOCK_CELLS * len(self.rows.y) // (self.rows.X.nnz + 1))

        def total_of(part: slice) -> Total:
            buffer = None if stay_sparse else self._buffer(min(length, part.stop - part.start))
            with np.errstate(all="ignore"):  # the caller finds NaN and overflow in the total
                spans = blocks(part, length)
                return reduce(
                    combine, (function(self._block(each, buffer), each) for each in spans)
                )

        return self.total_of_parts(total_of, combine)

    def total_of_parts(
        self,
        total_of: Callable[[slice], Total],
        combine: Callable[[Total, Total], Total] = operator.iadd,
    ) -> Total:
        """Combine ``total_of(span)`` over a few long spans, each on a thread."""
        if (n_parts := self._part_count()) == 1:
            return total_of(slice(0, self.size))
        totals = parallel_map(total_of, split_evenly(self.size, n_parts))
        with np.errstate(all="ignore"):
            return reduce(combine, totals)

    def whole(self) -> Matrix:
        with np.errstate(all="ignore"):
            buffer = None if self.is_sparse else self._buffer(self.size)
            return self._block(slice(0, self.size), buffer)

    def _part_count(self) -> int:
        by_work = self.size * self.width * max(self.width, 32) // PART_WORK
        by_memory = max(2, self.size // (40 * self.width))
        return part_count(min(by_work, by_memory, MOST_PARTS))

    def _buffer(self, length: int) -> FloatArray:
        X = self.rows.X
        by_column = not sparse.issparse(X) and abs(X.strides[0]) < abs(X.strides[1])
        # Long runs copy fastest, so very short rows are laid out by column too.
        return np.empty((length, self.width), order="F" if by_column or self.width < 12 else "C")

    def _roots(self, span: slice) -> FloatArray | None:
        return None if self.weights is None else np.sqrt(self.weights[self.locate(span)])[:, None]

    def _block(self, span: slice, buffer: FloatArray | None) -> Matrix:
        located, split, roots = self.locate(span), self.n_columns, self._roots(span)
        if buffer is None:
            X, y = self.sparse_parts(span)
            first = np.ones((len(y), 1)) if roots is None else roots
            return sparse.hstack([_as_sparse(first), X, _as_sparse(y)], "csr")
        X, y = self.rows.X[located], self.rows.y[located]
        block = buffer[: len(y)]
        block[:, 0] = 1.0
        np.subtract(dense(X), self.origin[:split], out=block[:, 1 : 1 + split])
        np.subtract(y, self.origin[split:], out=block[:, 1 + split :])
        if roots is not None:
            block *= roots
        return block

    def sparse_parts(self, span: slice) -> tuple[Matrix, FloatArray]:
        """A block's sparse X, which may share the rows' memory, and its y."""
        located, split, roots = self.locate(span), self.n_columns, self._roots(span)
        X, y = self.rows.X, self.rows.y[located] - self.origin[split:]
        if self.chosen is not None or len(y) < self.size:
            X = X[located]
        if self.origin[:split].any():  # only in columns that are mostly filled
            X = X - _as_sparse(np.ones((len(y), 1))) @ sparse.csr_array(self.origin[None, :split])
        X = X.tocsr()
        if roots is None:
            return X, y
        weighted = X.data * np.repeat(roots, np.diff(X.indptr))
        return sparse.csr_array((weighted, X.indices, X.indptr), X.shape), y * roots


def _as_sparse(full: FloatArray) -> Matrix:
    """Every entry stored, without SciPy's search for zeros."""
    n_rows, width = full.shape
    columns = np.tile(np.arange(width, dtype=np.int32), n_rows)
    starts = np.arange(0, full.size + 1, width, dtype=np.int32)
    return sparse.csr_array((full.ravel(), columns, starts), shape=full.shape)


def is_thin(X: Matrix) -> bool:
    """Whether ``X`` is sparse enough for sparse products to pay."""
    return sparse.issparse(X) and X.nnz < DENSE_SHARE * X.shape[0] * X.shape[1]


def dense(matrix: Matrix) -> FloatArray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def column_squares(matrix: Matrix) -> FloatArray:
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->j", matrix, matrix)
    by_row = matrix.tocsr()
    return np.bincount(by_row.indices, by_row.data**2, minlength=matrix.shape[1]).astype(float)


def cross_products(row_blocks: RowBlocks) -> FloatArray:
    """``B.T @ B`` for all the blocks ``B``: the weight, the sums and the sums of products."""
    if row_blocks.is_sparse and row_blocks.rows.X.nnz >= KERNEL_CELLS:
        from priorfit.regression.sparse_products import sparse_products

        products = sparse_products(row_blocks)
    else:
        products = row_blocks.total(lambda block, _: dense(block.T @ block))
    check_squares(np.diagonal(products), products[0], row_blocks.rows)
    return products


def check_squares(squares: FloatArray, sums: FloatArray, rows: Rows) -> None:
    """Refuse rows whose columns' sums of squares are NaN, overflowed or underflowed."""
    if not ((squares < 1e290) & ((squares > 1e-290) | (sums == 0))).all():
        raise rows.refuse_values()
