"""Priors from quantiles: "I am 90% sure that it lies between 0.2 and 0.4"."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy

from priorfit._base.checks import as_floats
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import quiet


def two_quantiles(
    quantiles: Mapping[float, float], least: float, most: float
) -> tuple[FloatArray, FloatArray]:
    """The probabilities and the values, both rising."""
    if not isinstance(quantiles, Mapping) or len(quantiles) != 2:
        raise InputError(
            f"quantiles is {quantiles!r}, but must give two, such as {{0.05: 0.2, 0.95: 0.4}}."
        )
    pairs = as_floats(list(quantiles.items()), "quantiles")
    if pairs.shape != (2, 2):
        raise InputError(f"quantiles is {quantiles!r}, but must map to single numbers.")
    masses, points = pairs[np.argsort(pairs[:, 0])].T
    if not (0 < masses[0] < masses[1] < 1 and least < points[0] < points[1] < most):
        raise InputError(
            f"quantiles is {quantiles!r}, but must map probabilities between 0 and 1 to values "
            f"between {least:g} and {most:g} that rise with them."
        )
    return masses, points


@quiet
def through(
    member: Callable[[FloatArray, FloatArray], Any],
    to_bell: Callable[[FloatArray], FloatArray],
    masses: FloatArray,
    points: FloatArray,
) -> Any:
    """The ``member(top, width)`` with these quantiles, by Newton's method.

    ``to_bell`` takes a value to the scale on which the density is a bell with that top and width.
    """
    scores, goal = scipy.special.ndtri(masses), to_bell(points)
    width = (goal[1] - goal[0]) / (scores[1] - scores[0])
    top, width = goal[0] - width * scores[0], min(width, np.sqrt(width))
    if width > 1:  # a bell this wide is lopsided, and its top says little of its quantiles
        top = np.clip(0.0, *goal)
    for _ in range(500):
        units = np.array([min(width, 1.0), 1.0])
        tops, growths = 1e-5 * units[:, None] * np.eye(2, 3, 1)
        trials = member(top + tops, width * np.exp(growths))
        reached, *nudged = scipy.special.ndtri(trials._tail(points[:, None], False)).T
        slopes = np.transpose(nudged - reached) / 1e-5
        if not np.isfinite(slopes).all() or not np.linalg.det(slopes):
            break
        step = np.linalg.solve(slopes, scores - reached)
        step *= units / max(1.0, *np.abs(step))
        top, width = top + step[0], width * np.exp(step[1])
        if np.abs(scores - reached).max() < 1e-8:
            break
    prior = member(top, width)
    if not np.allclose(prior.cdf(points), masses, rtol=1e-6, atol=0):
        raise InputError(f"No {type(prior).__name__} that float64 can hold has these quantiles.")
    return prior
