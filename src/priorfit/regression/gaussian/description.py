"""The summary that people read of a least-squares or ridge fit."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.text import format_number, list_names
from priorfit._base.types import FloatArray
from priorfit.regression.fit_summary import INTERCEPT, Fact, FitSummary, rows_fact
from priorfit.regression.gaussian.evidence import EXACT_SHARE

if TYPE_CHECKING:
    from priorfit.regression.gaussian.fit import GaussianFit

# A belief and data that truly agree lie further apart than this one time in a hundred.
CONFLICT_SDS = 2.576
ALPHA_RULES = {"evidence": "chosen by the evidence", "loo": "chosen by leave-one-out"}


def describe(fit: "GaussianFit", level: float) -> FitSummary:
    has_intercept = fit.center_variance > 0
    first = 0 if has_intercept else 1
    table = {"estimate": np.append(fit.intercept, fit.coef)}
    notes = list(_notes(fit))
    try:
        table |= _uncertainty(fit, level)
    except InputError as error:
        notes.append(f"There are no intervals. {error}")
    is_ridge = fit.alpha is not None
    return FitSummary(
        model="ridge" if is_ridge else "least-squares",
        title="Ridge regression (Gaussian prior)" if is_ridge else "Least squares (flat prior)",
        terms=[INTERCEPT, *fit.columns.names][first:],
        table={key: values[first:] for key, values in table.items()},
        level=level,
        facts=list(_facts(fit)),
        notes=notes,
    )


def _uncertainty(fit: "GaussianFit", level: float) -> dict[str, FloatArray]:
    parts = [
        (fit.standard_error(part), *part.interval(level), part.prob_above(0.0))
        for part in (fit.intercept_distribution(), fit.coef_distribution())
    ]
    se, low, high, positive = (np.append(*pair) for pair in zip(*parts, strict=True))
    positive[np.isinf(se)] = np.nan
    return {"se": se, "low": low, "high": high, "prob_positive": positive}


def _facts(fit: "GaussianFit") -> Iterator[Fact]:
    yield rows_fact(fit.n_rows, fit.count)
    if not math.isnan(fit.noise_sd):
        source = "given" if math.isinf(fit.dof) else f"on {fit.dof:,.10g} degrees of freedom"
        yield Fact("noise_sd", fit.noise_sd, "noise sd", f"{format_number(fit.noise_sd)}, {source}")
        yield Fact("dof", fit.dof)
    if fit.total_squares > 0:
        explained = 1 - fit.rss / fit.total_squares
        nines = -math.log10(max(1 - explained, 1e-9))
        yield Fact("r_squared", explained, "R²", f"{explained:.{max(3, int(nines) + 2)}f}")
    if fit.alpha is not None:
        rule = ALPHA_RULES.get(fit.alpha_rule or "", "given")
        yield Fact("alpha", fit.alpha, "alpha", f"{format_number(fit.alpha)}, {rule}")
    if fit.log_evidence is not None and not math.isnan(fit.log_evidence):
        yield Fact("log_evidence", fit.log_evidence, "log evidence", f"{fit.log_evidence:,.2f}")
    if fit.undetermined.size:
        names = fit.columns.names
        yield Fact("dependent_columns", [names[column] for column in fit.undetermined])


def _notes(fit: "GaussianFit") -> Iterator[str]:
    names = fit.columns.names
    if fit.undetermined.size:
        dependent = list_names([names[column] for column in fit.undetermined])
        yield (
            f"These columns are constant or linearly dependent: {dependent}. The data do not "
            "determine their coefficients, so the estimates are the shortest that fit, and their "
            "intervals have no bounds."
        )
    is_exact = fit.rss < EXACT_SHARE * fit.total_squares
    if is_exact and fit.count > fit.n_rows:
        yield (
            "The fit is exact, and sample_weight says that rows came up again with the very same "
            "response, so the noise is put at zero. If the weights are precisions, use row_sd."
        )
    elif is_exact and fit.alpha_rule == "evidence":
        yield (
            "The fit is exact, so the noise is put at zero. If the data have noise, look for a "
            "column that gives the response away, or for rows that were copied."
        )
    if fit.constant.size:
        constant = list_names([names[column] for column in fit.constant])
        yield f"These columns never vary, so their coefficients keep the prior: {constant}."
    if (beliefs := fit.beliefs) is not None:
        gaps = np.abs(beliefs.data_mean - beliefs.prior_mean)
        gaps /= np.hypot(beliefs.data_sd, beliefs.prior_sd)
        for at in np.flatnonzero(gaps > CONFLICT_SDS):
            yield (
                f"The prior and the data conflict on {names[beliefs.columns[at]]!r}: the prior "
                f"says {beliefs.prior_mean[at]:.4g} ± {beliefs.prior_sd[at]:.2g} and the data "
                f"alone say {beliefs.data_mean[at]:.4g} ± {beliefs.data_sd[at]:.2g}, which is "
                f"{gaps[at]:.1f} standard deviations apart."
            )
