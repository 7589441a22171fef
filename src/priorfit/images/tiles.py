"""Cutting a picture into tiles that are restored apart, each with a margin of its neighbours."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from priorfit._base.threads import blocks, split_evenly
from priorfit._base.types import BoolArray

Window: TypeAlias = tuple[slice, slice]

SIDE = 1024
STRIP_PIXELS = 65_536


class Tile(NamedTuple):
    """A solver sees the ``window``, and its answer is kept for the ``core``."""

    core: Window
    window: Window

    @property
    def inside(self) -> Window:
        """The core's place within the window."""
        rows, columns = (
            slice(core.start - window.start, core.stop - window.start)
            for core, window in zip(self.core, self.window, strict=True)
        )
        return rows, columns


def whole(shape: tuple[int, ...]) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])


def strips(window: Window) -> list[Window]:
    """The window in runs of rows so short that NumPy's temporary arrays stay in the cache."""
    rows, columns = window
    height = max(1, STRIP_PIXELS // (columns.stop - columns.start))
    return [(part, columns) for part in blocks(rows, height)]


def _widen(window: Window, margin: int, bounds: Window) -> Window:
    rows, columns = (
        slice(max(span.start - margin, bound.start), min(span.stop + margin, bound.stop))
        for span, bound in zip(window, bounds, strict=True)
    )
    return rows, columns


def _cut(span: slice, side: int) -> list[slice]:
    length = span.stop - span.start
    parts = split_evenly(length, -(-length // side))
    return [slice(span.start + part.start, span.start + part.stop) for part in parts]


def cover(region: Window, margin: int, sides: float = 1) -> list[Tile]:
    """Tiles of at most ``sides`` times the usual side, or of three margins if that is more."""
    side = max(int(sides * SIDE), 3 * margin)
    cores = [(rows, columns) for rows in _cut(region[0], side) for columns in _cut(region[1], side)]
    return [Tile(core, _widen(core, margin, region)) for core in cores]


def sample(shape: tuple[int, int], side: int) -> list[Window]:
    """Windows of one shape to choose a prior on: up to 3 x 3 of about ``side``, spread evenly."""

    def spans(length: int) -> list[slice]:
        if length <= 3 * side:
            return [slice(0, length)]
        starts = (length * (2 * third + 1) // 6 - side // 2 for third in range(3))
        return [slice(start, start + side) for start in starts]

    return [(rows, columns) for rows in spans(shape[0]) for columns in spans(shape[1])]


def hole_width(missing: BoolArray) -> int:
    """The side of the largest aligned square, a power of 2, in which nothing is known."""
    width = 1
    while missing.size > 1:
        for _ in range(2):
            pairs = missing[::2].copy(order="K")
            pairs[: len(missing) // 2] &= missing[1::2]
            missing = pairs.T
        if not missing.any():
            break
        width *= 2
    return width


def _clusters(missing: BoolArray, region: Window, gap: int) -> Iterator[Window]:
    """Boxes around the missing pixels of ``region``, parted by at least ``gap`` known lines."""

    def runs(axis: int) -> list[slice]:
        lines = region[axis].start + np.flatnonzero(missing[region].any(axis=1 - axis))
        parts = np.split(lines, np.flatnonzero(np.diff(lines) > gap) + 1)
        return [slice(int(part[0]), int(part[-1]) + 1) for part in parts if part.size]

    row_runs, column_runs = runs(0), runs(1)
    if len(row_runs) > 1:
        parts = [(rows, region[1]) for rows in row_runs]
    elif len(column_runs) > 1:
        parts = [(region[0], columns) for columns in column_runs]
    else:
        yield from zip(row_runs, column_runs, strict=True)
        return
    for part in parts:
        yield from _clusters(missing, part, gap)


def around_holes(missing: BoolArray, context: int) -> list[Window]:
    """Separate windows that hold the missing pixels and ``context`` pixels around them."""
    bounds = whole(missing.shape)
    return [_widen(box, context, bounds) for box in _clusters(missing, bounds, 2 * context)]


def _cover_gaps(missing: BoolArray, region: Window, context: int, sides: float) -> list[Tile]:
    """Tiles whose margins are wide enough for a cut through a hole not to show."""

    def margin(window: Window) -> int:
        return context + 8 + 4 * hole_width(missing[window])

    if max(missing[region].shape) <= sides * SIDE:
        return [Tile(region, region)]
    generous = cover(region, margin(region), sides)
    return [Tile(core, _widen(core, margin(window), region)) for core, window in generous]


def cover_all(missing: BoolArray, context: int, sides: float = 1) -> list[Tile]:
    """Tiles for the whole of a picture that has gaps."""
    return _cover_gaps(missing, whole(missing.shape), context, sides)


def cover_holes(missing: BoolArray, context: int, sides: float = 1) -> list[Tile]:
    """Tiles for the missing pixels and ``context`` pixels around them, and for no others."""
    regions = around_holes(missing, context)
    tiles = [tile for region in regions for tile in _cover_gaps(missing, region, context, sides)]
    return [tile for tile in tiles if missing[tile.core].any()]
