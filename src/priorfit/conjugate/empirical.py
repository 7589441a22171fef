"""Empirical Bayes: the prior that gives many groups the most evidence.

Each family's evidence is a sum of smooth functions of single counts or exposures, so a few short
tallies hold all that matters of any number of groups. For each strength of prior, the best mean
is unique. The evidence may still have several peaks in the strength, so that is scanned.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import EPSILON, FloatArray
from priorfit.conjugate.arrays import Values, quiet
from priorfit.conjugate.quadrature import NODES, ORDER, TO_COEFFICIENTS
from priorfit.conjugate.roots import solve
from priorfit.conjugate.special import digamma_rise, log_rising


@dataclass(frozen=True)
class Tally:
    """Positive values with weights, which stand for a sum over groups. Tallies add.

    Many values are replaced by the interpolation nodes of panels in their logarithm. That changes
    the sum of a smooth function by a rounding error only, and bounds the size of a tally.
    """

    values: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, values: FloatArray, weights: FloatArray) -> Self:
        kept = (values > 0) & (weights != 0)
        values, weights = values[kept], weights[kept]
        if values.size <= 4 * ORDER:
            return cls(values, weights)
        # Each panel spans a factor of 8, a power of two so that placing a value in it is exact.
        panels = np.frexp(values)[1] // 3
        places = np.log2(np.ldexp(values, -3 * panels)) / 1.5 - 1 / 3
        used = np.arange(panels.min(), panels.max() + 1)
        index, moments = (panels - used[0]).astype(np.intp), np.empty((used.size, ORDER))
        before, now = np.zeros(values.size), weights
        for degree in range(ORDER):  # Legendre's recurrence
            moments[:, degree] = np.bincount(index, now)
            before, now = now, ((2 * degree + 1) * places * now - degree * before) / (degree + 1)
        nodes = np.ldexp(np.exp2(1.5 * NODES + 0.5), 3 * used[:, None])
        return cls(nodes.ravel(), (moments @ TO_COEFFICIENTS.T).ravel())

    @classmethod
    def of_counts(cls, counts: FloatArray) -> Self:
        if counts.max(initial=0) < 4 * counts.size:
            repeats = np.bincount(counts.astype(np.intp).ravel())
            return cls.of(np.arange(float(repeats.size)), repeats.astype(float))
        values, repeats = np.unique(counts, return_counts=True)
        return cls.of(values, repeats.astype(float))

    def __add__(self, other: Self) -> Self:
        return self.of(np.append(self.values, other.values), np.append(self.weights, other.weights))

    def sum(
        self, function: Callable[[Values, FloatArray], FloatArray], given: Values
    ) -> FloatArray:
        """The sum over the groups of ``function(given, value)``, for each element of ``given``."""
        return function(np.asarray(given)[..., None], self.values) @ self.weights

    @property
    def total(self) -> float:
        return float(self.values @ self.weights)


def _best_strength(
    slope: Callable[[FloatArray], FloatArray],
    terms: Callable[[FloatArray], Sequence[FloatArray]],
    least: float,
    most: float,
) -> float:
    """Where the log evidence is highest, given its slope in log strength and its ``terms``."""
    grid = np.linspace(np.log(least), np.log(most), int(np.log(most / least)) + 2)
    rising = slope(np.exp(grid)) > 0
    turns = np.flatnonzero(rising[:-1] & ~rising[1:])
    peaks = grid[turns]
    if turns.size:
        peaks = solve(lambda logs: -slope(np.exp(logs)), peaks, grid[turns + 1], resolution=1e-10)
    candidates = np.concatenate([[least], np.exp(peaks), [most]])
    parts = np.array(terms(candidates))
    heights, rounding = parts.sum(axis=0), 32 * EPSILON * np.abs(parts).sum(axis=0)
    # Where the data cannot tell, as with one trial a group, the groups are taken not to differ.
    return float(candidates[heights + rounding >= heights.max()][-1])


def _trigamma_fall(z: FloatArray, k: FloatArray) -> FloatArray:
    """ψ'(z) - ψ'(z + k) to a percent or two, which is enough to steer Newton's method."""
    return 1 / z**2 - 1 / (z + k) ** 2 + k / ((z + 0.5) * (z + k + 0.5))


