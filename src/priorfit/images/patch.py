"""The three jobs under the patch prior, which is learnt from the picture's own similar patches.

The constants were chosen on the pictures that the benchmark lists as used for tuning.
"""

import numpy as np

from priorfit._base.types import BoolArray, FloatArray
from priorfit.images import plate, smooth
from priorfit.images.blur import Canvas, Splitting, tiles_for
from priorfit.images.clipping import undo_clipping
from priorfit.images.evidence import SmoothPrior
from priorfit.images.groups import SMALLEST_SIDE, find_groups, shrink_groups
from priorfit.images.noise import Sample, noise_of
from priorfit.images.picture import Picture, Planes
from priorfit.images.result import Restoration, Settings, overall
from priorfit.images.sliding import shrink_cosines
from priorfit.images.tiles import Window, cover, cover_all, cover_holes, whole
from priorfit.images.tones import cluster_tones

MARGIN = 48
LEAST_LEVEL = 1e-12  # keeps squares of values, in units of the level, within float32
# For each pass over groups: how much of what was removed goes back into the pilot, and the noise
# variance assumed. Giving some back recovers texture that the last pass took for noise.
DENOISE_PASSES = (0.15, 1.4), (0.0, 1.0)
# Matching on a wholly clean pilot favours patches that share its errors.
GUIDE_SHARE = 0.35
SCALES = 3
COARSE_SHARE = 0.8
DEBLUR_LEVELS = np.geomspace(7, 0.55, 9)
FIRST_GROUP_STEP = 4  # groups are no better than cosines while the level is high
DEBLUR_FREEDOM = 1.85  # the deconvolution's prior sd over the level that is then removed
INPAINT_LEVELS = np.geomspace(0.35, 0.08, 16)
TENSION = 0.1  # a plate without any overshoots in wide holes


def _units(levels: FloatArray) -> Planes:
    return np.maximum(levels, LEAST_LEVEL).astype(np.float32)[:, None, None]


def _toward(start: Planes, end: Planes, share: float) -> Planes:
    return start + share * (end - start) if share else start


def _halve(planes: Planes) -> Planes:
    """Half the size, with twice the values, so that white noise keeps its level."""
    even = np.pad(planes, [(0, 0), *((0, side % 2) for side in planes.shape[1:])], "edge")
    pairs = even[:, ::2] + even[:, 1::2]
    return (pairs[:, :, ::2] + pairs[:, :, 1::2]) / 2


def _denoise_planes(noisy: Planes, quick: bool, scales: int = SCALES) -> Planes:
    """Remove noise of standard deviation 1."""
    estimate = shrink_cosines(noisy)
    if quick or min(noisy.shape[1:]) < SMALLEST_SIDE:
        estimate = shrink_cosines(noisy, estimate)
    else:
        for phase, (share, variance) in enumerate(DENOISE_PASSES):
            groups = find_groups(_toward(estimate[0], noisy[0], GUIDE_SHARE), 4 * phase)
            estimate = shrink_groups(noisy, _toward(estimate, noisy, share), groups, variance)
    if scales > 1 and min(noisy.shape[1:]) >= 2 * SMALLEST_SIDE:
        # Blotches wider than a patch pass for picture, but not at half the size.
        changes = _denoise_planes(_halve(noisy), quick, scales - 1) - _halve(estimate)
        for plane, change in zip(estimate, changes, strict=True):
            plate.add_refined(COARSE_SHARE / 2 * (change - plate.laplacian(change) / 8), plane)
    return estimate


def denoise(picture: Picture, settings: Settings) -> Restoration:
    sample = Sample.of(picture)
    noise = sample.noise_sd(settings.noise_sd)
    levels = noise if settings.strength is None else sample.noise_sd(settings.strength)
    counts = sample.counts() if settings.noise_sd is None and settings.strength is None else None
    even = picture.in_roots(counts) if counts else picture
    units = _units(noise / noise[0] / even.scale if counts else levels)
    clips = sample.clips(noise, counts)

    def solve(window: Window) -> Planes:
        return cluster_tones(_denoise_planes(even.planes(window) / units, settings.quick)) * units

    image = even.restore(
        "Denoising",
        cover(whole(picture.shape), MARGIN) if levels.any() else [],
        solve,
        (lambda colors, _: undo_clipping(colors, clips)) if clips else None,
    )
    return Restoration(picture, image, noise, overall(levels))


