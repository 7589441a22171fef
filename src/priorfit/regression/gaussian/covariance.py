"""The coefficients' posterior covariance per unit of noise variance, in factored form."""

from dataclasses import dataclass

import numpy as np

from priorfit._base.threads import blocks
from priorfit._base.types import BoolArray, FloatArray, IntArray, Matrix
from priorfit.regression.row_blocks import column_squares

# A difference of less than this share of its terms has lost too many digits.
CANCELLED_SHARE = 1e-3


@dataclass(frozen=True, eq=False)
class DualCovariance:
    """``(Z'Z + alpha I)⁻¹`` for wide ``Z``, through ``(ZZ' + alpha I)⁻¹ = mix diag(gains) mix'``.

    It is mapped to the user's coefficients by ``reach``; the free coefficients move against the
    shrunk ones by ``slopes``.
    """

    design: Matrix
    reach: FloatArray
    mix: FloatArray
    gains: FloatArray
    alpha: float
    free: IntArray
    slopes: FloatArray  # of every column on the free ones

    def _dual(self, shrunk: FloatArray) -> FloatArray:
        return ((shrunk * self.reach) @ self.design.T @ self.mix * self.gains) @ self.mix.T

    def _pull_back(self, weights: FloatArray) -> FloatArray:
        if self.free.size:
            weights = weights - weights[:, self.free] @ self.slopes
        return weights * self.reach

    def _push_forward(self, shrunk: FloatArray) -> FloatArray:
        coef = shrunk * self.reach
        coef[:, self.free] = -coef @ self.slopes.T
        return coef

    def quadratic(self, weights: FloatArray) -> FloatArray:
        shrunk = self._pull_back(weights)
        along = (shrunk * self.reach) @ self.design.T @ self.mix
        lengths = column_squares(shrunk.T)
        unseen = lengths - along**2 @ self.gains
        # Where Woodbury's difference cancels, a sum of squares gives the same with its digits.
        if (cancelled := unseen < CANCELLED_SHARE * lengths).any():
            dual = (along[cancelled] * self.gains) @ self.mix.T
            outside = shrunk[cancelled] - dual @ self.design * self.reach
            unseen[cancelled] = column_squares(outside.T) + self.alpha * column_squares(dual.T)
        return unseen / self.alpha

    def diagonal(self) -> FloatArray:
        size, scaled_mix = len(self.reach), self.mix * np.sqrt(self.gains)
        spans = blocks(slice(0, size), 4096)
        seen = np.concatenate([column_squares(scaled_mix.T @ self.design[:, s]) for s in spans])
        unseen = 1 - seen * self.reach**2
        variances = unseen * self.reach**2 / self.alpha
        doubtful = np.union1d(self.free, np.flatnonzero(unseen < CANCELLED_SHARE))
        for span in blocks(slice(0, len(doubtful)), 64):
            variances[doubtful[span]] = self.quadratic(np.arange(size) == doubtful[span, None])
        return variances

    def dense(self) -> FloatArray:
        shrunk = self._pull_back(np.eye(len(self.reach)))
        shrunk -= self._dual(shrunk) @ self.design * self.reach
        return self._push_forward(shrunk) / self.alpha

    def draw(self, size: int, rng: np.random.Generator) -> FloatArray:
        """A draw from the prior, corrected by the fit to data simulated from it."""
        prior = rng.standard_normal((size, len(self.reach))) / np.sqrt(self.alpha)
        noise = rng.standard_normal((size, len(self.mix))) @ self.mix * self.gains @ self.mix.T
        return self._push_forward(prior - (self._dual(prior) + noise) @ self.design * self.reach)


@dataclass(frozen=True, eq=False)
class Covariance:
    """``root @ diag(variances) @ root.T``, plus the ``dual`` part for wide data."""

    root: FloatArray
    variances: FloatArray
    dual: DualCovariance | None = None

    def quadratic(self, weights: FloatArray) -> FloatArray:
        """The variance of each row of ``weights`` times the coefficients."""
        along = weights @ self.root
        along *= along
        return along @ self.variances + (self.dual.quadratic(weights) if self.dual else 0.0)

    def diagonal(self) -> FloatArray:
        return self.root**2 @ self.variances + (self.dual.diagonal() if self.dual else 0.0)

    def dense(self) -> FloatArray:
        scaled = self.root * np.sqrt(self.variances)
        return scaled @ scaled.T + (self.dual.dense() if self.dual else 0.0)

    def draw(self, size: int, rng: np.random.Generator) -> FloatArray:
        scaled = self.root * np.sqrt(self.variances)
        draws = rng.standard_normal((size, len(self.variances))) @ scaled.T
        return draws + self.dual.draw(size, rng) if self.dual else draws


@dataclass(frozen=True, eq=False)
class Dependence:
    """Columns under a flat prior of which the data determine only some combinations."""

    columns: IntArray
    row_space: FloatArray  # an orthonormal basis of the combinations that they do determine
    typical: FloatArray  # the size of each column's values, against which rounding is judged

    def undetermined(self, weights: FloatArray, *, are_rows: bool) -> BoolArray:
        """Which rows of ``weights``, centred data rows or contrasts, have no bounded posterior."""
        weights = weights[:, self.columns]
        outside = np.abs(weights - weights @ self.row_space @ self.row_space.T)
        size = np.abs(weights) + are_rows * self.typical
        size += size @ np.abs(self.row_space) @ np.abs(self.row_space.T)
        return (outside > 1e-8 * size + 1e-14 * size.max(axis=1, keepdims=True)).any(axis=1)
