"""The exact solver: an active-set method on a Gram matrix.

It minimises ``w'Gw / 2 - c'w + alpha (l1·|w| + l2·w² / 2)``. Once the non-zero coefficients and
their signs are known that is a linear system, so the solver keeps a Cholesky factor of those
columns and corrects its guess: it drops columns whose sign comes out wrong, and appends those
whose gradient outweighs their penalty. Correlation does not slow it, and zeros are exact.
"""

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.regression.lasso.compiling import entry, flag, inner, integer, pasted, unsigned
from priorfit.regression.lasso.factor import BLOCK, Quadratic, State, append, remove, solve_backward
from priorfit.regression.lasso.optimality import ROUNDING, Penalty

# The first rounds at an alpha drop every wrong sign at once: quick, but not sure to descend.
BOLD_ROUNDS = 3
# With more than this share of the rank in use, what that undoes would take many swaps to repair.
BOLD_SHARE = 0.85
# Coefficients this large come from rounding in a dependent column, which then has to leave.
LONGEST_MOVE = 1e7

_NO_COLUMNS = np.empty((0, 0))


def solve_on_gram(
    gram: FloatArray,
    correlations: FloatArray,
    penalty: Penalty,
    alphas: FloatArray,
    start: FloatArray,
    rank: int,
    columns: FloatArray = _NO_COLUMNS,
) -> FloatArray:
    """The solution at each of the falling ``alphas``, one to a row. ``rank`` bounds the Gram's.

    Given ``columns``, one to a row, it fills in those rows of ``gram`` that it needs. The others
    keep the NaN that they must have on the diagonal.
    """
    size = correlations.size
    room = size if penalty.l2.any() else min(size, rank + 1)
    stride = room + 7 & ~7 | 8  # an odd number of cache lines, so that rows do not collide
    work, vectors = np.empty((room + 2 + BLOCK, stride)), np.zeros((5, size))
    vectors[0] = start
    state = State(
        work[:room],
        work[room : room + 2],
        work[room + 2 :],
        *np.empty((2, size), np.intp),
        *vectors,
    )
    path = np.empty((alphas.size, size))
    _follow_path(Quadratic(gram, correlations, *penalty, columns), state, alphas, path)
    return path


@entry
def _follow_path(problem: Quadratic, state: State, alphas: FloatArray, path: FloatArray) -> None:
    """Fill ``path``, starting from ``state.coef``."""
    size, count, ridged = state.coef.size, integer(0), False
    for j in range(size):
        ridged |= problem.l2[j] > 0
    for step in range(alphas.size):
        alpha, reach = alphas[step], 0.0
        if step == 0 or ridged:  # a ridge term changes the matrix with every alpha
            count = _factor_afresh(problem, state, alpha)
        if step > 1 and alphas[step - 1] < alphas[step - 2]:
            reach = (alpha - alphas[step - 1]) / (alphas[step - 1] - alphas[step - 2])
        # Gradients are piecewise linear in alpha, so their trend tells who will enter.
        for j in range(size):
            state.pull[j] = state.gradient[j] + reach * (state.gradient[j] - state.previous[j])
            state.previous[j] = state.gradient[j]
        count = _solve(problem, state, count, alpha)
        for j in range(size):
            path[step, j] = state.coef[j]


