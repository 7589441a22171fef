"""The search for the shortest interval that holds a given probability."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import (
    Ends,
    Values,
    first_group,
)
from priorfit.conjugate.peaks import TIE
from priorfit.conjugate.roots import solve

if TYPE_CHECKING:
    from priorfit.conjugate.distribution import Distribution

# The log odds of the share of an interval's two tails at which one of them counts as empty.
ALL_ON_ONE_SIDE = 40.0
MOST_COUNTS = 2_000_000


def shortest_interval(
    distribution: "Distribution", level: float, *, one_peak: bool = False
) -> Ends:
    """Shares out the two tails so that the density is equal at both ends."""
    least, most = distribution.support()
    if distribution.is_discrete and distribution.batch_shape:
        groups = np.ndindex(distribution.batch_shape)
        runs = np.array([shortest_interval(distribution[group], level) for group in groups])  # type: ignore[index]
        return runs[:, 0].reshape(distribution.batch_shape), runs[:, 1].reshape(
            distribution.batch_shape
        )
    if distribution.is_discrete and (run := _shortest_of_counts(distribution, level)):
        return run
    unbounded = [distribution._logpdf(np.asarray(end)) == np.inf for end in (least, most)]
    if (u_shaped := unbounded[0] & unbounded[1]).any():
        raise InputError(
            f"The density is U-shaped{first_group(u_shaped)}: its most probable values lie at "
            "both ends, and form no single interval. Use interval() instead."
        )

    def ends(odds: FloatArray) -> Ends:
        low = distribution._tail_point((1 - level) * expit(odds), False)
        return low, distribution._tail_point((1 - level) * expit(-odds), True)

    def imbalance(odds: FloatArray) -> FloatArray:
        low, high = ends(odds)
        gap = distribution._logpdf(low) - distribution._logpdf(high)
        return np.where(np.isnan(gap), np.where(low >= most, -1.0, 1.0), gap)

    grid = logit(np.linspace(0, 1, 3 if one_peak else 33)).clip(-ALL_ON_ONE_SIDE, ALL_ON_ONE_SIDE)
    best = np.ones(distribution.batch_shape, dtype=int)
    if not one_peak:
        best = np.subtract(*ends(grid.reshape(-1, *[1] * best.ndim))).argmax(axis=0)
    bounds = (grid[np.clip(best + side, 0, grid.size - 1)] for side in (-1, 1))
    guesses = (grid[best] + step for step in (0.0, -1.0, 1.0))
    odds = solve(imbalance, *bounds, guesses=guesses, tolerance=1e-11, resolution=1e-11)
    # Where equal tails do as well, as under a flat density, they are the natural choice.
    if (lopsided := np.abs(odds) > 0.1).any():
        level_ends = np.abs(imbalance(np.zeros(()))) < TIE
        as_short = np.subtract(*ends(np.zeros(()))) >= np.subtract(*ends(odds)) * (1 + 1e-9)
        odds = np.where(lopsided & level_ends & as_short, 0.0, odds)
    low, high = ends(odds)
    if distribution.is_discrete or not (np.abs(odds) == ALL_ON_ONE_SIDE).any():
        return low, high

    def outward(end: FloatArray, limit: Values, other: FloatArray, side: int) -> FloatArray:
        """An end with an empty tail moves out until the density falls to that at the other."""
        height = distribution._logpdf(other)
        limit = np.where(odds == side * ALL_ON_ONE_SIDE, limit, end)

        def excess(inward: FloatArray) -> FloatArray:
            gap = distribution._logpdf(-side * inward) - height
            return np.where(np.isnan(gap), 0.0, gap + 1e-13)

        return -side * solve(excess, -side * limit, -side * end)

    return outward(low, least, high, -1), outward(high, most, low, 1)


def _shortest_of_counts(distribution: "Distribution", level: float) -> Ends | None:
    """The exact answer for one discrete distribution, unless it has too many counts to list."""
    low, high = distribution.interval(level)
    first, last = max(2 * low - high, distribution.support()[0]), 2 * high - low
    if not last - first < MOST_COUNTS:
        return None
    counts = np.arange(first, last + 1)
    return shortest_run(counts, np.exp(distribution._logpdf(counts)), level)


def shortest_run(values: FloatArray, masses: FloatArray, level: float) -> Ends:
    """The most probable of the shortest runs of ``values`` that hold ``level``."""
    totals = np.append(0.0, np.cumsum(masses))
    stops = np.searchsorted(totals, totals[:-1] + min(level, totals[-1]) * (1 - 1e-13))
    starts = np.flatnonzero(stops < totals.size)
    stops = stops[starts]
    best = np.lexsort((totals[starts] - totals[stops], values[stops - 1] - values[starts]))[0]
    return values[starts[best]], values[stops[best] - 1]
