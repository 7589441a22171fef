"""Predictive distributions of counts."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_nonnegative, require
from priorfit._base.threads import blocks
from priorfit._base.types import FloatArray
from priorfit.conjugate import evidence
from priorfit.conjugate.arrays import (
    Shape,
    Values,
    as_counts,
    as_parameter,
    plain,
    quiet,
    require_unique_mode,
)
from priorfit.conjugate.beta import Beta
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family
from priorfit.conjugate.parts import patched
from priorfit.conjugate.ranking import rank
from priorfit.conjugate.roots import LARGEST

# Up to this many trials, adding up every count's probability is quicker than an integral.
MOST_SUMMED = 10_000


class Discrete(Distribution):
    """A distribution of whole numbers. Its ``pdf`` and ``logpdf`` are ``pmf`` and ``logpmf``.

    ``prob_above`` and ``prob_below`` leave their count out; ``prob_between`` includes both ends.
    An interval holds at least its level.
    """

    @property
    def is_discrete(self) -> bool:
        return True

    def pmf(self, x: ArrayLike) -> Values:
        """The probability of exactly ``x``."""
        return self.pdf(x)

    def logpmf(self, x: ArrayLike) -> Values:
        """The log probability of exactly ``x``."""
        return self.logpdf(x)

    def _just_below(self, x: FloatArray) -> FloatArray:
        return np.ceil(x) - 1

    def _possible(self, x: FloatArray) -> Any:
        low, high = self.support()
        return (x >= low) & (x <= high) & (x == np.floor(x)) & np.isfinite(x)


def first_reaching(tails: FloatArray, mass: FloatArray, upper: bool) -> Any:
    """Where the tails of a list of values first reach ``mass``, allowing for their rounding."""
    sign = -1 if upper else 1
    return np.searchsorted(sign * tails, sign * mass - 1e-13 * mass)


class BetaBinomial(Family, Discrete):
    """The number of successes in ``trials`` whose common probability is Beta(a, b)."""

    _axes: ClassVar = {"trials": 0, "a": 0, "b": 0}
    trials: Values
    a: Values
    b: Values

    def __init__(self, trials: ArrayLike, a: ArrayLike, b: ArrayLike) -> None:
        trials = as_counts(trials, "trials")
        self._set(trials=trials, a=as_parameter(a, "a"), b=as_parameter(b, "b"))

    def mean(self) -> Values:
        return self.trials * (self.a / (self.a + self.b))

    def sd(self) -> Values:
        widening = np.sqrt(self.trials * (self.a + self.b + self.trials))
        return plain(Beta._of(self.a, self.b).sd() * widening)

    @quiet
    def mode(self) -> Values:
        trials, a, b = self._parameters()
        peak, inside = np.divide((trials + 1) * (a - 1), a + b - 2), (a > 1) & (b > 1)
        tied = np.where(inside, peak % 1 == 0, (a == b) & (trials > 0))
        require_unique_mode(tied, "several counts are equally probable")
        return plain(np.where(inside, np.floor(peak), trials * (a > b)))

    def support(self) -> tuple[Values, Values]:
        return 0.0, self.trials

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.betabinom(np.int64(self.trials), self.a, self.b)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        logs = evidence.beta_binomial(self.a, self.b, x, self.trials)
        return np.where(self._possible(x), logs, -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        trials, a, b = map(np.ravel, self._parameters())
        groups, counts = np.broadcast_arrays(
            np.arange(a.size).reshape(self.batch_shape), np.floor(x)
        )
        mass = np.array((counts < 0) == upper, dtype=float)
        inside = (counts >= 0) & (counts < trials[groups])
        summed = inside & (trials[groups] <= MOST_SUMMED)
        mass[summed] = _summed_tails(trials, a, b, groups[summed], counts[summed], upper)
        # At most k of n succeed if the probability is below the (k + 1)th of n uniform draws.
        rest = inside & ~summed
        mass[rest] = [
            rank(Beta([k + 1, a[group]], [trials[group] - k, b[group]])._bell())[0][int(upper)]
            for group, k in zip(groups[rest], counts[rest], strict=True)
        ]
        return mass

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        if self.batch_shape or self.trials > MOST_SUMMED:
            return super()._tail_point(mass, upper)
        tails = self._tail(np.arange(self.trials, dtype=float), upper)
        return first_reaching(tails, mass, upper).astype(float)

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> Any:
        return rng.binomial(np.int64(self.trials), rng.beta(self.a, self.b, shape), shape)


def _summed_tails(
    trials: FloatArray, a: FloatArray, b: FloatArray, groups: Any, counts: FloatArray, upper: bool
) -> FloatArray:
    """The tail beyond each of ``counts``, from a table for each group, a block at a time."""
    needed, rows = np.unique(groups, return_inverse=True)
    k, mass = np.arange(trials[needed].max(initial=0)), np.empty(counts.size)
    for block in blocks(slice(0, needed.size), 1 + 2**20 // (k.size + 1)):
        n, first, second = (values[needed[block], None] for values in (trials, a, b))
        ratios = np.where(k < n, (n - k) / (k + 1) * (first + k) / (second + (n - k - 1)), 0.0)
        ratios = np.minimum(ratios, LARGEST)  # only the last can overflow, and it then takes all
        logs = np.cumsum(np.log(np.concatenate([np.ones_like(n), ratios], axis=1)), axis=1)
        table = np.exp(logs - logs.max(axis=1, keepdims=True))
        table = np.cumsum(table[:, ::-1], axis=1)[:, ::-1] if upper else np.cumsum(table, axis=1)
        here = (rows >= block.start) & (rows < block.stop)
        row = rows[here] - block.start
        mass[here] = table[row, counts[here].astype(int) + upper] / table[row, 0 if upper else -1]
    return mass


class NegativeBinomial(Family, Discrete):
    """The number of events in ``exposure``, when their rate is Gamma(shape, rate)."""

    _axes: ClassVar = {"shape": 0, "rate": 0, "exposure": 0}
    shape: Values
    rate: Values
    exposure: Values

    @quiet
    def __init__(self, shape: ArrayLike, rate: ArrayLike, exposure: ArrayLike) -> None:
        shape, rate = as_parameter(shape, "shape"), as_parameter(rate, "rate")
        self._set(shape=shape, rate=rate, exposure=as_nonnegative(exposure, "exposure"))
        is_countable = self.exposure / 1e100 * np.maximum(shape, 1.0) <= rate
        require(is_countable, self.exposure, "exposure", "so short that counts stay under 1e100")

    def mean(self) -> Values:
        return self.shape / self.rate * self.exposure

    def sd(self) -> Values:
        return plain(np.sqrt(self.mean() * (1 + self.exposure / self.rate)))

    def mode(self) -> Values:
        peak = np.maximum(self.shape - 1, 0.0) * self.exposure / self.rate
        require_unique_mode((peak > 0) & (peak % 1 == 0), "two counts are equally probable")
        return plain(np.floor(peak))

    def support(self) -> tuple[Values, Values]:
        return 0.0, plain(np.where(self.exposure > 0, np.inf, 0.0))

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.nbinom(self.shape, self.rate / (self.rate + self.exposure))

    def _logpdf(self, x: FloatArray) -> FloatArray:
        logs = evidence.negative_binomial(self.shape, self.rate, x, self.exposure)
        return np.where(self._possible(x), logs, -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        more = np.floor(np.clip(x, 0, 1e150)) + 1
        # An incomplete beta function, of whichever share of the total time rounds less.
        past = self.rate < self.exposure
        share = np.minimum(self.rate, self.exposure) / (self.rate + self.exposure)
        beta = Beta._of(np.where(past, self.shape, more), np.where(past, more, self.shape))
        mass = patched(np.nan, past == upper, Beta._tail, beta, share, True)
        mass = patched(mass, past != upper, Beta._tail, beta, share, False)
        return np.where(x < 0, float(upper), mass)

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> Any:
        expected = rng.standard_gamma(self.shape, shape) / self.rate * self.exposure
        require(expected < 9e18, expected, "a draw's expected count", "under 9e18 to fit an int64")
        return rng.poisson(expected, shape)
