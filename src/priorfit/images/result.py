"""What a restoration is asked for, and what it returns."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.images.picture import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# The noise of each plane, or a way to measure it.
Noise: TypeAlias = FloatArray | Callable[[], FloatArray]


class Settings(NamedTuple):
    """The user's choices, in the planes' units. None leaves one to the prior."""

    noise_sd: float | None
    strength: float | None
    tol: float
    quick: bool = False


def overall(noise_sd: FloatArray) -> float:
    """One figure for the noise of all planes: their root mean square."""
    return float(np.sqrt(np.mean(np.square(noise_sd))))


class Restoration:
    """A restored picture, with the noise and the prior behind it.

    Attributes
    ----------
    image
        The picture as float64, in the input's shape and units.
    noise_sd
        The noise's standard deviation, as given or measured; where it varies, the root mean
        square over the picture and its channels.
    strength
        The prior's strength, as given or chosen, in the input's units.
    exponent
        The power of the Laplacian in the smooth prior, and None for the others. Each principal
        colour has its own strength and exponent: these are the first one's, usually brightness.
    sd
        For the smooth prior, each value's posterior standard deviation, in the input's shape and
        units, worked out when first read. None for the other priors.
    """

    def __init__(
        self,
        picture: Picture,
        image: FloatArray,
        noise: Noise,
        strength: float,
        exponent: float | None = None,
        variance: Callable[[int], FloatArray] | None = None,
    ) -> None:
        self.image, self.strength, self.exponent = image, picture.scale * strength, exponent
        self._picture, self._noise, self._variance = picture, noise, variance

    @cached_property
    def noise_sd(self) -> float:
        return self._picture.scale * overall(
            self._noise() if callable(self._noise) else self._noise
        )

    @cached_property
    def sd(self) -> FloatArray | None:
        return None if self._variance is None else self._picture.sd_from(self._variance)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Show the restored picture."""
        from priorfit.report.images import plot_picture

        return plot_picture(self.image, (self._picture.low, self._picture.high), ax)

    def __repr__(self) -> str:
        figures = f"noise_sd={self.noise_sd:.4g}, strength={self.strength:.4g}"
        return f"Restoration(shape={self.image.shape}, {figures})"
