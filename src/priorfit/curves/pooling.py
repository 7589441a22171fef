"""Replacing very many points by a few thousand, in one pass that all candidate bases share.

Between two neighbouring edges, the points give way to the nodes and weights of their own Gauss
quadrature, and y to its least-squares polynomial at those nodes. For functions that are
polynomials of degree below ``NODES`` there, every sum of products is unchanged. Cubic splines with
knots at the edges are such functions, and the other bases are so very nearly.
"""

from itertools import pairwise

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.curves.points import Points, PooledPoints

NODES = 6
# Where a panel has fewer distinct x than nodes, the spare nodes get only rounding as their share.
LEAST_SHARE = 1e-18


def pool(points: Points, edges: FloatArray) -> PooledPoints:
    """Stand-ins for ``points``, which are sorted by x."""
    starts = np.unique([0, *np.searchsorted(points.x, edges), len(points.x)])
    panels = [_pool_panel(points.take(slice(*ends))) for ends in pairwise(starts)]
    x, y, counts, weights, members, scatter = np.hstack(panels)
    row_sd, log_row_sd = None, 0.0
    if points.row_sd is not None:
        row_sd = np.sqrt(counts / weights)
        log_row_sd = np.sum(np.log(points.row_sd) * (1 if points.counts is None else points.counts))
    return PooledPoints(
        x, y, counts, row_sd, members=members, scatter=scatter, log_row_sd=float(log_row_sd)
    )


def _pool_panel(points: Points) -> FloatArray:
    """The rows x, y, count, weight, members and scatter of one panel's stand-ins."""
    x, y, weights, size = points.x, points.y, points.weights, len(points.x)
    counts = np.ones(size) if points.counts is None else points.counts
    if size <= NODES:
        return np.array([x, y, counts, weights, np.ones(size), np.zeros(size)])
    half = (x[-1] - x[0]) / 2
    position, roots, level = (x - x[0]) / (half or 1.0) - 1, np.sqrt(weights), y[size // 2]
    powers = np.polynomial.polynomial.polyvander(position, NODES - 1) * roots[:, None]
    orthonormal, upper = np.linalg.qr(powers)
    # Golub and Welsch: the nodes are the eigenvalues of x as an operator on the polynomials.
    nodes, turn = np.linalg.eigh(orthonormal.T * position @ orthonormal)
    kept = turn[0] ** 2 > LEAST_SHARE
    nodes, turn = nodes[kept], turn[:, kept]
    heights = (y - level) * roots
    along = heights @ orthonormal @ turn
    heights -= orthonormal @ (turn @ along)
    totals = counts.sum(), weights.sum(), size, heights @ heights
    places = np.minimum(x[0] + half * np.maximum(nodes + 1, 0), x[-1])
    return np.vstack(
        [places, level + along / (upper[0, 0] * turn[0]), np.outer(totals, turn[0] ** 2)]
    )
