"""Following a path on wide data, where the whole Gram matrix is out of reach.

A batch of alphas is solved on a working set of columns, screened against all the others at once,
and accepted up to the first alpha that wants another column.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorfit._base.threads import parallel_map
from priorfit._base.types import FloatArray
from priorfit.regression.lasso.active_set import solve_on_gram
from priorfit.regression.lasso.descent import Descent
from priorfit.regression.lasso.designs import Design, product
from priorfit.regression.lasso.optimality import Penalty, duality_gaps
from priorfit.regression.lasso.problem import Solutions, Stops
from priorfit.regression.lasso.screening import Screen
from priorfit.regression.lasso.working_set import WorkingSet

# A batch ends where alpha has fallen to this share, or at this length.
BATCH_RATIO = 0.58
LONGEST_BATCH = 40
# With fewer cells than this, a batch costs less to repeat than to begin, so batches are long.
SMALL_CELLS = 100_000
SMALL_BATCH_RATIO = 0.2
# Up to this many rows or columns the exact solver is the quicker on sparse data too.
SMALL_FACTOR = 500
# It takes over from a stalled descent up to this many active columns.
LARGEST_FACTOR = 6000
MOST_SWEEPS = 20_000
# The gap that will do at a step on the way.
ROUGH_GAP = 1e-4


class _Batch(NamedTuple):
    coef: FloatArray
    residuals: FloatArray
    gap: FloatArray


def follow_in_batches(
    design: Design, penalty: Penalty, stops: Stops, start: FloatArray, tol: float
) -> Iterator[Solutions]:
    held, screen = WorkingSet(design, start), Screen(design, penalty, start, stops.alphas[0])
    ratio = SMALL_BATCH_RATIO if design.X.size < SMALL_CELLS else BATCH_RATIO
    kept, level = held.members, stops.alphas[0]
    exact_below, patience = _factor_pays_below(design, penalty), MOST_SWEEPS
    while (alphas := stops.alphas).size:
        batch = stops.take(slice(np.count_nonzero(alphas[:LONGEST_BATCH] >= ratio * alphas[0])))
        active = np.count_nonzero(held.coef)
        growth = 2 if active < exact_below else 20
        held.admit(*screen.choose(batch.alphas[-1], held.members, kept, growth))
        members, own_penalty = held.members, penalty.take(held.members)
        if active >= exact_below:
            budget = _worth_of_a_factor(design, active) if active < LARGEST_FACTOR else patience
            solved = _by_descent(held, own_penalty, batch, level, tol, min(budget, patience))
            if not (solved.gap[batch.wanted] <= tol).all():
                exact_below = max(exact_below, LARGEST_FACTOR)
                if active >= exact_below:
                    patience = MOST_SWEEPS // 100  # smaller alphas are harder still
        if active < exact_below:
            solved = _exactly(held, own_penalty, batch.alphas)
        path = solved.coef
        good = screen.check(batch, members, path, solved.residuals)
        if good:
            used = path[:good].any(axis=0).nonzero()[0]
            yield Solutions(members[used], path[:good, used], solved.gap[:good])
        last = min(good, len(path) - 1)
        # Without progress nothing leaves the set, so it must end up large enough.
        kept = members[path[last:].any(axis=0)] if good else members
        held.coef, level, stops = path[last], alphas[last], stops.take(slice(good, None))
        if last and level < alphas[last - 1]:
            held.trend = (path[last] - path[last - 1]) / (level - alphas[last - 1])


def _factor_pays_below(design: Design, penalty: Penalty) -> float:
    """The number of active columns at which descent becomes the better first try."""
    if sparse.issparse(design.X) and min(design.X.shape) > SMALL_FACTOR:
        return 0
    # An elastic net is factored anew at each alpha: k³/3 against some hundred sweeps of 4nk.
    return np.sqrt(1200 * design.roots.size) + 100 if penalty.l2.any() else np.inf


def _worth_of_a_factor(design: Design, active: int) -> float:
    """About how many sweeps take as long as the exact solver does at one alpha."""
    column_length = design.X.size / design.X.shape[1] + 1
    return 500 + active * (3 + active / 400) / column_length


def _exactly(held: WorkingSet, penalty: Penalty, alphas: FloatArray) -> _Batch:
    gram, block, lean = held.gram()
    given = held.design.correlations[held.members], penalty, alphas
    coef = solve_on_gram(gram, *given, held.coef, block.shape[1])
    residuals = held.design.residuals(coef, block, lean)
    return _Batch(coef, residuals, duality_gaps(coef, product(residuals, block.T), *given))


def _by_descent(
    held: WorkingSet, penalty: Penalty, batch: Stops, level: float, tol: float, budget: float
) -> _Batch:
    """Alternate alphas form two chains, which run on threads. ``held.coef`` is for ``level``."""
    design, count = held.design, batch.alphas.size
    # Equal lengths in a row let the processor predict where each short loop ends.
    order = design.lengths[held.members].argsort(kind="stable")
    block, lean = design.columns(held.members[order])
    given = design.correlations[held.members[order]], penalty.take(order)
    descent, transposed = Descent(block, lean, design.target), block.T
    solved = _Batch(
        np.empty((count, order.size)), np.empty((count, block.shape[1])), np.ones(count)
    )

    def settle(step: int, coef: FloatArray) -> None:
        alpha, goal = batch.alphas[step : step + 1], tol if batch.wanted[step] else ROUGH_GAP
        strictness, left = goal / 2, budget
        while True:
            sweeps, rested = descent.improve(coef, given[1], alpha[0], strictness, left)
            residual = design.target - transposed @ coef
            if lean is not None:
                residual += coef @ lean * design.roots
            gap = duality_gaps(coef[None], (block @ residual)[None], *given, alpha)[0]
            strictness, left = strictness / (4 if rested else 1), left - sweeps - 20
            if gap <= goal or left <= 0:
                solved.coef[step, order], solved.residuals[step], solved.gap[step] = (
                    coef,
                    residual,
                    gap,
                )
                return

    def follow(first: int) -> None:
        coef, trend, before = held.coef[order], held.trend[order], level
        for step in range(first, count, 2):
            # The path is piecewise linear, so its trend is a better start than its last point.
            change = batch.alphas[step] - before
            guess = coef + change * trend
            guess[guess * coef <= 0] = 0.0
            settle(step, guess)
            trend = (guess - coef) / change if change else trend
            coef, before = guess, batch.alphas[step]

    parallel_map(follow, range(min(count, 2)))
    return solved
