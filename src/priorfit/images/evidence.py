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
FEWEST_WAVES = 16  # with fewer, noise cannot be told from the picture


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


def _pool(*spectra: FloatArray) -> tuple[FloatArray, ...]:
    """The count and the means of (eigenvalue, gain, power) over waves alike in the first two."""
    eigenvalues, gains, _ = flat = [np.ravel(part)[1:] for part in np.broadcast_arrays(*spectra)]
    rings = (6 * np.log(8 / eigenvalues)).astype(int)
    bins = 64 * rings + np.minimum(-2 * np.log(np.minimum(gains, 1) + 1e-20), 63).astype(int)
    counts = np.bincount(bins)
    used = counts > 0
    return counts[used].astype(np.float64), *(
        np.bincount(bins, part)[used] / counts[used] for part in flat
    )


def choose_prior(
    eigenvalues: FloatArray,
    gains: FloatArray,
    power: FloatArray,
    noise_range: tuple[float, float],
    penalty: float | None = None,
) -> SmoothPrior:
    """The prior of most evidence, for waves seen with this ``power`` after their own was
    multiplied by ``gains``. The first wave is the mean, whose prior is flat."""
    if power.size < FEWEST_WAVES and noise_range[1] == np.inf:
        noise_range = noise_range[0], noise_range[0]
    if power.size == 1:
        return SmoothPrior(noise_range[0], penalty or 1.0, 1.0)
    counts, eigenvalues, gains, power = _pool(eigenvalues, gains, power)
    weights, logs = counts / counts.sum(), np.log(eigenvalues)
    # Each exponent gets its own search over the penalty: the two trade off along a narrow ridge.
    exponents = np.linspace(*EXPONENTS, 8)
    for _ in range(3):
        low, high = LOG_PENALTIES if penalty is None else (np.log(penalty),) * 2
        centers, reach = np.full(len(exponents), (low + high) / 2), (high - low) / 2
        for _ in range(6 if reach else 1):
            trials = centers[:, None] + np.linspace(-reach, reach, 7)
            spread = 1 + gains * np.exp(-trials[..., None] - exponents[:, None, None] * logs)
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
    return SmoothPrior(*map(float, chosen))


def priors_of(
    picture: Picture,
    noise_ranges: FloatArray | None,
    penalty: float | None = None,
    psf: FloatArray | None = None,
) -> list[SmoothPrior]:
    """The prior of each plane, with its noise in a row of ``noise_ranges`` if those are given."""
    windows = sample(picture.shape, 192 if psf is None else max(192, 3 * max(psf.shape)))
    pieces: Planes = np.stack([picture.planes(window, np.float64) for window in windows])
    eigenvalues, gains, powers = (
        cosine_spectrum(pieces) if psf is None else tapered_spectrum(pieces, psf)
    )
    ranges = [(0.0, np.inf)] * len(powers) if noise_ranges is None else noise_ranges
    return [
        choose_prior(eigenvalues, gains, power, (low, high), penalty)
        for power, (low, high) in zip(powers, ranges, strict=True)
    ]
