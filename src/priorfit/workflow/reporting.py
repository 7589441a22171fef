"""Coefficients as people want them: in powers of x and from x = 0, however they were fitted."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from priorfit._base.types import FloatArray, Matrix
from priorfit.curves.reported import Reported
from priorfit.regression.model import LinearFit
from priorfit.tables.coding import Cell, Key
from priorfit.tables.formula import Factor, Term, categorical, label
from priorfit.tables.layout import Layout, sort_key
from priorfit.tables.naming import require_distinct

_Entry = tuple[int, int, float]  # row, column, value


@dataclass
class ReportMap:
    """The linear map from ``[intercept, *fitted]`` to the reported coefficients, with names."""

    layout: Layout
    has_intercept: bool
    unmapped: list[str] = field(default_factory=list)  # bases that have to stay as fitted
    # Of the two steps, each as entries added to the identity: from centred interactions to plain
    # ones, and from the bases as fitted to the bases as reported.
    _uncentering: list[_Entry] = field(default_factory=list)
    _rebasing: list[_Entry] = field(default_factory=list)
    _replaced: set[int] = field(default_factory=set)  # rows of the second without the identity

    def __post_init__(self) -> None:
        self.names = list(self.layout.names)
        for column, key in enumerate(self.layout.keys):
            for index, shift in self.layout.shifts.get(key.term, {}).items():
                rows = self._combination(self.layout.design.terms[index], key.cell, key.part)
                self._uncentering += [(row, 1 + column, shift * rows[row]) for row in rows]
        for index, term in enumerate(self.layout.design.terms):
            if any(factor.basis and factor.basis.report_map() is not None for factor in term):
                self._map_basis(index, term)
        require_distinct(self.names)

    @property
    def is_identity(self) -> bool:
        return not (self._uncentering or self._rebasing)

    def apply(self, fit: LinearFit) -> Reported:
        matrix = self._matrix(self._rebasing, self._replaced) @ self._matrix(self._uncentering, ())
        return Reported(fit, matrix, self.names)

    def _matrix(self, entries: list[_Entry], replaced: Collection[int]) -> Matrix:
        size = 1 + len(self.names)
        table = np.array(entries + [(at, at, 1.0) for at in range(size) if at not in replaced])
        return sparse.csr_array((table[:, 2], table[:, :2].T.astype(np.intp)), (size, size))

    def _first_keys(self, term: int) -> Iterator[Key]:
        keys = (self.layout.keys[column] for column in self.layout.columns_of_term[term])
        return (key for key in keys if key.part == 0)

    def _map_basis(self, index: int, term: Term) -> None:
        factor, *others = (factor for factor in term if factor.basis)
        rest, keys = tuple(each for each in term if each != factor), list(self._first_keys(index))
        mapping = None if others or not factor.basis else factor.basis.report_map()
        is_homeless = any(not self._combination(rest, key.cell) for key in keys)
        if mapping is None or (is_homeless and mapping[0, 1:].any()):
            self.unmapped.append(label(term))
            return
        for key in keys:
            self._map_cell(key, factor, mapping)
            self._move_constants(key, rest, mapping[0, 1:])

    def _map_cell(self, key: Key, factor: Factor, mapping: FloatArray) -> None:
        assert factor.basis
        start, parts = self.layout.positions[key], factor.basis.names(factor.expression.label)
        self.names[start : start + len(parts)] = [self.layout.namer.name(key, at) for at in parts]
        for (row, column), value in np.ndenumerate(mapping[1:, 1:]):
            self._rebasing.append((1 + start + row, 1 + start + column, value))
        self._replaced.update(range(1 + start, 1 + start + len(parts)))

    def _move_constants(self, key: Key, rest: Term, constants: FloatArray) -> None:
        """A constant in one factor of a column belongs to the column of the ``rest``."""
        start = 1 + self.layout.positions[key]
        for row, weight in self._combination(rest, key.cell).items():
            self._rebasing += [
                (row, start + at, weight * each) for at, each in enumerate(constants)
            ]

    def _combination(self, term: Term, cell: Cell, part: int = 0) -> dict[int, float]:
        """A cell's column as a sum of the model's, with 0 for the intercept. Empty if none is."""
        if not term:
            return {0: 1.0} if self.has_intercept else {}
        if (index := self.layout.design.places.get(term)) is None:
            return {}
        if (column := self.layout.positions.get(Key(index, cell, part))) is not None:
            return {1 + column: 1.0}
        return self._reference(index, cell, part) if self.layout.is_difference(index) else {}

    def _reference(self, index: int, cell: Cell, part: int) -> dict[int, float]:
        """A factor's first level is the term without that factor, less its other levels."""
        term = self.layout.design.terms[index]
        for at, factor in enumerate(categorical(term)):
            rest = cell[:at] + cell[at + 1 :]
            first, *others = self._siblings[index, part, at, rest]
            if first != cell:
                continue
            total = self._combination(tuple(each for each in term if each != factor), rest, part)
            if total and all(sums := [self._combination(term, each, part) for each in others]):
                for row, weight in (entry for each in sums for entry in each.items()):
                    total[row] = total.get(row, 0.0) - weight
                return total
        return {}

    @cached_property
    def _siblings(self) -> dict[tuple[int, int, int, Cell], list[Cell]]:
        """By term and part, the cells in order that differ only in the level at one place."""
        layout, siblings = self.layout, defaultdict(list)
        keys = (key for key in [*layout.keys, *layout.references] if layout.is_difference(key.term))
        for term, cell, part in sorted(keys, key=sort_key):
            for at in range(len(cell)):
                siblings[term, part, at, cell[:at] + cell[at + 1 :]].append(cell)
        return siblings

    @property
    def incomplete(self) -> set[int]:
        """The terms with a reference that other columns do not sum to, so no shift can go there."""
        return {key.term for key in self.layout.references if not self._reference(*key)}
