"""The Gaussian posterior given the variances, through the columns' precision matrix."""

import numpy as np
from numpy.random import Generator

from priorfit._base.types import FloatArray
from priorfit.regression.sampling.moves.algebra import (
    absorb_rows,
    cholesky,
    dot,
    set_multiple,
    solve_upper,
)
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.priors import relax_normal
from priorfit.regression.sampling.moves.state import (
    NOISE,
    Design,
    Scratch,
    State,
)

# A squared pivot below this share of its diagonal entry has lost half of its digits.
WEAK_PIVOT = 1e-8


@compiled()
def factor_tall(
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
        _factor_by_rotations(design, variances, growth, upper, scratch.panel)
    volume = 0.0
    for i in range(size):
        volume += np.log(upper[i, i] * growth)
    return volume, upper[size, size] ** 2


@compiled()
def _factor_by_rotations(
    design: Design, variances: FloatArray, growth: float, upper: FloatArray, rows: FloatArray
) -> None:
    """The same factor without squaring, for close fits and for dependent columns."""
    size = len(variances)
    for i in range(size + 1):
        for k in range(i, size + 1):
            upper[i, k] = design.columns[k, i]
    for first in range(0, size, len(rows)):  # several at once, to pass over the factor less often
        rows[:] = 0.0
        for i in range(first, min(first + len(rows), size)):
            rows[i - first, i] = 1 / (growth * np.sqrt(variances[i]))
        absorb_rows(upper, rows)


@compiled()
def whiten_tall(upper: FloatArray, state: State) -> None:
    """Replace the coefficients by the standard normals that would have drawn them.

    These are independent of the scale and the noise, and so outlast any change in the two.
    """
    coef, size = state.coef, len(state.coef)
    for i in range(size):
        coef[i] = (dot(upper[i, i:], coef[i:], size - i) - upper[i, size]) / state.scalars[NOISE]


@compiled()
def draw_tall(upper: FloatArray, state: State, lean: float, rng: Generator) -> None:
    """Draw the coefficients from normals with correlation ``lean`` to the whitened ones."""
    coef, size = state.coef, len(state.coef)
    for i in range(size):
        coef[i] = upper[i, size] + state.scalars[NOISE] * relax_normal(coef[i], lean, rng)
    solve_upper(upper, coef, size)
