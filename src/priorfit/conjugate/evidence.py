"""Probabilities of counts, in saddle-point forms that stay exact for huge counts or parameters.

Each is the likelihood times the prior over the posterior, all taken at the posterior mean. There
the large terms of the log-gamma functions gather into deviances, which are never negative.
"""

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Values
from priorfit.conjugate.special import cross, deviance, factorial_remainder, rising_remainder


def _term(prior: Values, count: Values, strength: Values, size: Values) -> FloatArray:
    """What one count adds, given its prior count and the totals of the prior and the data."""
    mean = (prior + count) / (strength + size)
    excess = cross(count, strength, size, prior) / (strength + size)
    misfit = deviance(count, size * mean, excess) + deviance(prior, strength * mean, -excess)
    return rising_remainder(prior, count) - factorial_remainder(count) - misfit


def dirichlet_multinomial(alpha: FloatArray, counts: FloatArray) -> FloatArray:
    strength, size = alpha.sum(axis=-1), counts.sum(axis=-1)
    terms = _term(alpha, counts, strength[..., None], size[..., None]).sum(axis=-1)
    return np.minimum(terms - (rising_remainder(strength, size) - factorial_remainder(size)), 0.0)


def beta_binomial(a: Values, b: Values, successes: Values, trials: Values) -> FloatArray:
    return dirichlet_multinomial(pair(a, b), pair(successes, trials - successes))


def negative_binomial(shape: Values, rate: Values, events: Values, exposure: Values) -> FloatArray:
    return np.minimum(_term(shape, events, rate, exposure), 0.0)


def poisson(expected: Values, count: Values) -> FloatArray:
    return -factorial_remainder(count) - deviance(count, expected, count - expected)


def multinomial(shares: FloatArray, counts: FloatArray) -> FloatArray:
    size = counts.sum(axis=-1)
    return poisson(size[..., None] * shares, counts).sum(axis=-1) + factorial_remainder(size)


def pair(first: Values, second: Values) -> FloatArray:
    return np.stack(np.broadcast_arrays(first, second), axis=-1)
