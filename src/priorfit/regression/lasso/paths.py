"""From solvers to fits: the grid of alphas, cross-validation along it, and the choice."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorfit._base.errors import ConvergenceWarning
from priorfit._base.progress import track
from priorfit._base.threads import parallel_map
from priorfit._base.types import FloatArray
from priorfit.regression.lasso.fit import CrossValidation, LassoFit, LassoPath
from priorfit.regression.lasso.problem import Advance, Data, Problem, Solutions, Stops, join

N_ALPHAS = 100
# The path stops growing where the heaviest penalty is this small on the standard scale.
NEGLIGIBLE_PENALTY = 1e-6
# With fewer columns than this, threads cost more than they save.
THREADED_COLUMNS = 48


def default_alphas(problem: Problem, n_rows: int) -> FloatArray:
    """From the alpha that selects nothing down to 0.001 of it, or 0.01 on wide data."""
    decades = 2 if n_rows < problem.size else 3
    top = problem.largest_alpha or 1.0
    return top * 10 ** (np.arange(N_ALPHAS) * (-decades / (N_ALPHAS - 1)))


def solve_path(data: Data, alphas: FloatArray | None) -> LassoPath:
    problem = data.problem(0)
    if alphas is None:
        alphas = default_alphas(problem, data.n_rows)
    falling, place = np.unique(-alphas, return_inverse=True)
    with track("Lasso path", falling.size) as advance:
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
    alphas = more = default_alphas(problem, data.n_rows)
    stretches: list[_Stretch] = []
    while more.size:
        stretches.append(
            _validate(data, target, problem, more, stretches[-1] if stretches else None)
        )
        errors = np.hstack([stretch.errors for stretch in stretches])
        mse = errors.mean(axis=0)
        best = int(mse.argmin())
        if best < alphas.size - 1 or not stretches[-1].gap.max() <= problem.settings.tol:
            break
        more = _further_alphas(problem, alphas)
        alphas = np.append(alphas, more)
    _warn_of_gaps(np.hstack([stretch.gap for stretch in stretches]), alphas, problem.settings.tol)
    se = _standard_error(errors, mse)
    simplest = int(np.argmax(mse <= mse[best] + se[best]))
    chosen = best if rule == "cv" else simplest
    ends = float(alphas[best]), float(alphas[simplest])
    cv = CrossValidation(
        rule, data.n_splits, mse, se, *ends, _frequency(stretches, chosen, problem)
    )
    found = join([stretch.whole for stretch in stretches])
    return _as_fit(data, problem, alphas, found, chosen, cv)


class _Stretch(NamedTuple):
    """The results on one stretch of the path."""

    whole: Solutions  # on all the rows
    errors: FloatArray  # splits x alphas
    gap: FloatArray  # the worst at each alpha
    used: list[tuple[np.ndarray, np.ndarray]]  # each split's columns, and where they are non-zero
    ends: list[FloatArray]  # the last solution of each split, then that on all the rows


def _validate(
    data: Data, target: int, whole: Problem, alphas: FloatArray, before: _Stretch | None
) -> _Stretch:
    errors, gaps = (
        np.empty((data.n_splits, alphas.size)),
        np.empty((data.n_splits + 1, alphas.size)),
    )
    ends = before.ends if before else [np.zeros(whole.size)] * (data.n_splits + 1)

    def solve(split: int, advance: Advance) -> Solutions:
        problem = data.problem(target, split) if split < data.n_splits else whole
        found = problem.follow(Stops.at(alphas), ends[split], advance)
        gaps[split], ends[split] = found.gap, found.row(-1, whole.size)
        if problem is whole:
            return found
        errors[split] = data.test_error(target, split, problem, found)
        return Solutions(found.columns, found.coef.astype(bool), found.gap)

    with track("Cross-validating the lasso", gaps.size) as advance:
        each = parallel_map if whole.size >= THREADED_COLUMNS else map
        *folds, found = each(lambda split: solve(split, advance), range(len(gaps)))
    return _Stretch(found, errors, gaps.max(axis=0), [fold[:2] for fold in folds], ends)


def _further_alphas(problem: Problem, alphas: FloatArray) -> FloatArray:
    """The next decade of the grid, as far as the penalty still matters."""
    ratio = alphas[1] / alphas[0]
    more = alphas[-1] * ratio ** np.arange(1, round(-1 / np.log10(ratio)) + 1)
    heaviest = (problem.penalty.l1 + problem.penalty.l2)[problem.spread > 0].max(initial=0.0)
    return more[more * heaviest > NEGLIGIBLE_PENALTY]


def _standard_error(errors: FloatArray, mse: FloatArray) -> FloatArray:
    count = len(errors)
    deviations = (errors - mse) / (mse[0] or 1.0)  # relative, so that their squares stay in range
    return mse[0] * np.sqrt((deviations**2).sum(axis=0) / (count * max(count - 1, 1)))


def _frequency(stretches: list[_Stretch], index: int, problem: Problem) -> FloatArray:
    for stretch in stretches:
        if index < stretch.gap.size:
            break
        index -= stretch.gap.size
    selected = np.concatenate([columns[nonzero[index]] for columns, nonzero in stretch.used])
    return np.bincount(selected, minlength=problem.size) / len(stretch.used)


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
    nonzero = coef != 0
    starts = np.zeros(alphas.size + 1, np.intp)
    nonzero.sum(axis=1).cumsum(out=starts[1:])
    columns = np.broadcast_to(found.columns, coef.shape)[nonzero]
    stored = sparse.csr_array((coef[nonzero], columns, starts), (alphas.size, problem.size))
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
