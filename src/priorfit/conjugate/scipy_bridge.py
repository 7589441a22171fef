"""Between our distributions and SciPy's. Importing this imports scipy.stats, which is slow."""

from typing import Any

import numpy as np
from scipy import stats

from priorfit._base.errors import InputError
from priorfit.conjugate.distribution import Distribution


def frozen(distribution: Distribution) -> Any:
    """A frozen SciPy distribution that calls ours, for those that SciPy has no name for."""
    if distribution.batch_shape:
        raise InputError("SciPy has no such distribution for several groups. Choose one by index.")
    kind = stats.rv_discrete if distribution.is_discrete else stats.rv_continuous

    class Wrapped(kind):  # type: ignore[misc, valid-type]
        def _logpdf(self, x: Any) -> Any:
            return distribution.logpdf(x)

        def _pdf(self, x: Any) -> Any:
            return distribution.pdf(x)

        _pmf, _logpmf = _pdf, _logpdf

        def _cdf(self, x: Any) -> Any:
            return distribution.cdf(x)

        def _sf(self, x: Any) -> Any:
            return distribution.prob_above(x)

        def _ppf(self, mass: Any) -> Any:
            return distribution.quantile(mass)

        def _stats(self) -> tuple[Any, ...]:
            return distribution.mean(), np.square(distribution.sd()), None, None

    low, high = distribution.support()
    return Wrapped(a=low, b=high, name=type(distribution).__name__)()
