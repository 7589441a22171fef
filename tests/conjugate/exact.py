"""References from the textbook formulas, in 50-digit arithmetic."""

from itertools import pairwise

import mpmath
from numpy.polynomial.legendre import leggauss

mp = mpmath.mp.clone()
mp.dps = 50


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(mp.mpf(a) + b)


def beta_logpdf(a, b, x):
    a, b, x = map(mp.mpf, (a, b, x))
    return (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - log_beta(a, b)


def gamma_logpdf(shape, rate, x):
    shape, rate, x = map(mp.mpf, (shape, rate, x))
    return shape * mp.log(rate) + (shape - 1) * mp.log(x) - rate * x - mp.loggamma(shape)


def _tail(log_density, start, top, width, upper):
    """The integral of a log-concave density, outward from ``start`` in doubling steps."""
    outward = 1 if start > top else -1
    height = log_density(start)
    step = min(width, 1 / (abs(mp.diff(log_density, start)) + mp.mpf(10) ** -30))
    points = [mp.mpf(0), step]
    while log_density(start + outward * points[-1]) > height - 45:
        points.append(points[-1] * 2)

    def relative(s):
        return float(mp.exp(log_density(start + outward * mp.mpf(s)) - height))

    nodes, weights = leggauss(20)
    total = sum(
        (high - low) / 2 * weight * relative(low + (high - low) * (1 + node) / 2)
        for low, high in pairwise(points)
        for node, weight in zip(nodes.tolist(), weights.tolist(), strict=True)
    )
    outer = total * mp.exp(height)
    return outer if (outward == 1) == upper else 1 - outer


def beta_tail(a, b, x, upper):
    a, b, x = map(mp.mpf, (a, b, x))
    constant = log_beta(a, b)

    def log_density(t):
        return -a * mp.log1p(mp.exp(-t)) - b * mp.log1p(mp.exp(t)) - constant

    width = min(mp.sqrt(1 / a + 1 / b), 1)
    return _tail(log_density, mp.log(x / (1 - x)), mp.log(a / b), width, upper)


def gamma_tail(shape, rate, x, upper):
    shape, rate, x = map(mp.mpf, (shape, rate, x))
    constant = mp.loggamma(shape)

    def log_density(t):
        return shape * t - mp.exp(t) - constant

    return _tail(log_density, mp.log(x * rate), mp.log(shape), min(shape**-0.5, 1), upper)


def log_dirichlet_multinomial(alpha, counts):
    alpha, counts = ([mp.mpf(one) for one in row] for row in (alpha, counts))

    def term(prior, count):
        return mp.loggamma(prior + count) - mp.loggamma(prior) - mp.loggamma(count + 1)

    return sum(map(term, alpha, counts)) - term(sum(alpha), sum(counts))


def log_negative_binomial(shape, rate, events, exposure):
    shape, rate, events, exposure = map(mp.mpf, (shape, rate, events, exposure))
    ways = mp.loggamma(shape + events) - mp.loggamma(shape) - mp.loggamma(events + 1)
    return ways - shape * mp.log1p(exposure / rate) - events * mp.log1p(rate / exposure)


def prob_beta_above(a, b, other_a, other_b):
    """P(Beta(a, b) > Beta(other_a, other_b)) for whole a, as a finite sum."""
    return sum(
        mp.exp(
            log_beta(mp.mpf(other_a) + i, mp.mpf(other_b) + b)
            - log_beta(1 + i, b)
            - log_beta(other_a, other_b)
        )
        / (mp.mpf(b) + i)
        for i in range(a)
    )
