"""Ridge at many alphas, for little more than the price of one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_alphas
from priorfit._base.types import FloatArray
from priorfit.regression.gaussian.leave_one_out import LeaveOneOut
from priorfit.regression.gaussian.models import RidgeModel, blas_threads_for
from priorfit.regression.gaussian.system import RidgeSystem
from priorfit.regression.model import Columns
from priorfit.regression.row_summary import summarize
from priorfit.regression.rows import check_rows


@dataclass(frozen=True, eq=False)
class RidgePath:
    """Each array has one entry for each alpha, then one for each target if y had several.

    ``loo_mse`` is the weighted mean of the squared leave-one-out errors.
    """

    alphas: FloatArray
    coef: FloatArray
    intercept: FloatArray
    loo_mse: FloatArray
    log_evidence: FloatArray


def ridge_path(
    X: Any,
    y: ArrayLike,
    alphas: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    row_sd: ArrayLike | None = None,
    fit_intercept: bool = True,
    standardize: bool = True,
    penalty_factor: ArrayLike | None = None,
    noise_sd: float | None = None,
) -> RidgePath:
    """Ridge's coefficients, exact leave-one-out error and log evidence at each of ``alphas``.

    The penalty applies to standardised columns; ``standardize=False`` gives scikit-learn's
    numbers. The options are those of ``Ridge``. By default 100 alphas run down from one that
    shrinks nearly everything to one that shrinks nearly nothing.
    """
    model = RidgeModel(
        fit_intercept=fit_intercept,
        standardize=standardize,
        penalty_factor=penalty_factor,
        noise_sd=noise_sd,
    )
    given = None if alphas is None else as_alphas(alphas)
    rows = check_rows(X, y, sample_weight, row_sd)
    summary = summarize(rows)
    with blas_threads_for(summary):
        system = model.system(summary, Columns(summary.n_columns, rows.names))
        grid = _default_alphas(system) if given is None else given
        coef, intercept = system.path(grid)
        loo_mse = LeaveOneOut(system, rows).mse(grid[None]).T
        log_evidence = system.evidence(model.noise_sd).log_at(np.where(grid, grid, 1.0)[None]).T
        if system.spectrum.values.size:
            log_evidence[grid == 0] = -np.inf  # what a prior tends to as it flattens
    target = 0 if np.ndim(y) == 1 else slice(None)
    return RidgePath(grid, *(each[:, target] for each in (coef, intercept, loo_mse, log_evidence)))


def _default_alphas(system: RidgeSystem) -> FloatArray:
    squares = np.append(system.spectrum.values**2, system.typical_alpha)
    return np.geomspace(100 * squares.max(), squares.min() / 1000, 100)
