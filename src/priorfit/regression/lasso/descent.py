"""Coordinate descent with Anderson's extrapolation, for when a Cholesky factor costs too much.

That is on large sparse data, and for an elastic net that keeps far more columns than rows. A
sweep costs two passes over the active columns. It stops on the duality gap.
"""

from typing import NamedTuple

import numpy as np

from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.lasso.compiling import entry, inner, integer, pasted, unsigned
from priorfit.regression.lasso.design import Design
from priorfit.regression.lasso.optimality import ROUNDING, Penalty, duality_gaps
from priorfit.regression.lasso.sparse_design import Stored

# Sweeps between extrapolations.
MEMORY = 6
# The kernel returns after about this many multiplications, so that Ctrl-C is heard.
CALL_WORK = 300_000_000


class _Columns(NamedTuple):
    """Column ``j`` is its stored values less ``lean[j]`` times the intercept's unit vector."""

    starts: IntArray
    rows: np.ndarray  # empty for dense columns
    values: FloatArray
    lean: FloatArray


class _Work(NamedTuple):
    residual: FloatArray  # without its centring
    change: FloatArray
    everyone: IntArray
    active: IntArray
    history: FloatArray  # the active coefficients after each of the last sweeps
    system: FloatArray


class Descent:
    """The problem on some of a design's columns, which are swept in the order given."""

    def __init__(self, design: Design, members: IntArray, penalty: Penalty) -> None:
        self.design, self.penalty = design, penalty.take(members)
        self.correlations = design.correlations[members]
        self.block, lean = design.columns(members)
        self.transposed = self.block.T
        if lean is None:
            starts = np.arange(members.size + 1) * design.roots.size
            no_rows = np.empty(0, np.uint32)
            self.columns = _Columns(starts, no_rows, self.block.ravel(), np.zeros(members.size))
        else:
            self.columns = _Columns(*Stored.of(self.block), lean)

    def settle(
        self, coef: FloatArray, alpha: float, goal: float, budget: float
    ) -> tuple[FloatArray, float]:
        """Improve ``coef`` in place until its gap meets the goal, or ``budget`` sweeps are spent.

        Returns the residual and the gap.
        """
        design, (l1, l2, positive), strictness = self.design, self.penalty, goal / 2
        scaled, given = Penalty(alpha * l1, alpha * l2, positive), (self.correlations, self.penalty)
        while True:
            most = 1 + int(min(budget, CALL_WORK / (self.columns.values.size + 1)))
            sweeps = _converge(self.columns, scaled, coef, self._work(), strictness, most)
            residual = design.target - self.transposed @ coef
            residual += coef @ self.columns.lean * design.roots
            gradient = self.block @ residual
            gap = duality_gaps(coef[None], gradient[None], *given, np.array([alpha]))[0]
            budget -= sweeps + 20  # the check has its cost too
            if gap <= goal or budget <= 0:
                return residual, gap
            strictness /= 4 if sweeps < most else 1

    def _work(self) -> _Work:
        size, target = self.correlations.size, self.design.target
        lists = np.arange(size), np.empty(size, np.intp)
        tables = np.empty((MEMORY + 1, size)), np.empty((MEMORY, MEMORY + 1))
        return _Work(target.copy(), np.empty_like(target), *lists, *tables)


