"""``priorfit fit``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from priorfit._base.errors import InputError
from priorfit._base.progress import note
from priorfit.cli.output import Json, Level, print_json, protect_inputs
from priorfit.cli.parsing import Argument, Option
from priorfit.cli.reading import reads_tables
from priorfit.tables.files.options import ReadOptions

if TYPE_CHECKING:
    from priorfit.workflow import Fit


Data = Annotated[
    list[str],
    Argument("DATA...", "CSV, Parquet or xlsx files; '-' is standard input."),
]
Report = Annotated[Path | None, Option("PAGE", "Write an HTML page with plots.")]
Scheduler = Annotated[
    str | None, Option("ADDRESS", "A running Dask cluster, whose workers then read the files.")
]


@reads_tables
def fit(
    data: Data,
    formula: Annotated[
        str,
        Argument("FORMULA", "A column to explain by all others, or 'log(y) ~ x + group'."),
    ],
    model: Annotated[
        str,
        Option("NAME", "ridge, least-squares, lasso, bayesian-lasso, horseshoe."),
    ] = "ridge",
    alpha: Annotated[
        str | None,
        Option("A", "The penalty: a number; evidence or loo (ridge); cv or cv-1se (lasso)."),
    ] = None,
    prior: Annotated[
        list[str] | None,
        Option("TERM=MEAN,SD", "A belief about a coefficient, in its own units. Repeatable."),
    ] = None,
    missing: Annotated[
        str, Option("HOW", "Rows that lack a numeric predictor: drop or indicator.")
    ] = "drop",
    save: Annotated[Path | None, Option("MODEL", "Save the model, to predict or update.")] = None,
    report: Report = None,
    as_json: Json = False,
    level: Level = 0.95,
    sample_weight: Annotated[
        str | None, Option("COLUMN", "How many observations each row stands for.")
    ] = None,
    row_sd: Annotated[str | None, Option("COLUMN", "Each row's relative noise.")] = None,
    noise_sd: Annotated[float | None, Option("SD", "The noise, where it is known.")] = None,
    penalty_factor: Annotated[
        list[str] | None, Option("TERM=F", "Multiply a term's penalty; 0 frees it. Repeatable.")
    ] = None,
    standardize: Annotated[
        bool | None, Option(help="Whether the prior ignores the columns' units. It does.")
    ] = None,
    l1_ratio: Annotated[float | None, Option("R", "Lasso: below 1, the elastic net.")] = None,
    cv: Annotated[int | None, Option("FOLDS", "Lasso: the number of folds.")] = None,
    draws: Annotated[int | None, Option("N", "Samplers: draws from each chain.")] = None,
    expected_nonzero: Annotated[
        float | None, Option("K", "Horseshoe: how many terms are likely to matter.")
    ] = None,
    random_state: Annotated[int | None, Option("SEED", "Seeds the folds or the chains.")] = None,
    scheduler: Scheduler = None,
    *,
    reading: ReadOptions,
) -> None:
    """Fit a regression to a table, and print each coefficient with its interval.

    \b
    priorfit fit houses.csv price
    priorfit fit houses.csv 'log(price) ~ log(area) + district' --save houses.priorfit
    """
    from priorfit import workflow
    from priorfit._base.checks import check_level
    from priorfit.tables.cluster import open_anywhere

    check_level(level)
    try:
        table = open_anywhere(data, reading, scheduler)
    except InputError as error:
        if "~" in formula or (len(data) == 1 and "~" not in data[0]) or scheduler:
            raise
        raise InputError(f"{error} Give the files first, then the formula in quotes.") from None
    protect_inputs([save, report], table.paths)
    options = {
        "alpha": _number_or_word(alpha),
        "priors": _priors(prior) if prior else None,
        "penalty_factor": _penalty_factors(penalty_factor) if penalty_factor else None,
        "noise_sd": noise_sd,
        "standardize": standardize,
        "l1_ratio": l1_ratio,
        "cv": cv,
        "draws": draws,
        "expected_nonzero": expected_nonzero,
        "random_state": random_state,
        "sample_weight": sample_weight,
        "row_sd": row_sd,
    }
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    fitted = workflow.fit(formula, table, model=model, missing=missing, **given)
    deliver(fitted, save=save, report=report, as_json=as_json, level=level)


def deliver(
    fitted: "Fit", *, save: Path | None, report: Path | None, as_json: bool, level: float
) -> None:
    """Write the files first, so that a closed pipe cannot lose them, and then print."""
    summary = fitted.summary(level=level)
    if save:
        fitted.save(save)
    if report:
        fitted.report(report, level=level)
    if as_json:
        print_json(summary.to_dict())
    else:
        print(summary, flush=True)
    for what, path in (("model", save), ("report", report)):
        if path:
            note(f"Wrote the {what} to {path}.")


def _number_or_word(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _by_term(texts: list[str], flag: str, example: str) -> dict[str, list[float]]:
    """The numbers after each ``TERM=``. A term may hold ``=`` itself, as ``I(x==1)`` does."""
    found = {}
    for text in texts:
        term, _, listed = text.rpartition("=")
        numbers = [_number_or_word(item) for item in listed.split(",")]
        kept = [number for number in numbers if isinstance(number, float)]
        if not (term := term.strip()) or not len(kept) == len(numbers) == example.count(",") + 1:
            raise InputError(f"{flag} is {text!r}, but must be written as in {example!r}.")
        if term in found:
            raise InputError(f"{flag} names {term!r} twice. Keep one.")
        found[term] = kept
    return found


def _priors(texts: list[str]) -> dict[str, Any]:
    from priorfit.conjugate import Normal

    priors = {}
    for term, (mean, sd) in _by_term(texts, "--prior", "area=80,10").items():
        try:
            priors[term] = Normal(mean, sd)
        except InputError as error:
            raise InputError(f"In the --prior for {term!r}, {error}") from None
    return priors


def _penalty_factors(texts: list[str]) -> dict[str, float]:
    return {term: own[0] for term, own in _by_term(texts, "--penalty-factor", "area=0").items()}
