"""The Bayesian lasso and the horseshoe

The measure is the smallest bulk effective sample size (ESS) over the coefficients, the noise and
the global scale, divided by the seconds taken on all cores. Warm-up counts and compiling does not.
priorfit's time is a whole `fit` under default settings, convergence checks included, and its
figure pools three seeds.

The peer is PyMC 5.28 with nutpie, on the same model, with one chain a core. It gets standardised
data with the intercept integrated out and, where they are tall, their QR triangle in place of the
rows. On tall data it is run centred and non-centred, each with a diagonal and a low-rank mass
matrix, and the table gives its best. On wide data it is non-centred with a diagonal one, since the
low-rank one took over four times as long. Its ESS counts whether or not it had divergences. An ESS
under 100 is a rough estimate. PyMC's runs on wide data fall that low and have not converged, so
read those ratios as orders of magnitude, beside the ratio over the coefficients alone. The *gap* is
the largest difference between the two samplers' means of a coefficient, in posterior sds. Where a
default fit takes milliseconds, a second row fixes `draws` to keep as many as the peer.

Simulated columns are AR(1), with correlation 0.9 and 20 signals at 2000 x 100, and 0.5 and 10
signals at 100 x 1000. The last rows compare a default fit, run to convergence, with the point
estimate of scikit-learn's `LassoCV(cv=10)` on standardised columns.

The survey's rows time what is asked of a finished fit, at three sizes, beside the same done to its
draws with NumPy or ArviZ. Predictions are for the training rows.
"""

import json
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LassoCV

import priorfit as pf
from benchmarks.harness import (
    DATA,
    ROOT,
    Row,
    across_sizes,
    best_time,
    faster,
    peer_python,
    regression_problem,
)
from priorfit._base.threads import thread_count
from priorfit.regression.sampling.diagnostics import diagnose

ESTIMATORS = {"lasso": pf.BayesianLasso, "horseshoe": pf.Horseshoe}
WIDE_FORMS = ["non-centred"]
TALL_FORMS = ["non-centred", "non-centred, low-rank", "centred", "centred, low-rank"]


def standardised(X, y):
    return (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()


def real_data(name):
    if name == "diabetes":
        table = np.loadtxt(DATA / "diabetes.csv", delimiter=",", skiprows=1)
        return standardised(table[:, :-1], table[:, -1])
    stored = np.load(DATA / "wide" / f"{name}.npz")
    return standardised(stored["X"].astype(float), stored["y"].astype(float))


def least_ess(draws):
    """Over all quantities, and over the coefficients alone."""
    ess = diagnose(draws).ess_bulk
    return np.array([ess.min(), ess[:-2].min()])


def run_ours(prior, X, y, draws):
    """The ESS a second, and the draws of the coefficients."""
    ESTIMATORS[prior]().fit(*real_data("diabetes"))  # compiles
    ess, seconds, coefs = 0.0, 0.0, []
    for seed in range(3):
        model = ESTIMATORS[prior](random_state=seed, draws=draws)
        seconds += best_time(lambda model=model: model.fit(X, y), budget=0.7)
        names = "coef", "noise_sd", "global_scale"
        ess += least_ess(np.dstack([model.draws_[name] for name in names]))
        coefs.append(model.draws_["coef"].reshape(-1, X.shape[1]))
    return ess / seconds, np.vstack(coefs)


def run_pymc(prior, X, y, **job):
    """The best form's ESS a second, its name and its draws."""
    python = peer_python("pymc", "pymc==5.28.*", "nutpie==0.16.*", "matplotlib<3.11")
    results = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "data.npz", X=X, y=y)
        (folder / "job.json").write_text(
            json.dumps({"prior": prior, "cores": thread_count(), **job})
        )
        # The chains fill the cores, and nutpie compiles with Numba, so C would only delay it.
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTENSOR_FLAGS": "cxx="}
        script = ROOT / "benchmarks" / "pymc_peer.py"
        subprocess.run([python, script, folder], env=environment, check=True)
        for form in job["forms"]:
            with np.load(folder / f"{form}.npz") as run:
                draws, seconds = run["draws"], float(run["seconds"])
            print(f"  PyMC, {form}: ESS {least_ess(draws)[0]:,.0f} in {seconds:.1f} s", flush=True)
            results.append((least_ess(draws) / seconds, form, draws))
    return max(results, key=lambda result: result[0][0])


def rate(value):
    return f"{value:,.0f} ESS/s" if value >= 100 else f"{value:.3g} ESS/s"


