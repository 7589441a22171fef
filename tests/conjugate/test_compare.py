import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import priorfit as pf
from priorfit.conjugate.quadrature import integrate_each
from tests.conjugate import exact
from tests.hard_cases import assert_expected, hard_cases

sizes = st.floats(-3, 15).map(lambda power: 10**power)


@hard_cases("compare")
def test_hard_cases(case):
    given = dict(case["input"])
    result = pf.compare(pf.Beta(given.pop("a"), given.pop("b")).update(**given))
    assert_expected(case, prob_best=result.prob_best, expected_loss=result.expected_loss)


@given(st.integers(1, 30), sizes, sizes, sizes)
def test_two_betas_against_a_finite_sum(a, b, other_a, other_b):
    wanted = exact.prob_beta_above(a, b, other_a, other_b)
    result = pf.compare(pf.Beta([a, other_a], [b, other_b]))
    assert_allclose(result.prob_best[0], float(wanted), rtol=1e-9, atol=1e-300)
    # E[(x - y)₊] is E[x; x > y] less E[y; x > y], each a like sum with one parameter raised.
    first = exact.prob_beta_above(a + 1, b, other_a, other_b) * a / (exact.mp.mpf(a) + b)
    second = exact.prob_beta_above(a, b, exact.mp.mpf(other_a) + 1, other_b) * other_a
    loss = first - second / (exact.mp.mpf(other_a) + other_b)
    assert_allclose(result.expected_loss[1], float(loss), rtol=1e-8, atol=1e-290)
    mirrored = pf.compare(pf.Beta([b, other_b], [a, other_a]), smaller_is_better=True)
    assert_allclose(mirrored.prob_best, result.prob_best, rtol=1e-9, atol=1e-300)
    assert_allclose(mirrored.expected_loss, result.expected_loss, rtol=1e-8, atol=1e-290)


@settings(max_examples=25)
@given(sizes, sizes, st.floats(-5, 5))
def test_two_gammas_against_a_beta_tail(shape, other, score):
    rate = other / shape * np.exp(score * min(1, np.sqrt(1 / shape + 1 / other)))
    result = pf.compare(pf.Gamma([shape, other], [1, rate]))
    wanted = exact.beta_tail(shape, other, 1 / (1 + exact.mp.mpf(rate)), True)
    assert_allclose([result.prob_best[0], result.lift(1).prob_below(0)], float(wanted), rtol=1e-9)


def test_a_chance_near_the_smallest_float():
    result = pf.compare(pf.Beta([100, 1100], [1900, 900]))
    wanted = float(exact.prob_beta_above(100, 1900, 1100, 900))
    assert_allclose([result.prob_best[0], result.difference(1).cdf(0)], wanted, rtol=1e-9)


def test_many_arms():
    powers = np.linspace(0.5, 40, 500)  # the best of Beta(aᵢ, 1) is Beta(Σ a, 1)
    result = pf.compare(pf.Beta(powers, 1))
    assert_allclose(result.prob_best, powers / powers.sum(), rtol=1e-9)
    assert_allclose(result.expected_loss, 1 / (powers + 1) - 1 / (powers.sum() + 1), rtol=1e-9)
    rates = np.geomspace(1e-9, 1e9, 60)  # the first of exponential waits is exponential
    result = pf.compare(pf.Gamma(1, rates), smaller_is_better=True)
    assert_allclose(result.prob_best, rates / rates.sum(), rtol=1e-9)
    assert_allclose(result.expected_loss, 1 / rates - 1 / rates.sum(), rtol=1e-9)


def test_means_at_an_offset():
    result = pf.compare({"old": pf.Normal(1e9, 3), "new": pf.Normal(1e9 + 5, 4)})
    loss = 5 * (stats.norm.pdf(1) - stats.norm.sf(1))
    assert_allclose(result.prob_best, stats.norm.cdf([-1, 1]), rtol=1e-12)
    assert_allclose(result.expected_loss, [5 + loss, loss], rtol=1e-12)
    assert result.difference("new", baseline="old") == pf.Normal(5, 5)
    assert result.names[result.best] == "new"


def test_heavy_tails():
    result = pf.compare(pf.StudentT(1, [0, 2], 1))
    assert_allclose(result.prob_best, [0.25, 0.75])
    assert_array_equal(result.expected_loss, np.inf)
    assert_allclose(result.difference(1).interval(), stats.cauchy(2, 2).interval(0.95))
    barely = pf.compare(pf.StudentT([1.01, np.inf], 0, [1, 1e-12]))
    assert_allclose(barely.expected_loss, 101 * stats.t(1.01).pdf(0), rtol=1e-9)


