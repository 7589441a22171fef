"""The search for the shortest interval that holds a given probability."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.threads import blocks
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Ends, Values, first_group
from priorfit.conjugate.parts import BLOCK, patched
from priorfit.conjugate.peaks import TIE
from priorfit.conjugate.roots import solve

if TYPE_CHECKING:
    from priorfit.conjugate.distribution import Distribution

# The log odds of the share of an interval's two tails at which one of them counts as empty.
ALL_ON_ONE_SIDE = 40.0
_SHARES = np.arange(1, 32) / 32
_ODDS = np.r_[-ALL_ON_ONE_SIDE, np.log(_SHARES / (1 - _SHARES)), ALL_ON_ONE_SIDE]
MOST_COUNTS = 2_000_000


def shortest_interval(distribution: Any, level: float, *, one_peak: bool = False) -> Ends:
    if not distribution.is_discrete:
        return _level_ends(distribution, level, one_peak)
    low, high = _shortest_of_counts(distribution, level)
    if (unlisted := np.isnan(low)).any():
        rest = distribution[unlisted] if low.ndim else distribution
        low[unlisted], high[unlisted] = _level_ends(rest, level, one_peak)
    return low, high


def _level_ends(distribution: Any, level: float, one_peak: bool) -> Ends:
    """Shares out the two tails so that the density is equal at both ends."""
    shape = distribution.batch_shape
    unbounded = [distribution._logpdf(np.asarray(end)) == np.inf for end in distribution.support()]
    if (u_shaped := unbounded[0] & unbounded[1]).any():
        raise InputError(
            f"The density is U-shaped{first_group(u_shaped)}: its most probable values lie at "
            "both ends, and form no single interval. Use interval() instead."
        )
    if one_peak:
        best, spacing = np.full(shape, _ODDS.size // 2), _ODDS.size // 2
        start = _ends(distribution, level, np.zeros(()))
    else:
        tried = np.array(_ends(distribution, level, _ODDS.reshape(-1, *[1] * len(shape))))
        best, spacing = np.subtract(*tried).argmax(axis=0), 1
        start = tuple(np.take_along_axis(tried, best[None, None], axis=1)[:, 0])
    low, high = np.full(shape, np.nan), np.full(shape, np.nan)
    if not distribution.is_discrete:
        low, high = _newton(distribution, level, start)
    failed = ~(high - low <= (start[1] - start[0]) * (1 + 1e-9))
    if failed.size and failed.all():
        return _search(distribution, level, best, spacing)
    if failed.any():
        low[failed], high[failed] = _search(distribution[failed], level, best[failed], spacing)
    return low, high


def _ends(distribution: "Distribution", level: float, odds: FloatArray) -> Ends:
    """The interval whose lower tail has these log odds against its upper."""
    low = distribution._tail_point((1 - level) / (1 + np.exp(-odds)), False)
    return low, distribution._tail_point((1 - level) / (1 + np.exp(odds)), True)


def _newton(distribution: "Distribution", level: float, start: Ends) -> Ends:
    """Moves both ends at once, which needs no quantiles. They are NaN unless that settles."""
    (low, high), (least, most) = start, distribution.support()
    moving: Any = False  # an interval that is at rest, as at the start, holds its level

    def surplus(part: "Distribution", low: FloatArray, high: FloatArray) -> FloatArray:
        return (1 - level) - part._tail(low, False) - part._tail(high, True)

    for _ in range(20):
        ends = np.array([low, high])
        rooms = np.minimum([low - least, most - high], 1e6 * (high - low))
        scales = np.minimum(rooms, high - low)
        nudged = ends + 1e-6 * scales
        logs, nudged_logs = distribution._logpdf(np.array([ends, nudged]))
        (rise, fall), (at_low, at_high) = (nudged_logs - logs) / (nudged - ends), np.exp(logs)
        spare = patched(0.0, moving, surplus, distribution, low, high)
        gap = logs[1] - logs[0]
        inward = np.array([at_high * gap - fall * spare, rise * spare - at_low * gap])
        bend = at_high * rise - at_low * fall
        inward /= np.where((rise > 0) & (fall < 0) & (bend < np.inf), bend, np.nan)
        # Steps in the logarithm of the room that is left never pass an end of the range. From far
        # out in a heavy tail, a whole step would pass the peak.
        growth = np.clip(np.minimum(inward, (high - low) / 3) / rooms, -20.0, 1.0)
        low, high = low + rooms[0] * np.expm1(growth[0]), high - rooms[1] * np.expm1(growth[1])
        if not (moving := (abs(inward) > 1e-7 * scales).any(axis=0)).any():
            break
    return np.where(moving, np.nan, low), np.where(moving, np.nan, high)


def _search(distribution: "Distribution", level: float, best: Any, spacing: int) -> Ends:
    """Brackets the odds, within ``spacing`` of the ``best`` of those tried."""
    (least, most), ends = distribution.support(), partial(_ends, distribution, level)

    def imbalance(odds: FloatArray, part: "Distribution" = distribution) -> FloatArray:
        (low, high), (least, most) = _ends(part, level, odds), part.support()
        if not part.is_discrete:  # a point that has rounded to an end stands for those next to it
            least, most = np.nextafter(least, most), np.nextafter(most, least)
        gap = part._logpdf(np.clip(low, least, most)) - part._logpdf(np.clip(high, least, most))
        return np.where(np.isnan(gap), np.where(low >= most, -1.0, 1.0), gap)

    first, last = (_ODDS[np.clip(best + side, 0, _ODDS.size - 1)] for side in (-spacing, spacing))
    guesses = (_ODDS[best] + step for step in (0.0, -1.0, 1.0))
    odds = solve(
        imbalance, first, last, distribution, guesses=guesses, tolerance=1e-11, resolution=1e-11
    )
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

        def excess(inward: FloatArray, part: "Distribution", height: FloatArray) -> FloatArray:
            gap = part._logpdf(-side * inward) - height
            return np.where(np.isnan(gap), 0.0, gap + 1e-13)

        return -side * solve(excess, -side * limit, -side * end, distribution, height)

    return outward(low, least, high, -1), outward(high, most, low, 1)


def _shortest_of_counts(distribution: Any, level: float) -> Ends:
    """The exact answer for a discrete distribution: NaN in groups with too many counts to list."""
    # Any run that holds the level meets this interval, and the shortest is no longer than it.
    low, high = distribution.interval(max(level, min(1 - level, 1 - 1e-15)))
    shape, (least, most) = distribution.batch_shape, distribution.support()
    first = np.ravel(np.maximum(2 * low - high, least))
    sizes = np.ravel(np.minimum(2 * high - low, most)) - first + 1
    # Groups of about the same size share a table.
    ranks, runs = np.ceil(4 * np.log2(sizes)), np.full((2, first.size), np.nan)
    for rank in np.unique(ranks[listed := sizes <= MOST_COUNTS]):
        alike = np.flatnonzero(listed & (ranks == rank))
        steps = np.arange(sizes[alike].max())
        for block in blocks(slice(0, alike.size), 1 + BLOCK // steps.size):
            groups = alike[block]
            part = distribution[np.unravel_index(groups[:, None], shape)] if shape else distribution
            counts = first[groups, None] + steps
            runs[:, groups] = shortest_runs(counts, np.exp(part._logpdf(counts)), level)
    return runs[0].reshape(shape), runs[1].reshape(shape)


def shortest_runs(values: FloatArray, masses: FloatArray, level: float) -> Ends:
    """In each row, the most probable of the shortest runs of ``values`` that hold ``level``."""
    rows, size = np.arange(len(values))[:, None], values.shape[1]
    totals = np.cumsum(masses, axis=1)
    before = np.hstack([np.zeros(rows.shape), totals[:, :-1]])
    wanted = before + np.minimum(level, totals[:, -1:]) * (1 - 1e-13)
    # Complex numbers sort by their real parts first, so one search serves all the rows.
    stops = np.searchsorted((rows + 1j * totals).ravel(), rows + 1j * wanted) - rows * size
    last = np.clip(stops, np.arange(size), size - 1)
    highs = values[rows, last]
    lengths = np.where(stops < size, highs - values, np.inf)
    is_shortest = lengths == lengths.min(axis=1, keepdims=True)
    best = rows[:, 0], np.where(is_shortest, totals[rows, last] - before, -1.0).argmax(axis=1)
    return values[best], highs[best]
