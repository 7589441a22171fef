"""How the lasso's loops are compiled.

They allocate nothing, so they go without reference counts, which would double the time of a small
problem. Their hot loops run over unsigned indices, which cannot wrap around and so vectorise.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from priorfit._base.kernels import kernel

# Numba compiles a callee once more for each literal that it is passed, unless so wrapped.
integer = cast(Callable[[int], int], np.intp)
flag = cast(Callable[[bool], bool], np.bool_)
unsigned = cast(Callable[[int], int], np.uintp)

# Kernels of other files use what these hold, so their cached code must follow them.
_SHARED = [Path(__file__).with_name(name) for name in ("factor.py", "optimality.py")]
# Sums may be reordered, but NaN and infinity keep their meaning: they reveal bad input.
_bare = partial(
    kernel,
    sources=_SHARED,
    fastmath={"contract", "reassoc", "nsz"},
    _nrt=False,
    no_cfunc_wrapper=True,
)

entry = _bare()
in_order = _bare(fastmath=False)
# Leaving out the wrapper that Python would call shortens compiling.
inner = _bare(no_cpython_wrapper=True)
# Each level of calls optimises its callees again, so pasting some in compiles sooner.
pasted = _bare(inline="always")
