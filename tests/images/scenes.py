"""Pictures and dense matrices that the tests share."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data

PRIORS = ("patch", "tv", "smooth")


def photograph(height=72, width=80, color=False):
    pixels = data.astronaut()[70 : 70 + height, 170 : 170 + width].astype(float)
    return pixels if color else pixels.mean(axis=2)


def noisy(picture, sd, seed=0):
    return picture + np.random.default_rng(seed).normal(0, sd, picture.shape)


def blurred(picture, psf):
    return ndimage.convolve(picture, psf if picture.ndim == 2 else psf[..., None])


def as_jpeg(picture, quality):
    file = io.BytesIO()
    Image.fromarray(picture.clip(0, 255).round().astype(np.uint8)).save(
        file, "JPEG", quality=quality
    )
    return np.asarray(Image.open(file), float)


def scattered(shape, share, seed=1):
    return np.random.default_rng(seed).random(shape[:2]) < share


def rms(difference):
    return float(np.sqrt(np.mean(np.square(difference))))


def matrix_of(function, shape):
    """The dense matrix of a linear function of pictures."""
    size = shape[0] * shape[1]
    return np.stack([function(unit.reshape(shape)).ravel() for unit in np.eye(size)], axis=1)


def laplacian_power(shape, exponent, mode="reflect"):
    values, vectors = np.linalg.eigh(matrix_of(lambda u: -ndimage.laplace(u, mode=mode), shape))
    return vectors * np.where(values > 1e-10, values, 0) ** exponent @ vectors.T
