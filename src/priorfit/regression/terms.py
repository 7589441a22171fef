"""From the names that users give coefficients to weights on them."""

from collections.abc import Mapping
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, suggest
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.regression.fit_summary import INTERCEPT
from priorfit.regression.model import Columns


def find_column(term: int | str, columns: Columns) -> int:
    """The position of a column given by name or by position."""
    if isinstance(term, Integral) and -columns.size <= int(term) < columns.size:
        return int(term) % columns.size
    names = columns.names
    if term in names:
        return names.index(term)
    hint = suggest(term, names) or f" Give a name or a position below {columns.size:,}."
    raise InputError(f"There is no term {term!r}.{hint}")


def contrast_weights(
    weights: ArrayLike | Mapping[str, float] | Mapping[int | str, float], columns: Columns
) -> tuple[FloatArray, float]:
    """The weights on the coefficients and on the intercept, from a vector or a mapping by term."""
    if isinstance(weights, Mapping):
        vector, on_intercept = np.zeros(columns.size), 0.0
        for term, given in weights.items():
            weight = float(as_finite(given, f"The weight of {term!r}"))
            if term == INTERCEPT and term not in columns.names:
                on_intercept = weight
            else:
                vector[find_column(term, columns)] += weight
        return vector, on_intercept
    vector = as_finite(weights, "weights")
    if vector.shape != (columns.size,):
        raise InputError(
            f"weights has shape {vector.shape}, but needs one number for each of the "
            f"{columns.size:,} coefficients, or a mapping from term to weight."
        )
    return vector, 0.0
