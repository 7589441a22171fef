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
from priorfit.conjugate.arrays import Ends, Shape, Values, quiet, require_unique_mode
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

    @abstractmethod
    def _powers(self) -> dict[float, float]:
        """Points where the arms' ends meet, and the power of the distance in the density there."""

    @abstractmethod
    def _peak(self) -> float | None:
        """Where the density's only peak is, NaN if that takes a search, or None if it may have two.

        Adding a log-concave variable gives a density no further peak. A Beta or a Gamma is one if
        its shapes are 1 or more, and the logarithm of a Beta is one if b is.
        """

    @quiet
    def mode(self) -> float:
        poles = [x for x in self._powers() if self.logpdf(x) == np.inf]
        require_unique_mode(len(poles) > 1, "the density is unbounded at several places")
        peak = poles[0] if poles else self._peak()
        return super().mode() if peak is None or np.isnan(peak) else peak

    def _landmarks(self) -> FloatArray:
        return np.append(super()._landmarks(), list(self._powers()))

    def _shortest(self, level: float) -> Ends:
        if self._peak() == self.support()[0]:
            return np.asarray(self.support()[0]), self.quantile(level)
        return shortest_interval(self, level, one_peak=self._peak() is not None)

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

        # NaN marks what is left to the integral.
        known, (low, high) = np.where(self._is_inside(x), np.nan, 0.0), self.support()
        for point, power in self._powers().items():
            # A power of zero is a logarithm inside the range, and a finite limit at its end.
            if power <= 0:
                limit = np.inf if power or low < point < high else np.nan
                known = np.where(x == point, limit, known)
            elif power < 1 and point == 0 and (x == 0).any():
                known = np.where(x == 0, self._density_at_cusp(), known)
        inside = np.clip(x, np.nextafter(low, high), np.nextafter(high, low))
        return np.log(patched(known, np.isnan(known), density, inside))

    def _density_at_cusp(self) -> float:
        """At zero the integrand may fade too slowly to follow, but is of the arms' own family."""
        first, second = np.add(self.arm._parameters(), self.baseline._parameters())
        is_lift, is_beta = isinstance(self, Lift), isinstance(self._arm, LogitBell)
        product = self.arm._of(first - (not is_lift), second - is_beta)
        y = np.minimum(product.mean(), np.nextafter(product.support()[1], 0))
        return np.exp(self.arm.logpdf(y) + self.baseline.logpdf(y) - product.logpdf(y)) * y**is_lift

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> FloatArray:
        draws = np.array(self._of(self.arm._draw(rng, shape), self.baseline._draw(rng, shape)))
        # Under a vanishing prior both rates underflow, and only quantiles can tell their ratio.
        return super()._draw(rng, shape) if np.isnan(draws).any() else draws

    def _guesses(self, mass: FloatArray, upper: bool) -> Iterable[Values]:
        centre, spread = self._typical()
        score = rough_score(mass, upper)
        return [centre + spread * (score + step) for step in (-0.3, 0.3, 3, -3, 100, -100)]


def _shapes(arm: Any) -> tuple[float, float]:
    """A Beta's a and b. A Gamma is like a Beta with an endless b."""
    return arm._parameters()[0], getattr(arm, "b", np.inf)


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

    def _powers(self) -> dict[float, float]:
        if isinstance(self._arm, StudentBell):
            return {}
        (a, b), (c, d) = _shapes(self.arm), _shapes(self.baseline)
        ends = {-1.0: a + d - 1, 1.0: b + c - 1} if b < np.inf else {}
        return {0.0: min(a + c, b + d) - 1} | ends

    def _peak(self) -> float | None:
        if isinstance(self._arm, StudentBell):  # each is symmetric about its one peak
            return self._offset
        (a, b), (c, d) = _shapes(self.arm), _shapes(self.baseline)
        if max(a, c) <= 1 <= min(b, d) or max(b, d) <= 1 <= min(a, c):  # both fall, or both rise
            return 0.0
        return np.nan if min(a, b) >= 1 <= max(c, d) or min(c, d) >= 1 <= max(a, b) else None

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

    def mode(self) -> float:
        is_flat = isinstance(self._arm, LogitBell) and _shapes(self.arm) == (1, 1)
        require_unique_mode(is_flat, "the density is flat from -1 to 0")
        return super().mode()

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

    def _logpdf(self, x: FloatArray) -> FloatArray:
        def at_zero_arm(x: FloatArray) -> FloatArray:
            """The arm's density at zero, times the baseline's mean magnitude."""
            base = self.baseline
            size = base._mean_magnitude() if isinstance(self._base, StudentBell) else base.mean()
            return self.arm._logpdf(x + 1) + np.log(size)

        return patched(patched(np.nan, x != -1, super()._logpdf, x), x == -1, at_zero_arm, x)

    def _powers(self) -> dict[float, float]:
        if isinstance(self._arm, StudentBell):
            return {-1.0: self.baseline.dof - 1}
        (a, b), (_, d) = _shapes(self.arm), _shapes(self.baseline)
        return {-1.0: a - 1, 0.0: b + d - 1}

    def _peak(self) -> float | None:
        if isinstance(self._arm, StudentBell):
            return None
        (a, b), (_, d) = _shapes(self.arm), _shapes(self.baseline)
        if max(a, b) < 1:  # a U-shaped arm may give two peaks
            return None
        return -1.0 if a <= 1 <= b else 0.0 if max(b, d) <= 1 else np.nan

    def _reversed(self, u: FloatArray) -> Any:
        return isinstance(self._base, StudentBell) and u < -self._base.loc

    def _corners(self) -> list[float]:
        return [-self._base.loc] if isinstance(self._base, StudentBell) else []

    def _typical(self) -> tuple[float, float]:
        size = _centre(self.baseline) or _spread(self.baseline)
        centre = float(self._arm.mean_above(self._base)) / size
        spread = np.hypot(_spread(self.arm), (1 + centre) * _spread(self.baseline))
        return centre, spread / abs(size)
