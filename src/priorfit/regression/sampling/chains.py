"""Chains on threads, each with a random stream of its own."""

import threading
import time
from collections.abc import Callable

import numpy as np

from priorfit._base.threads import parallel_map
from priorfit._base.types import FloatArray
from priorfit.regression.sampling.attention import Attention
from priorfit.regression.sampling.moves.state import (
    Prior,
    Schedule,
    State,
    aligned_copy,
    aligned_zeros,
    new_collapsed,
    new_focus,
    new_scratch,
)
from priorfit.regression.sampling.moves.step import run_steps
from priorfit.regression.sampling.problem import Problem

# Compiled code cannot be interrupted, so it returns about this often.
CALL_SECONDS = 0.05
# A prior variance, times the column's sum of squares, at which the prior all but vanishes.
LEAST_SQUARES = 1e10
# The most coefficients integrated out at once. Rows of 512 would share the cache's lines.
MOST_MEMBERS = 496


class Chains:
    """The draws depend on the seed alone: not on the threads, nor on how steps fall into calls."""

    def __init__(
        self,
        problem: Problem,
        prior: Prior,
        generators: list[np.random.Generator],
        report: Callable[[float], None],
    ) -> None:
        self.problem, self.prior, self.generators, self.report = problem, prior, generators, report
        self.states = [self._dispersed_start(rng) for rng in generators]
        self.steps_taken = 0  # by each chain
        self.attention = Attention(len(problem.design.squares))
        self._call_steps = max(1, 2_000_000 // (problem.design.columns.size + 1000))

    def _dispersed_start(self, rng: np.random.Generator) -> State:
        design, prior = self.problem.design, self.prior
        size, scale = len(design.squares), prior.scale
        if prior.learned:
            if not prior.horseshoe and design.squares.any():
                scale = np.sqrt(design.dof / design.squares.sum())  # as much signal as noise
            scale *= np.exp(rng.uniform(-1.5, 1.5))
        variances = scale**2 * rng.exponential(2.0, size)
        if prior.horseshoe and design.gram.size and design.dof > 1.25 * size:
            # Columns that matter only together are hard to find one by one, but easy to keep. So
            # where least squares is defined, start there and let the needless ones drop out.
            variances += LEAST_SQUARES / np.where(design.squares > 0, design.squares, np.inf)
        return State(
            coef=aligned_zeros(size),
            variances=aligned_copy(variances),
            residual=aligned_copy(design.response),
            scalars=aligned_copy([1 / np.sqrt(design.dof), scale, 0.5, 1 / np.sqrt(1 + size), 0.0]),
            order=rng.permutation(size),
        )

    def draw(self, count: int, thin: int, schedule: Schedule, tuning: bool = False) -> FloatArray:
        """The next ``count`` draws of each chain, ``thin`` steps apart: chain x draw x quantity."""
        problem, stop = self.problem, threading.Event()
        table = np.empty((len(self.states), count, problem.divisors.size + 3))

        widths = 1 / self.attention.shares if schedule.focus_steps else np.empty(0)

        def run_chain(chain: int) -> None:
            design, state, rng, done = problem.design, self.states[chain], self.generators[chain], 0
            raw = np.empty((count, len(design.squares) + 2))
            group = new_collapsed(min(len(design.squares), MOST_MEMBERS))
            focus = new_focus(design, state, widths)
            parts = design, self.prior, schedule, state, new_scratch(design), group, focus
            while done < count * thin:
                if stop.is_set():
                    return
                start, steps = time.perf_counter(), min(self._call_steps, count * thin - done)
                run_steps(*parts, rng, (done, done + steps), thin, tuning, raw)
                fitting = CALL_SECONDS * steps / (time.perf_counter() - start)
                self._call_steps = max(1, int(min(fitting, 4 * self._call_steps)))
                self.report(steps)
                done += steps
            problem.restore(raw, table[chain], rng)

        try:
            parallel_map(run_chain, range(len(self.states)))
        finally:
            stop.set()  # after Ctrl-C, this ends the chains still running
        self.steps_taken += count * thin
        if schedule.focus_steps:
            self.attention.learn(problem, table)
        return table
