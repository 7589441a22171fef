"""Bayes' rule for a discrete prior, by listing its values."""

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Ends, quiet, require_unique_mode
from priorfit.conjugate.counts import Discrete, first_reaching
from priorfit.conjugate.joint import Joint, call, require_possible
from priorfit.conjugate.peaks import TIE
from priorfit.conjugate.quadrature import DEPTH, Function
from priorfit.conjugate.shortest import shortest_runs
from priorfit.conjugate.special import log_sum_exp

MOST_VALUES = 2**23


def _enumerate(joint: Joint) -> tuple[FloatArray, FloatArray]:
    """The prior's values, as far out as any matter, and their log joint probabilities."""
    listed = getattr(getattr(joint.prior, "dist", joint.prior), "xk", None)
    if listed is not None:  # scipy.stats.rv_discrete(values=...), which need not be whole numbers
        values = listed + (joint.low - listed[0])
        return values, joint(values)
    reach = MOST_VALUES if joint.high - joint.low < MOST_VALUES else 2**14
    while True:
        values = np.arange(
            max(joint.median - reach, joint.low), min(joint.median + reach, joint.high) + 1
        )
        logs = joint(values)
        cut = logs[[0, -1]][values[[0, -1]] != (joint.low, joint.high)].max(initial=-np.inf)
        last_try = reach >= MOST_VALUES
        if cut < logs.max() - (40 if last_try else DEPTH) or (last_try and cut == -np.inf):
            return values, logs
        if last_try:
            raise InputError(
                f"The posterior spreads over more than {MOST_VALUES:,} values. "
                "Use a continuous prior."
            )
        reach *= 8


class DiscretePosterior(Discrete):
    """The result of ``bayes_rule`` for a discrete prior.

    Attributes:
        log_normalizer: The log evidence, if the likelihood included its constants.
    """

    def __init__(self, joint: Joint) -> None:
        values, logs = _enumerate(joint)
        require_possible(logs)
        self.log_normalizer = float(log_sum_exp(logs))
        kept = logs > self.log_normalizer - DEPTH
        self._values, self._logs = values[kept], logs[kept] - self.log_normalizer
        self._masses = np.exp(self._logs)
        below, above = np.cumsum(self._masses), np.cumsum(self._masses[::-1])[::-1]
        self._tails = np.append(0.0, below / below[-1]), np.append(above / above[0], 0.0)

    def __repr__(self) -> str:
        return f"DiscretePosterior(mean={self.mean():.6g}, sd={self.sd():.6g})"

    @quiet
    def expect(self, function: Function) -> float:
        """The posterior mean of a vectorised function. Of a likelihood, it is a prediction."""
        return float(call(function, self._values, "function") @ self._masses / self._masses.sum())

    def mean(self) -> float:
        return self.expect(lambda x: x)

    def sd(self) -> float:
        mean = self.mean()
        return self.expect(lambda x: (x - mean) ** 2) ** 0.5

    def mode(self) -> float:
        ties = np.count_nonzero(self._logs >= self._logs.max() - TIE)
        require_unique_mode(ties > 1, "several values are equally probable")
        return float(self._values[self._logs.argmax()])

    def support(self) -> tuple[float, float]:
        return float(self._values[0]), float(self._values[-1])

    def _just_below(self, x: FloatArray) -> FloatArray:
        return np.nextafter(x, -np.inf)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        index = np.searchsorted(self._values[:-1], x)
        return np.where(self._values[index] == x, self._logs[index], -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return self._tails[upper][np.searchsorted(self._values, x, side="right")]

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        return self._values[first_reaching(self._tails[upper][1:-1], mass, upper)]

    def _shortest(self, level: float) -> Ends:
        low, high = shortest_runs(self._values[None], self._masses[None], level)
        return low[0], high[0]
