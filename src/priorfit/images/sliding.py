"""Shrinking the cosine coefficients of every overlapping 8 x 8 patch.

The transform is separable, so a row of patches shares its vertical half. Each lane is one patch.
Values are in units of the noise's standard deviation.
"""

import math
from typing import Any

import numpy as np

from priorfit._base.kernels import kernel
from priorfit._base.threads import blocks, parallel_map
from priorfit.images.lanes import exceeds, load, load_square, spread, store, store_square
from priorfit.images.picture import Planes

THRESHOLD = 2.7
BAND_ROWS = 128
C1, C2, C3, C4, C5, C6, C7 = (math.cos(k * math.pi / 16) / 2 for k in range(1, 8))


def shrink_cosines(noisy: Planes, pilot: Planes | None = None) -> Planes:
    """Drop the coefficients that noise explains or, given a ``pilot`` estimate, take the
    posterior mean under a Gaussian prior whose variances are the pilot's squared coefficients.
    """
    channels, height, width = noisy.shape
    restored = np.empty_like(noisy)
    # Mirrored, so that 64 patches cover every pixel, and wide enough for whole lanes.
    padding = (0, 0), (7, 7), (7, 17 + -width % 8)
    padded = np.pad(noisy, padding, "symmetric")
    guide = padded if pilot is None else np.pad(pilot, padding, "symmetric")

    def shrink(job: tuple[int, slice]) -> None:
        channel, rows = job
        band = channel, slice(rows.start, rows.stop + 14)
        sums, weights = _shrink_band(padded[band], guide[band], pilot is None)
        inside = np.s_[7:-7, 7 : 7 + width]
        np.divide(sums[inside], weights[inside], out=restored[channel, rows])

    bands = list(blocks(slice(0, height), BAND_ROWS))
    parallel_map(shrink, [(channel, rows) for channel in range(channels) for rows in bands])
    return restored


@kernel(forceinline=True)
def _odd_half(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The odd frequencies of the transform. This matrix is symmetric, so it serves both ways."""
    return (
        C1 * a + C3 * b + C5 * c + C7 * d,
        C3 * a - C7 * b - C1 * c - C5 * d,
        C5 * a - C1 * b + C7 * c + C3 * d,
        C7 * a - C5 * b + C3 * c - C1 * d,
    )


@kernel(forceinline=True)
def _transform(x: Any) -> Any:
    """The orthonormal DCT-II of eight values."""
    y1, y3, y5, y7 = _odd_half(x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4])
    a, b, c, d = x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]
    y0, y4 = C4 * ((a + d) + (b + c)), C4 * ((a + d) - (b + c))
    y2, y6 = C2 * (a - d) + C6 * (b - c), C6 * (a - d) - C2 * (b - c)
    return y0, y1, y2, y3, y4, y5, y6, y7


@kernel(forceinline=True)
def _invert(y: Any) -> Any:
    e, f, g, h = _odd_half(y[1], y[3], y[5], y[7])
    outer, inner = C4 * (y[0] + y[4]), C4 * (y[0] - y[4])
    outer_step, inner_step = C2 * y[2] + C6 * y[6], C6 * y[2] - C2 * y[6]
    a, b, c, d = outer + outer_step, inner + inner_step, inner - inner_step, outer - outer_step
    return a + e, b + f, c + g, d + h, d - h, c - g, b - f, a - e


@kernel()
def _transform_columns(band: Planes, top: int, columns: Planes) -> None:
    width = band.shape[1]
    for x in range(0, width, 8):
        store_square(columns, x, width, _transform(load_square(band, top * width + x, width)))


@kernel()
def _shrink_row(columns: Planes, guide: Planes, hard: bool, out: Planes) -> None:
    """Shrink one row of patches. ``out[k, j]`` gets vertical frequency k of each patch's column
    j, times the patch's weight, and ``out[8, j]`` the weight, both where that column lies."""
    width = columns.shape[1]
    kept = np.empty((8, 8, 8), np.float32)
    limit = spread(THRESHOLD**2 if hard else 1.0)
    for x in range(0, width - 8, 8):
        noise_kept = spread(0)
        for k in range(8):
            coefficients = _transform(load_square(columns, k * width + x, 1))
            expected = coefficients if hard else _transform(load_square(guide, k * width + x, 1))
            for j in range(8):
                power = expected[j] * expected[j]
                gain = exceeds(power, limit) if hard else power / (power + limit)
                if k == 0 and j == 0:  # the mean has a flat prior
                    gain = spread(1)
                noise_kept += gain * gain
                store(kept, 64 * k + 8 * j, gain * coefficients[j])
        weight = 1 / noise_kept
        for k in range(8):
            shrunk = _invert(load_square(kept, 64 * k, 8))
            for j in range(8):
                store(out, (8 * k + j) * width + x + j, weight * shrunk[j])
            store(out, (64 + k) * width + x + k, weight)


@kernel(forceinline=True)
def _sum_eight(x: Any) -> Any:
    return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]))


@kernel()
def _shrink_band(band: Planes, pilot: Planes, hard: bool) -> tuple[Planes, Planes]:
    """The weighted sum of the shrunk patches over each pixel, and the sum of their weights."""
    height, width = band.shape
    sums, weights = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    columns, guide = np.zeros((8, width), np.float32), np.zeros((8, width), np.float32)
    shrunk, merged = np.zeros((9, 8, width), np.float32), np.zeros((9, 8), np.float32)
    for top in range(height - 7):
        _transform_columns(band, top, columns)
        if not hard:
            _transform_columns(pilot, top, guide)
        _shrink_row(columns, guide, hard, shrunk)
        for x in range(0, width, 8):
            for k in range(9):
                store(merged, 8 * k, _sum_eight(load_square(shrunk, 8 * k * width + x, width)))
            pixels = _invert(load_square(merged, 0, 8))
            for row in range(8):
                place = (top + row) * width + x
                store(sums, place, load(sums, place) + pixels[row])
                store(weights, place, load(weights, place) + load(merged, 64))
    return sums, weights
