"""Maximising a smooth function of log(alpha), to rounding error, in two vectorised calls."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from priorfit._base.types import FloatArray

STEP = 0.5
_NODES = chebyshev.chebpts1(13)
_DEGREES = np.arange(len(_NODES))
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TO_SLOPE, _TO_BEND = (chebyshev.chebder(_TO_SERIES, order).T for order in (1, 2))
_STARTS = np.linspace(-1, 1, 201)
_TO_STARTS = (chebyshev.chebvander(_STARTS, len(_NODES) - 1) @ _TO_SERIES).T


def maximize(
    objective: Callable[[FloatArray], FloatArray], low: float, high: float, anchor: float
) -> FloatArray:
    """The best alpha from about ``low`` to ``high``, for each of several problems.

    ``objective`` maps alphas of shape (1 or problems, k) to values of shape (problems, k). A scan
    finds the highest hill. Ridge's criteria have no singularity within π of the real log(alpha)
    axis, so 13 Chebyshev nodes then pin that hill down, and Newton's method finds its top. The
    scan passes through ``anchor``, so that it moves with the data's units.
    """
    first, last = np.floor(np.log(low / anchor) / STEP), np.ceil(np.log(high / anchor) / STEP)
    scan = anchor * np.exp(STEP * np.arange(first, last + 1))
    middle = scan[np.argmax(objective(scan[None]), axis=1)]
    values = objective(middle[:, None] * np.exp(STEP * _NODES))
    values = values - values[:, :1]
    slope_series, bend_series = values @ _TO_SLOPE, values @ _TO_BEND
    start = top = _STARTS[np.argmax(values @ _TO_STARTS, axis=1)]
    lowest, highest = np.maximum(start - 0.01, -1), np.minimum(start + 0.01, 1)
    for _ in range(3):
        terms = np.cos(np.arccos(top)[:, None] * _DEGREES)
        slope, bend = np.vecdot(terms[:, :-1], slope_series), np.vecdot(terms[:, :-2], bend_series)
        top = np.minimum(
            np.maximum(top - slope / np.where(bend < 0, bend, -np.inf), lowest), highest
        )
    return middle * np.exp(STEP * top)
