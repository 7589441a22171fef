"""The choice of a model by name."""

from dataclasses import fields
from importlib import import_module
from typing import Any

from priorfit._base.checks import check_choice, suggest
from priorfit._base.errors import InputError
from priorfit.regression.model import Model

# Loaded on use, because the lasso and the samplers import Numba.
MODELS = {
    "least-squares": ("gaussian", "LeastSquaresModel"),
    "ridge": ("gaussian", "RidgeModel"),
    "lasso": ("lasso", "LassoModel"),
    "bayesian-lasso": ("sampling", "BayesianLassoModel"),
    "horseshoe": ("sampling", "HorseshoeModel"),
}


def make_model(name: str, /, **options: Any) -> Model:
    package, class_name = MODELS[check_choice(name, "model", MODELS)]
    model_class = getattr(import_module(f"priorfit.regression.{package}"), class_name)
    known = [field.name for field in fields(model_class)]
    for option in options:
        if option not in known:
            hint = suggest(option, known) or f" Its options are {', '.join(known)}."
            raise InputError(f"The {name} model has no option {option!r}.{hint}")
    return model_class(**options)
