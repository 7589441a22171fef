"""The Bayesian linear model written the slow and obvious way, for the tests to compare with."""

from typing import NamedTuple

import numpy as np
from scipy import special

SHAPES = [(40, 5), (900, 17), (13, 12), (12, 12), (11, 37)]


def problem(n_rows, n_columns, seed=0):
    rng = np.random.default_rng([seed, n_rows, n_columns])
    X = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
    y = X[:, :3].sum(axis=1) + rng.normal(size=n_rows) + 4
    return X * rng.uniform(0.3, 5, n_columns) + rng.normal(size=n_columns), y


def penalties(X, weights, *, fit_intercept=True, standardize=True, penalty_factor=None):
    mean = np.average(X, axis=0, weights=weights) * fit_intercept
    variance = np.average((X - mean) ** 2, axis=0, weights=weights)
    scales = np.where(standardize & (variance > 1e-25), variance, 1.0)
    return scales * (1.0 if penalty_factor is None else np.asarray(penalty_factor))


class Twin(NamedTuple):
    mean: np.ndarray  # the intercept comes first, and is zero where there is none
    unit_cov: np.ndarray
    noise_sd: float
    dof: float
    log_evidence: float


def solve(X, y, penalty, *, counts=None, row_sd=None, fit_intercept=True, noise_sd=None):
    counts = np.ones(len(y)) if counts is None else counts
    row_sd = np.ones(len(y)) if row_sd is None else row_sd
    weights = counts / row_sd**2
    design = np.column_stack([np.full(len(y), float(fit_intercept)), X])
    prior = np.append(0.0 if fit_intercept else 1.0, penalty)
    precision = design.T * weights @ design + np.diag(prior)
    cov = np.linalg.inv(precision)
    mean = np.linalg.solve(precision, design.T @ (weights * y))
    mean += cov @ (design.T @ (weights * (y - design @ mean)) - prior * mean)
    squares = weights @ (y - design @ mean) ** 2 + prior @ mean**2
    dof = counts.sum() - np.sum(prior == 0)
    log_evidence = (np.log(prior[prior > 0]).sum() - np.linalg.slogdet(precision)[1]) / 2
    log_evidence -= counts @ np.log(row_sd)
    cov[0, 0] *= fit_intercept
    if noise_sd is None:
        log_evidence += special.gammaln(dof / 2) - dof / 2 * np.log(np.pi * squares)
        return Twin(mean, cov, np.sqrt(squares / dof), dof, log_evidence)
    log_evidence -= dof / 2 * np.log(2 * np.pi * noise_sd**2) + squares / (2 * noise_sd**2)
    return Twin(mean, cov, noise_sd, np.inf, log_evidence)


def leave_one_out(X, y, penalty, weights, *, fit_intercept=True):
    """Refit without each row, by least squares on the rows stacked over the prior."""
    errors = np.zeros(len(y))
    for row in np.flatnonzero(weights):
        kept = np.where(np.arange(len(y)) == row, 0.0, weights)
        mean_x, mean_y = (fit_intercept * (kept @ each) / kept.sum() for each in (X, y))
        design = np.vstack([np.sqrt(kept)[:, None] * (X - mean_x), np.diag(np.sqrt(penalty))])
        response = np.append(np.sqrt(kept) * (y - mean_y), np.zeros(len(penalty)))
        coef = np.linalg.lstsq(design, response, rcond=1e-13)[0]
        errors[row] = y[row] - mean_y - (X[row] - mean_x) @ coef
    return np.average(errors**2, weights=weights)
