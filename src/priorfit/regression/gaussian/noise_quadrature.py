"""Integrating the noise out under beliefs, for several problems at once."""

import math
from typing import NamedTuple

import numpy as np

from priorfit._base.types import FloatArray, IntArray

# Nodes whose log density lies this far below the peak carry no weight in float64.
NEGLIGIBLE = 40.0


class NoiseNodes(NamedTuple):
    """Values of the noise sd and their posterior probabilities, one problem after another."""

    sds: FloatArray
    probabilities: FloatArray
    log_evidences: FloatArray  # one for each problem


class NoiseLikelihood(NamedTuple):
    """Of the noise, with the coefficients integrated out. Arrays have one row for each problem."""

    rss: FloatArray
    strengths: FloatArray  # how well the data measure each axis of the beliefs
    surprises: FloatArray  # how far along it they lie from what was believed
    dof: float

    def integrate(self, noise_sd: float | None) -> NoiseNodes:
        if noise_sd is not None:
            problems, log_sds = np.arange(len(self.rss)), np.full(len(self.rss), math.log(noise_sd))
            return NoiseNodes(np.exp(log_sds), np.ones(len(problems)), self._at(problems, log_sds))
        problems, log_sds, values, step = self._cover_peaks()
        peaks = _peaks(problems, values)
        weights = np.exp(values - peaks[problems])
        totals = np.bincount(problems, weights)
        # The prior 1/σ² is 2 for each unit of log σ.
        log_evidences = peaks + np.log(2 * step * totals)
        return NoiseNodes(np.exp(log_sds), weights / totals[problems], log_evidences)

    def _at(self, problems: IntArray, log_sds: FloatArray) -> FloatArray:
        variance = np.exp(2 * log_sds)
        squares, surprises = (
            (each.T**2).take(problems, axis=1) for each in (self.strengths, self.surprises)
        )
        each = np.log1p(squares / variance) + surprises / (variance + squares)
        residual = self.dof * (math.log(2 * math.pi) + 2 * log_sds) + self.rss[problems] / variance
        return -(residual + each.sum(axis=0)) / 2

    def _cover_peaks(self) -> tuple[IntArray, FloatArray, FloatArray, float]:
        """Evenly spaced nodes wherever there is mass: their problems, places, values and spacing.

        A belief at odds with the data can give the noise two narrow peaks. ``sharpness`` bounds
        their curvature, and so how far a coarse lattice can underestimate one.
        """
        dof, sharpness = self.dof, 2 * self.dof
        largest = self.rss + np.vecdot(self.surprises, self.surprises)
        lows = np.log(self.rss / dof) / 2 - 2 - math.log1p(1 / dof)
        highs = np.log(largest / dof) / 2 + 4 + NEGLIGIBLE / dof
        lattice, step = np.linspace(0, (highs - lows).max(), 64, retstep=True)
        problems, nodes = np.arange(len(lows)).repeat(64), (lows[:, None] + lattice).ravel()
        while True:
            values = self._at(problems, nodes)
            kept = values > _peaks(problems, values)[problems] - NEGLIGIBLE - sharpness * step**2
            problems, nodes = problems[kept], nodes[kept]
            if step < min(0.7 / math.sqrt(sharpness), 0.15):
                return problems, nodes, values[kept], float(step)
            step /= 2
            problems, nodes = problems.repeat(2), (nodes[:, None] + [-step / 2, step / 2]).ravel()


def _peaks(problems: IntArray, values: FloatArray) -> FloatArray:
    return np.maximum.reduceat(values, problems.searchsorted(np.arange(problems[-1] + 1)))
