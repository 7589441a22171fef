"""Which of several independent quantities is the greatest, by quadrature on shared panels.

Arm i is the best with probability ∫ fᵢ Πⱼ Fⱼ, over the other arms j. The arm with the best mean
falls short by ∫ Fᵢ (1 - Πⱼ Fⱼ), and every other arm by that much more than its mean does. Nothing
is subtracted, so tiny answers keep their digits. Only densities are evaluated: the distribution
functions are their running integrals.
"""

from dataclasses import dataclass, field

import numpy as np

from priorfit._base.types import BoolArray, FloatArray
from priorfit.conjugate.arrays import quiet
from priorfit.conjugate.bells import Bell
from priorfit.conjugate.quadrature import (
    NEGLIGIBLE,
    TOLERANCE,
    WEIGHTS,
    log_cumulative,
    refine,
    roughness,
    running_totals,
    sample,
)
from priorfit.conjugate.special import sum_of_others


@quiet
def rank(arms: Bell, sign: int = 1) -> tuple[FloatArray, FloatArray]:
    """Each arm's chance of being best, and its expected loss. Smaller wins if ``sign`` is -1."""
    marks, widths = arms.marks(), arms.width()
    reach = sign * (marks[[0, -1]] + arms.offset_from(arms[0]))
    # An arm that ends before some other begins has no chance that float64 can express.
    racing = np.flatnonzero(reach.max(axis=0) >= reach.min(axis=0).max())
    # Positions count from the narrowest arm, which can least afford rounding.
    origin = arms[racing[widths[racing].argmin()]]
    leader = int((sign * arms.mean_above(origin))[racing].argmax())
    race = _Race(arms[racing], origin, sign, leader)
    edges = refine(
        race.log_densities, _shared_edges(sign * (marks[:, racing] + race.offsets)), race.judge
    )[0]
    chances = np.zeros(widths.size)
    chances[racing] = race.chances / race.chances.sum()
    ends = np.where(np.arange(racing.size) == leader, edges[0], edges[-1])
    least_loss = race.loss + race.arms.mean_beyond(sign * ends - race.offsets).sum()
    return chances, least_loss + np.abs(arms.mean_above(race.arms[leader]))


def _shared_edges(marks: FloatArray) -> FloatArray:
    """Each arm's marks, rounded to a power of two near their spacing so that like arms share."""
    gaps = np.abs(marks[1:] - marks[:-1])
    grain = np.exp2(np.floor(np.log2(gaps[gaps > 0])))
    inner = np.round(marks[1:][gaps > 0] / grain) * grain
    low, high = marks.min(), marks.max()
    return np.unique(np.concatenate([[low, high], inner.clip(low, high)]))


@dataclass
class _Race:
    """The integrands for arms that all have a chance. ``judge`` leaves its estimates behind."""

    arms: Bell
    origin: Bell
    sign: int
    leader: int
    chances: FloatArray = field(init=False)
    loss: float = field(init=False)

    def __post_init__(self) -> None:
        self.offsets = self.arms.offset_from(self.origin)
        self._columns = self.arms[:, None]

    def log_densities(self, points: FloatArray) -> FloatArray:
        positions = self.sign * points.ravel() - self.offsets[:, None]
        return self._columns.logpdf(positions).reshape(-1, *points.shape)

    def judge(self, edges: FloatArray, densities: FloatArray) -> BoolArray:
        left, right = running_totals(densities)
        log_below = log_cumulative(densities, left, right)
        log_rivals_below = sum_of_others(log_below, axis=0)
        winning = densities * np.exp(log_rivals_below)
        stretch = sample(lambda u: self.origin.log_stretch(self.sign * u), edges[:-1], edges[1:])
        beaten = np.exp(log_below[self.leader]) * -np.expm1(log_rivals_below[self.leader])
        losing = beaten * stretch
        self.chances, self.loss = (winning @ WEIGHTS).sum(axis=1), float((losing @ WEIGHTS).sum())

        chances = np.maximum(self.chances, NEGLIGIBLE)[:, None]
        # Lower tails matter only from where the best arm might lie, upper ones to an arm's chance.
        start = np.count_nonzero(np.log(left[:, 1:]).sum(axis=0) < np.log(chances.min()) - 30)
        lower = np.maximum(left[:, :-1], np.maximum(left[:, start, None], chances.min()))
        needed = np.minimum(lower, np.maximum(right[:, 1:], chances))
        rough = (roughness(densities) > TOLERANCE * needed) | (
            roughness(winning) > TOLERANCE * chances
        )
        return rough.any(axis=0) | (
            roughness(losing) > TOLERANCE * max(self.loss, NEGLIGIBLE * stretch.max())
        )
