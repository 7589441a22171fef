"""From blocks of rows to a factor: a few rows with the same centred sums of products.

Each route returns the columns' means, measured from the blocks' origin, and the factor.
"""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from priorfit._base.threads import serial_blas
from priorfit._base.types import EPSILON, FloatArray, IntArray, Matrix
from priorfit.regression.row_blocks import (
    RowBlocks,
    check_squares,
    column_squares,
    cross_products,
    dense,
)

# Sums of products lose the digits of a column of which others explain all but this share.
WEAK_SHARE = 1e-4
# An inverse that inflates rounding by up to this factor keeps 11 digits.
MOST_INFLATION = 1e5
# Below this many multiplications Householder's method is as quick as the sums of products.
SMALL_WORK = 200_000
# With more targets than this, and than twice the columns, their own products are most of the work.
MANY_TARGETS = 32
# Below this size NumPy's wrapper costs as much as the decomposition, and BLAS wakes no threads.
SMALL_CELLS = 8_000
# SciPy's BLAS threads fight NumPy's for the cores, which only so large a matrix makes up for.
THREADED_SIDE = 2000


def factor_rows(blocks: RowBlocks) -> tuple[FloatArray, Matrix]:
    n_targets = blocks.rows.y.shape[1]
    has_many_targets = n_targets > max(2 * blocks.n_columns, MANY_TARGETS)
    if has_many_targets and blocks.size > blocks.n_columns and (found := _by_projection(blocks)):
        return found
    if blocks.size < blocks.width:
        return _by_rotation(blocks)
    if blocks.size * blocks.width**2 < SMALL_WORK:
        return _by_householder(blocks)
    with serial_blas() if blocks.width < THREADED_SIDE else nullcontext():
        return _by_cholesky(blocks) or _by_householder(blocks)


def lapack_threads(side: int) -> AbstractContextManager[None]:
    """Holds BLAS to one thread for a matrix that is neither tiny nor large."""
    return serial_blas() if 30 < side < THREADED_SIDE else nullcontext()


def triangle(matrix: FloatArray) -> FloatArray:
    """The R of a QR decomposition."""
    if not 0 < matrix.size < SMALL_CELLS:
        return np.asarray(np.linalg.qr(matrix, mode="r"))
    upper = lapack.dgeqrf(matrix)[0][: matrix.shape[1]]
    return np.where(np.arange(len(upper))[:, None] <= np.arange(upper.shape[1]), upper, 0.0)


def pivoted_cholesky(gram: FloatArray, norms: FloatArray) -> tuple[FloatArray, IntArray]:
    """Factor the columns that stand clear of one another, as measured against ``norms``.

    Returns the factor's rows, one for each such column, and the order of its columns.
    """
    norms = np.where(norms > 0, norms, 1.0)
    scaled = gram / norms
    scaled /= norms[:, None]
    if not scaled.size or np.diagonal(scaled).max() <= WEAK_SHARE:
        return scaled[:0], np.arange(len(gram))
    with lapack_threads(len(gram)):
        lower, order, rank, _ = lapack.dpstrf(scaled.T, WEAK_SHARE, lower=True, overwrite_a=True)
    order = order.astype(np.intp) - 1
    upper = np.triu(lower.T[:rank])
    upper *= norms[order]
    return upper, order


def root_of_inverse(gram: FloatArray, sizes: FloatArray | float) -> FloatArray | None:
    """A triangular root of ``gram``'s inverse, overwriting it, or None if rounding would spoil it.

    ``sizes`` are the sums of squares that the rounding in each row and column follows.
    """
    if not gram.size:
        return None
    with lapack_threads(len(gram)):
        upper, failed = lapack.dpotrf(gram.T, overwrite_a=True)
        if failed:
            return None
        root = lapack.dtrtri(upper, overwrite_c=True)[0]
    return root if (column_squares(root.T) * sizes).max() <= MOST_INFLATION else None


def _by_householder(blocks: RowBlocks) -> tuple[FloatArray, FloatArray]:
    upper = blocks.total(
        lambda block, _: triangle(block),
        lambda first, second: triangle(np.vstack([first, second])),
        keep_sparse=False,
    )
    return upper[0, 1:] / upper[0, 0], upper[1:, 1:]


def _by_cholesky(blocks: RowBlocks) -> tuple[FloatArray, FloatArray] | None:
    """Factor the sums of products, with a second pass for any columns they cannot resolve."""
    products = cross_products(blocks)
    means = products[0, 1:] / products[0, 0]
    norms = np.sqrt(np.diagonal(products)[1:])
    scatter = products[1:, 1:]
    scatter -= np.outer(products[0, 1:], means)
    upper, order = pivoted_cholesky(scatter, norms)
    if norms[order[len(upper) :]].any():
        resolved = _resolve_weak_columns(blocks, means, norms, upper, order)
        if resolved is None:
            return None
        upper = resolved
    return means, upper.take(np.argsort(order), axis=1)


