"""The axis on which ``bayes_rule`` integrates: x itself, but logarithmic close to a finite end.

Floats cannot come closer to 1 than 1e-16, yet a Beta(1, 0.001) has 96% of its mass there. Close to
an end a density is a power of the distance, so on this axis it carries on as a straight line.
"""

from dataclasses import dataclass

import numpy as np

from priorfit._base.types import FloatArray
from priorfit.conjugate.quadrature import Function


@dataclass(frozen=True)
class _End:
    place: float
    inward: int
    margin: float

    @property
    def joint(self) -> float:
        """Where the logarithmic stretch begins."""
        return self.place + self.inward * self.margin

    @property
    def grain(self) -> float:
        """The distance between the floats next to the end."""
        return max(abs(np.nextafter(self.place, self.inward * np.inf) - self.place), 2.0**-1000)

    def depth(self, t: FloatArray) -> FloatArray:
        """log(distance / margin), which is negative beyond the joint."""
        return self.inward * (t - self.joint) / self.margin

    def log_density(self, function: Function, depth: FloatArray) -> FloatArray:
        """``function`` at these depths, interpolated between floats where they lie far apart."""
        grains = np.exp(depth + np.log(self.margin / self.grain))
        coarse = grains < 1e12
        grains = np.where(coarse, np.maximum(np.floor(grains), 1), grains)
        logs = function(self.place + self.inward * self.grain * grains)
        if coarse.any():
            grains, first = grains[coarse], logs[coarse]
            rise = function(self.place + self.inward * self.grain * (grains + 1)) - first
            beyond = depth[coarse] - np.log(grains * (self.grain / self.margin))
            # A rise that is only rounding must not be carried out to an infinite depth.
            rise = np.where(np.isfinite(rise) & (np.abs(rise) > 1e-11), rise, 0.0)
            logs[coarse] = first + np.where(rise == 0, 0.0, rise * beyond / np.log1p(1 / grains))
        return logs


class Axis:
    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high
        self.ends = [
            _End(place, inward, min(abs(place) or 1.0, high - low) / 1024)
            for place, inward in ((low, 1), (high, -1))
            if np.isfinite(place)
        ]

    def position(self, x: FloatArray) -> FloatArray:
        t = x = np.clip(x, self.low, self.high)
        for end in self.ends:
            depth = np.log(end.inward * (x - end.place) / end.margin)
            t = np.where(depth < 0, end.joint + end.inward * end.margin * depth, t)
        return t

    def value(self, t: FloatArray) -> FloatArray:
        x = t
        for end in self.ends:
            depth = end.depth(t)
            x = np.where(depth < 0, end.place + end.inward * end.margin * np.exp(depth), x)
        return x

    def inner_value(self, t: FloatArray) -> FloatArray:
        """The value, kept off the ends, at which a user's function may not be defined."""
        x = self.value(t)
        for end in self.ends:
            x = np.where(np.abs(x - end.place) < end.grain, end.place + end.inward * end.grain, x)
        return x

    def log_stretch(self, t: FloatArray) -> FloatArray:
        """The logarithm of the slope of x in t."""
        return sum((np.minimum(end.depth(t), 0.0) for end in self.ends), np.zeros(t.shape))

    def log_density(self, function: Function, t: FloatArray) -> FloatArray:
        """The log density of x at these positions. ``function`` never sees an end itself."""
        logs, middle = np.empty(t.shape), np.ones(t.shape, dtype=bool)
        for end in self.ends:
            if (close := end.depth(t) < 0).any():
                logs[close] = end.log_density(function, end.depth(t[close]))
                middle &= ~close
        logs[middle] = function(t[middle])
        return logs

    def bulk(self, landmarks: FloatArray) -> FloatArray:
        """The distinct positions of a prior's landmarks, and the joints."""
        t = np.append(self.position(landmarks), [end.joint for end in self.ends])
        return np.unique(t[np.abs(t) < 1e300])

    def ladder(self, first: float, last: float) -> FloatArray:
        """Positions that run out to both ends in growing steps, from the bulk between two."""
        rungs = 4.0 ** np.arange(-1, 499)
        steps = (last - first) * rungs
        parts = [first - steps] * (self.low == -np.inf) + [last + steps] * (self.high == np.inf)
        for end in self.ends:
            inward = end.margin * rungs[rungs >= 1]
            parts.append(
                end.place + end.inward * inward[inward < min(self.high - self.low, 1e300) / 2]
            )
            parts.append(end.joint - end.inward * end.margin * 2.0 ** np.arange(36))
        ladder = np.concatenate([[first, last], *parts])
        return ladder[np.abs(ladder) < 1e300]
