"""Held-out errors along a path that grows for as long as smaller alphas may do better."""

from typing import NamedTuple

import numpy as np

from priorfit._base.progress import track
from priorfit._base.threads import parallel_map
from priorfit._base.types import EPSILON, FloatArray
from priorfit.regression.lasso.fit import CrossValidation
from priorfit.regression.lasso.problem import Data, Problem, Solutions, Stops, join

# The path stops growing where the heaviest penalty is this small on the standard scale.
NEGLIGIBLE_PENALTY = 1e-6
MOST_DECADES = 30
# With so few columns, setting a problem up costs more than solving it: no threads, and one stretch.
FEW_COLUMNS = 32
# A penalty over this many times the lightest may still be strong where the usual path ends.
HEAVY = 10
# A squared z-score this far above the largest that noise tends to give is signal.
CLEAR_MARGIN = 4


class Validated(NamedTuple):
    alphas: FloatArray
    found: Solutions  # on all the rows
    worst_gap: FloatArray  # at each alpha, the folds included
    cv: CrossValidation


def cross_validate(
    data: Data, target: int, whole: Problem, alphas: FloatArray, rule: str
) -> Validated:
    """Validate the geometric grid ``alphas``, and then a decade more at a time."""
    grid, decade = _extended(whole, alphas)
    paths = _Paths(data, target, whole, grid)
    for end in [*range(alphas.size, grid.size, decade), grid.size]:
        paths.solve_up_to(grid.size if whole.size <= FEW_COLUMNS else end)
        errors, gaps = paths.errors[:, :end], paths.gaps[:, :end]
        mse = errors.mean(axis=0)
        best = int(mse.argmin())
        if not gaps.max() <= whole.settings.tol:
            break
        if best < end - 1 and not _holds_back_signal(whole, paths.parts[-1], end - 1, data.n_rows):
            break
    se = _standard_error(errors, mse)
    simplest = int((mse <= mse[best] + se[best]).argmax())
    frequency = paths.selection_frequency(best if rule == "cv" else simplest)
    cv = CrossValidation(
        rule, data.n_splits, mse, se, float(grid[best]), float(grid[simplest]), frequency
    )
    return Validated(grid[:end], join(paths.parts[-1]).take(slice(end)), gaps.max(axis=0), cv)


class _Paths:
    """The path of each split and, last, that of all the rows, solved a stretch at a time."""

    def __init__(self, data: Data, target: int, whole: Problem, grid: FloatArray) -> None:
        self.data, self.target, self.whole, self.grid, self.solved = data, target, whole, grid, 0
        self.errors = np.empty((data.n_splits, grid.size))
        self.gaps = np.empty((data.n_splits + 1, grid.size))
        # A split keeps only where it ended and which coefficients were zero.
        self.parts: list[list[Solutions]] = [[] for _ in self.gaps]
        self.ends: list[Solutions | None] = [None for _ in self.gaps]

    def solve_up_to(self, end: int) -> None:
        if end <= self.solved:
            return
        data, size, span = self.data, self.whole.size, slice(self.solved, end)
        stops, self.solved = Stops.at(self.grid[span]), end

        def solve(split: int) -> None:
            problem = data.problem(self.target, split) if split < data.n_splits else self.whole
            before = self.ends[split]
            found = problem.follow(
                stops, before.row(0, size) if before else np.zeros(size), advance
            )
            self.gaps[split, span] = found.gap
            self.ends[split] = Solutions(found.columns, found.coef[-1:].copy(), found.gap)
            if problem is not self.whole:
                self.errors[split, span] = data.test_error(self.target, split, problem, found)
                found = Solutions(found.columns, found.coef.astype(bool), found.gap)
            self.parts[split].append(found)

        with track("Cross-validating the lasso", self.gaps[:, span].size) as advance:
            list((map if size <= FEW_COLUMNS else parallel_map)(solve, range(len(self.gaps))))

    def selection_frequency(self, index: int) -> FloatArray:
        """The share of the splits that use each column at one alpha."""
        folds, stretch = self.parts[:-1], 0
        while index >= folds[0][stretch].gap.size:
            index, stretch = index - folds[0][stretch].gap.size, stretch + 1
        used = [fold[stretch].columns[fold[stretch].coef[index]] for fold in folds]
        return np.bincount(np.concatenate(used), minlength=self.whole.size) / len(folds)


def _holds_back_signal(problem: Problem, parts: list[Solutions], index: int, n_rows: int) -> bool:
    """Whether a heavily penalised column clearly explains the residual at one alpha of the path.

    The most lightly penalised columns set where the path starts. The held-out error can pass a
    minimum for those alone, decades before the others enter.
    """
    l1 = problem.full_l1 * (problem.spread > 0)
    heavy = l1 > HEAVY * l1.min(where=l1 > 0, initial=np.inf)
    if not heavy.any():
        return False
    coef = join(parts).row(index, problem.size)
    gradient = problem.gradient(coef)
    squares = max(1 - coef @ (problem.correlations + gradient), EPSILON)
    pull = (gradient if problem.settings.positive else np.abs(gradient))[heavy].max(initial=0.0)
    # About the F statistic of adding that column, which unlike a correlation has no ceiling.
    bound = 2 * np.log(heavy.sum()) + CLEAR_MARGIN
    return bool(n_rows * pull**2 > bound * (squares - pull**2))


def _extended(problem: Problem, alphas: FloatArray) -> tuple[FloatArray, int]:
    """The grid continued for as long as the penalty matters, and its steps in a decade."""
    step = np.log10(alphas[0] / alphas[1])
    heaviest = (problem.penalty.l1 + problem.penalty.l2)[problem.spread > 0].max(initial=0.0)
    with np.errstate(all="ignore"):
        decades = np.clip(np.log10(alphas[-1] * heaviest / NEGLIGIBLE_PENALTY), 0, MOST_DECADES)
    # The margin keeps the grid's length from hanging on the last digit.
    more = alphas[-1] * 10 ** (-step * np.arange(1, 1 + int(decades / step + 1e-6)))
    return np.concatenate([alphas, more]), round(1 / step)


def _standard_error(errors: FloatArray, mse: FloatArray) -> FloatArray:
    count, unit = len(errors), mse.max() or 1.0
    deviations = (errors - mse) / unit  # relative, so that their squares stay in range
    return unit * np.sqrt((deviations**2).sum(axis=0) / (count * max(count - 1, 1)))
