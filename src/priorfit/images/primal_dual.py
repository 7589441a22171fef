"""Total variation, the lasso of pictures, by Chambolle and Pock's primal-dual method.

The objective is ``sum(fidelity (u - data)²) / 2 + TV(u)``, where TV adds up the length of each
pixel's forward differences, taken over both directions and all planes together.
"""

import math
import warnings
from itertools import pairwise

import numpy as np

from priorfit._base.errors import ConvergenceWarning
from priorfit._base.kernels import kernel
from priorfit._base.threads import parallel_map, split_evenly, thread_count
from priorfit._base.types import BoolArray
from priorfit.images.picture import Planes
from priorfit.images.tiles import hole_width

MOST_ROUNDS = 10_000
ROUND_STEPS = 8
HALO = ROUND_STEPS + 1  # a step carries news one row, and the gap looks one row further
BAND_VALUES = 32_000
LONGEST_STEP = 0.12  # in a hole among exact pixels, of planes that run from about -1 to 1
EXACT = 1e15  # a fidelity that holds a pixel at its datum


class _Band:
    """One thread's ``rows``. Its ``state``, which includes halos, holds the estimate and the dual
    variables down and across, the last one place late, after a zero for the left border."""

    def __init__(self, start: Planes, rows: slice) -> None:
        self.top = max(rows.start - HALO, 0)
        self.first, self.last = rows.start - self.top, rows.stop - self.top
        planes, height, width = (part := start[:, self.top : rows.stop + HALO]).shape
        self.state = np.zeros((3, planes, height, width + 8), start.dtype)
        self.state[0, :, :, :width] = part
        # The kernels allocate nothing, so that Numba counts no references to their views.
        self.scratch = np.zeros((1 + ROUND_STEPS, 2, planes, width + 8), start.dtype)


