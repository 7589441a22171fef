"""Bayes' rule for any one-dimensional prior and any likelihood, by adaptive quadrature."""

from functools import cached_property
from typing import Any

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import quiet
from priorfit.conjugate.axis import Axis
from priorfit.conjugate.discrete_posterior import DiscretePosterior
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.joint import Joint, call, require_possible
from priorfit.conjugate.peaks import climb, is_local_maximum
from priorfit.conjugate.quadrature import DEPTH, Function, Tabulated, integrate, subdivide
from priorfit.conjugate.rate_family import log_density_at_end

POINTS_PER_PIECE = 256
MOST_PEAKS = 2000
# An integrand that still matters this far out is taken to diverge.
FAR = 1e100


@quiet
def bayes_rule(prior: Any, log_likelihood: Function) -> "Posterior | DiscretePosterior":
    """The posterior from any one-dimensional prior and any likelihood.

    ``prior`` is one of ours or a frozen SciPy distribution, continuous or discrete.
    ``log_likelihood`` takes a vector of values of the unknown and returns one number for each;
    -inf rules a value out. The result has the methods of a ``Distribution``, ``expect`` and
    ``log_normalizer``, the log evidence.

    Every local maximum of a scan of some 20,000 points is followed to its top, however narrow. A
    spike is missed only if it raises none of those points above its neighbours.

    >>> from priorfit import Beta
    >>> posterior = bayes_rule(Beta(1, 1), lambda rate: 6 * np.log(rate))
    >>> round(posterior.prob_above(0.5), 10), round(posterior.expect(lambda rate: rate), 10)
    (0.9921875, 0.875)
    """
    joint = Joint(prior, log_likelihood)
    return DiscretePosterior(joint) if joint.is_discrete else Posterior(joint)


def _survey(
    log_function: Function, scan: FloatArray, logs: FloatArray, coarse: FloatArray
) -> tuple[FloatArray, float]:
    """Edges that no peak can hide between, and the log of the integral's rough size.

    They are the ``coarse`` edges, and a ladder up both sides of each peak of the ``scan``.
    """
    peaks = np.flatnonzero(is_local_maximum(logs))
    peaks = peaks[np.argsort(-logs[peaks])[:MOST_PEAKS]]
    low, high = scan[np.maximum(peaks - 1, 0)], scan[np.minimum(peaks + 1, scan.size - 1)]
    tops, widths = climb(log_function, low, scan[peaks], high, 1.0)
    heights = log_function(tops) + np.log(widths)
    masses = logs + np.log(np.gradient(scan))
    size = max(heights.max(), masses.max())
    live = np.append(np.flatnonzero(masses > size - DEPTH), peaks[heights > size - DEPTH])
    first, last = scan[max(live.min() - 1, 0)], scan[min(live.max() + 1, scan.size - 1)]
    rungs = widths[:, None] * 4.0 ** np.arange(40)
    rungs = np.where(rungs < 32 * (high - low)[:, None], rungs, 0.0)
    ladders = tops[:, None] + np.concatenate([-rungs, rungs], axis=1)
    edges = np.concatenate([[first, last], coarse, ladders[heights > size - DEPTH].ravel()])
    return np.unique(edges.clip(first, last)), float(size)


class Posterior(Distribution):
    """The result of ``bayes_rule`` for a continuous prior.

    Attributes:
        log_normalizer: The log evidence, if the likelihood included its constants.
    """

    _block = np.inf  # the user's likelihood may not be safe in threads

    def __init__(self, joint: Joint) -> None:
        self._joint, self._axis, self._log_size = joint, Axis(joint.low, joint.high), 0.0
        bulk = self._axis.bulk(joint.landmarks())
        ladder = np.unique(self._axis.ladder(bulk[0], bulk[-1]))
        scan = np.union1d(subdivide(bulk, POINTS_PER_PIECE), subdivide(ladder, 3))
        logs = self._on_axis(scan)
        require_possible(logs)
        if logs.argmax() in (0, scan.size - 1):
            raise InputError("The prior times the likelihood has no finite integral.")
        coarse = np.append(subdivide(bulk, 4), ladder)
        edges, self._log_size = _survey(self._on_axis, scan, logs, coarse)
        self._table = Tabulated(self._on_axis, edges)
        self.log_normalizer = self._log_size + float(np.log(self._table.total))

    def __repr__(self) -> str:
        return f"Posterior(mean={self.mean():.6g}, sd={self.sd():.6g})"

    @quiet
    def expect(self, function: Function) -> float:
        """The posterior mean of a vectorised function. Of a likelihood, it is a prediction."""
        positive = self._expect_positive(function)
        return positive - self._expect_positive(lambda x: -call(function, x, "function"))

    def mean(self) -> float:
        return self._mean

    def sd(self) -> float:
        return self._sd

    def support(self) -> tuple[float, float]:
        return self._axis.low, self._axis.high

    @cached_property
    def _mean(self) -> float:
        origin = self.median()  # so that an offset does not multiply the error
        return origin + self.expect(lambda x: x - origin)

    @cached_property
    @quiet
    def _sd(self) -> float:
        if not np.isfinite(self._mean):
            return np.inf
        return self._expect_positive(lambda x: (x - self._mean) ** 2) ** 0.5

    def _on_axis(self, t: FloatArray) -> FloatArray:
        logs = self._axis.log_density(self._joint, t) - self._log_size
        # A point of infinite density, as at the centre of a horseshoe prior, holds no mass itself.
        return np.where(logs < np.inf, logs + self._axis.log_stretch(t), -np.inf)

    def _expect_positive(self, function: Function) -> float:
        """The mean of the positive part of ``function``."""

        def log_integrand(t: FloatArray) -> FloatArray:
            logs = self._on_axis(t)
            live = logs > -np.inf
            values = call(function, self._axis.inner_value(t[live]), "function")
            # Where the posterior is vanishingly faint, the function may overflow unpunished.
            values[~np.isfinite(values) & (logs[live] < -300)] = 0
            logs[live] += np.log(np.maximum(values, 0.0))
            return logs

        edges = self._table.edges
        scan = np.unique(subdivide(edges, 16))
        logs = log_integrand(scan)
        if not np.isfinite(top := logs.max()):
            return float(np.exp(top))
        edges, size = _survey(log_integrand, scan, logs, edges)
        far = np.array([end for end in (-FAR, FAR) if edges[0] < end < edges[-1]])
        if (log_integrand(far) + np.log(FAR) > size - 15).any():
            return np.inf
        total = integrate(lambda t: log_integrand(t) - size, edges)
        return float(np.exp(size) * total / self._table.total)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        logs = np.full(x.shape, -np.inf)
        inside = (x > self._axis.low) & (x < self._axis.high)
        logs[inside] = self._joint(x[inside])
        for end in self._axis.ends:
            if (x == end.place).any():
                nearest, second = self._joint(end.place + end.inward * end.grain * np.array([1, 2]))
                power = np.round((second - nearest) / np.log(2), 4) if nearest > -np.inf else 1
                logs[x == end.place] = log_density_at_end(power, nearest)
        return logs - self.log_normalizer

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return self._table.tail(self._axis.position(x), upper)

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        return self._axis.value(self._table.point(mass, upper))

    def _landmarks(self) -> FloatArray:
        ends = [end.place for end in self._axis.ends]
        return np.union1d(self._axis.value(subdivide(self._table.edges, 4)), ends)