def _doubt(canvas: Canvas, prior: SmoothPrior) -> float:
    """The scale of the smooth solution's errors: the geometric mean of its posterior standard
    deviation and of the noise that it lets through."""
    variances = 1 / (canvas.gains + prior.precision(canvas.eigenvalues))
    return prior.noise_sd * float(variances.mean() * (canvas.gains * variances**2).mean()) ** 0.25


def _deblur_planes(canvas: Canvas, data: Planes, priors: list[SmoothPrior]) -> Planes:
    """Half-quadratic splitting: denoise at a falling level, and each time deconvolve again under
    a prior centred on the denoised picture."""
    sharp = previous = smooth.deconvolve(canvas, data, priors)
    splitting = Splitting(canvas, data)
    doubts = np.array([_doubt(canvas, prior) for prior in priors])
    noise = np.array([prior.noise_sd for prior in priors])
    for step, level in enumerate(DEBLUR_LEVELS):
        units = _units(level * doubts)
        noisy = sharp / units
        estimate = shrink_cosines(noisy)
        if step == FIRST_GROUP_STEP:
            groups = find_groups(_toward(estimate[0], noisy[0], 0.5))
        if step >= FIRST_GROUP_STEP:
            estimate = shrink_groups(noisy, _toward(estimate, noisy, 0.2), groups, 1.3)
        estimate *= units
        if step + 1 < len(DEBLUR_LEVELS):
            center = _toward(estimate, previous, -0.6 if step else 0)  # momentum
            precisions = (noise / (DEBLUR_FREEDOM * DEBLUR_LEVELS[step + 1] * doubts)) ** 2
            sharp, previous = splitting.mean(center, precisions.tolist()), estimate
    return estimate


def deblur(picture: Picture, psf: FloatArray, settings: Settings) -> Restoration:
    assumed = settings._replace(noise_sd=settings.strength or settings.noise_sd, strength=None)
    priors = smooth.blur_priors(picture, psf, assumed)

    def solve(window: Window) -> Planes:
        planes = picture.planes(window)
        canvas = Canvas(planes.shape[1:], psf)
        return _deblur_planes(canvas, canvas.extend(planes), priors)[canvas.inside]

    image = picture.restore("Deblurring", tiles_for(picture.shape, psf), solve)
    levels = np.array([prior.noise_sd for prior in priors])
    noise = noise_of(picture, settings.noise_sd) if settings.strength else levels
    return Restoration(picture, image, noise, overall(levels))


def _inpaint_planes(data: Planes, missing: BoolArray, start: Planes, noise_sd: float) -> Planes:
    """From the smooth fill, shrink groups at a falling level and put the known pixels back."""
    if min(missing.shape) < SMALLEST_SIDE:
        return start
    known = np.count_nonzero(~missing)
    roughness = np.sqrt(plate.bending(start) / known)
    wanted = None if noise_sd else missing
    groups = find_groups(start[0] / _units(roughness)[0], stride=7, wanted=wanted)
    estimate = previous = start
    diluted = noise_sd * (known / missing.size) ** 0.5  # the missing pixels add no noise
    for level in INPAINT_LEVELS:
        units = _units(np.hypot(level * roughness, 2.2 * diluted))
        guess = np.where(missing, _toward(estimate, previous, -0.8), data) / units  # momentum
        previous, estimate = estimate, shrink_groups(guess, None, groups, 1.0) * units
    # The two priors err in different ways, so a mixture beats either.
    estimate = _toward(estimate, start, 0.15)
    if noise_sd:
        units = _units(np.full(1, 1.1 * diluted))
        estimate = _denoise_planes(np.where(missing, estimate, data) / units, False) * units
    return estimate


def inpaint(picture: Picture, missing: BoolArray, settings: Settings) -> Restoration:
    level = settings.strength or settings.noise_sd or 0.0
    assumed = settings._replace(noise_sd=level, strength=None)
    penalties = smooth.plate_penalties(picture, assumed) if level else None

    def solve(window: Window) -> Planes:
        planes = picture.planes(window)
        start = plate.fill(planes, missing[window], penalties, TENSION)
        return _inpaint_planes(planes, missing[window], start, level)

    if level:
        image = picture.restore("Inpainting", cover_all(missing, MARGIN), solve)
    else:
        image = picture.restore("Inpainting", cover_holes(missing, 24), solve, picture.keep_known)
    return Restoration(picture, image, noise_of(picture, settings.noise_sd or 0.0), level)
