"""The points of a curve, and their summary on any basis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, as_nonnegative, require
from priorfit._base.errors import InputError
from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import EPSILON, FloatArray, IntArray
from priorfit.curves.axis import as_coordinates, kind_of
from priorfit.curves.bases import LARGEST_VALUE, Basis
from priorfit.regression.factoring import triangle
from priorfit.regression.row_summary import RowSummary, add_summaries, summarize
from priorfit.regression.rows import Rows, as_row_sd

# A basis is evaluated on this many points at a time, which bounds the memory...
BLOCK_POINTS = 8_192
# ...or on as many as fill this many cells, so that a narrow one pays for its steps in Python.
NARROW_BLOCK_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Points:
    x: FloatArray
    y: FloatArray
    counts: FloatArray | None = None
    row_sd: FloatArray | None = None

    @property
    def weights(self) -> FloatArray:
        weights = Rows(self.x, self.y, self.counts, self.row_sd).weights
        return np.ones(len(self.x)) if weights is None else weights

    @property
    def count(self) -> float:
        """How many readings there are."""
        return len(self.x) if self.counts is None else float(self.counts.sum())

    @property
    def rounding(self) -> float:
        """The size of a residual that is only rounding, and so favours no basis."""
        return 16 * EPSILON * float(np.sqrt(np.average(self.y**2, weights=self.weights)))

    def take(self, chosen: IntArray | slice) -> "Points":
        counts, sd = (None if each is None else each[chosen] for each in (self.counts, self.row_sd))
        return Points(self.x[chosen], self.y[chosen], counts, sd)

    def in_order(self) -> "Points":
        return self if (self.x[1:] >= self.x[:-1]).all() else self.take(np.argsort(self.x))

    def without_copies(self) -> "Points":
        """Where readings at one x never differ, one for each x with their weight. They are sorted.

        Such readings are copies, rounded or means. Taken as independent they would prove that there
        is no noise, and the evidence would choose a curve through every point.
        """
        is_new = np.append(True, np.diff(self.x) > 0)
        if self.count <= is_new.sum() or np.diff(self.y)[~is_new[1:]].any():
            return self
        firsts = np.flatnonzero(is_new)
        weights = np.add.reduceat(self.weights, firsts)
        return Points(self.x[firsts], self.y[firsts], row_sd=weights**-0.5)

    def thinned(self, most: int) -> "Points":
        """A sample that keeps both ends of x. A regular one could fall in step with a cycle."""
        if len(self.x) <= most:
            return self
        picks = np.random.default_rng(0).choice(len(self.x), most, replace=False)
        return self.take(np.union1d(picks, [self.x.argmin(), self.x.argmax()]))

    def typical_row_sd(self, x: FloatArray) -> FloatArray | float:
        """The ``row_sd`` of the nearest points, interpolated to x."""
        if self.row_sd is None:
            return 1.0
        places, group = np.unique(self.x, return_inverse=True)
        return np.interp(
            x, places, np.sqrt(np.bincount(group, self.row_sd**2) / np.bincount(group))
        )

    def rows(self, basis: Basis) -> Rows:
        return Rows(basis.columns(self.x), self.y[:, None], self.counts, self.row_sd)

    def spans(self, basis: Basis) -> list[slice]:
        if len(self.x) <= BLOCK_POINTS:
            return [slice(0, len(self.x))]
        length = max(BLOCK_POINTS, NARROW_BLOCK_CELLS // (len(basis.names()) + 2))
        return list(blocks(slice(0, len(self.x)), length))

    def summary(self, basis: Basis) -> RowSummary:
        parts = parallel_map(lambda at: summarize(self.take(at).rows(basis)), self.spans(basis))
        return add_summaries(parts)

    def left_out_error(self, residuals: FloatArray, unit_variances: FloatArray) -> float:
        """The weighted mean squared leave-one-out error, from the fit to all the points."""
        weights = self.weights
        return _left_out(weights * residuals**2, weights * unit_variances) / weights.sum()


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledPoints(Points):
    """Stand-ins, each for some nearby points, that give the same regression as those points."""

    members: FloatArray  # how many points each stands for
    scatter: FloatArray  # their weighted squares about any smooth curve through the stand-ins
    log_row_sd: float

    def summary(self, basis: Basis) -> RowSummary:
        summary = super().summary(basis)
        scatter = np.append(np.zeros(summary.n_columns), np.sqrt(self.scatter.sum()))
        return replace(
            summary,
            factor=triangle(np.vstack([summary.factor, scatter])),
            n_rows=round(self.members.sum()),
            log_row_sd=self.log_row_sd,
        )

    def left_out_error(self, residuals: FloatArray, unit_variances: FloatArray) -> float:
        weights = self.weights
        squares = weights * residuals**2 + self.scatter
        return _left_out(squares, weights / self.members * unit_variances) / weights.sum()


def _left_out(squares: FloatArray, leverages: FloatArray) -> float:
    """NaN if the fit passes through some point, of which the others then say nothing."""
    return float(np.sum(squares / (1 - leverages) ** 2)) if leverages.max() < 1 - 1e-10 else np.nan


def check_points(
    x: Any, y: ArrayLike, sample_weight: ArrayLike | None, row_sd: ArrayLike | None
) -> Points:
    """A copy of the user's points, without those of zero weight."""
    if kind_of(y) != "number":
        raise InputError(f"y holds {kind_of(y)}s. Convert them to numbers in a unit of yours.")
    xs, ys = _one_column(as_coordinates(x, "x"), "x"), _one_column(as_finite(y, "y"), "y")
    if len(xs) != len(ys):
        raise InputError(f"x has {len(xs):,} values but y has {len(ys):,}. Give one y for each x.")

    require(np.abs(xs) < LARGEST_VALUE, xs, "x", f"within ±{LARGEST_VALUE:g}. Use other units")

    def per_point(values: FloatArray, name: str) -> FloatArray:
        if values.shape not in ((), xs.shape):
            raise InputError(
                f"x has {len(xs):,} values but {name} has shape {values.shape}. Give one for each."
            )
        return np.full(len(xs), values)

    counts = sd = None
    if sample_weight is not None:
        counts = per_point(as_nonnegative(sample_weight, "sample_weight"), "sample_weight")
    if row_sd is not None:
        sd = per_point(as_row_sd(row_sd), "row_sd")
    points = Points(xs.copy(), ys.copy(), counts, sd)
    if counts is not None and not counts.all():
        points = points.take(np.flatnonzero(counts))
    if not len(points.x):
        raise InputError(
            "There are no points" + " with any sample_weight" * len(xs[:1]) + " to fit."
        )
    return points


def _one_column(values: FloatArray, name: str) -> FloatArray:
    if values.ndim == 1 or values.shape[1:] == (1,):
        return values.ravel()
    raise InputError(
        f"{name} has shape {values.shape}, but a curve needs one value for each point. For several "
        "predictors use priorfit.fit with a formula such as 'y ~ spline(a) + spline(b)'."
    )
