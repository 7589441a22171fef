"""Pictures, blurs and the Laplacian, wave by wave."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from priorfit._base.types import FloatArray
from priorfit.images.picture import Planes


class Waves(NamedTuple):
    """For each wave: the Laplacian's eigenvalue, the blur's gain in power, each plane's power."""

    eigenvalues: FloatArray
    gains: FloatArray
    powers: FloatArray


def _eigenvalues(down: FloatArray, across: FloatArray) -> FloatArray:
    return np.add.outer(4 * np.sin(np.pi * down) ** 2, 4 * np.sin(np.pi * across) ** 2)


def cosine_eigenvalues(shape: tuple[int, ...]) -> FloatArray:
    """Of the Laplacian with mirrored borders, in the order of ``dctn``."""
    return _eigenvalues(*(np.arange(side) / (2 * side) for side in shape))


def fourier_eigenvalues(shape: tuple[int, ...]) -> FloatArray:
    """Of the periodic Laplacian, in the order of ``rfft2``."""
    return _eigenvalues(fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]))


def transfer(psf: FloatArray, shape: tuple[int, ...]) -> Planes:
    """The spectrum of a blur, whose centre is at ``side // 2``, on a periodic grid."""
    rows, columns = (
        (np.arange(side) - side // 2) % period
        for side, period in zip(psf.shape, shape, strict=True)
    )
    spread = np.zeros(shape)
    np.add.at(spread, np.ix_(rows, columns), psf)
    return fft.rfft2(spread)


def cosine_spectrum(pieces: Planes) -> Waves:
    """The mean over unblurred pieces, shaped (piece, plane, row, column)."""
    powers = np.square(fft.dctn(pieces, axes=(2, 3), norm="ortho")).mean(axis=0)
    return Waves(cosine_eigenvalues(pieces.shape[2:]), np.ones(1), powers)


def _taper(length: int) -> FloatArray:
    place = (np.arange(length) + 0.5) / length
    taper = np.sin(np.pi / 2 * np.minimum(1, 4 * np.minimum(place, 1 - place))) ** 2
    return taper / np.linalg.norm(taper)


def tapered_spectrum(pieces: Planes, psf: FloatArray) -> Waves:
    """The mean over blurred pieces, faded at their borders, whose steps would swamp the weak
    waves. Fading mixes nearby waves and fills the blur's zeros, so the gains are mixed too."""
    shape = pieces.shape[2:]
    tapers = [_taper(side) for side in shape]
    window = np.outer(*tapers)
    means = (pieces * window).sum(axis=(2, 3), keepdims=True) / window.sum()
    powers = np.square(np.abs(fft.rfft2((pieces - means) * window))).mean(axis=0)
    lags = [2 * side - 1 for side in psf.shape]
    overlap = fft.fftshift(fft.irfft2(np.abs(fft.rfft2(psf, lags)) ** 2, lags))
    fading = [
        np.correlate(np.pad(taper, side - 1), taper)
        for taper, side in zip(tapers, psf.shape, strict=True)
    ]
    gains = transfer(overlap * np.outer(*fading), shape).real
    return Waves(fourier_eigenvalues(shape), np.maximum(gains, 0), powers)
