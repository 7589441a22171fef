"""What the moves read and what they overwrite."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from priorfit._base.types import FloatArray, IntArray

# Vectors are padded with zeros to a multiple of this, which spares the loops their remainders.
LANES = 16
# Wide data are scaled for BLAS this many columns at a time, so that the copy stays in cache.
PANEL = 256
# Places in a state's scalars. A stride is the size of proposals for the scale's logarithm.
NOISE, SCALE, BLOCK_STRIDE, FLOW_STRIDE, LAST_MEMBERS = range(5)


class SparseColumns(NamedTuple):
    """Column ``j`` is its stored values less ``lean[j]`` times the intercept's unit vector.

    A vector among these rows is not centred either. It ends with its part along the intercept.
    """

    starts: NDArray[np.uintp]
    rows: NDArray[np.uint32]
    values: FloatArray
    lean: FloatArray


DENSE = SparseColumns(np.empty(0, np.uintp), np.empty(0, np.uint32), np.empty(0), np.empty(0))


class Design(NamedTuple):
    """A regression with no intercept and no free column, scaled so that one prior fits all."""

    columns: FloatArray  # of [X, y], one to a row, padded
    response: FloatArray  # the last of those, or y among the sparse rows
    squares: FloatArray  # of each column
    widths: FloatArray  # of each horseshoe prior, over the global scale: 1, except in a focus
    gram: FloatArray  # of [X, y] for tall data, whose columns form a triangle; empty if wide
    n_rows: int  # before padding
    dof: float
    floor: float  # added to every residual sum of squares, so that an exact fit stays proper
    sparse: SparseColumns = DENSE  # if not empty, the columns that the residual is made of


class Prior(NamedTuple):
    horseshoe: bool  # otherwise Laplace
    learned: bool  # whether the global scale is sampled
    scale: float  # the global scale if fixed, and otherwise the scale of its prior


class Schedule(NamedTuple):
    """How often the dearer moves join the cheap ones of every step. A period of 0 is never."""

    block_period: int
    block_proposals: int  # for the global scale, in each block draw
    collapse_period: int
    collapse_size: int  # the number of coefficients that the prior expects to be integrated out
    flow_proposals: int  # for the global scale, after each sweep
    focus_steps: int  # on a few columns, after each step on all of them


class State(NamedTuple):
    coef: FloatArray
    variances: FloatArray
    residual: FloatArray
    scalars: FloatArray
    order: IntArray  # in which a collapsed sweep visits the columns


class Scratch(NamedTuple):
    factors: FloatArray  # the current Cholesky factor and a proposed one
    crossed: FloatArray  # X D X', for wide data
    panel: FloatArray
    vector: FloatArray
    ratios: FloatArray
    sizes: NDArray[np.int32]  # Fortran takes its integers by address


class Collapsed(NamedTuple):
    """The Gaussian posterior of the members, the coefficients that are integrated out."""

    n_members: IntArray  # one number
    members: IntArray
    root: FloatArray  # root.T @ root is their covariance, over the noise's variance
    mean: FloatArray
    spread: FloatArray  # the diagonal of that covariance
    products: FloatArray  # of the visited column with each member
    slopes: FloatArray  # of the visited column, regressed on the members


class Focus(NamedTuple):
    """Room for the problem of a few columns."""

    widths: FloatArray  # a column is among them about once in this many times
    chosen: IntArray
    design: Design
    state: State


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def aligned_zeros(*shape: int) -> FloatArray:
    """Zeros on cache lines of their own, which load faster and which no other thread writes to."""
    size = math.prod(shape)
    spare = np.zeros(size + 2 * LANES)
    start = -spare.ctypes.data // 8 % LANES
    return spare[start : start + size].reshape(shape)


def aligned_copy(values: ArrayLike) -> FloatArray:
    copy = aligned_zeros(*np.shape(values))
    copy[:] = values
    return copy


def new_scratch(design: Design) -> Scratch:
    wide_side = 0 if design.gram.size else design.n_rows
    return Scratch(
        factors=aligned_zeros(2, design.n_rows, design.n_rows),
        crossed=aligned_zeros(wide_side, wide_side),
        panel=aligned_zeros(PANEL if wide_side else LANES, design.n_rows),
        vector=aligned_zeros(len(design.response)),
        ratios=aligned_zeros(len(design.columns)),
        sizes=np.zeros(3, np.int32),
    )


def new_focus(design: Design, state: State, widths: FloatArray) -> Focus:
    size = len(widths) + 1
    squares, own_widths, coef, variances = aligned_zeros(4, size)
    chosen, order = np.zeros((2, size), np.intp)
    columns = aligned_zeros(size, len(design.response))  # most of it is never touched
    return Focus(
        widths,
        chosen,
        design._replace(columns=columns, squares=squares, widths=own_widths, gram=np.empty((0, 0))),
        state._replace(coef=coef, variances=variances, order=order),
    )


def new_collapsed(capacity: int) -> Collapsed:
    size = padded(capacity)
    vectors = aligned_zeros(4, size)
    return Collapsed(
        np.zeros(1, np.intp), np.zeros(size, np.intp), aligned_zeros(size, size), *vectors
    )
