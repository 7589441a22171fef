"""The posterior of a linear function under beliefs: one normal for each node of the noise."""

import numpy as np
from scipy.special import ndtr, ndtri

from priorfit._base.types import FloatArray
from priorfit.conjugate import Mixture, StudentT
from priorfit.conjugate.family import show


class NoiseMixture(Mixture):
    """Such a mixture is close to normal, so its quantiles need only a few Newton steps."""

    def __init__(self, means: FloatArray, sds: FloatArray, probabilities: FloatArray) -> None:
        # Unlike a Normal, a StudentT may have a scale of zero or infinity.
        nodes = range(len(probabilities))
        super().__init__(
            [StudentT(np.inf, means[..., at], sds[..., at]) for at in nodes], probabilities
        )
        self._nodes = means, sds, probabilities

    def __repr__(self) -> str:
        return f"<posterior with mean {show(self.mean())} and sd {show(self.sd())}>"

    def _tail_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        if not hasattr(self, "_nodes") or np.ndim(mass):  # a part of the whole, or many masses
            return super()._tail_point(mass, upper)
        (means, sds, probabilities), sign, wanted = self._nodes, -1 if upper else 1, ndtri(mass)
        point = sign * (means @ probabilities) + wanted * (sds @ probabilities)
        for _ in range(8):
            scores = (point[..., None] - sign * means) / sds
            # Through the normal quantile function the tail is nearly a straight line.
            reached = ndtri(ndtr(scores) @ probabilities)
            slope = (np.exp((reached[..., None] ** 2 - scores**2) / 2) / sds) @ probabilities
            point = point + (wanted - reached) / slope
            if (np.abs(wanted - reached) < 1e-6).all():  # the step just taken squares that error
                return sign * point
        return super()._tail_point(mass, upper)
