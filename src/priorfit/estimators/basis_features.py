"""A basis as a step of a scikit-learn pipeline."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from priorfit._base.checks import check_choice
from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import FloatArray
from priorfit.curves.axis import as_coordinates, kind_of
from priorfit.curves.bases import Basis, as_basis
from priorfit.curves.points import BLOCK_POINTS
from priorfit.curves.polynomial import Polynomial
from priorfit.regression.rows import column_names


class BasisFeatures(TransformerMixin, BaseEstimator):
    """Replaces each column of X by the columns of a basis, fixed by that column's range.

    ``basis`` is a ``Polynomial``, ``Spline``, ``GaussianBasis`` or ``Fourier``, or a function from
    an array of x to columns. There is no constant column. A polynomial's columns are Legendre's;
    ``fit_curve`` and formulas report powers. The sizes of the built-in columns carry their prior,
    so follow this step with ``standardize=False``, which gives ``fit_curve``'s curve.

    >>> from sklearn.pipeline import make_pipeline
    >>> import priorfit as pf
    >>> x = np.arange(2000.0, 2010.0)[:, None]
    >>> steps = pf.BasisFeatures(pf.Polynomial(2)), pf.LeastSquares()
    >>> make_pipeline(*steps).fit(x, (x[:, 0] - 2000) ** 2).predict([[2012.0]]).round(9)
    array([144.])
    """

    def __init__(self, basis: Any) -> None:
        self.basis = basis

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With ``deep``, also the basis's own, such as ``basis__degree``."""
        own = fields(self.basis) if deep and isinstance(self.basis, Basis) else ()
        nested = {f"basis__{each.name}": getattr(self.basis, each.name) for each in own}
        return {"basis": self.basis} | nested

    def set_params(self, **params: Any) -> Self:
        """A basis is immutable, so its parameters are set on a copy."""
        self.basis = params.pop("basis", self.basis)
        known = self.get_params()
        names = [
            check_choice(name, "A parameter", known).removeprefix("basis__") for name in params
        ]
        if params:
            self.basis = replace(self.basis, **dict(zip(names, params.values(), strict=True)))
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the range of each column. ``bases_`` then holds the basis of each."""
        basis = as_basis(self.basis)
        bases = [basis.fixed(x.min(), x.max()) for x in self._coordinates(X, reset=True).T]
        bases[0].names()  # refuses a basis without a size
        self.bases_ = bases
        return self

    def transform(self, X: Any) -> FloatArray:
        """The columns of each basis, side by side."""
        check_is_fitted(self, "bases_")
        coordinates = self._coordinates(X, reset=False)
        edges = np.cumsum([0, *(len(basis.names()) for basis in self.bases_)])
        features = np.empty((len(coordinates), edges[-1]))

        def fill(span: slice) -> None:
            for at, basis in enumerate(self.bases_):
                features[span, edges[at] : edges[at + 1]] = basis.columns(coordinates[span, at])

        parallel_map(fill, blocks(slice(0, len(features)), BLOCK_POINTS))
        return features

    def _coordinates(self, X: Any, *, reset: bool) -> FloatArray:
        """X as numbers, with its dates and durations in days."""
        numbers, names = X, column_names(X) or list(getattr(X, "columns", ()))
        if any(kind_of(X[name]) != "number" for name in names):
            numbers = np.column_stack([as_coordinates(X[name], repr(name)) for name in names])
        elif isinstance(X, np.ndarray | list) and kind_of(X) != "number":
            numbers = as_coordinates(X, "X")
        coordinates = check_array(numbers, dtype=np.float64, input_name="X", estimator=self)
        validate_data(self, X, skip_check_array=True, reset=reset)
        return coordinates

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Any:
        """The names of the columns that ``transform`` gives."""
        check_is_fitted(self, "bases_")
        variables = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names: list[str] = []
        for basis, variable in zip(self.bases_, variables, strict=True):
            own = basis.names(variable)
            if isinstance(basis, Polynomial):
                own = [f"poly({variable})[{degree + 1}]" for degree in range(len(own))]
            names += own
        return np.array(names, dtype=object)
