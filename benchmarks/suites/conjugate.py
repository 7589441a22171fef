"""Rates, counts and A/B decisions

Each time is the best of repeated warm calls, from the counts to the answer.

- **Comparisons** have flat priors and rates near 10%. The peer is bayesian-testing's `evaluate()`
  with its default 20,000 draws, which also returns intervals. The error is the largest in the
  probabilities of being best, against adaptive quadrature by SciPy.
- **Many groups** have 1 to 500 trials and rates from Beta(80, 230). The peer for the fit minimises
  `scipy.stats.betabinom.logpmf` (or `nbinom`) over the logarithms of the parameters, by
  Nelder-Mead and by L-BFGS-B; the quicker is shown. Groups with up to 10 million trials are all
  different, so none can share work.
- **Commands** are whole processes, beside a script that does the same with the peer.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import integrate, optimize, special, stats

import priorfit as pf
from benchmarks.harness import Row, best_time, faster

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
        ours, peer = (
            best_time(lambda run=run, arms=arms: run(*arms), budget=0.4)
            for run in (_compare, _simulate)
        )
        yield faster(f"`compare`, {job}", ours, "bayesian-testing", peer, target)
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


def _time_process(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), budget=1.0)


def commands():
    priorfit = Path(sys.executable).with_name("priorfit")
    ours, peer = (
        _time_process(priorfit, "ab", "500/5000", "530/5100"),
        _time_process("-c", AB_SCRIPT),
    )
    yield faster("`priorfit ab 500/5000 530/5100`", ours, "bayesian-testing script", peer)
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "groups.csv"), Path(folder, "out.csv")
        pl.DataFrame(_groups(GROUPS, 500), schema=["hits", "tries"], orient="col").write_csv(table)
        flags = "--successes", "hits", "--trials", "tries", "--out", out
        ours = _time_process(priorfit, "rates", table, *flags)
        peer = _time_process("-c", RATES_SCRIPT, table, out)
    yield faster(f"`priorfit rates`, {GROUPS:,} groups", ours, "pandas and SciPy script", peer)


PARTS = [comparisons, empirical_bayes, intervals, commands]
