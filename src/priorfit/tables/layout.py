"""Which of the tallied columns get a coefficient, in what order, and on what scale."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy import sparse

from priorfit._base.types import FloatArray, Matrix
from priorfit.regression.model import Columns
from priorfit.regression.row_blocks import column_squares
from priorfit.regression.row_summary import RowSummary
from priorfit.tables.coding import GAP, Cell, Key, part_number
from priorfit.tables.design import Design
from priorfit.tables.formula import Factor, Term, categorical, numeric
from priorfit.tables.naming import Namer, require_distinct
from priorfit.tables.tally import Tally


@dataclass(frozen=True, eq=False)
class _SharedScaleColumns(Columns):
    """The columns of ``x:group`` share x's scale. With its own, a rare level would not shrink."""

    shared: FloatArray | None = None  # 1 where there is none

    def scales(self, spread: FloatArray, *, standardize: bool) -> FloatArray:
        own = super().scales(spread, standardize=standardize)
        return own * self.shared if standardize and self.shared is not None else own


@dataclass(frozen=True, eq=False)
class Layout:
    """The model's columns. They depend on the set of levels met, never on their order."""

    design: Design
    keys: Sequence[Key]
    references: Sequence[Key]  # met, but with no coefficient: the others are measured from them
    # By term and part: the mean, which stands in for a missing value, and the scale that the
    # levels of `x:group` share.
    means: Mapping[tuple[int, int], float]
    scales: Mapping[tuple[int, int], float]
    # For each centred interaction, the multiples of lower terms that are added to its columns.
    shifts: Mapping[int, Mapping[int, float]]

    @classmethod
    def of(
        cls, design: Design, tally: Tally, *, free: Collection[int], fit_intercept: bool
    ) -> "Layout":
        """The terms in ``free`` have a flat prior, so their columns must not repeat one another."""
        met = sorted((key for key in tally.keys if not key.is_gap), key=sort_key)
        cells: dict[int, dict[Cell, None]] = defaultdict(dict)
        for key in met:
            cells[key.term][key.cell] = None
        flat = {term: cells.pop(term) for term in list(cells) if term in free}
        dropped = {
            *_redundant_cells(design.terms, flat, fit_intercept),
            *_differences(design.terms, cells, fit_intercept),
        }
        scales = {
            place: math.hypot(mean, math.sqrt(variance)) or 1.0
            for place, (_, mean, variance) in tally.moments.items()
            if categorical(term := design.measured[place[0]]) and _has_units(term)
        }
        return cls(
            design,
            [key for key in met if key[:2] not in dropped],
            [key for key in met if key[:2] in dropped],
            {place: moments.mean for place, moments in tally.moments.items()},
            scales,
            {},
        )

    def centered(self, tally: Tally, *, sparing: Collection[int], fit_intercept: bool) -> "Layout":
        """With the numbers in interactions measured from their means.

        Otherwise a shrinking prior would say that the lines of ``x * group`` meet near x = 0, which
        for years is far from any data. Centring changes what the lower terms mean, so it needs
        them all to be in the design and not among those spared.
        """
        terms, shifts, shared = self.design.terms, {}, {}
        varying = {
            factors[0]: moments
            for (index, _), moments in tally.moments.items()
            if len(factors := numeric(self.design.measured[index])) == 1
            and moments.variance > 1e-26 * moments.mean**2
        }
        for index, term in enumerate(terms):
            plain = [factor for factor in numeric(term) if factor.basis is None]
            if len(term) < 2 or not plain or not all(factor in varying for factor in plain):
                continue
            if self.is_difference(index) and not fit_intercept:
                continue  # its first level's shift would have nowhere to go
            lower = _multiply_out(term, {factor: varying[factor].mean for factor in plain})
            weights = {self.design.places.get(rest, -1): weight for rest, weight in lower.items()}
            if all(place >= 0 and place not in sparing for place in weights):
                shifts[index] = weights
                shared[index] = math.prod(math.sqrt(varying[factor].variance) for factor in plain)
        scales = {place: shared.get(place[0], scale) for place, scale in self.scales.items()}
        return replace(self, shifts=shifts, scales=scales) if shifts else self

    @cached_property
    def namer(self) -> Namer:
        return Namer(self.design, [*self.keys, *self.references])

    @cached_property
    def names(self) -> list[str]:
        return require_distinct([self.namer.name(key) for key in self.keys])

    @cached_property
    def columns(self) -> Columns:
        unscaled = [bool(categorical(term)) or not _has_units(term) for term in self.design.terms]
        return _SharedScaleColumns(
            len(self.keys),
            self.names,
            np.array([unscaled[key.term] for key in self.keys], dtype=bool),
            self.scales_of(self.keys),
        )

    def scales_of(self, keys: Sequence[Key]) -> FloatArray:
        return np.array([self.scales.get((key.term, key.part), 1.0) for key in keys])

    @cached_property
    def positions(self) -> dict[Key, int]:
        return {key: column for column, key in enumerate(self.keys)}

    @cached_property
    def columns_of_term(self) -> Mapping[int, list[int]]:
        columns = defaultdict(list)
        for column, key in enumerate(self.keys):
            columns[key.term].append(column)
        return columns

    def is_difference(self, term: int) -> bool:
        """Whether a term's coefficients are measured from a reference level."""
        return term in self._terms_with_references

    @cached_property
    def _terms_with_references(self) -> set[int]:
        return {key.term for key in self.references}

    def unseen(self, keys: Sequence[Key]) -> list[Key]:
        """Those of a new batch's columns that no row of the fit had."""
        met = {*self.keys, *self.references}
        return [key for key in keys if key not in met and not key.is_gap]

    def transfer(self, keys: Sequence[Key], unseen: Sequence[Key] = ()) -> Matrix:
        """The matrix from columns with these keys to the model's, followed by the ``unseen``."""
        targets = self.positions | {key: len(self.keys) + at for at, key in enumerate(unseen)}
        sources, entries = {key: row for row, key in enumerate(keys)}, []
        gapped = {key.term for key in keys if key.is_gap}
        for key in keys:
            if (target := targets.get(key)) is None:
                continue
            for term, weight in {key.term: 1.0, **self.shifts.get(key.term, {})}.items():
                parts = self._filled(term, key.part) if term in gapped else {key.part: 1.0}
                for part, share in parts.items():
                    if (source := sources.get(Key(term, key.cell, part))) is not None:
                        entries.append((source, target, weight * share))
            if target >= len(self.keys) and self._has_two_levels(key.term):
                # A new level is no nearer to either of the two.
                entries.append((sources[key], self.columns_of_term[key.term][0], 0.5))
        rows, columns, values = zip(*entries, strict=True) if entries else ((), (), ())
        places = np.array(rows, dtype=np.intp), np.array(columns, dtype=np.intp)
        return sparse.csr_array((np.array(values), places), shape=(len(keys), len(targets)))

    def _filled(self, term: int, part: int) -> dict[int, float]:
        """A term's part, with each factor's mean in its gaps, as a sum of coded parts."""
        factors = numeric(self.design.terms[term])
        own = np.unravel_index(part, [factor.size for factor in factors])
        choices = [
            [(at, 1.0), (GAP, self._factor_means.get((factor, at), 0.0))]
            for factor, at in zip(factors, map(int, own), strict=True)
        ]
        return {
            part_number(factors, [at for at, _ in chosen]): math.prod(mean for _, mean in chosen)
            for chosen in product(*choices)
        }

    @cached_property
    def _factor_means(self) -> dict[tuple[Factor, int], float]:
        return {
            (factors[0], part): mean
            for (place, part), mean in self.means.items()
            if len(factors := numeric(self.design.measured[place])) == 1
        }

    @cached_property
    def unfilled(self) -> list[str]:
        """The numeric predictors whose gaps a prediction cannot fill: the fit kept no mean."""
        design = self.design
        firsts = (design.terms[term][0] for term in {key.term for key in self.keys})
        flagged = {factor.expression.value for factor in firsts if factor.role == "missing"}
        unmeasured = (
            name
            for place, term in design.measured.items()
            if place >= len(design.terms) and (place, 0) not in self.means
            for name in term[0].expression.columns
        )
        return [*design.unfilled, *sorted(set(unmeasured) - flagged)]

    def _has_two_levels(self, term: int) -> bool:
        return self.is_difference(term) and len(self.columns_of_term[term]) == 1

    def summaries(self, tally: Tally) -> list[RowSummary]:
        """The tally's summaries in the model's columns."""
        response = Key(len(self.design.terms), (), 0)
        matrix = self.transfer([*tally.keys, response], [response])
        return [_transformed(summary, matrix) for summary in tally.summaries or ()]