def _by_projection(blocks: RowBlocks) -> tuple[FloatArray, FloatArray] | None:
    """Skip the products of one target with another, and put all their residuals in one row."""
    size = blocks.n_columns

    def sums(block: Matrix, _: slice) -> FloatArray:
        return np.vstack([dense(block[:, : 1 + size].T @ block), column_squares(block)])

    totals = blocks.total(sums, height=size + 2)
    check_squares(totals[-1], totals[0], blocks.rows)
    means = totals[0, 1:] / totals[0, 0]
    scatter = totals[1:-1, 1:] - np.outer(totals[1:-1, 0], means)
    squares, own_squares = totals[-1, 1:], totals[-1, 1 + size :]
    # A summary may be added to, so its columns are held to the stricter test of weakness.
    root = root_of_inverse(scatter[:, :size].copy(), squares[:size] * (MOST_INFLATION * WEAK_SHARE))
    if root is None:
        return None
    factor = np.vstack([root.T @ scatter, np.zeros(len(means))])
    rss = (squares - totals[0, 1:] * means - column_squares(factor))[size:]
    if (rss < WEAK_SHARE * own_squares).any():
        return None
    factor[-1, size:] = np.sqrt(rss)
    return means, factor


def _resolve_weak_columns(
    blocks: RowBlocks, means: FloatArray, norms: FloatArray, upper: FloatArray, order: IntArray
) -> FloatArray | None:
    """Complete ``upper`` from the weak columns' residuals on the strong ones, taken row by row.

    The residuals are small, so their products keep the digits that the columns' own lost. Full
    sets of indicators, duplicates and close fits thus cost a thin pass instead of a whole QR.
    """
    rank = len(upper)
    strong, weak = order[:rank], order[rank:]
    slopes = solve_triangular(upper[:, :rank], upper[:, rank:], check_finite=False)
    to_residuals = np.zeros((blocks.width, len(weak)))
    to_residuals[1 + strong] = -slopes
    to_residuals[1 + weak, np.arange(len(weak))] = 1.0
    to_residuals[0] = -means @ to_residuals[1:]

    def products_with_residuals(block: Matrix, _: slice) -> FloatArray:
        residuals = block @ to_residuals
        return np.vstack([block.T @ residuals, residuals.T @ residuals])

    products, own = np.split(blocks.total(products_with_residuals), [blocks.width])
    crossed = products[1 + strong] - np.outer(means[strong], products[0])
    missed = solve_triangular(upper[:, :rank], crossed, trans="T", check_finite=False)
    remainder = own - missed.T @ missed
    rounding = 4 * EPSILON * (norms @ np.abs(to_residuals[1:]))
    live = np.flatnonzero(np.diagonal(remainder) > rounding**2)
    corner, corner_order = pivoted_cholesky(
        remainder[np.ix_(live, live)], np.sqrt(np.diagonal(own)[live])
    )
    if len(corner) < len(live):
        return None
    completed = np.vstack([upper, np.zeros((len(live), len(order)))])
    completed[:rank, rank:] += missed
    completed[rank:, rank + live[corner_order]] = corner
    return completed


def _by_rotation(blocks: RowBlocks) -> tuple[FloatArray, Matrix]:
    block = blocks.whole()
    sums = dense(block[:, [0]])[:, 0] @ block
    return sums[1:] / sums[0], centre_rows(block, sums)


def centre_rows(block: Matrix, sums: FloatArray) -> Matrix:
    """Turn the rows so that one of them holds the means, and return the others, overwriting.

    The block's first column holds the roots of the weights, and ``sums`` is its product with the
    block. The turn depends on the weights alone.
    """
    roots = dense(block[:, [0]])[:, 0]
    if sparse.issparse(block):
        return _rotate_in_pairs(block, roots)[:, 1:]
    length = np.sqrt(sums[0])
    mirror = (sums / length + block[0]) / (length + roots[0])
    block -= mirror if (roots == 1).all() else np.outer(roots, mirror)
    return block[1:, 1:]


def _rotate_in_pairs(merged: Matrix, roots: FloatArray) -> Matrix:
    """Contrast rows in pairs, then pairs of pairs, which adds only log(rows) times the entries."""
    contrasts = [merged[:0]]
    while len(roots) > 1:
        half = len(roots) // 2
        first, second = merged[:half], merged[half : 2 * half]
        length = np.hypot(roots[:half], roots[half : 2 * half])
        cosine = sparse.diags_array(roots[:half] / length)
        sine = sparse.diags_array(roots[half : 2 * half] / length)
        contrasts.append(sine @ first - cosine @ second)
        merged = sparse.vstack([cosine @ first + sine @ second, merged[2 * half :]], "csr")
        roots = np.concatenate([length, roots[2 * half :]])
    return sparse.vstack(contrasts, "csr")
