"""The ``priorfit`` command. Each command's module parses, calls the library and prints."""

import atexit
import gc
import io
import os
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click
import lazy_loader

import priorfit
from priorfit._base.errors import InputError
from priorfit._base.progress import note, show_progress
from priorfit._base.text import printable
from priorfit.cli.parsing import as_command

# Each is the function of that name in the module of that name.
COMMANDS = ("fit", "predict", "update", "curve", "ab", "rates", "denoise", "deblur", "inpaint")
HELP = ["-h", "--help"]


def _group(arguments: list[str]) -> click.Group:
    """The commands, or only the one asked for, so that the others are not imported."""
    group = click.Group(help=priorfit.__doc__, context_settings={"help_option_names": HELP})
    click.version_option(package_name="priorfit", message="priorfit %(version)s")(group)
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        group.add_command(as_command(getattr(import_module(f"priorfit.cli.{name}"), name)))
    return group


def _trim_process() -> None:
    """Skip the parts of starting and ending a process that a command has no use for."""
    # Tracing every imported object for cycles takes a tenth of a short command's time.
    gc.set_threshold(700, 100, 100)
    atexit.register(gc.freeze)
    import numpy as np

    # SciPy asks for every name in NumPy, which would load a Fortran parser and test tools.
    for name in ("f2py", "testing"):
        setattr(np, name, lazy_loader.load(f"numpy.{name}", suppress_warning=True))


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # A stream that the shell closed is None, and print would send notes among the results.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error already does


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again on exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _fail(message: str) -> NoReturn:
    with suppress(OSError):  # standard error may be what failed
        print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit: with 0, with 2 on bad input, or with 130 on Ctrl-C."""
    _prepare_streams()
    try:
        if arguments is None:
            arguments = sys.argv[1:]
            _trim_process()
        group = _group(arguments)
        with show_progress(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                with group.make_context("priorfit", list(arguments)) as context:
                    group.invoke(context)
            finally:
                _flush()
        sys.exit(0)
    except click.exceptions.Exit as stop:
        sys.exit(stop.exit_code)
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        sys.exit(1)  # the reader, such as `head`, has what it wanted
    except InputError as error:
        _fail(str(error))
    except UnicodeEncodeError as error:  # from a terminal that is set to another encoding
        _fail(f"A word of the command is not UTF-8 text: {error}.")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.")
    except MemoryError as error:
        _fail(f"There is not enough memory for this job. {error}")
