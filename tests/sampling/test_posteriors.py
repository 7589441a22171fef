"""Whole fits against published results, quadrature and known truths."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import priorfit as pf

SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def test_park_and_casella_on_diabetes(data_folder):
    table = np.loadtxt(data_folder / "diabetes.csv", delimiter=",", skiprows=1)
    published = json.loads((data_folder / "diabetes_published.json").read_text())
    X, y = table[:, :-1] - table[:, :-1].mean(axis=0), table[:, -1]
    X /= np.linalg.norm(X, axis=0)
    rate = float(published["printed"]["lambda_marginal_ml"])
    model = pf.BayesianLasso(rate, standardize=False, draws=10_000).fit(X, y)
    figure, medians = published["measured_from_figure_2"], np.median(model.draws_["coef"], (0, 1))
    sds = model.draws_["coef"].std(axis=(0, 1))
    low, high = model.coef_interval()
    # The figure's own Monte Carlo error, from 10,000 draws, is about 0.02 sd and 0.04 sd.
    assert_allclose((medians - figure["median"]) / sds, 0, atol=0.06)
    assert_allclose((low - figure["lower_95"]) / sds, 0, atol=0.12)
    assert_allclose((high - figure["upper_95"]) / sds, 0, atol=0.12)
    shrinkage = np.abs(medians).sum() / np.abs(np.linalg.lstsq(X, y - y.mean())[0]).sum()
    assert_allclose(shrinkage, 0.59, atol=0.01)

    # Columns of this length turn our prior on the squared rate, of rate 0.001, into theirs.
    length = np.sqrt(1.78 / 0.001)
    model = pf.BayesianLasso(standardize=False, draws=10_000).fit(X * length, y)
    rates = 1 / (model.draws_["global_scale"] * length)
    assert_allclose(np.quantile(rates, [0.025, 0.5, 0.975]), [0.139, 0.279, 0.486], rtol=0.025)


def log_densities(model, n_rows):
    """The priors of a log local scale and of the log global scale, with the latter's grid."""
    if isinstance(model, pf.Horseshoe):
        center = -np.log(n_rows) / 2  # one or two columns give odds of 1
        grid = center + np.arange(-12, 9, 0.35)
        return lambda x: -np.log(np.cosh(x)), grid, -np.log(np.cosh(grid - center))
    grid = np.arange(-5.5, 6, 0.2) if model.rate is None else -np.log([model.rate])
    return lambda x: 2 * x - np.exp(2 * x) / 2, grid, -2 * grid - 0.001 * np.exp(-2 * grid)


def quadrature(model, X, y):
    """The cdfs of each coefficient and of the noise, as mixtures over the prior variances."""
    spread, size, dof = X.std(axis=0), X.shape[1], len(y) - 1
    Z, y = (X - X.mean(axis=0)) / spread, y - y.mean()
    log_local, log_scales, log_prior = log_densities(model, len(y))
    axis = np.arange(-16, 10, 0.3)
    log_sds = np.stack(np.meshgrid(*[axis] * size), axis=-1).reshape(-1, size)
    joint = log_prior + log_local(log_sds[:, :, None] - log_scales).sum(axis=1)
    covariance = np.linalg.inv(Z.T @ Z + np.exp(-2 * log_sds)[:, None] * np.eye(size))
    means = covariance @ (Z.T @ y)
    squares = y @ y - means @ (Z.T @ y)
    evidence = (
        np.linalg.slogdet(covariance)[1] / 2 - log_sds.sum(axis=1) - dof / 2 * np.log(squares)
    )
    joint = special.softmax(joint + evidence[:, None])
    weights, widths = joint.sum(axis=1), np.sqrt(np.einsum("gjj,g->gj", covariance, squares / dof))

    def coef_cdf(values, column):
        scores = (values[:, None] * spread[column] - means[:, column]) / widths[:, column]
        return special.stdtr(dof, scores) @ weights

    def noise_cdf(values):
        return stats.chi2.sf(squares / values[:, None] ** 2, dof) @ weights

    return coef_cdf, noise_cdf, joint.sum(axis=0) @ log_scales


@pytest.mark.parametrize("columns", ["one", "correlated", "twins"])
@pytest.mark.parametrize(
    "model", [pf.BayesianLasso(2.0), pf.BayesianLasso(), pf.Horseshoe()], ids=repr
)
def test_against_quadrature(model, columns):
    rng = np.random.default_rng(3)
    first, other = rng.normal(size=(2, 15))
    second = {"one": [], "correlated": [3 * first + other + 7], "twins": [first]}[columns]
    X, y = np.column_stack([first, *second]), 5 + 1.2 * first + rng.normal(size=15)
    draws = model.set_params(draws=15_000).fit(X, y).draws_
    coef_cdf, noise_cdf, mean_log_scale = quadrature(model, X, y)
    for column in range(X.shape[1]):
        quantiles = np.quantile(draws["coef"][:, :, column], SHARES)
        assert_allclose(coef_cdf(quantiles, column), SHARES, atol=0.012)
    assert_allclose(noise_cdf(np.quantile(draws["noise_sd"], SHARES)), SHARES, atol=0.012)
    assert_allclose(np.log(draws["global_scale"]).mean(), mean_log_scale, atol=0.04)


