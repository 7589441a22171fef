"""Bases in the logarithm of x, for points that spread over several decades."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.conjugate.parts import patched
from priorfit.curves.bases import Basis

LEAST_RATIO = 50.0
LEAST_POINTS = 5
# At this share of the smallest x, the stretch through zero leaves the logarithm exact in float64.
NEGLIGIBLE_SCALE = 1e-8


def soft_log(x: Any, scale: float) -> FloatArray:
    """log₁₀ x well above ``scale``. It runs straight through zero, so that every x has a value."""
    return np.arcsinh(np.divide(x, scale)) / math.log(10) + math.log10(scale / 2)


def soft_exp(logs: FloatArray, scale: float) -> FloatArray:
    return scale * np.sinh((logs - math.log10(scale / 2)) * math.log(10))


def log_scale(distinct: FloatArray) -> float | None:
    """The ``scale`` for these sorted values of x, if they lie more evenly in their logarithm."""
    sizes = np.abs(distinct[distinct != 0])
    if len(distinct) < LEAST_POINTS or not LEAST_RATIO <= sizes.max() / sizes.min() < 1e200:
        return None
    # A blank, at zero, then lies about a step of a dilution series below the smallest amount.
    scale = float(sizes.min()) * (NEGLIGIBLE_SCALE if distinct[0] > 0 else 0.5)
    sample = np.append(distinct[:: 1 + len(distinct) // 1000], distinct[-1])
    return scale if _unevenness(soft_log(sample, scale)) < _unevenness(sample) else None


def _unevenness(x: FloatArray) -> float:
    return np.abs((x - x[0]) / (x[-1] - x[0]) - np.linspace(0, 1, len(x))).mean()


@dataclass(frozen=True)
class Logarithmic(Basis):
    """The ``inner`` basis, on ``soft_log(x, scale)``."""

    inner: Basis
    scale: float

    def fixed(self, low: float, high: float, **options: bool) -> Self:
        inner = self.inner.fixed(*soft_log([low, high], self.scale), **options)
        return super().fixed(low, high)._with(inner=inner)

    @property
    def plain(self) -> Basis:
        return self.inner

    @property
    def is_soft(self) -> bool:
        """Whether the range of x reaches the stretch where this is no logarithm."""
        return self.ends[0] <= self.scale

    def _columns(self, x: FloatArray) -> FloatArray:
        return self.inner._columns(soft_log(x, self.scale))

    def combine(self, x: FloatArray, coef: FloatArray) -> FloatArray:
        return self.inner.combine(soft_log(x, self.scale), coef)

    def variance_beyond(self, x: FloatArray) -> FloatArray:
        def whole_change(x: FloatArray) -> FloatArray:
            return np.sum((self.columns(x) - self.columns(np.array(self.ends[:1]))) ** 2, axis=1)

        # A true logarithm has no value at zero or below, so the curve there is a mere convention.
        made_up = patched(np.zeros(len(x)), (x <= self.scale) & (not self.is_soft), whole_change, x)
        return self.inner.variance_beyond(soft_log(x, self.scale)) + made_up

    def grid(self, low: float, high: float, size: int) -> FloatArray:
        first, last = soft_log([low, high], self.scale)
        inner = soft_exp(np.linspace(first, last, size), self.scale)
        return np.r_[low, inner[1:-1].clip(low, high), high]

    def begins_with(self, other: Basis) -> bool:
        is_alike = isinstance(other, Logarithmic) and other.scale == self.scale
        return is_alike and self.inner.begins_with(other.plain)

    def report_map(self) -> FloatArray | None:
        return self.inner.report_map()

    def names(self, variable: str = "x") -> list[str]:
        return self.inner.names(f"{'softlog' if self.is_soft else 'log10'}({variable})")

    def describe(self) -> str:
        return f"{self.inner.describe()} in log x"