@pasted
def _solve(problem: Quadratic, state: State, count: int, alpha: float) -> int:
    """Reach the optimum at one alpha, and return the number of active columns.

    Every careful round lowers the objective, so none repeats. Where rounding hides the gain, the
    margin that a column needs to enter doubles, which ends the search.
    """
    size, margin, best, length = state.coef.size, ROUNDING, 0.0, 1.0
    for attempt in range(100 + 20 * size):
        waiting = _shortlist(problem, state, alpha, margin * length, 4 + count // 8)
        if waiting == 0 and attempt > 0:
            break
        bold = attempt < BOLD_ROUNDS and count < BOLD_SHARE * len(state.upper)
        count, weak = append(problem, state, count, waiting, alpha, attempt > 0)
        newest = state.active[count - 1] if weak else -1
        while True:
            kept = _advance(problem, state, count, alpha, bold and not weak)
            if kept == count:
                break
            count = kept
            if weak and state.signs[newest] != 0:  # its twin has left, so its pivot is now sound
                state.waiting[0] = newest
                count, weak = append(problem, state, count - 1, integer(1), alpha, attempt > 0)
        _update_gradient(problem, state, count, alpha)
        gain, length = 0.0, 1.0
        for i in range(count):
            gain += (state.forward[0, i] - alpha * state.forward[1, i]) ** 2
            length += abs(state.coef[state.active[i]])
        if attempt < BOLD_ROUNDS or gain > best:
            best = gain
        else:
            margin *= 2
    return count


@pasted
def _factor_afresh(problem: Quadratic, state: State, alpha: float) -> int:
    """Factor the non-zero columns. The smallest go last, from where it is cheap to leave."""
    waiting = integer(0)
    for j in range(state.coef.size):
        state.signs[j] = 0.0
        if state.coef[j] != 0:
            state.pull[j] = state.coef[j]
            waiting = _enqueue(state, waiting, state.coef.size, j)
    count, _ = append(problem, state, integer(0), waiting, alpha, flag(False))
    for j in range(state.coef.size):
        state.coef[j] *= abs(state.signs[j])
    return count


@inner
def _shortlist(problem: Quadratic, state: State, alpha: float, margin: float, most: int) -> int:
    """Line up the inactive columns whose pull most exceeds their penalty."""
    waiting = integer(0)
    for j in range(state.coef.size):
        pull = state.pull[j]
        excess = (pull if problem.positive else abs(pull)) - alpha * problem.l1[j]
        if excess > margin and state.signs[j] == 0:
            # Rounded, so that among equal columns the first wins, whatever the last digits say.
            state.pull[j] = np.float32(excess if pull > 0 else -excess)
            waiting = _enqueue(state, waiting, most, j)
    return waiting


@inner
def _enqueue(state: State, waiting: int, most: int, column: int) -> int:
    """Insert a column by the size of its pull into a queue of at most ``most``."""
    place, strength = waiting, abs(state.pull[column])
    while place > 0 and abs(state.pull[state.waiting[place - 1]]) < strength:
        if place < most:
            state.waiting[place] = state.waiting[place - 1]
        place -= 1
    if place < most:
        state.waiting[place] = column
    return waiting + (waiting < most)


@inner
def _advance(problem: Quadratic, state: State, count: int, alpha: float, bold: bool) -> int:
    """Move toward the optimum for the present signs, and drop the columns that block the way."""
    goal, blocked_at = state.scratch[0], state.scratch[1]
    for i in range(count):
        goal[i] = state.forward[0, i] - alpha * state.forward[1, i]
    solve_backward(state.upper, count, goal)
    step, length = 1.0, 0.0
    for i in range(count):
        j = state.active[i]
        blocked_at[i], length = 2.0, length + abs(goal[i])
        if goal[i] * state.signs[j] <= 0 and (problem.positive or alpha * problem.l1[j] > 0):
            moves = state.coef[j] != 0 and not bold
            blocked_at[i] = state.coef[j] / (state.coef[j] - goal[i]) if moves else 0.0
            step = blocked_at[i] if blocked_at[i] < step else step
    if not step * length < LONGEST_MOVE:
        step = blocked_at[count - 1] = 0.0
    for i in range(count - 1, -1, -1):
        j = state.active[i]
        moved = goal[i] if step == 1 else state.coef[j] + step * (goal[i] - state.coef[j])
        state.coef[j] = moved
        if blocked_at[i] <= step or (blocked_at[i] <= 1 and moved * state.signs[j] < 0):
            state.coef[j] = state.signs[j] = 0.0
            count -= 1
            remove(state, i, count)
    return count


@inner
def _update_gradient(problem: Quadratic, state: State, count: int, alpha: float) -> None:
    """Compute ``c - Gw`` from the Gram rows of the active or the inactive, whichever are fewer."""
    gram, coef, gradient, size = problem.gram, state.coef, state.gradient, state.coef.size
    for j in range(size):
        gradient[j] = problem.correlations[j]
    if 2 * count < size or problem.columns.size:
        for i in range(0, count - 3, 4):
            p, q, r, s = (
                state.active[i],
                state.active[i + 1],
                state.active[i + 2],
                state.active[i + 3],
            )
            w, x, y, z = coef[p], coef[q], coef[r], coef[s]
            for c in range(unsigned(size)):
                gradient[c] -= w * gram[p, c] + x * gram[q, c] + y * gram[r, c] + z * gram[s, c]
        for i in range(count - count % 4, count):
            p = state.active[i]
            w = coef[p]
            for c in range(unsigned(size)):
                gradient[c] -= w * gram[p, c]
    else:
        for j in range(size):
            if state.signs[j] == 0:
                fitted = 0.0
                for c in range(unsigned(size)):
                    fitted += gram[j, c] * coef[c]
                gradient[j] -= fitted
            else:
                gradient[j] = alpha * problem.l1[j] * state.signs[j]
    for j in range(size):
        state.pull[j] = gradient[j]
