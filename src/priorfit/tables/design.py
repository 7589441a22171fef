"""A formula tied to a table's columns: all that is settled before the rows are summarised."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from priorfit._base.errors import InputError
from priorfit._base.types import BoolArray, FloatArray
from priorfit.curves.axis import as_coordinates
from priorfit.regression.row_summary import LARGEST_SIDE
from priorfit.tables.arithmetic import check_arithmetic
from priorfit.tables.expressions import Expression
from priorfit.tables.files.text import cells_of, gap_counts, without_gap_marks
from priorfit.tables.formula import Factor, Term, categorical, label, numeric
from priorfit.tables.source import Kind, Table

TIMES = ("date", "datetime", "time")


class TooWide(InputError):
    """A design with more coded columns than some limit."""


@dataclass(frozen=True, eq=False)
class Design:
    """The response, the terms, and how each column that they use is read."""

    response: Expression
    terms: Sequence[Term]
    kinds: Mapping[str, Kind]
    missing: Literal["drop", "indicator"] = "drop"
    sample_weight: str | None = None
    row_sd: str | None = None
    gap_marked: Sequence[str] = ()  # the columns of text in which NA is a missing value
    units: Mapping[str, str] = field(default_factory=dict)  # those written beside the numbers

    def __post_init__(self) -> None:
        check_arithmetic(self.response)

    @cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def places(self) -> dict[Term, int]:
        return {term: place for place, term in enumerate(self.terms)}

    @cached_property
    def predictors(self) -> list[str]:
        """The columns that a prediction needs."""
        return _columns_of(self.factors)

    @cached_property
    def numeric_predictors(self) -> list[str]:
        return _columns_of(numeric(tuple(self.factors)))

    @cached_property
    def unfilled(self) -> list[str]:
        """The numeric predictors whose gaps no mean stands in for."""
        return self.numeric_predictors if self.missing == "drop" else []

    @cached_property
    def _multiplied(self) -> list[Factor]:
        products = (factors for factors in map(numeric, self.terms) if len(factors) > 1)
        return list(dict.fromkeys(factor for factors in products for factor in factors))

    @cached_property
    def measured(self) -> dict[int, Term]:
        """The terms whose means a fit needs: to fill gaps, or to centre and scale interactions.

        A factor that is found only in products of numbers has a place after the design's terms.
        """
        if self.missing == "indicator":
            known = set(map(numeric, self.terms))
            others = [(factor,) for factor in self._multiplied if (factor,) not in known]
            return dict(enumerate([*self.terms, *others]))
        multiplied = {(factor,) for factor in self._multiplied}
        terms = enumerate(self.terms)
        return {place: term for place, term in terms if categorical(term) or term in multiplied}

    @cached_property
    def essential(self) -> list[str]:
        """The columns in which a missing value leaves the row out of the fit."""
        weights = [name for name in (self.sample_weight, self.row_sd) if name is not None]
        return list(dict.fromkeys([*self.response.columns, *self.unfilled, *weights]))

    @cached_property
    def row_width(self) -> int:
        """How many numbers code one row."""
        sizes = [math.prod(factor.size for factor in term) for term in self.terms]
        if sum(size for size in sizes if size > 1) > LARGEST_SIDE:
            raise self.too_wide(dict(enumerate(sizes)), LARGEST_SIDE)
        return 1 + sum(sizes)

    def kind_of(self, factor: Factor) -> Kind:
        node = factor.expression
        return self.kinds[node.value] if node.kind == "column" else "number"

    def too_wide(self, widths: Mapping[int, int], limit: int) -> TooWide:
        """The refusal of a design whose terms, by position, have these numbers of columns."""
        widest = [pair for pair in Counter(widths).most_common(4) if pair[1] > 1]
        causes = ", ".join(f"{label(self.terms[term])} has {width:,}" for term, width in widest)
        return TooWide(
            f"The formula gives at least {sum(widths.values()):,} coefficients, over the limit of "
            f"{limit:,}: {causes or 'one for each column'}. Leave terms out, as in '. - name', or "
            "group rare levels."
        )

    def with_flags(self) -> "Design":
        """This design with a term for each numeric column's missing values, after its first use."""
        terms: dict[Term, None] = {}
        for term in self.terms:
            terms[term] = None
            for name in _columns_of(numeric(term)):
                terms[(Factor(Expression.column(name), "missing", f"{name}[missing]"),)] = None
        return replace(self, terms=list(terms), missing="indicator")

    def with_units_of(self, table: Table) -> "Design":
        """This design with the units that reading ``table`` has shown."""
        units = {**self.units, **table.units.written()}
        return self if units == self.units else replace(self, units=units)

    def batches(self, table: Table, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """The table's columns, each read as the kind that it had in the first fit."""
        names = list(self.kinds if columns is None else columns)
        kinds = {name: self.kinds.get(name, "text") for name in names}
        text = {name for name, kind in kinds.items() if kind == "text"}
        numbers = {name for name, kind in kinds.items() if kind in ("number", "boolean")}
        times = [name for name, kind in kinds.items() if kind in TIMES]
        table.units.expect(self.units)
        for batch in table.batches(names, text=text, numbers=numbers):
            for name in times:
                _require_times(batch[name], kinds[name], table.name)
            yield without_gap_marks(batch, text.intersection(self.gap_marked))

    def lacks(self, batch: pl.DataFrame) -> dict[str, BoolArray]:
        """What some rows lack to be used in a fit, and which rows those are."""
        gapped = gap_counts(batch)
        lacks = {name: cells_of(batch, name).is_null() for name in self.essential if name in gapped}
        # A row without weight must not bring a level, or stretch a basis.
        if self.sample_weight and (weightless := cells_of(batch, self.sample_weight) == 0).any():
            lacks["a weight above zero"] = weightless.fill_null(False)
        return {what: rows.to_numpy() for what, rows in lacks.items()}

    def usable(self, batch: pl.DataFrame) -> BoolArray | None:
        """Which rows a fit uses, or None where it uses them all."""
        lacks = list(self.lacks(batch).values())
        return ~np.any(lacks, axis=0) if lacks else None


def _columns_of(factors: Sequence[Factor]) -> list[str]:
    return list(dict.fromkeys(name for factor in factors for name in factor.expression.columns))


def _require_times(column: pl.Series, kind: Kind, table_name: str) -> None:
    expected = (pl.Time,) if kind == "time" else (pl.Date, pl.Datetime)
    if column.dtype not in expected and column.null_count() < len(column):
        raise InputError(
            f"Column {column.name!r} held {kind}s in the fit, but in {table_name} it holds "
            f"{column.alias('').drop_nulls()[0]!r}. Convert it to {kind}s."
        )


class Numbers(dict[str, FloatArray]):
    """A batch's columns as float64, converted on first use. A missing value is NaN.

    Dates count days from 1970, and times of day count hours.
    """

    def __init__(self, batch: pl.DataFrame) -> None:
        self._columns = dict(zip(batch.columns, batch, strict=True))

    def __missing__(self, name: str) -> FloatArray:
        column = self._columns[name]
        if isinstance(column.dtype, pl.Float64):
            return self.setdefault(name, column.to_numpy())
        column = column.alias("")  # as in `cells_of`
        if column.dtype == pl.Time:
            values = column.to_physical().cast(pl.Float64).to_numpy() / 3.6e12
        elif column.dtype.is_temporal():
            values = np.full(len(column), np.nan)
            present = column.is_not_null().to_numpy()
            values[present] = as_coordinates(column.drop_nulls().to_numpy(), name)
        else:
            values = column.cast(pl.Float64).to_numpy()
        return self.setdefault(name, values)
