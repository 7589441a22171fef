"""The exact solver: an active-set method on a Gram matrix.

It minimises ``w'Gw / 2 - c'w + alpha (l1·|w| + l2·w² / 2)``. Once the non-zero coefficients and
their signs are known that is a linear system, so the solver keeps a Cholesky factor of those
columns and corrects its guess: it drops columns whose sign comes out wrong, and appends those
whose gradient outweighs their penalty. Correlation does not slow it, and zeros are exact.
"""

from typing import NamedTuple

import numpy as np

from priorfit._base.types import EPSILON, FloatArray, IntArray
from priorfit.regression.lasso.compiling import entry, flag, inner, integer, pasted, unsigned
from priorfit.regression.lasso.optimality import ROUNDING, Penalty

# Columns appended in one pass over the factor.
BLOCK = 24
# A column depends on the active ones if they explain all but this share of it.
WEAK_PIVOT = 1e-9
# The first rounds at an alpha drop every wrong sign at once: quick, but not sure to descend.
BOLD_ROUNDS = 3
# With more than this share of the rank in use, what that undoes would take many swaps to repair.
BOLD_SHARE = 0.85
# Coefficients this large come from rounding in a dependent column, which then has to leave.
LONGEST_MOVE = 1e7

_NO_COLUMNS = np.empty((0, 0))


class _Problem(NamedTuple):
    gram: FloatArray  # may be larger than the problem, which is its top left corner
    correlations: FloatArray
    l1: FloatArray
    l2: FloatArray
    positive: bool
    columns: FloatArray  # empty, or the source of the Gram matrix's rows, made as they are needed


class _State(NamedTuple):
    upper: FloatArray  # R, with R'R the Gram matrix of the active columns
    forward: FloatArray  # two rows: R' \\ correlations, and R' \\ (l1 x signs)
    scratch: FloatArray
    active: IntArray
    waiting: IntArray  # the columns about to be appended, the most promising first
    coef: FloatArray
    signs: FloatArray  # zero for an inactive column
    gradient: FloatArray
    previous: FloatArray  # the gradient at the alpha before
    pull: FloatArray  # what decides which columns enter, and with which sign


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
    state = _State(
        work[:room],
        work[room : room + 2],
        work[room + 2 :],
        *np.empty((2, size), np.intp),
        *vectors,
    )
    path = np.empty((alphas.size, size))
    _follow_path(_Problem(gram, correlations, *penalty, columns), state, alphas, path)
    return path


@entry
def _follow_path(problem: _Problem, state: _State, alphas: FloatArray, path: FloatArray) -> None:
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
def _solve(problem: _Problem, state: _State, count: int, alpha: float) -> int:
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
        count, weak = _append(problem, state, count, waiting, alpha, attempt > 0)
        newest = state.active[count - 1] if weak else -1
        while True:
            kept = _advance(problem, state, count, alpha, bold and not weak)
            if kept == count:
                break
            count = kept
            if weak and state.signs[newest] != 0:  # its twin has left, so its pivot is now sound
                state.waiting[0] = newest
                count, weak = _append(problem, state, count - 1, integer(1), alpha, attempt > 0)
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
def _factor_afresh(problem: _Problem, state: _State, alpha: float) -> int:
    """Factor the non-zero columns. The smallest go last, from where it is cheap to leave."""
    waiting = integer(0)
    for j in range(state.coef.size):
        state.signs[j] = 0.0
        if state.coef[j] != 0:
            state.pull[j] = state.coef[j]
            waiting = _enqueue(state, waiting, state.coef.size, j)
    count, _ = _append(problem, state, integer(0), waiting, alpha, flag(False))
    for j in range(state.coef.size):
        state.coef[j] *= abs(state.signs[j])
    return count


@inner
def _shortlist(problem: _Problem, state: _State, alpha: float, margin: float, most: int) -> int:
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
def _enqueue(state: _State, waiting: int, most: int, column: int) -> int:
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
def _append(
    problem: _Problem, state: _State, count: int, waiting: int, alpha: float, insist: bool
) -> tuple[int, bool]:
    """Extend the factor by those waiting columns that are independent of the active ones.

    With ``insist`` the first goes in even if it is not, alone, and the second result says so. Its
    pivot of rounding size sends the next step along the dependency until an older column reaches
    zero and leaves, which swaps the two.
    """
    upper, new = state.upper, state.scratch
    for first in range(0, waiting, BLOCK):
        old, width = count, waiting - first if waiting - first < BLOCK else BLOCK
        for slot in range(width):
            j = state.waiting[first + slot]
            if np.isnan(problem.gram[j, j]):
                _fill_gram_row(problem, j)
            for i in range(old):
                new[slot, i] = problem.gram[j, unsigned(state.active[i])]
        _solve_forward(upper, old, new, width)
        for slot in range(width):
            if count == len(upper):
                return count, False
            j, row = state.waiting[first + slot], count - old
            explained = toward_fit = toward_zero = 0.0
            for c in range(unsigned(old)):
                new[row, c] = new[slot, c]
            for i in range(old, count):
                overlap = 0.0
                for c in range(unsigned(i)):
                    overlap += new[i - old, c] * new[row, c]
                new[row, i] = (problem.gram[j, state.active[i]] - overlap) / upper[i, i]
            for c in range(unsigned(count)):
                explained += new[row, c] * new[row, c]
                toward_fit += new[row, c] * state.forward[0, c]
                toward_zero += new[row, c] * state.forward[1, c]
            whole = problem.gram[j, j] + alpha * problem.l2[j]
            weak = not whole - explained > WEAK_PIVOT * whole
            if weak and not (insist and first + slot == 0):
                continue
            pivot = np.sqrt(abs(whole - explained) + weak * EPSILON * whole)
            for i in range(count):
                upper[i, count] = new[row, i]
            if state.signs[j] == 0:
                state.signs[j] = 1.0 if state.pull[j] > 0 else -1.0
            upper[count, count], state.active[count] = pivot, j
            state.forward[0, count] = (problem.correlations[j] - toward_fit) / pivot
            state.forward[1, count] = (state.signs[j] * problem.l1[j] - toward_zero) / pivot
            count += 1
            if weak:
                return count, True
    return count, False


