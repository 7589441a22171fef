"""Ridge on large sparse data: the estimate by conjugate gradients, the posterior when asked for.

The estimate costs some passes over the non-zeros. The posterior needs a dense factor, which costs
far more, and for the largest data would not fit in memory.
"""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from priorfit._base.errors import ConvergenceWarning
from priorfit._base.threads import serial_blas
from priorfit._base.types import FloatArray
from priorfit.regression.gaussian.fit import GaussianFit
from priorfit.regression.gaussian.models import RidgeModel
from priorfit.regression.gaussian.sparse_system import SparseSystem
from priorfit.regression.model import Columns
from priorfit.regression.row_blocks import is_thin
from priorfit.regression.row_summary import LARGEST_SIDE, RowSummary, summarize
from priorfit.regression.rows import Rows

# With fewer rows or columns than this, the dense factor is as quick.
LEAST_SIDE = 500
# Rounding can stop the proof short of the accuracy aimed for. Past this, the estimate is not used.
TOLERATED_ERROR = 1e-6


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


@serial_blas()  # its threads would wake for each long dot product, and spin against the pool
def fit_iteratively(model: RidgeModel, rows: Rows, columns: Columns) -> list[DeferredFit] | None:
    """None where the problem does not suit, or where a dense factor will do better."""
    alpha, side = model.alpha, min(rows.X.shape)
    if isinstance(alpha, str) or model.priors or side < LEAST_SIDE or not is_thin(rows.X):
        return None
    if not (alpha and columns.penalty_factors(model.penalty_factor).all()):
        return None
    can_factor = side <= LARGEST_SIDE
    # A dense factor is the better buy after about this many steps.
    most_steps = max(200, side**3 // (200 * (rows.X.nnz + side))) if can_factor else 20_000
    # The caller may change the arrays before asking for the posterior.
    problem, fits = DeferredProblem(*deepcopy((model, rows)), columns), []
    system = SparseSystem(model, rows, columns)
    for target in range(rows.y.shape[1]):
        coef, intercept, error = system.solve(alpha, target, most_steps)
        if not error <= TOLERATED_ERROR:
            if can_factor:
                return None
            warnings.warn(
                f"At alpha = {alpha:g} the coefficients' relative error is proved only to be under "
                f"{error:.1e}, and X is too large to factor. Raise alpha.",
                ConvergenceWarning,
                stacklevel=5,
            )
        fits.append(DeferredFit(problem, target, coef, intercept, alpha, columns))
    return fits
