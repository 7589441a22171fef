"""The singular values of the shrunk columns, by the quickest route that keeps their digits."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.regression.factoring import triangle
from priorfit.regression.gaussian.rank import full_rank
from priorfit.regression.gaussian.shrunk import ShrunkColumns
from priorfit.regression.row_summary import LARGEST_SIDE

# An eigenvalue of the sums of products has 11 digits at this share of the largest.
RELIABLE_SHARE = 1e-5
# A singular value below this share of the largest is rounding, if the columns are of like length.
NULL_SHARE = 2e-13
# Columns are of like length if their sums of squares lie within this ratio.
LIKE_SQUARES = 1e8


class Spectrum(NamedTuple):
    """``Z = left @ diag(values) @ right.T``, without the null directions."""

    left: FloatArray
    values: FloatArray
    right: FloatArray | None  # None for wide data, where it is `Z.T @ left / values`


def find_spectrum(shrunk: ShrunkColumns) -> Spectrum:
    eigenvalues, vectors = np.linalg.eigh(shrunk.gram)
    largest = max(eigenvalues.max(initial=0.0), shrunk.squares.max(initial=0.0))
    n_weak = np.count_nonzero(eigenvalues <= RELIABLE_SHARE * largest)
    weak, strong, values = vectors[:, :n_weak], vectors[:, n_weak:], np.sqrt(eigenvalues[n_weak:])
    null_size = NULL_SHARE * np.sqrt(largest)
    like_lengths = _are_alike(shrunk.squares)
    if shrunk.is_wide:
        if not n_weak:
            return Spectrum(strong, values, None)
        if like_lengths or _may_stay_sparse(shrunk):
            turned, small = _weak_rows(shrunk, weak, null_size)
            return Spectrum(np.hstack([turned, strong]), np.concatenate([small, values]), None)
    elif not n_weak or (like_lengths and np.linalg.norm(shrunk.matrix @ weak) <= null_size):
        return Spectrum(shrunk.matrix @ (strong / values), values, strong)
    elif like_lengths:
        left, values, right_transposed = np.linalg.svd(shrunk.matrix, full_matrices=False)
        rank = np.count_nonzero(values > null_size)
        return Spectrum(left[:, :rank], values[:rank], right_transposed[:rank].T)
    reduced = full_rank(shrunk.matrix, shrunk.rounding)
    left, values, right_transposed = _jacobi_svd(reduced.square())
    return Spectrum(reduced.basis @ left, values, reduced.lift(right_transposed.T))


def _are_alike(squares: FloatArray) -> bool:
    present = squares[squares > 0]
    return bool(present.size == 0 or present.max() <= LIKE_SQUARES * present.min())


def _may_stay_sparse(shrunk: ShrunkColumns) -> bool:
    """Products through the rows are spoilt by a few huge columns, but not by a few tiny ones."""
    if not sparse.issparse(shrunk.design):
        return False
    present = shrunk.squares[shrunk.squares > 0]
    if present.max() <= LIKE_SQUARES * np.median(present):
        return True
    if math.prod(shrunk.design.shape) > LARGEST_SIDE**2:
        raise InputError(
            f"Column {shrunk.positions[shrunk.squares.argmax()]} of X spreads over 10,000 times as "
            "far as most, which so large a sparse fit cannot resolve. Standardise or rescale it, "
            "or give it a penalty_factor of 0."
        )
    return False


def _weak_rows(
    shrunk: ShrunkColumns, weak: FloatArray, null_size: float
) -> tuple[FloatArray, FloatArray]:
    """The left singular vectors and values within ``weak``, from the columns themselves."""
    weak = shrunk.project(weak)
    upper = weak[:0]
    for block in shrunk.scaled_blocks():
        upper = triangle(np.vstack([upper, block.T @ weak]))
    _, values, turn = np.linalg.svd(upper, full_matrices=False)
    return weak @ turn[values > null_size].T, values[values > null_size]


def _jacobi_svd(square: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Slower than the usual SVD, but small values keep their digits beside huge columns."""
    if not square.size:
        return square, np.empty(0), square
    values, left, right, scaling, _, failed = lapack.dgejsv(square, joba=2, jobp=0, jobr=0)
    if failed:
        raise np.linalg.LinAlgError("The singular value decomposition did not converge.")
    return left, values * (scaling[0] / scaling[1]), right.T
