"""What every basis offers, and the bases that are a formula in x: bumps, waves and a user's own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_floats, check_integer, check_number
from priorfit._base.errors import InputError
from priorfit._base.types import BoolArray, FloatArray
from priorfit.conjugate.parts import patched
from priorfit.curves.axis import as_coordinates

MOST_FUNCTIONS = 2_000
# Sums of squares of anything smaller stay well inside float64.
LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Basis(ABC):
    """Functions of one variable, whose weighted sum, with an intercept, is a curve.

    ``fixed`` ties a basis to the range of x, and nothing else of the data, so that a fit in
    batches equals a fit in memory. Only a fixed basis has columns.
    """

    # The sizes of the columns are the prior, so a model must not standardise them.
    unscaled: ClassVar[bool] = True
    domain: tuple[float, float] | None = field(default=None, kw_only=True, repr=False)

    def fixed(
        self, low: float, high: float, *, fit_intercept: bool = True, standardize: bool = True
    ) -> Self:
        """This basis for x from ``low`` to ``high``, under a model with these options."""
        return self._with(domain=(float(low), float(high)))

    def columns(self, x: FloatArray) -> FloatArray:
        """One row for each x and one column for each function."""
        with np.errstate(all="ignore"):
            columns = self._columns(x)
        if not -LARGEST_VALUE < columns.min(initial=0) <= columns.max(initial=0) < LARGEST_VALUE:
            raise InputError(
                f"The basis ({self.describe()}) is not finite, or is beyond {LARGEST_VALUE:g}, at "
                f"x = {x[self.is_defined(x).argmin()]:.15g}. Leave that x out."
            )
        return columns

    def combine(self, x: FloatArray, coef: FloatArray) -> FloatArray:
        """The sum of the columns times ``coef``."""
        return self.columns(x) @ coef

    def grid(self, low: float, high: float, size: int) -> FloatArray:
        """Values of x that are evenly spaced as this basis sees them."""
        return np.linspace(low, high, size)

    @property
    def plain(self) -> "Basis":
        """The basis itself, or the one that it applies to a function of x."""
        return self

    def is_defined(self, x: FloatArray) -> BoolArray:
        """Which of x ``columns`` takes."""
        with np.errstate(all="ignore"):
            return np.abs(self._columns(x)).max(axis=1, initial=0.0) < LARGEST_VALUE

    @abstractmethod
    def _columns(self, x: FloatArray) -> FloatArray: ...

    @abstractmethod
    def names(self, variable: str = "x") -> list[str]:
        """The name of each reported coefficient but the intercept."""

    @abstractmethod
    def describe(self) -> str:
        """A few words for a title or a table."""

    def report_map(self) -> FloatArray | None:
        """The matrix from ``[intercept, *weights]`` to the reported ones, unless they are equal."""
        return None

    def begins_with(self, other: "Basis") -> bool:
        """Whether ``other``'s columns are the first of these, so that one pass serves both."""
        return False

    def variance_beyond(self, x: FloatArray) -> FloatArray:
        """The prior variance that more columns would add outside the range, over one weight's."""
        return np.zeros(len(x))

    @property
    def ends(self) -> tuple[float, float]:
        """The range of x. Where x is constant, a range around it."""
        if self.domain is None:
            raise InputError(f"{self!r} has no range of x yet. Call fixed(low, high) first.")
        low, high = self.domain
        return (low, high) if low < high else (low - abs(low) - 1, high + abs(high) + 1)

    def _with(self, **changes: Any) -> Self:
        """A copy with changes that need no checks."""
        basis = object.__new__(type(self))
        basis._store(**{name: getattr(self, name) for name in self.__dataclass_fields__} | changes)
        return basis

    def _store(self, **checked: Any) -> None:
        vars(self).update(checked)


