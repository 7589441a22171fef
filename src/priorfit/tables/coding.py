"""From a batch of rows to numbers. A batch is coded by its own levels, knowing of no other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from priorfit._base.types import BoolArray, FloatArray, IntArray, Matrix
from priorfit.regression.rows import LARGEST_MAGNITUDE
from priorfit.tables.arithmetic import evaluate
from priorfit.tables.design import Design, Numbers
from priorfit.tables.expressions import Expression
from priorfit.tables.files.text import cells_of, gap_counts
from priorfit.tables.formula import Factor, Term, categorical, label, numeric

Level = str | float | None  # None is the level of a missing value
Cell = tuple[Level, ...]
# The part of a factor that marks the rows on which it has no value. Terms' parts below zero are
# never coefficients: they let those rows take the factor's mean once every row has been read.
GAP = -1
# Sparse storage is smaller and quicker below this share of non-zeros.
SPARSE_SHARE = 1 / 12
# From here up, float64 merges neighbouring integers.
EXACT_INTEGERS = 2.0**53


class Key(NamedTuple):
    """Names a coded column alike in every batch."""

    term: int
    cell: Cell  # a level of each of the term's categorical factors
    part: int  # which column of a basis; 0 without one

    @property
    def is_gap(self) -> bool:
        return self.part < 0


def part_number(factors: Term, parts: Sequence[int]) -> int:
    """The part of a product that is made of these parts of its factors."""
    if GAP not in parts:
        return int(np.ravel_multi_index(parts, [factor.size for factor in factors]))
    sizes = [factor.size + 1 for factor in factors]
    return GAP - int(np.ravel_multi_index([part - GAP for part in parts], sizes))


class Block(NamedTuple):
    """One term's columns: for each cell, each part times that cell's indicator."""

    term: int
    cells: Sequence[Cell]
    codes: IntArray | None  # each row's cell, where the term has levels
    parts: dict[int, FloatArray]  # none for plain indicators

    @property
    def keys(self) -> list[Key]:
        return [Key(self.term, cell, part) for cell in self.cells for part in self.parts or [0]]

    @property
    def width(self) -> int:
        return len(self.cells) * (len(self.parts) or 1)

    def take(self, rows: IntArray) -> "Block":
        codes = None if self.codes is None else self.codes[rows]
        parts = {part: values[rows] for part, values in self.parts.items()}
        return Block(self.term, self.cells, codes, parts)


class Fault(NamedTuple):
    """Rows that cannot be coded, and why."""

    rows: BoolArray
    reason: str
    columns: Sequence[str]


@dataclass
class Coder:
    """Codes one batch. Values that cannot be coded become zeros, and are listed in ``faults``."""

    design: Design
    batch: pl.DataFrame
    faults: list[Fault] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.numbers = Numbers(self.batch)
        self._gaps = {
            name: cells_of(self.batch, name).is_null().to_numpy() for name in gap_counts(self.batch)
        }
        self._levels: dict[Factor, tuple[list[Level], IntArray]] = {}
        self._parts: dict[Factor, dict[int, FloatArray]] = {}

    def blocks(self, terms: Iterable[tuple[int, Term]] | None = None) -> list[Block]:
        """Of the design's terms, or of others that are given with their places."""
        blocks = (self._block(*each) for each in terms or enumerate(self.design.terms))
        return [block for block in blocks if block]

    def gaps(self, columns: Sequence[str]) -> BoolArray | None:
        """The rows that lack any of these columns, or None if no row does."""
        gaps = [self._gaps[name] for name in columns if name in self._gaps]
        return np.any(gaps, axis=0) if gaps else None

    def values(self, expression: Expression) -> FloatArray:
        """An expression's values, with NaN only where a column is missing."""
        values, columns = evaluate(expression, self.numbers), expression.columns
        return self._finite(values, expression.label, columns, self.gaps(columns))

    def weights(self, name: str | None, *, allow_zero: bool) -> FloatArray | None:
        """The column of weights or of known errors, if there is one."""
        if name is None:
            return None
        values = self.values(Expression.column(name))
        if allow_zero:
            self._note(values < 0, "the weight is negative", [name])
        else:
            self._note(values <= 0, "the row's sd is not positive", [name])
        return values

    def _note(self, rows: BoolArray, reason: str, columns: Sequence[str]) -> None:
        if rows.any():
            self.faults.append(Fault(rows, reason, columns))

    def _finite(
        self, values: FloatArray, name: str, columns: Sequence[str], gaps: BoolArray | None = None
    ) -> FloatArray:
        # The sum of squares answers in one pass. BLAS's would wake its threads.
        if gaps is None and np.einsum("i,i", values, values) < LARGEST_MAGNITUDE**2:
            return values
        if gaps is None:
            gaps = np.zeros(len(values), dtype=bool)
        faulty = ~(gaps | (np.abs(values) < LARGEST_MAGNITUDE))
        kinds = {"infinite": np.isinf, "undefined": np.isnan, "too large to square": np.isfinite}
        for what, is_kind in kinds.items() if faulty.any() else ():
            self._note(faulty & is_kind(values), f"{name} is {what}", columns)
        return np.where(gaps, np.nan, np.where(faulty, 0.0, values))

    def _block(self, index: int, term: Term) -> Block | None:
        if term[0].role == "missing":
            gaps = self.gaps(term[0].expression.columns)
            return None if gaps is None else Block(index, [()], None, {0: gaps.astype(float)})
        factors = numeric(term)
        if not all(factor.size for factor in factors):  # a polynomial of degree 0
            return None
        return Block(index, *self._cells(categorical(term)), self._products(factors))

    def _products(self, factors: Term) -> dict[int, FloatArray]:
        if len(factors) < 2:
            return self._factor_parts(factors[0]) if factors else {}
        columns, products = [name for factor in factors for name in factor.expression.columns], {}
        for chosen in product(*(self._factor_parts(factor).items() for factor in factors)):
            parts, values = zip(*chosen, strict=True)
            with np.errstate(all="ignore"):
                multiplied = reduce(np.multiply, values)
            number = part_number(factors, parts)
            products[number] = self._finite(multiplied, label(factors), columns)
        return products

    def _factor_parts(self, factor: Factor) -> dict[int, FloatArray]:
        """The factor's columns, which are zero where it has no value, and the mark of such rows."""
        if (known := self._parts.get(factor)) is not None:
            return known
        values, columns = self.values(factor.expression), factor.expression.columns
        parts = [values]
        if basis := factor.basis:
            with np.errstate(all="ignore"):
                made = basis.columns(np.where(np.isnan(values), basis.ends[0], values))
            parts = [self._finite(part, factor.label, columns) for part in made.T]
        if (gaps := self.gaps(columns)) is not None:
            parts = [gaps.astype(float), *(np.where(gaps, 0.0, part) for part in parts)]
        self._parts[factor] = known = dict(enumerate(parts, 0 if gaps is None else GAP))
        return known

    def _cells(self, factors: Term) -> tuple[list[Cell], IntArray | None]:
        """The combinations of levels that occur, and each row's."""
        cells: list[Cell] = [()]
        codes = None
        for factor in factors:
            levels, own = self._factor_levels(factor)
            if codes is None:
                cells, codes = [(level,) for level in levels], own
            else:
                pairs, codes = renumber(codes * len(levels) + own)
                places = (divmod(pair, len(levels)) for pair in pairs.tolist())
                cells = [(*cells[cell], levels[level]) for cell, level in places]
        return cells, codes

    def _factor_levels(self, factor: Factor) -> tuple[list[Level], IntArray]:
        if factor not in self._levels:
            node = factor.expression
            if self.design.kind_of(factor) == "text":
                self._levels[factor] = _text_levels(cells_of(self.batch, node.value))
            else:
                values = self.values(node)
                reason = (
                    f"{node.label} has too many digits to tell levels apart, unless read as text"
                )
                self._note(np.abs(values) >= EXACT_INTEGERS, reason, node.columns)
                self._levels[factor] = _number_levels(values)
        return self._levels[factor]


