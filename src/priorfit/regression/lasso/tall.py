"""The route for few columns: one pass makes sums of products, and the rows are never read again.

Each fold has its own sums. A training set's are the total of the other folds', and a test error
is a quadratic form, so cross-validation costs one pass too.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import EPSILON, FloatArray, IntArray
from priorfit.regression.lasso.active_set import solve_on_gram
from priorfit.regression.lasso.compiling import in_order
from priorfit.regression.lasso.optimality import duality_gaps
from priorfit.regression.lasso.problem import (
    LOST_VARIANCE,
    Advance,
    Data,
    Problem,
    Settings,
    Solutions,
    Stops,
    join,
)
from priorfit.regression.lasso.splits import Split, require_two_folds
from priorfit.regression.row_blocks import (
    BLOCK_CELLS,
    RowBlocks,
    check_squares,
    cross_products,
    dense,
)
from priorfit.regression.row_summary import RowSummary
from priorfit.regression.rows import Rows

# With more columns than this the solver returns now and then, for progress and for Ctrl-C.
LONG_SOLVE = 2000
# From this many, a lone path is quicker as two chains of alternate alphas, one on each thread.
TWO_CHAINS = 300
# Up to this many, among twice as many rows, stops on the way cost more to plan than they save.
NO_STOPS = 100


class TallData(Data):
    """The sums of products of ``[1, X - origin, y - origin]`` over pieces of the rows.

    Piece ``i`` holds split ``i``'s test rows. Where those do not simply divide up the rows, each
    split's training rows follow, and then all the rows.
    """

    def __init__(
        self,
        settings: Settings,
        pieces: FloatArray,
        origin: FloatArray,
        n_splits: int,
        totals: tuple[int, float],
    ) -> None:
        self.settings, self.pieces, self.origin, self.n_splits = settings, pieces, origin, n_splits
        self.n_rows, self.count = totals
        self.n_targets = origin.size - settings.columns.size

    @classmethod
    def from_rows(cls, settings: Settings, rows: Rows, splits: Sequence[Split]) -> Self:
        everything = RowBlocks(rows)
        sides = [split.test for split in splits]
        if trainings := [split.train for split in splits if split.train is not None]:
            sides += [*trainings, np.arange(len(rows.y))]
        pieces = _products(everything, sides) if splits else cross_products(everything)[None]
        return cls(settings, pieces, everything.origin, len(splits), count_rows(rows))

    @classmethod
    def from_summaries(cls, settings: Settings, parts: Sequence[RowSummary], split: bool) -> Self:
        parts = [part for part in parts if part.n_rows]
        if not parts:
            raise InputError("No row has any weight, so there is nothing to fit.")
        if split:
            require_two_folds(len(parts))
        origin = np.sort([part.origin for part in parts], axis=0)[len(parts) // 2]
        pieces = np.empty((len(parts), origin.size + 1, origin.size + 1))
        for piece, part in zip(pieces, parts, strict=True):
            mean = np.append(1.0, (part.origin - origin) + part.offset)
            np.outer(part.weight * mean, mean, out=piece)
            piece[1:, 1:] += dense(part.factor.T @ part.factor)
        totals = sum(part.n_rows for part in parts), sum(part.count for part in parts)
        if not split:
            pieces = pieces.sum(axis=0, keepdims=True)
        return cls(settings, pieces, origin, len(parts) * split, totals)

    def problem(self, target: int, split: int | None = None) -> "GramProblem":
        pieces, count = self.pieces, self.n_splits
        if len(pieces) > count:
            return GramProblem(self, pieces[-1 if split is None else count + split], target)
        # Adding the other folds keeps digits that subtracting one from the total would lose.
        training = np.ones(count)
        if split is not None:
            training[split] = 0.0
        products = training @ pieces.reshape(count, -1)
        return GramProblem(self, products.reshape(pieces.shape[1:]), target)

    def test_error(self, target: int, split: int, problem: Problem, found: Solutions) -> FloatArray:
        assert isinstance(problem, GramProblem)
        products, size = self.pieces[split], problem.size
        # Each residual is a combination of the columns whose products we hold.
        mix = np.zeros((found.gap.size, len(products)))
        coef = np.multiply(found.coef, problem.to_user, out=mix[:, 1 : 1 + size])
        mix[:, 0] = problem.shift[-1] - coef @ problem.shift[:-1]
        mix[:, 1 + size + target] = -1.0
        return np.maximum(np.vecdot(mix @ products, mix), 0.0) / products[0, 0]


class GramProblem(Problem):
    """A problem whose whole Gram matrix is at hand."""

    def __init__(self, data: TallData, products: FloatArray, target: int) -> None:
        settings, origin, size = data.settings, data.origin, data.settings.columns.size
        self.rank, self.alone, self.gram = data.n_rows, not data.n_splits, np.empty((size, size))
        vectors = np.empty((7, size + 1))
        centre, self.shift, spread, correlations = vectors[:4]
        _standardize(products, origin, size + target, settings.fit_intercept, self.gram, vectors)
        super().__init__(settings, centre, spread, correlations[:size])

    def gradient(self, coef: FloatArray) -> FloatArray:
        return self.correlations - coef @ self.gram

    def solve(self, alphas: FloatArray, advance: Advance) -> Solutions:
        if self.size <= min(NO_STOPS, self.rank / 2):
            return self._chain(alphas, np.zeros(self.size), advance)
        return super().solve(alphas, advance)

    def follow(self, stops: Stops, start: FloatArray, advance: Advance) -> Solutions:
        alphas = stops.alphas
        if not (self.alone and self.size >= TWO_CHAINS and stops.wanted.sum() >= 20):
            return self._chain(alphas, start, advance)
        coef, gap = np.empty((alphas.size, self.size)), np.empty(alphas.size)

        def fill(steps: slice) -> None:
            _, coef[steps], gap[steps] = self._chain(alphas[steps].copy(), start, advance)

        parallel_map(fill, [slice(0, None, 2), slice(1, None, 2)])
        return Solutions(np.arange(self.size), coef, gap)

    def _chain(self, alphas: FloatArray, start: FloatArray, advance: Advance) -> Solutions:
        parts = []
        for span in blocks(slice(0, alphas.size), 20 if self.size > LONG_SOLVE else alphas.size):
            given = self.correlations, self.penalty, alphas[span]
            coef = solve_on_gram(self.gram, *given, start, self.rank)
            gap = duality_gaps(coef, self.gradient(coef), *given)
            parts.append(Solutions(np.arange(self.size), coef, gap))
            start = coef[-1]
            advance(gap.size)
        return join(parts) if len(parts) > 1 else parts[0]


def count_rows(rows: Rows) -> tuple[int, float]:
    if rows.counts is None:
        return len(rows.y), float(len(rows.y))
    return int(np.count_nonzero(rows.counts)), float(rows.counts.sum())


def _products(everything: RowBlocks, pieces: Sequence[IntArray]) -> FloatArray:
    """The sums of products of each piece of the rows, all measured from one origin."""
    products = np.empty((len(pieces), everything.width, everything.width))
    if everything.size * everything.width <= 4 * BLOCK_CELLS:
        whole = dense(everything.whole())
        with np.errstate(all="ignore"):
            for chosen, out in zip(pieces, products, strict=True):
                block = whole.take(chosen, axis=0)
                np.dot(block.T, block, out=out)
            total = products.sum(axis=0)
        check_squares(total.diagonal(), total[0], everything.rows)
        return products

    def fill(piece: int) -> None:
        row_blocks = RowBlocks(everything.rows, pieces[piece], everything.origin)
        products[piece] = cross_products(row_blocks)

    parallel_map(fill, range(len(pieces)))
    return products


@in_order
def _standardize(
    products: FloatArray,
    origin: FloatArray,
    target: int,
    fit_intercept: bool,
    gram: FloatArray,
    vectors: FloatArray,
) -> None:
    """Fill ``gram``, and in ``vectors`` the centre, its shift from the origin, the spread and the
    correlations with the target. Each vector covers the columns and then the target.
    """
    size, share = len(gram), 1 / products[0, 0]
    centre, shift, spread, correlations = vectors[0], vectors[1], vectors[2], vectors[3]
    offset, rest, scale = vectors[4], vectors[5], vectors[6]
    for j in range(size + 1):
        column = j if j < size else target
        offset[j] = products[0, 1 + column] * share
        shift[j] = offset[j] if fit_intercept else -origin[column]
        centre[j], rest[j] = origin[column] + shift[j], offset[j] - shift[j]
        square = products[1 + column, 1 + column] * share
        variance = square - offset[j] * offset[j] + rest[j] * rest[j]
        varies = variance > LOST_VARIANCE * square + (EPSILON * centre[j]) ** 2
        spread[j] = np.sqrt(variance) if varies else 0.0
        scale[j] = 1 / spread[j] if varies else 0.0
    for i in range(size + 1):
        source, out = (
            products[1 + (i if i < size else target)],
            gram[i] if i < size else correlations,
        )
        own_offset, own_rest, own_scale = offset[i], rest[i], scale[i]
        for j in range(size):
            covariance = source[1 + j] * share - own_offset * offset[j] + own_rest * rest[j]
            out[j] = covariance * own_scale * scale[j]
