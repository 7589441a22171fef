"""The Gamma distribution, as the prior for a rate of events."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from priorfit._base.checks import as_nonnegative, require, require_one_index
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate import evidence
from priorfit.conjugate.arrays import (
    Ends,
    Shape,
    Values,
    as_counts,
    as_parameter,
    common_shape,
    plain,
    quiet,
)
from priorfit.conjugate.bells import LogBell
from priorfit.conjugate.elicitation import through, two_quantiles
from priorfit.conjugate.empirical import Tally, fit_gamma
from priorfit.conjugate.parts import in_blocks, patched
from priorfit.conjugate.quadrature import NEGLIGIBLE
from priorfit.conjugate.rate_family import RateFamily, log_density_at_end
from priorfit.conjugate.special import log_rising

if TYPE_CHECKING:
    from priorfit.conjugate.counts import NegativeBinomial
    from priorfit.conjugate.waiting import Lomax

Data = ArrayLike | None


def as_events(events: Data, exposure: Data, waits: Data) -> tuple[FloatArray, FloatArray]:
    """Each group's number of events and the time that they took, from either kind of data."""
    if waits is not None and events is None and exposure is None:
        times = np.atleast_1d(as_nonnegative(waits, "waits"))
        return np.asarray(float(times.shape[-1])), times.sum(axis=-1)
    if waits is not None or events is None:
        raise InputError("Give either events, with their exposure, or waits.")
    require_one_index({"events": events, "exposure": exposure})
    counts = as_counts(events, "events")
    time = as_nonnegative(1.0 if exposure is None else exposure, "exposure")
    common_shape(events=counts.shape, exposure=time.shape)
    require((time > 0) | (counts == 0), counts, "events", "0 where the exposure is 0")
    return counts, time


def _log_density_outside(shape: Values, rate: Values, x: FloatArray) -> FloatArray:
    return np.where(x == 0, log_density_at_end(shape - 1, np.log(rate)), -np.inf)


