import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LassoCV
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

import priorfit as pf
from priorfit.regression.folds import Folds
from priorfit.regression.lasso import LassoModel
from priorfit.regression.model import Columns
from priorfit.regression.rows import check_rows
from tests.lasso.reference import ROUTES, correlated_problem, force_route


def refitted(X, y, weights, splits, alphas):
    """Each split's errors and coefficients, from a fit of its training rows alone."""
    errors, coefs = [], []
    for train, test in splits:
        path = pf.lasso_path(X[train], y[train], alphas, sample_weight=weights[train])
        coefs.append(path.coef.toarray())
        misses = X[test] @ coefs[-1].T + path.intercept - y[test, None]
        errors.append(np.average(misses**2, axis=0, weights=weights[test]))
    return np.array(errors), np.array(coefs)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("cv", [4, KFold(3), TimeSeriesSplit(3)], ids=str)
def test_each_fold_is_standardised_and_fitted_alone(cv, route, monkeypatch):
    X, y = correlated_problem(90, 9)
    X[:, 7] = np.arange(90) == 88  # constant in some training sets
    X[80, 8] = 1e4
    weights = np.random.default_rng(0).integers(0, 4, 90) + (np.arange(90) == 88)
    splitter = PredefinedSplit(Folds(4, 0).assign(90)) if cv == 4 else cv
    with monkeypatch.context() as patch:
        model = pf.Lasso(cv=cv, tol=1e-12).fit(force_route(patch, route, X), y, weights)
    errors, coefs = refitted(X, y, weights, splitter.split(X), model.path_.alphas)
    assert_allclose(model.cv_mse_, errors.mean(axis=0), rtol=1e-7)
    assert_allclose(model.cv_se_, errors.std(axis=0, ddof=1) / np.sqrt(len(errors)), rtol=1e-6)
    best = errors.mean(axis=0).argmin()
    assert model.alpha_ == model.path_.alphas[best]
    assert_allclose(model.selection_frequency_, (coefs[:, best] != 0).mean(axis=0))
    assert_allclose(model.coef_, pf.Lasso(model.alpha_).fit(X, y, weights).coef_, atol=1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(103, 8), (9001, 40)])
def test_agrees_with_scikit_learn(shape, fit_intercept):
    X, y = correlated_problem(*shape)
    options = {"cv": KFold(5), "fit_intercept": fit_intercept}
    ours = pf.Lasso(standardize=False, **options).fit(X, y)
    peer = LassoCV(alphas=ours.path_.alphas, tol=1e-13, max_iter=10**5, **options).fit(X, y)
    assert_allclose(ours.cv_mse_, peer.mse_path_.mean(axis=1), rtol=1e-8)
    assert ours.alpha_ == peer.alpha_


def test_one_standard_error_rule():
    X, y = correlated_problem(80, 30)
    best, simple = pf.Lasso().fit(X, y), pf.Lasso("cv-1se").fit(X, y)
    near = best.cv_mse_ <= best.cv_mse_.min() + best.cv_se_[best.cv_mse_.argmin()]
    assert simple.alpha_ == best.path_.alphas[near].max() > best.alpha_


@pytest.mark.parametrize("shape", [(200, 20), (200, 60), (150, 700)])
def test_the_path_extends_itself_until_the_best_alpha_is_inside(shape):
    X, y = correlated_problem(*shape, noise=1e-3)
    model = pf.Lasso().fit(X, y)
    alphas = model.path_.alphas
    assert alphas[-1] < model.alpha_ < alphas[99]
    assert_allclose(np.diff(np.log(alphas)), np.log(alphas[1] / alphas[0]))
    splits = PredefinedSplit(Folds(10, 0).assign(len(y))).split()
    errors, coefs = refitted(X, y, np.ones(len(y)), splits, [model.alpha_])
    assert model.cv_mse_.min() == pytest.approx(errors.mean(), rel=1e-6)
    assert_allclose(model.selection_frequency_, (coefs[:, 0] != 0).mean(axis=0))


@pytest.mark.parametrize("shape", [(100, 8), (60, 1200)])
@pytest.mark.parametrize("light", [0, 5], ids=["signal", "noise"])
@pytest.mark.parametrize("seed", range(3))
def test_a_lightly_penalised_column_does_not_hide_the_others(shape, light, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape)
    y = X[:, 0] + X[:, 1] - X[:, 2] + 0.5 * rng.normal(size=len(X))
    factors = np.where(np.arange(shape[1]) == light, 1e-6, 1.0)
    by_factor = pf.Lasso(penalty_factor=factors).fit(X, y).coef_
    by_units = pf.Lasso(standardize=False).fit(X / factors, y).coef_ / factors
    for coef in by_factor, by_units:
        np.testing.assert_allclose(coef[:3], [1, 1, -1], atol=0.45)


def test_without_noise_the_path_ends_and_the_summary_says_why():
    X, y = correlated_problem(60, 8, noise=0)
    model = pf.Lasso().fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-4)
    assert "still falling" in " ".join(model.summary().notes)


def test_groups_stay_together():
    X, y = correlated_problem(60, 5)
    groups = np.array(list("abcdef"))[np.arange(60) % 6]
    dealt = pf.Lasso(cv=6).fit(X, y, groups=groups)
    assert_allclose(dealt.cv_mse_, pf.Lasso(cv=GroupKFold(6)).fit(X, y, groups=groups).cv_mse_)
    assert not np.allclose(dealt.cv_mse_[:100], pf.Lasso(cv=6).fit(X, y).cv_mse_[:100])


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.01, "fit_intercept": False}, {"l1_ratio": 0.5}]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(7, 5), (45, 40), (900, 210)])
def test_summaries_of_batches_give_the_fit_of_the_rows(shape, form, options):
    X, y = correlated_problem(*shape)
    rng = np.random.default_rng(2)
    X[:, 5:] *= rng.random(X[:, 5:].shape) < 0.02
    X[:, 1] = X[:, 0]
    targets = np.column_stack([y, X[:, 2] + rng.normal(size=len(y))])
    rows = check_rows(form(X), targets, rng.integers(1, 3, len(y)), rng.uniform(1, 2, len(y)))
    model, columns = LassoModel(**options), Columns(shape[1], None, np.arange(shape[1]) % 3 == 2)
    first, second = (
        model.summarize(rows.take(slice(3))),
        model.summarize(rows.take(slice(3, None)), 3),
    )
    summed = model.fit_summaries([a + b for a, b in zip(first, second, strict=True)], columns)
    for got, expected in zip(summed, model.fit_rows(rows, columns), strict=True):
        assert got.alpha == pytest.approx(expected.alpha, rel=1e-9)
        assert_allclose(got.coef, expected.coef, atol=1e-9)
        assert_array_equal(got.coef == 0, expected.coef == 0)
        assert got.intercept == pytest.approx(expected.intercept, abs=1e-9)


def test_a_model_without_columns_is_the_mean():
    model, y = LassoModel(), np.arange(25.0)
    summaries = model.summarize(check_rows(y[:, None], y))
    (fit,) = model.fit_summaries([each.select(np.arange(0)) for each in summaries], Columns(0))
    assert fit.intercept == pytest.approx(12)


def test_when_summaries_will_not_do():
    assert LassoModel().needs_rows(1000, 50) is None
    assert "more columns than rows" in LassoModel().needs_rows(50, 1000)
    assert "splitter" in LassoModel(cv=KFold()).needs_rows(1000, 50)
    assert "too large" in LassoModel().needs_rows(10**6, 6000)
