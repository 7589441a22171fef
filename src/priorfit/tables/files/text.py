"""Cells as text: the same label always reads the same."""

from collections.abc import Collection, Iterable, Sequence

import polars as pl

# What programs write for a missing value, and nobody uses as a label. "None" is a label.
NEVER_LABELS = ["", "#N/A", "NaN", "nan", "<NA>", "NaT", "NULL", r"\N"]
# What a text file has for a missing category, unless its labels are codes: NA is also Namibia's.
GAP_MARKS = ["NA", "N/A", "n/a", "?"]


def cells_of(batch: pl.DataFrame, name: str) -> pl.Series:
    """A column without its name, which polars' methods take for a pattern if it is like ``^a$``."""
    return batch[name].alias("")


def gap_counts(batch: pl.DataFrame) -> dict[str, int]:
    """The number of missing values in each column that has any."""
    counts = zip(batch.columns, batch.null_count().row(0) if batch.width else (), strict=True)
    return {name: count for name, count in counts if count}


def clean(cells: pl.Series, missing: Collection[str] = ()) -> pl.Series:
    """Strings without outer spaces, with one spelling of accents and spaces; null if missing."""
    cell = pl.first().str.strip_chars()
    if cells.str.contains("[^ -~]").any():
        cell = pl.first().str.normalize("NFC").str.replace_all("[\xa0\u2009\u202f]", " ")
        cell = cell.str.replace_all("[\0\u200b\ufeff]", "").str.strip_chars()
    stripped = cells.to_frame().select(cell).to_series()
    is_missing = stripped.is_in([*NEVER_LABELS, *missing])
    return stripped.scatter(is_missing.arg_true(), None) if is_missing.any() else stripped


def read_labels(cells: pl.Series, missing: Collection[str]) -> pl.Series:
    """Any column as clean text. An Enum that is already clean keeps its codes."""
    if not isinstance(cells.dtype, pl.Enum):
        cells = as_strings(cells)
    labels = cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else cells.unique()
    marks = pl.escape_regex("\n".join([*NEVER_LABELS, *missing])).replace("\n", "|")
    is_doubtful = labels.str.contains(f"[^ -~]|^ | $|^(?:{marks})$").any()
    if is_doubtful and not clean(labels, missing).equals(labels):
        return clean(as_strings(cells), missing)
    return cells


def without_gap_marks(batch: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """``batch`` with null for the ``GAP_MARKS`` in these columns of labels."""
    for name in names:
        if (is_mark := (labels := cells_of(batch, name).cast(pl.String)).is_in(GAP_MARKS)).any():
            batch = batch.with_columns(labels.set(is_mark.fill_null(False), None).alias(name))
    return batch


def as_strings(cells: pl.Series) -> pl.Series:
    """A float that is whole loses its ".0": pandas makes floats of integers beside a gap."""
    strings = cells.cast(pl.String)
    return strings.str.strip_suffix(".0") if cells.dtype.is_float() else strings


def blank_rows(columns: Sequence[pl.Series]) -> pl.Series:
    """Which rows have nothing in any of ``columns``."""
    blank = pl.Series([True])
    for cells in sorted(columns, key=lambda cells: cells.dtype == pl.String):
        is_text = cells.dtype == pl.String
        blank = (
            cells.str.strip_chars().fill_null("") == "" if is_text else cells.is_null()
        ) & blank
        if not blank.any():
            break
    return blank
