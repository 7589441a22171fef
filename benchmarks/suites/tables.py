"""Tables

`pf.fit` and `priorfit fit` with their defaults: ridge, with its strength chosen by the evidence
and an interval for every coefficient. Each contestant runs in a process of its own, and memory is
that whole process's peak, imports and any data in memory included. Files are in the disk cache.

- **Frames** have 1,000,000 rows, 10 numeric columns and 3 categorical ones. The times cover the
  fit and its standard errors.
- **The CSV** has 1 GB in 20 numeric columns. **The Parquet** data are 2,000,000 such rows, and
  then the same file ten times over. These times, and the **diabetes** table's, are of the whole
  command, with bytecode compiled. The pandas and scikit-learn script reads the file, fits
  `Ridge()` and prints coefficients without any uncertainty.
"""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import BUILD, ROOT, Row, faster, regression_problem, within

FOLDER = BUILD / "tables"
COMMAND = "from priorfit.cli import main; main()"
SCRIPT = """
import sys, pandas, sklearn.linear_model
X = pandas.read_csv(sys.argv[1])
y = X.pop(sys.argv[2])
print(sklearn.linear_model.Ridge().fit(X, y).coef_)
"""
READ = "import sys, polars; polars.read_csv(sys.argv[1])"
ON_FRAME = """
import sys, timeit, pandas, {module}
frame = pandas.read_parquet(sys.argv[1]).astype(dict.fromkeys("abc", sys.argv[2]))
formula = "y ~ " + " + ".join(frame.columns.drop("y"))
print(min(timeit.repeat(lambda: {call}, number=1, repeat={repeat})))
"""
# A child's peak memory starts at its parent's, so a small process has to launch each contestant.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-c", *sys.argv[1:]], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
"""


class Run(NamedTuple):
    seconds: float
    peak: float
    last_word: str


def run(program: str, *arguments: object, repeat: int = 1) -> Run:
    """The quickest of some runs of a program, as a whole process."""
    runs = []
    for _ in range(repeat):
        command = [sys.executable, "-c", LAUNCHER, program, *map(str, arguments)]
        *printed, seconds, peak = subprocess.check_output(command, text=True).split()
        runs.append(Run(float(seconds), float(peak), printed[-1] if printed else ""))
    return min(runs)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def memory_within(job: str, ours: Run, name: str, other: Run, target: float) -> Row:
    ratio, peer = ours.peak / other.peak, f"{name} {megabytes(other.peak)}"
    result = f"{ratio:.2f} of its memory"
    return Row(job, megabytes(ours.peak), peer, result, f"≤ {target:g}", ratio <= target)


def numeric_table(rows: int, columns: int) -> pl.DataFrame:
    X, y = regression_problem(rows, columns)
    return pl.DataFrame(X, [f"x{column}" for column in range(columns)]).with_columns(y=y)


def frame_file(levels: tuple[int, ...]) -> Path:
    path = FOLDER / f"frame-{'-'.join(map(str, levels))}.parquet"
    if not path.exists():
        table, rng = numeric_table(1_000_000, 10), np.random.default_rng(1)
        for name, count in zip("abc", levels, strict=True):
            codes = rng.integers(0, count, table.height)
            texts = pl.Series(name, [f"level {level}" for level in range(count)]).gather(codes)
            table = table.with_columns(texts, pl.col("y") + rng.normal(size=count)[codes])
        table.write_parquet(path, mkdir=True)
    return path


def csv_file() -> Path:
    path = FOLDER / "gigabyte.csv"
    if not path.exists():
        header, rows = (
            numeric_table(200_000, 19).write_csv(float_precision=6).encode().split(b"\n", 1)
        )
        FOLDER.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".part").open("wb") as file:
            file.writelines([header + b"\n", *[rows] * -(-(10**9) // len(rows))])
        path.with_suffix(".part").rename(path)
    return path


def parquet_files() -> list[Path]:
    paths = [FOLDER / f"part-{part}.parquet" for part in range(10)]
    if not paths[-1].exists():
        numeric_table(2_000_000, 19).write_parquet(paths[0], mkdir=True)
        for path in paths[1:]:
            path.unlink(missing_ok=True)
            path.hardlink_to(paths[0])
    return paths


def frames() -> Iterator[Row]:
    ours = {"module": "priorfit", "call": "priorfit.fit(formula, frame).summary()", "repeat": 6}
    peer = {
        "module": "statsmodels.formula.api as smf",
        "call": "smf.ols(formula, frame).fit().bse",
        "repeat": 1,
    }
    for levels, dtype in (((5, 12, 40), "str"), ((3, 5, 10), "category")):
        own, other = (
            run(ON_FRAME.format(**each), frame_file(levels), dtype) for each in (ours, peer)
        )
        job = f"pandas frame, {dtype} columns of {', '.join(map(str, levels))} levels"
        yield faster(job, float(own.last_word), "statsmodels", float(other.last_word), 20)
        yield memory_within("the same, memory", own, "statsmodels", other, 0.5)


def csv() -> Iterator[Row]:
    path, job = csv_file(), "`priorfit fit`, 1 GB CSV"
    ours = run(COMMAND, "fit", path, "y", repeat=3)
    script, reading = run(SCRIPT, path, "y", repeat=2), run(READ, path, repeat=3)
    yield faster(job, ours.seconds, "pandas and scikit-learn", script.seconds, 1.7)
    yield within(job, ours.seconds, "polars only reading", reading.seconds, 1.4)
    peer = f"pandas and scikit-learn {megabytes(script.peak)}"
    result = f"{ours.peak / script.peak:.2f} of its memory"
    yield Row("the same, memory", megabytes(ours.peak), peer, result, "< 600 MB", ours.peak < 6e8)


def parquet() -> Iterator[Row]:
    paths = parquet_files()
    one, ten = (run(COMMAND, "fit", *paths[:count], "y", repeat=2) for count in (1, 10))
    job, name = "`priorfit fit`, 20,000,000 rows of Parquet", "a tenth of the rows"
    yield within(job, ten.seconds, name, one.seconds, 11)
    yield memory_within("the same, memory", ten, name, one, 1.2)


def diabetes() -> Iterator[Row]:
    from sklearn.datasets import load_diabetes

    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / "diabetes.csv"
    load_diabetes(scaled=False, as_frame=True).frame.to_csv(path, index=False)
    compileall.compile_dir(ROOT / "src", quiet=1)
    ours, script = (
        run(COMMAND, "fit", path, "target", repeat=5),
        run(SCRIPT, path, "target", repeat=5),
    )
    job = "`priorfit fit`, diabetes (442 x 10)"
    yield within(job, ours.seconds, "pandas and scikit-learn", script.seconds, 0.6)


PARTS = [frames, csv, parquet, diabetes]
