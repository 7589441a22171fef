"""Dates and times of day, in the usual spellings. The order of day and month is not guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from priorfit._base.errors import InputError
from priorfit.tables.files.numbers import MISSING
from priorfit.tables.files.options import setting
from priorfit.tables.files.part import Kind, Part, refuse_cells
from priorfit.tables.files.text import clean

DTYPES = {"date": pl.Date(), "datetime": pl.Datetime("us"), "time": pl.Time()}

_DAY, _MONTH, _YEAR = "(?:0?[1-9]|[12][0-9]|3[01])", "(?:0?[1-9]|1[0-2])", "[12][0-9]{3}"
_NAME, _GAP = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", "[-/., ]+"
# A month stands for its first day, which is written in front of it.
MONTHS = {f"{_NAME}{_GAP}{_YEAR}": "%d %b %Y", f"{_YEAR}[-/](?:0[1-9]|1[0-2])": "%d %Y %m"}
# Each shape of a day, with its format once the gaps are spaces. {} is day and month in some order.
DAYS = {
    f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}": "%Y %m %d",
    f"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}": "{} %Y",
    f"{_DAY}[-/.]{_DAY}[-/.][0-9]{{2}}": "{} %y",
    f"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}": "%d %b %Y",
    f"{_DAY}{_GAP}{_NAME}{_GAP}[0-9]{{2}}": "%d %b %y",
    f"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}": "%b %d %Y",
    f"{_YEAR}[01][0-9][0-3][0-9]t": "%Y%m%dt",
    **MONTHS,
}
_CLOCK = (
    r"(?P<hour>[0-2]?[0-9]):?(?P<minute>[0-5][0-9])(?::?(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<zone_hour>[-+][0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?"
)
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
MOMENT = f"^{_WEEKDAY}(?P<day>{'|'.join(DAYS)})(?:(?:t|,? |\\B){_CLOCK})?$"
TIME = f"^{_CLOCK}$"
SHORT_DATE = rf"^([0-9]{{2}})[-/.]{_MONTH}[-/.](0[1-9]|[12][0-9]|3[01])\b"
DOTTED_TIME = r"^([01]?[0-9]|2[0-3])\.([0-5][0-9])\.([0-5][0-9])$"


def kind_of(cell: str) -> Kind | None:
    """Whether ``cell`` looks like a date, a date with a time, or a time.

    >>> [kind_of(cell) for cell in ("31 Jan 2024", "2024-01-31T08:00Z", "8:00 PM", "1.2.3")]
    ['date', 'datetime', 'time', None]
    """
    if moment := re.match(MOMENT, cell.lower()):
        clock = moment.string[moment.end("day") :]
        return "datetime" if re.search("[1-9]", clock) else "date"
    return "time" if ":" in cell[:3] and re.match(TIME, cell.lower()) else None


def are_dotted_times(cells: Sequence[str]) -> bool:
    """Whether all are times such as 18.00.00, and not all could be dates such as 18.05.10."""
    return all(re.match(DOTTED_TIME, cell) for cell in cells) and not all(map(kind_of, cells))


def read_formatted(cells: pl.Series, date_format: str) -> pl.Series:
    """Datetimes in the user's format, with null for the cells in another."""
    try:
        moments = cells.str.to_datetime(date_format, time_unit="us", strict=False)
    except (pl.exceptions.PolarsError, UnicodeError) as error:
        raise InputError(f"date_format is {date_format!r}, which is not usable: {error}") from None
    return moments.dt.replace_time_zone(None)