@pasted
def _fill_gram_row(problem: _Problem, j: int) -> None:
    columns = problem.columns
    for other in range(len(columns)):
        total = 0.0
        for c in range(columns.shape[1]):
            total += columns[j, c] * columns[other, c]
        problem.gram[j, other] = total


@inner
def _advance(problem: _Problem, state: _State, count: int, alpha: float, bold: bool) -> int:
    """Move toward the optimum for the present signs, and drop the columns that block the way."""
    goal, blocked_at = state.scratch[0], state.scratch[1]
    for i in range(count):
        goal[i] = state.forward[0, i] - alpha * state.forward[1, i]
    _solve_backward(state.upper, count, goal)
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
            _remove(state, i, count)
    return count


@pasted
def _remove(state: _State, place: int, count: int) -> None:
    """Delete a column of the factor, leaving ``count``, and rotate it back into a triangle."""
    upper, carried, one = state.upper, state.scratch[2], unsigned(1)
    for i in range(place + 1):
        for c in range(unsigned(place), unsigned(count)):
            upper[i, c] = upper[i, c + one]
    for c in range(unsigned(place), unsigned(count)):
        carried[c] = upper[place, c]
    for i in range(place, count):
        state.active[i] = state.active[i + 1]
        length = np.sqrt(carried[i] * carried[i] + upper[i + 1, i + 1] * upper[i + 1, i + 1])
        cosine, sine = carried[i] / length, upper[i + 1, i + 1] / length
        for c in range(unsigned(i), unsigned(count)):
            above, below = carried[c], upper[i + 1, c + one]
            upper[i, c] = cosine * above + sine * below
            carried[c] = cosine * below - sine * above
        for side in range(2):
            above, below = state.forward[side, i], state.forward[side, i + 1]
            state.forward[side, i] = cosine * above + sine * below
            state.forward[side, i + 1] = cosine * below - sine * above


@inner
def _update_gradient(problem: _Problem, state: _State, count: int, alpha: float) -> None:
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


@pasted
def _solve_forward(upper: FloatArray, count: int, sides: FloatArray, width: int) -> None:
    """Overwrite the first ``width`` rows of ``sides`` with their solutions of ``R'x = side``."""
    whole = count - count % 4
    for p in range(0, whole, 4):
        q, r, s = p + 1, p + 2, p + 3
        for slot in range(width):
            w = sides[slot, p] / upper[p, p]
            x = (sides[slot, q] - w * upper[p, q]) / upper[q, q]
            y = (sides[slot, r] - w * upper[p, r] - x * upper[q, r]) / upper[r, r]
            z = (sides[slot, s] - w * upper[p, s] - x * upper[q, s] - y * upper[r, s]) / upper[s, s]
            sides[slot, p], sides[slot, q], sides[slot, r], sides[slot, s] = w, x, y, z
            for c in range(unsigned(p + 4), unsigned(count)):
                sides[slot, c] -= (
                    w * upper[p, c] + x * upper[q, c] + y * upper[r, c] + z * upper[s, c]
                )
    for slot in range(width):
        for p in range(whole, count):
            for i in range(whole, p):
                sides[slot, p] -= sides[slot, i] * upper[i, p]
            sides[slot, p] /= upper[p, p]


@pasted
def _solve_backward(upper: FloatArray, count: int, side: FloatArray) -> None:
    """Overwrite ``side`` with the solution of ``Rx = side``."""
    whole = count - count % 4
    for p in range(count - 1, whole - 1, -1):
        for i in range(p + 1, count):
            side[p] -= upper[p, i] * side[i]
        side[p] /= upper[p, p]
    for p in range(whole - 4, -1, -4):
        q, r, s = p + 1, p + 2, p + 3
        w, x, y, z = side[p], side[q], side[r], side[s]
        for c in range(unsigned(p + 4), unsigned(count)):
            w -= upper[p, c] * side[c]
            x -= upper[q, c] * side[c]
            y -= upper[r, c] * side[c]
            z -= upper[s, c] * side[c]
        z /= upper[s, s]
        y = (y - z * upper[r, s]) / upper[r, r]
        x = (x - z * upper[q, s] - y * upper[q, r]) / upper[q, q]
        w = (w - z * upper[p, s] - y * upper[p, r] - x * upper[p, q]) / upper[p, p]
        side[p], side[q], side[r], side[s] = w, x, y, z
