"""Least squares and ridge as scikit-learn estimators."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike
from scipy import sparse

from priorfit._base.errors import InputError
from priorfit.estimators.base import UncertainEstimator
from priorfit.regression.gaussian import LeastSquaresModel, RidgeModel
from priorfit.regression.gaussian.iterative import DeferredFit, DeferredProblem, fit_iteratively
from priorfit.regression.model import Columns
from priorfit.regression.row_summary import RowSummary, summarize
from priorfit.regression.rows import Rows

if TYPE_CHECKING:
    from priorfit.conjugate import MultivariateNormal, Normal

POSTERIOR_ATTRIBUTES = frozenset(
    ("posterior_", "noise_sd_", "coef_se_", "intercept_se_", "log_evidence_", "dependent_columns_")
)


class GaussianEstimator(UncertainEstimator):
    """Keeps the summary of its rows, so that more can be added."""

    _seen: RowSummary | DeferredProblem

    def _fit_rows(self, rows: Rows, columns: Columns) -> Any:
        model, summary = self._model(), summarize(rows)
        fits = model.fit_summary(summary, columns, rows)
        self._seen = summary
        return fits

    def _fit_summaries(self, summaries: Sequence[RowSummary], columns: Columns) -> Any:
        fits = super()._fit_summaries(summaries, columns)
        (self._seen,) = summaries
        return fits

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        row_sd: ArrayLike | None = None,
    ) -> Self:
        """Add rows. The result is that of one ``fit`` on all the rows so far."""
        model = self._model()
        if reason := model.needs_rows(0, 0):
            raise InputError(f"partial_fit keeps no rows, but {reason}. Use fit, or another alpha.")
        if not hasattr(self, "_seen"):
            return self.fit(X, y, sample_weight, row_sd=row_sd)
        added = self._summarize_more(X, y, sample_weight, row_sd)
        if added.n_targets != len(self._fits):
            raise InputError(
                f"y has {added.n_targets} targets, but the earlier rows had {len(self._fits)}."
            )
        seen = self._seen if isinstance(self._seen, RowSummary) else self._seen.summary
        summary = seen + added
        self._store(model.fit_summary(summary, self._fits[0].columns))
        self._seen = summary
        return self

    def __dir__(self) -> list[str]:
        """Notebooks read every attribute listed, so none is listed that would fail or be slow."""
        fits = getattr(self, "_fits", None)
        if fits and (isinstance(fits[0], DeferredFit) or math.isnan(fits[0].noise_sd)):
            return [name for name in object.__dir__(self) if name not in POSTERIOR_ATTRIBUTES]
        return super().__dir__()

    @property
    def noise_sd_(self) -> Any:
        """The noise's sd: the root of the penalised sum of squares over the degrees of freedom."""
        return self._gather(lambda fit: fit.require_noise())

    @property
    def coef_se_(self) -> Any:
        """The scale of each coefficient's Student-t; infinite where the data leave it open."""
        return self._gather(lambda fit: fit.standard_error(fit.coef_distribution()))

    @property
    def intercept_se_(self) -> Any:
        """The scale of the intercept's Student-t."""
        return self._gather(lambda fit: fit.standard_error(fit.intercept_distribution()))

    @property
    def dependent_columns_(self) -> list[str]:
        """The names of the columns under a flat prior that are constant or linearly dependent."""
        fit = self._fitted()[0]
        names = fit.columns.names
        return [names[column] for column in fit.undetermined]


class LeastSquares(GaussianEstimator):
    """Least squares, with the exact posterior under a flat prior.

    The estimates, standard errors and intervals are the classical ones. Where columns are
    dependent, ``coef_`` is the Moore-Penrose solution on centred data, ``dependent_columns_`` names
    them, and only the combinations that the data determine have bounded intervals.

    Parameters
    ----------
    fit_intercept
        Whether to add a constant term.
    noise_sd
        The noise's sd, where it is known.

    Examples
    --------
    >>> model = LeastSquares().fit([[0], [1], [2], [3]], [1.0, 2.9, 5.1, 7.0])
    >>> model.coef_.round(2), model.coef_se_.round(3)
    (array([2.02]), array([0.042]))
    """

    _model_class = LeastSquaresModel

    def __init__(self, *, fit_intercept: bool = True, noise_sd: float | None = None) -> None:
        self.fit_intercept = fit_intercept
        self.noise_sd = noise_sd

    @property
    def noise_variance_ml_(self) -> Any:
        """The maximum-likelihood variance: the residual sum of squares over the observations."""
        return self._gather(lambda fit: fit.rss / fit.count)


class Ridge(GaussianEstimator):
    """Ridge regression, with the exact posterior under a Gaussian prior.

    The prior applies to columns scaled to unit standard deviation, so the answer does not depend
    on their units; ``standardize=False`` gives the textbook's and scikit-learn's numbers. The
    estimate minimises ``sum(weight * residual²) + alpha * |w|²``, and ``coef_`` is in your units.

    Parameters
    ----------
    alpha
        The prior's strength: ``"evidence"`` for the most probable, ``"loo"`` for the least
        leave-one-out error, or a number. Each target chooses its own.
    fit_intercept
        Whether to add a constant term, which is not penalised.
    standardize
        Whether the prior applies to standardised columns.
    penalty_factor
        A multiplier of each column's penalty; 0 leaves the column free. A mapping gives some
        columns by name, and leaves the others at 1.
    priors
        Beliefs in the coefficients' own units, which replace the ridge prior on their columns: a
        mapping from name or position to ``Normal``, or a ``MultivariateNormal`` over all.
    noise_sd
        The noise's sd, where it is known.
    """

    _model_class = RidgeModel

    def __init__(
        self,
        alpha: float | str = "evidence",
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: ArrayLike | None = None,
        priors: "Mapping[Any, Normal] | MultivariateNormal | None" = None,
        noise_sd: float | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.priors = priors
        self.noise_sd = noise_sd

    def _fit_rows(self, rows: Rows, columns: Columns) -> Any:
        if sparse.issparse(rows.X) and (fits := fit_iteratively(self._model(), rows, columns)):
            self._seen = fits[0].problem
            return fits
        return super()._fit_rows(rows, columns)

    @property
    def alpha_(self) -> Any:
        """The strength in use."""
        return self._gather(lambda fit: fit.alpha)

    @property
    def log_evidence_(self) -> Any:
        """The log density of y given ``alpha_``.

        Evidences compare only on the same rows, response and free columns.
        """
        self._each(lambda fit: fit.require_noise())
        return self._gather(lambda fit: fit.log_evidence)
