"""Which of several independent quantities is the greatest, by quadrature on shared panels.

Arm i is the best with probability ∫ fᵢ Πⱼ Fⱼ, over the other arms j. The arm with the best mean
falls short by ∫ Fᵢ (1 - Πⱼ Fⱼ), and every other arm by that much more than its mean does. Nothing
is subtracted, so tiny answers keep their digits. Only densities are evaluated: the distribution
functions are their running integrals.
"""

import numpy as np

from priorfit._base.threads import blocks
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

ARMS_PER_BLOCK = 16


@quiet
def rank(arms: Bell, sign: int = 1) -> tuple[FloatArray, FloatArray]:
    """Each arm's chance of being best, and its expected loss. Smaller wins if ``sign`` is -1."""
    marks, widths, (best, gaps) = arms.marks(), arms.width(), best_mean(arms, sign)
    reach = sign * (marks[[0, -1]] + arms.offset_from(arms[best]))
    # An arm that ends before some other begins has no chance that float64 can express.
    racing = np.flatnonzero(reach.max(axis=0) >= reach.min(axis=0).max())
    # Positions count from the narrowest arm, which can least afford rounding.
    origin = arms[racing[widths[racing].argmin()]]
    race = _Race(arms[racing], origin, sign, leader=int(np.searchsorted(racing, best)))
    edges = _shared_edges(sign * (marks[:, racing] + race.offsets))
    edges = refine(race.log_densities, edges, race.judge)[0]

    chances = np.zeros(widths.size)
    chances[racing] = race.chances / race.chances.sum()
    ends = np.where(racing == best, edges[0], edges[-1])
    least_loss = race.loss + race.arms.mean_beyond(sign * ends - race.offsets).sum()
    return chances, least_loss + gaps


def best_mean(arms: Bell, sign: int) -> tuple[int, FloatArray]:
    """The arm with the best mean, and how far each arm's mean is behind it."""
    best = 0
    # Gaps from a distant arm round together, so they are measured again from each new best.
    while (gaps := sign * arms.mean_above(arms[best])).max() > 0:
        best = int(gaps.argmax())
    return best, np.abs(gaps)


def _shared_edges(marks: FloatArray) -> FloatArray:
    """Each arm's marks, rounded to a power of two near their spacing so that like arms share."""
    gaps = np.abs(marks[1:] - marks[:-1])
    grain = np.exp2(np.floor(np.log2(gaps[gaps > 0])))
    inner = np.round(marks[1:][gaps > 0] / grain) * grain
    low, high = marks.min(), marks.max()
    return np.unique(np.concatenate([[low, high], inner.clip(low, high)]))


class _Race:
    """The integrands for arms that all have a chance. ``judge`` leaves its estimates behind."""

    chances: FloatArray
    loss: float

    def __init__(self, arms: Bell, origin: Bell, sign: int, leader: int) -> None:
        self.arms, self.origin, self.sign, self.leader = arms, origin, sign, leader
        self.offsets = arms.offset_from(origin)
        # Working on a block of arms at a time keeps the temporary arrays in the cache.
        self.blocks = list(blocks(slice(0, self.offsets.size), ARMS_PER_BLOCK))
        self.columns = [arms[block, None] for block in self.blocks]

    def log_densities(self, points: FloatArray) -> FloatArray:
        logs = np.empty((self.offsets.size, points.size))
        for block, arms in zip(self.blocks, self.columns, strict=True):
            logs[block] = arms.logpdf(self.sign * points.ravel() - self.offsets[block, None])
        return logs.reshape(-1, *points.shape)

    def judge(self, edges: FloatArray, densities: FloatArray) -> BoolArray:
        left, right = running_totals(densities)
        log_below = np.empty(densities.shape)
        for block in self.blocks:
            log_below[block] = log_cumulative(densities[block], left[block], right[block])
        log_leader = log_below[self.leader]
        log_rest = log_below[: self.leader].sum(axis=0) + log_below[self.leader + 1 :].sum(axis=0)

        stretch = sample(lambda u: self.origin.log_stretch(self.sign * u), edges[:-1], edges[1:])
        losing = np.exp(log_leader) * -np.expm1(log_rest) * stretch
        winning = np.subtract(log_rest + log_leader, log_below, out=log_below)
        np.exp(winning, out=winning)
        winning *= densities
        self.chances, self.loss = (winning @ WEIGHTS).sum(axis=1), float((losing @ WEIGHTS).sum())

        chances = np.maximum(self.chances, NEGLIGIBLE)[:, None]
        rough = roughness(densities) > TOLERANCE * _smallest_that_matters(left, right, chances)
        rough |= roughness(winning) > TOLERANCE * chances
        least_loss = max(self.loss, NEGLIGIBLE * stretch.max())
        return rough.any(axis=0) | (roughness(losing) > TOLERANCE * least_loss)


def _smallest_that_matters(left: FloatArray, right: FloatArray, chances: FloatArray) -> FloatArray:
    """For each arm and panel, the probability against which an error in its mass is measured."""
    # Before this panel the best arm cannot lie, so only each arm's total up to there matters.
    start = np.count_nonzero(np.log(left[:, 1:]).sum(axis=0) < np.log(chances.min()) - 30)
    smallest = np.maximum(left[:, :-1], np.maximum(left[:, start, None], chances.min()))
    upper = np.maximum(right[:, start + 1 :], chances)
    smallest[:, start:] = np.minimum(smallest[:, start:], upper)
    return smallest