@dataclass(frozen=True)
class DateReader:
    """Reads one column of one part. Times with an offset are given in UTC."""

    name: str
    part: Part
    kind: Kind
    order: str | None = None  # of day and month, once a cell shows it
    year_may_lead: bool = False

    @classmethod
    def learn(cls, name: str, part: Part, kind: Kind, sample: Sequence[str]) -> "DateReader":
        cells = pl.Series(sample, dtype=pl.String)
        return cls(name, part, kind, _shown_order(cells), _year_may_lead(cells))

    def __call__(self, cells: pl.Series) -> pl.Series:
        if cells.dtype.base_type() == DTYPES[self.kind].base_type():
            return cells
        cells = clean(cells.cast(pl.String), list(map(str, self.part.options.na)))
        cells = cells.scatter(cells.str.contains(MISSING).arg_true(), None)
        date_format = self.part.options.date_format
        moments = read_formatted(cells, date_format) if date_format else None
        if moments is None or moments.null_count() == len(cells):
            moments = self._parse(cells)
        values = moments.cast(DTYPES[self.kind])
        is_bad = moments.is_null() & cells.is_not_null()
        if self.kind == "date":
            is_bad |= (values.cast(moments.dtype) != moments).fill_null(False)
        refuse_cells(
            is_bad,
            f"which is not a {self.kind} like the others. Correct it, or give --date-format "
            f"or {setting('text', self.name)}.",
        )
        return values

    def _parse(self, cells: pl.Series) -> pl.Series:
        pattern = MOMENT
        if self.kind == "time":
            pattern, cells = TIME, cells.str.replace(DOTTED_TIME, "${1}:${2}:${3}")
        parts = cells.str.to_lowercase().str.extract_groups(pattern).struct.unnest()
        start: pl.Expr
        if self.kind == "time":
            start = pl.when(pl.col("hour").is_not_null()).then(pl.datetime(2000, 1, 1))
        else:
            start = pl.lit(self._days(parts["day"]))
        return parts.select(start + _since_midnight()).to_series()

    def _days(self, days: pl.Series) -> pl.Series:
        if self.year_may_lead:
            refuse_cells(
                days.str.contains(SHORT_DATE),
                "in which the day or the year may come first. Say which, as in "
                f"{setting('date_format', '%y-%m-%d')}.",
            )
        order = self.order or _shown_order(days)
        if order is None:
            refuse_cells(
                days.str.contains(f"^{_MONTH}[-/.]{_MONTH}[-/.]"),
                "in which the day or the month may come first. Say which, as in "
                f"{setting('date_format', '%d/%m/%Y')}.",
            )
        # Spreadsheets put these years in the 1900s, and strptime in the 2000s.
        refuse_cells(
            days.str.contains(f"^{_DAY}{_GAP}(?:{_DAY}|{_NAME}){_GAP}(?:[3-5][0-9]|6[0-8])$"),
            "whose century is in doubt. Write the years in full or, if this one is after 2000, "
            f"give a format with %y, as in {setting('date_format', '%d/%m/%y')}.",
        )
        spaced = days.str.replace_all(_GAP, " ").str.replace("([a-z]{3})[a-z]+", "${1}")
        found = pl.Series([None], dtype=pl.Date).extend_constant(None, len(days) - 1)
        for shape, layout in DAYS.items():
            if (has_shape := days.str.contains(f"^{shape}$")).any():
                whole = spaced if shape not in MONTHS else "1 " + spaced
                dates = whole.str.to_date(layout.format(order or "%d %m"), strict=False)
                found = dates.zip_with(has_shape, found)
        return found.cast(DTYPES["datetime"])


def _shown_order(cells: pl.Series) -> str | None:
    above_twelve = "(?:1[3-9]|[23][0-9])"
    # Nobody puts the month first between points.
    day_first = cells.str.contains(rf"^(?:{above_twelve}[-/.]|{_DAY}\.){_MONTH}[-/.]").sum()
    month_first = cells.str.contains(f"^{_MONTH}[-/.]{above_twelve}[-/.]").sum()
    if not (day_first or month_first):
        return None
    return "%d %m" if day_first >= month_first else "%m %d"


def _year_may_lead(cells: pl.Series) -> bool:
    """Whether dates such as 24-03-01 vary more in their last part, as days do, than their first."""
    parts = cells.str.extract_groups(SHORT_DATE).struct.unnest()
    first, last = parts.get_columns()
    return not first.has_nulls() and first.n_unique() < last.n_unique()


def _since_midnight() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half, hour = pl.col("half"), number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone_sign = 1 - 2 * pl.col("zone_hour").str.starts_with("-").fill_null(False).cast(pl.Int8)
    zone = 60 * number("zone_hour") + zone_sign * number("zone_minute")
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    microseconds = pl.when(hour <= 24).then(seconds * 1e6).round().cast(pl.Int64)
    return microseconds.cast(pl.Duration("us"))
