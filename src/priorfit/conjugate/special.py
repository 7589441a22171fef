"""Special functions in forms that keep their digits where the usual formulas cancel."""

import math

import numpy as np
import scipy

from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Values
from priorfit.conjugate.parts import patched

LOG_TWO_PI = float(np.log(2 * np.pi))
# Stirling's series, in powers of 1 / z², is exact to float64 from here on.
STIRLING_FROM = 15.0
# Up to this size, a count or a shape multiplies no rounding error into sight.
LARGE = 1e4
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_FACTORIALS = np.array([math.log(math.factorial(k) / k**k) + k for k in range(15)])
_EXPONENTIAL = (1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040, 1 / 40320)


def _polynomial(x: Values, coefficients: tuple[float, ...]) -> FloatArray:
    total: Values = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def exp_remainder(y: Values, factor: Values) -> FloatArray:
    """exp(y) - 1 - y, with the digits that its product with ``factor`` needs."""
    return patched(np.expm1(y) - y, (factor > LARGE) & (abs(y) < 0.03), _exp_series, y)


def _exp_series(y: Values) -> FloatArray:
    return y * y * _polynomial(y, _EXPONENTIAL)


def stirling_remainder(z: Values) -> FloatArray:
    """log Γ(z) less Stirling's approximation, (z - ½) log z - z + ½ log 2π."""
    inverse = np.divide(1, z)
    series = inverse * _polynomial(inverse * inverse, _STIRLING)
    return patched(series, (z > 0) & (z < STIRLING_FROM), _stirling_by_subtraction, z)


def _stirling_by_subtraction(z: Values) -> FloatArray:
    # A few values are not worth the import of SciPy's function.
    few = np.size(z) <= 64
    logs = np.float64(np.frompyfunc(math.lgamma, 1, 1)(z)) if few else scipy.special.gammaln(z)
    return logs - (z - 0.5) * np.log(z) + z - LOG_TWO_PI / 2


def rising_remainder(z: Values, k: Values) -> FloatArray:
    """log Γ(z + k) - log Γ(z), less the same difference of its leading terms, z log z - z."""
    return stirling_remainder(z + k) - stirling_remainder(z) - np.log1p(k / z) / 2


def factorial_remainder(k: Values) -> FloatArray:
    """log k! less its leading terms, k log k - k."""
    inverse = np.divide(1, k)
    series = (LOG_TWO_PI + np.log(k)) / 2 + inverse * _polynomial(inverse * inverse, _STIRLING)
    return patched(series, k < STIRLING_FROM, _small_factorial_remainder, k)


def _small_factorial_remainder(k: Values) -> FloatArray:
    return _FACTORIALS[np.intp(np.maximum(k, 0))]


def log_rising(z: Values, k: Values) -> FloatArray:
    """log Γ(z + k) - log Γ(z)."""
    return rising_remainder(z, k) + (z * np.log1p(k / z) - k) + k * np.log(z + k)


def digamma_rise(z: Values, k: Values) -> FloatArray:
    """ψ(z + k) - ψ(z), the slope of ``log_rising`` in z."""
    plain = scipy.special.digamma(z + k) - scipy.special.digamma(z)
    return patched(plain, z > 1000, _digamma_rise_by_series, z, k)


def _digamma_rise_by_series(z: Values, k: Values) -> FloatArray:
    start, end = 1 / z, 1 / (z + k)
    fall = k * start * end
    return np.log1p(k * start) + fall * (1 / 2 + (start + end) / 12)


def exact_sum(x: Values, y: Values) -> tuple[Values, Values]:
    """The rounded sum of two positive numbers, and its rounding error."""
    total = x + y
    return total, np.minimum(x, y) - (total - np.maximum(x, y))


def _exact_product(x: Values, y: Values) -> tuple[Values, Values]:
    """The rounded product and its rounding error, by Dekker's splitting."""
    x_wide, y_wide = x * (2.0**27 + 1), y * (2.0**27 + 1)
    x_high, y_high = x_wide - (x_wide - x), y_wide - (y_wide - y)
    x_low, y_low, product = x - x_high, y - y_high, x * y
    return product, ((x_high * y_high - product) + x_high * y_low + x_low * y_high) + x_low * y_low


def cross(a: Values, b: Values, c: Values, d: Values) -> FloatArray:
    """a b - c d, right to the last digit however much the products cancel."""
    (left, left_error), (right, right_error) = _exact_product(a, b), _exact_product(c, d)
    error = left_error - right_error
    return (left - right) + np.where(np.isfinite(error), error, 0.0)


def log_ratio(top: Values, bottom: Values, difference: Values) -> FloatArray:
    """log(top / bottom), given top - bottom more exactly than subtraction would."""
    relative = np.divide(difference, bottom)
    far = ~((relative > -0.9) & (relative < np.inf))
    return patched(np.log1p(relative), far, lambda x, y: np.log(x) - np.log(y), top, bottom)


def deviance(count: Values, expected: Values, excess: Values) -> FloatArray:
    """count log(count / expected) - excess, where excess is count - expected."""
    logs = log_ratio(expected, count + (count == 0), -excess)
    misfit = -excess - count * logs
    cancels = (count > LARGE) & (abs(logs) < 0.03)
    return patched(misfit, cancels, lambda count, logs: count * _exp_series(logs), count, logs)


def log_sum_exp(logs: FloatArray) -> FloatArray:
    """The logarithm of the sum of the exponentials along the last axis."""
    top = logs.max(axis=-1)
    top = np.where(np.isfinite(top), top, 0.0)
    return top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))
