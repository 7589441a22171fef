"""Student's t distribution, which the mean of Gaussian data has when the noise is unknown."""

from typing import Any, ClassVar

import numpy as np
import scipy
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, as_floats, require
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Ends, Shape, Values, plain, quiet
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family
from priorfit.conjugate.parts import in_blocks, patched
from priorfit.conjugate.special import LOG_TWO_PI, stirling_remainder

# Beyond this many degrees of freedom, float64 cannot tell the distribution from a Normal.
NORMAL_DOF = 1e25
# Beyond this, the tail is a pure power of t, and t² is near overflow.
POWER_LAW_FROM = 1e50


def _log_peak(dof: Values) -> FloatArray:
    remainders = stirling_remainder((dof + 1) / 2) - stirling_remainder(dof / 2)
    return remainders + (dof * np.log1p(1 / dof) - 1 - LOG_TWO_PI) / 2


def standard_logpdf(dof: Values, t: Values) -> FloatArray:
    dof = np.minimum(dof, NORMAL_DOF)
    z = abs(t) / np.sqrt(dof)
    fall = patched(np.log1p(z * z), z > POWER_LAW_FROM, lambda z: 2 * np.log(z), z)
    return _log_peak(dof) - (dof + 1) / 2 * fall


def _log_tail_factor(dof: Values) -> FloatArray:
    """The far tail beyond t is this factor times t to the power of -dof."""
    return _log_peak(dof) + (dof - 1) / 2 * np.log(dof)


def _standard_cdf(dof: Values, t: FloatArray) -> FloatArray:
    mass = patched(np.nan, dof < NORMAL_DOF, scipy.special.stdtr, dof, t)
    mass = patched(mass, dof >= NORMAL_DOF, scipy.special.ndtr, t)
    if (far := (np.abs(t) > POWER_LAW_FROM) & (dof < 10)).any():
        tail = np.exp(_log_tail_factor(dof) - dof * np.log(np.abs(t)))
        mass = np.where(far, np.where(t < 0, tail, 1 - tail), mass)
    return mass


def _standard_quantile(dof: Values, mass: FloatArray) -> FloatArray:
    t = patched(scipy.special.stdtrit(dof, mass), dof >= NORMAL_DOF, scipy.special.ndtri, mass)
    if np.count_nonzero((dof < 10) & ((dof < 1) | (mass < 1e-10))):
        far = np.exp((_log_tail_factor(dof) - np.log(np.minimum(mass, 1 - mass))) / dof)
        t = np.where((far > 1e9) & (dof < 10), np.sign(mass - 0.5) * far, t)
    return patched(t, mass == 0.5, np.zeros_like, t)


class StudentT(Family, Distribution):
    """``loc + scale * t``, where t has ``dof`` degrees of freedom: a Normal if those are infinite.

    A ``scale`` of 0 is certainty that the value is ``loc``. An infinite one is ignorance: every
    interval is the whole line, and either side of any point has probability ½.

    >>> StudentT(5, loc=10, scale=0).interval()
    (10.0, 10.0)
    """

    _axes: ClassVar = {"dof": 0, "loc": 0, "scale": 0}
    dof: Values
    loc: Values
    scale: Values

    def __init__(self, dof: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        dof, scale = as_floats(dof, "dof"), as_floats(scale, "scale")
        require(dof > 0, dof, "dof", "positive")
        require(scale >= 0, scale, "scale", "zero or more")
        self._set(dof=dof, loc=as_finite(loc, "loc"), scale=scale)

    def mean(self) -> Values:
        return plain(np.where((self.dof > 1) | (self.scale == 0), self.loc, np.nan))

    def mode(self) -> Values:
        return self.loc

    @quiet
    def sd(self) -> Values:
        return plain(self._stretch(np.sqrt(1 + 2 / np.maximum(self._shared_dof() - 2, 0.0))))

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.t(self.dof, self.loc, self.scale)

    def _mean_magnitude(self) -> float:
        """The mean of the absolute value, for one group with a positive and finite scale."""
        if self.dof <= 1:
            return np.inf
        dof, t = min(self.dof, NORMAL_DOF), np.minimum(abs(self.loc) / self.scale, POWER_LAW_FROM)
        folded = self.scale * (dof + t * t) / (dof - 1) * np.exp(standard_logpdf(dof, t))
        return abs(self.loc) * (1 - 2 * _standard_cdf(dof, -t)) + 2 * folded

    def _stretch(self, t: Values) -> FloatArray:
        """``scale * t``, in which zero outweighs infinity."""
        product = np.multiply(self.scale, t)
        return patched(product, np.isnan(product), np.zeros_like, product)

    def _shared_dof(self) -> Values:
        """One number where all groups have the same, as a regression's coefficients do."""
        dof = np.asarray(self.dof)
        return dof.flat[0] if dof.size and not np.count_nonzero(dof != dof.flat[0]) else dof

    def _standardize(self, x: FloatArray) -> FloatArray:
        t = (distance := x - self.loc) / self.scale
        # 0 / 0 is a certain value, which belongs to its own lower tail.
        return patched(t, np.isnan(t), lambda gap: np.where(gap >= 0, np.inf, -np.inf), distance)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        density = standard_logpdf(self._shared_dof(), self._standardize(x)) - np.log(self.scale)
        certain, spike = self.scale == 0, lambda x, loc: np.where(x == loc, np.inf, -np.inf)
        return patched(density, certain, spike, x, self.loc)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        t = self._standardize(x)
        return _standard_cdf(self.dof, -t if upper else t)

    def _just_below(self, x: FloatArray) -> FloatArray:
        return np.where(self.scale == 0, np.nextafter(x, -np.inf), x)

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        t = _standard_quantile(self._shared_dof(), mass)
        return self.loc + self._stretch(-t if upper else t)

    def _equal_tails(self, mass: FloatArray) -> Ends:
        half = self._stretch(-in_blocks(_standard_quantile, self._shared_dof(), mass))
        return self.loc - half, self.loc + half

    def _shortest(self, level: float) -> Ends:
        return self.interval(level)

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> FloatArray:
        return self.loc + self._stretch(rng.standard_t(np.minimum(self.dof, NORMAL_DOF), shape))
