"""Numbers as people write them: 1,234.5 and 1.234,5; (12) and 12-; $5, 5 kg and 5%."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from priorfit._base.text import list_names
from priorfit.tables.files.options import setting
from priorfit.tables.files.part import BadCell, Part, refuse_cells
from priorfit.tables.files.text import clean

# Python's and polars' regular expressions both read the patterns here.
MISSING = (
    r"(?i)^(?:|#?n[./]?a\.?|<na>|nan|nat|null|none|nil|missing|unknown|n\.?/?d\.?|\\n|#nv"
    r"|[-–—?*._]+)$"
)
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD) "
# A unit that touches the digits is a sign or a known word, since "1Fam" and "2nd" are labels.
_UNIT = r" [A-Za-zµ][^ ()0-9]{0,11}[23]?| ?(?:[%$€£¥₹₩₽]|°[CF]?|[kmµ]?g|[kcmµ]m|m[ls²³]|lbs?)"
PARTS = (
    rf"^(?P<open>\()?(?P<sign>[-−–+])?(?:(?P<before>{_CURRENCY}) ?(?P<inner>[-−–])?)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’]| [0-9])*(?:[eE][-+]?[0-9]+)?)"
    rf"(?P<after>{_UNIT})?(?P<close>[-)])?$"
)
_GROUPED = r"[1-9][0-9]{{0,2}}(?:(?:[{0}][0-9]{{2}})*[{0}][0-9]{{3}}|(?:[{0} '’][0-9]{{3}})+)"
DIGITS = {
    decimal: rf"^(?:[0-9]*|{_GROUPED.format(other)})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$"
    for decimal, other in (".,", ",.")
}

_BARE = re.compile(r"[-+]?(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)", re.I)
_BARE_LINES = re.compile(rf"(?:{_BARE.pattern}\n)*+", re.I)
_missing, _parts = re.compile(MISSING).match, re.compile(PARTS).match
_digits = {decimal: re.compile(pattern).match for decimal, pattern in DIGITS.items()}


def is_missing(cell: str) -> bool:
    """Whether ``cell`` marks a missing value in a column of numbers or dates."""
    return not cell[-1:].isdigit() and bool(_missing(cell))


def is_number(cell: str) -> bool:
    """Whether ``cell`` is a number with no unit."""
    return unit_of(cell) == ""


def are_bare(cells: Sequence[str]) -> bool:
    """Whether all ``cells`` are digits with at most a sign, a decimal mark and an exponent."""
    return bool(_BARE_LINES.fullmatch("\n".join([*cells, ""])))


def unit_of(cell: str) -> str | None:
    """The unit written beside a number, or None if ``cell`` is not a number.

    >>> [unit_of(cell) for cell in ("-1.234,5", "$5", "12 kg", "2nd", "1.2.3")]
    ['', '$', 'kg', None, None]
    """
    if _BARE.fullmatch(cell):
        return ""
    parts = _parts(cell.replace("\xa0", " ").replace("\u202f", " "))
    if not (parts and any(reads(parts["digits"]) for reads in _digits.values())):
        return None
    return (parts["before"] or "").strip() + (parts["after"] or "").strip()


def usual_unit(cells: Iterable[str]) -> str:
    units = Counter(unit for cell in cells if (unit := unit_of(cell)) is not None)
    return max(units, key=units.__getitem__, default="")


def shown_decimal(cells: Iterable[str], lead: float = math.inf) -> str | None:
    """The decimal mark of most cells that can be read with only one, or the first to ``lead``."""
    points = commas = 0
    for cell in cells:
        if ("." in cell or "," in cell) and (parts := _parts(cell)):
            as_point, as_comma = (bool(_digits[mark](parts["digits"])) for mark in ".,")
            points, commas = points + (as_point > as_comma), commas + (as_comma > as_point)
            if abs(points - commas) >= lead:
                break
    return "," if commas > points else "." if points else None


def _refuse_two_ways(cells: pl.Series, marks: str) -> None:
    doubtful = cells.str.contains(f"^[^0-9.,]*[1-9][0-9]{{0,2}}[{marks}][0-9]{{3}}[^0-9.,eE]*$")
    refuse_cells(
        doubtful,
        "whose mark may be for decimals or for thousands. Say which mark is the decimal one: "
        f"--decimal '.' or {setting('decimal', ',')}.",
    )


@dataclass(frozen=True)
class NumberReader:
    """Reads one column of one part."""

    name: str
    part: Part
    decimal: str | None = None  # None until a cell shows it
    unit: str = ""
    is_plain: bool = False  # whether a CSV parser can be expected to read it unaided

    @property
    def expected_decimal(self) -> str | None:
        return self.decimal or (None if self.part.points_may_group else ".")

    def __call__(self, cells: pl.Series) -> pl.Series:
        if isinstance(cells.dtype, pl.Float64):
            numbers = cells
        elif cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            numbers = cells.cast(pl.Float64)
        else:
            numbers = self._parse(cells.cast(pl.String))
        total = numbers.sum()
        if total != total:  # the quickest way to ask whether any is NaN
            numbers = numbers.fill_nan(None)
        if codes := [str(mark) for mark in self.part.options.na if _BARE.fullmatch(str(mark))]:
            is_code = numbers.is_in([float(code.replace(",", ".")) for code in codes])
            numbers = numbers.clone().scatter(is_code.arg_true(), None)
        return numbers

    def _parse(self, cells: pl.Series) -> pl.Series:
        """Cast the cells that are bare numbers, and take the rest apart."""
        decimal = self.decimal or self._decide_decimal(clean(cells))
        bare = cells
        if decimal == ",":
            if not (self.part.options.decimal or self.part.points_may_group):
                _refuse_two_ways(cells, ".")
            bare = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = bare.cast(pl.Float64, strict=False)
        is_odd = cells.is_not_null() & (numbers.is_null() | (self.unit == "%"))
        if not is_odd.any():
            return numbers
        rows = is_odd.arg_true()
        odd = self._without_marks(clean(cells.gather(rows), list(map(str, self.part.options.na))))
        values = self._take_apart(odd, decimal) if odd.count() else odd.cast(pl.Float64)
        is_bad = values.is_null() & odd.is_not_null()
        if is_bad.any():
            faulty = is_odd.scatter(rows, is_bad)
            raise BadCell(faulty, self._refusal(odd.filter(is_bad)[0], decimal))
        return numbers.scatter(rows, values)

    def _decide_decimal(self, cells: pl.Series) -> str:
        marked = cells.filter(cells.str.contains("[.,]"))
        if shown := shown_decimal(marked.gather_every(len(marked) // 1000 + 1)):
            return shown
        _refuse_two_ways(cells, ".," if self.part.points_may_group else ",")
        return "."

    def _without_marks(self, cells: pl.Series) -> pl.Series:
        is_mark = cells.str.contains(MISSING)
        if is_mark.any():
            marks = cells.filter(is_mark).unique().sort().to_list()
            self.part.note(f"Read {list_names(marks)} among numbers as missing.")
        return cells.scatter(is_mark.arg_true(), None)

    def _take_apart(self, cells: pl.Series, decimal: str) -> pl.Series:
        """The value of each cell, or null where it is no number in this column's style."""
        parts = cells.str.extract_groups(PARTS).struct.unnest().fill_null("")
        opening, closing, digits = pl.col("open"), pl.col("close"), pl.col("digits")
        unit = pl.col("before").str.strip_chars() + pl.col("after").str.strip_chars()
        minus = (pl.col("sign").replace("+", "") + pl.col("inner") + closing).str.len_chars()
        is_valid = (
            digits.str.contains(DIGITS[decimal])
            & ((opening == "(") == (closing == ")"))
            & (minus <= 1)
            & unit.is_in([self.unit] if self.unit == "%" else [self.unit, ""])
        )
        bare = digits.str.replace_all(f"[^0-9eE+{decimal}-]", "").str.replace(
            ",", ".", literal=True
        )
        if self.unit:
            how = "divided by 100" if self.unit == "%" else f"without the unit {self.unit!r}"
            self.part.note(f"Read column {self.name!r} as numbers, {how}.")
        if (parts["open"] == "(").any():
            self.part.note("Read numbers in brackets as negative.")
        # Shifting the exponent gives the float nearest to the fraction, which dividing may not.
        size = (bare + "e-2" if self.unit == "%" else bare).cast(pl.Float64, strict=False)
        return parts.select(pl.when(is_valid).then(size * (1.0 - 2.0 * minus))).to_series()

    def _refusal(self, cell: str, decimal: str) -> str:
        if unit_of(cell) == self.unit and shown_decimal([cell]) not in (None, decimal):
            return (
                f"but the decimal mark here is {decimal!r}. Correct it, or give "
                f"{setting('decimal', shown_decimal([cell]))}."
            )
        expected = f"a number in {self.unit}" if self.unit else "a number"
        return (
            f"which is not {expected}. Correct it. If it marks a missing value, give "
            f"--na {cell[:40]!r}. If the column holds labels, give {setting('text', self.name)}."
        )
