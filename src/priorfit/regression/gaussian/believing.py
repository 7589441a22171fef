"""The fit of one target under ``priors=``, whose columns the system holds as further targets."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.threads import blocks
from priorfit._base.types import FloatArray
from priorfit.regression.factoring import triangle
from priorfit.regression.gaussian.beliefs import BeliefPosterior, BeliefProblem, Beliefs
from priorfit.regression.gaussian.builder import FitBuilder
from priorfit.regression.gaussian.evidence import integrate_alpha, log_alpha_prior
from priorfit.regression.gaussian.fit import GaussianFit
from priorfit.regression.gaussian.search import maximize
from priorfit.regression.gaussian.solution import solve
from priorfit.regression.rows import LARGEST_MAGNITUDE

# Bounds the memory of the problems that are solved at once, each at its own alpha.
STACKED_CELLS = 500_000
# A belief may allow effects of up to this many times the spread of the response.
WIDEST = 1e50


@dataclass(frozen=True, eq=False)
class BeliefFitter(FitBuilder):
    beliefs: Beliefs
    target: int

    def __post_init__(self) -> None:
        """Refuse a belief so far from the data's scale that its squares would leave float64."""
        columns, mean, root = self.beliefs
        lengths, sd = self.system.lengths, np.abs(root).max(axis=1)
        response = lengths[self.columns.size + self.target] or 1.0
        with np.errstate(all="ignore"):
            size = np.maximum(np.abs(mean), sd)
            effect = size * lengths[columns]
            is_vast = (np.maximum(size, effect) > LARGEST_MAGNITUDE) | (effect > WIDEST * response)
        if (refused := is_vast | (sd < 1 / LARGEST_MAGNITUDE)).any():
            at = refused.argmax()
            raise InputError(
                f"The prior for {self.columns.names[columns[at]]!r} has a mean of {mean[at]:g} and "
                f"an sd of {sd[at]:g}, which are too far from the scale of the data to compute "
                "with. For a flat prior, give the column a penalty_factor of 0."
            )

    def fit_by_evidence(self) -> GaussianFit:
        if not self.system.spectrum.values.size:
            return self.fit_at(self.system.typical_alpha, "evidence")
        alpha, integrated = self._best_alpha()
        return replace(self.fit_at(alpha, "evidence"), integrated_log_evidence=integrated)

    def fit_at(self, alpha: float, rule: str = "given") -> GaussianFit:
        system, beliefs, held = self.system, self.beliefs, len(self.beliefs.columns)
        joint = solve(system, alpha, self._regressed)
        problem = self._problem(np.vstack([joint.residuals, joint.shrunk_coef]))
        self._require_proper_noise(problem)
        noise_sds, probabilities, (log_evidence,) = problem.noise(system.dof, self.noise_sd)
        log_evidence = (log_evidence + system.log_constant - joint.log_det / 2).item()
        means, variances = problem.given_noise(noise_sds)
        average = means @ probabilities

        # Every part of the solution is linear in the believed coefficients.
        combination = np.append(-(beliefs.mean + problem.axes @ average), 1.0)[:, None]
        response = joint.coef.copy()
        response[beliefs.columns, np.arange(held)] = -1.0
        solution = joint._replace(
            coef=response @ combination,
            residuals=joint.residuals @ combination,
            shrunk_coef=joint.shrunk_coef @ combination,
        )
        data_mean, data_sd = problem.data_alone(system.dof, self.noise_sd, self._rounding)
        posterior = BeliefPosterior(
            probabilities=probabilities,
            noise_sds=noise_sds,
            directions=-response[:, :held] @ problem.axes,
            shifts=means - average[:, None],
            variances=variances,
            columns=beliefs.columns,
            prior_mean=beliefs.mean,
            prior_sd=np.linalg.norm(beliefs.root, axis=1),
            data_mean=data_mean,
            data_sd=data_sd,
        )
        return replace(
            self.ridge(solution, [self.target], [alpha], rule)[0],
            noise_sd=float((probabilities @ noise_sds**-2) ** -0.5),
            log_evidence=log_evidence,
            integrated_log_evidence=log_evidence,
            beliefs=posterior,
        )

    @property
    def _regressed(self) -> list[int]:
        """Where the believed columns and this y lie among the system's targets."""
        held = len(self.beliefs.columns)
        return [*range(held), held + self.target]

    @property
    def _rounding(self) -> FloatArray:
        return self.system.rounding[self.beliefs.columns]

    def _problem(self, residuals: FloatArray) -> BeliefProblem:
        rounding_rss = self.system.rounding_rss[self.target]
        return BeliefProblem(residuals, self.beliefs, rounding_rss)

    def _require_proper_noise(self, problem: BeliefProblem) -> None:
        if self.noise_sd is None and self.system.dof <= problem.rank(self._rounding):
            raise InputError(
                f"The {len(self.beliefs.columns):,} columns with priors can fit all the rows "
                "exactly, so the noise has no proper posterior. Give noise_sd."
            )

    def _best_alpha(self) -> tuple[float, float]:
        """The most probable alpha, and the log evidence with alpha integrated out."""
        system, squares = self.system, self.system.spectrum.values**2
        along, outside = (each[:, self._regressed] for each in system.projections)
        outside, typical = triangle(outside), system.typical_alpha

        def log_evidences(alphas: FloatArray, dof: float) -> FloatArray:
            damped = np.sqrt(alphas[:, None] / (squares + alphas[:, None]))[..., None] * along
            beside = np.broadcast_to(outside, (len(alphas), *outside.shape))
            problem = self._problem(np.concatenate([beside, damped], axis=1))
            log_dets = np.log1p(squares / alphas[:, None]).sum(axis=1)
            return problem.noise(dof, self.noise_sd).log_evidences - log_dets / 2

        def log_posterior(
            alphas: FloatArray, dof: float = system.dof, typical: float = typical
        ) -> FloatArray:
            length = 1 + STACKED_CELLS // (along.shape[1] * (sum(along.shape) + 200))
            spans = blocks(slice(0, alphas.size), length)
            evidences = np.concatenate([log_evidences(alphas[0, span], dof) for span in spans])
            return evidences + log_alpha_prior(alphas, typical)

        flat = self._problem(outside)
        rank = len(squares) + flat.rank(self._rounding)
        low, high = min(typical / 4, self._least_alpha(flat, along)), 4 * (squares.sum() + typical)
        chosen = best = maximize(log_posterior, low, high, typical)
        if self.noise_sd is None and system.exact_by_copies(flat.rss, rank)[self.target]:
            typical *= system.copies(rank)
            distinct = partial(log_posterior, dof=rank, typical=typical)
            chosen = maximize(distinct, low, high + 4 * typical, typical)
        integrated = integrate_alpha(log_posterior, best, len(squares))
        return float(chosen[0]), float(integrated[0] + system.log_constant)

    def _least_alpha(self, flat: BeliefProblem, along: FloatArray) -> float:
        """As in ``Evidence.best_alpha``, with the largest coefficients that the beliefs leave."""
        dof = self.system.dof
        means = flat.given_noise(np.sqrt([flat.rss / max(dof, 1.0)]))[0][:, 0]
        sizes = np.abs(self.beliefs.mean) + np.abs(flat.axes) @ (np.abs(means) + 1)
        signal = (np.abs(along) @ np.append(sizes, 1.0)) ** 2 @ self.system.spectrum.values**-2
        variance = flat.rss / dof if self.noise_sd is None else self.noise_sd**2
        return variance / (2 * signal + 1e-300)
