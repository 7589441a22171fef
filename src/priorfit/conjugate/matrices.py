"""Stacks of covariance matrices, and the rows of observations that update them."""

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, check_integer, require
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Values, as_vectors, first_group


def as_location(values: ArrayLike, name: str) -> FloatArray:
    location = as_finite(values, name)
    if not location.ndim or not location.shape[-1]:
        raise InputError(f"{name} must be a vector, with one entry for each dimension.")
    return location


def as_covariance(values: ArrayLike, name: str, size: int) -> FloatArray:
    """Symmetric, positive definite matrices along the last two axes."""
    matrix = as_finite(values, name)
    if matrix.shape[-2:] != (size, size):
        raise InputError(f"{name} has shape {matrix.shape}, but must be {size} x {size}.")
    require((matrix > 0) | ~np.eye(size, dtype=bool), matrix, name, "positive")
    scales = outer(np.sqrt(diagonal(matrix)))
    require(np.abs(matrix - matrix.mT) <= 1e-8 * scales, matrix, name, "equal to its mirror image")
    matrix = (matrix + matrix.mT) / 2
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(matrix / scales)[..., 0]
        raise InputError(
            f"{name} is not positive definite{first_group(least <= max(least.min(), 0))}: it "
            "gives some combination of the dimensions a variance of zero or less."
        ) from None
    return matrix


def check_dimension(index: int, size: int) -> int:
    return check_integer(index, "index", least=-size, most=size - 1)


def diagonal(matrix: FloatArray) -> FloatArray:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def outer(vector: FloatArray) -> FloatArray:
    return vector[..., :, None] * vector[..., None, :]


def times(matrix: FloatArray, vector: FloatArray) -> FloatArray:
    return vector @ matrix.T if matrix.ndim == 2 else (matrix @ vector[..., None])[..., 0]


def cholesky(matrix: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.cholesky(matrix), dtype=float)


def log_determinant(matrix: FloatArray) -> FloatArray:
    return 2 * np.log(diagonal(cholesky(matrix))).sum(axis=-1)


def whitener(matrix: FloatArray) -> FloatArray:
    """The inverse of the Cholesky factor, which turns this covariance into the identity."""
    scales = np.sqrt(diagonal(matrix))
    return np.linalg.inv(np.linalg.cholesky(matrix / outer(scales))) / scales[..., None, :]


def squared_distance(vector: FloatArray, matrix: FloatArray) -> FloatArray:
    """vᵀ M⁻¹ v."""
    white = times(whitener(matrix), vector)
    return np.einsum("...i,...i", white, white)


def centre_rows(values: ArrayLike, size: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The first row, the mean less that row, and the rows less the mean: exact at any offset."""
    rows = np.asfortranarray(np.atleast_2d(as_vectors(values, "values", size)))
    anchor = rows[..., :1, :].sum(axis=-2)
    offsets = rows - anchor[..., None, :]
    shift = offsets.sum(axis=-2) / max(rows.shape[-2], 1)
    return anchor, shift, offsets - shift[..., None, :]


def pooled_mean(
    loc: Values, count: Values, anchor: FloatArray, shift: FloatArray, size: int
) -> tuple[FloatArray, FloatArray]:
    """The mean of a prior and some data, and the root of the scatter that their distance adds."""
    distance, pull, hold = (anchor - loc) + shift, size / (count + size), count / (count + size)
    # Starting from the nearer of the two means keeps the digits of a vague prior's posterior.
    mean = np.where(pull > hold, anchor + (shift - hold * distance), loc + pull * distance)
    return mean, np.sqrt(count * pull) * distance
