"""One joint draw of the global scale, the noise and every coefficient, given the local scales.

Tall data factor the columns' precision matrix, and wide data the rows' covariance matrix.
"""

import numpy as np
from numpy.random import Generator

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.algebra import (
    absorb_row,
    add_column,
    add_outer_products,
    cholesky,
    dot,
    dot_column,
    refresh_residual,
    set_multiple,
    solve_lower,
    solve_upper,
)
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.priors import accept, log_scale_prior
from priorfit.regression.sampling.moves.state import (
    BLOCK_STRIDE,
    NOISE,
    PANEL,
    SCALE,
    Design,
    Prior,
    Scratch,
    State,
)

# A squared pivot below this share of its diagonal entry has lost half of its digits.
WEAK_PIVOT = 1e-8
# Below this share of the largest entry, rounding has swallowed the noise's part of a pivot.
LOST_PIVOT = 1e-14
ACCEPTANCE_GOAL = 0.4
LEAP = 8.0


@compiled()
def draw_block(
    design: Design,
    prior: Prior,
    state: State,
    scratch: Scratch,
    proposals: int,
    leap: bool,
    tuning: bool,
    rng: Generator,
) -> None:
    """Make Metropolis ``proposals`` for the scale with the rest integrated out; draw the rest.

    A ``leap`` is one more, and far longer. It passes between a mode in which the data are noise
    and one in which they are signal.
    """
    scale, stride = state.scalars[SCALE], state.scalars[BLOCK_STRIDE]
    if not design.gram.size:
        _cross_rows(design, state.variances, scratch)
    current, spare = scratch.factors[0], scratch.factors[1]
    growth, height, misfit = 1.0, -np.inf, np.inf
    for attempt in range(1 + proposals + leap):
        reach = stride if attempt <= proposals else LEAP * rng.random()
        tried = growth * np.exp(reach * rng.standard_normal()) if attempt else 1.0
        if design.gram.size:
            volume, squares = _factor_tall(design, state.variances, tried, spare, scratch)
        else:
            volume, squares = _factor_wide(design, tried, spare, scratch)
        if not (attempt or squares < np.inf):
            return  # staying put is a valid move, and the sweeps need no factor
        squares += design.floor
        reached = log_scale_prior(prior, scale * tried) - volume - design.dof / 2 * np.log(squares)
        accepted = not attempt or accept(reached - height, rng)
        if accepted:
            growth, height, misfit, current, spare = tried, reached, squares, spare, current
        if tuning and 0 < attempt <= proposals:
            stride *= np.exp(0.2 * (accepted - ACCEPTANCE_GOAL))
    set_multiple(state.variances, growth**2, state.variances, len(state.variances))
    noise = np.sqrt(misfit / (2 * rng.standard_gamma(design.dof / 2)))
    if design.gram.size:
        _draw_tall(current, noise, state.coef, rng)
    else:
        _draw_wide(design, current, noise, state, scratch.vector, rng)
    refresh_residual(design, state)
    state.scalars[NOISE], state.scalars[SCALE] = noise, scale * growth
    state.scalars[BLOCK_STRIDE] = stride


@compiled()
def _factor_tall(
    design: Design, variances: FloatArray, growth: float, upper: FloatArray, scratch: Scratch
) -> tuple[float, float]:
    """Factor ``[X, y]'[X, y]`` plus the prior precisions, with each prior sd times ``growth``.

    Returns half the log determinant of y's covariance, up to a constant, and y's quadratic form.
    """
    size = len(variances)
    for i in range(size + 1):
        set_multiple(upper[i, i:], 1.0, design.gram[i, i:], size + 1 - i)
    for i in range(size):
        upper[i, i] += 1 / (growth**2 * variances[i])
    sound = cholesky(upper, scratch.sizes)
    for i in range(size + 1):
        sound &= upper[i, i] ** 2 > WEAK_PIVOT * design.gram[i, i]
    if not sound:
        _factor_by_rotations(design, variances, growth, upper, scratch.vector)
    volume = 0.0
    for i in range(size):
        volume += np.log(upper[i, i] * growth)
    return volume, upper[size, size] ** 2


@compiled()
def _factor_by_rotations(
    design: Design, variances: FloatArray, growth: float, upper: FloatArray, row: FloatArray
) -> None:
    """The same factor without squaring, for close fits and for dependent columns."""
    size = len(variances)
    for i in range(size + 1):
        for k in range(i, size):
            upper[i, k] = design.columns[k, i]
        upper[i, size] = design.response[i]
    for i in range(size):
        row[:] = 0.0
        row[i] = 1 / (growth * np.sqrt(variances[i]))
        absorb_row(upper, row, i)


@compiled()
def _draw_tall(upper: FloatArray, noise: float, coef: FloatArray, rng: Generator) -> None:
    size = len(coef)
    for i in range(size):
        coef[i] = upper[i, size] + noise * rng.standard_normal()
    solve_upper(upper, coef, size)


@compiled()
def _cross_rows(design: Design, variances: FloatArray, scratch: Scratch) -> None:
    scratch.crossed[:] = 0.0
    for start in range(0, len(variances), PANEL):
        panel = scratch.panel[: len(variances) - start]
        for row in range(len(panel)):
            sd = np.sqrt(variances[start + row])
            set_multiple(panel[row], sd, design.columns[start + row], design.n_rows)
        add_outer_products(panel, scratch.crossed, scratch.sizes)


@compiled()
def _factor_wide(
    design: Design, growth: float, upper: FloatArray, scratch: Scratch
) -> tuple[float, float]:
    """As ``_factor_tall``, of ``I + X D X'``. Both results are infinite where that fails."""
    size, largest = design.n_rows, 0.0
    for i in range(size):
        set_multiple(upper[i, i:], growth**2, scratch.crossed[i, i:], size - i)
        upper[i, i] += 1
        largest = max(largest, upper[i, i])
    sound, volume = cholesky(upper, scratch.sizes), 0.0
    for i in range(size):
        sound &= upper[i, i] ** 2 > LOST_PIVOT * largest
        volume += np.log(upper[i, i])
    if not sound:
        return np.inf, np.inf
    set_multiple(scratch.vector, 1.0, design.response, size)
    solve_lower(upper, scratch.vector)
    return volume, dot(scratch.vector, scratch.vector, size)


@compiled()
def _draw_wide(
    design: Design, upper: FloatArray, noise: float, state: State, gap: FloatArray, rng: Generator
) -> None:
    """Draw data from the prior, then move its coefficients by their gap from the real data."""
    coef, variances = state.coef, state.variances
    gap[:] = 0.0
    for i in range(design.n_rows):
        gap[i] = design.response[i] - noise * rng.standard_normal()
    for column in range(len(coef)):
        coef[column] = noise * np.sqrt(variances[column]) * rng.standard_normal()
        add_column(gap, -coef[column], design, column)
    solve_lower(upper, gap)
    solve_upper(upper, gap, design.n_rows)
    for column in range(len(coef)):
        coef[column] += variances[column] * dot_column(design, column, gap)
