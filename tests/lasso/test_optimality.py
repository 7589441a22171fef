"""Every route reaches the true minimum, as judged by code that shares nothing with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNet, Ridge

import priorfit as pf
from priorfit.regression.lasso import batches
from priorfit.regression.lasso.newton import Newton
from priorfit.regression.lasso.optimality import Penalty, duality_gaps
from tests.hard_cases import assert_expected, hard_cases, regression_arrays
from tests.lasso.reference import (
    ROUTES,
    awkward_problem,
    correlated_problem,
    force_route,
    independent_gaps,
)

pytestmark = pytest.mark.filterwarnings("error::priorfit.ConvergenceWarning")
each_route = pytest.mark.parametrize("route", ROUTES)


def assert_optimal(X, y, path, **options):
    assert path.gap.max() <= 1e-9
    assert independent_gaps(X, y, path, **options).max() <= 1.001e-9


@each_route
@hard_cases("lasso")
def test_hard_cases(case, route, monkeypatch):
    X, y = regression_arrays(case)
    X = force_route(monkeypatch, route, X.toarray() if sparse.issparse(X) else X)
    model = pf.Lasso(case["input"]["alpha"], standardize=False)
    model.fit(X, y, case["input"].get("sample_weight"))
    assert_expected(case, coef=model.coef_, intercept=model.intercept_)
    assert_array_equal(model.coef_ == 0, np.equal(case["expect"]["coef"], 0))


@each_route
@pytest.mark.parametrize("seed", range(60))
def test_awkward_problems_down_to_tiny_alphas(seed, route, monkeypatch):
    X, y, options = awkward_problem(seed)
    alphas = y.std() * np.array([1, 0.9, 0.8, 0.5, 0.1, 1e-2, 1e-3, 1e-6, 1e-10])
    path = pf.lasso_path(force_route(monkeypatch, route, X), y, alphas, **options)
    assert_optimal(X, y, path, **options)


@each_route
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
@pytest.mark.parametrize("shape", [(83, 13), (31, 257)])
def test_agrees_with_scikit_learn(shape, l1_ratio, positive, route, monkeypatch):
    X, y = correlated_problem(*shape)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    options = {"l1_ratio": l1_ratio, "positive": positive}
    peer = ElasticNet(0.05, tol=1e-14, max_iter=10**6, **options).fit(X, y, weights)
    ours = pf.Lasso(0.05, standardize=False, tol=1e-12, **options)
    ours.fit(force_route(monkeypatch, route, X), y, weights)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-9)
    assert_array_equal(ours.coef_ == 0, peer.coef_ == 0)
    assert ours.intercept_ == pytest.approx(peer.intercept_, abs=1e-8)


def test_the_ends_of_the_family_are_least_squares_and_ridge():
    X, y = correlated_problem(50, 7)
    assert_allclose(pf.Lasso(0).fit(X, y).coef_, np.linalg.lstsq(X - X.mean(axis=0), y)[0])
    pure_ridge = pf.Lasso(0.2, l1_ratio=0, standardize=False).fit(X, y)
    assert_allclose(pure_ridge.coef_, Ridge(0.2 * 50).fit(X, y).coef_)


@pytest.mark.parametrize("name", ["leukemia", "riboflavin", "gasoline"])
def test_public_wide_data(name, data_folder):
    stored = np.load(data_folder / "wide" / f"{name}.npz")
    path = pf.lasso_path(stored["X"], stored["y"])
    ends = pf.lasso_path(stored["X"], stored["y"], path.alphas[[30, 99]])
    assert_optimal(stored["X"], stored["y"], ends)
    assert_allclose(path.coef[[30, 99]].toarray(), ends.coef.toarray(), rtol=1e-7)


@pytest.mark.parametrize(
    ("shape", "options"),
    [((700, 320), {}), ((700, 320), {"l1_ratio": 0.5}), ((20, 1500), {"l1_ratio": 0.01})],
)
def test_paths_that_use_two_chains_or_change_solver(shape, options):
    X, y = correlated_problem(*shape)
    assert_optimal(X, y, pf.lasso_path(X, y, np.geomspace(3, 0.003, 25), **options), **options)


@pytest.mark.parametrize("change", [lambda X: X + 1e9, lambda X: X * 1e-60, lambda X: X * 1e60])
def test_columns_beyond_single_precision_are_screened_rightly(change):
    X, y = correlated_problem(30, 3001)
    X = (X * 64).round() / 64
    expected, path = pf.lasso_path(X, y), pf.lasso_path(change(X), y)
    units = np.ptp(change(X)[:, 0]) / np.ptp(X[:, 0])
    assert_allclose(path.coef.toarray() * units, expected.coef.toarray(), atol=1e-9)


@each_route
def test_a_column_constant_up_to_rounding_is_never_selected(route, monkeypatch):
    X, y = correlated_problem(40, 60)
    X[:, 7] = np.where(y > np.median(y), 0.1 + 0.2, 0.3)
    assert pf.Lasso(0.05).fit(force_route(monkeypatch, route, X), y).coef_[7] == 0


@each_route
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_one_vast_column_among_unstandardised_ones(l1_ratio, route, monkeypatch):
    X, y = correlated_problem(30, 200)
    X[:, 2] *= 1e8
    options = {"l1_ratio": l1_ratio, "standardize": False}
    path = pf.lasso_path(force_route(monkeypatch, route, X), y, [1, 0.1, 0.01], **options)
    assert_optimal(X, y, path, **options)


def test_of_equal_columns_one_is_selected():
    X, y = correlated_problem(40, 6)
    alone, copies = pf.Lasso(0.05).fit(X, y), pf.Lasso(0.05).fit(np.tile(X, 2000), y)
    assert np.count_nonzero(copies.coef_) == np.count_nonzero(alone.coef_)
    assert_allclose(copies.coef_.reshape(-1, 6).sum(axis=0), alone.coef_)


def test_newton_takes_over_from_a_descent_stalled_by_equal_sparse_columns(monkeypatch):
    rng, calls, settle = np.random.default_rng(2), [], Newton.settle
    X = sparse.random_array((200, 30), density=0.05, rng=rng, format="csc")[:, np.arange(2000) % 30]
    y = X[:, :9].sum(axis=1) + 0.1 * rng.normal(size=200)
    monkeypatch.setattr(Newton, "settle", lambda *given: calls.append(1) or settle(*given))
    assert_optimal(X, y, pf.lasso_path(X, y, [0.1, 0.03, 0.01], l1_ratio=0.05), l1_ratio=0.05)
    assert calls


def stalling_problem():
    rng = np.random.default_rng(3)
    return sparse.random_array((520, 900), density=0.02, rng=rng), rng.normal(size=520)


def test_the_exact_solver_takes_over_from_a_stalled_descent():
    X, y = stalling_problem()
    assert_optimal(X, y, pf.lasso_path(X, y, [1e-2, 1e-5]))


def test_a_solver_that_falls_short_says_so_and_its_gap_is_true(monkeypatch):
    monkeypatch.setattr(batches, "LARGEST_FACTOR", 0)
    monkeypatch.setattr(batches, "MOST_SWEEPS", 100)
    X, y = stalling_problem()
    with pytest.warns(pf.ConvergenceWarning, match="duality gap"):
        path = pf.lasso_path(X, y, [1e-5])
    assert path.gap[0] > 1e-9
    assert_allclose(path.gap, independent_gaps(X, y, path), rtol=1e-3)


def test_the_gap_of_a_wrong_answer_worked_by_hand():
    # One column with correlation 0.8, at alpha 0.2: w = 0 leaves the dual point a quarter of y.
    penalty, correlations = Penalty(np.ones(1), np.zeros(1), False), np.array([0.8])
    coef = np.array([[0.0], [0.6]])
    gaps = duality_gaps(coef, correlations - coef, correlations, penalty, np.full(2, 0.2))
    assert_allclose(gaps, [0.75**2, 0], atol=1e-12)
