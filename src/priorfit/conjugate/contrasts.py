"""The distributions of the difference between two arms, and of one's lift over the other.

Each tail is one integral: the baseline's density times the tail of the other arm beyond the point
that the contrast carries the baseline to.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from priorfit._base.types import BoolArray, FloatArray, IntArray
from priorfit.conjugate.arrays import Ends, Shape, Values, quiet
from priorfit.conjugate.bells import Bell, LogitBell, RateBell, StudentBell
from priorfit.conjugate.distribution import Distribution, rough_score
from priorfit.conjugate.parts import patched
from priorfit.conjugate.quadrature import Tabulated, integrate_each, subdivide
from priorfit.conjugate.shortest import shortest_interval

Factor = Callable[[FloatArray, FloatArray, FloatArray], FloatArray]


class Contrast(Distribution):
    _block = 256

    def __init__(self, arm: Any, baseline: Any, arm_bell: Bell, baseline_bell: Bell) -> None:
        self.arm, self.baseline = arm, baseline
        self._arm, self._base = arm_bell, baseline_bell

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.arm}, baseline={self.baseline})"

    @abstractmethod
    def _of(self, arm: FloatArray, baseline: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _carry(self, bell: Bell, u: FloatArray, x: FloatArray, back: bool) -> FloatArray:
        """The position whose contrast with u is x; if ``back``, with which u's contrast is x."""

    @abstractmethod
    def _log_gearing(self, x: FloatArray) -> Values:
        """The log of how fast the arm's value moves with the baseline's, at a fixed contrast."""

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
        return Tabulated(self._arm.logpdf, subdivide(self._marks[0], 6))

    @cached_property
    def _offset(self) -> float:
        return float(self._arm.offset_from(self._base))

    def _matching(self, position: FloatArray, x: FloatArray, of_arm: bool) -> FloatArray:
        """From the baseline's position, or one ``of_arm``, the other's for a contrast of x."""
        if of_arm:
            return self._carry(self._arm, position, x, True) + self._offset
        return self._carry(self._base, position, x, False) - self._offset

    def _integrate(self, log_factor: Factor, x: FloatArray, over_arm: bool = False) -> FloatArray:
        """For each x, the integral of the baseline's density times a factor.

        The factor takes x, the baseline's position and the arm's. One of those two is integrated.
        """
        amounts, (other, marks) = x.reshape(-1, 1), self._marks[:: -1 if over_arm else 1]
        # The other's marks, and the ends of its range, as seen from here.
        seen = np.r_[-1e300, 1e300, other + (-self._offset if over_arm else self._offset)]
        breaks = self._carry(self._arm if over_arm else self._base, seen, amounts, not over_arm)
        own = np.tile(np.append(marks, self._corners()), (x.size, 1))
        edges = np.sort(np.fmin(np.fmax(np.hstack([own, breaks]), marks[0]), marks[-1]))

        def log_integrand(rows: IntArray, position: FloatArray) -> FloatArray:
            matching = self._matching(position, amounts[rows], over_arm)
            u, v = (matching, position) if over_arm else (position, matching)
            return np.fmax(self._base.logpdf(u) + log_factor(amounts[rows], u, v), -np.inf)

        return integrate_each(log_integrand, edges).reshape(x.shape)

    def _corners(self) -> list[float]:
        return []

    def _is_inside(self, x: FloatArray) -> BoolArray:
        low, high = self.support()
        return (x > low) & (x < high)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        def log_tail(_: FloatArray, u: FloatArray, v: FloatArray) -> FloatArray:
            mass = self._table.tail(v, upper)
            return np.log(patched(mass, self._reversed(u), self._table.tail, v, not upper))

        outside = np.asarray((x <= self.support()[0]) == upper, dtype=float)
        masses = patched(outside, self._is_inside(x), partial(self._integrate, log_tail), x)
        return np.minimum(masses, 1.0)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        # Where the arm's density is infinite, the baseline's floats cannot come close enough to it.
        # Integrals over both then share the work, each where its own value moves the more slowly.
        is_shared = isinstance(self._arm, RateBell) and self.arm._least_shape() < 1

        def log_factor(x: FloatArray, u: FloatArray, v: FloatArray) -> FloatArray:
            stretch = self._arm.log_stretch(v)
            if is_shared:
                stretch = np.logaddexp(stretch, self._base.log_stretch(u) + self._log_gearing(x))
            return np.minimum(self._arm.logpdf(v) - stretch + self._log_sensitivity(u), 700.0)

        def density(x: FloatArray) -> FloatArray:
            over_arm = self._integrate(log_factor, x, over_arm=True) if is_shared else 0.0
            return self._integrate(log_factor, x) + over_arm

        return np.log(patched(np.zeros(x.shape), self._is_inside(x), density, x))

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> FloatArray:
        draws = np.array(self._of(self.arm._draw(rng, shape), self.baseline._draw(rng, shape)))
        # Under a vanishing prior both rates underflow, and only quantiles can tell their ratio.
        return super()._draw(rng, shape) if np.isnan(draws).any() else draws

    def _guesses(self, mass: FloatArray, upper: bool) -> Iterable[Values]:
        centre, spread = self._typical()
        score = rough_score(mass, upper)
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

    def _carry(self, bell: Bell, u: FloatArray, x: FloatArray, back: bool) -> FloatArray:
        return bell.shifted(u, -x if back else x)

    def _log_gearing(self, x: FloatArray) -> float:
        return 0.0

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

    def _carry(self, bell: Bell, u: FloatArray, x: FloatArray, back: bool) -> FloatArray:
        return bell.scaled(u, *((-x / (1 + x), -np.log1p(x)) if back else (x, np.log1p(x))))

    def _log_gearing(self, x: FloatArray) -> FloatArray:
        return np.log1p(x)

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
        spread = np.hypot(_spread(self.arm), (1 + centre) * _spread(self.baseline))
        return centre, spread / abs(size)
