"""Dask

Each cluster is a `LocalCluster` on loopback whose workers are processes with one thread, each held
to one core, so that a lone worker cannot borrow the other. The scheduler and the client share the
same two cores. Arrays are standard normal, in 20 chunks, and already in the workers' memory. Files
have 20 columns and are in the page cache; their times include connecting to the scheduler and
planning the design. `dask.array.linalg.lstsq` gives the estimate alone, with no intercept.
Dask may leave one worker more of the chunks, and moving one takes longer than summarising it, so
the arrays are also timed evenly placed. A bare product shows what a second core can give.

The rows without a peer are the constants of the [cost model](large-data.md#the-cost-model).
"""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import polars as pl
import psutil
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

import priorfit as pf
from benchmarks.harness import Row, best_time, best_times, faster, regression_problem, seconds
from priorfit.regression.row_summary import summarize
from priorfit.regression.rows import check_rows

ROWS, COLUMNS, CHUNKS = 5_000_000, 50, 20
FILE_COLUMNS, FILE_ROWS = 20, {"parquet": 1_000_000, "csv": 250_000}


@contextmanager
def cluster_of(workers: int) -> Iterator[Client]:
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "env": {"POLARS_MAX_THREADS": "1"},
    }
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        cores = psutil.Process().cpu_affinity()
        for core, nanny in zip(cores, cluster.workers.values(), strict=False):
            for thread in psutil.Process(nanny.pid).threads():
                psutil.Process(thread.id).cpu_affinity([core])
        yield client


def arrays(rows: int, seed: int = 0) -> tuple[da.Array, da.Array]:
    rng, length = da.random.default_rng(seed), ROWS // CHUNKS
    X = rng.standard_normal((rows, COLUMNS), chunks=(length, COLUMNS))
    return X, X.sum(axis=1) + rng.standard_normal(rows, chunks=length)


def fit_time(estimator, X: da.Array, y: da.Array) -> float:
    estimator.fit(X, y)  # waits for the arrays, and for the workers to import priorfit
    return best_time(lambda: estimator.fit(X, y), budget=1.5)


@contextmanager
def files_of(suffix: str, count: int, rows: int) -> Iterator[str]:
    X, y = regression_problem(rows, FILE_COLUMNS - 1)
    frame = pl.DataFrame(X).with_columns(y=y).select(pl.all().round(6))
    with tempfile.TemporaryDirectory() as folder:
        first = Path(folder, f"0.{suffix}")
        getattr(frame, f"write_{suffix}")(first)
        for number in range(1, count):
            first.with_stem(str(number)).hardlink_to(first)
        yield f"{folder}/*.{suffix}"


def fit_of_files(client: Client, pattern: str) -> Callable[[], object]:
    return partial(pf.fit, "y", pattern, scheduler=client.scheduler.address)


def constant(job: str, value: str) -> Row:
    return Row(job, value, "", "")


def evenly_held_arrays(client: Client) -> list[da.Array]:
    """With half of the chunks on each of two workers."""
    halves = [
        client.persist(list(arrays(ROWS // 2, seed)), workers=[worker])
        for seed, worker in enumerate(client.nthreads())
    ]
    return [da.concatenate(pair) for pair in zip(*halves, strict=True)]


def fit_on(client: Client, X: da.Array, y: da.Array) -> None:
    with dask.config.set(scheduler=client):
        pf.Ridge().fit(X, y)


def two_workers_on_arrays() -> Iterator[Row]:
    with cluster_of(1) as one, cluster_of(2) as two:
        held = [(client, *client.persist(list(arrays(ROWS)))) for client in (one, two)]
        fits = [partial(fit_on, *each) for each in (*held, (two, *evenly_held_arrays(two)))]
        for fit in fits:
            fit()  # waits for the arrays, and for the workers to import priorfit
        grams = [partial(grams_of(X).compute, scheduler=client) for client, X, _ in held]
        alone, placed, even, *limits = best_times(*fits, *grams, budget=3)
    for placing, time in {"as Dask places them": placed, "ten on each": even}.items():
        job = f"`Ridge()`, {ROWS:,} x {COLUMNS}, two workers, chunks {placing}"
        yield faster(job, time, "one worker", alone, 1.7)
    yield faster(
        "for comparison, `X.T @ X` of each chunk, two workers", limits[1], "one worker", limits[0]
    )


def _two_workers_on_files(suffix: str) -> Iterator[Row]:
    count, rows = 16, FILE_ROWS[suffix]
    with files_of(suffix, count, rows) as pattern, cluster_of(2) as two, cluster_of(1) as one:
        for client in (two, one):
            client.run(exec, "import priorfit.workflow")
        times = best_times(fit_of_files(two, pattern), fit_of_files(one, pattern), budget=6)
    job = f"`pf.fit`, {count} {suffix} files, {count * rows:,} rows, two workers"
    yield faster(job, times[0], "one worker", times[1], 1.7)
    yield constant(f"one worker's time for a row of {suffix}", seconds(times[1] / count / rows))


def two_workers_on_parquet() -> Iterator[Row]:
    yield from _two_workers_on_files("parquet")


def two_workers_on_csv() -> Iterator[Row]:
    yield from _two_workers_on_files("csv")


def least_squares() -> Iterator[Row]:
    with cluster_of(2):
        X, y = dask.persist(*arrays(ROWS))
        ours = fit_time(pf.LeastSquares(), X, y)
        peer = best_time(lambda: da.linalg.lstsq(X, y)[0].compute())
        limit = best_time(grams_of(X).compute)
    job = f"`LeastSquares()`, {ROWS:,} x {COLUMNS}, two workers"
    yield faster(job, ours, "`dask.array.linalg.lstsq`", peer, 2)
    yield faster(job, ours, "`X.T @ X` of each chunk", limit)


def grams_of(X: da.Array) -> da.Array:
    return da.blockwise(lambda chunk: chunk.T @ chunk, "ij", X, "ij", dtype=float).sum()


def constants() -> Iterator[Row]:
    with threadpool_limits(1):
        for columns in (20, 200, 1000):
            rows = check_rows(*regression_problem(20_000_000 // columns, columns))
            summary = summarize(rows)
            each_row = best_time(lambda rows=rows: summarize(rows), budget=0.3) / len(rows.y)
            adding = best_time(lambda summary=summary: summary + summary, budget=0.1)
            size = len(pickle.dumps(summary))
            yield constant(f"summarising a row of {columns:,} columns", seconds(each_row))
            yield constant(f"adding two summaries of {columns:,} columns", seconds(adding))
            yield constant(f"a summary of {columns:,} columns", f"{size / 1e3:,.1f} kB")
    with cluster_of(2) as client, files_of("parquet", 2, 100) as pattern:
        yield constant("a fit of two tiny files", seconds(best_time(fit_of_files(client, pattern))))
        X = da.ones((10_000, 2), chunks=(10, 2)).persist()
        each_chunk = fit_time(pf.Ridge(1), X, X[:, 0].persist()) / X.numblocks[0]
        yield constant("a tiny chunk, from scheduling to adding", seconds(each_chunk))


PARTS = [
    two_workers_on_arrays,
    two_workers_on_parquet,
    two_workers_on_csv,
    least_squares,
    constants,
]
