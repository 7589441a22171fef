"""Cubic B-splines, mixed so that independent weights make a smooth curve."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from priorfit._base.checks import check_integer
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.curves.axis import as_coordinates
from priorfit.curves.bases import MOST_FUNCTIONS, Basis

DEFAULT_SIZE = 30
# The prior sd of the mean slope, over that of the slope's change across the whole range.
SLOPE_SD = 3.0


@dataclass(frozen=True)
class Spline(Basis):
    """A cubic spline of ``size`` B-splines, under a prior that prefers smooth curves.

    The prior makes the derivative of order ``smoothness`` white noise. At 2, ridge gives a
    smoothing spline and the lasso a curve with few bends; 1 suits steps. The knots are evenly
    spaced unless ``knots`` gives the inner ones. Beyond the range of x the curve goes on straight,
    or level where ``smoothness`` is 1.

    The reported coefficients are those of the B-splines, measured from the first, which is the
    intercept. Without a size, ``fit_curve`` chooses one by the evidence, and others take 30.
    """

    size: int | None = None
    smoothness: int = field(default=2, kw_only=True)
    knots: Any = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        self._store(smoothness=check_integer(self.smoothness, "smoothness", least=1, most=3))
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

    @cached_property
    def _mixing(self) -> FloatArray:
        """The B-spline coefficients of each column: white noise, integrated and centred."""
        knots = self._knots

        def areas(derivative: int) -> FloatArray:
            own, order = knots[derivative : len(knots) - derivative], 4 - derivative
            return (own[order:] - own[:-order]) / order

        mixing = np.diag(areas(self.smoothness) ** -0.5)
        for derivative in reversed(range(self.smoothness)):
            rises = areas(derivative + 1)[:, None] * mixing
            mixing = np.vstack([np.zeros(rises.shape[1]), rises.cumsum(axis=0)])
            mixing -= areas(derivative) @ mixing
            if derivative:  # the constant of integration; the last one is the intercept
                mixing = np.column_stack([np.full(len(mixing), SLOPE_SD), mixing])
        # Like standardised columns, these have a mean square of 1 on average.
        return mixing / np.sqrt(np.mean(areas(0) @ mixing**2))

    def columns(self, x: FloatArray) -> FloatArray:
        position, knots, mixing = self._position(x), self._knots, self._mixing
        inside = np.clip(position, 0.0, 1.0)
        columns = b_splines(inside, knots) @ mixing
        outside = np.flatnonzero(position != inside)
        if outside.size and self.smoothness > 1:
            first = 3 * (mixing[1] - mixing[0]) / knots[4]
            last = 3 * (mixing[-1] - mixing[-2]) / (1 - knots[-5])
            beyond = (position - inside)[outside, None]
            columns[outside] += beyond * np.where(beyond < 0, first, last)
        return columns

    def report_map(self) -> FloatArray:
        mixing = self._mixing
        return np.column_stack(
            [np.eye(len(mixing), 1), np.vstack([mixing[0], mixing[1:] - mixing[0]])]
        )

    def names(self, variable: str = "x") -> list[str]:
        return [f"spline({variable})[{number}]" for number in range(1, self.size or DEFAULT_SIZE)]

    def describe(self) -> str:
        kind = {1: "rough spline", 2: "spline", 3: "stiff spline"}[self.smoothness]
        return f"{kind} of size {self.size or DEFAULT_SIZE}"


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
