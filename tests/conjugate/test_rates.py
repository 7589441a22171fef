"""The Beta and the Gamma, against published answers and 50-digit arithmetic."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import priorfit as pf
from tests.conjugate import exact
from tests.hard_cases import assert_expected, hard_cases

SIZES = (1e-3, 0.5, 1.0, 24.0, 9999.5, 1e4, 3e9, 1e15)
sizes = st.floats(-3, 15).map(lambda power: 10**power)
counts = st.floats(0, 15).map(lambda power: float(int(10**power) - 1))


def test_six_heads_under_a_flat_prior():
    prior, x = pf.Beta(1, 1), np.linspace(0, 1, 9)
    posterior = prior.update(successes=6, trials=6)
    assert_allclose(posterior.pdf(x), 7 * x**6, rtol=1e-13)
    assert_allclose(np.exp(prior.log_evidence(successes=6, trials=6)), 1 / 7, rtol=1e-13)
    assert posterior.prob_above(0.5) == 0.9921875
    assert posterior.mode() == 1
    assert_allclose(posterior.hdi(), (0.05 ** (1 / 7), 1))


@hard_cases("beta")
def test_hard_cases(case):
    given = case["input"]
    prior, data = pf.Beta(given["a"], given["b"]), {k: given[k] for k in ("successes", "trials")}
    posterior = prior.update(**data)
    assert_expected(
        case,
        mean=posterior.mean(),
        mode=posterior.mode(),
        log_evidence=prior.log_evidence(**data),
        prob_above=posterior.prob_above(given.get("above", 0.5)),
        interval=posterior.interval(given.get("level", 0.95)),
    )


def check_point(distribution, tail, logpdf, mass, upper):
    parameters = distribution._parameters()
    x = distribution.interval(1 - 2 * mass)[upper] if upper else distribution.quantile(mass)
    if not 1e-300 < x < distribution.support()[1]:
        edge = max(1e-300, np.nextafter(x, 0))
        assert (tail(*parameters, edge, upper) > mass) == (upper == (x > 0.5))
        return
    wanted, log_density = tail(*parameters, x, upper), logpdf(*parameters, x)
    got = distribution.prob_above(x) if upper else distribution.cdf(x)
    assert_allclose(got, float(wanted), rtol=2e-11)
    assert_allclose(distribution.logpdf(x), float(log_density), rtol=1e-13, atol=1e-11)
    assert abs(wanted - mass) / exact.mp.exp(log_density) < 1e-10 * x


POINTS = ((1e-200, False), (2.0**-40, True), (1 / 32, False), (1 / 32, True))


@pytest.mark.parametrize("a", SIZES)
@pytest.mark.parametrize("b", [1e-3, 2.5, 9e8, 1e15])
def test_beta_tails_quantiles_and_densities(a, b):
    for mass, upper in POINTS:
        check_point(pf.Beta(a, b), exact.beta_tail, exact.beta_logpdf, mass, upper)


@pytest.mark.parametrize("shape", SIZES)
def test_gamma_tails_quantiles_and_densities(shape):
    for mass, upper in POINTS:
        check_point(pf.Gamma(shape, 0.37), exact.gamma_tail, exact.gamma_logpdf, mass, upper)


@given(sizes, sizes, counts, counts)
def test_evidence_of_counts(first, second, count, other):
    got = pf.Beta(first, second).log_evidence(successes=count, trials=count + other)
    wanted = exact.log_dirichlet_multinomial([first, second], [count, other])
    assert_allclose(got, float(wanted), rtol=1e-12, atol=1e-13)
    got = pf.Gamma(first, second).log_evidence(events=count, exposure=other + 0.5)
    wanted = exact.log_negative_binomial(first, second, count, other + 0.5)
    assert_allclose(got, float(wanted), rtol=1e-12, atol=1e-13)


def test_evidence_of_waits():
    waits = [0.3, 2.0, 0.0]

    def joint(rate):
        return exact.mp.exp(exact.gamma_logpdf(2.5, 4, rate) - rate * sum(waits)) * rate**3

    wanted = exact.mp.log(exact.mp.quad(joint, [0, 1, exact.mp.inf]))
    assert_allclose(pf.Gamma(2.5, 4).log_evidence(waits=waits), float(wanted), rtol=1e-13)
    assert_allclose(pf.Gamma(1e15, 2e15).log_evidence(waits=waits), 3 * np.log(0.5) - 1.15)


@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 999)), min_size=2, max_size=5))
def test_evidence_obeys_the_chain_rule(batches):
    def of_sequence(prior, hits, misses):
        ways = float(exact.mp.log(exact.mp.binomial(hits + misses, hits)))
        return prior.log_evidence(successes=hits, trials=hits + misses) - ways

    prior = belief = pf.Beta(0.5, 2)
    total = 0.0
    for hits, misses in batches:
        total += of_sequence(belief, hits, misses)
        belief = belief.update(successes=hits, trials=hits + misses)
    hits, misses = map(sum, zip(*batches, strict=True))
    assert belief == prior.update(successes=hits, trials=hits + misses)
    assert_allclose(total, of_sequence(prior, hits, misses), rtol=1e-11, atol=1e-11)


def test_modes_at_boundaries():
    modes = pf.Beta([3, 0.5, 1, 2, 1, 0.5], [5, 2, 2, 1, 0.5, 1]).mode()
    assert_allclose(modes, [1 / 3, 0, 0, 1, 1, 0])
    assert_allclose(pf.Gamma([0.5, 1, 3], 2).mode(), [0, 0, 1])


@pytest.mark.parametrize(("size", "reason"), [(1, "flat"), (0.5, "both 0 and 1")])
def test_a_mode_that_is_not_unique_is_refused(size, reason):
    with pytest.raises(pf.InputError, match=rf"group \[1\].*{reason}"):
        pf.Beta([2, size], [2, size]).mode()


@pytest.mark.parametrize(
    "one", [pf.Beta(1.05, 100), pf.Beta(5, 2), pf.Beta(2e4, 9e8), pf.Gamma(1.5, 1e-3)], ids=repr
)
@pytest.mark.parametrize("level", [0.1, 0.95, 1 - 1e-6])
def test_hdi_has_its_mass_and_level_ends(one, level):
    low, high = one.hdi(level)
    assert_allclose(one.cdf(low) + one.prob_above(high), 1 - level, rtol=1e-9)
    assert_allclose(one.logpdf(low), one.logpdf(high), atol=1e-8)


def test_hdi_of_falling_flat_and_u_shaped_densities():
    assert_allclose(pf.Gamma(1, 2).hdi(), (0, np.log(20) / 2))
    assert_allclose(pf.Beta([0.5, 1], 1).hdi(), [[0, 0.025], [0.95**2, 0.975]])
    with pytest.raises(pf.InputError, match="U-shaped"):
        pf.Beta(0.5, 0.7).hdi()


def test_probabilities_keep_their_digits():
    beta = pf.Beta(2, 1)
    assert_allclose(beta.prob_between(0.5, 0.5 + 2.0**-45), 2.0**-45, rtol=1e-12)
    assert_allclose(pf.Gamma(1, 1).prob_between(500, 501), np.exp(-500) - np.exp(-501))
    assert_array_equal(beta.cdf([-np.inf, -1, 0, 1, 2, np.inf]), [0, 0, 0, 1, 1, 1])
    assert_array_equal(pf.Gamma(1e9, 1).prob_above([-1, 0, 1e300, np.inf]), [1, 1, 0, 0])
    assert_array_equal(pf.Beta(1e9, 1e9).cdf([0, 0.5 - 1e-3, 1]), [0, 0, 1])
    assert_array_equal(beta.quantile([0, 1]), [0, 1])


def test_many_groups_agree_with_single_ones():
    rng = np.random.default_rng(0)
    trials = rng.choice([0, 7, 300, 10**7], (50, 200))
    posterior = pf.Beta([[0.5]] * 50, 3).update(successes=rng.binomial(trials, 0.3), trials=trials)
    low, high = posterior.interval(0.9)
    assert_allclose([low, high], stats.beta(posterior.a, posterior.b).interval(0.9), rtol=1e-9)
    assert_allclose(posterior[7, 11].interval(0.9), (low[7, 11], high[7, 11]), rtol=1e-13)
    assert_allclose(posterior[0].quantile([[0.05], [0.95]]), [low[0], high[0]], rtol=1e-12)
    assert posterior.sample((2, 3), rng=0).shape == (2, 3, 50, 200)
    assert pf.Beta([], []).interval()[0].shape == (0,)


def test_a_distribution_is_an_immutable_value():
    given = np.array([1.0, 2.0])
    beta = pf.Beta(given, 3)
    given[0] = 9
    assert repr(beta) == "Beta(a=[1, 2], b=[3, 3])"
    assert pickle.loads(pickle.dumps(beta)) == beta
    assert len({beta, pf.Beta([1, 2], 3), *beta}) == 3
    with pytest.raises(AttributeError, match="immutable"):
        beta.a = 2
    with pytest.raises(ValueError, match="read-only"):
        beta.a[0] = 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pf.Beta(1, 1).update(successes=7, trials=5), "successes is 7.*trials"),
        (lambda: pf.Beta(1, 1).update(successes=[1, -1, -2], trials=5), r"successes\[1\] is -1"),
        (lambda: pf.Beta(1, 1).update(successes=0, trials=[[1, np.nan]]), r"\[0, 1\] is NaN"),
        (lambda: pf.Beta(1, 1).log_evidence(successes=0.5, trials=1), "whole number"),
        (lambda: pf.Beta([1, 2], 1).update(successes=[1, 2, 3], trials=5), "do not match"),
        (lambda: pf.Beta([1, 0], 1), r"a\[1\] is 0"),
        (lambda: pf.Gamma(1, np.inf), "rate is inf"),
        (lambda: pf.Gamma(1, 1).update(events=[0, 2], exposure=0), r"events\[1\] is 2"),
        (lambda: pf.Gamma(1, 1).update(events=1, waits=[1]), "either"),
        (lambda: pf.Gamma(1, 1).update(waits=[1, -1]), r"waits\[1\]"),
        (lambda: pf.Beta(1, 1).interval(95), "level is 95"),
        (lambda: pf.Beta(1, 1).quantile(1.5), "from 0 to 1"),
        (lambda: pf.Beta(1, 1).prob_above(np.nan), "NaN"),
        (lambda: pf.Beta(1, 1).prob_between(0.6, 0.4), "low is 0.6"),
        (lambda: pf.Beta.from_quantiles({0.1: 0.5, 0.9: 0.4}), "rise"),
        (lambda: pf.Gamma.from_quantiles({0.5: 1}), "two"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(pf.InputError, match=message):
        call()


@pytest.mark.parametrize("family", [pf.Beta, pf.Gamma, pf.Normal])
@pytest.mark.parametrize("points", [(0.2, 0.4), (1e-9, 1.001e-9), (1e-4, 0.99)])
def test_priors_from_quantiles(family, points):
    prior = family.from_quantiles({0.9: points[1], 0.05: points[0]})
    assert_allclose(prior.quantile([0.05, 0.9]), points, rtol=1e-9)


def test_bayes_factors():
    data = {"successes": 6, "trials": 6}
    assert_allclose(pf.bayes_factor([0.5, 1, 0], pf.Beta(1, 1), **data), [7 / 64, 7, 0])
    assert_allclose(pf.bayes_factor(pf.Beta(2, 1), pf.Beta(1, 1), **data), 7 / 4)
    huge = pf.bayes_factor(pf.Beta(1, 1), 0.5, successes=10**6, trials=10**6, log=True)
    assert_allclose(huge, 1e6 * np.log(2) - np.log(1e6 + 1))
    wanted = stats.poisson.pmf(3, 4) / stats.nbinom.pmf(3, 1, 1 / 3)
    assert_allclose(pf.bayes_factor(2, pf.Gamma(1, 1), events=3, exposure=2), wanted)
    assert_allclose(pf.bayes_factor(2, pf.Gamma(1, 1), waits=[1]), 8 * np.exp(-2))
    with pytest.raises(pf.InputError, match="from 0 to 1"):
        pf.bayes_factor(1.5, pf.Beta(1, 1), **data)


@pytest.mark.parametrize("family", [pf.Beta, pf.Gamma])
def test_blocks_of_groups_agree_with_single_ones(family):
    rng = np.random.default_rng(0)
    groups = family(*10 ** rng.uniform([[-0.5], [0]], 5, (2, 9000)))
    x, masses = groups.sample(rng=rng), 10 ** rng.uniform(-30, 0, 9000)

    def answers(one, x, mass):
        return [one.logpdf(x), one.prob_above(x), one.quantile(mass), *one.hdi(), *one.interval()]

    together = np.array(answers(groups, x, masses))
    for at in range(0, 9000, 300):
        assert_allclose(together[:, at], answers(groups[at], x[at], masses[at]), rtol=1e-9)


def test_quantiles_of_counts_far_from_their_guess():
    events = pf.Gamma([1e-3, 0.5, 40, 1e6], [1e-4, 1, 2, 1e-3]).predictive(exposure=7)
    masses = np.array([1e-12, 0.3, 0.999999])[:, None]
    counts = events.quantile(masses)
    assert ((events.cdf(counts - 1) < masses) & (masses <= events.cdf(counts))).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pf.Beta(1, 1).sample(2, rng="seed"), "rng is 'seed'"),
        (lambda: pf.Dirichlet([1, 1]).sample([[1], [1, 2]]), "size is"),
        (lambda: pf.NormalInverseGamma(0, 1, 1, 1).marginal(np.arange(2)), "index is"),
        (lambda: pf.Beta.fit(successes=1, trials=1e308), "trials is 1e"),
        (lambda: pf.Mixture([pf.Beta(1, 1)], [1]).pmf(0), "not counts"),
        (lambda: pf.Mixture([pf.Dirichlet([1, 1])], [1]).cdf([0, 1]), "multivariate"),
        (lambda: pf.bayes_rule(pf.Beta(1, 1), np.log).expect(2), "must be a function"),
        (lambda: pf.bayes_factor(pf.Beta([1, 2], 1), [0.1] * 3, successes=1, trials=2), "match"),
    ],
)
def test_arguments_of_the_wrong_kind_are_named(call, message):
    with pytest.raises(pf.InputError, match=message):
        call()


@pytest.mark.parametrize("shape", [1e-300, 1e-20])
def test_a_quantile_stays_in_range_where_the_distribution_function_is_flat(shape):
    assert_allclose(pf.Beta(shape, shape).quantile([0.3, 0.5, 0.7]), [0, 0.5, 1], atol=1e-15)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_shortest_interval_is_the_same_in_any_units(unit):
    assert_allclose(pf.Gamma(3, 1 / unit).hdi(), np.multiply(pf.Gamma(3, 1).hdi(), unit), 1e-9)


def test_the_mode_of_a_mixture_of_no_groups():
    assert pf.Mixture([pf.Beta(np.ones(0), 2), pf.Beta(3, 2)], [1, 1]).mode().shape == (0,)


def test_a_gamma_whose_mean_overflows_or_underflows():
    huge, tiny = pf.Gamma(1e15, 1e-300), pf.Gamma(1e-20, 1e300)
    assert [huge.mean(), huge.mode(), huge.median(), *huge.hdi()] == [np.inf] * 5
    assert_array_equal(huge.cdf([1, np.inf]), [0, 1])
    assert huge.logpdf(np.inf) == -np.inf
    for one in (huge, tiny):
        assert_allclose(one.logpdf(3), float(exact.gamma_logpdf(one.shape, one.rate, 3)), 1e-12)
    with pytest.raises(pf.InputError, match="counts stay under 1e100"):
        huge.predictive(exposure=1)
    with pytest.raises(pf.InputError, match="rate is 1e-305"):
        pf.Gamma(2, 1e-305)


def test_tails_where_a_value_times_the_rate_leaves_float64():
    vague = pf.Gamma(1e-3, 1e-300)
    below = exact.mp.gammainc(1e-3, 0, exact.mp.mpf(1e-300) * 1e-100, regularized=True)
    assert_allclose(vague.cdf(1e-100), float(below), rtol=1e-12)
    assert_allclose(vague.prob_above(1e-100), float(1 - below), rtol=1e-12)
    assert_allclose(vague.quantile(float(below)), 1e-100, rtol=1e-9)
    assert_allclose(vague.predictive().prob_above(1e300), 10**-0.6, rtol=1e-12)
    assert_allclose(pf.Beta(1e15, 1e-300).predictive(trials=5).cdf([4, 5]), [0, 1], atol=1e-300)
