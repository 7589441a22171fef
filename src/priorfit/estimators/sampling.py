"""The Bayesian lasso and the horseshoe as scikit-learn estimators."""

from typing import Any

from numpy.typing import ArrayLike

from priorfit.estimators.base import UncertainEstimator
from priorfit.regression.sampling import BayesianLassoModel, HorseshoeModel


class SampledEstimator(UncertainEstimator):
    """An estimator whose posterior is a set of draws. With several targets, each has its own."""

    @property
    def draws_(self) -> Any:
        """A dict of the draws.

        ``"coef"`` is chain x draw x column; ``"intercept"``, ``"noise_sd"`` and ``"global_scale"``
        are chain x draw.
        """
        return self._each(lambda fit: fit.draws)

    @property
    def converged_(self) -> bool:
        """Whether every R-hat is under 1.01 and every effective sample size over 400."""
        return all(fit.diagnostics.converged for fit in self._fitted())

    @property
    def r_hat_(self) -> Any:
        """A dict like ``draws_`` of rank-normalised split R-hats."""
        return self._each(lambda fit: fit.by_name(fit.diagnostics.r_hat))

    @property
    def ess_(self) -> Any:
        """A dict like ``draws_`` of effective sample sizes: the lesser of the bulk's and tails'."""
        return self._each(lambda fit: fit.by_name(fit.diagnostics.ess))

    def to_arviz(self) -> Any:
        """The draws as an ``xarray.DataTree``. ArviZ before 1.0 reads it with ``from_datatree``."""
        return self._each(lambda fit: fit.to_arviz())


class BayesianLasso(SampledEstimator):
    """The whole posterior under the lasso's Laplace prior, ``exp(-rate * |w| / noise_sd)``.

    The prior applies to columns scaled to unit standard deviation, so the answer does not depend
    on their units; ``standardize=False`` gives the textbook's numbers. ``coef_`` is the posterior
    mean, in your units. Unlike the lasso's estimate, it holds no exact zeros.

    Parameters
    ----------
    rate
        The prior's strength. ``None`` learns it, under ``rate² ~ Gamma(1, rate 0.001)``. The draws
        of ``"global_scale"`` are ``1 / rate``.
    fit_intercept
        Whether to add a constant term, which has a flat prior.
    standardize
        Whether the prior applies to standardised columns.
    penalty_factor
        A divisor of each column's prior scale; 0 gives the column a flat prior.
    draws
        The draws to keep from each chain. ``None`` runs until the chains have converged. A fit
        that has not says so in ``converged_``, its summary and a ``ConvergenceWarning``.
    chains
        The number of chains, which run on threads.
    max_sweeps
        The sweeps of each chain after which a run stops waiting for convergence. ``None`` allows
        from 2,000,000 on the smallest problems down to 20,000 on large ones.
    random_state
        The seed, which fixes the draws on any number of threads. ``None`` takes a fresh one.

    Examples
    --------
    >>> X, y = [[x] for x in range(10)], [1, 2.9, 5.1, 7, 9.1, 10.9, 13, 15.1, 16.9, 19]
    >>> model = BayesianLasso().fit(X, y)
    >>> model.coef_.round(1), model.draws_["coef"].shape, model.converged_
    (array([2.]), (4, 1000, 1), True)
    """

    _model_class = BayesianLassoModel

    def __init__(
        self,
        rate: float | None = None,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: ArrayLike | None = None,
        draws: int | None = None,
        chains: int = 4,
        max_sweeps: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.rate = rate
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.draws = draws
        self.chains = chains
        self.max_sweeps = max_sweeps
        self.random_state = random_state


class Horseshoe(SampledEstimator):
    """The whole posterior under the horseshoe prior, which shrinks noise hard and signals little.

    The prior applies to columns scaled to unit standard deviation, so the answer does not depend
    on their units; ``standardize=False`` gives the textbook's numbers. Each coefficient is normal
    with sd ``noise_sd * global_scale * local``, where ``local`` is its own standard half-Cauchy.
    ``coef_`` is the posterior mean, in your units.

    Parameters
    ----------
    expected_nonzero
        A guess ``k`` at how many of the ``p`` penalised columns matter: ``min(10, p / 2)`` if not
        given. On ``n`` rows, ``global_scale`` is half-Cauchy with scale ``k / ((p - k) √n)``.
    fit_intercept, standardize, penalty_factor, draws, chains, max_sweeps, random_state
        As for ``BayesianLasso``.
    """

    _model_class = HorseshoeModel

    def __init__(
        self,
        *,
        expected_nonzero: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: ArrayLike | None = None,
        draws: int | None = None,
        chains: int = 4,
        max_sweeps: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.expected_nonzero = expected_nonzero
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.draws = draws
        self.chains = chains
        self.max_sweeps = max_sweeps
        self.random_state = random_state
