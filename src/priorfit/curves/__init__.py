"""Curves: a basis in front of the regression, and the choice of that basis by the evidence."""

from priorfit.curves.bases import Basis, Fourier, GaussianBasis
from priorfit.curves.basis_fit import BasisFit
from priorfit.curves.choice import Choice
from priorfit.curves.curve import Curve
from priorfit.curves.fitting import fit_curve
from priorfit.curves.inversion import Inversion
from priorfit.curves.points import Points, PooledPoints
from priorfit.curves.polynomial import Polynomial
from priorfit.curves.spline import Spline

# What a saved curve holds, besides its bases, its model and that model's fit.
SAVED_CLASSES = (Curve, BasisFit, Choice, Points, PooledPoints)

__all__ = [
    "SAVED_CLASSES",
    "Basis",
    "Curve",
    "Fourier",
    "GaussianBasis",
    "Inversion",
    "Polynomial",
    "Spline",
    "fit_curve",
]
