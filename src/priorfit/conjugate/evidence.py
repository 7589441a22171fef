"""Probabilities of counts, in saddle-point forms that stay exact for huge counts or parameters.

Each is the likelihood times the prior over the posterior, all taken at the posterior mean. There
the large terms of the log-gamma functions gather into deviances, which are never negative.
"""

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Values
from priorfit.conjugate.parts import patched
from priorfit.conjugate.special import LARGE, cross, deviance, factorial_remainder, rising_remainder


def _term(prior: Values, count: Values, strength: Values, size: Values) -> FloatArray:
    """What one count adds, given its prior count and the totals of the prior and the data."""
    mean = (prior + count) / (strength + size)
    rounds, factors = (count > LARGE) & (prior > LARGE), (count, strength, size, prior)
    excess = patched(count * strength - size * prior, rounds, cross, *factors) / (strength + size)
    misfit = deviance(count, size * mean, excess) + deviance(prior, strength * mean, -excess)
    return rising_remainder(prior, count) - factorial_remainder(count) - misfit


def _of_terms(terms: FloatArray, strength: Values, size: Values) -> FloatArray:
    return np.minimum(terms - (rising_remainder(strength, size) - factorial_remainder(size)), 0.0)


def dirichlet_multinomial(alpha: FloatArray, counts: FloatArray) -> FloatArray:
    # NumPy is quick along the axis that is contiguous, which should be that of the many groups.
    alpha, counts = np.asfortranarray(alpha), np.asfortranarray(counts)
    strength, size = alpha.sum(axis=-1), counts.sum(axis=-1)
    terms = _term(alpha, counts, strength[..., None], size[..., None]).sum(axis=-1)
    return _of_terms(terms, strength, size)


def beta_binomial(a: Values, b: Values, successes: Values, trials: Values) -> FloatArray:
    terms = _term(a, successes, a + b, trials) + _term(b, trials - successes, a + b, trials)
    return _of_terms(terms, a + b, trials)


def negative_binomial(shape: Values, rate: Values, events: Values, exposure: Values) -> FloatArray:
    return np.minimum(_term(shape, events, rate, exposure), 0.0)


def poisson(expected: Values, count: Values) -> FloatArray:
    return -factorial_remainder(count) - deviance(count, expected, count - expected)


def multinomial(shares: FloatArray, counts: FloatArray) -> FloatArray:
    size = counts.sum(axis=-1)
    return poisson(size[..., None] * shares, counts).sum(axis=-1) + factorial_remainder(size)
