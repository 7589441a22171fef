"""Rates, counts and A/B decisions

Each time is the best of repeated warm calls, from the counts to the answer.

- **Comparisons** have flat priors and rates near 10%. The peer is bayesian-testing's `evaluate()`
  with its default 20,000 draws, which also returns intervals. The error is the largest in the
  probabilities of being best, against adaptive quadrature by SciPy.
- **Many groups** have 1 to 500 trials and rates from Beta(80, 230). The peer for the fit minimises
  `scipy.stats.betabinom.logpmf` (or `nbinom`) over the logarithms of the parameters, by
  Nelder-Mead and by L-BFGS-B; the quicker is shown. Groups with up to 10 million trials are all
  different, so none can share work.
- **Commands** are whole processes, with bytecode compiled, beside a script that does the same with
  the peer.
- **The surveys** ask each question of a posterior that is already made, beside the function of
  `scipy.stats` that answers it; the times for a lift include `compare`. Groups have from 1 to
  30,000 trials, evenly in the logarithm. SciPy subtracts log-gamma values, which is quicker than
  our forms on few groups and loses digits as counts grow. The simulations take 100,000 draws, which
  give about three digits against our ten.
"""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import integrate, optimize, special, stats

import priorfit as pf
from benchmarks.harness import ROOT, Row, across_sizes, best_time, faster, race

GROUPS = 200_000

AB_SCRIPT = """
from bayesian_testing.experiments import BinaryDataTest
test = BinaryDataTest()
test.add_variant_data_agg("A", 5000, 500)
test.add_variant_data_agg("B", 5100, 530)
print(test.evaluate())
"""
RATES_SCRIPT = """
import sys, numpy as np, pandas as pd
from scipy import optimize, stats
table = pd.read_csv(sys.argv[1])
k, n = table.hits.to_numpy(), table.tries.to_numpy()
loss = lambda logs: -stats.betabinom.logpmf(k, n, *np.exp(logs)).sum()
a, b = np.exp(optimize.minimize(loss, [0, 0], method="L-BFGS-B").x)
table["estimate"] = (a + k) / (a + b + n)
table["low"], table["high"] = stats.beta.interval(0.95, a + k, b + n - k)
table.to_csv(sys.argv[2], index=False)
"""


def _simulate(successes, trials):
    from bayesian_testing.experiments import BinaryDataTest

    test = BinaryDataTest()
    for arm, (hits, tries) in enumerate(zip(successes, trials, strict=True)):
        test.add_variant_data_agg(str(arm), tries, hits, a_prior=1, b_prior=1)
    return [arm["prob_being_best"] for arm in test.evaluate()]


def _compare(successes, trials):
    return pf.compare(pf.Beta(1, 1).update(successes=successes, trials=trials)).prob_best


def _prob_best_by_scipy(successes, trials):
    a, b = np.add(successes, 1), np.subtract(trials, successes) + 1

    def winning(x):
        below = special.betainc(a, b, x)
        return stats.beta.pdf(x, a, b) * below.prod() / below

    return integrate.quad_vec(winning, 0.06, 0.15, epsabs=1e-13, epsrel=1e-13)[0]


def comparisons():
    three = [500, 530, 480], [5000, 5100, 4900]
    many = np.random.default_rng(0).binomial(5000, 0.1, 100).tolist(), [5000] * 100
    jobs = {
        "3 arms of about 5000 trials": (three, 4),
        "2 arms of 20 trials": (([1, 3], [20, 20]), None),
        "2 arms of 10 million trials": (([1_000_000, 1_002_000], [10**7] * 2), None),
        "2 arms, one with a chance of 1e-33": (([100, 330], [2000, 2000]), None),
        "100 arms of 5000 trials": (many, None),
    }
    for job, (arms, target) in jobs.items():
        ours, peer = partial(_compare, *arms), partial(_simulate, *arms)
        yield race(f"`compare`, {job}", ours, "bayesian-testing", peer, target, budget=0.4)
    exact = _prob_best_by_scipy(*three)
    ours, peer = (np.abs(run(*three) - exact).max() for run in (_compare, _simulate))
    errors = f"{ours:.0e}", f"bayesian-testing {peer:.0e}"
    yield Row(
        "`compare`, error on those 3 arms", *errors, f"{ours:.0e}", "≤ 1e-9", bool(ours <= 1e-9)
    )


