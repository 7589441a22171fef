"""Progress and notes on standard error: silent in a program, shown by the command."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from priorfit._base.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 1.0
LOG_INTERVAL_SECONDS = 10.0

_shown = threading.Event()
_one_task_at_a_time = threading.Lock()


@contextmanager
def show_progress() -> Iterator[None]:
    """Within this block, long jobs report their progress on standard error."""
    already_shown = _shown.is_set()
    _shown.set()
    try:
        yield
    finally:
        if not already_shown:
            _shown.clear()


def note(message: str) -> None:
    if _shown.is_set():
        print(printable(message), file=sys.stderr)


class _Task:
    """A bar on a terminal and an occasional line in a log, once the job has proved slow."""

    def __init__(self, label: str, total: float | None) -> None:
        self.label, self.total, self.done = printable(label), total, 0.0
        self.due = time.monotonic() + QUIET_SECONDS
        self.lock = threading.Lock()
        self.bar: Progress | None = None

    def advance(self, amount: float) -> None:
        with self.lock:
            self.done += amount
            if time.monotonic() < self.due:
                return
            if sys.stderr.isatty():
                self._draw()
            else:
                note(f"{self.label}: {self._position()}")
                self.due = time.monotonic() + LOG_INTERVAL_SECONDS

    def _position(self) -> str:
        return f"{min(self.done / self.total, 1):.0%}" if self.total else f"{self.done:,.0f}"

    def _draw(self) -> None:
        if self.bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = TextColumn("{task.description}", markup=False), BarColumn()
            self.bar = Progress(*columns, console=Console(stderr=True), transient=True)
            self.bar.add_task(self.label, total=self.total)
            self.bar.start()
        description = f"{self.label}: {self._position()}"
        self.bar.update(self.bar.task_ids[0], completed=self.done, description=description)


@contextmanager
def track(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that any thread calls with the amount of work it has just finished.

    Of nested jobs only the outermost is shown.
    """
    if not (_shown.is_set() and _one_task_at_a_time.acquire(blocking=False)):
        yield lambda amount: None
        return
    task = _Task(label, total)
    try:
        yield task.advance
    finally:
        _one_task_at_a_time.release()
        if task.bar is not None:
            task.bar.stop()
