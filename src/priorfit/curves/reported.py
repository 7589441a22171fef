"""A fit seen through a linear map, such as from Legendre terms to powers of x."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, Matrix, Seed
from priorfit.regression.fit_summary import INTERCEPT, FitSummary
from priorfit.regression.model import Columns, LinearFit, Posterior, UncertainFit
from priorfit.regression.terms import contrast_weights, only_term

if TYPE_CHECKING:
    from priorfit.conjugate import Distribution


@dataclass(frozen=True, eq=False)
class Reported:
    """The coefficients ``matrix @ [intercept, *coef]`` of a fit. The first is the intercept.

    The square matrix is dense or sparse, and its first column is the identity's.
    """

    fit: LinearFit
    matrix: Matrix
    names: Sequence[str]
    refined: FloatArray | None = None  # that product, where it is known to more digits

    @cached_property
    def estimates(self) -> FloatArray:
        if self.refined is not None:
            return self.refined
        return self.matrix @ np.append(self.fit.intercept, self.fit.coef)

    @property
    def intercept(self) -> float:
        return float(self.estimates[0])

    @property
    def coef(self) -> FloatArray:
        return self.estimates[1:]

    @property
    def posterior(self) -> "ReportedPosterior":
        if not isinstance(self.fit, UncertainFit):
            raise InputError(
                "The lasso gives a mode and no posterior. Use model='bayesian-lasso' or 'ridge'."
            )
        return ReportedPosterior(self.fit.posterior, sparse.csr_array(self.matrix), self)

    def summary(self, level: float = 0.95) -> FitSummary:
        """The fit's own summary, with the rows that the map changes worked out anew."""
        fitted, terms = self.fit.summary(level), [INTERCEPT, *self.names]
        skipped = len(terms) - len(fitted.terms)  # a fit without an intercept has no row for one
        table = {key: np.array(values, dtype=float) for key, values in fitted.table.items()}
        changes = sparse.csr_array(self.matrix) - sparse.eye_array(len(terms))
        for row in np.flatnonzero(abs(changes).sum(axis=1)[skipped:]).tolist():
            cells = {"estimate": self.estimates[row + skipped]}
            if "low" in table:
                term = row + skipped - 1 if row + skipped else INTERCEPT
                cells |= _uncertainty(self.posterior.marginal(term), level)
            for key, values in table.items():
                values[row] = cells.get(key, np.nan)
        table = {key: values for key, values in table.items() if not np.isnan(values).all()}
        return replace(fitted, terms=terms[skipped:], table=table)


def _uncertainty(marginal: "Distribution", level: float) -> dict[str, Any]:
    low, high = marginal.interval(level)
    spread = marginal.scale if hasattr(marginal, "scale") else marginal.sd()
    positive = marginal.prob_above(0.0) if np.isfinite(spread) else np.nan
    cells = {"median": marginal.median(), "low": low, "high": high, "prob_positive": positive}
    return cells | {"se": spread, "sd": spread}


@dataclass(frozen=True, eq=False, repr=False)
class ReportedPosterior:
    """The joint posterior of the reported coefficients. ``marginal`` also knows the intercept."""

    _fitted: Posterior
    _matrix: Matrix
    _reported: Reported

    def __repr__(self) -> str:
        return repr(self._fitted)

    @property
    def _columns(self) -> Columns:
        return Columns(len(self._reported.names), self._reported.names)

    def mean(self) -> FloatArray:
        return self._reported.coef.copy()

    def cov(self) -> FloatArray:
        slopes = self._matrix[1:, 1:]
        return slopes @ (slopes @ self._fitted.cov()).T

    def sample(self, size: int, *, rng: Seed = None) -> FloatArray:
        return self._fitted.sample(size, rng=rng) @ self._matrix[1:, 1:].T

    def marginal(self, term: int | str) -> "Distribution":
        return self.contrast(only_term(term, self._columns))

    def contrast(self, weights: ArrayLike | Mapping[Any, float]) -> "Distribution":
        vector, on_intercept = contrast_weights(weights, self._columns)
        fitted = np.append(on_intercept, vector) @ self._matrix
        by_term: dict[Any, float] = {int(at): fitted[1 + at] for at in np.flatnonzero(fitted[1:])}
        return self._fitted.contrast(by_term | ({INTERCEPT: on_intercept} if on_intercept else {}))
