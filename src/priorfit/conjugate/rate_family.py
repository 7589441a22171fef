"""What the Beta and the Gamma share: tails and quantiles that hold at any size of parameter."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Ends, Values
from priorfit.conjugate.bells import RateBell
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family
from priorfit.conjugate.parts import BLOCK, in_blocks, patched
from priorfit.conjugate.shortest import shortest_interval

# With shapes past this, SciPy's incomplete beta and gamma functions slow down and lose digits,
# while the density is so nearly Normal that one panel of quadrature gives a tail exactly.
NARROW_FROM = 1e4
# The series for a quantile is exact up to the first ratio, and a good start up to the second.
EXACT_RATIO, USEFUL_RATIO = 0.03, 0.5
# From this many groups on, a quicker method makes up for its further steps in Python.
MANY = 1000


class RateFamily(Family, Distribution):
    """A family of two parameters over positive numbers, with one peak on the scale of its bell."""

    @abstractmethod
    def __init__(self, first: ArrayLike, second: ArrayLike, /) -> None: ...

    @abstractmethod
    def _bell(self) -> RateBell: ...

    @abstractmethod
    def _least_shape(self) -> Values: ...

    @abstractmethod
    def _library_tail(self, x: FloatArray, upper: bool) -> FloatArray: ...

    @abstractmethod
    def _library_point(self, mass: FloatArray, upper: bool) -> FloatArray: ...

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        def by_quadrature(part: Self, x: FloatArray) -> FloatArray:
            bell = part._bell()
            return bell.narrow_tail(bell.position(x), upper)

        x, least = np.minimum(np.maximum(x, 0.0), self.support()[1]), self._least_shape()
        if not np.count_nonzero(narrow := least >= NARROW_FROM):
            return self._library_tail(x, upper)
        mass = patched(np.nan, least < NARROW_FROM, type(self)._library_tail, self, x, upper)
        return patched(mass, narrow, by_quadrature, self, x)

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        least = np.asarray(self._least_shape())
        if least.size * mass.size < MANY and not np.count_nonzero(least >= NARROW_FROM):
            return self._polish(self._library_point(mass, upper), mass, upper)
        point, ratio = self._bell().series_point(mass, upper)
        point = patched(point, ratio > USEFUL_RATIO, type(self)._library_point, self, mass, upper)
        return patched(point, ratio > EXACT_RATIO, type(self)._polish, self, point, mass, upper)

    def _polish(
        self, point: FloatArray, mass: FloatArray, upper: bool, steps: int = 3
    ) -> FloatArray:
        """Newton's method on the log tail, then a search: even SciPy's points may be far out."""
        if not steps:
            return Distribution._tail_point(self, mass, upper)
        error = np.log(self._tail(point, upper) / mass)
        if np.count_nonzero(found := abs(error) < 1e-12) == error.size:
            return point
        step = np.where(found, 0.0, error * np.exp(np.log(mass) - self._logpdf(point)))
        # Where the tail is all but flat, a small error still takes a long step.
        unsettled = ~((abs(error) < 1e-6) & (abs(step) <= 1e-6 * point))
        point = point + step if upper else point - step
        return patched(point, unsettled, type(self)._polish, self, point, mass, upper, steps - 1)

    def _guesses(self, mass: FloatArray, upper: bool) -> Iterable[Values]:
        point = self._library_point(mass, upper)
        return np.where(point < 1e-300, 0.0, point), point * (1 - 1e-7), point * (1 + 1e-7)

    def _equal_tails(self, mass: FloatArray) -> Ends:
        return self._once_each(
            lambda part: (part._tail_point(mass, False), part._tail_point(mass, True))
        )

    def _shortest(self, level: float) -> Ends:
        return self._once_each(lambda part: shortest_interval(part, level, one_peak=True))

    def _once_each(self, interval: Callable[[Self], Ends]) -> Ends:
        """The interval of every group, from threads that work on the distinct groups only."""
        first, second = self._parameters()
        if not self.batch_shape or first.size < MANY:
            return interval(self)
        first, second = first.ravel(), second.ravel()
        # Sorting one key is quicker than sorting pairs. A clash only leaves a pair in twice.
        order = np.argsort(first * np.pi + second)
        first, second = first[order], second[order]
        is_new = np.append(True, (first[1:] != first[:-1]) | (second[1:] != second[:-1]))
        low, high = in_blocks(interval, self._of(first[is_new], second[is_new]), most=BLOCK // 2)
        place = np.empty(self.batch_shape, dtype=np.intp)
        place.reshape(-1)[order] = np.cumsum(is_new) - 1
        return low[place], high[place]


def log_density_at_end(power: Values, log_factor: Values) -> FloatArray:
    """The limit of a density that is a factor times the distance to the end, to ``power``."""
    return np.where(power == 0, log_factor, np.where(power < 0, np.inf, -np.inf))
