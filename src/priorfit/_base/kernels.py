"""The decorator for compiled loops. Importing this module imports Numba, which takes 0.3 s."""

import zlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from priorfit._base.progress import note

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileNotice(event.Listener):
    """Explains the pause the first time that one of our kernels is not in the disk cache."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("priorfit."):
            self.given = True
            note("Compiling for this machine. This takes some seconds and happens once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@cache
def _checksum(sources: tuple[Path, ...]) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


def kernel(*, sources: Iterable[Path] = (), **options: Any) -> Callable[[Function], Function]:
    """Compile a function on first use, cached on disk and free of the GIL.

    The cache notices edits only to the kernel's own file. ``sources`` are the other files whose
    kernels it calls, and their checksum becomes part of its name.
    """
    checksum = _checksum(tuple(sources))
    options = {"nogil": True, "error_model": "numpy", **options}

    def compile_on_use(function: Function) -> Function:
        if checksum:
            function.__qualname__ += f"_{checksum:08x}"
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # neither the package nor the home folder can hold a cache
            return cast(Function, numba.njit(**options)(function))

    return compile_on_use
