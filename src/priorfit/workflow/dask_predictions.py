"""Predictions for a Dask frame, as a Dask frame that is computed when it is asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

from priorfit.tables.cluster import frame_template


def predict_lazily(predict: Callable[[Any], Any], frame: Any) -> Any:
    """``predict`` takes and gives a pandas frame. Trying it on no rows finds faults at once."""
    from dask import delayed

    # As a task of its own, the fit goes to each worker once instead of with every partition.
    shared = delayed(partial(_of_partition, predict), traverse=False)
    template = _of_partition(predict, frame_template(frame))
    return frame.map_partitions(_call, shared, meta=template, enforce_metadata=False)


def _call(partition: Any, function: Callable[[Any], Any]) -> Any:
    return function(partition)


def _of_partition(predict: Callable[[Any], Any], partition: Any) -> Any:
    # pandas would give a partition without notes another type than one with some.
    return predict(partition).astype({"note": "string"})
