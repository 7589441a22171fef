"""The totals, statistics and footnotes that people put below a table, or among its rows."""

import math
import re
from collections.abc import Iterator, Sequence
from statistics import fmean, pstdev

from priorfit._base.errors import InputError
from priorfit.tables.files.layout import Layout, Row, is_numeric
from priorfit.tables.files.numbers import is_missing, is_number, unit_of
from priorfit.tables.files.options import setting
from priorfit.tables.files.part import Part

# So many of the last rows are judged, by the labels in so many of their first cells.
LAST_ROWS, LABEL_CELLS = 200, 4

_SUM, _MEAN = "totals?|totale|totaal|sum|summe|gesamt|somme|suma", "average|mean|avg"
_REMARK = r"(?: ?\(.*\))?\W*"
TOTAL = re.compile(rf"(?i)(?:(?:grand |overall )?(?:{_SUM})|all|overall){_REMARK}")
MEAN = re.compile(rf"(?i)(?:grand |overall )?(?:{_MEAN}){_REMARK}")
STATISTIC = re.compile(
    rf"(?i)(?:{_SUM}|{_MEAN}|median|s\.?d|se|sem|std?\.? ?(?:dev|deviation|error)?"
    rf"|standard (?:deviation|error)|variance|min|minimum|max|maximum|count|n){_REMARK}"
)
HINTS_AT_SUM = re.compile(rf"(?i)\b(?:{_SUM}|sub-?total|combined)\b|^(?:all|overall)\b")
# As a spreadsheet labels them: "Subtotal", or the group's name and a word.
SUBTOTAL = re.compile(rf"(?i)sub-?totals?\W*|(?P<group>.+) (?:{_SUM}|{_MEAN})")


def count_data_rows(tail: Sequence[Row], layout: Layout, part: Part) -> int:
    """How many of a file's last rows come before its footer."""
    rows = [row for row in tail if not row.is_blank]
    if part.options.footer_rows is not None:
        del rows[max(0, len(rows) - part.options.footer_rows) :]
    elif len(layout.names) > 1:
        while len(rows) > 1:
            count = _count_statistics(rows)
            if not (role := "a row of statistics" if count else _footer_role(rows, layout)):
                break
            for _ in range(count or 1):
                part.note(
                    f"Skipped {rows.pop()} at the end of {part.name} as {role}. "
                    f"To keep it, give {setting('footer_rows', 0)}."
                )
        if subtotal := next(_subtotals(rows[-LAST_ROWS:]), None):
            raise InputError(
                f"{part.name} has totals or subtotals among its rows, such as {subtotal}. Remove "
                f"them or, if they are data, give {setting('footer_rows', 0)}."
            )
    return tail.index(rows[-1]) + 1 if rows else 0


def _count_statistics(rows: Sequence[Row]) -> int:
    """The length of a closing run such as Mean, SD. One such label alone may be anyone's."""
    labels = [row.filled[0] for row in rows[-20:]]
    count = 0
    while count < len(labels) - 2 and STATISTIC.fullmatch(label := labels[-1 - count]):
        if labels.count(label) > 1:
            return 0
        count += 1
    return count if count > 1 and any(map(MEAN.fullmatch, labels[-count:])) else 0


