"""Priors in natural units, against brute-force integration over the noise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import priorfit as pf
from tests.gaussian.twin import problem


def brute_force(X, y, believed, mean, cov, penalty, log_sds):
    """Posterior means, covariances and probabilities on a grid of noise, and the log evidence."""
    design = np.column_stack([np.ones(len(y)), X])
    believed, means, covs, logs = np.add(believed, 1), [], [], []
    prior_mean = np.zeros(design.shape[1])
    prior_mean[believed] = mean
    for variance in np.exp(2 * log_sds):
        prior = np.diag(np.append(0, penalty)) / variance
        prior[np.ix_(believed, believed)] = np.linalg.inv(cov)
        proper = np.diag(prior) > 0
        covs.append(np.linalg.inv(design.T @ design / variance + prior))
        means.append(covs[-1] @ (design.T @ y / variance + prior @ prior_mean))
        step = means[-1] - prior_mean
        logs.append(
            stats.norm(design @ means[-1], variance**0.5).logpdf(y).sum()
            - step @ prior @ step / 2
            + np.linalg.slogdet(prior[np.ix_(proper, proper)] / (2 * np.pi))[1] / 2
            + np.linalg.slogdet(2 * np.pi * covs[-1])[1] / 2
        )
    width = 2 * (log_sds[1] - log_sds[0]) if len(log_sds) > 1 else 1
    evidence = special.logsumexp(logs) + np.log(width)
    return np.array(means), np.array(covs), special.softmax(logs), evidence


@pytest.mark.parametrize("noise_sd", [None, 0.8])
@pytest.mark.parametrize(
    ("shape", "alpha"), [((12, 4), 0), ((12, 4), 2.0), ((200, 4), "evidence"), ((9, 20), 3.0)]
)
def test_named_beliefs_are_exact(shape, alpha, noise_sd):
    X, y = problem(*shape)
    priors = {"x2": pf.Normal(2.0, 0.3), 0: pf.Normal(-0.1, 0.05)}
    model = pf.Ridge(alpha, priors=priors, noise_sd=noise_sd).fit(X, y)
    log_sds = np.log([noise_sd]) if noise_sd else np.arange(-3, 6, 0.03)
    penalty = model.alpha_ * X.var(axis=0)
    means, covs, weights, evidence = brute_force(
        X, y, [2, 0], [2.0, -0.1], np.diag([0.3, 0.05]) ** 2, penalty, log_sds
    )
    mean = weights @ means
    cov = np.tensordot(weights, covs, 1) + (means - mean).T * weights @ (means - mean)
    assert_allclose([model.intercept_, *model.coef_], mean, rtol=1e-8)
    assert_allclose(model.posterior_.cov(), cov[1:, 1:], rtol=1e-7, atol=1e-12)
    assert_allclose(model.coef_se_, np.diag(cov)[1:] ** 0.5, rtol=1e-7)
    assert_allclose(model.log_evidence_, evidence, rtol=1e-9)
    row = np.append(1, X[0])
    sds = np.sqrt(row @ covs @ row + np.exp(2 * log_sds))
    tails = [
        weights @ stats.norm(means @ row, sds).cdf(end) for end in model.predict_interval(X[:1])
    ]
    assert_allclose(tails, [0.025, 0.975], rtol=1e-7)
    draws = model.posterior_.sample(50_000, rng=1)
    assert_allclose(draws.std(axis=0), model.coef_se_, rtol=0.03)


def test_a_full_covariance_and_two_peaks_of_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 2))
    y, cov = X @ [1.0, -1.0] + 0.05 * rng.normal(size=12), np.array([[1, 0.5], [0.5, 2]]) / 50
    model = pf.Ridge(priors=pf.MultivariateNormal([0, 0], cov)).fit(X, y)
    log_sds = np.arange(-6, 5, 0.03)
    means, _, weights, evidence = brute_force(X, y, [0, 1], [0, 0], cov, [0, 0], log_sds)
    assert np.sum((weights[1:-1] > weights[2:]) & (weights[1:-1] > weights[:-2])) == 2
    assert_allclose(model.coef_, (weights @ means)[1:], rtol=1e-8)
    assert_allclose(model.log_evidence_, evidence, rtol=1e-9)


def test_alpha_is_the_most_probable_under_beliefs():
    X, y = problem(40, 6)
    priors = {1: pf.Normal(0.5, 0.2)}

    def log_posterior(alpha):
        evidence = pf.Ridge(alpha, priors=priors).fit(X, y).log_evidence_
        return evidence + np.log(alpha) / 2 - np.log1p(alpha / 5)

    best = pf.Ridge(priors=priors).fit(X, y).alpha_
    assert all(
        log_posterior(best * factor) < log_posterior(best) for factor in (0.1, 0.999, 1.001, 10)
    )


def test_a_belief_at_odds_with_the_data_is_weighed_and_reported():
    rng = np.random.default_rng(4)
    x = rng.normal(size=3000)
    x = (x - x.mean()) / x.std()
    noise = rng.normal(size=3000)
    noise -= x * (x @ noise) / 3000
    y = 0.133 * x + noise / noise.std() * 0.022 * np.sqrt(3000)
    model = pf.Ridge(0, priors={"air": pf.Normal(0.05, 0.01)}).fit(pd.DataFrame({"air": x}), y)
    assert (round(model.coef_[0], 3), round(model.coef_se_[0], 3)) == (0.064, 0.009)
    (note,) = model.summary().notes
    assert "conflict on 'air'" in note
    assert "0.133 ± 0.022" in note


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"x11": pf.Normal(0, 1)}, "no term 'x11'. Did you mean 'x1'"),
        ({"x1": (0, 1)}, "must be one Normal"),
        ({"x1": pf.Normal(0, 1), 1: pf.Normal(0, 2)}, "two priors"),
        ({"Intercept": pf.Normal(0, 1)}, "flat prior"),
        (pf.MultivariateNormal([0, 0], np.eye(2)), "there are 5 coefficients"),
        (pf.MultivariateNormal(np.zeros(5), np.eye(5)), "Give noise_sd"),
    ],
)
def test_bad_beliefs_are_refused(priors, message):
    with pytest.raises(pf.InputError, match=message):
        pf.Ridge(priors=priors).fit(*problem(5, 5))


@pytest.mark.parametrize(("mean", "sd"), [(1e308, 1e-308), (1e100, 1), (0, 1e200), (0, 1e-200)])
def test_a_belief_too_far_from_the_data_to_compute_with_is_refused(mean, sd):
    X, y = problem(30, 3)
    with pytest.raises(pf.InputError, match="prior for 'x1'"):
        pf.Ridge(priors={1: pf.Normal(mean, sd)}).fit(X, y)
