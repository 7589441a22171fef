"""What the user says about a file. Whatever is left out is found from the file itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from priorfit._base.checks import check_choice, check_flag, check_integer
from priorfit._base.errors import InputError

SEPARATOR_NAMES = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", r"\t": "\t"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table, where the file leaves a doubt. Each is also a flag of the command.

    Parameters
    ----------
    separator
        The character between cells, or ``"tab"``, or ``"space"`` for any run of spaces and tabs.
    decimal, thousands
        ``"."`` or ``","``. Either one implies the other.
    encoding
        Needed for anything but UTF-8, UTF-16 and Windows-1252.
    header_row
        The line that names the columns, counted from 1. With 0 they are ``column1``, ``column2``...
    footer_rows
        How many rows to skip at the end, blank ones aside. With 0 a row of totals is kept as data.
    ragged
        Read the cells that a short row lacks as missing, and ignore blank cells past the header.
    na
        Further marks of a missing value, in every column. ``-200`` also covers ``-200.0``.
    text
        Columns that hold labels, though they may look like numbers or dates.
    date_format
        As for ``strptime``, such as ``"%d/%m/%Y"``.
    sheet
        A workbook's sheet, by name or by number from 1.
    """

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    footer_rows: int | None = None
    ragged: bool = False
    na: Sequence[str | float] = ()
    text: Sequence[str] = ()
    date_format: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        check_flag(self.ragged, "ragged")
        for name, most in (("header_row", None), ("footer_rows", 100)):
            if getattr(self, name) is not None:
                check_integer(getattr(self, name), name, least=0, most=most)
        for name in ("na", "text"):
            given = getattr(self, name)
            listed = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(str(item).strip() for item in listed))
        if self.separator is not None:
            object.__setattr__(self, "separator", _check_separator(self.separator))
        if self.decimal is not None:
            check_choice(self.decimal, "decimal", list(".,"))
        if self.thousands is not None:
            if check_choice(self.thousands, "thousands", list(".,' ")) == self.decimal:
                raise InputError(f"decimal and thousands are both {self.decimal!r}.")
            implied = {".": ",", ",": "."}.get(self.thousands)
            object.__setattr__(self, "decimal", self.decimal or implied)
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"encoding is {self.encoding!r}, but must name a text encoding, such as cp1250."
                ) from None


def _check_separator(given: str) -> str:
    separator = SEPARATOR_NAMES.get(given, str(given))
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"separator is {given!r}, but must be one character, 'tab' or 'space'.")
    return separator


def setting(name: str, value: object) -> str:
    """An option as both kinds of user would write it, for a message.

    >>> print(setting("header_row", 3))
    --header-row 3 (in Python, ReadOptions(header_row=3))
    """
    flag = "--" + name.replace("_", "-") + ("" if value is True else f" {value!r}")
    return f"{flag} (in Python, ReadOptions({name}={value!r}))"
