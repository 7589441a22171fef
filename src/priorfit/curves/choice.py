"""Choosing a basis by the evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.curves.bases import Basis
from priorfit.curves.basis_fit import BasisFit, combine, fit_basis
from priorfit.curves.ladders import Ladder
from priorfit.curves.points import Points
from priorfit.curves.scoring import Score, Scorer
from priorfit.regression.gaussian import RidgeModel

# A rung is strained when the best curve uses more than this share of its resolution...
STRAINED_SHARE = 1 / 3
# ...or when neighbouring residuals agree by more than this many standard errors.
STRAINED_CORRELATION = 2.0
# Up to here every candidate is scored, however unlikely.
CHEAP_RESOLUTION = 64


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
        bases, log_evidence, log_weights, *_ = zip(*ranked, strict=True)
        weights = np.exp(np.array(log_weights) - log_weights[0])
        return cls(bases, np.array(log_evidence), weights / weights.sum(), has_finer_detail)


def climb(ladders: Sequence[Ladder], points: Points, model: RidgeModel) -> tuple[list[Score], bool]:
    """Score rung after rung, until the best curve so far shows no sign of needing a finer one.

    Returns the scores, and whether the points hold detail that no candidate can follow.
    """
    scores: list[Score] = []
    leader, pattern, score = None, np.inf, Scorer(points, model)
    for resolution in ladders[0].resolutions:
        rung = [candidate for ladder in ladders for candidate in ladder.rung(resolution)]
        if leader is not None and pattern < STRAINED_CORRELATION and resolution > CHEAP_RESOLUTION:
            rung = [(each, odds) for each, odds in rung if _may_beat(each, leader.basis)]
        if rung:
            ends = ladders[0].distinct[[0, -1]]
            scores += score([(fix(each, ends, model), odds) for each, odds in rung])
        best, is_strained = max(scores, key=lambda each: each.log_weight), False
        if leader is not best:
            leader, pattern = best, _pattern_in_residuals(best, points, model)
            is_strained = best.parameters > STRAINED_SHARE * resolution
        if pattern < STRAINED_CORRELATION and not is_strained:
            break
    return scores, pattern > 3 * STRAINED_CORRELATION


def _may_beat(candidate: Basis, leader: Basis) -> bool:
    """A leader that leaves no pattern loses to a large spline only if that is its own kind.

    Nothing smooth beats a rough one.
    """
    own, other = (getattr(each.plain, "smoothness", 0) for each in (candidate, leader))
    return own == 1 if other == 1 else own == 0 or min(own, other) > 1


def fit_leader(
    scores: Iterable[Score], points: Points, model: RidgeModel, variable: str
) -> BasisFit:
    """The most probable candidate's fit."""
    best = max(scores, key=lambda each: each.log_weight)
    if best.spectrum.values.size < CHEAP_RESOLUTION and not best.spectrum.blur:
        return fit_basis(best.basis, points, model, variable)
    # The model's own search would take a decomposition, to find the same alpha again.
    fit = fit_basis(best.basis, points, replace(model, alpha=best.alpha), variable).gaussian
    learned = replace(fit, alpha_rule="evidence", integrated_log_evidence=float(best.log_evidence))
    return BasisFit(best.basis, learned)


def fix(basis: Basis, ends: FloatArray, model: object) -> Basis:
    """The basis for a range of x and the model's options."""
    options = {name: getattr(model, name, True) for name in ("fit_intercept", "standardize")}
    return basis.fixed(ends[0], ends[-1], **options)


def _pattern_in_residuals(leader: Score, points: Points, model: RidgeModel) -> float:
    """The correlation of neighbouring residuals, in standard errors."""
    residuals, weights = points.y - combine(leader.basis, points.x, leader.coef), points.weights
    if model.fit_intercept:
        residuals -= weights @ residuals / weights.sum()
    residuals *= np.sqrt(weights)
    squares = residuals @ residuals
    if squares <= weights.sum() * (1000 * points.rounding) ** 2:
        return 0.0  # the fit is all but exact
    return float(residuals[1:] @ residuals[:-1] / squares * np.sqrt(len(residuals)))
