"""The prior for the mean and the variance of Gaussian data, when both are unknown."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, as_generator, as_positive, check_choice
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, Seed
from priorfit.conjugate.arrays import (
    Shape,
    Size,
    Values,
    as_points,
    common_shape,
    draw_shape,
    plain,
    quiet,
    weighted_sum,
)
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family
from priorfit.conjugate.gamma import Gamma
from priorfit.conjugate.matrices import centre_rows, check_dimension, pooled_mean
from priorfit.conjugate.parts import in_blocks
from priorfit.conjugate.shortest import shortest_interval
from priorfit.conjugate.special import LOG_TWO_PI, log_rising
from priorfit.conjugate.student import StudentT


class MeanAndVariance(NamedTuple):
    """One figure, or one draw, for each of the two unknowns. A variance may be a matrix."""

    mean: Values
    variance: Values


def as_pair(point: tuple[Any, ...]) -> tuple[Any, Any]:
    """A mean and a variance, given as two arguments or as one pair."""
    try:
        mean, variance = point[0] if len(point) == 1 else point
    except (TypeError, ValueError):
        raise InputError("Give a mean and a variance, as two arguments or as a pair.") from None
    return mean, variance


def _summarize(values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    anchor, shift, centred = (part[..., 0] for part in centre_rows(values[..., None], 1))
    return anchor, shift, (centred**2).sum(axis=-1)


class InverseGamma(Family, Distribution):
    """The reciprocal of a Gamma(shape, rate=scale): the distribution of an unknown variance."""

    _axes: ClassVar = {"shape": 0, "scale": 0}
    shape: Values
    scale: Values

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        self._set(shape=as_positive(shape, "shape"), scale=as_positive(scale, "scale"))

    @quiet
    def mean(self) -> Values:
        return plain(self.scale / np.maximum(self.shape - 1, 0.0))

    def mode(self) -> Values:
        return self.scale / (self.shape + 1)

    @quiet
    def sd(self) -> Values:
        return plain(self.mean() / np.sqrt(np.maximum(self.shape - 2, 0.0)))

    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.invgamma(self.shape, scale=self.scale)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        logs = Gamma._of(self.shape, self.scale)._logpdf(1 / x) - 2 * np.log(x)
        return np.where((x > 0) & (x < np.inf), logs, -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return Gamma._of(self.shape, self.scale)._tail(np.where(x > 0, 1 / x, np.inf), not upper)

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        return 1 / Gamma._of(self.shape, self.scale)._tail_point(mass, not upper)

    def _shortest(self, level: float) -> tuple[FloatArray, FloatArray]:
        return shortest_interval(self, level, one_peak=True)

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> FloatArray:
        return self.scale / rng.standard_gamma(self.shape, shape)


class NormalInverseGamma(Family):
    """The variance is InverseGamma(shape, scale), and the mean Normal(loc, √(variance / count)).

    So ``loc`` is worth ``count`` observations, and the variance about ``2 * shape``. The data are
    ``values``, with each group's observations along the last axis. ``mean()``, ``mode()``,
    ``sd()`` and ``sample()`` return pairs of (mean, variance).

    >>> NormalInverseGamma(0, 1, 1, 1).update(values=[1.0, 2.0, 3.0])
    NormalInverseGamma(loc=1.5, count=4, shape=2.5, scale=3.5)
    """

    _axes: ClassVar = {"loc": 0, "count": 0, "shape": 0, "scale": 0}
    loc: Values
    count: Values
    shape: Values
    scale: Values

    def __init__(
        self, loc: ArrayLike, count: ArrayLike, shape: ArrayLike, scale: ArrayLike
    ) -> None:
        self._set(
            loc=as_finite(loc, "loc"),
            count=as_positive(count, "count"),
            shape=as_positive(shape, "shape"),
            scale=as_positive(scale, "scale"),
        )

    @quiet
    def update(self, *, values: ArrayLike) -> Self:
        """The posterior."""
        size, loc, added = self._read(values)
        return type(self)(loc, self.count + size, self.shape + size / 2, self.scale + added)

    @quiet
    def log_evidence(self, *, values: ArrayLike) -> Values:
        """The log density of the observations, with the mean and the variance integrated out."""
        size, _, added = self._read(values)
        misfit = self.shape * np.log1p(added / self.scale) + np.log1p(size / self.count) / 2
        spread = size / 2 * (np.log(self.scale + added) + LOG_TWO_PI)
        return plain(log_rising(self.shape, size / 2) - misfit - spread)

    def predictive(self) -> StudentT:
        """The distribution of one new observation."""
        scale = np.sqrt(self.scale / self.shape * (1 + 1 / self.count))
        return StudentT(2 * self.shape, self.loc, scale)

    def marginal(self, index: int | str) -> Any:
        """The StudentT of the mean (0 or "mean"), or the InverseGamma of the variance (1)."""
        if isinstance(index, str):
            index = MeanAndVariance._fields.index(
                check_choice(index, "index", MeanAndVariance._fields)
            )
        if check_dimension(index, 2) % 2:
            return InverseGamma(self.shape, self.scale)
        return StudentT(2 * self.shape, self.loc, np.sqrt(self.scale / self.shape / self.count))

    def mean(self) -> MeanAndVariance:
        """The expected mean and the expected variance."""
        return MeanAndVariance(self.marginal(0).mean(), self.marginal(1).mean())

    def mode(self) -> MeanAndVariance:
        """The most probable pair (the joint MAP)."""
        return MeanAndVariance(self.loc, self.scale / (self.shape + 1.5))

    def sd(self) -> MeanAndVariance:
        """The standard deviations of the mean and of the variance."""
        return MeanAndVariance(self.marginal(0).sd(), self.marginal(1).sd())

    @quiet
    def logpdf(self, *point: Any) -> Values:
        """The joint log density at a mean and a variance."""
        mean, variance = map(as_points, as_pair(point), ("mean", "variance"))
        common_shape(mean=mean.shape, variance=variance.shape, groups=self.batch_shape)
        precision = self.count / variance
        given = (np.log(precision) - LOG_TWO_PI - precision * (mean - self.loc) ** 2) / 2
        return plain(np.where(variance > 0, self.marginal(1).logpdf(variance) + given, -np.inf))

    @quiet
    def sample(self, size: Size = None, rng: Seed = None) -> MeanAndVariance:
        """Random means and variances, with the axes of ``size`` before those of the groups."""
        generator = as_generator(rng)
        variance = self.marginal(1).sample(size, generator)
        white = generator.standard_normal(draw_shape(size, self.batch_shape))
        return MeanAndVariance(plain(self.loc + np.sqrt(variance / self.count) * white), variance)

    def _read(self, values: ArrayLike) -> tuple[int, FloatArray, FloatArray]:
        """The number of observations, the posterior's location and what they add to the scale."""
        observations = np.atleast_1d(as_finite(values, "values"))
        self._check_groups(values=observations.shape[:-1])
        size = observations.shape[-1]
        anchor, shift, squares = in_blocks(_summarize, observations, inner=1)
        loc, surprise = pooled_mean(self.loc, self.count, anchor, shift, size)
        return size, loc, (squares + surprise**2) / 2

    @classmethod
    def _blend(cls, members: Sequence[Self], shares: FloatArray) -> Self:
        count = weighted_sum(shares, (one.count for one in members))
        loc = weighted_sum(shares, (one.count / count * one.loc for one in members))
        scales = (one.scale + one.count * (one.loc - loc) ** 2 / 2 for one in members)
        shape = weighted_sum(shares, (one.shape for one in members))
        return cls(loc, count, shape, weighted_sum(shares, scales))
