"""Bands around a curve: on one basis, or allowing for the bases that might have been chosen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorfit import conjugate
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.curves.basis_fit import BasisFit
from priorfit.regression.model import Interval, UncertainFit


class Rival(NamedTuple):
    fitted: BasisFit
    probability: float


def band_of(fitted: BasisFit, x: FloatArray, level: float, row_sd: FloatArray) -> Interval:
    fit = fitted.fit
    if not isinstance(fit, UncertainFit):
        raise InputError(
            "The lasso gives a mode and no bands. Use model='bayesian-lasso' or 'ridge'."
        )
    low, high = fitted.evaluate(
        lambda columns, span: np.array(fit.predict_interval(columns, level, row_sd[span])), x
    )
    return low, high


@np.errstate(over="ignore")  # far from the data, a band may be infinite
def band_among(
    rivals: Sequence[Rival], x: FloatArray, level: float, row_sd: FloatArray, rounding: float
) -> Interval:
    """A Student-t band around the first curve, as wide as all the curves together make it.

    Its squared scale is the posterior mean of each rival's own, plus that rival's squared distance
    from the first. A band that forgets that its basis was chosen covers too seldom.
    """
    chosen, squares = None, np.full(len(x), rounding**2)
    for fitted, probability in rivals:
        fit, (curve, variance) = fitted.gaussian, fitted.moments(x)
        assert fit.alpha
        variance += fitted.basis.variance_beyond(x) / fit.alpha + row_sd**2
        chosen = curve if chosen is None else chosen
        squares += probability * (fit.noise_sd**2 * variance + (curve - chosen) ** 2)
    half = conjugate.StudentT(fit.dof).interval(level)[1] * np.sqrt(squares)
    return chosen - half, chosen + half
