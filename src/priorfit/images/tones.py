"""Drawing each pixel to the tone that its neighbours share, where a picture has few tones.

Patches leave ripples along the sharp edges of print and drawings. There the nearby values
cluster, and the mean of a pixel's own cluster restores it better. Values are in units of the
noise's standard deviation.
"""

from itertools import product
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter

from priorfit._base.kernels import kernel
from priorfit._base.threads import blocks, parallel_map
from priorfit.images.lanes import exceeds, load, spread, store
from priorfit.images.picture import Planes

REACH = 4
NARROW, WIDE = 2.0, 4.0  # two guesses at how far apart the values of one tone lie
REGION = 21  # every second pixel counts
BUSIEST = 0.2
BAND_ROWS = 64
SCORES = (0.36, 0.51), (0.47, 0.6)  # over which the narrow range comes in, and then the wide one
PURE_RATIOS = 0.9, 0.96


def cluster_tones(planes: Planes) -> Planes:
    """The planes, moved toward their clusters in the regions where they have any."""
    shares, narrow_step, wide_step = _survey(planes)
    ratio, busy = _clustering(shares)
    score = ratio + np.log(np.clip(busy, 1e-6, BUSIEST)) / 10
    some, more = (_ramp(score, ends, planes.shape) for ends in SCORES)
    # The narrow range cuts off a cluster's far side, so its mean lies short of the middle.
    moved = planes + 1.5 * some * (1 - more) * narrow_step + more * wide_step
    if more.max() < 0.2:
        return moved
    # Where nothing lies between the tones, even at twice the range, a second step is safe.
    shares, half_step, _ = _survey(moved / 2)
    ratio, busy = _clustering(shares)
    return moved + 2 * half_step * _ramp(ratio * (busy > 0.02), PURE_RATIOS, planes.shape)


def _ramp(score: Planes, ends: tuple[float, float], shape: tuple[int, ...]) -> Planes:
    """A weight for each pixel, from a score for every second one."""
    weights = np.clip((score - ends[0]) / (ends[1] - ends[0]), 0, 1)
    return weights.repeat(2, 0).repeat(2, 1)[: shape[1], : shape[2]]


def _survey(planes: Planes) -> tuple[Planes, Planes, Planes]:
    """The shares of each pixel's neighbours that lie within the two ranges around its value, and
    the step to the mean of those within each."""
    count, height, width = planes.shape
    padded = np.pad(planes, ((0, 0), (REACH, REACH), (REACH, REACH + -width % 8)), "reflect")
    found = np.empty((count, 4, height, width + -width % 8), np.float32)
    parallel_map(
        lambda job: _survey_rows(padded, job[0], job[1].start, job[1].stop, found[job[0]]),
        product(range(count), blocks(slice(0, height), BAND_ROWS)),
    )
    return found[0, :2, :, :width], found[:, 2, :, :width], found[:, 3, :, :width]


def _clustering(shares: Planes) -> tuple[Planes, Planes]:
    """In the region of every second pixel: the narrow range's share of the values in the wide
    one, which is a half for a continuum and all for a cluster, and how many edges there are.
    Flat areas look like clusters, so they have no say in the first."""
    narrow, wide = shares[:, ::2, ::2]
    edges = np.square(1 - wide)
    within, around, busy = (uniform_filter(edges * part, REGION) for part in (narrow, wide, 1))
    return within / np.maximum(around, 1e-6), busy


@kernel(forceinline=True)
def _likeness(squared_distance: Any, width: float) -> Any:
    room = 1 - squared_distance * (1 / width**2)
    return exceeds(room, 0) * room * room


@kernel()
def _survey_rows(padded: Planes, plane: int, top: int, bottom: int, out: Planes) -> None:
    area, width, share = padded[0].size, padded.shape[2], 1 / ((2 * REACH + 1) ** 2 - 1)
    first, second, third = plane * area, (plane + 1) % 3 * area, (plane + 2) % 3 * area
    for y in range(top, bottom):
        for x in range(0, out.shape[2], 8):
            narrow = wide = near = far = spread(0)
            own = (y + REACH) * width + x + REACH
            for row in range(y, y + 2 * REACH + 1):
                for across in range(2 * REACH + 1):
                    place = row * width + x + across
                    step = load(padded, first + place) - load(padded, first + own)
                    distance = step * step
                    if len(padded) == 3:
                        p = load(padded, second + place) - load(padded, second + own)
                        q = load(padded, third + place) - load(padded, third + own)
                        distance += p * p + q * q
                    a, b = _likeness(distance, NARROW), _likeness(distance, WIDE)
                    narrow, wide, near, far = narrow + a, wide + b, near + a * step, far + b * step
            found = (narrow - 1) * share, (wide - 1) * share, near / narrow, far / wide
            for part, lanes in enumerate(found):
                store(out, (part * out.shape[1] + y) * out.shape[2] + x, lanes)
