"""The table of the bases that were compared."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from priorfit._base.text import format_number, format_table
from priorfit.curves.bases import Basis
from priorfit.curves.basis_fit import WHOLE_CELLS, BasisFit, columns_of
from priorfit.curves.points import Points, PooledPoints
from priorfit.regression.gaussian import GaussianFit, RidgeModel
from priorfit.regression.gaussian.leave_one_out import LeaveOneOut
from priorfit.regression.model import Model


class Candidate(NamedTuple):
    """A basis, its posterior probability, and its leave-one-out error in the units of y."""

    basis: Basis
    probability: float
    log_evidence: float
    loo_rmse: float

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "basis": self.basis.describe()}


class Candidates(tuple[Candidate, ...]):
    """The candidates from the most probable down: a tuple that prints as a table."""

    def __repr__(self) -> str:
        return format_candidates(self)


def format_candidates(candidates: Iterable[Candidate]) -> str:
    rows = [
        [
            each.basis.describe(),
            f"{each.probability:.3f}" if each.probability >= 0.0005 else "<0.001",
            "" if math.isnan(each.log_evidence) else f"{each.log_evidence:,.1f}",
            format_number(each.loo_rmse),
        ]
        for each in candidates
    ]
    return format_table(["basis", "probability", "log evidence", "leave-one-out error"], rows)


def leave_one_out_error(fitted: BasisFit, points: Points, model: Model) -> float:
    """The root mean square error at each point of the fit to the others, where that is exact."""
    basis, fit = fitted.basis, fitted.fit
    if not isinstance(fit, GaussianFit) or fit.beliefs is not None or fit.n_rows < 2:
        return math.nan
    is_small = len(points.x) * fit.coef.size <= WHOLE_CELLS and not isinstance(points, PooledPoints)
    if is_small and isinstance(model, RidgeModel) and fit.alpha:
        # This route also keeps its digits where the curve nearly passes through every point.
        system = model.system(points.summary(basis), columns_of(basis))
        return math.sqrt(LeaveOneOut(system, points.rows(basis)).mse(np.array([[fit.alpha]]))[0, 0])
    curve, variance = fitted.moments(points.x)
    return math.sqrt(points.left_out_error(points.y - curve, variance))
