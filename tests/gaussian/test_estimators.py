"""The estimators as users hold them: kinds of input, invariances, batches and errors."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

import priorfit as pf
from tests.gaussian.twin import problem

MODELS = [pf.LeastSquares(), pf.Ridge(), pf.Ridge(2.0)]


def everything(model):
    return np.hstack(
        [model.intercept_, model.coef_, model.intercept_se_, model.coef_se_, model.noise_sd_]
    )


@parametrize_with_checks(MODELS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    x = np.random.default_rng(0).uniform(-1, 1, (60, 1))
    y = x[:, 0] ** 3 + 0.01 * np.random.default_rng(1).normal(size=60)
    grid = {"polynomialfeatures__degree": [1, 3], "ridge__alpha": ["loo", 1e4]}
    search = GridSearchCV(make_pipeline(PolynomialFeatures(), pf.Ridge()), grid).fit(x, y)
    assert search.best_params_ == {"polynomialfeatures__degree": 3, "ridge__alpha": "loo"}


@given(
    seed=st.integers(0, 10**6),
    wide=st.booleans(),
    model=st.sampled_from([*MODELS, pf.Ridge("loo")]),
)
def test_units_and_offsets_change_nothing_but_the_units(seed, wide, model):
    rng = np.random.default_rng(seed)
    X, y = problem(*((10, 25) if wide and isinstance(model, pf.Ridge) else (30, 5)), seed)
    X, y = np.round(X * 1024), np.round(y * 1024)  # so that shifting and scaling are exact
    units, y_unit = 2.0 ** rng.integers(-150, 150, X.shape[1]), 2.0 ** rng.integers(-150, 150)
    moved = (X + rng.integers(0, 10**13, X.shape[1])) * units
    plain, other = clone(model).fit(X, y), clone(model).fit(moved, (y + 1e12) * y_unit)
    size = np.abs(plain.coef_).max()
    tolerance = 1e-6 if getattr(model, "alpha", None) == "loo" else 1e-9
    assert_allclose(other.coef_ * units / y_unit, plain.coef_, atol=tolerance * size)
    assert_allclose(other.coef_se_ * units / y_unit, plain.coef_se_, rtol=100 * tolerance)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [(5000, 8), (30, 70)])
def test_partial_fit_equals_one_fit(model, shape):
    X, y = problem(*shape)
    X[:, 0] = 1.7e12 + 1000 * np.arange(shape[0])
    counts = np.random.default_rng(0).uniform(0.5, 1.0, shape[0])
    counts[:3], counts[3:5] = 1, 0
    stepwise = clone(model).set_params(noise_sd=1.0 if shape[0] < shape[1] else None)
    whole = clone(stepwise).fit(X, y, counts)
    for part in np.split(np.arange(shape[0]), [1, 3, 5, 21]):
        stepwise.partial_fit(X[part], y[part], counts[part])
    assert_allclose(everything(stepwise), everything(whole), rtol=1e-9)


def test_a_failed_fit_leaves_the_model_as_it_was():
    X, y = problem(50, 3)
    model = pf.Ridge().fit(X[:30], y[:30])
    before = pickle.dumps(model)
    for bad in [(X * np.nan, y), (X[:, :2], y), (X, np.c_[y, y]), (X, y[:3]), (X, y, -y)]:
        with pytest.raises(ValueError, match=r"NaN|features|targets|rows|sample_weight"):
            model.partial_fit(*bad)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2] * np.nan, y)
    assert pickle.dumps(model) == before
    assert_allclose(model.partial_fit(X[30:], y[30:]).coef_, pf.Ridge().fit(X, y).coef_)
    with pytest.raises(pf.InputError, match="loo"):
        pf.Ridge("loo").partial_fit(X, y)


@pytest.mark.parametrize("model", [*MODELS, pf.Ridge("loo"), pf.Ridge(priors={0: pf.Normal(1, 1)})])
def test_several_targets_equal_separate_fits(model):
    X, y = problem(60, 4)
    targets = np.column_stack([y, 1e6 * np.sin(y), X[:, 1] + np.cos(y)])
    joint = clone(model).fit(X, targets)
    for at in range(3):
        alone = clone(model).fit(X, targets[:, at])
        assert_allclose(joint.coef_[at], alone.coef_, rtol=1e-8)
        assert_allclose(joint.coef_interval()[1][at], alone.coef_interval()[1], rtol=1e-8)
        assert_allclose(
            joint.predict_interval(X)[0][:, at], alone.predict_interval(X)[0], rtol=1e-8
        )
    assert_allclose(
        pf.ridge_path(X, targets, [1.0]).loo_mse[:, 0], pf.ridge_path(X, y, 1.0).loo_mse
    )


@pytest.mark.parametrize("shape", [(3000, 40), (40, 300)])
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int32),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        np.ndarray.tolist,
        sparse.coo_matrix,
        sparse.csc_array,
        lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "int32"}),
        pl.DataFrame,
    ],
)
def test_every_kind_of_input_gives_the_float64_answer(convert, shape):
    X, y = problem(*shape)
    X = np.round(1000 * X) * (np.random.default_rng(0).random(shape) < 0.01)
    X[:, 0] += 1e7  # a full column far from zero, which sparse products would cancel
    expected, model = pf.Ridge().fit(X, y), pf.Ridge().fit(convert(X), y)
    assert_allclose(everything(model), everything(expected), rtol=1e-8, atol=1e-14)
    assert_allclose(model.predict_interval(convert(X)), expected.predict_interval(X), rtol=1e-8)


def test_frames_keep_their_names():
    X, y = problem(30, 2)
    table = pd.DataFrame(X, columns=["area", "<b>\x1b"])
    model = pf.Ridge().fit(table, y)
    assert model.summary().to_pandas()["term"].tolist() == ["Intercept", "area", "<b>\x1b"]
    assert model.summary().to_polars()["estimate"][1] == model.posterior_.marginal("area").mean()
    assert "\x1b" not in str(model.summary())
    assert "<b>" not in model.summary()._repr_html_()
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.iloc[:, ::-1])


@pytest.mark.parametrize("shape", [(200_000, 30), (50, 40_000)])
def test_memory_has_no_copy_of_tall_data_and_no_square_of_wide_data(shape):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 7.0
    tracemalloc.start()
    pf.Ridge().fit(X, y).coef_interval()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes * (0.1 if shape[0] > shape[1] else 2)


def spoiled(array, position, value):
    array = array.copy()
    array[position] = value
    return array


@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(20, 3), (9000, 30), (20, 300)])
def test_bad_values_are_named_on_every_route(shape, as_input):
    X, y = problem(*shape)
    X *= np.random.default_rng(0).random(shape) < 0.02
    X[:2] = 1.0
    model = pf.Ridge().fit(X, y)
    for value, shown in [(np.nan, "NaN"), (-np.inf, "infinity")]:
        bad = as_input(spoiled(X, (17, 2), value))
        for call in (lambda bad: pf.Ridge().fit(bad, y), model.predict, model.predict_interval):
            with pytest.raises(pf.InputError, match=rf"X\[17, 2\] is {shown}"):
                call(bad)
    for unit in (1e200, 1e-200):
        with pytest.raises(pf.InputError, match="other units"):
            pf.Ridge().fit(as_input(X * unit), y)


X_SMALL, Y_SMALL = problem(10, 2)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"y": spoiled(Y_SMALL, 4, np.nan)}, r"y\[4\] is NaN"),
        ({}, {"y": Y_SMALL[:9]}, r"10 rows but y has shape \(9,\)"),
        ({}, {"X": X_SMALL[:0], "y": []}, "empty"),
        ({}, {"X": np.ma.masked_greater(X_SMALL, 0)}, "NaN"),
        ({}, {"X": pd.DataFrame({"town": list("abcdefghij")})}, "'town'.*priorfit.fit"),
        ({}, {"sample_weight": spoiled(np.ones(10), 3, -1)}, r"sample_weight\[3\] is -1"),
        ({}, {"sample_weight": np.full(10, 0.1)}, "row_sd"),
        ({}, {"row_sd": np.zeros(10)}, r"row_sd\[0\] is 0"),
        ({"alpha": "evidense"}, {}, "Did you mean 'evidence'"),
        ({"alpha": -1}, {}, "alpha is -1"),
        ({"noise_sd": 0}, {}, "noise_sd is 0"),
        ({"standardize": "no"}, {}, "True or False"),
        ({"penalty_factor": [1]}, {}, "each of the 2 columns"),
        ({}, {"X": sparse.eye_array(20_000), "y": np.ones(20_000)}, "at most 15,000"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(options, arguments, message):
    with pytest.raises(pf.InputError, match=message):
        pf.Ridge(**options).fit(**{"X": X_SMALL, "y": Y_SMALL, **arguments})


def threaded_fit(_=None):
    return pf.Ridge().fit(*problem(20_000, 40)).coef_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_from_several_threads_and_after_a_fork():
    expected, before = threaded_fit(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(threaded_fit, range(8))), [expected] * 8)
    assert threadpool_info() == before
    if "fork" in multiprocessing.get_all_start_methods():
        reader, writer = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(
            target=lambda: writer.send(threaded_fit())
        )
        child.start()
        assert reader.poll(60)
        assert_array_equal(reader.recv(), expected)
        child.join()


@pytest.mark.parametrize("kind", ["plain", "few rows", "sparse", "exact", "dependent"])
@pytest.mark.parametrize(
    "estimator",
    [pf.LeastSquares(), pf.Ridge(), pf.Ridge("loo"), pf.Ridge(2.0, fit_intercept=False)],
    ids=repr,
)
def test_hundreds_of_targets_are_each_fitted_as_if_alone(estimator, kind):
    rng = np.random.default_rng(0)
    X = rng.normal(3, 1, (40 if kind == "few rows" else 900, 7))
    if kind == "sparse":
        X *= rng.random(X.shape) < 0.03
    if kind == "dependent":
        X[:, 0] = X[:, 1]
    noise = rng.normal(size=(len(X), 300)) * (1e-9 if kind == "exact" else rng.uniform(1, 9, 300))
    y, weights = 50 + X @ rng.normal(size=(7, 300)) + noise, rng.integers(1, 4, len(X))
    matrix = sparse.csr_array(X) if kind == "sparse" else X
    models = [clone(estimator).fit(matrix, y, weights)]
    if getattr(estimator, "alpha", None) != "loo":
        first = clone(estimator).fit(matrix[:20], y[:20], weights[:20])
        models.append(first.partial_fit(matrix[20:], y[20:], weights[20:]))
    for target in (0, 151, 299):
        alone = clone(estimator).fit(X, y[:, target], weights)
        for model in models:
            assert_allclose(model.coef_[target], alone.coef_, rtol=1e-7, atol=1e-9)
            assert_allclose(model.noise_sd_[target], alone.noise_sd_, rtol=1e-4)
            assert_allclose(
                model.predict_interval(X[:3])[0][:, target], alone.predict_interval(X[:3])[0]
            )


@pytest.mark.parametrize("offset", [0, 1e9])
def test_sparse_rows_get_the_intervals_of_dense_ones(offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 60)) * (rng.random((900, 60)) < 0.015)
    X[:, 0] = offset + rng.normal(size=900)
    model = pf.Ridge().fit(X, X[:, 1] + rng.normal(size=900))
    widths = [
        np.subtract(*model.predict_interval(rows, noise=False)) for rows in (sparse.csr_array(X), X)
    ]
    assert_allclose(*widths, rtol=1e-10)


@pytest.mark.parametrize("factors", [{"c": 0}, pd.Series({"c": 0, "b": 1, "a": 2})])
def test_a_path_reads_penalties_by_name(factors):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=list("abc"))
    path = pf.ridge_path(X, X.sum(axis=1), [100], penalty_factor=factors)
    assert_allclose(path.coef[0], pf.Ridge(100, penalty_factor=factors).fit(X, X.sum(axis=1)).coef_)
