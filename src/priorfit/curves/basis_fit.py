"""One model on one basis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import FloatArray
from priorfit.curves.bases import Basis
from priorfit.curves.points import Points, PooledPoints
from priorfit.curves.reported import Reported
from priorfit.regression.gaussian import GaussianFit
from priorfit.regression.model import Columns, LinearFit, Model

# Up to this many cells the columns are made at once, so that least squares can refine its answer.
WHOLE_CELLS = 2_000_000
BLOCK_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class BasisFit:
    basis: Basis
    fit: LinearFit

    @property
    def gaussian(self) -> GaussianFit:
        assert isinstance(self.fit, GaussianFit)
        return self.fit

    def reported(self, variable: str) -> Reported:
        matrix = self.basis.report_map()
        matrix = np.eye(self.fit.coef.size + 1) if matrix is None else matrix
        return Reported(self.fit, matrix, self.basis.names(variable))

    def evaluate(
        self, function: Callable[[FloatArray, slice], FloatArray], x: FloatArray
    ) -> FloatArray:
        """``function(columns, span)`` for blocks of x, joined along the last axis."""
        length = BLOCK_CELLS // (self.fit.coef.size + 1)
        spans = list(blocks(slice(0, len(x)), length)) or [slice(0, 0)]
        return np.hstack(parallel_map(lambda at: function(self.basis.columns(x[at]), at), spans))

    def predict(self, x: FloatArray) -> FloatArray:
        return self.evaluate(lambda columns, _: self.fit.predict(columns), x)

    def moments(self, x: FloatArray) -> FloatArray:
        """For a Gaussian model, the curve at x and its variance over the noise's."""
        fit = self.gaussian
        return self.evaluate(
            lambda columns, _: np.array([fit.predict(columns), fit.spreads(columns, 1.0)[:, 0]]), x
        )


def columns_of(basis: Basis, variable: str = "x") -> Columns:
    names = basis.names(variable)
    return Columns(len(names), names, np.full(len(names), basis.unscaled))


def fit_basis(basis: Basis, points: Points, model: Model, variable: str = "x") -> BasisFit:
    columns, n_points = columns_of(basis, variable), len(points.x)
    is_small = n_points * columns.size <= WHOLE_CELLS
    if not isinstance(points, PooledPoints) and (
        is_small or model.needs_rows(n_points, columns.size)
    ):
        return BasisFit(basis, model.fit_rows(points.rows(basis), columns)[0])
    if model.folds is None:
        summaries = [points.summary(basis)]
    else:
        spans = points.spans(basis)
        parts = (model.summarize(points.take(at).rows(basis), at.start) for at in spans)
        summaries = reduce(lambda total, part: list(map(add, total, part)), parts)
    return BasisFit(basis, model.fit_summaries(summaries, columns)[0])
