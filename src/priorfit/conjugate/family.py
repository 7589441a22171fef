"""What the families share: immutable parameters that broadcast, indexing and a readable repr."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Shape, Values, common_shape


def show(values: Values) -> str:
    """Numbers for a repr, with the middle of a long array left out."""
    formatter: Any = {"float_kind": "{:.12g}".format}
    text = np.array2string(np.asarray(values), separator=", ", threshold=9, formatter=formatter)
    return " ".join(text.split())


def _frozen(values: FloatArray, shape: Shape) -> FloatArray:
    kept = np.array(values)
    if not kept.ndim and math.prod(shape) < 1000:  # quicker than a broadcast view
        kept = np.full(shape, kept)
    kept.flags.writeable = False
    return kept if kept.shape == shape else np.broadcast_to(kept, shape)


class Family:
    """A distribution given by named parameters, each with one value a group."""

    # For each parameter, how many of its last axes belong to one group: 2 for a matrix.
    _axes: ClassVar[dict[str, int]]
    _batch_shape: Shape

    def _set(self, **parameters: Any) -> None:
        """Keep read-only copies of checked parameters, broadcast over the groups."""
        if not any(value.ndim for value in parameters.values()):  # the quick way for one group
            vars(self).update(
                {name: float(value) for name, value in parameters.items()}, _batch_shape=()
            )
            return
        splits = {name: value.ndim - self._axes[name] for name, value in parameters.items()}
        groups = common_shape(**{name: parameters[name].shape[: splits[name]] for name in splits})
        vars(self)["_batch_shape"] = groups
        for name, value in parameters.items():
            shape = groups + value.shape[splits[name] :]
            vars(self)[name] = _frozen(value, shape) if shape else float(value)

    @classmethod
    def _of(cls, *parameters: Values) -> Self:
        """One with parameters that need no checks."""
        family = object.__new__(cls)
        family._set(**dict(zip(cls._axes, map(np.asarray, parameters), strict=True)))
        return family

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: make a new one.")

    @property
    def batch_shape(self) -> Shape:
        """The shape of the array of groups: ``()`` for a single distribution."""
        return self._batch_shape

    def _parameters(self) -> list[Values]:
        return [getattr(self, name) for name in self._axes]

    def _check_groups(self, **shapes: Shape) -> None:
        common_shape(**shapes, groups=self.batch_shape)

    def _spread(self, groups: Shape) -> Self:
        """The same distribution, repeated over more groups."""
        rank = len(self.batch_shape)
        parameters = self._parameters()
        return self._of(
            *(np.broadcast_to(one, groups + np.shape(one)[rank:]) for one in parameters)
        )

    @classmethod
    def _stack(cls, members: Sequence[Self]) -> Self:
        """One object whose last axis of groups runs over ``members``, which have the same shape."""
        axis = len(members[0].batch_shape)
        columns = zip(*(member._parameters() for member in members), strict=True)
        return cls._of(*(np.moveaxis(np.array(column), 0, axis) for column in columns))

    def __getitem__(self, groups: Any) -> Self:
        """Some of the groups, chosen as from an array."""
        if not self.batch_shape:
            raise InputError(f"{self} is a single distribution, with no groups to choose from.")
        index = groups if isinstance(groups, tuple) else (groups,)
        whole = slice(None)
        parts = [getattr(self, name)[*index, *[whole] * own] for name, own in self._axes.items()]
        return self._of(*parts)

    def __iter__(self) -> Iterator[Self]:
        if not self.batch_shape:
            raise TypeError(f"{self} is a single distribution, with no groups to iterate over.")
        return (self[group] for group in range(self.batch_shape[0]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return all(map(np.array_equal, self._parameters(), other._parameters()))

    def __hash__(self) -> int:
        return hash(tuple(tuple(np.ravel(values)) for values in self._parameters()))

    def __reduce__(self) -> tuple[type[Self], tuple[Values, ...]]:
        return type(self), tuple(self._parameters())

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={show(getattr(self, name))}" for name in self._axes)
        return f"{type(self).__name__}({listed})"
