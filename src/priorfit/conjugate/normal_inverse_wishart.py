"""The prior for the mean and the covariance of Gaussian vectors, when both are unknown."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_floats, as_generator, as_positive, require
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, Seed
from priorfit.conjugate import matrices
from priorfit.conjugate.arrays import (
    Size,
    Values,
    as_vectors,
    draw_shape,
    pad,
    plain,
    quiet,
    weighted_sum,
)
from priorfit.conjugate.family import Family
from priorfit.conjugate.gamma import Gamma
from priorfit.conjugate.normal_inverse_gamma import InverseGamma, MeanAndVariance, as_pair
from priorfit.conjugate.special import LOG_TWO_PI, log_rising
from priorfit.conjugate.student import StudentT


class MultivariateStudentT(Family):
    """A Normal vector of covariance ``scale``, divided by the root of χ²(dof) / dof."""

    _axes: ClassVar = {"dof": 0, "loc": 1, "scale": 2}
    dof: Values
    loc: FloatArray
    scale: FloatArray

    def __init__(self, dof: ArrayLike, loc: ArrayLike, scale: ArrayLike) -> None:
        loc = matrices.as_location(loc, "loc")
        scale = matrices.as_covariance(scale, "scale", loc.shape[-1])
        self._set(dof=as_positive(dof, "dof"), loc=loc, scale=scale)

    def marginal(self, index: int) -> StudentT:
        """The distribution of one entry."""
        return self._marginals()[..., matrices.check_dimension(index, self.loc.shape[-1])]

    def mean(self) -> FloatArray:
        """The expected vector: NaN with 1 degree of freedom or less."""
        return self._marginals().mean()

    def mode(self) -> FloatArray:
        """The most probable vector."""
        return self.loc

    def sd(self) -> FloatArray:
        """Each entry's standard deviation."""
        return self._marginals().sd()

    @quiet
    def cov(self) -> FloatArray:
        """The covariance matrix, which is finite with more than 2 degrees of freedom."""
        return self.scale * pad(self.dof / np.maximum(self.dof - 2, 0.0), self.scale)

    @quiet
    def logpdf(self, x: ArrayLike) -> Values:
        """The log density at the vectors along the last axis of ``x``."""
        dof, size = self.dof, self.loc.shape[-1]
        points = as_vectors(x, "x", size)
        self._check_groups(x=points.shape[:-1])
        misfit = (dof + size) * np.log1p(
            matrices.squared_distance(points - self.loc, self.scale) / dof
        )
        volume = size * np.log(dof * np.pi) + matrices.log_determinant(self.scale)
        return plain(log_rising(dof / 2, size / 2) - (misfit + volume) / 2)

    @quiet
    def sample(self, size: Size = None, rng: Seed = None) -> FloatArray:
        """Random vectors, with the axes of ``size`` first."""
        generator = as_generator(rng)
        white = generator.standard_normal(draw_shape(size, self.loc.shape))
        white /= np.sqrt(generator.chisquare(self.dof, white.shape[:-1]) / self.dof)[..., None]
        return self.loc + matrices.times(matrices.cholesky(self.scale), white)

    def _marginals(self) -> StudentT:
        return StudentT(pad(self.dof, self.loc), self.loc, np.sqrt(matrices.diagonal(self.scale)))


