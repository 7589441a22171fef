"""The refusal, before sampling, of a job that memory cannot hold."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.threads import thread_count

# The table of draws, its copy when it grows, and the chains' own output.
COPIES_HELD = 3
# The ranks and scores that the diagnostics hold for each draw.
DIAGNOSING = 16
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(n_chains: int, n_draws: int, n_columns: int, side: int, n_targets: int) -> None:
    """``side`` is that of the matrix which a block draw factors."""
    width = n_columns + 3
    kept = n_chains * n_draws * ((COPIES_HELD + n_targets - 1) * width + DIAGNOSING)
    working = 4 * side * width + 3 * side**2 * min(n_chains, thread_count())
    if _fits(needed := 8 * (kept + working)):
        return
    advice = "Use fewer columns, or the lasso."
    if kept > working:
        advice = (
            f"That is for {n_draws:,} draws of {n_columns:,} coefficients from each of "
            f"{n_chains:,} chains. Ask for fewer with draws= or chains=."
        )
    raise InputError(
        f"Sampling would need {needed / 1e9:,.1f} GB, which does not fit in memory. {advice}"
    )


def _fits(n_bytes: int) -> bool:
    if n_bytes > _ceiling():
        return False
    try:
        np.empty(n_bytes, np.uint8)  # untouched, so free; fails under a limit on this process
    except MemoryError:
        return False
    return True


@cache
def _ceiling() -> int:
    """The bytes past which an allocation may succeed, and the process be killed for using it."""
    limits = [int(np.iinfo(np.intp).max)]
    if os.name == "posix":
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):  # no container, or one whose limit is "max"
        limits.append(int(CONTAINER_LIMIT.read_text()))
    return min(limits)
