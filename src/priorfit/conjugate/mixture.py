"""A weighted mixture of distributions. A mixture of conjugate priors is itself conjugate."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_generator, as_nonnegative, require
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray, Seed
from priorfit.conjugate.arrays import (
    Shape,
    Size,
    Values,
    along_last,
    common_shape,
    draw_shape,
    for_each_part,
    pad,
    plain,
    quiet,
    weighted_sum,
)
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.family import Family, show
from priorfit.conjugate.parts import BLOCK
from priorfit.conjugate.special import log_sum_exp


class Mixture(Distribution):
    """One of the ``components``, with probabilities in proportion to the ``weights``.

    The last axis of ``weights`` runs over the components. The data are those of the components:
    ``update`` updates each, and moves weight to those with the most evidence. Where they are
    multivariate, intervals and probabilities come through ``marginal``.

    >>> from priorfit import Beta
    >>> Mixture([Beta(1, 1), Beta(2, 1)], [0.5, 0.5]).update(successes=1, trials=1).weights
    array([0.42857143, 0.57142857])
    """

    def __init__(self, components: Iterable[Any], weights: ArrayLike) -> None:
        is_listed = isinstance(components, Iterable) and getattr(components, "batch_shape", True)
        members = tuple(components) if is_listed else ()
        if not members or not all(isinstance(one, Family | Distribution) for one in members):
            raise InputError("components must list priorfit distributions, such as pf.Beta(1, 1).")
        if len({_kind(member) for member in members}) > 1:
            raise InputError("components must all describe the same kind of quantity.")
        shares = as_nonnegative(weights, "weights")
        if shares.shape[-1:] != (len(members),):
            raise InputError(
                f"weights has shape {shares.shape}, but its last axis must have one weight for "
                f"each of the {len(members)} components."
            )
        require(shares.max(axis=-1) > 0, shares.max(axis=-1), "the largest of weights", "positive")
        self._assemble(members, quiet(np.log)(shares))

    @quiet
    def _assemble(self, members: tuple[Any, ...], log_weights: FloatArray) -> None:
        shapes = {f"components[{index}]": one.batch_shape for index, one in enumerate(members)}
        groups = common_shape(**shapes, weights=log_weights.shape[:-1])
        self._components = tuple(
            one if one.batch_shape == groups else one._spread(groups) for one in members
        )
        # Logarithms let a component that one batch of data all but rules out recover in the next.
        log_weights = log_weights - log_weights.max(axis=-1, keepdims=True)
        log_weights = log_weights - log_sum_exp(log_weights)[..., None]
        self._log_weights = np.broadcast_to(log_weights, (*groups, len(members)))

    def _with(self, members: Iterable[Any], log_weights: FloatArray) -> Self:
        mixture = object.__new__(type(self))
        mixture._assemble(tuple(members), log_weights)
        return mixture

    def _spread(self, groups: Shape) -> Self:
        return self._with(self.components, self._log_weights + np.zeros((*groups, 1)))

    @property
    def components(self) -> tuple[Any, ...]:
        """The distributions that are mixed."""
        return self._components

    @property
    def weights(self) -> FloatArray:
        """The probability of each component, along the last axis."""
        return np.exp(self._log_weights)

    @property
    def _block(self) -> float:
        return max(getattr(member, "_block", BLOCK) for member in self.components)

    @property
    def batch_shape(self) -> Shape:
        return self._log_weights.shape[:-1]

    def __getitem__(self, groups: Any) -> Self:
        """Some of the groups, chosen as from an array."""
        members = [member[groups] for member in self.components]
        return self._with(members, along_last(one[groups] for one in self._by_component()))

    def __repr__(self) -> str:
        members = [repr(member) for member in self.components[:6]]
        listed = ", ".join(members + ["..."] * (len(self.components) > 6))
        return f"Mixture([{listed}], weights={show(self.weights)})"

    def update(self, **data: Any) -> Self:
        """The posterior, a mixture of the components' posteriors."""
        log_weights = self._log_joint(data)
        return self._with((member.update(**data) for member in self.components), log_weights)

    @quiet
    def log_evidence(self, **data: Any) -> Values:
        """The log probability of the data."""
        return plain(log_sum_exp(self._log_joint(data)))

    def predictive(self, **design: Any) -> Self:
        """The distribution of new data, a mixture of the components' predictions."""
        return self._with((one.predictive(**design) for one in self.components), self._log_weights)

    def marginal(self, index: Any) -> Self:
        """The distribution of one entry, where the components are multivariate."""
        if self._is_univariate:
            raise InputError("This mixture has one dimension, so it is its own marginal.")
        return self._with((one.marginal(index) for one in self.components), self._log_weights)

    @quiet
    def mean(self) -> Values:
        return for_each_part(self._average, *(member.mean() for member in self.components))

    @quiet
    def sd(self) -> Values:
        def spread(*moments: Values) -> Values:
            means, sds = moments[: len(self.components)], moments[len(self.components) :]
            centre = self._average(*means)
            squares = (
                np.hypot(sd, mean - centre) ** 2 for mean, sd in zip(means, sds, strict=True)
            )
            return plain(np.sqrt(self._average(*squares)))

        means = [member.mean() for member in self.components]
        return for_each_part(spread, *means, *(member.sd() for member in self.components))

    @quiet
    def mode(self) -> Values:
        if self._is_univariate:
            return super().mode()
        from priorfit.conjugate.peaks import highest_joint_peak

        return highest_joint_peak(self)

    @quiet
    def logpdf(self, *x: ArrayLike) -> Values:
        if self._is_univariate:
            return super().logpdf(*x)
        return plain(self._mix_logs(along_last(one.logpdf(*x) for one in self.components)))

    def logpmf(self, x: ArrayLike) -> Values:
        """The log probability of ``x``, where the components count things."""
        if not hasattr(self.components[0], "logpmf"):
            raise InputError("The components of this mixture are not counts. Use pdf or logpdf.")
        return self.logpdf(x)

    def pmf(self, x: ArrayLike) -> Values:
        """The probability of ``x``, where the components count things."""
        return plain(np.exp(self.logpmf(x)))

    def sample(self, size: Size = None, rng: Seed = None) -> Values:
        generator = as_generator(rng)
        uniform = generator.random(draw_shape(size, self.batch_shape))
        chosen = (uniform[..., None] >= np.cumsum(self.weights, axis=-1)[..., :-1]).sum(axis=-1)
        draws = self.components[0].sample(size, generator)
        for index, member in enumerate(self.components[1:], 1):

            def replace(kept: Values, new: Values, mine: Any = chosen == index) -> Values:
                return plain(np.where(pad(mine, new), new, kept))

            draws = for_each_part(replace, draws, member.sample(size, generator))
        return draws

    def support(self) -> tuple[Values, Values]:
        if not self._is_univariate:
            raise InputError("This mixture is multivariate. Choose an entry with .marginal(i).")
        return self._support

    @cached_property
    def _support(self) -> tuple[Values, Values]:
        lows, highs = zip(*(member.support() for member in self.components), strict=True)
        return plain(along_last(lows).min(axis=-1)), plain(along_last(highs).max(axis=-1))

    @property
    def _is_univariate(self) -> bool:
        first = self.components[0]
        return (
            first._is_univariate if isinstance(first, Mixture) else isinstance(first, Distribution)
        )

    @property
    def is_discrete(self) -> bool:
        return self._is_univariate and self.components[0].is_discrete

    @cached_property
    def _stacked(self) -> Any:
        """The components as one object, which answers for them all in one call, if they can be."""
        self.support()
        family = type(self.components[0])
        alike = issubclass(family, Family) and all(type(one) is family for one in self.components)
        return family._stack(self.components) if alike else None

    def _each(self, method: str, x: FloatArray, *arguments: Any) -> FloatArray:
        """What each component answers, along a last axis."""
        if self._stacked is not None:
            return getattr(self._stacked, method)(x[..., None], *arguments)
        return along_last(getattr(one, method)(x, *arguments) for one in self.components)

    def _by_component(self) -> FloatArray:
        return np.moveaxis(self._log_weights, -1, 0)

    def _average(self, *values: Values) -> Values:
        return weighted_sum(np.exp(self._by_component()), values)

    @quiet
    def _mix_logs(self, logs: FloatArray) -> FloatArray:
        return log_sum_exp(np.where(self._log_weights > -np.inf, self._log_weights + logs, -np.inf))

    def _log_joint(self, data: dict[str, Any]) -> FloatArray:
        return self._log_weights + along_last(one.log_evidence(**data) for one in self.components)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return self._mix_logs(self._each("_logpdf", x))

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        weights = self.weights
        return (weights * self._each("_tail", x, upper)).sum(axis=-1) / weights.sum(axis=-1)

    def _just_below(self, x: FloatArray) -> FloatArray:
        return self._each("_just_below", x).min(axis=-1)

    def _search_range(self, mass: FloatArray, upper: bool) -> tuple[Values, Values]:
        points = self._each("_tail_point", mass, upper)
        return points.min(axis=-1), points.max(axis=-1)

    def _landmarks(self) -> FloatArray:
        return np.concatenate([member._landmarks() for member in self.components])


def _kind(member: Any) -> Any:
    """What components must share: being counts or measurements, or a family and a dimension."""
    if isinstance(member, Mixture):
        return _kind(member.components[0])
    if isinstance(member, Distribution):
        return member.is_discrete
    return type(member), *(np.shape(one)[len(member.batch_shape) :] for one in member._parameters())
