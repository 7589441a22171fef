"""Adaptive Gauss-Legendre quadrature on panels, with running integrals from either end."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.polynomial import legendre

from priorfit._base.errors import ConvergenceWarning
from priorfit._base.types import BoolArray, FloatArray, IntArray
from priorfit.conjugate.arrays import Values
from priorfit.conjugate.parts import patched
from priorfit.conjugate.roots import solve

ORDER = 24
NODES, WEIGHTS = legendre.leggauss(ORDER)
# Values at the nodes, times this, are the Legendre coefficients of the polynomial through them.
TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(NODES, ORDER - 1)).T
_FROM_LEFT = TO_COEFFICIENTS @ legendre.legval(NODES, legendre.legint(np.eye(ORDER), lbnd=-1))
_FROM_RIGHT = _FROM_LEFT[::-1, ::-1].copy()
_AT_ENDS = TO_COEFFICIENTS @ legendre.legvander([-1, 1], ORDER - 1).T
_BARYCENTRIC = (-1) ** np.arange(ORDER) * np.sqrt((1 - NODES**2) * WEIGHTS)
_LAST_COEFFICIENTS = TO_COEFFICIENTS[:, -2:].copy()

# A panel is split while its last coefficients exceed this share of what it adds to. The error of
# the integral itself is far smaller.
TOLERANCE = 1e-10
# Shares below this, or a density this many powers of e below its peak, are taken as zero.
NEGLIGIBLE, DEPTH = 1e-300, 750.0
MOST_PANELS = 50_000
_UNRESOLVED = f"An integral is not resolved by {MOST_PANELS:,} panels, and may be wrong."

Function: TypeAlias = Callable[[FloatArray], FloatArray]
# Takes the edges and the samples, and says which panels to split.
Judge: TypeAlias = Callable[[FloatArray, FloatArray], BoolArray]


def nodes_between(starts: Values, stops: Values) -> FloatArray:
    """The nodes of each panel, along a new last axis."""
    starts = np.asarray(starts)[..., None]
    return starts + (np.asarray(stops)[..., None] - starts) * ((1 + NODES) / 2)


def sample(log_function: Function, starts: Values, stops: Values) -> FloatArray:
    """The function at each panel's nodes, times half its width: ``@ WEIGHTS`` gives the integrals.

    Joining the two as logarithms keeps the mass of a wide panel whose density would underflow.
    """
    log_halves = np.log(np.abs(stops - starts) / 2)[..., None]
    logs = log_function(nodes_between(starts, stops)) + log_halves
    return np.exp(logs, out=logs)


def roughness(samples: FloatArray) -> FloatArray:
    """How far the samples in each panel are from a polynomial: a bound on the integral's error."""
    last = np.abs(samples @ _LAST_COEFFICIENTS)
    return last[..., 0] + last[..., 1]


def flaws(edges: FloatArray, samples: FloatArray) -> FloatArray:
    """``roughness``, and the error from a jump that hides between a panel's nodes and its edge."""
    rough, widths = roughness(samples), np.diff(edges)
    starts, stops = (samples @ _AT_ENDS).T / widths
    doubt = 30 * rough / widths
    jumps = np.maximum(np.abs(stops[:-1] - starts[1:]) - doubt[:-1] - doubt[1:], 0.0)
    return rough + (1 + NODES[0]) * widths * (np.append(jumps, 0.0) + np.append(0.0, jumps))


