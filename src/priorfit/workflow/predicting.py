"""Predictions for the rows of a table: one for each, in order, or the reason for having none."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from priorfit._base.checks import check_flag, check_level
from priorfit._base.errors import InputError
from priorfit._base.threads import serial_blas
from priorfit._base.types import BoolArray, FloatArray
from priorfit.regression.model import UncertainFit
from priorfit.tables.arithmetic import inverse
from priorfit.tables.coding import Coder, assemble
from priorfit.tables.passes import rechunk
from priorfit.tables.source import Table
from priorfit.workflow.new_levels import added_variance, new_level_notes, prior_sds

if TYPE_CHECKING:
    from priorfit.workflow.fitted import Fit

CHUNK_CELLS = 2_000_000
FIGURES = ("prediction", "low", "high")


@dataclass(frozen=True, eq=False)
class Predictor:
    fit: "Fit"
    level: float = 0.95
    noise: bool = True
    original_scale: bool = False

    def __post_init__(self) -> None:
        check_level(self.level)
        check_flag(self.noise, "noise")
        response = self.fit.layout.design.response
        if check_flag(self.original_scale, "original_scale") and not inverse(response):
            raise InputError(f"{response.text} cannot be undone, so it has no original scale.")

    def frames(self, table: Table) -> Iterator[pl.DataFrame]:
        """The predictions, a batch at a time. A table without rows gives one empty frame."""
        design = self.fit.layout.design
        columns = design.predictors or table.columns[:1]  # something has to count the rows
        if self.noise and design.row_sd in table.columns:
            columns = list(dict.fromkeys([*columns, design.row_sd]))
        table.require(columns)
        rows = max(1_000, CHUNK_CELLS // design.row_width)
        return at_least_one(map(self.frame, rechunk(design.batches(table, columns), rows)))

    @serial_blas()  # its idle threads would spin against polars'
    def frame(self, batch: pl.DataFrame) -> pl.DataFrame:
        layout, model, estimate = self.fit.layout, self.fit.prior, self.fit.estimate
        coder = Coder(layout.design, batch)
        blocks, row_sd = coder.blocks(), self._row_sd(coder)
        keys = [key for block in blocks for key in block.keys]
        unseen, size = layout.unseen(keys), len(layout.keys)
        coded = assemble(blocks, batch.height) @ layout.transfer(keys, unseen)
        sds = prior_sds(unseen, layout, model, estimate, self.level)
        X, variance = coded[:, :size], row_sd**2 + added_variance(coded[:, size:], sds)

        failures = [*self._gaps(coder), *((fault.rows, fault.reason) for fault in coder.faults)]
        failed = np.any([np.isinf(variance), *(rows for rows, _ in failures)], axis=0)
        figures = np.full((3, batch.height), np.nan)
        figures[0] = estimate.predict(X)
        if isinstance(estimate, UncertainFit) and self.fit.has_intervals:
            sd = np.sqrt(np.where(failed, 1.0, variance))
            figures[1:] = estimate.predict_interval(X, self.level, sd)
        figures[:, failed] = np.nan

        failures.append((np.isinf(figures[1]), "the fitted rows do not determine this prediction"))
        notes = [note_where(rows, reason) for rows, reason in failures if rows.any()]
        notes += new_level_notes(blocks, unseen, layout, shrinks=model.shrinks)
        return prediction_frame(self._rescaled(figures), notes)

    def _row_sd(self, coder: Coder) -> FloatArray | float:
        name = self.fit.layout.design.row_sd
        if not self.noise or name not in coder.batch.columns:
            return float(self.noise)
        return np.asarray(coder.weights(name, allow_zero=False))

    def _gaps(self, coder: Coder) -> Iterator[tuple[BoolArray, str]]:
        layout, row_sd = self.fit.layout, self.fit.layout.design.row_sd
        for name in [*layout.unfilled, *([row_sd] if self.noise and row_sd else [])]:
            if (rows := coder.gaps([name])) is not None:
                yield rows, f"{name} is missing"

    def _rescaled(self, figures: FloatArray) -> FloatArray:
        undo = inverse(self.fit.layout.design.response)
        if not (self.original_scale and undo):
            return figures
        with np.errstate(all="ignore"):
            figures = undo(figures)
        figures[1:].sort(axis=0)  # a falling transform swaps the bounds
        return figures


def note_where(rows: BoolArray, text: str) -> pl.Series:
    return pl.Series([None, text], dtype=pl.String).gather(rows.astype(np.uint32))


def prediction_frame(figures: FloatArray, notes: Sequence[pl.Series] = ()) -> pl.DataFrame:
    """The frame of ``FIGURES``, with NaN as null, and each row's notes joined."""
    columns = zip(FIGURES, figures, strict=True)
    frame = pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns])
    if not notes:
        return frame.with_columns(note=pl.lit(None, dtype=pl.String))
    joined = pl.concat_str([pl.lit(note) for note in notes], separator="; ", ignore_nulls=True)
    return frame.with_columns(note=joined.replace("", None))


def at_least_one(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    frame = None
    for frame in frames:
        yield frame
    if frame is None:
        yield prediction_frame(np.empty((3, 0)))


def like(data: Any, frame: pl.DataFrame) -> Any:
    """``frame`` as the kind of frame that ``data`` is, with its index, or else as polars."""
    from narwhals import dependencies

    if dependencies.is_pandas_dataframe(data):
        columns = {column.name: column.to_numpy(writable=True) for column in frame}
        return dependencies.get_pandas().DataFrame(columns, index=data.index, copy=False)
    return frame.to_arrow() if dependencies.is_pyarrow_table(data) else frame
