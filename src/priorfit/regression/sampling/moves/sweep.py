"""Each variance and its coefficient in turn, given all the others."""

import numpy as np
from numpy.random import Generator

from priorfit.regression.sampling.moves.algebra import dot_column, set_coefficient
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.priors import (
    draw_horseshoe_variance,
    draw_laplace_scale,
    draw_laplace_variance,
)
from priorfit.regression.sampling.moves.state import (
    NOISE,
    SCALE,
    Design,
    Prior,
    State,
)


@compiled(forceinline=True)
def draw_coefficient(
    variance: float, information: float, pull: float, noise: float, rng: Generator
) -> float:
    """``pull`` is the column's product with the residual that all other columns leave."""
    spread = variance / (1 + variance * information)
    return spread * pull + noise * np.sqrt(spread) * rng.standard_normal()


@compiled()
def draw_laplace_variances(prior: Prior, state: State, lean: float, rng: Generator) -> None:
    """The global scale and then the variances, given the coefficients."""
    noise, scale = state.scalars[NOISE], state.scalars[SCALE]
    if prior.learned:
        scale = draw_laplace_scale(prior, state.coef, noise, scale, lean, rng)
        state.scalars[SCALE] = scale
    for column in range(len(state.coef)):
        state.variances[column] = draw_laplace_variance(abs(state.coef[column]) / noise, scale, rng)


@compiled()
def sweep(design: Design, prior: Prior, state: State, rng: Generator) -> None:
    """Draw each coefficient. The horseshoe first updates its variance, with it integrated out."""
    noise, scale = state.scalars[NOISE], state.scalars[SCALE]
    for column in range(len(state.order)):
        information, variance = design.squares[column], state.variances[column]
        pull = dot_column(design, column, state.residual) + information * state.coef[column]
        if prior.horseshoe:
            width = scale * design.widths[column]
            variance = draw_horseshoe_variance(variance, width, information, pull / noise, rng)
            state.variances[column] = variance
        coef = draw_coefficient(variance, information, pull, noise, rng)
        set_coefficient(design, state, column, coef)
