"""Following a path on wide data, where the whole Gram matrix is out of reach.

A batch of alphas is solved on a working set of columns, screened against all the others at once,
and accepted up to the first alpha that wants another column.
"""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorfit._base.threads import parallel_map
from priorfit._base.types import FloatArray
from priorfit.regression.lasso.active_set import solve_on_gram
from priorfit.regression.lasso.descent import Descent
from priorfit.regression.lasso.design import Design, product
from priorfit.regression.lasso.newton import Newton
from priorfit.regression.lasso.optimality import Penalty, duality_gaps
from priorfit.regression.lasso.problem import Solutions, Stops
from priorfit.regression.lasso.screening import Intake, Screen
from priorfit.regression.lasso.working_set import WorkingSet

# A batch ends where alpha has fallen to this share, or at this length.
BATCH_RATIO = 0.58
LONGEST_BATCH = 40
# Up to this many rows or columns the exact solver is the quicker on sparse data too.
SMALL_FACTOR = 500
# It takes over from a stalled descent up to this many active columns.
LARGEST_FACTOR = 6000
MOST_SWEEPS = 10_000
# Up to this many rows, an elastic net can descend by Newton's method instead of by sweeps.
NEWTON_ROWS = 1500
# It gets the first try on these. Sweeps of sparse columns are so cheap that they come before it.
NEWTON_FIRST = np.ndarray
# The gap that will do at a step on the way, as a share of the penalty, which scales the objective.
ROUGH_GAP = 0.003


class _Batch(NamedTuple):
    coef: FloatArray
    residuals: FloatArray
    gap: FloatArray


