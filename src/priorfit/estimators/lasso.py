"""The lasso as a scikit-learn estimator."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from priorfit._base.cluster import is_dask, needs_one_process
from priorfit.estimators.base import LinearEstimator
from priorfit.regression.lasso import CrossValidation, LassoModel
from priorfit.regression.model import Columns, LinearFit
from priorfit.regression.rows import check_rows


class Lasso(LinearEstimator):
    """The exact lasso or elastic net: the posterior mode under a Laplace prior.

    The penalty applies to columns scaled to unit standard deviation, as in glmnet; with
    ``standardize=False`` the numbers are scikit-learn's. Coefficients come back in the units of
    ``X``. With row weights ``v`` and residuals ``r`` it minimises::

        sum(v r²) / (2 sum(v)) + alpha (l1_ratio |w|₁ + (1 - l1_ratio) |w|² / 2)

    Parameters
    ----------
    alpha : "cv", "cv-1se" or a number
        The penalty's strength. "cv" takes the alpha with the least held-out error, and "cv-1se"
        the largest within one standard error of that, which selects fewer columns.
    l1_ratio : float from 0 to 1
        Below 1 this is the elastic net, which keeps correlated columns together.
    penalty_factor : one number for each column, optional
        Multiplies that column's penalty; 0 leaves it free.
    positive : bool
        Allow no negative coefficient.
    fit_intercept : bool
        Fit an intercept, which is never penalised.
    standardize : bool
        Apply the penalty to scaled columns. Each fold is scaled by its own training rows.
    cv : int, a scikit-learn splitter, or pairs of training and test rows
        The folds. A number deals the rows, or ``fit``'s ``groups``, to that many seeded folds.
    tol : float
        The largest duality gap to accept, over the objective at zero. A miss gives a
        ``ConvergenceWarning``.
    random_state : int
        Seeds the folds.

    Attributes
    ----------
    coef_, intercept_, alpha_
        The solution, whose zeros are exact, and its alpha.
    gap_ : float
        The objective is at most this far above its minimum, as a share of its value at zero.
    path_ : LassoPath
        ``alphas``, ``coef``, ``intercept`` and ``gap`` at every alpha tried.
    cv_mse_, cv_se_ : arrays, or None where alpha was given
        The held-out mean squared error at each of ``path_.alphas``, and its standard error.
    selection_frequency_ : array, or None where alpha was given
        The share of the folds that select each column at ``alpha_``.

    Examples
    --------
    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> Lasso(alpha=2).fit(X, [4, 2, -2, -4]).coef_
    array([1., 0.])
    """

    _model_class = LassoModel

    def __init__(
        self,
        alpha: float | str = "cv",
        *,
        l1_ratio: float = 1.0,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = True,
        cv: Any = 10,
        tol: float = 1e-9,
        random_state: int = 0,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.tol = tol
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        row_sd: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. ``X`` may be sparse, or a Dask array.

        ``sample_weight`` counts how many observations each row stands for, and ``row_sd`` divides
        a row's weight by its square. Rows with one label in ``groups`` stay in one fold.
        """
        if is_dask(X):
            if groups is not None:
                raise needs_one_process("folds by groups need every row's label")
            return super().fit(X, y, sample_weight, row_sd=row_sd)
        rows = check_rows(X, y, sample_weight, row_sd, keep_csc=True)
        fits = self._model().fit_rows(rows, Columns(rows.X.shape[1], rows.names), groups)
        return self._adopt(fits, X, y)

    def _store(self, fits: Sequence[LinearFit]) -> None:
        super()._store(fits)
        self.alpha_ = self._gather(lambda fit: fit.alpha)
        self.gap_ = self._gather(lambda fit: fit.gap)
        self.path_ = self._each(lambda fit: fit.path)
        self.cv_mse_ = self._of_folds(lambda cv: cv.mse)
        self.cv_se_ = self._of_folds(lambda cv: cv.se)
        self.selection_frequency_ = self._of_folds(lambda cv: cv.selection_frequency)

    def _of_folds(self, value_of: Callable[[CrossValidation], Any]) -> Any:
        return self._each(lambda fit: value_of(fit.cv)) if self._fits[0].cv else None