def renumber(codes: IntArray) -> tuple[IntArray, IntArray]:
    """The distinct codes, and the position of each row's among them."""
    if (highest := codes.max()) > 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.zeros(highest + 1, dtype=bool)
    occurs[codes[: 20 * len(occurs)]] = True  # the first rows often show every code
    if not occurs.all():
        occurs[codes] = True
    return np.flatnonzero(occurs), codes if occurs.all() else (np.cumsum(occurs) - 1)[codes]


def _text_levels(column: pl.Series) -> tuple[list[Level], IntArray]:
    if not isinstance(column.dtype, pl.Enum):
        # A sample usually holds every level, which saves hashing each text twice.
        sampled = column.gather_every(1 + len(column) // 2_000).drop_nulls().unique()
        coded = column.cast(pl.Enum(sampled.sort()), strict=False)
        if coded.null_count() > column.null_count():
            rest = column.filter(coded.is_null()).drop_nulls().unique()
            coded = column.cast(pl.Enum(pl.concat([sampled, rest]).sort()))
        column = coded
    known = [*column.dtype.categories.to_list(), None]  # type: ignore[attr-defined]
    places = column.to_physical()
    if places.has_nulls():
        places = places.cast(pl.Int64).fill_null(len(known) - 1)
    present, codes = renumber(places.to_numpy().astype(np.intp))
    return [known[place] for place in present.tolist()], codes


def _number_levels(values: FloatArray) -> tuple[list[Level], IntArray]:
    distinct = np.unique(values + 0.0)  # -0.0 becomes 0.0, and NaN sorts last
    meant = distinct.copy()
    with np.errstate(all="ignore"):
        # The float32 nearest to 0.1 is the level that a file or a float64 calls 0.1.
        for at in np.flatnonzero((distinct.astype(np.float32) == distinct) & (distinct % 1 != 0)):
            if np.float32(short := float(f"{distinct[at]:.6g}")) == distinct[at]:
                meant[at] = short
    meant, codes = np.unique(meant, return_inverse=True)
    levels = [None if value != value else value for value in meant.tolist()]
    return levels, codes[np.searchsorted(distinct, values)]


def assemble(blocks: Sequence[Block], n_rows: int) -> Matrix:
    """The blocks side by side, with columns in the order of their keys."""
    entries: list[tuple[int | IntArray, float | FloatArray]] = []
    width = 0
    for block in blocks:
        parts: list[float | FloatArray] = [*block.parts.values()] or [1.0]
        first = width if block.codes is None else block.codes * len(parts) + width
        entries += [(first + at, values) for at, values in enumerate(parts)]
        width += block.width
    if len(entries) < SPARSE_SHARE * width:
        indices, data = np.empty((len(entries), n_rows), np.intp), np.empty((len(entries), n_rows))
        for at, entry in enumerate(entries):
            indices[at], data[at] = entry
        starts = np.arange(n_rows + 1) * len(entries)
        return sparse.csr_array((data.T.ravel(), indices.T.ravel(), starts), shape=(n_rows, width))
    columns = (np.empty if len(entries) == width else np.zeros)((width, n_rows))
    rows = np.arange(n_rows)
    for place, values in entries:
        if isinstance(place, int):
            columns[place] = values
        else:
            columns.ravel()[place * n_rows + rows] = values
    return columns.T
