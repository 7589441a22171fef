"""From a formula to its terms, by the algebra of Wilkinson and Rogers that R made familiar."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from priorfit._base.errors import InputError
from priorfit.curves import Basis, Fourier, GaussianBasis, Polynomial, Spline
from priorfit.tables.arithmetic import check_arithmetic, evaluate
from priorfit.tables.expressions import COMPARISONS, QUOTE_HINT, Expression, parse
from priorfit.tables.files.layout import tidy

MOST_INTERACTIONS = 50_000
HIGHEST_ORDER = 6
# Each basis, with the arguments that follow its variable, how many it needs, and an example.
_BASES: dict[str, tuple[Callable[..., Basis], tuple[str, ...], int, str]] = {
    "poly": (Polynomial, ("degree",), 1, "poly(x, 3)"),
    "spline": (Spline, ("size", "smoothness"), 0, "spline(x) or spline(x, 12)"),
    "gaussian": (GaussianBasis, ("size", "width"), 1, "gaussian(x, 9)"),
    "fourier": (Fourier, ("size", "period"), 2, "fourier(x, 3, 24)"),
}
# These functions of a column can express the column itself.
_SPANNING = ("C", "poly", "spline")


@dataclass(frozen=True)
class Factor:
    """What terms are products of: a number or a basis in it, levels, or a flag for no value."""

    expression: Expression
    role: Literal["number", "levels", "missing"]
    label: str = field(compare=False)
    basis: Basis | None = None

    def __post_init__(self) -> None:
        if not check_arithmetic(self.expression).columns:
            raise InputError(f"The term {self.label} uses no column. {QUOTE_HINT}")

    @property
    def size(self) -> int:
        """How many numbers it makes of one row."""
        return len(self.basis.names()) if self.basis else 1


Term = tuple[Factor, ...]
# Terms in order, each under the set of its factors. The empty term is the intercept.
_Terms = dict[frozenset[Factor], Term]


def categorical(term: Term) -> Term:
    return tuple(factor for factor in term if factor.role == "levels")


def numeric(term: Term) -> Term:
    return tuple(factor for factor in term if factor.role == "number")


def label(term: Term) -> str:
    return ":".join(factor.label for factor in term)


@dataclass(frozen=True)
class Formula:
    response: Expression
    predictors: Expression

    @classmethod
    def read(cls, text: str, columns: Sequence[str]) -> "Formula":
        """A bare response means ``response ~ .``, and a response's own name needs no quotes."""
        left, tilde, right = (text, "", "") if tidy(text) in columns else text.partition("~")
        if (name := tidy(left)) in columns:
            text = Expression.column(name).text + left[len(left.rstrip()) :] + tilde + right
        tree = parse(text)
        _refuse_texts(tree, columns)
        response, predictors = tree.parts if tree.kind == "~" else (tree, parse("."))
        if not check_arithmetic(response).columns:
            raise InputError(f"The response {response.text} uses no column. {QUOTE_HINT}")
        return cls(response, predictors)

    @property
    def has_dot(self) -> bool:
        def holds_dot(node: Expression) -> bool:
            return node.kind == "." or any(map(holds_dot, node.parts))

        return holds_dot(self.predictors)

    @property
    def spanned_columns(self) -> set[str]:
        """Columns that ``.`` need not repeat: the response's, and those in ``C`` or a basis."""
        summands = self.predictors.parts if self.predictors.kind == "+" else ()
        spanning = [part for part in summands if part.kind == "call" and part.value in _SPANNING]
        inner = [part.parts[0].value for part in spanning if part.parts[0].kind == "column"]
        return {*self.response.columns, *inner}

    def expand(self, dot: Sequence[str], has_levels: Mapping[str, bool]) -> tuple[list[Term], bool]:
        """The terms, main effects first, and whether there is an intercept."""
        whole = self.predictors
        terms = _Expansion(dot, has_levels).add(
            _collect([()]), whole.parts if whole.kind == "+" else [whole]
        )
        has_intercept = terms.pop(frozenset(), None) is not None
        return sorted(terms.values(), key=len), has_intercept


def _refuse_texts(node: Expression, columns: Sequence[str]) -> None:
    """Quotes hold a level in other formula languages, where "no such column" would puzzle."""
    if (node.kind, node.value) == ("call", "C") and len(node.parts) != 1:
        raise InputError(
            f"{node.text} has {len(node.parts)} arguments, but takes one. The first level in "
            "sorted order is the reference; posterior.contrast compares any two."
        )
    for part in node.parts:
        is_quoted = part.kind == "column" and part.text[0] in "'\""
        if is_quoted and node.kind in COMPARISONS and part.value not in columns:
            raise InputError(
                f"In {node.text}, {part.text} names no column, and a formula cannot compare "
                "texts. A column of text gets a term for each level by its name alone."
            )
        _refuse_texts(part, columns)


