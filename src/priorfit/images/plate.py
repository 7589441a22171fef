"""Filling gaps under the smooth prior with exponent 2: a thin plate through the known pixels."""

import math
import warnings

import numpy as np

from priorfit._base.errors import ConvergenceWarning
from priorfit._base.kernels import kernel
from priorfit._base.threads import parallel_map
from priorfit._base.types import BoolArray, FloatArray
from priorfit.images.conjugate_gradients import conjugate_gradients
from priorfit.images.narrow import fill_narrow_gaps
from priorfit.images.picture import Planes
from priorfit.images.tiles import around_holes, hole_width

TOLERANCE = 5e-5  # of the root mean square of the known values
MOST_STEPS = 5000
JOINED_SHARE = 0.35  # with more missing, the gaps have all but surely joined up
PENALTIES = 1e-6, 1e4
FINEST_STIFFNESS, COARSE_STIFFNESS = 20.0, 4.5  # u'L²u of one pixel, and of one spline above it


class Plate:
    """Minimises ``|known (u - data)|² + penalty u'(L² + tension L)u``. With no penalty, it
    interpolates.

    The preconditioner adds splines of every width up to that of the widest hole, each scaled by
    its own stiffness, so that a wide hole takes few more steps than a narrow one.
    """

    def __init__(
        self,
        missing: BoolArray,
        penalty: float = 0.0,
        tension: float = 0.0,
        dtype: type = np.float32,
    ) -> None:
        self.tension = tension
        self.known: Planes = (~missing).astype(dtype)
        self.pull = 1 / penalty if penalty else 0.0
        self.free = np.ones_like(self.known) if penalty else 1 - self.known
        scales = [self.free / (FINEST_STIFFNESS + 4 * tension + self.pull * self.known)]
        mass = self.known * (self.pull or FINEST_STIFFNESS)
        width = max(hole_width(missing), min(2 * penalty**0.25, max(missing.shape)))
        for level in range(int(math.log2(width)) if width > 2 else 0):
            mass = _coarsen(mass)
            scales.append(1 / (COARSE_STIFFNESS / 4**level + 2.5 * tension + mass / 2))
        self.scales = np.concatenate(scales, axis=None)

    def _bend(self, plane: Planes) -> Planes:
        curvature = laplacian(plane)
        bent = laplacian(curvature)
        if self.tension:
            bent += np.multiply(curvature, self.tension, out=curvature)
        return bent

    def _apply(self, plane: Planes) -> Planes:
        bent = self._bend(plane)
        if self.pull:
            return np.add(bent, self.pull * self.known * plane, out=bent)
        return np.multiply(bent, self.free, out=bent)

    def _precondition(self, residual: Planes) -> Planes:
        return _sum_levels(residual, self.scales, self.free)

    def solve(self, data: Planes, tolerance: float = TOLERANCE) -> Planes:
        """The plate for one plane, which must be finite everywhere."""
        count = max(float(self.known.sum(dtype=np.float64)), 1.0)
        mean = float((data * self.known).sum(dtype=np.float64)) / count
        plate = (data - mean) * self.known
        size = math.sqrt(float(np.vdot(plate, plate)) / count)
        residual = -self._bend(plate) * self.free
        steps = self._apply, self._precondition
        if not conjugate_gradients(*steps, plate, residual, tolerance * size, MOST_STEPS):
            message = f"The smooth fill had not settled after {MOST_STEPS:,} steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return np.add(plate, mean, out=plate)


def bending(planes: Planes) -> FloatArray:
    """``|L u|²`` for each plane."""
    return np.array([np.square(laplacian(plane)).sum(dtype=np.float64) for plane in planes])


def fill(
    planes: Planes, missing: BoolArray, penalties: FloatArray | None = None, tension: float = 0.0
) -> Planes:
    """The plate of each plane: through the known pixels, or near them if it has a penalty."""
    if penalties is not None:
        plates = [Plate(missing, float(penalty), tension) for penalty in penalties]
        return np.stack(parallel_map(lambda i: plates[i].solve(planes[i]), range(len(planes))))
    filled, wide = planes.copy(), missing
    if np.count_nonzero(missing) < JOINED_SHARE * missing.size:
        wide = fill_narrow_gaps(filled, missing, tension)
    for window in around_holes(wide, 2):
        solved = parallel_map(Plate(wide[window], 0.0, tension).solve, filled[:, *window])
        for plane, values in zip(filled, solved, strict=True):
            plane[window] = values
    return filled