class NormalInverseWishart(Family):
    """The covariance is InverseWishart(dof, scatter), the mean Normal(loc, covariance / count).

    ``dof`` must exceed the dimensions less one. The data are ``values``, whose last two axes are
    rows by dimensions. ``mean()``, ``mode()``, ``sd()`` and ``sample()`` return pairs of a vector
    and a matrix, (mean, variance).

    >>> prior = NormalInverseWishart([0, 0], 1, 4, np.eye(2))
    >>> prior.update(values=[[1, 2], [3, 4], [2, 6]]).mean().mean
    array([1.5, 3. ])
    """

    _axes: ClassVar = {"loc": 1, "count": 0, "dof": 0, "scatter": 2}
    loc: FloatArray
    count: Values
    dof: Values
    scatter: FloatArray

    def __init__(
        self, loc: ArrayLike, count: ArrayLike, dof: ArrayLike, scatter: ArrayLike
    ) -> None:
        loc, dof = matrices.as_location(loc, "loc"), as_floats(dof, "dof")
        size = loc.shape[-1]
        require((dof > size - 1) & (dof < np.inf), dof, "dof", f"finite and above {size - 1}")
        scatter = matrices.as_covariance(scatter, "scatter", size)
        self._set(loc=loc, count=as_positive(count, "count"), dof=dof, scatter=scatter)

    def update(self, *, values: ArrayLike) -> Self:
        """The posterior."""
        centred, loc, surprise = self._read(values)
        scatter = self.scatter + centred.mT @ centred + matrices.outer(surprise)
        rows = centred.shape[-2]
        try:
            return type(self)(loc, self.count + rows, self.dof + rows, scatter)
        except InputError:
            raise InputError(
                "The posterior's scatter is singular in float64. Move loc nearer to the data, "
                "or enlarge scatter if some dimensions repeat others."
            ) from None

    @quiet
    def log_evidence(self, *, values: ArrayLike) -> Values:
        """The log density of the rows, with the mean and the covariance integrated out."""
        centred, _, surprise = self._read(values)
        rows, size = centred.shape[-2:]
        # How much the determinant of the scatter grows: by the rows, and then by their mean.
        white = matrices.whitener(self.scatter)
        padded = np.concatenate([centred, np.zeros((*centred.shape[:-2], size, size))], axis=-2)
        _, stretches, axes = np.linalg.svd(padded @ white.mT, full_matrices=False)
        distance = (matrices.times(axes @ white, surprise) ** 2 / (1 + stretches**2)).sum(axis=-1)
        growth = np.log1p(stretches**2).sum(axis=-1) + np.log1p(distance)
        volume = rows * (matrices.log_determinant(self.scatter) + size * np.log(np.pi))
        misfit = (self.dof + rows) * growth + size * np.log1p(rows / self.count)
        return plain(log_rising(self._halved_dofs(), rows / 2).sum(axis=-1) - (volume + misfit) / 2)

    def predictive(self) -> MultivariateStudentT:
        """The distribution of one new row."""
        return self._student(1 + 1 / self.count)

    def marginal(self, index: int) -> StudentT:
        """The distribution of one entry of the mean."""
        return self._student(1 / self.count).marginal(index)

    def marginal_variance(self, index: int) -> InverseGamma:
        """The distribution of one dimension's variance."""
        index = matrices.check_dimension(index, self.loc.shape[-1])
        return InverseGamma(self._halved_dofs()[..., -1], self.scatter[..., index, index] / 2)

    @quiet
    def mean(self) -> MeanAndVariance:
        """The expected mean and the expected covariance."""
        spare = pad(np.maximum(self.dof - self.loc.shape[-1] - 1, 0.0), self.scatter)
        return MeanAndVariance(self._student(1 / self.count).mean(), self.scatter / spare)

    def mode(self) -> MeanAndVariance:
        """The most probable pair (the joint MAP)."""
        divisor = pad(self.dof + self.loc.shape[-1] + 2, self.scatter)
        return MeanAndVariance(self.loc, self.scatter / divisor)

    @quiet
    def sd(self) -> MeanAndVariance:
        """The standard deviation of each entry of the mean and of the covariance."""
        spare = pad(self.dof - self.loc.shape[-1], self.scatter)
        products = matrices.outer(matrices.diagonal(self.scatter))
        squares = ((spare + 1) * self.scatter**2 + (spare - 1) * products) / (spare * (spare - 3))
        of_variance = np.where(spare > 3, np.sqrt(squares) / (spare - 1), np.inf)
        return MeanAndVariance(self._student(1 / self.count).sd(), of_variance)

    @quiet
    def logpdf(self, *point: Any) -> Values:
        """The joint log density at a mean and a covariance."""
        size, (mean, cov) = self.loc.shape[-1], as_pair(point)
        mean, cov = as_vectors(mean, "mean", size), matrices.as_covariance(cov, "variance", size)
        self._check_groups(mean=mean.shape[:-1], variance=cov.shape[:-2])
        # In Bartlett's decomposition the entries are independent, and no large terms cancel.
        root = matrices.cholesky(self.scatter)
        relative = matrices.whitener(cov) @ root
        factor = np.asarray(np.linalg.qr(relative, mode="r"))
        squares = matrices.diagonal(factor) ** 2
        bartlett = Gamma(self._halved_dofs(), 0.5).logpdf(squares).sum(axis=-1)
        bartlett -= (
            (np.triu(factor, 1) ** 2).sum(axis=(-2, -1)) + size * (size - 1) / 2 * LOG_TWO_PI
        ) / 2
        volume = matrices.log_determinant(cov)
        jacobian = (np.log(squares) @ (np.arange(size) + 2.0) - (size + 1) * volume) / 2
        misfit = self.count * matrices.squared_distance(mean - self.loc, cov)
        given = (size * (np.log(self.count) - LOG_TWO_PI) - volume - misfit) / 2
        return plain(bartlett + jacobian + given)

    def sample(self, size: Size = None, rng: Seed = None) -> MeanAndVariance:
        """Random means and covariances, with the axes of ``size`` before those of the groups."""
        generator, shape = as_generator(rng), draw_shape(size, self.scatter.shape)
        lengths = np.sqrt(generator.chisquare(2 * self._halved_dofs(), shape[:-1]))
        bartlett = np.tril(generator.standard_normal(shape), -1)
        bartlett += np.maximum(lengths, 1e-150)[..., None] * np.eye(shape[-1])
        root = matrices.cholesky(self.scatter) @ np.linalg.inv(bartlett.mT)
        white = generator.standard_normal(shape[:-1]) / pad(np.sqrt(self.count), self.loc)
        return MeanAndVariance(self.loc + matrices.times(root, white), root @ root.mT)

    def _halved_dofs(self) -> FloatArray:
        return (pad(self.dof, self.loc) - np.arange(self.loc.shape[-1])) / 2

    def _student(self, widening: Values) -> MultivariateStudentT:
        dof = self.dof - (self.loc.shape[-1] - 1)
        return MultivariateStudentT(dof, self.loc, self.scatter * pad(widening / dof, self.scatter))

    def _read(self, values: ArrayLike) -> tuple[FloatArray, FloatArray, FloatArray]:
        anchor, shift, centred = matrices.centre_rows(values, self.loc.shape[-1])
        self._check_groups(values=anchor.shape[:-1])
        count = pad(self.count, self.loc)
        return centred, *matrices.pooled_mean(self.loc, count, anchor, shift, centred.shape[-2])

    @classmethod
    def _blend(cls, members: Sequence[Self], shares: FloatArray) -> Self:
        count = weighted_sum(shares, (one.count for one in members))
        loc = weighted_sum(shares, (pad(one.count / count, one.loc) * one.loc for one in members))
        scatters = (
            one.scatter + pad(one.count, one.scatter) * matrices.outer(one.loc - loc)
            for one in members
        )
        dof = weighted_sum(shares, (one.dof for one in members))
        return cls(loc, count, dof, weighted_sum(shares, scatters))
