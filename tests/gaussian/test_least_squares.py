import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import priorfit as pf
from tests.gaussian.twin import problem


@pytest.mark.parametrize("shape", [(9, 2), (3000, 23)])
def test_agrees_with_statsmodels(shape):
    X, y = problem(*shape)
    row_sd = np.random.default_rng(0).uniform(0.5, 2, shape[0])
    ours = pf.LeastSquares().fit(X, y, row_sd=row_sd)
    theirs = sm.WLS(y, sm.add_constant(X), weights=row_sd**-2).fit()
    assert_allclose([ours.intercept_, *ours.coef_], theirs.params, rtol=1e-9)
    assert_allclose([ours.intercept_se_, *ours.coef_se_], theirs.bse, rtol=1e-9)
    assert_allclose(np.transpose(ours.coef_interval(0.9)), theirs.conf_int(0.1)[1:], rtol=1e-9)
    predicted = theirs.get_prediction(sm.add_constant(X), weights=row_sd**-2)
    for noise in (True, False):
        bounds = ours.predict_interval(X, noise=noise, row_sd=row_sd)
        assert_allclose(np.transpose(bounds), predicted.conf_int(obs=noise), rtol=1e-8)
    contrast = np.arange(shape[1]) - 0.5
    t_value = theirs.t_test(np.append(0, contrast)).tvalue.item()
    positive = ours.posterior_.contrast(contrast).prob_above(0)
    assert_allclose(positive, stats.t(theirs.df_resid).cdf(t_value), rtol=1e-8)
    assert ours.summary().to_dict()["r_squared"] == pytest.approx(theirs.rsquared)


def test_it_maximises_the_gaussian_likelihood():
    X, y = problem(15, 2)

    def negative_log_likelihood(point):
        return -stats.norm(point[0] + X @ point[1:3], np.exp(point[3] / 2)).logpdf(y).sum()

    best = optimize.minimize(negative_log_likelihood, np.array([4.0, 0, 0, 1])).x
    model = pf.LeastSquares().fit(X, y)
    assert_allclose(
        [model.intercept_, *model.coef_, np.log(model.noise_variance_ml_)], best, atol=1e-4
    )


@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(30, 6), (4000, 30), (8, 9), (8, 40), (1, 5)])
def test_any_rank_and_shape_gives_the_pseudo_inverse_solution(shape, as_input):
    X, y = problem(*shape)
    X[:, 0], X[:, 3] = X[:, 1] - 2 * X[:, 2], 5.0
    expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ (y - y.mean())
    assert_allclose(pf.LeastSquares().fit(as_input(X), y).coef_, expected, atol=1e-11)


@pytest.mark.parametrize("n_rows", [60, 30_000])
def test_dependent_columns_are_named_and_only_they_lose_their_intervals(n_rows):
    rng = np.random.default_rng(3)
    table = pd.DataFrame(
        {"area": 1e-9 * rng.normal(size=n_rows), "time": 1e12 + rng.normal(size=n_rows)}
    )
    table[["a", "b", "c"]] = np.eye(3)[rng.integers(3, size=n_rows)]
    table["metres"] = 1e6 + rng.normal(size=n_rows)
    table["feet"] = table["metres"] / 0.3048  # dependent only to within its rounding
    y = rng.normal(size=n_rows) + table["a"]
    model = pf.LeastSquares().fit(table, y)
    fewer = table.drop(columns=["c", "feet"])
    reduced = pf.LeastSquares().fit(fewer, y)
    assert model.dependent_columns_ == ["a", "b", "c", "metres", "feet"]
    assert "'metres', 'feet'" in str(model.summary())
    assert np.isinf(model.coef_se_[2:]).all()
    assert_allclose(model.coef_se_[:2], reduced.coef_se_[:2], rtol=1e-8)
    assert abs(model.coef_[2:5].sum()) < 1e-10
    assert_allclose(model.predict(table, True)[1], reduced.predict(fewer, True)[1], rtol=1e-8)
    difference = model.posterior_.contrast({"a": 1, "c": -1})
    assert_allclose(difference.interval(), reduced.posterior_.marginal("a").interval(), rtol=1e-7)
    assert model.posterior_.marginal("feet").interval() == (-np.inf, np.inf)
    no_level = table[:1].assign(a=0.0, b=0.0, c=0.0)
    assert np.isinf(model.predict_interval(no_level)).all()
    with pytest.raises(ValueError, match="'a', 'b', 'c'"):
        model.posterior_.sample(1)


def test_a_perfect_wide_fit_has_estimates_but_no_noise():
    X, y = problem(5, 30)
    model = pf.LeastSquares().fit(X, y)
    assert_allclose(model.predict(X), y)
    assert "no intervals" in str(model.summary())
    with pytest.raises(ValueError, match="degrees of freedom"):
        model.predict_interval(X)
    known = pf.LeastSquares(noise_sd=2.0).fit(X, y)
    assert_allclose(known.predict(X, return_std=True)[1], 2 * np.sqrt(2))


def test_an_ill_conditioned_group_stays_out_of_a_dependence_beside_it():
    rng = np.random.default_rng(0)
    powers = rng.uniform(3, 9, (80, 1)) ** np.arange(1, 10)
    X, y = np.hstack([powers, np.eye(3)[rng.integers(3, size=80)]]), rng.normal(size=80)
    model, reduced = pf.LeastSquares().fit(X, y), pf.LeastSquares().fit(X[:, :-1], y)
    assert model.dependent_columns_ == ["x9", "x10", "x11"]
    assert_allclose(model.coef_[:9], reduced.coef_[:9], rtol=1e-9)


@pytest.mark.parametrize("shape", [(200, 45), (45, 60), (45, 200)])
def test_many_clear_columns_or_rows_give_the_pseudoinverse(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape) * rng.uniform(1, 5, shape[1]), rng.normal(size=shape[0])
    model, inverse = (
        pf.LeastSquares(noise_sd=1).fit(X, y),
        np.linalg.pinv(X - X.mean(axis=0), 1e-12),
    )
    assert_allclose(model.coef_, inverse @ y, atol=1e-12)
    is_tall = shape[0] > shape[1]
    assert_allclose(model.coef_se_, np.linalg.norm(inverse, axis=1) if is_tall else np.inf)


def test_one_copied_column_in_square_data_leaves_the_others_determined():
    X = np.random.default_rng(0).normal(size=(8, 8))
    X[:, 5] = X[:, 2]
    assert pf.LeastSquares().fit(X, np.arange(8.0)).dependent_columns_ == ["x2", "x5"]
