"""From a solved system to the fit of each target."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.gaussian.evidence import log_noise_evidence
from priorfit.regression.gaussian.fit import GaussianFit
from priorfit.regression.gaussian.solution import Solution
from priorfit.regression.gaussian.system import RidgeSystem
from priorfit.regression.model import Columns
from priorfit.regression.row_blocks import column_squares


@dataclass(frozen=True, eq=False)
class FitBuilder:
    system: RidgeSystem
    columns: Columns
    noise_sd: float | None

    def flat(
        self,
        solution: Solution,
        targets: Sequence[int],
        further: Callable[[int], dict[str, Any]] | None = None,
    ) -> list[GaussianFit]:
        """The fits of least squares. ``further`` gives the fields that ridge adds to each."""
        system, summary, size = self.system, self.system.summary, self.columns.size
        center, coefs, places = system.center[:size], solution.coef.T, np.add(size, targets)
        rss = column_squares(solution.residuals)
        noise_sds = np.full_like(rss, self.noise_sd or math.nan)
        if self.noise_sd is None and system.dof > 0:
            noise_sds = np.sqrt((rss + column_squares(solution.shrunk_coef)) / system.dof)
        build = partial(
            GaussianFit,
            names=self.columns.given_names,
            center=center,
            center_variance=system.fit_intercept / summary.weight,
            dof=system.dof if self.noise_sd is None else math.inf,
            n_rows=summary.n_rows,
            count=summary.count,
            free=system.free.positions,
            constant=self._constant(),
            dependence=system.free.dependence,
        )
        intercepts, totals = system.center[places] - coefs @ center, system.lengths[places] ** 2
        covariances = solution.covariances  # one for each target, or one that they share
        return [
            build(
                coef=coefs[at],
                intercept=intercepts.item(at),
                noise_sd=noise_sds.item(at),
                rss=rss.item(at),
                total_squares=totals.item(at),
                covariance=covariances[at % len(covariances)],
                **(further(at) if further else {}),
            )
            for at in range(len(targets))
        ]

    def _constant(self) -> IntArray:
        shrunk, unscaled = self.system.shrunk, self.columns.unscaled
        constant = shrunk.positions[shrunk.squares == 0]
        return constant if unscaled is None else constant[~unscaled[constant]]

    def ridge(
        self,
        solution: Solution,
        targets: Sequence[int],
        alphas: Sequence[float],
        rule: str = "given",
        integrated: FloatArray | None = None,
    ) -> list[GaussianFit]:
        """``integrated`` holds the log evidences with a learned alpha integrated out."""
        system = self.system
        squares = column_squares(solution.residuals) + column_squares(solution.shrunk_coef)
        squares = np.maximum(squares, system.rounding_rss.take(targets))
        residual_part = log_noise_evidence(squares, system.dof, self.noise_sd)
        evidences = residual_part - solution.log_det / 2 + system.log_constant
        overall = evidences if integrated is None else integrated
        prior_scales = [system.reach / math.sqrt(alpha or 1.0) for alpha in alphas]
        return self.flat(
            solution,
            targets,
            lambda at: {
                "alpha": alphas[at % len(alphas)],
                "alpha_rule": rule,
                "prior_scale": prior_scales[at % len(alphas)],
                "log_evidence": evidences.item(at),
                "integrated_log_evidence": overall.item(at),
            },
        )
