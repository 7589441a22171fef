"""``priorfit curve``: one column against another."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from priorfit._base.checks import check_choice, check_level
from priorfit._base.errors import InputError
from priorfit._base.progress import note
from priorfit._base.text import list_names
from priorfit.cli.output import Json, Level, Plot, print_json, protect_inputs
from priorfit.cli.parsing import Argument, Option
from priorfit.cli.reading import reads_tables
from priorfit.tables.files.options import ReadOptions

if TYPE_CHECKING:
    from priorfit.curves import Basis
    from priorfit.tables.source import Table

BASIS_HELP = (
    "poly, spline, gaussian or fourier:PERIOD to choose within a family; poly:3, spline:12, "
    "gaussian:9 or fourier:3,24 to fix the size. By default the evidence chooses."
)


@reads_tables
def curve(
    data: Annotated[str, Argument("DATA", "A table, or - for standard input.")],
    x: Annotated[str, Argument("X", "The column of numbers or dates.")],
    y: Annotated[str, Argument("Y", "The column of readings.")],
    basis: Annotated[str | None, Option("SPEC", BASIS_HELP)] = None,
    model: Annotated[
        str,
        Option("NAME", "ridge, least-squares, lasso, bayesian-lasso, horseshoe."),
    ] = "ridge",
    sd: Annotated[str | None, Option("COLUMN", "Each reading's known standard deviation.")] = None,
    at: Annotated[list[str] | None, Option("X", "Give the curve here. Repeatable.")] = None,
    invert: Annotated[list[float] | None, Option("Y", "Turn a reading into X. Repeatable.")] = None,
    level: Level = 0.95,
    plot: Plot = None,
    save: Annotated[Path | None, Option("MODEL", "Save the curve, for priorfit predict.")] = None,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Fit a curve to Y against X, with bands, and turn readings back into X."""
    from priorfit.curves import fit_curve
    from priorfit.curves.readout import Readout
    from priorfit.tables.source import open_table

    level, family = check_level(level), None if basis is None else _parse_basis(basis, x)
    table = open_table(data, reading)
    protect_inputs([plot, save], table.paths)
    columns, left_out = _read_points(table, x, y, sd)
    errors: dict[str, Any] = {} if sd is None else {"row_sd": columns[sd], "noise_sd": 1.0}
    fitted = fit_curve(columns[x], columns[y], basis=family, model=model, **errors)
    fitted = replace(fitted, x_name=x, y_name=y, x_unit=table.units.written().get(x, ""))
    readout = Readout.of(fitted, _parse_places(at or [], fitted.x_kind), invert or [], level)
    if plot:
        from priorfit.report.curves import curve_figure
        from priorfit.report.figures import save_figure

        save_figure(curve_figure(fitted, level), plot)
    if save:
        fitted.save(save)
    if as_json:
        print_json(readout.to_dict() | {"rows_left_out": left_out})
    else:
        print(readout)


def _parse_basis(text: str, variable: str) -> "Basis":
    """``poly:3``, or the formula's ``poly(x, 3)``."""
    from priorfit.curves import Fourier, GaussianBasis, Polynomial, Spline

    families: dict[str, Any] = {
        "poly": Polynomial,
        "spline": Spline,
        "gaussian": GaussianBasis,
        "fourier": Fourier,
    }
    name, *words = [word.strip() for word in re.split("[:,(]", text.strip().removesuffix(")"))]
    name = "poly" if name.lower() == "polynomial" else name.lower()
    family = families[check_choice(name, "--basis", families)]
    words = words[1:] if words[:1] in (["x"], [variable]) else words
    try:
        numbers = [int(word) if word.isdecimal() else float(word) for word in words]
        if family is Fourier and len(numbers) in (1, 2):
            return Fourier(*[None, *numbers][-2:])  # type: ignore[arg-type]
        if family is not Fourier and len(numbers) <= 1:
            return family(*numbers)
    except InputError:
        raise
    except ValueError:
        pass
    raise InputError(f"--basis is {text!r}, but must be like these: {BASIS_HELP}")


def _read_points(table: "Table", x: str, y: str, sd: str | None) -> tuple[dict[str, Any], int]:
    """The columns as arrays, and how many rows were left out for a missing value."""
    names = list(dict.fromkeys([x, y] if sd is None else [x, y, sd]))
    is_dated = table.kinds([x])[x] in ("date", "datetime") and x not in (y, sd)
    frame = table.read(names, numbers=names[is_dated:])
    for sentence in table.notes:
        note(sentence)
    for name in names[is_dated:]:
        wrong = frame[name].is_infinite() | ((frame[name] <= 0) & (name == sd))
        if wrong.any():
            row, expected = wrong.arg_true()[0], "positive and finite" if name == sd else "finite"
            raise InputError(
                f"{table.place(row)}: {name!r} is {frame[name][row]:g}, but must be {expected}."
            )
    complete = frame.drop_nulls()
    if complete.is_empty():
        raise InputError(f"{table.name} has no row with a value for each of {list_names(names)}.")
    left_out = len(frame) - len(complete)
    if left_out:
        note(f"Left out {left_out:,} of {len(frame):,} rows, which lack a value.")
    return {name: complete[name].to_numpy() for name in names}, left_out


def _parse_places(texts: list[str], kind: str) -> list[Any]:
    parse: Any = datetime.fromisoformat if kind == "date" else float
    try:
        return [parse(text) for text in texts]
    except ValueError as error:
        example = "a date such as 2024-03-31" if kind == "date" else "a number such as 1.5"
        raise InputError(f"--at must be {example}: {error}.") from None
