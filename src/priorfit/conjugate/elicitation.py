"""Priors from quantiles: "I am 90% sure that it lies between 0.2 and 0.4"."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit, logit

from priorfit._base.checks import as_floats
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import quiet
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.roots import solve


def two_quantiles(
    quantiles: Mapping[float, float], least: float, most: float
) -> tuple[FloatArray, FloatArray]:
    """The probabilities and the values, both rising."""
    if not isinstance(quantiles, Mapping) or len(quantiles) != 2:
        raise InputError(
            f"quantiles is {quantiles!r}, but must give two, such as {{0.05: 0.2, 0.95: 0.4}}."
        )
    pairs = as_floats(list(quantiles.items()), "quantiles")
    masses, points = pairs[np.argsort(pairs[:, 0])].T
    if not (0 < masses[0] < masses[1] < 1 and least < points[0] < points[1] < most):
        raise InputError(
            f"quantiles is {quantiles!r}, but must map probabilities between 0 and 1 to values "
            f"between {least:g} and {most:g} that rise with them."
        )
    return masses, points


def _log_odds_below(distribution: Distribution, point: float) -> FloatArray:
    return np.log(distribution.cdf(point)) - np.log(distribution.prob_above(point))


def _checked(prior: Any, masses: FloatArray, points: FloatArray) -> Any:
    if not np.allclose(prior.cdf(points), masses, rtol=1e-6, atol=0):
        raise InputError(f"No {type(prior).__name__} that float64 can hold has these quantiles.")
    return prior


@quiet
def beta_through(family: Any, masses: FloatArray, points: FloatArray) -> Any:
    def through_first(log_total: FloatArray) -> Any:
        def member(odds: FloatArray) -> Any:
            return family(np.exp(log_total) * expit(odds), np.exp(log_total) * expit(-odds))

        def excess(odds: FloatArray) -> FloatArray:
            return logit(masses[0]) - _log_odds_below(member(odds), points[0])

        return member(solve(excess, -100.0, 100.0, guesses=logit(points), tolerance=1e-13))

    def excess(log_total: FloatArray) -> FloatArray:
        return _log_odds_below(through_first(log_total), points[1]) - logit(masses[1])

    log_total = solve(excess, -20.0, 100.0, guesses=[3.0], tolerance=1e-12, resolution=1e-13)
    return _checked(through_first(log_total), masses, points)


@quiet
def gamma_through(family: Any, masses: FloatArray, points: FloatArray) -> Any:
    def through_second(log_shape: FloatArray) -> Any:
        shape = np.exp(log_shape)
        return family(shape, max(family(shape, 1).quantile(masses[1]) / points[1], 1e-300))

    def excess(log_shape: FloatArray) -> FloatArray:
        return logit(masses[0]) - _log_odds_below(through_second(log_shape), points[0])

    log_shape = solve(excess, -10.0, 60.0, guesses=[1.0], tolerance=1e-13, resolution=1e-14)
    return _checked(through_second(log_shape), masses, points)