@dataclass(frozen=True)
class _Expansion:
    dot: Sequence[str]
    has_levels: Mapping[str, bool]

    def terms(self, node: Expression) -> _Terms:
        match node.kind:
            case ".":
                return _collect((self.factor(Expression.column(name)),) for name in self.dot)
            case "+":
                return self.add({}, node.parts)
            case "column" | "call":
                return _collect([(self.factor(node),)])
            case ":" | "*":
                left, right = map(self.terms, node.parts)
                if len(left) == 1 and left == right:
                    raise _not_a_square(node)
                return (left | right if node.kind == "*" else {}) | _products(left, right)
            case "**":
                return self.power(node)
            case "number":
                raise InputError(f"The number {node.text} cannot be a term. {QUOTE_HINT}")
            case "/":
                raise InputError(
                    f"{node.text!r} is ambiguous. Write I({node.text}) for a ratio, or a + a:b "
                    "for b nested within a."
                )
            case "~":
                raise InputError("A formula has one '~', between the response and the predictors.")
        raise InputError(f"{node.text!r} is not a term. For arithmetic, write I({node.text}).")

    def add(self, terms: _Terms, summands: Iterable[Expression]) -> _Terms:
        for summand in summands:
            removes = summand.kind == "-"
            node = summand.parts[0] if removes else summand
            if node.kind == "number" and node.value in ("0", "1"):
                removes, named = removes != (node.value == "0"), _collect([()])
            else:
                named = self.terms(node)
            for key, term in named.items():
                if removes:
                    terms.pop(key, None)
                else:
                    terms.setdefault(key, term)
            _check_count(len(terms) - len(self.dot))
        return terms

    def power(self, node: Expression) -> _Terms:
        """``(a + b + c)**2`` is all the interactions up to that order."""
        terms = base = self.terms(node.parts[0])
        order = node.parts[1]
        if len(base) == 1 or order.kind != "number" or not order.value.isdigit():
            raise _not_a_square(node)
        if not 1 <= float(order.value) <= HIGHEST_ORDER:
            raise _too_high()
        for _ in range(int(float(order.value)) - 1):
            terms = terms | _products(terms, base)
        return terms

    def factor(self, node: Expression) -> Factor:
        if node.kind == "column":
            return Factor(node, "levels" if self.has_levels[node.value] else "number", node.label)
        if node.value == "C":
            return Factor(node.parts[0], "levels", node.text)
        if node.value in _BASES:
            return Factor(node.parts[0], "number", node.text, _basis(node))
        return Factor(node, "number", node.text)


def _collect(terms: Iterable[Term]) -> _Terms:
    collected: _Terms = {}
    for term in terms:
        collected.setdefault(frozenset(term), term)
    return collected


def _products(left: _Terms, right: _Terms) -> _Terms:
    _check_count(len(left) * len(right))
    pairs = (first + second for first in left.values() for second in right.values())
    products = _collect(tuple(dict.fromkeys(pair)) for pair in pairs)
    if any(len(term) > HIGHEST_ORDER for term in products):
        raise _too_high()
    return products


def _check_count(count: int) -> None:
    if count > MOST_INTERACTIONS:
        raise InputError(
            f"The formula multiplies out to {count:,} terms, over the limit of "
            f"{MOST_INTERACTIONS:,}. Name the interactions that you need."
        )


def _too_high() -> InputError:
    return InputError(f"An interaction has from 1 to {HIGHEST_ORDER} factors, which is the limit.")


def _not_a_square(node: Expression) -> InputError:
    arithmetic = node.text.replace(":", "*")
    return InputError(
        f"Among terms, {node.text} is an interaction of a column with itself, not a power. Write "
        f"I({arithmetic}) for the power alone, or poly(x, 2) for x and its square."
    )


def _basis(call: Expression) -> Basis:
    make, names, needed, example = _BASES[call.value]
    misuse = InputError(f"{call.text} does not have the right arguments. Write {example}.")
    arguments: dict[str, float] = {}
    for position, argument in enumerate(call.parts[1:]):
        if argument.kind == "=":
            name, argument = argument.parts[0].value, argument.parts[1]
        else:
            name = names[position] if position < len(names) else ""
        if name not in names or name in arguments or argument.columns:
            raise misuse
        number = float(evaluate(check_arithmetic(argument), {}))
        arguments[name] = int(number) if number.is_integer() else number
    if not set(names[:needed]) <= set(arguments):
        raise misuse
    try:
        return make(**arguments)
    except InputError as error:
        raise InputError(f"In {call.text}, {error}") from None
