"""Repeated rows among more columns than distinct rows.

Such columns can fit any response, and a copy then seems to prove that there is no noise: the
posterior collapses onto zero. So there the copies only weigh a row against the others, and the
distinct rows count as the observations.
"""

from dataclasses import replace

import numpy as np

from priorfit.regression.factoring import triangle
from priorfit.regression.row_blocks import dense
from priorfit.regression.row_summary import RowSummary

# A direction of the columns, or a part of the response, is rounding below this share of the whole.
NEGLIGIBLE = 1e-10


def count_distinct_rows(summary: RowSummary, target: int) -> RowSummary:
    """The summary that one target is sampled from: the given one, unless copies make it exact.

    A summary shows copies only as a low rank. An exact fit is believed where the rank is full, or
    where rows outnumber the columns and these miss most directions.
    """
    size = summary.n_columns
    varies = np.flatnonzero(summary.spread(fit_intercept=True)[:size])
    is_tall = summary.n_rows > varies.size
    if not varies.size or (is_tall and summary.count > 2 * varies.size):
        return summary
    factor = dense(summary.factor)
    columns, response = factor[:, varies], factor[:, size + target]
    columns /= np.sqrt(summary.squares[varies])
    _, values, directions = np.linalg.svd(triangle(columns.T), full_matrices=False)
    directions = directions[values > NEGLIGIBLE * values[0]]
    along, distinct = directions @ response, len(directions) + 1
    if (
        distinct >= summary.count
        or distinct > varies.size
        or (is_tall and summary.count > 2 * distinct)
        or np.linalg.norm(response - along @ directions) >= NEGLIGIBLE * np.linalg.norm(response)
    ):
        return summary
    share = distinct / summary.count
    # With their signs fixed, the directions are the same for weights as for copies, and so are
    # the draws.
    directions *= np.copysign(np.sqrt(share), along)[:, None]
    return replace(
        summary,
        factor=directions @ factor,
        n_rows=distinct,
        count=float(distinct),
        weight=share * summary.weight,
    )
