"""Polynomials, fitted as Legendre's and reported in powers of x."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from numpy.polynomial import legendre

from priorfit._base.checks import check_integer
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.curves.bases import Basis

MOST_DEGREE = 100


@dataclass(frozen=True)
class Polynomial(Basis):
    """A polynomial of the given degree, or of the degree that ``fit_curve`` finds best.

    It is fitted as a sum of Legendre polynomials over the range of x, which stay distinct where
    powers do not, and reported in powers of x. A shrinking prior acts on the Legendre terms, and
    harder on the higher ones, so the units and origin of x do not matter. With
    ``standardize=False`` it acts on the powers themselves, as in the textbooks. With
    ``fit_intercept=False`` the curve passes through (0, 0).
    """

    degree: int | None = None
    form: Literal["legendre", "origin", "powers"] = field(
        default="legendre", kw_only=True, repr=False
    )

    def __post_init__(self) -> None:
        if self.degree is not None:
            self._store(degree=check_integer(self.degree, "degree", least=0, most=MOST_DEGREE))

    def fixed(
        self, low: float, high: float, *, fit_intercept: bool = True, standardize: bool = True
    ) -> Self:
        form = "powers" if not standardize else "legendre" if fit_intercept else "origin"
        return self._with(domain=(float(low), float(high)), form=form)

    @property
    def _degree(self) -> int:
        if self.degree is None:
            raise InputError("Polynomial needs a degree here, as in Polynomial(3).")
        return self.degree

    @property
    def _norms(self) -> FloatArray:
        """What gives the term of degree k a root mean square of 1 / k.

        A prior that gave every degree the same size would let the curve swing near the ends.
        """
        orders = np.arange(self._degree + 1.0)
        degrees = orders + 1 if self.form == "origin" else np.maximum(orders, 1)
        return np.sqrt(2 * orders + 1) / degrees

    def _columns(self, x: FloatArray) -> FloatArray:
        if self.form == "powers":
            return x[:, None] ** np.arange(1, self._degree + 1)
        low, high = self.ends
        position = ((x - low) - (high - x)) / (high - low)
        terms = np.asarray(legendre.legvander(position, self._degree), dtype=np.float64)
        terms *= self._norms
        if self.form == "origin":
            return terms[:, :-1] * (x / max(-low, high))[:, None]
        return terms[:, 1:]

    def begins_with(self, other: Basis) -> bool:
        return (
            isinstance(other, Polynomial)
            and (other.domain, other.form) == (self.domain, self.form)
            and other._degree <= self._degree
        )

    def report_map(self) -> FloatArray | None:
        if self.form == "powers":
            return None
        with np.errstate(all="ignore"):
            powers = self.power_map()
        if not np.isfinite(powers).all():
            raise InputError(
                f"In these units of x, the coefficients of a {self.describe()} are too large for "
                "float64. Measure x from its middle, or in other units."
            )
        return powers

    def power_map(self) -> FloatArray:
        """From the weights of the constant and the Legendre terms to those of the powers."""
        low, high = self.ends
        size = self._degree + 1
        # Bonnet's recurrence, on coefficients of powers of x.
        times_position = (2 * np.eye(size, k=-1) - (low + high) * np.eye(size)) / (high - low)
        powers = np.eye(size)
        for k in range(1, size):
            raised = (2 * k - 1) * times_position @ powers[:, k - 1]
            powers[:, k] = (raised - (k - 1) * powers[:, k - 2]) / k
        powers *= self._norms
        if self.form == "origin":
            powers[1:, 1:] = powers[:-1, :-1] / max(-low, high)
            powers[0, 1:] = 0.0
        return powers

    def names(self, variable: str = "x") -> list[str]:
        return [variable + f"^{power}" * (power > 1) for power in range(1, self._degree + 1)]

    def describe(self) -> str:
        return {0: "constant", 1: "straight line"}.get(
            self._degree, f"polynomial of degree {self.degree}"
        )
