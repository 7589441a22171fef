"""From a solved system to the fit of one target."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorfit._base.types import IntArray
from priorfit.regression.gaussian.evidence import log_noise_evidence
from priorfit.regression.gaussian.fit import GaussianFit
from priorfit.regression.gaussian.solution import Solution
from priorfit.regression.gaussian.system import RidgeSystem
from priorfit.regression.model import Columns


@dataclass(frozen=True, eq=False)
class FitBuilder:
    system: RidgeSystem
    columns: Columns
    noise_sd: float | None

    def flat(self, solution: Solution, target: int, **ridge_fields: Any) -> GaussianFit:
        """The fit of least squares, to which ``ridge`` adds its own fields."""
        system, summary, size = self.system, self.system.summary, self.columns.size
        coef = solution.coef[:, 0]
        return GaussianFit(
            coef=coef,
            intercept=float(system.center[size + target] - system.center[:size] @ coef),
            names=self.columns.given_names,
            noise_sd=self.noise_sd or self._estimate_noise(solution),
            covariance=solution.covariance,
            center=system.center[:size],
            center_variance=system.fit_intercept / summary.weight,
            dof=system.dof if self.noise_sd is None else math.inf,
            n_rows=summary.n_rows,
            count=summary.count,
            rss=solution.rss,
            total_squares=float(system.lengths[size + target] ** 2),
            free=system.free.positions,
            constant=self._constant,
            dependence=system.free.dependence,
            **ridge_fields,
        )

    def _estimate_noise(self, solution: Solution) -> float:
        dof = self.system.dof
        return math.sqrt(solution.penalized_rss / dof) if dof > 0 else math.nan

    @cached_property
    def _constant(self) -> IntArray:
        shrunk, unscaled = self.system.shrunk, self.columns.unscaled
        constant = shrunk.positions[shrunk.squares == 0]
        return constant if unscaled is None else constant[~unscaled[constant]]

    def ridge(
        self,
        solution: Solution,
        target: int,
        alpha: float,
        rule: str = "given",
        integrated: float | None = None,
    ) -> GaussianFit:
        """``integrated`` is the log evidence with a learned alpha integrated out."""
        system = self.system
        squares = np.maximum(solution.penalized_rss, system.rounding_rss[target])
        residual_part = log_noise_evidence(squares, system.dof, self.noise_sd)
        log_evidence = float(residual_part - solution.log_det / 2 + system.log_constant)
        return self.flat(
            solution,
            target,
            alpha=float(alpha),
            alpha_rule=rule,
            prior_scale=system.reach / math.sqrt(alpha or 1.0),
            log_evidence=log_evidence,
            integrated_log_evidence=log_evidence if integrated is None else integrated,
        )
