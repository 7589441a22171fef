"""Checks of arguments, with errors that name the place, the value and the way out."""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.errors import InputError, NotNumericError
from priorfit._base.types import BoolArray, FloatArray, Seed


def as_floats(values: ArrayLike, name: str) -> FloatArray:
    """``values`` as float64, without a copy where they already are. Masked entries become NaN."""
    try:
        if hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(np.float64), np.nan)
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumericError(f"{name} must hold real numbers: {error}.") from None


def require(valid: BoolArray | np.bool_, values: FloatArray, name: str, expected: str) -> None:
    """Refuse the first of ``values`` that is not ``valid``; it "must be ``expected``"."""
    if np.count_nonzero(valid) == valid.size:  # quicker than `all` on a few values
        return
    position = np.unravel_index(np.argmin(valid), valid.shape)
    value = np.broadcast_to(values, valid.shape)[position]
    place = f"{name}[{', '.join(map(str, position))}]" if position else name
    shown = "NaN" if np.isnan(value) else f"{value:.15g}"
    raise InputError(f"{place} is {shown}, but must be {expected}.")


def require_one_index(columns: Mapping[Any, Any]) -> None:
    """Refuse Series that pandas would pair by their index, and NumPy differently by position."""
    indexes = [(name, each.index) for name, each in columns.items() if hasattr(each, "iloc")]
    for (first, one), (second, other) in pairwise(indexes):
        if not one.equals(other):
            raise InputError(
                f"{first!r} and {second!r} have different indexes. To pair their values by index, "
                "put them in one DataFrame; to pair them by position, pass .to_numpy()."
            )


def as_finite(values: ArrayLike, name: str) -> FloatArray:
    array = as_floats(values, name)
    require(np.isfinite(array), array, name, "a finite number")
    return array


def as_positive(values: ArrayLike, name: str) -> FloatArray:
    array = as_floats(values, name)
    require((array > 0) & (array < np.inf), array, name, "positive and finite")
    return array


def as_nonnegative(values: ArrayLike, name: str) -> FloatArray:
    array = as_floats(values, name)
    require((array >= 0) & (array < np.inf), array, name, "finite and not negative")
    return array


def as_alphas(alphas: ArrayLike) -> FloatArray:
    """A path's penalties, as a copy that the result can keep."""
    array = np.array(as_nonnegative(alphas, "alphas"), ndmin=1)
    if array.ndim != 1 or not array.size:
        raise InputError(f"alphas has shape {array.shape}, but must list one or more numbers.")
    return array


def as_generator(rng: Seed) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            f"rng is {rng!r}, but must be a whole number from zero up, a NumPy Generator or None."
        ) from None


def check_number(value: object, name: str, *, allow_zero: bool = False) -> float:
    """One finite number above zero, or from zero up."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or (allow_zero and number == 0)):
            return number
    expected = "zero or more" if allow_zero else "above zero"
    raise InputError(f"{name} is {value!r}, but must be a finite number, {expected}.")


def check_integer(value: object, name: str, *, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    expected = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InputError(f"{name} is {value!r}, but must be a whole number {expected}.")


def check_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}, but must be True or False.")
    return bool(value)


def check_level(level: object) -> float:
    """The probability that an interval holds."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level is {level!r}, but must lie between 0 and 1, such as 0.95.")
    return float(level)


def check_choice(value: object, name: str, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(map(repr, choices))
    raise InputError(f"{name} is {value!r}, but must be one of {listed}.{suggest(value, choices)}")


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space, or nothing.

    >>> suggest("Aera", ["area", "price"])
    " Did you mean 'area'?"
    """
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(str(word).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
