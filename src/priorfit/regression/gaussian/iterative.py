"""Ridge on large sparse data: the estimate by conjugate gradients, the posterior when asked for.

The estimate costs some passes over the non-zeros. The posterior needs a dense factor, which costs
far more, and for the largest data would not fit in memory.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorfit._base.types import FloatArray, Matrix
from priorfit.regression.gaussian.fit import GaussianFit
from priorfit.regression.gaussian.models import RidgeModel
from priorfit.regression.model import Columns
from priorfit.regression.row_blocks import RowBlocks, check_squares, column_squares, is_thin
from priorfit.regression.row_summary import LARGEST_SIDE, RowSummary, summarize
from priorfit.regression.rows import Rows

# With fewer rows or columns than this, the dense factor is as quick.
LEAST_SIDE = 500
# The proven bound on the coefficients' error, relative to their length.
TOLERATED_ERROR = 1e-9


@dataclass(frozen=True, eq=False)
class DeferredProblem:
    model: RidgeModel
    rows: Rows
    columns: Columns

    @cached_property
    def summary(self) -> RowSummary:
        return summarize(self.rows)

    @cached_property
    def fits(self) -> list[GaussianFit]:
        return self.model.fit_summary(self.summary, self.columns)


@dataclass(frozen=True, eq=False)
class DeferredFit:
    """Stands for a ``GaussianFit``, which it computes on the first question that needs one."""

    problem: DeferredProblem
    target: int
    coef: FloatArray
    intercept: float
    alpha: float
    columns: Columns

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle's and copy's probes
            raise AttributeError(name)
        return getattr(self.problem.fits[self.target], name)


def fit_iteratively(model: RidgeModel, rows: Rows, columns: Columns) -> list[DeferredFit] | None:
    """None where the problem does not suit, or where the answer cannot be proved accurate."""
    alpha, side = model.alpha, min(rows.X.shape)
    if isinstance(alpha, str) or model.priors or side < LEAST_SIDE or not is_thin(rows.X):
        return None
    factors = columns.penalty_factors(model.penalty_factor)
    if not (alpha and factors.all()):
        return None
    size = columns.size
    blocks = RowBlocks(
        rows, origin=None if model.fit_intercept else np.zeros(size + rows.y.shape[1])
    )
    block = blocks.whole()
    with np.errstate(all="ignore"):
        sums, squares = block.T @ (block @ np.eye(1, blocks.width)[0]), column_squares(block)
    check_squares(squares, sums, rows)
    means = sums / sums[0] * model.fit_intercept
    spread = np.sqrt(np.maximum(squares / sums[0] - means**2, 0.0))[1:]
    reach = 1 / (columns.scales(spread, standardize=model.standardize) * np.sqrt(factors))
    center = blocks.origin + means[1:]
    # A dense factor is the better buy after about this many steps, if there can be one.
    most_steps = max(200, side**3 // (200 * block.nnz)) if side <= LARGEST_SIDE else 20_000
    own_rows = rows.take(np.arange(len(rows.y)))  # a copy, which the caller cannot change later
    problem, fits = DeferredProblem(model, own_rows, columns), []
    for target in range(rows.y.shape[1]):
        coef = _conjugate_gradients(block, means, reach, target, alpha, most_steps)
        if coef is None:
            return None
        intercept = float(center[size + target] - center[:size] @ coef)
        fits.append(DeferredFit(problem, target, coef, intercept, float(alpha), columns))
    return fits


def _conjugate_gradients(
    block: Matrix, means: FloatArray, reach: FloatArray, target: int, alpha: float, most_steps: int
) -> FloatArray | None:
    """Solve ``(Z'Z + alpha I) w = Z'y``. The error in ``w`` is at most the residual over alpha."""
    size, transposed = len(reach), block.T

    def times_gram(shrunk: FloatArray, of_y: float = 0.0) -> FloatArray:
        padded = np.zeros(len(means))
        padded[1 : 1 + size], padded[1 + size + target] = shrunk * reach, of_y
        padded[0] = -means @ padded  # centres through the block's column of ones
        product = transposed @ (block @ padded)
        return (product - means * product[0])[1 : 1 + size] * reach + alpha * shrunk

    shrunk = np.zeros(size)
    direction = residual = times_gram(shrunk, 1.0)
    squares = residual @ residual
    for _ in range(most_steps):
        allowed = alpha * TOLERATED_ERROR * np.linalg.norm(shrunk)
        if np.sqrt(squares) <= allowed / 10:
            is_proved = np.linalg.norm(times_gram(shrunk, -1.0)) <= allowed
            return shrunk * reach if is_proved else None
        pushed = times_gram(direction)
        step = squares / (direction @ pushed)
        shrunk += step * direction
        residual, earlier = residual - step * pushed, squares
        squares = residual @ residual
        direction = residual + squares / earlier * direction
    return None