class Solver:
    """Takes rounds of steps, which start at ``step`` and shrink if ``convexity`` is given."""

    def __init__(self, start: Planes, step: float, convexity: float = 0.0) -> None:
        self.step, self.convexity, (_, height, self.width) = step, convexity, start.shape
        count = min(thread_count(), start.size // BAND_VALUES, height // (4 * HALO))
        self.bands = [_Band(start, rows) for rows in split_evenly(height, count)]

    def estimate(self) -> Planes:
        parts = [band.state[0, :, band.first : band.last, : self.width] for band in self.bands]
        return np.concatenate(parts, axis=1)

    def advance(self, data: Planes, fidelity: Planes) -> float:
        """Take a round, and return the duality gap over the objective.

        ``fidelity`` has a row for each of the picture's, or one for all. A pixel with none has no
        finite share of the gap, and adds the objective's slope there times the mean variation.
        """
        steps = np.empty(ROUND_STEPS + 1, data.dtype)
        for index in range(ROUND_STEPS):
            steps[index] = self.step
            steps[-1] = self.step = self.step / math.sqrt(1 + 2 * self.convexity * self.step)

        def run(band: _Band) -> tuple[float, float, float, float]:
            problem = band.state, data, fidelity, band.top
            return _round(*problem, steps, band.first, band.last, band.scratch)

        variation, misfit, gap, slope = map(sum, zip(*parallel_map(run, self.bands), strict=True))
        for upper, lower in pairwise(self.bands):
            upper.state[:, :, -HALO:] = lower.state[:, :, HALO : 2 * HALO]
            lower.state[:, :, :HALO] = upper.state[:, :, -2 * HALO : -HALO]
        return float((gap + slope * variation / data.size) / (variation + misfit + 1e-300))


def start_solver(
    data: Planes, strength: float, missing: BoolArray | None = None
) -> tuple[Solver, Planes]:
    """The solver and the fidelity for ``|known (u - data)|² / 2 + strength TV(u)``. ``data``
    holds a guess at missing pixels. With no strength, the known pixels are held exactly."""
    weight = 1 / max(strength, 1 / EXACT)
    # The first step should be about as long as the estimate has to move.
    some = data.ravel()[:: 1 + 2 * (data.size // 4000)]
    rough = float(np.abs(some[1:] - some[:-1]).sum()) / some.size + 1e-12
    if missing is None:
        fidelity = np.full((1, data.shape[2]), weight, data.dtype)
        return Solver(data, min(2 / weight, rough / 2), weight / 2), fidelity
    fidelity = np.where(missing, 0, weight).astype(data.dtype)
    step = rough * math.sqrt(hole_width(missing)) / 5
    return Solver(data, min(step, strength or LONGEST_STEP)), fidelity


def solve(
    data: Planes, strength: float, tolerance: float, missing: BoolArray | None = None
) -> Planes:
    """Run the solver that ``start_solver`` makes until its relative gap is within ``tolerance``."""
    if missing is None and strength > 1 and strength >= _flattening_strength(data):
        return np.broadcast_to(data.mean(axis=(1, 2), keepdims=True, dtype=np.float64), data.shape)
    solver, fidelity = start_solver(data, strength, missing)
    for _ in range(MOST_ROUNDS):
        if (gap := solver.advance(data, fidelity)) <= tolerance:
            break
    else:
        message = f"Total variation stopped at a relative gap of {gap:.1e}, short of {tolerance:g}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return solver.estimate()


def _flattening_strength(data: Planes) -> float:
    """A strength from which the minimum is constant: running sums are then a feasible dual."""
    rows = data.mean(axis=2, keepdims=True, dtype=np.float64)
    down, across = np.cumsum(rows - rows.mean(axis=1, keepdims=True), 1), np.cumsum(data - rows, 2)
    return math.sqrt((down**2 + across**2).sum(axis=0).max())


@kernel(fastmath=True, forceinline=True, _nrt=False)
def _move_primal(
    state: Planes, plane: int, y: int, datum: Planes, weight: Planes, steps: Planes, ahead: Planes
) -> None:
    """Step one row of the estimate, and write its extrapolation to ``ahead``."""
    estimate, down, across = state[0, plane, y], state[1, plane, y], state[2, plane, y]
    above, inside, one = (
        state[1, plane, max(y - 1, 0)],
        state.dtype.type(y > 0),
        state.dtype.type(1),
    )
    step, momentum = steps[0], steps[1] / steps[0]
    for x in range(datum.size):
        divergence = down[x] - inside * above[x] + across[x + 1] - across[x]
        value = datum[x] + (estimate[x] - datum[x] + step * divergence) / (one + step * weight[x])
        ahead[x] = value + momentum * (value - estimate[x])
        estimate[x] = value
    ahead[datum.size] = ahead[datum.size - 1]


@kernel(fastmath=True, forceinline=True, _nrt=False)
def _move_dual(
    state: Planes, y: int, here: Planes, below: Planes, step: float, line: Planes
) -> None:
    """Step one row of the dual variables, and pull each pixel's back into the unit ball."""
    planes, one = state.shape[1], state.dtype.type(1)
    for plane in range(planes):
        down, across, row, next_row = (
            state[1, plane, y],
            state[2, plane, y],
            here[plane],
            below[plane],
        )
        others = state.dtype.type(plane > 0)
        for x in range(line.size):
            p = down[x] + step * (next_row[x] - row[x])
            q = across[x + 1] + step * (row[x + 1] - row[x])
            if planes == 1:
                shrink = one / np.sqrt(max(p * p + q * q, one))
                p, q = shrink * p, shrink * q
            else:
                line[x] = others * line[x] + p * p + q * q
            down[x], across[x + 1] = p, q
    for plane in range(planes if planes > 1 else 0):
        down, across = state[1, plane, y], state[2, plane, y]
        for x in range(line.size):
            shrink = one / np.sqrt(max(line[x], one))
            down[x], across[x + 1] = shrink * down[x], shrink * across[x + 1]


@kernel(fastmath=True, _nrt=False)
def _iterate(
    state: Planes, data: Planes, fidelity: Planes, top: int, steps: Planes, rows: Planes
) -> None:
    """Update ``state``, which starts at row ``top`` of the data. All the steps go down it together,
    each one row behind the last, so that a row is fetched from memory once a round."""
    height, line = state.shape[2], rows[0, 0, 0, : data.shape[2]]
    for front in range(height + ROUND_STEPS):
        for index in range(max(front - height, 0), min(front + 1, ROUND_STEPS)):
            y, ahead = front - index, rows[1 + index]
            for plane in range(len(data) if y < height else 0):
                datum, weight = data[plane, top + y], fidelity[min(top + y, len(fidelity) - 1)]
                _move_primal(state, plane, y, datum, weight, steps[index:], ahead[y % 2, plane])
            if y > 0:
                here, below = ahead[(y - 1) % 2], ahead[min(y, height - 1) % 2]
                _move_dual(
                    state, y - 1, here, below, state.dtype.type(0.125) / steps[index + 1], line
                )


@kernel(fastmath=True, _nrt=False)
def _measure(
    state: Planes, data: Planes, fidelity: Planes, top: int, first: int, last: int, rows: Planes
) -> tuple[float, float, float, float]:
    """For some rows: the variation, the misfit, the gap, and the slope at pixels with no data."""
    planes, height, width = len(data), state.shape[2], data.shape[2]
    squares, zero = rows[0, 0, 0], state.dtype.type(0)
    variation = misfit = gap = slope = 0.0
    for y in range(first, last):
        weight, inside = fidelity[min(top + y, len(fidelity) - 1)], state.dtype.type(y > 0)
        lengths = errors = excess = slopes = aligned = zero
        for plane in range(planes):
            here, below = state[0, plane, y], state[0, plane, min(y + 1, height - 1)]
            down, above, across = (
                state[1, plane, y],
                state[1, plane, max(y - 1, 0)],
                state[2, plane, y],
            )
            datum, others = data[plane, top + y], state.dtype.type(plane > 0)
            here[width] = here[width - 1]
            for x in range(width):
                p, q, error = below[x] - here[x], here[x + 1] - here[x], here[x] - datum[x]
                squares[x] = others * squares[x] + p * p + q * q
                aligned += p * down[x] + q * across[x + 1]
                pull = weight[x] * error - (down[x] - inside * above[x] + across[x + 1] - across[x])
                errors += weight[x] * error * error
                excess += pull * pull / weight[x] if weight[x] > 0 else zero
                slopes += zero if weight[x] > 0 else abs(pull)
        for x in range(width):
            lengths += np.sqrt(squares[x])
        variation, misfit, slope = variation + lengths, misfit + errors / 2, slope + slopes
        gap += lengths - aligned + excess / 2
    return variation, misfit, gap, slope


@kernel(_nrt=False)
def _round(
    state: Planes,
    data: Planes,
    fidelity: Planes,
    top: int,
    steps: Planes,
    first: int,
    last: int,
    rows: Planes,
) -> tuple[float, float, float, float]:
    """One call, so that a thread waits for the GIL once a round."""
    _iterate(state, data, fidelity, top, steps, rows)
    return _measure(state, data, fidelity, top, first, last, rows)
