"""The columns under the Gaussian prior, in the units in which that prior is the same for all."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

from scipy import sparse

from priorfit._base.threads import blocks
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
        chosen = slice(None) if len(self.positions) == len(self.reach) else self.positions
        return self.project(dense(self.design[:, chosen]) * self.reach[chosen])

    @cached_property
    def gram(self) -> FloatArray:
        """The smaller of ``Z.T @ Z`` and ``Z @ Z.T``."""
        if not self.is_wide:
            return self.matrix.T @ self.matrix
        if sparse.issparse(self.design):
            scaled = self.design @ sparse.diags_array(self.reach)
            kernel = dense(scaled @ scaled.T)
        else:
            kernel = reduce(iadd, (block @ block.T for block in self.scaled_blocks()))
        return self.project(self.project(kernel).T)

    def scaled_blocks(self) -> Iterator[Matrix]:
        """The design times ``reach``, some columns at a time."""
        n_rows, n_columns = self.design.shape
        design = self.design.tocsc() if sparse.issparse(self.design) else self.design
        for span in blocks(slice(0, n_columns), max(4 * n_rows, 2048)):
            yield design[:, span] * self.reach[span]

    def from_dual(self, dual: FloatArray) -> FloatArray:
        """``Z.T @ dual``, for a ``dual`` of which the free columns explain nothing."""
        product = (dual.T @ self.design).T
        product *= self.reach[:, None]
        return product if len(self.positions) == len(product) else product[self.positions]
