"""The moves of one step, in order."""

from numpy.random import Generator

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.algebra import refresh_residual, set_multiple
from priorfit.regression.sampling.moves.block import draw_block, overrelaxation
from priorfit.regression.sampling.moves.collapse import collapsed_sweep
from priorfit.regression.sampling.moves.compiling import compiled, entry_point
from priorfit.regression.sampling.moves.focus import zoom_in, zoom_out
from priorfit.regression.sampling.moves.scales import draw_noise, rescale
from priorfit.regression.sampling.moves.state import (
    NOISE,
    SCALE,
    Collapsed,
    Design,
    Focus,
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
# The horseshoe's proposals for the global scale after a sweep.
FLOW_PROPOSALS = 3


@entry_point()
def run_steps(
    design: Design,
    prior: Prior,
    schedule: Schedule,
    state: State,
    scratch: Scratch,
    group: Collapsed,
    focus: Focus,
    rng: Generator,
    steps: tuple[int, int],
    thin: int,
    tuning: bool,
    draws: FloatArray,
) -> None:
    """Take this range of steps. Every ``thin``-th fills a row: coefficients, noise, scale."""
    size = len(state.coef)
    for step in range(*steps):
        _step(design, prior, schedule, state, scratch, group, focus, step, tuning, rng)
        if (step + 1) % thin == 0:
            row = draws[step // thin]
            set_multiple(row, 1.0, state.coef, size)
            row[size], row[size + 1] = state.scalars[NOISE], state.scalars[SCALE]


@compiled()
def _step(
    design: Design,
    prior: Prior,
    schedule: Schedule,
    state: State,
    scratch: Scratch,
    group: Collapsed,
    focus: Focus,
    step: int,
    tuning: bool,
    rng: Generator,
) -> None:
    _move(design, prior, schedule, state, scratch, group, step, tuning, rng)
    if schedule.focus_steps:
        scale = state.scalars[SCALE]
        part, own = zoom_in(design, state, focus, rng)
        inner = Schedule(0, 0, schedule.collapse_period, schedule.collapse_size, FLOW_PROPOSALS, 0)
        for turn in range(step * schedule.focus_steps, (step + 1) * schedule.focus_steps):
            _move(part, prior, inner, own, scratch, group, turn, tuning, rng)
        zoom_out(state, own, focus, scale)


@compiled(inline="always")
def _move(
    design: Design,
    prior: Prior,
    schedule: Schedule,
    state: State,
    scratch: Scratch,
    group: Collapsed,
    step: int,
    tuning: bool,
    rng: Generator,
) -> None:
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
        draw_laplace_variances(prior, state, overrelaxation(design, tuning), rng)
    if not drawn:
        draw_noise(design, prior, state, rng)
    rescale(design, prior, state, scratch, schedule.flow_proposals, tuning, rng)
