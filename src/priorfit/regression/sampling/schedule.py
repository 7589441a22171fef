"""How often to make each move. Costs are counted, not timed, so that a seed fixes the draws."""

from priorfit.regression.sampling.moves.state import Design, Prior, Schedule

COLLAPSE_SIZE = 16


def plan(design: Design, prior: Prior) -> tuple[Schedule, int]:
    """The schedule, and the steps between kept draws to begin with."""
    size, length = len(design.squares), design.n_rows
    if design.gram.size:
        block_period, proposals = 1 + size // 50, 0
    else:
        block_period, proposals = 1 + length // 25, 3 * prior.learned
    if not prior.horseshoe or size < 2:
        return Schedule(block_period, proposals, 0, 0), block_period
    return Schedule(block_period, proposals, 8, min(size, COLLAPSE_SIZE)), max(8, block_period)