def _groups(size, most_trials):
    rng = np.random.default_rng(0)
    trials = rng.integers(1, most_trials + 1, size)
    return rng.binomial(trials, rng.beta(80, 230, size)), trials


def _time_minimising(logpmf):
    def run(method):
        return optimize.minimize(lambda logs: -logpmf(*np.exp(logs)).sum(), [0, 0], method=method)

    return min(best_time(lambda m=m: run(m), budget=0.2) for m in ("L-BFGS-B", "Nelder-Mead"))


def empirical_bayes():
    for size, target in ((GROUPS, 150), (70, None)):
        hits, tries = _groups(size, 500)
        ours = best_time(lambda k=hits, n=tries: pf.Beta.fit(successes=k, trials=n), budget=0.4)
        peer = _time_minimising(lambda a, b, k=hits, n=tries: stats.betabinom.logpmf(k, n, a, b))
        yield faster(f"`Beta.fit`, {size:,} groups", ours, "SciPy", peer, target)
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.1, 100, GROUPS)
    events = rng.poisson(rng.gamma(3, 0.1, GROUPS) * exposure)
    ours = best_time(lambda: pf.Gamma.fit(events=events, exposure=exposure), budget=0.4)
    peer = _time_minimising(lambda s, r: stats.nbinom.logpmf(events, s, r / (r + exposure)))
    yield faster(f"`Gamma.fit`, {GROUPS:,} groups", ours, "SciPy", peer)


def _time_intervals(a, b, successes, trials):
    ours = best_time(lambda: pf.Beta(a, b).update(successes=successes, trials=trials).interval())
    frozen = best_time(
        lambda: stats.beta(a + successes, b + trials - successes).interval(0.95), budget=0.4
    )
    return ours, frozen


def intervals():
    for most, target in ((500, 3), (10**7, None)):
        ours, peer = _time_intervals(80, 230, *_groups(GROUPS, most))
        job = f"intervals for {GROUPS:,} groups of up to {most:,} trials"
        yield faster(job, ours, "SciPy", peer, target)
    for successes, trials, target in ((500, 5000, 5), (500_000, 5_000_000, None)):
        ours, peer = _time_intervals(1, 1, successes, trials)
        job = f"one update with its interval, {trials:,} trials"
        yield faster(job, ours, "frozen SciPy", peer, target)


def _process(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def commands():
    compileall.compile_dir(ROOT / "src", quiet=1)
    priorfit = Path(sys.executable).with_name("priorfit")
    ours, peer = _process(priorfit, "ab", "500/5000", "530/5100"), _process("-c", AB_SCRIPT)
    yield race("`priorfit ab 500/5000 530/5100`", ours, "bayesian-testing script", peer, budget=2)
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "groups.csv"), Path(folder, "out.csv")
        pl.DataFrame(_groups(GROUPS, 500), schema=["hits", "tries"], orient="col").write_csv(table)
        flags = "--successes", "hits", "--trials", "tries", "--out", out
        ours = _process(priorfit, "rates", table, *flags)
        peer = _process("-c", RATES_SCRIPT, table, out)
        yield race(f"`priorfit rates`, {GROUPS:,} groups", ours, "pandas and SciPy script", peer)


