"""From a row summary to the plain regression that the chains sample, and from their draws back."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from priorfit._base.errors import InputError
from priorfit._base.text import list_names
from priorfit._base.types import BoolArray, FloatArray, IntArray
from priorfit.regression.factoring import triangle
from priorfit.regression.model import Columns
from priorfit.regression.row_blocks import column_squares, dense
from priorfit.regression.row_summary import RowSummary
from priorfit.regression.sampling.moves.state import Design, aligned_zeros, padded

# The least noise sd that each route resolves, over the length of the centred response.
TALL_RESOLUTION, WIDE_RESOLUTION = 1e-13, 1e-6
# A column of which the free ones leave less than this share lies in their span.
DEPENDENT = 1e-11


@dataclass(frozen=True, eq=False)
class Problem:
    """One target's regression, with the intercept and the free columns integrated out.

    A table of draws has a column for each coefficient, then the noise's sd, the global scale and
    the mean response at ``center``.
    """

    design: Design
    unit: float  # of the response, which the design holds at length 1
    divisors: FloatArray  # of the columns
    penalised: IntArray
    free: IntArray
    # Given the others, the free coefficients are slopes @ [-others, 1] + root @ noise.
    free_slopes: FloatArray
    free_root: FloatArray
    center: FloatArray
    mean_response: float
    mean_sd: float  # over the noise's sd; zero without an intercept

    @property
    def uninformed(self) -> BoolArray:
        """The columns of which the data say nothing."""
        mask = np.zeros(self.divisors.size, np.bool_)
        mask[self.penalised] = self.design.squares == 0
        return mask

    @property
    def least_noise(self) -> float:
        return self.unit * (self.design.floor / self.design.dof) ** 0.5

    def restore(self, raw: FloatArray, table: FloatArray, rng: np.random.Generator) -> None:
        """Fill ``table`` from a chain's draws, drawing what was integrated out."""
        size, others, noise = self.divisors.size, raw[:, :-2], raw[:, -2]
        coef = table[:, :size]
        if self.free.size:
            scatter = rng.standard_normal((len(raw), self.free.size)) @ self.free_root.T
            fitted = self.free_slopes[:, -1] - others @ self.free_slopes[:, :-1].T
            coef[:, self.free] = fitted + noise[:, None] * scatter
            coef[:, self.penalised] = others
        else:
            coef[:] = others
        coef *= self.unit / self.divisors
        table[:, size], table[:, size + 1] = self.unit * noise, raw[:, -1]
        errors = self.mean_sd * table[:, size] * rng.standard_normal(len(raw))
        table[:, size + 2] = self.mean_response + errors


def intercepts(table: FloatArray, center: FloatArray) -> FloatArray:
    """The intercept of each draw in a table."""
    return table[..., -1] - table[..., :-3] @ center


def is_wide(n_rows: int, factors: FloatArray) -> bool:
    return bool(np.count_nonzero(factors) > n_rows)


def make_problem(
    summary: RowSummary,
    columns: Columns,
    factors: FloatArray,
    target: int,
    *,
    fit_intercept: bool,
    standardize: bool,
) -> Problem:
    """``factors`` are the penalty factors, by which each column's prior scale is divided."""
    penalised, free = np.flatnonzero(factors), np.flatnonzero(factors == 0)
    dof = _degrees_of_freedom(summary, fit_intercept + free.size)
    X, targets = summary.design(fit_intercept=fit_intercept)
    spread = summary.spread(fit_intercept=fit_intercept)
    divisors = columns.scales(spread, standardize=standardize) * np.where(factors, factors, 1.0)
    unit = float(spread[columns.size + target] * np.sqrt(summary.weight))
    matrix = np.column_stack([dense(X), targets[:, target]])
    matrix *= np.append((spread[: columns.size] > 0) / divisors, 1 / unit if unit else 0.0)
    slopes = root = np.empty((0, 0))
    if free.size:
        matrix, slopes, root = _project_out(matrix, free, columns)
    means = summary.mean * fit_intercept
    return Problem(
        design=(wide_design if is_wide(summary.n_rows, factors) else tall_design)(matrix, dof),
        unit=unit,
        divisors=divisors,
        penalised=penalised,
        free=free,
        free_slopes=slopes,
        free_root=root,
        center=means[: columns.size],
        mean_response=float(means[columns.size + target]),
        mean_sd=fit_intercept / np.sqrt(summary.weight),
    )


def _degrees_of_freedom(summary: RowSummary, n_free: int) -> float:
    dof = summary.count - n_free
    if dof < 1 - 1e-9:
        weighted = summary.count != summary.n_rows
        advice = " sample_weight counts rows; give precisions as row_sd." if weighted else ""
        raise InputError(
            f"There are {summary.count:.6g} sample(s), but the noise needs at least {n_free + 1}: "
            f"one more than the intercept and the free columns.{advice}"
        )
    return dof


def _project_out(
    matrix: FloatArray, free: IntArray, columns: Columns
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """What the free columns leave of the rest, the rest's slopes on them, and their R⁻¹."""
    lengths = np.sqrt(column_squares(matrix))
    # Zero rows change nothing, and let a dependent column show as a zero pivot.
    matrix = np.pad(matrix, ((0, max(0, free.size + 1 - len(matrix))), (0, 0)))
    basis, upper = np.linalg.qr(matrix[:, free])
    if (weak := np.abs(np.diagonal(upper)) <= DEPENDENT * lengths[free]).any():
        names = list_names([columns.names[column] for column in free[weak]])
        raise InputError(
            f"penalty_factor leaves {names} free, but a free column cannot be constant or a "
            "combination of other free columns. Give it a penalty, or leave it out."
        )
    rest = np.delete(matrix, free, axis=1)
    shares = basis.T @ rest
    rest -= basis @ shares
    rest[:, :-1] *= column_squares(rest[:, :-1]) > np.delete(DEPENDENT * lengths[:-1], free) ** 2
    root = linalg.solve_triangular(upper, np.eye(free.size))
    return rest, root @ shares, root


def tall_design(matrix: FloatArray, dof: float) -> Design:
    size = matrix.shape[1]
    upper = np.zeros((size, size))
    upper[: len(matrix)] = triangle(matrix)
    return _design(upper, upper.T @ upper, dof, TALL_RESOLUTION)


def wide_design(matrix: FloatArray, dof: float) -> Design:
    rows = matrix if len(matrix) else np.zeros((1, matrix.shape[1]))
    return _design(rows, np.empty((0, 0)), dof, WIDE_RESOLUTION)


def _design(matrix: FloatArray, gram: FloatArray, dof: float, resolution: float) -> Design:
    n_rows, width = matrix.shape
    stored = aligned_zeros(width, padded(n_rows))
    stored[:, :n_rows] = matrix.T
    squares = column_squares(matrix[:, :-1])
    floor = dof * resolution**2
    return Design(stored, stored[-1], squares, np.ones(width - 1), gram, n_rows, dof, floor)
