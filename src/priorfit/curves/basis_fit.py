"""One model on one basis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np
from numpy.polynomial import chebyshev

from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import FloatArray
from priorfit.conjugate.parts import patched
from priorfit.curves.bases import Basis
from priorfit.curves.points import Points, PooledPoints
from priorfit.curves.reported import Reported
from priorfit.curves.spline import Spline
from priorfit.regression.gaussian import GaussianFit
from priorfit.regression.model import Columns, LinearFit, Model

# Up to this many cells the columns are made at once, so that least squares can refine its answer.
WHOLE_CELLS = 2_000_000
BLOCK_CELLS = 100_000
_NODES = chebyshev.chebpts1(7)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, 6))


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
        return _in_blocks(lambda at: function(self.basis.columns(x[at]), at), len(x), length)

    def predict(self, x: FloatArray) -> FloatArray:
        return self.fit.intercept + combine(self.basis, x, self.fit.coef)

    def moments(self, x: FloatArray) -> FloatArray:
        """For a Gaussian model, two rows: the curve at x, and its variance over the noise's."""
        basis = self.basis
        if not isinstance(basis, Spline) or len(x) < 2 * _NODES.size * self.fit.coef.size:
            return self._moments_by_columns(x)
        breaks, series = basis.breaks(), self._variance_series
        starts, widths = breaks[:-1], np.diff(breaks)

        def by_series(at: slice) -> FloatArray:
            piece = np.searchsorted(starts[1:], x[at])
            place = 2 * (x[at] - starts[piece]) / widths[piece] - 1
            variance = chebyshev.chebval(place, series[:, piece], tensor=False)
            # Next to an almost exact reading it is too small a part of the series.
            is_lost = (variance < 1e-5 * series[0, piece]) | (abs(place) > 1)
            return patched(variance, is_lost, lambda x: self._moments_by_columns(x)[1], x[at])

        variance = _in_blocks(by_series, len(x), BLOCK_CELLS // _NODES.size)
        return np.array([self.predict(x), variance])

    def _moments_by_columns(self, x: FloatArray) -> FloatArray:
        fit = self.gaussian

        def of_block(columns: FloatArray, _: slice) -> FloatArray:
            return np.array([fit.intercept + columns @ fit.coef, fit.spreads(columns, 1.0)[:, 0]])

        return self.evaluate(of_block, x)

    @cached_property
    def _variance_series(self) -> FloatArray:
        """On each of a spline's pieces the variance is a polynomial, which a few values fix."""
        assert isinstance(self.basis, Spline)
        breaks = self.basis.breaks()
        nodes = breaks[:-1, None] + np.diff(breaks)[:, None] * (1 + _NODES) / 2
        return _TO_SERIES @ self._moments_by_columns(nodes.ravel())[1].reshape(nodes.shape).T


def _in_blocks(function: Callable[[slice], FloatArray], size: int, length: int) -> FloatArray:
    if size <= length:
        return function(slice(0, size))
    return np.hstack(parallel_map(function, blocks(slice(0, size), length)))


def combine(basis: Basis, x: FloatArray, coef: FloatArray) -> FloatArray:
    cells = 4 if isinstance(basis.plain, Spline) else coef.size + 1
    return _in_blocks(lambda at: basis.combine(x[at], coef), len(x), BLOCK_CELLS // cells)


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
