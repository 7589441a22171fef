"""Running the chains until they agree."""

import math

import numpy as np

from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.sampling.chains import Chains
from priorfit.regression.sampling.diagnostics import Diagnostics, diagnose
from priorfit.regression.sampling.problem import intercepts
from priorfit.regression.sampling.schedule import sweep_cap, warm_up

# After a failed check, the quantities that lagged most are checked first.
WATCHED = 32


def usual_draws(n_chains: int, n_columns: int) -> int:
    """The draws that a chain keeps before the first check. It never keeps over twice as many."""
    return max(500, math.ceil((4000 if n_columns <= 100 else 2000) / n_chains))


def run_chains(
    chains: Chains, draws: int | None, max_sweeps: int | None
) -> tuple[FloatArray, Diagnostics]:
    """A table of chain x draw x quantity: ``draws`` long, or long enough to have converged."""

    def check(table: FloatArray, chosen: IntArray | slice = slice(None)) -> Diagnostics:
        """Diagnose the table as users get it, with the intercept as its last quantity."""
        level = table[:, :, -1].copy()
        table[:, :, -1] = intercepts(table, chains.problem.center)
        diagnostics = diagnose(table[:, :, chosen])
        table[:, :, -1] = level
        return diagnostics

    usual = usual_draws(len(chains.states), chains.problem.divisors.size)
    schedule, thin = warm_up(chains)
    cap = max_sweeps or sweep_cap(chains, schedule)
    table = chains.draw(draws or usual, thin, schedule)
    diagnostics = check(table)
    while draws is None and not diagnostics.converged:
        watched = np.argsort(-diagnostics.shortfall)[:WATCHED]
        shortfall, kept = diagnostics.shortfall.max(), table
        while not shortfall < 1 and (left := (cap - chains.steps_taken) // (2 * thin)) > 0:
            if table.shape[1] > 1.8 * usual:
                # Dropping the oldest draws lengthens the warm-up in step with the run.
                table, thin = table[:, table.shape[1] // 10 :: 2], 2 * thin
            wanted = int(table.shape[1] * np.fmin(max(shortfall - 0.9, 0.2), 2))
            more = chains.draw(min(wanted, 2 * usual - table.shape[1], left), thin, schedule)
            table = np.concatenate([table, more], axis=1)
            shortfall = check(table, watched).shortfall.max()
        if table is kept:
            break
        diagnostics = check(table)
    return table, diagnostics
