"""The Cholesky factor of the active columns, kept up to date as they come and go."""

from typing import NamedTuple

import numpy as np

from priorfit._base.types import EPSILON, FloatArray, IntArray
from priorfit.regression.lasso.compiling import inner, pasted, unsigned

# Columns appended in one pass over the factor.
BLOCK = 24
# A column depends on the active ones if they explain all but this share of it.
WEAK_PIVOT = 1e-9


class Quadratic(NamedTuple):
    gram: FloatArray  # may be larger than the problem, which is its top left corner
    correlations: FloatArray
    l1: FloatArray
    l2: FloatArray
    positive: bool
    columns: FloatArray  # empty, or the source of the Gram matrix's rows, made as they are needed


class State(NamedTuple):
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


@inner
def append(
    problem: Quadratic, state: State, count: int, waiting: int, alpha: float, insist: bool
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
def _fill_gram_row(problem: Quadratic, j: int) -> None:
    columns = problem.columns
    for other in range(len(columns)):
        total = 0.0
        for c in range(columns.shape[1]):
            total += columns[j, c] * columns[other, c]
        problem.gram[j, other] = total


@pasted
def remove(state: State, place: int, count: int) -> None:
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
def solve_backward(upper: FloatArray, count: int, side: FloatArray) -> None:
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
