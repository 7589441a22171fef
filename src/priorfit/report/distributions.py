"""Pictures of one-dimensional distributions, and of the arms of an experiment."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate import Comparison, Distribution
from priorfit.conjugate.verdict import format_chance
from priorfit.report.figures import GREY, drawing, new_figure, short_label, styled

MOST_CURVES = 12
# Each curve is drawn between the quantiles that leave this much of it out on either side.
LEFT_OUT = 2e-4


def plot_distribution(distribution: Any, ax: Axes | None, *, level: float, label: Any) -> Axes:
    groups = list(np.ndindex(distribution.batch_shape))
    if len(groups) > MOST_CURVES:
        raise InputError(
            f"{len(groups):,} curves are too many for one plot. Choose up to {MOST_CURVES} groups "
            "by index, as in posterior[:5].plot()."
        )
    members = [distribution[group] if group else distribution for group in groups]
    names = [label] * len(members) if label is None else np.ravel(label).tolist()
    if len(names) != len(members):
        raise InputError(f"label must give one name for each of the {len(members)} groups.")
    with drawing(ax) as axes:
        for group, member, name in zip(groups, members, names, strict=True):
            text = f"group {', '.join(map(str, group))}" if name is None and group else name
            _draw(axes, member, level, None if text is None else short_label(str(text)))
        axes.set_ylabel("probability" if distribution.is_discrete else "density")
        _add_legend(axes)
    return axes


def _add_legend(axes: Axes) -> None:
    # Left to find the curves itself, matplotlib would skip a name that starts with "_".
    named = [line for line in axes.lines if line.get_gid() == "named"]
    if named:
        axes.legend(named, [str(line.get_label()) for line in named], loc="upper right")
        axes.set_ylim(0, (1.08 + 0.08 * min(len(named), 6)) * axes.dataLim.y1)  # room above


def _draw(axes: Axes, distribution: Distribution, level: float, label: str | None) -> None:
    low, high = distribution.interval(level)
    if not np.isfinite([low, high]).all():
        raise InputError(f"{distribution} is too wide to draw.")
    style: dict[str, Any] = {} if label is None else {"label": label, "gid": "named"}
    if low == high and not distribution.is_discrete:
        axes.plot([low, low], [0, 1], transform=axes.get_xaxis_transform(), **style)
        return
    x = _places(distribution, low, high)
    heights, inside = distribution.pdf(x), (x >= low) & (x <= high)
    if distribution.is_discrete and x.size <= 80:
        color = axes.plot(x, heights, "o", markersize=4, **style)[0].get_color()
        axes.vlines(x, 0, heights, color=color, alpha=np.where(inside, 0.9, 0.25))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        color = axes.plot(x, heights, **style)[0].get_color()
        axes.fill_between(x[inside], heights[inside], color=color, alpha=0.18, linewidth=0)
    axes.set_ylim(0, 1.06 * axes.dataLim.y1)


def _places(distribution: Distribution, low: float, high: float) -> FloatArray:
    """Where to evaluate a curve: evenly, and also by probability so that no spike is missed."""
    first, last = distribution.interval(1 - 2 * LEFT_OUT)
    margin = (high - low) / 2 + distribution.is_discrete
    first, last = min(low, max(first, low - margin)), max(high, min(last, high + margin))
    x = np.concatenate([np.linspace(first, last, 201), [low, high]])
    if distribution.is_discrete:
        return np.unique(np.round(x))
    x = np.unique(x)
    steps = np.diff(distribution.cdf(x[::10]))
    if steps.max() > 0.25:
        # Few quantiles with even steps between them, since each may take a search over integrals.
        knots = distribution.quantile([0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999])
        x = np.union1d(x, np.linspace(knots[:-1], knots[1:], 16).clip(first, last))
    # Next to an infinite density the curve stops short, or it would flatten all the rest.
    for end in distribution.support():
        if np.isfinite(end) and distribution.pdf(end) == np.inf:
            x = x[np.abs(x - end) > (last - first) / 250]
    return x


def plot_arms(result: Comparison, ax: Axes | None, *, level: float) -> Axes:
    shown = np.sort(np.argsort(-result.prob_best, kind="stable")[:6])
    with drawing(ax) as axes:
        for arm in shown:
            label = f"{short_label(result.names[arm])}: {format_chance(result.prob_best[arm])}"
            _draw(axes, result.arms[arm], level, label)
        _add_legend(axes)
        of_all = "" if shown.size == len(result.names) else f" (top 6 of {len(result.names):,})"
        axes.set_title(f"Chance of being best{of_all}")
        axes.set_ylabel("density")
    return axes


def experiment_figure(
    result: Comparison, pair: tuple[int, int], *, measure: str, relative: bool, level: float
) -> Figure:
    """The arms, beside the lift or difference of the ``pair`` that decides the experiment."""
    with styled():
        figure = new_figure(10.0, 3.8)
        left, right = figure.subplots(1, 2)
        plot_arms(result, left, level=level).set_xlabel(short_label(measure))
        right.set_prop_cycle(color=[GREY])
        _draw(right, (result.lift if relative else result.difference)(*pair), level, None)
        right.axvline(0, color="black", linewidth=0.8)
        first, second = (short_label(result.names[arm]) for arm in pair)
        right.set_title(f"{first} against {second}")
        right.set_xlabel(
            f"{'lift' if relative else 'difference'}, with its {level * 100:g}% interval"
        )
        if relative:
            right.xaxis.set_major_formatter(PercentFormatter(1))
        for axes in (left, right):
            axes.set(yticks=[], ylabel="")
            axes.spines["left"].set_visible(False)
    return figure
