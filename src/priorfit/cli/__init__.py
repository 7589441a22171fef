"""The ``priorfit`` command. Each command's module parses, calls the library and prints."""

import io
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from priorfit._base.errors import InputError
from priorfit._base.progress import note, show_progress
from priorfit._base.text import printable

# Each is the function of that name in the module of that name.
COMMANDS = ("fit", "predict", "update", "curve", "ab", "rates", "denoise", "deblur", "inpaint")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"priorfit {version('priorfit')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Exact, fast Bayesian inference for rates, regressions, curves and images."""


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again on exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _fail(message: str) -> NoReturn:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit: with 0, with 2 on bad input, or with 130 on Ctrl-C."""
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error already does
    try:
        # Importing only the command asked for keeps the start quick.
        for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
            app.command(name)(getattr(import_module(f"priorfit.cli.{name}"), name))
        with show_progress(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                app(arguments, prog_name="priorfit")
            finally:
                _flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        sys.exit(1)  # the reader, such as `head`, has what it wanted
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.")
    except MemoryError as error:
        _fail(f"There is not enough memory for this job. {error}")
