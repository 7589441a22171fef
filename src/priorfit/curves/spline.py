"""Cubic B-splines, mixed so that independent weights make a smooth curve."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from priorfit._base.checks import check_integer, check_number
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.curves.axis import as_coordinates
from priorfit.curves.bases import MOST_FUNCTIONS, Basis

DEFAULT_SIZE = 30
KINDS = {1: "rough spline", 2: "spline", 3: "stiff spline"}


@dataclass(frozen=True)
class Spline(Basis):
    """A cubic spline of ``size`` B-splines, under a prior that prefers smooth curves.

    The prior makes the derivative of order ``smoothness`` white noise. At 2, ridge gives a
    smoothing spline and the lasso a curve with few bends; 1 suits steps. ``trend`` is the
    prior sd of each lower derivative's mean, on a scale where x has a range of 1 and the noise has
    an intensity of 1: a large one leaves the straight part almost free. The knots are evenly spaced
    unless ``knots`` gives the inner ones. Beyond the range of x the curve goes on level, straight
    or as a parabola, for a smoothness of 1, 2 or 3.

    The reported coefficients are those of the B-splines, measured from the first, which is the
    intercept. Without a size, ``fit_curve`` chooses one by the evidence, and others take 30.
    """

    size: int | None = None
    smoothness: int = field(default=2, kw_only=True)
    trend: float = field(default=10.0, kw_only=True)
    knots: ArrayLike | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        self._store(smoothness=check_integer(self.smoothness, "smoothness", least=1, most=3))
        self._store(trend=check_number(self.trend, "trend"))
        if self.knots is not None:
            knots = np.unique(as_coordinates(self.knots, "knots"))
            if self.size not in (None, knots.size + 4):
                raise InputError(
                    f"size is {self.size!r}, but {knots.size} distinct knots make "
                    f"{knots.size + 4} B-splines. Leave size out."
                )
            self._store(knots=tuple(knots.tolist()), size=knots.size + 4)
        if self.size is not None:
            self._store(size=check_integer(self.size, "size", least=4, most=MOST_FUNCTIONS))

    @cached_property
    def _knots(self) -> FloatArray:
        """All the knots, on a scale from 0 to 1, with each end four times."""
        if self.knots is None:
            inner = np.linspace(0, 1, (self.size or DEFAULT_SIZE) - 2)[1:-1]
        else:
            inner = self._position(np.array(self.knots))
            if not ((inner > 0) & (inner < 1)).all():
                low, high = self.ends
                raise InputError(f"knots must lie strictly between x's ends, {low:g} and {high:g}.")
        return np.concatenate([np.zeros(4), inner, np.ones(4)])

    def _position(self, x: FloatArray) -> FloatArray:
        low, high = self.ends
        return (x - low) / (high - low)

    def _areas(self, derivative: int) -> FloatArray:
        """The integral of each B-spline of which this derivative of the curve is a sum."""
        own, order = self._knots[derivative : len(self._knots) - derivative], 4 - derivative
        return (own[order:] - own[:-order]) / order

    @cached_property
    def _prior(self) -> tuple[FloatArray, float]:
        """The B-spline coefficients of each column, and the intensity of the noise behind them."""
        mixing = np.diag(self._areas(self.smoothness) ** -0.5)
        for derivative in reversed(range(self.smoothness)):
            rises = self._areas(derivative + 1)[:, None] * mixing
            mixing = np.concatenate([np.zeros_like(rises[:1]), rises.cumsum(axis=0)])
            mixing -= self._areas(derivative) @ mixing
            if derivative:  # the constant of integration; the last one is the intercept
                mixing = np.column_stack([np.full(len(mixing), self.trend), mixing])
        # Like standardised columns, these get a mean square of 1 on average.
        intensity = 1 / np.mean(self._areas(0) @ mixing**2)
        return mixing * np.sqrt(intensity), intensity

    def _columns(self, x: FloatArray) -> FloatArray:
        return self._curves(x, self._prior[0])

    def combine(self, x: FloatArray, coef: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            curve = self._curves(x, self._prior[0] @ coef[:, None])[:, 0]
        return curve if np.isfinite(curve).all() else super().combine(x, coef)

    def breaks(self) -> FloatArray:
        """The ends of the cubic pieces."""
        low, high = self.ends
        return low + (high - low) * self._knots[3:-3]

    def _curves(self, x: FloatArray, coefficients: FloatArray) -> FloatArray:
        """At x, the curve that each column of B-spline coefficients makes."""
        position = self._position(x)
        inside = np.clip(position, 0.0, 1.0)
        columns = b_splines(inside, self._knots) @ coefficients
        outside = np.flatnonzero(position != inside)
        beyond = (position - inside)[outside, None]
        for order in range(1, self.smoothness if outside.size else 0):
            coefficients = np.diff(coefficients, axis=0) / self._areas(order)[:, None]
            at_end = np.where(beyond < 0, coefficients[0], coefficients[-1])
            columns[outside] += at_end * beyond**order / math.factorial(order)
        return columns

    def variance_beyond(self, x: FloatArray) -> FloatArray:
        position, power = self._position(x), 2 * self.smoothness - 1
        distance = np.abs(position - np.clip(position, 0.0, 1.0))
        return self._prior[1] * distance**power / (power * math.gamma(self.smoothness) ** 2)

    def report_map(self) -> FloatArray:
        mixing = self._prior[0]
        return np.column_stack(
            [np.eye(len(mixing), 1), np.vstack([mixing[0], mixing[1:] - mixing[0]])]
        )

    def names(self, variable: str = "x") -> list[str]:
        return [f"spline({variable})[{number}]" for number in range(1, self.size or DEFAULT_SIZE)]

    def describe(self) -> str:
        free = ", free trend" * (self.smoothness > 1 and self.trend > 10)
        return f"{KINDS[self.smoothness]} of size {self.size or DEFAULT_SIZE}{free}"


def b_splines(x: FloatArray, knots: FloatArray) -> Any:
    """The sparse matrix of the cubic B-splines at x, by de Boor's recurrence.

    SciPy has this too, in a package whose import would double the time of the command.
    """
    first = np.searchsorted(knots[4:-4], x, side="right")
    near = knots[first + np.arange(1, 7)[:, None]]
    values = np.zeros((4, len(x)))
    values[0] = 1.0
    for degree in (1, 2, 3):
        left, right = near[3 - degree : 3], near[3 : 3 + degree]
        shares = values[:degree] / (right - left)
        values[:degree] = shares * (right - x)
        values[1 : degree + 1] += shares * (x - left)
    indices = first[:, None] + np.arange(4)
    parts = values.T.ravel(), indices.ravel(), np.arange(0, 4 * len(x) + 1, 4)
    return sparse.csr_array(parts, shape=(len(x), len(knots) - 4))
