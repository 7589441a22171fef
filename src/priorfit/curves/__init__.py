"""Curves: a basis in front of the regression, and the choice of that basis by the evidence."""

from priorfit.curves.bases import Basis, Fourier, GaussianBasis
from priorfit.curves.basis_fit import BasisFit
from priorfit.curves.choice import Choice
from priorfit.curves.curve import Curve
from priorfit.curves.fitting import fit_curve
from priorfit.curves.inversion import Inversion
from priorfit.curves.logarithmic import Logarithmic
from priorfit.curves.points import Points, PooledPoints
from priorfit.curves.polynomial import Polynomial
from priorfit.curves.spline import Spline

__all__ = [
    "Basis",
    "BasisFit",
    "Choice",
    "Curve",
    "Fourier",
    "GaussianBasis",
    "Inversion",
    "Logarithmic",
    "Points",
    "Polynomial",
    "PooledPoints",
    "Spline",
    "fit_curve",
]
