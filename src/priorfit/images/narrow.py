"""The thin plate over specks, scratches and small holes, by factoring each one's equations.

Gaps more than two pixels apart are independent. A breadth-first search finds each, and numbers
its pixels so that its matrix, and so the Cholesky factor, lie close to the diagonal.
"""

import numpy as np

from priorfit._base.kernels import kernel
from priorfit._base.types import BoolArray, FloatArray, IntArray
from priorfit.images.picture import Places, Planes

MOST_BAND = 80  # the mean row length of a factor, past which iterating is quicker
MOST_ENTRIES = 2**22
# The pixels that bending links to one, as steps down and across.
DOWN = (0, 0, -1, 1, -1, -1, 1, 1, 0, 0, -2, 2)
ACROSS = (-1, 1, 0, 0, -1, 1, -1, 1, -2, 2, 0, 0)


def fill_narrow_gaps(planes: Planes, missing: BoolArray, tension: float) -> BoolArray:
    """Fill the narrow gaps of ``planes`` in place, and return the mask of what is left."""
    left = np.array(missing, order="C")
    _fill(planes, left, np.flatnonzero(left), tension)
    return left


@kernel()
def _search(seed: int, missing: BoolArray, numbers: Places, places: Places, firsts: Places) -> int:
    """Number the gap around ``seed`` and return its size. ``places`` gets each pixel's row and
    column, and ``firsts`` the lowest number that it is linked to."""
    height, width = missing.shape
    places[0, 0], places[0, 1], firsts[0] = seed // width, seed % width, 0
    numbers[seed // width, seed % width] = 0
    size, done = 1, 0
    while done < size:
        for link in range(12):
            y, x = places[done, 0] + DOWN[link], places[done, 1] + ACROSS[link]
            if 0 <= y < height and 0 <= x < width and missing[y, x] and numbers[y, x] < 0:
                numbers[y, x], places[size, 0], places[size, 1], firsts[size] = size, y, x, done
                size += 1
        done += 1
    return size


@kernel(forceinline=True)
def _degree(y: int, x: int, height: int, width: int) -> int:
    return (y > 0) + (x > 0) + (y < height - 1) + (x < width - 1)


@kernel()
def _assemble(
    planes: Planes, numbers: Places, places: Places, starts: IntArray, tension: float
) -> tuple[FloatArray, FloatArray]:
    """The lower triangle of L² + tension L, with entry (i, j) at ``starts[i] + j``, and for each
    plane the pull of the known pixels."""
    height, width = numbers.shape
    matrix, pulls = np.zeros(starts[-1] + len(starts)), np.zeros((len(planes), len(starts)))
    for i in range(len(starts)):
        degree = _degree(places[i, 0], places[i, 1], height, width)
        matrix[starts[i] + i] = degree * (degree + 1 + tension)
        for link in range(12):
            y, x = places[i, 0] + DOWN[link], places[i, 1] + ACROSS[link]
            if 0 <= y < height and 0 <= x < width:
                entry = 1.0 if link >= 8 else 2.0
                if link < 4:
                    entry = -(degree + _degree(y, x, height, width) + tension)
                if numbers[y, x] < 0:
                    for plane in range(len(planes)):
                        pulls[plane, i] -= entry * planes[plane, y, x]
                elif numbers[y, x] < i:
                    matrix[starts[i] + numbers[y, x]] = entry
    return matrix, pulls


@kernel(fastmath=True, _nrt=False)
def _solve(matrix: FloatArray, starts: IntArray, firsts: Places, pulls: FloatArray) -> None:
    """Overwrite ``matrix`` with its Cholesky factor, whose diagonal is kept inverted, and
    ``pulls`` with the solutions. ``firsts`` never falls, so no row starts before an earlier one."""
    for i in range(len(starts)):
        first = firsts[i]
        row = matrix[starts[i] + first :]
        for j in range(i - first + 1):
            other, rest = matrix[starts[first + j] + first :], row[j]
            for k in range(j):
                rest -= row[k] * other[k]
            row[j] = rest * other[j] if first + j < i else 1 / np.sqrt(rest)
    for plane in range(len(pulls)):
        for i in range(len(starts)):
            row, values = matrix[starts[i] + firsts[i] :], pulls[plane, firsts[i] :]
            rest = pulls[plane, i]
            for k in range(i - firsts[i]):
                rest -= row[k] * values[k]
            pulls[plane, i] = rest * matrix[starts[i] + i]
        for i in range(len(starts) - 1, -1, -1):
            row, values = matrix[starts[i] + firsts[i] :], pulls[plane, firsts[i] :]
            pulls[plane, i] = value = pulls[plane, i] * matrix[starts[i] + i]
            for k in range(i - firsts[i]):
                values[k] -= row[k] * value


@kernel()
def _fill(planes: Planes, missing: BoolArray, seeds: IntArray, tension: float) -> None:
    numbers, width = np.full(missing.shape, -1, np.int32), missing.shape[1]
    places, firsts = np.empty((seeds.size, 2), np.int32), np.empty(seeds.size, np.int32)
    starts = np.empty(seeds.size, np.int64)
    for seed in seeds:
        if numbers[seed // width, seed % width] >= 0:
            continue
        size, entries = _search(seed, missing, numbers, places, firsts), 0
        for i in range(size):
            starts[i] = entries - firsts[i]
            entries += i - firsts[i] + 1
        if entries <= min(MOST_BAND * size, MOST_ENTRIES) and size < missing.size:
            matrix, values = _assemble(planes, numbers, places, starts[:size], tension)
            _solve(matrix, starts[:size], firsts, values)
            for i in range(size):
                missing[places[i, 0], places[i, 1]] = False
                for plane in range(len(planes)):
                    planes[plane, places[i, 0], places[i, 1]] = values[plane, i]
