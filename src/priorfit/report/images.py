"""Pictures on axes, and a damaged one beside its restoration."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from priorfit.images.picture import colors_of
from priorfit.report.figures import drawing, new_figure

MOST_SIDE = 1200


def plot_picture(image: NDArray[Any], ends: tuple[float, float], ax: Axes | None = None) -> Axes:
    """Show the colours, without alpha, from black at one of ``ends`` to white at the other."""
    step = -(-max(image.shape[:2]) // MOST_SIDE)  # skipping pixels, as averaging would hide noise
    colors = colors_of(image)[::step, ::step] * np.ones(3)
    shown = np.clip(np.nan_to_num((colors - ends[0]) / (ends[1] - ends[0] or 1)), 0, 1)
    with drawing(ax) as ax:
        ax.imshow(
            shown,
            extent=(-0.5, image.shape[1] - 0.5, image.shape[0] - 0.5, -0.5),
            interpolation="nearest",
        )
        ax.set_axis_off()
    return ax


def before_and_after(before: NDArray[Any], after: NDArray[Any], title: str) -> Figure:
    """Both on one scale: the whole range of an 8-bit picture, or else the restored one's."""
    colors = colors_of(after)
    ends = (0.0, 255.0) if before.dtype == np.uint8 else (float(colors.min()), float(colors.max()))
    figure = new_figure(10, 0.5 + 4.9 * float(np.clip(after.shape[0] / after.shape[1], 0.2, 2)))
    for ax, image, name in zip(
        figure.subplots(1, 2), (before, after), ("Before", title), strict=True
    ):
        plot_picture(image, ends, ax).set_title(name, loc="left")
    return figure
