"""The noise level, read from the finest detail of the picture's quietest 8 x 8 blocks."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from priorfit._base.types import BoolArray, FloatArray
from priorfit.images.evidence import priors_of
from priorfit.images.picture import Picture, Planes

MOST_BLOCKS = 6000
QUIET_SHARES = (0.03, 0.1, 0.3, 1.0)

_COSINES = np.cos(np.pi / 8 * np.outer(np.arange(8), np.arange(8) + 0.5)) / 2
_COSINES[0] /= math.sqrt(2)
_TRANSFORM = np.kron(_COSINES, _COSINES).T.astype(np.float32)
_FREQUENCY = np.add.outer(np.arange(8), np.arange(8)).ravel()
# Coarse, middle and fine frequencies. White noise is independent between them, so choosing
# blocks by the first does not bias the others.
_BANDS = np.stack(
    [(low <= _FREQUENCY) & (high > _FREQUENCY) for low, high in ((1, 7), (7, 10), (10, 15))]
)
_BAND_SIZES = _BANDS.sum(axis=1)
_BAND_MEANS = (_BANDS.T / _BAND_SIZES).astype(np.float32)


def _has_flat_part(blocks: NDArray[Any]) -> BoolArray:
    """Whether 3 x 3 pixels in a block are equal, as they are in drawings and where light clips."""
    grid = np.ascontiguousarray(np.moveaxis(blocks, 0, -1))
    across = (grid[:, :-2] == grid[:, 1:-1]) & (grid[:, 2:] == grid[:, 1:-1])
    down = (grid[:-2, 1:-1] == grid[1:-1, 1:-1]) & (grid[2:, 1:-1] == grid[1:-1, 1:-1])
    return (across[:-2] & across[1:-1] & across[2:] & down).any(axis=(0, 1))


def _quiet_variance(energies: Planes, overlap: float) -> float:
    """The least of several upper estimates, from rows of mean energy in each band."""
    ranked = energies[np.argsort(energies[:, 0]), 1:].astype(np.float64)
    counts = np.maximum(len(ranked) * np.array(QUIET_SHARES), min(len(ranked), 8)).astype(int)
    middle, fine = (np.cumsum(ranked, axis=0)[counts - 1] / counts[:, None]).T
    errors = np.sqrt(2 * overlap / np.outer([_BAND_SIZES[1:].sum(), _BAND_SIZES[2]], counts))
    estimates = np.stack([np.average([middle, fine], axis=0, weights=_BAND_SIZES[1:]), fine])
    best = np.unravel_index(np.argmin(estimates * (1 + 2.5 * errors)), estimates.shape)
    # In texture even the quietest blocks hold detail. How fine detail grows with middling detail
    # over the blocks tells how much of it to take off.
    share = best[1]
    if middle[2] > 1.25 * middle[0] and middle[share] > fine[share] * (1 + 2 * errors[1, share]):
        ratio = np.clip((fine[2] - fine[0]) / (middle[2] - middle[0]), 0, 0.5)
        return float(max(fine[share] - ratio * middle[share], fine[share] / 8) / (1 - ratio))
    return float(estimates[best])


@dataclass(frozen=True, eq=False)
class Blocks:
    """Blocks from all over a picture, which stay as they are if its owner changes it."""

    picture: Picture
    grid: NDArray[Any]
    overlap: float  # how many overlapping blocks tell as much as one apart

    @classmethod
    def of(cls, picture: Picture) -> "Blocks":
        height, width = picture.shape
        step = max(2, math.ceil(math.sqrt(height * width / MOST_BLOCKS)))
        shape = min(8, height), min(8, width), picture.colors.shape[2]
        # Of the picture and its blocks, the smaller is copied.
        colors = picture.colors.copy() if step < 8 else picture.colors
        grid = sliding_window_view(colors, shape)[::step, ::step, 0]
        return cls(picture, grid if step < 8 else grid.copy(), max(1.0, (5 / step) ** 2))

    @cached_property
    def values(self) -> NDArray[Any]:
        """Shaped (block, row, column, colour)."""
        return self.grid.reshape(-1, *self.grid.shape[2:])

    def noise_sd(self) -> FloatArray:
        """The noise of each plane, in the planes' units."""
        if min(self.picture.shape) < 8:  # there is no whole block
            return np.array([prior.noise_sd for prior in priors_of(self.picture, None)])
        planes = self.picture.to_planes(self.values)
        flat = _has_flat_part(planes[0])
        if np.count_nonzero(np.ptp(planes[0, flat], axis=(1, 2))) >= np.count_nonzero(~flat):
            return np.zeros(len(planes))  # a clean drawing: most of its edges border on a flat part
        energies = np.square(planes.reshape(len(planes), -1, 64) @ _TRANSFORM) @ _BAND_MEANS

        def measure(usable: BoolArray, kept: FloatArray | float = 1.0) -> FloatArray:
            return np.sqrt([_quiet_variance(one[usable], self.overlap) for one in energies / kept])

        noise = measure(~flat)
        ends = self.clipped_ends(self.picture.scale * float(noise.mean()))
        if np.isinf(ends).all():
            return noise
        # Clipping hides noise: use the blocks with the least of it, and allow for what they have.
        clipped = ((self.values == ends[0]) | (self.values == ends[1])).mean(axis=(1, 2))
        shares = clipped.mean(axis=1)
        usable = ~flat & (shares <= max(np.quantile(shares[~flat], 0.5), 1 / 16))
        return measure(usable, _variance_kept(clipped).mean(axis=1, keepdims=True))

    def rounding_sd(self) -> float:
        """The error, in the planes' units, of rounding to the levels that the picture uses."""
        steps = np.diff(np.unique(self.values).astype(np.float64)) / self.picture.scale
        # A few far-apart levels are a drawing's colours, and no sign of rounding.
        return float(min(steps.min(initial=1), 1 / 16)) / math.sqrt(12)

    def clipped_ends(self, noise_sd: float) -> tuple[float, float]:
        """The least and greatest value, where noise piles up on them, or else infinity.

        Counts of photons pile up on zero too, but there the next level is as close as the noise.
        """

        def piles_up(end: float) -> bool:
            count = np.count_nonzero(self.values == end)
            if count < max(8, 1e-3 * self.values.size):
                return False
            gaps = np.abs(self.values[self.values != end] - np.float64(end))
            gap = gaps.min(initial=np.inf)
            return bool(gap < noise_sd / 2.5 and count > 3 * np.count_nonzero(gaps == gap))

        low, high = self.picture.low, self.picture.high
        return low if piles_up(low) else -math.inf, high if piles_up(high) else math.inf


