"""The three jobs under the smooth prior, whose posterior is Gaussian."""

import math
import warnings
from functools import partial

import numpy as np
from scipy import fft

from priorfit._base.errors import ConvergenceWarning, InputError
from priorfit._base.threads import parallel_map
from priorfit._base.types import BoolArray, FloatArray
from priorfit.images import variance
from priorfit.images.blur import MOST_STEPS, Canvas, Deconvolution, tiles_for
from priorfit.images.evidence import SmoothPrior, choose_priors, spectrum_of, unexplained_noise
from priorfit.images.noise import Sample, noise_of
from priorfit.images.picture import Picture, Planes
from priorfit.images.result import Restoration, Settings, overall
from priorfit.images.spectra import cosine_eigenvalues
from priorfit.images.tiles import Window, cover, cover_all, cover_holes, whole

# Left free, the evidence takes stars and print for noise, since their spectrum is flat too. So it
# chooses the noise between these multiples of what the quietest blocks show.
LEAST_NOISE, MOST_NOISE = 0.8, 1.1
LEAST_NOISE_IN_ZEROS = 0.2  # where a blur wipes waves out, they show the noise better than blocks
LEAST_BLUR_NOISE = 1e-3  # of the picture's standard deviation: no blur is known more exactly


def _ranges(noise: FloatArray, settings: Settings, least: float = LEAST_NOISE) -> FloatArray:
    is_free = settings.noise_sd is None and settings.strength is None
    return np.outer(noise, (least, MOST_NOISE) if is_free else (1, 1))


def _penalty(noise: FloatArray, settings: Settings) -> float | None:
    if settings.strength is None:
        return None
    return float(np.clip(settings.strength / (overall(noise) + 1e-30), 1e-15, 1e15)) ** 2


def _result(
    picture: Picture, image: FloatArray, priors: list[SmoothPrior], spread: variance.OfPrior
) -> Restoration:
    noise = np.array([prior.noise_sd for prior in priors])
    strength = overall(noise) * math.sqrt(priors[0].penalty)
    of_plane = partial(variance.of_plane, spread, priors)
    return Restoration(picture, image, noise, strength, priors[0].exponent, of_plane)


def denoise(picture: Picture, settings: Settings) -> Restoration:
    noise = noise_of(picture, settings.noise_sd)
    priors = choose_priors(
        spectrum_of(picture), _ranges(noise, settings), _penalty(noise, settings)
    )

    def solve(window: Window) -> Planes:
        planes = picture.planes(window, np.float64)
        eigenvalues = cosine_eigenvalues(planes.shape[1:])

        def shrink(index: int) -> None:
            waves = fft.dctn(planes[index], norm="ortho")
            waves /= 1 + priors[index].precision(eigenvalues)
            planes[index] = fft.idctn(waves, norm="ortho", overwrite_x=True)

        parallel_map(shrink, range(len(planes)))
        return planes

    margin = 24 + int(min(12 * max(prior.reach for prior in priors), 256))
    tiles = cover(whole(picture.shape), margin) if noise.any() else []
    image = picture.restore("Denoising", tiles, solve)
    return _result(picture, image, priors, partial(variance.denoised, picture.shape))


def blur_priors(picture: Picture, psf: FloatArray, settings: Settings) -> list[SmoothPrior]:
    """The smooth priors of a blurred picture, from which all the priors start."""
    sample = Sample.of(picture)
    floor = np.full(len(picture.axes), LEAST_BLUR_NOISE * (sample.planes[0].std() or 1e-3))
    spectrum = spectrum_of(picture, psf)
    if settings.noise_sd is None:
        seen, rounding = unexplained_noise(spectrum), sample.rounding_sd()
        # Errors that the quiet blocks do not show gather at edges, where they are above their mean.
        shown = np.maximum(sample.noise_sd() if sample.counts() else sample.quiet_sd, rounding)
        seen += np.clip(3 * (seen - shown), 0, 0.75 * seen)
        floor = np.maximum(floor, np.maximum(seen, rounding))
    noise = np.maximum(sample.noise_sd(settings.noise_sd), floor)
    has_zeros = spectrum.gains.min(initial=1) < 1e-3
    ranges = _ranges(noise, settings, LEAST_NOISE_IN_ZEROS if has_zeros else LEAST_NOISE)
    return choose_priors(spectrum, np.maximum(ranges.T, floor).T, _penalty(noise, settings))


def deconvolve(
    canvas: Canvas, data: Planes, priors: list[SmoothPrior], slack: float = 3.0
) -> Planes:
    """The posterior mean on the canvas. Fills in the frame of ``data``, which lies on it too, to
    within ``slack`` times the noise: by default, well enough for another prior to start from."""

    def solve(index: int) -> Planes:
        prior, plane = priors[index], data[index].astype(np.float64)
        posterior = Deconvolution(canvas, prior.precision(canvas.eigenvalues), np.float64)
        mean, settled = posterior.mean(plane, None, slack * prior.noise_sd)
        if not settled:
            message = f"The borders had not settled after {MOST_STEPS} steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        data[index] = plane
        return mean.astype(data.dtype, copy=False)

    return np.stack(parallel_map(solve, range(len(data))))


def deblur(picture: Picture, psf: FloatArray, settings: Settings) -> Restoration:
    priors = blur_priors(picture, psf, settings)

    def solve(window: Window) -> Planes:
        planes = picture.planes(window, np.float64)
        canvas = Canvas(planes.shape[1:], psf)
        return deconvolve(canvas, canvas.extend(planes), priors, 0.03)[canvas.inside]

    image = picture.restore("Deblurring", tiles_for(picture.shape, psf), solve)
    return _result(picture, image, priors, partial(variance.deblurred, picture.shape, psf))


def plate_penalties(picture: Picture, settings: Settings) -> FloatArray:
    """The penalty on bending each plane, where the known pixels are noisy."""
    from priorfit.images import plate

    if not settings.noise_sd:
        raise InputError("Give noise_sd with strength: without noise, known pixels are exact.")
    if settings.strength:
        return np.full(len(picture.axes), (settings.strength / settings.noise_sd) ** 2)
    planes, missing = picture.mosaic()
    assert missing is not None
    return np.array([plate.choose_penalty(plane, missing, settings.noise_sd) for plane in planes])


def inpaint(picture: Picture, missing: BoolArray, settings: Settings) -> Restoration:
    from priorfit.images import plate  # the only part of this prior that needs Numba

    if settings.noise_sd or settings.strength:
        penalties = plate_penalties(picture, settings)
        image = picture.restore(
            "Inpainting",
            cover_all(missing, 24 + int(12 * penalties.max() ** 0.25)),
            lambda window: plate.fill(picture.planes(window), missing[window], penalties),
        )
        priors = [SmoothPrior(settings.noise_sd or 0.0, penalty, 2.0) for penalty in penalties]
        return _result(picture, image, priors, partial(variance.filled_near, missing))

    bendings, counts = [np.zeros(len(picture.axes))], [0]

    def solve(window: Window) -> Planes:
        filled = plate.fill(picture.planes(window), missing[window])
        bendings.append(plate.bending(filled))
        counts.append(int(np.count_nonzero(~missing[window])) - 1)
        return filled

    image = picture.restore("Inpainting", cover_holes(missing, 24), solve, picture.keep_known)
    # Each known pixel bends the plate by one prior variance on average: the evidence's choice.
    scales = np.sort(bendings, axis=0).sum(axis=0) / max(sum(counts), 1)
    return Restoration(picture, image, np.zeros(1), 0.0, 2.0, variance.Filled(missing, scales))
