"""Ridge's equations on sparse rows, solved by conjugate gradients with a proof of their accuracy.

``Z`` is the weighted X in the prior's units. It stays sparse, so products with it are centred
instead. Tall data solve ``(Z'Z + alpha I) w = Z'y``, and wide data the smaller
``(ZZ' + alpha I) a = y``, with ``w = Z'a``.
"""

import math
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorfit._base.threads import parallel_map, part_count, split_evenly
from priorfit._base.types import EPSILON, FloatArray, Matrix
from priorfit.regression.gaussian.models import RidgeModel
from priorfit.regression.model import Columns
from priorfit.regression.row_blocks import RowBlocks, check_squares, column_squares
from priorfit.regression.row_summary import beyond_rounding
from priorfit.regression.rows import Rows

# The bound aimed for on the coefficients' error, relative to their length.
AIMED_ERROR = 1e-9
# A product with fewer non-zeros than this is over before a thread could take its share.
PART_CELLS = 100_000
MOST_PARTS = 4


def _by_length(Z: Matrix) -> list[Matrix]:
    """The rows in parts. Runs of one length spare the processor guessing where each row ends."""
    # Bytes sort in one pass, and wrap around only for rows so long that no guess matters.
    order = np.argsort(np.diff(Z.indptr).astype(np.uint8), kind="stable")
    count = _part_count(Z)
    return parallel_map(lambda first: Z[order[first::count]], range(count))


def _part_count(Z: Matrix) -> int:
    # Each part's product is as long as the shorter side, so it must hold far more than that.
    return part_count(min(Z.nnz // max(PART_CELLS, 4 * min(Z.shape)), MOST_PARTS))


class Estimate(NamedTuple):
    coef: FloatArray
    intercept: float
    error: float  # bounds the coefficients' relative error; NaN if the steps left float64


class SparseSystem:
    @np.errstate(all="ignore")
    def __init__(self, model: RidgeModel, rows: Rows, columns: Columns) -> None:
        size, n_rows, centred = columns.size, len(rows.y), model.fit_intercept
        blocks = RowBlocks(rows, origin=None if centred else np.zeros(size + rows.y.shape[1]))
        roots = np.ones(n_rows) if blocks.weights is None else np.sqrt(blocks.weights)
        weight = roots @ roots
        X, self.targets = blocks.sparse_parts(slice(0, n_rows))
        sums, squares = roots @ X, column_squares(X)
        check_squares(squares, sums, rows)
        check_squares(column_squares(self.targets), roots @ self.targets, rows)
        means = sums * (centred / weight)
        self.center = blocks.origin[:size] + means
        sd = np.sqrt(np.maximum(squares / weight - means**2, 0.0))
        self.reach = model.reach(beyond_rounding(sd, self.center), columns)
        self.target_center = blocks.origin[size:] + roots @ self.targets * (centred / weight)
        self.constant = roots * (centred / math.sqrt(weight))  # the intercept's unit column
        self.is_wide = n_rows < size
        Z = sparse.csr_array((X.data * self.reach.take(X.indices), X.indices, X.indptr), X.shape)
        self.transposed, self.along_constant = Z.T, means * self.reach * math.sqrt(weight)
        if self.is_wide:
            spans = split_evenly(size, _part_count(Z))
            parts = [Z[:, span].T for span in spans] if len(spans) > 1 else [Z.T]
        else:
            parts = _by_length(Z)
        # Standardised columns are of one length, but they make some rows long, which slows the
        # wide steps unless it is divided out.
        is_uneven = self.is_wide and model.standardize
        self.diagonal = Z.power(2) @ np.ones(size) if is_uneven else 1.0
        self.parts = [(part, part.T) for part in parts]

    def _centre(self, by_row: FloatArray) -> FloatArray:
        return by_row - self.constant * (self.constant @ by_row)

    def _times_gram(self, vector: FloatArray) -> FloatArray:
        product = reduce(iadd, parallel_map(lambda part: part[1] @ (part[0] @ vector), self.parts))
        if self.is_wide:
            return self._centre(product)
        return product - self.along_constant * (self.along_constant @ vector)

    @np.errstate(all="ignore")
    def solve(self, alpha: float, target: int, most_steps: int) -> Estimate:
        y = self._centre(self.targets[:, target])
        length = float(np.linalg.norm(y))
        shrunk, error = np.zeros(len(self.reach)), 0.0
        if length:
            wanted = y / length if self.is_wide else self.transposed @ (y / length)
            found = self._iterate(wanted, alpha, most_steps)
            image = self._times_gram(found)
            error = self._error(found, image, wanted - image - alpha * found, alpha)
            shrunk = self.transposed @ found if self.is_wide else found
        coef = shrunk * self.reach * length
        return Estimate(coef, float(self.target_center[target] - self.center @ coef), error)

    def _error(
        self, found: FloatArray, image: FloatArray, residual: FloatArray, alpha: float
    ) -> float:
        """With singular values s, ``w`` errs by the residual times 1, or s, over ``s² + alpha``."""
        squares = alpha * (4 * (found @ image) if self.is_wide else alpha * (found @ found))
        return float(np.sqrt(residual @ residual / squares)) if residual.any() else 0.0

    def _iterate(self, wanted: FloatArray, alpha: float, most_steps: int) -> FloatArray:
        found, image, direction = (np.zeros_like(wanted) for _ in range(3))
        residual, earlier, rounding = wanted, 1.0, EPSILON**2 * (wanted @ wanted)
        for _ in range(most_steps):
            is_proved = self._error(found, image, residual, alpha) <= AIMED_ERROR
            if is_proved or not residual @ residual > rounding:
                break
            scaled = self._centre(residual / (self.diagonal + alpha)) if self.is_wide else residual
            squares = float(residual @ scaled)
            direction, earlier = scaled + squares / earlier * direction, squares
            pushed = self._times_gram(direction)
            pull = pushed + alpha * direction
            step = squares / (direction @ pull)
            found += step * direction
            image += step * pushed
            residual = residual - step * pull
        return found
