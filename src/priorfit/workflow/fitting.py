"""``fit``: settle the design, tally the rows, and hand their summary to the model."""

from dataclasses import replace
from typing import Any

from priorfit._base.checks import check_choice
from priorfit._base.errors import InputError
from priorfit.regression.model import Model
from priorfit.regression.models import make_model
from priorfit.tables.cluster import open_anywhere
from priorfit.tables.forking import survives_fork
from priorfit.tables.formula import Formula
from priorfit.tables.passes import tally_table
from priorfit.tables.planning import fix_bases, plan_design
from priorfit.tables.source import ReadOptions
from priorfit.tables.tally import Tally
from priorfit.workflow.estimation import estimate
from priorfit.workflow.fitted import Fit


@survives_fork
def fit(
    formula: str,
    data: Any,
    *,
    model: str = "ridge",
    missing: str = "drop",
    sample_weight: str | None = None,
    row_sd: str | None = None,
    reading: ReadOptions | None = None,
    scheduler: Any = None,
    **options: Any,
) -> Fit:
    """Fit a linear model to a table, reading its rows once and in batches.

    ``formula`` is such as ``"log(price) ~ area + district"``; a bare ``"price"`` means
    ``"price ~ ."``. ``data`` is a pandas, polars or Arrow frame, a dict of columns, a path, a
    list of paths or a glob, and ``reading`` settles whatever is ambiguous in a file.

    ``data`` may also be a Dask frame. With ``scheduler``, the address of a Dask cluster or a
    ``distributed.Client``, the workers read the files or the frame and return only summaries.

    ``model`` is ``"least-squares"``, ``"ridge"``, ``"lasso"``, ``"bayesian-lasso"`` or
    ``"horseshoe"``, and the other keywords are that estimator's. ``priors`` and
    ``penalty_factor`` may map names to values. ``sample_weight`` and ``row_sd`` name columns.

    A missing category is a level. Rows that lack the response or a numeric predictor are left out
    and counted, but ``missing="indicator"`` keeps the latter.

    >>> table = {"y": [1, 3, 6, 8, 4], "x": [0, 1, 2, 3, 1], "kind": ["a", "a", "b", "b", "b"]}
    >>> fitted = fit("y ~ x + kind", table, model="least-squares")
    >>> {term: round(value, 6) for term, value in fitted.coef.items()}
    {'Intercept': 1.0, 'x': 2.0, 'kind[b]': 1.0}
    """
    check_choice(missing, "missing", ("drop", "indicator"))
    for name, column in (("sample_weight", sample_weight), ("row_sd", row_sd)):
        if not isinstance(column, str | None):
            raise InputError(f"{name} must be the name of a column. Put its values in the table.")
    if not isinstance(formula, str):
        raise InputError(
            f"The formula is a {type(formula).__name__}, but must be text such as 'price ~ area'. "
            "It comes first, and the data second."
        )
    chosen = make_model(model, **options)
    table = open_anywhere(data, reading, scheduler)
    parsed = Formula.read(formula, table.columns)
    design, has_intercept, notes = plan_design(
        parsed, table, sample_weight=sample_weight, row_sd=row_sd
    )
    chosen = chosen if has_intercept else _without_intercept(chosen, options)
    design = fix_bases(
        design.with_flags() if missing == "indicator" else design,
        table,
        fit_intercept=chosen.fit_intercept,
        standardize=getattr(chosen, "standardize", True),
    )
    tally = tally_table(table, design, chosen, Tally())
    layout, tally, result = estimate(design.with_units_of(table), chosen, tally, table)
    text = f"{parsed.response.label} ~ {parsed.predictors.text}"
    return Fit(text, chosen, layout, tally, result, [*table.notes, *notes])


def _without_intercept(model: Model, options: dict[str, Any]) -> Model:
    if options.get("fit_intercept"):
        raise InputError("The formula removes the intercept, but fit_intercept is True.")
    return replace(model, fit_intercept=False)
