"""Settling a design: what ``.`` stands for, and the range of each basis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller

import numpy as np
import polars as pl

from priorfit._base.errors import InputError
from priorfit._base.text import list_names
from priorfit.curves import Fourier
from priorfit.tables.arithmetic import evaluate
from priorfit.tables.design import TIMES, Design, Numbers
from priorfit.tables.files.text import cells_of, gap_counts, without_gap_marks
from priorfit.tables.formula import Factor, Formula, Term
from priorfit.tables.source import Kind, Table
from priorfit.tables.split import on_head, over_parts

# A fixed number, so that the decision does not depend on how the rows come in batches.
SURVEYED_ROWS = 20_000

Ranges = dict[Factor, tuple[float, float]]


def plan_design(
    formula: Formula, table: Table, *, sample_weight: str | None, row_sd: str | None
) -> tuple[Design, bool, list[str]]:
    """The design, whether the formula keeps the intercept, and notes on what ``.`` left out."""
    weights = [name for name in (sample_weight, row_sd) if name is not None]
    named = [*formula.response.columns, *formula.predictors.columns, *weights]
    table.require(named)
    taken = {*formula.spanned_columns, *weights}
    dot = [name for name in table.columns if name not in taken] if formula.has_dot else []
    kinds = table.kinds([*named, *dot])
    has_levels = {name: kind in ("text", "boolean") for name, kind in kinds.items()}

    terms, has_intercept = formula.expand(dot, has_levels)
    explicit = _used(formula.expand([], has_levels)[0])
    reached = [name for name in _used(terms) if name not in explicit]
    unfit, notes = _survey(table, {name: kinds[name] for name in reached})
    if unfit:
        terms, _ = formula.expand([name for name in dot if name not in unfit], has_levels)
    if not (terms or has_intercept):
        raise InputError(" ".join(["The formula leaves neither a term nor an intercept.", *notes]))
    if len(formula.response.columns) == 1 and formula.response.columns[0] in explicit:
        raise InputError(f"{formula.response.columns[0]!r} is both the response and a predictor.")

    read_as = read_kinds(kinds, terms, [*formula.response.columns, *weights])
    texts = [name for name, kind in read_as.items() if kind == "text"]
    marked = on_head(table, methodcaller("with_gap_marks", texts), SURVEYED_ROWS) if texts else []
    design = Design(formula.response, terms, read_as, "drop", sample_weight, row_sd, marked)
    return design, has_intercept, notes


def read_kinds(
    kinds: Mapping[str, Kind], terms: Sequence[Term], numeric: Sequence[str]
) -> dict[str, Kind]:
    """How each column is read. Text that arithmetic needs must be numbers, or fail by its row."""
    read_as = {name: kinds[name] for name in [*numeric, *_used(terms)]}
    computed = [
        (factor,)
        for term in terms
        for factor in term
        if factor.role != "levels" or factor.expression.kind != "column"
    ]
    for name in [*numeric, *_used(computed)]:
        if read_as[name] == "text":
            read_as[name] = "number"
    return read_as


def _used(terms: Iterable[Term]) -> dict[str, None]:
    return {name: None for term in terms for factor in term for name in factor.expression.columns}


def _survey(table: Table, kinds: Mapping[str, Kind]) -> tuple[set[str], list[str]]:
    """The columns that ``.`` should not stand for, and the sentences that say so."""
    if not kinds:
        return set(), []
    times = [name for name, kind in kinds.items() if kind in TIMES]
    others = {name: kind for name, kind in kinds.items() if kind not in TIMES}
    labels, empty, is_settled = on_head(table, partial(_inspect_head, others), SURVEYED_ROWS)
    if not is_settled:
        empty = over_parts(table, partial(_wholly_empty, empty), _in_both, empty)
    reasons = {
        "for having a different text in nearly every row: {}. Name one to give it levels.": labels,
        "for holding dates or times: {}. Name one to fit a trend in it.": times,
        "for being empty: {}.": empty,
    }
    notes = [
        "Not used as predictors, " + reason.format(list_names(names))
        for reason, names in reasons.items()
        if names
    ]
    return {*labels, *times, *empty}, notes


def _inspect_head(kinds: Mapping[str, Kind], table: Table) -> tuple[list[str], list[str], bool]:
    """The columns of labels, those with no value so far, and whether later rows could give none."""
    texts = [name for name, kind in kinds.items() if kind == "text"]
    pieces, empty, height = [], table.maybe_empty(list(kinds)), 0
    for batch in table.batches([*texts, *empty]) if texts or empty else ():
        empty = _without_values(empty, batch)
        own = pl.DataFrame([batch[name] for name in texts])
        pieces.append(own.head(SURVEYED_ROWS - height).cast({pl.Enum: pl.String}))
        height += batch.height
        if height >= SURVEYED_ROWS or not (texts or empty):
            break
    if not height:
        return [], [], True
    head = pl.concat(pieces, how="vertical_relaxed")
    labels = [name for name in texts if _is_label(cells_of(head, name))]
    return labels, empty, height < SURVEYED_ROWS or not empty


def _without_values(names: list[str], batch: pl.DataFrame) -> list[str]:
    batch = without_gap_marks(batch, (name for name in names if batch[name].dtype == pl.String))
    gaps = gap_counts(batch)
    return [name for name in names if gaps.get(name) == batch.height]


def _wholly_empty(names: list[str], table: Table) -> list[str]:
    for batch in table.batches(names):
        if not (names := _without_values(names, batch)):
            break
    return names


def _in_both(first: list[str], second: list[str]) -> list[str]:
    return [name for name in first if name in second]


def _is_label(column: pl.Series) -> bool:
    """Whether text names its rows, as an address does, instead of grouping them."""
    texts = column.drop_nulls()
    distinct = texts.n_unique()
    return 3 * distinct > 2 * len(texts) and (distinct > 10 or distinct == len(column) > 4)


def fix_bases(design: Design, table: Table, *, fit_intercept: bool, standardize: bool) -> Design:
    """Tie each basis to the range of its variable, in a pass over the rows if any needs one."""
    bases = {factor: factor.basis for factor in design.factors if factor.basis}
    if not bases:
        return design
    ranged = [factor for factor, basis in bases.items() if not isinstance(basis, Fourier)]
    columns = list({**dict.fromkeys(design.essential), **_used([tuple(ranged)])})
    ranges = partial(_ranges, design, ranged, columns)
    ends = over_parts(table, ranges, _spanning, columns) if ranged else {}
    options = {"fit_intercept": fit_intercept, "standardize": standardize}
    fixed = {
        factor: replace(factor, basis=basis.fixed(*ends.get(factor, (0.0, 1.0)), **options))
        for factor, basis in bases.items()
    }
    terms = [tuple(fixed.get(factor, factor) for factor in term) for term in design.terms]
    return replace(design, terms=terms)


def _ranges(design: Design, factors: Sequence[Factor], columns: list[str], table: Table) -> Ranges:
    """The least and greatest finite value of each factor, over the rows that the fit will use."""
    ends: Ranges = {}
    for batch in design.batches(table, columns):
        usable = design.usable(batch)
        numbers = Numbers(batch if usable is None else batch.filter(usable))
        for factor in factors:
            values = evaluate(factor.expression, numbers)
            if (values := values[np.isfinite(values)]).size:
                ends = _spanning(ends, {factor: (values.min(), values.max())})
    return ends


def _spanning(first: Ranges, second: Ranges) -> Ranges:
    shared = {factor: first[factor] + second[factor] for factor in first.keys() & second.keys()}
    return first | second | {factor: (min(ends), max(ends)) for factor, ends in shared.items()}
