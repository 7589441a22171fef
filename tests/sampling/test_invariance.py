"""The joint-distribution test, for each route through the moves.

Parameters drawn from the prior, with data drawn given them, are one exact draw from that data's
posterior. Correct steps keep it so, and so across data sets they must still follow the prior.
"""

import numba
import numpy as np
import pytest
from scipy import stats

from priorfit.regression.sampling.moves.priors import relax_gamma
from priorfit.regression.sampling.moves.state import (
    Prior,
    Schedule,
    State,
    new_collapsed,
    new_focus,
    new_scratch,
)
from priorfit.regression.sampling.moves.step import run_steps
from priorfit.regression.sampling.problem import tall_design, wide_design

HORSESHOE, LASSO, FIXED = Prior(True, True, 0.3), Prior(False, True, 0.5), Prior(False, False, 0.8)
# Extra degrees of freedom and a floor make the noise's prior a proper inverse gamma.
PRIOR_DOF = 6.0


def draw_from_prior(prior, size, rng):
    noise = np.sqrt(PRIOR_DOF / rng.chisquare(PRIOR_DOF))
    if prior.horseshoe:
        scale, squares = prior.scale * abs(rng.standard_cauchy()), rng.standard_cauchy(size) ** 2
    else:
        scale = prior.scale / (np.sqrt(rng.exponential()) if prior.learned else 1)
        squares = rng.exponential(2, size)
    return noise, scale, scale**2 * squares


def as_uniforms(prior, X, y, coefs, variances, noises, scales):
    """Quantities that are uniform under the joint distribution, by name."""
    squares = variances / scales[:, None] ** 2
    scores = coefs / np.sqrt(variances) / noises[:, None]
    residuals = (y - coefs @ X.T) / noises[:, None]
    local = stats.halfcauchy.cdf(squares**0.5) if prior.horseshoe else stats.expon.cdf(squares / 2)
    uniforms = {
        "noise": stats.chi2.cdf(PRIOR_DOF / noises**2, PRIOR_DOF),
        "residuals": stats.chi2.cdf((residuals**2).sum(axis=1), len(X)),
        "scores": stats.chi2.cdf((scores**2).sum(axis=1), X.shape[1]),
        "largest local": local.max(axis=1) ** X.shape[1],
        "all locals": stats.norm.cdf(stats.norm.ppf(local).sum(axis=1) / np.sqrt(X.shape[1])),
    }
    for column in range(4):
        uniforms[f"local {column}"] = local[:, column]
        uniforms[f"score {column}"] = stats.norm.cdf(scores[:, column])
    if prior.learned:
        ratios = scales / prior.scale
        uniforms["scale"] = (
            stats.halfcauchy.cdf(ratios) if prior.horseshoe else np.exp(-(ratios**-2))
        )
    return uniforms


def p_values(shape, prior, schedule, *, believed=None, replicates=1200, capacity=16):
    rng = np.random.Generator(np.random.SFC64(7))
    n_rows, size = shape
    X = rng.normal(size=shape) + 1.5 * rng.normal(size=(n_rows, 1))
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 0.0, X[:, 3] / 5  # a twin, an empty and a faint column
    make_design = tall_design if n_rows > size else wide_design
    group, draws, results = new_collapsed(capacity), np.empty((1, size + 2)), []
    moved = 0
    for _ in range(replicates):
        noise, scale, variances = draw_from_prior(prior, size, rng)
        coef = noise * rng.normal(0, np.sqrt(variances))
        y = X @ coef + noise * rng.normal(size=n_rows)
        design = make_design(np.column_stack([X, y]), n_rows + PRIOR_DOF)._replace(floor=PRIOR_DOF)
        scalars = np.array([noise, scale, 0.7, 0.4, 0.0])
        residual = design.response - coef @ design.columns[:-1]
        state = State(coef, variances, residual, scalars, rng.permutation(size))
        focus = new_focus(design, state, np.resize([1.0, 6.0, 2.0], size))
        parts = design, believed or prior, schedule, state, new_scratch(design), group, focus
        start = coef[0]
        run_steps(*parts, rng, (0, 10), 10, False, draws)
        moved += draws[0, 0] != start
        results.append((y, coef, variances, *draws[0, -2:]))
    assert moved > replicates / 2  # standing still would pass too
    uniforms = as_uniforms(prior, X, *map(np.array, zip(*results, strict=True)))
    return {name: stats.kstest(values, "uniform").pvalue for name, values in uniforms.items()}


ROUTES = {
    "lasso sweeps": (LASSO, Schedule(0, 0, 0, 0, 2, 0)),
    "lasso blocks": (LASSO, Schedule(1, 2, 0, 0, 0, 0)),
    "fixed rate": (FIXED, Schedule(3, 0, 0, 0, 0, 0)),
    "horseshoe sweeps": (HORSESHOE, Schedule(0, 0, 0, 0, 3, 0)),
    "horseshoe blocks": (HORSESHOE, Schedule(1, 2, 0, 0, 0, 0)),
    "horseshoe collapsed": (HORSESHOE, Schedule(0, 0, 1, 4, 0, 0)),
}


@pytest.mark.parametrize("shape", [(9, 6), (4, 7)], ids=["tall", "wide"])
@pytest.mark.parametrize("route", ROUTES)
def test_steps_keep_the_joint_distribution(route, shape):
    found = p_values(shape, *ROUTES[route], replicates=3000 if "collapsed" in route else 1000)
    assert min(found.values()) > 1e-4, found


@pytest.mark.parametrize("collapse_period", [0, 1])
def test_a_focus_keeps_the_joint_distribution(collapse_period):
    found = p_values((4, 7), HORSESHOE, Schedule(0, 0, collapse_period, 4, 0, 6), replicates=3000)
    assert min(found.values()) > 1e-4, found


def test_a_full_group_keeps_the_joint_distribution():
    found = p_values((30, 24), Prior(True, True, 1.0), Schedule(0, 0, 1, 15, 0, 0))
    assert min(found.values()) > 1e-4, found


def test_a_slightly_wrong_prior_is_caught():
    found = p_values((9, 6), *ROUTES["lasso sweeps"], believed=LASSO._replace(scale=0.56))
    assert min(found.values()) < 1e-4


@numba.njit
def relax_each(shape, values, rng):
    return np.array([relax_gamma(shape, value, -0.5, rng) for value in values])


@pytest.mark.parametrize("shape", [4.0, 12.0, 220.5, 5e9])
def test_an_overrelaxed_gamma_keeps_its_distribution(shape):
    rng = np.random.default_rng(3)
    values = rng.standard_gamma(shape, 200_000)
    for _ in range(4):
        before, values = values, relax_each(shape, values, rng)
    assert stats.kstest(values, stats.gamma(shape).cdf).pvalue > 1e-3
    assert np.corrcoef(before, values)[0, 1] < -0.35
