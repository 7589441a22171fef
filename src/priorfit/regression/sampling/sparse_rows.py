"""Sweeps on the rows of tall sparse data, which hold far fewer numbers than their triangle."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from priorfit.regression.rows import Rows
from priorfit.regression.sampling.moves.state import SparseColumns
from priorfit.regression.sampling.problem import WIDE_RESOLUTION, Problem

# A stored number costs about as much as this many cells of the square that holds the triangle.
ENTRY_COST = 12
# With fewer columns than this the triangle is quick enough, and resolves a fainter noise.
MANY_COLUMNS = 200
# Centring by subtraction loses digits. It may take away this many times what it leaves.
MOST_CANCELLED = 1e4


def sweep_rows(problem: Problem, rows: Rows, target: int) -> Problem:
    """The same problem, with its residual among the rows where that is quicker."""
    design, size = problem.design, problem.divisors.size
    if not (sparse.issparse(rows.X) and design.gram.size) or problem.free.size:
        return problem
    roots = np.ones(len(rows.y)) if rows.weights is None else np.sqrt(rows.weights)
    scales = (design.squares > 0) / problem.divisors
    lean = problem.center * scales * np.linalg.norm(roots)
    if (
        size < MANY_COLUMNS
        or ENTRY_COST * rows.X.nnz + len(rows.y) > size**2
        or (lean**2 > MOST_CANCELLED * design.squares).any()
    ):
        return problem
    X = sparse.csc_array(rows.X * roots[:, None] * scales)
    stored = SparseColumns(X.indptr.astype(np.uintp), X.indices.astype(np.uint32), X.data, lean)
    response = np.append(roots * (rows.y[:, target] - problem.mean_response) / problem.unit, 0.0)
    floor = design.dof * WIDE_RESOLUTION**2
    return replace(problem, design=design._replace(sparse=stored, response=response, floor=floor))
