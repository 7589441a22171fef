"""Coordinate descent with Anderson's extrapolation, for when a Cholesky factor costs too much.

That is on large sparse data, and for an elastic net that keeps far more columns than rows. A
sweep costs two passes over the active columns. It stops on the duality gap.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy import uintp

from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.lasso.compiling import entry, inlined, inner
from priorfit.regression.lasso.optimality import ROUNDING, Penalty, duality_gaps

# Sweeps between extrapolations.
MEMORY = 6
# Columns are swept if their gradient is expected to reach this share of their penalty.
NEAR = 0.9
# The kernel returns after about this many multiplications, so that Ctrl-C is heard.
CALL_WORK = 300_000_000


class PackedColumns(NamedTuple):
    """Standardised columns, stored uncentred so that they stay sparse.

    Column ``j`` is ``scale[j]`` times its stored values, less ``lean[j]`` times the intercept's
    unit vector. Dense columns have no ``rows``.
    """

    starts: IntArray
    rows: np.ndarray
    values: FloatArray
    scale: FloatArray
    lean: FloatArray
    target: FloatArray

    def gradient(self, coef: FloatArray) -> FloatArray:
        """Each column's product with the residual."""
        gradient = np.empty(coef.size)
        _fill_gradient(self, coef, self.target.copy(), gradient)
        return gradient


class _Work(NamedTuple):
    residual: FloatArray  # without its centring
    change: FloatArray
    active: IntArray
    history: FloatArray  # the active coefficients after each of the last sweeps
    system: FloatArray


def descend(
    columns: PackedColumns,
    correlations: FloatArray,
    penalty: Penalty,
    alphas: FloatArray,
    start: FloatArray,
    tol: float,
    most_sweeps: Callable[[int, int], float],
) -> Iterator[tuple[FloatArray, float]]:
    """Yield the solution and its gap at each alpha.

    ``most_sweeps`` is the budget for one alpha, given the active columns and their stored values.
    """
    lengths = np.diff(columns.starts)
    # Equal lengths in a row let the processor predict where each short loop ends.
    order = np.argsort(lengths.astype(np.min_scalar_type(lengths.max())), kind="stable")
    coef = older_coef = start
    gradient = older_gradient = columns.gradient(start) if start.any() else correlations
    for step, alpha in enumerate(alphas):
        reach = 0.0
        if step > 1 and alphas[step - 1] < alphas[step - 2]:
            reach = min((alpha - alphas[step - 1]) / (alphas[step - 1] - alphas[step - 2]), 2.0)
        # The path is piecewise linear, so its trend is a better start than its last point.
        guess, pull = np.empty((2, coef.size))
        _extrapolate(coef, older_coef, gradient, older_gradient, reach, guess, pull)
        older_coef, older_gradient, coef = coef, gradient, guess
        l1, l2, sweeps, strictness = alpha * penalty.l1, alpha * penalty.l2, 0, tol / 2
        while True:
            swept = (coef != 0) | ((pull if penalty.positive else np.abs(pull)) > NEAR * l1)
            members = order[swept[order]]
            stored = int(lengths[members].sum()) + 1
            budget = min(most_sweeps(members.size, stored) - sweeps, CALL_WORK / stored + MEMORY)
            work = _Work(
                columns.target.copy(),
                np.empty_like(columns.target),
                np.empty_like(members),
                np.empty((MEMORY + 1, members.size)),
                np.empty((MEMORY, MEMORY + 1)),
            )
            scaled = Penalty(l1, l2, penalty.positive)
            done = _converge(columns, members, scaled, coef, work, strictness, int(budget))
            pull = gradient = columns.gradient(coef)
            gap = duality_gaps(
                coef[None], pull[None], correlations, penalty, alphas[step : step + 1]
            )
            sweeps += done + MEMORY
            if gap[0] <= tol or sweeps >= most_sweeps(members.size, stored):
                break
            if done < budget:
                strictness /= 4
        yield coef, gap[0]


@entry
def _extrapolate(
    coef: FloatArray,
    older_coef: FloatArray,
    gradient: FloatArray,
    older_gradient: FloatArray,
    reach: float,
    guess: FloatArray,
    pull: FloatArray,
) -> None:
    for j in range(coef.size):
        moved = coef[j] + reach * (coef[j] - older_coef[j])
        guess[j] = moved if moved * coef[j] > 0 else 0.0
        pull[j] = gradient[j] + reach * (gradient[j] - older_gradient[j])


@entry
def _converge(
    columns: PackedColumns,
    members: IntArray,
    penalty: Penalty,
    coef: FloatArray,
    work: _Work,
    strictness: float,
    budget: int,
) -> int:
    """Improve the members' ``coef`` in place until they barely move. Returns the sweeps made."""
    residual, active, history, sweeps = work.residual, work.active, work.history, 0
    level = _subtract_fit(columns, coef, residual)
    while sweeps < budget:
        level, moved = _sweep(columns, members, penalty, coef, residual, level, history[0])
        count, length, sweeps = np.intp(0), 0.0, sweeps + 1
        for j in members:
            if coef[j] != 0:
                active[count], history[0, count] = j, coef[j]
                count, length = count + 1, length + abs(coef[j])
        enough = strictness / (length + 1e-3) + ROUNDING / 8 * (1 + length)
        if moved <= enough:
            break
        for age in range(1, MEMORY + 1):
            level, moved = _sweep(
                columns, active[:count], penalty, coef, residual, level, history[age]
            )
            sweeps += 1
            if moved <= enough:
                break
        else:
            _anderson(history, count, work.system)
            level = _try_leap(columns, active[:count], penalty, coef, work, level)
    return sweeps


