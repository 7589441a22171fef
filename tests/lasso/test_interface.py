import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import priorfit as pf
from tests.lasso.reference import correlated_problem

both_shapes = pytest.mark.parametrize("shape", [(60, 9), (30, 3001)])


@parametrize_with_checks([pf.Lasso(), pf.Lasso(0.01, l1_ratio=0.5)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def wide_indices(X):
    X = sparse.csc_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMS = {
    "by columns": np.asfortranarray,
    "float32": np.float32,
    "int8": np.int8,
    "int64": np.int64,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "frame": pd.DataFrame,
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
    "csc, 64-bit indices": wide_indices,
}


@both_shapes
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_X_gives_one_answer_and_is_left_unchanged(form, shape):
    X, y = correlated_problem(*shape)
    X = X.round()
    given, expected = FORMS[form](X), pf.lasso_path(X, y)
    path = pf.lasso_path(given, y)
    assert_allclose(path.coef.toarray(), expected.coef.toarray(), atol=1e-9)
    assert_allclose(path.intercept, expected.intercept, atol=1e-9)
    assert_array_equal(given.toarray() if sparse.issparse(given) else given, X)


@both_shapes
def test_weights_count_rows_and_row_sd_divides_them(shape):
    X, y = correlated_problem(*shape)
    counts = np.arange(len(y)) % 4
    repeated = pf.Lasso(0.05).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(pf.Lasso(0.05).fit(X, y, counts).coef_, repeated.coef_, atol=1e-10)
    by_sd = pf.Lasso(0.05).fit(X, y, counts**2, row_sd=np.sqrt(counts.clip(1)))
    assert_allclose(by_sd.coef_, repeated.coef_, atol=1e-10)


@both_shapes
def test_the_default_path_starts_where_the_first_penalised_column_enters(shape):
    X, y = correlated_problem(*shape)
    factors = np.where(np.arange(shape[1]) < 2, 0, 1.5)
    path = pf.lasso_path(X, y, penalty_factor=factors)
    free = np.linalg.lstsq(X[:, :2] - X[:, :2].mean(axis=0), y)[0]
    assert_allclose(path.coef[[0]].data, free)
    assert pf.lasso_path(X, y, path.alphas[0] * 0.999999, penalty_factor=factors).coef.nnz == 3
    assert path.alphas[-1] / path.alphas[0] == pytest.approx(0.01 if shape[1] > 60 else 0.001)


def test_a_path_keeps_the_order_given():
    X, y = correlated_problem(40, 6)
    alphas = [0.01, 5, 0.3, 0.01]
    path = pf.lasso_path(X, y, alphas)
    assert_array_equal(path.alphas, alphas)
    assert_allclose(path.coef.toarray(), [pf.Lasso(alpha).fit(X, y).coef_ for alpha in alphas])


@both_shapes
def test_each_target_is_fitted_as_if_alone(shape):
    X, y = correlated_problem(*shape)
    targets = np.column_stack([y, np.cos(y), np.full_like(y, 2.5)])
    together = pf.Lasso(cv=3).fit(X, targets)
    for index, target in enumerate(targets.T):
        alone = pf.Lasso(cv=3).fit(X, target)
        assert_allclose(together.coef_[index], alone.coef_, atol=1e-10)
        assert_allclose(together.cv_mse_[index], alone.cv_mse_)
    assert_array_equal(together.predict(X)[:, 2], 2.5)


def test_it_is_the_mode_under_a_laplace_prior_and_sparser_than_ridge():
    X, y = correlated_problem(30, 12)
    alpha = pf.lasso_alpha(noise_sd=1.5, prior_scale=0.2, n_rows=30)
    assert pf.lasso_prior_scale(noise_sd=1.5, alpha=alpha, n_rows=30) == pytest.approx(0.2)
    mode = pf.Lasso(alpha, standardize=False, fit_intercept=False).fit(X, y).coef_

    def log_posterior(w):
        return stats.norm.logpdf(y, X @ w, 1.5).sum() + stats.laplace.logpdf(w, scale=0.2).sum()

    nudges = 1e-5 * np.vstack([np.eye(12), -np.eye(12)])
    assert all(log_posterior(mode + nudge) < log_posterior(mode) for nudge in nudges)
    assert np.count_nonzero(mode) < np.count_nonzero(pf.Ridge().fit(X, y).coef_)


def test_the_summary_has_no_intervals_and_points_to_the_bayesian_lasso():
    summary = pf.Lasso().fit(*correlated_problem(50, 5)).summary()
    assert {row["low"] for row in summary.to_dict()["coefficients"]} == {None}
    assert "Bayesian lasso" in repr(summary)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha is -1"),
        ({"alpha": "CV"}, "Did you mean 'cv'"),
        ({"l1_ratio": 1.5}, "between 0 and 1"),
        ({"cv": 1}, "from 2 to"),
        ({"cv": 10**9}, "from 2 to"),
        ({"cv": "loo"}, "unless a splitter"),
        ({"cv": []}, "no split"),
        ({"cv": [([0, 1], [99])]}, "pick among the 20 rows"),
        ({"cv": [1, 2]}, "pair of arrays"),
        ({"tol": 0}, "tol is 0"),
        ({"random_state": None}, "random_state"),
        ({"penalty_factor": [1, 2]}, "each of the 5 columns"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.Lasso(**options).fit(*correlated_problem(20, 5))


def test_bad_arguments_are_named():
    X, y = correlated_problem(20, 5)
    with pytest.raises(pf.InputError, match=r"alphas\[1\] is -1"):
        pf.lasso_path(X, y, [1, -1])
    with pytest.raises(pf.InputError, match="must list one or more"):
        pf.lasso_path(X, y, [])
    with pytest.raises(pf.InputError, match="one target"):
        pf.lasso_path(X, X)
    with pytest.raises(pf.InputError, match="groups has shape"):
        pf.Lasso().fit(X, y, groups=[1, 2])
    with pytest.raises(pf.InputError, match="1 group"):
        pf.Lasso().fit(X, y, groups=np.zeros(20))


@both_shapes
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("row", [0, 11])
def test_a_bad_cell_is_named(row, value, message, form, shape):
    X, y = correlated_problem(*shape)
    X[row, 4] = value
    with pytest.raises(pf.InputError, match=rf"X\[{row}, 4\] is {message}"):
        pf.Lasso().fit(form(X), y)


def peak_bytes(X, y):
    pf.lasso_path(X, y, 10.0)
    tracemalloc.start()
    try:
        pf.lasso_path(X, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_on_wide_and_sparse_data():
    X, y = correlated_problem(100, 20_000)
    pf.lasso_path(X[:, :2000], y)
    assert peak_bytes(X, y) < X.nbytes
    X = sparse.random_array((3000, 30_000), density=1e-3, rng=0, format="csc")
    pf.lasso_path(X[:, :600], y := X[:, :20].sum(axis=1))
    assert peak_bytes(X, y) < 3000 * 30_000 * 8 / 20


def test_threads_do_not_change_the_answer():
    X, y = correlated_problem(40, 2500)
    with threadpool_limits(1):
        expected = pf.Lasso(cv=3).fit(X, y).coef_
    with ThreadPoolExecutor(3) as pool:
        for coef in pool.map(lambda _: pf.Lasso(cv=3).fit(X, y).coef_, range(3)):
            assert_allclose(coef, expected, atol=1e-12)


def test_reading_a_fit_does_not_import_numba():
    code = "import sys, priorfit.regression.lasso; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
