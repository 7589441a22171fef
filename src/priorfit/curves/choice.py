"""Choosing a basis by the evidence."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.curves.bases import Basis
from priorfit.curves.basis_fit import BasisFit, fit_basis
from priorfit.curves.ladders import Ladder
from priorfit.curves.points import Points
from priorfit.curves.scoring import Score, score
from priorfit.curves.spline import Spline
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
        bases, log_evidence, log_weights, _ = zip(*ranked, strict=True)
        weights = np.exp(np.array(log_weights) - log_weights[0])
        return cls(bases, np.array(log_evidence), weights / weights.sum(), has_finer_detail)


def climb(
    ladder: Ladder, points: Points, model: RidgeModel, variable: str
) -> tuple[Choice, BasisFit]:
    """Score rung after rung, until the best curve so far shows no sign of needing a finer one."""
    scores: list[Score] = []
    chosen, pattern = None, np.inf
    for resolution in ladder.resolutions:
        rung = [(fix(each, ladder.distinct, model), odds) for each, odds in ladder.rung(resolution)]
        if chosen is not None and pattern < STRAINED_CORRELATION and resolution > CHEAP_RESOLUTION:
            rung = [(each, odds) for each, odds in rung if _may_beat(each, chosen.basis)]
        scores += score(rung, points, model) if rung else []
        best = max(scores, key=lambda each: each.log_weight)
        is_strained = False
        if chosen is None or chosen.basis is not best.basis:
            chosen = fit_basis(best.basis, points, model, variable)
            pattern = _pattern_in_residuals(chosen, points)
            is_strained = best.parameters > STRAINED_SHARE * resolution
        if pattern < STRAINED_CORRELATION and not is_strained:
            break
    assert chosen is not None
    return Choice.among(scores, has_finer_detail=pattern > 3 * STRAINED_CORRELATION), chosen


def _may_beat(candidate: Basis, leader: Basis) -> bool:
    """A leader that leaves no pattern loses to a large spline only if that is its own kind."""
    if not isinstance(candidate, Spline):
        return True
    return isinstance(leader, Spline) and (leader.smoothness == 1) == (candidate.smoothness == 1)


def fix(basis: Basis, x: FloatArray, model: object) -> Basis:
    """The basis for the range of x and the model's options."""
    options = {name: getattr(model, name, True) for name in ("fit_intercept", "standardize")}
    return basis.fixed(x.min(), x.max(), **options)


def _pattern_in_residuals(chosen: BasisFit, points: Points) -> float:
    """The correlation of neighbouring residuals, in standard errors."""
    residuals = (points.y - chosen.predict(points.x)) * np.sqrt(points.weights)
    squares = residuals @ residuals
    if squares <= points.weights.sum() * (1000 * points.rounding) ** 2:
        return 0.0  # the fit is all but exact
    return float(residuals[1:] @ residuals[:-1] / squares * np.sqrt(len(residuals)))
