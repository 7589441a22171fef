"""The choice of a route by the shape of the job. Importing this module imports Numba."""

import math
from collections.abc import Sequence
from dataclasses import replace

from scipy import sparse

from priorfit.regression.lasso.model import MOST_PRODUCTS
from priorfit.regression.lasso.problem import Data, Settings
from priorfit.regression.lasso.splits import Split
from priorfit.regression.lasso.tall import TallData
from priorfit.regression.lasso.wide import WideData
from priorfit.regression.rows import Rows

FEW_COLUMNS = 200
# On tall dense data, the passes that find even one solution cost as much as this many columns.
FIRST_SOLUTION, COLUMNS_PER_SOLUTION = 460, 40
# On a sparse X of so few cells, SciPy's calls would take longer than the dense arithmetic.
FEW_CELLS = 250_000


def prepare(settings: Settings, rows: Rows, splits: Sequence[Split], n_alphas: int) -> Data:
    if sparse.issparse(rows.X) and math.prod(rows.X.shape) <= FEW_CELLS:
        rows = replace(rows, X=rows.X.toarray())
    if _gram_pays(rows, len(splits), n_alphas * rows.y.shape[1] * (1 + len(splits))):
        if sparse.issparse(rows.X):
            rows = replace(rows, X=rows.X.tocsr())
        return TallData.from_rows(settings, rows, splits)
    return WideData(settings, rows, splits, n_alphas)


def _gram_pays(rows: Rows, n_splits: int, n_solutions: int) -> bool:
    """Whether the products of all columns cost less than finding the few that are needed."""
    n_rows, n_columns = rows.X.shape
    if max(n_splits, 1) * (n_columns + rows.y.shape[1]) ** 2 > MOST_PRODUCTS:
        return False
    if n_columns <= FEW_COLUMNS:
        return True
    if sparse.issparse(rows.X):  # a pass over the Gram matrix against some sweeps of X
        return n_solutions > 3 and n_columns <= n_rows and n_columns**2 < 10 * rows.X.nnz
    return n_columns <= n_rows and n_columns < FIRST_SOLUTION + COLUMNS_PER_SOLUTION * n_solutions
