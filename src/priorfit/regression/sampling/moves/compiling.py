"""The decorators for the moves, which call one another across files."""

from functools import partial
from pathlib import Path

from priorfit._base.kernels import kernel

entry_point = partial(kernel, sources=sorted(Path(__file__).parent.glob("*.py")))
# For kernels that only other kernels call, and that allocate nothing. Counting references to array
# slices would cost more than the arithmetic on short columns.
compiled = partial(
    entry_point,
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    fastmath={"reassoc", "contract", "arcp"},
)
