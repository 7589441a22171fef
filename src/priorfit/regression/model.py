"""What every regression model offers, so that the layers above treat them all alike.

A model is a frozen dataclass of checked options, named as its estimator's are. Its fit is a frozen
dataclass of arrays and numbers, which is also what a saved model holds.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_nonnegative, check_flag, check_number, suggest
from priorfit._base.errors import InputError
from priorfit._base.types import BoolArray, FloatArray, Matrix
from priorfit.regression.fit_summary import FitSummary
from priorfit.regression.folds import Folds
from priorfit.regression.prediction import linear_prediction
from priorfit.regression.row_summary import RowSummary, summarize
from priorfit.regression.rows import Rows

if TYPE_CHECKING:
    from priorfit.conjugate import Distribution

Interval = tuple[FloatArray, FloatArray]


@dataclass(frozen=True, eq=False)
class Columns:
    """What a model needs to know of X's columns besides their values."""

    size: int
    given_names: Sequence[str] | None = None
    unscaled: BoolArray | None = None  # never standardised, as indicators are not

    @property
    def names(self) -> Sequence[str]:
        if self.given_names is None:
            return [f"x{column}" for column in range(self.size)]
        return self.given_names

    def position(self, term: int | str) -> int:
        """The position of a column given by name or by position."""
        if isinstance(term, Integral) and -self.size <= int(term) < self.size:
            return int(term) % self.size
        names = self.names
        if isinstance(term, str) and term in names:
            return names.index(term)
        hint = suggest(term, names) or f" Give a name or a position below {self.size:,}."
        raise InputError(f"There is no term {term!r}.{hint}")

    def by_term(self, values: Any) -> Mapping[int | str, Any] | None:
        """``values`` if they are keyed by term, as a mapping or a Series labelled by name is."""
        if isinstance(values, Mapping):
            return values
        is_series = hasattr(values, "iloc") and values.ndim == 1
        if is_series and self.given_names and all(isinstance(each, str) for each in values.index):
            return dict(values.items())
        return None

    def scales(self, spread: FloatArray, *, standardize: bool) -> FloatArray:
        """What each column is divided by before the prior applies. A constant one keeps 1."""
        scaled = standardize & (spread[: self.size] > 0)
        if self.unscaled is not None:
            scaled &= ~self.unscaled
        return np.where(scaled, spread[: self.size], 1.0)

    def penalty_factors(self, penalty_factor: ArrayLike | None) -> FloatArray:
        if penalty_factor is None:
            return np.ones(self.size)
        if (by_term := self.by_term(penalty_factor)) is not None:
            factors = np.ones(self.size)
            for term, factor in by_term.items():
                name = f"penalty_factor[{term!r}]"
                factors[self.position(term)] = check_number(factor, name, allow_zero=True)
            return factors
        factors = as_nonnegative(penalty_factor, "penalty_factor")
        if factors.shape != (self.size,):
            raise InputError(
                f"penalty_factor has shape {factors.shape}, but needs one number for each of the "
                f"{self.size:,} columns."
            )
        return factors


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearFit(ABC):
    """The estimate for one target, in the user's units."""

    coef: FloatArray
    intercept: float
    names: Sequence[str] | None

    @property
    def columns(self) -> Columns:
        return Columns(self.coef.size, self.names)

    def predict(self, X: Matrix) -> FloatArray:
        return linear_prediction(X, self.coef, self.names) + self.intercept

    @abstractmethod
    def summary(self, level: float = 0.95) -> FitSummary: ...


class Posterior(Protocol):
    """The joint posterior of the coefficients. ``marginal`` also knows ``"Intercept"``."""

    def mean(self) -> FloatArray: ...
    def cov(self) -> FloatArray: ...
    def sample(self, size: int, *, rng: np.random.Generator | int | None = None) -> FloatArray: ...
    def marginal(self, term: int | str) -> "Distribution": ...
    def contrast(self, weights: ArrayLike | dict[str, float]) -> "Distribution": ...


@dataclass(frozen=True, eq=False, kw_only=True)
class UncertainFit(LinearFit):
    """An estimate that comes with its posterior."""

    noise_sd: float

    @property
    @abstractmethod
    def posterior(self) -> Posterior: ...

    @abstractmethod
    def coef_interval(self, level: float = 0.95) -> Interval: ...

    @abstractmethod
    def predict_interval(
        self, X: Matrix, level: float = 0.95, row_sd: FloatArray | float = 1.0
    ) -> Interval:
        """Bounds on new observations with noise ``noise_sd * row_sd``; 0 bounds their mean."""

    @abstractmethod
    def predict_sd(self, X: Matrix, row_sd: FloatArray | float = 1.0) -> FloatArray:
        """The sd of the distribution that ``predict_interval`` bounds. X must be finite."""

    @abstractmethod
    def unseen_sd(self, level: float, penalty_factor: float = 1.0) -> float:
        """The prior's width, in noise sds, for an unscaled column that was zero in every row."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A prior and its options. Both ways of fitting return one fit for each target."""

    name: ClassVar[str]
    fit_intercept: bool = True

    def __post_init__(self) -> None:
        check_flag(self.fit_intercept, "fit_intercept")

    @property
    def shrinks(self) -> bool:
        """Whether the prior identifies dependent columns, so that every level can have a term."""
        return True

    @property
    def folds(self) -> Folds | None:
        """The folds by which ``fit_summaries`` needs its rows split, if any."""
        return None

    def needs_rows(self, n_rows: int, n_columns: int) -> str | None:
        """Why summaries will not do for data of this shape, as a clause; None where they will."""
        return None

    def summarize(self, rows: Rows, first_row: int = 0) -> list[RowSummary]:
        """What ``fit_summaries`` takes. Those of successive batches add, place by place."""
        return self.folds.summarize(rows, first_row) if self.folds else [summarize(rows)]

    def fit_rows(self, rows: Rows, columns: Columns) -> Sequence[LinearFit]:
        return self.fit_summaries(self.summarize(rows), columns)

    @abstractmethod
    def fit_summaries(
        self, summaries: Sequence[RowSummary], columns: Columns
    ) -> Sequence[LinearFit]: ...