def _questions(size):
    rng = np.random.default_rng(3)
    n = np.round(30_000 ** rng.random(size)) if size else 731.0
    k, x = rng.binomial(np.int64(n), rng.beta(9, 40, size)), rng.beta(9, 40, size)
    a, b, few = 9.3 + k, 40.2 + n - k, rng.binomial(50, x)
    beta, gamma, student = pf.Beta(a, b), pf.Gamma(a, b), pf.StudentT(a, x, 0.1)
    successes, events = beta.predictive(trials=50), gamma.predictive(exposure=50)
    counts = rng.multinomial(np.int64(n), [0.5, 0.3, 0.15, 0.05])
    values = rng.normal(size=(*np.shape(n), 10))
    prior, shares = pf.Beta(9.3, 40.2), [3.0, 2.0, 1.0, 0.5]
    jobs = {
        "`Beta.log_evidence`": (
            lambda: prior.log_evidence(successes=k, trials=n),
            lambda: stats.betabinom.logpmf(k, n, 9.3, 40.2),
        ),
        "`Gamma.log_evidence`": (
            lambda: pf.Gamma(9.3, 40.2).log_evidence(events=k, exposure=n),
            lambda: stats.nbinom.logpmf(k, 9.3, 40.2 / (40.2 + n)),
        ),
        "`Dirichlet.log_evidence`": (
            lambda: pf.Dirichlet(shares).log_evidence(counts=counts),
            lambda: stats.dirichlet_multinomial.logpmf(counts, shares, n),
        ),
        "`Normal.log_evidence`, 10 values": (
            lambda: pf.Normal(0, 2).log_evidence(values=values, noise_sd=1),
            lambda: stats.multivariate_normal.logpdf(values, np.zeros(10), np.eye(10) + 4),
        ),
        "`NormalInverseGamma.log_evidence`, 10 values": (
            lambda: pf.NormalInverseGamma(0, 1, 2, 2).log_evidence(values=values),
            lambda: stats.multivariate_t.logpdf(values, np.zeros(10), np.eye(10) + 1, 4),
        ),
        "`Beta.hdi`, beside equal tails": (beta.hdi, lambda: stats.beta.interval(0.95, a, b)),
        "`Beta.sample`": (beta.sample, lambda: stats.beta.rvs(a, b, random_state=rng)),
    }
    for name, ours, peer, at, arguments in (
        ("Beta", beta, stats.beta, x, (a, b)),
        ("Gamma", gamma, stats.gamma, x, (a, 0, 1 / b)),
        ("StudentT", student, stats.t, 0.2, (a, x, 0.1)),
        ("BetaBinomial", successes, stats.betabinom, few, (50, a, b)),
        ("NegativeBinomial", events, stats.nbinom, few, (a, b / (b + 50))),
    ):
        density = peer.logpmf if ours.is_discrete else peer.logpdf
        methods = {"logpdf": (density, at), "cdf": (peer.cdf, at), "quantile": (peer.ppf, 0.9)}
        for method, (theirs, given) in methods.items():
            # SciPy sums a beta-binomial group by group, which would take minutes here.
            if name != "BetaBinomial" or method == "logpdf":
                calls = partial(getattr(ours, method), given), partial(theirs, given, *arguments)
                jobs[f"`{name}.{method}`"] = calls
    return {job: (ours, "SciPy", peer) for job, (ours, peer) in jobs.items()}


def survey_of_groups():
    sizes = {
        "1": _questions(None),
        "200": _questions(200),
        f"{GROUPS:,} groups": _questions(GROUPS),
    }
    yield from across_sizes(sizes, budget=0.03)


def _shortest_of(draws):
    draws, span = np.sort(draws), int(0.95 * draws.size)
    return draws[np.argmin(draws[span:] - draws[:-span]) + np.array([0, span])]


