"""One joint draw of the global scale, the noise and every coefficient, given the local scales."""

import numpy as np
from numpy.random import Generator

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.algebra import (
    refresh_residual,
    set_multiple,
)
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.priors import accept, log_scale_prior, relax_gamma
from priorfit.regression.sampling.moves.state import (
    BLOCK_STRIDE,
    NOISE,
    SCALE,
    Design,
    Prior,
    Scratch,
    State,
)
from priorfit.regression.sampling.moves.tall import draw_tall, factor_tall, whiten_tall
from priorfit.regression.sampling.moves.wide import (
    cross_rows,
    draw_wide,
    factor_wide,
)

ACCEPTANCE_GOAL = 0.4
LEAP = 8.0
# The correlation of a draw's normals with the last's, which offsets the memory in the variances.
# A stronger one sharpens the means further, but blurs the tails.
# Wide data go without: most of their coefficients are near zero, and it slows their sizes.
OVERRELAXATION = -0.5


@compiled(forceinline=True)
def overrelaxation(design: Design, tuning: bool) -> float:
    return OVERRELAXATION if design.gram.size and not tuning else 0.0


@compiled()
def draw_block(
    design: Design,
    prior: Prior,
    state: State,
    scratch: Scratch,
    proposals: int,
    leap: bool,
    tuning: bool,
    rng: Generator,
) -> bool:
    """Make Metropolis ``proposals`` for the scale with the rest integrated out; draw the rest.

    A ``leap`` is one more, and far longer. It passes between a mode in which the data are noise
    and one in which they are signal. Returns whether it could draw.
    """
    scale, stride = state.scalars[SCALE], state.scalars[BLOCK_STRIDE]
    if not design.gram.size:
        cross_rows(design, state.variances, scratch)
    current, spare = scratch.factors[0], scratch.factors[1]
    growth = 1.0
    height, misfit = _evaluate(design, prior, state, growth, current, scratch)
    if not misfit < np.inf:
        return False  # staying put is a valid move, and the sweeps need no factor
    if design.gram.size:
        whiten_tall(current, state)
    # Like the whitened coefficients, this is independent of the scale.
    gamma, lean = misfit / (2 * state.scalars[NOISE] ** 2), overrelaxation(design, tuning)

    for attempt in range(proposals + leap):
        reach = stride if attempt < proposals else LEAP * rng.random()
        tried = growth * np.exp(reach * rng.standard_normal())
        reached, squares = _evaluate(design, prior, state, tried, spare, scratch)
        accepted = accept(reached - height, rng)
        if accepted:
            growth, height, misfit, current, spare = tried, reached, squares, spare, current
        if tuning and attempt < proposals:
            stride *= np.exp(0.2 * (accepted - ACCEPTANCE_GOAL))
    set_multiple(state.variances, growth**2, state.variances, len(state.variances))
    state.scalars[SCALE], state.scalars[BLOCK_STRIDE] = scale * growth, stride
    state.scalars[NOISE] = np.sqrt(misfit / (2 * relax_gamma(design.dof / 2, gamma, lean, rng)))

    if design.gram.size:
        draw_tall(current, state, lean, rng)
    else:
        draw_wide(design, current, state, rng)
    refresh_residual(design, state)
    return True


@compiled()
def _evaluate(
    design: Design, prior: Prior, state: State, growth: float, upper: FloatArray, scratch: Scratch
) -> tuple[float, float]:
    """The log posterior of the scale times ``growth``, and the sum of squares left for noise."""
    if design.gram.size:
        volume, squares = factor_tall(design, state.variances, growth, upper, scratch)
    else:
        volume, squares = factor_wide(design, growth, upper, scratch)
    squares += design.floor
    height = log_scale_prior(prior, state.scalars[SCALE] * growth) - volume
    return height - design.dof / 2 * np.log(squares), squares
