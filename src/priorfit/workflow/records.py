"""Trees of frozen dataclasses as JSON and arrays. Loading builds only the classes listed here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from scipy import sparse

from priorfit._base.errors import InputError
from priorfit.tables.expressions import Expression, parse
from priorfit.workflow.container import ArrayStore

# These names and their classes' fields are the format: changing one needs a new version.
_CLASSES_BY_MODULE = {
    "workflow.fitted": "Fit",
    "tables.design": "Design",
    "tables.formula": "Factor",
    "tables.coding": "Key",
    "tables.layout": "Layout",
    "tables.tally": "Tally Moments",
    "regression.row_summary": "RowSummary",
    "regression.gaussian": "LeastSquaresModel RidgeModel GaussianFit",
    "regression.gaussian.covariance": "Covariance DualCovariance Dependence",
    "regression.gaussian.beliefs": "BeliefPosterior",
    "regression.lasso": "LassoModel LassoFit",
    "regression.lasso.fit": "LassoPath CrossValidation",
    "regression.sampling": "BayesianLassoModel HorseshoeModel SampledFit",
    "regression.sampling.diagnostics": "Diagnostics",
    "curves": "Polynomial Spline GaussianBasis Fourier Curve BasisFit Choice Points PooledPoints",
    "curves.logarithmic": "Logarithmic",
    "conjugate": "Normal MultivariateNormal",
}
_MODULES = {name: module for module, names in _CLASSES_BY_MODULE.items() for name in names.split()}
# Distributions are saved as the arguments that make them.
_ARGUMENTS = {
    "Normal": lambda normal: {"loc": normal.loc, "scale": normal.scale},
    "MultivariateNormal": lambda normal: {"mean": normal.mean(), "cov": normal.cov()},
}


@cache
def _class_named(name: str) -> Any:
    if name not in _MODULES:
        raise ValueError(f"it holds a {name!r}, which is no part of a model")
    return getattr(import_module(f"priorfit.{_MODULES[name]}"), name)


def encode(value: Any, arrays: ArrayStore) -> Any:
    """``value`` as plain JSON, with its arrays put in the store."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Expression):
        return {"expression": value.text}
    name = type(value).__name__
    if name in _MODULES and type(value) is _class_named(name):
        own = {field: encode(item, arrays) for field, item in _fields(name, value).items()}
        return {"class": name, **own}
    if isinstance(value, list | tuple):
        items = [encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"pairs": [encode(list(pair), arrays) for pair in value.items()]}
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        parts = [matrix.data, matrix.indices, matrix.indptr]
        return {"sparse": encode(parts, arrays), "shape": list(map(int, matrix.shape))}
    if hasattr(value, "__array__"):
        return arrays.put(np.asarray(value))
    raise InputError(f"This model holds a {name}, which a saved file cannot: it never holds code.")


def _fields(name: str, value: Any) -> dict[str, Any]:
    if name in _ARGUMENTS:
        return _ARGUMENTS[name](value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    return value._asdict()


def decode(tree: Any, arrays: ArrayStore) -> Any:
    """The value that ``encode`` was given. Any exception means that the tree is malformed."""
    match tree:
        case list():
            return [decode(item, arrays) for item in tree]
        case {"class": name, **given}:
            return _build(name, {str(field): decode(item, arrays) for field, item in given.items()})
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"pairs": list(pairs)}:
            return dict(decode(pairs, arrays))
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"expression": str(text)}:
            return parse(text)
        case {"array": _}:
            return arrays.take(**tree)
        case {"sparse": list(parts), "shape": [_, _] as shape}:
            lengths = tuple(map(arrays.check_length, shape))
            matrix = sparse.csr_array(tuple(decode(parts, arrays)), shape=lengths)
            matrix.check_format(full_check=True)  # SciPy's loops trust the indices
            return matrix
        case dict():
            raise ValueError(f"it has an entry with the keys {sorted(tree)[:4]}")
    return tree


def _build(name: str, given: dict[str, Any]) -> Any:
    if name not in _ARGUMENTS:
        hints = _hints(name)
        for field, value in given.items():
            if field not in hints or not _conforms(value, hints[field]):
                raise ValueError(f"its {name} has a wrong {field!r}")
    return _class_named(name)(**given)


@cache
def _hints(name: str) -> dict[str, Any]:
    return get_type_hints(_class_named(name))


def _conforms(value: Any, hint: Any) -> bool:
    """Whether a decoded value is what the field's annotation promises."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_conforms(value, option) for option in arguments)
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    if origin is Any or not isinstance(origin, type) or getattr(origin, "_is_protocol", False):
        return True
    if origin is int:
        return type(value) is int
    if not isinstance(value, int | float if origin is float else origin):
        return False
    if origin is np.ndarray or not arguments:
        return True
    if isinstance(value, Mapping):
        return all(_conforms(pair, tuple[arguments]) for pair in value.items())  # type: ignore[valid-type]
    if isinstance(value, tuple) and origin is tuple and arguments[-1] is not Ellipsis:
        return len(value) == len(arguments) and all(map(_conforms, value, arguments))
    return isinstance(value, Sequence) and all(_conforms(item, arguments[0]) for item in value)
