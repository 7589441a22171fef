"""Lasso

The peers are glmnet (the `glmstar` package), adelie, scikit-learn, celer and skglm, each with its
default threads. A row names the fastest; a peer is stopped once it has run clearly longer than the
fastest so far. All get the same alphas. The peers get centred, scaled columns in the memory order
that they prefer, and fit no intercept. priorfit gets the same numbers by rows (sparse: by columns)
with its default options, so its time includes checking and standardising them.

The figure in brackets is the worst duality gap over the objective at zero, computed here from the
returned coefficients. A path has 100 alphas down to 0.001 of the largest, or 0.01 on wide data. At
an "equal gap" each peer gets the loosest of a few tolerances that brings it to 2e-9. "One alpha" is
the stated share of the largest. On wide data a peer's cross-validation is its 11 paths alone.

Simulated dense columns are AR(1) with the stated correlation and 20 true effects. The sparse
matrix is 0.1% filled, with 20 or 200 true effects. The signal's sd is 3 times the noise's.

The survey's rows give three sizes of skewed, equicorrelated columns, with `standardize=False` and
one alpha at 0.05 of the largest. Its peer is scikit-learn at its default tolerance, which stops
at a gap of up to 2e-4.
"""

import pickle
import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNet, LassoCV, enet_path

import priorfit as pf
from benchmarks.harness import (
    DATA,
    ROOT,
    Row,
    across_sizes,
    best_time,
    best_times,
    faster,
    peak_bytes,
    peer_python,
    race,
    regression_problem,
    seconds,
    within,
)
from priorfit.regression.folds import Folds

EQUAL_GAP = 2e-9
DEFAULTS = {name: [None] for name in ("glmnet", "scikit-learn", "adelie", "celer", "skglm")}
TIGHT = {
    "celer": [1e-9, 1e-10],
    "skglm": [1e-9, 1e-10, 1e-11, 1e-12],
    "scikit-learn": [1e-9],
    "glmnet": [1e-16, 1e-18, 1e-20, 1e-22],
    "adelie": [1e-16, 1e-18, 1e-20, 1e-22],
}


