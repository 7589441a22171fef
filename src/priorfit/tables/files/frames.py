"""Tables in memory. A column is converted when first asked for; numbers are not copied whole."""

import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from priorfit._base.checks import require_one_index
from priorfit._base.errors import InputError
from priorfit._base.types import IntArray
from priorfit.tables.files.layout import tidy
from priorfit.tables.files.options import ReadOptions
from priorfit.tables.files.part import STORED_INDEX, SlicedPart
from priorfit.tables.files.text import as_strings

NOT_CELLS = (list, tuple, set, dict, bytes, complex, timedelta, np.ndarray)


class FramePart(SlicedPart):
    def __init__(self, data: Any, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        labels, height, self.native = _take_apart(data)
        self.rows = range(height)
        self.columns = [_column_name(label) for label in labels]
        self.positions = {name: position for position, name in enumerate(self.columns)}
        self.converted: dict[str, Any] = {}

    def load(self, names: Sequence[str], start: int, length: int) -> list[pl.Series]:
        return [pl.Series("", self._column(name)[start : start + length]) for name in names]

    def _column(self, name: str) -> Any:
        if name not in self.converted:
            try:
                self.converted[name] = _convert(self.native(self.positions[name]))
            except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
                raise InputError(f"Column {name!r} cannot be read: {error}") from None
        return self.converted[name]


def _column_name(label: object) -> str:
    return tidy(" ".join(map(str, label)) if isinstance(label, tuple) else str(label))


def _is_pandas(value: object, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas) and isinstance(value, tuple(getattr(pandas, name) for name in classes))


def _take_apart(data: Any) -> tuple[Sequence[object], int, Callable[[int], Any]]:
    """The columns' labels, their length, and a function from a position to its column."""
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        length = _common_length(data)
        require_one_index(data)
        return list(data), length, list(data.values()).__getitem__
    if _is_pandas(data, "DataFrame"):  # narwhals refuses repeated names, and needs pyarrow
        labels = data.columns.tolist()
        if data.columns.is_unique and all(type(label) is str for label in labels):
            return labels, len(data), lambda position: data[labels[position]]  # the quick way
        return labels, len(data), lambda position: data.iloc[:, position]
    if isinstance(data, pl.DataFrame):
        names = [name for name in data.columns if not name.startswith(STORED_INDEX)]
        return names, data.height, lambda position: data.get_column(names[position])
    if hasattr(data, "__arrow_c_array__") and hasattr(data, "num_columns"):  # a record batch
        return _take_apart(pl.DataFrame(data))
    import narwhals

    try:
        frame = narwhals.from_native(data)
    except TypeError:
        raise InputError(
            f"data is of type {type(data).__name__}, but must be a data frame, a dict of columns, "
            "a path, or a list of paths."
        ) from None
    except ValueError as error:
        raise InputError(f"The table cannot be read: {error}") from None
    table = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    names = [name for name in table.columns if not name.startswith(STORED_INDEX)]
    return names, len(table), lambda position: table.get_column(names[position]).to_polars()


def _common_length(data: Mapping[Any, Any]) -> int:
    lengths: dict[int, object] = {}
    for label, column in data.items():
        is_column = hasattr(column, "__len__") and not isinstance(
            column, str | bytes | Mapping | set
        )
        if not is_column or getattr(column, "ndim", 1) != 1:
            raise InputError(f"Column {label!r} must be a flat list or array, with a value a row.")
        lengths.setdefault(len(column), label)
    if len(lengths) > 1:
        listed = " but ".join(f"{label!r} has {size:,}" for size, label in lengths.items())
        raise InputError(f"Columns must have the same number of values: {listed}.")
    return next(iter(lengths), 0)


def _convert(column: Any) -> Any:
    """A polars series, or a NumPy array of numbers, whose slices polars takes as they are."""
    if _is_pandas(column, "Series", "Index", "Categorical"):
        return _from_pandas(column)
    if isinstance(column, pl.Series):
        return _from_objects(column.to_list()) if column.dtype == pl.Object else column
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return pl.Series(column)
    if type(column) is np.ndarray and column.dtype.kind == "M":
        return pl.Series(column.astype("datetime64[us]"))
    if type(column) is np.ndarray and column.dtype.kind in "biuf":
        is_known = column.dtype.isnative and column.dtype.char not in "eg"
        return column if is_known else column.astype(np.float64)
    return _from_objects(column.tolist() if hasattr(column, "tolist") else list(column))


def _from_pandas(column: Any) -> Any:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufM":
        return _convert(column.to_numpy())
    if dtype == "category":
        labels = as_strings(pl.Series(_convert(dtype.categories)))
        levels = labels.cast(pl.Enum(labels.drop_nulls().unique(maintain_order=True)))
        return _decode(levels, getattr(column, "array", column).codes)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if dtype.kind == "f":
        return column.to_numpy(np.float64, na_value=np.nan)
    codes, distinct = column.factorize()
    return _decode(_from_objects(distinct.tolist()), codes)


def _decode(values: pl.Series, codes: IntArray) -> pl.Series:
    """pandas codes a missing value as -1."""
    return values.gather(pl.Series(codes).scatter(np.flatnonzero(codes < 0), None))


def _from_objects(values: list[Any]) -> pl.Series:
    """Python objects. A mixture becomes text, which is then judged as a file's cells are."""
    types = set(map(type, values)) - {type(None)}
    if types - {str, int, bool}:
        values = [None if _is_gap(value) else value for value in values]
        types = set(map(type, values)) - {type(None)}

    def all_are(*kinds: type) -> bool:
        return all(issubclass(each, kinds) for each in types)

    if all_are(str):
        return pl.Series(values, dtype=pl.String)
    if all_are(bool, np.bool_):
        return pl.Series(_each(bool, values), dtype=pl.Boolean)
    if all_are(Integral):
        return pl.Series(_each(int, values), dtype=pl.Int128)
    if all_are(Real, Decimal):
        return pl.Series(_each(float, values), dtype=pl.Float64)
    if any(issubclass(each, NOT_CELLS) for each in types):
        names = " and ".join(sorted(each.__name__ for each in types))
        raise TypeError(f"it holds {names}, not numbers, text or dates.")
    texts = pl.Series(_each(str, values), dtype=pl.String)
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers if numbers.count() == texts.count() else texts


def _is_gap(value: object) -> bool:
    is_nan = isinstance(value, float | np.floating | Decimal) and value != value
    return bool(is_nan) or type(value).__name__ in ("NAType", "NaTType")


def _each(convert: Callable[[Any], object], values: list[Any]) -> list[object]:
    return [None if value is None else convert(value) for value in values]
