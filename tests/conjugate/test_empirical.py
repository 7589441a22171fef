"""Empirical Bayes, against a general optimiser and on public data."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import priorfit as pf
from priorfit.conjugate.empirical import Tally


def assert_is_the_maximum(fitted, log_evidence):
    """A search that starts elsewhere, on SciPy's formula, ends at the fit."""
    logs = np.log(fitted)
    options = {"xatol": 1e-7, "fatol": 1e-9}
    found = optimize.minimize(
        lambda x: -log_evidence(*np.exp(x)).sum(), logs + 0.3, method="Nelder-Mead", options=options
    )
    assert_allclose(logs, found.x, atol=2e-4)


@pytest.mark.parametrize(
    ("file", "columns"),
    [("rat_tumours.csv", ("tumours", "rats")), ("lahman_career.csv.gz", ("hits", "at_bats"))],
)
def test_real_rates(data_folder, file, columns):
    hits, tries = pl.read_csv(data_folder / "counts" / file).select(columns).to_numpy().T
    prior = pf.Beta.fit(successes=hits, trials=tries)
    (hits, tries), repeats = np.unique([hits, tries], axis=1, return_counts=True)
    assert_is_the_maximum(
        [prior.a, prior.b], lambda a, b: repeats * stats.betabinom.logpmf(hits, tries, a, b)
    )


def test_pumps(data_folder):
    _, events, time = pl.read_csv(data_folder / "counts/pumps.csv").to_numpy().T
    prior = pf.Gamma.fit(events=events, exposure=time)
    assert_is_the_maximum(
        [prior.shape, prior.rate], lambda s, r: stats.nbinom.logpmf(events, s, r / (r + time))
    )


def test_shrinkage_predicts_the_rest_of_the_season(data_folder):
    table = pl.read_csv(data_folder / "counts/efron_morris.csv")
    data = {"successes": table["Hits"], "trials": table["At-Bats"]}
    shrunk, later = pf.Beta.fit(**data).update(**data).mean(), table["RemainingAverage"].to_numpy()
    raw = table["Hits"].to_numpy() / 45
    assert ((shrunk - later) ** 2).sum() < ((raw - later) ** 2).sum() / 3


def test_simulated_groups():
    rng = np.random.default_rng(0)
    time = 10 ** rng.uniform(-3, 4, 600)
    events = rng.poisson(rng.gamma(0.7, 3, 600) * time)
    gamma = pf.Gamma.fit(events=events, exposure=time)
    assert_is_the_maximum(
        [gamma.shape, gamma.rate], lambda s, r: stats.nbinom.logpmf(events, s, r / (r + time))
    )
    waits = rng.exponential(1 / rng.gamma(3, 1, (200, 1)), (200, 1))
    gamma = pf.Gamma.fit(waits=waits)
    assert_is_the_maximum(
        [gamma.shape, gamma.rate], lambda s, r: stats.lomax.logpdf(waits, s, scale=r)
    )
    counts = rng.multinomial(30, rng.dirichlet([0.2, 2, 5], 300))
    alpha = pf.Dirichlet.fit(counts=counts).alpha
    assert_is_the_maximum(alpha, lambda *a: stats.dirichlet_multinomial.logpmf(counts, a, 30))
    noise = rng.uniform(0.5, 4, 100)
    values = rng.normal(5, np.hypot(2, noise))
    normal = pf.Normal.fit(values=values[:, None] + 1e9, noise_sd=noise)
    assert_is_the_maximum(
        [normal.loc - 1e9, normal.scale],
        lambda m, s: stats.norm.logpdf(values, m, np.hypot(s, noise)),
    )


@pytest.mark.parametrize("seed", range(12))
def test_no_prior_on_a_grid_has_more_evidence(seed):
    rng = np.random.default_rng(seed)
    trials = np.ceil(10 ** rng.uniform(0, rng.choice([2, 5, 9]), 6)).astype(int)
    successes = rng.binomial(trials, rng.beta(*10 ** rng.uniform(0, 3, 2), 6))
    successes[:2] = successes[0] or 1, min(successes[1], trials[1] - 1)  # both outcomes are seen
    data = {"successes": successes, "trials": trials}
    prior = pf.Beta.fit(**data)
    totals, means = (
        np.geomspace(0.01, trials.sum(), 60)[:, None, None],
        np.linspace(0.005, 0.995, 60),
    )
    means = np.append(means, prior.mean())[:, None]
    rivals = pf.Beta(totals * means, totals * (1 - means)).log_evidence(**data).sum(axis=-1)
    assert prior.a + prior.b <= trials.sum() * (1 + 1e-12)
    assert prior.log_evidence(**data).sum() >= rivals.max() - 1e-7


@pytest.mark.parametrize("trials", [1000, 1e9, 1e15])
def test_groups_that_do_not_differ_reach_the_cap(trials):
    counts = [0.3 * trials] * 10
    beta, gamma = (
        pf.Beta.fit(successes=counts, trials=trials),
        pf.Gamma.fit(events=counts, exposure=trials),
    )
    assert_allclose([beta.a + beta.b, gamma.rate], 10 * trials)
    assert_allclose([beta.mean(), gamma.mean()], 0.3, rtol=1e-3)
    assert_allclose(pf.Normal.fit(values=[[trials]] * 4, noise_sd=2)._parameters(), [trials, 1])


def test_groups_that_say_little():
    assert_allclose(pf.Beta.fit(successes=[0, 1, 1], trials=1)._parameters(), [2, 1])
    assert_allclose(pf.Beta.fit(successes=[0, 0, 0], trials=[20, 20, 0]).mean(), 0.5 / 40.5)
    assert pf.Gamma.fit(events=[0, 0], exposure=[3, 4]) == pf.Gamma(0.5, 7)
    assert pf.Beta.fit(successes=[0, 20], trials=20).a < 1e-3
    assert_allclose(pf.Dirichlet.fit(counts=[[5, 0, 5]] * 2).mean()[1], 0.5 / 20.5)
    with pytest.raises(pf.InputError, match="nothing to fit"):
        pf.Beta.fit(successes=[0, 0], trials=0)
    with pytest.raises(pf.InputError, match="single group"):
        pf.Normal.fit(values=[1, 2, 3], noise_sd=1)


def test_tallies_stay_short_and_exact():
    values = 10 ** np.random.default_rng(0).uniform(-3, 9, 20_000)
    parts = [Tally.of(part, np.ones(part.size)) for part in np.split(values, 20)]
    tally = sum(parts[1:], parts[0])
    assert tally.values.size < 400
    got = tally.sum(lambda rate, value: np.log1p(value / rate), [1e-5, 3, 1e12])
    assert_allclose(got, np.log1p(values / np.array([[1e-5], [3], [1e12]])).sum(axis=1), rtol=1e-13)
