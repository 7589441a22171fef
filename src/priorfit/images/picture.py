"""A checked picture, and the way between its pixels and the planes that the solvers work on.

Planes are shaped (channel, row, column). They hold the colours centred, scaled to about ±1 and
turned to their principal axes, so that no solver knows of units, alpha or correlated channels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from priorfit._base.checks import as_floats, require
from priorfit._base.errors import InputError
from priorfit._base.progress import track
from priorfit._base.threads import parallel_map, serial_blas, thread_count
from priorfit._base.types import BoolArray, FloatArray
from priorfit.images.counts import Counts
from priorfit.images.tiles import Tile, Window, sample, strips, whole

Planes: TypeAlias = NDArray[Any]
Places: TypeAlias = NDArray[np.int32]

MAX_PIXELS = 150_000_000
COLOR_SAMPLE = 16_384


def check_size(height: int, width: int, name: str) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{name} has {width:,} x {height:,} pixels, past the limit of {MAX_PIXELS:,}. "
            "Restore it in parts."
        )


def _as_pixels(image: ArrayLike) -> NDArray[Any]:
    """Real arrays keep their type: a float64 copy of a photograph is eight times its size."""
    plain = type(image) in (np.ndarray, np.memmap) and np.asarray(image).dtype.kind in "iuf"
    pixels = np.asarray(image) if plain else as_floats(image, "image")
    if pixels.ndim not in (2, 3) or pixels.size == 0 or np.atleast_3d(pixels).shape[2] > 4:
        raise InputError(
            f"image has shape {pixels.shape}, but must be (rows, columns) or (rows, columns, "
            "channels), not empty, with channels last: grey, grey and alpha, RGB or RGBA."
        )
    check_size(pixels.shape[0], pixels.shape[1], "image")
    return pixels


def _as_mask(missing: ArrayLike, shape: tuple[int, ...]) -> BoolArray:
    mask = np.asarray(missing)
    if mask.shape not in (shape[:2], shape):
        raise InputError(f"missing has shape {mask.shape}, but the picture has {shape[:2]} pixels.")
    if mask.dtype != bool:
        numbers = as_floats(mask, "missing")
        marked = numbers == np.nanmax(numbers, initial=1)
        require(marked | (numbers == 0), numbers, "missing", "True or False")
        mask = marked
    mask = np.array(mask.any(axis=2) if mask.ndim == 3 else mask, order="C")
    if mask.all():
        raise InputError("missing marks every pixel. It must be False where the picture is known.")
    return mask


def _value_range(pixels: NDArray[Any], missing: BoolArray | None) -> tuple[float, float]:
    """The least and greatest known colour value. All known values must be finite."""
    if pixels.dtype.kind == "f" and not (valid := np.isfinite(pixels)).all():
        if missing is None:
            require(valid, pixels, "image", "a finite number. Fill gaps with inpaint first")
        else:
            np.atleast_3d(valid)[...] |= missing[..., None]
            require(valid, pixels, "image", "a finite number, or be marked as missing")
    colors, ends = colors_of(pixels), []
    for rows in strips(whole(pixels.shape)):
        known = colors[rows]
        if missing is not None:
            known = known.reshape(-1, known.shape[2]).compress(~missing[rows].ravel(), axis=0)
        ends += [known.min(), known.max()] if known.size else []
    return float(min(ends)), float(max(ends))


def colors_of(pixels: NDArray[Any]) -> NDArray[Any]:
    """A view shaped (row, column, colour), without alpha."""
    layers = np.atleast_3d(pixels)
    return layers[..., : 3 if layers.shape[2] >= 3 else 1]


def _is_grey(colors: NDArray[Any], missing: BoolArray | None) -> bool:
    def is_grey(strip: Window) -> bool:
        red, green, blue = np.moveaxis(colors[strip], 2, 0)
        same = (red == green) & (red == blue)
        return bool((same if missing is None else same | missing[strip]).all())

    return all(map(is_grey, strips(whole(colors.shape))))


@dataclass(frozen=True, eq=False)
class Picture:
    """``colors = center + scale * planes @ axes``, and ``low`` and ``high`` bound the colours.

    With ``counts``, the colours' roots take their place in the equation.
    """

    pixels: NDArray[Any]
    missing: BoolArray | None
    low: float
    high: float
    center: FloatArray
    scale: float
    axes: FloatArray
    counts: Counts | None = None

    @classmethod
    def of(cls, image: ArrayLike, missing: ArrayLike | None = None) -> "Picture":
        pixels = _as_pixels(image)
        mask = None if missing is None else _as_mask(missing, pixels.shape)
        low, high = _value_range(pixels, mask)
        colors = colors_of(pixels)
        area, count = math.prod(colors.shape[:2]), colors.shape[2]
        places = np.arange(0, area, area // (COLOR_SAMPLE if count > 1 else 256) | 1)
        if mask is not None:
            places = np.r_[np.argmin(mask), places[~mask.ravel()[places]]]
        some = colors[np.divmod(places, colors.shape[1])].astype(np.float64)
        # The median keeps float32's digits for the bulk of a picture that has a few hot pixels.
        center = np.sort(some, axis=0)[len(some) // 2]
        scale = high / 2 - low / 2 or 1.0
        if count == 1 or _is_grey(colors, mask):
            axes = np.ones((1, count))  # grey saved as RGB has the same noise in all channels
        else:
            steps = np.diff(some / scale, axis=0)
            axes = np.linalg.eigh(steps.T @ steps)[1].T[::-1]
        return cls(pixels, mask, low, high, center, scale, axes)

    def in_roots(self, counts: Counts) -> "Picture":
        """The picture with planes in which noise of this kind is equal in light and shade."""
        scale = float(np.ptp(counts.to_roots(np.array([self.low, self.high])))) / 2
        return replace(self, center=counts.to_roots(self.center), scale=scale, counts=counts)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def colors(self) -> NDArray[Any]:
        return colors_of(self.pixels)

    def to_planes(self, colors: NDArray[Any], dtype: DTypeLike = np.float32) -> Planes:
        """Finite values that have colour as their last axis, with planes as their first."""
        colors = self.counts.to_roots(colors) if self.counts else colors
        centered = np.subtract(
            colors[..., : len(self.axes)], self.center[: len(self.axes)], dtype=np.float64
        )
        centered /= self.scale
        if len(self.axes) == 1:
            return np.ascontiguousarray(centered[None, ..., 0], dtype)
        turned = self.axes @ centered.reshape(-1, 3).T
        return turned.astype(dtype, copy=False).reshape(3, *colors.shape[:-1])

    def planes(self, window: Window, dtype: DTypeLike = np.float32) -> Planes:
        """The planes of a window, with zero at missing pixels."""
        colors = self.colors[window]
        planes = np.empty((len(self.axes), *colors.shape[:2]), dtype)
        for strip in strips(whole(colors.shape)):
            part = colors[strip]
            if self.missing is not None:
                part = np.where(self.missing[window][strip][..., None], self.center, part)
            planes[:, *strip] = self.to_planes(part, dtype)
        return planes

    def mosaic(self) -> tuple[Planes, BoolArray | None]:
        """The planes and the mask of a small picture, or of pieces of a large one side by side."""
        windows = sample(self.shape, 128)
        planes = np.concatenate([self.planes(window) for window in windows], axis=2)
        if self.missing is None:
            return planes, None
        return planes, np.hstack([self.missing[window] for window in windows])

    def to_colors(self, planes: Planes) -> FloatArray:
        layers = np.moveaxis(planes, 0, -1)
        if len(self.axes) == 1:
            colors = np.multiply(layers, self.scale, dtype=np.float64)
        else:
            colors = layers @ (self.scale * self.axes)
        colors += self.center[: len(self.axes)]
        return self.counts.from_roots(colors) if self.counts else colors

    def restore(
        self,
        label: str,
        tiles: Sequence[Tile],
        solve: Callable[[Window], Planes],
        finish: Callable[[FloatArray, Window], FloatArray] | None = None,
    ) -> FloatArray:
        """A float64 copy of the pixels, with each tile's core from ``solve`` of its window.
        ``finish`` adjusts the colours that are about to be written to some place."""
        image = self.pixels.astype(np.float64, order="C")

        def fill(tile: Tile) -> None:
            planes = solve(tile.window)
            for strip in strips(tile.core):
                colors = self.to_colors(planes[:, *Tile(strip, tile.window).inside])
                colors_of(image)[strip] = finish(colors, strip) if finish else colors
            advance(1)

        with track(label, len(tiles)) as advance, serial_blas():
            # Few tiles go one at a time, their solvers using the threads, which bounds the memory.
            if len(tiles) >= 4 * thread_count():
                parallel_map(fill, tiles)
            else:
                for tile in tiles:
                    fill(tile)
        return image

    def keep_known(self, colors: FloatArray, place: Window) -> FloatArray:
        """A ``finish`` that leaves the known pixels exact, and the others within their range."""
        assert self.missing is not None
        filled = np.clip(colors, self.low, self.high, out=colors)
        return np.where(self.missing[place][..., None], filled, self.colors[place])

    def sd_from(self, variance: Callable[[int], FloatArray]) -> FloatArray:
        """Each value's standard deviation, from the variance of each plane. Alpha has none."""
        sd = np.zeros(self.pixels.shape)
        for plane, axis in enumerate(self.axes):
            plane_variance = variance(plane)
            for color, share in enumerate(axis):
                colors_of(sd)[..., color] += share**2 * plane_variance
        np.sqrt(sd, out=sd)
        sd *= self.scale
        return sd
