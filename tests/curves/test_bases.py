"""The bases, against SciPy and against the priors that they claim."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline, make_lsq_spline, make_smoothing_spline
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import priorfit as pf

BASES = [pf.Polynomial(4), pf.Spline(11), pf.GaussianBasis(7), pf.Fourier(2, 13)]
RNG = np.random.default_rng(2)
X = np.sort(RNG.uniform(1990, 2020, 61))
Y = np.sin(X / 4) + RNG.normal(0, 0.1, 61)


def test_an_unpenalised_spline_has_scipys_b_spline_coefficients():
    inner = [1997.0, 2000.0, 2011.0]
    curve = pf.fit_curve(X, Y, basis=pf.Spline(knots=inner), model="least-squares")
    reference = make_lsq_spline(X, Y, np.r_[[X[0]] * 4, inner, [X[-1]] * 4])
    assert_allclose(curve.coef[0] + np.r_[0, curve.coef[1:]], reference.c, atol=1e-11)


def test_ridge_on_a_fine_spline_is_the_smoothing_spline():
    basis = pf.Spline(400, trend=1e4).fixed(X[0], X[-1])
    # Any one column has a unit weight, so its roughness converts alpha to SciPy's penalty.
    grid = np.linspace(X[0], X[-1], 40_001)
    weights = np.r_[0, np.sin(np.linspace(0, 3, 398))]
    bends = np.diff(basis.columns(grid) @ weights, 2) / (grid[1] - grid[0]) ** 2
    roughness = np.sum(bends**2) * (grid[1] - grid[0]) / (weights @ weights)
    curve = pf.fit_curve(X, Y, basis=basis, alpha=2.0 * roughness)
    assert_allclose(curve.predict(X), make_smoothing_spline(X, Y, lam=2.0)(X), atol=2e-4)


@pytest.mark.parametrize("smoothness", [1, 2, 3])
def test_a_spline_goes_on_as_its_taylor_polynomial(smoothness):
    curve = pf.fit_curve(X, Y, basis=pf.Spline(8, smoothness=smoothness))
    knots = np.r_[[X[0]] * 3, np.linspace(X[0], X[-1], 6), [X[-1]] * 3]
    spline = BSpline(knots, curve.coef[0] + np.r_[0, curve.coef[1:]], 3)
    for end, step in ((X[0], -3.0), (X[-1], 2.0)):
        terms = spline(end), spline(end, 1) * step, spline(end, 2) * step**2 / 2
        assert_allclose(curve.predict(end + step), sum(terms[:smoothness]), atol=1e-10)


def test_a_wave_that_the_points_never_see_gets_no_weight():
    months = np.arange(48)
    curve = pf.fit_curve(
        months, RNG.normal(size=48), basis=pf.Fourier(6, 12), model="least-squares"
    )
    assert curve.coef[11] == 0


def test_the_reported_posterior_is_that_of_a_regression_on_powers():
    x = (X - 1990) / 10
    curve = pf.fit_curve(x, Y, basis=pf.Polynomial(3), model="least-squares")
    direct = pf.LeastSquares().fit(np.column_stack([x, x**2, x**3]), Y)
    assert_allclose(curve.posterior.cov(), direct.posterior_.cov(), rtol=1e-9)
    assert_allclose(np.array(curve.coef_interval(0.9))[:, 1:], direct.coef_interval(0.9), rtol=1e-9)
    for key, values in direct.summary().table.items():
        assert_allclose(curve.summary().table[key], values, rtol=1e-8)
    assert curve.summary().terms == ["Intercept", "x", "x^2", "x^3"]
    assert_allclose(curve.posterior.sample(20_000, rng=0).std(axis=0), direct.coef_se_, rtol=0.05)


@pytest.mark.parametrize("basis", BASES, ids=repr)
@pytest.mark.parametrize(
    "model", ["least-squares", "ridge", "lasso", "bayesian-lasso", "horseshoe"]
)
def test_every_model_fits_every_basis(basis, model):
    truth = basis.fixed(X[0], X[-1]).columns(X)[:, 1]
    curve = pf.fit_curve(X, truth + (Y - np.sin(X / 4)) * truth.std(), basis=basis, model=model)
    assert np.std(curve.predict(X) - truth) < 0.07 * truth.std()
    assert len(curve.summary().terms) == len(curve.coef)
    assert len(curve.candidates) == 1
    if model == "lasso":
        with pytest.raises(pf.InputError, match="no bands"):
            curve.predict_interval(X)
    else:
        low, high = curve.predict_interval(X, noise=False)
        assert np.mean((low < truth) & (truth < high)) > 0.7


@pytest.mark.parametrize(
    ("basis", "term"),
    list(
        zip(
            BASES,
            ["poly(x, 4)", "spline(x, 11)", "gaussian(x, 7)", "fourier(x, 2, 13)"],
            strict=True,
        )
    ),
)
def test_curves_pipelines_and_formulas_agree(basis, term):
    new = np.linspace(1988, 2023, 9)
    curve = pf.fit_curve(X, Y, basis=basis)
    pipeline = make_pipeline(pf.BasisFeatures(basis), pf.Ridge(standardize=False))
    assert_allclose(
        pipeline.fit(X[:, None], Y).predict(new[:, None]), curve.predict(new), atol=1e-8
    )
    fit = pf.fit(f"y ~ {term}", {"x": X, "y": Y})
    assert_allclose(fit.predict({"x": new})["high"], curve.predict_interval(new)[1], atol=1e-8)
    assert_allclose(list(fit.coef.values()), curve.coef, rtol=1e-6)


@pytest.mark.parametrize("basis", [*BASES, np.cbrt], ids=repr)
def test_the_transformer_keeps_scikit_learns_protocol(basis):
    check_estimator(pf.BasisFeatures(basis), on_skip=None)


def test_the_transformer_takes_frames_with_dates():
    days = pd.date_range("2024-01-01", periods=5)
    frame = pd.DataFrame({"day": days, "load": np.arange(5.0)})
    features = (
        pf.BasisFeatures(pf.Polynomial(1)).set_output(transform="pandas").fit_transform(frame)
    )
    assert list(features) == ["poly(day)[1]", "poly(load)[1]"]
    assert_allclose(features, np.sqrt(3) * np.linspace([-1, -1], [1, 1], 5))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pf.Polynomial(2.5), "degree is 2.5"),
        (lambda: pf.Polynomial(10**9), "from 0 to 100"),
        (lambda: pf.Spline(3), "size is 3"),
        (lambda: pf.Spline(9, knots=[1]), "make 5 B-splines"),
        (lambda: pf.GaussianBasis(3, centers=[1, 2]), "2 centers"),
        (lambda: pf.GaussianBasis(3, width=0), "width is 0"),
        (lambda: pf.Fourier(3), "period is None"),
        (lambda: pf.BasisFeatures(pf.Polynomial()).fit([[1.0], [2.0]]), "needs a degree"),
        (lambda: pf.fit_curve(X, Y, basis=pf.Spline(knots=[1.0])), "strictly between"),
        (lambda: pf.fit_curve(X, Y, basis=lambda x: [x, x]), "column_stack"),
        (lambda: pf.fit_curve(X, Y, basis=lambda x: x * np.nan), "not finite.* at x = 199"),
        (lambda: pf.fit_curve(X, Y, basis=3), "basis is 3"),
    ],
)
def test_bad_bases_are_refused(make, message):
    with pytest.raises(pf.InputError, match=message):
        make()


def test_a_sampled_polynomial_reports_the_median_of_each_power():
    x = np.linspace(2, 5, 40)
    y = x**2 + np.random.default_rng(0).normal(0, 0.1, 40)
    curve = pf.fit_curve(x, y, basis=pf.Polynomial(2), model="bayesian-lasso")
    last = curve.summary().to_dict()["coefficients"][-1]
    assert last["low"] < last["median"] < last["high"]
    assert last["median"] == pytest.approx(1, abs=0.1)


def test_a_grid_search_sets_the_parameters_of_a_basis():
    x = np.random.default_rng(0).random((40, 1))
    steps = make_pipeline(pf.BasisFeatures(pf.Polynomial(1)), pf.LeastSquares())
    search = GridSearchCV(steps, {"basisfeatures__basis__degree": [1, 2, 3]}).fit(x, x[:, 0] ** 3)
    assert search.best_estimator_[0].basis == pf.Polynomial(3)
    assert steps.get_params()["basisfeatures__basis__degree"] == 1
    with pytest.raises(pf.InputError, match="basis__degree"):
        steps[0].set_params(basis__size=3)
