"""What the Beta and the Gamma share: tails and quantiles that hold at any size of parameter."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import BoolArray, FloatArray
from priorfit.conjugate.arrays import Ends, Values, quiet
from priorfit.conjugate.bells import RateBell
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family
from priorfit.conjugate.shortest import shortest_interval

# With shapes past this, SciPy's incomplete beta and gamma functions slow down and lose digits,
# while the density is so nearly Normal that one panel of quadrature gives a tail exactly.
NARROW_FROM = 1e4
BLOCK = 4096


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

    def _is_narrow(self) -> BoolArray:
        return np.greater_equal(self._least_shape(), NARROW_FROM)

    def _by_case(
        self,
        chosen: BoolArray,
        x: FloatArray,
        if_so: Callable[..., Any],
        if_not: Callable[..., Any],
    ) -> FloatArray:
        """Call one function on the ``chosen`` groups and their ``x``, and another on the rest."""
        if not chosen.any():
            return if_not(self, x)
        if chosen.all():
            return if_so(self, x)
        chosen, x = np.broadcast_arrays(chosen, x)
        spread, result = self._spread(x.shape), np.empty(x.shape)
        for case, function in ((chosen, if_so), (~chosen, if_not)):
            if case.any():
                result[case] = function(spread[case], x[case])
        return result

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        def by_quadrature(part: Self, x: FloatArray) -> FloatArray:
            bell = part._bell()
            return bell.narrow_tail(bell.position(x), upper)

        x = np.minimum(np.maximum(x, 0.0), self.support()[1])
        return self._by_case(
            self._is_narrow(), x, by_quadrature, lambda part, x: part._library_tail(x, upper)
        )

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        def by_quadrature(part: Self, mass: FloatArray) -> FloatArray:
            return part._bell().narrow_point(mass, upper)

        def checked(part: Self, mass: FloatArray) -> FloatArray:
            # SciPy's inverses are quick, but sometimes far out.
            point = part._library_point(mass, upper)
            wrong = ~(np.abs(part._library_tail(point, upper) - mass) <= 1e-12 * mass)
            if not wrong.any():
                return point
            return np.where(wrong, part._by_case(wrong, mass, by_search, lambda *_: 0), point)

        def by_search(part: Self, mass: FloatArray) -> FloatArray:
            return Distribution._tail_point(part, mass, upper)

        return self._by_case(self._is_narrow(), mass, by_quadrature, checked)

    def _guesses(self, mass: FloatArray, upper: bool) -> Iterable[Values]:
        point = self._library_point(mass, upper)
        return np.where(point < 1e-300, 0.0, point), point * (1 - 1e-7), point * (1 + 1e-7)

    def _equal_tails(self, mass: FloatArray) -> Ends:
        return self._once_each(lambda part: Distribution._equal_tails(part, mass))

    def _shortest(self, level: float) -> Ends:
        return self._once_each(lambda part: shortest_interval(part, level, one_peak=True))

    def _once_each(self, interval: Callable[[Self], Ends]) -> Ends:
        """The interval of every group, from threads that work on the distinct groups only."""
        first, second = self._parameters()
        if not self.batch_shape or first.size < 1000:
            return interval(self)
        first, second = first.ravel(), second.ravel()
        # Sorting one key is quicker than sorting pairs. A clash only leaves a pair in twice.
        order = np.argsort(first * np.pi + second)
        first, second = first[order], second[order]
        is_new = np.append(True, (first[1:] != first[:-1]) | (second[1:] != second[:-1]))
        distinct = type(self)(first[is_new], second[is_new])
        parts = [distinct[block] for block in blocks(slice(0, distinct.batch_shape[0]), BLOCK)]
        low, high = np.concatenate(parallel_map(quiet(interval), parts), axis=1)
        place = np.empty(self.batch_shape, dtype=np.intp)
        place.reshape(-1)[order] = np.cumsum(is_new) - 1
        return low[place], high[place]


def log_density_at_end(power: Values, log_factor: Values) -> FloatArray:
    """The limit of a density that is a factor times the distance to the end, to ``power``."""
    return np.where(power == 0, log_factor, np.where(power < 0, np.inf, -np.inf))
