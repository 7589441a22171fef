"""Writing CSV."""

import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext

import polars as pl

from priorfit._base.files import write_atomically


def write_csv(
    frames: pl.DataFrame | Iterable[pl.DataFrame], path: str | os.PathLike[str] | None = None
) -> None:
    with nullcontext(sys.stdout.buffer) if path is None else write_atomically(path) as file:
        for index, frame in enumerate([frames] if isinstance(frames, pl.DataFrame) else frames):
            file.write(frame.write_csv(include_header=not index).encode())
