"""The warm-up, which also decides how often to make each move.

Costs are estimated from sizes, in rough nanoseconds, and never timed, so a seed fixes the draws.
Only their ratios matter, and only to speed: every schedule samples the same posterior.
"""

import math

from priorfit.regression.sampling.chains import Chains
from priorfit.regression.sampling.diagnostics import diagnose
from priorfit.regression.sampling.moves.state import LAST_MEMBERS, Design, Schedule
from priorfit.regression.sampling.moves.step import FLOW_PROPOSALS
from priorfit.regression.sampling.sparse_rows import ENTRY_COST

WARM_UP_DRAWS = 100
COLLAPSE_PERIOD, COLLAPSE_SIZE = 6, 12
# Where a block draw costs this many steps, a trial run finds whether it is worth them.
DEAR_BLOCK = 8
# About how many block draws one independent draw takes.
BLOCKS_PER_DRAW = 3


def warm_up(chains: Chains) -> tuple[Schedule, int]:
    """Bring the chains to the posterior. Returns the schedule and the steps between kept draws."""
    design = chains.problem.design
    schedule = _usual_schedule(chains)
    thin = schedule.block_period
    if schedule.focus_steps:
        for count in (10, 30):  # these show which columns deserve the focus
            chains.draw(count, 1, schedule, tuning=True)
        schedule, thin = _usual_schedule(chains), 1
    elif chains.prior.horseshoe:
        thin = max(thin, _sweeps_between_draws(design))
    price = _block_cost(design, schedule) / _step_cost(chains, schedule)
    lean = schedule._replace(block_period=round(4 * price))
    spacing = _trial(chains, lean, price) if price > DEAR_BLOCK else None
    if spacing:
        schedule, thin = lean, spacing
    else:
        chains.draw(WARM_UP_DRAWS, thin, schedule, tuning=True)
    if schedule.collapse_period:
        members = max(state.scalars[LAST_MEMBERS] for state in chains.states)
        period = round(_collapse_cost(design, members) / _step_cost(chains, schedule))
        schedule = schedule._replace(collapse_period=max(period, schedule.collapse_period))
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


def sweep_cap(chains: Chains, schedule: Schedule) -> int:
    """The sweeps of a chain in about two minutes of a fit on two cores, within limits."""
    blocks = _block_cost(chains.problem.design, schedule) / schedule.block_period
    return min(max(int(5e10 / (_step_cost(chains, schedule) + blocks)), 20_000), 2_000_000)


def _sweeps_between_draws(design: Design) -> int:
    return min(2 + len(design.squares) // 25, 8)


def _usual_schedule(chains: Chains) -> Schedule:
    design, prior = chains.problem.design, chains.prior
    size = len(design.squares)
    # A proposal for wide data reuses X D X', but one for tall data costs a whole block draw.
    proposals = 0 if design.gram.size else min(1 + size // (3 * design.n_rows), 3)
    schedule = Schedule(
        block_period=1,
        block_proposals=proposals * prior.learned,
        collapse_period=COLLAPSE_PERIOD if prior.horseshoe and size > 1 else 0,
        collapse_size=min(size, COLLAPSE_SIZE),
        flow_proposals=FLOW_PROPOSALS if prior.horseshoe else int(prior.learned),
        focus_steps=0,
    )
    if prior.horseshoe and not design.gram.size:
        schedule = schedule._replace(
            flow_proposals=0,
            focus_steps=_sweeps_between_draws(design) + int(0.15 / chains.attention.shares.mean()),
        )
    # The lasso mixes by its block draws; the horseshoe less so, and least on wide data.
    block_share = 3.0 if not prior.horseshoe else 1.2 if design.gram.size else 0.3
    price = _block_cost(design, schedule) / _step_cost(chains, schedule)
    return schedule._replace(block_period=max(1, round(price / block_share)))


def _step_cost(chains: Chains, schedule: Schedule) -> float:
    design = chains.problem.design
    cost = _sweep_cost(design, schedule.flow_proposals)
    if schedule.focus_steps:
        inner = _sweep_cost(design, FLOW_PROPOSALS)
        inner += _collapse_cost(design, COLLAPSE_SIZE) / COLLAPSE_PERIOD
        cost += schedule.focus_steps * chains.attention.shares.mean() * inner
    return cost


def _sweep_cost(design: Design, flow_proposals: int) -> float:
    length = design.n_rows / 2 if design.gram.size else design.n_rows
    if design.sparse.lean.size:
        length = ENTRY_COST / 2 * design.sparse.values.size / design.sparse.lean.size
    each = 70 + 0.35 * length + flow_proposals * (10 + 0.2 * length)
    return 300 + len(design.squares) * each


def _block_cost(design: Design, schedule: Schedule) -> float:
    side = design.n_rows
    factoring = (1 + schedule.block_proposals) * (500 + 2.5 * side**2 + side**3 / 100)
    return factoring + (0 if design.gram.size else len(design.squares) * (side + side**2 / 40))


def _collapse_cost(design: Design, members: float) -> float:
    products = 2 if design.gram.size else 0.25 * design.n_rows
    return len(design.squares) * (150 + members * (products + 10 + 0.3 * members))
