"""The columns under a flat prior, which are projected out before the others are shrunk."""

from typing import NamedTuple

import numpy as np

from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.factoring import WEAK_SHARE, lapack_threads, root_of_inverse
from priorfit.regression.gaussian.covariance import Dependence
from priorfit.regression.gaussian.rank import full_rank
from priorfit.regression.row_blocks import column_squares, dense

# With fewer columns than this, a QR decomposition takes no time worth saving.
MANY_COLUMNS = 30


class FreeColumns(NamedTuple):
    positions: IntArray
    basis: FloatArray  # orthonormal, of the space that they span
    inverse: FloatArray  # from coordinates in that basis to the shortest coefficients
    log_volume: float = 0.0  # of the product of their non-zero singular values
    dependence: Dependence | None = None

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    def regress(self, targets: Matrix) -> FloatArray:
        """The least-squares coefficients of each of ``targets`` on these columns."""
        return self.inverse @ (self.basis.T @ targets)


def factor_free_columns(
    design: Matrix, positions: IntArray, rounding: FloatArray, typical: FloatArray
) -> FreeColumns:
    """``rounding`` is the length of each column's rounding, and ``typical`` its values' size."""
    columns = dense(design if len(positions) == design.shape[1] else design[:, positions])
    rounding, (n_rows, n_columns), found = rounding[positions], columns.shape, None
    with lapack_threads(min(n_rows, n_columns)):
        if n_rows < n_columns:
            found = _of_clear_rows(columns, positions, rounding, typical)
        elif n_columns == design.shape[1] >= MANY_COLUMNS:
            found = _of_clear_columns(columns, positions, rounding)
        return found or _of_any_columns(columns, positions, rounding, typical)


def _of_any_columns(
    columns: FloatArray, positions: IntArray, rounding: FloatArray, typical: FloatArray
) -> FreeColumns:
    reduced = full_rank(columns, rounding)
    tangled = positions[reduced.tangled]
    dependence = Dependence(tangled, reduced.row_space, typical[tangled]) if tangled.size else None
    return FreeColumns(
        positions, reduced.basis, reduced.inverse(), reduced.log_volume(), dependence
    )


def _of_clear_columns(
    tall: FloatArray, positions: IntArray, rounding: FloatArray
) -> FreeColumns | None:
    """The usual tall matrix, whose columns are far from dependent, by a Cholesky factor."""
    gram = tall.T @ tall
    # A column must also stand clear of its own rounding.
    root = root_of_inverse(gram, gram.diagonal() + rounding**2 / WEAK_SHARE**2)
    if root is None:
        return None
    return FreeColumns(positions, tall @ root, root, -float(np.log(root.diagonal()).sum()))


def _of_clear_rows(
    wide: FloatArray, positions: IntArray, rounding: FloatArray, typical: FloatArray
) -> FreeColumns | None:
    """The usual wide matrix: its rows are far from dependent, and it determines no coefficient."""
    if not (live := column_squares(wide) > rounding**2).all():
        wide = wide * live
    kernel = wide @ wide.T
    root = root_of_inverse(kernel, kernel.max(initial=0.0))
    if root is None:
        return None
    row_space = (root.T @ wide).T
    if column_squares(row_space.T).max() > 1 - WEAK_SHARE:
        return None
    log_volume = -float(np.log(root.diagonal()).sum())
    dependence = Dependence(positions, row_space, typical[positions])
    return FreeColumns(positions, np.eye(len(wide)), row_space @ root.T, log_volume, dependence)
