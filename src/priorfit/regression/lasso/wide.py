"""The route that keeps the rows: for wide or sparse data, and where few columns will be used."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from priorfit._base.types import FloatArray, Matrix
from priorfit.regression.lasso.active_set import solve_on_gram
from priorfit.regression.lasso.batches import follow_in_batches
from priorfit.regression.lasso.dense_design import DenseDesign, in_single_precision
from priorfit.regression.lasso.design import Design
from priorfit.regression.lasso.optimality import duality_gaps
from priorfit.regression.lasso.problem import (
    Advance,
    Data,
    Problem,
    Settings,
    Solutions,
    Stops,
    join,
)
from priorfit.regression.lasso.sparse_design import SparseDesign, shift_full_columns
from priorfit.regression.lasso.splits import Split
from priorfit.regression.lasso.tall import count_rows
from priorfit.regression.rows import Rows

# With this many columns for each row, screening is most of a path's time, and the working set is
# small enough to leave room for a copy of X in single precision.
SCREENED_WIDTH = 12
# A dense X this small is its own working set: screening would cost more than it saves.
SMALL_CELLS = 80_000
SMALL_COLUMNS = 1000


class WideData(Data):
    def __init__(
        self, settings: Settings, rows: Rows, splits: Sequence[Split], n_alphas: int
    ) -> None:
        self.settings, self.splits = settings, splits
        self.n_splits, self.n_targets = len(splits), rows.y.shape[1]
        self.n_rows, self.count = count_rows(rows)
        self.weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        X = rows.X
        self.design: Callable[..., Design]
        if sparse.issparse(X):
            X, shift = X.tocsc(), np.zeros(X.shape[1])
            if settings.fit_intercept:
                X, shift = shift_full_columns(X)
            self.design = partial(SparseDesign, shift=shift)
        else:
            if X.dtype != np.float64:  # small integers are exact in single precision
                X = X.astype(np.float32 if np.can_cast(X.dtype, "f4") else np.float64, copy=False)
            X = X if X.flags.forc else X.copy("K")
            screened = n_alphas * self.n_targets > 3 and X.shape[1] >= SCREENED_WIDTH * len(X)
            worth_a_copy = screened and X.dtype == np.float64 and not _is_small(X)
            self.design = partial(DenseDesign, rough=in_single_precision(X) if worth_a_copy else X)
        self.rows = rows if X is rows.X else replace(rows, X=X)

    def problem(self, target: int, split: int | None = None) -> "WideProblem":
        weights = self.weights
        if split is not None:
            train, test = self.splits[split]
            if train is None:
                weights = weights.copy()
                weights[test] = 0.0
            else:
                weights = weights * np.bincount(train, minlength=weights.size)
        design = self.design(
            self.rows, self.rows.y[:, target], weights, self.settings.fit_intercept
        )
        return WideProblem(self.settings, design)

    def test_error(self, target: int, split: int, problem: Problem, found: Solutions) -> FloatArray:
        assert isinstance(problem, WideProblem)
        test, X, design = self.splits[split].test, self.rows.X, problem.design
        coef = found.coef * problem.to_user[found.columns]
        if sparse.issparse(X):
            block = X[:, found.columns][test]
        else:
            block = X[np.ix_(test, found.columns)] - design.origin[found.columns]
        errors = block @ coef.T - coef @ design.offset[found.columns]
        errors -= (self.rows.y[test, target] - problem.centre[-1])[:, None]
        return self.weights[test] / self.weights[test].sum() @ errors**2


class WideProblem(Problem):
    def __init__(self, settings: Settings, design: Design) -> None:
        super().__init__(settings, design.centre, design.spread, design.correlations)
        self.design = design
        if sparse.issparse(design.X):  # descent gains little from a stop, and each costs a screen
            self.stride = 0.09

    def gradient(self, coef: FloatArray) -> FloatArray:
        return self.design.products(self.design.residual(coef), np.arange(self.size))[0]

    def follow(self, stops: Stops, start: FloatArray, advance: Advance) -> Solutions:
        if _is_small(self.design.X) and not self.penalty.l2.any():
            return self._all_at_once(stops.alphas, start, advance)
        parts = []
        for part in follow_in_batches(self.design, self.penalty, stops, start, self.settings.tol):
            parts.append(part)
            advance(part.gap.size)
        return join(parts)

    def _all_at_once(self, alphas: FloatArray, start: FloatArray, advance: Advance) -> Solutions:
        varying = self.spread.nonzero()[0]
        block, _ = self.design.columns(varying)
        gram, correlations = np.empty((varying.size, varying.size)), self.correlations[varying]
        gram.ravel()[:: varying.size + 1] = np.nan
        given = correlations, self.penalty.take(varying), alphas
        coef = solve_on_gram(gram, *given, start[varying], block.shape[1], block)
        used = np.flatnonzero(coef.any(axis=0))
        kept = coef[:, used]
        gap = duality_gaps(coef, correlations - kept @ gram[used], *given)
        advance(alphas.size)
        return Solutions(varying[used], kept, gap)


def _is_small(X: Matrix) -> bool:
    return isinstance(X, np.ndarray) and X.size <= SMALL_CELLS and X.shape[1] <= SMALL_COLUMNS
