"""The arithmetic that a formula may do on columns. This table of operations is all of it."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from priorfit._base.checks import suggest
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.tables.expressions import QUOTE_HINT, Expression

Transform = Callable[[FloatArray], FloatArray]

FUNCTIONS: dict[str, Transform] = {
    "I": np.asarray,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}
# What only a whole term may be, since it makes several columns.
TERM_FUNCTIONS = ("C", "poly", "spline", "gaussian", "fourier")
_OPERATORS = {"+": np.add, "*": np.multiply, "/": np.divide, "**": np.power}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_INVERSES: dict[str, Transform] = {
    "I": np.asarray,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "log1p": np.expm1,
    # A bound beyond what the function can give stands for the end of its domain.
    "exp": lambda values: np.log(np.maximum(values, 0.0)),
    "sqrt": lambda values: np.maximum(values, 0.0) ** 2,
}


def check_arithmetic(node: Expression) -> Expression:
    """Refuse all but numbers, columns, the operators and the functions."""
    if node.kind == "call":
        if node.value in TERM_FUNCTIONS:
            raise InputError(f"{node.text} makes terms, so it can only stand among the predictors.")
        if node.value not in FUNCTIONS:
            known = [*FUNCTIONS, *TERM_FUNCTIONS]
            hint = suggest(node.value, known) or f" They are {', '.join(known)}. {QUOTE_HINT}"
            raise InputError(f"{node.value!r} is not one of a formula's functions.{hint}")
        if len(node.parts) != 1:
            raise InputError(f"{node.text} has {len(node.parts)} arguments, but takes one.")
    elif node.kind not in ("column", "number", "-", *_OPERATORS, *_COMPARISONS):
        raise InputError(f"{node.text!r} is not arithmetic: {node.kind!r} has no meaning there.")
    for part in node.parts:
        check_arithmetic(part)
    return node


def evaluate(node: Expression, columns: Mapping[str, FloatArray]) -> Any:
    """The value of a checked expression in float64. It is NaN wherever it is undefined."""
    if node.kind == "column":
        return columns[node.value]
    if node.kind == "number":
        return np.float64(node.value)
    parts = (evaluate(part, columns) for part in node.parts)
    with np.errstate(all="ignore"):
        if node.kind == "call":
            return FUNCTIONS[node.value](next(parts))
        if node.kind == "-":
            return -next(parts)
        if node.kind in _OPERATORS:
            return reduce(_OPERATORS[node.kind], parts)
        left, right = parts
        undefined = np.isnan(left) | np.isnan(right)
        return np.where(undefined, np.nan, _COMPARISONS[node.kind](left, right))


def inverse(node: Expression) -> Transform | None:
    """The function from an expression's value back to its one column, if it can be undone.

    >>> from priorfit.tables.expressions import parse
    >>> inverse(parse("log10(price / 1000 + 1)"))(np.array([2.0]))
    array([99000.])
    """
    if node.kind == "column":
        return np.asarray
    varying = [part for part in node.parts if part.columns]
    if len(varying) != 1:
        return None
    inner, outer = inverse(varying[0]), _undo(node, varying[0])
    return (lambda values: inner(outer(values))) if inner and outer else None


def _undo(node: Expression, varying: Expression) -> Transform | None:
    """The inverse of the outermost operation, all of whose other parts are constants."""
    if node.kind == "call":
        return _INVERSES.get(node.value)
    if node.kind == "-":
        return np.negative
    constant = sum(evaluate(part, {}) for part in node.parts if part is not varying)
    if node.kind == "+":
        return lambda values: values - constant
    if node.kind == "*" and constant:
        return lambda values: values / constant
    if node.kind == "/" and varying is node.parts[0]:
        return lambda values: values * constant
    return None
