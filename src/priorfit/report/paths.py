"""Plots of how a table fit changes with alpha, and of the curve that chose alpha."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.gaussian import RidgeModel
from priorfit.regression.lasso import LassoFit
from priorfit.report.coefficients import by_influence, effect_scales
from priorfit.report.figures import COLORS, GREY, log_x_axis, short_label
from priorfit.workflow.estimation import penalty_factors

if TYPE_CHECKING:
    from priorfit.workflow import Fit

MOST_LINES = 60


class Path(NamedTuple):
    alphas: FloatArray
    coef: FloatArray  # alphas x the columns shown
    columns: IntArray
    score: FloatArray
    score_se: FloatArray | None  # the lasso's; ridge's score is the log evidence


def find_path(fit: "Fit") -> Path:
    estimate, model = fit.estimate, fit.prior
    shown = by_influence(fit)[:MOST_LINES]
    to_shown = fit.reported.matrix[1 + shown][:, 1:].T
    if isinstance(estimate, LassoFit) and estimate.cv is not None:
        path, cv = estimate.path, estimate.cv
        return Path(path.alphas, (path.coef @ to_shown).toarray(), shown, cv.mse, cv.se)
    if isinstance(model, RidgeModel) and fit.alpha and fit.row_summary and not model.priors:
        model = replace(model, penalty_factor=penalty_factors(model, fit.layout))
        system = model.system(fit.row_summary, fit.layout.columns)
        alphas = fit.alpha * np.geomspace(1e4, 1e-2, 80)
        evidence = system.evidence(model.noise_sd).log_at(alphas[None])[0]
        return Path(alphas, system.path(alphas)[0][:, 0] @ to_shown, shown, evidence, None)
    raise InputError(
        "Only the cross-validated lasso, and ridge without priors or alpha='loo', have a path."
    )


def _mark_alpha(fit: "Fit", ax: Axes) -> None:
    ax.axvline(fit.alpha or 0.0, color=GREY, linewidth=1, linestyle="--")
    log_x_axis(ax, "alpha (dashed: the one in use)")
    ax.xaxis.set_minor_locator(NullLocator())


def draw_path(fit: "Fit", ax: Axes) -> None:
    path, (scales, label) = find_path(fit), effect_scales(fit)
    effects, named = path.coef * scales[path.columns], min(len(path.columns), len(COLORS) - 1)
    ax.plot(path.alphas, effects[:, named:], color=GREY, alpha=0.35, linewidth=0.8)
    names = fit.reported.names
    for at, column in enumerate(path.columns[:named]):
        name = short_label(names[column], 16)
        # matplotlib leaves out of a legend any label that starts with an underscore.
        ax.plot(path.alphas, effects[:, at], color=COLORS[at], label=f" {name}")
    _mark_alpha(fit, ax)
    ax.set_title("Coefficient path")
    ax.set_ylabel(label.partition(" for ")[0])
    if named:
        ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)


def draw_strength(fit: "Fit", ax: Axes) -> None:
    path = find_path(fit)
    ax.plot(path.alphas, path.score, color=COLORS[0])
    if path.score_se is None:
        ax.set(title="Evidence for each alpha", ylabel="log evidence")
    else:
        low, high = path.score - path.score_se, path.score + path.score_se
        ax.fill_between(path.alphas, low, high, color=COLORS[0], alpha=0.15, linewidth=0)
        ax.set(title="Cross-validation", ylabel="held-out squared error ± 1 se")
    _mark_alpha(fit, ax)
