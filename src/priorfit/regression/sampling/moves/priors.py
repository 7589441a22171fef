"""All that differs between the two priors."""

import numpy as np
from numpy.random import Generator

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.state import Prior

# Below this squared z-score and typical leverage, the prior is a good proposal.
QUIET_SCORE, QUIET_LEVERAGE = 3.0, 10.0
# Below this shape a gamma's cube root is too far from normal to be mirrored.
LEAST_RELAXED_SHAPE = 4.0


@compiled()
def log_scale_prior(prior: Prior, scale: float) -> float:
    """The log density of the global scale's logarithm, up to a constant."""
    ratio = scale / prior.scale
    if prior.horseshoe:
        return -np.log(ratio + 1 / ratio)
    return -2 * np.log(ratio) - 1 / ratio**2


@compiled(forceinline=True)
def accept(log_ratio: float, rng: Generator) -> bool:
    """Metropolis's rule. NaN is refused."""
    return rng.standard_exponential() > -log_ratio


@compiled(forceinline=True)
def relax_normal(old: float, lean: float, rng: Generator) -> float:
    """The next standard normal, with correlation ``lean`` to the old one."""
    return lean * old + np.sqrt(1 - lean**2) * rng.standard_normal()


@compiled()
def relax_gamma(shape: float, old: float, lean: float, rng: Generator) -> float:
    """The next standard gamma. Its cube root is nearly normal, and Metropolis mends the rest."""
    if not lean or shape < LEAST_RELAXED_SHAPE:
        return rng.standard_gamma(shape)
    middle = shape - 1 / 3
    width, root = 3 * np.sqrt(middle), np.cbrt(old / middle)
    before = (root - 1) * width
    after = relax_normal(before, lean, rng)
    growth = (1 + after / width) / root
    new = old * growth**3
    gain = 3 * middle * np.log(growth) + old - new + (after**2 - before**2) / 2
    return new if accept(gain, rng) else old


@compiled()
def draw_laplace_scale(
    prior: Prior, coef: FloatArray, noise: float, scale: float, lean: float, rng: Generator
) -> float:
    """Update 1 / rate with the variances integrated out. They must be redrawn next."""
    total = 0.0
    for value in coef:
        total += abs(value)
    proposed = total / noise / relax_gamma(len(coef) + 2.0, total / noise / scale, lean, rng)
    log_ratio = (prior.scale / scale) ** 2 - (prior.scale / proposed) ** 2
    return proposed if accept(log_ratio, rng) else scale


@compiled(forceinline=True)
def draw_laplace_variance(size: float, scale: float, rng: Generator) -> float:
    """The variance of a coefficient that is ``size`` noise sds from zero.

    Its reciprocal is inverse Gaussian. The usual draw picks one of a quadratic's two roots; taking
    the smaller from the larger avoids a cancellation.
    """
    size /= scale
    half = rng.standard_normal() ** 2 / 2
    root = size + half + np.sqrt(half * (half + 2 * size))
    return scale**2 * (root if rng.random() * (root + size) <= root else size**2 / root)


@compiled(forceinline=True)
def _squared_cauchy(rng: Generator) -> float:
    return (rng.standard_normal() / rng.standard_normal()) ** 2


@compiled(forceinline=True)
def _evidence_ratio(old: float, new: float, information: float, score: float) -> float:
    before, after = 1 / (1 + old * information), 1 / (1 + new * information)
    return np.sqrt(after / before) * np.exp(0.5 * (score * before) * (score * after) * (new - old))


@compiled(forceinline=True)
def _mixture_over_prior(variance: float, low: float, middle: float, high: float) -> float:
    """The density of an even mixture of half-Cauchy scales, over that of the first."""
    others = middle / (middle**2 + variance) + high / (high**2 + variance)
    return 1 + others * (low + variance / low)


@compiled(forceinline=True)
def draw_horseshoe_variance(
    variance: float, scale: float, information: float, score: float, rng: Generator
) -> float:
    """Update a variance with its coefficient integrated out.

    The coefficient's log likelihood is ``score u - information u² / 2``, for u in noise sds. Where
    that matters, proposals come from the prior, from around the estimate and from between the
    two, so that one step can cross from noise to signal.
    """
    if score**2 <= QUIET_SCORE * information and scale**2 * information < QUIET_LEVERAGE:
        proposed = scale**2 * _squared_cauchy(rng)
        chance = rng.random()
        if chance < 1 - (proposed * information + variance * score**2) / 2:
            return proposed  # under a lower bound on the ratio, as for most columns of wide data
        ratio = _evidence_ratio(variance, proposed, information, score)
        return proposed if chance < ratio else variance
    estimate = np.sqrt((1 + score**2 / information) / information)
    middle = np.sqrt(scale * estimate)
    for _ in range(2):
        choice = 3 * rng.random()
        around = scale if choice < 1 else middle if choice < 2 else estimate
        proposed = around**2 * _squared_cauchy(rng)
        ratio = _evidence_ratio(variance, proposed, information, score)
        ratio *= _mixture_over_prior(variance, scale, middle, estimate)
        if rng.random() * _mixture_over_prior(proposed, scale, middle, estimate) < ratio:
            variance = proposed
    return variance