def test_unknown_noise_against_scipy():
    values = np.random.default_rng(0).normal([[0], [1], [0.5]], [[1], [3], [0.1]], (3, 4))
    posterior = pf.NormalInverseGamma(0, 0.1, 1, 1).update(values=values)
    arms = posterior.marginal(0).to_scipy()
    x = np.sinh(steps := np.linspace(-7, 7, 4001))[:, None]
    winning = arms.pdf(x) * arms.cdf(x).prod(axis=1, keepdims=True) / arms.cdf(x)
    wanted = integrate.trapezoid(winning * np.hypot(1, x), steps, axis=0)
    assert_allclose(pf.compare(posterior).prob_best, wanted, rtol=1e-10)


def test_contrasts_of_flat_arms():
    result = pf.compare([pf.Beta(1, 1)] * 2)
    difference, lift = result.difference(1), result.lift(1)
    assert_allclose(difference.cdf([-2, -0.5, 0, 0.9]), [0, 0.125, 0.5, 0.995])
    assert_allclose(difference.pdf([0.25, -0.5]), [0.75, 0.5])
    assert_allclose(lift.interval(), (-0.95, 19))
    assert_allclose([lift.prob_above(1e12), lift.pdf(1)], [0.5 / (1 + 1e12), 0.125])
    assert lift.mean() == np.inf


def test_lift_of_gammas_and_of_normals():
    lift, wanted = pf.compare(pf.Gamma([3, 7.5], [2, 1])).lift(1), stats.betaprime(7.5, 3, -1, 2)
    assert_allclose(lift.interval(), wanted.interval(0.95), rtol=1e-10)
    assert_allclose([lift.mean(), lift.sd(), lift.mode()], [6.5, wanted.std(), 2.25], rtol=1e-8)
    assert_allclose(*wanted.pdf(lift.hdi()))
    assert stats.kstest(lift.sample(2000, rng=0), wanted.cdf).pvalue > 0.01
    ratio = pf.compare(pf.Normal([0, 0], 1)).lift(1)
    assert_allclose(ratio.cdf([-3, -1, 4]), stats.cauchy(-1).cdf([-3, -1, 4]))


def test_lift_of_betas_has_its_moments():
    lift = pf.compare(pf.Beta([30, 41], [70, 60])).lift(1)
    moments = [
        stats.beta(41, 60).moment(k) * stats.beta(30, 70).expect(lambda x, k=k: x**-k)
        for k in (1, 2)
    ]
    assert_allclose([lift.mean(), lift.sd() ** 2], [moments[0] - 1, moments[1] - moments[0] ** 2])


def test_rates_that_underflow_still_have_a_lift():
    result = pf.compare(pf.Beta(1e-3, [50, 20]))
    assert_allclose(result.lift(1).prob_above(0), result.prob_best[1], rtol=1e-10)


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        (pf.Beta(1, 1), "vector of 2"),
        (pf.Beta(np.ones(50_000), 1), "vector of 2"),
        ([pf.Beta(1, 1), pf.Gamma(1, 1)], "all Beta"),
        ([0.1, 0.2], "An arm is a float"),
        (pf.StudentT(3, 0, [1, 0]), r"scale\[1\] is 0"),
    ],
)
def test_bad_arms_are_named(arms, message):
    with pytest.raises(pf.InputError, match=message):
        pf.compare(arms)


def test_the_shortest_lift_of_an_arm_without_events_starts_at_minus_one():
    lift = pf.compare(pf.Gamma([3, 0.5], 1)).lift(1)
    assert lift.hdi() == pytest.approx((-1, stats.betaprime(0.5, 3).ppf(0.95) - 1), rel=1e-9)


def test_the_density_of_a_contrast_with_an_arm_whose_own_is_infinite():
    # 1 - x is Beta(0.02, 1), so a flat baseline leaves the difference its distribution function.
    difference = pf.compare(pf.Beta(1, [1, 0.02])).difference(1)
    x = np.array([-0.5, 1e-9, 0.3, 0.999])
    assert_allclose(difference.pdf(x), np.where(x < 0, 1 - abs(x) ** 0.02, (1 - x) ** 0.02), 1e-9)
    lift = pf.compare(pf.Beta([3, 2], [0.5, 0.1])).lift(1)
    x = np.array([-0.5, 0.2, 50])
    assert_allclose(lift.pdf(x) * 2e-5, lift.prob_between(x - 1e-5, x + 1e-5), rtol=1e-7)


@pytest.mark.parametrize(
    "arms",
    [pf.Beta([501, 531], [4501, 4571]), pf.Beta([5.5, 9.5], [2.5, 0.5]), pf.StudentT(9, [8, 9])],
    ids=repr,
)
@pytest.mark.parametrize("kind", ["lift", "difference"])
def test_the_shortest_interval_of_a_contrast_has_level_ends(arms, kind):
    contrast = getattr(pf.compare(arms), kind)(1)
    low, high = contrast.hdi(0.9)
    assert_allclose(contrast.prob_between(low, high), 0.9, rtol=1e-10)
    assert_allclose(*contrast.pdf([low, high]), rtol=1e-8)


