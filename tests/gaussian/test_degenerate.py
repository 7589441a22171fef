"""Tiny, tied and constant data: every outcome is the right answer or a clear error."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import priorfit as pf
from tests.gaussian import twin


def degenerate_problem(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([1, 2, 3, 5, 9, 30]), rng.choice([1, 2, 3, 8, 40])
    X = rng.integers(-2, 3, (n_rows, n_columns)) * (
        rng.random((n_rows, n_columns)) < rng.choice([0, 0.03, 0.3, 1])
    )
    X = X[rng.integers(n_rows, size=n_rows)][
        :, rng.integers(n_columns, size=n_columns)
    ] + rng.choice([0, 0, 7.0])
    y = [np.zeros(n_rows), X[:, 0] + 1, rng.normal(size=n_rows), rng.normal(size=n_rows)][
        rng.integers(4)
    ]
    weights = (
        np.append(1, rng.integers(3, size=n_rows - 1)) if rng.random() < 0.4 else np.ones(n_rows)
    )
    options = {
        "fit_intercept": bool(rng.random() < 0.7),
        "standardize": bool(rng.random() < 0.7),
        "penalty_factor": rng.choice([0, 1, 1, 1, 3.0], n_columns) if rng.random() < 0.4 else None,
    }
    return (sparse.csr_array(X) if rng.random() < 0.4 else X), X, y, weights, options


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    alpha=st.sampled_from([0, 0.5, "evidence", "loo"]),
    believe=st.booleans(),
)
def test_ridge_is_stationary_and_answers_every_question(seed, alpha, believe):
    given_X, X, y, weights, options = degenerate_problem(seed)
    priors = {0: pf.Normal(1, 2)} if believe and alpha != "loo" else None
    try:
        model = pf.Ridge(alpha, priors=priors, **options).fit(given_X, y, weights)
    except pf.InputError as error:
        reason = str(error)
    else:
        reason, pull = None, weights * (y - model.predict(given_X))
        penalty = model.alpha_ * twin.penalties(X, weights, **options)
        first = 1 if priors else 0
        assert_allclose((X.T @ pull)[first:], (penalty * model.coef_)[first:], atol=1e-7)
        if "no intervals" not in str(model.summary()):
            low, high = model.predict_interval(X[weights > 0])
            assert (low <= high).all()
            assert np.isfinite(high).all()
    assert reason is None or "noise" in reason or "two rows" in reason


@settings(max_examples=150)
@given(seed=st.integers(0, 10**6))
def test_leave_one_out_matches_refits(seed):
    given_X, X, y, weights, options = degenerate_problem(seed)
    if np.count_nonzero(weights) > 1:
        path = pf.ridge_path(given_X, y, [0.3], sample_weight=weights, **options)
        penalty = 0.3 * twin.penalties(X, weights, **options)
        expected = twin.leave_one_out(
            X, y, penalty, weights, fit_intercept=options["fit_intercept"]
        )
        assert_allclose(path.loo_mse, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("priors", [None, {3: pf.Normal(0, 5)}])
@pytest.mark.parametrize("copies", [2, 5, 30])
def test_copying_every_row_does_not_make_wide_data_look_noise_free(copies, priors):
    X, y = twin.problem(60, 200)
    plain = pf.Ridge(priors=priors).fit(X, y)
    copied = pf.Ridge(priors=priors).fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    weighted = pf.Ridge(priors=priors).fit(X, y, np.full(60, copies))
    assert_allclose(copied.alpha_, copies * plain.alpha_, rtol=1e-6)
    assert_allclose(copied.noise_sd_, plain.noise_sd_, rtol=0.05)
    assert_allclose(weighted.alpha_, copied.alpha_, rtol=1e-6)


def test_a_few_copied_rows_do_not_make_wide_data_look_noise_free():
    X, y = twin.problem(60, 200)
    plain, rows = pf.Ridge().fit(X, y), np.arange(63) % 60
    copied = pf.Ridge().fit(X[rows], y[rows])
    assert_allclose(copied.noise_sd_, plain.noise_sd_, rtol=0.2)
    assert_allclose(pf.Ridge().fit(X, y, np.bincount(rows)).alpha_, copied.alpha_)
    low_rank = X[:, :4] @ X[:4]
    assert pf.Ridge().fit(low_rank, low_rank[:, 0]).noise_sd_ < 1e-9


@pytest.mark.parametrize("alpha", ["evidence", "loo"])
def test_raw_columns_in_extreme_units_give_the_same_fit(alpha):
    X, y = twin.problem(50, 3)
    expected = pf.Ridge(alpha, standardize=False).fit(X, y).coef_
    model = pf.Ridge(alpha, standardize=False).fit(X * 1e-100, y * 1e100)
    assert_allclose(model.coef_ / 1e200, expected, rtol=1e-8)


@pytest.mark.parametrize("priors", [None, {0: pf.Normal(0, 5), 1: pf.Normal(0, 5)}])
@pytest.mark.parametrize(
    ("shape", "n_rows"),
    [((82, 100), 130), ((60, 100), 600), ((10, 100), 900), ((12, 20), 20), ((99, 100), 102)],
)
def test_resampled_rows_keep_the_noise_of_the_distinct_ones(shape, n_rows, priors):
    X, y = twin.problem(*shape)
    rows = np.arange(n_rows) % len(y)
    plain, copied = (pf.Ridge(priors=priors).fit(X[each], y[each]) for each in (slice(None), rows))
    assert_allclose(copied.noise_sd_, plain.noise_sd_, rtol=0.3)


def test_an_identifier_with_two_copied_rows_keeps_the_noise():
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=300), np.arange(302) % 300
    table = {"x": x, "y": x + rng.normal(size=300), "id": np.array([f"a{i}" for i in range(300)])}
    copied = {name: values[rows] for name, values in table.items()}
    fits = [pf.fit("y ~ x + id", each) for each in (table, copied)]
    assert_allclose(*(fit.estimate.noise_sd for fit in fits), rtol=0.1)


def test_noise_free_indicators_are_believed_and_noted():
    X = np.column_stack([np.eye(12)[np.arange(200) % 12], np.arange(200.0)])
    model = pf.Ridge().fit(X, X @ np.arange(13.0))
    assert model.noise_sd_ < 1e-9
    assert "The fit is exact" in model.summary().notes[0]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_one_huge_raw_column_in_wide_data_keeps_its_digits(layout):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8, 400)) * (rng.random((8, 400)) < 0.03), rng.normal(size=8)
    X[:, 0] = 1e8 * rng.normal(size=8)
    model = pf.Ridge(1.0, standardize=False, fit_intercept=False, noise_sd=1).fit(layout(X), y)
    with mpmath.workdps(60):
        exact, response = mpmath.matrix(X.tolist()), mpmath.matrix(y.tolist())
        pulled = exact[:, 0].T * (exact * exact.T + mpmath.eye(8)) ** -1
        coef, se = float((pulled * response)[0]), float((1 - (pulled * exact[:, 0])[0]) ** 0.5)
    assert_allclose([model.coef_[0], model.coef_se_[0]], [coef, se], rtol=1e-6)
