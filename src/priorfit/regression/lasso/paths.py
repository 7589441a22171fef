"""From solvers to fits: the grid of alphas, the warning of a miss, and the user's units."""

import warnings

import numpy as np
from scipy import sparse

from priorfit._base.errors import ConvergenceWarning
from priorfit._base.progress import track
from priorfit._base.types import FloatArray
from priorfit.regression.lasso.cross_validation import cross_validate
from priorfit.regression.lasso.fit import CrossValidation, LassoFit, LassoPath
from priorfit.regression.lasso.problem import Data, Problem, Solutions

N_ALPHAS = 100


def default_alphas(problem: Problem, n_rows: int) -> FloatArray:
    """From the alpha that selects nothing down to 0.001 of it, or 0.01 on wide data."""
    decades = 2 if n_rows < problem.size else 3
    top = problem.largest_alpha or 1.0
    return top * 10 ** (np.arange(N_ALPHAS) * (-decades / (N_ALPHAS - 1)))


def solve_path(data: Data, alphas: FloatArray | None) -> LassoPath:
    problem = data.problem(0)
    if alphas is None:
        alphas = default_alphas(problem, data.n_rows)
    with track("Lasso path", alphas.size) as advance:
        if (alphas[1:] < alphas[:-1]).all():
            found = problem.solve(alphas, advance)
        else:
            falling, place = np.unique(-alphas, return_inverse=True)
            found = problem.solve(-falling, advance).take(place)
    _warn_of_gaps(found.gap, alphas, problem.settings.tol)
    return _as_path(problem, alphas, found)


def fit_given_alpha(data: Data, target: int, alpha: float) -> LassoFit:
    problem, alphas = data.problem(target), np.array([alpha])
    with track("Lasso", 1) as advance:
        found = problem.solve(alphas, advance)
    _warn_of_gaps(found.gap, alphas, problem.settings.tol)
    return _as_fit(data, problem, alphas, found, 0, None)


def fit_by_cross_validation(data: Data, target: int, rule: str) -> LassoFit:
    problem = data.problem(target)
    grid = default_alphas(problem, data.n_rows)
    alphas, found, worst_gap, cv = cross_validate(data, target, problem, grid, rule)
    _warn_of_gaps(worst_gap, alphas, problem.settings.tol)
    chosen = cv.best_alpha if rule == "cv" else cv.one_se_alpha
    return _as_fit(data, problem, alphas, found, int((alphas == chosen).argmax()), cv)


def _warn_of_gaps(gap: FloatArray, alphas: FloatArray, tol: float) -> None:
    worst = gap.argmax()
    if not gap[worst] <= tol:
        warnings.warn(
            f"The lasso stopped with a duality gap of {gap[worst]:.1e} at alpha = "
            f"{alphas[worst]:.3g}, above tol = {tol:g}. The columns are too nearly dependent for "
            "so small an alpha: raise alpha, or lower l1_ratio.",
            ConvergenceWarning,
            stacklevel=2,
        )


def _as_path(problem: Problem, alphas: FloatArray, found: Solutions) -> LassoPath:
    coef, intercept = problem.in_user_units(found)
    rows, places = coef.nonzero()
    starts = rows.searchsorted(np.arange(alphas.size + 1))
    stored = sparse.csr_array(
        (coef[rows, places], found.columns[places], starts), (alphas.size, problem.size)
    )
    return LassoPath(alphas, stored, intercept, found.gap)


def _as_fit(
    data: Data,
    problem: Problem,
    alphas: FloatArray,
    found: Solutions,
    index: int,
    cv: CrossValidation | None,
) -> LassoFit:
    path, settings = _as_path(problem, alphas, found), problem.settings
    return LassoFit(
        coef=found.row(index, problem.size) * problem.to_user,
        intercept=float(path.intercept[index]),
        names=settings.columns.given_names,
        alpha=float(alphas[index]),
        gap=float(found.gap[index]),
        path=path,
        cv=cv,
        spread=problem.spread,
        l1_ratio=settings.l1_ratio,
        fit_intercept=settings.fit_intercept,
        n_rows=data.n_rows,
        count=data.count,
    )
