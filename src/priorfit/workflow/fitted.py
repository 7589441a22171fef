"""A model fitted to a table, and all that can be asked of it."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from priorfit._base.checks import check_level
from priorfit._base.cluster import is_dask
from priorfit._base.errors import InputError
from priorfit._base.text import list_names
from priorfit._base.types import FloatArray
from priorfit.curves.reported import Reported
from priorfit.regression.fit_summary import INTERCEPT, Fact, FitSummary
from priorfit.regression.model import LinearFit, Model, Posterior, UncertainFit
from priorfit.regression.row_summary import RowSummary, add_summaries
from priorfit.tables.cluster import open_anywhere
from priorfit.tables.coding import Coder
from priorfit.tables.forking import survives_fork
from priorfit.tables.formula import categorical
from priorfit.tables.layout import Layout
from priorfit.tables.passes import tally_table
from priorfit.tables.source import ReadOptions, Table, open_table
from priorfit.tables.tally import Tally
from priorfit.workflow.dask_predictions import predict_lazily
from priorfit.workflow.estimation import believed_columns, cannot_update, estimate
from priorfit.workflow.predicting import Predictor, like
from priorfit.workflow.reporting import ReportMap
from priorfit.workflow.wording import left_out_facts, table_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class FittedRows(NamedTuple):
    """Some of the rows used, on the scale of the formula's response."""

    observed: FloatArray
    predicted: FloatArray


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What ``priorfit.fit`` and ``priorfit.load`` return. It never changes: ``update`` is new.

    Besides its methods it has ``coef``, ``rows``, ``rows_left_out``, ``formula`` and ``model``,
    and where the model gives them ``posterior``, ``noise_sd``, ``alpha`` and ``log_evidence``.
    """

    formula: str
    prior: Model  # the model and its options
    layout: Layout
    tally: Tally
    estimate: LinearFit  # in the layout's columns
    notes: Sequence[str]  # on how the table was read

    @property
    def model(self) -> str:
        """The model's name, such as ``"ridge"``."""
        return self.prior.name

    @property
    def rows(self) -> int:
        """How many rows were used."""
        return self.tally.n_rows

    @property
    def rows_left_out(self) -> int:
        """How many rows lacked the response or a numeric predictor."""
        return self.tally.n_left_out

    @cached_property
    def _report_map(self) -> ReportMap:
        return ReportMap(self.layout, self.prior.fit_intercept)

    @cached_property
    def reported(self) -> Reported:
        """The table's coefficients, which differ from the fitted ones in bases and interactions."""
        return self._report_map.apply(self.estimate)

    @cached_property
    def row_summary(self) -> RowSummary | None:
        """The summary of all the rows in the model's columns, where the fit keeps one."""
        summaries = self.layout.summaries(self.tally)
        return add_summaries(summaries) if summaries else None

    @property
    def coef(self) -> Mapping[str, float]:
        """Each term's estimate in the table's units, with ``"Intercept"`` first."""
        reported = self.reported
        pairs = zip([INTERCEPT, *reported.names], reported.estimates.tolist(), strict=True)
        return dict(list(pairs)[0 if self.prior.fit_intercept else 1 :])

    @property
    def posterior(self) -> Posterior:
        """The coefficients' posterior: ``marginal(term)``, ``contrast({term: weight})``,
        and, without the intercept, ``mean()``, ``cov()`` and ``sample(size)``.
        """
        if isinstance(self.estimate, UncertainFit) and self._report_map.is_identity:
            return self.estimate.posterior
        return self.reported.posterior

    @property
    def noise_sd(self) -> float | None:
        """The noise's standard deviation. The lasso has none."""
        return getattr(self.estimate, "noise_sd", None)

    @property
    def alpha(self) -> float | None:
        """The strength of the penalty, for ridge and the lasso."""
        return getattr(self.estimate, "alpha", None)

    @property
    def log_evidence(self) -> float | None:
        """Ridge's log evidence, given ``alpha``. To compare fits, use ``compare_models``."""
        return getattr(self.estimate, "log_evidence", None)

    @property
    def has_intervals(self) -> bool:
        """False for the lasso, and for least squares that passes through every row."""
        return self.noise_sd is not None and not math.isnan(self.noise_sd)

    def summary(self, *, level: float = 0.95) -> FitSummary:
        """The coefficients, the facts of the fit and notes on the table.

        It prints well, renders in a notebook, and has ``to_dict``, ``to_pandas`` and ``to_polars``.
        """
        own = self.reported.summary(check_level(level))
        facts = [Fact("formula", self.formula, "formula", self.formula)]
        for fact in own.facts:
            facts += [fact, *left_out_facts(self.tally)] if fact.key == "rows" else [fact]
        notes = [*table_notes(self.layout, self.tally), *self.notes, *own.notes]
        if unmapped := self._report_map.unmapped:
            notes.append(
                f"The coefficients of {list_names(unmapped)} are those of the basis as fitted, "
                "as the model has no term that could take the constant in it."
            )
        if self._update_obstacle:
            notes.append(f"This fit cannot be updated, because {self._update_obstacle}.")
        return replace(own, facts=facts, notes=notes)

    @survives_fork
    def predict(
        self,
        data: Any,
        *,
        level: float = 0.95,
        noise: bool = True,
        original_scale: bool = False,
        reading: ReadOptions | None = None,
    ) -> Any:
        """A frame of ``prediction``, ``low``, ``high`` and ``note``: a row for each of ``data``.

        It is of ``data``'s kind, or polars for paths and dicts. The bounds hold a new observation
        or, with ``noise=False``, its mean; they are null for the lasso. ``note`` tells of a new
        level, or why a row has no prediction. ``original_scale=True`` undoes a transform of the
        response, such as ``log``, which makes the prediction a median. A Dask frame stays lazy.
        """
        if is_dask(data):
            predict = partial(
                self.predict,
                level=level,
                noise=noise,
                original_scale=original_scale,
                reading=reading,
            )
            return predict_lazily(predict, data)
        frames = Predictor(self, level, noise, original_scale).frames(open_table(data, reading))
        return like(data, pl.concat(frames, rechunk=True))

    @property
    def _update_obstacle(self) -> str | None:
        return self.prior.needs_rows(self.rows, len(self.tally.keys))

    @survives_fork
    def update(
        self, data: Any, *, reading: ReadOptions | None = None, scheduler: Any = None
    ) -> "Fit":
        """The fit on the earlier rows and these, without reading the earlier ones again.

        It equals one fit on them all with this fit's columns and bases. New levels get terms, and
        scales and ``alpha`` are chosen afresh.
        """
        if self._update_obstacle:
            raise cannot_update(self._update_obstacle)
        table, design = open_anywhere(data, reading, scheduler), self.layout.design
        self._check_blank_columns(table)
        tally = tally_table(table, design, self.prior, self.tally)
        layout, tally, result = estimate(design.with_units_of(table), self.prior, tally, None)
        self._check_beliefs_carry_over(layout)
        notes = list(dict.fromkeys([*self.notes, *table.notes]))
        return Fit(self.formula, self.prior, layout, tally, result, notes)

    def _check_blank_columns(self, table: Table) -> None:
        """A column with no value was taken for text, which would make a level of every number."""
        design = self.layout.design
        valued = {
            factor
            for key in self.tally.keys
            for factor, level in zip(categorical(design.terms[key.term]), key.cell, strict=True)
            if level is not None
        }
        texts = (factor for factor in design.factors if design.kind_of(factor) == "text")
        blank = [each.label for each in texts if each not in valued and each.label in design.kinds]
        for name, kind in table.kinds(blank).items():
            if kind != "text":
                raise cannot_update(f"{name!r} was empty in it, and now holds a {kind}")

    def _check_beliefs_carry_over(self, layout: Layout) -> None:
        believed = believed_columns(getattr(self.prior, "priors", None), self.layout)
        terms = {self.layout.keys[column].term for column in believed}
        for key in self.layout.references:
            if key.term in terms and key in layout.positions:
                name = layout.namer.name(key)
                raise cannot_update(f"its prior is measured from {name}, which is no longer first")

    @survives_fork
    def fitted_rows(self) -> FittedRows | None:
        """Observed and predicted values of up to about 5,000 evenly spread rows of the fit.

        A saved file holds no rows, so a loaded fit gives None.
        """
        if self.tally.sample is None:
            return None
        rows, design = self.tally.sample.rows, self.layout.design
        predicted = Predictor(self).frame(rows)["prediction"].to_numpy()
        return FittedRows(np.array(Coder(design, rows).values(design.response)), predicted)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the one file that ``priorfit.load`` opens. A failure leaves any old file whole."""
        from priorfit.workflow.saving import save

        if not isinstance(getattr(self.prior, "cv", 0), int | np.integer):
            raise InputError("A fit whose cv is a splitter cannot be saved. Fit with its alpha.")
        save(replace(self, tally=replace(self.tally, sample=None)), path)

    def plot(self, kind: str = "coefficients", ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw one picture of the fit, and return its axes.

        ``kind`` is ``"coefficients"`` (with ``level=``), ``"prior"`` (against the posterior, with
        ``term=``), ``"path"``, ``"strength"`` (the evidence or the held-out error against alpha),
        ``"predictions"`` or ``"residuals"``.
        """
        from priorfit.report.fits import plot_fit

        return plot_fit(self, kind, ax, **options)

    def report(self, path: str | os.PathLike[str], *, level: float = 0.95) -> None:
        """Write one self-contained HTML page with the summary and its plots."""
        from priorfit.report.page import write_report

        write_report(self, path, check_level(level))

    def __repr__(self) -> str:
        terms = len(self.layout.keys)
        return f"<Fit of {self.formula!r} by {self.model}: {self.rows:,} rows, {terms:,} terms>"
