"""Values of x as numbers. A date counts days from 1970-01-01 UTC, and a duration counts days."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from priorfit._base.checks import as_finite
from priorfit._base.types import FloatArray

EPOCH = np.datetime64("1970-01-01")
DAY = np.timedelta64(1, "D")


def as_coordinates(values: Any, name: str) -> FloatArray:
    times = as_times(values)
    if times is None:
        return as_finite(values, name)
    return as_finite((times - EPOCH if times.dtype.kind == "M" else times) / DAY, name)


def as_times(values: Any) -> np.ndarray | None:
    """``values`` as NumPy's dates or durations, if that is what they are."""
    if str(getattr(values, "dtype", "")).startswith("datetime64["):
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
