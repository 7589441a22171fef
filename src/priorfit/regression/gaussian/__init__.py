"""Flat and Gaussian priors, whose posteriors have closed forms."""

from priorfit.regression.gaussian.fit import GaussianFit
from priorfit.regression.gaussian.models import LeastSquaresModel, RidgeModel
from priorfit.regression.gaussian.path import RidgePath, ridge_path
from priorfit.regression.gaussian.strength import ridge_alpha, ridge_prior_sd

__all__ = [
    "GaussianFit",
    "LeastSquaresModel",
    "RidgeModel",
    "RidgePath",
    "ridge_alpha",
    "ridge_path",
    "ridge_prior_sd",
]