@inner
def _sweep(
    columns: PackedColumns,
    members: IntArray,
    penalty: Penalty,
    coef: FloatArray,
    residual: FloatArray,
    level: float,
    record: FloatArray,
) -> tuple[float, float]:
    """Minimise over each member in turn. ``level`` is the residual's part along the intercept.

    Returns the new level and the largest correction to a gradient.
    """
    moved = 0.0
    for place in range(members.size):
        j = uintp(members[place])
        pull = coef[j] + _dot(columns, j, residual) - columns.lean[j] * level
        excess = (pull if penalty.positive else abs(pull)) - penalty.l1[j]
        curvature = 1 + penalty.l2[j]
        record[place] = new = np.copysign(excess, pull) / curvature if excess > ROUNDING else 0.0
        step = new - coef[j]
        if step != 0:
            _subtract(columns, j, step, residual)
            coef[j], level = new, level - step * columns.lean[j]
            moved = abs(step) * curvature if abs(step) * curvature > moved else moved
    return level, moved


@inner
def _anderson(history: FloatArray, count: int, system: FloatArray) -> None:
    """Overwrite ``history[0]`` with the mix of the iterates whose mixed steps are shortest."""
    for a in range(MEMORY):
        for b in range(a, MEMORY):
            total = 0.0
            for c in range(uintp(count)):
                total += (history[a + 1, c] - history[a, c]) * (history[b + 1, c] - history[b, c])
            system[a, b] = system[b, a] = total * (1 + 1e-12 * (a == b))
        system[a, MEMORY] = 1.0
    for a in range(MEMORY):  # Gauss-Jordan; a zero pivot gives NaN, which the caller rejects
        for b in range(MEMORY):
            multiple = (a != b) * system[b, a] / system[a, a]
            for c in range(MEMORY + 1):
                system[b, c] -= multiple * system[a, c]
    total = 0.0
    for a in range(MEMORY):
        total += system[a, MEMORY] / system[a, a]
    for c in range(uintp(count)):
        history[0, c] = history[MEMORY, c]
    for a in range(MEMORY - 1):
        weight = system[a, MEMORY] / system[a, a] / total
        for c in range(uintp(count)):
            history[0, c] += weight * (history[a + 1, c] - history[MEMORY, c])


@inner
def _try_leap(
    columns: PackedColumns,
    members: IntArray,
    penalty: Penalty,
    coef: FloatArray,
    work: _Work,
    level: float,
) -> float:
    """Move ``coef`` to ``history[0]`` if that lowers the objective, and return the residual's level.

    The change is summed directly, as near the optimum it is far below the objective's rounding.
    """
    residual, change, goal, lift, loss = work.residual, work.change, work.history[0], 0.0, 0.0
    for i in range(change.size):
        change[i] = 0.0
    for place in range(members.size):
        j = uintp(members[place])
        goal[place] = new = goal[place] if goal[place] * coef[j] > 0 else 0.0
        step = new - coef[j]
        _subtract(columns, j, step, change)
        lift -= step * columns.lean[j]
        loss += step * (np.copysign(penalty.l1[j], coef[j]) + penalty.l2[j] * (coef[j] + step / 2))
    for i in range(change.size):
        loss += change[i] * (residual[i] + change[i] / 2)
    if not loss - lift * (level + lift / 2) < 0:
        return level
    for i in range(change.size):
        residual[i] += change[i]
    for place in range(members.size):
        coef[members[place]] = goal[place]
    return level + lift


@entry
def _fill_gradient(
    columns: PackedColumns, coef: FloatArray, residual: FloatArray, gradient: FloatArray
) -> None:
    level = _subtract_fit(columns, coef, residual)
    for j in range(uintp(coef.size)):
        gradient[j] = _dot(columns, j, residual) - columns.lean[j] * level


@inner
def _subtract_fit(columns: PackedColumns, coef: FloatArray, residual: FloatArray) -> float:
    level = 0.0
    for j in range(uintp(coef.size)):
        if coef[j] != 0:
            _subtract(columns, j, coef[j], residual)
            level -= coef[j] * columns.lean[j]
    return level


@inlined
def _dot(columns: PackedColumns, j: uintp, vector: FloatArray) -> float:
    start, total = uintp(columns.starts[j]), 0.0
    if columns.rows.size:
        for at in range(start, uintp(columns.starts[j + uintp(1)])):
            total += columns.values[at] * vector[columns.rows[at]]
    else:
        for i in range(uintp(vector.size)):
            total += columns.values[start + i] * vector[i]
    return total * columns.scale[j]


@inlined
def _subtract(columns: PackedColumns, j: uintp, times: float, vector: FloatArray) -> None:
    start, times = uintp(columns.starts[j]), times * columns.scale[j]
    if columns.rows.size:
        for at in range(start, uintp(columns.starts[j + uintp(1)])):
            vector[columns.rows[at]] -= times * columns.values[at]
    else:
        for i in range(uintp(vector.size)):
            vector[i] -= times * columns.values[start + i]
