"""``priorfit curve``, plots and saved curves."""

import io
import json

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import priorfit as pf

RNG = np.random.default_rng(7)
LOAD = np.linspace(0, 50, 26)
VOLTS = 0.1 + 0.2 * LOAD - 0.001 * LOAD**2 + RNG.normal(0, 0.01, 26)
DAYS = np.datetime64("2024-01-01") + 3 * np.arange(26)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "cell.csv"
    columns = {
        "load": LOAD,
        "volts": VOLTS,
        "day": DAYS,
        "sd": 0.005 + LOAD / 5000,
        "who": ["a"] * 26,
    }
    path.write_text(pl.DataFrame(columns).write_csv() + "51,,2024-06-01,0.01,a\n")
    yield path
    pyplot.close("all")


def test_text_gives_the_curve_its_rivals_and_the_answers(run, table):
    status, out, err = run(
        "curve", table, "load", "volts", "--invert", 5, "--invert", 99, "--at", 60
    )
    assert status == 0
    assert "Left out 1 of 27 rows" in err
    for words in (
        "load^2",
        "polynomial of degree 2",
        "leave-one-out",
        "extrapolated",
        "no solution",
    ):
        assert words in out
    assert repr(pf.fit_curve(LOAD, VOLTS).invert(5)).replace("x =", "load =") in out


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (
            ["--basis", "poly(load, 3)", "--model", "least-squares"],
            {"basis": pf.Polynomial(3), "model": "least-squares"},
        ),
        (["--basis", "spline"], {"basis": pf.Spline()}),
        (["--basis", "gaussian:9"], {"basis": pf.GaussianBasis(9)}),
        (["--basis", "fourier:2,150.5"], {"basis": pf.Fourier(2, 150.5)}),
        (["--sd", "sd"], {"row_sd": 0.005 + LOAD / 5000, "noise_sd": 1}),
    ],
)
def test_json_and_the_saved_file_hold_the_librarys_curve(run, table, tmp_path, flags, options):
    saved, expected = tmp_path / "cell.priorfit", pf.fit_curve(LOAD, VOLTS, **options)
    out = run(
        "curve", table, "load", "volts", "--json", "--at", 7, "--invert", 5, "--save", saved, *flags
    ).out
    result = json.loads(out)
    assert (result["rows"], result["rows_left_out"]) == (26, 1)
    assert_allclose([each["estimate"] for each in result["coefficients"]], expected.coef, rtol=1e-8)
    assert_allclose(
        [result["values"][0][end] for end in ("low", "high")], expected.predict_interval(7)
    )
    assert_allclose(result["inversions"][0]["solutions"][0]["x"], expected.invert(5).x)
    assert len(result["candidates"]) == len(expected.candidates)
    assert_allclose(pf.load(saved).invert(5).interval, expected.invert(5).interval)
    predicted = pl.read_csv(io.StringIO(run("predict", saved, table).out))
    assert_allclose(predicted["high"], expected.predict_interval(np.append(LOAD, 51))[1])


def test_dates_go_in_and_come_out(run, table, tmp_path):
    picture, saved = tmp_path / "curve.png", tmp_path / "days.priorfit"
    flags = "--at", "2024-01-31", "--invert", 5, "--plot", picture, "--save", saved
    result = json.loads(run("curve", table, "day", "volts", "--json", *flags).out)
    assert result["values"][0]["x"].startswith("2024-01-31")
    assert result["inversions"][0]["solutions"][0]["x"].startswith("2024-02-12")
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert_allclose(pf.load(saved).predict(DAYS[10]), result["values"][0]["prediction"])


def test_the_lasso_prints_without_bands(run, table, tmp_path):
    flags = "--basis", "poly:4", "--model", "lasso", "--invert", 5, "--plot", tmp_path / "lasso.svg"
    status, out, _ = run("curve", table, "load", "volts", *flags)
    assert status == 0
    assert "new reading" not in out


def test_a_pooled_curve_is_saved_small_and_whole(tmp_path):
    x = RNG.random(100_000)
    curve = pf.fit_curve(x, np.sin(5 * x) + RNG.normal(0, 0.1, len(x)))
    curve.save(tmp_path / "large.priorfit")
    assert (tmp_path / "large.priorfit").stat().st_size < 300_000
    assert pf.load(tmp_path / "large.priorfit").predict_interval(0.3) == curve.predict_interval(0.3)


def test_a_curve_on_a_function_is_not_saved(tmp_path):
    with pytest.raises(pf.InputError, match="holds no code"):
        pf.fit_curve(LOAD, VOLTS, basis=np.sqrt).save(tmp_path / "never.priorfit")


def test_the_plot_shows_the_bands_and_marks_extrapolation():
    curve = pf.fit_curve(pl.Series("$load$", LOAD), VOLTS)
    ax = curve.plot(over=(0, 80))
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == ["95% for the curve", "95% for a new reading", "extrapolated"]
    assert ax.get_xlabel() == "$load$"
    (dashed,) = (line for line in ax.lines if line.get_linestyle() == "--")
    assert dashed.get_xdata().min() == 50
    assert_allclose(dashed.get_ydata(), curve.predict(dashed.get_xdata()))
    assert_allclose(curve.plot(residuals=True).lines[0].get_ydata(), VOLTS - curve.predict(LOAD))
    pyplot.close("all")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lod", "volts"], "Did you mean 'load'"),
        (["who", "volts"], "'who'"),
        (["load", "volts", "--sd", "load"], "line 2: 'load' is 0, but must be positive"),
        (["load", "volts", "--basis", "splne"], "Did you mean 'spline'"),
        (["load", "volts", "--basis", "poly:a"], "--basis is 'poly:a'"),
        (["load", "volts", "--basis", "poly:" + "9" * 5000], "--basis is"),
        (["load", "volts", "--basis", "poly:999"], "from 0 to 100"),
        (["load", "volts", "--basis", "fourier"], "fourier:PERIOD"),
        (["load", "volts", "--model", "lasso"], "needs the ridge model"),
        (["load", "volts", "--at", "soon"], "--at must be a number"),
        (["load", "volts", "--at", "1e200"], "at x = 1e+200"),
        (["day", "volts", "--at", "5"], "--at must be a date"),
        (["load", "volts", "--invert", "nan"], "finite"),
        (["load", "volts", "--level", "95"], "between 0 and 1"),
    ],
)
def test_bad_input_gets_a_message(run, table, arguments, message):
    status, out, err = run("curve", table, *arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_the_input_is_never_overwritten(run, table):
    assert "also an input" in run("curve", table, "load", "volts", "--save", table).err
