"""Ridge and its path against the dense twin, by every route."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, sparse, stats
from sklearn import linear_model

import priorfit as pf
from tests.gaussian import twin
from tests.gaussian.twin import SHAPES, problem

VARIANTS = ["plain", "raw", "no intercept", "free", "counts", "row sd", "known", "sparse", "copies"]


def variant(shape, name):
    """The data as the model gets them, as the twin gets them, the options and the weights."""
    X, y = problem(*shape)
    rng, options, per_row = np.random.default_rng(1), {}, {}
    match name:
        case "raw":
            options["standardize"] = False
        case "no intercept":
            options["fit_intercept"] = False
        case "free":
            options["penalty_factor"] = np.append([0, 2.5, 0], rng.uniform(0.5, 2, shape[1] - 3))
        case "counts":
            counts = np.append([0, 0.5], rng.integers(1, 5, shape[0] - 2))
            # More observations than rows, all fitted exactly, would mean that there is no noise.
            per_row["counts"] = counts if shape[0] > 20 else counts / counts.sum() * (shape[0] - 1)
        case "row sd":
            per_row["row_sd"] = rng.uniform(0.2, 3, shape[0])
        case "known":
            options["noise_sd"] = 0.7
        case "sparse":
            X = np.hstack([X, np.zeros((shape[0], 2 * shape[1]))])
            X[:, 1:] *= rng.random(X[:, 1:].shape) < 0.05
            X[:, 0] *= rng.random(shape[0]) < 0.2
        case "copies":
            X[:, 1], X[1], X[:, 4] = 3 * X[:, 0], X[0], 7.3
    return (sparse.csc_matrix(X) if name == "sparse" else X), X, y, options, per_row


def twin_at(alpha, X, y, options, per_row):
    weights = per_row.get("counts", np.ones(len(y))) / per_row.get("row_sd", 1.0) ** 2
    scaling = {key: value for key, value in options.items() if key != "noise_sd"}
    penalty = alpha * twin.penalties(X, weights, **scaling)
    shared = {key: options[key] for key in options.keys() & {"fit_intercept", "noise_sd"}}
    return twin.solve(X, y, penalty, **per_row, **shared), penalty, weights


@pytest.mark.parametrize("alpha", [0.8, "evidence"])
@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_posterior_matches_the_twin(shape, name, alpha):
    given, X, y, options, per_row = variant(shape, name)
    model = pf.Ridge(alpha, **options)
    model.fit(given, y, per_row.get("counts"), row_sd=per_row.get("row_sd"))
    exact = twin_at(model.alpha_, X, y, options, per_row)[0]
    scale_matrix = exact.noise_sd**2 * exact.unit_cov
    assert_allclose([model.intercept_, *model.coef_], exact.mean, rtol=1e-8, atol=1e-10)
    assert_allclose([model.intercept_se_, *model.coef_se_], np.diag(scale_matrix) ** 0.5, rtol=1e-8)
    assert_allclose(model.noise_sd_, exact.noise_sd, rtol=1e-9)
    assert_allclose(model.log_evidence_, exact.log_evidence, rtol=1e-9)
    inflation = 1 / (1 - 2 / exact.dof)
    assert_allclose(model.posterior_.cov(), inflation * scale_matrix[1:, 1:], rtol=1e-7, atol=1e-10)

    new = np.random.default_rng(2).normal(size=(7, X.shape[1]))
    design = np.column_stack([np.ones(7), new])
    for noise in (True, False):
        variance = np.sum(design @ scale_matrix * design, axis=1) + noise * 4 * exact.noise_sd**2
        expected = stats.t(exact.dof, design @ exact.mean, np.sqrt(variance)).interval(0.9)
        bounds = model.predict_interval(new, level=0.9, noise=noise, row_sd=2)
        assert_allclose(bounds, expected, rtol=1e-7)
    sd = np.sqrt(inflation * (variance + exact.noise_sd**2))
    assert_allclose(model.predict(new, return_std=True)[1], sd, rtol=1e-8)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("shape", [(90, 7), *SHAPES[2:]])
def test_path_matches_refits(shape, name):
    given, X, y, options, per_row = variant(shape, name)
    alphas = [3.0, 1e-4, 200.0]
    weighting = {"sample_weight": per_row.get("counts"), "row_sd": per_row.get("row_sd")}
    path = pf.ridge_path(given, y, alphas, **weighting, **options)
    for at, alpha in enumerate(alphas):
        exact, penalty, weights = twin_at(alpha, X, y, options, per_row)
        fit_intercept = options.get("fit_intercept", True)
        loo = twin.leave_one_out(X, y, penalty, weights, fit_intercept=fit_intercept)
        assert_allclose([path.intercept[at], *path.coef[at]], exact.mean, rtol=1e-6, atol=1e-8)
        assert_allclose(path.log_evidence[at], exact.log_evidence, rtol=1e-7)
        assert_allclose(path.loo_mse[at], loo, rtol=1e-8)


@pytest.mark.parametrize("outlier", [0.0, 1e-7, 1e-3])
@pytest.mark.parametrize("factor", [1.0, 0.0])
def test_leave_one_out_of_a_row_that_alone_determines_a_column(factor, outlier):
    X, y = problem(30, 4)
    X[:, 3] = outlier * X[:, 3] + (np.arange(30) == 11)
    factors, alphas = np.array([1, 1, 1, factor]), np.array([1e-13, 1e-5, 2.0])
    path = pf.ridge_path(X, y, alphas, standardize=False, penalty_factor=factors)
    expected = [twin.leave_one_out(X, y, alpha * factors, np.ones(30)) for alpha in alphas]
    assert_allclose(path.loo_mse, expected, rtol=1e-6)


def test_evidence_is_the_integral_over_coefficient_intercept_and_noise():
    x, y, alpha = np.array([0.0, 1, 2, 4, 5]), np.array([1.0, 0.5, 2.5, 3, 5]), 2.0

    def given_noise(log_variance):
        # A very wide normal prior on the intercept, times its width, tends to the density 1.
        variance, wide = np.exp(log_variance), 1e8 * np.exp(log_variance)
        cov = variance * (np.eye(5) + np.outer(x, x) / alpha) + wide
        return stats.multivariate_normal(cov=cov).pdf(y) * np.sqrt(2 * np.pi * wide)

    expected = np.log(integrate.quad(given_noise, -8, 14, epsrel=1e-7)[0])
    model = pf.Ridge(alpha, standardize=False).fit(x[:, None], y)
    assert_allclose(model.log_evidence_, expected, atol=1e-6)


@pytest.mark.parametrize("noise_sd", [None, 1.3])
@pytest.mark.parametrize("shape", SHAPES)
def test_alpha_maximises_evidence_times_prior_and_integrates_out(shape, noise_sd):
    X, y = problem(*shape)

    def log_posterior(log_alpha):
        penalty = np.exp(log_alpha) * X.var(axis=0)
        prior = stats.halfcauchy.logpdf(ratio := np.sqrt(shape[1] / np.exp(log_alpha)))
        return twin.solve(X, y, penalty, noise_sd=noise_sd).log_evidence + prior + np.log(ratio / 2)

    best = optimize.minimize_scalar(lambda at: -log_posterior(at), bracket=(0, 1), tol=1e-10)
    model = pf.Ridge(noise_sd=noise_sd).fit(X, y)
    assert_allclose(np.log(model.alpha_), best.x, atol=1e-5)
    grid = np.arange(-20, 35, 0.2)
    area = 0.2 * sum(np.exp(log_posterior(at) + best.fun) for at in grid)
    assert_allclose(model._fits[0].integrated_log_evidence, np.log(area) - best.fun, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_loo_alpha_beats_a_fine_grid(shape):
    X, y = problem(*shape)
    alpha = pf.Ridge("loo").fit(X, y).alpha_
    errors = pf.ridge_path(X, y, [alpha, *np.geomspace(1e-3, 1e6, 2000)]).loo_mse
    assert errors[0] <= errors.min() * (1 + 1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_unstandardised_numbers_are_scikit_learns(shape):
    X, y = problem(*shape)
    ours, theirs = pf.Ridge(2.0, standardize=False).fit(X, y), linear_model.Ridge(2.0).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-8)


@pytest.mark.parametrize("alpha", [1e-12, 1e-3])
@pytest.mark.parametrize("kind", ["mixed units", "copies in mixed units", "smooth rows"])
@pytest.mark.parametrize("shape", [(25, 8), (8, 25)])
def test_ill_conditioned_ridge_against_high_precision(shape, kind, alpha):
    X, y = problem(*shape)
    if kind == "smooth rows":
        X = np.exp(
            -(np.subtract.outer(np.linspace(0, 1, shape[0]), np.linspace(0, 1, shape[1])) ** 2) * 4
        )
    else:
        X *= np.geomspace(1e-6, 1e6, shape[1])
    if kind == "copies in mixed units":
        X[:, -2] = X[:, -1]
    with mpmath.workdps(80):
        centring = mpmath.eye(shape[0]) - mpmath.ones(shape[0]) / shape[0]
        centred = centring * mpmath.matrix(X)
        precision = centred.T * centred + alpha * mpmath.eye(shape[1])
        exact = np.array(
            mpmath.lu_solve(precision, centred.T * mpmath.matrix(y)), dtype=float
        ).ravel()
    coef = pf.Ridge(alpha, standardize=False).fit(X, y).coef_
    effects = X.std(axis=0) * exact
    assert_allclose(X.std(axis=0) * coef, effects, atol=1e-7 * np.abs(effects).max())


@pytest.mark.parametrize("shape", [(30, 4), (9, 20)])
def test_draws_have_the_posteriors_moments_and_tails(shape):
    factors = np.append(0, np.ones(shape[1] - 1))
    posterior = pf.Ridge(2.0, penalty_factor=factors).fit(*problem(*shape)).posterior_
    draws, cov = posterior.sample(200_000, rng=0), posterior.cov()
    sd = np.sqrt(np.diag(cov))
    assert_allclose(draws.mean(axis=0) / sd, posterior.mean() / sd, atol=0.015)
    assert_allclose(np.cov(draws.T) / np.outer(sd, sd), cov / np.outer(sd, sd), atol=0.03)
    difference = posterior.contrast({"x0": 1, 1: -2})
    share = np.mean(draws[:, 0] - 2 * draws[:, 1] > difference.quantile(0.99))
    assert share == pytest.approx(0.01, abs=0.001)


def test_ridge_is_the_mode_under_the_prior_that_alpha_stands_for():
    X, y = problem(20, 3)

    def negative_log_posterior(coef):
        return -stats.norm(X @ coef, 1.5).logpdf(y).sum() - stats.norm(0, 0.4).logpdf(coef).sum()

    alpha = pf.ridge_alpha(noise_sd=1.5, prior_sd=0.4)
    model = pf.Ridge(alpha, standardize=False, fit_intercept=False).fit(X, y)
    assert_allclose(
        model.coef_, optimize.minimize(negative_log_posterior, np.zeros(3)).x, atol=1e-5
    )
    assert pf.ridge_prior_sd(noise_sd=1.5, alpha=alpha) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "repeats"), [(8, 3, 400), (30, 10, 150), (50, 50, 100), (100, 2000, 40)]
)
def test_prediction_intervals_cover_and_the_noise_does_not_collapse(n_rows, n_columns, repeats):
    rng, covered, noises = np.random.default_rng(5), [], []
    for _ in range(repeats):
        if n_rows == 8:
            X = rng.uniform(-1, 1, (n_rows + 50, 1)) ** [1, 2, 3]
        else:
            X = rng.normal(size=(n_rows + 50, n_columns))
        signal = X @ rng.normal(size=n_columns)
        y = 2 * signal / signal.std() + rng.normal(size=len(X))
        model = pf.Ridge().fit(X[:n_rows], y[:n_rows])
        low, high = model.predict_interval(X[n_rows:])
        covered.append((low < y[n_rows:]) & (y[n_rows:] < high))
        noises.append(model.noise_sd_)
    assert 0.92 <= np.mean(covered) <= 0.97
    assert 0.7 < np.median(noises) < 2
    assert np.quantile(noises, 0.05) > 0.3


@pytest.mark.parametrize("shape", SHAPES)
def test_noise_free_and_constant_responses(shape):
    X, _ = problem(*shape)
    constant = pf.Ridge().fit(X, np.full(shape[0], 2.3))
    assert (constant.intercept_, constant.noise_sd_, constant.coef_.any()) == (2.3, 0.0, False)
    if shape[0] > shape[1] + 5:
        exact = pf.Ridge().fit(X, X @ np.arange(shape[1]) + 1)
        assert_allclose(exact.coef_, np.arange(shape[1]), atol=1e-11)


@pytest.mark.parametrize("units", [1.0, 1e5])
@pytest.mark.parametrize("seed", range(6))
def test_singular_values_that_fade_into_rounding(seed, units):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.beta(0.5, 3, 45))
    X, y = np.exp(-(np.subtract.outer(x, np.linspace(0, 1, 30)) ** 2) * 30), rng.normal(size=45)
    X[:, 0] *= units
    penalty, ones = np.full(30, 0.01), np.ones(45)
    path = pf.ridge_path(X, y, [0.01], standardize=False)
    assert_allclose(path.coef[0], twin.solve(X, y, penalty).mean[1:], atol=1e-8)
    assert_allclose(path.loo_mse[0], twin.leave_one_out(X, y, penalty, ones), rtol=1e-6)
