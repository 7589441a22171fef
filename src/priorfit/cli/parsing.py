"""A command from a function, whose annotations say what each parameter is on the command line.

Typer does the same, but its imports take longer than most of our commands' work.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click


@dataclass(frozen=True)
class Argument:
    """Marks a parameter that is given by position."""

    metavar: str
    help: str


@dataclass(frozen=True)
class Option:
    """Marks a flag. By default it has its parameter's name, and a ``--no-`` twin if a bool."""

    metavar: str | None = None
    help: str = ""
    flag: str | None = None


def _as_parameter(parameter: inspect.Parameter) -> click.Parameter:
    kind, mark = get_args(parameter.annotation)
    if isinstance(kind, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if is_list := get_origin(kind) is list:
        (kind,) = get_args(kind)
    shared: dict[str, Any] = {"type": kind, "metavar": mark.metavar, "help": mark.help}
    if kind is Path:
        shared["type"] = click.Path(path_type=Path, readable=False)
    elif issubclass(kind, Enum):
        shared["type"] = click.Choice(kind, case_sensitive=False)
    if is_list:
        shared["callback"] = lambda _context, _parameter, values: list(values) or None
    if parameter.default is parameter.empty:
        shared["required"] = True
    elif not is_list:
        shared["default"] = parameter.default
    if isinstance(mark, Argument):
        return click.Argument([parameter.name], nargs=-1 if is_list else 1, **shared)
    word = parameter.name.replace("_", "-")
    flag = mark.flag or f"--{word}" + f"/--no-{word}" * (kind is bool)
    if kind is bool:
        return click.Option([flag, parameter.name], is_flag=True, **shared)
    # Every use of a flag is collected, as Click would keep the last one in silence.
    if (default := shared.pop("default", None)) is not None:
        shared["default"] = [default]
    shared["callback"] = partial(_checked, is_list=is_list)
    return click.Option([flag, parameter.name], multiple=True, show_default=True, **shared)


def _checked(
    context: click.Context, option: click.Parameter, values: Sequence[Any], *, is_list: bool
) -> Any:
    flag, flags = option.opts[0], {each for other in context.command.params for each in other.opts}
    for value in values:
        if str(value).startswith("--") and str(value) in flags:
            raise click.UsageError(f"{flag} needs a value, but is followed by {value}.", context)
        if value == Path("-"):
            raise click.UsageError(f"{flag} needs the name of a file, not '-'.", context)
    if is_list or not values:
        return list(values) or None
    if len(set(values)) > 1:
        raise click.UsageError(f"{flag} is given {len(values)} values. Keep one.", context)
    return values[0]


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.MissingParameter as error:
            # A list is filled last, so it gets the blame for lacking an argument that follows it.
            arguments = [each for each in self.params if isinstance(each, click.Argument)]
            if error.param in arguments[:-1] and error.param and error.param.nargs < 0:
                error.param_hint = " or ".join(repr(each.metavar) for each in arguments)
            raise


def as_command(function: Callable[..., None]) -> click.Command:
    parameters = list(map(_as_parameter, inspect.signature(function).parameters.values()))
    text = inspect.getdoc(function) or ""
    summary = text.partition("\n")[0]
    return _Command(
        function.__name__, callback=function, params=parameters, help=text, short_help=summary
    )
