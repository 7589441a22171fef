"""Each family on the scale where its density is one smooth bump, measured from the top.

That scale is the logit for a Beta and the logarithm for a Gamma. On it no density is infinite,
no rate underflows, and a narrow one loses no digits to its distance from zero.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import log_expit, ndtri

from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Values
from priorfit.conjugate.quadrature import DEPTH, WEIGHTS, sample
from priorfit.conjugate.special import (
    LOG_TWO_PI,
    cross,
    exact_sum,
    exp_remainder,
    log_ratio,
    stirling_remainder,
)
from priorfit.conjugate.student import standard_logpdf

# Distances from the top, in widths, at which panels first break.
_NEAR_RUNGS = (0.0, 2.0, 4.5, 8.0, 13.0, 22.0, 40.0, 100.0, 300.0, 900.0)


class Bell(ABC):
    """The density of a position u, which is zero at the top and rises with the value."""

    @abstractmethod
    def logpdf(self, u: Values) -> FloatArray: ...

    @abstractmethod
    def width(self) -> Values:
        """The smallest distance over which the density changes much."""

    @abstractmethod
    def log_stretch(self, u: Values) -> FloatArray:
        """The logarithm of the slope of the value in u."""

    @abstractmethod
    def log_size(self, u: Values) -> FloatArray:
        """The logarithm of the value's magnitude."""

    @abstractmethod
    def offset_from(self, other: Self) -> FloatArray:
        """Where our top lies among the positions of ``other``."""

    @abstractmethod
    def mean_above(self, other: Self) -> FloatArray:
        """Our mean value less that of ``other``."""

    @abstractmethod
    def shifted(self, u: FloatArray, amount: float) -> FloatArray:
        """The position of the value at u plus ``amount``: infinite if that is out of range."""

    @abstractmethod
    def scaled(self, u: FloatArray, lift: float) -> FloatArray:
        """The position of the value at u times 1 + ``lift``: infinite if that is out of range."""

    def mean_beyond(self, u: Values) -> Values:
        """What lies past a position adds this to the mean, though its probability is negligible."""
        return np.zeros(np.shape(u))

    def __getitem__(self, index: Any) -> Self:
        names = self.__dataclass_fields__  # type: ignore[attr-defined]
        return type(self)(*(np.asarray(getattr(self, name))[index] for name in names))

    def marks(self) -> FloatArray:
        """Rising positions along a first axis, which span all the mass. The ends may repeat."""
        width, rungs = self.width(), np.array(_NEAR_RUNGS)
        while True:
            steps = np.multiply.outer(np.concatenate([-rungs[:0:-1], rungs]), width)
            logs = self.logpdf(steps)
            dead = ~(logs > logs[rungs.size - 1] - DEPTH) | (np.abs(steps) > 1e295)
            if dead[0].all() and dead[-1].all():
                first = np.where(dead & (steps < 0), steps, -np.inf).max(axis=0)
                return steps.clip(first, np.where(dead & (steps > 0), steps, np.inf).min(axis=0))
            rungs = np.append(rungs, rungs[-1] * 3.0 ** np.arange(1, 9))


class RateBell(Bell):
    """The bell of a positive quantity. Its narrow methods need a width of 0.015 or less."""

    @abstractmethod
    def position(self, x: FloatArray) -> FloatArray: ...

    @abstractmethod
    def value(self, u: Values) -> FloatArray: ...

    @abstractmethod
    def lean(self) -> Values:
        """The third derivative of ``logpdf`` over the second, at the top."""

    def narrow_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        """The value with this mass beyond it: by a series, then by Newton's method if far out."""
        sign, width = -1 if upper else 1, self.width()
        u = _cornish_fisher(sign * width * ndtri(mass), width**2, self.lean())
        settled = np.abs(u) < 0.03
        for _ in range(8):
            if settled.all():
                break
            logs = np.log(self.narrow_tail(u, upper))
            step = np.nan_to_num(sign * (logs - np.log(mass)) * np.exp(logs - self.logpdf(u)))
            u = np.where(settled, u, u - step)
            settled |= np.abs(step) < 1e-7 * width
        return self.value(u)

    def narrow_tail(self, u: FloatArray, upper: bool) -> FloatArray:
        """The mass above or below each position."""
        scores = np.sqrt(2 * (self.logpdf(0.0) - self.logpdf(u)))
        # One panel, over which the density falls by about 45 powers of e.
        span = np.copysign(self.width() * (np.sqrt(scores**2 + 90) - scores), u)
        outer = np.where(scores < 40, sample(self[..., None].logpdf, u, u + span) @ WEIGHTS, 0.0)
        return np.where(np.signbit(u) == upper, 1 - outer, outer)


def _cornish_fisher(s: Values, w: Values, lean: Values) -> FloatArray:
    """A quantile of a bell, from that of a Normal, s, whose variance w is its squared width.

    These are the terms up to the fifth degree in s and √w that solve the quantile's equation,
    w u'' + s u' = u'² (eᵘ - 1) / (1 + (1 - lean) (eᵘ - 1) / 2). The rest is 1e-13 at s = 0.03.
    """
    z, k = s * s, lean * lean
    odd = 1 + (z * (k + 3) + w * (11 * k + 9)) / 144 + (z * (k + 3)) ** 2 / 69120
    odd = odd - w * (4 * z * (k - 9) * (71 * k + 45) + w * (k * (1513 * k - 9882) - 1215)) / 622080
    fourth = 3 * z * z * (k - 9) + z * w * (7 * k - 243) - 8 * w * w * (2 * k + 27)
    return s * odd + lean * (fourth / 6480 - (z + 2 * w) / 6)


