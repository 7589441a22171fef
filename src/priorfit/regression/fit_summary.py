"""A fit as people read it: a table of terms, a few facts and any notes."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from priorfit._base.text import format_number, format_table, printable
from priorfit._base.types import FloatArray

INTERCEPT = "Intercept"
MOST_PRINTED_TERMS = 500


class Fact(NamedTuple):
    """One figure about a fit: ``key`` and ``value`` for programs, the rest for people."""

    key: str
    value: Any
    label: str = ""  # a fact without a label is not printed
    text: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class FitSummary:
    """Prints as text, renders in a notebook, and converts to a dict or a data frame."""

    model: str
    title: str
    terms: Sequence[str]
    # By column: "estimate", then any of the keys of `headings`. NaN is an empty cell.
    table: Mapping[str, FloatArray]
    level: float
    facts: Sequence[Fact] = ()
    notes: Sequence[str] = ()
    headings: Mapping[str, str] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Plain values. Each term has at least ``term``, ``estimate``, ``low`` and ``high``."""
        columns = self._columns()
        cells = zip(*columns.values(), strict=True)
        return {
            "model": self.model,
            **{fact.key: fact.value for fact in self.facts},
            "level": self.level,
            "coefficients": [dict(zip(columns, row, strict=True)) for row in cells],
            "notes": list(self.notes),
        }

    def to_pandas(self) -> Any:
        """The table of terms as a pandas frame."""
        import pandas

        frame = pandas.DataFrame(self._columns())
        return frame.astype(dict.fromkeys(frame.columns[1:], float))

    def to_polars(self) -> Any:
        """The table of terms as a polars frame."""
        import polars

        return polars.DataFrame(self._columns()).cast({polars.Null: polars.Float64})

    def _columns(self) -> dict[str, list[Any]]:
        absent = np.full(len(self.terms), np.nan)
        table = {"estimate": absent, "low": absent, "high": absent, **self.table}
        columns: dict[str, list[Any]] = {"term": list(self.terms)}
        for key, values in table.items():
            columns[key] = [None if math.isnan(value) else value for value in values.tolist()]
        return columns

    def cells(self) -> tuple[list[str], list[list[str]], list[str]]:
        """The header, the formatted rows and the notes that every rendering shows."""
        percent = f"{100 * self.level:.10g}%"
        headings = {
            "low": f"{percent} low",
            "high": f"{percent} high",
            "se": "std. error",
            "prob_positive": "P(> 0)",
            **self.headings,
        }
        shown, notes = np.arange(len(self.terms)), list(self.notes)
        if len(shown) > MOST_PRINTED_TERMS:
            shown = np.sort(np.argsort(-self._prominence(), kind="stable")[:MOST_PRINTED_TERMS])
            notes.append(
                f"These are the {len(shown)} of {len(self.terms):,} terms that stand furthest "
                "from zero. to_dict() and --json give them all."
            )
        rows = [
            [self.terms[row], *(self._format(key, row) for key in self.table)]
            for row in shown.tolist()
        ]
        return ["term", *(headings.get(key, key) for key in self.table)], rows, notes

    def _prominence(self) -> FloatArray:
        width = self.table.get("high", 1.0) - self.table.get("low", 0.0)
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.abs(self.table["estimate"]) / width)

    def _format(self, key: str, row: int) -> str:
        value = float(self.table[key][row])
        if key.startswith("prob_") and not math.isnan(value):
            return ">0.999" if value > 0.999 else "<0.001" if value < 0.001 else f"{value:.3f}"
        digits = 4
        if key in ("estimate", "low", "high") and "low" in self.table:
            # A narrow interval gets the digits that tell its ends apart.
            width = float(self.table["high"][row] - self.table["low"][row])
            if 0 < width < abs(value) < math.inf:
                digits = min(15, max(digits, 2 + math.ceil(math.log10(abs(value) / width))))
        return format_number(value, digits)

    def __repr__(self) -> str:
        header, rows, notes = self.cells()
        facts = [fact for fact in self.facts if fact.label]
        width = max((len(fact.label) for fact in facts), default=0)
        paragraphs = [
            printable(self.title),
            format_table(header, rows),
            "\n".join(printable(f"{fact.label:<{width}}  {fact.text}") for fact in facts),
            "\n".join(
                textwrap.fill(printable(note), 96, initial_indent="- ", subsequent_indent="  ")
                for note in notes
            ),
        ]
        return "\n\n".join(filter(None, paragraphs))

    def _repr_html_(self) -> str:
        def tags(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        header, rows, notes = self.cells()
        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in rows)
        facts = [f"{fact.label}: {fact.text}" for fact in self.facts if fact.label]
        # The classes keep a notebook from reading "$" in a name as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{tags("strong", [self.title])}'
            f"<table><thead><tr>{tags('th', header)}</tr></thead><tbody>{body}</tbody></table>"
            f"<ul>{tags('li', [*facts, *notes])}</ul></div>"
        )


def rows_fact(n_rows: int, count: float) -> Fact:
    weighted = "" if count == n_rows else f", standing for {count:,.6g} observations"
    return Fact("rows", n_rows, "rows", f"{n_rows:,}{weighted}")
