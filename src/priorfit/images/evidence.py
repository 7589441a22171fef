"""The smooth prior, and its choice by the evidence.

The prior's density is proportional to ``exp(-penalty u'L^exponent u / (2 noise_sd²))``, where L is
the grid's Laplacian. Waves are its eigenvectors, so the evidence is a sum over frequencies.
"""

from typing import NamedTuple

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.images.picture import Picture, Planes
from priorfit.images.spectra import cosine_spectrum, tapered_spectrum
from priorfit.images.tiles import sample

EXPONENTS = 0.5, 4.0
LOG_PENALTIES = -30.0, 24.0
PASSED = 0.02  # the least gain at which a wave is taken to show the picture
ANISOTROPY = 4  # how much stronger the picture may be along the blur than elsewhere


class SmoothPrior(NamedTuple):
    """The prior and the noise for one plane."""

    noise_sd: float
    penalty: float
    exponent: float

    @property
    def reach(self) -> float:
        """About how many pixels the posterior mean averages over, each way."""
        return self.penalty ** (0.5 / self.exponent)

    def precision(self, eigenvalues: FloatArray) -> FloatArray:
        """The prior precision of waves with these eigenvalues, over that of the noise."""
        return self.penalty * eigenvalues**self.exponent


class Spectrum(NamedTuple):
    """Waves pooled where they are alike. For each pool: their number, the Laplacian's eigenvalue,
    the blur's gain in power, and each plane's mean power."""

    counts: FloatArray
    eigenvalues: FloatArray
    gains: FloatArray
    powers: FloatArray


def _choose_prior(
    spectrum: Spectrum, power: FloatArray, noise_range: tuple[float, float], penalty: float | None
) -> SmoothPrior:
    """The prior of most evidence for the plane that has this ``power``."""
    counts, eigenvalues, gains, _ = spectrum
    if not counts.size:
        return SmoothPrior(noise_range[0], penalty or 1.0, 1.0)
    weights, logs = counts / counts.sum(), np.log(eigenvalues)
    # Each exponent gets its own search over the penalty: the two trade off along a narrow ridge.
    exponents = np.linspace(*EXPONENTS, 8)
    for _ in range(3):
        low, high = LOG_PENALTIES if penalty is None else (np.log(penalty),) * 2
        centers, reach = np.full(len(exponents), (low + high) / 2), (high - low) / 2
        shapes = gains * np.exp(-exponents[:, None, None] * logs)
        for _ in range(6 if reach else 1):
            trials = centers[:, None] + np.linspace(-reach, reach, 7)
            spread = 1 + np.exp(-trials[..., None]) * shapes
            fitted = (power / spread) @ weights
            variance = np.clip(fitted, *(np.square(noise_range) + 1e-60))
            deviance = np.log(spread) @ weights + np.log(variance) + fitted / variance
            best = np.arange(len(exponents)), deviance.argmin(axis=1)
            centers, reach = trials[best], reach / 3
        winner = deviance[best].argmin()
        chosen = np.sqrt(variance[best][winner]), np.exp(centers[winner]), exponents[winner]
        step = exponents[1] - exponents[0]
        least, most = np.clip(chosen[2] + np.array([-step, step]), *EXPONENTS)
        exponents = np.linspace(least, most, 7)
    return SmoothPrior(*map(float, (min(chosen[0], noise_range[1]), *chosen[1:])))


def spectrum_of(picture: Picture, psf: FloatArray | None = None) -> Spectrum:
    windows = sample(picture.shape, 192 if psf is None else max(192, 3 * max(psf.shape)))
    pieces: Planes = np.stack([picture.planes(window, np.float64) for window in windows])
    eigenvalues, gains, powers = (
        cosine_spectrum(pieces) if psf is None else tapered_spectrum(pieces, psf)
    )
    # The first wave is the mean, whose prior is flat.
    eigenvalues, gains = (part.ravel()[1:] for part in np.broadcast_arrays(eigenvalues, gains))
    rings = (6 * np.log(8 / eigenvalues)).astype(int)
    bins = 64 * rings + np.minimum(-2 * np.log(np.minimum(gains, 1) + 1e-20), 63).astype(int)
    counts = np.bincount(bins)
    used = counts > 0
    means = [
        np.bincount(bins, part)[used] / counts[used]
        for part in (eigenvalues, gains, *powers.reshape(len(powers), -1)[:, 1:])
    ]
    return Spectrum(counts[used].astype(np.float64), means[0], means[1], np.array(means[2:]))


def unexplained_noise(spectrum: Spectrum) -> FloatArray:
    """The most noise that each plane shows at any frequency which the blur has all but removed.

    Deblurring magnifies whatever it finds there. JPEG's errors, and the errors of a wrong blur,
    are far stronger there than in quiet blocks, and must not pass for picture.
    """
    counts, eigenvalues, gains, powers = spectrum
    passed, removed = (gains > PASSED) & (gains < 0.7), gains <= PASSED
    if not passed.any():
        return np.zeros(len(powers))
    # A sharp picture's power falls about as fast as the eigenvalue grows, or faster.
    falls = gains / eigenvalues
    scales = np.average(powers[:, passed] / falls[passed], axis=1, weights=counts[passed])
    # Each pool is joined by those of about its frequency that the blur has weakened more.
    logs = np.log(eigenvalues)
    joined = counts * ((np.abs(logs - logs[removed, None]) < 0.4) & (gains <= gains[removed, None]))
    sizes = joined.sum(axis=1)
    expected = np.outer(scales, joined @ falls / sizes)
    surely = powers @ joined.T / sizes * (1 - 5 / np.sqrt(sizes))
    return np.sqrt(np.max(surely - ANISOTROPY * expected, axis=1, initial=0))


def choose_priors(
    spectrum: Spectrum, noise_ranges: FloatArray, penalty: float | None = None
) -> list[SmoothPrior]:
    """The prior of each plane, with its noise in a row of ``noise_ranges``."""
    return [
        _choose_prior(spectrum, power, (low, high), penalty)
        for power, (low, high) in zip(spectrum.powers, noise_ranges, strict=True)
    ]
