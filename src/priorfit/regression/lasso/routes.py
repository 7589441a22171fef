"""The choice of a route by the shape of the job. Importing this module imports Numba."""

from collections.abc import Sequence

from priorfit.regression.lasso.problem import Data, Settings
from priorfit.regression.lasso.splits import Split
from priorfit.regression.lasso.tall import TallData
from priorfit.regression.rows import Rows


def prepare(settings: Settings, rows: Rows, splits: Sequence[Split], n_alphas: int) -> Data:
    return TallData.from_rows(settings, rows, splits)
