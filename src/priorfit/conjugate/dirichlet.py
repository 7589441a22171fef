"""The Dirichlet distribution, as the prior for the probabilities of several categories."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_generator, as_positive, require
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, Seed
from priorfit.conjugate import evidence
from priorfit.conjugate.arrays import (
    Size,
    Values,
    along_last,
    as_counts,
    as_vectors,
    draw_shape,
    plain,
    quiet,
    require_unique_mode,
    weighted_sum,
)
from priorfit.conjugate.beta import Beta
from priorfit.conjugate.counts import BetaBinomial
from priorfit.conjugate.empirical import Tally, fit_dirichlet
from priorfit.conjugate.family import Family
from priorfit.conjugate.matrices import check_dimension, outer
from priorfit.conjugate.parts import in_blocks, patched
from priorfit.conjugate.rate_family import log_density_at_end
from priorfit.conjugate.special import (
    LOG_TWO_PI,
    cross,
    deviance,
    stirling_remainder,
)


def _require_categories(values: FloatArray, name: str) -> FloatArray:
    if not values.ndim or values.shape[-1] < 2:
        raise InputError(f"{name} must have two or more categories along its last axis.")
    return values


def _log_gamma_remainder(z: FloatArray) -> FloatArray:
    """log Γ(z) less its leading terms, z log z - z."""
    return (LOG_TWO_PI - np.log(z)) / 2 + stirling_remainder(z)


def _logpdf(alpha: FloatArray, shares: FloatArray) -> FloatArray:
    shares, total = np.asfortranarray(shares), alpha.sum(axis=-1, keepdims=True)
    log_shares = np.log(shares)
    misfit = alpha * (np.log(alpha / total) - log_shares) - (alpha - total * shares)
    misfit = patched(misfit, alpha > 100, _exact_misfit, alpha, total, shares)
    inside = -_log_gamma_remainder(alpha) - misfit - log_shares
    terms = patched(inside, shares <= 0, log_density_at_end, alpha - 1, np.log(total))
    logs = terms.sum(axis=-1) + _log_gamma_remainder(total[..., 0])
    possible = (shares.min(axis=-1) >= 0) & (np.abs(shares.sum(axis=-1) - 1) < 1e-9)
    return np.where(possible & ~np.isnan(logs), logs, -np.inf)


def _exact_misfit(alpha: FloatArray, total: FloatArray, shares: FloatArray) -> FloatArray:
    return deviance(alpha, total * shares, cross(1.0, alpha, total, shares))


class Dirichlet(Family):
    """The Dirichlet distribution of probabilities that add up to 1, along the last axis.

    Its data are ``counts`` of the categories, along the last axis too.

    >>> Dirichlet([1, 1, 1]).update(counts=[4, 0, 1]).marginal(0)
    Beta(a=5, b=3)
    """

    _axes: ClassVar = {"alpha": 1}
    alpha: FloatArray

    def __init__(self, alpha: ArrayLike) -> None:
        self._set(alpha=_require_categories(as_positive(alpha, "alpha"), "alpha"))

    @classmethod
    def fit(cls, *, counts: ArrayLike) -> Self:
        """Empirical Bayes: the prior under which these groups have the most evidence.

        The sum of ``alpha`` is capped at the total count, which it reaches if the groups do not
        differ. A category that no group saw counts as half of one observation.
        """
        table = _require_categories(as_counts(counts, "counts"), "counts")
        categories = [Tally.of_counts(column) for column in np.moveaxis(table, -1, 0)]
        return cls(fit_dirichlet(categories, Tally.of_counts(table.sum(axis=-1))))

    def update(self, *, counts: ArrayLike) -> Self:
        """The posterior."""
        return type(self)(self.alpha + self._read(as_counts(counts, "counts"), "counts"))

    @quiet
    def log_evidence(self, *, counts: ArrayLike) -> Values:
        """The log probability of the counts, with the multinomial coefficient."""
        table = self._read(as_counts(counts, "counts"), "counts")
        return plain(in_blocks(evidence.dirichlet_multinomial, self.alpha, table, inner=1))

    def predictive(self, *, trials: ArrayLike = 1) -> "DirichletMultinomial":
        """The distribution of the counts in new trials."""
        return DirichletMultinomial(trials, self.alpha)

    def marginal(self, index: int) -> Beta:
        """The distribution of one category's probability."""
        return self._marginals()[..., check_dimension(index, self.alpha.shape[-1])]

    def mean(self) -> FloatArray:
        """The expected probabilities."""
        return self.alpha / self.alpha.sum(axis=-1, keepdims=True)

    def mode(self) -> FloatArray:
        """The most probable probabilities (the MAP). It is an error if they are not unique."""
        if self.alpha.shape[-1] == 2:
            return along_last([self.marginal(0).mode(), self.marginal(1).mode()])
        excess = self.alpha - 1
        reason = "with an alpha below 1, the density is unbounded along a whole edge"
        require_unique_mode((excess < 0).any(axis=-1), reason)
        require_unique_mode((excess == 0).all(axis=-1), "the density is flat")
        return excess / excess.sum(axis=-1, keepdims=True)

    def sd(self) -> FloatArray:
        """Each probability's standard deviation."""
        return self._marginals().sd()

    def cov(self) -> FloatArray:
        """The covariance matrix."""
        between = -outer(self.mean()) / (self.alpha.sum(axis=-1)[..., None, None] + 1)
        return np.where(np.eye(self.alpha.shape[-1]), outer(self.sd()), between)

    @quiet
    def logpdf(self, x: ArrayLike) -> Values:
        """The log density at the probabilities along the last axis of ``x``."""
        return plain(in_blocks(_logpdf, self.alpha, self._read(x, "x"), inner=1))

    def pdf(self, x: ArrayLike) -> Values:
        """The density at the probabilities along the last axis of ``x``."""
        return plain(np.exp(self.logpdf(x)))

    def sample(self, size: Size = None, rng: Seed = None) -> FloatArray:
        """Random probabilities, with the axes of ``size`` first."""
        generator, shape = as_generator(rng), draw_shape(size, self.alpha.shape)
        if (self.alpha.max(axis=-1) > 0.1).all():
            draws = generator.standard_gamma(self.alpha, shape)
        else:  # such draws could all underflow, but not their logarithms
            logs = np.log(generator.standard_gamma(self.alpha + 1, shape))
            logs -= generator.standard_exponential(shape) / self.alpha
            draws = np.exp(logs - logs.max(axis=-1, keepdims=True))
        draws /= (draws @ np.ones(shape[-1]))[..., None]
        return draws

    def to_scipy(self) -> Any:
        """The same distribution, of a single group, as a frozen one of ``scipy.stats``."""
        from scipy import stats

        return stats.dirichlet(self.alpha)

    def _marginals(self) -> Beta:
        # The rest are added up afresh: the total less a huge alpha would round them away.
        rest = np.zeros(self.alpha.shape)
        rest[..., 1:] = np.cumsum(self.alpha[..., :-1], axis=-1)
        rest[..., -2::-1] += np.cumsum(self.alpha[..., :0:-1], axis=-1)
        return Beta(self.alpha, rest)

    def _read(self, values: ArrayLike, name: str) -> FloatArray:
        vectors = as_vectors(values, name, self.alpha.shape[-1])
        self._check_groups(**{name: vectors.shape[:-1]})
        return vectors

    def _log_likelihood(self, point: ArrayLike, *, counts: ArrayLike) -> FloatArray:
        shares = self._read(point, "the point hypothesis")
        require(shares >= 0, shares, "the point hypothesis", "zero or more")
        total = shares.sum(axis=-1)
        require(np.abs(total - 1) < 1e-9, total, "the sum of the point hypothesis", "1")
        return evidence.multinomial(shares, as_counts(counts, "counts"))

    @classmethod
    def _blend(cls, members: Sequence[Self], shares: FloatArray) -> Self:
        return cls(1 + weighted_sum(shares, (member.alpha - 1 for member in members)))