def _multiply_out(term: Term, means: Mapping[Factor, float]) -> dict[Term, float]:
    """The lower terms of a product whose factors have these means taken off, but the constant."""
    return {
        rest: math.prod(-means[factor] for factor in gone)
        for size in range(len(means))
        for gone in combinations(means, size + 1)
        if (rest := tuple(factor for factor in term if factor not in gone))
    }


def _transformed(summary: RowSummary, matrix: Matrix) -> RowSummary:
    factor = summary.factor @ matrix
    # Filling a column with its only value leaves rounding, which must not pass for variation.
    varies = column_squares(factor) > 1e-26 * (column_squares(summary.factor) @ matrix.power(2))
    moved = replace(
        summary,
        factor=factor if varies.all() else factor @ sparse.diags_array(varies * 1.0),
        origin=summary.origin @ matrix,
        offset=summary.offset @ matrix,
    )
    return moved.select(np.arange(moved.n_columns))


def sort_key(key: Key) -> tuple[object, ...]:
    """Levels sort by value, with the missing one last."""
    return key.term, [(level is None, level) for level in key.cell], key.part


def _has_units(term: Term) -> bool:
    return any(factor.basis is None for factor in numeric(term))


def _differences(
    terms: Sequence[Term], cells: Mapping[int, Mapping[Cell, None]], fit_intercept: bool
) -> Iterator[tuple[int, Cell]]:
    """Beside an intercept, two levels need one term, which shrinks alike whichever is first."""
    for index, own in cells.items():
        term = terms[index]
        if fit_intercept and len(term) == 1 and categorical(term) and len(own) <= 2:
            yield index, next(iter(own))


def _redundant_cells(
    terms: Sequence[Term], cells: Mapping[int, Mapping[Cell, None]], fit_intercept: bool
) -> Iterator[tuple[int, Cell]]:
    """A factor loses its first level where earlier terms already span the term without it."""
    spanned: set[frozenset[Factor]] = {frozenset()} if fit_intercept else set()
    for index, own in cells.items():
        whole = frozenset(terms[index])
        factors = categorical(terms[index])
        reduced = [at for at, factor in enumerate(factors) if whole - {factor} in spanned]
        for at in reduced:
            first = min((cell[at] for cell in own), key=lambda level: (level is None, level))
            yield from ((index, cell) for cell in own if cell[at] == first)
        if factors and not reduced and whole.difference(factors) in spanned:
            yield index, next(iter(own))
        for size in range(len(factors) + 1):
            spanned.update(whole.difference(gone) for gone in combinations(factors, size))
