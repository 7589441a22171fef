"""Normal priors on some coefficients, in their own units and not scaled by the noise.

Regressing y and the believed columns on all the others leaves a small problem in the believed
coefficients alone. Given the noise it is Gaussian, so one quadrature over log noise solves it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from priorfit import conjugate
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.factoring import triangle
from priorfit.regression.fit_summary import INTERCEPT
from priorfit.regression.model import Columns

# Nodes whose log density lies this far below the peak carry no weight in float64.
NEGLIGIBLE = 40.0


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
    """Residuals of ``[believed columns, y]``, turned so that the beliefs act independently."""

    def __init__(self, residuals: FloatArray, beliefs: Beliefs, rounding_rss: float) -> None:
        size = len(beliefs.columns)
        upper = triangle(np.vstack([residuals, np.zeros((size + 1, size + 1))]))
        self.slopes, self.response = upper[:size, :size], upper[:size, size]
        self.rss = max(upper[size, size] ** 2, rounding_rss, 1e-300)
        left, self.strengths, right_transposed = np.linalg.svd(self.slopes @ beliefs.root)
        self.surprises = left.T @ (self.response - self.slopes @ beliefs.mean)
        self.axes = beliefs.root @ right_transposed.T

    def log_likelihood(self, log_sd: FloatArray, dof: float) -> FloatArray:
        """Of the noise, with the coefficients integrated out."""
        variance = np.exp(2 * log_sd)
        squares = self.strengths[:, None] ** 2
        each = np.log1p(squares / variance) + self.surprises[:, None] ** 2 / (variance + squares)
        return -(dof * np.log(2 * np.pi * variance) + self.rss / variance + each.sum(axis=0)) / 2

    def noise_nodes(
        self, dof: float, noise_sd: float | None
    ) -> tuple[FloatArray, FloatArray, float]:
        """Values of the noise sd, their posterior probabilities, and the log evidence."""
        if noise_sd is not None:
            log_sd, log_step = np.log([noise_sd]), 0.0
        else:
            largest = self.rss + self.surprises @ self.surprises
            low, high = np.log([self.rss / dof, largest / dof]) / 2
            log_sd, step = _cover_peaks(
                lambda nodes: self.log_likelihood(nodes, dof),
                low - 2 - math.log1p(1 / dof),
                high + 4 + NEGLIGIBLE / dof,
                sharpness=2 * dof,
            )
            log_step = math.log(2 * step)  # the prior 1/σ² is 2 for each unit of log σ
        values = self.log_likelihood(log_sd, dof)
        weights = np.exp(values - values.max())
        log_evidence = float(values.max() + np.log(weights.sum()) + log_step)
        return np.exp(log_sd), weights / weights.sum(), log_evidence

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


def _cover_peaks(
    log_density: Callable[[FloatArray], FloatArray], low: float, high: float, *, sharpness: float
) -> tuple[FloatArray, float]:
    """Evenly spaced nodes wherever there is mass, and their spacing.

    A belief at odds with the data can give the noise two narrow peaks. ``sharpness`` bounds their
    curvature, and so how far a coarse lattice can underestimate one.
    """
    nodes, step = np.linspace(low, high, 64, retstep=True)
    while True:
        values = log_density(nodes)
        nodes = nodes[values > values.max() - NEGLIGIBLE - sharpness * step**2]
        if step < min(0.7 / math.sqrt(sharpness), 0.15):
            return nodes, float(step)
        step /= 2
        nodes = (nodes[:, None] + [-step / 2, step / 2]).ravel()
