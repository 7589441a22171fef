"""Searches for the top of a density."""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from priorfit._base.errors import InputError
from priorfit._base.types import BoolArray, FloatArray
from priorfit.conjugate.arrays import (
    Ends,
    for_each_part,
    pad,
    plain,
    require_unique_mode,
)
from priorfit.conjugate.quadrature import Function

if TYPE_CHECKING:
    from priorfit.conjugate.distribution import Distribution

# Log densities this close are equal, as far as rounding lets us tell.
TIE = 1e-11
MOST_CLIMBS = 32


def _pick(values: FloatArray, index: Any) -> FloatArray:
    return np.take_along_axis(values, np.clip(index, 0, len(values) - 1)[None], axis=0)[0]


def is_local_maximum(logs: FloatArray) -> BoolArray:
    """Along the first axis; of a level stretch, only its start counts."""
    floor = np.full((1, *logs.shape[1:]), -np.inf)
    padded = np.concatenate([floor, logs, floor])
    return (logs > padded[:-2]) & (logs >= padded[2:])


def climb(
    log_density: Function, low: FloatArray, top: FloatArray, high: FloatArray, drop: float
) -> Ends:
    """Narrow each bracket around its peak until the ends are within ``drop`` of the top.

    Returns the tops and the half-widths of the brackets.
    """
    steps = np.linspace(0, 1, 6).reshape(-1, *[1] * top.ndim)
    open_ = np.ones(top.shape, dtype=bool)
    for _ in range(40):
        points = np.concatenate([top + (low - top) * steps[:0:-1], top + (high - top) * steps])
        logs = log_density(points)
        best = np.where(logs[5] < logs.max(axis=0), logs.argmax(axis=0), 5)
        open_ &= (logs.max(axis=0) - logs.min(axis=0) > drop) & (
            high - low > 8 * np.spacing(np.abs(top))
        )
        if not open_.any():
            break
        low, top, high = (
            np.where(open_, _pick(points, best + side), kept)
            for side, kept in ((-1, low), (0, top), (1, high))
        )
    return top, (high - low) / 2


def _polish(log_density: Function, top: FloatArray, step: FloatArray) -> FloatArray:
    """Newton steps on differences, since comparing heights finds only half of the digits."""
    offsets, polished = np.arange(-2.0, 3.0).reshape(-1, *[1] * top.ndim), top
    for _ in range(3):
        far_left, left, middle, right, far_right = log_density(polished + offsets * step)
        slope = (8 * (right - left) - (far_right - far_left)) / 12
        move = step * slope / (2 * middle - left - right)
        polished = np.where(np.abs(move) < 2 * step, polished + move, polished)
    return polished


def highest_peak(distribution: "Distribution") -> FloatArray:
    def log_density(x: FloatArray) -> FloatArray:
        return distribution._logpdf(np.round(x) if distribution.is_discrete else x)

    marks = np.sort(distribution._landmarks(), axis=0)
    finite = np.where(np.isfinite(marks), marks, marks[len(marks) // 2])
    marks = marks.clip(finite.min(axis=0), finite.max(axis=0))
    logs = log_density(marks)
    peaks = is_local_maximum(logs)
    ranked = np.argsort(-np.where(peaks, logs, -np.inf), axis=0)[
        : min(peaks.sum(axis=0).max(initial=1), MOST_CLIMBS)
    ]
    top = np.take_along_axis(marks, ranked, axis=0)
    low = np.where(marks[:, None] < top, marks[:, None], marks[0]).max(axis=0)
    high = np.where(marks[:, None] > top, marks[:, None], marks[-1]).min(axis=0)
    rough, step = climb(log_density, low, top, high, 1e-5)
    near = np.maximum(rough - 2 * step, low), np.minimum(rough + 2 * step, high)
    top = climb(log_density, near[0], rough, near[1], 1e-14)[0]
    if distribution.is_discrete:
        points = np.round(np.concatenate([top - 1, top, top + 1]))
    else:
        # At a corner or an end the polish goes astray, and the climb was exact.
        smooth = _polish(log_density, rough, step)
        top = np.where(log_density(smooth) >= log_density(top) - 10 * TIE, smooth, top)
        points = np.concatenate([marks[[0, -1]], top, marks])
    return _only_highest(distribution, points)


def _only_highest(distribution: "Distribution", points: FloatArray) -> FloatArray:
    """The first of the highest points, provided that the others are the same peak."""
    logs = distribution._logpdf(points)
    tied = logs >= logs.max(axis=0) - TIE
    first, last = (
        np.where(tied, points, np.inf).min(axis=0),
        np.where(tied, points, -np.inf).max(axis=0),
    )
    apart = distribution._tail(last, False) - distribution._tail(first, False)
    require_unique_mode(apart > 1e-4, "several values have the highest density")
    return _pick(points, tied.argmax(axis=0))


def highest_joint_peak(mixture: Any) -> Any:
    """The mode of a multivariate mixture, by expectation-maximisation from each component's."""
    members, log_weights = mixture.components, mixture._by_component()
    if not hasattr(members[0], "_blend"):
        raise InputError("The mode of this mixture is not available. Use mean() instead.")
    peaks = [member.mode() for member in members]
    shares = np.zeros((len(members), *log_weights.shape))
    for index in range(len(members)):
        for _ in range(1000):
            before = shares[index].copy()
            shares[index] = scipy.special.softmax(
                log_weights + [one.logpdf(peaks[index]) for one in members], 0
            )
            peaks[index] = members[0]._blend(members, shares[index]).mode()
            if np.abs(shares[index] - before).max() < 1e-14:
                break
    logs = np.array([mixture.logpdf(peak) for peak in peaks])
    best = logs.argmax(axis=0)
    # Two peaks are one where the components have the same shares in them.
    distinct = np.abs(shares - _pick(shares, best[None])).max(axis=1) > 1e-4
    rivals = (distinct & (logs >= logs.max(axis=0) - TIE)).any(axis=0)
    require_unique_mode(rivals, "several values have the highest density")
    return for_each_part(lambda *parts: plain(_pick(np.array(parts), pad(best, parts[0]))), *peaks)
