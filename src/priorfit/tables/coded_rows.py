"""The rows that a fit uses, as numbers, and their summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, IntArray
from priorfit.regression.row_summary import RowSummary, summarize
from priorfit.regression.rows import Rows
from priorfit.tables.coding import Block, Coder, Key, assemble, renumber
from priorfit.tables.design import Design

# Summarising by cells pays from this many rows, and this many rows to a cell.
FEWEST_ROWS = 4_000
FEWEST_ROWS_PER_CELL = 2.5


class RowError(InputError):
    """A fault in one row. Whoever holds the table can say where in its files that row is."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason

    def __str__(self) -> str:
        return f"In row {self.row + 1:,}, {self.reason}"


@dataclass(frozen=True, eq=False)
class CodedRows:
    blocks: Sequence[Block]
    y: FloatArray
    counts: FloatArray | None
    row_sd: FloatArray | None

    @classmethod
    def of(cls, design: Design, batch: pl.DataFrame, numbers: IntArray) -> "CodedRows":
        """Code usable rows. ``numbers`` are their positions in the table, for errors."""
        coder = Coder(design, batch)
        coded = cls(
            coder.blocks(),
            coder.values(design.response),
            coder.weights(design.sample_weight, allow_zero=True),
            coder.weights(design.row_sd, allow_zero=False),
        )
        if coder.faults:
            fault = min(coder.faults, key=lambda fault: int(fault.rows.argmax()))
            row = int(fault.rows.argmax())
            cells = ", ".join(f"{name} = {batch[name][row]}" for name in fault.columns)
            raise RowError(
                int(numbers[row]),
                f"{fault.reason}, with {cells}. Correct or blank the cell, or change the formula.",
            )
        return coded

    @property
    def keys(self) -> list[Key]:
        return [key for block in self.blocks for key in block.keys]

    def take(self, rows: IntArray) -> "CodedRows":
        counts, row_sd = (None if each is None else each[rows] for each in self._weights)
        return CodedRows([block.take(rows) for block in self.blocks], self.y[rows], counts, row_sd)

    @property
    def _weights(self) -> tuple[FloatArray | None, FloatArray | None]:
        return self.counts, self.row_sd

    def rows(self) -> Rows:
        return Rows(assemble(self.blocks, len(self.y)), self.y[:, None], *self._weights)

    def summarize(self) -> RowSummary:
        cells = self._cells()
        return summarize(self.rows()) if cells is None else self._summarize_by_cells(cells)

    def _cells(self) -> IntArray | None:
        """Each row's combination of all its levels, where grouping the rows by them pays."""
        n_rows = len(self.y)
        categorical = [block for block in self.blocks if block.codes is not None]
        is_plain = all(each is None for each in self._weights) and n_rows >= FEWEST_ROWS
        if not (is_plain and categorical) or any(block.parts for block in categorical):
            return None
        cells, n_cells = np.zeros(n_rows, np.intp), 1
        for block in categorical:
            assert block.codes is not None
            cells, n_cells = cells * len(block.cells) + block.codes, n_cells * len(block.cells)
            if n_cells * FEWEST_ROWS_PER_CELL > n_rows or block is categorical[-1]:
                distinct, cells = renumber(cells)
                if (n_cells := len(distinct)) * FEWEST_ROWS_PER_CELL > n_rows:
                    return None
        return cells

    def _summarize_by_cells(self, cells: IntArray) -> RowSummary:
        """Split the scatter, as an analysis of variance does, into within and between cells.

        Indicators are constant within a cell, so they cost one row a cell instead of one a row.
        """
        numeric = [values for block in self.blocks for values in block.parts.values()] + [self.y]
        sizes = np.bincount(cells)
        base = np.array([values[0] for values in numeric])
        means, deviations = np.empty((len(base), len(sizes))), np.empty((len(base), len(cells)))
        with np.errstate(all="ignore"):  # `summarize` refuses an overflow
            for values, first, mean, deviation in zip(
                numeric, base, means, deviations, strict=True
            ):
                np.subtract(values, first, out=deviation)
                np.divide(np.bincount(cells, deviation), sizes, out=mean)
                deviation -= mean.take(cells, mode="clip")  # the default checks each index
        within = summarize(Rows(deviations[:-1].T, deviations[-1:].T))

        members = np.empty(len(sizes), np.intp)
        members[cells] = np.arange(len(cells))
        unread = iter(means)
        blocks = [
            block.take(members)._replace(parts={part: next(unread) for part in block.parts})
            for block in self.blocks
        ]
        between = summarize(CodedRows(blocks, means[-1], sizes.astype(float), None).rows())

        is_numeric = np.array([not key.cell for key in self.keys] + [True])
        spread = np.zeros((1 + len(within.factor), len(is_numeric)))
        spread[:, is_numeric] = np.vstack([base, within.factor])
        stack = (
            partial(sparse.vstack, format="csr") if sparse.issparse(between.factor) else np.vstack
        )
        whole = replace(
            between,
            factor=stack([between.factor, spread[1:]]),
            origin=np.where(is_numeric, spread[0], between.origin),
            offset=np.where(is_numeric, between.mean, between.offset),
            n_rows=len(cells),
        )
        return whole.select(np.arange(whole.n_columns))  # which sheds any rows that it can
