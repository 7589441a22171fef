"""What the user says about a file. Whatever is left out is found from the file itself."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    na: Sequence[str] = ()
    sheet: str | None = None
    text: Sequence[str] = ()
    date_format: str | None = None
