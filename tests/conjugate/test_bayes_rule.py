import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import priorfit as pf


def assert_agrees(numerical, closed, rtol=1e-9):
    for method in ("mean", "sd", "interval", "hdi"):
        assert_allclose(
            getattr(numerical, method)(), getattr(closed, method)(), rtol, err_msg=method
        )
    assert_allclose(numerical.mode(), closed.mode(), atol=1e-6 * closed.sd(), rtol=0)


@pytest.mark.parametrize(
    ("a", "b", "successes", "trials"),
    [(1, 1, 6, 6), (2, 3, 7, 20), (0.5, 0.5, 0, 17), (0.5, 0.5, 23, 9e8), (1e-3, 1e-3, 5, 5)],
)
def test_coins_agree_with_the_closed_forms(a, b, successes, trials):
    prior, data = pf.Beta(a, b), {"successes": successes, "trials": trials}
    posterior = pf.bayes_rule(
        prior, lambda rate: successes * np.log(rate) + special.xlog1py(trials - successes, -rate)
    )
    closed, ways = (
        prior.update(**data),
        np.log(float(special.comb(int(trials), successes, exact=True))),
    )
    assert_agrees(posterior, closed, rtol=1e-8)
    assert_allclose(posterior.log_normalizer + ways, prior.log_evidence(**data), rtol=1e-9)
    predicted = posterior.expect(lambda rate: 10 * rate**2 * (1 - rate) ** 3)
    assert_allclose(predicted, closed.predictive(trials=5).pmf(2), rtol=1e-8)


@pytest.mark.parametrize(("value", "noise"), [(1000, 1e-3), (-0.123, 1e-12), (0.5, 1e6)])
def test_a_peak_is_found_however_narrow_or_far(value, noise):
    posterior = pf.bayes_rule(stats.norm(), lambda x: stats.norm.logpdf(value, x, noise))
    prior, data = pf.Normal(0, 1), {"values": [value], "noise_sd": noise}
    closed = prior.update(**data)
    assert_allclose(posterior.interval(), closed.interval(), atol=1e-4 * closed.sd(), rtol=0)
    assert_allclose(posterior.log_normalizer, prior.log_evidence(**data), rtol=1e-5)


def test_data_at_an_offset():
    posterior = pf.bayes_rule(stats.cauchy(), lambda x: -((x - 1e9) ** 2) / 2)
    assert_allclose([posterior.mean() - 1e9, posterior.sd()], [0, 1], atol=2e-7)


def test_several_narrow_modes():
    places, noise = np.array([-7, 3, 40]), np.array([1e-6, 1e-4, 1e-2])
    posterior = pf.bayes_rule(
        pf.Normal(0, 10),
        lambda x: special.logsumexp(stats.norm.logpdf(x[:, None], places, noise), 1),
    )
    masses = stats.norm.pdf(places, 0, np.hypot(10, noise))
    assert_allclose(posterior.log_normalizer, np.log(masses.sum()))
    assert_allclose(posterior.cdf([0, 20]), np.cumsum(masses)[:2] / masses.sum())
    assert_allclose(posterior.mode(), -7)
    with pytest.raises(pf.InputError, match="no single most probable"):
        pf.bayes_rule(pf.Normal(0, 10), lambda x: -100 * (x * x - 4) ** 2).mode()


@pytest.mark.parametrize("largest", np.random.default_rng(0).uniform(1, 9, 4))
def test_a_likelihood_with_a_jump(largest):
    posterior = pf.bayes_rule(
        stats.pareto(2), lambda x: np.where(x > largest, -3 * np.log(x), -np.inf)
    )
    assert_allclose([posterior.mode(), posterior.mean()], [largest, 1.25 * largest], rtol=1e-10)
    assert_allclose(posterior.log_normalizer, np.log(0.4 * largest**-5), rtol=1e-10)


def test_a_laplace_prior_puts_the_mode_at_its_corner():
    assert abs(pf.bayes_rule(stats.laplace(), lambda x: -((x - 0.3) ** 2) / 2).mode()) < 1e-12


def test_a_prior_with_infinite_density_inside():
    posterior = pf.bayes_rule(stats.dgamma(0.5), lambda x: -np.abs(x) * np.where(x < 0, 3, 8))
    # Each side is half of a Gamma(½, 1), whose mean of exp(-r x) is 1 / √(1 + r).
    assert_allclose(np.exp(posterior.log_normalizer), 1 / 4 + 1 / 6, rtol=1e-9)
    assert_allclose([posterior.cdf(0), posterior.mode()], [0.6, 0], atol=1e-9)


def test_tails_and_expectations():
    normal = pf.bayes_rule(stats.Normal(), lambda x: 0)
    assert_allclose(normal.prob_above(30), stats.norm.sf(30), rtol=1e-10)
    assert_allclose(normal.expect(lambda x: x > 1.234), stats.norm.sf(1.234), rtol=1e-10)
    assert_allclose(normal.expect(lambda x: np.exp(5 * x)), np.exp(12.5), rtol=1e-10)
    assert_allclose(normal.expect(lambda x: stats.norm.pdf(1, x, 1e-4)), stats.norm.pdf(1))
    assert stats.kstest(normal.sample(500, rng=0), stats.norm.cdf).pvalue > 0.01
    assert_allclose(pf.bayes_rule(stats.t(2.5), lambda x: 0).sd(), np.sqrt(5))
    cauchy = pf.bayes_rule(stats.cauchy(), lambda x: 0)
    assert np.isnan(cauchy.mean())
    assert cauchy.sd() == np.inf


def test_a_posterior_is_the_next_prior():
    first = pf.bayes_rule(pf.Gamma(2, 1), lambda rate: 3 * np.log(rate) - 2 * rate)
    assert_agrees(pf.bayes_rule(first, lambda rate: np.log(rate) - rate), pf.Gamma(6, 4))


def test_discrete_priors():
    # Of a Poisson(5) number, half are seen on average; those unseen are Poisson(2.5).
    posterior = pf.bayes_rule(stats.poisson(5), lambda n: stats.binom.logpmf(7, n, 0.5))
    wanted = stats.poisson(2.5, loc=7)
    assert_allclose(posterior.log_normalizer, stats.poisson.logpmf(7, 2.5))
    assert_allclose([posterior.mean(), posterior.sd(), posterior.mode()], [9.5, wanted.std(), 9])
    assert posterior.interval() == wanted.interval(0.95)
    assert_allclose(posterior.prob_between(8, 9), wanted.pmf([8, 9]).sum())
    coins = stats.rv_discrete(values=([0.5, 0.9], [0.5, 0.5]))
    assert_allclose(pf.bayes_rule(coins, np.log).pmf(0.9), 9 / 14)


@pytest.mark.parametrize(
    ("prior", "log_likelihood", "message"),
    [
        (pf.Normal(0, 1), np.log, "nan at"),
        (pf.Beta(1, 1), lambda x: -2 * np.log(x), "no finite integral"),
        (pf.Beta(1, 1), lambda x: np.log(x).sum(), "one number for each"),
        (pf.Beta(1, 1), lambda x: np.full(x.shape, -np.inf), "zero at every value"),
        (pf.Beta([1, 2], 1), np.log, "single one-dimensional"),
        (stats.beta, np.log, "single one-dimensional"),
        (stats.norm(0, -1), np.log, "valid parameters"),
    ],
)
def test_bad_input_is_named(prior, log_likelihood, message):
    with pytest.raises(pf.InputError, match=message):
        pf.bayes_rule(prior, log_likelihood)
