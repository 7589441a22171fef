"""The look that all plots share, and saving them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, LogLocator

from priorfit._base.checks import check_choice
from priorfit._base.errors import InputError
from priorfit._base.files import write_atomically
from priorfit._base.text import printable

# Okabe and Ito's colours, which stay apart under colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#6B7280"

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(COLORS)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "text.parse_math": False,  # a column named "$ per $m" is text
}


def short_label(text: str, most: int = 28) -> str:
    """A user's text for an axis. A long one loses its middle, as a term's level is at its end."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def log_x_axis(ax: Axes, label: str) -> None:
    """A logarithmic axis with plain labels. The usual ones are mathematical text, which is off."""
    ax.set(xscale="log", xlabel=label)
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.xaxis.set_major_locator(LogLocator(numticks=6))
    ax.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))


def new_figure(width: float = 7.0, height: float = 4.2) -> Figure:
    """A figure for a file, which needs no screen and leaves nothing open in pyplot."""
    return Figure(figsize=(width, height), dpi=130, layout="constrained")


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(STYLE):
        yield


@contextmanager
def drawing(ax: Axes | None) -> Iterator[Axes]:
    """Yield ``ax``, or the axes of a new pyplot figure, with our style in force."""
    with styled():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(7.0, 4.2), layout="constrained")[1]
        elif not isinstance(ax, Axes):
            raise InputError(f"ax is {ax!r}, but must be one matplotlib Axes or None.")
        yield ax


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    ending = Path(path).suffix.lower()
    check_choice(ending, f"The ending of {path}", (".png", ".svg", ".pdf", ".jpg"))
    with styled(), write_atomically(path) as file:
        figure.savefig(file, format=ending[1:])
