"""The estimators on Dask arrays give what they give on the same rows in memory."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import priorfit as pf

ROWS = 1203
UNEVEN = (0, 1, 400, 0, 3, 97, 211, 5, 5, 481, 0)
EXACT = [pf.LeastSquares(), pf.Ridge(), pf.Lasso(), pf.Lasso(0.05), pf.Ridge(fit_intercept=False)]


@pytest.fixture(autouse=True)
def _in_this_thread():
    """Tests that ask for ``client`` run on the cluster instead."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def rows():
    """Sorted and drifting: one column is a time stamp, and one is zero until near the end."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 6)) * np.geomspace(0.1, 10, ROWS)[:, None]
    X[:, 0] = 1e4 + np.arange(ROWS)
    X[:1100, 1] = 0
    y = 5 + X @ [0.01, 1, 0, -2, 0, 0.3] + rng.normal(size=ROWS)
    return X, y


def chunked(X, y):
    return da.from_array(X, (UNEVEN, (2, 3, 1))), da.from_array(y, 500)


def unknown(array):
    """The same chunks, of sizes that Dask no longer knows."""
    return array[da.ones(len(array), chunks=array.chunks[:1], dtype=bool)]


def assert_same_fit(fitted, expected):
    for name in ("coef_", "intercept_", "alpha_", "coef_se_", "noise_sd_", "cv_mse_"):
        if getattr(expected, name, None) is not None:
            assert_allclose(getattr(fitted, name), getattr(expected, name), 1e-9, err_msg=name)
            assert np.shape(getattr(fitted, name)) == np.shape(getattr(expected, name))


@pytest.mark.parametrize("estimator", EXACT, ids=repr)
def test_a_cluster_gives_the_fit_in_memory(estimator, rows, client):
    rng = np.random.default_rng(1)
    counts, sd = rng.integers(4, size=ROWS), rng.uniform(1, 2, ROWS)
    counts[:401] = 0  # whole chunks without weight
    fitted = clone(estimator).fit(*chunked(*rows), da.from_array(counts, 77), row_sd=sd)
    assert_same_fit(fitted, clone(estimator).fit(*rows, counts, row_sd=sd))


@pytest.mark.parametrize("kind", [pf.BayesianLasso, pf.Horseshoe])
def test_the_samplers_agree_within_monte_carlo_error(kind, rows, client):
    fitted, expected = kind(random_state=1).fit(*chunked(*rows)), kind().fit(*rows)
    error = expected.posterior_.cov().diagonal() * (
        1 / fitted.ess_["coef"] + 1 / expected.ess_["coef"]
    )
    assert (np.abs(fitted.coef_ - expected.coef_) < 4 * np.sqrt(error)).all()
    assert_allclose(fitted.noise_sd_, expected.noise_sd_, rtol=0.01)
    new = da.from_array(rows[0][-9:], 4)
    assert_allclose(
        dask.compute(*fitted.predict_interval(new)), fitted.predict_interval(rows[0][-9:])
    )


def test_the_workers_change_no_digit(rows, client):
    on_cluster = pf.Ridge().fit(*chunked(*rows))
    with dask.config.set(scheduler="threads"):
        assert_array_equal(pf.Ridge().fit(*chunked(*rows)).coef_, on_cluster.coef_)


def test_arrays_that_live_on_the_workers(rows, client):
    X, y = client.persist([da.from_array(each, 100) for each in rows])
    assert_same_fit(pf.Ridge().fit(X, y), pf.Ridge().fit(*rows))


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, ROWS), max_size=6), other=st.integers(300, ROWS))
def test_folds_do_not_depend_on_the_chunks(rows, cuts, other):
    sizes = tuple(np.diff([0, *sorted(cuts), ROWS]).tolist())
    X, y = da.from_array(rows[0], (sizes, 6)), da.from_array(rows[1], other)
    assert_same_fit(pf.Lasso(cv=7).fit(X, y), pf.Lasso(cv=7).fit(*rows))


@pytest.mark.parametrize("estimator", [pf.Ridge(), pf.Lasso()], ids=repr)
@pytest.mark.parametrize("response", ["paired", "chunked otherwise", "known", "in memory"])
def test_chunks_of_unknown_size(estimator, response, rows):
    X = unknown(da.from_array(rows[0], (UNEVEN, 4)))
    y = {
        "paired": unknown(da.from_array(rows[1], (UNEVEN,))),
        "chunked otherwise": unknown(da.from_array(rows[1], 700)),
        "known": da.from_array(rows[1], 110),
        "in memory": rows[1].tolist(),
    }[response]
    assert_same_fit(clone(estimator).fit(X, y), clone(estimator).fit(*rows))
    assert np.isnan(X.shape[0])


def test_each_chunk_is_made_once_though_x_and_y_share_it(rows):
    made = []
    table = da.from_array(np.column_stack(rows), (300, 7))
    table = unknown(table.map_blocks(lambda chunk: made.append(1) or chunk, meta=table._meta))
    pf.Ridge().fit(table[:, :-1], table[:, -1], sample_weight=2)
    assert len(made) == 5


@pytest.mark.parametrize("convert", [np.float32, sparse.csr_array, np.ma.masked_invalid])
def test_other_kinds_of_chunk(convert, rows):
    X, y = da.from_array(rows[0], (500, 4)).map_blocks(convert), da.from_array(rows[1], 500)
    fitted, expected = pf.Ridge().fit(X, y), pf.Ridge().fit(convert(rows[0]), rows[1])
    assert_same_fit(fitted, expected)
    assert_allclose(fitted.predict(X).compute(), expected.predict(convert(rows[0])))


def test_wide_ridge():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(30, 80)), rng.normal(size=30)
    assert_same_fit(pf.Ridge(3).fit(da.from_array(X, 7), y), pf.Ridge(3).fit(X, y))


def test_a_dask_frame_keeps_its_names(rows):
    frame = pd.DataFrame(rows[0], columns=list("abcdef")).assign(g=rows[0][:, 2] > 0, y=rows[1])
    lazy = dd.from_pandas(frame, npartitions=3)
    fitted = pf.Ridge().fit(lazy.drop(columns="y"), lazy["y"])
    expected = pf.Ridge().fit(frame.drop(columns="y"), frame["y"])
    assert_same_fit(fitted, expected)
    assert list(fitted.feature_names_in_) == list("abcdefg")
    predicted = fitted.predict(lazy.drop(columns="y"))
    assert_allclose(predicted.compute(), expected.predict(frame.drop(columns="y")))
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(lazy[list("gfedcba")])


def test_partial_fit_mixes_dask_and_memory(rows):
    X, y = rows
    model = pf.Ridge().partial_fit(da.from_array(X[:500], 200), y[:500])
    model.partial_fit(X[500:600], y[500:600]).partial_fit(da.from_array(X[600:], 200), y[600:])
    assert_same_fit(model, pf.Ridge().fit(X, y))


@pytest.mark.parametrize("targets", [(), (1,), (3,)])
def test_predictions_stay_lazy_and_outlive_a_new_fit(targets, rows, client):
    X, sd = rows[0], np.linspace(1, 2, ROWS)
    y = (rows[1] + np.random.default_rng(3).normal(size=(*targets, ROWS))).T
    lazy_X = da.from_array(X, (UNEVEN, 4))
    model = pf.Ridge().fit(lazy_X, da.from_array(y, (600, 2)[: y.ndim]))

    def predictions(model, X):
        bounds = model.predict_interval(X, level=0.8, row_sd=sd)
        of_mean = model.predict_interval(X, noise=False)
        return [model.predict(X), *model.predict(X, return_std=True), *bounds, *of_mean]

    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too early")):
        lazy = predictions(model, lazy_X)
    model.fit(X, -y)
    expected = predictions(pf.Ridge().fit(X, y), X)
    assert [each.shape for each in lazy] == [each.shape for each in expected]
    assert_allclose(dask.compute(*lazy), expected, rtol=1e-9, atol=1e-9)


def test_bad_options_for_a_prediction_fail_at_once(rows):
    model, X = pf.Ridge().fit(*rows), da.from_array(rows[0], 500)
    with pytest.raises(ValueError, match="level is 95"):
        model.predict_interval(X, level=95)
    with pytest.raises(ValueError, match="expecting 6 features"):
        model.predict(X[:, :5])


def test_a_bad_value_is_placed_and_the_earlier_fit_kept(rows, client):
    X = rows[0].copy()
    X[1004, 3] = np.nan
    model = pf.Ridge().fit(*rows)
    with pytest.raises(ValueError, match=r"chunk 2 .* row 1,000 of the whole: X\[4, 3\] is NaN"):
        model.fit(da.from_array(X, (500, 2)), rows[1])
    assert_same_fit(model, pf.Ridge().fit(*rows))
    with pytest.raises(ValueError, match=r"chunk 2 .* row 1,000 of the whole: X\[4, 3\] is NaN"):
        model.predict(da.from_array(X, (500, 2))).compute()


ONES = da.ones((20, 3), chunks=8)
ONE = ONES[:, 0]


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (pf.Ridge("loo"), {}, "cannot run on Dask, because alpha='loo'"),
        (pf.Lasso(cv=KFold(3)), {}, "cannot run on Dask, because cv is a splitter"),
        (pf.Lasso(), {"groups": np.arange(20)}, "cannot run on Dask, because folds by groups"),
        (pf.Lasso(), {"X": da.ones((20, 30))}, "more columns than rows"),
        (pf.Lasso(1), {"X": unknown(da.ones((20, 30))), "y": unknown(da.ones(20))}, "more col"),
        (pf.Ridge(), {"X": da.ones((10**7, 10**5)), "y": da.ones(10**7)}, "100,000 columns"),
        (pf.Ridge(), {"X": ONE}, "must have rows and columns"),
        (pf.Ridge(), {"X": ONES[:0], "y": ONE[:0]}, "X has no rows"),
        (pf.Ridge(), {"y": None}, "y is None"),
        (pf.Ridge(), {"y": 1.0}, r"y has shape \(\)"),
        (pf.Ridge(), {"y": ONE[1:]}, r"20 rows but y has shape \(19,\)"),
        (pf.Ridge(), {"X": unknown(ONES), "y": unknown(ONE[1:])}, "chunk 0 .* 8 rows but y"),
        (pf.Ridge(), {"sample_weight": 0 * ONE}, "Every sample_weight is zero"),
        (pf.Ridge(), {"sample_weight": -ONE}, "sample_weight.* not negative"),
        (pf.Ridge(), {"row_sd": ONES}, r"row_sd has shape \(20, 3\)"),
    ],
)
def test_refusals(estimator, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(**{"X": ONES, "y": ONE, **arguments})


def test_dask_is_not_imported_unless_it_is_used():
    script = (
        "import sys, priorfit as pf;"
        "pf.Ridge().fit([[0], [1], [3]], [1, 2, 3]).predict([[2]]);"
        "pf.fit('y', {'x': [0, 1, 3], 'y': [1, 2, 3]}).predict({'x': [2]});"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
