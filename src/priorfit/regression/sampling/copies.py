"""Where copies would seem to prove that there is no noise, the distinct rows are the observations.

The copies then only weigh a row against the others.
"""

from dataclasses import replace

import numpy as np

from priorfit.regression.copies import could_be_copies
from priorfit.regression.factoring import pivoted_cholesky, triangle
from priorfit.regression.row_blocks import dense
from priorfit.regression.row_summary import RowSummary

# A direction of the columns, or a part of the response, is rounding below this share of the whole.
NEGLIGIBLE = 1e-10


def count_distinct_rows(summary: RowSummary, target: int) -> RowSummary:
    """The summary that one target is sampled from: the given one, unless copies make it exact."""
    size, dof = summary.n_columns, summary.count - 1
    varies = np.flatnonzero(summary.spread(fit_intercept=True)[:size])
    ranks = range(1, min(summary.factor.shape[0], varies.size) + 1)
    doubtful = [rank for rank in ranks if could_be_copies(rank, dof, varies.size)]
    if not doubtful:
        return summary
    factor = dense(summary.factor)
    columns, response = factor[:, varies], factor[:, size + target]
    columns /= np.sqrt(summary.squares[varies])
    crossed = columns @ columns.T
    clear_rows, _ = pivoted_cholesky(crossed, np.full(len(crossed), np.sqrt(crossed.max()) / 100))
    if len(clear_rows) > doubtful[-1]:
        return summary  # a quick bound on the rank settles most cases
    _, values, directions = np.linalg.svd(triangle(columns.T), full_matrices=False)
    directions = directions[values > NEGLIGIBLE * values[0]]
    along, distinct = directions @ response, len(directions) + 1
    missed = np.linalg.norm(response - along @ directions)
    if len(directions) not in doubtful or missed >= NEGLIGIBLE * np.linalg.norm(response):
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
