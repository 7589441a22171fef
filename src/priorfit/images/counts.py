"""Noise whose variance changes in step with the light, as that of counted photons does."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorfit._base.types import FloatArray

_ROOT_OF_NONE = math.sqrt(1.5)


class Counts(NamedTuple):
    """A value is ``zero + gain * count``, and a count's variance is its mean. The gain is negative
    where the shadows are the noisier."""

    zero: float
    gain: float

    def noise_sd(self, value: float) -> float:
        return abs(self.gain) * math.sqrt(max((value - self.zero) / self.gain, 0))

    def to_roots(self, values: NDArray[Any]) -> FloatArray:
        """Anscombe's roots, whose noise is 1. They go on straight below a count of zero."""
        counts = np.subtract(values, self.zero, dtype=np.float64) / self.gain
        return 2 * np.sqrt(np.maximum(counts, 0) + 3 / 8) + np.minimum(counts, 0)

    def from_roots(self, means: FloatArray) -> FloatArray:
        """The values whose roots have these means, by Mäkitalo and Foi's approximation."""
        ratio = _ROOT_OF_NONE / np.maximum(means, _ROOT_OF_NONE)
        counts = 3 / 8 / ratio**2 - 1 / 8 + ratio * (1 / 4 + ratio * (5 / 12 * ratio - 11 / 12))
        return self.zero + self.gain * (counts + np.minimum(means - _ROOT_OF_NONE, 0))
