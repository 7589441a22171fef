import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import priorfit as pf


def sparse_problem(n_rows, n_columns, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n_rows, n_columns - 1), density=density, rng=rng)
    X = sparse.hstack([X, sparse.csr_array(1e4 + rng.normal(size=(n_rows, 1)))], "csr")
    return X, X @ rng.normal(size=n_columns) + rng.normal(size=n_rows), rng.integers(3, size=n_rows)


@pytest.mark.parametrize(
    "options", [{}, {"standardize": False}, {"fit_intercept": False}, {"alpha": 1e-9}]
)
@pytest.mark.parametrize("shape", [(1500, 500), (500, 1500)])
def test_iteration_gives_the_dense_fit(shape, options):
    X, y, weights = sparse_problem(*shape, 0.01)
    expected = pf.Ridge(**{"alpha": 5.0, **options}).fit(X.toarray(), y, weights)
    model = pf.Ridge(**{"alpha": 5.0, **options}).fit(X, y, weights)
    X.data[:], y[:] = 0, 0  # the posterior must not depend on what the caller does afterwards
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.coef_, expected.coef_, atol=1e-8 * np.abs(expected.coef_).max())
    assert_allclose(model.intercept_, expected.intercept_, rtol=1e-6)
    assert_allclose(model.coef_se_, expected.coef_se_, rtol=1e-6)
    more = X[:3], np.ones(3)
    assert_allclose(
        model.partial_fit(*more).noise_sd_, expected.partial_fit(*more).noise_sd_, rtol=1e-6
    )


def test_an_estimate_past_the_posteriors_limit_is_optimal():
    X, y, _ = sparse_problem(20_000, 30_000, 2e-4)
    model = pf.Ridge(2.0, standardize=False).fit(X, y)
    residuals = y - model.predict(X)
    assert abs(residuals.mean()) < 1e-9
    assert_allclose(X.T @ (residuals - residuals.mean()), 2.0 * model.coef_, atol=1e-6)
    with pytest.raises(pf.InputError, match="at most 15,000"):
        model.coef_interval()


@pytest.mark.parametrize("shape", [(60_000, 600), (600, 60_000)])
def test_iteration_on_threads_is_optimal_for_each_target(shape):
    X, y, weights = sparse_problem(*shape, 0.008)
    targets = np.column_stack([y, np.full(len(y), 3.0), y[::-1]])
    model = pf.Ridge(0.5, standardize=False).fit(X, targets, weights)
    pulls = weights[:, None] * (targets - model.predict(X))
    assert_allclose(pulls.sum(axis=0), 0, atol=1e-5)
    slopes = X.T @ (pulls - np.outer(weights, pulls.sum(axis=0)) / weights.sum())
    assert_allclose(slopes, 0.5 * model.coef_.T, atol=1e-6)


def test_an_alpha_too_small_to_prove_warns_where_no_factor_can_be_had():
    X = sparse.vstack([sparse.eye_array(15_001), sparse.eye_array(15_001) * 2], "csr")
    with pytest.warns(pf.ConvergenceWarning, match="Raise alpha") as caught:
        model = pf.Ridge(1e-30, fit_intercept=False).fit(X, X @ np.arange(15_001.0))
    assert caught[0].filename == __file__
    assert_allclose(model.coef_, np.arange(15_001.0), atol=1e-8)


@pytest.mark.parametrize("estimator", [pf.LeastSquares(), pf.Ridge(), pf.Lasso(cv=3)], ids=repr)
def test_the_kernel_for_many_sparse_rows_gives_the_dense_fit(estimator):
    X, y, weights = sparse_problem(40_000, 151, 0.02)
    targets = np.column_stack([y, y[::-1]])
    expected = clone(estimator).fit(X.toarray(), targets, weights).coef_
    for matrix in X, X.tocsc():
        assert_allclose(clone(estimator).fit(matrix, targets, weights).coef_, expected, atol=1e-7)
    X.data[-2] = np.nan
    with pytest.raises(pf.InputError, match="NaN"):
        clone(estimator).fit(X, y)


@pytest.mark.parametrize("shape", [(1000, 500), (500, 1000)])
@pytest.mark.parametrize("kind", ["rounding", "huge alpha", "huge values", "one huge column"])
def test_iteration_gives_the_dense_fit_on_awkward_scales(shape, kind):
    X, y, weights = sparse_problem(*shape, 0.01)
    X, model = X.toarray(), pf.Ridge(1e160 if kind == "huge alpha" else 3.0)
    if kind == "rounding":
        X[:, -1] = np.where(weights, 0.3, 0.1 + 0.2)
    if kind == "one huge column":
        X[:, -1] *= 1e8
    if kind == "huge values":
        X *= 1e100
    model.set_params(standardize=kind == "rounding")
    expected = clone(model).fit(X, y).predict(X)
    assert_allclose(model.fit(sparse.csr_array(X), y).predict(X), expected, rtol=1e-8)


def test_the_deferred_posterior_keeps_the_penalties_of_the_fit():
    X, y, _ = sparse_problem(1000, 500, 0.01)
    factors = np.ones(500)
    model = pf.Ridge(3.0, penalty_factor=factors).fit(X, y)
    factors[:] = 1e4
    assert_allclose(model.posterior_.mean(), model.coef_, atol=1e-7)
