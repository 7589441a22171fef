"""Bayes factors."""

from typing import Any

import numpy as np

from priorfit._base.checks import check_flag
from priorfit._base.errors import InputError
from priorfit.conjugate.arrays import Values, common_shape, plain, quiet
from priorfit.conjugate.mixture import Mixture
from priorfit.conjugate.multivariate_normal import MultivariateNormal
from priorfit.conjugate.normal_inverse_gamma import NormalInverseGamma


@quiet
def bayes_factor(first: Any, second: Any, *, log: bool = False, **data: Any) -> Values:
    """How many times as probable the data are under ``first`` as under ``second``.

    Each is a prior, or one of them is a point hypothesis: a value of the unknown. Against a
    ``NormalInverseGamma`` that is a value of the mean, with the variance still unknown. ``data``
    are the keywords of the priors' ``update``. ``log=True`` gives the natural logarithm, which
    cannot overflow.

    >>> from priorfit import Beta
    >>> round(bayes_factor(Beta(1, 1), 0.5, successes=6, trials=6), 4)  # 64 / 7
    9.1429
    """
    priors = [one for one in (first, second) if hasattr(one, "log_evidence")]
    if not priors:
        raise InputError("At least one hypothesis must be a prior, such as pf.Beta(1, 1).")
    logs = [
        one.log_evidence(**data)
        if hasattr(one, "log_evidence")
        else _at_point(priors[0], one, data)
        for one in (first, second)
    ]
    common_shape(first=np.shape(logs[0]), second=np.shape(logs[1]))
    return plain(logs[0] - logs[1] if check_flag(log, "log") else np.exp(logs[0] - logs[1]))


def _at_point(prior: Any, point: Any, data: dict[str, Any]) -> Values:
    """The log probability of the data if the unknown of ``prior`` is exactly ``point``."""
    family = prior
    while isinstance(family, Mixture):
        family = family.components[0]
    if hasattr(family, "_log_likelihood"):
        return family._log_likelihood(point, **data)
    # Savage and Dickey's ratio, of the densities at the point after and before the data.
    before, after = prior, prior.update(**data)
    if isinstance(family, NormalInverseGamma):
        before, after = before.marginal(0), after.marginal(0)
    elif not isinstance(family, MultivariateNormal):
        raise InputError(f"A {type(family).__name__} takes no point hypothesis. Give two priors.")
    return prior.log_evidence(**data) + (after.logpdf(point) - before.logpdf(point))
