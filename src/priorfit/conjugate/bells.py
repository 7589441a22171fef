"""Each family on the scale where its density is one smooth bump, measured from the top.

That scale is the logit for a Beta and the logarithm for a Gamma. On it no density is infinite,
no rate underflows, and a narrow one loses no digits to its distance from zero.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Ends, Values, quiet
from priorfit.conjugate.parts import patched
from priorfit.conjugate.quadrature import DEPTH, WEIGHTS, Tabulated, sample
from priorfit.conjugate.special import (
    LARGE,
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
    def shifted(self, u: FloatArray, amount: Values) -> FloatArray:
        """The position of the value at u plus ``amount``: infinite if that is out of range."""

    @abstractmethod
    def scaled(self, u: FloatArray, lift: Values, log_factor: Values) -> FloatArray:
        """The position of the value at u times 1 + ``lift``, whose logarithm is ``log_factor``."""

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
    """The bell of a positive quantity."""

    @abstractmethod
    def position(self, x: FloatArray) -> FloatArray: ...

    @abstractmethod
    def value(self, u: Values) -> FloatArray: ...

    @abstractmethod
    def lean(self) -> Values:
        """The third derivative of ``logpdf`` over the second, at the top."""

    def series_point(self, mass: FloatArray, upper: bool) -> Ends:
        """The value with this mass beyond it, by a series, and the size of that series' ratio."""
        width = self.width()
        normal = width * scipy.special.ndtri(mass) * (-1 if upper else 1)
        ratio = np.maximum(abs(normal), 2 * width)
        return self.value(_cornish_fisher(normal, width * width, self.lean())), ratio

    @quiet
    def interval(self, level: float) -> tuple[float, float]:
        """A single bell's equal tails, by quadrature: a command need not wait for SciPy to load."""
        table, mass = Tabulated(self.logpdf, np.unique(self.marks())), np.asarray((1 - level) / 2)
        low, high = (float(self.value(table.point(mass, upper))) for upper in (False, True))
        return low, high

    def narrow_tail(self, u: FloatArray, upper: bool) -> FloatArray:
        """The mass above or below each position, for a width of 0.015 or less."""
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


def log_expit(logit: Values) -> FloatArray:
    return np.minimum(logit, 0.0) - np.log1p(np.exp(-abs(logit)))


def _growth(log_value: FloatArray, amount: Values) -> FloatArray:
    """log(1 + amount / value), however small the value: -inf where that is out of range."""
    log_share = np.log(np.abs(amount)) - log_value
    growth = np.log1p(np.maximum(np.copysign(np.exp(log_share), amount), -1.0))
    return np.where(amount == 0, 0.0, np.where(growth == np.inf, log_share, growth))


def _far_drop(p: Values, q: Values, u: Values) -> FloatArray:
    return np.logaddexp(np.log(q) - p * u, np.log(p) + q * u)


def _far_shift(logit: FloatArray, amount: Values, top: Values) -> FloatArray:
    """Across nearly the whole range, the room that is left keeps its digits only in this order."""
    side, size = np.sign(amount), abs(amount)
    behind = np.exp(log_expit(side * logit))
    return side * np.log((behind + size) / np.maximum((1 - size) - behind, 0.0)) - top


def _near_position(a: Values, b: Values, x: FloatArray) -> FloatArray:
    total, rounding = exact_sum(a, b)
    return np.log1p((cross(x, total, 1.0, a) + x * rounding) / ((1 - x) * a))


