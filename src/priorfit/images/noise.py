"""A picture's noise: its level in each plane, how it follows the light, and where it clips."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import ndtri

from priorfit._base.types import FloatArray
from priorfit.images.blocks import Blocks
from priorfit.images.clipping import Clip, variance_kept
from priorfit.images.counts import Counts
from priorfit.images.picture import Picture, Planes
from priorfit.images.result import overall

PIECE_SIDE, MOST_PIECES = 32, 400
FEWEST_BENDS = 16  # with fewer second differences, noise cannot be told from the picture
MEDIAN_BEND = math.sqrt(6) * ndtri(0.75)  # of unit noise
LEAST_RISE, MOST_MISFIT = 1.7, 0.2  # of the variance over the shades, for a line to be believed

# Noise is everywhere. A level that more than this share of the blocks fall short of is texture.
MOST_QUIET = 0.1
# Each colour counts its own photons. Variance with a smaller share in colour is texture.
LEAST_COLOR = 1 / 25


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
        # JPEG, scaling and cameras smear noise. It is then still white at half the size.
        suspect = self._blocks.coarse_sd() > 1.6 * noise
        if not suspect.any() or min(self.colors.shape[1:3]) < 16 or self.planes[0].size < 64**2:
            return noise, None
        halved = Blocks(self.planes, 2)
        found = self._smeared_sd(halved)
        smeared = suspect & (found > 1.25 * noise)
        noise = np.where(smeared, found, noise)
        return (smeared[0] and self._follow_light(halved, noise)) or (noise, None)

    def _smeared_sd(self, halved: Blocks) -> FloatArray:
        """Each plane's noise at half the size, or zero where it could as well be texture.

        Texture is absent from some blocks, or is stronger at coarser frequencies, or is all that
        the picture holds. Harming a clean picture is worse than leaving noise, so the tests are
        stricter unless many blocks look white.
        """
        if not (varying := halved.ranges > 0).any():
            return np.zeros(len(self.planes))
        found = halved.typical_sd(varying, 4)
        most_rise, least_contrast = (1.8, 2.5) if halved.white.mean() >= 1 / 8 else (1.25, 3)
        is_everywhere = found < 3 * np.minimum(halved.quiet_sd(varying), self._blocks.coarse_sd())
        is_white = halved.coarse_sd() < most_rise * found
        return found * (is_everywhere & is_white & (self.planes[0].std() > least_contrast * found))

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks(self.planes)

    @cached_property
    def quiet_sd(self) -> FloatArray:
        """Each plane's noise where the picture is quietest, and at the finest frequencies."""
        if min(self.picture.shape) < 8:  # there is no whole block
            bends = np.abs(np.diff(self.planes, 2, 2 + int(np.argmax(self.picture.shape))))
            if bends[0].size < FEWEST_BENDS:
                return np.zeros(len(bends))
            return np.median(bends, axis=(1, 2, 3)).astype(np.float64) / MEDIAN_BEND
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
        shares, kept = clipped.mean(axis=0), variance_kept(clipped).mean(axis=0)
        usable = ~flat & (shares <= max(np.quantile(shares[~flat], 0.5), 1 / 16))
        if np.median(shares[usable]) <= 1 / 16:
            return blocks.quiet_sd(usable, kept)
        # Clipped noise that is quiet at one frequency is so at all, which biases the quietest.
        return blocks.typical_sd(~flat, 1.25, kept)

    def _follow_light(self, blocks: Blocks, least: FloatArray) -> tuple[FloatArray, Counts] | None:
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
        loose = variance + variance.max() / 20  # the darkest shades must not fix the line alone
        slope, start = np.polyfit(light, variance, 1, w=np.sqrt(trust) / loose)
        fitted = start + slope * light
        misfit = np.sqrt(np.average(((variance - fitted) / loose) ** 2, weights=trust))
        if misfit > MOST_MISFIT or fitted.max() < LEAST_RISE * fitted.min():
            return None
        if blocks.share_below(start + slope * brightness, usable) > MOST_QUIET:
            return None
        variances = blocks.variances[:, blocks.white & usable]
        ratios = np.median(variances / variances[0], axis=1)
        if len(ratios) > 1 and ratios[1:].max() < LEAST_COLOR:
            return None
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


def noise_of(picture: Picture, given: float | None) -> FloatArray:
    """The noise of each plane: as given, in the planes' units, or else measured."""
    return Sample.of(picture).noise_sd() if given is None else np.full(len(picture.axes), given)