@dataclass(frozen=True)
class GaussianBasis(Basis):
    """``size`` bumps ``exp(-(x - center)² / (2 width²))``.

    By default the centres are spread evenly over the range of x, and the width is their spacing.
    Given neither a size nor centres, ``fit_curve`` chooses the width by the evidence.
    """

    size: int | None = None
    centers: ArrayLike | None = field(default=None, repr=False)
    width: float | None = None

    def __post_init__(self) -> None:
        if self.centers is not None:
            centers = as_coordinates(self.centers, "centers").ravel()
            if self.size not in (None, centers.size):
                raise InputError(f"size is {self.size!r}, but there are {centers.size} centers.")
            self._store(centers=tuple(centers.tolist()), size=centers.size)
        if self.size is not None:
            self._store(size=check_integer(self.size, "size", least=1, most=MOST_FUNCTIONS))
        if self.width is not None:
            self._store(width=_length(self.width, "width"))

    @cached_property
    def _layout(self) -> tuple[FloatArray, float]:
        if self.size is None:
            raise InputError("GaussianBasis needs a size or centers here, as in GaussianBasis(9).")
        low, high = self.ends
        if self.centers is not None:
            centers = np.array(self.centers)
        else:
            centers = np.linspace(low, high, self.size) if self.size > 1 else np.r_[low + high] / 2
        spacing = np.ptp(centers) / max(self.size - 1, 1)
        return centers, self.width or float(spacing) or (high - low) / 2

    def _columns(self, x: FloatArray) -> FloatArray:
        centers, width = self._layout
        bumps = x - centers[:, None]
        bumps /= width
        # Far tails stop at 1e-87, since products that underflow run many times slower.
        np.clip(bumps, -20.0, 20.0, out=bumps)
        bumps *= bumps
        bumps *= -0.5
        return np.exp(bumps, out=bumps).T

    def variance_beyond(self, x: FloatArray) -> FloatArray:
        def lost(nearest: FloatArray, x: FloatArray) -> FloatArray:
            return np.maximum(np.sum(self.columns(nearest) ** 2 - self.columns(x) ** 2, 1), 0.0)

        nearest = np.clip(x, *self.ends)
        return patched(np.zeros(len(x)), x != nearest, lost, nearest, x)

    def names(self, variable: str = "x") -> list[str]:
        return [f"gaussian({variable})[{number + 1}]" for number in range(len(self._layout[0]))]

    def describe(self) -> str:
        return f"{self.size} Gaussian bump{'s' * (self.size != 1)} of width {self._layout[1]:.3g}"


@dataclass(frozen=True)
class Fourier(Basis):
    """``sin(2π k x / period)`` and ``cos(2π k x / period)`` for k from 1 to ``size``.

    Where x holds dates, ``period`` is a duration or a number of days. Given a period alone,
    ``fit_curve`` chooses the size by the evidence.
    """

    size: int | None = None
    period: Any = None

    def __post_init__(self) -> None:
        self._store(period=_length(self.period, "period"))
        if self.size is not None:
            self._store(size=check_integer(self.size, "size", least=1, most=MOST_FUNCTIONS // 2))

    def _harmonics(self) -> range:
        if self.size is None:
            raise InputError("Fourier needs a size here, as in Fourier(3, period=24).")
        return range(1, self.size + 1)

    def _columns(self, x: FloatArray) -> FloatArray:
        from scipy.special import cosdg, sindg

        # In degrees a wave is exactly 0 at its nodes, where radians leave noise to be fitted.
        phase = np.outer(self._harmonics(), np.mod(x, self.period)) * 360 / self.period
        return np.stack([sindg(phase), cosdg(phase)], axis=1).reshape(2 * len(phase), len(x)).T

    def begins_with(self, other: Basis) -> bool:
        return (
            isinstance(other, Fourier)
            and other.period == self.period
            and other.size in self._harmonics()
        )

    def names(self, variable: str = "x") -> list[str]:
        waves = [f"{wave}{number}" for number in self._harmonics() for wave in ("sin", "cos")]
        return [f"fourier({variable}, {self.period:g})[{wave}]" for wave in waves]

    def describe(self) -> str:
        return f"{self.size} harmonic{'s' * (self.size != 1)} of period {self.period:g}"


@dataclass(frozen=True)
class FunctionBasis(Basis):
    """The columns that a user's function makes of an array of x."""

    unscaled: ClassVar[bool] = False
    function: Callable[[FloatArray], ArrayLike]

    def _columns(self, x: FloatArray) -> FloatArray:
        try:
            result = self.function(x)
        except TypeError as error:
            raise InputError(
                f"The basis function failed on an array of x: {error}. It must take a whole array, "
                "as NumPy's functions do; numpy.vectorize adapts any other."
            ) from error
        values = as_floats(result, "The result of the basis function")
        if values.ndim not in (1, 2) or len(values) != len(x):
            raise InputError(
                f"The basis function turned {len(x):,} values of x into shape {values.shape}, but "
                "must give one row for each. Join its columns with numpy.column_stack."
            )
        return values if values.ndim == 2 else values[:, None]

    def names(self, variable: str = "x") -> list[str]:
        size = self.columns(np.array(self.domain)).shape[1]
        return [f"basis({variable})[{number + 1}]" for number in range(size)]

    def describe(self) -> str:
        name = getattr(self.function, "__name__", "")
        return f"the columns of {name if name.isidentifier() else 'a function'}"


def as_basis(basis: object) -> Basis:
    if isinstance(basis, type) and issubclass(basis, Basis):
        return basis()
    if isinstance(basis, Basis):
        return basis
    if callable(basis):
        return FunctionBasis(basis)
    raise InputError(
        f"basis is {basis!r}, but must be a Polynomial, Spline, GaussianBasis or Fourier, or a "
        "function from an array of x to columns."
    )


def _length(value: object, name: str) -> float:
    """A distance along x: a number, or a duration in days."""
    if isinstance(value, timedelta | np.timedelta64):
        value = float(as_coordinates(value, name))
    return check_number(value, name)
