"""The sums of products of many sparse rows, which SciPy finds several times more slowly."""

from typing import TYPE_CHECKING

import numpy as np

from priorfit._base.kernels import kernel
from priorfit._base.types import FloatArray, IntArray

if TYPE_CHECKING:
    from priorfit.regression.row_blocks import RowBlocks


def sparse_products(blocks: "RowBlocks") -> FloatArray:
    """``B.T @ B`` for the blocks ``B``, read from X as it stands."""
    X, y, width = blocks.rows.X.tocsr(), np.array(blocks.rows.y, order="C"), blocks.width
    chosen = np.arange(blocks.size) if blocks.chosen is None else blocks.chosen
    weights = np.ones(len(y)) if blocks.weights is None else np.array(blocks.weights)

    def of_part(part: slice) -> FloatArray:
        products = np.zeros((width, width))
        _add_rows(X.indptr, X.indices, X.data, y, weights, blocks.origin, chosen[part], products)
        return products

    half = blocks.total_of_parts(of_part)
    with np.errstate(all="ignore"):  # the caller finds NaN and overflow
        products = half + half.T
    np.fill_diagonal(products, half.diagonal())
    return products


@kernel()
def _add_rows(
    starts: IntArray,
    columns: IntArray,
    data: FloatArray,
    y: FloatArray,
    weights: FloatArray,
    origin: FloatArray,
    chosen: IntArray,
    products: FloatArray,
) -> None:
    """Add each row's products of two entries to ``products``, on one side of the diagonal."""
    width, n_targets = len(products), y.shape[1]
    # Every row has the 1, y, and the few columns whose origin is not zero. Its own entries follow.
    shifted = np.flatnonzero(origin[: width - 1 - n_targets])
    places, values = np.zeros(width, np.uint32), np.ones(width)
    n_always = 1 + n_targets + len(shifted)
    places[1 : 1 + n_targets] = np.arange(width - n_targets, width)
    places[1 + n_targets : n_always] = 1 + shifted
    slots = np.zeros(width, np.uint32)
    for slot in range(n_always):
        slots[places[slot]] = slot
    for row in chosen:
        for slot in range(1, n_always):
            own = y[row, slot - 1] if slot <= n_targets else 0.0
            values[slot] = own - origin[places[slot] - 1]
        size = n_always
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            place = np.uint32(columns[at] + 1)
            if slots[place]:
                values[slots[place]] += data[at]
            else:
                places[size], values[size] = place, data[at]
                size += 1
        for first in range(size):
            weighted, line = weights[row] * values[first], products[places[first]]
            for second in range(first + 1):
                line[places[second]] += weighted * values[second]
