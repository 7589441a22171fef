"""A fitted curve, and the questions that it answers."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, check_flag, check_level, check_number
from priorfit._base.errors import InputError
from priorfit._base.threads import serial_blas
from priorfit._base.types import BoolArray, FloatArray
from priorfit.curves.axis import Kind, as_coordinates, kind_of
from priorfit.curves.bands import Rival, band_among, band_of
from priorfit.curves.bases import Basis, FunctionBasis
from priorfit.curves.basis_fit import BasisFit, fit_basis
from priorfit.curves.candidates import Candidate, Candidates, leave_one_out_error
from priorfit.curves.choice import Choice
from priorfit.curves.description import describe, summarize_curve
from priorfit.curves.inversion import (
    Inversion,
    Inverter,
    Range,
    search_grid,
    select,
    turning_points,
)
from priorfit.curves.points import Points
from priorfit.curves.polishing import polish
from priorfit.curves.polynomial import Polynomial
from priorfit.curves.reported import Reported, ReportedPosterior
from priorfit.regression.fit_summary import FitSummary
from priorfit.regression.gaussian import GaussianFit
from priorfit.regression.model import Interval, Model, UncertainFit
from priorfit.regression.rows import as_row_sd, column_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The bands allow for the most probable candidates, up to this total probability.
RIVALS_PROBABILITY = 0.99


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curve:
    """What ``fit_curve`` returns. Its methods take one x or an array of any shape."""

    chosen: BasisFit
    choice: Choice | None  # None where the basis was given
    model: Model
    points: Points
    sample: Points  # the points themselves, sorted by x, and thinned where they are many
    x_name: str
    y_name: str
    x_kind: Kind
    x_unit: str = ""  # as written in the file that the points came from

    @property
    def basis(self) -> Basis:
        """The basis that was given or chosen."""
        return self.chosen.basis

    @cached_property
    def _reported(self) -> Reported:
        reported, basis, fit = self.chosen.reported(self.x_name), self.basis, self.chosen.fit
        if isinstance(basis, Polynomial) and isinstance(fit, GaussianFit):
            return replace(reported, refined=polish(reported.estimates, basis, fit, self.points))
        return reported

    @property
    def coef(self) -> FloatArray:
        """The intercept, then the basis's coefficients: for a polynomial, of 1, x, x², ..."""
        return self._reported.estimates.copy()

    @property
    def posterior(self) -> ReportedPosterior:
        """The posterior of ``coef[1:]``, given the basis. ``marginal`` also knows "Intercept"."""
        return self._reported.posterior

    def coef_interval(self, level: float = 0.95) -> Interval:
        """The credible interval of each of ``coef``, given the basis, as ``(low, high)``."""
        terms: list[int | str] = ["Intercept", *range(len(self.coef) - 1)]
        low, high = np.transpose([self.posterior.marginal(term).interval(level) for term in terms])
        return low, high

    @property
    def has_bands(self) -> bool:
        """False for the lasso, and for least squares that passes through every point."""
        fit = self.chosen.fit
        return isinstance(fit, UncertainFit) and not np.isnan(fit.noise_sd)

    @property
    def noise_sd(self) -> float:
        """The noise's standard deviation, or with ``row_sd`` the factor on it."""
        return getattr(self.chosen.fit, "noise_sd", np.nan)

    def _fit_of(self, rank: int) -> BasisFit:
        if self.choice is None or rank == 0:
            return self.chosen
        with serial_blas():
            return fit_basis(self.choice.bases[rank], self.points, self.model)

    @cached_property
    def candidates(self) -> Candidates:
        """Each basis that was compared, with its probability and its leave-one-out error."""
        return self.leading_candidates(None)

    def leading_candidates(self, count: int | None) -> Candidates:
        """The first ``count`` of ``candidates``, without the work of refitting the others."""
        if self.choice is None:
            evidence = getattr(self.chosen.fit, "integrated_log_evidence", None)
            rows = [(self.basis, 1.0, np.nan if evidence is None else evidence)]
        else:
            figures = self.choice.probabilities.tolist(), self.choice.log_evidence.tolist()
            rows = list(zip(self.choice.bases, *figures, strict=True))
        return Candidates(
            Candidate(*row, leave_one_out_error(self._fit_of(rank), self.points, self.model))
            for rank, row in enumerate(rows[:count])
        )

    @cached_property
    def _rivals(self) -> list[Rival]:
        assert self.choice is not None
        probabilities = self.choice.probabilities
        kept = probabilities[: 1 + np.searchsorted(probabilities.cumsum(), RIVALS_PROBABILITY)]
        return [Rival(self._fit_of(rank), share) for rank, share in enumerate(kept / kept.sum())]

    def _coordinates(self, x: Any, name: str = "x") -> FloatArray:
        names = list(x) if isinstance(x, Mapping) else column_names(x)
        if names and self.x_name in names:
            x = x[self.x_name]
        elif names and (len(names) > 1 or self.x_name != "x" or isinstance(x, Mapping)):
            raise InputError(f"The table has no column {self.x_name!r}. Pass the column of x.")
        coordinates, kind = as_coordinates(x, name), kind_of(x)
        if kind != self.x_kind and coordinates.size:
            raise InputError(f"{name} holds {kind}s, but the curve was fitted to {self.x_kind}s.")
        return coordinates[:, 0] if coordinates.shape[1:] == (1,) else coordinates

    def predict(self, x: Any) -> FloatArray:
        """The curve at ``x``, which may also be a table with a column named ``x_name``."""
        coordinates = self._coordinates(x)
        return self.chosen.predict(coordinates.ravel()).reshape(coordinates.shape)[()]

    def extrapolates(self, x: Any) -> BoolArray:
        """Whether each ``x`` lies outside the range of the data."""
        coordinates = self._coordinates(x)
        return (coordinates < self.sample.x[0]) | (coordinates > self.sample.x[-1])

    def predict_interval(
        self, x: Any, *, level: float = 0.95, noise: bool = True, row_sd: ArrayLike | None = None
    ) -> Interval:
        """Bounds on a new reading at each ``x`` or, with ``noise=False``, on the curve itself.

        A new reading's noise is ``noise_sd * row_sd``. By default ``row_sd`` is like that of the
        nearest points. Where the basis was chosen, the bounds allow for its plausible rivals.
        """
        coordinates = self._coordinates(x)
        sd: FloatArray | float | None = None
        if row_sd is not None:
            sd = as_row_sd(row_sd)
            if sd.shape not in ((), coordinates.shape, (*coordinates.shape, 1)):
                raise InputError(f"row_sd has shape {sd.shape}, but x has {coordinates.shape}.")
            sd = sd.ravel()
        sd = sd if check_flag(noise, "noise") else 0.0
        low, high = self.band(coordinates.ravel(), check_level(level), sd)
        return low.reshape(coordinates.shape)[()], high.reshape(coordinates.shape)[()]

    def band(self, x: FloatArray, level: float, row_sd: FloatArray | float | None) -> Interval:
        """``predict_interval`` on checked coordinates. A ``row_sd`` of 0 bounds the curve."""
        if row_sd is None:
            row_sd = self.sample.typical_row_sd(x)
        row_sd = np.broadcast_to(row_sd, x.shape)
        if self.choice is None:
            return band_of(self.chosen, x, level, row_sd)
        return band_among(self._rivals, x, level, row_sd, self.sample.rounding)

    def is_defined(self, x: FloatArray) -> BoolArray:
        """Where the curve and its bands have values, which a user's function may not."""
        fits = [self.chosen] if self.choice is None else [rival.fitted for rival in self._rivals]
        return np.logical_and.reduce([each.basis.is_defined(x) for each in fits])

    def invert(
        self,
        reading: ArrayLike,
        *,
        level: float = 0.95,
        row_sd: float | None = None,
        within: tuple[Any, Any] | None = None,
    ) -> Any:
        """The x that gives a reading of y, as an ``Inversion``; for several, a list of them.

        The search covers ``within``, or else the range of the data. If nothing is there, a
        solution just outside counts, marked as extrapolated, provided its interval reaches in.
        For the mean of m readings pass ``row_sd=m ** -0.5``.
        """
        readings, level = as_finite(reading, "reading"), check_level(level)
        sd = None if row_sd is None else check_number(row_sd, "row_sd", allow_zero=True)
        ends = self.basis.ends
        searched = ends if within is None else self._range(within, "within")
        inverter = self._inverter(level, sd, searched)
        inversions = [
            Inversion(
                value,
                select(rows, inverter.searched, ends, strict=within is not None),
                level,
                inverter.searched,
                inverter.reached,
                self.x_name,
                self.x_kind,
            )
            for value, rows in zip(
                readings.ravel().tolist(), inverter.solutions(readings.ravel()), strict=True
            )
        ]
        return inversions if readings.ndim else inversions[0]

    @cached_property
    def _inverters(self) -> dict[Any, Inverter]:
        return {}

    def _inverter(self, level: float, sd: float | None, searched: tuple[float, float]) -> Inverter:
        """The last one is kept, for a caller that inverts one reading at a time."""
        if (inverter := self._inverters.get((level, sd, searched))) is None:
            grid = search_grid(self.basis, *searched, self.sample.x)
            grid = grid[self.is_defined(grid)]
            turns = turning_points(grid, self.chosen.predict(grid))
            grid = np.union1d(grid, turns[self.is_defined(turns)]) if turns.size else grid
            band = partial(self.band, level=level, row_sd=sd) if self.has_bands else None
            finest = 100 * np.diff(self.basis.grid(*searched, 101)).min()
            inverter = Inverter(self.chosen.predict, band, Range(*searched, finest), grid)
            self._inverters.clear()
            self._inverters[level, sd, searched] = inverter
        return inverter

    def _range(self, given: tuple[Any, Any], name: str) -> tuple[float, float]:
        ends = self._coordinates(given, name)
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise InputError(f"{name} is {given!r}, but must be (low, high) with low < high.")
        return float(ends[0]), float(ends[1])

    def summary(self, *, level: float = 0.95) -> FitSummary:
        """The table of coefficients and the facts of the fit."""
        return summarize_curve(self, self._reported.summary(check_level(level)))

    def __repr__(self) -> str:
        return f"<{describe(self)}>"

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        level: float = 0.95,
        over: tuple[Any, Any] | None = None,
        residuals: bool = False,
    ) -> "Axes":
        """Draw the points, the curve and its bands, over the data or the range ``over``.

        With ``residuals`` the curve is subtracted, which shows bands that are thinner than a line.
        """
        from priorfit.report.curves import plot_curve

        ends = None if over is None else self._range(over, "over")
        return plot_curve(
            self, ax, check_level(level), ends, residuals=check_flag(residuals, "residuals")
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the curve and its points for ``priorfit.load`` and ``priorfit predict``."""
        from priorfit.workflow.saving import save

        bases = [self.basis] if self.choice is None else self.choice.bases
        if any(isinstance(basis, FunctionBasis) for basis in bases):
            raise InputError(
                "A saved file holds no code, so a curve on a function cannot be saved."
            )
        save(self, path)