@quiet
def fit_dirichlet(categories: Sequence[Tally], sizes: Tally) -> FloatArray:
    """The concentrations, from tallies of each category's counts and of the groups' sizes."""
    cap = round(sizes.total)
    if not cap:
        raise InputError("There is nothing to fit a prior to: no group has any data.")
    totals = np.array([category.total for category in categories])
    seen = [category for category in categories if category.values.size]
    # All the categories side by side, so that one call serves them all.
    counts, weights = (
        np.concatenate(part) for part in zip(*((c.values, c.weights) for c in seen), strict=True)
    )
    lengths = [category.values.size for category in seen]
    starts = np.cumsum([0, *lengths[:-1]])

    recent = totals[totals > 0] / cap

    def by_category(function: Callable[..., FloatArray], alpha: FloatArray) -> FloatArray:
        terms = function(np.repeat(alpha, lengths, axis=-1), counts) * weights
        return np.add.reduceat(terms, starts, axis=-1)

    def best_alpha(strength: FloatArray) -> FloatArray:
        """Newton's method in log alpha, which makes the evidence's slope equal in all of them."""
        # The last answer is the best start, as a search closes in on one strength.
        alpha = strength[:, None] * recent
        for _ in range(100):
            slopes = by_category(digamma_rise, alpha)
            give = slopes / (alpha * by_category(_trigamma_fall, alpha))
            logs = np.log(slopes / slopes[:, :1])
            level = (alpha * give * logs).sum(axis=1) / (alpha * give).sum(axis=1)
            step = give * (logs - level[:, None])
            alpha = alpha * np.exp(step.clip(-3, 3))
            alpha *= (strength / alpha.sum(axis=1))[:, None]
            if np.abs(step).max() < 1e-7:  # which leaves an error of a percent of that
                break
        recent[:] = alpha[-1] / strength[-1]
        return alpha

    def slope(strength: FloatArray) -> FloatArray:
        alpha = best_alpha(strength)
        gain = (alpha * by_category(digamma_rise, alpha)).sum(axis=1)
        return gain - strength * sizes.sum(digamma_rise, strength)

    def terms(strength: FloatArray) -> Sequence[FloatArray]:
        return [*by_category(log_rising, best_alpha(strength)).T, -sizes.sum(log_rising, strength)]

    strength = _best_strength(slope, terms, 1e-3 / sizes.weights.sum(), cap)
    unseen = 0.5 * (totals == 0)
    shares = unseen / (cap + unseen.sum())
    shares[totals > 0] = best_alpha(np.array([strength]))[0] / strength * (1 - shares.sum())
    return strength * shares


@quiet
def fit_gamma(events: Tally, exposures: Tally, event_exposures: Tally) -> tuple[float, float]:
    """The shape and rate, from tallies of the counts, the exposures and the exposures by count."""
    if not exposures.values.size:
        raise InputError("There is nothing to fit a prior to: no group has any exposure.")
    if not events.values.size:
        return 0.5, exposures.total

    def growth(rate: FloatArray, exposure: FloatArray) -> FloatArray:
        return np.log1p(exposure / rate)

    def shortfall(log_shape: FloatArray, goal: FloatArray) -> FloatArray:
        return np.log(goal / events.sum(digamma_rise, np.exp(log_shape)))

    def best_shape(rate: FloatArray) -> FloatArray:
        goal = exposures.sum(growth, rate)
        # Each group's slope in the shape lies between 1 and its count, over the shape.
        low, high = (np.log(count / goal) for count in (events.weights.sum(), events.total))
        return np.exp(solve(shortfall, low, high, goal, tolerance=1e-14))

    def slope(rate: FloatArray) -> FloatArray:
        gain = best_shape(rate) * exposures.sum(lambda rate, time: time / (rate + time), rate)
        return gain - event_exposures.sum(lambda rate, time: rate / (rate + time), rate)

    def terms(rate: FloatArray) -> Sequence[FloatArray]:
        shape = best_shape(rate)
        delay = event_exposures.sum(lambda rate, time: np.log(rate + time), rate)
        return events.sum(log_rising, shape), -shape * exposures.sum(growth, rate), -delay

    least = 1e-4 * exposures.values.min() / events.total
    rate = _best_strength(slope, terms, least, exposures.total)
    return float(best_shape(np.array(rate))), rate


@quiet
def fit_normal(means: FloatArray, sds: FloatArray) -> tuple[float, float]:
    """The location and scale, from each group's mean and its standard error."""
    if not means.size or np.isinf(sds).any():
        raise InputError("There is nothing to fit a prior to: values holds no observations.")
    anchor, unit = means[0], sds.min()
    offsets, variances = (means - anchor) / unit, (sds / unit) ** 2

    def fitted(precision: float) -> tuple[float, float, float, float]:
        """The best location, the slope, and the two terms of the log evidence."""
        weights = 1 / (variances + 1 / precision)
        centre = weights @ offsets / weights.sum()
        misfits = weights * (offsets - centre) ** 2
        slope = (weights.sum() - weights @ misfits) / precision
        return centre, slope, np.log(weights).sum(), -misfits.sum()

    def table(precisions: FloatArray) -> FloatArray:
        return np.array([fitted(precision) for precision in precisions]).T

    cap = float((1 / variances).sum())
    least = 1 / (np.ptp(offsets) ** 2 + 2)
    precision = _best_strength(lambda at: table(at)[1], lambda at: list(table(at)[2:]), least, cap)
    return anchor + unit * fitted(precision)[0], unit / np.sqrt(precision)
