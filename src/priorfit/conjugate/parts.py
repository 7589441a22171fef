"""Working on part of an array of groups: where a formula needs another, or a block at a time.

An argument is an array or a distribution, and all broadcast against one another.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from priorfit._base.threads import parallel_map, split_evenly
from priorfit._base.types import FloatArray
from priorfit.conjugate.arrays import Shape, Values, quiet

# The temporary arrays of a block this large stay in the cache.
BLOCK = 2**15


def _shape_of(argument: Any) -> Shape:
    return getattr(argument, "batch_shape", getattr(argument, "shape", ()))


def _joint_shape(shapes: list[Shape]) -> Shape:
    distinct = set(shapes) - {()}
    return np.broadcast_shapes(*distinct) if len(distinct) > 1 else next(iter(distinct), ())


def patched(
    values: Values, chosen: Any, function: Callable[..., Values], *arguments: Any
) -> FloatArray:
    """``values``, but ``function`` of the arguments where ``chosen``. It is called only there."""
    if not getattr(chosen, "ndim", 0):
        return function(*arguments) if chosen else values
    if (count := np.count_nonzero(chosen)) == chosen.size:
        return function(*arguments)
    if not count:
        return values
    shape = _joint_shape([_shape_of(one) for one in (values, chosen, *arguments)])

    def spread(one: Any) -> Any:
        if _shape_of(one) == shape:
            return one
        return one._spread(shape) if hasattr(one, "batch_shape") else np.broadcast_to(one, shape)

    result, index = np.array(spread(values), dtype=float), np.nonzero(spread(chosen))
    result[index] = function(*(spread(one)[index] if _shape_of(one) else one for one in arguments))
    return result


def in_blocks(
    function: Callable[..., Any], *arguments: Any, most: float = BLOCK, inner: int = 0
) -> Any:
    """``function`` of the arguments, from threads that each take a block of the first axis.

    A block has about ``most`` elements or fewer. The last ``inner`` axes are never cut. A tuple of
    results is joined part by part.
    """
    shapes = [_shape_of(one) for one in arguments]
    size = math.prod(shape := _joint_shape(shapes))
    if size <= most / 4 or len(shape) <= inner:
        return function(*arguments)
    is_cut = [len(own) == len(shape) and own[0] > 1 for own in shapes]

    @quiet
    def of_block(block: slice) -> Any:
        pairs = zip(arguments, is_cut, strict=True)
        return function(*(one[block] if cut else one for one, cut in pairs))

    results = parallel_map(of_block, split_evenly(shape[0], 2 * math.ceil(size / most / 2)))
    if isinstance(results[0], tuple):
        return tuple(map(np.concatenate, zip(*results, strict=True)))
    return np.concatenate(results)
