"""The route that keeps the rows: for wide or sparse data, and where few columns will be used."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from priorfit._base.types import FloatArray
from priorfit.regression.lasso.batches import follow_in_batches
from priorfit.regression.lasso.designs import (
    DenseDesign,
    Design,
    SparseDesign,
    in_single_precision,
    shift_full_columns,
)
from priorfit.regression.lasso.problem import (
    Advance,
    Data,
    Problem,
    Settings,
    Solutions,
    Stops,
    join,
)
from priorfit.regression.lasso.splits import Split
from priorfit.regression.lasso.tall import count_rows
from priorfit.regression.rows import Rows


class WideData(Data):
    def __init__(
        self, settings: Settings, rows: Rows, splits: Sequence[Split], n_alphas: int
    ) -> None:
        self.settings, self.splits = settings, splits
        self.n_splits, self.n_targets = len(splits), rows.y.shape[1]
        self.n_rows, self.count = count_rows(rows)
        self.weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        X = rows.X
        if sparse.issparse(X):
            X, self.origin = sparse.csc_array(X), np.zeros(X.shape[1])
            if settings.fit_intercept:
                X, self.origin = shift_full_columns(X)
            self.design = partial(SparseDesign, origin=self.origin)
        else:
            # Small integers are exact in single precision.
            X = X.astype(np.float32 if np.can_cast(X.dtype, np.float32) else np.float64, copy=False)
            X = X if X.flags.forc else X.copy("K")
            worth_a_copy = X.dtype == np.float64 and n_alphas * self.n_targets > 3
            self.design = partial(DenseDesign, rough=in_single_precision(X) if worth_a_copy else X)
        self.rows = replace(rows, X=X)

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

    def gradient(self, coef: FloatArray) -> FloatArray:
        return self.design.products(self.design.residual(coef), np.arange(self.size))[0]

    def follow(self, stops: Stops, start: FloatArray, advance: Advance) -> Solutions:
        parts = []
        for part in follow_in_batches(self.design, self.penalty, stops, start, self.settings.tol):
            parts.append(part)
            advance(part.gap.size)
        return join(parts)
