"""The multivariate Normal, as the prior for the mean of vectors whose noise is known."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_generator
from priorfit._base.types import FloatArray, Seed
from priorfit.conjugate import matrices
from priorfit.conjugate.arrays import Size, Values, as_vectors, draw_shape, plain, weighted_sum
from priorfit.conjugate.family import Family, show
from priorfit.conjugate.normal import Normal
from priorfit.conjugate.special import LOG_TWO_PI


def _logpdf(distance: FloatArray, cov: FloatArray) -> FloatArray:
    constant = matrices.log_determinant(cov) + cov.shape[-1] * LOG_TWO_PI
    return -(matrices.squared_distance(distance, cov) + constant) / 2


class MultivariateNormal(Family):
    """The Normal distribution of a vector, with this ``mean`` and positive definite ``cov``.

    Its data are ``values``, rows by dimensions, and their known covariance ``noise_cov``.

    >>> MultivariateNormal([1, 2], [[4, 1], [1, 9]]).marginal(1)
    Normal(loc=2, scale=3)
    """

    _axes: ClassVar = {"_mean": 1, "_cov": 2}
    _mean: FloatArray
    _cov: FloatArray

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        mean = matrices.as_location(mean, "mean")
        self._set(_mean=mean, _cov=matrices.as_covariance(cov, "cov", mean.shape[-1]))

    def __repr__(self) -> str:
        return f"MultivariateNormal(mean={show(self._mean)}, cov={show(self._cov)})"

    def update(self, *, values: ArrayLike, noise_cov: ArrayLike) -> Self:
        """The posterior of the mean."""
        distance, centred, noise = self._read(values, noise_cov)
        if not (rows := centred.shape[-2]):
            return type(self)(self._mean + 0 * distance, self._cov)
        white = matrices.whitener(self._cov + noise / rows)
        pull, hold = ((white @ part).mT @ white for part in (self._cov, noise / rows))
        # Joseph's form, a sum of two covariances, cannot cancel.
        cov = hold @ self._cov @ hold.mT + pull @ noise @ pull.mT / rows
        return type(self)(self._mean + matrices.times(pull, distance), cov)

    def log_evidence(self, *, values: ArrayLike, noise_cov: ArrayLike) -> Values:
        """The log density of the rows, with the mean integrated out."""
        distance, centred, noise = self._read(values, noise_cov)
        rows = centred.shape[-2]
        scatter = _logpdf(centred, noise if noise.ndim == 2 else noise[..., None, :, :]).sum(
            axis=-1
        )
        of_mean = _logpdf(np.sqrt(rows) * distance, rows * self._cov + noise)
        return plain(scatter + of_mean - _logpdf(0 * distance, noise))

    def predictive(self, *, noise_cov: ArrayLike) -> Self:
        """The distribution of one new row."""
        return type(self)(self._mean, self._cov + self._noise(noise_cov))

    def marginal(self, index: int) -> Normal:
        """The distribution of one entry."""
        index = matrices.check_dimension(index, self._mean.shape[-1])
        return Normal(self._mean[..., index], self.sd()[..., index])

    def mean(self) -> FloatArray:
        """The expected vector."""
        return self._mean

    def mode(self) -> FloatArray:
        """The most probable vector, which is the mean."""
        return self._mean

    def cov(self) -> FloatArray:
        """The covariance matrix."""
        return self._cov

    def sd(self) -> FloatArray:
        """Each entry's standard deviation."""
        return np.sqrt(matrices.diagonal(self._cov))

    def logpdf(self, x: ArrayLike) -> Values:
        """The log density at the vectors along the last axis of ``x``."""
        points = as_vectors(x, "x", self._mean.shape[-1])
        self._check_groups(x=points.shape[:-1])
        return plain(_logpdf(points - self._mean, self._cov))

    def sample(self, size: Size = None, rng: Seed = None) -> FloatArray:
        """Random vectors, with the axes of ``size`` first."""
        white = as_generator(rng).standard_normal(draw_shape(size, self._mean.shape))
        return self._mean + matrices.times(matrices.cholesky(self._cov), white)

    def to_scipy(self) -> Any:
        """The same distribution, of a single group, as a frozen one of ``scipy.stats``."""
        from scipy import stats

        return stats.multivariate_normal(self._mean, self._cov)

    @classmethod
    def _blend(cls, members: Sequence[Self], shares: FloatArray) -> Self:
        whiteners = [matrices.whitener(member._cov) for member in members]
        precisions = [white.mT @ white for white in whiteners]
        origin, cov = members[0]._mean, np.linalg.inv(weighted_sum(shares, precisions))
        pulls = map(matrices.times, precisions, (member._mean - origin for member in members))
        return cls(origin + matrices.times(cov, weighted_sum(shares, pulls)), cov)

    def _noise(self, noise_cov: ArrayLike) -> FloatArray:
        noise = matrices.as_covariance(noise_cov, "noise_cov", self._mean.shape[-1])
        self._check_groups(noise_cov=noise.shape[:-2])
        return noise

    def _read(self, values: ArrayLike, noise_cov: ArrayLike) -> tuple[FloatArray, ...]:
        anchor, shift, centred = matrices.centre_rows(values, self._mean.shape[-1])
        noise = self._noise(noise_cov)
        self._check_groups(values=anchor.shape[:-1], noise_cov=noise.shape[:-2])
        return (anchor - self._mean) + shift, centred, noise
