"""From the names that users give coefficients to weights on them."""

from collections.abc import Mapping
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.regression.fit_summary import INTERCEPT
from priorfit.regression.model import Columns


def only_term(term: int | str, columns: Columns) -> dict[int | str, float]:
    """The contrast that picks out one term."""
    return {term if isinstance(term, str) else columns.position(term): 1.0}


def contrast_weights(
    weights: ArrayLike | Mapping[str, float] | Mapping[int | str, float], columns: Columns
) -> tuple[FloatArray, float]:
    """The weights on the coefficients and on the intercept, from a vector or a mapping by term."""
    if (by_term := columns.by_term(weights)) is not None:
        vector, on_intercept = np.zeros(columns.size), 0.0
        for term, given in by_term.items():
            weight = as_finite(given, f"The weight of {term!r}")
            if weight.ndim:
                raise InputError(f"The weight of {term!r} is {given!r}, but must be one number.")
            if term == INTERCEPT and term not in columns.names:
                on_intercept = float(weight)
            else:
                vector[columns.position(term)] += weight
        return vector, on_intercept
    vector = as_finite(cast(ArrayLike, weights), "weights")
    if vector.shape != (columns.size,):
        raise InputError(
            f"weights has shape {vector.shape}, but needs one number for each of the "
            f"{columns.size:,} coefficients, or a mapping from term to weight."
        )
    return vector, 0.0
