"""The joint posterior of a Gaussian model's coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_generator, check_integer
from priorfit._base.errors import InputError
from priorfit._base.text import list_names
from priorfit._base.types import FloatArray, Seed
from priorfit.regression.row_summary import LARGEST_SIDE
from priorfit.regression.terms import contrast_weights, only_term

if TYPE_CHECKING:
    from priorfit.conjugate import Distribution
    from priorfit.regression.gaussian.fit import GaussianFit


@dataclass(frozen=True, eq=False, repr=False)
class GaussianPosterior:
    """A multivariate Student-t; a normal if the noise is known; a mixture under ``priors=``."""

    _fit: "GaussianFit"

    def __repr__(self) -> str:
        return f"<posterior of {self._fit.coef.size:,} coefficients>"

    def mean(self) -> FloatArray:
        return self._fit.coef.copy()

    def cov(self) -> FloatArray:
        """The covariance matrix. For a Student-t it is ``dof / (dof - 2)`` times the scale matrix.

        A coefficient that the data leave open has an infinite variance and NaN covariances.
        """
        fit, beliefs = self._fit, self._fit.beliefs
        variance = fit.require_noise() ** 2
        if fit.coef.size > LARGEST_SIDE:
            raise InputError(
                f"A covariance of {fit.coef.size:,} coefficients is past the limit of "
                f"{LARGEST_SIDE:,}. Use marginal(), contrast() or sample()."
            )
        if fit.dof <= 2:
            raise InputError(
                f"With {fit.dof:g} degrees of freedom the posterior has no finite covariance. Use "
                "intervals, or give noise_sd."
            )
        if beliefs is None:
            cov = fit.covariance.dense() * (variance / (1 - 2 / fit.dof))
        else:
            weights = beliefs.probabilities
            inner = (
                np.diag(beliefs.variances @ weights) + beliefs.shifts * weights @ beliefs.shifts.T
            )
            cov = fit.covariance.dense() * (beliefs.noise_sds**2 @ weights)
            cov += beliefs.directions @ inner @ beliefs.directions.T
        loose = fit.undetermined
        cov[loose] = cov[:, loose] = np.nan
        cov[loose, loose] = np.inf
        return cov

    def sample(self, size: int, *, rng: Seed = None) -> FloatArray:
        """Independent draws, as ``size`` x columns."""
        fit, beliefs, rng = self._fit, self._fit.beliefs, as_generator(rng)
        size, noise_sd = check_integer(size, "size", least=0), fit.require_noise()
        if fit.undetermined.size:
            names = list_names([fit.columns.names[column] for column in fit.undetermined])
            raise InputError(
                f"Under a flat prior the dependent columns {names} have no posterior to draw "
                "from. Leave one out, or shrink them with ridge."
            )
        draws = fit.covariance.draw(size, rng)
        if beliefs is not None:
            nodes = rng.choice(len(beliefs.noise_sds), size, p=beliefs.probabilities)
            along = rng.normal(beliefs.shifts[:, nodes], np.sqrt(beliefs.variances[:, nodes]))
            return (
                fit.coef + draws * beliefs.noise_sds[nodes, None] + (beliefs.directions @ along).T
            )
        is_known = np.isinf(fit.dof)
        draws *= noise_sd / np.sqrt(1 if is_known else rng.chisquare(fit.dof, (size, 1)) / fit.dof)
        draws += fit.coef
        return draws

    def marginal(self, term: int | str) -> "Distribution":
        """The distribution of one coefficient, by position or name, or of ``"Intercept"``."""
        return self.contrast(only_term(term, self._fit.columns))

    def contrast(self, weights: ArrayLike | Mapping[Any, float]) -> "Distribution":
        """The distribution of a weighted sum of coefficients, such as ``{"a": 1, "b": -1}``."""
        fit = self._fit
        vector, on_intercept = contrast_weights(weights, fit.columns)
        loc = np.array(vector @ fit.coef + on_intercept * fit.intercept)
        return fit.distribution(loc, fit.spreads(vector[None], on_intercept)[0])
