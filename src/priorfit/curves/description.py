"""A curve in words."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from priorfit._base.text import format_number
from priorfit.curves.logarithmic import Logarithmic
from priorfit.regression.fit_summary import Fact, FitSummary
from priorfit.regression.gaussian import GaussianFit

if TYPE_CHECKING:
    from priorfit.curves.curve import Curve


def describe(curve: "Curve") -> str:
    return f"{curve.y_name} against {curve.x_name}: {curve.basis.describe()}"


def summarize_curve(curve: "Curve", fitted: FitSummary) -> FitSummary:
    """The model's summary, with what is particular to a curve."""
    basis, notes = curve.basis.describe(), list(fitted.notes)
    how = "given"
    if (choice := curve.choice) is not None:
        how = f"the most probable of {len(choice.bases)} ({choice.probabilities[0]:.0%})"
        if choice.has_finer_detail:
            notes.append(
                "Neighbouring residuals are alike, so either the points hold detail that no "
                "candidate can follow or their errors are not independent."
            )
        if curve.points.count < 0.999999 * curve.sample.count:
            notes.append(
                f"Readings at the same {curve.x_name} never differ, so they show nothing of the "
                "noise. Each such group is taken as the mean of its readings."
            )
    if isinstance(curve.basis, Logarithmic) and curve.basis.is_soft:
        notes.append(
            f"As {curve.x_name} is not always positive, its logarithm is softened: softlog(x) = "
            f"log10((x + √(x² + {curve.basis.scale:.6g}²)) / 2)."
        )
    if curve.x_kind != "number":
        origin = " from 1970-01-01 UTC" * (curve.x_kind == "date")
        notes.append(f"Coefficients and widths measure {curve.x_name!r} in days{origin}.")
    # The candidates' evidence has alpha integrated out, and a second figure would confuse.
    facts = [fact for fact in fitted.facts if not (choice and fact.key == "log_evidence")]
    facts.insert(0, Fact("basis", basis, "basis", f"{basis}, {how}"))
    if isinstance(fit := curve.chosen.fit, GaussianFit) and math.isinf(fit.dof):
        chi_squared = fit.rss / fit.noise_sd**2
        text = f"{format_number(chi_squared)}, for {fit.count:,.10g} readings with known errors"
        facts.append(Fact("chi_squared", chi_squared, "χ²", text))
    title = f"{curve.y_name} against {curve.x_name}. {fitted.title}"
    return replace(fitted, title=title, facts=facts, notes=notes)
