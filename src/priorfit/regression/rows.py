"""The rows of a regression, checked but not copied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from priorfit._base.checks import as_finite, as_floats, as_nonnegative, as_positive, require
from priorfit._base.errors import InputError
from priorfit._base.threads import blocks, parallel_map, split_evenly
from priorfit._base.types import FloatArray, IntArray, Matrix

# Sums of squares of anything within this factor of 1 stay well inside float64.
LARGEST_MAGNITUDE = 1e140


@dataclass(frozen=True, eq=False)
class Rows:
    """Predictors, responses and the weight of each row.

    ``X`` keeps its type and memory order, and is not searched for NaN: the first sum over it
    shows any for free, and whoever meets one calls ``refuse_values``.
    """

    X: Matrix
    y: FloatArray  # rows x targets
    counts: FloatArray | None = None  # how many observations each row stands for
    row_sd: FloatArray | None = None
    names: Sequence[str] | None = None

    @property
    def weights(self) -> FloatArray | None:
        """What multiplies each squared residual."""
        if self.row_sd is None:
            return self.counts
        return (1.0 if self.counts is None else self.counts) / self.row_sd**2

    def take(self, chosen: IntArray | slice) -> Self:
        counts, row_sd = (
            None if each is None else each[chosen] for each in (self.counts, self.row_sd)
        )
        return replace(self, X=self.X[chosen], y=self.y[chosen], counts=counts, row_sd=row_sd)

    def refuse_values(self) -> InputError:
        """The error to raise when sums over the rows overflow, underflow or are NaN."""
        require_finite(self.X, self.names)
        return InputError(
            f"A column of X or y varies by more than {LARGEST_MAGNITUDE:g} or by less than "
            f"{1 / LARGEST_MAGNITUDE:g}, so its squares leave float64. Use other units for it."
        )


def check_rows(
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    row_sd: ArrayLike | None = None,
    *,
    may_be_weightless: bool = False,
    keep_csc: bool = False,
) -> Rows:
    """Rows from whatever a user passes: arrays, lists, sparse matrices or data frames."""
    matrix = as_matrix(X, keep_csc=keep_csc)
    n_rows, n_columns = matrix.shape
    if n_rows == 0 or n_columns == 0:
        lacking = "sample" if n_rows == 0 else "feature"
        raise InputError(
            f"X is empty: it has 0 {lacking}(s) (shape={matrix.shape}) while a minimum of 1 is "
            "required."
        )
    if y is None:
        raise InputError("A regression requires y to be passed, but the target y is None.")
    if _is_time(getattr(y, "dtype", None)):
        raise _refuse_times("y")
    targets = as_finite(y, "y")
    if targets.ndim not in (1, 2) or len(targets) != n_rows or targets.size == 0:
        raise InputError(
            f"X has {n_rows:,} rows but y has shape {targets.shape}. Give one y for each row."
        )
    counts = None
    if sample_weight is not None:
        counts = per_row(as_nonnegative(sample_weight, "sample_weight"), "sample_weight", n_rows)
        if not (may_be_weightless or counts.any()):
            raise InputError("Every sample_weight is zero, so there is nothing to fit.")
    sd = None if row_sd is None else per_row(as_row_sd(row_sd), "row_sd", n_rows)
    return Rows(matrix, targets.reshape(n_rows, -1), counts, sd, column_names(X))


def _is_time(dtype: Any) -> bool:
    """Of a NumPy, pandas or polars type."""
    is_polars = hasattr(dtype, "is_temporal")
    return dtype.is_temporal() if is_polars else getattr(dtype, "kind", None) in ("m", "M")


def _refuse_times(name: str) -> InputError:
    return InputError(
        f"{name} holds dates or durations. Convert them to numbers in a unit of yours."
    )


def as_row_sd(row_sd: ArrayLike) -> FloatArray:
    sd = as_positive(row_sd, "row_sd")
    check_magnitude(sd, "row_sd")
    return sd


def check_magnitude(sd: Any, name: str) -> None:
    """Refuse a standard deviation whose square would leave float64."""
    is_fine = (sd >= 1 / LARGEST_MAGNITUDE) & (sd <= LARGEST_MAGNITUDE)
    require(is_fine, sd, name, "from 1e-140 to 1e140. Use other units")


def per_row(values: FloatArray, name: str, n_rows: int) -> FloatArray:
    if values.shape not in ((), (n_rows,)):
        raise InputError(
            f"X has {n_rows:,} rows but {name} has shape {values.shape}. Give one for each row."
        )
    return np.broadcast_to(values, n_rows)


def column_names(X: Any) -> list[str] | None:
    """A data frame's column names, where they are all text."""
    names = list(getattr(X, "column_names", None) or getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_matrix(X: Any, *, keep_csc: bool = False) -> Matrix:
    """A real two-dimensional array or a sparse one by rows, sharing ``X``'s memory if it can."""
    matrix = X if sparse.issparse(X) or np.ma.isMaskedArray(X) else _as_array(X)
    if matrix.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but has shape {matrix.shape}. Reshape your data: "
            "X.reshape(-1, 1) is one column, and X.reshape(1, -1) is one row."
        )
    if sparse.issparse(matrix):
        by_column = keep_csc and matrix.format == "csc"
        matrix = sparse.csc_array(matrix) if by_column else sparse.csr_array(matrix)
        matrix.data = as_floats(matrix.data, "X")
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
    elif matrix.dtype.kind not in "fiub" or np.ma.isMaskedArray(matrix):
        matrix = _convert(matrix, column_names(X))
    return matrix


