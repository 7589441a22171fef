"""Distributions that are known through their draws."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_generator, check_integer
from priorfit._base.errors import InputError
from priorfit._base.threads import blocks, parallel_map
from priorfit._base.types import FloatArray, Seed
from priorfit.conjugate import Distribution
from priorfit.regression.row_summary import LARGEST_SIDE
from priorfit.regression.terms import contrast_weights, only_term

if TYPE_CHECKING:
    from priorfit.regression.sampling.fit import SampledFit

BLOCK_CELLS = 200_000


def sorted_quantiles(ordered: FloatArray, shares: ArrayLike) -> FloatArray:
    """NumPy's default quantiles along the last axis, which is sorted.

    Sorting is vectorised, and beats the partial sorts of ``np.quantile`` several times over.
    """
    places = np.multiply(shares, ordered.shape[-1] - 1)
    below, above = (
        ordered[..., np.floor(places).astype(int)],
        ordered[..., np.ceil(places).astype(int)],
    )
    return below + (above - below) * (places % 1)


def equal_tails(draws: FloatArray, level: float) -> FloatArray:
    """The low end, the median and the high end of each column of draws, as three rows."""
    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]

    def of_span(span: slice) -> FloatArray:
        series = draws[:, span].T.copy()
        series.sort()
        return sorted_quantiles(series, shares)

    spans = list(blocks(slice(0, draws.shape[1]), max(8, BLOCK_CELLS // len(draws))))
    return np.concatenate(parallel_map(of_span, spans or [slice(0)])).T


class Draws(Distribution):
    """The distribution of a sample, whose ``values`` are sorted.

    Probabilities are shares of the draws. The density, and so the mode, is a kernel estimate.
    """

    def __init__(self, values: FloatArray, mean: float) -> None:
        self.values, self._mean = np.sort(values), mean

    def __repr__(self) -> str:
        return f"<{self.values.size:,} draws with mean {self.mean():.4g} and sd {self.sd():.3g}>"

    def mean(self) -> float:
        return self._mean

    def sd(self) -> float:
        return float(self.values.std(ddof=1))

    def support(self) -> tuple[float, float]:
        return float(self.values[0]), float(self.values[-1])

    def mode(self) -> float:
        candidates = sorted_quantiles(self.values, np.linspace(0, 1, 501))
        return float(candidates[np.argmax(self.logpdf(candidates))])

    def _logpdf(self, x: FloatArray) -> FloatArray:
        low, high = sorted_quantiles(self.values, [0.25, 0.75])
        width = 0.9 * min(self.sd(), (high - low) / 1.34) * self.values.size**-0.2  # Silverman's
        if width == 0:
            return np.where(x == low, np.inf, -np.inf)
        sums = [np.exp(-0.5 * ((point - self.values) / width) ** 2).mean() for point in x.flat]
        return np.log(np.reshape(sums, x.shape) / (width * math.sqrt(2 * math.pi)))

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        count = np.searchsorted(self.values, x, side="right")
        return np.asarray((self.values.size - count if upper else count) / self.values.size)

    def _just_below(self, x: FloatArray) -> FloatArray:
        return np.nextafter(x, -np.inf)

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        return sorted_quantiles(self.values, 1 - mass if upper else mass)

    def _shortest(self, level: float) -> tuple[FloatArray, FloatArray]:
        # Quantiles are linear between draws, so the shortest interval has a draw at one end.
        shares = np.linspace(0, 1, self.values.size)
        starts = np.concatenate([shares, shares - level]).clip(0, 1 - level)
        low, high = sorted_quantiles(self.values, [starts, np.minimum(starts + level, 1)])
        best = np.argmin(high - low)
        return low[best], high[best]

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> FloatArray:
        return rng.choice(self.values, shape)


@dataclass(frozen=True, eq=False, repr=False)
class SampledPosterior:
    """The joint posterior of the coefficients, as the chains drew it."""

    _fit: "SampledFit"

    def __repr__(self) -> str:
        return f"<{len(self._fit.pooled):,} draws of {self._fit.coef.size:,} coefficients>"

    def mean(self) -> FloatArray:
        return self._fit.coef.copy()

    def cov(self) -> FloatArray:
        """The covariance matrix of the draws."""
        if (size := self._fit.coef.size) > LARGEST_SIDE:
            raise InputError(
                f"A covariance of {size:,} coefficients is past the limit of {LARGEST_SIDE:,}. "
                "Use marginal(), contrast() or sample()."
            )
        return np.cov(self._fit.pooled[:, :size], rowvar=False).reshape(size, size)

    def sample(self, size: int, *, rng: Seed = None) -> FloatArray:
        """The draws in a random order, as ``size`` x columns. None repeats until all are used."""
        pooled = self._fit.pooled
        order = as_generator(rng).permutation(len(pooled))
        return pooled[np.resize(order, check_integer(size, "size", least=0)), :-3]

    def marginal(self, term: int | str) -> Draws:
        """The distribution of one coefficient, by position or name, or of ``"Intercept"``."""
        return self.contrast(only_term(term, self._fit.columns))

    def contrast(
        self, weights: ArrayLike | Mapping[str, float] | Mapping[int | str, float]
    ) -> Draws:
        """The distribution of a weighted sum of coefficients, such as ``{"a": 1, "b": -1}``."""
        fit = self._fit
        vector, on_intercept = contrast_weights(weights, fit.columns)
        on_table = np.append(vector - on_intercept * fit.center, [0.0, 0.0, on_intercept])
        used = np.flatnonzero(on_table)
        mean = vector @ fit.coef + on_intercept * fit.intercept
        return Draws(fit.pooled[:, used] @ on_table[used], float(mean))
