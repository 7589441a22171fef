"""Tables in a forked child, such as a worker of ``multiprocessing.Pool`` on Linux.

polars' threads do not survive a fork, so if the parent had started them, the child would wait on
them for ever. Such a child hands its calls to a fresh interpreter, which ends when the child does.
"""

import io
import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import polars as pl

from priorfit._base.errors import InputError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PATIENCE_SECONDS = 2.0
_START = "import sys; sys.path[:] = sys.argv[2:]; import {0} as own; own.serve(int(sys.argv[1]))"
_idle: dict[int, list["Connection"]] = {}  # by process, as a child must not use its parent's


def survives_fork(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a public function that uses polars. Its arguments and its result must pickle."""

    @wraps(function)
    def wherever_it_can(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        process, answered = _ask_polars()
        if process == os.getpid() and answered.is_set():
            return function(*arguments, **options)
        return _call_afresh(wherever_it_can, arguments, options)

    return wherever_it_can


@cache
def _ask_polars() -> tuple[int, threading.Event]:
    """Only trying shows whether a parent's own code had started polars' threads."""
    answered = threading.Event()

    def ask() -> None:
        pl.read_csv(b"a,b\n2,1\n1,2\n").sort("a", "b")  # needs each of its pools
        answered.set()

    threading.Thread(target=ask, daemon=True).start()
    answered.wait(PATIENCE_SECONDS)
    return os.getpid(), answered


def _call_afresh(*call: Any) -> Any:
    idle, request = _idle.setdefault(os.getpid(), []), _pickled((os.getcwd(), *call))  # noqa: PTH109
    try:
        helper = idle.pop()
    except IndexError:
        helper = _start_helper()
    try:
        helper.send_bytes(request)
        result, error, warned = helper.recv()
    except (EOFError, ConnectionError):
        raise ChildProcessError("The process that reads tables for this forked one died.") from None
    idle.append(helper)
    for warning in warned:
        warnings.warn(warning, stacklevel=3)
    if error:
        raise error
    return result


def _start_helper() -> "Connection":
    """Not by ``multiprocessing``, which lets no worker of a pool have children."""
    from multiprocessing import Pipe

    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-c", _START.format(__name__), str(theirs.fileno()), *sys.path]
        subprocess.Popen(command, pass_fds=[theirs.fileno()]).returncode = 0  # nobody waits for it
    return ours


def serve(handle: int) -> None:
    """Answer calls until the caller is gone."""
    from multiprocessing.connection import Connection

    with Connection(handle) as caller, suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while request := caller.recv_bytes():
            result = error = None
            with warnings.catch_warnings(record=True) as warned:
                try:
                    with _copying():
                        folder, function, arguments, options = pickle.loads(request)
                    os.chdir(folder)
                    result = function(*arguments, **options)
                except Exception as raised:
                    error = raised
            caller.send((result, error, [each.message for each in warned]))


class _ByColumn(pickle.Pickler):
    """polars would join a frame's chunks on its threads before it pickled them."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.LazyFrame):
            raise InputError("polars cannot collect a LazyFrame after a fork. Collect it before.")
        if isinstance(value, pl.DataFrame):
            return pl.DataFrame, (value.get_columns(),)
        if isinstance(value, pl.Series) and value.n_chunks() > 1:
            return pl.Series, (value.rechunk(),)
        return NotImplemented


def _pickled(value: object) -> bytes:
    with _copying():
        _ByColumn(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


@contextmanager
def _copying() -> Iterator[None]:
    try:
        yield
    except (pickle.PickleError, AttributeError, TypeError) as error:
        raise InputError(
            f"After a fork, arguments are copied to a fresh interpreter, which failed: {error}. "
            "Pass plain data, or start workers with multiprocessing.get_context('spawn')."
        ) from None
