"""The names of coefficients. They are made from keys, and never parsed back."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from priorfit._base.errors import InputError
from priorfit.regression.fit_summary import INTERCEPT
from priorfit.tables.coding import Key, Level
from priorfit.tables.design import Design
from priorfit.tables.formula import Factor


class Namer:
    def __init__(self, design: Design, met: Sequence[Key]) -> None:
        self.design = design
        # The level of a missing value must not share its name with a real one.
        self._missing, texts = "missing", {level for key in met for level in key.cell}
        while self._missing in texts:
            self._missing = f"({self._missing})"
        self._parts = {factor: _fitted_parts(factor) for factor in design.factors if factor.basis}

    def fitted_names(self, keys: Sequence[Key]) -> list[str]:
        return require_distinct([self.name(key) for key in keys])

    def name(self, key: Key, basis_part: str | None = None) -> str:
        """``basis_part`` replaces the name of the column of the term's basis."""
        term, levels = self.design.terms[key.term], iter(key.cell)
        if len(term) == 1 and term[0].basis is None and not key.cell:
            return term[0].label
        sizes = [len(self._parts[factor]) for factor in term if factor.basis]
        parts = iter(np.unravel_index(key.part, sizes) if sizes else ())
        pieces = []
        for factor in term:
            if factor.role == "levels":
                pieces.append(f"{factor.label}[{self._level(factor, next(levels))}]")
            elif factor.basis:
                pieces.append(basis_part or self._parts[factor][next(parts)])
            else:
                pieces.append(factor.label)
        return ":".join(pieces)

    def levels(self, key: Key) -> str:
        """The name of a column without its numeric factors."""
        factors = [factor for factor in self.design.terms[key.term] if factor.role == "levels"]
        pairs = zip(factors, key.cell, strict=True)
        names = [f"{factor.label}[{self._level(factor, level)}]" for factor, level in pairs]
        return ":".join(names) or self.name(key)

    def _level(self, factor: Factor, level: Level) -> str:
        if not isinstance(level, float):
            return self._missing if level is None else level
        node = factor.expression
        kind = self.design.kinds[node.value] if node.kind == "column" else "number"
        if kind == "boolean" and level in (0, 1):
            return "true" if level else "false"
        if kind in ("date", "datetime", "time") and -700_000 < level < 2_900_000:
            seconds = round(level * (3_600 if kind == "time" else 86_400), 5)
            moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
            return str({"date": moment.date(), "time": moment.time()}.get(kind, moment))
        return repr(level).removesuffix(".0")


def _fitted_parts(factor: Factor) -> list[str]:
    """Where a basis is reported in other terms than it is fitted in, its columns are numbered."""
    assert factor.basis
    if factor.basis.report_map() is None:
        return factor.basis.names(factor.expression.label)
    return [f"{factor.label}[#{part + 1}]" for part in range(factor.size)]


def require_distinct(names: list[str]) -> list[str]:
    if len({INTERCEPT, *names}) <= len(names):
        name = Counter([INTERCEPT, *names]).most_common(1)[0][0]
        raise InputError(
            f"Two coefficients would both be called {name!r}. Rename the column, or leave one of "
            "the terms out."
        )
    return names
