"""The proof that comes with each solution: its duality gap.

Everything here is on the standard scale, where the columns and the response have length 1.
"""

from typing import NamedTuple

import numpy as np

from priorfit._base.types import EPSILON, FloatArray
from priorfit.regression.lasso.compiling import entry

# A gradient is known to about this much times (1 + |w|₁). A smaller excess is no violation.
ROUNDING = 16 * EPSILON
# Computing it a second way, as the checks do, can disagree by a multiple of that.
FORGIVEN = 16 * ROUNDING


class Penalty(NamedTuple):
    """``alpha (l1·|w| + l2·w² / 2)``, with ``w >= 0`` if ``positive``."""

    l1: FloatArray
    l2: FloatArray
    positive: bool

    def take(self, columns: np.ndarray) -> "Penalty":
        return Penalty(self.l1[columns], self.l2[columns], self.positive)


def duality_gaps(
    coef: FloatArray,
    gradient: FloatArray,
    correlations: FloatArray,
    penalty: Penalty,
    alphas: FloatArray,
) -> FloatArray:
    """How far above its minimum the objective of each row of ``coef`` can be, over that at zero.

    The dual point is the residual, shrunk until no column's gradient exceeds its penalty. Columns
    may be left out if they are zero and within their penalty.
    """
    gaps = np.empty(alphas.size)
    _fill_gaps(coef, gradient, correlations, *penalty, alphas, gaps)
    return gaps


@entry
def _fill_gaps(
    coef: FloatArray,
    gradient: FloatArray,
    correlations: FloatArray,
    l1: FloatArray,
    l2: FloatArray,
    positive: bool,
    alphas: FloatArray,
    gaps: FloatArray,
) -> None:
    for row in range(alphas.size):
        alpha, length, squares, paid, earned = alphas[row], 1.0, 1.0, 0.0, 0.0
        for j in range(l1.size):
            # The ridge term counts as extra rows of data, which makes an elastic net a lasso.
            w = coef[row, j]
            pull = gradient[row, j] - w * l2[j] * alpha
            length += abs(w)
            squares -= w * (correlations[j] + pull)
            paid += abs(w) * l1[j]
            earned += w * pull
        shrink, worst, rounding = 1.0, 0.0, FORGIVEN * length
        for j in range(l1.size):
            pull = gradient[row, j] - coef[row, j] * l2[j] * alpha
            pull, limit = pull if positive else abs(pull), alpha * l1[j]
            if pull > limit:
                worst = pull - limit if pull - limit > worst else worst
                if (pull - rounding) * shrink > limit:
                    shrink = limit / (pull - rounding)
        # An excess of rounding size is charged at first order, or a free column could never pass.
        charge = (length - 1) * (worst if worst < rounding else rounding)
        gap = abs(alpha * paid - shrink * earned) + charge
        gaps[row] = (1 - shrink) ** 2 * abs(squares) + 2 * gap
