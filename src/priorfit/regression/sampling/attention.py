"""How often each column is in focus: see ``moves.focus``.

Any shares give the same posterior. They change only between stretches of the run, each of which
lengthens it by a good part.
"""

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.problem import Problem

# A column half matters in a draw where it explains this many times the noise's variance.
TELLING_GAIN = 10
# It is in focus this many times as often as it matters.
EMPHASIS = 18
# Columns taken at random join them: this many for each that matters, and no fewer than the second.
SPARE, LEAST_SPARE = 10, 100


class Attention:
    def __init__(self, size: int) -> None:
        self._draws, self._mattered = 1.0, np.zeros(size)

    @property
    def shares(self) -> FloatArray:
        often = self._mattered / self._draws
        return np.minimum(EMPHASIS * often + max(SPARE * often.sum(), LEAST_SPARE) / often.size, 1)

    def learn(self, problem: Problem, table: FloatArray) -> None:
        """Take in a stretch of draws. Earlier ones count for less, so that the start fades."""
        # Beside a draw's own noise, every column would matter whenever the fit is close.
        noise = np.median(table[:, :, -3]) or 1.0
        sizes = problem.divisors[problem.penalised] * np.sqrt(problem.design.squares) / noise
        self._draws = self._draws / 2 + table[:, :, 0].size
        self._mattered /= 2
        for chain in table:
            gains = np.square(chain[:, problem.penalised] * sizes)
            self._mattered += (gains / (gains + TELLING_GAIN)).sum(axis=0)
