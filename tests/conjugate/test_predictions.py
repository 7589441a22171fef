"""Predictive distributions, Dirichlet priors and mixtures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import priorfit as pf
from tests.conjugate import exact
from tests.hard_cases import assert_expected, hard_cases

COUNTS = [
    pf.Beta(3, 5.5).predictive(trials=40),
    pf.Beta(0.3, 0.6).predictive(trials=9),
    pf.Gamma(3.3, 5).predictive(exposure=11),
    pf.Gamma(0.4, 5).predictive(exposure=2),
]
MEASUREMENTS = [
    pf.Beta(2, 3),
    pf.Gamma(3, 2),
    pf.Normal(1, 2),
    pf.StudentT(9, 1, 2),
    pf.Gamma(9, 2).predictive(),
    pf.NormalInverseGamma(0, 1, 9, 2).marginal("variance"),
]


@pytest.mark.parametrize("ours", COUNTS + MEASUREMENTS, ids=repr)
def test_agrees_with_scipy(ours):
    theirs, x, masses = ours.to_scipy(), np.arange(-1, 12, 0.5), [0.01, 0.3, 0.99]
    assert_allclose(ours.pdf(x), theirs.pmf(x) if ours.is_discrete else theirs.pdf(x), rtol=1e-11)
    assert_allclose(ours.cdf(x), theirs.cdf(x), rtol=1e-11)
    assert_allclose(ours.prob_above(x), theirs.sf(x), atol=1e-13)
    assert_allclose(ours.quantile(masses), theirs.ppf(masses), rtol=1e-11)
    assert_allclose([ours.mean(), ours.sd()], [theirs.mean(), theirs.std()], rtol=1e-12)
    assert ours.pdf(ours.mode()) >= ours.pdf(x).max() * (1 - 1e-12)
    draws = ours.sample(20_000, rng=0)
    assert_allclose((draws[:, None] <= x).mean(axis=0), ours.cdf(x), atol=0.015)
    low, high = ours.hdi(0.9)
    assert ours.prob_between(low, high) > 0.9 - 1e-12
    assert high - low <= np.diff(ours.interval(0.9))[0] + 1e-12


@pytest.mark.parametrize("ours", COUNTS, ids=repr)
def test_which_ends_a_count_includes(ours):
    masses = ours.pmf(np.arange(5))
    assert_allclose(ours.prob_below(3), masses[:3].sum())
    assert_allclose(ours.prob_between(2, 4), masses[2:].sum())
    assert_allclose(ours.prob_between(3, 3), masses[3])
    assert_array_equal(ours.quantile(ours.cdf(np.arange(5))), np.arange(5))


def test_tails_of_counts_at_any_size():
    trials = np.array([0, 50, 10**12])
    flat = pf.Beta(1, 1).predictive(trials=trials)
    assert_allclose(flat.cdf(20), np.minimum(21 / (trials + 1), 1), rtol=1e-10)
    for size in (400, 20_000):
        far = sum(
            exact.mp.exp(exact.log_dirichlet_multinomial([2, 90], [size - k, k])) for k in range(9)
        )
        got = pf.Beta(2, 90).predictive(trials=size).prob_above(size - 9)
        assert_allclose(got, float(far), rtol=1e-10)
    nearly_poisson = pf.Gamma(1e15, 1e15).predictive(exposure=3)
    assert_allclose(nearly_poisson.prob_above([2, 60]), stats.poisson(3).sf([2, 60]), rtol=1e-10)
    assert pf.Gamma(2, 1).predictive(exposure=0).interval() == (0, 0)


@hard_cases("dirichlet")
def test_dirichlet_hard_cases(case):
    prior, counts = pf.Dirichlet(case["input"]["alpha"]), case["input"]["counts"]
    posterior, log_evidence = prior.update(counts=counts), prior.log_evidence(counts=counts)
    assert_expected(case, mean=posterior.mean(), mode=posterior.mode(), log_evidence=log_evidence)


def test_dirichlet_against_scipy():
    alpha, counts, x = [0.5, 2, 7], np.array([[3, 0, 1], [0, 4, 0]]), [0.2, 0.3, 0.5]
    ours, theirs = pf.Dirichlet(alpha), stats.dirichlet(alpha)
    assert ours.update(counts=counts[0]) == pf.Dirichlet([3.5, 2, 8])
    assert_allclose(ours.logpdf(x), theirs.logpdf(x))
    assert_allclose(ours.cov(), theirs.cov())
    predicted, wanted = ours.predictive(trials=4), stats.dirichlet_multinomial(alpha, 4)
    assert_allclose(ours.log_evidence(counts=counts), wanted.logpmf(counts))
    assert_allclose(predicted.pmf([counts[0], [1, 1, 1]]), [wanted.pmf(counts[0]), 0])
    assert_allclose([predicted.mean(), predicted.sd() ** 2], [wanted.mean(), wanted.var()])
    assert_allclose(predicted.sample(20_000, rng=0).var(axis=0), wanted.var(), rtol=0.06)
    factor = stats.multinomial.pmf(counts, 4, x) / wanted.pmf(counts)
    assert_allclose(pf.bayes_factor(x, ours, counts=counts), factor)


def test_dirichlet_at_extremes():
    alpha, counts = [3e14, 1e-3, 7e14], [11, 2, 29]
    wanted = float(exact.log_dirichlet_multinomial(alpha, counts))
    assert_allclose(pf.Dirichlet(alpha).log_evidence(counts=counts), wanted, rtol=1e-12)
    assert pf.Dirichlet([1e15, 1e-3, 1e-3]).marginal(0) == pf.Beta(1e15, 2e-3)
    assert_allclose(pf.Dirichlet([1e-4] * 3).sample(100, rng=0).sum(axis=1), 1)
    edge = pf.Dirichlet([[1, 2, 3], [2, 2, 3]]).pdf([0, 0.5, 0.5])
    assert_allclose(edge, [7.5, 0])
    with pytest.raises(pf.InputError, match="edge"):
        pf.Dirichlet([0.5, 2, 3]).mode()
    with pytest.raises(pf.InputError, match="length 3"):
        pf.Dirichlet(alpha).update(counts=[1, 2])


def test_a_mixture_is_conjugate():
    prior = pf.Mixture([pf.Beta(20, 20), pf.Beta(30, 10)], [3, 1])
    posterior = prior.update(successes=[3, 14], trials=20)[1]
    direct = pf.bayes_rule(prior, lambda rate: stats.binom.logpmf(14, 20, rate))
    assert_allclose(prior.log_evidence(successes=14, trials=20), direct.log_normalizer)
    for method in ("mean", "sd", "mode", "interval", "hdi"):
        assert_allclose(getattr(posterior, method)(), getattr(direct, method)(), rtol=1e-8)
    predicted = posterior.predictive(trials=5)
    assert_allclose(predicted.pmf(2), direct.expect(lambda rate: stats.binom.pmf(2, 5, rate)))
    assert predicted.mode() == predicted.pmf(np.arange(6)).argmax()
    assert stats.kstest(posterior.sample(2000, rng=0), posterior.to_scipy().cdf).pvalue > 0.01


def test_a_component_all_but_ruled_out_recovers():
    prior = pf.Mixture([pf.Beta(1e6, 1e6), pf.Beta(9e6, 1e6)], [1, 1])
    early = prior.update(successes=5000, trials=5000)
    late = early.update(successes=0, trials=5000)
    assert early.weights[0] == 0
    assert_allclose(late.weights, prior.update(successes=5000, trials=10_000).weights)


def test_mixtures_with_separate_peaks():
    parts = [pf.Normal(0, 1), pf.Normal(100, 1e-6)]
    lopsided = pf.Mixture(parts, [0.96, 0.04])
    assert_allclose(lopsided.mode(), 100, rtol=1e-12)
    assert_allclose(lopsided.hdi(), parts[0].interval(0.95 / 0.96))
    with pytest.raises(pf.InputError, match="no single most probable"):
        pf.Mixture([pf.Normal(-3, 1), pf.Normal(3, 1)], [1, 1]).mode()


@pytest.mark.parametrize(
    ("parts", "unpack", "start"),
    [
        (
            [pf.Dirichlet([3, 4, 5]), pf.Dirichlet([6, 3, 4])],
            lambda x: [*x, 1 - sum(x)],
            [0.3, 0.3],
        ),
        (pf.MultivariateNormal([[0, 0], [1, 1]], [np.eye(2), [[2, 1], [1, 1]]]), list, [0, 0]),
        (pf.NormalInverseGamma([0, 1], [1, 2], [3, 4], 2), tuple, [0.5, 0.5]),
    ],
)
def test_modes_of_multivariate_mixtures(parts, unpack, start):
    mixture = pf.Mixture(parts, [1, 2])
    options = {"xatol": 1e-9, "fatol": 1e-14}
    found = optimize.minimize(
        lambda x: -mixture.logpdf(unpack(x)), start, method="Nelder-Mead", options=options
    )
    assert_allclose(mixture.mode(), unpack(found.x), atol=1e-6)
    assert_allclose(mixture.marginal(0).mean(), mixture.mean()[0])
    with pytest.raises(pf.InputError, match="marginal"):
        mixture.interval()


@pytest.mark.parametrize("level", [0.05, 0.5, 0.95])
def test_shortest_runs_of_many_groups_against_trying_every_run(level):
    rng = np.random.default_rng(5)
    a, b = np.exp(rng.uniform(-0.5, 2, (2, 3, 7)))
    sizes, counts = rng.integers(0, 40, 7), np.arange(700)
    for ours in (pf.Beta(a, b).predictive(trials=sizes), pf.Gamma(a, b).predictive(exposure=sizes)):
        low, high = ours.hdi(level)
        for group in np.ndindex(a.shape):
            totals = np.append(0, ours[group].to_scipy().pmf(counts).cumsum())
            runs = (totals[size:] - totals[:-size] for size in counts[1:])
            masses = next(each for each in runs if each.max() >= level)
            assert high[group] - low[group] == counts.size - masses.size
            assert low[group] == masses.argmax()


def test_groups_with_too_many_counts_to_list_sit_beside_others():
    low, high = pf.Gamma(5, 1).predictive(exposure=[3, 1e8]).hdi()
    assert (low[0], high[0]) == pf.Gamma(5, 1).predictive(exposure=3).hdi()
    assert_allclose([low[1], high[1]], pf.Gamma(5, 1e-8).hdi(), rtol=1e-6)