def _as_array(X: Any) -> Matrix:
    # Asked for no type, a frame of mixed columns would box every number as an object.
    types = set(X.dtypes) if hasattr(X, "iloc") and X.ndim == 2 else set()
    is_mixed = len(types) > 1 or not all(isinstance(each, np.dtype) for each in types)
    if is_mixed and all(each.kind in "fiub" for each in types):
        return X.to_numpy(np.float64, na_value=np.nan)
    if hasattr(X, "get_columns") and X.width:
        if any(map(_is_time, X.dtypes)):  # they would become ticks of some clock
            raise _refuse_times("X")
        if all(each.is_numeric() for each in X.dtypes):
            return _from_polars(X.get_columns())
    try:
        return np.asarray(X)
    except ValueError as error:
        raise InputError(f"X must be a table with rows of equal length: {error}") from None


def _from_polars(columns: Sequence[Any]) -> FloatArray:
    """A whole frame converts on polars' threads, for which a forked process would wait for ever."""
    lines = np.empty((len(columns), len(columns[0])))

    def fill(span: slice) -> None:
        for line, column in zip(lines[span], columns[span], strict=True):
            line[:] = column.to_numpy()

    parallel_map(fill, split_evenly(len(columns), lines.size // 500_000))
    return lines.T


def _convert(matrix: Matrix, names: Sequence[str] | None) -> FloatArray:
    if _is_time(matrix.dtype):
        raise _refuse_times("X")
    if names is None:
        return as_floats(matrix, "X")
    converted = np.empty(matrix.shape, order="F")
    for column, name in enumerate(names):
        try:
            converted[:, column] = as_floats(matrix[:, column], f"Column {name!r}")
        except InputError as error:
            raise type(error)(f"{error} priorfit.fit takes tables with text columns.") from None
    return converted


def require_finite(X: Matrix, names: Sequence[str] | None = None) -> None:
    """Refuse the first NaN or infinity in ``X``."""
    for block in blocks(slice(0, X.shape[0]), 8192):
        if sparse.issparse(X):
            stored = X[block].tocoo()
            bad = ~np.isfinite(stored.data)
            rows, columns = stored.row[bad], stored.col[bad]
        else:
            rows, columns = np.nonzero(~np.isfinite(X[block]))
        if rows.size:
            row, column = block.start + rows[0], columns[0]
            value = "NaN" if np.isnan(X[row, column]) else "infinity"
            named = f" (column {names[column]!r})" if names else ""
            raise InputError(
                f"X[{row}, {column}]{named} is {value}, but must be a finite number. Fill it in "
                "or leave the row out; priorfit.fit does either for a table."
            )
