"""From a solved system to the fit of one target."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.factoring import triangle
from priorfit.regression.gaussian.beliefs import BeliefPosterior, BeliefProblem, Beliefs
from priorfit.regression.gaussian.evidence import (
    integrate_alpha,
    log_alpha_prior,
    log_noise_evidence,
)
from priorfit.regression.gaussian.fit import GaussianFit
from priorfit.regression.gaussian.search import maximize
from priorfit.regression.gaussian.system import RidgeSystem, Solution
from priorfit.regression.model import Columns


@dataclass(frozen=True, eq=False)
class FitBuilder:
    system: RidgeSystem
    columns: Columns
    noise_sd: float | None

    def flat(self, solution: Solution, target: int, **ridge_fields: Any) -> GaussianFit:
        system, summary, size = self.system, self.system.summary, self.columns.size
        coef, noise_sd = solution.coef[:, 0], self.noise_sd
        if noise_sd is None:
            noise_sd = (
                math.sqrt(solution.penalized_rss / system.dof) if system.dof > 0 else math.nan
            )
        return GaussianFit(
            coef=coef,
            intercept=float(system.center[size + target] - system.center[:size] @ coef),
            names=self.columns.given_names,
            noise_sd=float(noise_sd),
            covariance=solution.covariance,
            center=system.center[:size],
            center_variance=system.fit_intercept / summary.weight,
            dof=system.dof if self.noise_sd is None else math.inf,
            n_rows=summary.n_rows,
            count=summary.count,
            rss=float(np.vdot(solution.residuals, solution.residuals)),
            total_squares=float(system.lengths[size + target] ** 2),
            free=system.free,
            constant=self._constant,
            dependence=system.dependence,
            **ridge_fields,
        )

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

    def believing(self, beliefs: Beliefs, target: int, alpha: float | None) -> GaussianFit:
        """The fit under ``priors=``. Where ``alpha`` is None the evidence chooses it."""
        system, held = self.system, len(beliefs.columns)
        regressed, rounding = [*range(held), held + target], system.rounding_rss[target]
        rule, integrated = "given", None
        if alpha is None:
            rule, (alpha, integrated) = (
                "evidence",
                self._alpha_with_beliefs(beliefs, regressed, rounding),
            )
        joint = system.solve(alpha, regressed)
        problem = BeliefProblem(np.vstack([joint.residuals, joint.shrunk_coef]), beliefs, rounding)
        if self.noise_sd is None and system.dof <= np.linalg.matrix_rank(problem.slopes):
            raise InputError(
                f"The {held:,} columns with priors can fit all the rows exactly, so the noise has "
                "no proper posterior. Give noise_sd."
            )
        noise_sds, probabilities, log_evidence = problem.noise_nodes(system.dof, self.noise_sd)
        means, variances = problem.given_noise(noise_sds)
        average = means @ probabilities
        # Every part of the solution is linear in the believed coefficients.
        combination = np.append(-(beliefs.mean + problem.axes @ average), 1.0)[:, None]
        response = joint.coef.copy()
        response[beliefs.columns, np.arange(held)] = -1.0
        solution = replace(
            joint,
            coef=response @ combination,
            residuals=joint.residuals @ combination,
            shrunk_coef=joint.shrunk_coef @ combination,
        )
        posterior = BeliefPosterior(
            probabilities,
            noise_sds,
            -response[:, :held] @ problem.axes,
            means - average[:, None],
            variances,
            beliefs.columns,
            beliefs.mean,
            np.linalg.norm(beliefs.root, axis=1),
            *problem.data_alone(system.dof, self.noise_sd),
        )
        log_evidence += system.log_constant - joint.log_det / 2
        return replace(
            self.ridge(solution, target, alpha, rule),
            noise_sd=float((probabilities @ noise_sds**-2) ** -0.5),
            log_evidence=log_evidence,
            integrated_log_evidence=log_evidence if integrated is None else integrated,
            beliefs=posterior,
        )

    def _alpha_with_beliefs(
        self, beliefs: Beliefs, regressed: list[int], rounding: float
    ) -> tuple[float, float | None]:
        """The most probable alpha, and the log evidence with alpha integrated out."""
        system, squares = self.system, self.system.spectrum.values**2
        typical = system.typical_alpha
        if not squares.size:
            return typical, None
        along, outside = (each[:, regressed] for each in system.projections)
        outside = triangle(outside)

        def log_evidence(alpha: float) -> float:
            kept = np.sqrt(alpha / (squares + alpha))[:, None] * along
            problem = BeliefProblem(np.vstack([outside, kept]), beliefs, rounding)
            log_det = np.log1p(squares / alpha).sum()
            return problem.noise_nodes(system.dof, self.noise_sd)[2] - log_det / 2

        def log_posterior(alphas: FloatArray) -> FloatArray:
            return np.array([log_evidence(each) for each in alphas[0]]) + log_alpha_prior(
                alphas, typical
            )

        # As in `Evidence.best_alpha`, with the largest coefficients that the beliefs can leave.
        flat = BeliefProblem(outside, beliefs, rounding)
        means = flat.given_noise(np.sqrt([flat.rss / max(system.dof, 1.0)]))[0][:, 0]
        sizes = np.abs(beliefs.mean) + np.abs(flat.axes) @ (np.abs(means) + 1)
        signal = (np.abs(along) @ np.append(sizes, 1.0)) ** 2 @ (1 / squares)
        variance = flat.rss / system.dof if self.noise_sd is None else self.noise_sd**2
        low = min(typical / 4, variance / (2 * signal + 1e-300))
        best = maximize(log_posterior, low, 4 * (squares.sum() + typical), typical)
        integrated = integrate_alpha(log_posterior, best, len(squares))
        return float(best[0]), float(integrated[0] + system.log_constant)
