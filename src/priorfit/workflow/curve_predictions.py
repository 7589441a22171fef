"""A saved curve's predictions for a table, in the form that a fit's have."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from priorfit.curves import Curve
from priorfit.tables.files.text import cells_of
from priorfit.tables.source import Table
from priorfit.workflow.predicting import at_least_one, note_where, prediction_frame


def curve_frames(
    curve: Curve, table: Table, *, level: float, noise: bool
) -> Iterator[pl.DataFrame]:
    name = curve.x_name

    def frame(batch: pl.DataFrame) -> pl.DataFrame:
        column = cells_of(batch, name)
        known = column.is_finite() if column.dtype.is_float() else column.is_not_null()
        present = known.fill_null(False).to_numpy()
        figures, outside = np.full((3, len(column)), np.nan), np.zeros(len(column), dtype=bool)
        if len(x := column.filter(present).to_numpy()):
            figures[0, present], outside[present] = curve.predict(x), curve.extrapolates(x)
            if curve.has_bands:
                figures[1:, present] = curve.predict_interval(x, level=level, noise=noise)
        notes = [
            note_where(~present, f"{name} is missing or infinite"),
            note_where(outside, f"{name} is outside the fitted range"),
        ]
        return prediction_frame(figures, notes)

    table.units.expect({name: curve.x_unit} if curve.x_unit else {})
    numbers = [name] if curve.x_kind == "number" else []
    return at_least_one(map(frame, table.batches([name], numbers=numbers)))
