"""Values of x as numbers. A date counts days from 1970-01-01 UTC, and a duration counts days."""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal, TypeAlias

import numpy as np

from priorfit._base.checks import as_finite
from priorfit._base.errors import InputError
from priorfit._base.text import format_number
from priorfit._base.types import FloatArray

Kind: TypeAlias = Literal["number", "date", "duration"]

EPOCH = np.datetime64("1970-01-01")
DAY = np.timedelta64(1, "D")


def as_coordinates(values: Any, name: str) -> FloatArray:
    times = as_times(values)
    if times is None:
        return as_finite(values, name)
    if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] in ("Y", "M"):
        raise InputError(f"{name} holds months or years, which differ in length. Use days.")
    return as_finite((times - EPOCH if times.dtype.kind == "M" else times) / DAY, name)


def kind_of(values: Any) -> Kind:
    times = as_times(values)
    return "number" if times is None else "date" if times.dtype.kind == "M" else "duration"


def as_kind(coordinates: Any, kind: Kind) -> Any:
    """The reverse of ``as_coordinates``, to the microsecond. An infinite time becomes NaT."""
    if kind == "number":
        return coordinates
    ticks = np.round(np.multiply(coordinates, DAY / np.timedelta64(1, "us")))
    times = np.where(np.abs(ticks) < 2**62, ticks, np.nan).astype("timedelta64[us]")[()]
    return EPOCH + times if kind == "date" else times


def format_coordinates(coordinates: Sequence[float], kind: Kind, resolution: float) -> list[str]:
    """Values of x as text, with the digits that show a difference of ``resolution``."""
    if kind == "date":
        units = (("D", 1), ("m", 1 / 1440), ("s", 1 / 86400), ("ms", 1e-3 / 86400), ("us", 0))
        unit: Any = next(unit for unit, days in units if days <= resolution)
        texts = np.datetime_as_string(as_kind(coordinates, kind), unit=unit)
        return [text.replace("NaT", "no bound").replace("T", " ") for text in texts.tolist()]
    scale, suffix = 1, ""
    if kind == "duration":
        scale, suffix = (1, " days") if resolution > 1e-3 else (86_400, " s")
    return [format_resolved(scale * value, scale * resolution) + suffix for value in coordinates]


def format_resolved(value: float, resolution: float) -> str:
    """``value`` down to the first digit of ``resolution``.

    >>> [format_resolved(value, 0.03) for value in (2024.5678, -0.001, 1e20)]
    ['2,024.57', '0.00', '1.00000000000000e+20']
    """
    if not (0 < resolution < math.inf and 0 < abs(value) < math.inf):
        return format_number(value)
    decimals = -math.floor(math.log10(resolution))
    if decimals <= 9 and abs(value) < 1e12:
        return f"{value:z,.{max(decimals, 0)}f}"
    return format_number(value, min(max(1 + decimals + math.floor(math.log10(abs(value))), 2), 15))


def as_times(values: Any) -> np.ndarray | None:
    """``values`` as NumPy's dates or durations, if that is what they are."""
    if hasattr(getattr(values, "dtype", None), "tz"):
        # Asked for no type, pandas boxes each time that has a zone.
        return np.asarray(values, dtype=values.dtype.base)
    try:
        array = np.asarray(values)
    except ValueError:
        return None
    if array.dtype.kind == "O" and array.size:
        if all(isinstance(item, date) for item in array.flat):
            return np.array(np.frompyfunc(_without_zone, 1, 1)(array), dtype="datetime64[us]")
        if all(isinstance(item, timedelta) for item in array.flat):
            return array.astype("timedelta64[us]")
    return array if array.dtype.kind in "mM" else None


def _without_zone(moment: date) -> date:
    if isinstance(moment, datetime) and moment.tzinfo is not None:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment
