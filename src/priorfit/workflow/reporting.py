"""Coefficients as people want them: a polynomial in powers of x, not as it was fitted."""

import numpy as np
from scipy import sparse

from priorfit.curves.reported import Reported
from priorfit.regression.model import LinearFit
from priorfit.tables.coding import Key
from priorfit.tables.formula import Factor, label
from priorfit.tables.layout import Layout
from priorfit.tables.naming import require_distinct

# Weights on rows of [intercept, *coefficients].
_Combination = dict[int, float]


def report(layout: Layout, fit: LinearFit, *, has_intercept: bool) -> tuple[Reported, list[str]]:
    """The reported coefficients, and the terms that have to stay as they were fitted."""
    names, unmapped = list(layout.names), []
    matrix = sparse.eye_array(1 + len(names), format="csr")
    for index, term in enumerate(layout.design.terms):
        bases = [(factor, factor.basis.report_map()) for factor in term if factor.basis]
        if all(mapping is None for _, mapping in bases):
            continue
        (factor, mapping), columns = bases[0], layout.columns_of_term[index]
        firsts = [layout.keys[column] for column in columns if layout.keys[column].part == 0]
        homes = [_home_of_constant(layout, key, factor, has_intercept) for key in firsts]
        if len(bases) > 1 or mapping is None or (None in homes and mapping[0, 1:].any()):
            unmapped.append(label(term))
            continue
        assert factor.basis
        changes, parts = sparse.lil_array(matrix.shape), factor.basis.names(factor.expression.label)
        for key, home in zip(firsts, homes, strict=True):
            start = layout.positions[key]
            span = slice(1 + start, 1 + start + len(parts))
            changes[span, span] = mapping[1:, 1:] - np.eye(len(parts))
            for row, weight in (home or {}).items():
                changes[[row], span] = weight * mapping[:1, 1:]
            names[start : start + len(parts)] = [layout.namer.name(key, part) for part in parts]
        matrix = matrix + changes.tocsr()
    return Reported(fit, matrix, require_distinct(names)), unmapped


def _home_of_constant(
    layout: Layout, key: Key, basis: Factor, has_intercept: bool
) -> _Combination | None:
    """Where a constant added to the basis goes: to the same column without the basis."""
    rest = tuple(factor for factor in layout.design.terms[key.term] if factor != basis)
    if not rest:
        return {0: 1.0} if has_intercept else None
    if rest not in layout.design.terms:
        return None
    host = Key(layout.design.terms.index(rest), key.cell, 0)
    if host in layout.positions:
        return {1 + layout.positions[host]: 1.0}
    if len(rest) == 1 and has_intercept and key.cell:  # a reference level is 1 less the others
        return {0: 1.0} | {1 + column: -1.0 for column in layout.columns_of_term[host.term]}
    return None
