"""The outcome of an experiment in one plain sentence."""

import math

import numpy as np

from priorfit._base.text import format_number
from priorfit.conjugate.comparison import Comparison


def format_chance(probability: float) -> str:
    """A percentage, rounded down so that it never passes a threshold and never claims certainty.

    >>> [format_chance(chance) for chance in (0.94997, 1.0, 1e-9)]
    ['94.9%', 'over 99.9%', 'under 0.1%']
    """
    if not 0.001 <= probability <= 0.999:
        return "over 99.9%" if probability > 0.5 else "under 0.1%"
    return f"{math.floor(probability * 1000 + 1e-9) / 10:.1f}%"


def deciding_pair(result: Comparison, baseline: int) -> tuple[int, int]:
    """The arm most likely to be best, and the baseline; or the runner-up if those are the same."""
    # Sorting by loss within rounded chances keeps rounding from ranking arms that are alike.
    leader, second = np.lexsort((result.expected_loss, -result.prob_best.round(9)))[:2].tolist()
    return leader, second if leader == baseline else baseline


def format_change(amount: float, relative: bool) -> str:
    """A lift as a percentage, or a difference as it is."""
    return f"{format_number(100 * amount, 2)}%" if relative else format_number(amount, 3)


def _describe_range(low: float, high: float, relative: bool) -> str:
    lower, upper = (format_change(abs(end), relative) for end in (low, high))
    if low < 0 < high:
        return f"between {lower} lower and {upper} higher"
    return f"{lower} to {upper} higher" if low >= 0 else f"{upper} to {lower} lower"


def verdict(
    result: Comparison,
    pair: tuple[int, int],
    change: tuple[float, float],
    *,
    measure: str,
    relative: bool,
    level: float,
) -> str:
    """Names the first of the ``pair`` the winner if its chance of being best reaches ``level``.

    ``change`` is the interval of its lift over the second if ``relative``, or of their difference.
    """
    (leader, other), (low, high) = (result.names[arm] for arm in pair), change
    size = f"its {measure} is probably {_describe_range(low, high, relative)} than {other}'s"
    best = "better" if len(result.names) == 2 else "the best"
    chance = f"is {best} is {format_chance(result.prob_best[pair[0]])}"
    if result.prob_best[pair[0]] >= level:
        return f"Choose {leader}: the chance that it {chance}, and {size}."
    return f"There is no clear winner yet: the chance that {leader} {chance}, and {size}."
