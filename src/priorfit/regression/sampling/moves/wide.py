"""The Gaussian posterior given the variances, through the rows' covariance matrix."""

import numpy as np
from numpy.random import Generator

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.algebra import (
    add_column,
    add_outer_products,
    cholesky,
    dot,
    dot_column,
    set_multiple,
    solve_lower,
    solve_upper,
)
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.state import (
    NOISE,
    PANEL,
    Design,
    Scratch,
    State,
)

# Below this share of the largest entry, rounding has swallowed the noise's part of a pivot.
LOST_PIVOT = 1e-14


@compiled()
def cross_rows(design: Design, variances: FloatArray, scratch: Scratch) -> None:
    scratch.crossed[:] = 0.0
    for start in range(0, len(variances), PANEL):
        panel = scratch.panel[: len(variances) - start]
        for row in range(len(panel)):
            sd = np.sqrt(variances[start + row])
            set_multiple(panel[row], sd, design.columns[start + row], design.n_rows)
        add_outer_products(panel, scratch.crossed, scratch.sizes)


@compiled()
def factor_wide(
    design: Design, growth: float, upper: FloatArray, scratch: Scratch
) -> tuple[float, float]:
    """As ``factor_tall``, of ``I + X D X'``. Both results are infinite where that fails."""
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
def draw_wide(design: Design, upper: FloatArray, state: State, rng: Generator) -> None:
    """Draw data from the prior, then move its coefficients by their gap from the real data."""
    coef, variances, gap, noise = state.coef, state.variances, state.residual, state.scalars[NOISE]
    for i in range(design.n_rows):
        gap[i] = design.response[i] - noise * rng.standard_normal()
    for column in range(len(coef)):
        coef[column] = noise * np.sqrt(variances[column]) * rng.standard_normal()
        add_column(gap, -coef[column], design, column)
    solve_lower(upper, gap)
    solve_upper(upper, gap, design.n_rows)
    for column in range(len(coef)):
        coef[column] += variances[column] * dot_column(design, column, gap)
