"""Curves

`fit_curve(x, y)` with its defaults, against SciPy's `make_smoothing_spline`, which chooses its
penalty by generalised cross-validation, and scikit-learn's Gaussian process with the kernel
`ConstantKernel() * RBF(0.2) + WhiteKernel(0.1)`, `normalize_y=True` and no restarts. x is uniform
on [0, 1]. The accuracy set has nine truths, none of which was used to settle the candidates, at 15,
40, 100, 300 and 1000 points, with noise of 0.1 or 0.4 times the truth's sd. An error is the root
mean square distance from the truth, within the range of x, in units of the noise. Coverage is the
exact chance that a new reading falls in the 95% band. Finer curves take longer, so four are timed.
The command is timed as a whole process, against a script that uses pandas and the spline. The
survey times later calls on curves fitted to 300 points. Its peer for `invert` is three root
searches for each reading, on the Gaussian process's mean and on the two edges of its band.
"""

import compileall
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import brentq
from scipy.special import ndtr
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.preprocessing import SplineTransformer

import priorfit as pf
from benchmarks.harness import ROOT, Row, across_sizes, best_time, faster, peak_bytes, race, seconds

TRUTHS = {
    "straight": [lambda x: 1 - 3 * x, lambda x: 40 + x],
    "smooth": [
        lambda x: np.log(x + 0.2),
        lambda x: np.cos(4 * x) + x,
        lambda x: x**2 * np.exp(-5 * x),
        lambda x: np.arctan(6 * x - 2),
    ],
    "wiggly": [
        lambda x: np.sin(17 * x) + np.cos(6 * x),
        lambda x: np.sinc(8 * x - 4),
        lambda x: (6 * x - 2) ** 2 * np.sin(12 * x - 4),
    ],
}
REPEATS = {15: 18, 40: 18, 100: 12, 300: 4, 1000: 1}
SCRIPT = """
import sys, pandas, scipy.interpolate
table = pandas.read_csv(sys.argv[1])
print(scipy.interpolate.make_smoothing_spline(table.x, table.y)(0.5))
"""


def wave(x):
    return np.sin(2 * np.pi * x)


def points(truth, size: int, noise: float = 0.2, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(size))
    return x, truth(x) + rng.normal(0, noise, size)


def gaussian_process(x, y):
    kernel = kernels.ConstantKernel() * kernels.RBF(0.2) + kernels.WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore"):
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(x[:, None], y)


def trial(truth, size: int, seed: list[int]) -> list[float]:
    """Our error, the spline's, the Gaussian process's, and the coverage of our two bands."""
    noise = (0.1, 0.4)[sum(seed) % 2] * truth(np.linspace(0, 1, 500)).std()
    x, y = points(truth, size, noise, seed)
    grid, curve = np.linspace(x[0], x[-1], 300), pf.fit_curve(x, y)
    fits = curve.predict(grid), make_smoothing_spline(x, y)(grid)
    errors = np.array([*fits, gaussian_process(x, y).predict(grid[:, None])]) - truth(grid)
    low, high = ndtr((curve.predict_interval(grid) - truth(grid)) / noise)
    below, above = curve.predict_interval(grid, noise=False) - truth(grid)
    return [
        *np.sqrt(np.mean(errors**2, axis=1)) / noise,
        np.mean(high - low),
        np.mean(below * above < 0),
    ]


def accuracy() -> Iterator[Row]:
    truths = [(kind, truth) for kind, own in TRUTHS.items() for truth in own]
    cases = [
        (kind, size, trial(truth, size, [number, size, repeat]))
        for number, (kind, truth) in enumerate(truths)
        for size, repeats in REPEATS.items()
        for repeat in range(repeats)
    ]
    kinds, sizes, results = map(np.array, zip(*cases, strict=True))
    for kind in ["all", *TRUTHS]:
        chosen = results[(kinds == kind) | (kind == "all")]
        ours, spline, process = np.median(chosen[:, :3], axis=0)
        ratio = ours / min(spline, process)
        yield Row(
            f"Median error, {kind} {len(chosen)} curves"
            if kind == "all"
            else f"Median error, {kind}",
            f"{ours:.3f}",
            f"spline {spline:.3f}, Gaussian process {process:.3f}",
            f"{ratio:.2f} of the better",
            *(("≤ 1", bool(ratio <= 1)) if kind == "all" else ()),
        )
    for name, peer in (("spline", results[:, 1]), ("Gaussian process", results[:, 2])):
        ratios = results[:, 0] / peer
        result = f"median ratio {np.median(ratios):.2f}"
        yield Row("Error, curve by curve", f"lower on {np.mean(ratios < 1):.0%}", name, result)
    for size in REPEATS:
        readings, curves = results[sizes == size, 3:].mean(axis=0)
        met, result = bool(0.92 <= readings <= 0.98), f"the curve's band: {curves:.1%}"
        yield Row(
            f"95% band's coverage, {size} points", f"{readings:.1%}", "", result, "92-98%", met
        )


