"""Curves: a basis in front of the regression, and the choice of that basis by the evidence."""

from priorfit.curves.bases import Basis, Fourier, GaussianBasis
from priorfit.curves.polynomial import Polynomial
from priorfit.curves.spline import Spline

__all__ = ["Basis", "Fourier", "GaussianBasis", "Polynomial", "Spline"]
