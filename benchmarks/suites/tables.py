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
- **The survey** runs each function on tables of 6 numbers and 2 texts, in this process. statsmodels
  has no update, so it fits all the rows again; it has no report, so it draws one column's four
  diagnostic plots beside our nine; and its pickle is not flushed to disk, as our file is. The
  wide files have 72 rows, and the peer is pandas with `RidgeCV`. The commands are whole processes.
"""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import priorfit as pf
from benchmarks.harness import (
    BUILD,
    ROOT,
    Row,
    across_sizes,
    faster,
    regression_problem,
    seconds,
    within,
)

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
WITH_SAVED = """
import sys, pandas, statsmodels.api as sm, statsmodels.formula.api as smf
fit, new = sm.load(sys.argv[1]), pandas.read_csv(sys.argv[2])
"""
PEER_COMMANDS = {
    "predict": "fit.get_prediction(new).summary_frame().iloc[:, [0, 4, 5]].to_csv(sys.argv[3])",
    "update": "smf.ols(fit.model.formula, pandas.concat([fit.model.data.frame, new]))"
    ".fit().save(sys.argv[3])",
}
SALES = "y ~ x0 + x1 + x2 + x3 + x4 + x5 + shop + kind"
# A child's peak memory starts at its parent's, so a small process has to launch each contestant.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-c", *sys.argv[1:]], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
"""

Jobs = dict[str, tuple[Callable[[], object], str, Callable[[], object]]]


class Run(NamedTuple):
    seconds: float
    peak: float
    last_word: str


def run(program: str, *arguments: object, repeat: int = 1) -> Run:
    """The quickest of some runs of a program, as a whole process."""
    runs = []
    for _ in range(repeat):
        command = [sys.executable, "-c", LAUNCHER, program, *map(str, arguments)]
        *printed, taken, peak = subprocess.check_output(command, text=True).split()
        runs.append(Run(float(taken), float(peak), printed[-1] if printed else ""))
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


def importing() -> Iterator[Row]:
    program = "import numpy, timeit; print(timeit.timeit('import priorfit', number=1))"
    added = float(run(program, repeat=5).last_word)
    yield Row("`import priorfit`, after NumPy", seconds(added), "", "", "< 50 ms", added < 0.05)


def sales(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(rows)
    numbers = {f"x{at}": rng.lognormal(at, 0.5, rows).round(3) for at in range(6)}
    shop, kind = rng.integers(0, 14, rows), rng.integers(0, 3, rows)
    y = numbers["x0"] + rng.normal(size=14)[shop] + kind + rng.normal(size=rows)
    texts = {"shop": np.char.add("shop, no. ", shop.astype(str)), "kind": np.r_[[*"abc"]][kind]}
    return pl.DataFrame({"y": y.round(3), **numbers, **texts})


def _frame_jobs(rows: int) -> Jobs:
    import statsmodels.formula.api as smf
    from matplotlib.figure import Figure
    from statsmodels.graphics.regressionplots import plot_regress_exog
    from statsmodels.stats.anova import anova_lm

    frame, formulas = sales(rows).to_pandas(), (SALES + " - kind", SALES)
    more, both = frame[: rows // 4], frame.iloc[np.r_[:rows, : rows // 4]]
    ours, theirs, page = (FOLDER / f"sales-{rows}.{end}" for end in ("priorfit", "pickle", "html"))
    fits = [pf.fit(formula, frame) for formula in formulas]
    peers = [smf.ols(formula, frame).fit() for formula in formulas]
    fit, peer = fits[1], peers[1]
    calls = {
        "pf.fit": (lambda: pf.fit(SALES, frame), lambda: smf.ols(SALES, frame).fit().bse),
        "Fit.predict": (
            lambda: fit.predict(frame),
            lambda: peer.get_prediction(frame).conf_int(obs=True),
        ),
        "Fit.update": (lambda: fit.update(more), lambda: smf.ols(SALES, both).fit().bse),
        "Fit.summary": (lambda: str(replace(fit).summary()), lambda: str(peer.summary())),
        "Fit.save": (lambda: fit.save(ours), lambda: peer.save(theirs)),
        "pf.load": (lambda: pf.load(ours), lambda: peer.load(theirs)),
        "pf.compare_models": (lambda: pf.compare_models(fits), lambda: anova_lm(*peers)),
        "Fit.report": (
            lambda: fit.report(page),
            lambda: plot_regress_exog(peer, "x0", Figure()).savefig(page.with_suffix(".png")),
        ),
    }
    return {f"`{name}`": (own, "statsmodels", other) for name, (own, other) in calls.items()}


def _file_jobs(rows: int) -> Jobs:
    import pandas as pd
    import statsmodels.formula.api as smf

    def by_peer(read: Callable[[Path], object], path: Path) -> object:
        return smf.ols(SALES, read(path)).fit().bse

    table, jobs = sales(rows), {}
    for end, write, read in (
        ("csv", table.write_csv, pd.read_csv),
        ("parquet", table.write_parquet, pd.read_parquet),
        ("xlsx", table.write_excel, lambda path: pl.read_excel(path).to_pandas()),
    ):
        if not (path := FOLDER / f"sales-{rows}.{end}").exists():
            write(path)
        peer = "statsmodels", partial(by_peer, read, path)
        jobs[f"`pf.fit` of a .{end} file"] = partial(pf.fit, "y", path), *peer
    return jobs


def _wide_jobs(columns: int) -> Jobs:
    import pandas as pd
    from sklearn.linear_model import RidgeCV

    def by_peer() -> object:
        X = pd.read_csv(path)
        return RidgeCV().fit(X, X.pop("y"))

    numeric_table(72, columns).write_csv(path := FOLDER / f"wide-{columns}.csv", float_precision=4)
    return {"`pf.fit` of a wide CSV": (partial(pf.fit, "y", path), "scikit-learn", by_peer)}


def survey() -> Iterator[Row]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for jobs_of, unit, sizes in (
        (_frame_jobs, "rows", (100, 4_000, 40_000)),
        (_file_jobs, "rows", (100, 4_000, 40_000)),
        (_wide_jobs, "columns", (70, 700, 7_000)),
    ):
        yield from across_sizes({f"{size:,} {unit}": jobs_of(size) for size in sizes}, budget=0.06)


def commands() -> Iterator[Row]:
    import statsmodels.formula.api as smf

    FOLDER.mkdir(parents=True, exist_ok=True)
    ours, theirs, data, out = (FOLDER / name for name in ("model", "pickle", "new.csv", "out"))
    pf.fit(SALES, sales(4_000)).save(ours)
    smf.ols(SALES, sales(4_000).to_pandas()).fit().save(theirs)
    for rows in (100, 200_000):
        sales(rows).write_csv(data)
        for name, flag in (("predict", "--out"), ("update", "--save")):
            own = run(COMMAND, name, ours, data, flag, out, repeat=2)
            other = run(WITH_SAVED + PEER_COMMANDS[name], theirs, data, out)
            job = f"`priorfit {name}`, {rows:,} rows"
            yield faster(job, own.seconds, "pandas and statsmodels", other.seconds)


PARTS = [frames, csv, parquet, diabetes, importing, survey, commands]
