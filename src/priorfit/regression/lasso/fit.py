"""What a lasso fit holds, and how it reads."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from priorfit._base.text import format_number
from priorfit._base.types import FloatArray
from priorfit.regression.fit_summary import INTERCEPT, Fact, FitSummary, rows_fact
from priorfit.regression.model import LinearFit


@dataclass(frozen=True, eq=False)
class LassoPath:
    """The solutions at a sequence of alphas, in the user's units.

    ``coef`` is a sparse array with a row for each alpha. ``gap`` holds each solution's duality gap
    over the objective at zero: a bound on how far the objective is above its minimum.
    """

    alphas: FloatArray
    coef: sparse.csr_array
    intercept: FloatArray
    gap: FloatArray


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The held-out error at each alpha of the path."""

    rule: str  # "cv" or "cv-1se"
    n_folds: int
    mse: FloatArray  # the mean over the folds
    se: FloatArray  # its standard error
    best_alpha: float
    one_se_alpha: float  # the largest within one standard error of the best
    selection_frequency: FloatArray  # the share of folds that use each column at the chosen alpha


@dataclass(frozen=True, eq=False, kw_only=True)
class LassoFit(LinearFit):
    """The posterior mode under a Laplace prior. With a given alpha, the path holds that alone."""

    alpha: float
    gap: float
    path: LassoPath
    cv: CrossValidation | None
    spread: FloatArray  # of each column, to compare coefficients across units
    l1_ratio: float
    fit_intercept: bool
    n_rows: int
    count: float

    def summary(self, level: float = 0.95) -> FitSummary:
        skipped = 0 if self.fit_intercept else 1
        table = {"estimate": np.append(self.intercept, self.coef)[skipped:]}
        if self.cv is not None:
            table["selection_frequency"] = np.append(np.nan, self.cv.selection_frequency)[skipped:]
        title = "Lasso: the posterior mode under a Laplace prior"
        if self.l1_ratio < 1:
            title = f"Elastic net with l1_ratio {self.l1_ratio:g}: the posterior mode"
        return FitSummary(
            "lasso",
            title,
            [INTERCEPT, *self.columns.names][skipped:],
            table,
            level,
            self._facts(),
            self._notes(),
            {"selection_frequency": "share of folds"},
        )

    def _facts(self) -> list[Fact]:
        selected, how, errors = int(np.count_nonzero(self.coef)), "", []
        if self.cv is not None:
            how = f", by {self.cv.n_folds}-fold cross-validation"
            how += " and the one-standard-error rule" if self.cv.rule == "cv-1se" else ""
            rmse = float(np.sqrt(self.cv.mse[self.path.alphas == self.alpha][0]))
            text = f"{format_number(rmse)} (root mean square)"
            errors = [Fact("cv_rmse", rmse, "held-out error", text)]
        return [
            rows_fact(self.n_rows, self.count),
            Fact("alpha", self.alpha, "alpha", format_number(self.alpha) + how),
            Fact("selected", selected, "selected", f"{selected:,} of {self.coef.size:,} terms"),
            *errors,
            Fact(
                "gap", self.gap, "duality gap", "< 1e-12" if self.gap < 1e-12 else f"{self.gap:.0e}"
            ),
        ]

    def _notes(self) -> list[str]:
        notes = ['A mode has no intervals. The Bayesian lasso ("bayesian-lasso") gives them.']
        if self.cv is not None and self.alpha == self.path.alphas[-1] and self.coef.any():
            notes.append(
                "The held-out error was still falling where the penalty became negligible."
            )
        return notes
