"""The plots of a table fit, by name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from priorfit._base.checks import check_choice
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.report.coefficients import draw_coefficients, draw_prior
from priorfit.report.figures import COLORS, GREY, drawing, short_label
from priorfit.report.paths import draw_path, draw_strength

if TYPE_CHECKING:
    from priorfit.workflow import Fit


def _fitted_rows(fit: "Fit") -> tuple[FloatArray, FloatArray]:
    if (rows := fit.fitted_rows()) is None:
        raise InputError("A saved model holds no rows, so a fit that was loaded has none to plot.")
    return rows


def _scatter(fit: "Fit", ax: Axes, x: FloatArray, y: FloatArray, title: str) -> None:
    opacity = min(0.8, max(0.15, 12 / len(x) ** 0.5))
    ax.scatter(x, y, s=9, color=COLORS[0], alpha=opacity, linewidths=0, rasterized=True)
    ax.set_title(title if len(x) == fit.rows else f"{title}, for {len(x):,} rows")
    ax.set_xlabel(f"predicted {short_label(fit.layout.design.response.label)}")
    ax.locator_params(axis="x", nbins=5)


def draw_predictions(fit: "Fit", ax: Axes) -> None:
    observed, predicted = _fitted_rows(fit)
    _scatter(fit, ax, predicted, observed, "Observed and predicted")
    ax.axline((observed.mean(),) * 2, slope=1, color=GREY, linewidth=1)
    ax.set_ylabel("observed")


def draw_residuals(fit: "Fit", ax: Axes) -> None:
    observed, predicted = _fitted_rows(fit)
    _scatter(fit, ax, predicted, observed - predicted, "Residuals")
    ax.axhline(0, color=GREY, linewidth=1)
    ax.set_ylabel("observed − predicted")


PLOTS: dict[str, Callable[..., None]] = {
    "coefficients": draw_coefficients,
    "prior": draw_prior,
    "path": draw_path,
    "strength": draw_strength,
    "predictions": draw_predictions,
    "residuals": draw_residuals,
}
OPTIONS = {"level": "coefficients", "term": "prior"}


def plot_fit(fit: "Fit", kind: str, ax: Axes | None, **options: Any) -> Axes:
    draw = PLOTS[check_choice(kind, "kind", PLOTS)]
    for option in options:
        owner = OPTIONS[check_choice(option, "A plot's option", OPTIONS)]
        if owner != kind:
            raise InputError(f"{option} goes with the {owner!r} plot, but kind is {kind!r}.")
    with drawing(ax) as axes:
        draw(fit, axes, **options)
    return axes
