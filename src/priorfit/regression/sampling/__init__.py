"""The whole posterior under sparse priors, by Markov chain Monte Carlo."""

from priorfit.regression.sampling.fit import SampledFit
from priorfit.regression.sampling.models import BayesianLassoModel, HorseshoeModel

__all__ = ["BayesianLassoModel", "HorseshoeModel", "SampledFit"]
