"""The Bayesian lasso and the horseshoe, as models of a row summary."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import check_flag, check_integer, check_number, require
from priorfit._base.errors import ConvergenceWarning, InputError
from priorfit._base.progress import track
from priorfit._base.threads import serial_blas
from priorfit._base.types import FloatArray
from priorfit.regression.model import Columns, LinearFit, Model
from priorfit.regression.row_summary import RowSummary, add_summaries
from priorfit.regression.rows import Rows
from priorfit.regression.sampling.chains import Chains
from priorfit.regression.sampling.copies import count_distinct_rows
from priorfit.regression.sampling.description import convergence_problem
from priorfit.regression.sampling.fit import SampledFit
from priorfit.regression.sampling.memory import check_memory
from priorfit.regression.sampling.moves.state import Prior
from priorfit.regression.sampling.problem import is_wide, make_problem
from priorfit.regression.sampling.running import run_chains, usual_draws
from priorfit.regression.sampling.sparse_rows import sweep_rows

MOST_CHAINS = 1000
# A learned rate's square has an exponential prior with this mean.
MEAN_SQUARED_RATE = 1000.0
# Options within this factor of 1 keep the prior variances well inside float64.
RANGE = 1e50


def _check_range(values: ArrayLike, name: str) -> None:
    given = np.asarray(values)
    within = (given >= 1 / RANGE) & (given <= RANGE)
    require(within, given, name, f"from {1 / RANGE:g} to {RANGE:g}")


@dataclass(frozen=True, eq=False, kw_only=True)
class SampledModel(Model):
    """The options that both priors take. The estimators describe them."""

    standardize: bool = True
    penalty_factor: ArrayLike | None = None
    draws: int | None = None
    chains: int = 4
    max_sweeps: int | None = None
    random_state: int | None = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag(self.standardize, "standardize")
        # Kept as Python's integers, since NumPy's would overflow in the counts of sweeps.
        chains = check_integer(self.chains, "chains", least=1, most=MOST_CHAINS)
        object.__setattr__(self, "chains", chains)
        for option, least in (("draws", 4), ("max_sweeps", 1), ("random_state", 0)):
            if (value := getattr(self, option)) is not None:
                object.__setattr__(self, option, check_integer(value, option, least=least))

    @abstractmethod
    def prior(self, summary: RowSummary, n_informed: int) -> Prior:
        """The prior, given the number of penalised columns of which the data say something."""

    def fit_rows(self, rows: Rows, columns: Columns) -> Sequence[LinearFit]:
        # The summary of sparse rows can itself be too large, so this cannot wait for it.
        n_rows = len(rows.y) if rows.counts is None else int(np.count_nonzero(rows.counts))
        self._check_memory(n_rows, rows.y.shape[1], columns.penalty_factors(self.penalty_factor))
        return self.fit_summaries(self.summarize(rows), columns, rows)

    def fit_summaries(
        self, summaries: Sequence[RowSummary], columns: Columns, rows: Rows | None = None
    ) -> list[SampledFit]:
        factors = columns.penalty_factors(self.penalty_factor)
        _check_range(np.where(factors, factors, 1.0), "penalty_factor")
        with serial_blas():  # BLAS rounds differently on threads, and a seed fixes every bit
            summary = add_summaries(summaries)
            self._check_memory(summary.n_rows, summary.n_targets, factors)
            fits = [
                self._sample(summary, columns, factors, at, rows) for at in range(summary.n_targets)
            ]
        for fit in fits:
            if not fit.diagnostics.converged:
                warnings.warn(convergence_problem(fit), ConvergenceWarning, stacklevel=4)
        return fits

    def _check_memory(self, n_rows: int, n_targets: int, factors: FloatArray) -> None:
        draws = self.draws or 2 * usual_draws(self.chains, factors.size)
        side = n_rows if is_wide(n_rows, factors) else factors.size
        check_memory(self.chains, draws, factors.size, side, n_targets)

    def _sample(
        self,
        summary: RowSummary,
        columns: Columns,
        factors: FloatArray,
        target: int,
        rows: Rows | None,
    ) -> SampledFit:
        distinct = count_distinct_rows(summary, target)
        options = {"fit_intercept": self.fit_intercept, "standardize": self.standardize}
        problem = make_problem(distinct, columns, factors, target, **options)
        if rows is not None and distinct is summary:
            problem = sweep_rows(problem, rows, target)
        prior = self.prior(distinct, int(np.count_nonzero(problem.design.squares)))
        generators = np.random.Generator(np.random.SFC64(self.random_state)).spawn(self.chains)
        with track("Sampling, sweeps made") as report:
            chains = Chains(problem, prior, generators, report)
            table, diagnostics = run_chains(chains, self.draws, self.max_sweeps)
        # These posteriors are the symmetric prior, whose tails can be too heavy to average.
        coef = np.where(problem.uninformed, 0.0, table[:, :, :-3].mean(axis=(0, 1)))
        return SampledFit(
            coef=coef,
            intercept=float(table[:, :, -1].mean() - problem.center @ coef),
            names=columns.given_names,
            noise_sd=float(table[:, :, -3].mean()),
            model=self.name,
            table=table,
            center=problem.center,
            has_intercept=bool(self.fit_intercept),
            diagnostics=diagnostics,
            sweeps=chains.steps_taken,
            fixed_length=self.draws is not None,
            n_rows=summary.n_rows,
            count=summary.count,
            uninformed=np.flatnonzero(problem.uninformed),
            least_noise=problem.least_noise,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class BayesianLassoModel(SampledModel):
    name: ClassVar[str] = "bayesian-lasso"
    rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None:
            _check_range(check_number(self.rate, "rate"), "rate")

    def prior(self, summary: RowSummary, n_informed: int) -> Prior:
        if self.rate is not None:
            return Prior(horseshoe=False, learned=False, scale=1 / float(self.rate))
        # Measuring against a typical row's noise frees the answer from the units of row_sd.
        scale = (summary.count / summary.weight / MEAN_SQUARED_RATE) ** 0.5
        return Prior(horseshoe=False, learned=True, scale=scale)


@dataclass(frozen=True, eq=False, kw_only=True)
class HorseshoeModel(SampledModel):
    name: ClassVar[str] = "horseshoe"
    expected_nonzero: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.expected_nonzero is not None:
            expected = check_number(self.expected_nonzero, "expected_nonzero")
            _check_range(expected, "expected_nonzero")

    def prior(self, summary: RowSummary, n_informed: int) -> Prior:
        size = max(n_informed, 1)
        expected = float(self.expected_nonzero or min(10, size / 2))
        if expected >= size:
            raise InputError(
                f"expected_nonzero is {expected:g}, but must be less than the number of penalised "
                f"columns that vary, which is {n_informed:,}."
            )
        odds = expected / (size - expected)
        return Prior(horseshoe=True, learned=True, scale=odds / summary.weight**0.5)