@entry
def _converge(
    columns: _Columns,
    penalty: Penalty,
    coef: FloatArray,
    work: _Work,
    strictness: float,
    budget: int,
) -> int:
    residual, active, history = work.residual, work.active, work.history
    level, count, sweeps, age, enough = 0.0, integer(0), 0, 0, 0.0
    for j in range(unsigned(coef.size)):
        _subtract(columns, j, coef[j], residual)
        level -= coef[j] * columns.lean[j]
    while sweeps < budget:
        # Each cycle is one sweep of all the columns, then several of those that are not zero.
        members = active[:count] if age else work.everyone[:]
        level, moved = _sweep(columns, members, penalty, coef, residual, level, history[age])
        sweeps += 1
        if age == 0:
            count, length = 0, 0.0
            for j in range(unsigned(coef.size)):
                active[count], history[0, count] = j, coef[j]
                count, length = count + (coef[j] != 0), length + abs(coef[j])
            # The gap is about |w|₁ times the error of the gradient.
            enough = strictness / (length + 1e-3) + ROUNDING / 8 * (1 + length)
            if moved <= enough:
                break
        if age == MEMORY:
            _anderson(history, count, work.system)
            level = _try_leap(columns, members, penalty, coef, work, level)
        age = 0 if age == MEMORY or moved <= enough else age + 1
    return sweeps


@pasted
def _sweep(
    columns: _Columns,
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
        j = unsigned(members[place])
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
    last = len(system)
    for a in range(last):
        for b in range(a, last):
            total = 0.0
            for c in range(unsigned(count)):
                total += (history[a + 1, c] - history[a, c]) * (history[b + 1, c] - history[b, c])
            system[a, b] = system[b, a] = total * (1 + 1e-12 * (a == b))
        system[a, last] = 1.0
    for a in range(last):  # Gauss-Jordan; a zero pivot gives NaN, which the leap rejects
        for b in range(last):
            multiple = (a != b) * system[b, a] / system[a, a]
            for c in range(last + 1):
                system[b, c] -= multiple * system[a, c]
    total = 0.0
    for a in range(last):
        system[a, 0] = system[a, last] / system[a, a]
        total += system[a, 0]
    for c in range(unsigned(count)):
        leap = 0.0
        for a in range(MEMORY):
            leap += system[a, 0] * (history[a + 1, c] - history[last, c])
        history[0, c] = history[last, c] + leap / total


@inner
def _try_leap(
    columns: _Columns,
    members: IntArray,
    penalty: Penalty,
    coef: FloatArray,
    work: _Work,
    level: float,
) -> float:
    """Move ``coef`` to ``history[0]`` if that lowers the objective, and return the new level.

    The change is summed directly, as near the optimum it is far below the objective's rounding.
    """
    residual, change, goal = work.residual, work.change, work.history[0]
    lift = loss = distance = 0.0
    for i in range(change.size):
        change[i] = 0.0
    for place in range(members.size):
        j = unsigned(members[place])
        goal[place] = new = goal[place] if goal[place] * coef[j] > 0 else 0.0
        step = new - coef[j]
        _subtract(columns, j, step, change)
        lift, distance = lift - step * columns.lean[j], distance + abs(step)
        loss += step * (np.copysign(penalty.l1[j], coef[j]) + penalty.l2[j] * (coef[j] + step / 2))
    for i in range(change.size):
        loss += change[i] * (residual[i] + change[i] / 2)
    if not loss - lift * (level + lift / 2) < -ROUNDING * distance:
        return level
    for i in range(change.size):
        residual[i] += change[i]
    for place in range(members.size):
        coef[members[place]] = goal[place]
    return level + lift


@pasted
def _dot(columns: _Columns, j: int, vector: FloatArray) -> float:
    start, total = unsigned(columns.starts[j]), 0.0
    if columns.rows.size:
        for at in range(start, unsigned(columns.starts[j + unsigned(1)])):
            total += columns.values[at] * vector[columns.rows[at]]
    else:
        for i in range(unsigned(vector.size)):
            total += columns.values[start + i] * vector[i]
    return total


@pasted
def _subtract(columns: _Columns, j: int, times: float, vector: FloatArray) -> None:
    start = unsigned(columns.starts[j])
    if columns.rows.size:
        for at in range(start, unsigned(columns.starts[j + unsigned(1)])):
            vector[columns.rows[at]] -= times * columns.values[at]
    else:
        for i in range(unsigned(vector.size)):
            vector[i] -= times * columns.values[start + i]
