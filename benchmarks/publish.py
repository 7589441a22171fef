"""Write docs/benchmarks.md and the README's chart from the rows that the suites last kept."""

import json
import os
import platform
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import version

from matplotlib.ticker import FuncFormatter, NullLocator

from benchmarks.harness import BUILD, ROOT, Row
from priorfit.report.figures import COLORS, GREY, new_figure, save_figure, styled

SUITES = ("gaussian", "lasso", "samplers", "conjugate", "tables", "cluster", "curves", "images")
VERDICTS = {True: "", False: " **missed**", None: ""}

# The chart's bars: each is the first row of a suite with these words in its job and peer.
HEADLINES = {
    "Ridge with its posterior, 1M x 50, against BayesianRidge": (
        "gaussian",
        "1,000,000",
        "BayesianRidge",
    ),
    "Ridge at one alpha, 1M x 50, against scikit-learn": ("gaussian", "1,000,000", "alpha=1"),
    "Exact lasso path, 200 x 20,000, against the fastest peer": ("lasso", "loose", "200 x 20,000"),
    "Cross-validated lasso, 100,000 x 200, against LassoCV": ("lasso", "10-fold", "100,000"),
    "Bayesian lasso, 2000 x 100, against PyMC": ("samplers", "BayesianLasso()", "2000 x 100"),
    "Horseshoe, 2000 x 100, against PyMC": ("samplers", "Horseshoe()", "2000 x 100"),
    "A/B test of three arms, against bayesian-testing": ("conjugate", "3 arms"),
    "Formula on 1M rows and 18 levels, against statsmodels": ("tables", "category"),
    "Fit from a 1 GB CSV, against pandas with scikit-learn": ("tables", "1 GB"),
    "Curve of 1000 points, against a smoothing spline": ("curves", "1000 points", "spline"),
    "Quick denoising, 256², against non-local means": ("images", "Quick"),
}

INTRODUCTION = """# Benchmarks

Each row compares two figures from one run. A time is the shortest of repeated runs, after kernels
are compiled; a run of several seconds is taken once. Most contestants take three turns each, as the
machine's speed drifts. A ratio under 1x is a loss.

Measured on {cores} cores ({machine}, {system}), with Python {python}, {libraries}.
On this shared virtual machine a time can double from one minute to the next, and a ratio can move
by half. Rows with several sizes get only brief runs, so one figure in them can be off severalfold.
To write this page afresh:

```sh
make bench                # every suite; the peers make this slow
make bench SUITES=lasso   # one suite; the others keep their last local run
```
"""


def rows_of(suite: str) -> Iterator[Row]:
    for part in import_module(f"benchmarks.suites.{suite}").PARTS:
        for fields in json.loads((BUILD / f"{suite}.{part.__name__}.json").read_text()):
            yield Row(**fields)


def section(suite: str) -> str:
    title, _, method = import_module(f"benchmarks.suites.{suite}").__doc__.strip().partition("\n")
    lines = [f"## {title.strip('#. ')}", "", method.strip(), ""]
    lines += ["| job | priorfit | peer | result | target |", "| --- | --- | --- | --- | --- |"]
    for row in rows_of(suite):
        cells = row.job, row.ours, row.peer, row.result, row.target + VERDICTS[row.met]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def draw_headlines() -> None:
    speedups = {
        label: next(
            row.speedup
            for row in rows_of(suite)
            if row.speedup and all(word in f"{row.job} {row.peer}" for word in words)
        )
        for label, (suite, *words) in HEADLINES.items()
    }
    with styled():
        figure = new_figure(8.5, 4.4)
        ax = figure.subplots()
        lengths = [speedup - 1 for speedup in speedups.values()]
        bars = ax.barh(list(speedups), lengths, left=1, color=COLORS[0], height=0.6)
        texts = [f"{each:,.0f}x" if each > 10 else f"{each:.1f}x" for each in speedups.values()]
        ax.bar_label(bars, texts, padding=3)
        ax.set(xscale="log", xlim=(1, 2.2 * max(speedups.values())))
        ax.set_xlabel("times as fast as the peer (log scale)", color=GREY)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}x"))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.invert_yaxis()
    save_figure(figure, ROOT / "docs" / "figures" / "headlines.png")


def publish() -> None:
    names = "NumPy", "SciPy", "Numba", "scikit-learn", "polars"
    introduction = INTRODUCTION.format(
        cores=os.cpu_count(),
        machine=platform.machine(),
        system=platform.system(),
        python=platform.python_version(),
        libraries=", ".join(f"{name} {version(name)}" for name in names),
    )
    try:
        page = "\n".join([introduction, *map(section, SUITES)])
    except FileNotFoundError as absent:
        print(f"The page is unchanged until every suite has run; {absent.filename} is absent.")
        return
    (ROOT / "docs" / "benchmarks.md").write_text(page, encoding="utf-8")
    draw_headlines()


if __name__ == "__main__":
    publish()
