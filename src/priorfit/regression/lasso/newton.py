"""Newton's method on the residual, for an elastic net that keeps more columns than rows.

Given the residual, each coefficient is its soft-thresholded gradient over its ridge term. That
leaves a convex problem in as many unknowns as rows, which correlation does not slow.
"""

import numpy as np
from scipy.linalg import lapack

from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.lasso.design import Design
from priorfit.regression.lasso.optimality import Penalty, duality_gaps
from priorfit.regression.row_blocks import dense

# A smaller ridge term is topped up by a pull toward the last estimate, which fades as that settles.
LEAST_CURVATURE = 1e-7
MOST_STEPS = 100


class Newton:
    """The problem on some of a design's columns."""

    def __init__(self, design: Design, members: IntArray, penalty: Penalty) -> None:
        self.design, self.penalty = design, penalty.take(members)
        self.correlations = design.correlations[members]
        self.block, self.lean = design.columns(members)
        # Replaced and never overwritten, so that each copy of a solver has its own.
        self._weights = np.zeros(members.size)
        self._sum: FloatArray | float = 0.0

    def settle(
        self, coef: FloatArray, alpha: float, goal: float, budget: float
    ) -> tuple[FloatArray, float]:
        """As ``Descent.settle``, with a budget of Newton steps."""
        block, l1, l2 = self.block, alpha * self.penalty.l1, alpha * self.penalty.l2
        curvature = np.maximum(l2, LEAST_CURVATURE)
        # Free of alpha where the ridge term counts, so that the Hessian's sum outlasts it.
        unit = alpha or 1.0
        weights = 1 / np.maximum(self.penalty.l2 * bool(alpha), LEAST_CURVATURE / unit)
        floor = -np.inf if self.penalty.positive else -l1

        def coef_for(pull: FloatArray) -> FloatArray:
            return (pull - np.clip(pull, floor, l1)) / curvature

        dual = self.design.residuals(coef[None], block, self.lean)[0]
        anchor = coef.copy()
        # Updated by small steps, and never recomputed, so that dividing it loses no digits.
        pull = block @ dual + (curvature - l2) * anchor
        for _ in range(int(min(budget, MOST_STEPS))):
            coef[:] = coef_for(pull)
            residual = self.design.residuals(coef[None], block, self.lean)[0]
            given = self.correlations, self.penalty, np.array([alpha])
            gap = duality_gaps(coef[None], (block @ residual)[None], *given)[0]
            if gap <= goal:
                break
            hessian = self._hessian(weights * (coef != 0), unit)
            step = lapack.dposv(hessian.T, residual - dual, lower=True, overwrite_a=True)[1]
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

    def _hessian(self, weights: FloatArray, alpha: float) -> FloatArray:
        """``I + sum(weights x x') / alpha``, from the last such sum where few weights differ."""
        if np.count_nonzero(weights != self._weights) >= np.count_nonzero(weights):
            self._weights, self._sum = np.zeros_like(weights), 0.0
        change = weights - self._weights
        for sign in (1, -1):
            if (chosen := np.flatnonzero(sign * change > 0)).size:
                scaled = self.block[chosen] * np.sqrt(sign * change[chosen])[:, None]
                self._sum = self._sum + sign * dense(scaled.T @ scaled)
        self._weights, roots = weights, self.design.roots
        hessian = np.zeros((roots.size, roots.size)) + self._sum / alpha
        if self.lean is not None and self.design.centred:  # sparse columns are not centred yet
            hessian -= np.outer(hessian @ roots, roots)
            hessian -= np.outer(roots, roots @ hessian)
        hessian.flat[:: roots.size + 1] += 1.0
        return hessian