def speed() -> Iterator[Row]:
    for size in (1000, 100, 20):
        x, y = points(wave, size)
        ours, is_target = best_time(partial(pf.fit_curve, x, y)), size == 1000
        job = f"Choose and fit, {size} points"
        process = best_time(partial(gaussian_process, x, y), budget=0.5)
        spline = best_time(partial(make_smoothing_spline, x, y), budget=0.5)
        yield faster(job, ours, "Gaussian process", process, 50 if is_target else None)
        yield faster(job, ours, "smoothing spline", spline, 10 if is_target else None)
        if is_target:
            banded = best_time(lambda x=x, y=y: pf.fit_curve(x, y).predict_interval(x))
            yield faster(f"{job}, and bands at each", banded, "spline, no bands", spline)
    for name, truth in {
        "6 waves": lambda x: wave(6 * x),
        "40 waves": lambda x: wave(40 * x),
        "a step": lambda x: 2.0 * (x > 0.4),
    }.items():
        x, y = points(truth, 1000)
        ours, peer = partial(pf.fit_curve, x, y), partial(make_smoothing_spline, x, y)
        yield race(f"Choose and fit, 1000 points of {name}", ours, "smoothing spline", peer)


def scale() -> Iterator[Row]:
    rng, last = np.random.default_rng(1), None
    for size in (10_000, 100_000, 1_000_000):
        x, y = rng.permutation(np.array(points(wave, size)), axis=1)
        ours = best_time(partial(pf.fit_curve, x, y))
        job = f"Choose and fit, {size:,} unsorted points"
        if last is None:
            yield Row(job, seconds(ours), "", "")
        else:
            growth = f"{ours / last:.1f}x the time of a tenth as many"
            yield Row(job, seconds(ours), "", growth, "≤ 10x", ours <= 10 * last)
        last = ours
    peak = peak_bytes(partial(pf.fit_curve, x, y))
    yield Row("Its peak memory", f"{peak / 1e6:.0f} MB", "", f"{peak / 16e6:.1f}x the points")
    quintic = partial(pf.fit_curve, x, y, basis=pf.Polynomial(5), model="least-squares")
    peer = partial(np.polynomial.Polynomial.fit, x, y, 5)
    yield race("Degree 5, 1,000,000 points", quintic, "NumPy", peer)
    transformers = pf.BasisFeatures(pf.Spline(20)), SplineTransformer(18)
    ours, peer = (partial(each.fit_transform, x[:, None]) for each in transformers)
    yield race("20 spline columns, 1,000,000 points", ours, "SplineTransformer", peer)


def command() -> Iterator[Row]:
    compileall.compile_dir(ROOT / "src", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "points.csv"
        np.savetxt(path, np.transpose(points(wave, 1000)), delimiter=",", header="x,y", comments="")
        run = partial(subprocess.run, check=True, capture_output=True)
        ours = partial(run, [Path(sys.executable).with_name("priorfit"), "curve", path, "x", "y"])
        peer = partial(run, [sys.executable, "-c", SCRIPT, path])
        yield race("`priorfit curve`, 1000 points", ours, "pandas and SciPy", peer, budget=2)


def _invert_by_search(process, readings):
    def excess(x, reading, side):
        mean, sd = process.predict([[x]], return_std=True)
        return mean[0] + 1.96 * side * sd[0] - reading

    return [brentq(excess, 0, 1, (each, side)) for each in readings for side in (-1, 0, 1)]


def survey() -> Iterator[Row]:
    rng, sizes, readings = np.random.default_rng(2), {}, {}
    smooth, step = (points(truth, 300, 0.05) for truth in (np.expm1, lambda x: 1.0 * (x > 0.3)))
    curve, rough = pf.fit_curve(*smooth), pf.fit_curve(*step)
    process, spline = gaussian_process(*smooth), make_smoothing_spline(*step)
    for size in (1, 1000, 50_000):
        x = rng.random(size)
        banded = "Gaussian process", partial(process.predict, x[:, None], return_std=True)
        mean = "Gaussian process", partial(process.predict, x[:, None])
        sizes[f"{size:,}" + " places" * (size > 1000)] = {
            "`predict`": (partial(curve.predict, x), *mean),
            "`predict`, a step": (
                partial(rough.predict, x),
                "smoothing spline",
                partial(spline, x),
            ),
            "`predict_interval`": (partial(curve.predict_interval, x), *banded),
            "`predict_interval`, a step": (partial(rough.predict_interval, x), *banded),
        }
    for size in (1, 30):
        y = rng.uniform(0.3, 1.4, size)
        peer = "Gaussian process", partial(_invert_by_search, process, y)
        readings[f"{size}" + " readings" * (size > 1)] = {
            "`invert`": (partial(curve.invert, y), *peer)
        }
    yield from across_sizes(sizes, budget=0.05)
    yield from across_sizes(readings, budget=0.05)


PARTS = [accuracy, speed, scale, command, survey]
