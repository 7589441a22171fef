"""Cheap moves of the noise and the global scale, given the coefficients."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.algebra import (
    add_column,
    add_multiple,
    dot,
    set_multiple,
)
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.priors import accept, log_scale_prior
from priorfit.regression.sampling.moves.state import Design, Prior, Scratch, State

MOST_SHRINKS = 60


@compiled()
def draw_noise(design: Design, prior: Prior, state: State, rng: Generator) -> None:
    """A learned scale moves against the noise, so that the coefficients' prior stays as it is."""
    noise, scale, _ = state.scalars
    size = len(state.coef)
    squares = design.floor + dot(state.residual, state.residual, len(state.residual))
    if not prior.learned:
        for column in range(size):
            squares += state.coef[column] ** 2 / state.variances[column]
        state.scalars[0] = np.sqrt(squares / (2 * rng.standard_gamma((design.dof + size) / 2)))
        return
    growth = noise / np.sqrt(squares / (2 * rng.standard_gamma(design.dof / 2)))
    if accept(log_scale_prior(prior, scale * growth) - log_scale_prior(prior, scale), rng):
        set_multiple(state.variances, growth**2, state.variances, size)
        state.scalars[0], state.scalars[1] = noise / growth, scale * growth


@compiled()
def rescale(design: Design, prior: Prior, state: State, scratch: Scratch, rng: Generator) -> None:
    """Multiply the global scale and the small coefficients by one factor, drawn by slice sampling.

    Holding every coefficient would pin the scale by their number, and moving them all would pin
    it by the data. Each is called small with probability 1 / (1 + variance · squares), and the
    target counts the chance of those calls.
    """
    noise, scale, _ = state.scalars
    small, fitted, length = scratch.small, scratch.vector, len(state.residual)
    set_multiple(fitted, 1.0, design.response, length)
    add_multiple(fitted, -1.0, state.residual, length)
    n_large = 0
    for column in range(len(small)):
        small[column] = rng.random() * (1 + state.variances[column] * design.squares[column]) < 1
        if not small[column]:
            add_column(fitted, -state.coef[column], design, column)
            n_large += 1
    slope = dot(fitted, state.residual, length) / noise**2
    curvature = dot(fitted, fitted, length) / noise**2

    width = 8 / np.sqrt(1 + n_large)
    low = -width * rng.random()
    high, level, growth = low + width, 0.0, 1.0
    for attempt in range(MOST_SHRINKS):
        position = low + (high - low) * rng.random() if attempt else 0.0
        tried = np.exp(position)
        height = (tried - 1) * (slope - (tried - 1) * curvature / 2)
        height -= (1 if prior.horseshoe else 2) * n_large * position
        height += _log_prior(design.squares, prior, state.variances, small, scale, tried)
        if not attempt:
            level = height - rng.standard_exponential()
        elif height > level:
            growth = tried
            break
        elif position < 0:
            low = position
        else:
            high = position

    for column in range(len(small)):
        factor = growth if small[column] else 1.0
        state.coef[column] *= factor
        state.variances[column] *= factor**2
    add_multiple(state.residual, 1 - growth, fitted, length)
    state.scalars[1] = scale * growth


@compiled()
def _log_prior(
    squares: FloatArray,
    prior: Prior,
    variances: FloatArray,
    small: NDArray[np.bool_],
    scale: float,
    growth: float,
) -> float:
    """The priors of the scale and of the large variances, and the chance of the small calls.

    The large variances' normalising constants are left to the caller.
    """
    grown, inverse = growth**2, 1 / (scale * growth) ** 2
    total, product = log_scale_prior(prior, scale * growth), 1.0
    for column in range(len(small)):
        if small[column]:
            product *= 1 + grown * variances[column] * squares[column]
        elif prior.horseshoe:
            product *= 1 + variances[column] * inverse
        else:
            total -= variances[column] * inverse / 2
        if product > 1e100:  # one logarithm serves many columns
            total, product = total - np.log(product), 1.0
    return total - np.log(product)
