"""The lasso's peers, each as a function from a problem to its coefficients, alphas x columns.

Columns are already scaled and the response is centred, so no peer fits an intercept or scales.
``tol=None`` is the peer's default. Each peer is timed in a process of its own, as adelie needs
another NumPy: ``python -m benchmarks.lasso_peers NAME`` serves the requests of the suite.
"""

import multiprocessing
import os
import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse


def glmnet(X, y, alphas, tol):
    from glmnet import GaussNet
    from glmnet.paths.fastnet import FastNetControl

    control = FastNetControl(fdev=0, devmax=1, **({"thresh": tol, "maxit": 10**7} if tol else {}))
    model = GaussNet(lambda_values=alphas, control=control, standardize=False, fit_intercept=False)
    return model.fit(X, y).coefs_


def adelie(X, y, alphas, tol):
    import adelie

    matrix = adelie.matrix.sparse(X) if sparse.issparse(X) else X
    options = {"intercept": False, "early_exit": False, "progress_bar": False}
    options |= {"tol": tol} if tol else {}
    return adelie.grpnet(matrix, adelie.glm.gaussian(y), lmda_path=alphas, **options).betas


def scikit_learn(X, y, alphas, tol):
    from sklearn.linear_model import lasso_path

    options = {"tol": tol, "max_iter": 10**5} if tol else {}
    # Its Gram matrix pays on a path, and not for one alpha.
    precompute = "auto" if len(alphas) > 1 else False
    return lasso_path(X, y, alphas=alphas, precompute=precompute, copy_X=False, **options)[1].T


def celer(X, y, alphas, tol):
    from celer import celer_path

    options = {"tol": tol, "max_iter": 100} if tol else {}
    return celer_path(X, y, "lasso", alphas=alphas, prune=True, **options)[1].T


def skglm(X, y, alphas, tol):
    from skglm import Lasso

    options = {"tol": tol} if tol else {}
    return Lasso(fit_intercept=False, **options).path(X, y, alphas, return_n_iter=False)[1].T


PEERS = {
    "glmnet": glmnet,
    "adelie": adelie,
    "scikit-learn": scikit_learn,
    "celer": celer,
    "skglm": skglm,
}


def _time(peer, problems, alphas, tol, answers):
    """Send the time and the coefficients of a first run, then the best time of a few runs."""
    times = []
    while sum(times) < 0.6 or (len(times) < 2 and times[0] < 1.5):
        start = time.perf_counter()
        coef = [peer(X, y, alphas, tol) for X, y in problems][-1]
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            answers.send(sparse.csr_array(coef))
    answers.send(min(times))


def _time_within(limit, *job):
    """The best time and the coefficients, or None if a run outlasts ``limit``."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_time, args=(*job, theirs))
    child.start()
    theirs.close()
    try:
        if ours.poll(limit):
            coef = ours.recv()
            return ours.recv(), coef
        return None
    finally:
        child.kill()
        child.join()


def serve(peer):
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # peers print
    warnings.simplefilter("ignore")
    X = np.asfortranarray(np.random.default_rng(0).normal(size=(30, 40)))
    for form in (X, sparse.csc_matrix(X)):  # imports and compiles
        peer(form, X[:, 0].copy(), np.array([0.2, 0.1]), None)
    while sys.stdin.buffer.peek():
        path, tol, limit = pickle.load(sys.stdin.buffer)
        X, y, alphas, trainings = pickle.loads(Path(path).read_bytes())
        problems = [(np.asfortranarray(X[rows]), y[rows]) for rows in trainings] + [(X, y)]
        pickle.dump(_time_within(limit, peer, problems, alphas, tol), answers)
        answers.flush()


if __name__ == "__main__":
    serve(PEERS[sys.argv[1]])
