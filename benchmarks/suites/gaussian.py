"""Least squares and ridge

Every estimator runs through its public `fit` with its defaults. Columns are AR(1) with
correlation 0.5, and the signal's sd is 3 times the noise's. `X.T @ X`, on both cores, is the least
that an exact method can do. Ours return the whole posterior; of the peers only `BayesianRidge` and
statsmodels give any uncertainty. On sparse X, scikit-learn stops by default at a residual of 1e-4
and we at a proven error of 1e-9; with 500 columns or more ours defers the posterior until it is
asked for. Memory is the peak that `tracemalloc` sees. Rows with several figures are timed at
several sizes, and `RidgeCV` there tries 13 alphas. The three-size rows have skewed columns with
correlation 0.8.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from fastridge import RidgeEM
from scipy import sparse
from sklearn import datasets, linear_model

import priorfit as pf
from benchmarks.harness import (
    Row,
    across_sizes,
    best_time,
    best_times,
    faster,
    peak_bytes,
    race,
    regression_problem,
    within,
)

ALPHAS = np.geomspace(1e-2, 1e5, 100)


def fit_time(estimator, *arguments, budget: float = 0.7) -> float:
    return best_time(lambda: estimator.fit(*arguments), budget=budget)


def fit_race(job: str, ours, name: str, peer, arguments: tuple, target: float | None = None) -> Row:
    return race(job, partial(ours.fit, *arguments), name, partial(peer.fit, *arguments), target)


def _tall(rows: int, columns: int) -> Iterator[Row]:
    X, y = regression_problem(rows, columns)
    shape = f"{rows:,} x {columns}"
    plain = fit_time(linear_model.LinearRegression(), X, y)
    for name, ours in (("LeastSquares()", pf.LeastSquares()), ("Ridge()", pf.Ridge())):
        job = f"`{name}`, {shape}"
        time, limit = best_times(partial(ours.fit, X, y), lambda: X.T @ X, budget=2)
        yield within(job, time, "`X.T @ X`", limit, 1.3)
        yield faster(job, time, "`LinearRegression`", plain, 8)
    yield faster(job, time, "`BayesianRidge`", fit_time(linear_model.BayesianRidge(), X, y), 15)
    yield faster(job, time, "fastridge", fit_time(RidgeEM(), X, y), 15)
    job = f"`Ridge(alpha=1)`, {shape}"
    yield fit_race(job, pf.Ridge(1.0), "scikit-learn", linear_model.Ridge(1.0), (X, y), 2)
    share = peak_bytes(lambda: pf.Ridge().fit(X, y)) / X.nbytes
    yield Row(f"extra memory, {shape}", f"{share:.1%} of X", "", "", "< 10%", share < 0.1)


def _path(rows: int, columns: int, target: float) -> Iterator[Row]:
    X, y = regression_problem(rows, columns)
    ours = best_time(lambda: pf.ridge_path(X, y, ALPHAS))
    peer = fit_time(linear_model.RidgeCV(ALPHAS), X, y)
    yield faster(
        f"`ridge_path`, 100 alphas, {rows:,} x {columns:,}", ours, "`RidgeCV`", peer, target
    )


def many_rows() -> Iterator[Row]:
    yield from _tall(1_000_000, 50)


def many_columns() -> Iterator[Row]:
    yield from _tall(100_000, 200)


def long_path() -> Iterator[Row]:
    yield from _path(1_000_000, 50, 25)


def other_paths() -> Iterator[Row]:
    yield from _path(100_000, 200, 25)
    yield from _path(500, 10_000, 2)


def small() -> Iterator[Row]:
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    for name, ours, peer, target in (
        ("Ridge(alpha=1)", pf.Ridge(1.0), linear_model.Ridge(1.0), 2),
        ("LeastSquares()", pf.LeastSquares(), linear_model.LinearRegression(), None),
        ("Ridge()", pf.Ridge(), linear_model.BayesianRidge(), None),
    ):
        job = f"`{name}`, diabetes"
        yield fit_race(job, ours, f"`{type(peer).__name__}`", peer, (X, y), target)


def other_inputs() -> Iterator[Row]:
    X, y = regression_problem(200_000, 60, seed=1)
    rng = np.random.default_rng(1)
    levels = np.eye(20)[rng.integers(20, size=len(y))]
    jobs = {
        "weights": (X, y, rng.uniform(1, 2, len(y))),
        "float32": (X.astype(np.float32), y.astype(np.float32)),
        "Fortran order": (np.asfortranarray(X), y),
        "a pandas frame": (pd.DataFrame(X).add_prefix("x"), y),
        "a full set of indicators": (np.hstack([X[:, :40], levels]), y),
        "50 targets": (X, y[:, None] + rng.normal(size=(len(y), 50))),
    }
    jobs = {f"200,000 x 60, {name}": arguments for name, arguments in jobs.items()} | {
        "2,000,000 x 3": regression_problem(2_000_000, 3),
        "3,000 x 1,000": regression_problem(3000, 1000),
        "500 x 10,000": regression_problem(500, 10_000),
    }
    for name, arguments in jobs.items():
        job = f"`Ridge(alpha=1)`, {name}"
        yield fit_race(job, pf.Ridge(1.0), "scikit-learn", linear_model.Ridge(1.0), arguments)


def sparse_inputs() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    for rows, columns, share in (
        (200_000, 300, 0.01),
        (1000, 50_000, 0.002),
        (300_000, 20_000, 3e-4),
    ):
        X = sparse.random_array((rows, columns), density=share, rng=rng, format="csr")
        y = X @ rng.normal(size=columns) + rng.normal(size=rows)
        job = f"`Ridge(alpha=1)`, {rows:,} x {columns:,}, {100 * share:g}% filled"
        ours = pf.Ridge(1.0).fit(X, y)
        for name, tol in (("scikit-learn", 1e-4), ("scikit-learn at `tol=1e-9`", 1e-9)):
            yield fit_race(job, ours, name, linear_model.Ridge(1.0, tol=tol), (X, y))


def prediction() -> Iterator[Row]:
    X, y = regression_problem(200_000, 60, seed=1)
    ours, design = pf.LeastSquares().fit(X, y), sm.add_constant(X)
    bayesian = linear_model.BayesianRidge().fit(X[:5000], y[:5000])
    classical = sm.OLS(y[:5000], design[:5000]).fit()
    yield race(
        "`predict`, 200,000 x 60",
        lambda: ours.predict(X),
        "scikit-learn",
        lambda: bayesian.predict(X),
    )
    yield race(
        "`predict` with the sd, 200,000 x 60",
        lambda: ours.predict(X, return_std=True),
        "`BayesianRidge`",
        lambda: bayesian.predict(X, return_std=True),
    )
    yield race(
        "`predict_interval`, 200,000 x 60",
        lambda: ours.predict_interval(X),
        "statsmodels",
        lambda: classical.get_prediction(design).conf_int(obs=True),
    )


def _questions(X: np.ndarray, y: np.ndarray) -> dict[str, tuple[Callable, str, Callable]]:
    """Each job as our call, the peer's name and the peer's call."""
    flat, ridge = pf.LeastSquares().fit(X, y), pf.Ridge().fit(X, y)
    design, some = sm.add_constant(X), slice(5000)
    classical = sm.OLS(y[some], design[some]).fit()
    bayesian = linear_model.BayesianRidge().fit(X[some], y[some])
    belief, rng = {0: pf.Normal(0, 1)}, np.random.default_rng(0)
    batches = [(X[part], y[part]) for part in np.array_split(np.arange(len(y)), 4)]

    def in_batches(estimator) -> None:
        for batch in batches:
            estimator.partial_fit(*batch)

    def table():
        return sm.OLS(y, design).fit().summary().as_text()

    return {
        "`LeastSquares()`": (
            lambda: pf.LeastSquares().fit(X, y),
            "`LinearRegression`",
            lambda: linear_model.LinearRegression().fit(X, y),
        ),
        "`Ridge(alpha=1)`": (
            lambda: pf.Ridge(1.0).fit(X, y),
            "`Ridge`",
            lambda: linear_model.Ridge(1.0).fit(X, y),
        ),
        "`Ridge()`": (
            lambda: pf.Ridge().fit(X, y),
            "`BayesianRidge`",
            lambda: linear_model.BayesianRidge().fit(X, y),
        ),
        "`Ridge(priors=...)`": (
            lambda: pf.Ridge(priors=belief).fit(X, y),
            "`BayesianRidge`",
            lambda: linear_model.BayesianRidge().fit(X, y),
        ),
        '`Ridge(alpha="loo")`': (
            lambda: pf.Ridge("loo").fit(X, y),
            "`RidgeCV`, 13 alphas",
            lambda: linear_model.RidgeCV(np.geomspace(1e-2, 1e4, 13)).fit(X, y),
        ),
        "`partial_fit`, 4 batches": (
            lambda: in_batches(pf.Ridge(1.0)),
            "`SGDRegressor`, one pass",
            lambda: in_batches(linear_model.SGDRegressor()),
        ),
        "fit and print `summary`": (
            lambda: str(pf.LeastSquares().fit(X, y).summary()),
            "statsmodels",
            table,
        ),
        "`predict`": (lambda: ridge.predict(X), "`BayesianRidge`", lambda: bayesian.predict(X)),
        "`predict` with the sd": (
            lambda: ridge.predict(X, return_std=True),
            "`BayesianRidge`",
            lambda: bayesian.predict(X, return_std=True),
        ),
        "`predict_interval`": (
            lambda: flat.predict_interval(X),
            "statsmodels",
            lambda: classical.get_prediction(design).conf_int(obs=True),
        ),
        "`coef_interval`": (flat.coef_interval, "statsmodels", classical.conf_int),
        "`contrast` and its interval": (
            lambda: flat.posterior_.contrast(design[0, 1:]).interval(),
            "statsmodels",
            lambda: classical.t_test(design[0]).conf_int(),
        ),
        "`sample`, 4000 draws": (
            lambda: ridge.posterior_.sample(4000, rng=rng),
            "NumPy",
            lambda: rng.multivariate_normal(bayesian.coef_, bayesian.sigma_, 4000),
        ),
    }


def survey() -> Iterator[Row]:
    sizes = {}
    for rows, columns in ((40, 4), (20_000, 35), (200_000, 35)):
        X, y = regression_problem(rows, columns, 0.8, seed=2)
        sizes[f"{rows:,} x {columns}"] = _questions(np.exp(X / 2) + 3, y)
    yield from across_sizes(sizes)


def shapes() -> Iterator[Row]:
    alphas, sizes = np.geomspace(1e-2, 1e4, 13), {}
    for rows, columns, targets in ((100, 2000, 1), (600, 600, 1), (3000, 1000, 1), (5000, 30, 500)):
        X, y = regression_problem(rows, columns, seed=3)
        label = f"{rows:,} x {columns:,}"
        if targets > 1:
            y = y[:, None] + np.random.default_rng(3).normal(size=(rows, targets))
            label += f" with {targets} targets"
        search = linear_model.RidgeCV(alphas, alpha_per_target=True)
        pairs = {
            "`LeastSquares()`": (pf.LeastSquares(), linear_model.LinearRegression()),
            "`Ridge(alpha=1)`": (pf.Ridge(1.0), linear_model.Ridge(1.0)),
            "`Ridge()`": (pf.Ridge(), search),
            '`Ridge(alpha="loo")`': (pf.Ridge("loo"), search),
        }
        sizes[label] = {
            job: (partial(ours.fit, X, y), f"`{type(peer).__name__}`", partial(peer.fit, X, y))
            for job, (ours, peer) in pairs.items()
        }
    yield from across_sizes(sizes, budget=0.4)


PARTS = [
    many_rows,
    many_columns,
    long_path,
    other_paths,
    small,
    other_inputs,
    sparse_inputs,
    prediction,
    survey,
    shapes,
]
