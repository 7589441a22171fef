"""From what the user typed to files, and from a file's first bytes to its format."""

import glob
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from priorfit._base.errors import InputError
from priorfit.tables.files.delimited import DelimitedPart
from priorfit.tables.files.options import ReadOptions
from priorfit.tables.files.parquet import ParquetPart
from priorfit.tables.files.part import Part
from priorfit.tables.files.workbook import WorkbookPart

STANDARD_INPUT = Path("-")


def expand(patterns: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files meant, in order. A name that exists is never taken for a pattern."""
    paths: list[Path] = []
    for pattern in patterns:
        path = Path(os.path.expanduser(pattern))  # noqa: PTH111  (Path's raises on "~$book.xlsx")
        if path == STANDARD_INPUT or os.path.exists(path):  # noqa: PTH110  (and on a long name)
            found = [path]
        else:
            found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not found:
            raise InputError(f"No file is named or matches {os.fspath(pattern)[:200]!r}.")
        if folder := next(filter(Path.is_dir, found), None):
            raise InputError(f"{folder} is a folder. Name its files, as in '{folder / '*.csv'}'.")
        paths += found
    return paths


class File:
    """A table file that can be read many times: a pipe is first copied to a temporary file."""

    def __init__(self, path: Path) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self.path = path
        if path == STANDARD_INPUT or not path.is_file():
            handle, copy_name = tempfile.mkstemp(prefix="priorfit-")
            self.path = Path(copy_name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            pipe = nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")
            with pipe as source, os.fdopen(handle, "wb") as copy:
                shutil.copyfileobj(source, copy)

    def open(self, options: ReadOptions) -> Part:
        with self.path.open("rb") as file:
            start = file.read(4)
        if not start:
            raise InputError(f"{self.name} is empty.")
        if start == b"PAR1" or self.path.suffix.lower() == ".parquet":
            return ParquetPart(self.path, self.name, options)
        if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return WorkbookPart(self.path, self.name, options)
        return DelimitedPart(self.path, self.name, options)
