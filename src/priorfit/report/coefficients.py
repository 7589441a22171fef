"""Plots of a table fit's coefficients: their intervals, and prior against posterior."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, IntArray
from priorfit.conjugate import Normal
from priorfit.regression.gaussian import GaussianFit
from priorfit.regression.model import Columns, UncertainFit
from priorfit.report.figures import COLORS, GREY, short_label
from priorfit.workflow.estimation import penalty_factors

if TYPE_CHECKING:
    from priorfit.workflow import Fit

MOST_TERMS = 20


def column_spreads(fit: "Fit") -> FloatArray | None:
    """The sd of each of the model's columns, where the fit still knows it."""
    if fit.row_summary is not None:
        return fit.row_summary.spread(fit_intercept=fit.prior.fit_intercept)[:-1]
    return getattr(fit.estimate, "spread", None)


def effect_scales(fit: "Fit") -> tuple[FloatArray, str]:
    """What makes coefficients comparable across units, and an axis label that says so."""
    spreads, columns = column_spreads(fit), fit.layout.columns
    if spreads is None:
        return np.ones(columns.size), "coefficient"
    response = short_label(fit.layout.design.response.label)
    return columns.scales(spreads, standardize=True), f"change in {response} for one sd or level"


def by_influence(fit: "Fit") -> IntArray:
    """The columns by how much each moves the predictions, so that rare levels come late.

    Those of bases, whose coefficients mean little one by one, are left out if there are others.
    """
    terms, spreads = fit.layout.design.terms, column_spreads(fit)
    influence = np.abs(fit.estimate.coef) * (1.0 if spreads is None else spreads)
    ranked = np.argsort(-influence, kind="stable")
    plain = np.array([not any(each.basis for each in terms[key.term]) for key in fit.layout.keys])
    return ranked[plain[ranked]] if plain.any() else ranked


def draw_coefficients(fit: "Fit", ax: Axes, level: float = 0.95) -> None:
    summary, (scales, label) = fit.summary(level=level), effect_scales(fit)
    first, shown = len(summary.terms) - len(scales), by_influence(fit)[:MOST_TERMS]
    effects = {key: values[first:] * scales for key, values in summary.table.items()}
    estimates = effects["estimate"]
    places, low, high = np.arange(len(shown)), effects.get("low"), effects.get("high")
    title = "Leading terms" if len(shown) < len(scales) else "Effects"
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.plot(estimates[shown], places, "o", color=COLORS[0], markersize=4.5)
    if low is not None and high is not None:
        bounded = np.isfinite(high[shown])
        ax.hlines(places[bounded], low[shown][bounded], high[shown][bounded], color=COLORS[0])
        for place in places[~bounded]:
            ax.axhline(place, color=COLORS[0], linewidth=1, linestyle=":")
        title += f", with {100 * level:g}% intervals"
    ax.set_yticks(places, [short_label(summary.terms[first + column]) for column in shown])
    ax.set(xlabel=label, title=title, ylim=(max(len(shown), 1) - 0.4, -0.6))


def leading_columns(fit: "Fit", count: int) -> list[int]:
    """The columns with a stated belief, then the most influential."""
    beliefs = getattr(fit.estimate, "beliefs", None)
    ranked = [*([] if beliefs is None else beliefs.columns), *by_influence(fit)]
    open_ended = set(getattr(fit.estimate, "undetermined", ()))
    return [int(each) for each in dict.fromkeys(ranked) if each not in open_ended][:count]


def draw_prior(fit: "Fit", ax: Axes, term: int | str | None = None) -> None:
    if not (fit.has_intervals and isinstance(fit.estimate, UncertainFit) and fit.noise_sd):
        raise InputError(f"This {fit.model} fit has no posterior density to draw.")
    shown = fit.reported
    columns = Columns(len(shown.names), shown.names)
    candidates = leading_columns(fit, 1) if term is None else [columns.position(term)]
    posterior = fit.posterior.marginal(candidates[0]) if candidates else None
    if posterior is None or not np.isfinite(ends := posterior.interval(0.995)).all():
        raise InputError("The data do not determine that coefficient, so it has no density.")
    column = candidates[0]
    prior, landmarks, data = _prior_of(fit, shown.matrix[[1 + column], 1:].toarray()[0])
    low, high = min(*ends, *landmarks), max(*ends, *landmarks)
    margin = 0.15 * (high - low)
    x = np.union1d(np.linspace(low - margin, high + margin, 300), np.linspace(*ends, 150))
    density = posterior.pdf(x)
    ax.fill_between(x, density, color=COLORS[0], alpha=0.15, linewidth=0)
    ax.plot(x, density, color=COLORS[0], label="posterior")
    if prior is None:
        ax.axhline(0.06 * density.max(), color=COLORS[1], linestyle="--", label="flat prior")
    else:
        ax.plot(x, prior(x), color=COLORS[1], linestyle="--", label="prior")
    if data is not None:
        ax.plot(x, data.pdf(x), color=COLORS[2], linestyle=":", label="data alone")
    name = short_label(shown.names[column])
    ax.set(title=f"Prior and posterior: {name}", xlabel="coefficient", ylabel="density", yticks=[])
    ax.set_ylim(0, 1.3 * density.max())
    ax.locator_params(axis="x", nbins=5)
    ax.legend(loc="upper center", ncols=3)


def _prior_of(
    fit: "Fit", weights: FloatArray
) -> tuple[Callable[[FloatArray], Any] | None, list[float], Normal | None]:
    """The prior's density (None if flat), points to keep in view, and the data's own verdict.

    They are those of the fitted coefficients' sum with these weights.
    """
    estimate, used = fit.estimate, np.flatnonzero(weights)
    beliefs = getattr(estimate, "beliefs", None)
    is_believed = beliefs is not None and np.isin(used, beliefs.columns).any()
    if isinstance(estimate, GaussianFit) and not is_believed:
        if estimate.prior_scale is None or np.isinf(estimate.prior_scale[used]).any():
            return None, [], None
        scale = np.linalg.norm(weights[used] * estimate.prior_scale[used])
        prior = Normal(0.0, estimate.noise_sd * scale)
        return prior.pdf, list(prior.interval(0.5)), None
    if weights[used].tolist() != [1.0]:
        raise InputError(
            "That coefficient is a sum of fitted ones, whose priors do not add simply."
        )
    if beliefs is None:
        return _sparse_prior(fit, int(used[0])), [0.0], None
    at = list(beliefs.columns).index(used[0])
    prior = Normal(beliefs.prior_mean[at], beliefs.prior_sd[at])
    if not beliefs.data_sd[at] > 0:
        return prior.pdf, list(prior.interval()), None
    data = Normal(beliefs.data_mean[at], beliefs.data_sd[at])
    return prior.pdf, [*prior.interval(), float(data.mean())], data


def _sparse_prior(fit: "Fit", column: int) -> Callable[[FloatArray], Any] | None:
    """The Laplace or horseshoe density at the posterior's median global scale."""
    estimate: Any = fit.estimate
    factor, spreads = penalty_factors(fit.prior, fit.layout)[column], column_spreads(fit)
    if not factor or spreads is None:
        return None
    unit = fit.layout.columns.scales(spreads, standardize=getattr(fit.prior, "standardize", True))
    scale = estimate.noise_sd * np.median(estimate.draws["global_scale"]) / (factor * unit[column])
    if fit.model == "horseshoe":
        return lambda x: (
            special.hyperu(1, 1, (x / scale) ** 2 / 2) / (scale * (2 * np.pi**3) ** 0.5)
        )
    return lambda x: np.exp(-np.abs(x) / scale) / (2 * scale)
