"""A command from a function, whose annotations say what each parameter is on the command line.

Typer does the same, but its imports take longer than most of our commands' work.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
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
    return click.Option([flag, parameter.name], multiple=is_list, show_default=True, **shared)


def as_command(function: Callable[..., None]) -> click.Command:
    parameters = list(map(_as_parameter, inspect.signature(function).parameters.values()))
    text = inspect.getdoc(function) or ""
    summary = text.partition("\n")[0]
    return click.Command(
        function.__name__, callback=function, params=parameters, help=text, short_help=summary
    )
