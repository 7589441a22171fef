"""Noise that was cut off at black or white, which hides some of it and shifts the mean."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from priorfit._base.types import FloatArray


class Clip(NamedTuple):
    """A value at which noise was cut off, and the noise there, signed toward the other values."""

    end: float
    inward_sd: float


def _clipped_moments(distance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mean and variance of max(``distance`` + unit noise, 0)."""
    density, inside = np.exp(-(distance**2) / 2) / math.sqrt(2 * math.pi), ndtr(distance)
    mean = density + distance * inside
    return mean, inside + distance * mean - mean**2


def variance_kept(clipped: FloatArray) -> FloatArray:
    """The share of its variance that noise keeps when this share of it is clipped."""
    return _clipped_moments(-ndtri(np.clip(clipped, 1e-6, 0.6)))[1]


def undo_clipping(means: FloatArray, clips: list[Clip]) -> FloatArray:
    """The values whose noisy copies, once clipped, have these ``means``."""
    distance = np.linspace(0, 5, 101)
    lift = _clipped_moments(distance)[0] - distance
    restored = means.copy()
    for end, inward in clips:
        restored -= inward * np.interp((means - end) / inward, distance + lift, lift, right=0)
    for end, inward in clips:
        (np.maximum if inward > 0 else np.minimum)(restored, end, out=restored)
    return restored
