"""What every one-dimensional distribution can answer, derived from a few primitives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_floats, as_generator, check_level, require
from priorfit._base.types import EPSILON, FloatArray, Seed
from priorfit.conjugate.arrays import (
    Shape,
    Size,
    Values,
    as_points,
    common_shape,
    draw_shape,
    plain,
    quiet,
)
from priorfit.conjugate.parts import BLOCK, in_blocks, patched
from priorfit.conjugate.roots import first_whole_number, solve

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def rough_score(mass: FloatArray, upper: bool) -> FloatArray:
    """About how many sds above the mean a Normal has this tail, by Tukey's lambda formula."""
    return 4.91 * (mass**0.14 - (1 - mass) ** 0.14) * (-1 if upper else 1)


class Distribution(ABC):
    """The distribution of one number, in each of ``batch_shape`` groups.

    Arguments broadcast against the groups. Results are floats for one group and arrays for
    several. Each tail is computed directly, so a tiny probability keeps its digits.
    """

    # A subclass gives mean, sd, _logpdf and _tail. It may replace the other private methods,
    # which search, with closed forms. They all take checked arrays, with NumPy's warnings off.

    @property
    def _block(self) -> float:
        """How many points a thread should ask about at once: infinite if threads must not."""
        return BLOCK

    @property
    def batch_shape(self) -> Shape:
        """The shape of the array of groups: ``()`` for a single distribution."""
        return ()

    @property
    def is_discrete(self) -> bool:
        """Whether the values are whole numbers, each with a probability of its own."""
        return False

    @abstractmethod
    def mean(self) -> Values:
        """The expected value: infinite or NaN where the tails are too heavy to have one."""

    @abstractmethod
    def sd(self) -> Values:
        """The standard deviation."""

    @abstractmethod
    def _logpdf(self, x: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        """P(X > x) if ``upper``, and P(X ≤ x) if not."""

    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible value."""
        return -np.inf, np.inf

    @quiet
    def mode(self) -> Values:
        """The most probable value (the MAP). It is an error if there are several."""
        from priorfit.conjugate.peaks import highest_peak

        return plain(highest_peak(self))

    @quiet
    def logpdf(self, x: ArrayLike) -> Values:
        """The logarithm of the density."""
        return self._ask(type(self)._logpdf, self._points(x, "x"))

    @quiet
    def pdf(self, x: ArrayLike) -> Values:
        """The density."""
        return plain(np.exp(self.logpdf(x)))

    @quiet
    def cdf(self, x: ArrayLike) -> Values:
        """The probability of ``x`` or less."""
        return self._ask(type(self)._tail, self._points(x, "x"), False)

    @quiet
    def prob_above(self, x: ArrayLike) -> Values:
        """The probability of more than ``x``."""
        return self._ask(type(self)._tail, self._points(x, "x"), True)

    @quiet
    def prob_below(self, x: ArrayLike) -> Values:
        """The probability of less than ``x``."""
        return self._ask(type(self)._tail, self._just_below(self._points(x, "x")), False)

    @quiet
    def prob_between(self, low: ArrayLike, high: ArrayLike) -> Values:
        """The probability of a value from ``low`` to ``high``, both included."""
        start, stop = self._points(low, "low"), self._points(high, "high")
        common_shape(low=start.shape, high=stop.shape)
        require(start <= stop, start, "low", "no greater than high")
        return self._ask(type(self)._between, self._just_below(start), stop)

    def _between(self, start: FloatArray, stop: FloatArray) -> FloatArray:
        up_to_stop, from_start = self._tail(stop, False), self._tail(start, True)
        tail = np.minimum(up_to_stop, from_start)
        rest = np.where(tail == up_to_stop, self._tail(start, False), self._tail(stop, True))
        mass = np.maximum(tail - rest, 0.0)
        if (cancelled := mass < 1e-5 * tail).any() and not self.is_discrete:
            # Across a sliver, the density gives the digits that the subtraction lost.
            sliver = (stop - start) * np.exp(self._logpdf(np.nan_to_num(start / 2 + stop / 2)))
            mass = np.where(cancelled & (np.abs(sliver - mass) < 1e-13 * tail), sliver, mass)
        return mass

    @quiet
    def quantile(self, probability: ArrayLike) -> Values:
        """The value at which ``cdf`` reaches ``probability``."""
        mass = as_floats(probability, "probability")[()]
        require((mass >= 0) & (mass <= 1), mass, "probability", "from 0 to 1")
        common_shape(probability=mass.shape, groups=self.batch_shape)
        return self._ask(type(self)._quantile, mass)

    def _quantile(self, mass: FloatArray) -> FloatArray:
        low, high = self.support()
        point: Values = np.where(mass == 0, low, high)
        # A count whose cdf is ``mass`` must be found again after the rounding in that cdf.
        above = (1 - mass) + 4 * EPSILON * self.is_discrete * (mass < 1)
        for upper, tail, chosen in ((False, mass, mass <= 0.5), (True, above, mass > 0.5)):
            point = patched(point, chosen & (tail > 0), type(self)._tail_point, self, tail, upper)
        return point + np.zeros(self.batch_shape)

    def median(self) -> Values:
        """The value with half of the probability on either side."""
        return self.quantile(0.5)

    @quiet
    def interval(self, level: float = 0.95) -> tuple[Values, Values]:
        """The interval that holds ``level`` of the probability and leaves equal tails."""
        low, high = self._equal_tails(np.asarray((1 - check_level(level)) / 2)[()])
        return plain(low), plain(high)

    @quiet
    def hdi(self, level: float = 0.95) -> tuple[Values, Values]:
        """The highest-density interval: the shortest that holds ``level`` of the probability.

        With several peaks it may span a valley. It is an error for a U-shaped density, whose most
        probable values lie at both ends.
        """
        low, high = self._shortest(check_level(level))
        return plain(low), plain(high)

    @quiet
    def sample(self, size: Size = None, rng: Seed = None) -> Values:
        """Random draws, with the axes of ``size`` before those of the groups."""
        return plain(self._draw(as_generator(rng), draw_shape(size, self.batch_shape)))

    def to_scipy(self) -> Any:
        """The same distribution as a frozen one of ``scipy.stats``."""
        from priorfit.conjugate.scipy_bridge import frozen

        return frozen(self)

    def plot(self, ax: "Axes | None" = None, *, level: float = 0.95, label: Any = None) -> "Axes":
        """Draw the density with its interval shaded. ``label`` is one name, or one a group."""
        from priorfit.report.distributions import plot_distribution

        return plot_distribution(self, ax, level=level, label=label)

    def _ask(self, question: Callable[..., FloatArray], *arguments: Any) -> Values:
        return plain(in_blocks(question, self, *arguments, most=self._block))

    def _points(self, values: ArrayLike, name: str) -> FloatArray:
        points = as_points(values, name)
        common_shape(**{name: points.shape}, groups=self.batch_shape)
        return points

    def _just_below(self, x: FloatArray) -> FloatArray:
        """A point whose lower tail is P(X < x): ``x`` itself, unless it has mass of its own."""
        return x

    def _search_range(self, mass: FloatArray, upper: bool) -> tuple[Values, Values]:
        """Bounds on the answer of ``_tail_point``."""
        return self.support()

    def _guesses(self, mass: FloatArray, upper: bool) -> Iterable[Values]:
        """Points near the answer of ``_tail_point``, best on both sides of it."""
        return ()

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        """The inverse of ``_tail``."""

        def excess(x: FloatArray, part: Distribution, mass: FloatArray) -> FloatArray:
            return np.log(part._tail(x, upper) / mass) * (-1 if upper else 1)

        low, high = self._search_range(mass, upper)
        if self.is_discrete:
            guess = self.mean() + self.sd() * rough_score(mass, upper)
            # The slack keeps rounding from passing over a count whose tail is exactly ``mass``.
            return first_whole_number(lambda x: excess(x, self, mass) >= -1e-13, low, high, guess)
        guesses = self._guesses(mass, upper)
        return solve(excess, low, high, self, mass, guesses=guesses, tolerance=1e-13)

    def _equal_tails(self, mass: FloatArray) -> tuple[FloatArray, FloatArray]:
        point = type(self)._tail_point
        return self._ask(point, mass, False), self._ask(point, mass, True)

    def _landmarks(self) -> FloatArray:
        """Points along a first axis, so close that no peak of the density hides between them."""
        masses = np.concatenate([[0, 1e-9, 1e-4], np.linspace(0.01, 0.99, 15), [1 - 1e-4, 1]])
        return self.quantile(masses.reshape(-1, *[1] * len(self.batch_shape)))

    def _shortest(self, level: float) -> tuple[FloatArray, FloatArray]:
        from priorfit.conjugate.shortest import shortest_interval

        return shortest_interval(self, level)

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> FloatArray:
        return np.asarray(self.quantile(rng.random(shape)))
