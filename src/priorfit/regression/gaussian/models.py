"""Least squares and ridge: their options, and the steps from a summary to a fit."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import check_choice, check_flag, check_number
from priorfit._base.errors import InputError
from priorfit._base.threads import serial_blas
from priorfit._base.types import FloatArray
from priorfit.regression.gaussian.beliefs import Beliefs, check_priors, resolve_beliefs
from priorfit.regression.gaussian.believing import BeliefFitter
from priorfit.regression.gaussian.builder import FitBuilder
from priorfit.regression.gaussian.fit import GaussianFit, no_noise_error
from priorfit.regression.gaussian.leave_one_out import LeaveOneOut
from priorfit.regression.gaussian.refinement import needs_refining, refine
from priorfit.regression.gaussian.solution import by_spectrum, solve
from priorfit.regression.gaussian.system import NO_COLUMNS, RidgeSystem
from priorfit.regression.model import Columns, Model
from priorfit.regression.row_summary import RowSummary, add_summaries, summarize
from priorfit.regression.rows import Rows, check_magnitude

LEAST_ALPHA = 1e-250


def blas_threads_for(summary: RowSummary) -> AbstractContextManager[None]:
    """Waking BLAS's threads for a middling problem costs more than they give back."""
    n_rows, n_columns = summary.factor.shape
    return serial_blas() if 1e4 < n_rows**2 * n_columns < 2e8 else nullcontext()


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianModel(Model):
    noise_sd: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise_sd is not None:
            noise_sd = check_number(self.noise_sd, "noise_sd")
            check_magnitude(np.float64(noise_sd), "noise_sd")
            # A float32 would pull the arithmetic down to its own precision.
            object.__setattr__(self, "noise_sd", noise_sd)

    def fit_rows(self, rows: Rows, columns: Columns) -> list[GaussianFit]:
        return self.fit_summary(summarize(rows), columns, rows)

    def fit_summaries(self, summaries: Sequence[RowSummary], columns: Columns) -> list[GaussianFit]:
        return self.fit_summary(add_summaries(summaries), columns)

    def fit_summary(
        self, summary: RowSummary, columns: Columns, rows: Rows | None = None
    ) -> list[GaussianFit]:
        """``rows``, where they are at hand, are all those behind the summary."""
        with blas_threads_for(summary):
            return self._fit(summary, columns, rows)

    @abstractmethod
    def _fit(
        self, summary: RowSummary, columns: Columns, rows: Rows | None
    ) -> list[GaussianFit]: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquaresModel(GaussianModel):
    name: ClassVar[str] = "least-squares"

    @property
    def shrinks(self) -> bool:
        return False

    def _fit(self, summary: RowSummary, columns: Columns, rows: Rows | None) -> list[GaussianFit]:
        flat = np.full(columns.size, np.inf)
        system = RidgeSystem(summary, flat, fit_intercept=self.fit_intercept)
        solution, builder = solve(system, 0.0), FitBuilder(system, columns, self.noise_sd)
        targets = range(summary.n_targets)
        if rows is None or not needs_refining(system, solution):
            return builder.flat(solution, targets)
        refined = [refine(system, rows, solution, at) for at in targets]
        return [
            replace(builder.flat(own, [at])[0], intercept=intercept)
            for at, (own, intercept) in enumerate(refined)
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class RidgeModel(GaussianModel):
    name: ClassVar[str] = "ridge"
    alpha: float | str = "evidence"
    standardize: bool = True
    penalty_factor: ArrayLike | None = None
    priors: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag(self.standardize, "standardize")
        if isinstance(self.alpha, str):
            check_choice(self.alpha, "alpha, where not a number,", ("evidence", "loo"))
        else:
            object.__setattr__(self, "alpha", check_number(self.alpha, "alpha", allow_zero=True))
            if 0 < self.alpha < LEAST_ALPHA:
                raise InputError(
                    f"alpha is {self.alpha:g}, too small to divide by. Give 0 for none."
                )
        check_priors(self.priors)
        if self.priors and self.alpha == "loo":
            raise InputError("alpha='loo' cannot go with priors. Use 'evidence' or a number.")

    @property
    def shrinks(self) -> bool:
        return self.alpha != 0

    def needs_rows(self, n_rows: int, n_columns: int) -> str | None:
        return "alpha='loo' needs every row to choose alpha" if self.alpha == "loo" else None

    def reach(self, spread: FloatArray, columns: Columns) -> FloatArray:
        """Each coefficient's prior sd in units of ``noise_sd / √alpha``; infinite if it is free."""
        stiffness = columns.scales(spread, standardize=self.standardize)
        if self.penalty_factor is not None or not self.shrinks:
            stiffness *= np.sqrt(columns.penalty_factors(self.penalty_factor)) * self.shrinks
        with np.errstate(divide="ignore"):
            return 1 / stiffness

    def system(
        self, summary: RowSummary, columns: Columns, beliefs: Beliefs | None = None
    ) -> RidgeSystem:
        reach = self.reach(summary.spread(fit_intercept=self.fit_intercept), columns)
        held = NO_COLUMNS if beliefs is None else beliefs.columns
        return RidgeSystem(summary, reach, fit_intercept=self.fit_intercept, held=held)

    def _fit(self, summary: RowSummary, columns: Columns, rows: Rows | None) -> list[GaussianFit]:
        beliefs = resolve_beliefs(self.priors, columns) if self.priors else None
        system = self.system(summary, columns, beliefs)
        builder, targets = FitBuilder(system, columns, self.noise_sd), range(summary.n_targets)
        lacks_noise = self.noise_sd is None and system.dof <= 0
        if lacks_noise and (beliefs or (self.alpha == "evidence" and system.spectrum.values.size)):
            raise no_noise_error(summary.n_rows, summary.count)
        if beliefs is not None:
            fitters = [BeliefFitter(system, columns, self.noise_sd, beliefs, at) for at in targets]
            if isinstance(self.alpha, str):
                return [fitter.fit_by_evidence() for fitter in fitters]
            return [fitter.fit_at(self.alpha) for fitter in fitters]
        if not isinstance(self.alpha, str):
            return builder.ridge(solve(system, self.alpha), targets, [self.alpha])
        alphas, integrated = self._choose_alphas(system, rows)
        solution = by_spectrum(system, alphas) if system.shrunk.positions.size else solve(system, 0)
        return builder.ridge(solution, targets, alphas.tolist(), self.alpha, integrated)

    def _choose_alphas(
        self, system: RidgeSystem, rows: Rows | None
    ) -> tuple[FloatArray, FloatArray]:
        """Each target's alpha, and its log evidence with alpha integrated out."""
        alphas = np.full(system.summary.n_targets, system.typical_alpha)
        integrated = np.full_like(alphas, np.nan)
        if system.dof > 0 or self.noise_sd is not None:
            evidence = system.evidence(self.noise_sd)
            alphas = evidence.best_alpha()
            integrated = evidence.integrated(alphas)
            rank = len(system.spectrum.values)
            copied = system.exact_by_copies(evidence.rss, rank)
            if self.noise_sd is None and copied.any():
                typical = evidence.typical_alpha * system.copies(rank)
                distinct = replace(evidence, dof=rank, typical_alpha=typical)
                alphas = np.where(copied, distinct.best_alpha(), alphas)
        if self.alpha == "loo":
            if rows is None:
                raise InputError(
                    "alpha='loo' needs every row at once, so it cannot go on from an earlier fit. "
                    "Use alpha='evidence' or a number, or fit all the rows afresh."
                )
            alphas = LeaveOneOut(system, rows).best_alpha()
        return alphas, integrated
