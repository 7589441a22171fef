"""Bayes factors between fits, where their evidences mean the same thing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_positive
from priorfit._base.errors import InputError
from priorfit._base.text import format_number, format_table, list_names
from priorfit._base.types import FloatArray
from priorfit.regression.fit_summary import INTERCEPT
from priorfit.regression.gaussian import GaussianFit
from priorfit.workflow.fitted import Fit


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison:
    """One value for each fit, in the order given. It prints as a table, best first."""

    names: Sequence[str]
    log_evidence: FloatArray  # with a learned alpha integrated out
    probability: FloatArray  # that each is the true model, given that one of them is

    @property
    def best(self) -> int:
        """The position of the most probable fit."""
        return int(self.probability.argmax())

    @property
    def log_bayes_factor(self) -> FloatArray:
        """Of each fit against the one with the most evidence."""
        return self.log_evidence - self.log_evidence.max()

    @property
    def bayes_factor(self) -> FloatArray:
        return np.exp(self.log_bayes_factor)

    def to_dict(self) -> dict[str, list[Any]]:
        """Columns of plain values, from which pandas or polars makes a frame."""
        figures = "log_evidence", "log_bayes_factor", "bayes_factor", "probability"
        return {"model": list(self.names)} | {key: getattr(self, key).tolist() for key in figures}

    def __repr__(self) -> str:
        rows = [
            [
                self.names[at],
                f"{self.log_evidence[at]:,.2f}",
                _format_factor(self.log_bayes_factor[at]),
                f"{self.probability[at]:.3f}",
            ]
            for at in np.argsort(-self.probability, kind="stable")
        ]
        return format_table(["model", "log evidence", "Bayes factor", "probability"], rows)


def _format_factor(log_factor: float) -> str:
    if log_factor < -600:
        return f"1e{log_factor / math.log(10):.0f}"
    return format_number(math.exp(log_factor), 3)


def compare_models(
    fits: Iterable[Fit] | Mapping[str, Fit], *, prior: ArrayLike | None = None
) -> ModelComparison:
    """Bayes factors and posterior probabilities of ridge fits, given as a list or by name.

    A learned ``alpha`` is integrated out, so that choosing it earns a fit no credit. ``prior``
    weighs the fits, equally by default. Evidences compare only for the same response on the same
    rows, with the same terms under a flat prior; anything else is refused with the reason.
    """
    if isinstance(fits, Fit) or not isinstance(fits, Iterable):
        raise InputError("compare_models takes a list of fits, as in compare_models([one, other]).")
    listed = list(fits.values() if isinstance(fits, Mapping) else fits)
    if len(listed) < 2 or not all(isinstance(fit, Fit) for fit in listed):
        raise InputError("compare_models needs two or more results of priorfit.fit.")
    names = list(map(str, fits)) if isinstance(fits, Mapping) else _names(listed)
    evidence = np.array([_evidence(fit, name) for fit, name in zip(listed, names, strict=True)])
    for fit, name in zip(listed[1:], names[1:], strict=True):
        if reason := _difference(listed[0], fit):
            raise InputError(f"The evidences of {names[0]!r} and {name!r} do not compare: {reason}")
    weights = np.ones(len(listed)) if prior is None else as_positive(prior, "prior")
    if weights.shape != evidence.shape:
        raise InputError(f"prior has shape {weights.shape}, but there are {len(listed)} fits.")
    odds = weights * np.exp(evidence - evidence.max())
    return ModelComparison(names, evidence, odds / odds.sum())


def _names(fits: Sequence[Fit]) -> list[str]:
    formulas = [fit.formula for fit in fits]
    if len(set(formulas)) == len(formulas):
        return formulas
    return [f"{position}: {formula}" for position, formula in enumerate(formulas)]


def _evidence(fit: Fit, name: str) -> float:
    evidence = getattr(fit.estimate, "integrated_log_evidence", None)
    if fit.model == "least-squares":
        raise InputError(
            f"{name!r} is fitted by least squares, whose flat prior has no evidence that can be "
            "compared. Fit it with ridge."
        )
    if evidence is None:
        raise InputError(f"The {fit.model} fit of {name!r} has no evidence. Fit it with ridge.")
    if not math.isfinite(evidence):
        raise InputError(f"{name!r} has too few rows to have an evidence.")
    return evidence


def _difference(first: Fit, second: Fit) -> str | None:
    """Why two ridge fits' evidences are not on one footing, if they are not."""
    one, other = first.estimate, second.estimate
    assert isinstance(one, GaussianFit)
    assert isinstance(other, GaussianFit)
    responses = first.layout.design.response, second.layout.design.response
    if responses[0] != responses[1]:
        return f"their responses differ, {responses[0].label} and {responses[1].label}."
    same_rows = 'Leave incomplete rows out of both, or keep them with missing="indicator".'
    if first.rows != second.rows:
        return f"they use different rows, {first.rows:,} and {second.rows:,}. {same_rows}"
    same_table = first.tally.end == second.tally.end
    if same_table and first.tally.left_out_mark != second.tally.left_out_mark:
        return f"they leave out different rows. {same_rows}"
    if math.isinf(one.dof) != math.isinf(other.dof):
        return "one is given noise_sd and the other estimates it under an improper prior."
    if differing := sorted(_free_terms(first, one) ^ _free_terms(second, other)):
        return (
            f"only one has a flat prior on {list_names(differing)}, and a flat prior makes the "
            "evidence depend on units. Shrink those terms, or give them priors."
        )
    if not _same_response(one, other):
        return "their rows hold different values of the response, or different weights."
    return None


def _same_response(one: GaussianFit, other: GaussianFit) -> bool:
    """Whether the responses agree in their total weight, their mean and their squares."""
    means = [fit.intercept + fit.center @ fit.coef for fit in (one, other)]
    sizes = [abs(fit.intercept) + np.abs(fit.center) @ np.abs(fit.coef) for fit in (one, other)]
    sd = math.sqrt(one.total_squares / one.count)
    return (
        math.isclose(one.count, other.count, rel_tol=1e-9)
        and math.isclose(one.total_squares, other.total_squares, rel_tol=1e-9)
        and abs(means[0] - means[1]) <= 1e-9 * sd + 1e-12 * max(sizes)
    )


def _free_terms(fit: Fit, estimate: GaussianFit) -> set[str]:
    free = {fit.layout.names[column] for column in estimate.free}
    return free | {INTERCEPT} if fit.prior.fit_intercept else free
