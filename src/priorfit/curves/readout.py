"""All that the command says of a curve, as text or as plain values."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from priorfit._base.text import format_table, printable
from priorfit._base.types import FloatArray
from priorfit.curves.axis import as_coordinates, as_kind, format_coordinates, format_resolved
from priorfit.curves.bases import GaussianBasis
from priorfit.curves.curve import Curve
from priorfit.curves.inversion import Inversion
from priorfit.curves.spline import Spline

SHOWN_CANDIDATES = 5
SHOWN_PLACES = 7


@dataclass(frozen=True, eq=False)
class Readout:
    curve: Curve
    x: FloatArray
    values: dict[str, Any]  # the columns of the table of the curve at x
    inversions: list[Inversion]
    level: float

    @classmethod
    def of(cls, curve: Curve, at: Sequence[Any], readings: Sequence[float], level: float) -> Self:
        """With no places ``at``, the curve is given at a few of its own points."""
        x, distinct = as_coordinates(at, "at"), np.unique(curve.sample.x)
        if not at:
            x = np.unique(np.quantile(distinct, np.linspace(0, 1, SHOWN_PLACES), method="nearest"))
        values: dict[str, Any] = {"prediction": curve.chosen.predict(x)}
        if curve.has_bands:
            values["curve_low"], values["curve_high"] = curve.band(x, level, 0.0)
            values["low"], values["high"] = curve.band(x, level, None)
        values["extrapolated"] = (x < distinct[0]) | (x > distinct[-1])
        return cls(curve, x, values, curve.invert(readings, level=level) if readings else [], level)

    def to_dict(self) -> dict[str, Any]:
        curve = self.curve
        columns = {"x": as_kind(self.x, curve.x_kind), **self.values}
        rows = zip(*columns.values(), strict=True)
        return {
            "x": curve.x_name,
            "y": curve.y_name,
            **curve.summary(level=self.level).to_dict(),
            "candidates": [candidate.to_dict() for candidate in curve.candidates],
            "values": [_record(list(columns), row) for row in rows],
            "inversions": [
                {
                    "reading": each.reading,
                    "solutions": [_record(found._fields, found) for found in each.solutions],
                }
                for each in self.inversions
            ],
        }

    def __str__(self) -> str:
        paragraphs = repr(self.curve.summary(level=self.level)).split("\n\n")
        if isinstance(self.curve.basis.plain, Spline | GaussianBasis):
            del paragraphs[1]  # the table of weights, which tell a reader nothing
        if self.curve.choice is not None:
            paragraphs.append(repr(self.curve.leading_candidates(SHOWN_CANDIDATES)))
        sentences = [textwrap.fill(printable(repr(each)), 96) for each in self.inversions]
        return "\n\n".join(filter(None, [*paragraphs, self._table(), "\n".join(sentences)]))

    def _table(self) -> str:
        curve, values, percent = self.curve, self.values, f"{100 * self.level:.10g}%"
        resolution = float(np.ptp(curve.sample.y)) / 1000
        if curve.has_bands:
            narrowest = np.min(values["curve_high"] - values["curve_low"])
            resolution = np.clip(narrowest / 10, resolution / 1e6, resolution * 10)

        def texts(key: str) -> list[str]:
            return [format_resolved(value, resolution) for value in values[key]]

        header, columns = [curve.x_name, curve.y_name], [self._places(), texts("prediction")]
        for prefix, subject in (("curve_", "curve"), ("", "new reading")) * curve.has_bands:
            header.append(f"{subject}, {percent}")
            columns.append(
                list(map("{} to {}".format, texts(prefix + "low"), texts(prefix + "high")))
            )
        if values["extrapolated"].any():
            header.append("extrapolated")
            columns.append(["yes" if beyond else "no" for beyond in values["extrapolated"]])
        return format_table(header, list(zip(*columns, strict=True)), left=0)

    def _places(self) -> list[str]:
        if self.curve.x_kind != "date":
            return [f"{value:.12g}" for value in self.x]
        has_times = (self.x % 1).any()
        resolution = min(float(np.ptp(self.curve.sample.x)) / 100, 0.5) if has_times else 1.0
        return format_coordinates(self.x.tolist(), "date", resolution)


def _record(keys: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    """Dates become ISO 8601 text, or None where they are unbounded."""
    return {
        key: (None if np.isnat(value) else str(value))
        if isinstance(value, np.datetime64)
        else value
        for key, value in zip(keys, values, strict=True)
    }