def running_totals(samples: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The integrals to the left and to the right of each edge."""
    masses = samples @ WEIGHTS
    left, right = np.zeros((2, *masses.shape[:-1], masses.shape[-1] + 1))
    np.cumsum(masses, axis=-1, out=left[..., 1:])
    np.cumsum(masses[..., ::-1], axis=-1, out=right[..., -2::-1])
    return left, right


def log_cumulative(samples: FloatArray, left: FloatArray, right: FloatArray) -> FloatArray:
    """The logarithm of a density's distribution function at the nodes, exact near 0 and near 1."""
    below = left[..., :-1, None] + samples @ _FROM_LEFT
    above = right[..., 1:, None] + samples @ _FROM_RIGHT
    return np.where(below < above, np.log(np.maximum(below, 1e-320)), np.log1p(-above.clip(0, 1)))


def refine(
    log_function: Function, edges: FloatArray, judge: Judge
) -> tuple[FloatArray, FloatArray]:
    """Halve panels until the ``judge`` is content, and return the edges and the samples.

    The function may add leading axes, for several integrands on the same panels.
    """
    samples = sample(log_function, edges[:-1], edges[1:])
    noisy = np.zeros(edges.size - 1, dtype=bool)
    while True:
        middles = edges[:-1] / 2 + edges[1:] / 2
        chosen = judge(edges, samples) & ~noisy & (middles > edges[:-1]) & (middles < edges[1:])
        if not chosen.any():
            return edges, samples
        if edges.size > MOST_PANELS:
            warnings.warn(_UNRESOLVED, ConvergenceWarning, stacklevel=2)
            return edges, samples
        split = np.flatnonzero(chosen)
        ends = np.stack([edges[split], middles[split], edges[split + 1]])
        halves = sample(log_function, ends[:-1], ends[1:])
        noisy[split] = _is_noise(samples[..., split, :], halves) if samples.ndim == 2 else False
        samples, noisy = np.repeat(samples, 1 + chosen, axis=-2), np.repeat(noisy, 1 + chosen)
        samples[..., split + np.arange(split.size) + np.array([[0], [1]]), :] = halves
        edges = np.insert(edges, split + 1, middles[split])


def _is_noise(whole: FloatArray, parts: FloatArray) -> BoolArray:
    """Whether splitting left a slight roughness in all the parts alike, as rounding errors do."""
    before, after = (roughness(samples) / (samples @ WEIGHTS) for samples in (whole, parts))
    return (before < 1e-4) & (after.min(axis=0) > before / 30)


def integrate(log_function: Function, edges: FloatArray) -> float:
    """The integral of a positive function, to a relative accuracy."""

    def judge(edges: FloatArray, samples: FloatArray) -> BoolArray:
        return flaws(edges, samples) > TOLERANCE / 10 * max((samples @ WEIGHTS).sum(), NEGLIGIBLE)

    return float((refine(log_function, edges, judge)[1] @ WEIGHTS).sum())


def integrate_each(
    log_function: Callable[[IntArray, FloatArray], FloatArray], edges: FloatArray
) -> FloatArray:
    """An integral for each row of ``edges``, of a function that rises or falls between each two.

    ``log_function`` takes rows of points, after the number of the integral of each row.
    """
    count = len(edges)
    logs, log_widths = log_function(np.arange(count), edges), np.log(np.diff(edges))
    least, most = (
        each(logs[:, :-1], logs[:, 1:]) + log_widths for each in (np.minimum, np.maximum)
    )
    owners, panels = np.nonzero(most > least.max(axis=1, keepdims=True) - 45)
    starts, stops, totals = edges[owners, panels], edges[owners, panels + 1], np.zeros(count)
    samples = sample(partial(log_function, owners), starts, stops)
    noisy = np.zeros(owners.size, dtype=bool)
    while True:
        masses = samples @ WEIGHTS
        allowed = (
            TOLERANCE / 10 * np.maximum(totals + np.bincount(owners, masses, count), NEGLIGIBLE)
        )
        split = (roughness(samples) > allowed[owners]) & ~noisy
        split &= stops - starts > 64 * np.spacing(abs(starts))
        totals += np.bincount(owners, np.where(split, 0.0, masses), count)
        if not split.any():
            return totals
        if owners.size > MOST_PANELS + 200 * count:
            warnings.warn(_UNRESOLVED, ConvergenceWarning, stacklevel=2)
            return totals + np.bincount(owners, masses * split, count)
        # Quarters close in on an infinite density in half as many rounds as halves would.
        cuts = starts[split] + (stops - starts)[split] * np.arange(5)[:, None] / 4
        cuts[-1] = stops[split]
        starts, stops, owners = cuts[:-1].ravel(), cuts[1:].ravel(), np.tile(owners[split], 4)
        whole, samples = samples[split], sample(partial(log_function, owners), starts, stops)
        noisy = np.tile(_is_noise(whole, samples.reshape(4, -1, ORDER)), 4)


class Tabulated:
    """A density with its running integrals, which keep their relative accuracy in both tails."""

    def __init__(self, log_density: Function, edges: FloatArray) -> None:
        def judge(edges: FloatArray, samples: FloatArray) -> BoolArray:
            left, right = running_totals(samples)
            tail = np.maximum(np.minimum(left[1:], right[:-1]), NEGLIGIBLE)
            return flaws(edges, samples) > TOLERANCE / 10 * tail

        self.log_density = log_density
        self.edges, samples = refine(log_density, edges, judge)
        self.left, self.right = running_totals(samples)
        self.total = float(self.left[-1])
        self._partial = samples @ _FROM_LEFT, samples @ _FROM_RIGHT
        self._doubt = flaws(self.edges, samples) / ORDER + 1e-15 * (samples @ WEIGHTS)

    def tail(self, points: FloatArray, upper: bool) -> FloatArray:
        """The share of the whole that lies above or below each point."""
        edges = self.edges
        points = np.minimum(np.maximum(points, edges[0]), edges[-1])
        panel = np.searchsorted(edges[1:-1], points, side="right")
        edge, totals = (panel + 1, self.right) if upper else (panel, self.left)
        place = 2 * (points - edges[panel]) / (edges[panel + 1] - edges[panel]) - 1
        pulls = _BARYCENTRIC / (place[..., None] - NODES)
        mass = totals[edge] + np.vecdot(pulls, self._partial[upper][panel]) / pulls.sum(axis=-1)

        def by_quadrature(edge: IntArray, points: FloatArray) -> FloatArray:
            return totals[edge] + sample(self.log_density, edges[edge], points) @ WEIGHTS

        # Interpolation fails a point whose tail is far smaller than the rest of its panel.
        mass = patched(mass, ~(1e-13 * mass >= self._doubt[panel]), by_quadrature, edge, points)
        whole = points == edges[0 if upper else -1]
        return np.where(whole, 1.0, np.minimum(mass / self.total, 1.0))

    def point(self, mass: FloatArray, upper: bool) -> FloatArray:
        """The inverse of ``tail``."""
        sign, totals = (-1, self.right) if upper else (1, self.left)
        panel = np.searchsorted(sign * totals[1:-1], sign * mass * self.total)

        def excess(points: FloatArray, mass: FloatArray) -> FloatArray:
            return sign * np.log(self.tail(points, upper) / mass)

        return solve(excess, self.edges[panel], self.edges[panel + 1], mass, tolerance=1e-13)


def subdivide(edges: FloatArray, parts: int) -> FloatArray:
    inner = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(parts) / parts)
    return np.append(inner, edges[-1])
