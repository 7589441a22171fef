"""Arrays of groups: broadcasting, checks of data, and results as plain floats."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import as_finite, as_floats, check_integer, require
from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray

# A float for one group, an array for several.
Values: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
Ends: TypeAlias = tuple[FloatArray, FloatArray]
Size: TypeAlias = int | Sequence[int] | None
Function = TypeVar("Function", bound=Callable[..., Any])


def quiet(function: Function) -> Function:
    """For a function in which infinities are expected, as the logarithm of a density of zero."""
    return np.errstate(all="ignore")(function)


def plain(values: Any) -> Values:
    """A float in place of an array with no axes."""
    return values if getattr(values, "ndim", 0) else float(values)


def common_shape(**shapes: Shape) -> Shape:
    """The shape to which these broadcast, or an error that names them."""
    if len(distinct := set(shapes.values()) - {()}) <= 1:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise InputError(
            f"These shapes do not match: {listed}. Give one value a group, or one for all."
        ) from None


def draw_shape(size: Size, batch_shape: Shape) -> Shape:
    """The axes of ``size``, followed by those of the groups."""
    lengths: Any = () if size is None else size if np.iterable(size) else (size,)
    return (*(check_integer(length, "size", least=0) for length in lengths), *batch_shape)


def as_counts(values: ArrayLike, name: str) -> FloatArray:
    counts = as_floats(values, name)[()]  # NumPy's scalars are far quicker than arrays of one
    valid = counts >= 0
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "iu"):
        valid &= (np.floor(counts) == counts) & (counts < 1e100)
    require(valid, counts, name, "a count: a whole number from 0 to 1e100")
    return counts


def as_parameter(values: ArrayLike, name: str, most: float = 1e300) -> FloatArray:
    """A shape or a rate, far enough from the ends of float64 to be summed and inverted."""
    sizes = as_floats(values, name)[()]
    require((sizes >= 1e-300) & (sizes <= most), sizes, name, f"positive, from 1e-300 to {most:g}")
    return sizes


def as_points(values: ArrayLike, name: str) -> FloatArray:
    """Places at which to ask about a distribution, which may be infinite."""
    points = as_floats(values, name)[()]
    require(points == points, points, name, "a number")
    return points


def as_vectors(values: ArrayLike, name: str, length: int) -> FloatArray:
    vectors = as_finite(values, name)
    if vectors.shape[-1:] != (length,):
        raise InputError(
            f"{name} has shape {vectors.shape}, but its last axis must have length {length}."
        )
    return vectors


def first_group(chosen: Any) -> str:
    """Words that say which group is the first ``chosen``, with a leading space; none if alone."""
    position = np.unravel_index(np.argmax(chosen), np.shape(chosen))
    return f" in group [{', '.join(map(str, position))}]" if position else ""


def along_last(parts: Iterable[Values]) -> FloatArray:
    """The parts, broadcast and stacked. Each stays contiguous, which makes sums over them quick."""
    return np.moveaxis(np.array(np.broadcast_arrays(*parts)), 0, -1)


def pad(by_group: Any, like: Values) -> Any:
    """``by_group`` with further axes for the entries of each group's vector or matrix."""
    return np.reshape(by_group, np.shape(by_group) + (1,) * (np.ndim(like) - np.ndim(by_group)))


def weighted_sum(shares: Iterable[Values], values: Iterable[Values]) -> Values:
    """The sum of each group's values times its shares. A share of zero silences an infinity."""
    pairs = ((pad(share, value), value) for share, value in zip(shares, values, strict=True))
    return plain(sum(np.where(share > 0, share * value, 0.0) for share, value in pairs))


def require_unique_mode(ambiguous: Any, reason: str) -> None:
    if np.any(ambiguous):
        raise InputError(
            f"There is no single most probable value{first_group(ambiguous)}: {reason}. "
            "Use mean() instead."
        )


def for_each_part(function: Callable[..., Values], *results: Any) -> Any:
    """``function`` of the results, or of each part where they are pairs, as mean and variance."""
    if isinstance(results[0], tuple):
        return type(results[0])(*map(function, *results))
    return function(*results)
