"""Arguments as people really pass them: labelled, normalised, in other types or out of range."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import priorfit as pf
from tests.gaussian.twin import problem

X, Y = problem(40, 3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


def test_weights_that_pass_one_by_rounding_leave_no_degree_of_freedom():
    weights = np.full(40, (1 + 4e-16) / 40)
    assert weights.sum() > 1
    with pytest.raises(pf.InputError, match="row_sd"):
        pf.Ridge().fit(X, Y, weights)
    halves = pf.Ridge(1.0).fit(X[:20], Y[:20], weights[:20])
    with pytest.raises(pf.InputError, match="row_sd"):
        halves.partial_fit(X[20:], Y[20:], weights[20:]).coef_interval()


def test_a_labelled_series_goes_by_its_labels():
    expected = pf.Ridge(9.0, penalty_factor=[1, 1, 0]).fit(FRAME, Y)
    for factors in (pd.Series({"c": 0, "b": 1, "a": 1}), {"c": 0}):
        assert_allclose(pf.Ridge(9.0, penalty_factor=factors).fit(FRAME, Y).coef_, expected.coef_)
    contrast = expected.posterior_.contrast(pd.Series({"b": 1, "a": -1, "c": 0}))
    assert_allclose(contrast.mean(), expected.coef_[1] - expected.coef_[0])


def test_other_float_types_are_computed_in_float64():
    alpha, sd = np.float32([0.3, 0.1])
    narrow = pf.Ridge(alpha, noise_sd=sd).fit(X, Y)
    assert (
        narrow.log_evidence_ == pf.Ridge(float(alpha), noise_sd=float(sd)).fit(X, Y).log_evidence_
    )
    assert pf.LeastSquares().fit(X.astype(np.longdouble), Y).coef_.dtype == np.float64


def test_a_notebook_can_read_every_listed_attribute_without_a_posterior():
    exact = pf.LeastSquares().fit(X[:3], Y[:3])
    assert "coef_" in dict(inspect.getmembers(exact))
    assert "LeastSquares" in exact._repr_html_()
    large = pf.Ridge(9.0).fit(sparse.eye_array(20_000, format="csr"), np.arange(20_000.0))
    assert dict(inspect.getmembers(large))["alpha_"] == 9
    assert "coef_se_" in dir(pf.Ridge().fit(X, Y))


def test_the_data_alone_say_nothing_of_a_believed_column_that_others_explain():
    table = {"y": Y, "a": X[:, 0], "b": X[:, 1], "total": X[:, 0] + X[:, 1]}
    fit = pf.fit("y", table, alpha=0, priors={"total": pf.Normal(1, 2)})
    assert np.isnan(fit.estimate.beliefs.data_mean).all()
    assert_allclose(fit.posterior.marginal("total").sd(), 2)
    assert repr(fit.posterior.marginal("total")).startswith("<posterior with mean 1")


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: pf.Ridge(priors=np.ones(3)).fit(X, Y), "MultivariateNormal or a dict"),
        (lambda: pf.Ridge(noise_sd=1e200).fit(X, Y), "noise_sd is 1e"),
        (lambda: pf.Ridge().fit(X, Y, row_sd=1e-200), "row_sd is 1e-200"),
        (lambda: pf.Ridge().fit(X, pd.date_range("2020", periods=40).to_series()), "y holds dates"),
        (lambda: pf.Ridge(penalty_factor={"d": 0}).fit(FRAME, Y), "no term 'd'"),
        (lambda: pf.Ridge().fit(X, Y).posterior_.contrast({0: [1, 2]}), "one number"),
    ],
)
def test_the_error_names_the_cause(action, cause):
    with pytest.raises(pf.InputError, match=cause):
        action()


def test_an_alpha_too_small_to_divide_by_is_refused():
    with pytest.raises(pf.InputError, match="too small"):
        pf.Ridge(1e-320).fit([[0], [1], [3]], [1, 2, 3])