@dataclass(frozen=True)
class LogitBell(RateBell):
    a: Values
    b: Values

    @cached_property
    def log_peak(self) -> FloatArray:
        a, b = self.a, self.b
        remainders = stirling_remainder(a + b) - stirling_remainder(a) - stirling_remainder(b)
        return remainders - (np.log(1 / a + 1 / b) + LOG_TWO_PI) / 2

    @cached_property
    def top(self) -> FloatArray:
        return np.log(self.a) - np.log(self.b)

    def logpdf(self, u: Values) -> FloatArray:
        total, least = self.a + self.b, np.minimum(self.a, self.b)
        p, q = self.a / total, self.b / total
        # Two positive terms, where the usual a log x + b log(1 - x) cancels.
        drop = np.log1p(q * exp_remainder(-p * u, least) + p * exp_remainder(q * u, least))
        return self.log_peak - total * patched(drop, ~(drop < np.inf), _far_drop, p, q, u)

    def position(self, x: FloatArray) -> FloatArray:
        u = np.log(x / (1 - x)) - self.top
        rounds = (self.a > LARGE) & (self.b > LARGE) & (abs(u) < 0.5)
        return patched(u, rounds, _near_position, self.a, self.b, x)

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

    def shifted(self, u: FloatArray, amount: Values) -> FloatArray:
        logit = self.top + u
        near = u + _growth(log_expit(logit), amount) - _growth(log_expit(-logit), -amount)
        return patched(near, abs(amount) > 0.9, _far_shift, logit, amount, self.top)

    def scaled(self, u: FloatArray, lift: Values, log_factor: Values) -> FloatArray:
        return u + log_factor - _growth(-self.top - u, -lift)


@dataclass(frozen=True)
class LogBell(RateBell):
    shape: Values
    rate: Values

    @cached_property
    def top(self) -> FloatArray:
        return np.log(self.shape) - np.log(self.rate)

    @cached_property
    def log_peak(self) -> FloatArray:
        return (np.log(self.shape) - LOG_TWO_PI) / 2 - stirling_remainder(self.shape)

    def logpdf(self, u: Values) -> FloatArray:
        drop = self.shape * exp_remainder(u, self.shape)
        drop = patched(drop, u > 700, lambda shape, u: np.exp(np.log(shape) + u), self.shape, u)
        return self.log_peak - drop

    def position(self, x: FloatArray) -> FloatArray:
        shape, rate = self.shape, self.rate
        excess = patched(x * rate - shape, shape > LARGE, cross, x, rate, 1.0, shape)
        # Neither the mean nor x times the rate need be a float.
        near, far = np.log1p(excess / shape), ~((excess > -0.9 * shape) & (excess / shape < np.inf))
        return patched(near, far, lambda x, top: np.log(x) - top, x, self.top)

    def value(self, u: Values) -> FloatArray:
        return self.shape * np.exp(u) / self.rate

    def lean(self) -> Values:
        return 1.0

    def width(self) -> Values:
        return np.minimum(1 / np.sqrt(self.shape), 1.0)

    def log_stretch(self, u: Values) -> FloatArray:
        return self.top + u

    log_size = log_stretch

    def offset_from(self, other: Self) -> FloatArray:
        return log_ratio(self.shape / self.rate, other.shape / other.rate, self.mean_above(other))

    def mean_above(self, other: Self) -> FloatArray:
        return cross(self.shape, other.rate, other.shape, self.rate) / self.rate / other.rate

    def shifted(self, u: FloatArray, amount: Values) -> FloatArray:
        return u + _growth(self.log_stretch(u), amount)

    def scaled(self, u: FloatArray, lift: Values, log_factor: Values) -> FloatArray:
        return u + log_factor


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

    def shifted(self, u: FloatArray, amount: Values) -> FloatArray:
        return u + amount

    def scaled(self, u: FloatArray, lift: Values, log_factor: Values) -> FloatArray:
        # Near a lift of -1, the second form would take a far position from itself.
        near = abs(1 + lift) < 0.5
        return np.where(near, (1 + lift) * u + lift * self.loc, u + lift * (self.loc + u))

    def mean_beyond(self, u: Values) -> Values:
        power_law = np.exp(self.logpdf(u) + 2 * np.log(np.abs(u))) / (self.dof - 1)
        return np.where(self.dof > 1, power_law, np.inf)
