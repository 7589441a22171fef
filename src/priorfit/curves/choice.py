"""Choosing a basis by the evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorfit._base.threads import serial_blas
from priorfit._base.types import EPSILON, FloatArray
from priorfit.curves.bases import Basis
from priorfit.curves.basis_fit import BasisFit, columns_of, fit_basis
from priorfit.curves.ladders import Ladder
from priorfit.curves.points import Points
from priorfit.regression.gaussian import RidgeModel
from priorfit.regression.gaussian.evidence import Evidence
from priorfit.regression.row_summary import RowSummary

# Residuals within this many units in the last place of y are rounding, and favour no candidate.
ROUNDING_UNITS = 16
# A rung is strained when the best curve uses more than this share of its resolution...
STRAINED_SHARE = 1 / 3
# ...or when neighbouring residuals agree by more than this many standard errors.
STRAINED_CORRELATION = 2.0


class Score(NamedTuple):
    basis: Basis
    log_evidence: float  # with the prior's strength integrated out
    log_weight: float  # the same, times the candidate's prior weight
    parameters: float  # how many the data determine


@dataclass(frozen=True, eq=False)
class Choice:
    """The candidates, from the most probable down."""

    bases: tuple[Basis, ...]
    log_evidence: FloatArray
    probabilities: FloatArray
    has_finer_detail: bool = False  # than any candidate can follow

    @classmethod
    def among(cls, scores: Iterable[Score], *, has_finer_detail: bool = False) -> "Choice":
        ranked = sorted(scores, key=lambda score: -score.log_weight)
        bases, log_evidence, log_weights, _ = zip(*ranked, strict=True)
        weights = np.exp(np.array(log_weights) - log_weights[0])
        return cls(bases, np.array(log_evidence), weights / weights.sum(), has_finer_detail)


def climb(
    ladder: Ladder, points: Points, model: RidgeModel, variable: str
) -> tuple[Choice, BasisFit]:
    """Score rung after rung, until the best curve so far shows no sign of needing a finer one."""
    scores: list[Score] = []
    chosen = None
    for resolution in ladder.resolutions:
        rung = [
            (fix(basis, ladder.distinct, model), weight)
            for basis, weight in ladder.rung(resolution)
        ]
        scores += score(rung, points, model) if rung else []
        best = max(scores, key=lambda each: each.log_weight)
        if chosen is None or chosen.basis is not best.basis:
            chosen = fit_basis(best.basis, points, model, variable)
            pattern = _pattern_in_residuals(chosen, points)
        if pattern < STRAINED_CORRELATION and best.parameters < STRAINED_SHARE * resolution:
            break
    assert chosen is not None
    return Choice.among(scores, has_finer_detail=pattern > 3 * STRAINED_CORRELATION), chosen


def fix(basis: Basis, x: FloatArray, model: object) -> Basis:
    """The basis for the range of x and the model's options."""
    options = {name: getattr(model, name, True) for name in ("fit_intercept", "standardize")}
    return basis.fixed(x.min(), x.max(), **options)


def score(
    candidates: Sequence[tuple[Basis, float]], points: Points, model: RidgeModel
) -> list[Score]:
    """The evidence of fixed bases, each with its prior weight, in one search for their alphas."""
    with serial_blas():
        summaries = [points.summary(basis) for basis, _ in candidates]
        width = max(1, *(summary.n_columns for summary in summaries))
        squares, projections = np.zeros((2, len(candidates), width))
        rss = np.empty(len(candidates))
        for at, ((basis, _), summary) in enumerate(zip(candidates, summaries, strict=True)):
            values, along, rss[at] = _spectrum(summary, basis, model)
            squares[at, : len(values)], projections[at, : len(values)] = values**2, along**2
        shared, typical = summaries[0], squares.sum(axis=1) / summaries[0].count
        evidence = Evidence(
            squares=squares,
            projections=projections,
            rss=np.maximum(rss, _rounding(points)),
            dof=shared.count - model.fit_intercept,
            typical_alpha=np.where(typical > 0, typical, 1.0),
            log_constant=-np.log(shared.weight) / 2 * model.fit_intercept - shared.log_row_sd,
            noise_sd=model.noise_sd,
        )
        alphas = evidence.best_alpha()
        log_evidence = evidence.integrated(alphas).tolist()
    parameters = np.sum(squares / (squares + alphas[:, None]), axis=1).tolist()
    return [
        Score(basis, own, own + np.log(weight), used)
        for (basis, weight), own, used in zip(candidates, log_evidence, parameters, strict=True)
    ]


def _spectrum(
    summary: RowSummary, basis: Basis, model: RidgeModel
) -> tuple[FloatArray, FloatArray, float]:
    """The singular values of the columns, y along their vectors, and the squares left of y."""
    design, target = summary.design(fit_intercept=model.fit_intercept)
    if not basis.unscaled:
        spread = summary.spread(fit_intercept=model.fit_intercept)
        design = design / columns_of(basis).scales(spread, standardize=model.standardize)
    left, values, _ = np.linalg.svd(design, full_matrices=False)
    seen = values > 1000 * EPSILON * values.max(initial=0.0)
    along = target[:, 0] @ left[:, seen]
    return values[seen], along, float(np.sum((target[:, 0] - left[:, seen] @ along) ** 2))


def _rounding(points: Points) -> float:
    return float(points.weights @ (ROUNDING_UNITS * EPSILON * points.y) ** 2)


def _pattern_in_residuals(chosen: BasisFit, points: Points) -> float:
    """The correlation of neighbouring residuals, in standard errors."""
    residuals = (points.y - chosen.predict(points.x)) * np.sqrt(points.weights)
    squares = residuals @ residuals
    if squares <= 1e8 * _rounding(points):
        return 0.0
    return float(residuals[1:] @ residuals[:-1] / squares * np.sqrt(len(residuals)))
