"""Iterative refinement of least squares, with residuals in twice float64's precision."""

import numpy as np

from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import EPSILON, FloatArray
from priorfit.regression.gaussian.solution import Solution
from priorfit.regression.gaussian.system import RidgeSystem
from priorfit.regression.pairs import Pair, multiply, sum_pairs
from priorfit.regression.row_blocks import column_squares, dense
from priorfit.regression.rows import Rows

BLOCK_CELLS = 30_000
# Up to this size a step costs less than the fit, so it is always taken.
CHEAP_CELLS = 1_500
TOLERATED_ERROR = 1e-10
MOST_STEPS = 6


def needs_refining(system: RidgeSystem, solution: Solution) -> bool:
    """Whether the forward error bound, relative to the coefficients, calls for more digits."""
    size = len(system.reach)
    if system.summary.n_rows * size <= CHEAP_CELLS:
        return True
    lengths = system.lengths[:size]
    condition = np.sqrt((solution.covariances[0].diagonal() * lengths**2).max())
    effects = np.sqrt(column_squares(solution.coef * lengths[:, None]))
    residuals = np.sqrt(column_squares(solution.residuals))
    errors = EPSILON * condition * (effects + condition * residuals)
    return bool((errors > TOLERATED_ERROR * effects).any())


def refine(
    system: RidgeSystem, rows: Rows, solution: Solution, target: int
) -> tuple[Solution, float]:
    """One target's solution and intercept, correct to the last digits that the data hold."""
    summary, size = system.summary, len(system.reach)
    origin, offset = (
        each[:size] * system.fit_intercept for each in (summary.origin, summary.offset)
    )
    root, coef = solution.covariances[0].root, solution.coef[:, target]
    intercept = float(system.intercepts(solution.coef.T)[target])
    lengths, last_move = system.lengths[:size], np.inf
    for _ in range(MOST_STEPS):
        (high, low), rss = _gradient(rows, target, coef, intercept)
        shift_high, shift_low = multiply(origin, high[0])
        total = (high[0] + low[0]) * system.fit_intercept
        centred = (high[1:] - shift_high) + (low[1:] - shift_low - origin * low[0]) - offset * total
        along = root.T @ centred
        step = root @ along
        rss = max(rss - along @ along - total**2 / summary.weight, 0.0)
        move = np.abs(step * lengths).max(initial=0.0)
        if move > last_move:  # too ill-conditioned to converge further
            break
        coef = coef + step
        intercept += total / summary.weight - (origin + offset) @ step
        if move > last_move / 2 or (np.abs(step) <= 1e-13 * np.abs(coef)).all():
            break
        last_move = move
    return Solution(coef[:, None], np.sqrt([[rss]]), np.empty((0, 1)), *solution[3:]), intercept


def _gradient(rows: Rows, target: int, coef: FloatArray, intercept: float) -> tuple[Pair, float]:
    """``[1, X]' W r`` and ``r' W r`` for the residuals ``r``."""
    weights, terms = rows.weights, np.concatenate([[-intercept], -coef, [1.0]])

    def of_block(span: slice) -> FloatArray:
        y = rows.y[span, target]
        block = np.column_stack([np.ones(len(y)), dense(rows.X[span]).astype(np.float64), y])
        residual, residual_low = sum_pairs(*multiply(block, terms), axis=1)
        pull, pull_low = residual, residual_low
        if weights is not None:
            pull, pull_low = multiply(residual, weights[span])
            pull_low += residual_low * weights[span]
        high, low = sum_pairs(*multiply(block, pull[:, None]), axis=0)
        low += pull_low @ block
        high[-1], low[-1] = pull @ residual, 0.0
        return np.array([high, low])

    spans = blocks(slice(0, len(rows.y)), max(1, BLOCK_CELLS // len(terms)))
    totals = np.array(parallel_map(of_block, spans))
    high, low = sum_pairs(totals[:, 0], totals[:, 1], axis=0)
    return (high[:-1], low[:-1]), float(high[-1])