def survey_of_the_rest():
    rng, tails, draws = np.random.default_rng(4), [0.025, 0.975], 100_000
    cov, alpha = np.eye(5) + 1, [1.0, 2.0, 3.0, 4.0]
    vectors, shares = rng.normal(size=(draws, 5)), rng.dirichlet(alpha, draws)
    normal, dirichlet = pf.MultivariateNormal(np.zeros(5), cov), pf.Dirichlet(alpha)
    wishart = pf.NormalInverseWishart(np.zeros(5), 1, 8, cov)
    mixture = pf.Mixture([pf.Beta(20, 80), pf.Beta(3, 2)], [0.7, 0.3])
    usual, edgy = ([412, 466], [3890, 3905]), ([5.5, 9.5], [2.5, 0.5])

    def mixed():
        return rng.beta(*np.where(rng.random(draws) < 0.7, [[20], [80]], [[3], [2]]))

    def lift(arms):
        return pf.compare(pf.Beta(*arms)).lift(1)

    def lifts(arms):
        return np.divide(*rng.beta(*arms, (draws, 2)).T[::-1]) - 1

    def likelihood(x):
        return 30 * np.log(x) + 70 * np.log1p(-x)

    def joint(x):
        return stats.beta.pdf(x, 2, 2) * np.exp(likelihood(x))

    def misfit(logs):
        return stats.beta.cdf([0.2, 0.4], *np.exp(logs)) - [0.05, 0.95]

    def width(mass):
        return np.ptp(stats.beta.ppf([mass, mass + 0.95], 12, 140))

    by_scipy = {
        "`Beta.hdi`": (
            pf.Beta(12, 140).hdi,
            lambda: optimize.minimize_scalar(width, bounds=(0, 0.05), options={"xatol": 1e-9}),
        ),
        "`Beta.from_quantiles`": (
            lambda: pf.Beta.from_quantiles({0.05: 0.2, 0.95: 0.4}),
            lambda: optimize.fsolve(misfit, [1, 2]),
        ),
        "`bayes_rule`, beside its evidence alone": (
            lambda: pf.bayes_rule(pf.Beta(2, 2), likelihood),
            lambda: integrate.quad(joint, 0, 1, epsabs=0),
        ),
        "a beta-binomial's interval, 300 trials": (
            pf.Beta(12, 140).predictive(trials=300).interval,
            lambda: stats.betabinom.interval(0.95, 300, 12, 140),
        ),
        "a beta-binomial's `cdf`, 50,000 trials": (
            partial(pf.Beta(500, 4500).predictive(trials=50_000).cdf, 5000),
            lambda: stats.betabinom.cdf(5000, 50_000, 500, 4500),
        ),
        "`Dirichlet.logpdf`, 100,000 x 4": (
            lambda: dirichlet.logpdf(shares),
            lambda: stats.dirichlet.logpdf(shares.T, alpha),
        ),
        "`Dirichlet.sample`, 100,000 x 4": (
            lambda: dirichlet.sample(draws),
            lambda: stats.dirichlet.rvs(alpha, draws, rng),
        ),
        "`MultivariateNormal.logpdf`, 100,000 x 5": (
            lambda: normal.logpdf(vectors),
            lambda: stats.multivariate_normal.logpdf(vectors, np.zeros(5), cov),
        ),
        "`NormalInverseWishart.sample`, 10,000": (
            lambda: wishart.sample(10_000),
            lambda: stats.invwishart.rvs(8, cov, 10_000, rng),
        ),
    }
    simulated = {
        "a mixture's `interval`": (mixture.interval, lambda: np.quantile(mixed(), tails)),
        "a mixture's `hdi`": (mixture.hdi, lambda: _shortest_of(mixed())),
        "a lift's `interval`": (
            lambda: lift(usual).interval(),
            lambda: np.quantile(lifts(usual), tails),
        ),
        "a lift's `hdi`": (lambda: lift(usual).hdi(), lambda: _shortest_of(lifts(usual))),
        "a lift's `hdi`, with b < 1": (lambda: lift(edgy).hdi(), lambda: _shortest_of(lifts(edgy))),
    }
    for name, jobs in {"SciPy": by_scipy, "simulation": simulated}.items():
        for job, (ours, peer) in jobs.items():
            yield race(job, ours, name, peer, budget=0.1)


PARTS = [comparisons, empirical_bayes, intervals, commands, survey_of_groups, survey_of_the_rest]
