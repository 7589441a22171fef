"""Replacing very many points by a few thousand, in one pass that all candidate bases share.

Between two neighbouring edges, the points give way to the nodes and weights of their own Gauss
quadrature, and y to its least-squares polynomial at those nodes. For functions that are
polynomials of degree below ``NODES`` there, every sum of products is unchanged. Cubic splines with
knots at the edges are such functions, and the other bases are so very nearly.
"""

import numpy as np

from priorfit._base.threads import parallel_map
from priorfit._base.types import FloatArray, IntArray
from priorfit.curves.points import Points, PooledPoints

NODES = 6
# Where a panel has fewer distinct x than nodes, the spare nodes get only rounding as their share.
LEAST_SHARE = 1e-18
# Panels are worked on side by side, in batches of about this many points.
BATCH_POINTS = 20_000


def pool(points: Points, edges: FloatArray) -> PooledPoints:
    """Stand-ins for ``points``, which are sorted by x."""
    cuts = np.unique([0, *np.searchsorted(points.x, edges), len(points.x)])
    order = np.argsort(np.diff(cuts))
    starts, sizes = cuts[:-1][order], np.diff(cuts)[order]
    # Panels of like size share a batch, as each is padded to the longest.
    batches = np.cumsum(sizes) // BATCH_POINTS + np.frexp(sizes / (NODES + 1))[1]
    splits = np.flatnonzero(np.diff(batches)) + 1
    tasks = zip(np.split(starts, splits), np.split(sizes, splits), strict=True)
    table = np.hstack(parallel_map(lambda task: _pool_panels(points, *task), tasks))
    x, y, counts, weights, members, scatter = table[:, np.argsort(table[0], kind="stable")]
    row_sd, log_row_sd = None, 0.0
    if points.row_sd is not None:
        row_sd = np.sqrt(counts / weights)
        log_row_sd = np.sum(np.log(points.row_sd) * (1 if points.counts is None else points.counts))
    return PooledPoints(
        x, y, counts, row_sd, members=members, scatter=scatter, log_row_sd=float(log_row_sd)
    )


def _pool_panels(points: Points, starts: IntArray, sizes: IntArray) -> FloatArray:
    """The rows x, y, count, weight, members and scatter of these panels' stand-ins."""
    steps = np.arange(sizes.max())
    panels = points.take(starts[:, None] + np.minimum(steps, sizes[:, None] - 1))
    x, y, is_real = panels.x, panels.y, steps < sizes[:, None]
    counts = is_real * (1.0 if panels.counts is None else panels.counts)
    weights = counts if panels.row_sd is None else counts / panels.row_sd**2
    if steps.size <= NODES:
        return np.array([x, y, counts, weights, is_real, 0 * x])[:, is_real]
    first, last, level = x[:, :1], x[:, -1:], y[:, steps.size // 4, None]
    half, roots = (last - first) / 2, np.sqrt(weights)
    position = (x - first) / np.where(half > 0, half, 1.0) - 1
    powers = np.polynomial.polynomial.polyvander(position, NODES - 1) * roots[..., None]
    orthonormal, upper = np.linalg.qr(powers)
    # Golub and Welsch: the nodes are the eigenvalues of x as an operator on the polynomials.
    nodes, turn = np.linalg.eigh(orthonormal.mT * position[:, None] @ orthonormal)
    kept = (shares := turn[:, 0] ** 2) > LEAST_SHARE
    heights = (y - level) * roots
    along = np.vecmat(np.vecmat(heights, orthonormal), turn) * kept
    heights -= np.matvec(orthonormal, np.matvec(turn, along))
    totals = counts.sum(axis=1), weights.sum(axis=1), sizes, np.vecdot(heights, heights)
    places = np.minimum(first + half * np.maximum(nodes + 1, 0), last)
    values = level + along / (upper[:, 0, :1] * np.where(kept, turn[:, 0], 1.0))
    return np.array([places, values, *(total[:, None] * shares for total in totals)])[:, kept]