def choose_penalty(plane: Planes, missing: BoolArray, noise_sd: float) -> float:
    """The penalty of most evidence, by MacKay's fixed point with a random probe for the trace."""
    probe = np.random.default_rng(0).choice(np.array([-1, 1], plane.dtype), plane.shape) * ~missing
    penalty = 1.0
    for _ in range(12):
        plate, previous = Plate(missing, penalty), penalty
        freedom = max(float(np.vdot(probe, plate.solve(probe))) - 1, 1.0)
        bent = bending(plate.solve(plane)[None])[0] + 1e-60
        penalty = float(np.clip(noise_sd**2 * freedom / bent, *PENALTIES))
        if abs(penalty / previous - 1) < 0.02:
            break
    return penalty


@kernel()
def laplacian(plane: Planes) -> Planes:
    """L times a plane, with mirrored borders. Differences come first, as they lose no digits."""
    height, width = plane.shape
    out = np.empty((height, width), plane.dtype)
    for y in range(height):
        above, row, below, line = (
            plane[max(y - 1, 0)],
            plane[y],
            plane[min(y + 1, height - 1)],
            out[y],
        )
        for x in range(width - 2):
            here = row[x + 1]
            line[x + 1] = ((here - row[x]) + (here - row[x + 2])) + (
                (here - above[x + 1]) + (here - below[x + 1])
            )
        for x, inner in ((0, min(1, width - 1)), (width - 1, max(width - 2, 0))):
            line[x] = (row[x] - row[inner]) + ((row[x] - above[x]) + (row[x] - below[x]))
    return out


@kernel()
def _sum_levels(residual: Planes, scales: Planes, free: Planes) -> Planes:
    """The splines of every width that fit ``residual``. ``scales`` holds each level's in turn."""
    steps, start = [residual * scales[: residual.size].reshape(residual.shape)], residual.size
    while start < scales.size:
        residual = _coarsen(residual)
        steps.append(residual * scales[start : start + residual.size].reshape(residual.shape))
        start += residual.size
    for level in range(len(steps) - 1, 0, -1):
        add_refined(steps[level], steps[level - 1])
    return steps[0] * free


@kernel()
def _coarsen(fine: Planes) -> Planes:
    """The transpose of ``add_refined``."""
    height, width = fine.shape
    coarse = np.zeros(((height + 1) // 2, (width + 1) // 2), fine.dtype)
    line, last = np.zeros(width + 3, fine.dtype), coarse.shape[1] - 1
    for y in range(height):
        row = fine[y]
        for x in range(width):
            line[x + 1] = row[x]
        line[0] = row[0]
        if width % 2 == 0:
            line[width + 1] = row[width - 1]
        near, far = coarse[y // 2], coarse[min(max(y // 2 + 2 * (y % 2) - 1, 0), len(coarse) - 1)]
        for x in range(last + 1):
            share = (line[2 * x] + line[2 * x + 3] + 3 * (line[2 * x + 1] + line[2 * x + 2])) / 16
            near[x] += 3 * share
            far[x] += share
    return coarse


@kernel()
def add_refined(coarse: Planes, fine: Planes) -> None:
    """Add to ``fine`` the quadratic splines whose coefficients are ``coarse``."""
    height, width = fine.shape
    count = coarse.shape[1]
    line = np.empty(count + 2, fine.dtype)
    for y in range(height):
        near, far = coarse[y // 2], coarse[min(max(y // 2 + 2 * (y % 2) - 1, 0), len(coarse) - 1)]
        for x in range(count):
            line[x + 1] = (3 * near[x] + far[x]) / 16
        line[0], line[count + 1] = line[1], line[count]
        row = fine[y]
        for x in range(width // 2):
            row[2 * x] += 3 * line[x + 1] + line[x]
            row[2 * x + 1] += 3 * line[x + 1] + line[x + 2]
        if width % 2:
            row[width - 1] += 3 * line[count] + line[count - 1]
