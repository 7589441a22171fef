"""The candidates of each family, in rungs of finer and finer detail."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.curves.bases import MOST_FUNCTIONS, Basis, Fourier, GaussianBasis
from priorfit.curves.logarithmic import Logarithmic
from priorfit.curves.polynomial import Polynomial
from priorfit.curves.spline import Spline

FAMILIES = (Polynomial(), Spline(), GaussianBasis())
# Into how many pieces each rung can cut the range of x.
RESOLUTIONS = (32, 64, 128, 256, 512)
DEGREES = {32: range(1, 13), 64: range(13, 25)}
FINEST_BUMPS = 256
# Bumps that stopped at the ends of the data would make the curve sag there.
OVERHANG_WIDTHS = 3
# Smoothness and trend: steps, wiggles on a steep line, plain bends, and nearly analytic curves.
SPLINES = ((1, 1.0), (2, 30.0), (2, 0.3), (3, 0.3))
# Where the detail is finer than this, the last two kinds add only time.
FINEST_STIFF_SPLINES = 64


def _weight(size: int) -> float:
    """Against 1 for other candidates. A line wins a tie, and high degrees cannot win by number."""
    return 2 / size**1.5


def is_family(basis: Basis) -> bool:
    """Whether the basis leaves its size to the evidence."""
    return getattr(basis, "degree", getattr(basis, "size", 0)) is None


@dataclass(frozen=True, eq=False)
class Ladder:
    families: tuple[Basis, ...]
    distinct: FloatArray  # the sorted values of x, or of their ``soft_log``
    log_scale: float | None = None
    # Where this is set, no polynomial or row of bumps is offered that could swing freely across it.
    widest_gap: float = 0.0

    @property
    def _span(self) -> float:
        return self.distinct[-1] - self.distinct[0]

    @property
    def resolutions(self) -> list[int]:
        most = max(2 * len(self.distinct), RESOLUTIONS[0])
        return [resolution for resolution in RESOLUTIONS if resolution <= most]

    def knots(self, resolution: int) -> FloatArray:
        """Inner knots, of which half follow the range and half the points. Finer sets nest."""
        step = max(1, len(self.distinct) // 4096)
        x = np.append(self.distinct[:-1:step], self.distinct[-1])
        progress = (np.linspace(0, 1, len(x)) + (x - x[0]) / (x[-1] - x[0])) / 2
        knots = np.interp(np.arange(1, resolution) / resolution, progress, x)
        return np.unique(knots[(knots > x[0]) & (knots < x[-1])])

    def rung(self, resolution: int) -> Iterator[tuple[Basis, float]]:
        """Each candidate with its prior weight."""
        for basis, weight in self._plain_rung(resolution):
            yield basis if self.log_scale is None else Logarithmic(basis, self.log_scale), weight

    def _plain_rung(self, resolution: int) -> Iterator[tuple[Basis, float]]:
        for family in self.families:
            if isinstance(family, Polynomial):
                degrees = [
                    each
                    for each in DEGREES.get(resolution, ())
                    if each < len(self.distinct) and (each - 2) * self.widest_gap < self._span
                ]
                yield from ((Polynomial(degree), _weight(degree)) for degree in degrees)
            elif isinstance(family, Fourier):
                first = 1 if resolution == RESOLUTIONS[0] else resolution // 8 + 1
                sizes = range(first, min(resolution // 4, len(self.distinct) // 2) + 1)
                yield from ((replace(family, size=size), _weight(size)) for size in sizes)
            elif isinstance(family, Spline):
                yield from ((basis, 1.0) for basis in self._splines(family, resolution))
            elif isinstance(family, GaussianBasis):
                yield from ((self._bumps(width), 1.0) for width in self._widths(family, resolution))

    def _splines(self, family: Spline, resolution: int) -> list[Spline]:
        spline = replace(family, knots=self.knots(resolution))
        if family != Spline():
            return [spline]
        kinds = SPLINES if resolution <= FINEST_STIFF_SPLINES else SPLINES[:2]
        return [spline._with(smoothness=order, trend=trend) for order, trend in kinds]

    def _widths(self, family: GaussianBasis, resolution: int) -> list[float]:
        """Widths that fall by factors of √2."""
        is_first, last = resolution == RESOLUTIONS[0], round(2 * math.log2(resolution))
        if family.width is not None:
            return [family.width] * is_first
        steps = range(0 if is_first else last - 1, last + 1) if resolution <= FINEST_BUMPS else ()
        widths = (self._span / 2 ** (step / 2) for step in steps)
        return [width for width in widths if 2 * width > self.widest_gap]

    def _bumps(self, width: float) -> GaussianBasis:
        low, span = self.distinct[0], self._span
        gaps = math.ceil(span / width - 1e-6) + 2 * OVERHANG_WIDTHS
        if gaps >= MOST_FUNCTIONS:
            raise InputError(
                f"Bumps of width {width:g} would number {gaps + 1:,} over the range of x, but the "
                f"limit is {MOST_FUNCTIONS:,}. Use a larger width."
            )
        centers = low + (span / 2 + width * (np.arange(gaps + 1) - gaps / 2))
        return GaussianBasis()._with(
            size=gaps + 1, centers=tuple(centers.tolist()), width=float(width)
        )
