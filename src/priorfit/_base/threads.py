"""The thread pool. Work is split between our threads, with BLAS held to one thread inside them.

The pool is as wide as BLAS is allowed to be, so ``threadpoolctl``, ``OMP_NUM_THREADS``, joblib
and Dask limit priorfit as they limit NumPy.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class _State:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.local = threading.local()
        self.pools: dict[int, ThreadPoolExecutor] = {}
        # The BLAS limit is global, so concurrent fits share one hold on it.
        self.holders = 0
        self.released_counts: list[int] = []


_state = _State()


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _release_blas() -> None:
    for library, count in zip(_blas_libraries(), _state.released_counts, strict=True):
        library.set_num_threads(count)


def _forget_threads() -> None:
    """A forked child has none of its parent's threads."""
    global _state
    if _state.holders:
        _release_blas()
    _state = _State()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def thread_count() -> int:
    """How many threads ``parallel_map`` would use if called here."""
    if getattr(_state.local, "in_pool", False):
        return 1
    with _state.lock:
        counts = _state.released_counts
        if not _state.holders:
            counts = [library.get_num_threads() for library in _blas_libraries()]
    return min(counts) if counts else os.cpu_count() or 1


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Its idle threads spin, and would take cores from the pool."""
    state = _state
    with state.lock:
        if not state.holders:
            state.released_counts = [library.get_num_threads() for library in _blas_libraries()]
            for library in _blas_libraries():
                library.set_num_threads(1)
        state.holders += 1
    try:
        yield
    finally:
        with state.lock:
            state.holders -= 1
            if not state.holders:
                _release_blas()


def _mark_pool_thread() -> None:
    _state.local.in_pool = True


def parallel_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """``function`` of each item, in order. An error or Ctrl-C cancels the items not yet begun."""
    pending = list(items)
    threads = thread_count() if len(pending) > 1 else 1
    if threads == 1:
        return [function(item) for item in pending]
    with _state.lock:
        if threads not in _state.pools:
            _state.pools[threads] = ThreadPoolExecutor(threads, "priorfit", _mark_pool_thread)
        pool = _state.pools[threads]
    with serial_blas():
        # Once polars is imported, Ctrl-C interrupts only a wait that has a time limit.
        return list(pool.map(function, pending, timeout=threading.TIMEOUT_MAX / 2))


def part_count(most: int) -> int:
    """The largest power of two up to ``most``, as such a number of parts suits most machines.

    Callers derive ``most`` from the data alone, so that sums round alike on any number of threads.
    """
    return 1 << max(1, most).bit_length() - 1


def split_evenly(size: int, parts: int) -> list[slice]:
    """At most ``parts`` slices of nearly equal length that cover ``range(size)``."""
    parts = max(1, min(parts, size))
    return [slice(*ends) for ends in pairwise(size * part // parts for part in range(parts + 1))]


def blocks(span: slice, length: int) -> Iterator[slice]:
    """Consecutive slices of at most ``length`` that cover ``span``."""
    for start in range(span.start, span.stop, length):
        yield slice(start, min(start + length, span.stop))
