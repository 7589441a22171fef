import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import priorfit as pf
from tests.workflow.houses import houses


def test_bayes_factors_are_ratios_of_marginal_densities():
    """With known noise and no intercept, y is normal with covariance σ²(I + XX'/alpha)."""
    table = houses(12).with_columns(pl.col("price") / 100)
    options = {"alpha": 2.0, "noise_sd": 0.3, "standardize": False}
    fits, densities = [], []
    for columns in (["area"], ["area", "rooms"]):
        fits.append(pf.fit("price ~ 0 + " + " + ".join(columns), table, **options))
        X = table.select(columns).to_numpy()
        cov = 0.3**2 * (np.eye(12) + X @ X.T / 2)
        densities.append(stats.multivariate_normal(cov=cov).pdf(table["price"]))
    result = pf.compare_models(fits, prior=[1, 3])
    assert_allclose(result.bayes_factor, np.divide(densities, max(densities)))
    assert_allclose(result.probability, np.multiply(densities, [1, 3]) / np.dot(densities, [1, 3]))


def test_a_learned_alpha_is_integrated_out():
    table = houses(30)
    fits = {"year": pf.fit("price ~ year", table), "none": pf.fit("price ~ 1", table)}
    result = pf.compare_models(fits)
    log_alphas = np.linspace(-12, 40, 105)
    evidence = [pf.fit("price ~ year", table, alpha=np.exp(at)).log_evidence for at in log_alphas]
    prior = 1 / (2 * np.pi * np.cosh(log_alphas / 2))  # half-Cauchy on alpha**-0.5
    factor = integrate.trapezoid(np.exp(evidence - result.log_evidence[1]) * prior, log_alphas)
    assert_allclose(result.bayes_factor[0] / result.bayes_factor[1], factor, rtol=1e-4)


def test_the_true_model_wins_and_prints_first():
    formulas = ["price ~ area", "price ~ area * district + year + garden", "price ~ ."]
    result = pf.compare_models(pf.fit(formula, houses()) for formula in formulas)
    assert result.best == 1
    assert str(result).splitlines()[2].startswith(formulas[1])
    assert result.to_dict()["model"] == formulas


@pytest.mark.parametrize(
    ("formula", "table", "options", "reason"),
    [
        ("log(price) ~ area", houses(), {}, "responses differ"),
        ("price ~ area", houses(gaps=True), {}, "different rows, 400 and 360"),
        ("price ~ area", houses(seed=1), {}, "different values of the response"),
        ("price ~ area", houses().with_columns(pl.col("price") + 1), {}, "different values"),
        ("price ~ area", houses(), {"noise_sd": 10}, "given noise_sd"),
        ("price ~ area", houses(), {"alpha": 0}, "flat prior on 'area'"),
        ("price ~ area - 1", houses(), {}, "flat prior on 'Intercept'"),
        ("price ~ area", houses(), {"model": "least-squares"}, "flat prior has no evidence"),
        ("price ~ area", houses(), {"model": "lasso"}, "lasso fit .* has no evidence"),
    ],
)
def test_evidences_that_do_not_compare_are_refused(formula, table, options, reason):
    with pytest.raises(pf.InputError, match=reason):
        pf.compare_models([pf.fit("price", houses()), pf.fit(formula, table, **options)])


def test_as_many_rows_are_not_the_same_rows():
    table = {"y": [1, 1, 0, 1, 0], "a": [None, 1, 2, 3, 5], "b": [1, None, 2, 2, 0]}
    with pytest.raises(pf.InputError, match="leave out different rows"):
        pf.compare_models([pf.fit("y ~ a", table), pf.fit("y ~ b", table)])


def test_the_order_of_rows_and_the_weights_form_do_not_matter():
    table = houses()
    fits = [pf.fit("price", each, row_sd="rooms") for each in (table, table.reverse())]
    assert_allclose(pf.compare_models(fits).probability, 0.5)
