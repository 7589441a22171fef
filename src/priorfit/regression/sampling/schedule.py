"""The warm-up, which also decides how often to make each move.

Costs are estimated from sizes, in rough nanoseconds, and never timed, so a seed fixes the draws.
Only their ratios matter, and only to speed: every schedule samples the same posterior.
"""

import math

from priorfit.regression.sampling.chains import Chains
from priorfit.regression.sampling.diagnostics import diagnose
from priorfit.regression.sampling.moves.state import LAST_MEMBERS, Design, Prior, Schedule

WARM_UP_DRAWS = 100
COLLAPSE_PERIOD, COLLAPSE_SIZE = 6, 12
# Where a block draw costs this many steps, a trial run finds whether it is worth them.
DEAR_BLOCK = 8
# About how many block draws one independent draw takes.
BLOCKS_PER_DRAW = 3


def warm_up(chains: Chains) -> tuple[Schedule, int]:
    """Bring the chains to the posterior. Returns the schedule and the steps between kept draws."""
    design, prior = chains.problem.design, chains.prior
    schedule = _usual_schedule(design, prior)
    price = _block_cost(design, schedule) / _step_cost(design, schedule)
    thin = schedule.block_period
    if prior.horseshoe:
        thin = max(thin, min(2 + len(design.squares) // 25, 8))
    lean = schedule._replace(block_period=round(4 * price))
    spacing = _trial(chains, lean, price) if price > DEAR_BLOCK else None
    if spacing:
        schedule, thin = lean, spacing
    else:
        chains.draw(1, WARM_UP_DRAWS * thin, schedule, tuning=True)
    if schedule.collapse_period:
        members = max(state.scalars[LAST_MEMBERS] for state in chains.states)
        period = round(_collapse_cost(design, members) / _step_cost(design, schedule))
        schedule = schedule._replace(collapse_period=max(period, COLLAPSE_PERIOD))
    return schedule, thin


def _trial(chains: Chains, lean: Schedule, price: float) -> int | None:
    """Warm up with few block draws. Returns the steps between kept draws, if that mixes well."""
    spacing = math.ceil(price / 32)
    chains.draw(1, WARM_UP_DRAWS * spacing, lean, tuning=True)
    draws = chains.draw(WARM_UP_DRAWS, spacing, lean, tuning=True)[:, :, :-1]
    ess = diagnose(draws).ess_bulk.min()
    steps_per_draw = len(draws) * WARM_UP_DRAWS * spacing / ess
    # A chain that never moves still counts as about one effective draw.
    if ess < 5 * len(draws) or steps_per_draw > BLOCKS_PER_DRAW * price:
        return None
    return math.ceil(steps_per_draw / 5)


def sweep_cap(design: Design) -> int:
    """The sweeps of a chain in about two minutes of a fit on two cores, within limits."""
    work = max(len(design.squares), 1) * (design.n_rows + 200)
    return min(max(40_000_000_000 // work, 20_000), 2_000_000)


def _usual_schedule(design: Design, prior: Prior) -> Schedule:
    size = len(design.squares)
    # A proposal for wide data reuses X D X', but one for tall data costs a whole block draw.
    proposals = 0 if design.gram.size else min(1 + size // (3 * design.n_rows), 3)
    schedule = Schedule(
        block_period=1,
        block_proposals=proposals * prior.learned,
        collapse_period=COLLAPSE_PERIOD if prior.horseshoe and size > 1 else 0,
        collapse_size=min(size, COLLAPSE_SIZE),
        flow_proposals=3 if prior.horseshoe else int(prior.learned),
    )
    # The lasso mixes by its block draws; the horseshoe less so, and least on wide data.
    block_share = 3.0 if not prior.horseshoe else 1.2 if design.gram.size else 0.3
    price = _block_cost(design, schedule) / _step_cost(design, schedule)
    return schedule._replace(block_period=max(1, round(price / block_share)))


def _step_cost(design: Design, schedule: Schedule) -> float:
    length = design.n_rows / 2 if design.gram.size else design.n_rows
    each = 70 + 0.35 * length + schedule.flow_proposals * (10 + 0.2 * length)
    return 300 + len(design.squares) * each


def _block_cost(design: Design, schedule: Schedule) -> float:
    side = design.n_rows
    factoring = (1 + schedule.block_proposals) * (500 + 2.5 * side**2 + side**3 / 100)
    return factoring + (0 if design.gram.size else len(design.squares) * (side + side**2 / 40))


def _collapse_cost(design: Design, members: float) -> float:
    products = 2 if design.gram.size else 0.25 * design.n_rows
    return len(design.squares) * (150 + members * (products + 10 + 0.3 * members))
