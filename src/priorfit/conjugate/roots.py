"""Roots of many increasing functions at once, without the cost of importing scipy.optimize."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from priorfit._base.types import BoolArray, FloatArray
from priorfit.conjugate.arrays import Values, quiet
from priorfit.conjugate.parts import patched

LARGEST = float(np.finfo(np.float64).max)
MOST_STEPS = 250


def _halfway(low: FloatArray, high: FloatArray, step: int) -> FloatArray:
    """The mean; or the float with as many floats on either side, which closes any bracket in 64."""
    ranks = sum(np.sign(end).astype(int) * (np.abs(end).view(np.int64) // 2) for end in (low, high))
    # The mean suits a root of the bracket's own size, so it goes first.
    plainly = (high - low < 1e100) & (step < 8 or step % 3 == 0)
    return np.where(plainly, low / 2 + high / 2, np.copysign(np.abs(ranks).view(np.float64), ranks))


@quiet
def solve(
    function: Callable[..., FloatArray],
    low: Values,
    high: Values,
    *arguments: Any,
    guesses: Iterable[Values] = (),
    tolerance: float = 1e-15,
    resolution: float = 0.0,
) -> FloatArray:
    """Where ``function(x, *arguments)`` rises through zero, or the nearer end if it does not.

    This is Chandrupatla's method: inverse quadratic interpolation where that is safe, and halving
    elsewhere. It tries the ``guesses`` first, and stops where the function is within
    ``tolerance`` of zero or the root is known to ``resolution``. The ends may be infinite.
    The function is asked only about the roots not yet found, with their part of each argument.

    >>> solve(lambda x, cube: x**3 - cube, 0.0, np.inf, np.array([8.0, 1e-300]), tolerance=0)
    array([2.e+000, 1.e-100])
    """
    ends = [np.minimum(np.maximum(end, -LARGEST), LARGEST) for end in (low, high)]
    new, far, at_new, at_far = np.broadcast_arrays(
        *ends, *(function(end, *arguments) for end in ends)
    )
    below, above = at_new >= 0, at_far <= 0
    old, at_old = far, at_far
    pending = iter(guesses)
    for step in range(MOST_STEPS):
        lower, upper = np.minimum(new, far), np.maximum(new, far)
        inner = np.nextafter(lower + resolution, np.inf), np.nextafter(upper - resolution, -np.inf)
        open_ = ~(below | above) & (inner[0] <= inner[1]) & (np.abs(at_new) > tolerance)
        if not open_.any():
            break
        trial = next((one for one in pending if np.any((one >= lower) & (one <= upper))), None)
        if trial is None:
            trial = _interpolate(new, far, old, at_new, at_far, at_old)
        astray = open_ & ~((trial >= lower) & (trial <= upper))
        trial = patched(trial, astray, _halfway, lower, upper, step)
        trial = np.where(open_, np.minimum(np.maximum(trial, inner[0]), inner[1]), new)
        at_trial = patched(at_new, open_, function, trial, *arguments)
        crossed = open_ & ((at_trial > 0) != (at_new > 0))
        old, at_old = np.where(crossed, far, new), np.where(crossed, at_far, at_new)
        far, at_far = np.where(crossed, new, far), np.where(crossed, at_new, at_far)
        new, at_new = trial, at_trial
    # A root that floats cannot tell from the end of the range is that end.
    at_end = np.isinf(at_far) & (np.nextafter(new, far) == far) & (np.abs(at_new) > tolerance)
    root = np.where(at_end | ((np.abs(at_far) < np.abs(at_new)) & np.isfinite(at_new)), far, new)
    return np.where(below, low, np.where(above, high, root))


def _interpolate(
    new: Values, far: Values, old: Values, at_new: Values, at_far: Values, at_old: Values
) -> FloatArray:
    """The root of the inverse quadratic through three points, or NaN if it is not monotone."""
    place, rise = (new - far) / (old - far), (at_new - at_far) / (at_old - at_far)
    to_far = at_new / (at_far - at_new) * at_old / (at_far - at_old) * (far - new)
    to_old = at_new / (at_old - at_new) * at_far / (at_old - at_far) * (old - new)
    monotone = (rise**2 < place) & ((1 - rise) ** 2 < 1 - place)
    return np.where(monotone, new + (to_far + to_old), np.nan)


@quiet
def first_whole_number(
    holds: Callable[[FloatArray], BoolArray], low: Values, high: Values, guess: Values
) -> FloatArray:
    """The least count from ``low`` to ``high`` for which a condition, true from there on, holds."""
    fails, passes = np.asarray(low - 1.0), np.asarray(np.minimum(high, LARGEST))
    trial, stride = np.fmin(np.fmax(np.round(guess), low), passes - 1), np.float64(1)
    while True:
        open_ = (trial > fails) & (trial < passes)
        good = holds(np.where(open_, trial, passes))
        fails, passes = np.where(open_ & ~good, trial, fails), np.where(open_ & good, trial, passes)
        middle = np.floor(fails / 2 + passes / 2)
        if not ((middle > fails) & (middle < passes)).any():
            return np.where(passes == LARGEST, np.inf, passes)
        # Strides away from the guess grow ever faster, until halving the bracket is the shorter.
        trial = np.where(
            good, np.maximum(passes - stride, middle), np.minimum(fails + stride, middle)
        )
        stride = np.minimum(np.floor(2 * stride**1.1), LARGEST)
