"""The syntax of formulas. Text becomes a small tree, and nothing is ever given to ``eval``."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from priorfit._base.errors import InputError
from priorfit.tables.files.layout import tidy

LONGEST_FORMULA = 200_000
DEEPEST_NESTING = 50
QUOTE_HINT = "Put a name that holds spaces or signs in backticks or quotes, as in 'Lot Area'."

_LETTER = r"""[^\s`'"~+\-*/^:(),=<>!]"""
_TOKEN = re.compile(
    rf"""(?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?!{_LETTER}))
        |(?P<sign>\*\*|[<>=!]=|[~+\-*/^:(),=<>]|\.(?!{_LETTER}))
        |(?P<name>{_LETTER}+)
        |(?P<quoted>`(?:[^`]|``)*+`|'(?:[^']|'')*+'|"(?:[^"]|"")*+")
        |(?P<stray>\S)""",
    re.VERBOSE,
)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {
    **{"~": 1, "=": 2, **dict.fromkeys(COMPARISONS, 3), "+": 4, "-": 4},
    **{"*": 5, "/": 5, ":": 6, "**": 8, "^": 8},
}
_SIGN_BINDING = 7


@dataclass(frozen=True)
class Expression:
    """A node: a ``"column"``, a ``"number"``, a ``"call"``, the ``"."`` or an operator.

    A sum holds all its parts, and ``"-"`` only ever negates one.
    """

    kind: str
    parts: tuple["Expression", ...] = ()
    value: str = ""  # the column, the digits or the function
    text: str = field(default="", compare=False)  # as typed
    depth: int = field(default=0, compare=False)

    @classmethod
    def column(cls, name: str) -> "Expression":
        text = name if name.isidentifier() else "`" + name.replace("`", "``") + "`"
        return cls("column", (), name, text)

    @property
    def label(self) -> str:
        return self.value if self.kind == "column" else self.text

    @property
    def columns(self) -> list[str]:
        """The columns that it reads, each once."""
        if self.kind == "column":
            return [self.value]
        parts = self.parts[1:] if self.kind == "=" else self.parts
        return list(dict.fromkeys(name for part in parts for name in part.columns))


def parse(text: str) -> Expression:
    """The tree of a formula or of one part of it.

    >>> [part.label for part in parse("log(Lot.Area) + `year built`").parts]
    ['log(Lot.Area)', 'year built']
    """
    if len(text) > LONGEST_FORMULA:
        raise InputError(
            f"The formula has {len(text):,} characters, over the limit of {LONGEST_FORMULA:,}. "
            "Write '.' for all the other columns."
        )
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    parser.expect("end")
    return tree


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class _Parser:
    """Precedence climbing."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self.tokens = [
            _Token(found["sign"] or str(found.lastgroup), found[0], *found.span())
            for found in _TOKEN.finditer(text)
        ] + [_Token("end", "", len(text), len(text))]

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def accept(self, *kinds: str) -> bool:
        found = self.next.kind in kinds
        self.position += found
        return found

    def expect(self, kind: str) -> None:
        if not self.accept(kind):
            raise self.unexpected()

    def unexpected(self) -> InputError:
        token = self.next
        before = self.text[: token.start].strip()[-40:]
        if token.kind == "end":
            return InputError(f"The formula ends too soon, after {before!r}.")
        if token.kind == "stray" and token.text != "!":
            return InputError(f"The formula opens a quote, {token.text}, that it never closes.")
        place = f"after {before!r}" if before else "at its start"
        return InputError(f"The formula has an unexpected {token.text!r} {place}. {QUOTE_HINT}")

    def node(self, kind: str, parts: list[Expression], start: int, value: str = "") -> Expression:
        depth = _check_depth(max((part.depth + 1 for part in parts), default=0))
        text = self.text[start : self.tokens[self.position - 1].end]
        return Expression(kind, tuple(parts), value, text, depth)

    def expression(self, binding: int, depth: int) -> Expression:
        start, compared = self.next.start, False
        left = self.operand(_check_depth(depth + 1))
        while (own := _BINDING.get(sign := self.next.kind, 0)) > binding:
            if sign in ("+", "-"):
                left = self.node("+", [left, *self.summands(depth + 1)], start)
                continue
            self.position += 1
            if sign in COMPARISONS and compared:
                raise InputError(
                    "The formula chains two comparisons. For 0 < x < 1, write I((0 < x) * (x < 1))."
                )
            compared = sign in COMPARISONS
            is_power = sign in ("**", "^")
            right = self.expression(own - is_power, depth + 1)
            left = self.node("**" if is_power else sign, [left, right], start)
        return left

    def summands(self, depth: int) -> list[Expression]:
        parts = []
        while (sign := self.next) and self.accept("+", "-"):
            part = self.expression(_BINDING["+"], depth)
            parts.append(part if sign.kind == "+" else self.node("-", [part], sign.start))
        return parts

    def operand(self, depth: int) -> Expression:
        token = self.next
        if self.accept("+", "-"):
            return self.node(token.kind, [self.expression(_SIGN_BINDING, depth)], token.start)
        if self.accept("("):
            inner = self.expression(_BINDING["~"], depth)
            self.expect(")")
            return inner
        if self.accept("number", "."):
            return self.node(token.kind, [], token.start, token.text)
        if self.accept("quoted"):
            mark = token.text[0]
            name = token.text[1:-1].replace(2 * mark, mark)
            return self.node("column", [], token.start, tidy(name))
        self.expect("name")
        if not self.accept("("):
            return self.node("column", [], token.start, tidy(token.text))
        arguments = [self.expression(_BINDING["~"], depth)]
        while self.accept(","):
            arguments.append(self.expression(_BINDING["~"], depth))
        self.expect(")")
        if token.text == "Q" and [part.kind for part in arguments] == ["column"]:
            return arguments[0]
        return self.node("call", arguments, token.start, token.text.removeprefix("np."))


def _check_depth(depth: int) -> int:
    if depth > DEEPEST_NESTING:
        raise InputError(f"The formula nests more than {DEEPEST_NESTING} deep, which is the limit.")
    return depth
