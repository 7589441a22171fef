"""Groups of similar 8 x 8 patches, each restored under a Gaussian prior of its own.

Values are in units of the noise's standard deviation. A patch is named by the flat index of its
top left pixel.
"""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from priorfit._base.kernels import kernel
from priorfit._base.threads import parallel_map, split_evenly
from priorfit._base.types import BoolArray, IntArray
from priorfit.images.lanes import (
    exceeds,
    load,
    load_square,
    spread,
    store,
    store_square,
    total,
    transposed,
)
from priorfit.images.picture import Places, Planes

MEMBERS = 32
WINDOW = 42, 40  # the patches that are searched, down and across
SMALLEST_SIDE = 15  # leaves 8 x 8 patches to choose from
BAND_ROWS = 20  # rows of groups in one thread's job
# Past this ratio of a patch's energy to the noise's, float32 cannot factor the group.
CLEAREST = 3e5


class Band(NamedTuple):
    """Some groups, one a row of ``members``, and the ``rows`` from whose first they count."""

    rows: slice
    members: Places


class Groups(NamedTuple):
    """The groups of a plane, and the number of their patches over each pixel."""

    bands: list[Band]
    counts: Planes


def find_groups(
    guide: Planes, first: int = 0, stride: int = 8, wanted: BoolArray | None = None
) -> Groups:
    """For patches on a grid that covers the plane ``guide``, or its ``wanted`` pixels, the nearest
    in value within a window. ``first`` and ``stride`` set the grid."""
    tops, lefts = (
        np.array(sorted({0, *range(first, side - 8, stride), side - 8})) for side in guide.shape
    )
    corners = np.add.outer(tops * guide.shape[1], lefts).ravel()
    if wanted is not None:
        patches = sliding_window_view(wanted, (8, 8))[np.ix_(tops, lefts)]
        corners = corners[patches.any(axis=(2, 3)).ravel()]

    def search(some: slice) -> Band:
        members = _search(guide, corners[some])
        top, last = (int(place) // guide.shape[1] for place in (members.min(), members.max()))
        return Band(slice(top, last + 8), members - top * guide.shape[1])

    jobs = split_evenly(corners.size, 2 * math.ceil(corners.size / lefts.size / BAND_ROWS / 2))
    groups = Groups(parallel_map(search, jobs), np.full_like(guide, 1e-30))
    for band in groups.bands:
        _count(band.members, groups.counts[band.rows])
    return groups


def shrink_groups(noisy: Planes, pilot: Planes | None, groups: Groups, variance: float) -> Planes:
    """The mean over groups of each patch's posterior mean, for noise of this ``variance``, under
    a Gaussian prior with the covariance of the group's patches in ``pilot``, or else its own.
    A pixel in no group becomes zero."""

    def shrink(job: tuple[int, Band]) -> Planes:
        part, members = np.s_[job[0], job[1].rows], job[1].members
        model = noisy if pilot is None else pilot
        return _shrink_band(noisy[part], model[part], pilot is None, members, variance)

    sums, jobs = np.zeros_like(noisy), list(product(range(len(noisy)), groups.bands))
    for (plane, band), part in zip(jobs, parallel_map(shrink, jobs), strict=True):
        sums[plane, band.rows] += part
    return np.divide(sums, groups.counts, out=sums)


@kernel(forceinline=True)
def _add_square(sums: Any, step: Any) -> Any:
    return sums + step * step


@kernel()
def _measure(guide: Planes, patch: int, corner: int, distances: Planes) -> None:
    """Squared distances from ``patch`` to those in a window, 6 rows of 8 at a time: as many as
    fit in registers, where each line of pixels stays until all 6 have used it."""
    width, (rows, columns) = guide.shape[1], distances.shape
    pixels = guide.ravel()
    for row in range(0, rows, 6):
        for column in range(0, columns, 8):
            a = b = c = d = e = f = spread(0)
            for across in range(8):
                place = corner + row * width + column + across
                p, q, r, s, t = load_square(guide, place, width)[:5]
                for down in range(8):
                    u = load(guide, place + (down + 5) * width)
                    x = spread(pixels[np.uintp(patch + down * width + across)])
                    a, b, c = _add_square(a, p - x), _add_square(b, q - x), _add_square(c, r - x)
                    d, e, f = _add_square(d, s - x), _add_square(e, t - x), _add_square(f, u - x)
                    p, q, r, s, t = q, r, s, t, u
            for line, sums in enumerate((a, b, c, d, e, f)):
                store(distances, (row + line) * columns + column, sums)


@kernel()
def _cutoff(distances: Planes, wanted: int) -> np.float32:
    """A value above ``wanted`` of the distances, and above more only where they tie."""
    low, high = 1e-6, 1e36
    for _ in range(24):
        middle = np.sqrt(low * high)
        below = spread(0)
        for place in range(0, distances.size, 24):
            below += (
                exceeds(middle, load(distances, place))
                + exceeds(middle, load(distances, place + 8))
                + exceeds(middle, load(distances, place + 16))
            )
        if total(below) == wanted:
            return np.float32(middle)
        low, high = (low, middle) if total(below) > wanted else (middle, high)
    return np.float32(high)


@kernel()
def _search(guide: Planes, corners: IntArray) -> Places:
    height, width = guide.shape
    rows, columns = min(WINDOW[0], height - 7) // 6 * 6, min(WINDOW[1], width - 7) // 8 * 8
    distances = np.empty((rows, columns), np.float32)
    members = np.empty((corners.size, MEMBERS), np.int32)
    for group in range(len(members)):
        y, x = divmod(corners[group], width)
        top = min(max(y - rows // 2, 0), height - 7 - rows)
        left = min(max(x - columns // 2, 0), width - 7 - columns)
        _measure(guide, y * width + x, top * width + left, distances)
        # The patch itself leads its group, even among equals, so that every pixel is covered.
        distances[y - top, x - left] = np.inf
        for member in range(MEMBERS):
            members[group, member] = y * width + x
        cutoff, found = _cutoff(distances, MEMBERS - 1), 1
        for row in range(rows):
            for start in range(0, columns, 8):
                if total(exceeds(cutoff, load(distances, row * columns + start))):
                    for column in range(start, start + 8):
                        if found < MEMBERS and distances[row, column] < cutoff:
                            members[group, found] = (top + row) * width + left + column
                            found += 1
    return members


@kernel()
def _multiply(left: Planes, right: Planes, out: Planes) -> None:
    """``out = left @ right``, in blocks of 4 x 16 that stay in registers."""
    width = right.shape[1]
    for row in range(0, len(left), 4):
        for column in range(0, width, 16):
            a = b = c = d = e = f = g = h = spread(0)
            for k in range(len(right)):
                u, v = load(right, k * width + column), load(right, k * width + column + 8)
                p, q, r, s = left[row, k], left[row + 1, k], left[row + 2, k], left[row + 3, k]
                a, c, e, g = a + p * u, c + q * u, e + r * u, g + s * u
                b, d, f, h = b + p * v, d + q * v, f + r * v, h + s * v
            for line, (first, second) in enumerate(((a, b), (c, d), (e, f), (g, h))):
                store(out, (row + line) * width + column, first)
                store(out, (row + line) * width + column + 8, second)


@kernel()
def _transpose(matrix: Planes, out: Planes) -> None:
    height, width = matrix.shape
    for row in range(0, height, 8):
        for column in range(0, width, 8):
            square = load_square(matrix, row * width + column, width)
            store_square(out, column * height + row, height, transposed(square))


@kernel()
def _whiten(gram: Planes, patches: Planes, ridge: float) -> None:
    """Overwrite ``patches`` with L⁻¹ ``patches`` and ``gram`` with Lᵀ, for the Cholesky factor L
    of ``gram + ridge I``. The diagonal of ``gram`` is inverted, and below it is scrap."""
    for k in range(MEMBERS):
        a, b = load(gram, 32 * k), load(gram, 32 * k + 8)
        c, d = load(gram, 32 * k + 16), load(gram, 32 * k + 24)
        e, f, g, h, p, q, r, s = load_square(patches, 64 * k, 8)
        pivot = gram[k, k] + np.float32(ridge)
        for i in range(k):
            share = gram[i, k]
            pivot -= share * share
            a, b = a - share * load(gram, 32 * i), b - share * load(gram, 32 * i + 8)
            c, d = c - share * load(gram, 32 * i + 16), d - share * load(gram, 32 * i + 24)
            x = load_square(patches, 64 * i, 8)
            e, f, g, h = e - share * x[0], f - share * x[1], g - share * x[2], h - share * x[3]
            p, q, r, s = p - share * x[4], q - share * x[5], r - share * x[6], s - share * x[7]
        scale = np.float32(1) / np.sqrt(pivot)
        for part, lanes in enumerate((a, b, c, d)):
            store(gram, 32 * k + 8 * part, scale * lanes)
        for part, lanes in enumerate((e, f, g, h, p, q, r, s)):
            store(patches, 64 * k + 8 * part, scale * lanes)
        gram[k, k] = scale


@kernel()
def _take_noise(factor: Planes, whitened: Planes, patches: Planes, ridge: float) -> None:
    """Subtract ``ridge`` L⁻ᵀ ``whitened`` from ``patches``, for what ``_whiten`` has left."""
    for k in range(MEMBERS - 1, -1, -1):
        a, b, c, d, e, f, g, h = load_square(whitened, 64 * k, 8)
        for i in range(MEMBERS - 1, k, -1):
            share, x = factor[k, i], load_square(whitened, 64 * i, 8)
            a, b, c, d = a - share * x[0], b - share * x[1], c - share * x[2], d - share * x[3]
            e, f, g, h = e - share * x[4], f - share * x[5], g - share * x[6], h - share * x[7]
        for part, lanes in enumerate((a, b, c, d, e, f, g, h)):
            place, solved = 64 * k + 8 * part, factor[k, k] * lanes
            store(whitened, place, solved)
            store(patches, place, load(patches, place) - ridge * solved)


@kernel()
def _gather(plane: Planes, members: Places, patches: Planes) -> np.float32:
    """Copy each patch into a row of ``patches``, less the mean of all, and return that mean."""
    width, sums = plane.shape[1], spread(0)
    for place in members:
        x = load_square(plane, place, width)
        sums += ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]))
    mean = total(sums) / np.float32(patches.size)
    for member in range(MEMBERS):
        for row in range(8):
            store(patches, 64 * member + 8 * row, load(plane, members[member] + row * width) - mean)
    return mean


@kernel()
def _shrink_band(
    noisy: Planes, pilot: Planes, same: bool, groups: Places, variance: float
) -> Planes:
    """The sum of the restored patches over each pixel.

    With patches as the rows of Y and of the pilot's P, the posterior mean is
    Y Pᵀ (P Pᵀ + 32 variance I)⁻¹ P: a system the size of the group, not of the patch.
    Where they are the ``same``, that is Y - 32 variance (Y Yᵀ + 32 variance I)⁻¹ Y.
    """
    sums, width = np.zeros(noisy.shape, np.float32), noisy.shape[1]
    patches, basis = np.empty((MEMBERS, 64), np.float32), np.empty((MEMBERS, 64), np.float32)
    flipped, square = np.empty((64, MEMBERS), np.float32), np.empty((MEMBERS, MEMBERS), np.float32)
    for group in range(len(groups)):
        members = groups[group]
        mean = _gather(pilot, members, basis)
        _transpose(basis, flipped)
        _multiply(basis, flipped, square)
        energy = np.float32(0)
        for member in range(MEMBERS):
            energy = max(energy, square[member, member])
        restored = basis
        if energy < CLEAREST * MEMBERS * variance:
            mean = _gather(noisy, members, patches)
            _whiten(square, basis, MEMBERS * variance)
            if same:
                _take_noise(square, basis, patches, MEMBERS * variance)
            else:
                _transpose(basis, flipped)
                _multiply(patches, flipped, square)
                _multiply(square, basis, patches)
            restored = patches
        for member in range(MEMBERS):
            for row in range(8):
                place = members[member] + row * width
                store(
                    sums, place, load(sums, place) + (load(restored, 64 * member + 8 * row) + mean)
                )
    return sums


@kernel()
def _count(groups: Places, counts: Planes) -> None:
    """Add to ``counts`` the number of patches over each pixel."""
    width = counts.shape[1]
    for corner in groups.ravel():
        for place in range(corner, corner + 8 * width, width):
            store(counts, place, load(counts, place) + 1)
