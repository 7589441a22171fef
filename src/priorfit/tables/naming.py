"""The names of coefficients. They are made from keys, and never parsed back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from priorfit._base.errors import InputError
from priorfit.regression.fit_summary import INTERCEPT
from priorfit.tables.coding import Key, Level
from priorfit.tables.design import TIMES, Design
from priorfit.tables.formula import Factor, categorical
from priorfit.tables.source import Kind


class Namer:
    """Names the columns of a design in which the keys ``met`` occur."""

    def __init__(self, design: Design, met: Sequence[Key]) -> None:
        self._design = design
        self._parts = {factor: _fitted_parts(factor) for factor in design.factors if factor.basis}
        self._levels: dict[int, set[Level]] = defaultdict(set)
        for key in met:
            self._levels[key.term].update(key.cell)

    def name(self, key: Key, basis_part: str | None = None) -> str:
        """``basis_part`` replaces the name of the column of the term's basis."""
        term = self._design.terms[key.term]
        levels = iter(self.levels(key))
        sizes = [len(self._parts[factor]) for factor in term if factor.basis]
        parts = iter(np.unravel_index(key.part, sizes) if sizes else ())

        def piece(factor: Factor) -> str:
            if factor.basis:
                return basis_part or self._parts[factor][next(parts)]
            return next(levels) if factor.role == "levels" else factor.label

        return ":".join(map(piece, term))

    def levels(self, key: Key) -> list[str]:
        """The name of each level in a column's cell, such as ``district[north]``."""
        missing, names = "missing", []
        while missing in self._levels[key.term]:  # a real level keeps its own name
            missing = f"({missing})"
        for factor, level in zip(categorical(self._design.terms[key.term]), key.cell, strict=True):
            text = missing if level is None else _text(level, self._design.kind_of(factor))
            names.append(f"{factor.label}[{text}]")
        return names


def _text(level: str | float, kind: Kind) -> str:
    if isinstance(level, str):
        return level
    if kind == "boolean" and level in (0, 1):
        return "true" if level else "false"
    if kind in TIMES and -700_000 < level < 2_900_000:  # the days that Python's dates reach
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
