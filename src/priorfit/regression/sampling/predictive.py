"""Intervals for new rows, from the draws. The same row always gets the same interval."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import FloatArray, Matrix
from priorfit.conjugate.roots import solve
from priorfit.regression.factoring import triangle
from priorfit.regression.model import Interval
from priorfit.regression.prediction import map_row_blocks
from priorfit.regression.row_blocks import dense
from priorfit.regression.rows import require_finite
from priorfit.regression.sampling.posterior import sorted_quantiles

# Up to this share of the noise's variance, the shape of the mean's posterior barely shows.
HIDDEN_SHARE = 0.1
BLOCK_CELLS = 500_000


def noise_quantile(sds: FloatArray, level: float) -> float:
    """The half-width that holds ``level`` of an even mixture of centred normals."""
    tail = (1 - level) / 2
    low, high = -ndtri(tail) * np.array([sds.min(), sds.max()])
    if low == high:
        return float(low)
    return float(solve(lambda x: np.log(tail / ndtr(-x / sds).mean()), low, high, tolerance=1e-9))


class Predictive:
    """A new observation is each draw's mean response plus normal noise of that draw's sd.

    Where the noise swamps the mean's uncertainty, as for most rows of tall data, the variance of
    the mean is all that matters. Other rows take quantiles over the draws.
    """

    def __init__(self, pooled: FloatArray, center: FloatArray, names: Sequence[str] | None) -> None:
        self.center, self.names, self.noise_sds = center, names, pooled[:, -3]
        self.noise_variance = float(np.mean(self.noise_sds**2))
        self.deviations = np.delete(pooled, [-3, -2], axis=1)  # the coefficients, then the level
        self.means = self.deviations.mean(axis=0)
        self.deviations -= self.means

    @cached_property
    def _root(self) -> FloatArray:
        """Fewer rows with the deviations' sums of products."""
        return triangle(self.deviations)

    @cached_property
    def _noise(self) -> FloatArray:
        """One noise for each draw, from evenly spaced normal quantiles in a fixed, random order."""
        count = len(self.noise_sds)
        return self.noise_sds * ndtri((np.random.default_rng(0).permutation(count) + 0.5) / count)

    def _moments(self, X: Matrix) -> FloatArray:
        """The mean and the variance of each row's mean response, as two rows."""
        count, width = self.deviations.shape
        root = self._root if 2 * width < min(count, X.shape[0]) else self.deviations

        def of_block(block: FloatArray) -> FloatArray:
            rows, moments = self._measure(block), np.empty((len(block), 2))
            moments[:, 0] = rows @ self.means
            for span in blocks(slice(0, len(rows)), 1 + BLOCK_CELLS // len(root)):
                products = rows[span] @ root.T
                moments[span, 1] = np.einsum("ij,ij->i", products, products) / count
            return moments

        moments = map_row_blocks(of_block, X).T
        if not np.isfinite(moments).all():
            require_finite(X, self.names)
        return moments

    def _measure(self, block: FloatArray) -> FloatArray:
        rows = np.ones((len(block), self.center.size + 1))
        np.subtract(block, self.center, out=rows[:, :-1])
        return rows

    def sd(self, X: Matrix, row_sd: FloatArray | float) -> FloatArray:
        return np.sqrt(self._moments(X)[1] + self.noise_variance * np.square(row_sd))

    def interval(self, X: Matrix, level: float, row_sd: FloatArray | float) -> Interval:
        mean, variance = self._moments(X)
        row_sds = np.broadcast_to(row_sd, mean.shape)
        if self.noise_variance == 0:  # a response that never varied
            return mean, mean.copy()
        share = variance / self.noise_variance
        ends = np.outer([-1, 1], np.sqrt(share + row_sds**2))
        exposed = np.flatnonzero(share > HIDDEN_SHARE * row_sds**2)
        if exposed.size < mean.size:
            ends *= noise_quantile(self.noise_sds, level)
        noise, tails = self._noise, [(1 - level) / 2, (1 + level) / 2]

        def from_draws(span: slice) -> None:
            chosen = exposed[span]
            outcomes = self._measure(dense(X[chosen])) @ self.deviations.T
            if row_sds[chosen].any():
                outcomes += row_sds[chosen, None] * noise
            outcomes.sort()
            ends[:, chosen] = sorted_quantiles(outcomes, tails).T

        parallel_map(from_draws, blocks(slice(0, exposed.size), 1 + BLOCK_CELLS // len(noise)))
        return mean + ends[0], mean + ends[1]
