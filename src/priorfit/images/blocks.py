"""What a picture's 8 x 8 blocks show of its noise, by frequency and by brightness."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from priorfit._base.types import BoolArray, FloatArray
from priorfit.images.picture import Planes

MOST_BLOCKS = 6000
QUIET_SHARES = (0.03, 0.1, 0.3, 1.0)
SHADES = 12  # ranges of brightness in which the noise is measured apart

_COSINES = np.cos(np.pi / 8 * np.outer(np.arange(8), np.arange(8) + 0.5)) / 2
_COSINES[0] /= math.sqrt(2)
_TRANSFORM = np.kron(_COSINES, _COSINES).astype(np.float32)
_FREQUENCY = np.add.outer(np.arange(8), np.arange(8)).ravel()
# Coarse, middle and fine frequencies. White noise is independent between them, so choosing
# blocks by the first does not bias the others.
_BANDS = np.stack(
    [(low <= _FREQUENCY) & (high > _FREQUENCY) for low, high in ((1, 7), (7, 10), (10, 15))]
)
_BAND_SIZES = _BANDS.sum(axis=1)
_BAND_MEANS = (_BANDS / _BAND_SIZES[:, None]).astype(np.float32)


class Blocks:
    """The blocks of planes, shaped (plane, piece, row, column), at full size or, with a ``scale``
    of 2, at half. Pixels' sums are divided by ``scale``, so that white noise keeps its level."""

    def __init__(self, planes: Planes, scale: int = 1) -> None:
        if scale == 2:
            planes = _halve(planes)
        self.step = int(np.clip(math.ceil(scale * (planes[0].size / MOST_BLOCKS) ** 0.5), 2, 8))
        self.overlap = max(1.0, (5 / self.step) ** 2)  # so many tell as much as one apart
        self.values = self.cut(planes)
        waves = _TRANSFORM @ self.values
        self.means = waves[:, 0] / (8 * scale)
        self.energies = _BAND_MEANS @ np.square(waves, out=waves)  # (plane, band, block)
        self.variances = (_BAND_SIZES / 63).astype(np.float32) @ self.energies
        self.ranges = np.ptp(self.values[0], axis=0)
        # A block looks white if its coarse frequencies hold about their share of its variance.
        coarse, variance = self.energies[0, 0], self.variances[0]
        self.white = (self.ranges > 0) & (coarse > 0.65 * variance) & (coarse < 1.25 * variance)

    def cut(self, layers: NDArray[Any]) -> NDArray[Any]:
        """Shaped (layer, pixel, block)."""
        grid = sliding_window_view(layers, (8, 8), (2, 3))[:, :, :: self.step, :: self.step]
        return np.moveaxis(grid, (4, 5), (1, 2)).reshape(len(layers), 64, -1)

    def has_flat_part(self) -> BoolArray:
        """Whether 3 x 3 pixels are equal, as they are in drawings and where light clips."""
        grid = self.values[0].reshape(8, 8, -1)
        across = (grid[:, :-2] == grid[:, 1:-1]) & (grid[:, 2:] == grid[:, 1:-1])
        down = (grid[:-2, 1:-1] == grid[1:-1, 1:-1]) & (grid[2:, 1:-1] == grid[1:-1, 1:-1])
        return (across[:-2] & across[1:-1] & across[2:] & down).any(axis=(0, 1))

    def quiet_sd(self, usable: BoolArray, kept: FloatArray | float = 1.0) -> FloatArray:
        """Each plane's noise, from blocks that have ``kept`` this share of its variance."""
        energies = (self.energies / kept)[..., usable]
        return np.sqrt([_quiet_variance(plane.T, self.overlap) for plane in energies])

    def typical_sd(
        self, usable: BoolArray, most: float, kept: FloatArray | float = 1.0
    ) -> FloatArray:
        """The same from the blocks that look white, if many do, up to ``most`` times as much."""
        quiet, white = self.quiet_sd(usable, kept), self.white & usable
        if np.count_nonzero(white) < max(8 * self.overlap, np.count_nonzero(usable) / 16):
            return quiet
        typical = np.sqrt(np.median((self.variances / kept)[:, white], axis=1))
        return np.minimum(typical, most * quiet)

    def share_below(self, noise_variance: FloatArray | float, usable: BoolArray) -> float:
        """The share of the blocks that are too quiet to hold this noise, weighted by its level."""
        weights = np.maximum(noise_variance, 0) * (usable & (self.ranges > 0))
        return float(weights @ (self.variances[0] < noise_variance / 4) / weights.sum())

    def coarse_sd(self) -> FloatArray:
        """Of each plane's coarse frequencies, where they are quietest."""
        return np.sqrt(np.quantile(self.energies[:, 0], QUIET_SHARES[0], axis=1))

    def shades(self, brightness: FloatArray, usable: BoolArray) -> FloatArray:
        """Rows of the brightness, the variance and the weight of each shade that shows noise."""
        white, rows = self.white & usable, []
        if white.any():
            darkest, lightest = np.quantile(brightness[white], [0.005, 0.995])
            shades = np.digitize(brightness, np.linspace(darkest, lightest, SHADES + 1)[1:-1])
            for shade in range(SHADES):
                chosen = np.flatnonzero(white & (shades == shade))
                if chosen.size >= max(4 * self.overlap, np.count_nonzero(shades == shade) / 6):
                    parts = np.sort([brightness[chosen], self.variances[0, chosen]])
                    rows.append((*parts[:, chosen.size // 2], min(chosen.size / self.overlap, 30)))
        return np.reshape(rows, (-1, 3))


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


def _halve(planes: Planes) -> Planes:
    rows, columns = (side // 2 * 2 for side in planes.shape[2:])
    pairs = planes[:, :, 0:rows:2] + planes[:, :, 1:rows:2]
    return (pairs[..., 0:columns:2] + pairs[..., 1:columns:2]) / 2
