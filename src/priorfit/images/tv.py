"""The three jobs under total variation: a Laplace prior on the gradient."""

import math
import warnings
from functools import cache

import numpy as np

from priorfit._base.errors import ConvergenceWarning
from priorfit._base.threads import parallel_map
from priorfit._base.types import BoolArray, FloatArray
from priorfit.images import plate, primal_dual, smooth
from priorfit.images.blur import Canvas, Deconvolution, tiles_for
from priorfit.images.evidence import SmoothPrior
from priorfit.images.noise import Sample, noise_of
from priorfit.images.picture import Picture, Planes
from priorfit.images.result import Noise, Restoration, Settings, overall
from priorfit.images.spectra import fourier_eigenvalues
from priorfit.images.tiles import Window, cover, cover_all, cover_holes, whole

MARGIN = 64
TILE_SIDES = 1.5
LADDER, RUNGS = 1.5, range(-7, 5)  # the strengths tried, as powers of the ratio, times the noise
TRIAL_ROUNDS = 6
MOST_SPLITS = 3000
RELAXATION = 1.7


def _precision(tol: float) -> type:
    return np.float32 if tol >= 2e-5 else np.float64


def _choose_strength(picture: Picture, noise_sd: float) -> float:
    """The strength of least Stein's unbiased risk, whose divergence comes from a random probe."""
    planes, missing = picture.mosaic()
    known = np.ones(planes.shape[1:], bool) if missing is None else ~missing
    data = (planes if missing is None else plate.fill(planes, missing)) / np.float32(noise_sd)
    probe = np.random.default_rng(0).standard_normal(data.shape, np.float32) * known
    unit = 0.7 * math.sqrt(len(data))

    @cache
    def risk(rung: int) -> float:
        def estimate(values: Planes) -> Planes:
            # A fixed number of steps, so that both runs are the same function of the data.
            solver, fidelity = primal_dual.start_solver(values, unit * LADDER**rung, missing)
            for _ in range(TRIAL_ROUNDS):
                solver.advance(values, fidelity)
            return solver.estimate()

        plain, nudged = parallel_map(estimate, [data, data + probe / 8])
        return float(np.square((plain - data) * known).sum() + 16 * np.vdot(probe, nudged - plain))

    rung = 0
    for step in (1, -1):
        while rung + step in RUNGS and risk(rung + step) < risk(rung):
            rung += step
    if rung + 1 not in RUNGS or rung - 1 not in RUNGS:
        return noise_sd * unit * LADDER**rung
    left, right = risk(rung - 1) - risk(rung), risk(rung + 1) - risk(rung)
    return noise_sd * unit * LADDER ** (rung + (left - right) / (2 * (left + right) or 1))


def _strength(picture: Picture, noise: FloatArray) -> float:
    return _choose_strength(picture, overall(noise)) if overall(noise) > 1e-12 else 0.0


def denoise(picture: Picture, settings: Settings) -> Restoration:
    noise: Noise
    if settings.strength is None:
        noise = noise_of(picture, settings.noise_sd)
        strength = _strength(picture, noise)
    else:  # the solver has no use for the noise, so it is measured only if asked for
        strength, given = settings.strength, settings.noise_sd
        noise = Sample.of(picture).noise_sd if given is None else noise_of(picture, given)

    def solve(window: Window) -> Planes:
        planes = picture.planes(window, _precision(settings.tol))
        return primal_dual.solve(planes, strength, settings.tol)

    tiles = cover(whole(picture.shape), MARGIN, TILE_SIDES) if strength else []
    return Restoration(picture, picture.restore("Denoising", tiles, solve), noise, strength)


def _gradient_size(priors: list[SmoothPrior]) -> float:
    """The root mean square length of the gradient under smooth priors."""
    eigenvalues = fourier_eigenvalues((64, 64)).ravel()[1:]
    return math.sqrt(
        sum(
            prior.noise_sd**2 * np.mean(eigenvalues / prior.precision(eigenvalues))
            for prior in priors
        )
    )


def _split(
    canvas: Canvas, data: Planes, start: Planes, strength: float, coupling: float, tolerance: float
) -> Planes:
    """The alternating direction method: a Gaussian deconvolution and a round of TV denoising, each
    going on from its last, until they agree and stop moving to within ``tolerance``."""
    posterior = Deconvolution(canvas, coupling, data.dtype.type)
    solver = primal_dual.Solver(start, 0.15 * strength / coupling)
    fidelity = np.full((1, data.shape[2]), coupling / strength, data.dtype)
    estimate, debt = start, np.zeros_like(start)

    def deconvolve(index: int) -> Planes:
        return posterior.mean(data[index], estimate[index] - debt[index], 0, 1)[0]

    for _ in range(MOST_SPLITS):
        sharp = np.stack(parallel_map(deconvolve, range(len(data))))
        target = estimate + RELAXATION * (sharp - estimate) + debt
        solver.advance(target, fidelity)
        previous, estimate = estimate, solver.estimate()
        debt = target - estimate
        residuals = ((estimate - other)[canvas.inside] for other in (sharp, previous))
        if all(np.square(residual).mean() <= tolerance**2 for residual in residuals):
            return estimate
    message = f"Total variation had not settled after {MOST_SPLITS:,} steps. Try a larger tol."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return estimate


def deblur(picture: Picture, psf: FloatArray, settings: Settings) -> Restoration:
    priors = smooth.blur_priors(picture, psf, settings._replace(strength=None))
    noise, gradient = np.array([prior.noise_sd for prior in priors]), _gradient_size(priors)
    # The Laplace prior takes its scale from the smooth prior that the evidence chose.
    strength = settings.strength or len(priors) * overall(noise) ** 2 / gradient
    coupling = float(np.clip(0.7 * strength / gradient, 1e-6, 10))
    tolerance = settings.tol * 3 * max(gradient, overall(noise))

    def solve(window: Window) -> Planes:
        planes = picture.planes(window, _precision(settings.tol))
        canvas = Canvas(planes.shape[1:], psf)
        data = canvas.extend(planes)
        start = smooth.deconvolve(canvas, data, priors)
        return _split(canvas, data, start, strength, coupling, tolerance)[canvas.inside]

    image = picture.restore("Deblurring", tiles_for(picture.shape, psf), solve)
    return Restoration(picture, image, noise, strength)


def inpaint(picture: Picture, missing: BoolArray, settings: Settings) -> Restoration:
    noise = noise_of(picture, settings.noise_sd or 0.0)
    strength = settings.strength or _strength(picture, noise)

    def solve(window: Window) -> Planes:
        # The variation of exact pixels is fixed, and would hide a gap that is large for a hole.
        tol = settings.tol * (1 if strength else max(float(missing[window].mean()), 0.03))
        planes = picture.planes(window, _precision(tol))
        guess = np.where(missing[window], plate.fill(planes, missing[window]), planes)
        return primal_dual.solve(guess, strength, tol, missing[window])

    if strength:
        image = picture.restore("Inpainting", cover_all(missing, MARGIN), solve)
    else:
        image = picture.restore("Inpainting", cover_holes(missing, 8), solve, picture.keep_known)
    return Restoration(picture, image, noise, strength)
