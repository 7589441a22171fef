"""Numbers, names and tables as plain text."""

import math
import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    r"""``text`` with control characters spelt out, so that it cannot drive a terminal.

    >>> print(printable("café\x1b[2J"))
    café\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def format_number(value: float | None, digits: int = 4) -> str:
    """At least ``digits`` significant digits, with an exponent only for extreme sizes.

    >>> [format_number(value) for value in (1234567.8, 0.5, -1.23456e-7, 0, None)]
    ['1,234,568', '0.5000', '-1.235e-07', '0', '']
    """
    if value is None or math.isnan(value):
        return ""
    if value == 0 or math.isinf(value):
        return f"{value + 0.0:g}"
    exponent = math.floor(math.log10(abs(value)))
    if not -4 <= exponent < 12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - exponent)}f}"


def list_names(names: Sequence[str], most: int = 8) -> str:
    """Quoted names for a message, cut short where there are many."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _width(text: str) -> int:
    """Terminal cells: two for a wide letter, none for a combining mark."""
    if text.isascii():
        return len(text)
    letters = [letter for letter in text if not unicodedata.combining(letter)]
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in letters)


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """Aligned columns: the first ``left`` to the left, the others to the right."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def pad(cell: str, column: int) -> str:
        padding = " " * (widths[column] - _width(cell))
        return cell + padding if column < left else padding + cell

    return "\n".join("  ".join(map(pad, line, range(len(line)))).rstrip() for line in lines)