class DirichletMultinomial(Family):
    """The counts of the categories in ``trials`` whose probabilities are Dirichlet(alpha)."""

    _axes: ClassVar = {"trials": 0, "alpha": 1}
    trials: Values
    alpha: FloatArray

    def __init__(self, trials: ArrayLike, alpha: ArrayLike) -> None:
        self._set(trials=as_counts(trials, "trials"), alpha=Dirichlet(alpha).alpha)

    def marginal(self, index: int) -> BetaBinomial:
        """The distribution of one category's count."""
        return Dirichlet(self.alpha).marginal(index).predictive(trials=self.trials)

    def mean(self) -> FloatArray:
        """The expected counts."""
        return self._marginals().mean()

    def sd(self) -> FloatArray:
        """Each count's standard deviation."""
        return self._marginals().sd()

    def logpmf(self, x: ArrayLike) -> Values:
        """The log probability of the counts along the last axis of ``x``."""
        counts = as_counts(x, "x")
        logs = Dirichlet(self.alpha).log_evidence(counts=counts)
        return plain(np.where(counts.sum(axis=-1) == self.trials, logs, -np.inf))

    logpdf = logpmf

    def pmf(self, x: ArrayLike) -> Values:
        """The probability of the counts along the last axis of ``x``."""
        return plain(np.exp(self.logpmf(x)))

    def sample(self, size: Size = None, rng: Seed = None) -> Any:
        """Random counts, with the axes of ``size`` first."""
        generator = as_generator(rng)
        shares = Dirichlet(self.alpha).sample(size, generator)
        return generator.multinomial(np.int64(self.trials), shares)

    def _marginals(self) -> BetaBinomial:
        trials = np.asarray(self.trials)[..., None]
        return Dirichlet(self.alpha)._marginals().predictive(trials=trials)
