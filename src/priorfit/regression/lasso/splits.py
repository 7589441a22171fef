"""Splits of the rows into training and test rows, from whatever ``cv`` is."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.errors import InputError
from priorfit._base.types import IntArray
from priorfit.regression.folds import Folds
from priorfit.regression.rows import Rows


class Split(NamedTuple):
    """Numbers of rows that have weight. ``train`` is None where it is the other splits' tests."""

    train: IntArray | None
    test: IntArray


def split_rows(rows: Rows, cv: Any, groups: ArrayLike | None) -> list[Split]:
    """``cv`` is our own folds, a scikit-learn splitter, or pairs of training and test rows."""
    if groups is not None and np.shape(groups) != (len(rows.y),):
        raise InputError(
            f"X has {len(rows.y):,} rows but groups has shape {np.shape(groups)}. Give one for "
            "each row."
        )
    weighted = np.ones(len(rows.y), bool) if rows.counts is None else rows.counts > 0
    if isinstance(cv, Folds):
        return _deal(cv, weighted, groups)
    y = rows.y[:, 0] if rows.y.shape[1] == 1 else rows.y
    pairs = cv.split(rows.X, y, groups) if hasattr(cv, "split") else cv
    splits = [_check_pair(pair, weighted) for pair in pairs]
    splits = [(train, test) for train, test in splits if train.size and test.size]
    if not splits:
        raise InputError("cv gives no split with both training and test rows.")
    if _is_partition(splits, np.flatnonzero(weighted)):
        return [Split(None, test) for _, test in splits]
    return [Split(*pair) for pair in splits]


def require_two_folds(n_folds: int, unit: str = "sample") -> None:
    if n_folds < 2:
        raise InputError(
            f"Cross-validation cannot hold anything out of {n_folds} {unit} or fold. Give more "
            "rows, or a number as alpha."
        )


def _deal(folds: Folds, weighted: np.ndarray, groups: ArrayLike | None) -> list[Split]:
    if groups is None:
        fold_of_row = folds.assign(weighted.size)
    else:
        try:
            labels, group_of_row = np.unique(np.asarray(groups), return_inverse=True)
        except TypeError:
            raise InputError("groups mixes text with numbers or missing values.") from None
        fold_of_row = folds.assign(labels.size)[group_of_row]
    chosen = np.flatnonzero(weighted)
    fold_of_row = fold_of_row[chosen].astype(np.min_scalar_type(folds.count))  # sorts by radix
    in_order = chosen[np.argsort(fold_of_row, kind="stable")]
    ends = np.bincount(fold_of_row).cumsum().tolist()
    splits = [Split(None, in_order[a:b]) for a, b in zip([0, *ends], ends, strict=False) if a < b]
    require_two_folds(len(splits), "sample" if groups is None else "group")
    return splits


def _check_pair(pair: Any, weighted: np.ndarray) -> tuple[IntArray, IntArray]:
    numbers = np.arange(weighted.size)
    try:
        train, test = (np.sort(numbers[side]) for side in pair)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"Each split of cv must be a pair of arrays that pick among the {weighted.size:,} "
            f"rows, for training and for testing: {error}."
        ) from None
    return train[weighted[train]], test[weighted[test]]


def _is_partition(splits: list[tuple[IntArray, IntArray]], everything: IntArray) -> bool:
    def cover(pieces: Any) -> bool:
        return np.array_equal(np.sort(np.concatenate(pieces), kind="stable"), everything)

    return cover([test for _, test in splits]) and all(map(cover, splits))
