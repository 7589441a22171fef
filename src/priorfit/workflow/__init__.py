"""From a table to a named model that can be saved, loaded, updated and compared."""

from priorfit.workflow.comparison import ModelComparison, compare_models
from priorfit.workflow.fitted import Fit
from priorfit.workflow.fitting import fit
from priorfit.workflow.saving import load

__all__ = ["Fit", "ModelComparison", "compare_models", "fit", "load"]
