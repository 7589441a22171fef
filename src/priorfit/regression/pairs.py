"""Arithmetic in twice float64's precision, on numbers carried as a pair: high + low."""

import numpy as np

from priorfit._base.types import FloatArray

Pair = tuple[FloatArray, FloatArray]


def _split(values: FloatArray) -> Pair:
    """Two halves of 26 bits, whose products are exact."""
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high


def multiply(first: FloatArray, second: FloatArray) -> Pair:
    """Dekker's product, which is exact."""
    product, (a, b), (c, d) = first * second, _split(first), _split(second)
    return product, ((a * c - product) + a * d + b * c) + b * d


def sum_pairs(high: FloatArray, low: FloatArray, axis: int) -> Pair:
    """Rounding the terms to a coarse common grid makes their sum exact; the rest is tiny."""
    grid = np.ldexp(4.0, np.frexp(np.abs(high).sum(axis=axis, keepdims=True))[1])
    coarse = (high + grid) - grid
    return add(coarse.sum(axis=axis), ((high - coarse) + low).sum(axis=axis))


def add(first: FloatArray, second: FloatArray | float) -> Pair:
    """Knuth's sum, which is exact."""
    total = first + second
    recovered = total - first
    return total, (first - (total - recovered)) + (second - recovered)


def multiply_pairs(first: Pair, second: Pair) -> Pair:
    high, low = multiply(first[0], second[0])
    return high, low + first[0] * second[1] + first[1] * second[0]
