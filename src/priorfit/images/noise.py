"""The noise, read from the picture's 8 x 8 blocks that are quietest, or most like noise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from priorfit._base.types import BoolArray, FloatArray
from priorfit.images.counts import Counts
from priorfit.images.evidence import choose_priors, spectrum_of
from priorfit.images.picture import Picture, Planes
from priorfit.images.result import overall

MOST_BLOCKS = 6000
PIECE_SIDE, MOST_PIECES = 32, 400
QUIET_SHARES = (0.03, 0.1, 0.3, 1.0)
SHADES = 12  # ranges of brightness in which the noise is measured apart
LEAST_RISE, MOST_MISFIT = 1.7, 0.2  # of the variance over the shades, for a line to be believed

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


class Clip(NamedTuple):
    """A value at which noise was cut off, and the noise there, signed toward the other values."""

    end: float
    inward_sd: float


class _Blocks:
    """The blocks of planes, shaped (plane, piece, row, column), whose pixels are ``scale`` of the
    picture's across. Their sums are divided by ``scale``, so that white noise keeps its level."""

    def __init__(self, planes: Planes, scale: int = 1) -> None:
        for _ in range(scale // 2):
            planes = _halve(planes)
        self.step = int(np.clip(math.ceil(scale * (planes[0].size / MOST_BLOCKS) ** 0.5), 2, 8))
        self.overlap = max(1.0, (5 / self.step) ** 2)  # so many tell as much as one apart
        self.values = self.cut(planes)
        waves = _TRANSFORM @ self.values
        self.means = waves[:, 0] / (8 * scale)
        self.energies = _BAND_MEANS @ np.square(waves, out=waves)  # (plane, band, block)
        self.variances = (_BAND_SIZES / 63).astype(np.float32) @ self.energies
        self.ranges = np.ptp(self.values[0], axis=0)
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


@dataclass(frozen=True, eq=False)
class Sample:
    """A small picture, or pieces from all over a large one, safe from its owner's changes."""

    picture: Picture
    colors: NDArray[Any]  # (piece, row, column, colour)

    @classmethod
    def of(cls, picture: Picture) -> "Sample":
        (height, width), colors = picture.shape, picture.colors[..., : len(picture.axes)]
        if height * width <= MOST_PIECES * PIECE_SIDE**2:
            return cls(picture, colors[None].copy())
        shape = min(PIECE_SIDE, height), min(PIECE_SIDE, width), colors.shape[2]
        step = math.ceil(math.sqrt(height * width / MOST_PIECES))
        grid = sliding_window_view(colors, shape)[::step, ::step]
        return cls(picture, np.array(grid).reshape(-1, *shape))

    @cached_property
    def planes(self) -> Planes:
        return self.picture.to_planes(self.colors)

    def noise_sd(self, given: float | None = None) -> FloatArray:
        """The root mean square noise of each plane, in the planes' units, unless it is given."""
        return self._noise[0] if given is None else np.full(len(self.picture.axes), given)

    def counts(self) -> Counts | None:
        """How the noise follows the light, if it clearly does."""
        return self._noise[1]

    @cached_property
    def _noise(self) -> tuple[FloatArray, Counts | None]:
        noise = self.quiet_sd
        if min(self.picture.shape) < 8 or not noise.any():
            return noise, None
        if uneven := self._follow_light(self._blocks, noise):
            return uneven
        # JPEG, scaling and cameras smear noise. It is then still white at a half or a quarter size.
        suspect = self._blocks.coarse_sd() > 1.6 * noise
        for scale in (2, 4) if suspect.any() else ():
            if min(self.colors.shape[1:3]) >= 8 * scale and self.planes[0].size >= 1024 * scale**2:
                blocks = _Blocks(self.planes, scale)
                found = blocks.typical_sd(blocks.ranges > 0, 3)
                # Texture is stronger at coarser frequencies, or else is all that the picture holds.
                smeared = found > np.maximum(blocks.coarse_sd() / 1.8, 1.25 * noise)
                smeared &= suspect & (found < self.planes[0].std() / 2.5)
                noise = np.where(smeared, found, noise)
                if smeared[0] and (uneven := self._follow_light(blocks, noise)):
                    return uneven
        return noise, None

    @cached_property
    def _blocks(self) -> _Blocks:
        return _Blocks(self.planes)

    @cached_property
    def quiet_sd(self) -> FloatArray:
        """Each plane's noise where the picture is quietest, and at the finest frequencies."""
        if min(self.picture.shape) < 8:  # there is no whole block
            return np.array([prior.noise_sd for prior in choose_priors(spectrum_of(self.picture))])
        blocks = self._blocks
        flat = blocks.has_flat_part()
        if flat.any():  # a few photons in the dark leave flat parts too
            flat &= ~(blocks.white & (blocks.ranges <= 4 * self._level_step))
        if np.count_nonzero(blocks.ranges[flat]) >= np.count_nonzero(~flat):
            return np.zeros(len(self.planes))  # a clean drawing: most edges border on a flat part
        noise = blocks.quiet_sd(~flat)
        if not (ends := [clip.end for clip in self.clips(noise)]):
            return noise
        # Clipping hides noise: use the blocks with the least of it, and allow for what they have.
        clipped = blocks.cut(np.moveaxis(np.isin(self.colors, ends), 3, 0)).mean(axis=1)
        shares, kept = clipped.mean(axis=0), _variance_kept(clipped).mean(axis=0)
        usable = ~flat & (shares <= max(np.quantile(shares[~flat], 0.5), 1 / 16))
        if np.median(shares[usable]) <= 1 / 16:
            return blocks.quiet_sd(usable, kept)
        # Clipped noise that is quiet at one frequency is so at all, which biases the quietest.
        return blocks.typical_sd(~flat, 1.25, kept)

    def _follow_light(self, blocks: _Blocks, least: FloatArray) -> tuple[FloatArray, Counts] | None:
        """The noise, if a sloping line through the shades' variances fits them."""
        picture = self.picture
        weights = picture.axes[0, : len(picture.axes)] ** 2
        brightness = (picture.to_colors(blocks.means) @ weights - picture.low) / picture.scale
        usable = np.ones(len(brightness), bool)
        for clip in self.clips(least):
            distance = np.abs(brightness - (clip.end - picture.low) / picture.scale)
            usable &= distance > 2 * np.sqrt(blocks.variances[0])
        light, variance, trust = blocks.shades(brightness, usable).T
        # Stars and fine print look white too, but shift a block's mean by less than its spread.
        if len(light) < 2 or np.ptp(light) ** 2 < variance.max():
            return None
        blurred = variance + variance.max() / 20  # the darkest shades must not fix the line alone
        slope, start = np.polyfit(light, variance, 1, w=np.sqrt(trust) / blurred)
        fitted = start + slope * light
        misfit = np.sqrt(np.average(((variance - fitted) / blurred) ** 2, weights=trust))
        if misfit > MOST_MISFIT or fitted.max() < LEAST_RISE * fitted.min():
            return None
        variances = blocks.variances[:, blocks.white & usable]
        ratios = np.median(variances / variances[0], axis=1)
        typical = np.maximum(start + slope * brightness, 0).mean()
        counts = Counts(picture.low - picture.scale * start / slope, picture.scale * slope)
        noise = np.sqrt(typical * ratios)
        return np.maximum(noise, least * noise[0] / max(least[0], noise[0])), counts

    @cached_property
    def _level_step(self) -> float:
        steps = np.diff(np.unique(self.colors).astype(np.float64)) / self.picture.scale
        # A few far-apart levels are a drawing's colours, and no sign of rounding.
        return float(min(steps.min(initial=1), 1 / 16))

    def rounding_sd(self) -> float:
        """The error, in the planes' units, of rounding to the levels that the picture uses."""
        return self._level_step / math.sqrt(12)

    def clips(self, noise: FloatArray, counts: Counts | None = None) -> list[Clip]:
        """The least and the greatest value, if the planes' ``noise`` piles up on them.

        Counts of photons pile up on zero too, but there the next level is as close as the noise.
        """

        def piles_up(clip: Clip) -> bool:
            count = np.count_nonzero(self.colors == clip.end)
            if count < max(8, 1e-3 * self.colors.size):
                return False
            gaps = np.abs(self.colors[self.colors != clip.end] - np.float64(clip.end))
            gap = gaps.min(initial=np.inf)
            return bool(2.5 * gap < abs(clip.inward_sd) and count > 3 * np.sum(gaps == gap))

        def noise_at(end: float) -> float:
            return counts.noise_sd(end) if counts else self.picture.scale * overall(noise)

        ends = (self.picture.low, 1), (self.picture.high, -1)
        return list(filter(piles_up, (Clip(end, way * noise_at(end)) for end, way in ends)))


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
    return Sample.of(picture).noise_sd() if given is None else np.full(len(picture.axes), given)


def undo_clipping(means: FloatArray, clips: list[Clip]) -> FloatArray:
    """The values whose noisy copies, once clipped, have these ``means``."""
    distance = np.linspace(0, 5, 101)
    lift = _clipped_moments(distance)[0] - distance
    restored = means.copy()
    for end, inward in clips:
        restored -= inward * np.interp((means - end) / inward, distance + lift, lift, right=0)
    for end, inward in clips:
        (np.maximum if inward > 0 else np.minimum)(restored, end, out=restored)
    return restored
