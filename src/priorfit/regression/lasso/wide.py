"""The route that keeps the rows: for wide or sparse data, and where few columns will be used."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np
from scipy import sparse

from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import FloatArray
from priorfit.regression.lasso.descent import descend
from priorfit.regression.lasso.designs import (
    DenseDesign,
    Design,
    SparseDesign,
    in_single_precision,
    shift_full_columns,
)
from priorfit.regression.lasso.problem import Advance, Data, Problem, Settings, Solutions, join
from priorfit.regression.lasso.splits import Split
from priorfit.regression.lasso.tall import count_rows
from priorfit.regression.lasso.working_set import exact_gradient, solve_by_working_sets
from priorfit.regression.rows import Rows

# The exact solver takes over from a stalled descent up to this many active columns.
LARGEST_FACTOR = 5000
# Up to this many rows or columns it is the quicker on sparse data too.
SMALL_FACTOR = 500
MOST_SWEEPS = 20_000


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
        return WideProblem(self.settings, design, chains=1 if self.splits else 2)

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
    """Each stretch of the path goes to the solver that suits its number of active columns."""

    def __init__(self, settings: Settings, design: Design, chains: int) -> None:
        super().__init__(settings, design.centre, design.spread, design.correlations)
        self.design, self.chains = design, chains

    def gradient(self, coef: FloatArray) -> FloatArray:
        return exact_gradient(self.design, coef)

    def descend(self, alphas: FloatArray, start: FloatArray, advance: Advance) -> Solutions:
        parts: list[Solutions] = []
        for stage in (
            partial(self._exactly, self._factor_pays_until()),
            partial(self._by_descent, False),
            partial(self._exactly, LARGEST_FACTOR),
            partial(self._by_descent, True),
        ):
            if alphas.size and (solved := stage(alphas, start, advance)):
                parts += solved
                alphas = alphas[sum(part.gap.size for part in solved) :]
                start = parts[-1].row(-1, self.size)
        return join(parts)

    def _factor_pays_until(self) -> float:
        X = self.design.X
        if sparse.issparse(X) and min(X.shape) > SMALL_FACTOR:
            return 0
        # An elastic net is factored anew at each alpha: k³/3 against some hundred sweeps of 4nk.
        return np.sqrt(1200 * X.shape[0]) + 100 if self.penalty.l2.any() else np.inf

    def _exactly(
        self, most_active: float, alphas: FloatArray, start: FloatArray, advance: Advance
    ) -> list[Solutions]:
        parts = []
        for part in solve_by_working_sets(self.design, self.penalty, alphas, start, most_active):
            parts.append(part)
            advance(part.gap.size)
        return parts

    def _by_descent(
        self, last_resort: bool, alphas: FloatArray, start: FloatArray, advance: Advance
    ) -> list[Solutions]:
        """Unless it is the last resort, descent gives up where the exact solver would be quicker.

        Alternate alphas form separate chains, which run on threads.
        """
        given, tol = (self.design.packed(), self.correlations, self.penalty), self.settings.tol
        n_chains = self.chains if alphas.size >= 20 else 1
        parts: list[Solutions | None] = [None] * alphas.size

        def follow(chain: int) -> None:
            patience = MOST_SWEEPS

            def most_sweeps(active: int, stored: int) -> float:
                if last_resort or active > LARGEST_FACTOR:
                    return patience
                return min(300 + active**2 * (3 + active / 400) / stored, patience)

            solutions = descend(*given, alphas[chain::n_chains], start, tol, most_sweeps)
            for step, (coef, gap) in enumerate(solutions):
                support = np.flatnonzero(coef)
                if not gap <= tol:
                    if not last_resort and support.size <= LARGEST_FACTOR:
                        return
                    patience = MOST_SWEEPS // 100  # smaller alphas are harder still
                parts[chain + step * n_chains] = Solutions(
                    support, coef[None, support], np.array([gap])
                )
                advance(1)

        parallel_map(follow, range(n_chains))
        return list(takewhile(lambda part: part is not None, parts))
