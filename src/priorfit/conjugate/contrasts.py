"""The distributions of the difference between two arms, and of one's lift over the other.

Each tail is one integral: the baseline's density times the tail of the other arm beyond the point
that the contrast carries the baseline to.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Ends, Shape, Values, quiet
from priorfit.conjugate.bells import Bell, LogitBell, RateBell, StudentBell
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.quadrature import Tabulated, integrate
from priorfit.conjugate.shortest import shortest_interval


class Contrast(Distribution):
    def __init__(self, arm: Any, baseline: Any, arm_bell: Bell, baseline_bell: Bell) -> None:
        self.arm, self.baseline = arm, baseline
        self._arm, self._base = arm_bell, baseline_bell

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.arm}, baseline={self.baseline})"

    @abstractmethod
    def _of(self, arm: FloatArray, baseline: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _carry(self, bell: Bell, u: FloatArray, amount: float) -> FloatArray:
        """The position that differs from u by ``amount`` of this contrast."""

    @abstractmethod
    def _opposite(self, amount: float) -> float:
        """The contrast that undoes this one."""

    @abstractmethod
    def _log_sensitivity(self, u: FloatArray) -> Values:
        """The log of how fast the arm's value moves with the contrast, at a baseline position."""

    @abstractmethod
    def _typical(self) -> tuple[float, float]:
        """A centre and a spread to start searches from, which exist even where moments do not."""

    def _reversed(self, u: FloatArray) -> Any:
        """Where a greater arm makes a smaller contrast."""
        return False

    @cached_property
    def _marks(self) -> tuple[FloatArray, FloatArray]:
        return np.unique(self._arm.marks()), np.unique(self._base.marks())

    @cached_property
    def _table(self) -> Tabulated:
        return Tabulated(self._arm.logpdf, self._marks[0])

    @cached_property
    def _offset(self) -> float:
        return float(self._arm.offset_from(self._base))

    def _integrate(
        self, log_factor: Callable[[FloatArray, FloatArray], FloatArray], amount: float
    ) -> float:
        """The baseline's mean of a factor, given its position and the arm's that matches."""
        arm_marks, marks = self._marks
        # The arm's marks, and the ends of its range, as seen from the baseline.
        seen = np.concatenate([[-1e300, 1e300], arm_marks + self._offset])
        breaks = np.append(self._carry(self._base, seen, self._opposite(amount)), self._corners())
        breaks = breaks[(breaks > marks[0]) & (breaks < marks[-1])]

        def log_integrand(u: FloatArray) -> FloatArray:
            logs = self._base.logpdf(u) + log_factor(
                u, self._carry(self._base, u, amount) - self._offset
            )
            return np.where(np.isnan(logs), -np.inf, logs)

        return integrate(log_integrand, np.union1d(marks, breaks))

    def _corners(self) -> list[float]:
        return []

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        def log_tail(u: FloatArray, matching: FloatArray) -> FloatArray:
            mass = self._table.tail(matching, upper)
            if np.any(reverse := self._reversed(u)):
                mass = np.where(reverse, self._table.tail(matching, not upper), mass)
            return np.log(mass)

        low, high = self.support()
        masses = [
            self._integrate(log_tail, one) if low < one < high else float((one <= low) == upper)
            for one in x.ravel()
        ]
        return np.minimum(masses, 1.0).reshape(x.shape)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        def log_density(u: FloatArray, matching: FloatArray) -> FloatArray:
            logs = self._arm.logpdf(matching) - self._arm.log_stretch(matching)
            return np.minimum(logs + self._log_sensitivity(u), 700.0)

        low, high = self.support()
        densities = [
            self._integrate(log_density, one) if low < one < high else 0 for one in x.ravel()
        ]
        return np.log(densities).reshape(x.shape)

    def _draw(self, rng: np.random.Generator, shape: Shape) -> FloatArray:
        draws = np.array(self._of(self.arm._draw(rng, shape), self.baseline._draw(rng, shape)))
        # Under a vanishing prior both rates underflow, and only quantiles can tell their ratio.
        return super()._draw(rng, shape) if np.isnan(draws).any() else draws

    def _guesses(self, mass: FloatArray, upper: bool) -> Iterable[Values]:
        centre, spread = self._typical()
        score = ndtri(mass) * (-1 if upper else 1)
        return [centre + spread * (score + step) for step in (-0.3, 0.3, 3, -3, 100, -100)]


