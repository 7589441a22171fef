"""Short names for array types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]
# A NumPy array of any real type, or a SciPy sparse array.
Matrix: TypeAlias = Any
Seed: TypeAlias = "int | np.random.Generator | None"  # quoted, as NumPy loads `random` on use

EPSILON = float(np.finfo(np.float64).eps)
