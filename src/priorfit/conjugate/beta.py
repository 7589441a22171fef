"""The Beta distribution, as the prior for a probability of success."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from priorfit._base.checks import as_floats, require, require_one_index
from priorfit._base.types import FloatArray
from priorfit.conjugate import evidence
from priorfit.conjugate.arrays import (
    Shape,
    Values,
    along_last,
    as_counts,
    as_parameter,
    common_shape,
    plain,
    quiet,
    require_unique_mode,
)
from priorfit.conjugate.bells import LogitBell
from priorfit.conjugate.elicitation import through, two_quantiles
from priorfit.conjugate.empirical import Tally, fit_dirichlet
from priorfit.conjugate.parts import in_blocks, patched
from priorfit.conjugate.rate_family import NARROW_FROM, RateFamily, log_density_at_end

if TYPE_CHECKING:
    from priorfit.conjugate.counts import BetaBinomial

# Past this, SciPy's incomplete beta function overflows.
MOST_SHAPE = 1e150


def as_trials(successes: ArrayLike, trials: ArrayLike) -> tuple[FloatArray, FloatArray]:
    require_one_index({"successes": successes, "trials": trials})
    hits, tries = as_counts(successes, "successes"), as_counts(trials, "trials")
    common_shape(successes=hits.shape, trials=tries.shape)
    require(hits <= tries, hits, "successes", "no more than the trials")
    return hits, tries


def _log_density_outside(a: Values, b: Values, x: FloatArray) -> FloatArray:
    at_zero, at_one = log_density_at_end(a - 1, np.log(b)), log_density_at_end(b - 1, np.log(a))
    return np.where(x == 0, at_zero, np.where(x == 1, at_one, -np.inf))


class Beta(RateFamily):
    """The Beta distribution of a probability, with density in proportion to xᵃ⁻¹ (1 - x)ᵇ⁻¹.

    Its data are ``successes`` in ``trials``; each element is a group. ``Beta(1, 1)`` is flat.

    >>> posterior = Beta(1, 1).update(successes=6, trials=6)
    >>> posterior, posterior.prob_above(0.5)
    (Beta(a=7, b=1), 0.9921875)
    """

    _axes: ClassVar = {"a": 0, "b": 0}
    a: Values
    b: Values

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        self._set(a=as_parameter(a, "a", MOST_SHAPE), b=as_parameter(b, "b", MOST_SHAPE))

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, float]) -> Self:
        """The Beta with two given quantiles, as ``{probability: value}``."""

        def member(top: Values, width: Values) -> Any:
            return cls._of((1 + np.exp(top)) / width**2, (1 + np.exp(-top)) / width**2)

        return through(member, scipy.special.logit, *two_quantiles(quantiles, 0.0, 1.0))

    @classmethod
    def fit(cls, *, successes: ArrayLike, trials: ArrayLike) -> Self:
        """Empirical Bayes: the prior under which these groups have the most evidence.

        ``a + b`` is capped at the total trials, which it reaches if the groups do not differ. An
        outcome that no group saw counts as half of one trial.
        """
        return cls._fit_tallies(*cls._tally(successes, trials))

    @staticmethod
    def _tally(successes: ArrayLike, trials: ArrayLike) -> tuple[Tally, ...]:
        """All that ``fit`` needs of some groups. The tallies of separate batches add."""
        hits, tries = np.broadcast_arrays(*as_trials(successes, trials))
        return Tally.of_counts(hits), Tally.of_counts(tries - hits), Tally.of_counts(tries)

    @classmethod
    def _fit_tallies(cls, *tallies: Tally) -> Self:
        return cls(*fit_dirichlet(tallies[:2], tallies[2]))

    def update(self, *, successes: ArrayLike, trials: ArrayLike) -> Self:
        """The posterior."""
        hits, tries = self._read(successes, trials)
        return self._of(self.a + hits, self.b + (tries - hits))

    @quiet
    def log_evidence(self, *, successes: ArrayLike, trials: ArrayLike) -> Values:
        """The log probability of that many successes, with the binomial coefficient."""
        return plain(
            in_blocks(evidence.beta_binomial, self.a, self.b, *self._read(successes, trials))
        )

    def predictive(self, *, trials: ArrayLike = 1) -> "BetaBinomial":
        """The distribution of the successes in new trials."""
        from priorfit.conjugate.counts import BetaBinomial

        return BetaBinomial(trials, self.a, self.b)

    def mean(self) -> Values:
        return self.a / (self.a + self.b)

    @quiet
    def mode(self) -> Values:
        a, b = self.a, self.b
        require_unique_mode((a < 1) & (b < 1), "the density is unbounded at both 0 and 1")
        require_unique_mode((a == 1) & (b == 1), "the density is flat")
        inside = np.divide(a - 1, (a - 1) + (b - 1))
        return plain(np.where((a > 1) & (b > 1), inside, a > b))

    def sd(self) -> Values:
        total = self.a + self.b
        return plain(np.sqrt(self.a / total) * np.sqrt(self.b / total / (total + 1)))

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.beta(self.a, self.b)

    def _read(self, successes: ArrayLike, trials: ArrayLike) -> tuple[FloatArray, FloatArray]:
        hits, tries = as_trials(successes, trials)
        self._check_groups(successes=hits.shape, trials=tries.shape)
        return hits, tries

    @staticmethod
    def _log_likelihood(point: ArrayLike, *, successes: ArrayLike, trials: ArrayLike) -> FloatArray:
        rate, (hits, tries) = as_floats(point, "the point hypothesis"), as_trials(successes, trials)
        require((rate >= 0) & (rate <= 1), rate, "the point hypothesis", "from 0 to 1")
        common_shape(**{"the point hypothesis": rate.shape}, successes=(tries - hits).shape)
        return evidence.multinomial(along_last([rate, 1 - rate]), along_last([hits, tries - hits]))

    def _reciprocal_moments(self) -> tuple[float, float]:
        """The mean of 1 / x over 1 / the mean, less one; and the squared relative sd of 1 / x."""
        a, b = self.a, self.b
        bias = b / (a + b) / (a - 1) if a > 1 else np.inf
        return bias, b / (a - 2) / (a + b - 1) if a > 2 else np.inf

    def _bell(self) -> LogitBell:
        return LogitBell(self.a, self.b)

    def _least_shape(self) -> Values:
        return np.minimum(self.a, self.b)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        bell = self._bell()
        logs = bell.logpdf(bell.position(x)) - np.log(x * (1 - x))
        return patched(logs, (x <= 0) | (x >= 1), _log_density_outside, self.a, self.b, x)

    def _library_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        a, b = self.a, self.b
        if np.count_nonzero(lopsided := a + b > NARROW_FROM):
            # For whole numbers SciPy sums powers of a rounded 1 - x. The next float is spared that.
            a = np.where(lopsided, np.nextafter(a, np.inf), a)
        if not upper:
            return scipy.special.betainc(a, b, x)
        # The mirror image is five times as quick as the complement, wherever 1 - x is close enough.
        mirrored, rounded = scipy.special.betainc(b, a, 1 - x), (x < 0.5) & (lopsided | (x < 1e-3))
        return patched(mirrored, rounded, scipy.special.betaincc, a, b, x)

    def _library_point(self, mass: FloatArray, upper: bool) -> FloatArray:
        return (scipy.special.betainccinv if upper else scipy.special.betaincinv)(
            self.a, self.b, mass
        )

    def _draw(self, rng: "np.random.Generator", shape: Shape) -> FloatArray:
        return rng.beta(self.a, self.b, shape)
