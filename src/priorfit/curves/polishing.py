"""The last digits of a least-squares polynomial in powers of x.

The change from Legendre terms to powers cancels digits. One step of refinement, on the residuals
of the powers themselves in twice float64's precision, gives them back.
"""

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.curves.points import Points
from priorfit.curves.polynomial import Polynomial
from priorfit.regression.gaussian import GaussianFit
from priorfit.regression.pairs import Pair, add, multiply_pairs, sum_pairs

# Past this size the step would take longer than the fit.
MOST_CELLS = 100_000
# A step this large beside the fit means that rounded powers cannot hold the curve at all.
LARGEST_STEP = 1e-6


def polish(coef: FloatArray, basis: Polynomial, fit: GaussianFit, points: Points) -> FloatArray:
    """``coef``, of 1, x, x², ..., refined. It is unchanged where that could not help."""
    is_least_squares = fit.alpha is None and fit.dependence is None
    if not is_least_squares or len(points.x) * len(coef) > MOST_CELLS:
        return coef
    low, high = basis.ends
    middle = (low + high) / 2 if basis.form == "legendre" else 0.0
    # About the middle, powers and Legendre terms are close kin, and little cancels between them.
    centred = basis.fixed(low - middle, high - middle, fit_intercept=basis.form == "legendre")
    with np.errstate(all="ignore"):  # an overflow fails the last test
        moments = _moments(_residuals(coef, points), points, middle, len(coef))
        gradient = moments @ centred.power_map()
        root = fit.covariance.root
        step = root @ (root.T @ (gradient[1:] - fit.center * gradient[0]))
        step = np.append(gradient[0] * fit.center_variance - fit.center @ step, step)
    if np.abs(step).max() <= LARGEST_STEP * np.abs(fit.coef).max(initial=abs(fit.intercept)):
        return coef + basis.power_map() @ step
    return coef


def _residuals(coef: FloatArray, points: Points) -> Pair:
    """By Horner's rule."""
    high = low = zeros = np.zeros(len(points.x))
    for each in coef[::-1]:
        high, low = multiply_pairs((high, low), (points.x, zeros))
        high, carried = add(high, -each)
        low = low + carried
    high, carried = add(high, points.y)
    return add(high, low + carried)


def _moments(residuals: Pair, points: Points, middle: float, size: int) -> FloatArray:
    """The weighted sums of the residuals times each power of ``x - middle``."""
    terms = multiply_pairs(residuals, (points.weights, np.zeros(len(points.x))))
    distances, moments = add(points.x, -middle), np.empty(size)
    for power in range(size):
        moments[power] = sum_pairs(*terms, axis=0)[0]
        terms = multiply_pairs(terms, distances)
    return moments
