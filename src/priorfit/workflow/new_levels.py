"""Levels that the fit never met. Their coefficients keep the prior, which widens the interval."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from priorfit._base.types import FloatArray, Matrix
from priorfit.regression.model import LinearFit, Model, UncertainFit
from priorfit.tables.coding import Block, Key
from priorfit.tables.formula import categorical, label
from priorfit.tables.layout import Layout
from priorfit.workflow.estimation import penalty_factors


def prior_sds(
    unseen: Sequence[Key], layout: Layout, model: Model, fit: LinearFit, level: float
) -> FloatArray:
    """The prior sd of each unseen coefficient, over the noise's. It is infinite if flat."""
    if not (unseen and model.shrinks):
        return np.full(len(unseen), np.inf)
    factors, by_term, by_factor = penalty_factors(model, layout), {}, {0.0: np.inf}
    for term in {key.term for key in unseen}:
        # A new level is penalised as most of its term's levels are.
        own = layout.columns_of_term[term]
        factor = float(np.median(factors[own])) if own else 1.0
        if factor not in by_factor:
            by_factor[factor] = fit.unseen_sd(level, factor) if isinstance(fit, UncertainFit) else 0
        by_term[term] = by_factor[factor]
    scales = layout.scales_of(unseen) if getattr(model, "standardize", True) else 1.0
    return np.array([by_term[key.term] for key in unseen]) / scales


def added_variance(columns: Matrix, sds: FloatArray) -> FloatArray:
    """What coefficients with these prior sds add to each row of their columns."""
    squares, flat = columns * columns, np.isinf(sds)
    return np.where(squares @ flat.astype(float), np.inf, squares @ np.where(flat, 0.0, sds**2))


def new_level_notes(
    blocks: Sequence[Block], unseen: Sequence[Key], layout: Layout, *, shrinks: bool
) -> Iterator[pl.Series]:
    """A note for each set of factors, so that ``group`` and ``x:group`` do not both speak."""
    ending = "is new" if shrinks else "is new, and a flat prior says nothing of it"
    new, terms, told = {key[:2] for key in unseen}, {key.term for key in unseen}, set()
    for block in blocks:
        term = layout.design.terms[block.term]
        if block.term not in terms or (subject := categorical(term) or term) in told:
            continue
        told.add(subject)
        if block.codes is None:  # the flag of a column that never had a gap before
            texts, codes = [None, f"{label(term)} {ending}"], (block.parts[0] != 0).astype(np.intp)
        else:
            keys, codes = (Key(block.term, cell, 0) for cell in block.cells), block.codes
            texts = [
                f"{':'.join(layout.namer.levels(key))} {ending}" if key[:2] in new else None
                for key in keys
            ]
        yield pl.Series(texts, dtype=pl.String).gather(codes)
