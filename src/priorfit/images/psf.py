"""Point spread functions: the picture that a blur makes of one bright pixel."""

import math

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, check_number
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray

MAX_SIDE = 513


def _check_side(side: float, subject: str) -> None:
    if side > MAX_SIDE:
        raise InputError(
            f"{subject} {side:,.6g} pixels across, past the limit of {MAX_SIDE}. "
            "Crop the psf to the blur, or scale the picture down."
        )


def gaussian_psf(sd: float) -> FloatArray:
    """A Gaussian blur with standard deviation ``sd`` pixels, cut off at 4 ``sd``.

    >>> gaussian_psf(2).shape
    (17, 17)
    """
    sd = check_number(sd, "sd")
    _check_side(8 * sd, f"A Gaussian blur of sd {sd:g} is")
    radius = int(4 * sd + 0.5)
    profile = np.exp(-((np.arange(-radius, radius + 1) / sd) ** 2) / 2)
    return np.outer(profile, profile) / profile.sum() ** 2


def motion_psf(length: float, angle: float = 0.0) -> FloatArray:
    """The blur of a steady move by ``length`` pixels, ``angle`` degrees anticlockwise from the
    horizontal. Each pixel's share is that of a square pixel sliding along the line.

    >>> motion_psf(2)
    array([[0.25, 0.5 , 0.25]])
    """
    length = check_number(length, "length")
    _check_side(length + 1, f"A motion blur of length {length:g} is")
    turn = math.radians(float(as_finite(angle, "angle")))
    count = 64 * math.ceil(length)
    along = length * ((np.arange(count) + 0.5) / count - 0.5)

    def shares(slope: float) -> FloatArray:
        radius = math.ceil(abs(slope) * length / 2 - 1e-9)
        return np.maximum(1 - np.abs(np.arange(-radius, radius + 1)[:, None] - slope * along), 0)

    psf = shares(-math.sin(turn)) @ shares(math.cos(turn)).T
    return psf / psf.sum()


def check_psf(psf: ArrayLike, shape: tuple[int, int]) -> FloatArray:
    """The blur for a picture of this shape, scaled to sum to 1."""
    weights = as_finite(psf, "psf")
    if weights.ndim != 2 or weights.size == 0:
        raise InputError(
            f"psf has shape {weights.shape}, but must be (rows, columns), the same for all colours."
        )
    if weights.shape[0] > shape[0] or weights.shape[1] > shape[1]:
        raise InputError(
            f"psf has shape {weights.shape}, which is larger than the picture's {shape}. "
            "Crop the psf to the extent of the blur."
        )
    _check_side(max(weights.shape), "psf is")
    weights = weights / (np.abs(weights).max() or 1)
    if weights.sum() <= 1e-6 * np.abs(weights).sum():
        raise InputError(
            "psf sums to zero or less, but a blur keeps the picture's light. "
            "Give the picture of one bright point, whose sum is positive."
        )
    return weights / weights.sum()
