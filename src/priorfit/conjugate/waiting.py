"""The predictive distribution of an exponential wait."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Values, as_parameter, plain, quiet
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family
from priorfit.conjugate.special import log_ratio


class Lomax(Family, Distribution):
    """An exponential wait whose rate is Gamma(shape, rate=scale)."""

    _axes: ClassVar = {"shape": 0, "scale": 0}
    shape: Values
    scale: Values

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        self._set(shape=as_parameter(shape, "shape"), scale=as_parameter(scale, "scale"))

    @quiet
    def mean(self) -> Values:
        return plain(self.scale / np.maximum(self.shape - 1, 0.0))

    def mode(self) -> Values:
        return 0.0 * self.shape

    @quiet
    def sd(self) -> Values:
        return plain(self.mean() * np.sqrt(self.shape / np.maximum(self.shape - 2, 0.0)))

    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.lomax(self.shape, scale=self.scale)

    def _growth(self, x: FloatArray) -> FloatArray:
        return log_ratio(self.scale + x, self.scale, x)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        logs = np.log(self.shape) - np.log(self.scale) - (self.shape + 1) * self._growth(x)
        return np.where(x >= 0, logs, -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        hazard = self.shape * self._growth(np.maximum(x, 0.0))
        return np.exp(-hazard) if upper else -np.expm1(-hazard)

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        return self.scale * np.expm1(-(np.log(mass) if upper else np.log1p(-mass)) / self.shape)

    def _shortest(self, level: float) -> tuple[FloatArray, FloatArray]:
        return self.mode(), self.quantile(level)
