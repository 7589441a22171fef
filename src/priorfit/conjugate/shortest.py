"""The search for the shortest interval that holds a given probability."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Ends, Values, first_group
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
    """Shares out the two tails so that the density is equal at both ends."""
    shape = distribution.batch_shape
    if distribution.is_discrete and shape:
        runs = [shortest_interval(distribution[group], level) for group in np.ndindex(shape)]
        low, high = np.transpose(runs).reshape(2, *shape)
        return low, high
    if distribution.is_discrete and (run := _shortest_of_counts(distribution, level)):
        return run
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
    for _ in range(10):
        ends = np.array([low, high])
        rooms = np.minimum([low - least, most - high], 1e6 * (high - low))
        scales = np.minimum(rooms, high - low)
        nudged = ends + 1e-6 * scales
        logs, nudged_logs = distribution._logpdf(np.array([ends, nudged]))
        (rise, fall), (at_low, at_high) = (nudged_logs - logs) / (nudged - ends), np.exp(logs)
        spare = (1 - level) - distribution._tail(low, False) - distribution._tail(high, True)
        gap = logs[1] - logs[0]
        inward = np.array([at_high * gap - fall * spare, rise * spare - at_low * gap])
        bend = at_high * rise - at_low * fall
        inward /= np.where((rise > 0) & (fall < 0) & (bend < np.inf), bend, np.nan)
        # Steps in the logarithm of the room that is left never pass an end of the range.
        growth = np.clip(inward / rooms, -20.0, 1.0)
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
