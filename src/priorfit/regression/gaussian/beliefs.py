"""Normal priors on some coefficients, in their own units and not scaled by the noise.

Regressing y and the believed columns on all the others leaves a small problem in the believed
coefficients alone. Given the noise it is Gaussian, so one quadrature over log noise solves it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from priorfit import conjugate
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.fit_summary import INTERCEPT
from priorfit.regression.gaussian.evidence import TINY
from priorfit.regression.gaussian.noise_quadrature import NoiseLikelihood, NoiseNodes
from priorfit.regression.model import Columns


class Beliefs(NamedTuple):
    columns: IntArray
    mean: FloatArray
    root: FloatArray  # of the covariance


def check_priors(priors: object) -> None:
    if priors is not None and not isinstance(priors, Mapping | conjugate.MultivariateNormal):
        raise InputError(
            f"priors is {priors!r}, but must be a MultivariateNormal or a dict such as "
            "{'area': Normal(80, 10)}."
        )


def resolve_beliefs(priors: Any, columns: Columns) -> Beliefs:
    """Beliefs from a ``MultivariateNormal`` or from a mapping of term to ``Normal``."""
    if isinstance(priors, conjugate.MultivariateNormal):
        mean = np.asarray(priors.mean())
        if mean.shape != (columns.size,):
            raise InputError(
                f"priors has a mean of shape {mean.shape}, but there are {columns.size:,} "
                "coefficients besides the intercept."
            )
        root = np.asarray(np.linalg.cholesky(priors.cov()), np.float64)
        return Beliefs(np.arange(columns.size), mean, root)
    found: dict[int, tuple[float, float]] = {}
    for term, prior in priors.items():
        if term == INTERCEPT and term not in columns.names:
            raise InputError(
                "The intercept has a flat prior. To give it another, pass fit_intercept=False and "
                "put the prior on a column of ones."
            )
        column = columns.position(term)
        if not isinstance(prior, conjugate.Normal) or np.ndim(prior.mean()):
            raise InputError(f"The prior for {term!r} is {prior!r}, but must be one Normal.")
        if column in found:
            raise InputError(f"priors gives {columns.names[column]!r} two priors. Keep one.")
        found[column] = float(prior.mean()), float(prior.sd())
    mean, sd = np.array(list(found.values())).T
    return Beliefs(np.array(list(found), dtype=np.intp), mean, np.diag(sd))


@dataclass(frozen=True, eq=False)
class BeliefPosterior:
    """At each node of the noise, the believed coefficients add a Gaussian term to the posterior.

    That term has independent parts along ``directions``, with means ``shifts`` from the estimate.
    """

    probabilities: FloatArray
    noise_sds: FloatArray
    directions: FloatArray  # columns x beliefs
    shifts: FloatArray  # beliefs x nodes
    variances: FloatArray
    columns: IntArray
    prior_mean: FloatArray
    prior_sd: FloatArray
    # What the data say of each without the beliefs; NaN where they do not determine it.
    data_mean: FloatArray
    data_sd: FloatArray


class BeliefProblem:
    """Residuals of ``[believed columns, y]``, turned so that the beliefs act independently.

    ``noise`` also takes a stack of such residuals, one for each of several alphas.
    """

    def __init__(self, residuals: FloatArray, beliefs: Beliefs, rounding_rss: float) -> None:
        size = len(beliefs.columns)
        padding = np.zeros((*residuals.shape[:-2], size + 1, size + 1))
        upper = np.asarray(np.linalg.qr(np.concatenate([residuals, padding], axis=-2), mode="r"))
        self.slopes, self.response = upper[..., :size, :size], upper[..., :size, size]
        self.rss = np.maximum(upper[..., size, size] ** 2, max(rounding_rss, TINY))
        left, self.strengths, right_transposed = np.linalg.svd(self.slopes @ beliefs.root)
        unexpected = self.response - self.slopes @ beliefs.mean
        self.surprises = np.vecdot(left.mT, unexpected[..., None, :])
        self.axes = beliefs.root @ right_transposed.mT

    def noise(self, dof: float, noise_sd: float | None) -> NoiseNodes:
        strengths, surprises = np.atleast_2d(self.strengths, self.surprises)
        return NoiseLikelihood(self.rss.ravel(), strengths, surprises, dof).integrate(noise_sd)

    def given_noise(self, noise_sds: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The posterior means and variances along ``axes``, as beliefs x nodes."""
        total = self.strengths[:, None] ** 2 + noise_sds**2
        return (self.strengths * self.surprises)[:, None] / total, noise_sds**2 / total

    def rank(self, rounding: FloatArray) -> int:
        """How many combinations of the believed columns stand clear of their ``rounding``."""
        in_roundings = self.slopes / np.where(rounding > 0, rounding, 1.0)
        return int(np.linalg.matrix_rank(in_roundings, tol=1.0))

    def data_alone(
        self, dof: float, noise_sd: float | None, rounding: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The believed coefficients and their sds under a flat prior, or NaN if there are none."""
        size = len(self.slopes)
        if noise_sd is None and dof > size:
            noise_sd = math.sqrt(self.rss / (dof - size))
        if noise_sd is None or self.rank(rounding) < size:
            return np.full(size, np.nan), np.full(size, np.nan)
        inverse = np.linalg.inv(self.slopes)
        return inverse @ self.response, noise_sd * np.linalg.norm(inverse, axis=1)
