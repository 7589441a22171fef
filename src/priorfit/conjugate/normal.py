"""The Normal distribution, as the prior for the mean of data whose noise is known."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, as_positive
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Shape, Values, common_shape, plain, quiet
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family
from priorfit.conjugate.parts import in_blocks
from priorfit.conjugate.special import LOG_TWO_PI


class Readings(NamedTuple):
    """Each group's observations, summarised. The mean is in two parts, to survive an offset."""

    anchor: FloatArray  # the first observation
    shift: FloatArray  # the weighted mean, less the anchor
    sd: FloatArray  # of that mean: infinite where there are no observations
    log_scatter: FloatArray  # the log density of the observations, given that mean

    @classmethod
    def of(cls, values: ArrayLike, noise_sd: ArrayLike) -> "Readings":
        values = np.atleast_1d(as_finite(values, "values"))
        noise = as_positive(noise_sd, "noise_sd")
        if noise.ndim < values.ndim:
            common_shape(noise_sd=noise.shape, **{"the groups of values": values.shape[:-1]})
            noise = noise[..., None]
        if noise.shape[-1] not in (1, values.shape[-1]):
            raise InputError(
                f"noise_sd has shape {noise.shape} and values {values.shape}. Observations lie "
                "along the last axis: for one in each group, pass values[:, None]."
            )
        common_shape(values=values.shape, noise_sd=noise.shape)
        return cls(*in_blocks(_summarize, values, noise, inner=1))


def _summarize(values: FloatArray, noise: FloatArray) -> tuple[FloatArray, ...]:
    values, noise = np.asfortranarray(values), np.asfortranarray(noise)
    noise = np.broadcast_to(noise, (*noise.shape[:-1], values.shape[-1]))
    anchor = values[..., :1].sum(axis=-1)
    offsets, least = values - anchor[..., None], noise.min(axis=-1, initial=np.inf)
    weights = (least[..., None] / noise) ** 2
    total = np.maximum(weights.sum(axis=-1), 1.0)
    shift, sd = (weights * offsets).sum(axis=-1) / total, least / np.sqrt(total)
    misfit = (((offsets - shift[..., None]) / noise) ** 2).sum(axis=-1)
    scatter = _logpdf(0.0, noise).sum(axis=-1) - _logpdf(0.0, sd) - misfit / 2
    return tuple(np.broadcast_arrays(anchor, shift, sd, scatter))


def _logpdf(distance: Values, scale: Values) -> FloatArray:
    return -((distance / scale) ** 2 + LOG_TWO_PI) / 2 - np.log(scale)


class Normal(Family, Distribution):
    """The Normal distribution with mean ``loc`` and standard deviation ``scale``.

    Its data are ``values``, with each group's observations along the last axis, and their known
    ``noise_sd``: one number, one a group, or (with as many axes as ``values``) one an observation.

    >>> Normal(0, 3).update(values=[5.0], noise_sd=4)
    Normal(loc=1.8, scale=2.4)
    """

    _axes: ClassVar = {"loc": 0, "scale": 0}
    loc: Values
    scale: Values

    def __init__(self, loc: ArrayLike, scale: ArrayLike) -> None:
        self._set(loc=as_finite(loc, "loc"), scale=as_positive(scale, "scale"))

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, float]) -> Self:
        """The Normal with two given quantiles, as ``{probability: value}``."""
        from priorfit.conjugate.elicitation import two_quantiles

        masses, points = two_quantiles(quantiles, -np.inf, np.inf)
        scores = scipy.special.ndtri(masses)
        scale = (points[1] - points[0]) / (scores[1] - scores[0])
        return cls(points[0] - scale * scores[0], scale)

    @classmethod
    @quiet
    def fit(cls, *, values: ArrayLike, noise_sd: ArrayLike) -> Self:
        """Empirical Bayes: the prior under which these groups have the most evidence.

        Its precision is capped at that of all the data, which it reaches if the groups do not
        differ. For one estimate a group, pass ``values[:, None]``.
        """
        from priorfit.conjugate.empirical import fit_normal

        readings = Readings.of(values, noise_sd)
        if not readings.sd.ndim:
            raise InputError(
                "values holds a single group, as observations lie along its last axis. "
                "For one observation in each group, pass values[:, None]."
            )
        return cls(*fit_normal((readings.anchor + readings.shift).ravel(), readings.sd.ravel()))

    @quiet
    def update(self, *, values: ArrayLike, noise_sd: ArrayLike) -> Self:
        """The posterior of the mean."""
        readings, distance = self._read(values, noise_sd)
        pull, hold = (1 / np.hypot(1, (readings.sd / self.scale) ** sign) for sign in (1, -1))
        # Starting from the nearer of the two means keeps the digits of a vague prior's posterior.
        from_data = readings.anchor + (readings.shift - hold**2 * distance)
        loc = np.where(pull > hold, from_data, self.loc + pull**2 * distance)
        return type(self)(loc, np.where(pull > hold, readings.sd * pull, self.scale * hold))

    @quiet
    def log_evidence(self, *, values: ArrayLike, noise_sd: ArrayLike) -> Values:
        """The log density of the observations, with the mean integrated out."""
        readings, distance = self._read(values, noise_sd)
        density = readings.log_scatter + _logpdf(distance, np.hypot(self.scale, readings.sd))
        return plain(np.where(np.isinf(readings.sd), 0.0, density))

    def predictive(self, *, noise_sd: ArrayLike) -> Self:
        """The distribution of one new observation."""
        noise = as_positive(noise_sd, "noise_sd")
        self._check_groups(noise_sd=noise.shape)
        return type(self)(self.loc, np.hypot(self.scale, noise))

    def mean(self) -> Values:
        return self.loc

    def mode(self) -> Values:
        return self.loc

    def sd(self) -> Values:
        return self.scale

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.norm(self.loc, self.scale)

    def _read(self, values: ArrayLike, noise_sd: ArrayLike) -> tuple[Readings, FloatArray]:
        readings = Readings.of(values, noise_sd)
        self._check_groups(values=readings.sd.shape)
        return readings, (readings.anchor - self.loc) + readings.shift

    @staticmethod
    def _log_likelihood(point: ArrayLike, *, values: ArrayLike, noise_sd: ArrayLike) -> FloatArray:
        mean, readings = as_finite(point, "the point hypothesis"), Readings.of(values, noise_sd)
        common_shape(**{"the point hypothesis": mean.shape}, values=readings.sd.shape)
        density = _logpdf((readings.anchor - mean) + readings.shift, readings.sd)
        return np.where(np.isinf(readings.sd), 0.0, readings.log_scatter + density)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return _logpdf(x - self.loc, self.scale)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return scipy.special.ndtr((self.loc - x if upper else x - self.loc) / self.scale)

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        return self.loc + self.scale * scipy.special.ndtri(mass) * (-1 if upper else 1)

    def _shortest(self, level: float) -> tuple[FloatArray, FloatArray]:
        return self.interval(level)

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> FloatArray:
        return rng.normal(self.loc, self.scale, shape)
