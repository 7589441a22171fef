"""A fitted least-squares or ridge model, and every question that its posterior answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from priorfit import conjugate
from priorfit._base.errors import InputError
from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.fit_summary import FitSummary
from priorfit.regression.gaussian.beliefs import BeliefPosterior
from priorfit.regression.gaussian.covariance import Covariance, Dependence
from priorfit.regression.gaussian.description import describe
from priorfit.regression.gaussian.noise_mixture import NoiseMixture
from priorfit.regression.gaussian.posterior import GaussianPosterior
from priorfit.regression.model import Interval, UncertainFit
from priorfit.regression.prediction import map_row_blocks
from priorfit.regression.row_blocks import is_thin

if TYPE_CHECKING:
    from priorfit.conjugate import Distribution


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianFit(UncertainFit):
    """Given the noise sd σ, the coefficients are normal with covariance ``σ² covariance``.

    The fitted value at ``center`` is independent of them, with variance ``σ² center_variance``.
    ``noise_sd`` is NaN where the data leave no degrees of freedom to estimate it.
    """

    covariance: Covariance
    center: FloatArray
    center_variance: float  # zero without an intercept
    dof: float  # infinite where the noise is known
    n_rows: int
    count: float
    rss: float
    total_squares: float
    free: IntArray  # the columns under a flat prior
    constant: IntArray  # the standardised columns that never vary
    dependence: Dependence | None
    # The rest is ridge's alone.
    alpha: float | None = None
    alpha_rule: str | None = None  # "evidence", "loo" or "given"
    prior_scale: FloatArray | None = None  # each coefficient's prior sd over σ
    log_evidence: float | None = None
    integrated_log_evidence: float | None = None  # a learned alpha integrated out
    beliefs: BeliefPosterior | None = None

    def require_noise(self) -> float:
        """The noise sd, or an error where there is none."""
        if np.isnan(self.noise_sd):
            raise no_noise_error(self.n_rows, self.count)
        return self.noise_sd

    @property
    def posterior(self) -> GaussianPosterior:
        return GaussianPosterior(self)

    @property
    def undetermined(self) -> IntArray:
        """The columns whose coefficients the data and a flat prior leave open."""
        if self.dependence is None:
            return self.free[:0]
        return np.sort(self.dependence.columns)

    def distribution(self, loc: FloatArray, spreads: FloatArray) -> "Distribution":
        """The posterior of linear functions with estimates ``loc`` and these ``spreads``."""
        noise_sd, beliefs, unit_variance = self.require_noise(), self.beliefs, spreads[..., 0]
        if beliefs is None:
            bounded = np.isfinite(unit_variance)
            scale = np.where(bounded, noise_sd, 1.0) * np.sqrt(unit_variance)
            return conjugate.StudentT(self.dof, loc, scale)
        along = spreads[..., 1:]
        means = loc[..., None] + along @ beliefs.shifts
        sds = np.sqrt(spreads[..., :1] * beliefs.noise_sds**2 + along**2 @ beliefs.variances)
        return NoiseMixture(means, sds, beliefs.probabilities)

    def spreads(self, weights: FloatArray, on_intercept: float) -> FloatArray:
        """For each row of weights, its variance over σ², then its parts along the beliefs."""
        centred = weights - on_intercept * self.center
        variance = self.covariance.quadratic(centred) + on_intercept**2 * self.center_variance
        if self.dependence is not None:
            variance[self.dependence.undetermined(centred, are_rows=bool(on_intercept))] = np.inf
        if self.beliefs is None:
            return variance[:, None]
        return np.column_stack([variance, centred @ self.beliefs.directions])

    def coef_distribution(self) -> "Distribution":
        variance = self.covariance.diagonal()
        variance[self.undetermined] = np.inf
        along = [] if self.beliefs is None else [self.beliefs.directions]
        return self.distribution(self.coef, np.column_stack([variance, *along]))

    def intercept_distribution(self) -> "Distribution":
        spreads = self.spreads(np.zeros((1, self.coef.size)), 1.0)[0]
        return self.distribution(np.array(self.intercept), spreads)

    def _sparse_spreads(self, X: Matrix) -> FloatArray | None:
        """The rows' spreads, centred after the product where that keeps the digits."""
        covariance = self.covariance
        if covariance.dual or self.dependence or self.beliefs:
            return None
        root = np.multiply(covariance.root, np.sqrt(covariance.variances), order="C")
        cancelled = (np.abs(self.center) @ np.abs(root)).max(initial=0.0)
        if cancelled > 1e3 * self.center_variance**0.5:  # three digits of the least possible sd
            return None
        shift = self.center @ root

        def of_block(block: Matrix) -> FloatArray:
            along = block @ root
            along -= shift
            return np.vecdot(along, along)[:, None] + self.center_variance

        return map_row_blocks(of_block, X, keep_sparse=True)

    def _ask_predictive(
        self,
        question: Callable[["Distribution"], Any],
        loc: FloatArray,
        X: Matrix,
        row_sd: FloatArray | float,
    ) -> FloatArray:
        """Answers along the last axis, a block of rows at a time, since mixtures are bulky."""
        spreads = self._sparse_spreads(X) if is_thin(X) else None
        if spreads is None:
            spreads = map_row_blocks(lambda block: self.spreads(block, 1.0), X)
        spreads[:, 0] += row_sd**2
        spans = list(blocks(slice(0, len(loc)), 4096 if self.beliefs else 65_536)) or [slice(0)]
        answers = parallel_map(lambda at: question(self.distribution(loc[at], spreads[at])), spans)
        return np.concatenate(answers, axis=-1)

    def standard_error(self, distribution: "Distribution") -> FloatArray:
        """A Student-t's scale, or the sd of the mixture that beliefs give."""
        if isinstance(distribution, conjugate.StudentT):
            return np.asarray(distribution.scale)[()]
        return distribution.sd()

    def coef_interval(self, level: float = 0.95) -> Interval:
        return self.coef_distribution().interval(level)

    def predict_interval(
        self, X: Matrix, level: float = 0.95, row_sd: FloatArray | float = 1.0
    ) -> Interval:
        low, high = self._ask_predictive(
            lambda each: each.interval(level), self.predict(X), X, row_sd
        )
        return low, high

    def predict_sd(self, X: Matrix, row_sd: FloatArray | float = 1.0) -> FloatArray:
        return self._ask_predictive(lambda each: each.sd(), np.zeros(X.shape[0]), X, row_sd)

    def unseen_sd(self, level: float, penalty_factor: float = 1.0) -> float:
        penalty = (self.alpha or 0.0) * penalty_factor
        return penalty**-0.5 if penalty else np.inf

    def summary(self, level: float = 0.95) -> FitSummary:
        return describe(self, level)


def no_noise_error(n_rows: int, count: float) -> InputError:
    if count < n_rows:
        return InputError(
            f"sample_weight counts observations, and its sum of {count:.6g} leaves no degrees of "
            "freedom to estimate the noise. If the weights are precisions, pass "
            "row_sd=weights ** -0.5 instead."
        )
    return InputError(
        f"The columns under a flat prior fit all {n_rows:,} sample(s) exactly, which leaves no "
        "degrees of freedom to estimate the noise. Shrink them with ridge, or give known errors "
        "with noise_sd and row_sd."
    )