def _growth(log_value: FloatArray, amount: Values) -> FloatArray:
    """log(1 + amount / value), however small the value: -inf where that is out of range."""
    log_share = np.log(np.abs(amount)) - log_value
    rise, fall = np.logaddexp(0.0, log_share), np.log1p(-np.exp(np.minimum(log_share, 0.0)))
    return np.where(amount == 0, 0.0, np.where(amount > 0, rise, fall))


@dataclass(frozen=True)
class LogitBell(RateBell):
    a: Values
    b: Values

    @cached_property
    def log_peak(self) -> FloatArray:
        a, b = self.a, self.b
        remainders = stirling_remainder(np.array([a + b, a, b]))
        return -(np.log(1 / a + 1 / b) + LOG_TWO_PI) / 2 + (
            remainders[0] - remainders[1] - remainders[2]
        )

    @cached_property
    def top(self) -> FloatArray:
        return np.log(self.a) - np.log(self.b)

    def logpdf(self, u: Values) -> FloatArray:
        total = self.a + self.b
        p, q = self.a / total, self.b / total
        # Two positive terms, where the usual a log x + b log(1 - x) cancels.
        drop = np.log1p(q * exp_remainder(-p * u) + p * exp_remainder(q * u))
        if (far := ~(drop < np.inf)).any():
            drop = np.where(far, np.logaddexp(np.log(q) - p * u, np.log(p) + q * u), drop)
        return self.log_peak - total * drop

    def position(self, x: FloatArray) -> FloatArray:
        total, rounding = exact_sum(self.a, self.b)
        excess = cross(x, total, 1.0, self.a) + x * rounding
        near = np.abs(relative := excess / ((1 - x) * self.a)) < 0.5
        return np.where(near, np.log1p(relative), np.log(x) - np.log1p(-x) - self.top)

    def value(self, u: Values) -> FloatArray:
        return self.a / (self.a + self.b * np.exp(-u))

    def lean(self) -> Values:
        return (self.b - self.a) / (self.a + self.b)

    def width(self) -> Values:
        return np.minimum(np.sqrt(1 / self.a + 1 / self.b), 1.0)

    def log_stretch(self, u: Values) -> FloatArray:
        return log_expit(self.top + u) + log_expit(-self.top - u)

    def log_size(self, u: Values) -> FloatArray:
        return log_expit(self.top + u)

    def offset_from(self, other: Self) -> FloatArray:
        excess = cross(self.a, other.b, self.b, other.a)
        return log_ratio(self.a * other.b, self.b * other.a, excess)

    def mean_above(self, other: Self) -> FloatArray:
        return cross(self.a, other.b, self.b, other.a) / (self.a + self.b) / (other.a + other.b)

    def shifted(self, u: FloatArray, amount: float) -> FloatArray:
        logit = self.top + u
        return u + _growth(log_expit(logit), amount) - _growth(log_expit(-logit), -amount)

    def scaled(self, u: FloatArray, lift: float) -> FloatArray:
        return u + np.log1p(lift) - _growth(-self.top - u, -lift)


@dataclass(frozen=True)
class LogBell(RateBell):
    shape: Values
    rate: Values

    @cached_property
    def log_peak(self) -> FloatArray:
        return (np.log(self.shape) - LOG_TWO_PI) / 2 - stirling_remainder(self.shape)

    def logpdf(self, u: Values) -> FloatArray:
        return self.log_peak - self.shape * np.where(u < np.inf, exp_remainder(u), np.inf)

    def position(self, x: FloatArray) -> FloatArray:
        return log_ratio(
            x, self.shape / self.rate, cross(x, self.rate, 1.0, self.shape) / self.rate
        )

    def value(self, u: Values) -> FloatArray:
        return self.shape / self.rate * np.exp(u)

    def lean(self) -> Values:
        return 1.0

    def width(self) -> Values:
        return np.minimum(1 / np.sqrt(self.shape), 1.0)

    def log_stretch(self, u: Values) -> FloatArray:
        return np.log(self.shape / self.rate) + u

    log_size = log_stretch

    def offset_from(self, other: Self) -> FloatArray:
        return log_ratio(self.shape / self.rate, other.shape / other.rate, self.mean_above(other))

    def mean_above(self, other: Self) -> FloatArray:
        return cross(self.shape, other.rate, other.shape, self.rate) / self.rate / other.rate

    def shifted(self, u: FloatArray, amount: float) -> FloatArray:
        return u + _growth(self.log_stretch(u), amount)

    def scaled(self, u: FloatArray, lift: float) -> FloatArray:
        return u + np.log1p(lift)


@dataclass(frozen=True)
class StudentBell(Bell):
    dof: Values
    loc: Values
    scale: Values

    def logpdf(self, u: Values) -> FloatArray:
        return standard_logpdf(self.dof, u / self.scale) - np.log(self.scale)

    def width(self) -> Values:
        return self.scale

    def log_stretch(self, u: Values) -> FloatArray:
        return np.zeros(np.shape(u))

    def log_size(self, u: Values) -> FloatArray:
        return np.log(np.abs(self.loc + u))

    def offset_from(self, other: Self) -> FloatArray:
        return self.loc - other.loc

    def mean_above(self, other: Self) -> FloatArray:
        return self.loc - other.loc

    def shifted(self, u: FloatArray, amount: float) -> FloatArray:
        return u + amount

    def scaled(self, u: FloatArray, lift: float) -> FloatArray:
        return u + lift * (self.loc + u)

    def mean_beyond(self, u: Values) -> Values:
        power_law = np.exp(self.logpdf(u) + 2 * np.log(np.abs(u))) / (self.dof - 1)
        return np.where(self.dof > 1, power_law, np.inf)
