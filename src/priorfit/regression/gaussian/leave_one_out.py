"""Exact leave-one-out errors at many alphas, from one more pass over the rows.

Leaving a row out divides its residual by its slack, one minus its leverage. Both are their
least-squares values plus a sum over the spectrum, so all alphas are two matrix products.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorfit._base.errors import InputError
from priorfit._base.types import EPSILON, BoolArray, FloatArray, IntArray, Matrix
from priorfit.regression.factoring import centre_rows
from priorfit.regression.gaussian.search import maximize
from priorfit.regression.gaussian.system import RidgeSystem
from priorfit.regression.row_blocks import RowBlocks, column_squares, dense
from priorfit.regression.row_summary import summarize
from priorfit.regression.rows import Rows

# One minus the leverage has lost too many digits below this, and is found another way.
SMALL_SLACK = 1e-4
# A row with less slack than this is one that least squares fits exactly.
NO_SLACK = 1e-19
# A singular vector with a larger rounding error stays out of the least-squares values, where the
# sum over the spectrum would have to cancel it.
BLURRED = 1e-9


class Scores(NamedTuple):
    """Some weighted rows, as least squares sees them."""

    left: FloatArray  # their entries in the left singular vectors
    slack: FloatArray
    residuals: FloatArray


class LeaveOneOut:
    def __init__(self, system: RidgeSystem, rows: Rows) -> None:
        if system.summary.n_rows < 2:
            raise InputError("Leave-one-out needs two rows or more, but there is only 1 sample.")
        self.system, self.rows = system, rows
        weights = rows.weights
        self.used = np.arange(len(rows.y)) if weights is None else np.flatnonzero(weights)
        chosen = None if len(self.used) == len(rows.y) else self.used
        self.blocks = RowBlocks(rows, chosen, system.summary.origin)

    def mse(self, alphas: FloatArray) -> FloatArray:
        """The weighted mean squared error as targets x k, at alphas of shape (1 or targets, k)."""
        if self.system.shrunk.is_wide:
            tight, scores = np.arange(len(self.used)), self._wide_scores
            total = np.zeros((self.rows.y.shape[1], alphas.shape[1]))
        else:
            total, tight = self._sum_over_slack_rows(alphas)
            scores = self._tight_scores(tight)
        exact = scores.slack < NO_SLACK
        scores = Scores(scores.left, scores.slack * ~exact, scores.residuals * ~exact[:, None])
        # The free columns alone fit these rows, so at every alpha the shortcut is 0 / 0.
        alone = exact & (column_squares(scores.left.T) < NO_SLACK)
        total += self._squared_errors(Scores(*(each[~alone] for each in scores)), alphas)
        for row in tight[alone]:
            total += self._refit_without(row, alphas)
        return total / self.system.summary.weight

    def best_alpha(self) -> FloatArray:
        """For each target, the alpha of least error. Past the range searched, nothing changes."""
        squares, typical = self.system.spectrum.values**2, self.system.typical_alpha
        n_targets = self.rows.y.shape[1]
        if not squares.size:
            return np.full(n_targets, typical)
        low = squares[self._blurred].max(initial=min(squares.min(), typical) * 1e-6)
        return maximize(lambda alphas: -self.mse(alphas), low, squares.max() * 1e6, typical)

    def _squared_errors(self, scores: Scores, alphas: FloatArray) -> FloatArray:
        values, along = self.system.spectrum.values, self.system.projections[0]
        alphas = np.maximum(alphas, 1e-30 * values.min(initial=1.0) ** 2)[..., None]
        kept = np.where(self._blurred, -(values**2), alphas) / (values**2 + alphas)
        # A last row adds the least-squares values within the products.
        kept = np.concatenate([kept, np.ones_like(alphas)], axis=2)
        squared = np.vstack([scores.left.T**2, scores.slack])
        left = np.vstack([scores.left.T, np.empty_like(scores.slack)])
        shared_slack = kept[0] @ squared if len(kept) == 1 else None
        totals = np.empty((along.shape[1], alphas.shape[1]))
        for target, own in enumerate(np.broadcast_to(kept, (len(totals), *kept.shape[1:]))):
            left[-1] = scores.residuals[:, target]
            errors = (own * np.append(along[:, target], 1.0)) @ left
            errors /= own @ squared if shared_slack is None else shared_slack
            totals[target] = np.vecdot(errors, errors)
        return totals

    @cached_property
    def _to_left(self) -> FloatArray:
        """Maps centred rows to their entries in the left singular vectors."""
        system = self.system
        return system.lift(system.from_spectrum(np.diag(1 / system.spectrum.values**2)))

    @cached_property
    def _blurred(self) -> BoolArray:
        if self.system.shrunk.is_wide:
            return np.zeros(len(self.system.spectrum.values), dtype=bool)
        return EPSILON * self.system.lengths[: len(self._to_left)] @ np.abs(self._to_left) > BLURRED

    @cached_property
    def _to_scores(self) -> FloatArray:
        """Maps a block to its rows of the orthonormal basis of the fit, then of the residuals."""
        system, summary = self.system, self.system.summary
        size, n_targets, left = summary.n_columns, summary.n_targets, self._to_left
        free = system.free_root
        fitted = left * ~self._blurred @ system.projections[0]
        fitted += free @ (system.free.basis.T @ system.targets)
        transform = np.zeros((self.blocks.width, 1 + left.shape[1] + free.shape[1] + n_targets))
        transform[1 : 1 + size, :-1] = np.hstack([left, free, np.zeros((size, n_targets))])
        transform[1 : 1 + size, -n_targets:] = -fitted
        transform[1 + size :, -n_targets:] = np.eye(n_targets)
        transform[0] = (-summary.offset if system.fit_intercept else summary.origin) @ transform[1:]
        transform[0, -1 - n_targets] = system.fit_intercept / np.sqrt(summary.weight)
        return transform

    def _split(self, block: Matrix) -> tuple[FloatArray, FloatArray, FloatArray]:
        """A block's rows of the left singular vectors, the least-squares basis and residuals."""
        scores, n_targets = block @ self._to_scores, self.rows.y.shape[1]
        basis = scores[:, :-n_targets]
        if self._blurred.any():
            basis = np.delete(basis, np.flatnonzero(self._blurred), axis=1)
        return scores[:, : len(self._blurred)], basis, scores[:, -n_targets:]

    def _sum_over_slack_rows(self, alphas: FloatArray) -> tuple[FloatArray, IntArray]:
        """The squared errors of the ordinary rows, and the positions of the others."""

        def of_block(block: Matrix, span: slice) -> tuple[FloatArray, IntArray]:
            left, basis, residuals = self._split(block)
            slack = 1 - column_squares(basis.T)
            tight = np.flatnonzero(slack < SMALL_SLACK)
            slack[tight] = np.inf
            total = self._squared_errors(Scores(left, slack, residuals), alphas)
            return total, span.start + tight

        return self.blocks.total(
            of_block, lambda one, other: (one[0] + other[0], np.append(one[1], other[1]))
        )

    def _tight_scores(self, tight: IntArray) -> Scores:
        """Slack and residual from the other rows' entries of the hat matrix, which do not cancel.

        With leverage h, those entries have squares that sum to h (1 - h), and products with the
        other residuals that sum to -h times the row's own.
        """
        rank, n_targets = len(self.system.spectrum.values), self.rows.y.shape[1]
        if not tight.size:
            return Scores(np.empty((0, rank)), np.empty(0), np.empty((0, n_targets)))
        own_blocks = RowBlocks(self.rows, self.used[tight], origin=self.blocks.origin)
        left, own, _ = self._split(own_blocks.whole())

        def of_block(block: Matrix, span: slice) -> FloatArray:
            _, basis, residuals = self._split(block)
            hat = basis @ own.T
            inside = np.flatnonzero((span.start <= tight) & (tight < span.stop))
            hat[tight[inside] - span.start, inside] = 0.0
            return np.column_stack([column_squares(hat), -hat.T @ residuals])

        sums = self.blocks.total(of_block) / column_squares(own.T)[:, None]
        return Scores(left, sums[:, 0], sums[:, 1:])

    @cached_property
    def _wide_scores(self) -> Scores:
        """Wide data's stand-in rows are the rows turned, so turning back gives the scores."""
        system, weights = self.system, self.rows.weights
        roots = np.ones(len(self.used)) if weights is None else np.sqrt(weights[self.used])
        block = np.column_stack([roots, np.eye(len(roots))])
        sums = roots @ block
        turn = dense(centre_rows(sparse.csr_array(block) if self.blocks.is_sparse else block, sums))
        if not system.fit_intercept:
            turn = np.vstack([turn, roots / np.linalg.norm(roots)])
        basis = np.hstack([system.spectrum.left, system.free.basis])
        along = turn.T @ basis
        slack = np.zeros(len(roots))
        if basis.shape[1] < len(basis):
            slack = column_squares(turn - basis @ along.T)
        return Scores(
            along[:, : len(system.spectrum.values)], slack, turn.T @ system.projections[1]
        )

    def _refit_without(self, row: int, alphas: FloatArray) -> FloatArray:
        system, left_out = self.system, self.rows.take(self.used[row : row + 1])
        summary = summarize(self.rows, np.delete(self.used, row))
        rest = RidgeSystem(summary, system.reach, fit_intercept=system.fit_intercept)
        paths = [rest.path(own) for own in alphas]
        errors = [left_out.y - coef @ dense(left_out.X)[0] - intercept for coef, intercept in paths]
        own = errors[0].T if len(errors) == 1 else np.diagonal(errors, axis1=0, axis2=2).T
        return own**2 * (1.0 if left_out.weights is None else left_out.weights)
