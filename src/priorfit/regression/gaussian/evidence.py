"""The evidence as a function of alpha, the prior on alpha, and the choice that they make."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import FloatArray
from priorfit.regression.gaussian.search import maximize

# Stands in for a sum of squares of exactly zero, as a constant y has.
TINY = 1e-300
# A fit that leaves less than this share of y's sum of squares is exact.
EXACT_SHARE = 1e-24
# Thousands of targets are scored some at a time, in blocks that stay in the cache.
BLOCK_CELLS = 100_000


def log_noise_evidence(penalized_rss: FloatArray, dof: float, noise_sd: float | None) -> FloatArray:
    """The residuals' log density; an unknown noise variance is integrated out under 1/σ²."""
    if noise_sd is not None:
        return -penalized_rss / (2 * noise_sd**2) - dof / 2 * math.log(2 * math.pi * noise_sd**2)
    if dof <= 0:
        return np.full(np.shape(penalized_rss), np.nan)
    return math.lgamma(dof / 2) - dof / 2 * np.log(np.pi * np.maximum(penalized_rss, TINY))


def log_alpha_prior(alphas: FloatArray, typical_alpha: FloatArray | float) -> FloatArray:
    """The density of log(alpha) under a half-Cauchy prior on the ratio of signal to noise.

    Without it the evidence explains wide data as all signal and no noise.
    """
    ratio = alphas / typical_alpha
    return np.log(ratio) / 2 - np.log1p(ratio) - math.log(math.pi)


def integrate_alpha(
    log_density: Callable[[FloatArray], FloatArray], modes: FloatArray, rank: int
) -> FloatArray:
    """The log of the integral over log(alpha), on nodes that spread out from each mode."""
    narrowest, step = math.sqrt(2 / (rank + 2)), 0.08
    # The prior's tails fall by e for each 2 in log(alpha), so nothing is left at a distance of 60.
    reach = math.ceil(math.asinh(60 / narrowest) / step)
    places = step * np.arange(-reach, reach + 1)
    values = log_density(modes[:, None] * np.exp(narrowest * np.sinh(places)))
    peak = values.max(axis=1)
    return peak + np.log(np.exp(values - peak[:, None]) @ (step * narrowest * np.cosh(places)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """The evidence of several problems, such as targets or bases, in O(rank) for each alpha.

    Arrays have one row for each problem, or one that all share. Zeros pad a shorter spectrum.
    """

    squares: FloatArray  # the squared singular values
    projections: FloatArray  # the squares of y along the left singular vectors
    rss: FloatArray  # what those leave of y
    dof: float
    typical_alpha: FloatArray
    log_constant: float
    noise_sd: float | None

    def log_at(self, alphas: FloatArray) -> FloatArray:
        """The log evidence at ``alphas`` of shape (1 or problems, k), as (problems, k)."""
        at_rss = log_noise_evidence(self.rss, self.dof, self.noise_sd)
        return self._variation(alphas) + (at_rss + self.log_constant)[:, None]

    def _variation(self, alphas: FloatArray) -> FloatArray:
        """The part that depends on alpha, kept apart from the large rest for its digits."""
        length = 1 + BLOCK_CELLS // (1 + alphas.shape[1] * self.squares.shape[1])
        if len(alphas) <= length:
            return self._variation_of(slice(None), alphas)
        spans = blocks(slice(0, len(alphas)), length)
        return np.vstack(parallel_map(lambda span: self._variation_of(span, alphas[span]), spans))

    def _variation_of(self, problems: slice, alphas: FloatArray) -> FloatArray:
        squares = self.squares if len(self.squares) == 1 else self.squares[problems]
        ratios = squares[:, None, :] / alphas[:, :, None]
        ratios += 1
        log_det = np.log(ratios).sum(axis=2)
        excess = (np.reciprocal(ratios, out=ratios) @ self.projections[problems, :, None])[:, :, 0]
        if self.noise_sd is None:
            return -(log_det + self.dof * np.log1p(excess / (self.rss[problems, None] + TINY))) / 2
        return -(log_det + excess / self.noise_sd**2) / 2

    def _log_prior(self, alphas: FloatArray) -> FloatArray:
        return log_alpha_prior(alphas, self.typical_alpha[:, None])

    def best_alpha(self) -> FloatArray:
        """For each problem, the mode of the posterior of log(alpha)."""
        # The posterior rises below `low` and falls above `high`, as its derivative shows.
        variance = self.rss / self.dof if self.noise_sd is None else self.noise_sd**2
        # Each factor is free of units, which could otherwise overflow their product.
        inverse = self.typical_alpha[:, None] / np.where(self.squares > 0, self.squares, np.inf)
        size = np.vecdot(self.projections / np.reshape(variance + TINY, (-1, 1)), inverse)
        low = (self.typical_alpha / np.maximum(4, 2 * size)).min()
        high = 4 * (self.squares.sum(axis=1) + self.typical_alpha).max()

        def log_posterior(alphas: FloatArray) -> FloatArray:
            return self._variation(alphas) + self._log_prior(alphas)

        return maximize(log_posterior, low, high, self.typical_alpha[0])

    def integrated(self, best_alpha: FloatArray) -> FloatArray:
        """For each problem, the log evidence with alpha integrated out under its prior."""
        return integrate_alpha(
            lambda alphas: self.log_at(alphas) + self._log_prior(alphas),
            best_alpha,
            self.squares.shape[1],
        )
