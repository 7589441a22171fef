"""From a tally to an estimate: the step that a first fit and an update share."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from priorfit._base.checks import check_number, suggest
from priorfit._base.cluster import needs_one_process
from priorfit._base.errors import InputError
from priorfit._base.text import list_names
from priorfit._base.types import FloatArray
from priorfit.regression.fit_summary import INTERCEPT
from priorfit.regression.model import LinearFit, Model
from priorfit.tables.design import Design
from priorfit.tables.formula import label
from priorfit.tables.layout import Layout
from priorfit.tables.passes import collect_rows
from priorfit.tables.source import Table
from priorfit.tables.split import SplitTable
from priorfit.tables.tally import Tally
from priorfit.workflow.reporting import ReportMap
from priorfit.workflow.wording import describe_missing


def estimate(
    design: Design, model: Model, tally: Tally, table: Table | None
) -> tuple[Layout, Tally, LinearFit]:
    """Fit the model. ``table``, if given, holds all the tallied rows, for models that need them.

    The tally comes back without its summaries if no update could use them.
    """
    if not tally.n_rows:
        raise _no_rows(design, tally, table.name if table else "the table")
    free = _free_terms(model, design)
    layout = Layout.of(design, tally, free=free, fit_intercept=model.fit_intercept)
    priors, positive = getattr(model, "priors", None), getattr(model, "positive", False)
    reporting = ReportMap(layout, model.fit_intercept)
    _check_rebased(layout.names, reporting.names, priors, positive)
    _check_level_priors(priors, layout)
    # Beliefs and signs are about coefficients as they are reported, so those must stay.
    if model.shrinks and not positive:
        believed = {layout.keys[column].term for column in believed_columns(priors, layout)}
        sparing = believed | reporting.incomplete
        layout = layout.centered(tally, sparing=sparing, fit_intercept=model.fit_intercept)
    if isinstance(getattr(model, "penalty_factor", None), Mapping):
        by_column: dict[str, Any] = {"penalty_factor": penalty_factors(model, layout)}
        model = replace(model, **by_column)

    if reason := model.needs_rows(tally.n_rows, len(tally.keys)):
        if table is None:
            raise cannot_update(reason)
        if isinstance(table, SplitTable):
            raise needs_one_process(reason)
        rows = collect_rows(design.batches(table), layout)
        return layout, replace(tally, summaries=None), model.fit_rows(rows, layout.columns)[0]
    if model.name == "least-squares" and tally.sample and len(tally.sample.rows) == tally.n_rows:
        # With the rows at hand, least squares refines its last digits.
        rows = collect_rows([tally.sample.rows], layout)
        return layout, tally, model.fit_rows(rows, layout.columns)[0]
    return layout, tally, model.fit_summaries(layout.summaries(tally), layout.columns)[0]


def cannot_update(reason: str) -> InputError:
    return InputError(
        f"This fit cannot be updated exactly, because {reason}. Fit all the rows afresh."
    )


def _no_rows(design: Design, tally: Tally, table_name: str) -> InputError:
    if not tally.n_left_out:
        return InputError(f"There are no rows in {table_name}.")
    return InputError(f"No row of {table_name} is complete. {describe_missing(design, tally)}")


def _free_terms(model: Model, design: Design) -> Collection[int]:
    """The terms that no prior holds: all, or those that ``penalty_factor`` frees by name."""
    if not model.shrinks:
        return range(len(design.terms))
    given = getattr(model, "penalty_factor", None)
    # With signs fixed, the choice of a reference level would change the fit.
    if not isinstance(given, Mapping) or getattr(model, "positive", False):
        return ()
    names = [str(name) for name in given]
    return {
        place
        for place, term in enumerate(design.terms)
        if np.array_equal(given.get(label(term), 1), 0)
        and not any(f"{factor.label}[" in name for factor in term for name in names)
    }


def penalty_factors(model: Model, layout: Layout) -> FloatArray:
    """One for each coefficient. A mapping names coefficients or whole terms; the rest have 1."""
    given = getattr(model, "penalty_factor", None)
    if not isinstance(given, Mapping):
        return layout.columns.penalty_factors(given)
    terms = enumerate(layout.design.terms)
    places = {name: [column] for column, name in enumerate(layout.names)}
    places |= {label(term): layout.columns_of_term[index] for index, term in terms}
    factors = np.ones(len(layout.keys))
    for name in given:
        if name not in places:
            raise InputError(f"penalty_factor names no term: {name!r}.{suggest(name, places)}")
    for name in sorted(given, key=lambda name: -len(places[name])):  # a level overrides its term
        factors[places[name]] = check_number(
            given[name], f"penalty_factor[{name!r}]", allow_zero=True
        )
    return factors


def believed_columns(priors: Any, layout: Layout) -> list[int]:
    """The columns on which ``priors=`` bears. The model refuses a prior on the intercept."""
    if not isinstance(priors, Mapping):
        return list(range(len(layout.keys))) if priors else []
    terms = {label(term): index for index, term in enumerate(layout.design.terms)}
    for name in priors:
        if name in terms and name not in layout.names:
            own = [layout.names[column] for column in layout.columns_of_term[terms[name]]]
            raise InputError(
                f"{name!r} is not one coefficient. It has {list_names(own) or 'none'}."
            )
    return [layout.columns.position(name) for name in priors if name != INTERCEPT]


def _check_rebased(fitted: list[str], reported: list[str], priors: Any, positive: bool) -> None:
    """Refuse a belief or a sign for a coefficient that is not fitted as it is reported."""
    for own, name in zip(fitted, reported, strict=True) if priors or positive else ():
        if own != name and (not isinstance(priors, Mapping) or name in priors):
            raise InputError(
                f"{'positive' if positive else 'priors'} cannot bear on {name!r}, since its basis "
                "is fitted in other terms than it is reported in. Write powers as x + I(x**2)."
            )


def _check_level_priors(priors: Any, layout: Layout) -> None:
    for column in believed_columns(priors, layout):
        key, name = layout.keys[column], layout.names[column]
        if key.cell and isinstance(priors, Mapping) and not layout.is_difference(key.term):
            raise InputError(
                f"{name!r} cannot take a prior: every level has a term here, so one alone is not "
                "a difference between levels. With alpha=0, and an intercept, each is measured "
                "from the first level."
            )
