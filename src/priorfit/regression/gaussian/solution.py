"""The posterior of a ridge system at one alpha, by a Cholesky factor or from the spectrum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorfit._base.types import FloatArray, Matrix
from priorfit.regression.factoring import root_of_inverse
from priorfit.regression.gaussian.covariance import Covariance, DualCovariance
from priorfit.regression.gaussian.system import RidgeSystem, Targets


class Solution(NamedTuple):
    """The posterior of each of some targets."""

    coef: FloatArray  # columns x targets
    residuals: FloatArray  # of the stand-in rows
    shrunk_coef: FloatArray  # times the root of alpha, so that its squares are the penalty
    log_det: FloatArray | float  # of I + Z'Z / alpha
    covariances: Sequence[Covariance]  # one for each target, or one that they share


def solve(system: RidgeSystem, alpha: float, targets: Targets = slice(None)) -> Solution:
    if not system.shrunk.positions.size:
        return _by_free_columns(system, targets)
    quick = None if system.has_spectrum else _by_cholesky(system, alpha, targets)
    return quick or by_spectrum(system, np.array([alpha]), targets)


def _by_free_columns(system: RidgeSystem, targets: Targets) -> Solution:
    residuals, free = system.unexplained[:, targets], system.free
    no_coef = np.empty((0, residuals.shape[1]))
    covariance = Covariance(system.free_root, np.ones(free.rank))
    return Solution(system.coefficients(no_coef, targets), residuals, no_coef, 0.0, [covariance])


def _by_cholesky(system: RidgeSystem, alpha: float, targets: Targets) -> Solution | None:
    """Several times quicker than the spectrum, for one alpha and well-separated columns."""
    shrunk, wanted = system.shrunk, system.unexplained[:, targets]
    root = _root_of_inverse(system, alpha)
    if root is None:
        return None
    log_det = -2 * float(np.log(root.diagonal() * alpha**0.5).sum())
    gains = np.ones(len(root))
    if shrunk.is_wide:
        root = shrunk.project(root)
        dual = root @ (root.T @ wanted)
        coef, residuals = shrunk.from_dual(dual), alpha * dual
        covariance = _wide_covariance(system, system.design, root, gains, alpha)
    else:
        coef = root @ (root.T @ (shrunk.matrix.T @ wanted))
        residuals = wanted - shrunk.matrix @ coef
        covariance = _tall_covariance(system, system.covariance_root(root), gains)
    return Solution(
        system.coefficients(coef, targets), residuals, alpha**0.5 * coef, log_det, [covariance]
    )


def _root_of_inverse(system: RidgeSystem, alpha: float) -> FloatArray | None:
    """A triangular root of ``(gram + alpha I)⁻¹``, unless rounding would spoil it."""
    shrunk = system.shrunk
    matrix = shrunk.gram.copy()
    matrix.flat[:: len(matrix) + 1] += alpha
    # Rounding in an entry follows the lengths from before the free columns were taken out.
    sizes = alpha + (matrix.diagonal() if shrunk.is_wide else shrunk.squares)
    if shrunk.is_wide and system.free.positions.size:
        sizes += shrunk.squares.sum() / max(len(matrix), 1)
    return root_of_inverse(matrix, sizes)


def by_spectrum(
    system: RidgeSystem, alphas: FloatArray, targets: Targets = slice(None)
) -> Solution:
    """``alphas`` holds one for each target, or one that they share."""
    left, values, _ = system.spectrum
    along, outside = (each[:, targets] for each in system.projections)
    gains = 1 / (values**2 + alphas[:, None])
    damped = gains.T * along
    coef = system.from_spectrum(damped)
    if system.shrunk.is_wide:
        design, mix = _rows_for_covariance(system)
        pairs = zip(gains, alphas.tolist(), strict=True)
        covariances = [_wide_covariance(system, design, mix, own, alpha) for own, alpha in pairs]
    else:
        unseen = np.outer(1 / alphas, np.ones(len(system.shrunk.positions) - len(values)))
        gains = np.hstack([gains, unseen])
        covariances = [_tall_covariance(system, system.spectrum_root, own) for own in gains]
    return Solution(
        system.coefficients(coef, targets),
        outside + left @ (alphas * damped),
        alphas**0.5 * coef,
        np.log1p(values**2 / alphas[:, None]).sum(axis=1),
        covariances,
    )


def _tall_covariance(system: RidgeSystem, root: FloatArray, gains: FloatArray) -> Covariance:
    rank = system.free.rank
    return Covariance(root, np.append(np.ones(rank), gains) if rank else gains)


def _rows_for_covariance(system: RidgeSystem) -> tuple[Matrix, FloatArray]:
    """Wide rows and their left singular vectors. Turned rows keep the digits of unlike columns."""
    (left, values, right), positions = system.spectrum, system.shrunk.positions
    if right is None:
        return system.design, left
    turned = np.zeros((len(values), len(system.reach)))
    turned[:, positions] = (right * values).T / system.reach[positions]
    return turned, np.eye(len(values))


def _wide_covariance(
    system: RidgeSystem, design: Matrix, mix: FloatArray, gains: FloatArray, alpha: float
) -> Covariance:
    free, reach = system.free, system.shrunk.reach
    dual = DualCovariance(design, reach, mix, gains, alpha, free.positions, system.slopes)
    return Covariance(system.free_root, np.ones(free.rank), dual)
