"""Total variation, the lasso of pictures, by Chambolle and Pock's primal-dual method.

The objective is ``sum(fidelity (u - data)²) / 2 + TV(u)``, where TV adds up the length of each
pixel's forward differences, taken over both directions and all planes together.
"""

import math
import warnings
from collections.abc import Iterator
from itertools import islice

import numpy as np

from priorfit._base.errors import ConvergenceWarning
from priorfit._base.kernels import kernel
from priorfit._base.threads import parallel_map, split_evenly
from priorfit._base.types import BoolArray
from priorfit.images.picture import Planes

MOST_ROUNDS = 10_000
ROUND_STEPS = 8
BAND_VALUES = 131_072
EXACT = 1e15  # a fidelity that holds a pixel at its datum


class Solver:
    """Holds ``state``: the estimate, and the dual variables down and across, for each plane."""

    def __init__(self, start: Planes) -> None:
        self.state = np.zeros((3, *start.shape), start.dtype)
        self.state[0] = start

    @property
    def estimate(self) -> Planes:
        return self.state[0]

    def advance(self, data: Planes, fidelity: Planes, step: float, convexity: float = 0.0) -> float:
        """Take a round of steps, which shrink if ``convexity`` is given. Returns the next step.

        ``fidelity`` has one row for each of the picture's, or one for all.
        """
        steps = [step]
        for _ in range(ROUND_STEPS):
            steps.append(steps[-1] / math.sqrt(1 + 2 * convexity * steps[-1]))
        schedule, height = np.array(steps, data.dtype), data.shape[1]
        bands = split_evenly(height, min(data.size // BAND_VALUES, height // (8 * ROUND_STEPS)))
        if len(bands) == 1:
            _iterate(self.state, data, fidelity, 0, schedule, _scratch(data))
            return steps[-1]
        updated = np.empty_like(self.state)

        def run(rows: slice) -> None:
            # A step carries news one row, so a band with this margin needs nothing of the others.
            top = max(rows.start - ROUND_STEPS, 0)
            band = self.state[:, :, top : rows.stop + ROUND_STEPS].copy()
            _iterate(band, data, fidelity, top, schedule, _scratch(data))
            updated[:, :, rows] = band[:, :, rows.start - top : rows.stop - top]

        parallel_map(run, bands)
        self.state = updated
        return steps[-1]

    def gap(self, data: Planes, fidelity: Planes) -> float:
        """The duality gap over the objective. A pixel with no datum has no finite share of the
        gap, and adds the objective's slope there times the mean length of the differences."""
        bands = split_evenly(data.shape[1], data.size // BAND_VALUES)
        parts = parallel_map(
            lambda rows: _measure(
                self.state, data, fidelity, rows.start, rows.stop, _scratch(data)
            ),
            bands,
        )
        variation, misfit, gap, slope = np.sum(parts, axis=0)
        return float((gap + slope * variation / data.size) / (variation + misfit + 1e-300))


def _scratch(data: Planes) -> Planes:
    """Rows for the kernels. They allocate nothing, so that Numba counts no references to views."""
    return np.empty((3, len(data), data.shape[2] + 1), data.dtype)


def rounds(
    data: Planes, strength: float, missing: BoolArray | None = None
) -> Iterator[tuple[Solver, Planes]]:
    """Yield the solver and the fidelity after each round towards the minimum of
    ``|known (u - data)|² / 2 + strength TV(u)``. ``data`` holds a guess at missing pixels."""
    weight, solver = 1 / max(strength, 1 / EXACT), Solver(data)
    # The first step should be about as long as the estimate has to move.
    rough = float(np.abs(np.diff(data.ravel()[:: 1 + 2 * (data.size // 20_000)], append=0)).mean())
    if missing is None:
        fidelity, convexity = np.full((1, data.shape[2]), weight, data.dtype), 0.5 * weight
        step = min(3 / weight, rough) + 1e-15
    else:
        fidelity, convexity = np.where(missing, 0, weight).astype(data.dtype), 0.0
        step = min(0.1 * rough, strength or rough) + 1e-15
    while True:
        step = solver.advance(data, fidelity, step, convexity)
        yield solver, fidelity


def solve(
    data: Planes, strength: float, tolerance: float, missing: BoolArray | None = None
) -> Planes:
    """Take ``rounds`` until the relative gap is at most ``tolerance``."""
    if missing is None and strength > 0.5 and strength >= _flattening_strength(data):
        return np.broadcast_to(data.mean(axis=(1, 2), keepdims=True, dtype=np.float64), data.shape)
    due = 2
    for count, (solver, fidelity) in enumerate(
        islice(rounds(data, strength, missing), MOST_ROUNDS), 1
    ):
        if count >= due:
            due = int(1.1 * count)
            if (gap := solver.gap(data, fidelity)) <= tolerance:
                return solver.estimate
    message = f"Total variation stopped at a relative gap of {gap:.1e}, short of {tolerance:g}."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return solver.estimate


def _flattening_strength(data: Planes) -> float:
    """A strength from which the minimum is constant: running sums are then a feasible dual."""
    rows = data.mean(axis=2, keepdims=True, dtype=np.float64)
    down, across = np.cumsum(rows - rows.mean(axis=1, keepdims=True), 1), np.cumsum(data - rows, 2)
    return math.sqrt((down**2 + across**2).sum(axis=0).max())


@kernel(forceinline=True, _nrt=False)
def _divergence(state: Planes, plane: int, y: int, out: Planes) -> None:
    down, across = state[1, plane, y], state[2, plane, y]
    above, inside = state[1, plane, max(y - 1, 0)], out.dtype.type(y > 0)
    out[0] = down[0] - inside * above[0] + across[0]
    for x in range(out.size - 1):
        out[x + 1] = down[x + 1] - inside * above[x + 1] + across[x + 1] - across[x]


@kernel(fastmath=True, _nrt=False)
def _iterate(
    state: Planes, data: Planes, fidelity: Planes, top: int, steps: Planes, ahead: Planes
) -> None:
    """Update ``state``, which starts at row ``top`` of the data, in one sweep down for each step:
    a row's primal update, then the dual update of the row above, while both are in cache."""
    _, planes, height, width = state.shape
    one = state.dtype.type(1)
    line = ahead[2, 0, :width]  # the other two hold rows of the extrapolated estimate
    for index in range(steps.size - 1):
        step, momentum = steps[index], steps[index + 1] / steps[index]
        dual_step = state.dtype.type(0.125) / steps[index + 1]
        for y in range(height + 1):
            for plane in range(planes if y < height else 0):
                _divergence(state, plane, y, line)
                estimate, datum, new = state[0, plane, y], data[plane, top + y], ahead[y % 2, plane]
                weight = fidelity[min(top + y, len(fidelity) - 1)]
                for x in range(width):
                    moved = estimate[x] - datum[x] + step * line[x]
                    value = datum[x] + moved / (one + step * weight[x])
                    new[x] = value + momentum * (value - estimate[x])
                    estimate[x] = value
                new[width] = new[width - 1]
            if y == 0:
                continue
            for x in range(width):
                line[x] = 0
            for plane in range(planes):
                here, below = ahead[(y - 1) % 2, plane], ahead[min(y, height - 1) % 2, plane]
                down, across = state[1, plane, y - 1], state[2, plane, y - 1]
                for x in range(width):
                    p = down[x] + dual_step * (below[x] - here[x])
                    q = across[x] + dual_step * (here[x + 1] - here[x])
                    down[x], across[x] = p, q
                    line[x] += p * p + q * q
            for x in range(width):
                line[x] = one / np.sqrt(max(line[x], one))
            for plane in range(planes):
                down, across = state[1, plane, y - 1], state[2, plane, y - 1]
                for x in range(width):
                    down[x] *= line[x]
                    across[x] *= line[x]


@kernel(fastmath=True, _nrt=False)
def _measure(
    state: Planes, data: Planes, fidelity: Planes, first: int, last: int, scratch: Planes
) -> tuple[float, float, float, float]:
    """For some rows: the variation, the misfit, the gap, and the slope at pixels with no data."""
    _, planes, height, width = state.shape
    line, squares, here = scratch[0, 0, :width], scratch[1, 0], scratch[2, 0]
    zero = state.dtype.type(0)
    variation = misfit = gap = slope = 0.0
    for y in range(first, last):
        weight = fidelity[min(y, len(fidelity) - 1)]
        row_variation = row_misfit = row_excess = row_slope = aligned = zero
        for x in range(width):
            squares[x] = 0
        for plane in range(planes):
            _divergence(state, plane, y, line)
            estimate, below = state[0, plane, y], state[0, plane, min(y + 1, height - 1)]
            down, across, datum = state[1, plane, y], state[2, plane, y], data[plane, y]
            for x in range(width):
                here[x] = estimate[x]
            here[width] = here[width - 1]
            for x in range(width):
                p, q, error = below[x] - here[x], here[x + 1] - here[x], here[x] - datum[x]
                squares[x] += p * p + q * q
                aligned += p * down[x] + q * across[x]
                pull = weight[x] * error - line[x]
                row_misfit += weight[x] * error * error
                row_excess += pull * pull / weight[x] if weight[x] > 0 else zero
                row_slope += zero if weight[x] > 0 else abs(pull)
        for x in range(width):
            row_variation += np.sqrt(squares[x])
        variation, misfit, slope = (
            variation + row_variation,
            misfit + row_misfit / 2,
            slope + row_slope,
        )
        gap += row_variation - aligned + row_excess / 2
    return variation, misfit, gap, slope
