"""A user's prior and likelihood, checked and called with care."""

from typing import Any

import numpy as np

from priorfit._base.checks import as_floats
from priorfit._base.errors import InputError
from priorfit._base.threads import blocks
from priorfit._base.types import FloatArray
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.quadrature import Function

# A likelihood often makes an array of points by observations, so it gets few points at a time.
POINTS_PER_CALL = 1024
PIECES = 64


def call(function: Function, x: FloatArray, name: str) -> FloatArray:
    """A user's function at a vector of points."""
    if not callable(function):
        raise InputError(f"{name} is {function!r}, but must be a function.")
    results = np.empty(x.size)
    for block in blocks(slice(0, x.size), POINTS_PER_CALL):
        points = x[block]
        result = as_floats(function(points.copy()), f"The result of {name}")
        # One number is either a constant, or a sum over the points made by mistake.
        constant = not result.ndim and np.isfinite(result) and function(points[:1]) == result
        if result.shape != points.shape and not constant:
            raise InputError(
                f"{name} returned shape {result.shape} for {points.size} values, but must return "
                "one number for each. Sum over the observations along one axis only."
            )
        results[block] = result
    return results


def _method(prior: Any, *names: str) -> Any:
    """A method that we and SciPy's two kinds of distribution each name differently."""
    return next((getattr(prior, name) for name in names if hasattr(prior, name)), None)


class Joint:
    """The logarithm of the prior times the likelihood."""

    def __init__(self, prior: Any, log_likelihood: Function) -> None:
        quantile = _method(prior, "quantile", "ppf", "icdf")
        if not (quantile and hasattr(prior, "support") and _is_single(quantile)):
            raise InputError(
                f"prior is {prior!r}, but must be a single one-dimensional distribution with valid "
                "parameters, such as pf.Beta(1, 1) or scipy.stats.cauchy(0, 1)."
            )
        self.prior, self.log_likelihood = prior, log_likelihood
        self.low, self.high = map(float, prior.support())
        self.median = float(quantile(0.5))
        if isinstance(prior, Distribution):
            self.is_discrete = prior.is_discrete
        else:
            self.is_discrete = hasattr(prior, "logpmf") and prior.logpmf(self.median) > -np.inf

    def landmarks(self) -> FloatArray:
        """Points that cut the prior into equally probable pieces, and any it knows to matter."""
        even = _method(self.prior, "quantile", "ppf", "icdf")(np.arange(1, PIECES) / PIECES)
        is_ours = isinstance(self.prior, Distribution)
        return np.append(even, self.prior._landmarks()) if is_ours else even

    def __call__(self, x: FloatArray) -> FloatArray:
        logs = np.array((self.prior.logpmf if self.is_discrete else self.prior.logpdf)(x))
        possible = logs > -1e30
        likelihood = call(self.log_likelihood, x[possible], "log_likelihood")
        if (broken := ~(likelihood < np.inf)).any():
            self._forgive(x[possible][broken], likelihood[broken])
        logs[possible] += np.where(broken, -np.inf, likelihood)
        return np.where(possible, logs, -np.inf)

    def _forgive(self, points: FloatArray, results: FloatArray) -> None:
        """Overflow is let pass only where the prior itself all but rules the value out."""
        above = _method(self.prior, "prob_above", "sf", "ccdf")(points - self.is_discrete)
        tails = np.minimum(self.prior.cdf(points), above)
        if tails.max() > 1e-15:
            worst = tails.argmax()
            raise InputError(
                f"log_likelihood is {results[worst]} at {points[worst]:.6g}, which the prior "
                "allows. Return -inf for a value that the data rule out."
            )


def _is_single(quantile: Any) -> bool:
    try:
        median = quantile(0.5)
    except TypeError:  # a family of SciPy's without its parameters
        return False
    return not np.ndim(median) and not np.isnan(median)


def require_possible(logs: FloatArray) -> None:
    if not logs.max() > -np.inf:
        raise InputError("The likelihood is zero at every value of the prior that was tried.")
