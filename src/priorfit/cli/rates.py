"""``priorfit rates``: shrink the rates of many groups."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from priorfit._base.checks import check_level
from priorfit._base.errors import InputError
from priorfit._base.progress import note
from priorfit._base.text import format_number, printable
from priorfit.cli.output import Json, Level, Plot, print_json, protect_inputs
from priorfit.cli.parsing import Argument, Option
from priorfit.cli.reading import reads_tables
from priorfit.tables.files.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from priorfit.cli.groups import Groups


@reads_tables
def rates(
    data: Annotated[list[str], Argument("DATA...", "Tables with one row for each group.")],
    successes: Annotated[str | None, Option("COLUMN", "Each group's successes.")] = None,
    trials: Annotated[str | None, Option("COLUMN", "Each group's trials.")] = None,
    events: Annotated[str | None, Option("COLUMN", "Each group's count of events.")] = None,
    exposure: Annotated[
        str | None, Option("COLUMN", "The time or amount in which they happened.")
    ] = None,
    out: Annotated[Path | None, Option("FILE", "Write the table here, as CSV.")] = None,
    level: Level = 0.95,
    plot: Plot = None,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Shrink the rates of many groups towards a prior that is learned from them all.

    Prints the table as CSV, with each group's raw rate, estimate and interval added.
    """
    from priorfit.cli.groups import Groups
    from priorfit.conjugate import Beta, Gamma
    from priorfit.tables.files.writing import write_csv
    from priorfit.tables.source import open_table

    check_level(level)
    table = open_table(data, reading)
    protect_inputs([out, plot], table.paths)
    if successes and trials and not (events or exposure):
        groups = Groups(table, Beta, successes, trials)
    elif events and exposure and not (successes or trials):
        groups = Groups(table, Gamma, events, exposure)
    else:
        raise InputError("Give either --successes and --trials, or --events and --exposure.")
    for sentence in table.notes:
        note(sentence)
    if plot:
        _plot(groups, level, plot)

    if out or not as_json:
        write_csv(groups.shrunk(level), out)
    if as_json and out:
        print_json(_summary(groups, level))
    elif as_json:
        _print_json_with_rows(_summary(groups, level), groups.shrunk(level))
    else:
        print(
            "\n".join(map(printable, _describe(groups, level))),
            file=sys.stdout if out else sys.stderr,
        )


def _summary(groups: "Groups", level: float) -> dict[str, Any]:
    prior = groups.prior
    parameters = {name: getattr(prior, name) for name in prior._axes}
    return {
        "rows": groups.rows,
        "rows_left_out": groups.rows_left_out,
        "level": level,
        "prior": {"family": type(prior).__name__, **parameters, "mean": prior.mean()},
        "pooled": groups.pooled,
    }


def _print_json_with_rows(summary: dict[str, Any], batches: Iterable["pl.DataFrame"]) -> None:
    """One object, written a batch at a time so that the rows need not fit in memory."""
    sys.stdout.write(json.dumps(summary, indent=2).removesuffix("\n}") + ',\n  "groups": [')
    for index, batch in enumerate(batches):
        lines = batch.write_ndjson().rstrip("\n").replace("\n", ",\n    ")
        sys.stdout.write(f"{',' if index else ''}\n    {lines}")
    print("\n  ]\n}")


def _describe(groups: "Groups", level: float) -> list[str]:
    prior = groups.prior
    parameters = ", ".join(f"{name}={getattr(prior, name):.5g}" for name in prior._axes)
    mean, low, high = map(format_number, (prior.mean(), *prior.interval(level)))
    lines = [f"Prior learned from {groups.rows:,} groups: {type(prior).__name__}({parameters})."]
    if not groups.pooled:
        lines.append(
            f"Their true rates average {mean}, and {level * 100:g}% lie from {low} to {high}."
        )
    else:
        lines.append(f"They differ no more than chance explains, so all are near {mean}.")
    if groups.rows_left_out:
        lines.append(
            f"Rows with a missing count, which have no estimate: {groups.rows_left_out:,}."
        )
    return lines


def _plot(groups: "Groups", level: float, path: Path) -> None:
    from priorfit.report.figures import save_figure
    from priorfit.report.shrinkage import shrinkage_figure

    names, counts, totals = groups.sample()
    posterior, columns = groups.posterior(counts, totals), groups.columns
    figure = shrinkage_figure(
        groups.prior, posterior, counts, totals, names=names, columns=columns, level=level
    )
    save_figure(figure, path)