def against_pymc(name, data, prior, target, *, also_fixed=False, **job):
    X, y = standardised(*data)
    theirs, form, their_draws = run_pymc(prior, X, y, **job)
    their_means = their_draws[:, :, :-2].mean(axis=(0, 1))
    for draws in [None, job["draws"] * thread_count() // 4][: 1 + also_fixed]:
        ours, coefs = run_ours(prior, X, y, draws)
        gap = np.max(np.abs(their_means - coefs.mean(axis=0)) / coefs.std(axis=0))
        ratio, for_coefs = (ours / theirs).tolist()
        yield Row(
            job=f"{ESTIMATORS[prior].__name__}({f'draws={draws}' if draws else ''}), {name}",
            ours=rate(ours[0]),
            peer=f"PyMC ({form}) {rate(theirs[0])}",
            result=f"{ratio:,.1f}x (coefficients {for_coefs:,.1f}x, gap {gap:.2f})",
            target=f"≥ {target}x",
            met=ratio >= target,
            speedup=ratio,
        )


def diabetes_lasso():
    job = {"forms": TALL_FORMS, "tune": 500, "draws": 10_000, "also_fixed": True}
    return against_pymc("diabetes", real_data("diabetes"), "lasso", 15, **job)


def diabetes_horseshoe():
    job = {"forms": TALL_FORMS, "tune": 500, "draws": 10_000, "also_fixed": True}
    return against_pymc("diabetes", real_data("diabetes"), "horseshoe", 50, **job)


def tall_lasso():
    job = {"forms": TALL_FORMS, "tune": 500, "draws": 2000}
    return against_pymc("2000 x 100", regression_problem(2000, 100, 0.9), "lasso", 4, **job)


def tall_horseshoe():
    job = {"forms": TALL_FORMS, "tune": 400, "draws": 1000}
    return against_pymc("2000 x 100", regression_problem(2000, 100, 0.9), "horseshoe", 10, **job)


def wide_lasso():
    job = {"forms": WIDE_FORMS, "tune": 400, "draws": 1000}
    return against_pymc("100 x 1000", regression_problem(100, 1000, signals=10), "lasso", 5, **job)


def wide_horseshoe():
    job = {"forms": WIDE_FORMS, "tune": 400, "draws": 1000}
    data = regression_problem(100, 1000, signals=10)
    return against_pymc("100 x 1000", data, "horseshoe", 10, **job)


def against_lasso_cv():
    problems = {name: real_data(name) for name in ("diabetes", "gasoline", "riboflavin")}
    for name, (X, y) in problems.items():
        with warnings.catch_warnings(action="ignore"):  # its own solver's convergence
            peer = best_time(lambda X=X, y=y: LassoCV(cv=10).fit(X, y), budget=0.5)
        for estimator in ESTIMATORS.values():
            model = estimator()
            ours = best_time(lambda model=model, X=X, y=y: model.fit(X, y), budget=0.5)
            assert model.converged_
            job = f"{estimator.__name__} to convergence, {name} ({len(X)} x {X.shape[1]})"
            yield faster(job, ours, "LassoCV", peer)


def survey_jobs(n_rows, n_columns):
    import arviz

    X, y = regression_problem(n_rows, n_columns, signals=3, seed=5)
    model = pf.BayesianLasso().fit(X, y)
    draws, rng, tails = model.draws_, np.random.default_rng(0), [0.025, 0.975]
    coef = draws["coef"].reshape(-1, n_columns)
    intercept, noise_sd = draws["intercept"].ravel(), draws["noise_sd"].ravel()
    exported = arviz.from_dict(draws)

    def simulate(noise):
        outcomes = X @ coef.T + intercept
        if noise:
            outcomes += noise_sd * rng.standard_normal(outcomes.shape)
        return np.quantile(outcomes, tails, axis=1)

    return {
        "`predict_interval`": (lambda: model.predict_interval(X), "NumPy", lambda: simulate(True)),
        "`predict_interval(noise=False)`": (
            lambda: model.predict_interval(X, noise=False),
            "NumPy",
            lambda: simulate(False),
        ),
        "`coef_interval`": (model.coef_interval, "NumPy", lambda: np.quantile(coef, tails, axis=0)),
        "`summary`": (model.summary, "ArviZ", lambda: arviz.summary(exported, kind="stats")),
        "`to_arviz`": (model.to_arviz, "`from_dict`", lambda: arviz.from_dict(draws)),
    }


def survey():
    shapes = (30, 4), (500, 30), (5000, 200)
    yield from across_sizes({f"{n:,} x {p}": survey_jobs(n, p) for n, p in shapes})


PARTS = [
    diabetes_lasso,
    diabetes_horseshoe,
    tall_lasso,
    tall_horseshoe,
    wide_lasso,
    wide_horseshoe,
    against_lasso_cv,
    survey,
]
