"""What the estimators share. Each is a thin shell around the model with the same options."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from priorfit._base.checks import as_positive, check_flag, check_level
from priorfit._base.cluster import is_dask
from priorfit._base.types import FloatArray, Matrix
from priorfit.regression.chunked import map_chunks, no_rows, summarize_chunks
from priorfit.regression.fit_summary import FitSummary
from priorfit.regression.model import Columns, Interval, LinearFit, Model
from priorfit.regression.prediction import linear_prediction
from priorfit.regression.row_summary import RowSummary, summarize
from priorfit.regression.rows import Rows, as_matrix, check_rows, column_names, per_row


class LinearEstimator(RegressorMixin, BaseEstimator):
    """With a two-dimensional ``y`` each target is fitted as if alone, and results gain an axis."""

    _model_class: ClassVar[type[Model]]
    _fits: Sequence[Any]

    def _model(self) -> Any:
        names = [field.name for field in fields(self._model_class)]
        return self._model_class(**{name: getattr(self, name) for name in names})

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        row_sd: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        ``sample_weight`` counts how many observations each row stands for. With ``row_sd``, row
        i's noise is ``noise_sd * row_sd[i]``. Dask arrays are summarised where they lie.
        """
        if is_dask(X):
            return self._fit_on_dask(X, y, sample_weight, row_sd)
        rows = check_rows(X, y, sample_weight, row_sd)
        return self._adopt(self._fit_rows(rows, Columns(rows.X.shape[1], rows.names)), X, y)

    def _fit_rows(self, rows: Rows, columns: Columns) -> Sequence[LinearFit]:
        return self._model().fit_rows(rows, columns)

    def _fit_on_dask(self, X: Any, y: Any, sample_weight: Any, row_sd: Any) -> Self:
        summaries = summarize_chunks(self._model(), X, y, sample_weight, row_sd)
        columns = Columns(summaries[0].n_columns, column_names(X))
        return self._adopt(self._fit_summaries(summaries, columns), no_rows(X), no_rows(y))

    def _fit_summaries(
        self, summaries: Sequence[RowSummary], columns: Columns
    ) -> Sequence[LinearFit]:
        return self._model().fit_summaries(summaries, columns)

    def _summarize_more(self, X: Any, y: Any, sample_weight: Any, row_sd: Any) -> RowSummary:
        """The summary of further rows, which must have the fitted columns."""
        arguments = X, y, sample_weight, row_sd
        if is_dask(X):
            self._new_rows(no_rows(X))
            return summarize_chunks(self._model(), *arguments, may_be_weightless=True)[0]
        rows = check_rows(*arguments, may_be_weightless=True)
        self._check_columns(X, rows.X)
        return summarize(rows)

    def _adopt(self, fits: Sequence[LinearFit], X: Any, y: Any) -> Self:
        """Take on finished fits. Nothing changes before this, so a failed fit loses nothing."""
        if type(X) is np.ndarray:  # scikit-learn's search for names would double a small fit
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            validate_data(self, X, skip_check_array=True)
        self._one_target = len(fits) == 1 and np.asarray(y).ndim == 1
        self._store(fits)
        return self

    def _store(self, fits: Sequence[LinearFit]) -> None:
        self._fits = fits
        self.coef_ = self._gather(lambda fit: fit.coef)
        self.intercept_ = self._gather(lambda fit: fit.intercept)

    def _fitted(self) -> Sequence[Any]:
        if not hasattr(self, "_fits"):
            check_is_fitted(self, "_fits")
        return self._fits

    def _each(self, value_of: Callable[[Any], Any]) -> Any:
        """One value for a one-dimensional ``y``, and otherwise a list with one for each target."""
        values = [value_of(fit) for fit in self._fitted()]
        return values[0] if self._one_target else values

    def _gather(self, value_of: Callable[[Any], Any], axis: int = 0) -> Any:
        """Like ``_each``, with the targets along an axis of one array."""
        values = self._each(value_of)
        return values if self._one_target else np.stack(values, axis=axis)

    def _new_rows(self, X: Any) -> Matrix:
        self._fitted()
        matrix = as_matrix(X)
        self._check_columns(X, matrix)
        return matrix

    def _check_columns(self, X: Any, matrix: Matrix) -> None:
        plain = type(X) is np.ndarray and not hasattr(self, "feature_names_in_")
        if not (plain and matrix.shape[1] == self.n_features_in_):
            validate_data(self, X, skip_check_array=True, reset=False)

    def _lazily(self, method: Callable[..., Any], X: Any, **options: Any) -> Any:
        """``method`` on each chunk of a Dask array, by a copy that no later fit can change."""
        self._new_rows(no_rows(X))
        frozen = copy(self)
        frozen.__dict__.pop("feature_names_in_", None)  # just checked, and chunks have no names
        return map_chunks(partial(method, frozen), X, **options)

    def predict(self, X: Any) -> Any:
        """The estimate of the response at each row. For a Dask array it is one too, still lazy."""
        if is_dask(X):
            return self._lazily(LinearEstimator.predict, X)
        return linear_prediction(self._new_rows(X), self.coef_.T, column_names(X)) + self.intercept_

    def summary(self, *, level: float = 0.95) -> FitSummary | list[FitSummary]:
        """The table of coefficients and the facts of the fit."""
        return self._each(lambda fit: fit.summary(check_level(level)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags


class UncertainEstimator(LinearEstimator):
    """An estimator with a posterior."""

    @property
    def noise_sd_(self) -> Any:
        """The noise's standard deviation."""
        return self._gather(lambda fit: fit.noise_sd)

    @property
    def posterior_(self) -> Any:
        """The joint posterior: ``mean``, ``cov``, ``sample``, ``marginal`` and ``contrast``."""
        return self._each(lambda fit: fit.posterior)

    def coef_interval(self, level: float = 0.95) -> Interval:
        """The equal-tailed credible interval of each coefficient, as ``(low, high)``."""
        low, high = self._gather(lambda fit: fit.coef_interval(check_level(level)), axis=1)
        return low, high

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The posterior mean at each row and, if asked, the sd of a new observation there."""
        if not return_std:
            return super().predict(X)
        if is_dask(X):
            return self._lazily(UncertainEstimator.predict, X, return_std=True)
        matrix = self._new_rows(X)
        mean = linear_prediction(matrix, self.coef_.T, column_names(X)) + self.intercept_
        return mean, self._gather(lambda fit: fit.predict_sd(matrix), axis=-1)

    def predict_interval(
        self, X: Any, *, level: float = 0.95, noise: bool = True, row_sd: ArrayLike = 1.0
    ) -> Interval:
        """Bounds on a new observation at each row or, with ``noise=False``, on its mean.

        A new observation's noise is ``noise_sd * row_sd``.
        """
        if is_dask(X):
            method = partial(UncertainEstimator.predict_interval, level=level, noise=noise)
            return self._lazily(method, X, row_sd=row_sd)
        matrix, level = self._new_rows(X), check_level(level)
        sd: FloatArray | float = per_row(as_positive(row_sd, "row_sd"), "row_sd", matrix.shape[0])
        if not check_flag(noise, "noise"):
            sd = 0.0
        low, high = self._gather(lambda fit: fit.predict_interval(matrix, level, sd), axis=-1)
        return low, high
