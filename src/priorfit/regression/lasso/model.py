"""The lasso's options and its entry points.

The solvers are imported on use, so that predicting from a saved fit does not wait for Numba.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import ArrayLike

from priorfit._base.checks import (
    as_alphas,
    check_choice,
    check_flag,
    check_integer,
    check_number,
)
from priorfit._base.errors import InputError
from priorfit._base.threads import serial_blas
from priorfit.regression.folds import Folds
from priorfit.regression.lasso.fit import LassoFit, LassoPath
from priorfit.regression.lasso.splits import split_rows
from priorfit.regression.model import Columns, Model
from priorfit.regression.row_summary import RowSummary
from priorfit.regression.rows import Rows, check_rows

if TYPE_CHECKING:
    from priorfit.regression.lasso.problem import Data, Settings

RULES = ("cv", "cv-1se")
MOST_FOLDS = 10_000
MOST_ALPHAS = 10_000
# The folds' matrices of sums of products may hold this many numbers together: 2 GB.
MOST_PRODUCTS = 250_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class LassoModel(Model):
    """The options of ``priorfit.Lasso``, which describes them."""

    name: ClassVar[str] = "lasso"
    alpha: float | str = "cv"
    l1_ratio: float = 1.0
    penalty_factor: ArrayLike | None = None
    positive: bool = False
    standardize: bool = True
    cv: Any = 10
    tol: float = 1e-9
    random_state: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.alpha, str):
            check_choice(self.alpha, "alpha, unless a number,", RULES)
        else:
            check_number(self.alpha, "alpha", allow_zero=True)
        if check_number(self.l1_ratio, "l1_ratio", allow_zero=True) > 1:
            raise InputError(f"l1_ratio is {self.l1_ratio!r}, but must lie between 0 and 1.")
        check_flag(self.positive, "positive")
        check_flag(self.standardize, "standardize")
        check_number(self.tol, "tol")
        check_integer(self.random_state, "random_state", least=0)
        if isinstance(self.cv, str) or not (
            hasattr(self.cv, "split") or isinstance(self.cv, Iterable)
        ):
            check_integer(self.cv, "cv, unless a splitter,", least=2, most=MOST_FOLDS)

    @property
    def shrinks(self) -> bool:
        return self.alpha != 0

    @property
    def folds(self) -> Folds | None:
        if self.alpha in RULES and isinstance(self.cv, Integral):
            return Folds(int(self.cv), int(self.random_state))
        return None

    def needs_rows(self, n_rows: int, n_columns: int) -> str | None:
        if self.alpha in RULES and self.folds is None:
            return "cv is a splitter, which picks rows"
        if n_columns > n_rows:
            return "the lasso has more columns than rows"
        if (self.folds.count if self.folds else 1) * n_columns**2 > MOST_PRODUCTS:
            return f"the lasso's summaries of {n_columns:,} columns would be too large"
        return None

    def fit_rows(
        self, rows: Rows, columns: Columns, groups: ArrayLike | None = None
    ) -> Sequence[LassoFit]:
        from priorfit.regression.lasso.paths import N_ALPHAS
        from priorfit.regression.lasso.routes import prepare

        splits = split_rows(rows, self.folds or self.cv, groups) if self.alpha in RULES else []
        with serial_blas():
            return self._fit(
                prepare(self._settings(columns), rows, splits, N_ALPHAS if splits else 1)
            )

    def fit_summaries(
        self, summaries: Sequence[RowSummary], columns: Columns
    ) -> Sequence[LassoFit]:
        from priorfit.regression.lasso.tall import TallData

        settings = self._settings(columns)
        with serial_blas():
            return self._fit(TallData.from_summaries(settings, summaries, self.alpha in RULES))

    def _fit(self, data: "Data") -> list[LassoFit]:
        from priorfit.regression.lasso.paths import fit_by_cross_validation, fit_given_alpha

        targets = range(data.n_targets)
        if isinstance(self.alpha, str):
            return [fit_by_cross_validation(data, target, self.alpha) for target in targets]
        return [fit_given_alpha(data, target, float(self.alpha)) for target in targets]

    def _settings(self, columns: Columns) -> "Settings":
        from priorfit.regression.lasso.problem import Settings

        return Settings(
            columns,
            bool(self.fit_intercept),
            bool(self.standardize),
            float(self.l1_ratio),
            columns.penalty_factors(self.penalty_factor),
            bool(self.positive),
            float(self.tol),
        )


def lasso_path(
    X: Any,
    y: ArrayLike,
    alphas: ArrayLike | None = None,
    *,
    l1_ratio: float = 1.0,
    penalty_factor: ArrayLike | None = None,
    positive: bool = False,
    fit_intercept: bool = True,
    standardize: bool = True,
    tol: float = 1e-9,
    sample_weight: ArrayLike | None = None,
    row_sd: ArrayLike | None = None,
) -> LassoPath:
    """The exact lasso or elastic net at each of ``alphas``, in the order given.

    The penalty applies to columns scaled to unit standard deviation, as in glmnet; with
    ``standardize=False`` the numbers are scikit-learn's. Coefficients come back in the units of
    ``X``. By default 100 alphas fall geometrically from the one that selects nothing to 0.001 of
    it, or 0.01 where columns outnumber rows. The options are those of ``Lasso``.

    The result has ``alphas``, ``coef`` (a sparse array, alphas x columns), ``intercept`` and
    ``gap``, each solution's duality gap over the objective at zero.

    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> lasso_path(X, [4, 2, -2, -4], alphas=[2, 0.5]).coef.toarray()
    array([[1. , 0. ],
           [2.5, 0.5]])
    """
    from priorfit.regression.lasso.paths import N_ALPHAS, solve_path
    from priorfit.regression.lasso.routes import prepare

    model = LassoModel(
        l1_ratio=l1_ratio,
        penalty_factor=penalty_factor,
        positive=positive,
        fit_intercept=fit_intercept,
        standardize=standardize,
        tol=tol,
    )
    grid = None if alphas is None else as_alphas(alphas)
    if grid is not None and grid.size > MOST_ALPHAS:
        raise InputError(f"alphas lists {grid.size:,} numbers, but the limit is {MOST_ALPHAS:,}.")
    rows = check_rows(X, y, sample_weight, row_sd, keep_csc=True)
    if rows.y.shape[1] > 1:
        raise InputError(
            f"y has {rows.y.shape[1]:,} columns, but a path is for one target at a time."
        )
    settings = model._settings(Columns(rows.X.shape[1], rows.names))
    with serial_blas():
        return solve_path(
            prepare(settings, rows, [], N_ALPHAS if grid is None else grid.size), grid
        )
