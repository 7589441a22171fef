"""Cross-validation folds that depend only on a row's number, so that they survive streaming."""

from dataclasses import dataclass

import numpy as np

from priorfit._base.types import IntArray
from priorfit.regression.row_summary import RowSummary, summarize
from priorfit.regression.rows import Rows


@dataclass(frozen=True)
class Folds:
    """Deals each consecutive block of ``count`` rows to the folds, in a seeded order."""

    count: int
    seed: int

    def assign(self, n_rows: int, first_row: int = 0) -> IntArray:
        """The fold of each of ``n_rows`` rows, the first of which has the number ``first_row``."""
        skipped = first_row % self.count
        start = first_row - skipped
        padded = -(-(skipped + n_rows) // self.count) * self.count
        key = _scramble(np.array([self.seed % 2**64], dtype=np.uint64))
        tickets = _scramble(np.arange(start, start + padded, dtype=np.uint64) + key)
        return np.argsort(tickets.reshape(-1, self.count)).ravel()[skipped : skipped + n_rows]

    def summarize(self, rows: Rows, first_row: int = 0) -> list[RowSummary]:
        fold_of_row = self.assign(len(rows.y), first_row)
        return [summarize(rows, np.flatnonzero(fold_of_row == fold)) for fold in range(self.count)]


def _scramble(numbers: np.ndarray) -> np.ndarray:
    """The SplitMix64 hash. Saved models rely on it, so it must not follow NumPy's generators."""
    mixed = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    return mixed ^ (mixed >> np.uint64(31))
