"""Normal data, with the noise known or not, in one dimension or several."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import priorfit as pf
from tests.conjugate.exact import mp

# Sixteenths, which an offset of 1e9 leaves exact.
ROWS = np.round(16 * np.random.default_rng(0).normal(size=(7, 3))) / 16
VALUES = ROWS[:, 0]
SCATTER = np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 3]])
FAMILIES = {
    "normal": (lambda loc: pf.Normal(loc, 2), VALUES, {"noise_sd": 0.7}),
    "gamma": (lambda loc: pf.NormalInverseGamma(loc, 0.5, 3, 2), VALUES, {}),
    "vector": (
        lambda loc: pf.MultivariateNormal([loc] * 3, SCATTER),
        ROWS,
        {"noise_cov": SCATTER[::-1, ::-1]},
    ),
    "wishart": (lambda loc: pf.NormalInverseWishart([loc] * 3, 0.5, 4.5, SCATTER), ROWS, {}),
}
every_family = pytest.mark.parametrize(
    ("prior", "values", "noise"), FAMILIES.values(), ids=FAMILIES
)


def assert_same(first, second, **tolerance):
    for one, other in zip(first._parameters(), second._parameters(), strict=True):
        assert_allclose(one, other, **tolerance)


@every_family
def test_any_order_agrees_and_predictions_chain(prior, values, noise):
    belief, total = prior(1), 0.0
    for row in (3, 6, 0, 1, 5, 4, 2):
        total += belief.predictive(**noise).logpdf(values[row])
        belief = belief.update(values=values[row : row + 1], **noise)
    assert_same(belief, prior(1).update(values=values, **noise), rtol=1e-12)
    assert_allclose(total, prior(1).log_evidence(values=values, **noise), rtol=1e-13)


@every_family
def test_an_offset_loses_nothing(prior, values, noise):
    near, far = ((prior(at), {"values": values + at, **noise}) for at in (0, 1e9))
    assert_allclose(*(one.log_evidence(**data) for one, data in (near, far)), rtol=1e-14)
    before, after = (one.update(**data)._parameters() for one, data in (near, far))
    assert_allclose(after[0] - 1e9, before[0], atol=2e-7)
    assert_allclose(after[-1], before[-1], rtol=1e-14)


@every_family
def test_groups_broadcast_and_no_data_change_nothing(prior, values, noise):
    both = np.stack([values, 2 * values])
    assert_same(prior(1).update(values=both, **noise)[1], prior(1).update(values=both[1], **noise))
    assert_allclose(
        prior(1).log_evidence(values=both, **noise)[1],
        prior(1).log_evidence(values=both[1], **noise),
    )
    assert prior(1).update(values=values[:0], **noise) == prior(1)
    assert_allclose(prior(1).log_evidence(values=values[:0], **noise), 0, atol=1e-15)


def test_known_noise_against_a_dense_normal():
    noise = np.linspace(0.5, 2, 7)
    joint = stats.multivariate_normal(np.ones(7), 4 + np.diag(noise**2))
    prior, data = pf.Normal(1, 2), {"values": VALUES, "noise_sd": noise}
    assert_allclose(prior.log_evidence(**data), joint.logpdf(VALUES))
    at_zero = stats.norm.logpdf(VALUES, 0, noise).sum()
    assert_allclose(pf.bayes_factor(0, prior, log=True, **data), at_zero - joint.logpdf(VALUES))


def test_one_noise_a_group_is_not_taken_for_one_an_observation():
    posterior = pf.Normal(0, 1e15).update(values=[[1.0], [2.0]], noise_sd=[3, 4])
    assert_same(posterior, pf.Normal([1, 2], [3, 4]))
    with pytest.raises(pf.InputError, match="last axis"):
        pf.Normal(0, 1).update(values=[1, 2, 3], noise_sd=[1, 2])


def test_unknown_noise_against_quadrature():
    prior, values = pf.NormalInverseGamma(1, 0.5, 3, 2), VALUES.tolist()

    def at_variance(variance, count):
        """The density of the variance and the values, given a mean worth ``count`` of them."""
        cov = float(variance) * (np.eye(7) + 1 / count)
        return stats.multivariate_normal(np.ones(7), cov).pdf(values) * float(
            4 * variance**-4 * mp.exp(-2 / variance)
        )

    with mp.workdps(15):
        free = mp.quad(lambda variance: at_variance(variance, 0.5), [0.01, 0.3, 1, 4, 400])
    assert_allclose(prior.log_evidence(values=values), float(mp.log(free)), rtol=1e-9)
    # Given a mean of 1, the variance is InverseGamma(3.5, 2).
    fixed = stats.multivariate_t(np.ones(7), 2 / 3.5, df=7).pdf(values)
    assert_allclose(pf.bayes_factor(1, prior, values=values), fixed / float(free), rtol=1e-8)
    wanted = stats.invgamma.logpdf(0.8, 3, scale=2) + stats.norm.logpdf(0.2, 1, np.sqrt(1.6))
    assert_allclose([prior.logpdf(0.2, 0.8), prior.logpdf((0.2, 0.8))], wanted)


def test_wishart_density_and_mode():
    prior, cov = pf.NormalInverseWishart([1, 2, 3], 0.5, 4.5, SCATTER), np.cov(ROWS.T)
    wanted = stats.invwishart.logpdf(cov, 4.5, SCATTER)
    wanted += stats.multivariate_normal.logpdf(ROWS[0], [1, 2, 3], cov / 0.5)
    assert_allclose(prior.logpdf(ROWS[0], cov), wanted)
    for one in (prior, pf.NormalInverseGamma(1, 2, 3, 4)):
        mean, variance = one.mode()
        assert all(one.logpdf(mean, variance * f) < one.logpdf(one.mode()) for f in (0.999, 1.001))


@pytest.mark.parametrize(
    "prior",
    [pf.NormalInverseGamma(1, 2, 9, 4), pf.NormalInverseWishart([1, 2, 3], 2, 20, SCATTER)],
    ids=["gamma", "wishart"],
)
def test_draws_have_the_stated_moments(prior):
    draws = prior.sample(40_000, rng=0)
    for part, mean, sd in zip(draws, prior.mean(), prior.sd(), strict=True):
        assert_allclose((part.mean(axis=0) - mean) / sd, 0, atol=0.02)
        assert_allclose(part.std(axis=0), sd, rtol=0.04)
    first = np.reshape(draws.mean, (40_000, -1))[:, 0]
    assert stats.kstest(first, prior.marginal(0).cdf).pvalue > 0.01
    new = prior.predictive()
    assert_allclose(new.sample(40_000, rng=0).std(axis=0), new.sd(), rtol=0.03)


def test_a_certain_variance_gives_the_evidence_of_known_noise():
    wanted = pf.Normal(1, 2).log_evidence(values=VALUES, noise_sd=2)
    assert_allclose(pf.NormalInverseGamma(1, 1, 1e15, 4e15).log_evidence(values=VALUES), wanted)
    known = pf.MultivariateNormal([0, 0, 0], SCATTER).log_evidence(values=ROWS, noise_cov=SCATTER)
    sure = pf.NormalInverseWishart([0, 0, 0], 1, 1e15, 1e15 * SCATTER)
    assert_allclose(sure.log_evidence(values=ROWS), known, rtol=1e-12)


@pytest.mark.parametrize("dof", [2e-3, 0.3, 1, 2.5, 40, 1e6])
@pytest.mark.parametrize("mass", [1e-200, 1e-15, 0.025, 0.4999])
def test_student_tails(dof, mass):
    def tail(t):
        return mp.betainc(dof / 2, 0.5, 0, dof / (dof + mp.mpf(t) ** 2), regularized=True) / 2

    student = pf.StudentT(dof)
    t = student.quantile(mass)
    if np.isinf(t):
        assert tail(1e308) > mass
    elif dof < 1e6 or mass > 1e-3:
        assert_allclose([student.cdf(t), student.prob_above(-t), float(tail(t))], mass, rtol=1e-11)
    else:
        assert_allclose(student.cdf(t), mass, rtol=1e-10)


def test_student_with_certainty_or_ignorance():
    student = pf.StudentT([3, np.inf, 3], 1, [0, 1, np.inf])
    assert_allclose(student.interval(), [[1, -0.959964, -np.inf], [1, 2.959964, np.inf]], 1e-6)
    assert_array_equal([student.prob_above(1), student.prob_below(1)], [[0, 0.5, 0.5]] * 2)
    assert_array_equal(student.prob_between(1, 1), [1, 0, 0])
    assert_array_equal(student.prob_between(-np.inf, np.inf), [1, 1, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pf.Normal(0, 0), "scale is 0"),
        (lambda: pf.Normal(0, 1).update(values=[1, np.nan], noise_sd=1), r"values\[1\] is NaN"),
        (lambda: pf.MultivariateNormal([0, 0], [[1, 2], [2, 1]]), "not positive definite"),
        (lambda: pf.MultivariateNormal([0, 0], [[1, 0.5], [0, 1]]), r"cov\[0, 1\].*mirror"),
        (lambda: pf.NormalInverseWishart([0, 0], 1, 1, np.eye(2)), "dof is 1"),
        (lambda: FAMILIES["wishart"][0](0).update(values=ROWS.T), "length 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(pf.InputError, match=message):
        call()


def test_one_variance_of_several():
    prior = pf.NormalInverseWishart([0, 0, 0], 1, 7, np.diag([1.0, 4, 9]) + 0.5)
    draws = stats.invwishart(prior.dof, prior.scatter).rvs(2000, random_state=0)[:, 1, 1]
    assert stats.kstest(draws, prior.marginal_variance(1).cdf).pvalue > 0.01
