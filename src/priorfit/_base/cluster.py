"""Running tasks on Dask: reaching a scheduler, and adding the tasks' results in a tree.

Dask is an optional extra, so nothing here imports it before a user has brought it.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, TypeVar

from priorfit._base.errors import InputError
from priorfit._base.progress import note, track
from priorfit._base.threads import blocks

Total = TypeVar("Total")

# How many results one task adds: the most that it holds at once, and the base of the tree's depth.
BRANCHES = 4
CONNECT_SECONDS = 10
PROGRESS_STEPS = 50


def is_dask(data: object) -> bool:
    """Whether this is a Dask array, frame or series."""
    return type(data).__module__.startswith("dask")


def needs_one_process(reason: str) -> InputError:
    return InputError(
        f"This fit cannot run on Dask, because {reason}, and only summaries leave the workers. "
        "Change that, or fit in one process: call .compute() on the data, and give no scheduler."
    )


def task(function: Callable[..., Any], name: str, *inputs: Any) -> Any:
    """A call that a worker will make, under the name that Dask's dashboard shows."""
    from uuid import uuid4

    from dask import delayed

    key = f"priorfit-{name}-{uuid4().hex}"
    return delayed(function, name=key, traverse=False)(*inputs, dask_key_name=key)


def add_up(
    tasks: Sequence[Any], add: Callable[[Total, Total], Total], scheduler: Any = None
) -> Total:
    """The sum of the tasks' results. The tree is fixed, so no number of workers changes a digit."""
    level = list(tasks)
    while len(level) > 1:
        groups = (level[span] for span in blocks(slice(0, len(level)), BRANCHES))
        level = [task(partial(reduce, add), "add", group) for group in groups]
    return compute(level[0], scheduler, milestones=tasks[:: 1 + len(tasks) // PROGRESS_STEPS])


def compute(wanted: Any, scheduler: Any = None, *, milestones: Sequence[Any] = ()) -> Any:
    """A task's result. With no scheduler Dask picks: the current client, or else local threads."""
    if scheduler is None:
        return wanted.compute()
    from distributed import as_completed

    # Waiting on a milestone itself would keep its result in the worker's memory.
    marks = [task(_nothing, "progress", each) for each in milestones]
    with _connected(scheduler) as client, track("Reading on the cluster", len(marks)) as advance:
        futures = client.compute([wanted, *marks])
        try:
            for future in as_completed(futures, loop=client.loop):
                future.result()  # raises at the first failure, without waiting for the rest
                if future is not futures[0]:
                    advance(1)
            return futures[0].result()
        finally:
            for future in futures:
                future.release()


def _nothing(_: object) -> None:
    return None


def check_cluster(scheduler: Any) -> None:
    """Refuse a cluster that cannot be reached, or whose workers have another priorfit or none."""
    from importlib.metadata import version

    with _connected(scheduler) as client:
        found = client.run(version, "priorfit", on_error="return")
        if not found:
            note("The cluster has no workers yet. Waiting for one.")
    for worker, theirs in found.items():
        if theirs != (ours := version("priorfit")):
            has = f"priorfit {theirs}" if isinstance(theirs, str) else "no priorfit"
            raise InputError(
                f"The worker at {worker} has {has}. Install priorfit[dask] {ours} on the "
                "scheduler and on every worker."
            )


@contextmanager
def _connected(scheduler: Any) -> Iterator[Any]:
    """The client given, or one of our own for an address, which never becomes Dask's default."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Run: pip install 'priorfit[dask]'") from None
    if isinstance(scheduler, Client):
        with _explaining_losses():
            yield scheduler
        return
    if not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError(
            f"scheduler is {scheduler!r}, but must be a distributed.Client or an address such as "
            "'tcp://127.0.0.1:8786'."
        )
    try:
        client = Client(scheduler.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answered at {scheduler!r}: {error}. Give the address that "
            "'dask scheduler' prints, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        with _explaining_losses():
            yield client
    finally:
        # Closing a client ends its search for a lost scheduler, which Dask logs as a fault.
        log, mute = logging.getLogger("distributed.client"), lambda _: False
        log.addFilter(mute)
        try:
            client.close()
        finally:
            log.removeFilter(mute)


@contextmanager
def _explaining_losses() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise ChildProcessError(
            "One part of the data killed every worker that tried it, most likely for lack of "
            "memory. Give the workers more, or use smaller parts"
        ) from None
    except (CancelledError, CommClosedError) as error:
        reason = getattr(error, "reason", None) or "connection lost"
        raise ConnectionError(f"The cluster dropped the job ({reason}). Run it again") from None
