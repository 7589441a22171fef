"""The Gaussian prior's solvers and variances against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, ndimage, optimize
from skimage.restoration import inpaint_biharmonic

import priorfit as pf
from priorfit.images import plate, variance
from priorfit.images.blur import Canvas, Deconvolution
from priorfit.images.evidence import SmoothPrior
from priorfit.images.spectra import cosine_eigenvalues
from tests.images.scenes import (
    blurred,
    laplacian_power,
    matrix_of,
    noisy,
    photograph,
    rms,
    scattered,
)

LOPSIDED = np.array([[0.1, 0.0, 0.3, 0.05], [0.0, 0.4, 0.1, 0.05]])


def prior_precision(result, shape, mode="reflect"):
    return (result.strength / result.noise_sd) ** 2 * laplacian_power(shape, result.exponent, mode)


def draw_from_prior(shape, scale, exponent, seed=0):
    eigenvalues = cosine_eigenvalues(shape)
    eigenvalues[0, 0] = 1
    waves = np.random.default_rng(seed).normal(size=shape) * eigenvalues ** (-exponent / 2)
    return scale * fft.idctn(waves, norm="ortho")


@pytest.mark.parametrize("shape", [(13, 10), (8, 15), (1, 23)])
def test_denoising_is_the_dense_posterior(shape):
    image = noisy(photograph(*shape), 10)
    result = pf.denoise(image, prior="smooth", noise_sd=10, strength=14)
    covariance = np.linalg.inv(np.eye(image.size) + prior_precision(result, shape))
    assert_allclose([result.noise_sd, result.strength], [10, 14])
    assert_allclose(result.image.ravel(), covariance @ image.ravel(), rtol=1e-9)
    assert_allclose(result.sd.ravel(), 10 * np.sqrt(np.diag(covariance)), rtol=1e-9)


def test_the_chosen_prior_has_the_most_dense_evidence():
    image = noisy(draw_from_prior((20, 22), 8, 1.7), 5, seed=1)
    values, vectors = np.linalg.eigh(laplacian_power(image.shape, 1))
    power = (vectors.T @ image.ravel())[1:] ** 2

    def deviance(guess):
        spread = 25 * (1 + np.exp(-guess[0]) * values[1:] ** -guess[1])
        return np.sum(np.log(spread) + power / spread)

    result = pf.denoise(image, prior="smooth", noise_sd=5)
    chosen = 2 * np.log(result.strength / 5), result.exponent
    assert deviance(chosen) < optimize.minimize(deviance, [0, 1]).fun + 0.1


@pytest.mark.parametrize("job", ["denoise", "deblur", "inpaint", "inpaint noisy"])
def test_intervals_cover_a_picture_drawn_from_the_prior(job):
    truth, psf = draw_from_prior((120, 110), 4, 2), pf.motion_psf(7, 20)
    missing = scattered(truth.shape, 0.5)
    if job == "denoise":
        result = pf.denoise(noisy(truth, 5, 1), prior="smooth")
    elif job == "deblur":
        result = pf.deblur(noisy(blurred(truth, psf), 1, 1), psf, prior="smooth")
    elif job == "inpaint":
        result = pf.inpaint(truth, missing, prior="smooth")
    else:
        result = pf.inpaint(noisy(truth, 5, 1), missing, prior="smooth", noise_sd=5)
    covered = np.abs(result.image - truth) < 1.96 * result.sd
    assert covered[missing].mean() == pytest.approx(0.95, abs=0.02)


def dense_deblurring(shape, psf, precision_on):
    """The blur from the canvas to the picture, the posterior covariance, and the canvas."""
    canvas = Canvas(shape, psf)
    blur = matrix_of(lambda u: ndimage.convolve(u, psf, mode="wrap")[canvas.inside], canvas.shape)
    return blur, np.linalg.inv(blur.T @ blur + precision_on(canvas.shape)), canvas


@pytest.mark.parametrize("psf", [LOPSIDED, pf.motion_psf(4, 30)])
def test_deblurring_is_the_dense_posterior(psf):
    image = noisy(blurred(photograph(11, 14), psf), 2)
    result = pf.deblur(image, psf, prior="smooth", noise_sd=2, strength=0.3)
    blur, covariance, canvas = dense_deblurring(
        image.shape, psf, lambda shape: prior_precision(result, shape, "wrap")
    )
    mean = (covariance @ blur.T @ image.ravel()).reshape(canvas.shape)[canvas.inside]
    sd = 2 * np.sqrt(np.diag(covariance)).reshape(canvas.shape)[canvas.inside]
    assert_allclose(result.sd, sd, rtol=1e-4)
    assert np.abs((result.image - mean) / sd).max() < 0.05

    precision = SmoothPrior(2, 0.15**2, result.exponent).precision(canvas.eigenvalues)
    posterior = Deconvolution(canvas, precision, np.float64)
    exact, settled = posterior.mean(canvas.extend(image[None])[0], None, 1e-9, 100)
    assert settled
    assert_allclose(exact[canvas.inside], mean, atol=1e-6)


@pytest.mark.parametrize(
    ("psf", "mean_error"),
    [
        (pf.gaussian_psf(1), 0.005),
        (pf.motion_psf(7, 30), 0.005),
        (LOPSIDED, 0.005),
        (pf.motion_psf(26, 45), 0.015),  # half as wide as the picture
    ],
)
def test_the_sd_of_a_larger_deblurring_is_near_the_dense_one(psf, mean_error, monkeypatch):
    monkeypatch.setattr(variance, "DENSE_SIDE", 26)
    prior, shape = SmoothPrior(1, 0.005, 1.7), (40, 37)
    errors = np.sqrt(variance.deblurred(shape, psf, prior) / variance._dense(shape, psf, prior)) - 1
    assert np.abs(errors).max() < 0.05
    assert np.abs(errors).mean() < mean_error


def masks(shape):
    hole, corner = np.zeros((2, *shape), bool)
    hole[3:-4, 2:-3] = corner[:7, :9] = corner[-1, ::2] = True
    return [scattered(shape, 0.15), scattered(shape, 0.7), hole, corner]


@pytest.mark.parametrize("missing", masks((21, 18)))
def test_inpainting_is_the_dense_posterior(missing):
    image, hidden = noisy(photograph(21, 18), 3), missing.ravel()
    bending = laplacian_power(image.shape, 2)
    covariance, mean = np.linalg.inv(bending[hidden][:, hidden]), image.ravel().copy()
    mean[hidden] = -covariance @ bending[hidden][:, ~hidden] @ mean[~hidden]
    scale = mean @ bending @ mean / (np.count_nonzero(~hidden) - 1)

    result = pf.inpaint(np.where(missing, np.nan, image), missing, prior="smooth")
    within_range = np.clip(mean, image[~missing].min(), image[~missing].max())
    assert_allclose(result.image.ravel(), within_range, atol=0.01 * image.std())
    assert_allclose(result.sd[missing], np.sqrt(scale * np.diag(covariance)), rtol=1e-3)
    assert not result.sd[~missing].any()
    iterated = plate.Plate(missing, dtype=np.float64).solve(image, 1e-11)
    assert_allclose(iterated.ravel(), mean, atol=1e-6)


@pytest.mark.parametrize("missing", masks((17, 20)))
def test_a_plate_under_tension_is_the_dense_solution(missing):
    image, hidden = photograph(17, 20).astype(np.float32), missing.ravel()
    energy = laplacian_power(image.shape, 2) + 0.3 * laplacian_power(image.shape, 1)
    mean = np.linalg.solve(energy[hidden][:, hidden], -energy[hidden][:, ~hidden] @ image[~missing])
    assert_allclose(plate.fill(image[None], missing, tension=0.3)[0][missing], mean, atol=0.1)


def test_inpainting_noisy_pixels_is_the_dense_posterior():
    image, missing = noisy(photograph(15, 19), 8), scattered((15, 19), 0.4)
    result = pf.inpaint(image, missing, prior="smooth", noise_sd=8)
    covariance = np.linalg.inv(np.diag(~missing.ravel()) + prior_precision(result, image.shape))
    assert_allclose(result.image.ravel(), covariance @ (image * ~missing).ravel(), atol=0.05)
    assert_allclose(result.sd.ravel(), 8 * np.sqrt(np.diag(covariance)), rtol=1e-6)


def test_the_sd_of_tiles_is_that_of_the_whole(monkeypatch):
    image, missing = photograph(110, 100), scattered((110, 100), 0.6)
    missing[40:60, 45:58] = True
    tiled = pf.inpaint(image, missing, prior="smooth").sd
    monkeypatch.setattr(variance, "TILE_SIDES", 1)
    assert_allclose(tiled, pf.inpaint(image, missing, prior="smooth").sd, rtol=1e-3)


def test_a_wide_hole_is_filled_as_scikit_image_fills_it():
    image, missing = photograph(150, 141), np.zeros((150, 141), bool)
    missing[20:125, 30:120] = True
    filled = pf.inpaint(image, missing, prior="smooth").image
    assert rms(filled - inpaint_biharmonic(image, missing)) < 0.2


def test_the_sd_of_a_vast_hole_is_refused(monkeypatch):
    monkeypatch.setattr(variance, "MOST_BYTES", 10_000)
    result = pf.inpaint(photograph(), np.pad(np.ones((32, 40), bool), 20), prior="smooth")
    with pytest.raises(pf.InputError, match="sd would need more"):
        _ = result.sd
