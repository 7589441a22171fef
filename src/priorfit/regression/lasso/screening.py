"""Watching the columns outside the working set: which are about to enter, and which should have.

Their gradients come from a product in single precision. A column that its error bound neither
clears nor convicts is checked again exactly, so the rough product never decides a close case.
"""

from typing import NamedTuple

import numpy as np

from priorfit._base.types import BoolArray, FloatArray, IntArray
from priorfit.regression.lasso.compiling import entry, unsigned
from priorfit.regression.lasso.design import Design
from priorfit.regression.lasso.optimality import FORGIVEN, Penalty
from priorfit.regression.lasso.problem import Stops

# A gradient's trend is taken over this many of the last alphas.
TREND = 4
# Columns are ranked by counting them into this many grades, as a sort would cost more.
GRADES = 500


class Intake(NamedTuple):
    """Take ``surplus`` columns for each that is expected to enter, plus ``spare``, to ``most``."""

    surplus: float
    spare: int
    most: int


class _Watch(NamedTuple):
    """One value for each column."""

    gradient: FloatArray  # at the last alpha checked
    slope: FloatArray  # of the gradient in alpha
    peak: FloatArray
    missed: BoolArray  # should have been in the last working set
    grade: IntArray
    listed: IntArray


class Screen:
    def __init__(self, design: Design, penalty: Penalty, start: FloatArray, alpha: float) -> None:
        self.design, self.penalty, self.alpha, size = design, penalty, alpha, start.size
        (gradient, slope, peak), (grade, listed) = np.zeros((3, size)), np.empty((2, size), np.intp)
        self.watch = _Watch(gradient, slope, peak, np.zeros(size, bool), grade, listed)
        gradient[:] = design.correlations
        if start.any():
            with np.errstate(all="ignore"):
                gradient[:] = design.screen(design.residual(start))[0] * design.scale

    def choose(
        self, alpha: float, members: IntArray, kept: IntArray, intake: Intake
    ) -> tuple[IntArray, IntArray]:
        """The new columns for a batch that ends at ``alpha``, and slots for them."""
        counts, slots = np.zeros(2 * GRADES + 2, np.intp), np.empty(intake.most, np.intp)
        step = alpha - self.alpha
        count = _choose(self.watch, self.penalty, alpha, step, members, kept, intake, counts, slots)
        return self.watch.listed[:count], slots[:count]

    def check(
        self,
        stops: Stops,
        members: IntArray,
        path: FloatArray,
        residuals: FloatArray,
    ) -> int:
        """How many of the batch's solutions come before the first that lacks a column."""
        design, penalty, watch, batch = self.design, self.penalty, self.watch, stops.alphas
        allowed = FORGIVEN * (1 + np.abs(path).sum(axis=1))
        rough, errors = design.screen(residuals)
        bounds = np.sqrt(np.vecdot(residuals, residuals)), errors, allowed
        good, count = _scan(
            watch, penalty, batch, self.alpha, members, rough, design.scale, *bounds
        )
        self.alpha = batch[-1]
        if not stops.wanted.any():
            return batch.size
        if count and good:
            doubtful = watch.listed[:count]
            exact = design.products(residuals, doubtful)
            pull = exact if penalty.positive else np.abs(exact)
            exceeds = pull > np.outer(batch, penalty.l1[doubtful]) + allowed[:, None]
            watch.gradient[doubtful] = exact[-1]
            watch.missed[doubtful] = exceeds.any(axis=0)
            good = exceeds.any(axis=1).nonzero()[0].min(initial=good)
        return good


@entry
def _choose(
    watch: _Watch,
    penalty: Penalty,
    alpha: float,
    step: float,
    members: IntArray,
    kept: IntArray,
    intake: Intake,
    counts: IntArray,
    slots: IntArray,
) -> int:
    """List the new columns in ``watch.listed`` and their ``slots``, and return their number.

    Gradients are piecewise linear in alpha, so their trend tells which will reach their penalty.
    """
    grade, size, expected = watch.grade, watch.grade.size, 0
    for j in range(size):
        forecast = watch.gradient[j] + step * watch.slope[j]
        pull = forecast if penalty.positive else abs(forecast)
        share = pull / (pull + alpha * penalty.l1[j])
        share = share if pull > 0 and share < 2 else 0.0
        grade[j] = np.int32(share * GRADES) + GRADES * watch.missed[j]
        expected += grade[j] >= GRADES // 2
    for j in kept:
        expected -= grade[j] >= GRADES // 2
        grade[j] = 2 * GRADES + 1
    for j in range(size):
        counts[unsigned(grade[j])] += 1
    room = int(intake.surplus * expected) + intake.spare
    room, cut = room if room < intake.most else intake.most, 2 * GRADES
    while cut > 0 and counts[cut] < room:
        room, cut = room - counts[cut], cut - 1
    for j in members:  # those that make the grade stay, and none is listed again
        grade[j] = -1 if grade[j] >= cut else -2
    count = slot = 0
    for j in range(size):
        if grade[j] >= cut and (grade[j] > cut or room > 0):
            room -= grade[j] == cut
            while slot < members.size and grade[members[slot]] == -1:
                slot += 1
            watch.listed[count], slots[count] = j, slot
            count, slot = count + 1, slot + 1
    return count


@entry
def _scan(
    watch: _Watch,
    penalty: Penalty,
    batch: FloatArray,
    alpha_before: float,
    members: IntArray,
    rough: np.ndarray,
    scale: FloatArray,
    lengths: FloatArray,
    errors: FloatArray,
    allowed: FloatArray,
) -> tuple[int, int]:
    """Update the watch. Returns the first solution that surely lacks a column, and the number of
    doubtful columns, which it lists in ``watch.listed``.
    """
    size, last, peak, longest = scale.size, batch.size - 1, watch.peak, 0.0
    first = last - TREND + 1 if last >= TREND else 0
    span = batch[last] - (batch[first] if last else alpha_before)
    per_alpha = 1 / span if span < 0 else 0.0
    for j in range(size):
        gradient = rough[last, j] * scale[j]
        earlier = rough[first, j] * scale[j] if last else watch.gradient[j]
        watch.gradient[j], watch.slope[j] = gradient, (gradient - earlier) * per_alpha
        peak[j], watch.missed[j] = 0.0, False
    for row in range(batch.size):
        # Stretched so, every row meets one threshold: that of the last alpha.
        stretch = batch[last] / batch[row] if batch[row] else 1.0
        longest = lengths[row] * stretch if lengths[row] * stretch > longest else longest
        for j in range(size):
            pull = stretch * (rough[row, j] if penalty.positive else abs(rough[row, j]))
            peak[j] = peak[j] if pull <= peak[j] else pull
    for j in members:
        peak[j] = -1.0
    good, count = batch.size, 0
    for j in range(size):
        if peak[j] * scale[j] + longest * errors[j] <= batch[last] * penalty.l1[j] or peak[j] < 0:
            continue
        doubtful = False
        for row in range(batch.size):
            pull = scale[j] * (rough[row, j] if penalty.positive else abs(rough[row, j]))
            excess, error = (
                pull - batch[row] * penalty.l1[j] - allowed[row],
                lengths[row] * errors[j],
            )
            if excess > error and excess < np.inf:
                watch.missed[j], good = True, row if row < good else good
                break
            doubtful |= not excess <= -error
        watch.listed[count] = j
        count += doubtful
    return good, count