class Gamma(RateFamily):
    """The Gamma distribution of a rate, with mean ``shape / rate``.

    Its data are Poisson counts of ``events`` in some ``exposure`` (1 unless given), where each
    element is a group; or exponential ``waits``, with each group's along the last axis.

    >>> Gamma(2, 1).update(events=5, exposure=3), Gamma(2, 1).update(waits=[0.5, 1.5])
    (Gamma(shape=7, rate=4), Gamma(shape=4, rate=3))
    """

    _axes: ClassVar = {"shape": 0, "rate": 0}
    shape: Values
    rate: Values

    def __init__(self, shape: ArrayLike, rate: ArrayLike) -> None:
        self._set(shape=as_parameter(shape, "shape"), rate=as_parameter(rate, "rate"))

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, float]) -> Self:
        """The Gamma with two given quantiles, as ``{probability: value}``."""

        def member(top: Values, width: Values) -> Any:
            return cls._of(1 / width**2, np.exp(-top) / width**2)

        return through(member, np.log, *two_quantiles(quantiles, 0.0, np.inf))

    @classmethod
    def fit(cls, *, events: Data = None, exposure: Data = None, waits: Data = None) -> Self:
        """Empirical Bayes: the prior under which these groups have the most evidence.

        ``rate`` is capped at the total exposure, which it reaches if the groups do not differ. If
        no group had an event, they count as half of one.
        """
        return cls._fit_tallies(*cls._tally(events, exposure, waits))

    @staticmethod
    def _tally(events: Data, exposure: Data, waits: Data = None) -> tuple[Tally, ...]:
        """All that ``fit`` needs of some groups. The tallies of separate batches add."""
        counts, time = np.broadcast_arrays(*as_events(events, exposure, waits))
        require((time > 0) | (counts == 0), time, "the sum of waits", "positive")
        return Tally.of_counts(counts), Tally.of(time, np.ones(time.shape)), Tally.of(time, counts)

    @classmethod
    def _fit_tallies(cls, *tallies: Tally) -> Self:
        return cls(*fit_gamma(*tallies))

    def update(self, *, events: Data = None, exposure: Data = None, waits: Data = None) -> Self:
        """The posterior."""
        counts, time = self._read(events, exposure, waits)
        return type(self)(self.shape + counts, self.rate + time)

    @quiet
    def log_evidence(
        self, *, events: Data = None, exposure: Data = None, waits: Data = None
    ) -> Values:
        """The log probability of the counts, or the log density of the waits."""
        shape, rate, (counts, time) = self.shape, self.rate, self._read(events, exposure, waits)
        if waits is None:
            return plain(in_blocks(evidence.negative_binomial, shape, rate, counts, time))
        delay = shape * np.log1p(time / rate) + counts * np.log(rate + time)
        return plain(log_rising(shape, counts) - delay)

    def predictive(self, *, exposure: Data = None) -> "NegativeBinomial | Lomax":
        """The distribution of the events in a new ``exposure``; without one, of the next wait."""
        from priorfit.conjugate.counts import NegativeBinomial
        from priorfit.conjugate.waiting import Lomax

        if exposure is None:
            return Lomax(self.shape, self.rate)
        return NegativeBinomial(self.shape, self.rate, exposure)

    @quiet
    def mean(self) -> Values:
        return self.shape / self.rate

    @quiet
    def mode(self) -> Values:
        return plain(np.maximum(self.shape - 1, 0.0) / self.rate)

    @quiet
    def sd(self) -> Values:
        return plain(np.sqrt(self.shape) / self.rate)

    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.gamma(self.shape, scale=1 / self.rate)

    def _read(self, events: Data, exposure: Data, waits: Data) -> tuple[FloatArray, FloatArray]:
        counts, time = as_events(events, exposure, waits)
        self._check_groups(
            events=counts.shape, **{"exposure" if waits is None else "waits": time.shape}
        )
        return counts, time

    @staticmethod
    def _log_likelihood(
        point: ArrayLike, *, events: Data = None, exposure: Data = None, waits: Data = None
    ) -> FloatArray:
        rate = as_nonnegative(point, "the point hypothesis")
        counts, time = as_events(events, exposure, waits)
        common_shape(**{"the point hypothesis": rate.shape}, events=(counts + time).shape)
        if waits is None:
            return evidence.poisson(rate * time, counts)
        return scipy.special.xlogy(counts, rate) - rate * time

    def _reciprocal_moments(self) -> tuple[float, float]:
        """The mean of 1 / x over 1 / the mean, less one; and the squared relative sd of 1 / x."""
        shape = self.shape
        return 1 / (shape - 1) if shape > 1 else np.inf, 1 / (shape - 2) if shape > 2 else np.inf

    def _bell(self) -> LogBell:
        return LogBell(self.shape, self.rate)

    def _least_shape(self) -> Values:
        return self.shape

    def _logpdf(self, x: FloatArray) -> FloatArray:
        bell = self._bell()
        logs = bell.logpdf(bell.position(x)) - np.log(x)
        is_outside = (x <= 0) | (x == np.inf)
        return patched(logs, is_outside, _log_density_outside, self.shape, self.rate, x)

    def _library_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        tail = scipy.special.gammaincc if upper else scipy.special.gammainc
        mass = tail(self.shape, scaled := x * self.rate)
        mass = patched(mass, (scaled < NEGLIGIBLE) & (x > 0), Gamma._tail_near_zero, self, x, upper)
        return np.minimum(mass, 1.0)

    def _tail_near_zero(self, x: FloatArray, upper: bool) -> FloatArray:
        """Where x times the rate underflows, the lower tail is a power of it."""
        below = scipy.special.gammainc(self.shape, NEGLIGIBLE)
        fall = self.shape * (np.log(x) + np.log(self.rate) - np.log(NEGLIGIBLE))
        if upper:
            return scipy.special.gammaincc(self.shape, NEGLIGIBLE) - below * np.expm1(fall)
        return below * np.exp(fall)

    def _shortest(self, level: float) -> Ends:
        # At a rate of 1 the search stays among ordinary floats, and equal shapes share it.
        low, high = RateFamily._shortest(self._of(self.shape, 1.0), level)
        return low / self.rate, high / self.rate

    def _library_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        inverse = scipy.special.gammainccinv if upper else scipy.special.gammaincinv
        return inverse(self.shape, mass) / self.rate

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> FloatArray:
        return rng.standard_gamma(self.shape, shape) / self.rate