class Job(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray

    def alphas(self, shares=None):
        if shares is None:
            shares = np.geomspace(1, 0.01 if len(self.y) < self.X.shape[1] else 0.001, 100)
        return np.abs(self.y @ self.X).max() / len(self.y) * np.array(shares)

    def gap(self, alphas, coef):
        coef, n_rows = coef.toarray(), len(self.y)
        assert len(coef) == len(alphas)
        residuals = self.y - coef @ self.X.T
        shrink = np.minimum(1, alphas * n_rows / np.abs(residuals @ self.X).max(axis=1))
        squares = (residuals**2).sum(axis=1) / 2
        primal = squares + n_rows * alphas * np.abs(coef).sum(axis=1)
        dual = shrink * (residuals @ self.y) - shrink**2 * squares
        return (primal - dual).max() / (self.y @ self.y / 2)

    @property
    def options(self):
        return {"fit_intercept": not sparse.issparse(self.X)}


@cache
def simulated(rows, columns, correlation):
    X, y = regression_problem(rows, columns, correlation)
    return Job(f"{rows:,} x {columns:,}, correlation {correlation}", X, y - y.mean())


def scaled(name, X, y):
    if sparse.issparse(X):
        X = sparse.csc_array(X, dtype=float)
        spread = np.sqrt(X.power(2).mean(axis=0))
        X = sparse.csc_array(X / np.where(spread > 0, spread, 1))
    else:
        X = np.ascontiguousarray(X, dtype=float)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    return Job(f"{name}, {X.shape[0]:,} x {X.shape[1]:,}", X, y - np.mean(y, dtype=float))


def public(name):
    path = DATA / "wide" / f"{name}.npz"
    stored = np.load(path)
    X = stored["X"] if "X" in stored else sparse.load_npz(path)
    return scaled(name, X, stored["y"].astype(float))


def simulated_sparse(effects):
    rng = np.random.default_rng(0)
    X = sparse.random_array(
        (20_000, 50_000), density=1e-3, rng=rng, data_sampler=rng.standard_normal
    )
    signal = X.tocsc()[:, :effects] @ rng.standard_normal(effects)
    y = signal + signal.std() / 3 * rng.standard_normal(signal.size)
    return scaled(f"sparse with {effects} effects", X, y)


@cache
def worker(name):
    python = peer_python(name, "adelie==1.1.52") if name == "adelie" else sys.executable
    command = [python, "-m", "benchmarks.lasso_peers", name]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def ask(name, *request):
    pickle.dump(request, worker(name).stdin)
    worker(name).stdin.flush()
    return pickle.load(worker(name).stdout)


def fastest_peer(job, alphas, tolerances, most_gap=np.inf, trainings=()):
    """The time, name and gap of the fastest peer that reaches ``most_gap``."""
    X = sparse.csc_matrix(job.X) if sparse.issparse(job.X) else np.asfortranarray(job.X)
    best = (30.0, "no peer in", np.inf)
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump((X, job.y, alphas, trainings), file)
        file.flush()
        for name, ladder in tolerances.items():
            for tol in ladder:
                if not (answer := ask(name, file.name, tol, 1.5 * best[0] + 0.2)):
                    break
                if (gap := job.gap(alphas, answer[1])) <= most_gap:
                    print(f"  {name}: {seconds(answer[0])} ({gap:.0e})", file=sys.stderr)
                    best = min(best, (answer[0], name, gap))
                    break
    return best


def compare(label, ours, our_gap, peer, target):
    row = faster(label, ours, peer[1], peer[0], target)
    shown = {"ours": f"{row.ours} ({our_gap:.0e})", "peer": f"{row.peer} ({peer[2]:.0e})"}
    return Row(**vars(row) | shown)


def our_path(job, alphas, **options):
    def solve():
        return pf.lasso_path(job.X, job.y, alphas, **job.options, **options)

    gap = job.gap(alphas, solve().coef)
    return best_time(solve), gap


def dense_jobs():
    yield simulated(3000, 1000, 0.9)
    yield simulated(200, 20_000, 0.6)
    yield simulated(1000, 20_000, 0.5)
    yield from map(public, ("leukemia", "riboflavin", "gasoline"))


def paths():
    for job in dense_jobs():
        alphas = job.alphas()
        ours, peer = our_path(job, alphas), fastest_peer(job, alphas, DEFAULTS)
        yield compare(f"path against loose defaults: {job.name}", *ours, peer, 3)


def tight_paths():
    for job in dense_jobs():
        alphas = job.alphas()
        ours, peer = our_path(job, alphas), fastest_peer(job, alphas, {"glmnet": [1e-14]})
        yield compare(f"path against glmnet at `thresh=1e-14`: {job.name}", *ours, peer, 10)


def tall():
    job = simulated(100_000, 200, 0.7)
    path = partial(pf.lasso_path, job.X, job.y, job.alphas())
    ours, limit = best_times(path, lambda: job.X.T @ job.X, budget=2)
    yield within(f"path: {job.name}", ours, "`X.T @ X`", limit, 1.3)
    diabetes = Job("diabetes, 442 x 10", *load_diabetes(return_X_y=True))
    for (name, X, y), target in ((job, 20), (simulated(3000, 1000, 0.9), 4), (diabetes, 40)):
        ours, peer = partial(pf.Lasso().fit(X, y).fit, X, y), partial(LassoCV(cv=10).fit, X, y)
        yield race(f"10-fold cross-validation: {name}", ours, "`LassoCV`", peer, target)


def wide_cross_validation():
    for job in simulated(200, 20_000, 0.6), *map(public, ("leukemia", "riboflavin", "gasoline")):
        path, fold_of_row = pf.Lasso().fit(job.X, job.y).path_, Folds(10, 0).assign(len(job.y))
        ours = best_time(lambda job=job: pf.Lasso().fit(job.X, job.y))
        trainings = [fold_of_row != fold for fold in range(10)]
        peer = fastest_peer(job, path.alphas, DEFAULTS, trainings=trainings)
        label = f"10-fold cross-validation: {job.name}"
        yield compare(label, ours, job.gap(path.alphas, path.coef), peer, 3)


def one_alpha():
    jobs = simulated(3000, 1000, 0.9), simulated(200, 20_000, 0.6), public("leukemia")
    for job in *jobs, public("we8there"), simulated_sparse(200):
        for share in (0.1, 0.01):
            alphas = job.alphas([share])
            model = pf.Lasso(alphas[0], **job.options)
            gap = job.gap(alphas, model.fit(job.X, job.y).path_.coef)
            ours = best_time(lambda job=job, model=model: model.fit(job.X, job.y))
            peer = fastest_peer(job, alphas, TIGHT, EQUAL_GAP)
            yield compare(f"one alpha ({share}) at an equal gap: {job.name}", ours, gap, peer, 2)


def sparse_paths():
    for job in public("we8there"), simulated_sparse(20), simulated_sparse(200):
        alphas = job.alphas()
        ours, peer = our_path(job, alphas), fastest_peer(job, alphas, TIGHT, EQUAL_GAP)
        yield compare(f"path at an equal gap: {job.name}", *ours, peer, 2)


def memory():
    for job in simulated(200, 20_000, 0.6), simulated(1000, 20_000, 0.5):
        pf.lasso_path(job.X, job.y)
        peak = peak_bytes(lambda job=job: pf.lasso_path(job.X, job.y))
        sizes, share = (
            (f"{peak / 1e6:.0f} MB", f"X {job.X.nbytes / 1e6:.0f} MB"),
            peak / job.X.nbytes,
        )
        yield Row(f"extra memory, path: {job.name}", *sizes, f"{share:.2f} of X", "≤ 1", share <= 1)


def survey_jobs(n_rows, n_columns):
    rng = np.random.default_rng(5)
    X = rng.gamma(2, size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
    levels = np.eye(n_columns // 4)
    dummies = np.hstack([levels[rng.integers(len(levels), size=n_rows)] for _ in range(4)])

    def problem(X, targets=()):
        y = X[:, :8] @ rng.normal(size=(8, *targets))
        y += y.std() / 2 * rng.normal(size=y.shape)
        y -= y.mean(axis=0)
        return y, np.abs(y.T @ X).max() / n_rows

    def one(X, form=lambda X: X, targets=(), weights=None, l1_ratio=1.0, **options):
        y, top = problem(X, targets)
        ours = pf.Lasso(top / 20, l1_ratio=l1_ratio, standardize=False, **options)
        peer = ElasticNet(top / 20, l1_ratio=l1_ratio, **options)
        given = form(X), y, weights
        return partial(ours.fit, *given), "`ElasticNet`", partial(peer.fit, *given)

    def path(X, l1_ratio=1.0):
        y, top = problem(X)
        options = {"alphas": top * np.geomspace(1, 0.01, 100), "l1_ratio": l1_ratio}
        ours = partial(pf.lasso_path, X, y, standardize=False, fit_intercept=False, **options)
        return ours, "`enet_path`", partial(enet_path, X, y, **options)

    thin, centred = sparse.csr_array(X * (rng.random(X.shape) < 0.03)), X - X.mean(axis=0)
    return {
        "one alpha": one(X),
        "one alpha, weights": one(X, weights=rng.uniform(0.5, 2, n_rows)),
        "one alpha, float32": one(X, np.float32),
        "one alpha, Fortran order": one(X, np.asfortranarray),
        "one alpha, pandas frame": one(X, lambda X: pd.DataFrame(X).add_prefix("x")),
        "one alpha, CSR": one(thin),
        "one alpha, collinear dummies": one(dummies),
        "one alpha, `l1_ratio=0.3`": one(X, l1_ratio=0.3),
        "one alpha, `positive=True`": one(X, positive=True),
        "one alpha, 20 targets": one(X, targets=(20,)),
        "path": path(centred),
        "path, float32": path(np.float32(centred)),
        "path, CSR": path(thin),
        "path, collinear dummies": path(dummies - dummies.mean(axis=0)),
        "path, `l1_ratio=0.3`": path(centred, 0.3),
    }


def survey():
    sizes = {f"{n:,} x {p:,}": survey_jobs(n, p) for n, p in ((30, 8), (1500, 60), (15_000, 300))}
    with warnings.catch_warnings(action="ignore"):  # the peer's convergence
        for jobs in sizes.values():
            for ours, _, _ in jobs.values():
                ours()  # compiles
        yield from across_sizes(sizes, budget=0.05)


PARTS = [paths, tight_paths, tall, wide_cross_validation, one_alpha, sparse_paths, memory, survey]
