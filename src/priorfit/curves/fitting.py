"""``fit_curve``: from points to a curve, on a given basis or on the best of many."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.errors import InputError
from priorfit._base.threads import serial_blas
from priorfit._base.types import FloatArray
from priorfit.curves.axis import kind_of
from priorfit.curves.bases import Basis, Fourier, as_basis
from priorfit.curves.basis_fit import fit_basis
from priorfit.curves.choice import Choice, climb, fit_leader, fix
from priorfit.curves.curve import Curve
from priorfit.curves.ladders import FAMILIES, RESOLUTIONS, Ladder, is_family
from priorfit.curves.logarithmic import log_scale, soft_exp, soft_log
from priorfit.curves.points import Points, check_points
from priorfit.curves.polynomial import Polynomial
from priorfit.curves.pooling import pool
from priorfit.curves.scoring import Score, Scorer
from priorfit.curves.spline import DEFAULT_SIZE, Spline
from priorfit.regression.gaussian import RidgeModel
from priorfit.regression.gaussian.fit import no_noise_error
from priorfit.regression.model import Model
from priorfit.regression.models import make_model
from priorfit.regression.rows import column_names

# More points than this are pooled before the search, and thinned for plots.
MOST_PLAIN_POINTS = 5_000


def fit_curve(
    x: Any,
    y: ArrayLike,
    *,
    basis: Any = None,
    model: str = "ridge",
    sample_weight: ArrayLike | None = None,
    row_sd: ArrayLike | None = None,
    **options: Any,
) -> Curve:
    """Fit a curve to points, with bands for the curve and for new readings.

    ``x`` holds numbers, dates or durations, in any order and with any repeats. ``basis`` is:

    - left out, to choose among polynomials, splines and Gaussian bumps by the evidence, in x or,
      if the points spread over decades, in its logarithm;
    - a family without a size, such as ``Polynomial()``, to choose within it;
    - a basis such as ``Polynomial(3)``, or a function from an array of x to columns;
    - a list of bases, to choose among them.

    ``model`` and ``options`` are those of the estimators; choosing needs ridge. Point i's noise is
    ``noise_sd * row_sd[i]``, so pass ``noise_sd=1`` with known errors. ``sample_weight`` counts
    how many readings each point stands for.

    >>> x = np.arange(10.0)
    >>> fit_curve(x, 1 + 2 * x - x**2).coef.round(9)
    array([ 1.,  2., -1.])
    """
    points, regression = check_points(x, y, sample_weight, row_sd), make_model(model, **options)
    bases, variable = _as_bases(basis, regression), _name(x, "x")
    sample, choice = points.thinned(MOST_PLAIN_POINTS).in_order(), None
    with serial_blas():  # waking its threads would take longer than these small problems
        if len(bases) == 1 and not is_family(bases[0]):
            fixed = fix(bases[0], sample.x, regression)
            _check_coefficient_options(fixed, regression)
            chosen = fit_basis(fixed, points, regression, variable)
        else:
            ridge = _check_choosing(regression)
            scores, is_finer, points = _compare(bases, points.in_order(), ridge, variable)
            choice = Choice.among(scores, has_finer_detail=is_finer)
            chosen = fit_leader(scores, points, ridge, variable)
    return Curve(
        chosen=chosen,
        choice=choice,
        model=regression,
        points=points,
        sample=sample,
        x_name=variable,
        y_name=_name(y, "y"),
        x_kind=kind_of(x),
    )


def _name(values: Any, default: str) -> str:
    names = column_names(values)
    name = names[0] if names else getattr(values, "name", None)
    return name if isinstance(name, str) and name else default


def _as_bases(basis: Any, model: Model) -> tuple[Basis, ...]:
    if basis is None:
        return FAMILIES if model.fit_intercept else (Polynomial(),)
    bases = tuple(map(as_basis, basis if isinstance(basis, list | tuple) else [basis]))
    if not bases:
        raise InputError("basis is an empty list. Leave it out to choose among the usual ones.")
    if len(set(map(is_family, bases))) > 1:
        raise InputError("basis lists bases with a size and without. Give all a size, or none.")
    if not model.fit_intercept and any(isinstance(each, Spline) for each in bases):
        raise InputError("A Spline needs its intercept, so fit_intercept must be True.")
    if len(bases) == 1 and isinstance(bases[0], Spline) and not _can_choose(model):
        return (replace(bases[0], size=bases[0].size or DEFAULT_SIZE),)
    return bases


def _check_coefficient_options(basis: Basis, model: Model) -> None:
    for option in ("priors", "positive"):
        if getattr(model, option, None) and basis.report_map() is not None:
            raise InputError(
                f"{option} would act on the columns fitted for a {basis.describe()}, which are not "
                "the coefficients reported. For plain powers of x pass standardize=False."
            )


def _can_choose(model: Model) -> bool:
    return (
        isinstance(model, RidgeModel)
        and model.alpha == "evidence"
        and model.penalty_factor is None
        and not model.priors
    )


def _check_choosing(model: Model) -> RidgeModel:
    if not (isinstance(model, RidgeModel) and _can_choose(model)):
        raise InputError(
            "Choosing a basis compares evidences, which needs the ridge model without alpha, "
            "penalty_factor or priors. Give a basis with a size, such as a polynomial of degree 3."
        )
    return model


def _compare(
    bases: Sequence[Basis], points: Points, model: RidgeModel, variable: str
) -> tuple[list[Score], bool, Points]:
    """The results of ``climb``, and the points or their stand-ins. The points are sorted."""
    distinct = points.x[np.append(True, np.diff(points.x) > 0)]
    _require_enough(points, distinct, model, variable)
    if not is_family(bases[0]):
        listed = [(fix(each, distinct, model), 1.0) for each in bases]
        return Scorer(points, model)(listed), False, points
    if model.noise_sd is None and len(distinct) > 2:
        points = points.without_copies()
    ladders = [Ladder(tuple(bases), distinct)]
    edges = ladders[0].knots(RESOLUTIONS[-1])
    if bases is FAMILIES and (scale := log_scale(distinct)):
        ladders = [
            Ladder(FAMILIES, distinct, widest_gap=np.diff(distinct).max()),
            Ladder(FAMILIES, soft_log(distinct, scale), scale),
        ]
        edges = np.union1d(edges, soft_exp(ladders[1].knots(RESOLUTIONS[-1]), scale))
    # Short waves and narrow bumps of the user's would not be smooth between the edges.
    can_pool = not any(isinstance(each, Fourier) or getattr(each, "width", None) for each in bases)
    if can_pool and len(points.x) > MOST_PLAIN_POINTS:
        points = pool(points, edges)
    return *climb(ladders, points, model), points


def _require_enough(points: Points, distinct: FloatArray, model: RidgeModel, variable: str) -> None:
    if len(distinct) == 1:
        raise InputError(f"Every point has the same {variable}, so there is no curve to choose.")
    if points.count <= 1 + model.fit_intercept and model.noise_sd is None:
        if points.counts is not None:
            raise no_noise_error(len(points.x) + 1, points.count)
        raise InputError(
            "Two points cannot tell a curve from noise. For the line through them, ask for a "
            "polynomial of degree 1 by least squares."
        )
