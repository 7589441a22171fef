"""The columns under the Gaussian prior, in the units in which that prior is the same for all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from scipy import sparse

from priorfit._base.threads import blocks, parallel_map, split_evenly, thread_count
from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.row_blocks import dense


@dataclass(frozen=True, eq=False)
class ShrunkColumns:
    """``Z``: the design's shrunk columns times ``reach``, less what the free columns explain.

    For wide data ``Z`` is as large as X, so it is used through products and not stored.
    """

    design: Matrix  # all columns
    positions: IntArray
    reach: FloatArray  # for every column; zero outside `positions`
    free_basis: FloatArray
    squares: FloatArray  # of Z's columns, before the free columns' part is taken out
    rounding: FloatArray
    is_wide: bool

    def project(self, matrix: FloatArray) -> FloatArray:
        """``matrix`` less what the free columns explain of it."""
        if not self.free_basis.size:
            return matrix
        return matrix - self.free_basis @ (self.free_basis.T @ matrix)

    @cached_property
    def matrix(self) -> FloatArray:
        return self.project(dense(self.design[:, self.positions]) * self.reach[self.positions])

    @cached_property
    def gram(self) -> FloatArray:
        """The smaller of ``Z.T @ Z`` and ``Z @ Z.T``."""
        if not self.is_wide:
            return self.matrix.T @ self.matrix
        if sparse.issparse(self.design):
            scaled = self.design @ sparse.diags_array(self.reach)
            kernel = dense(scaled @ scaled.T)
        else:
            kernel = sum(self.map_parts(lambda part: sum(block @ block.T for block in part)))
        return self.project(self.project(kernel).T)

    def map_parts(self, function: Callable[[Iterator[Matrix]], FloatArray]) -> list[FloatArray]:
        """``function`` of each thread's share of the scaled columns, given a block at a time."""
        n_rows, n_columns = self.design.shape
        design = self.design.tocsc() if sparse.issparse(self.design) else self.design
        length = max(2 * n_rows, 2048)

        def of_part(part: slice) -> FloatArray:
            return function(design[:, span] * self.reach[span] for span in blocks(part, length))

        n_parts = min(thread_count(), 1 + n_columns // length)
        return parallel_map(of_part, split_evenly(n_columns, n_parts))

    def from_dual(self, dual: FloatArray) -> FloatArray:
        """``Z.T @ dual``, for a ``dual`` of which the free columns explain nothing."""
        product = (dual.T @ self.design).T
        product *= self.reach[:, None]
        return product if len(self.positions) == len(product) else product[self.positions]
