"""All that a linear model needs to know of its rows, in a form that adds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from priorfit._base.errors import InputError
from priorfit._base.types import EPSILON, FloatArray, IntArray, Matrix
from priorfit.regression.factoring import factor_rows, triangle
from priorfit.regression.row_blocks import (
    DENSE_SHARE,
    RowBlocks,
    check_squares,
    column_squares,
    dense,
)
from priorfit.regression.rows import Rows

# A square matrix of this side takes 1.8 GB, and a fit holds several.
LARGEST_SIDE = 15_000


@dataclass(frozen=True, eq=False)
class RowSummary:
    """The weighted means of ``[X, y]`` and a factor of its centred sums of products.

    The factor is a small stand-in for the centred, weighted rows: ``factor.T @ factor`` is their
    matrix of sums of products. It never has more rows than columns, nor more than the data had,
    so wide data cost no columns x columns matrix. It is sparse only for wide sparse data. Each
    target is fitted as if alone, so the products of one target with another need not be kept.
    """

    factor: Matrix
    # The mean is origin + offset. Two parts keep the digits of a small spread far from zero.
    origin: FloatArray
    offset: FloatArray
    n_targets: int
    n_rows: int  # rows with any weight
    count: float  # observations: the sum of sample_weight
    weight: float  # the sum of sample_weight / row_sd²
    log_row_sd: float  # the sum of sample_weight x log(row_sd), for the evidence

    @classmethod
    def empty(cls, n_columns: int, n_targets: int = 1) -> Self:
        zeros = np.zeros(n_columns + n_targets)
        return cls(np.empty((0, zeros.size)), zeros, zeros, n_targets, 0, 0.0, 0.0, 0.0)

    @property
    def n_columns(self) -> int:
        return self.origin.size - self.n_targets

    @property
    def mean(self) -> FloatArray:
        return self.origin + self.offset

    @cached_property
    def squares(self) -> FloatArray:
        """Each column's weighted sum of squares about its mean."""
        return column_squares(self.factor)

    def __add__(self, other: "RowSummary") -> "RowSummary":
        return add_summaries([self, other])

    def select(self, columns: IntArray) -> Self:
        """The summary of these columns of X, in this order. -1 stands for a column of zeros."""
        kept = np.concatenate([columns, np.arange(self.n_columns, self.origin.size)])
        present = kept >= 0
        return replace(
            self,
            factor=_compact(self.factor[:, kept] * present),
            origin=self.origin[kept] * present,
            offset=self.offset[kept] * present,
        )

    def design(self, *, fit_intercept: bool) -> tuple[Matrix, FloatArray]:
        """Stand-ins for X and y: their regression, without an intercept, is that of the rows."""
        factor = self.factor
        if not fit_intercept:
            factor = _stack([factor, np.sqrt(self.weight) * self.mean[None]])
        return factor[:, : self.n_columns], dense(factor[:, self.n_columns :])

    def spread(self, *, fit_intercept: bool) -> FloatArray:
        """The sd of each column of ``[X, y]``, or its root mean square without an intercept.

        It is zero for a column that varies by no more than the rounding of its values.
        """
        return self._sd if fit_intercept else np.hypot(self._sd, self.mean)

    @cached_property
    def _sd(self) -> FloatArray:
        return beyond_rounding(np.sqrt(self.squares / self.weight), self.mean)


def beyond_rounding(sd: FloatArray, mean: FloatArray) -> FloatArray:
    """``sd``, or zero where it is only the rounding of values near ``mean``."""
    return sd * (sd > EPSILON * np.abs(mean))


def summarize(rows: Rows, chosen: IntArray | None = None) -> RowSummary:
    """Summarise the rows, or the ``chosen`` ones, in one threaded pass without copying X."""
    selection = slice(None) if chosen is None else chosen
    weights = rows.weights
    if weights is not None and not weights[selection].all():
        chosen = selection = np.arange(len(weights))[selection][weights[selection] > 0]
    n_rows, n_targets = rows.y[selection].shape
    if n_rows == 0:
        return RowSummary.empty(rows.X.shape[1], n_targets)
    check_size(n_rows, rows.X.shape[1])
    blocks = RowBlocks(rows, chosen)
    count = n_rows if rows.counts is None else rows.counts[selection].sum()
    weight = n_rows if weights is None else weights[selection].sum()
    log_row_sd = 0.0
    if rows.row_sd is not None:
        counts = 1.0 if rows.counts is None else rows.counts[selection]
        log_row_sd = np.sum(counts * np.log(rows.row_sd[selection]))
    totals = _snap_to_whole(float(count)), float(weight), float(log_row_sd)
    with np.errstate(all="ignore"):
        offset, factor = factor_rows(blocks)
        summary = RowSummary(factor, blocks.origin, offset, n_targets, n_rows, *totals)
        check_squares(summary.squares, offset, rows)
    return summary


def add_summaries(summaries: Iterable[RowSummary]) -> RowSummary:
    """The summary of all the rows behind one or more summaries of the same columns."""
    given = list(summaries)
    parts = [part for part in given if part.n_rows] or given[:1]
    total, pieces = parts[0], [part.factor for part in parts]
    if len(parts) == 1:
        return total
    for part in parts[1:]:
        weight = total.weight + part.weight
        step = (part.origin - total.origin) + (part.offset - total.offset)
        pieces.append(np.sqrt(total.weight / weight * part.weight) * step[None])
        # The heavier part's origin is the more typical of the whole.
        anchor, share = (
            (total, part.weight) if total.weight >= part.weight else (part, -total.weight)
        )
        total = replace(
            anchor,
            offset=anchor.offset + share / weight * step,
            n_rows=total.n_rows + part.n_rows,
            count=_snap_to_whole(total.count + part.count),
            weight=weight,
            log_row_sd=total.log_row_sd + part.log_row_sd,
        )
    check_size(total.n_rows, total.n_columns)
    # Merging factors keeps the digits that adding sums of products would lose.
    return replace(total, factor=_compact(_stack(pieces)))


def _snap_to_whole(count: float) -> float:
    """Weights meant to sum to 1 often pass it by rounding, which is no degree of freedom."""
    whole = round(count, 0)
    return whole if abs(count - whole) < 1e-13 * count else count


def check_size(n_rows: int, n_columns: int) -> None:
    if min(n_rows, n_columns) > LARGEST_SIDE:
        raise InputError(
            f"X has {n_rows:,} rows and {n_columns:,} columns. An exact posterior needs one of the "
            f"two to be at most {LARGEST_SIDE:,}. The lasso has no such limit, and nor has ridge's "
            f"estimate at a given alpha on a sparse X that is under {DENSE_SHARE:.0%} filled."
        )


def _stack(pieces: list[Matrix]) -> Matrix:
    if any(map(sparse.issparse, pieces)):
        return sparse.vstack([sparse.csr_array(piece) for piece in pieces], "csr")
    return np.vstack(pieces)


def _compact(factor: Matrix) -> Matrix:
    if factor.shape[0] > factor.shape[1]:
        return triangle(dense(factor))
    return factor.tocsr() if sparse.issparse(factor) else factor