def test_the_shortest_lift_holds_its_level_where_its_end_rounds_to_minus_one():
    lift = pf.compare(pf.Beta([2, 0.05], [30, 0.9])).lift(1)
    assert lift.hdi() == pytest.approx((-1, lift.quantile(0.95)), rel=1e-9)


@pytest.mark.parametrize("dof", [1.5, 4])
def test_the_density_of_a_lift_of_minus_one_between_means(dof):
    # The arm is then zero, so this is its density there times the baseline's mean size.
    lift = pf.compare(pf.StudentT([dof, 3], [0, 2], 1)).lift(1)
    size = 2 * dof / (dof - 1) * stats.t.pdf(0, dof)
    assert_allclose(lift.pdf(-1), stats.t.pdf(2, 3) * size, rtol=1e-9)


def test_integrals_that_never_settle_end_with_a_warning():
    rng = np.random.default_rng(0)
    with pytest.warns(pf.ConvergenceWarning, match="not resolved"):
        total = integrate_each(lambda _, x: np.log(rng.random(x.shape)), np.array([[0.0, 2.0]]))
    assert_allclose(total, 1, rtol=0.01)


@pytest.mark.parametrize("dof", [0.5, 1])
def test_a_baseline_without_a_mean_gives_a_lift_a_pole(dof):
    lift = pf.compare(pf.StudentT([dof, 1], [2, 3], 1)).lift(1)
    assert (lift.pdf(-1), lift.mode()) == (np.inf, -1)


def test_the_lift_of_two_cauchy_arms():
    lift, x = pf.compare(pf.StudentT(1, [0, 0], 1)).lift(1), np.array([-3, -1 + 1e-12, 0.5])
    square = (1 + x) ** 2
    assert_allclose(lift.pdf(x), np.log(square) / (square - 1) / np.pi**2, rtol=1e-9)
    assert lift.pdf([-1]).tolist() == [np.inf]
    assert lift.pdf([]).shape == (0,)


@pytest.mark.parametrize("baseline", [stats.t(1.01), stats.t(3, -2, 5), stats.t(np.inf, 1, 2)])
def test_a_lift_of_minus_one_counts_all_of_a_heavy_tail(baseline):
    dof, *place = baseline.args
    size = baseline.expect(abs) if place else 2 * dof / (dof - 1) * baseline.pdf(0)
    lift = pf.compare([pf.StudentT(*baseline.args), pf.StudentT(1, 3)]).lift(1)
    assert_allclose(lift.pdf(-1), stats.cauchy.pdf(3) * size, rtol=1e-7 if place else 1e-12)


def test_densities_where_the_ends_of_two_rates_meet():
    arcsines = pf.compare(pf.Beta([0.5, 0.5], 0.5)).difference(1)
    x = np.array([-1, -1 + 1e-13, -0.95, 0, 0.3, 1 - 1e-9, 1])
    assert_allclose(arcsines.pdf(x), 2 * special.ellipk(1 - x * x) / np.pi**2, rtol=1e-9)
    assert_allclose(pf.compare(pf.Gamma([3, 1], 1)).lift(1).pdf(-1), 3)
    # Under a vague prior, with one event against none: the integral of the product of densities.
    events = pf.compare(pf.Gamma([0.001, 1.001], 1)).difference(1)
    wanted = special.gamma(0.002) / 2**0.002 / special.gamma([0.001, 1.001]).prod()
    assert_allclose(events.pdf(0), wanted, rtol=1e-10)
    rates = pf.compare(pf.Beta([3, 7], [0.001, 1.001]))
    wanted = special.beta([9, 10], 0.002) / special.beta([3, 7], [0.001, 1.001]).prod()
    assert_allclose([rates.difference(1).pdf(0), rates.lift(1).pdf(0)], wanted, rtol=1e-10)


def test_modes_of_contrasts_between_shapes_under_one():
    def result(a, b):
        return pf.compare(pf.Beta(a, b))

    assert result([0.5, 0.5], [10.5, 20.5]).difference(1).mode() == 0
    assert result([0.5, 0.5], [10.5, 20.5]).lift(1).mode() == -1
    assert result([0.7, 0.8], [0.9, 0.6]).difference(1).mode() == 0
    assert result([0.3, 2], [3, 0.4]).difference(1).mode() == 1
    with pytest.raises(pf.InputError, match="unbounded at several places"):
        result([0.5, 0.5], 0.5).lift(1).mode()
    with pytest.raises(pf.InputError, match="flat"):
        result([4, 1], [9, 1]).lift(1).mode()


@pytest.mark.parametrize("arms", [pf.Gamma([1e15, 2], 1e-300), pf.Beta([1e-300, 1], 1e-300)])
def test_arms_at_the_ends_of_float64_are_refused(arms):
    with pytest.raises(pf.InputError, match="1e-150 to 1e150"):
        pf.compare(arms)
