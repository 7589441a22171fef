"""The picture of many groups' rates, before and after shrinkage."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorfit._base.types import FloatArray
from priorfit.conjugate import Distribution
from priorfit.report.figures import COLORS, GREY, log_x_axis, new_figure, short_label, styled

MOST_NAMED = 40


def shrinkage_figure(
    prior: Distribution,
    posterior: Distribution,
    counts: FloatArray,
    totals: FloatArray,
    *,
    names: Sequence[str],
    columns: tuple[str, str],
    level: float,
) -> Figure:
    """A row for each of a few groups; for many, each one's rate against its amount of data."""
    raw = counts / np.where(totals > 0, totals, np.nan)
    measure = " per ".join(map(short_label, columns))
    with styled():
        named = len(names) <= MOST_NAMED
        figure = new_figure(7.0, max(2.6, 1.4 + 0.22 * len(names)) if named else 4.2)
        axes = figure.subplots()
        if named:
            _draw_rows(axes, posterior, raw, names, level)
            axes.axvline(prior.mean(), color=COLORS[1], linewidth=1, label="prior mean")
            axes.set_xlabel(measure)
        else:
            seen, size = totals > 0, float(np.clip(4000 / raw.size, 4, 16))
            axes.scatter(totals[seen], raw[seen], size, GREY, alpha=0.4, linewidths=0, label="raw")
            means = posterior.mean()[seen]
            axes.scatter(totals[seen], means, size, COLORS[0], linewidths=0, label="shrunk")
            axes.axhline(prior.mean(), color=COLORS[1], linewidth=1, label="prior mean")
            log_x_axis(axes, short_label(columns[1]))
            axes.set_ylabel(measure)
        figure.legend(loc="outside upper left", ncols=3, markerscale=1 if named else 2)
    return figure


def _draw_rows(
    axes: Axes, posterior: Distribution, raw: FloatArray, names: Sequence[str], level: float
) -> None:
    order = np.argsort(posterior.mean(), kind="stable")
    rows, (low, high) = np.arange(order.size), posterior.interval(level)
    axes.plot(raw[order], rows, "o", color=GREY, fillstyle="none", label="raw")
    axes.hlines(rows, low[order], high[order], color=COLORS[0], linewidth=1.2)
    label = f"shrunk, with {level * 100:g}% interval"
    axes.plot(posterior.mean()[order], rows, "o", color=COLORS[0], label=label)
    axes.set_yticks(rows, [short_label(names[group]) for group in order])