def test_both_modes_get_their_share_where_few_points_fit_closely():
    X, y = np.arange(6.0)[:, None], np.array([1, 2.9, 5.1, 7, 9.1, 10.9])
    model = pf.BayesianLasso(draws=20_000).fit(X, y)
    (expected,) = quadrature(model, X, y)[0](np.ones(1), 0)
    assert 0.05 < expected < 0.5  # the share of the mode in which the line is chance
    assert_allclose(model.posterior_.marginal(0).cdf(1), expected, atol=0.02)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("estimator", [pf.BayesianLasso, pf.Horseshoe])
def test_free_columns_get_the_classical_posterior(estimator, fit_intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(2, [1, 10, 0.1], size=(12, 3))
    y, row_sd = X @ [1, 0, -4] + rng.normal(size=12), rng.uniform(0.5, 2, 12)
    model = estimator(penalty_factor=[0, 0, 0], fit_intercept=fit_intercept, draws=10_000)
    model.fit(X, y, row_sd=row_sd)
    exact = pf.LeastSquares(fit_intercept=fit_intercept).fit(X, y, row_sd=row_sd)
    for term in [0, 1, 2, {0: 1.0, 2: -1.0}, *["Intercept"] * fit_intercept]:
        weights = term if isinstance(term, dict) else {term: 1.0}
        quantiles = model.posterior_.contrast(weights).quantile(SHARES)
        assert_allclose(exact.posterior_.contrast(weights).cdf(quantiles), SHARES, atol=0.01)
    new = np.vstack([X, 3 * X])
    for options in ({}, {"noise": False}, {"row_sd": 10.0}, {"level": 0.5}):
        ours, theirs = (np.array(each.predict_interval(new, **options)) for each in (model, exact))
        assert_allclose((ours - theirs) / (theirs[1] - theirs[0]), 0, atol=0.02)
    assert_allclose(*(each.predict(new, return_std=True)[1] for each in (model, exact)), rtol=0.02)


@pytest.mark.parametrize("shape", [(30, 6), (12, 20)], ids=["tall", "wide"])
def test_a_free_column_is_the_limit_of_a_faint_penalty(shape):
    rng = np.random.default_rng(1)
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = X[:, :2] @ [2, -1] + rng.normal(size=shape[0])
    factors = np.linspace(0, 2, shape[1])
    free = pf.BayesianLasso(3, penalty_factor=factors, draws=5000).fit(X, y)
    # A proper prior scales with the noise, which is worth one more observation than a flat one.
    factors[0], centred = 1e-4, np.column_stack([X - X.mean(axis=0), y - y.mean()])
    rows = np.linalg.qr(np.column_stack([np.ones(len(y)), centred]), mode="r")[1:, 1:]
    counts = np.full(len(rows), (len(y) - 2) / len(rows))
    faint = pf.BayesianLasso(
        3, penalty_factor=factors, draws=5000, fit_intercept=False, standardize=False
    ).fit(rows[:, :-1] / X.std(axis=0), rows[:, -1], counts, row_sd=np.sqrt(counts))
    sds = free.draws_["coef"].std(axis=(0, 1))
    assert_allclose((free.coef_ - faint.coef_ / X.std(axis=0)) / sds, 0, atol=0.05)
    assert_allclose(faint.draws_["coef"].std(axis=(0, 1)) / X.std(axis=0), sds, rtol=0.05)
    assert_allclose(free.noise_sd_, faint.noise_sd_, rtol=0.02)


@pytest.mark.filterwarnings("ignore::priorfit.ConvergenceWarning")
def test_the_horseshoe_finds_few_signals_among_many_columns():
    rng = np.random.default_rng(2)
    X, truth = rng.normal(size=(150, 2000)), np.zeros(2000)
    truth[rng.choice(2000, 8, replace=False)] = [3, -3, 2, -2, 1.5, -1.5, 1, -1]
    model = pf.Horseshoe(draws=100, chains=2).fit(X, X @ truth + rng.normal(size=150))
    low, high = model.coef_interval()
    clear = (low > 0) | (high < 0)
    assert clear[truth != 0].all()
    assert clear[truth == 0].mean() < 0.01
    assert 0.5 < model.noise_sd_ < 2


def test_twins_share_a_strong_signal_evenly():
    """Either explains the data alone, and the valley between the two modes is very deep."""
    rng = np.random.default_rng(4)
    X = rng.normal(size=(5000, 30))
    X[:, 1] = X[:, 0]
    model = pf.Horseshoe().fit(X, 100 * X[:, 0] + rng.normal(size=5000))
    assert model.converged_
    assert model.ess_["coef"].min() > 1000
    assert_allclose((model.draws_["coef"][:, :, 0] > 50).mean(axis=1), 0.5, atol=0.06)


@pytest.mark.parametrize("estimator", [pf.BayesianLasso, pf.Horseshoe])
@pytest.mark.parametrize("gap", [1e-2, 1e-5])
def test_columns_that_matter_only_together(estimator, gap):
    """The response follows the tiny difference of two columns, and neither of them alone."""
    rng = np.random.default_rng(5)
    X, hidden = rng.normal(size=(500, 20)), rng.normal(size=500)
    X[:, 1] = X[:, 0] + gap * hidden
    model = estimator().fit(X, 2 * hidden + rng.normal(size=500))
    assert model.converged_
    assert_allclose(model.coef_[:2] * gap, [-2, 2], rtol=0.1)
