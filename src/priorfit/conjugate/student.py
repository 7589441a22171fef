"""Student's t distribution, which the mean of Gaussian data has when the noise is unknown."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from priorfit._base.checks import as_finite, as_floats, require
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Shape, Values, plain, quiet
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family
from priorfit.conjugate.special import LOG_TWO_PI, log_rising

# Beyond this many degrees of freedom, float64 cannot tell the distribution from a Normal.
NORMAL_DOF = 1e25
# Beyond this, the tail is a pure power of t, and t² is near overflow.
POWER_LAW_FROM = 1e50


def log_one_plus_square(z: Values) -> FloatArray:
    return np.where(np.abs(z) < POWER_LAW_FROM, np.log1p(z * z), 2 * np.log(np.abs(z)))


def _log_peak(dof: Values) -> FloatArray:
    return log_rising(dof / 2, 0.5) - (np.log(dof / 2) + LOG_TWO_PI) / 2


def standard_logpdf(dof: Values, t: Values) -> FloatArray:
    dof = np.minimum(dof, NORMAL_DOF)
    return _log_peak(dof) - (dof + 1) / 2 * log_one_plus_square(t / np.sqrt(dof))


def _log_tail_factor(dof: Values) -> FloatArray:
    """The far tail beyond t is this factor times t to the power of -dof."""
    return _log_peak(dof) + (dof - 1) / 2 * np.log(dof)


def _standard_cdf(dof: Values, t: FloatArray) -> FloatArray:
    mass = np.where(
        dof < NORMAL_DOF, special.stdtr(np.minimum(dof, NORMAL_DOF), t), special.ndtr(t)
    )
    if (far := (np.abs(t) > POWER_LAW_FROM) & (dof < 10)).any():
        tail = np.exp(_log_tail_factor(dof) - dof * np.log(np.abs(t)))
        mass = np.where(far, np.where(t < 0, tail, 1 - tail), mass)
    return mass


def _standard_quantile(dof: Values, mass: FloatArray) -> FloatArray:
    if np.ndim(dof) and dof.size and (dof == dof.flat[0]).all():
        dof = dof.flat[0]  # a regression's coefficients all share one value
    t = np.where(dof < NORMAL_DOF, special.stdtrit(dof, mass), special.ndtri(mass))
    if np.any((dof < 10) & ((dof < 1) | (mass < 1e-10))):
        far = np.exp((_log_tail_factor(dof) - np.log(np.minimum(mass, 1 - mass))) / dof)
        t = np.where((far > 1e9) & (dof < 10), np.sign(mass - 0.5) * far, t)
    return np.where(mass == 0.5, 0.0, t)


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
        widening = np.where(self.dof > 2, np.sqrt(1 + np.divide(2, self.dof - 2)), np.inf)
        return plain(self._stretch(widening))

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.t(self.dof, self.loc, self.scale)

    def _stretch(self, t: Values) -> FloatArray:
        """``scale * t``, in which zero outweighs infinity."""
        return np.where((self.scale == 0) | (t == 0), 0.0, self.scale * t)

    def _standardize(self, x: FloatArray) -> FloatArray:
        t = (x - self.loc) / self.scale
        # 0 / 0 is a certain value, which belongs to its own lower tail.
        return np.where(np.isnan(t), np.where(x >= self.loc, np.inf, -np.inf), t)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        density = standard_logpdf(self.dof, self._standardize(x)) - np.log(self.scale)
        return np.where(self.scale == 0, np.where(x == self.loc, np.inf, -np.inf), density)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        t = self._standardize(x)
        return _standard_cdf(self.dof, -t if upper else t)

    def _just_below(self, x: FloatArray) -> FloatArray:
        return np.where(self.scale == 0, np.nextafter(x, -np.inf), x)

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        t = _standard_quantile(self.dof, mass)
        return self.loc + self._stretch(-t if upper else t)

    def _shortest(self, level: float) -> tuple[FloatArray, FloatArray]:
        return self.interval(level)

    def _draw(self, rng: np.random.Generator, shape: Shape) -> FloatArray:
        return self.loc + self._stretch(rng.standard_t(np.minimum(self.dof, NORMAL_DOF), shape))
