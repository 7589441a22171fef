"""Separating what the columns determine from what they leave open."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.row_blocks import column_squares


@dataclass(frozen=True, eq=False)
class FullRank:
    """A matrix written as ``basis @ core @ mixing @ W.T``, with invertible middle factors.

    ``basis`` and ``W`` have orthonormal columns. ``W`` passes the ``separate`` columns through and
    maps the rest onto the ``tangled`` ones, those that take part in some dependence, so rounding
    in a dependence never reaches a column outside it.
    """

    basis: FloatArray
    core: FloatArray
    mixing: FloatArray  # acts on the tangled part alone
    separate: IntArray
    tangled: IntArray
    row_space: FloatArray  # the tangled part of W

    def lift(self, coordinates: FloatArray) -> FloatArray:
        """``W @ coordinates``: the shortest coefficients with these coordinates."""
        split = len(self.separate)
        lifted = np.empty((split + len(self.tangled), coordinates.shape[1]))
        lifted[self.separate] = coordinates[:split]
        lifted[self.tangled] = self.row_space @ coordinates[split:]
        return lifted

    def square(self) -> FloatArray:
        split = len(self.separate)
        return np.hstack([self.core[:, :split], self.core[:, split:] @ self.mixing])

    def inverse(self) -> FloatArray:
        """Times ``basis.T`` this is the Moore-Penrose inverse."""
        inverse, split = np.asarray(np.linalg.inv(self.core), np.float64), len(self.separate)
        if self.mixing.size:
            inverse[split:] = np.linalg.solve(self.mixing, inverse[split:])
        return self.lift(inverse)

    def log_volume(self) -> float:
        """The log of the product of the non-zero singular values."""
        return float(sum(np.linalg.slogdet(part)[1] for part in (self.core, self.mixing)))


def full_rank(matrix: FloatArray, rounding: FloatArray) -> FullRank:
    """Decide the rank, given the length of the rounding error in each column.

    A column is dependent when the others explain it to within its rounding, so the decision does
    not depend on units.
    """
    live = column_squares(matrix) > rounding**2
    unit = np.where(live, rounding, 1.0)
    basis, upper, order = linalg.qr(
        matrix * live / unit, mode="economic", pivoting=True, check_finite=False
    )
    rank = np.count_nonzero(np.abs(np.diagonal(upper)) > 1)
    order, unit = order.astype(np.intp), unit[order]
    basis, core = basis[:, :rank], upper[:rank, :rank] * unit[:rank]
    if rank == len(order):
        return FullRank(basis, core, np.empty((0, 0)), order, order[:0], np.empty((0, 0)))

    recipe = _recipe(upper[:rank, :rank], upper[:rank, rank:]) * (unit[rank:] / unit[:rank, None])
    used = recipe.any(axis=1)
    row_space, mixing = _orthonormalize(np.vstack([np.eye(used.sum()), recipe[used].T]))
    tangled = np.concatenate([order[:rank][used], order[rank:]])
    core = np.hstack([core[:, ~used], core[:, used]])
    return FullRank(basis, core, mixing, order[:rank][~used], tangled, row_space)


def _recipe(independent: FloatArray, dependent: FloatArray) -> FloatArray:
    """Each dependent column as a sum of independent ones, without the terms that are rounding.

    The columns are in units of their rounding, so a change shorter than 1 is no change.
    """
    recipe = np.linalg.solve(independent, dependent)
    blur = np.linalg.norm(np.linalg.inv(independent), axis=1)
    needed = (np.abs(recipe) > blur[:, None]).any(axis=1)
    if not needed.all():
        # Among close columns the doubtful terms offset one another, so refit without them.
        basis, upper = np.linalg.qr(independent[:, needed])
        shorter = np.zeros_like(recipe)
        shorter[needed] = np.linalg.solve(upper, basis.T @ dependent)
        recipe = np.where(column_squares(independent @ shorter - dependent) <= 4, shorter, recipe)
    return recipe * (np.abs(recipe) * np.sqrt(column_squares(independent))[:, None] > 1)


def _orthonormalize(tall: FloatArray) -> tuple[FloatArray, FloatArray]:
    """``Q`` and ``M`` with ``tall.T = M @ Q.T``. Long rows go first, which protects short ones."""
    by_length = np.argsort(-column_squares(tall.T), kind="stable")
    orthonormal, upper, order = linalg.qr(tall[by_length], mode="economic", pivoting=True)
    return orthonormal[np.argsort(by_length)], upper[:, np.argsort(order)].T
