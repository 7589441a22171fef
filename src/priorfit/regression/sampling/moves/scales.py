"""Cheap moves of the noise and the global scale, given the coefficients."""

import numpy as np
from numpy.random import Generator

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.algebra import (
    add_column,
    set_multiple,
    squared_length,
)
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.priors import accept, log_scale_prior
from priorfit.regression.sampling.moves.state import (
    FLOW_STRIDE,
    NOISE,
    SCALE,
    Design,
    Prior,
    Scratch,
    State,
)

ACCEPTANCE_GOAL = 0.7
LONGEST_STRIDE = 1.5
# About the weight that lets the scale move furthest, when most coefficients are small.
LEVERAGE_WEIGHT = 2.0
# One logarithm serves this many columns, whose product cannot overflow at the longest stride.
CHUNK = 64


@compiled()
def draw_noise(design: Design, prior: Prior, state: State, rng: Generator) -> None:
    """A learned scale moves against the noise, so that the coefficients' prior stays as it is."""
    noise, scale = state.scalars[NOISE], state.scalars[SCALE]
    size = len(state.coef)
    squares = design.floor + squared_length(design, state.residual)
    if not prior.learned:
        for column in range(size):
            squares += state.coef[column] ** 2 / state.variances[column]
        state.scalars[NOISE] = np.sqrt(squares / (2 * rng.standard_gamma((design.dof + size) / 2)))
        return
    growth = noise / np.sqrt(squares / (2 * rng.standard_gamma(design.dof / 2)))
    if accept(log_scale_prior(prior, scale * growth) - log_scale_prior(prior, scale), rng):
        set_multiple(state.variances, growth**2, state.variances, size)
        state.scalars[NOISE], state.scalars[SCALE] = noise / growth, scale * growth


@compiled()
def rescale(
    design: Design,
    prior: Prior,
    state: State,
    scratch: Scratch,
    proposals: int,
    tuning: bool,
    rng: Generator,
) -> None:
    """Move the global scale, and each coefficient with it as far as the data leave it free.

    Holding every coefficient would pin the scale by their number, and moving them all would pin
    it by the data. Proposals keep their direction until one is refused (Gustafson's guided walk).
    """
    noise, scale = state.scalars[NOISE], state.scalars[SCALE]
    ratios = scratch.ratios[: len(state.coef)]
    residual, length = scratch.vector, len(state.residual)
    stride = state.scalars[FLOW_STRIDE]
    direction = np.copysign(0.5 + rng.random(), rng.random() - 0.5)
    squares = squared_length(design, state.residual)
    for _ in range(proposals):
        growth = np.exp(direction * stride)
        gain = _flow(design, prior, state.variances, scale, growth, ratios)
        gain += log_scale_prior(prior, scale * growth) - log_scale_prior(prior, scale)
        set_multiple(residual, 1.0, state.residual, length)
        for column in range(len(ratios)):
            add_column(residual, (1 - ratios[column]) * state.coef[column], design, column)
        new_squares = squared_length(design, residual)
        accepted = accept(gain + (squares - new_squares) / (2 * noise**2), rng)
        if accepted:
            scale, squares = scale * growth, new_squares
            set_multiple(state.residual, 1.0, residual, length)
            _multiply(state.coef, state.variances, ratios)
        else:
            direction = -direction
        if tuning:
            stride = min(stride * np.exp(0.1 * (accepted - ACCEPTANCE_GOAL)), LONGEST_STRIDE)
    state.scalars[SCALE], state.scalars[FLOW_STRIDE] = scale, stride


@compiled()
def _flow(
    design: Design,
    prior: Prior,
    variances: FloatArray,
    scale: float,
    growth: float,
    ratios: FloatArray,
) -> float:
    """Set the ratio of each new prior sd to the old. Returns the log prior ratio and Jacobian.

    A leverage c, which is variance x squares, moves by 2 T m / (1 + m), where T = tanh(log growth)
    and m lies midway between the old and the new c. So a small c grows as the scale's square, a
    large one barely moves, and the inverse growth undoes the move exactly.
    """
    shift, total = (growth**2 - 1) / (growth**2 + 1), 0.0
    for start in range(0, len(ratios), CHUNK):
        span, product = slice(start, start + CHUNK), 1.0
        squares, widths = design.squares[span], design.widths[span]
        some_variances, some_ratios = variances[span], ratios[span]
        for i in range(len(some_ratios)):
            leverage = LEVERAGE_WEIGHT * some_variances[i] * squares[i]
            middle = leverage + shift - 1
            freedom = 2 / (middle + 2 + np.sqrt(middle**2 + 4 * leverage))  # 1 / (1 + m)
            ratio = (1 + shift * freedom) / (1 - shift * freedom)
            some_ratios[i] = np.sqrt(ratio)
            product *= (1 + shift * freedom**2) / (1 - shift * freedom**2)
            old = some_variances[i] / (scale * widths[i]) ** 2
            new = old * ratio / growth**2
            if prior.horseshoe:
                product *= (1 + old) / ((1 + new) * some_ratios[i] * growth)
            else:
                product /= growth**2
                total += (old - new) / 2
        total += np.log(product)
    return total


@compiled()
def _multiply(coef: FloatArray, variances: FloatArray, ratios: FloatArray) -> None:
    for column in range(len(ratios)):
        coef[column] *= ratios[column]
        variances[column] *= ratios[column] ** 2
