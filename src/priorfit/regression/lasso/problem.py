"""One lasso problem on the standard scale, and the way back to the user's units.

Solvers always see columns and a response of length 1, so their tolerances hold in any units.
Where the prior applies to other scales, the difference goes into each column's penalty.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorfit._base.types import EPSILON, BoolArray, FloatArray, IntArray
from priorfit.regression.lasso.optimality import Penalty
from priorfit.regression.model import Columns

Advance = Callable[[float], None]

# Below this share of the largest alpha the active columns of wide data fill its rank. They can then
# only be swapped one by one, which takes far fewer swaps in short strides.
CROWDED = 0.01
SHORT_STRIDE = 0.8
# Below this share no stops on the way are needed.
DEEPEST_STOP = 1e-9
# A variance below this share of the mean square that it came from is rounding.
LOST_VARIANCE = 256 * EPSILON


class Settings(NamedTuple):
    """A model's options, checked against the columns."""

    columns: Columns
    fit_intercept: bool
    standardize: bool
    l1_ratio: float
    factors: FloatArray
    positive: bool
    tol: float


class Stops(NamedTuple):
    """Falling alphas. Those not ``wanted`` are only steps on the way, and need not be exact."""

    alphas: FloatArray
    wanted: BoolArray

    @classmethod
    def at(cls, alphas: FloatArray) -> "Stops":
        return cls(alphas, np.ones(alphas.size, bool))

    def take(self, span: slice) -> "Stops":
        return Stops(self.alphas[span], self.wanted[span])


class Solutions(NamedTuple):
    """The solutions at some alphas, on the standard scale. Other columns are zero throughout."""

    columns: IntArray
    coef: FloatArray  # alphas x columns
    gap: FloatArray

    def row(self, index: int, size: int) -> FloatArray:
        coef = np.zeros(size)
        coef[self.columns] = self.coef[index]
        return coef

    def take(self, rows: IntArray | BoolArray | slice) -> "Solutions":
        return Solutions(self.columns, self.coef[rows], self.gap[rows])


def join(parts: list[Solutions]) -> Solutions:
    """The parts one after another, with their columns in order."""
    columns = np.bincount(np.concatenate([part.columns for part in parts])).nonzero()[0]
    gap = np.concatenate([part.gap for part in parts])
    coef, first = np.zeros((gap.size, columns.size)), 0
    for part in parts:
        coef[first : first + part.gap.size, columns.searchsorted(part.columns)] = part.coef
        first += part.gap.size
    return Solutions(columns, coef, gap)


class Problem(ABC):
    """One target on one set of rows.

    ``centre`` and ``spread`` cover the columns and then the target. A constant has spread 0.
    """

    # A solver that has to cross a wider ratio of alphas than this stops on the way.
    stride = 0.2

    def __init__(
        self, settings: Settings, centre: FloatArray, spread: FloatArray, correlations: FloatArray
    ) -> None:
        self.settings, self.centre, self.correlations = settings, centre, correlations
        self.size, self.spread = correlations.size, spread[:-1]
        divisor = spread + (spread == 0)
        self.to_user = divisor[-1] / divisor[:-1]
        stretch = settings.columns.scales(spread, standardize=settings.standardize) / divisor[:-1]
        weights = settings.factors * stretch
        self.full_l1 = weights / divisor[-1]
        self.penalty = Penalty(
            settings.l1_ratio * self.full_l1,
            (1 - settings.l1_ratio) * weights * stretch,
            settings.positive,
        )

    @abstractmethod
    def follow(self, stops: Stops, start: FloatArray, advance: Advance) -> Solutions:
        """Solve at the stops, which fall in short steps from where ``start`` is the solution."""

    @abstractmethod
    def gradient(self, coef: FloatArray) -> FloatArray:
        """The product of each column with the residual."""

    @cached_property
    def largest_alpha(self) -> float:
        """The least alpha at which only free columns are non-zero; 0 if there is nothing to fit.

        A pure ridge has none, so ``l1_ratio`` counts as at least 0.001, as in glmnet.
        """
        l1, gradient = self.full_l1, self.correlations
        if not l1.all():
            if not l1.any():
                return 0.0
            gradient = self.gradient(self._fit_free_columns())[l1 > 0]
            gradient[np.abs(gradient) < 1e-12] = 0.0
            l1 = l1[l1 > 0]
        ratios = (gradient if self.settings.positive else np.abs(gradient)) / l1
        return float(ratios.max(initial=0.0)) / max(self.settings.l1_ratio, 1e-3)

    def _fit_free_columns(self) -> FloatArray:
        penalty = self.penalty
        # No gradient exceeds 1, so this penalty keeps the other columns out.
        self.penalty = Penalty(2.0 * (self.full_l1 > 0), np.zeros(self.size), penalty.positive)
        try:
            return self.follow(Stops.at(np.ones(1)), np.zeros(self.size), lambda _: None).row(
                0, self.size
            )
        finally:
            self.penalty = penalty

    def solve(self, alphas: FloatArray, advance: Advance) -> Solutions:
        """Solve at any falling ``alphas``, adding stops where they lie far apart."""
        top, start = self.largest_alpha, np.zeros(self.size)
        above = np.minimum(np.concatenate([[top], alphas[:-1]]), top)
        below = np.maximum(alphas, DEEPEST_STOP * top)
        extra = []
        for place in (below < SHORT_STRIDE * above).nonzero()[0]:
            alpha, end = float(above[place]), float(below[place])
            while True:
                stride = self.stride if alpha > CROWDED * top else SHORT_STRIDE
                steps = math.ceil(math.log(end / alpha, stride))
                if steps < 2:
                    break
                alpha *= (end / alpha) ** (1 / steps)
                extra.append(alpha)
        if not extra:
            return self.follow(Stops.at(alphas), start, advance)
        route = np.concatenate([alphas, extra])
        order = np.argsort(-route, kind="stable")
        stops, share = Stops(route[order], order < alphas.size), alphas.size / route.size
        return self.follow(stops, start, lambda done: advance(share * done)).take(stops.wanted)

    def in_user_units(self, found: Solutions) -> tuple[FloatArray, FloatArray]:
        """The coefficients of ``found.columns``, and the intercepts."""
        coef = found.coef * self.to_user[found.columns]
        return coef, self.centre[-1] - coef @ self.centre[found.columns]


class Data(ABC):
    """The rows in the form that one route needs, with any splits into training and test rows."""

    n_splits: int
    n_targets: int
    n_rows: int  # rows with any weight
    count: float  # the observations that they stand for

    @abstractmethod
    def problem(self, target: int, split: int | None = None) -> Problem:
        """The problem on a split's training rows, or on all rows."""

    @abstractmethod
    def test_error(self, target: int, split: int, problem: Problem, found: Solutions) -> FloatArray:
        """The mean squared error of each solution on a split's test rows."""
