"""The decorators for the moves, which call one another across files."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from priorfit._base.kernels import Function, kernel

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_VERSION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def entry_point(**options: Any) -> Callable[[Function], Function]:
    """A kernel whose cached code is renewed when any file of this folder changes."""

    def compile_on_use(function: Function) -> Function:
        function.__qualname__ += f"_{_VERSION:08x}"  # Numba names its cache files after this
        return kernel(**options)(function)

    return compile_on_use


def compiled(**options: Any) -> Callable[[Function], Function]:
    """A kernel that only other kernels call, and that allocates nothing.

    Counting references to array slices would cost more than the arithmetic on short columns.
    """
    return entry_point(
        _nrt=False,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        fastmath={"reassoc", "contract", "arcp"},
        **options,
    )
