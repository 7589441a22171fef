"""Vector loops, triangular solves and the two LAPACK calls."""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.state import LANES, Design, State


def _fortran(module: str, name: str, n_arguments: int) -> Any:
    """One of SciPy's routines, linked by name, since Numba cannot cache an address."""
    symbol = f"priorfit_sampling_{name}"
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{module}", name))
    return types.ExternalFunction(symbol, types.void(*[types.voidptr] * n_arguments))


_potrf = _fortran("lapack", "dpotrf", 5)
_syrk = _fortran("blas", "dsyrk", 10)
# Fortran's lower triangle is the upper one of an array stored by rows.
_LOWER, _PLAIN = np.frombuffer(b"L", np.uint8), np.frombuffer(b"N", np.uint8)
_ONE = np.ones(1)
# Up to this side a call of LAPACK, which takes a lock, costs more than the factor.
SMALL_SIDE = 24


@compiled()
def cholesky(matrix: FloatArray, sizes: NDArray[np.int32]) -> bool:
    """Replace the upper triangle by R, where the matrix is R'R. False if that fails."""
    side = sizes[0] = len(matrix)
    if side > SMALL_SIDE:
        _potrf(_LOWER.ctypes, sizes.ctypes, matrix.ctypes, sizes.ctypes, sizes[1:].ctypes)
        return sizes[1] == 0
    for i in range(side):  # R' goes below the diagonal, where its rows are at hand
        square = matrix[i, i] - dot(matrix[i], matrix[i], i)
        if not square > 0:
            return False
        matrix[i, i] = pivot = np.sqrt(square)
        for k in range(i + 1, side):
            matrix[i, k] = matrix[k, i] = (matrix[i, k] - dot(matrix[i], matrix[k], i)) / pivot
    return True


@compiled()
def add_outer_products(rows: FloatArray, total: FloatArray, sizes: NDArray[np.int32]) -> None:
    """Add ``rows.T @ rows`` to the upper triangle of ``total``."""
    sizes[0], sizes[1] = len(total), len(rows)
    side, depth, one = sizes.ctypes, sizes[1:].ctypes, _ONE.ctypes
    _syrk(
        _LOWER.ctypes, _PLAIN.ctypes, side, depth, one, rows.ctypes, side, one, total.ctypes, side
    )


@compiled(forceinline=True)
def dot(first: FloatArray, second: FloatArray, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += first[i] * second[i]
    return total


@compiled(forceinline=True)
def add_multiple(target: FloatArray, factor: float, source: FloatArray, length: int) -> None:
    for i in range(length):
        target[i] += factor * source[i]


@compiled(forceinline=True)
def set_multiple(target: FloatArray, factor: float, source: FloatArray, length: int) -> None:
    for i in range(length):
        target[i] = factor * source[i]


@compiled(forceinline=True)
def whole_lanes(size: int) -> int:
    return (size + LANES - 1) & -LANES


@compiled(forceinline=True)
def extent(design: Design, column: int) -> int:
    """How far a column's non-zeros reach."""
    return whole_lanes(column + 1 if design.gram.size else design.n_rows)


@compiled(forceinline=True)
def dot_column(design: Design, column: int, vector: FloatArray) -> float:
    starts, rows, values, lean = design.sparse
    if not lean.size:
        return dot(design.columns[column], vector, extent(design, column))
    total = -lean[column] * vector[-1]
    for at in range(starts[column], starts[column + 1]):
        total += values[at] * vector[rows[at]]
    return total


@compiled(forceinline=True)
def add_column(vector: FloatArray, factor: float, design: Design, column: int) -> None:
    starts, rows, values, lean = design.sparse
    if not lean.size:
        add_multiple(vector, factor, design.columns[column], extent(design, column))
        return
    vector[-1] += factor * lean[column]
    for at in range(starts[column], starts[column + 1]):
        vector[rows[at]] += factor * values[at]


@compiled(forceinline=True)
def squared_length(design: Design, vector: FloatArray) -> float:
    squares = dot(vector, vector, len(vector))
    return squares - 2 * vector[-1] ** 2 if design.sparse.lean.size else squares


@compiled(forceinline=True)
def set_coefficient(design: Design, state: State, column: int, value: float) -> None:
    add_column(state.residual, state.coef[column] - value, design, column)
    state.coef[column] = value


@compiled()
def refresh_residual(design: Design, state: State) -> None:
    set_multiple(state.residual, 1.0, design.response, len(state.residual))
    for column in range(len(state.coef)):
        add_column(state.residual, -state.coef[column], design, column)


@compiled()
def solve_upper(upper: FloatArray, vector: FloatArray, size: int) -> None:
    """Overwrite ``vector`` with R⁻¹ times it, for the leading ``size`` rows and columns."""
    for i in range(size - 1, -1, -1):
        known = dot(upper[i, i + 1 :], vector[i + 1 :], size - i - 1)
        vector[i] = (vector[i] - known) / upper[i, i]


@compiled()
def solve_lower(upper: FloatArray, vector: FloatArray) -> None:
    """Overwrite ``vector`` with R'⁻¹ times it."""
    for i in range(len(upper)):
        vector[i] /= upper[i, i]
        add_multiple(vector[i + 1 :], -vector[i], upper[i, i + 1 :], len(upper) - i - 1)


@compiled()
def absorb_rows(upper: FloatArray, rows: FloatArray) -> None:
    """Rotate ``rows`` into R, so that R'R gains their squares."""
    for i in range(len(upper)):
        for row in range(len(rows)):
            kept, spent = upper[i, i:], rows[row, i:]
            if spent[0] ** 2 > 0:
                length = np.sqrt(kept[0] ** 2 + spent[0] ** 2)
                cosine, sine = kept[0] / length, spent[0] / length
                for k in range(len(kept)):
                    kept[k], spent[k] = (
                        cosine * kept[k] + sine * spent[k],
                        cosine * spent[k] - sine * kept[k],
                    )
