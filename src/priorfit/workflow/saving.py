"""Saving a fit or a curve, and loading one with every check."""

import json
import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from priorfit._base.errors import InputError
from priorfit.regression.model import UncertainFit
from priorfit.regression.row_summary import RowSummary
from priorfit.tables.coding import Key
from priorfit.tables.design import Design
from priorfit.tables.formula import categorical, numeric
from priorfit.workflow.container import ArrayStore, read_container, write_container
from priorfit.workflow.fitted import Fit
from priorfit.workflow.records import decode, encode

if TYPE_CHECKING:
    from priorfit.curves import Curve


def save(model: "Fit | Curve", path: str | os.PathLike[str]) -> None:
    arrays = ArrayStore()
    write_container(path, encode(model, arrays), arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The ``Fit`` or ``Curve`` that was saved at ``path``. It predicts exactly as it did.

    The file holds data and never code, so loading one from elsewhere runs nothing. A file that is
    cut short, changed, foreign or from a newer priorfit is refused with the reason.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path is a {type(path).__name__}, but must name a saved model's file.")
    text, arrays = read_container(path)
    try:
        with np.errstate(all="ignore"):
            model = decode(json.loads(text), arrays)
            (_try_fit if isinstance(model, Fit) else _try_curve)(model)
    except Exception as error:
        # The checksum held, so another program wrote this, and the fault can be anything.
        raise InputError(f"{path} is not a valid priorfit model: {str(error)[:200]}") from error
    return model


def _try_fit(fit: Fit) -> None:
    """Check that the parts agree, then use each, so that a fault shows now and not in later use."""
    layout, tally, design = fit.layout, fit.tally, fit.layout.design
    _require(
        design.row_width > 0 and fit.estimate.coef.shape == (len(layout.keys),), "coefficients"
    )
    _require({*design.predictors, *design.essential} <= set(design.kinds), "columns")
    met = {key for key in tally.keys if not key.is_gap}
    _require(fit.rows > 0 and met == {*layout.keys, *layout.references}, "levels")
    _require(all(_names_a_column(key, design) for key in tally.keys), "levels")
    _require(all(term in design.measured for term, _ in [*tally.moments, *layout.means]), "means")
    if not fit.prior.needs_rows(fit.rows, len(tally.keys)):
        n_folds = fit.prior.folds.count if fit.prior.folds else 1
        _require(len(tally.summaries or ()) == n_folds, "summaries")
        _require(
            all(_is_whole(each, len(tally.keys)) for each in tally.summaries or ()), "summaries"
        )
    layout.transfer(tally.keys)
    fit.summary()
    if isinstance(fit.estimate, UncertainFit) and fit.has_intervals:
        fit.estimate.predict_interval(np.zeros((1, len(layout.keys))))


def _names_a_column(key: Key, design: Design) -> bool:
    term = design.terms[key.term]
    types = [str if design.kind_of(factor) == "text" else float for factor in categorical(term)]
    sizes = [factor.size for factor in numeric(term)]
    return (
        key.term >= 0
        and -math.prod(size + 1 for size in sizes) < key.part < math.prod(sizes)
        and all(isinstance(level, kind | None) for level, kind in zip(key.cell, types, strict=True))
    )


def _is_whole(summary: RowSummary, n_columns: int) -> bool:
    shapes = {summary.origin.shape, summary.offset.shape, summary.factor.shape[1:]}
    totals = summary.n_rows, summary.count, summary.weight
    return (
        (shapes, summary.n_targets) == ({(n_columns + 1,)}, 1)
        and math.isfinite(summary.mean.sum() + summary.factor.sum() + sum(totals))
        and (min(totals) > 0 or not any(totals))
    )


def _try_curve(curve: Any) -> None:
    from priorfit.curves import Curve

    if not isinstance(curve, Curve):
        raise ValueError("it holds neither a fit nor a curve")
    curve.chosen.predict(curve.sample.x[:1])
    curve.summary()
    _require(curve.sample.x.shape == curve.sample.y.shape, "points")
    if curve.has_bands:
        curve.band(curve.sample.x[:1], 0.95, None)


def _require(agrees: bool, what: str) -> None:
    if not agrees:
        raise ValueError(f"its {what} do not agree with the rest of it")
