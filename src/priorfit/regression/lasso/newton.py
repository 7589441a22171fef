"""Newton's method on the residual, for an elastic net that keeps more columns than rows.

Given the residual, each coefficient is its soft-thresholded gradient over its ridge term. That
leaves a convex problem in as many unknowns as rows, which correlation does not slow.
"""

import numpy as np
from scipy.linalg import lapack

from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.lasso.design import Design
from priorfit.regression.lasso.optimality import Penalty, duality_gaps

# A smaller ridge term is topped up by a pull toward the last estimate, which fades as that settles.
LEAST_CURVATURE = 1e-7
MOST_STEPS = 100


class Newton:
    """The problem on some of a dense design's columns."""

    def __init__(self, design: Design, members: IntArray, penalty: Penalty) -> None:
        self.target, self.penalty = design.target, penalty.take(members)
        self.correlations = design.correlations[members]
        self.block, _ = design.columns(members)

    def settle(
        self, coef: FloatArray, alpha: float, goal: float, budget: float
    ) -> tuple[FloatArray, float]:
        """As ``Descent.settle``, with a budget of Newton steps."""
        block, l1, l2 = self.block, alpha * self.penalty.l1, alpha * self.penalty.l2
        curvature = np.maximum(l2, LEAST_CURVATURE)
        floor = -np.inf if self.penalty.positive else -l1

        def coef_for(pull: FloatArray) -> FloatArray:
            return (pull - np.clip(pull, floor, l1)) / curvature

        dual = self.target - coef @ block
        anchor = coef.copy()
        # Updated by small steps, and never recomputed, so that dividing it loses no digits.
        pull = block @ dual + (curvature - l2) * anchor
        for _ in range(int(min(budget, MOST_STEPS))):
            coef[:] = coef_for(pull)
            residual = self.target - coef @ block
            given = self.correlations, self.penalty, np.array([alpha])
            gap = duality_gaps(coef[None], (block @ residual)[None], *given)[0]
            if gap <= goal:
                break
            step = _newton_step(block[coef != 0], curvature[coef != 0], residual - dual)
            change, length = block @ step, 1.0
            fall, bend = step @ (residual - dual), step @ step
            # Shorten the step until it no longer passes far beyond the minimum along its line.
            while length > 1e-9 and (
                length * bend + change @ (coef_for(pull + length * change) - coef) > 1.3 * fall
            ):
                length /= 2
            dual, pull = dual + length * step, pull + length * change
            moved = coef_for(pull)
            if length == 1 and np.array_equal(np.sign(moved), np.sign(coef)):
                pull, anchor = pull + (curvature - l2) * (moved - anchor), moved
        return residual, gap


def _newton_step(active: FloatArray, curvature: FloatArray, miss: FloatArray) -> FloatArray:
    active /= np.sqrt(curvature)[:, None]
    hessian = active.T @ active
    hessian.flat[:: len(hessian) + 1] += 1.0
    return lapack.dposv(hessian.T, miss, lower=True, overwrite_a=True)[1]
