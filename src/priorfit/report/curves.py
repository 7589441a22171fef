"""The picture of a curve."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorfit._base.types import FloatArray
from priorfit.curves import Curve, Logarithmic
from priorfit.curves.axis import as_kind
from priorfit.report.figures import COLORS, GREY, drawing, log_x_axis, new_figure, styled

MARGIN = 0.05
MOST_ERROR_BARS = 200


def curve_figure(curve: Curve, level: float) -> Figure:
    """The curve above its residuals."""
    with styled():
        figure = new_figure(height=5.8)
        upper, lower = figure.subplots(2, sharex=True, height_ratios=(5, 2))
        curve.plot(upper, level=level).set_xlabel("")
        curve.plot(lower, level=level, residuals=True)
    return figure


def plot_curve(
    curve: Curve,
    ax: Axes | None,
    level: float,
    over: tuple[float, float] | None,
    *,
    residuals: bool,
) -> Axes:
    """The points, the curve and its bands. Outside the data the curve is dashed, on grey."""
    grid, (first, last) = _grid(curve, over), curve.basis.ends
    x, y, readings = _on_axis(curve, grid), curve.chosen.predict(grid), curve.sample.y
    baseline = y * residuals
    if residuals:
        y, readings = y - baseline, readings - curve.chosen.predict(curve.sample.x)
    inside = (grid >= first) & (grid <= last)
    # Bands that flare outside the data would flatten the part that matters, so they may be cut.
    in_view = [readings, y if over else y[inside]]
    with drawing(ax) as ax:
        _draw_points(curve, ax, readings)
        ax.plot(x[inside], y[inside], color=COLORS[0], zorder=3)
        for label, (opacity, band) in _bands(curve, grid, level).items():
            low, high = np.array(band) - baseline
            ax.fill_between(x, low, high, color=COLORS[0], alpha=opacity, linewidth=0, label=label)
            in_view += [low[inside], high[inside]]
        label = "extrapolated"
        for outside in (grid <= first, grid >= last):
            if outside.sum() > 1:
                ax.plot(x[outside], y[outside], "--", color=COLORS[0], zorder=3)
                ax.axvspan(*x[outside][[0, -1]], color=GREY, alpha=0.1, linewidth=0, label=label)
                label = ""
        if isinstance(curve.basis, Logarithmic) and curve.x_kind != "date":
            log_x_axis(ax, "")
            if grid[0] <= 0:
                _log_through_zero(ax, curve.sample.x)
        ax.set_xlim(x[0], x[-1])
        _frame(ax, np.concatenate(in_view), headroom=0.06 if residuals else 0.16)
        _label(curve, ax, residuals=residuals)
    return ax


def _log_through_zero(ax: Axes, x: FloatArray) -> None:
    """Linear up to the smallest x, with few enough ticks that their labels stay apart."""
    low, high = np.floor(np.log10(np.sort(np.abs(x[x != 0]))[[0, -1]]))
    ax.set_xscale("symlog", linthresh=10**low, linscale=1.5)
    signs = np.unique(np.sign(x[x != 0]))
    stride = 1 + (high - low) * len(signs) // 4
    ax.set_xticks([0, *np.outer(signs, 10 ** np.arange(high, low - 1 + stride / 2, -stride)).flat])
    ax.xaxis.set_major_formatter("{x:,.10g}")


def _grid(curve: Curve, over: tuple[float, float] | None) -> FloatArray:
    basis, (first, last) = curve.basis, curve.basis.ends
    steps = basis.grid(first, last, 1 + round(1 / MARGIN))
    is_logarithmic = isinstance(basis, Logarithmic) and not basis.is_soft
    before = first * first / steps[1] if is_logarithmic else 2 * first - steps[1]
    low, high = over or (before, 2 * last - steps[-2])
    inner = basis.grid(first, last, max(400, 4 * len(basis.names())))
    at_points = np.quantile(curve.sample.x, np.linspace(0, 1, 200))
    grid = np.unique(np.concatenate([basis.grid(low, high, 400), inner, at_points]))
    return grid[(grid >= low) & (grid <= high) & curve.is_defined(grid)]


def _on_axis(curve: Curve, coordinates: FloatArray) -> Any:
    return as_kind(coordinates, "date") if curve.x_kind == "date" else coordinates


def _bands(curve: Curve, grid: FloatArray, level: float) -> dict[str, tuple[float, Any]]:
    if not curve.has_bands:
        return {}
    percent = f"{100 * level:.10g}%"
    bands = {f"{percent} for the curve": (0.35, curve.band(grid, level, 0.0))}
    if not _has_error_bars(curve):
        bands[f"{percent} for a new reading"] = (0.13, curve.band(grid, level, None))
    return bands


def _has_error_bars(curve: Curve) -> bool:
    sample = curve.sample
    return curve.has_bands and sample.row_sd is not None and len(sample.x) <= MOST_ERROR_BARS


def _draw_points(curve: Curve, ax: Axes, readings: FloatArray) -> None:
    sample = curve.sample
    x, crowding = _on_axis(curve, sample.x), max(1.0, len(sample.x) / 60) ** 0.25
    style: dict[str, Any] = {"color": "0.2", "alpha": 0.9 / crowding, "zorder": 2}
    ax.plot(x, readings, "o", markersize=4.5 / crowding, markeredgewidth=0, **style)
    if sample.row_sd is not None and _has_error_bars(curve):
        errors = curve.noise_sd * sample.row_sd
        ax.errorbar(x, readings, errors, fmt="none", linewidth=0.8, label="±1 sd", **style)


def _frame(ax: Axes, heights: FloatArray, *, headroom: float) -> None:
    heights = heights[np.isfinite(heights)]
    low, high = heights.min(), heights.max()
    span = max(high - low, 1e-9 * abs(high)) or 1.0
    ax.set_ylim(low - 0.06 * span, high + headroom * span)


def _label(curve: Curve, ax: Axes, *, residuals: bool) -> None:
    ax.set_xlabel(curve.x_name + " (days)" * (curve.x_kind == "duration"))
    ax.set_ylabel("residual" if residuals else curve.y_name)
    if curve.x_kind == "date":
        formatter: Any = dates.ConciseDateFormatter
        ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
    if not residuals:
        title = curve.basis.describe()
        ax.set_title(title[0].upper() + title[1:])
        if ax.get_legend_handles_labels()[0]:
            is_wide = ax.bbox.width > 4.5 * ax.figure.dpi  # enough for the legend in one line
            place: dict[str, Any] = {"loc": "upper center", "ncols": 3} if is_wide else {}
            ax.legend(**place, fontsize="small", borderaxespad=0.2)
