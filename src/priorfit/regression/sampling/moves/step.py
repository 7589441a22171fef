"""The moves of one step, in order."""

from numpy.random import Generator

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.algebra import refresh_residual, set_multiple
from priorfit.regression.sampling.moves.block import draw_block
from priorfit.regression.sampling.moves.collapse import collapsed_sweep
from priorfit.regression.sampling.moves.compiling import entry_point
from priorfit.regression.sampling.moves.scales import draw_noise, rescale
from priorfit.regression.sampling.moves.state import (
    NOISE,
    SCALE,
    Collapsed,
    Design,
    Prior,
    Schedule,
    Scratch,
    State,
)
from priorfit.regression.sampling.moves.sweep import draw_laplace_variances, sweep

# Steps between recomputations of the residual, which otherwise gathers rounding errors.
REFRESH_PERIOD = 16
# Block draws between long proposals for the global scale.
LEAP_PERIOD = 5


@entry_point()
def run_steps(
    design: Design,
    prior: Prior,
    schedule: Schedule,
    state: State,
    scratch: Scratch,
    group: Collapsed,
    rng: Generator,
    steps: tuple[int, int],
    thin: int,
    tuning: bool,
    draws: FloatArray,
) -> None:
    """Take this range of steps. Every ``thin``-th fills a row: coefficients, noise, scale."""
    size = len(state.coef)
    for step in range(*steps):
        drawn = False
        if schedule.block_period and step % schedule.block_period == 0:
            leap = prior.learned and step // schedule.block_period % LEAP_PERIOD == LEAP_PERIOD - 1
            drawn = draw_block(
                design, prior, state, scratch, schedule.block_proposals, leap, tuning, rng
            )
        elif step % REFRESH_PERIOD == 0:
            refresh_residual(design, state)
        if schedule.collapse_period and step % schedule.collapse_period == 0:
            collapsed_sweep(design, state, group, schedule.collapse_size, rng)
        elif prior.horseshoe or not (drawn and design.gram.size > 0):
            # After a block draw the lasso gains from a sweep only where the data are wide.
            sweep(design, prior, state, rng)
        if not prior.horseshoe:
            draw_laplace_variances(prior, state, rng)
        if not drawn:
            draw_noise(design, prior, state, rng)
        rescale(design, prior, state, scratch, schedule.flow_proposals, tuning, rng)
        if (step + 1) % thin == 0:
            row = draws[step // thin]
            set_multiple(row, 1.0, state.coef, size)
            row[size], row[size + 1] = state.scalars[NOISE], state.scalars[SCALE]