def follow_in_batches(
    design: Design, penalty: Penalty, stops: Stops, start: FloatArray, tol: float
) -> Iterator[Solutions]:
    held = WorkingSet(design, start, stops.alphas[0])
    screen, solvers = Screen(design, penalty, start, held.alpha), _Solvers(design, penalty, tol)
    kept = held.members.copy()
    while (alphas := stops.alphas).size:
        batch = stops.take(
            slice(np.count_nonzero(alphas[:LONGEST_BATCH] >= BATCH_RATIO * alphas[0]))
        )
        exact = kept.size < solvers.exact_below
        # A new column costs the exact solver a row of the Gram matrix, and descent next to nothing.
        if exact:
            room = int(min(2 * kept.size, solvers.exact_below - kept.size, 1900))
            intake = Intake(1.2, 50, room + 100)
        else:
            intake = Intake(2.0, 500 + kept.size // 4, 20 * kept.size + 4000)
        held.admit(*screen.choose(batch.alphas[-1], held.members, kept, intake))
        solved = solvers.exactly(held, batch) if exact else solvers.by_descent(held, batch)
        if solved is None:
            held = held.without_idle_members()
            kept = held.members.copy()
            continue
        members, path = held.members, solved.coef
        good = screen.check(batch, members, path, solved.residuals)
        if good:
            used = np.flatnonzero(path[:good].any(axis=0))
            yield Solutions(members[used], path[:good, used], solved.gap[:good])
        last = min(good, len(path) - 1)
        # Without progress nothing leaves the set, so it must end up large enough.
        kept = members[path[last:].any(axis=0)] if good else members.copy()
        held.move_to(path[: last + 1], alphas[: last + 1])
        stops = stops.take(slice(good, None))


class _Solvers:
    """The two ways to solve a batch on the working set, and when to use which."""

    def __init__(self, design: Design, penalty: Penalty, tol: float) -> None:
        self.design, self.penalty, self.tol = design, penalty, tol
        self.exact_below = _factor_pays_below(design, penalty)
        self.hurried, self.patience = True, MOST_SWEEPS
        self.may_use_newton = design.roots.size <= LARGEST_FACTOR and bool(penalty.l2.any())
        first = isinstance(design.X, NEWTON_FIRST) and design.roots.size <= NEWTON_ROWS
        self.newton = self.may_use_newton and first

    def exactly(self, held: WorkingSet, batch: Stops) -> _Batch:
        gram, block, lean = held.gram()
        members = held.members
        given = self.design.correlations[members], self.penalty.take(members), batch.alphas
        coef = solve_on_gram(gram, *given, held.coef, block.shape[1])
        residuals = self.design.residuals(coef, block, lean)
        return _Batch(coef, residuals, duality_gaps(coef, product(residuals, block.T), *given))

    def by_descent(self, held: WorkingSet, batch: Stops) -> _Batch | None:
        """None where descent has stalled, and the next method is to take over."""
        X, active, budget = self.design.X, int(np.count_nonzero(held.coef)), float(self.patience)
        newton_is_next = self.may_use_newton and not self.newton
        if self.hurried:  # the cost of the next method's factors at one alpha, in sweeps
            side, least = (min(active, X.shape[0]), 100) if newton_is_next else (active, 500)
            sweep = (active + 1) * (X.size / X.shape[1] + 1)
            budget = min(least + side**2 * (3 + side / 400) / sweep, budget)
        rough = ROUGH_GAP * np.minimum(batch.alphas * np.median(self.penalty.l1[held.members]), 1)
        goals = np.where(batch.wanted, self.tol, np.maximum(rough, self.tol))
        solved = _descend(
            Newton if self.newton else Descent, held, self.penalty, batch.alphas, goals, budget
        )
        if (solved.gap <= goals).all():
            return solved
        if newton_is_next:
            self.newton, self.exact_below = True, max(self.exact_below, X.shape[0])
            return None
        if not self.hurried:
            self.patience = MOST_SWEEPS // 100  # smaller alphas are harder still
            return solved
        self.hurried = False
        if min(X.shape) < LARGEST_FACTOR and not self.penalty.l2.any():
            self.exact_below = np.inf
        elif np.count_nonzero(solved.coef[0]) < LARGEST_FACTOR:
            self.exact_below = max(self.exact_below, LARGEST_FACTOR)
        return None


def _factor_pays_below(design: Design, penalty: Penalty) -> float:
    """The number of active columns at which descent becomes the better first try."""
    if sparse.issparse(design.X) and min(design.X.shape) > SMALL_FACTOR:
        return 0
    if not penalty.l2.any():
        return np.inf
    # An elastic net is factored anew at each alpha: k³/3 against a few n²k, or many sweeps of 4nk.
    return 100 + min(2 * design.roots.size, np.sqrt(1200 * design.roots.size))


def _descend(
    method: type[Newton | Descent],
    held: WorkingSet,
    penalty: Penalty,
    alphas: FloatArray,
    goals: FloatArray,
    budget: float,
) -> _Batch:
    """Alternate alphas form two chains, which run on threads."""
    design, count, order = held.design, alphas.size, np.arange(held.members.size)
    if sparse.issparse(design.X):
        # Equal lengths in a row let the processor predict where each short loop ends.
        order = np.diff(design.X.indptr)[held.members].argsort(kind="stable")
    shared = method(design, held.members[order], penalty)
    path, residuals, gap = solved = _Batch(
        np.empty((count, order.size)), np.empty((count, design.roots.size)), np.empty(count)
    )

    def follow(first: int) -> None:
        coef, trend, before, sweeps = held.coef[order], held.trend[order], held.alpha, budget
        solver = copy(shared)
        for step in range(first, count, 2):
            # The path is piecewise linear, so its trend is a better start than its last point.
            change = alphas[step] - before
            guess = coef + change * trend
            guess[guess * coef <= 0] = 0.0
            residuals[step], gap[step] = solver.settle(guess, alphas[step], goals[step], sweeps)
            sweeps = sweeps if gap[step] <= goals[step] else min(sweeps, MOST_SWEEPS / 100)
            trend = (guess - coef) / change if change else trend
            path[step, order], coef, before = guess, guess, alphas[step]

    parallel_map(follow, range(min(count, 2)))
    return solved
