"""From a reading of y back to x."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import EPSILON, BoolArray, FloatArray, IntArray
from priorfit.conjugate.roots import solve
from priorfit.curves.axis import Kind, as_kind, format_coordinates, format_resolved
from priorfit.curves.bases import Basis

GRID_POINTS = 2_049
# Outside the range the grid goes on, ever more coarsely, to this many times the range.
REACH = 1_000.0

Function = Callable[[FloatArray], FloatArray]


class Solution(NamedTuple):
    """An x at which the curve meets the reading, and the interval around it."""

    x: Any
    low: Any
    high: Any
    extrapolated: bool


class Range(NamedTuple):
    """The values of x that were searched."""

    low: float
    high: float
    finest: float  # how long it would be, were it spaced throughout as where it is most crowded

    def span_at(self, x: Any) -> Any:
        """The length beside which a change in x is large or small: in log x, that of x itself."""
        return np.minimum(np.maximum(np.abs(x), self.finest), self.high - self.low)

    def holds(self, x: FloatArray, ends: tuple[float, float] | None = None) -> BoolArray:
        """Whether x is in this range, or between ``ends``. Rounding loses no solution at an end."""
        (low, high), slack = ends or self[:2], 1e-9 * self.span_at(x)
        return (x >= low - slack) & (x <= high + slack)


@dataclass(frozen=True, eq=False, repr=False)
class Inversion:
    """Where the curve meets one reading. It prints as a sentence.

    ``solutions`` lists every such place. ``x`` and ``interval`` give the only one, and raise an
    error that explains itself where there is none or there are several.
    """

    reading: float
    _found: list[Solution]
    _level: float
    _searched: Range
    _reached: tuple[float, float]
    _variable: str
    _kind: Kind

    @property
    def solutions(self) -> list[Solution]:
        if self._kind == "number":
            return list(self._found)
        return [
            Solution._make([*as_kind(found[:3], self._kind), found.extrapolated])
            for found in self._found
        ]

    @property
    def x(self) -> Any:
        return self._only().x

    @property
    def interval(self) -> tuple[Any, Any]:
        only = self._only()
        return only.low, only.high

    def _only(self) -> Solution:
        if len(self._found) != 1:
            advice = (
                "Choose one from .solutions or with" if self._found else "To look further, pass"
            )
            raise InputError(f"{self!r} {advice} within=(low, high).")
        return self.solutions[0]

    def __repr__(self) -> str:
        subject, count = f"A reading of {self.reading:.15g}", len(self._found)
        if count == 0 and self._reached[0] <= self.reading <= self._reached[1]:
            return f"{subject} fits no single {self._variable}: the curve is level there."
        if count == 0:
            low, high = self._texts(self._searched[:2])
            miss = min(abs(y - self.reading) for y in self._reached)
            resolution = min(miss, (self._reached[1] - self._reached[0]) / 1000)
            least, most = (format_resolved(y, resolution) for y in self._reached)
            return (
                f"{subject} has no solution: for {self._variable} from {low} to {high} the curve "
                f"stays between {least} and {most}."
            )
        places = "; ".join(map(self._describe, self._found[:6])) + "; ..." * (count > 6)
        verb = "gives" if count == 1 else f"has {count} solutions:"
        return f"{subject} {verb} {self._variable} = {places}."

    def _describe(self, found: Solution) -> str:
        sides = np.array([found.x - found.low, found.high - found.x])
        x, low, high = self._texts(found[:3], sides[sides < np.inf].sum() or np.nan)
        remarks = [] if np.isnan(found.low) else [f"{100 * self._level:.10g}%: {low} to {high}"]
        remarks += ["extrapolated"] * found.extrapolated
        return f"{x} ({', '.join(remarks)})" if remarks else x

    def _texts(self, values: Any, width: float = np.nan) -> list[str]:
        spans = self._searched.span_at(np.nan_to_num(values))
        resolutions = spans / 1000
        if width < self._searched.high - self._searched.low:
            resolutions = np.clip(width / 50, spans * 1e-9, spans / 50)
        pairs = zip(values, resolutions.tolist(), strict=True)
        return [format_coordinates([value], self._kind, fine)[0] for value, fine in pairs]


def search_grid(basis: Basis, low: float, high: float, points: FloatArray) -> FloatArray:
    """A fine grid over a range, with the points there, and an ever coarser one outside."""
    outward = (high - low) * np.geomspace(1e-3, REACH, 200)
    inner = basis.grid(low, high, GRID_POINTS), points.clip(low, high)
    # In log x, even the first step outward may cross many decades.
    near = basis.grid(low - outward[0], low, 100), basis.grid(high, high + outward[0], 100)
    return np.unique(np.concatenate([low - outward, *near, *inner, high + outward]))


def turning_points(grid: FloatArray, heights: FloatArray) -> FloatArray:
    """The vertex of the parabola at each peak and trough, where two solutions may share a cell."""
    rises, gaps = np.diff(heights), np.diff(grid)
    at = np.flatnonzero(np.sign(rises[:-1]) * np.sign(rises[1:]) < 0)
    before, after = rises[at] * (gaps[at + 1] / gaps[at]), rises[at + 1]
    return grid[at] + (gaps[at] + before / (before - after) * (gaps[at] + gaps[at + 1])) / 2


class Inverter:
    """Solves a curve for x on a fine grid, and then to the last digit between grid points.

    An interval is the stretch of x, around a solution, over which the band holds the reading. It
    therefore covers the true x as often as the band covers a new reading.
    """

    def __init__(
        self,
        curve: Function,
        band: Callable[[FloatArray], tuple[FloatArray, FloatArray]] | None,
        searched: Range,
        grid: FloatArray,
    ) -> None:
        self.curve, self.band, self.grid, self.heights = curve, band, grid, curve(grid)
        self.searched = searched
        self.edges = None if band is None else band(grid)
        heights = self.heights[(grid >= searched[0]) & (grid <= searched[1])]
        if not heights.size:
            raise InputError("The basis has no values anywhere within that range.")
        self.reached = float(heights.min()), float(heights.max())

    def solutions(self, readings: FloatArray) -> list[FloatArray]:
        """For each reading, a row of x, low and high for each crossing that may count."""
        cells = [np.flatnonzero(np.diff(self.heights > reading)) for reading in readings]
        owner = np.repeat(np.arange(len(cells)), [len(each) for each in cells])
        cell = np.concatenate([np.empty(0, int), *cells])
        rising = np.where(self.heights[cell + 1] > self.heights[cell], 1.0, -1.0)

        def excess(x: FloatArray, rising: FloatArray, wanted: FloatArray) -> FloatArray:
            return rising * (self.curve(x) - wanted)

        x = self._solve(excess, self.grid[cell], self.grid[cell + 1], rising, readings[owner])
        # Intervals are the slow part, and a crossing outside counts only if there is none inside.
        inside = self.searched.holds(x)
        kept = inside | (np.bincount(owner, inside)[owner] == 0)
        x, owner, cell = x[kept], owner[kept], cell[kept]
        twice = np.tile(x, 2), np.tile(readings[owner], 2), np.tile(cell, 2)
        low, high = self._bounds(*twice, np.repeat([-1, 1], len(x))).reshape(2, -1)
        return np.split(np.column_stack([x, low, high]), np.searchsorted(owner, range(len(cells))))[
            1:
        ]

    def _bounds(
        self, x: FloatArray, wanted: FloatArray, cell: IntArray, side: IntArray
    ) -> FloatArray:
        """The first place on its side of each solution where the band lets go of the reading."""
        band, edges = self.band, self.edges
        if band is None or edges is None:
            return np.full(len(x), np.nan)
        far = np.full(len(x), -1)
        for at, (start, step) in enumerate(zip(cell + (side > 0), side, strict=True)):
            lost = (edges[0][start::step] > wanted[at]) | (edges[1][start::step] < wanted[at])
            far[at] = start + step * lost.argmax() if lost.any() else -1
        outer = np.where(far < 0, x, self.grid[far])
        last_held = self.grid[np.clip(far - side, 0, len(self.grid) - 1)]
        inner = np.where(far < 0, x, side * np.maximum(side * x, side * last_held))

        def excess(x: FloatArray, wanted: FloatArray, side: IntArray) -> FloatArray:
            low, high = band(x)
            return np.maximum(low - wanted, wanted - high) * side

        found = self._solve(
            excess, np.minimum(inner, outer), np.maximum(inner, outer), wanted, side
        )
        return np.where(far < 0, side * np.inf, found)

    def _solve(self, *problem: Any) -> FloatArray:
        return solve(*problem, tolerance=4 * EPSILON * max(map(abs, self.reached)))


def select(
    rows: FloatArray, searched: Range, data: tuple[float, float], *, strict: bool
) -> list[Solution]:
    """The solutions in the range searched or, failing that, those whose intervals reach into it."""
    x, low, high = rows.T
    kept = searched.holds(x)
    if not (kept.any() or strict):
        reaching = (high >= searched[0]) & (low <= searched[1])
        distance = np.where(reaching, np.abs(x - np.clip(x, *searched[:2])), np.inf)
        kept = reaching & (distance == distance.min(initial=np.inf))
    outside = ~searched.holds(x, data)
    return list(map(Solution, *(each[kept].tolist() for each in (x, low, high, outside))))
