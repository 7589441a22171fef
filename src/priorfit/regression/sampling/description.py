"""The summary that people read of a sampled fit."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from priorfit._base.text import format_number, list_names
from priorfit.regression.fit_summary import INTERCEPT, Fact, FitSummary, rows_fact
from priorfit.regression.sampling.diagnostics import LEAST_ESS, MOST_R_HAT
from priorfit.regression.sampling.posterior import equal_tails

if TYPE_CHECKING:
    from priorfit.regression.sampling.fit import SampledFit

TITLES = {"bayesian-lasso": "Bayesian lasso (Laplace prior)", "horseshoe": "Horseshoe regression"}


def describe(fit: "SampledFit", level: float) -> FitSummary:
    first = 0 if fit.has_intercept else 1
    draws = np.column_stack([fit.draws["intercept"].ravel(), fit.pooled[:, :-3]])
    low, median, high = equal_tails(draws, level)
    table = {
        "estimate": np.append(fit.intercept, fit.coef),
        "median": median,
        "se": draws.std(axis=0, ddof=1),
        "low": low,
        "high": high,
        "prob_positive": (draws > 0).mean(axis=0),
    }
    return FitSummary(
        model=fit.model,
        title=TITLES[fit.model],
        terms=[INTERCEPT, *fit.columns.names][first:],
        table={key: values[first:] for key, values in table.items()},
        level=level,
        facts=list(_facts(fit, level)),
        notes=list(_notes(fit)),
        headings={"se": "sd"},
    )


def convergence_problem(fit: "SampledFit") -> str:
    """What to say of a fit that has not converged."""
    diagnostics = fit.diagnostics
    worst = int(np.argmax(diagnostics.shortfall))
    others = ["the noise", "the global scale", "the intercept"]
    size = fit.coef.size
    name = repr(fit.columns.names[worst]) if worst < size else others[worst - size]
    advice = f"It stopped at the cap, after {fit.sweeps:,} sweeps a chain: raise max_sweeps."
    if fit.fixed_length:
        advice = "Raise draws, or leave it out to run until the chains agree."
    return (
        f"The sampler has not converged, so do not rely on these results. For {name}, R-hat is "
        f"{diagnostics.r_hat[worst]:.3f} and the effective sample size is "
        f"{diagnostics.ess[worst]:,.0f}; they should be under {MOST_R_HAT} and over {LEAST_ESS}. "
        f"{advice}"
    )


def _facts(fit: "SampledFit", level: float) -> Iterator[Fact]:
    yield rows_fact(fit.n_rows, fit.count)
    low, median, high = equal_tails(fit.pooled[:, -3:-1], level)
    scalars = ("noise_sd", "noise sd", fit.noise_sd), ("global_scale", "global scale", median[1])
    for at, (key, label, value) in enumerate(scalars):
        bounds = f"{100 * level:.10g}%: {format_number(low[at])} to {format_number(high[at])}"
        text = f"{format_number(value)} ({bounds if low[at] < high[at] else 'fixed'})"
        yield Fact(key, float(value), label, text)
    n_chains, n_draws, _ = fit.table.shape
    yield Fact("chains", n_chains)
    yield Fact("draws", n_draws, "draws", f"{n_chains:,} x {n_draws:,}")
    diagnostics = fit.diagnostics
    r_hat, ess = float(diagnostics.r_hat.max()), float(diagnostics.ess.min())
    verdict = "yes" if diagnostics.converged else "NO"
    text = f"{verdict}: largest R-hat {r_hat:.4f}, smallest effective sample size {ess:,.0f}"
    yield Fact("converged", diagnostics.converged, "converged", text)
    yield Fact("max_r_hat", r_hat)
    yield Fact("min_ess", ess)


def _notes(fit: "SampledFit") -> Iterator[str]:
    if not fit.diagnostics.converged:
        yield convergence_problem(fit)
    if fit.noise_sd < 10 * fit.least_noise:
        yield (
            "The columns fit the response exactly, or nearly so. The sampler does not resolve a "
            f"noise sd below about {fit.least_noise:.1g}, which bounds the intervals' widths too."
        )
        if fit.count > fit.n_rows:
            yield "sample_weight counts repeated rows. If the weights are precisions, use row_sd."
    if fit.uninformed.size:
        names = list_names([fit.columns.names[column] for column in fit.uninformed])
        yield f"The data say nothing of these columns, whose coefficients keep the prior: {names}."
