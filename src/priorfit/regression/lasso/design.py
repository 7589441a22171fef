"""Standardised columns of dense or sparse rows, made on demand so that X is never copied whole.

A standardised column is centred, multiplied by the roots of the weights, and of length 1. A fold
is the same X with weight 0 on its test rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from priorfit._base.threads import blocks, parallel_map, split_evenly, thread_count
from priorfit._base.types import EPSILON, FloatArray, IntArray, Matrix
from priorfit.regression.lasso.problem import LOST_VARIANCE
from priorfit.regression.row_blocks import check_squares
from priorfit.regression.rows import Rows

# Reading fewer numbers than this is over before a thread would start.
THREADED_WORK = 1_500_000


class Design(ABC):
    """``centre`` and ``spread`` cover the columns and then the target.

    A column's centre is ``origin + offset``: two parts keep the digits of a small spread far from
    zero. ``scale`` is 1 / spread, or 0 for a constant.
    """

    def __init__(
        self, rows: Rows, y: FloatArray, weights: FloatArray, origin: FloatArray | None
    ) -> None:
        """``origin`` covers the columns and then the target. Without one nothing is centred."""
        self.X, self.centred, self.shares = rows.X, origin is not None, weights / weights.sum()
        self.roots = np.sqrt(self.shares)
        origin = np.zeros(self.X.shape[1] + 1) if origin is None else origin
        self.origin = origin[:-1]
        offset, squares, crossed = moments = np.zeros((3, origin.size))
        with np.errstate(all="ignore"):
            y = y - origin[-1]
            offset[-1], squares[-1] = self.shares @ y, self.shares * y @ y
            y -= offset[-1] * self.centred
            self._add_moments(self.shares * y, moments)
        check_squares(squares, offset, rows)
        offset *= self.centred
        self.offset, self.centre, variance = offset[:-1], origin + offset, squares - offset**2
        constant = variance <= LOST_VARIANCE * squares + (EPSILON * self.centre) ** 2
        variance[constant] = np.inf
        self.spread = np.sqrt(variance)
        scale = 1 / self.spread
        self.spread[constant] = 0.0
        self.scale, self.target = scale[:-1], self.roots * y * scale[-1]
        self.correlations = crossed[:-1] * self.scale * scale[-1]

    @abstractmethod
    def _add_moments(self, weighted: FloatArray, moments: FloatArray) -> None:
        """Add the mean of ``X - origin``, that of its square, and its product with ``weighted``."""

    @abstractmethod
    def columns(self, chosen: IntArray) -> tuple[Matrix, Any]:
        """The chosen columns as rows and, if sparse, the multiple of ``roots`` each is off by."""

    @abstractmethod
    def screen(self, residuals: FloatArray) -> tuple[Matrix, FloatArray]:
        """Single-precision products of residuals with all the columns, before ``scale`` is applied.

        Also bounds on their errors, after ``scale``, for a residual of length 1.
        """

    def screen_errors(self, rounding: FloatArray | float) -> FloatArray:
        """The worst case for a sum over the rows, then for its rounding or underflow in float32."""
        return (self.roots.size + 4) / 2 * rounding + 1e-7 + 1e-22 * self.scale

    def residuals(self, coef: FloatArray, block: Matrix, lean: FloatArray | None) -> FloatArray:
        """The residual of each row of ``coef`` on what ``columns`` gave."""
        if lean is None:
            return self.target - product(coef, block)
        return np.add(self.target - coef @ block, np.outer(coef @ lean, self.roots), order="C")

    def residual(self, coef: FloatArray) -> FloatArray:
        """The residual, as one row, of a coefficient for every column."""
        support = coef.nonzero()[0]
        return self.residuals(coef[None, support], *self.columns(support))

    def products(self, residuals: FloatArray, chosen: IntArray) -> FloatArray:
        """The exact products of residuals with the chosen columns."""
        length = 64 + 200_000 * self.scale.size // (self.X.size + 1)
        spans = blocks(slice(0, chosen.size), length)
        return np.hstack([residuals @ self.columns(chosen[span])[0].T for span in spans])


def share_out(function: Callable[[slice], object], size: int, work: float) -> None:
    """Call ``function`` on slices that cover ``range(size)``, on threads if the work is large."""
    if work < THREADED_WORK:
        function(slice(0, size))
    else:
        parallel_map(function, split_evenly(size, thread_count()))


def product(left: FloatArray, right: Matrix) -> FloatArray:
    """``left @ right``, on our threads if it is large. Overflow is left for the caller to see."""
    work = (1 + len(left) / 8) * right.size
    if work < THREADED_WORK or not isinstance(right, np.ndarray):
        return np.ascontiguousarray(left @ right)
    out = np.empty((len(left), right.shape[1]), right.dtype)

    def fill(span: slice) -> None:
        with np.errstate(all="ignore"):
            np.matmul(left, right[:, span], out=out[:, span])

    share_out(fill, right.shape[1], work)
    return out