def _footer_role(rows: Sequence[Row], layout: Layout) -> str | None:
    last, above = rows[-1], rows[-LAST_ROWS:-1]
    label = last.filled[0]
    if not any(label in row.cells for row in above) and not is_number(label):
        is_short_table = len(rows) < LAST_ROWS
        # "Average" is also a rating, so where the whole table is at hand it has to be true.
        is_mean = MEAN.fullmatch(label) and not (is_short_table and not _has_mean(last, above))
        # Under a label that does not speak of a total, one sum could be chance.
        sums, terms = (1, 2) if HINTS_AT_SUM.search(label) else (2, 3)
        if is_mean or TOTAL.fullmatch(label) or _count_sums(last, rows[:-1], terms) >= sums:
            return "a row of totals"
    is_unlabelled = is_number(label) and not any(last.cells[: layout.positions[0] + 1])
    if is_unlabelled and _count_sums(last, rows[:-1], 3) >= min(2, len(last.filled)):
        return "a row of totals"
    is_short = len(last.cells) < layout.width
    if is_number(label) or is_missing(label):
        return None
    prose = [row for row in rows[-20:] if row.is_labels and len(row.filled) <= len(last.filled)]
    data = [row for row in above if row not in prose]
    # A row that was cut short also has few cells, but follows the others with no gap.
    after_gap = bool(data) and len(rows) - 1 - rows.index(data[-1]) < last.line - data[-1].line
    if is_short and (after_gap or label.startswith(("#", "(", "```"))):
        return "a footnote"
    stands_out = after_gap or is_short or (label == last.cells[0] and is_numeric(data, 0))
    if len(last.filled) == 1 and stands_out and re.search(r"[^\W\d]\W* \S", label):
        return "a footnote"
    return None


def _subtotals(rows: Sequence[Row]) -> Iterator[Row]:
    """The rows that are labelled as a total of the group above or below, and bear it out."""
    labels = [[cell for cell in row.cells[:LABEL_CELLS] if len(cell) < 100] for row in rows]
    marked = [at for at, cells in enumerate(labels) if any(map(HINTS_AT_SUM.search, cells))]
    true = []
    for before, at, after in zip([-1, *marked], marked, [*marked[1:], len(rows)], strict=False):
        least = 1 if any(map(TOTAL.fullmatch, labels[at])) else 2
        groups = rows[before + 1 : at], rows[at + 1 : after]
        if any(_count_sums(rows[at], group, 2) >= least for group in groups):
            true.append(rows[at])
    if 3 * len(true) >= 2 * len(marked):  # a level that is named Total adds up now and then
        yield from true
    for at in range(2, len(rows)):
        for found in filter(None, map(SUBTOTAL.fullmatch, labels[at])):
            if not found["group"] or all(found["group"] in cells for cells in labels[at - 2 : at]):
                yield rows[at]


def _number(cell: str) -> float | None:
    """Roughly a cell's value, whatever its unit: enough to recognise a total."""
    if len(cell) > 40 or unit_of(cell) is None or not (found := re.search(r"-?\d[\d.,]*", cell)):
        return None
    digits = re.sub(r"[.,](?=\d{3}[.,])|,(?=\d{3}$)", "", found[0]).replace(",", ".")
    return float(digits) if digits.count(".") < 2 else None


def _columns(row: Row, others: Sequence[Row]) -> Iterator[tuple[float, Iterator[float]]]:
    """Each of the row's first numbers, with those of the other rows in its column."""
    for place, cell in enumerate(row.cells[:30]):
        if (own := _number(cell)) is not None:
            yield own, _numbers_at(place, others)


def _numbers_at(place: int, rows: Sequence[Row]) -> Iterator[float]:
    cells = (cell for row in rows for cell in row.cells[place : place + 1])
    return (number for number in map(_number, cells) if number is not None)


def _count_sums(row: Row, others: Sequence[Row], least_terms: int) -> int:
    return sum(_is_sum(total, numbers, least_terms) for total, numbers in _columns(row, others))


def _is_sum(total: float, numbers: Iterator[float], least_terms: int) -> bool:
    terms = []
    for number in numbers:
        if not total > 1.002 * number:
            return False  # as for most rows of data, before much of the column has been parsed
        terms.append(number)
    tolerance = 1e-9 if total.is_integer() else 1e-3
    has_enough = sum(term != 0 for term in terms) >= least_terms
    return has_enough and math.isclose(total, sum(terms), rel_tol=tolerance)


def _has_mean(row: Row, others: Sequence[Row]) -> bool:
    return any(
        abs(fmean(terms) - mean) <= 0.1 * pstdev(terms)  # as near as rounding leaves it
        for mean, numbers in _columns(row, others)
        if (terms := list(numbers))
    )
