"""What the suites share: timing, data, peers' environments and the row of a result."""

import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "benchmarks"
DATA = ROOT.parent / "shared" / "data"
TURNS = 3


@dataclass(frozen=True)
class Row:
    """One comparison, formatted for the table. ``met`` is None where no target is set."""

    job: str
    ours: str
    peer: str
    result: str
    target: str = ""
    met: bool | None = None
    speedup: float | None = None


def best_times(*functions: Callable[[], object], budget: float = 1.0) -> list[float]:
    """Each function's shortest run, of as many as fit in ``budget`` seconds.

    They take turns, since a shared machine's speed drifts by more than the ratios sought. A run
    of over four times the budget is not repeated, so compile kernels beforehand.
    """
    runs: list[list[float]] = [[] for _ in functions]
    for _ in range(TURNS):
        for function, taken in zip(functions, runs, strict=True):
            if sum(taken) < 4 * budget:
                time.sleep(0.15)  # lets the last contestant's BLAS threads stop spinning
                taken.extend(_runs(function, budget / TURNS))
    return [min(taken) for taken in runs]


def _runs(function: Callable[[], object], duration: float) -> Iterator[float]:
    end = time.perf_counter() + duration
    while (start := time.perf_counter()) < end:
        function()
        yield time.perf_counter() - start


def best_time(function: Callable[[], object], *, budget: float = 1.0) -> float:
    return best_times(function, budget=budget)[0]


def peak_bytes(function: Callable[[], object]) -> int:
    """The most memory that Python and NumPy held at once for the call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def seconds(value: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if value >= size:
            return f"{value / size:.3g} {unit}"
    return f"{value / 1e-6:.3g} µs"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def faster(job: str, ours: float, peer_name: str, peer: float, target: float | None = None) -> Row:
    """A row for "at least ``target`` times as fast as the peer", from two times."""
    ratio = peer / ours
    goal, met = (f"≥ {target:g}x", bool(ratio >= target)) if target else ("", None)
    return Row(job, seconds(ours), f"{peer_name} {seconds(peer)}", times(ratio), goal, met, ratio)


def race(
    job: str,
    ours: Callable[[], object],
    peer_name: str,
    peer: Callable[[], object],
    target: float | None = None,
    *,
    budget: float = 1.0,
) -> Row:
    """``faster``, from two calls that it times."""
    own, other = best_times(ours, peer, budget=budget)
    return faster(job, own, peer_name, other, target)


def within(job: str, ours: float, limit_name: str, limit: float, target: float) -> Row:
    """A row for "at most ``target`` times the time of" some limit, from two times."""
    ratio = ours / limit
    peer, result = f"{limit_name} {seconds(limit)}", f"{ratio:.2f} of its time"
    return Row(job, seconds(ours), peer, result, f"≤ {target:g}", bool(ratio <= target))


def across_sizes(
    sizes: Mapping[str, Mapping[str, tuple[Callable[[], object], str, Callable[[], object]]]],
    *,
    budget: float = 0.1,
) -> Iterator[Row]:
    """One row a job, with a figure for each size. A job is our call, a peer's name and its call."""
    for job, (_, peer_name, _) in next(iter(sizes.values())).items():
        pairs = [best_times(*jobs[job][::2], budget=budget) for jobs in sizes.values()]
        ours, peers = zip(*pairs, strict=True)
        yield Row(
            f"{job}: {' / '.join(sizes)}",
            " / ".join(map(seconds, ours)),
            f"{peer_name} {' / '.join(map(seconds, peers))}",
            " / ".join(times(peer / own) for own, peer in pairs),
        )


def regression_problem(
    rows: int, columns: int, correlation: float = 0.5, *, signals: int = 20, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Standardised AR(1) columns, and a response whose signal has 3 times the noise's sd."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((columns, rows))
    for column in range(1, columns):
        X[column] = correlation * X[column - 1] + np.sqrt(1 - correlation**2) * X[column]
    X = np.ascontiguousarray(X.T)
    X -= X.mean(axis=0)
    X /= X.std(axis=0)
    coef = np.zeros(columns)
    chosen = rng.choice(columns, min(signals, columns), replace=False)
    coef[chosen] = rng.standard_normal(chosen.size)
    signal = X @ coef
    return X, signal + signal.std() / 3 * rng.standard_normal(rows)


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of an environment for a peer whose pins clash with ours, made once."""
    folder = BUILD / "environments" / name
    python, stamp = folder / "bin" / "python", folder / "requirements.txt"
    wanted = "\n".join(requirements)
    if not (stamp.exists() and stamp.read_text() == wanted):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        stamp.write_text(wanted)
    return python
