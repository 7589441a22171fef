"""What a summary says of the table, beside what the model says of itself."""

from collections import Counter
from collections.abc import Iterator

from priorfit._base.text import list_names
from priorfit.regression.fit_summary import Fact
from priorfit.tables.arithmetic import inverse
from priorfit.tables.design import Design
from priorfit.tables.layout import Layout
from priorfit.tables.tally import Tally

MOST_CAUSES = 20
UNITS = {"date": "days since 1970-01-01", "datetime": "days since 1970-01-01", "time": "hours"}


def left_out_facts(tally: Tally) -> list[Fact]:
    share = tally.n_left_out / tally.end.read
    percent = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    text = f"{tally.n_left_out:,} of {tally.end.read:,} ({percent})"
    return [
        Fact("rows_left_out", tally.n_left_out, "rows left out" if tally.n_left_out else "", text),
        Fact("missing_by_column", dict(_causes(tally))),
    ]


def _causes(tally: Tally) -> list[tuple[str, int]]:
    return Counter(dict(sorted(tally.missing.items()))).most_common()


def describe_missing(design: Design, tally: Tally) -> str:
    causes = _causes(tally)
    listed = ", ".join(f"{name} ({count:,})" for name, count in causes[:MOST_CAUSES])
    if len(causes) > MOST_CAUSES:
        listed += f" and {len(causes) - MOST_CAUSES:,} more columns"
    sentence = f"Rows were left out for lacking {listed}."
    if set(tally.missing).isdisjoint(design.unfilled):
        return sentence
    return (
        f'{sentence} --missing indicator (missing="indicator") keeps those that lack a predictor.'
    )


def describe_scale(design: Design, *, original_scale: bool = False) -> str | None:
    """Which scale predictions are on, unless the response is a plain column."""
    response = design.response
    if response.kind == "column":
        return None
    if original_scale:
        return f"Predictions are medians of {response.columns[0]}, on its own scale."
    sentence = f"Estimates and predictions are on the scale of {response.text}."
    if inverse(response):
        sentence += (
            f" For {response.columns[0]} itself, predict with --original-scale "
            "(original_scale=True)."
        )
    return sentence


def table_notes(layout: Layout, tally: Tally) -> Iterator[str]:
    design = layout.design
    if scale := describe_scale(design):
        yield scale
    if tally.n_left_out:
        yield describe_missing(design, tally)
    if any(design.terms[key.term][0].role == "missing" for key in layout.keys):
        yield (
            "A missing number counts as the mean of the others, and the column's [missing] term "
            "says how those rows differ."
        )
    yield from _reference_notes(layout)
    for name in dict.fromkeys([*design.response.columns, *design.numeric_predictors]):
        if unit := UNITS.get(design.kinds[name]):
            yield f"{name!r} counts {unit}."


def _reference_notes(layout: Layout) -> Iterator[str]:
    plain = [key for key in layout.references if len(layout.design.terms[key.term]) == 1]
    firsts = [layout.namer.name(key) for key in plain if layout.columns_of_term[key.term]]
    if firsts:
        yield f"Other levels are measured from {list_names(firsts, 50)}."
    terms = [layout.design.terms[key.term] for key in plain if not layout.columns_of_term[key.term]]
    if terms:
        names = list_names([term[0].label for term in terms])
        yield f"These columns have one level in the rows used, and so no term: {names}."
