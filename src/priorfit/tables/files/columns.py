"""What kind of value each column of a part holds, and the function that reads it as that kind."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import polars as pl

from priorfit._base.errors import InputError
from priorfit._base.text import list_names
from priorfit.tables.files import dates
from priorfit.tables.files.numbers import (
    MISSING,
    NumberReader,
    are_bare,
    is_missing,
    shown_decimal,
    unit_of,
    usual_unit,
)
from priorfit.tables.files.options import setting
from priorfit.tables.files.part import Kind, Part, refuse_cells
from priorfit.tables.files.text import GAP_MARKS, NEVER_LABELS, clean, read_labels

Reader: TypeAlias = Callable[[pl.Series], pl.Series]

SAMPLE_CELLS = 500
TRUTHS = {"true": True, "false": False}
STORED_KINDS: dict[object, Kind] = {
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "datetime",
    pl.Time: "time",
}


class Sample(NamedTuple):
    dtype: pl.DataType
    cells: list[str]  # spread over the first chunk in which the column has a value
    marks: list[str]  # those that would be missing among numbers
    is_bare: bool = False  # whether the cells are all plain numbers


UNSAMPLED = Sample(pl.Null(), [], [])


class Columns:
    """The columns of one part. Each is sampled once, when it is first asked about."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.missing = [str(mark) for mark in part.options.na]
        self.samples: dict[str, Sample] = {}
        self._valued: set[str] = set()  # stored numbers that begin with a value
        self._readers: dict[tuple[str, Kind], Reader] = {}

    def sample(self, names: Sequence[str]) -> None:
        """Read on until each column has shown what it holds, as most do in the first chunk."""
        pending = [name for name in names if name not in self.samples]
        self.samples |= dict.fromkeys(pending, UNSAMPLED)
        size = SAMPLE_CELLS if len(pending) < 200 else SAMPLE_CELLS // 10
        # The few columns that start empty go on alone, as that may take the whole file.
        for most in (1, None):
            asked = pending
            for chunk in islice(self.part.chunks(asked, {}), most) if asked else ():
                loaded = dict(zip(asked, chunk.load(), strict=True))
                pending = [name for name in pending if not self._learn(name, loaded[name], size)]
                if not pending:
                    break

    def _learn(self, name: str, cells: pl.Series, size: int) -> bool:
        if not isinstance(dtype := cells.dtype, pl.String):
            first = cells[0] if dtype.is_numeric() else None
            if first is not None and first == first:
                self._valued.add(name)
            self.samples[name] = Sample(dtype, [], [])
            return dtype != pl.Null
        sample = self._spread(cells, size)
        if len(cells) > size and len(sample.cells) < size // 4:  # mostly gaps
            sample = self._spread(
                cells.filter(~cells.str.strip_chars().str.contains(MISSING)), size
            )
        digits = self.samples[name].cells or sample.cells
        if self.part.typed and _are_digits(digits):
            # Digits stored as text are labels, unless a stray cell is what made them text.
            strays = self._spread(cells.filter(~cells.str.contains(r"^\s*[0-9]*\s*$")), 1)
            self.samples[name] = Sample(cells.dtype, digits + strays.cells, strays.marks)
            return bool(strays.cells or strays.marks)
        self.samples[name] = sample
        return bool(sample.cells)

    def _spread(self, cells: pl.Series, size: int) -> Sample:
        if len(cells) > 2 * size:
            cells = cells.drop_nulls().gather_every(cells.count() // size + 1)
        chosen = filter(None, cells.to_list())
        absent = {*NEVER_LABELS, *self.missing}
        values = [cell for cell in map(str.strip, chosen) if cell not in absent]
        if are_bare(values):
            return Sample(pl.String(), values, [], is_bare=True)
        marks = set(filter(is_missing, set(values)))
        values = [cell for cell in values if cell not in marks]
        return Sample(pl.String(), values, sorted(marks), are_bare(values))

    def kind(self, name: str) -> Kind | None:
        """None if the column has no value in this part."""
        dtype, cells, marks, is_bare = self.samples[name]
        if not cells:
            if dtype in (pl.Null, pl.String):
                return None
            return "number" if dtype.is_numeric() else STORED_KINDS.get(dtype.base_type(), "text")
        form = self.part.options.date_format
        if form and 2 * dates.read_formatted(pl.Series(cells), form).count() >= len(cells):
            return "datetime" if re.search("%[HITRs]", form) else "date"
        if self.part.typed and not marks and _are_digits(cells):
            return "text"
        return "number" if is_bare and not _are_codes(cells) else _kind_of_text(cells)

    def has_value(self, name: str) -> bool:
        """Whether a sampled column is sure to. With ``na``, -200.0 may only look like one."""
        return not self.missing and (name in self._valued or bool(self.samples[name].cells))

    def has_codes(self, name: str) -> bool:
        """Whether a sampled column has digits with leading zeros."""
        return _are_codes(self.samples[name].cells)

    def marks_gaps(self, name: str) -> bool:
        """Whether NA and its like stand for a missing label in a sampled column of text."""
        if self.part.typed or name in self.part.options.text:
            return False
        cells = self.samples[name].cells
        return not (cells and all(re.fullmatch("[A-Z]{2,5}", cell) for cell in cells))

    def readers(self, kinds: Mapping[str, Kind]) -> dict[str, Reader]:
        """For each column, the function that turns a chunk of its cells into that kind."""
        new = [each for each in kinds.items() if each not in self._readers]
        self.sample([name for name, kind in new if kind != "text" or self.part.typed])
        self._readers |= {each: self._reader(*each) for each in new}
        return {name: self._readers[name, kind] for name, kind in kinds.items()}

    def _reader(self, name: str, kind: Kind) -> Reader:
        dtype, cells, marks, is_bare = self.samples.get(name, UNSAMPLED)
        if dtype.is_nested() or isinstance(
            dtype, (pl.Binary, pl.Object, pl.Duration, pl.BaseExtension)
        ):
            raise InputError(
                f"Column {name!r} of {self.part.name} holds {dtype}, not numbers, text or dates."
            )
        if kind == "text":
            self._note_doubtful_labels(name, cells, marks)
            return partial(read_labels, missing=self.missing)
        if kind == "boolean" or (kind == "number" and cells and _are_truths(cells)):
            return partial(self._read_truths, name, pl.Boolean if kind == "boolean" else pl.Float64)
        if kind != "number":
            return dates.DateReader.learn(name, self.part, kind, cells)
        lead = 1 if is_bare and "," not in "".join(cells) else 5  # no cell could dissent
        decimal = self.part.options.decimal or shown_decimal(cells, lead)
        decimal = decimal or (self._decimal if cells else None)
        if is_bare or not cells:
            return NumberReader(name, self.part, decimal, is_plain=True)
        return NumberReader(name, self.part, decimal, usual_unit(cells))

    @cached_property
    def _decimal(self) -> str | None:
        """The decimal mark that the part shows as a whole, whichever columns are asked for."""
        names = self.part.columns[:100]
        for chunk in self.part.chunks(list(dict.fromkeys(names)), {}):
            texts = [cells for cells in chunk.load() if cells.dtype == pl.String]
            samples = [self._spread(cells, 20).cells for cells in texts]
            return shown_decimal(cell for cells in samples if _are_numbers(cells) for cell in cells)
        return None

    def _read_truths(self, name: str, dtype: type[pl.DataType], cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Boolean:
            return cells
        words = clean(cells.cast(pl.String), self.missing).str.to_lowercase()
        truths = words.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
        is_bad = truths.is_null() & ~words.str.contains(MISSING)
        problem = f"which is not true or false. Correct it, or give {setting('text', name)}."
        refuse_cells(is_bad, problem)
        return truths.cast(dtype)

    def _note_doubtful_labels(self, name: str, cells: list[str], marks: list[str]) -> None:
        """Say where labels were kept that the user may not have meant as such."""
        note = self.part.note
        if not self.part.typed and _are_codes(cells):
            note(f"Read column {name!r} as text, since it has digits with leading zeros.")
        for mark in marks:
            if mark in GAP_MARKS and self.marks_gaps(name):
                note(f"Read {mark!r} among labels as missing. To keep it, give --text COLUMN.")
            elif mark in GAP_MARKS:
                note(f"Kept {mark!r} as a label. If it means missing, give {setting('na', mark)}.")
        spellings: dict[str, list[str]] = {}
        for label in sorted(set(cells)):
            spellings.setdefault(label.casefold().rstrip("."), []).append(label)
        if alike := next((labels for labels in spellings.values() if len(labels) > 1), None):
            note(f"Column {name!r} has {list_names(alike)}, which count as different labels.")


def _kind_of_text(cells: Sequence[str]) -> Kind:
    """The kind of at least half the cells, so that a few bad ones are refused by name."""
    if _are_numbers(cells):
        return "number"
    if _are_truths(cells):
        return "boolean"
    if dates.are_dotted_times(cells):
        return "time"
    kind_of = {cell: dates.kind_of(cell) for cell in set(cells)}
    kinds = Counter(map(kind_of.__getitem__, cells))
    if 2 * (kinds["date"] + kinds["datetime"]) >= len(cells):
        return "datetime" if kinds["datetime"] else "date"
    return "time" if 2 * kinds["time"] >= len(cells) else "text"


def _are_numbers(cells: Sequence[str]) -> bool:
    if _are_codes(cells):
        return False
    units = {cell: unit_of(cell) for cell in set(cells)}
    tally = Counter(units[cell] for cell in cells)
    unit = max(filter(None, tally), key=tally.__getitem__, default="")
    is_number = {cell: found in ("", unit) for cell, found in units.items()}
    count, distinct = sum(map(is_number.__getitem__, cells)), sum(is_number.values())
    if distinct >= 10 and distinct >= 4 * (len(units) - distinct):
        return True  # however often one word stands in, as "<LOD" or "#DIV/0!" may
    if unit.isalpha() and tally[unit] > tally[""] and 2 * len(units) <= len(cells):
        return count == len(cells)  # a few labels, such as "1 year", "2 years" and "10+ years"
    return 2 * count >= len(cells)


def _are_truths(cells: Sequence[str]) -> bool:
    return all(cell.lower() in TRUTHS for cell in cells)


def _are_digits(cells: Sequence[str]) -> bool:
    return bool(cells) and all(map(str.isdigit, cells))


def _are_codes(cells: Sequence[str]) -> bool:
    """Postcodes and the like. Two digits, as in months and hours, are still a number."""
    text = "\n".join(cells)
    return "." not in text and "," not in text and bool(re.search("(?m)^0[0-9]{2,}$", text))
