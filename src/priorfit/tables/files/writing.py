"""Writing CSV in which the user's text stays text, in a spreadsheet and on a terminal."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
import polars.selectors as selectors

from priorfit._base.errors import InputError
from priorfit._base.files import write_atomically

OTHER_FORMATS = ".xlsx", ".xls", ".ods", ".parquet", ".feather", ".json", ".tsv", ".gz", ".zip"
FORMULA = r"^(?:[\t\r]|\s*[-=+@＝＋－＠])"
NUMBER = r"^[-+][0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?$"
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def write_csv(
    frames: pl.DataFrame | Iterable[pl.DataFrame], path: str | os.PathLike[str] | None = None
) -> None:
    """Write UTF-8 under one header: to ``path``, whole or not at all, or to standard output.

    Text that a spreadsheet would run as a formula gets an apostrophe in front. NaN is left empty.
    """
    frames = [frames] if isinstance(frames, pl.DataFrame) else frames
    if path is not None:
        if Path(path).suffix.lower() in OTHER_FORMATS:
            raise InputError(f"{path} is named for another format, but the output is CSV.")
        with write_atomically(path) as file:
            file.writelines(_encoded(frames, on_terminal=False))
        return
    sys.stdout.flush()
    for text in _encoded(frames, on_terminal=sys.stdout.isatty()):
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(text)
        else:  # a notebook
            sys.stdout.write(text.decode())


def _encoded(frames: Iterable[pl.DataFrame], *, on_terminal: bool) -> Iterator[bytes]:
    text = (selectors.string() | selectors.by_dtype(pl.Categorical, pl.Enum)).cast(pl.String)
    if on_terminal:
        text = text.str.replace_all(CONTROL, "\ufffd")
    is_formula = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    defused = pl.when(is_formula).then("'" + text).otherwise(text).name.keep()
    for index, frame in enumerate(frames):
        header = [] if index else [pl.DataFrame([frame.columns], orient="row")]
        # Plain names, because polars would read some of the user's as patterns.
        body = frame.rename({name: f"{position}" for position, name in enumerate(frame.columns)})
        for rows in [*header, body]:
            buffer = io.BytesIO()
            safe = rows.with_columns(defused, selectors.float().fill_nan(None))
            safe.write_csv(buffer, include_header=False)
            yield buffer.getvalue()
