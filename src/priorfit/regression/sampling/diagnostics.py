"""Rank-normalised split R-hat, and bulk and tail effective sample sizes.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as in ArviZ.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from priorfit._base.kernels import kernel
from priorfit._base.threads import blocks, parallel_map, thread_count
from priorfit._base.types import FloatArray, IntArray

MOST_R_HAT = 1.01
LEAST_ESS = 400
TAILS = (0.05, 0.95)
BLOCK_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """One value for each quantity. One that never varies has R-hat 1 and every draw effective."""

    r_hat: FloatArray
    ess_bulk: FloatArray
    ess_tail: FloatArray

    @property
    def ess(self) -> FloatArray:
        return np.minimum(self.ess_bulk, self.ess_tail)

    @property
    def shortfall(self) -> FloatArray:
        """About how many times as long a run each quantity needs: under 1 if it has converged."""
        return np.maximum((self.r_hat - 1) / (MOST_R_HAT - 1), LEAST_ESS / self.ess)

    @property
    def converged(self) -> bool:
        return bool((self.shortfall < 1).all())


def diagnose(draws: FloatArray) -> Diagnostics:
    """The diagnostics of an array of chain x draw x quantity."""
    n_chains, n_draws, size = draws.shape
    half, count = n_draws // 2, n_chains * n_draws
    scores, results = _normal_scores(2 * half * n_chains), np.empty((3, size))
    tail_ranks = [int(share * (count - 1)) for share in TAILS]

    def diagnose_block(span: slice) -> None:
        series = np.ascontiguousarray(draws[:, :, span].transpose(2, 0, 1)).reshape(-1, count)
        orders = np.argsort(series)
        cuts = np.ascontiguousarray(np.take_along_axis(series, orders[:, tail_ranks], axis=1))
        if n_draws % 2:  # each chain's middle draw belongs to neither of its halves
            series = np.ascontiguousarray(np.delete(series, slice(half, None, n_draws), axis=1))
            orders = np.argsort(series)
        results[:, span] = _diagnose(series, orders, cuts, scores, half)

    length = min(max(8, BLOCK_CELLS // count), math.ceil(size / thread_count()))
    parallel_map(diagnose_block, blocks(slice(0, size), length))
    return Diagnostics(*results)


@lru_cache(maxsize=1)
def _normal_scores(count: int) -> FloatArray:
    """The score of each rank from the first to the last, in steps of a half for ties."""
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


@kernel()
def _diagnose(
    series: FloatArray, orders: IntArray, cuts: FloatArray, scores: FloatArray, half: int
) -> FloatArray:
    count = series.shape[1]
    results = np.empty((3, len(series)))
    work, distances, folded = np.empty(count), np.empty(count), np.empty(count, np.intp)
    for row in range(len(series)):
        values, order = series[row], orders[row]
        if values[order[0]] == values[order[-1]]:
            results[0, row], results[1, row], results[2, row] = 1.0, count, count
            continue
        _fold(values, order, distances, folded)
        _score(distances, folded, scores, work)
        within, pooled = _centre(work, half)
        r_hat = np.sqrt(pooled / within)
        _score(values, order, scores, work)
        within, pooled = _centre(work, half)
        results[0, row] = max(np.sqrt(pooled / within), r_hat)
        results[1, row], results[2, row] = _ess(work, half, within, pooled), np.inf
        for cut in cuts[row]:
            for i in range(count):
                work[i] = values[i] <= cut
            within, pooled = _centre(work, half)
            results[2, row] = min(results[2, row], _ess(work, half, within, pooled))
    return results


@kernel()
def _fold(values: FloatArray, order: IntArray, distances: FloatArray, folded: IntArray) -> None:
    """The distances from the median, and their order, by merging from the two ends."""
    low, high = 0, len(values) - 1
    median = (values[order[high // 2]] + values[order[high // 2 + 1]]) / 2
    for i in range(len(values)):
        distances[i] = abs(values[i] - median)
    for place in range(high, -1, -1):
        from_low = distances[order[low]] > distances[order[high]]
        folded[place] = order[low if from_low else high]
        low, high = low + from_low, high - (not from_low)


@kernel()
def _score(values: FloatArray, order: IntArray, scores: FloatArray, scored: FloatArray) -> None:
    first = 0
    for last in range(len(values)):
        if last + 1 == len(values) or values[order[last + 1]] != values[order[last]]:
            for place in range(first, last + 1):
                scored[order[place]] = scores[first + last]
            first = last + 1


@kernel(fastmath={"reassoc", "contract"})
def _centre(values: FloatArray, half: int) -> tuple[float, float]:
    """Centre each half chain. Returns the variance within them and the pooled estimate."""
    parts, sum_of_means, sum_of_squares = len(values) // half, 0.0, 0.0
    for start in range(0, len(values), half):
        part, total = values[start : start + half], 0.0
        for i in range(half):
            total += part[i]
        mean = total / half
        for i in range(half):
            part[i] -= mean
        sum_of_means, sum_of_squares = sum_of_means + mean, sum_of_squares + mean**2
    variance = _autocovariance(values, half, 0)
    between = (sum_of_squares - sum_of_means**2 / parts) / (parts - 1)
    return variance * half / (half - 1), variance + between


@kernel(fastmath={"reassoc", "contract"})
def _autocovariance(centred: FloatArray, half: int, lag: int) -> float:
    total = 0.0
    for start in range(0, len(centred), half):
        early, late = centred[start:], centred[start + lag :]
        for i in range(half - lag):
            total += early[i] * late[i]
    return total / len(centred)


@kernel()
def _ess(centred: FloatArray, half: int, within: float, pooled: float) -> float:
    """Geyer's sum over pairs of lags, while they are positive and made to fall.

    It seldom needs more than a few lags, so computing them singly beats a Fourier transform.
    """
    count = len(centred)
    if pooled == 0:
        return count
    time, ceiling, even = -1.0, np.inf, 1.0
    for lag in range(0, half, 2):
        if lag:
            even = 1 - (within - _autocovariance(centred, half, lag)) / pooled
        pair = even + 1 - (within - _autocovariance(centred, half, lag + 1)) / pooled
        if pair <= 0 or lag >= half - 4:
            time += even if pair >= 0 else max(even, 0.0)
            break
        ceiling = min(ceiling, pair)
        time += 2 * ceiling
    return count / max(time, 1 / np.log10(count))
