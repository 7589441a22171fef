"""The lasso and the elastic net: the exact posterior mode under a Laplace prior."""

from priorfit.regression.lasso.fit import CrossValidation, LassoFit, LassoPath
from priorfit.regression.lasso.model import LassoModel, lasso_path
from priorfit.regression.lasso.prior import lasso_alpha, lasso_prior_scale

__all__ = [
    "CrossValidation",
    "LassoFit",
    "LassoModel",
    "LassoPath",
    "lasso_alpha",
    "lasso_path",
    "lasso_prior_scale",
]
