"""Roots of many increasing functions at once, without the cost of importing scipy.optimize."""

from collections.abc import Callable, Iterable

import numpy as np

from priorfit._base.types import BoolArray, FloatArray
from priorfit.conjugate.arrays import Values, quiet

LARGEST = float(np.finfo(np.float64).max)
MOST_STEPS = 250


def _halfway_in_floats(low: FloatArray, high: FloatArray) -> FloatArray:
    """The float with as many floats on either side, so that 64 halvings close any bracket."""
    ranks = sum(np.sign(end).astype(int) * (np.abs(end).view(np.int64) // 2) for end in (low, high))
    return np.copysign(np.abs(ranks).view(np.float64), ranks)


@quiet
def solve(
    function: Callable[[FloatArray], FloatArray],
    low: Values,
    high: Values,
    *,
    guesses: Iterable[Values] = (),
    tolerance: float = 1e-15,
    resolution: float = 0.0,
) -> FloatArray:
    """Where ``function`` rises through zero, or the nearer end if it does not.

    This is Chandrupatla's method: inverse quadratic interpolation where that is safe, and halving
    elsewhere. It tries the ``guesses`` first, and stops where the function is within
    ``tolerance`` of zero or the root is known to ``resolution``. The ends may be infinite.

    >>> solve(lambda x: x**3 - np.array([8.0, 1e-300]), 0.0, np.inf, tolerance=0)
    array([2.e+000, 1.e-100])
    """
    ends = [np.clip(end, -LARGEST, LARGEST) for end in (low, high)]
    new, far, at_new, at_far = np.broadcast_arrays(*ends, *map(function, ends))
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
        # Plain halving suits a root of the bracket's own size, so it goes first.
        halve_plainly = (upper - lower < 1e100) & (step < 8 or step % 3 == 0)
        halfway = np.where(halve_plainly, lower / 2 + upper / 2, _halfway_in_floats(lower, upper))
        trial = np.where((trial >= lower) & (trial <= upper), trial, halfway)
        trial = np.where(open_, np.clip(trial, *inner), new)
        at_trial = function(trial)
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
    holds: Callable[[FloatArray], BoolArray], low: Values, high: Values
) -> FloatArray:
    """The least count from ``low`` to ``high`` for which a condition, true from there on, holds."""
    fails, passes = np.asarray(low - 1.0), np.asarray(np.minimum(high, LARGEST))
    while True:
        # Squaring finds the order of magnitude soon, however far off the upper end is.
        trial = np.floor(np.minimum(fails / 2 + passes / 2, (fails + 3) ** 2))
        open_ = (trial > fails) & (trial < passes)
        good = holds(np.where(open_, trial, passes))
        fails, passes = np.where(open_ & ~good, trial, fails), np.where(open_ & good, trial, passes)
        if not open_.any():
            return np.where(passes == LARGEST, np.inf, passes)
