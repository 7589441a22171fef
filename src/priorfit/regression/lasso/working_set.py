"""The exact solver on wide data, where the whole Gram matrix is out of reach.

It solves a batch of alphas on a working set of columns, then checks them all against every column
with one matrix product, and accepts them up to the first that wants another column. The product is
in single precision; any column that its error bound cannot clear is checked again exactly.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from priorfit._base.threads import blocks
from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.lasso.active_set import solve_on_gram
from priorfit.regression.lasso.designs import Design
from priorfit.regression.lasso.optimality import ROUNDING, Penalty, duality_gaps
from priorfit.regression.lasso.problem import Solutions
from priorfit.regression.row_blocks import dense

# A batch ends where alpha has fallen to this share, or at this length.
BATCH_RATIO = 0.58
LONGEST_BATCH = 32
# The set takes this many columns for each that is expected to enter, and some more.
SURPLUS = 2.0
SPARE = 40


class WorkingSet:
    """Some standardised columns and their Gram matrix. A slot is reused once it is not wanted."""

    def __init__(self, design: Design) -> None:
        self.design, self.members = design, np.empty(0, np.intp)
        self.gram, self.store = np.empty((0, 0)), np.empty((0, design.roots.size))
        self.block, self.lean = design.columns(self.members)

    def hold(self, wanted: np.ndarray) -> None:
        """Make sure that the columns marked in ``wanted`` are members."""
        vacant = np.flatnonzero(~wanted[self.members])
        wanted[self.members] = False
        new, held = np.flatnonzero(wanted), self.members.size
        if not new.size:
            return
        size = held + max(new.size - vacant.size, 0)
        slots = np.concatenate([vacant[: new.size], np.arange(held, size)])
        self.members = np.concatenate([self.members, np.empty(size - held, np.intp)])
        self.members[slots] = new
        block, lean = self.design.columns(new)
        if size > len(self.gram):
            self.gram = _enlarged(self.gram[:held, :held], (size + size // 2,) * 2)
        if sparse.issparse(block):
            self.block, self.lean = self.design.columns(self.members)
            products = dense(block @ self.block.T) - np.outer(lean, self.lean)
        else:
            if size > len(self.store):
                self.store = _enlarged(self.block, (len(self.gram), block.shape[1]))
            self.store[slots] = block
            self.block, self.lean = self.store[:size], np.zeros(size)
            products = block @ self.block.T
        self.gram[slots, :size] = products
        self.gram[:size, slots] = products.T

    def residuals(self, coef: FloatArray) -> FloatArray:
        residuals = self.design.target - coef @ self.block
        if self.lean.any():
            residuals += np.outer(coef @ self.lean, self.design.roots)
        return residuals


def _enlarged(matrix: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    larger = np.empty(shape)
    larger[: len(matrix), : matrix.shape[1]] = matrix
    return larger


def exact_gradient(design: Design, coef: FloatArray) -> FloatArray:
    support = np.flatnonzero(coef)
    block, lean = design.columns(support)
    residual = design.target - coef[support] @ block + (coef[support] @ lean) * design.roots
    return _exact_products(design, residual[None], np.arange(coef.size))[0]


def solve_by_working_sets(
    design: Design, penalty: Penalty, alphas: FloatArray, start: FloatArray, most_active: float
) -> Iterator[Solutions]:
    """Yield the solutions at falling ``alphas``, a batch at a time."""
    held, coef, rank = WorkingSet(design), start, int(np.count_nonzero(design.roots))
    gradient = exact_gradient(design, start) if start.any() else design.correlations
    level, slope = alphas[0], np.zeros(start.size)
    kept = np.flatnonzero(start)
    while alphas.size and np.count_nonzero(coef) < most_active:
        batch = alphas[: np.count_nonzero(alphas[:LONGEST_BATCH] >= BATCH_RATIO * alphas[0])]
        held.hold(_choose(gradient + (batch[-1] - level) * slope, batch[-1], penalty, coef, kept))
        members = held.members
        given = design.correlations[members], penalty.take(members), batch
        path = solve_on_gram(held.gram, *given, coef[members], rank)
        residuals = held.residuals(path)
        inside = residuals @ held.block.T
        trend, suspects, outside = _check(design, penalty, batch, members, residuals, path)
        excess = _excess(outside, penalty.take(suspects), batch)
        own = np.where(
            path == 0, 0.0, _excess(inside - path * given[1].l2 * batch[:, None], given[1], batch)
        ).max(axis=1)
        allowed = ROUNDING * (1 + np.abs(path).sum(axis=1)) + 2 * np.maximum(own, 0)
        violations = excess > allowed[:, None]
        good = int(np.append(violations.any(axis=1), True).argmax())
        if good:
            both = np.concatenate([members, suspects])
            gap = duality_gaps(
                np.hstack([path[:good], np.zeros((good, suspects.size))]),
                np.hstack([inside[:good], outside[:good]]),
                design.correlations[both],
                penalty.take(both),
                batch[:good],
            )
            used = np.flatnonzero(path[:good].any(axis=0))
            used = used[members[used].argsort()]
            yield Solutions(members[used], path[:good, used], gap)
        coef = np.zeros(start.size)
        coef[members] = path[min(good, batch.size - 1)]
        # Without progress nothing leaves the set, so it must end up large enough.
        kept = members if not good else members[path[min(good, batch.size - 1) :].any(axis=0)]
        wanted = violations.any(axis=0)
        worst = np.argsort(-(excess[:, wanted] / (batch[:, None] + 1e-300)).max(axis=0))[
            : SPARE + members.size
        ]
        kept = np.concatenate([kept, suspects[wanted][worst]])
        if len(trend) > 1 and batch[-1] < batch[max(-batch.size, -TREND)]:
            slope = (trend[-1] - trend[0]) / (batch[-1] - batch[max(-batch.size, -TREND)])
        elif batch[-1] < level:
            slope = (trend[-1] - gradient) / (batch[-1] - level)
        gradient, level, alphas = trend[-1], batch[-1], alphas[good:]


TREND = 4


def _choose(
    forecast: FloatArray, alpha: float, penalty: Penalty, coef: FloatArray, kept: IntArray
) -> np.ndarray:
    """Mark the columns to hold: those kept, and those whose forecast gradient comes nearest."""
    with np.errstate(all="ignore"):
        pull = np.fmax((forecast if penalty.positive else np.abs(forecast)) / penalty.l1, -1.0)
    pull[kept] = -np.inf
    expected = np.count_nonzero(pull > alpha)
    count = min(SPARE + min(int(SURPLUS * expected), SPARE + 2 * kept.size), pull.size)
    wanted = np.zeros(pull.size, bool)
    wanted[np.argpartition(pull, -count)[-count:]] = wanted[kept] = True
    return wanted


def _excess(gradient: FloatArray, penalty: Penalty, alphas: FloatArray) -> FloatArray:
    return (gradient if penalty.positive else np.abs(gradient)) - alphas[:, None] * penalty.l1


def _check(
    design: Design,
    penalty: Penalty,
    batch: FloatArray,
    members: IntArray,
    residuals: FloatArray,
    path: FloatArray,
) -> tuple[FloatArray, IntArray, FloatArray]:
    """Rough gradients at two alphas near the batch's end; the outsiders that may exceed their
    penalty; and their gradients, exact wherever it matters.
    """
    # Scaled so, every row meets the same threshold: that of the last alpha.
    stretch = batch[-1] / batch if batch[-1] else np.ones(batch.size)
    rough, errors = design.screen(residuals * stretch[:, None])
    lengths = np.sqrt(np.vecdot(residuals, residuals))
    with np.errstate(all="ignore"):
        peak = (rough if penalty.positive else np.abs(rough)).max(axis=0) * design.scale
        clear = peak + (lengths * stretch).max() * errors <= batch[-1] * penalty.l1
        clear[members] = True
        suspects = np.flatnonzero(~clear)
        outside = rough[:, suspects] * design.scale[suspects] / stretch[:, None]
        margin = _excess(outside, penalty.take(suspects), batch)
        sure = (np.abs(margin) > 2 * lengths[:, None] * errors[suspects] + 1e-9).all(axis=0)
        ends = [max(-batch.size, -TREND), -1][batch.size == 1 :]
        trend = rough[ends] * design.scale / stretch[ends, None]
    outside[:, ~sure] = _exact_products(design, residuals, suspects[~sure])
    trend[:, suspects] = outside[ends]
    return trend, suspects, outside


def _exact_products(design: Design, residuals: FloatArray, chosen: IntArray) -> FloatArray:
    products = np.empty((len(residuals), chosen.size))
    length = chosen.size + 1 if sparse.issparse(design.X) else 64 + 200_000 // design.roots.size
    for span in blocks(slice(0, chosen.size), length):
        products[:, span] = residuals @ design.columns(chosen[span])[0].T
    return products