def _spread(arm: Any) -> float:
    return arm.scale if hasattr(arm, "scale") else arm.sd()


def _centre(arm: Any) -> float:
    return arm.loc if hasattr(arm, "loc") else arm.mean()


class Difference(Contrast):
    """arm - baseline."""

    @quiet
    def mean(self) -> float:
        exists = np.isfinite(self.arm.mean() + self.baseline.mean())
        return float(self._arm.mean_above(self._base)) if exists else np.nan

    def sd(self) -> float:
        return float(np.hypot(self.arm.sd(), self.baseline.sd()))

    def support(self) -> tuple[float, float]:
        return (-1.0, 1.0) if isinstance(self._arm, LogitBell) else (-np.inf, np.inf)

    def _of(self, arm: FloatArray, baseline: FloatArray) -> FloatArray:
        return arm - baseline

    def _carry(self, bell: Bell, u: FloatArray, amount: float) -> FloatArray:
        return bell.shifted(u, amount)

    def _opposite(self, amount: float) -> float:
        return -amount

    def _shortest(self, level: float) -> Ends:
        # Beta and Gamma densities with shapes of 1 or more are log-concave, and so give one peak.
        arms = self.arm, self.baseline
        regular = isinstance(self._arm, RateBell) and all(one._least_shape() >= 1 for one in arms)
        return shortest_interval(self, level, one_peak=regular)

    def _log_sensitivity(self, u: FloatArray) -> float:
        return 0.0

    def _typical(self) -> tuple[float, float]:
        centre = float(self._arm.mean_above(self._base))
        return centre, np.hypot(_spread(self.arm), _spread(self.baseline))


class Lift(Contrast):
    """arm / baseline - 1. It has no mean or sd where the baseline can be too close to zero."""

    @quiet
    def mean(self) -> float:
        if isinstance(self._base, StudentBell):
            return np.nan
        centre = self._typical()[0]
        return (
            centre + self.arm.mean() / self.baseline.mean() * self.baseline._reciprocal_moments()[0]
        )

    def sd(self) -> float:
        if isinstance(self._base, StudentBell):
            return np.inf
        bias, below = self.baseline._reciprocal_moments()
        above = (self.arm.sd() / self.arm.mean()) ** 2
        ratio = self.arm.mean() / self.baseline.mean() * (1 + bias)
        return ratio * (above + below + above * below) ** 0.5

    def support(self) -> tuple[float, float]:
        return -np.inf if isinstance(self._base, StudentBell) else -1.0, np.inf

    def _of(self, arm: FloatArray, baseline: FloatArray) -> FloatArray:
        return np.divide(arm, baseline) - 1

    def _carry(self, bell: Bell, u: FloatArray, amount: float) -> FloatArray:
        return bell.scaled(u, amount)

    def _opposite(self, amount: float) -> float:
        return np.divide(-amount, 1 + amount)

    def _log_sensitivity(self, u: FloatArray) -> FloatArray:
        return self._base.log_size(u)

    def _shortest(self, level: float) -> Ends:
        # The logarithm of a Gamma, or of a Beta with b of 1 or more, has a log-concave density. The
        # ratio of two then has one peak, which is at zero if the arm's first shape is 1 or less.
        arms = self.arm, self.baseline
        if isinstance(self._arm, StudentBell) or any(getattr(one, "b", 1) < 1 for one in arms):
            return shortest_interval(self, level)
        if self.arm._parameters()[0] <= 1:
            return np.asarray(-1.0), self.quantile(level)
        return shortest_interval(self, level, one_peak=True)

    def _reversed(self, u: FloatArray) -> Any:
        return isinstance(self._base, StudentBell) and u < -self._base.loc

    def _corners(self) -> list[float]:
        return [-self._base.loc] if isinstance(self._base, StudentBell) else []

    def _typical(self) -> tuple[float, float]:
        size = _centre(self.baseline) or _spread(self.baseline)
        centre = float(self._arm.mean_above(self._base)) / size
        return centre, np.hypot(_spread(self.arm), (1 + centre) * _spread(self.baseline)) / abs(
            size
        )