def _clipped_moments(distance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mean and variance of max(``distance`` + unit noise, 0)."""
    density, inside = np.exp(-(distance**2) / 2) / math.sqrt(2 * math.pi), ndtr(distance)
    mean = density + distance * inside
    return mean, inside + distance * mean - mean**2


def _variance_kept(clipped: FloatArray) -> FloatArray:
    """The share of its variance that noise keeps when this share of it is clipped."""
    return _clipped_moments(-ndtri(np.clip(clipped, 1e-6, 0.6)))[1]


def noise_of(picture: Picture, given: float | None) -> FloatArray:
    """The noise of each plane: as given, in the planes' units, or else measured."""
    return Blocks.of(picture).noise_sd() if given is None else np.full(len(picture.axes), given)


def undo_clipping(means: FloatArray, ends: tuple[float, float], noise_sd: float) -> FloatArray:
    """The values whose noisy copies, clipped to ``ends``, have these ``means``."""
    distance = np.linspace(0, 5, 101)
    lift = _clipped_moments(distance)[0] - distance
    restored = means.copy()
    for end, inward in zip(ends, (noise_sd, -noise_sd), strict=True):
        if math.isfinite(end):
            restored -= inward * np.interp((means - end) / inward, distance + lift, lift, right=0)
    return np.clip(restored, *ends, out=restored)
