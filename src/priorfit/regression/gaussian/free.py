"""The columns under a flat prior, which are projected out before the others are shrunk."""

from typing import NamedTuple

from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.gaussian.covariance import Dependence
from priorfit.regression.gaussian.rank import full_rank
from priorfit.regression.row_blocks import dense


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
    reduced = full_rank(columns, rounding[positions])
    tangled = positions[reduced.tangled]
    dependence = Dependence(tangled, reduced.row_space, typical[tangled]) if tangled.size else None
    return FreeColumns(
        positions, reduced.basis, reduced.inverse(), reduced.log_volume(), dependence
    )
