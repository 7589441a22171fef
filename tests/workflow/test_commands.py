import io
import json
import subprocess
import sys

import polars as pl
import pytest
from numpy.testing import assert_allclose

import priorfit as pf
from tests.workflow.houses import MODELS, figures, houses

TABLE = houses(gaps=True).with_columns(id=pl.int_range(400).cast(pl.String).str.zfill(4) + "x")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, part in (("all", TABLE), ("first", TABLE[:150]), ("rest", TABLE[150:])):
        part.write_csv(f"{name}.csv")


@pytest.mark.parametrize("model", MODELS)
def test_fit_update_and_predict_match_the_library(run, model):
    assert run("fit", "first.csv", "price", "--model", model, "--save", "m").status == 0
    facts = json.loads(run("update", "m", "rest.csv", "--save", "m", "--json").out)
    expected = pf.fit("price", TABLE[:150], model=model).update(TABLE[150:])
    assert (facts["rows"], facts["rows_left_out"]) == (360, 40)
    assert [row["term"] for row in facts["coefficients"]] == list(expected.coef)
    assert {"estimate", "low", "high"} <= set(facts["coefficients"][0])

    outcome = run("predict", "m", "all.csv", "--keep", "id", "--level", 0.5)
    predicted = pl.read_csv(io.StringIO(outcome.out))
    assert predicted.columns == ["id", "prediction", "low", "high", "note"]
    assert predicted["id"].equals(TABLE["id"])
    assert "40 with no prediction" in outcome.err
    assert_allclose(predicted["prediction"], figures(expected, TABLE)[:, 0], rtol=1e-3)


def test_flags_reach_the_model(run):
    flags = "--alpha", 3, "--prior", "area=1,0.1", "--penalty-factor", "year=0", "--no-standardize"
    outcome = run("fit", "first.csv", "rest.csv", "price", *flags, "--missing", "indicator")
    options = {"priors": {"area": pf.Normal(1, 0.1)}, "penalty_factor": {"year": 0}}
    expected = pf.fit("price", TABLE, alpha=3, standardize=False, missing="indicator", **options)
    assert outcome.out == f"{expected.summary()}\n"


def test_predict_says_which_scale_it_is_on(run):
    run("fit", "all.csv", "log(price) ~ year", "--save", "m")
    assert "scale of log(price)" in run("predict", "m", "all.csv").err
    assert (
        "medians of price" in run("predict", "m", "all.csv", "--original-scale", "--out", "o").err
    )
    assert pl.read_csv("o")["prediction"].min() > 100


def test_a_saved_curve_predicts_and_marks_extrapolation(run):
    curve = pf.fit_curve(*TABLE.drop_nulls().select("area", "price").to_numpy().T)
    curve.save("curve")
    pl.DataFrame({"id": [1, 2, 3], curve.x_name: [100, None, 900]}).write_csv("new.csv")
    inside, gap, outside = pl.read_csv(io.StringIO(run("predict", "curve", "new.csv").out)).rows()
    assert_allclose(inside[:3], [curve.predict(100), *curve.predict_interval(100)])
    assert (gap[0], inside[3]) == (None, None)
    assert "outside the fitted range" in outside[3]
    assert "cannot be updated" in run("update", "curve", "all.csv", "--save", "m").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit all.csv prise", "Did you mean 'price'"),
        ("fit all.csv price --prior area=1", "as in 'area=80,10'"),
        ("fit all.csv price --prior area=1,-2", "--prior for 'area'"),
        ("fit all.csv price --prior area=1,2 --prior area=1,3", "twice"),
        ("fit all.csv price --model lasso --prior area=1,2", "no option 'priors'"),
        ("fit all.csv price --alpha nan", "finite"),
        ("fit all.csv price --level 95", "between 0 and 1"),
        ("fit all.csv price --save all.csv", "also an input"),
        ("predict all.csv all.csv", "not a model saved by priorfit"),
        ("predict absent all.csv", "No such file"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(run, arguments, message):
    outcome = run(*arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_the_default_command_imports_nothing_heavy():
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from priorfit.cli import main; main(['fit', 'all.csv', 'price', '--save', 'm'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert "polars" in done.stderr.split()
    assert {"numba", "sklearn", "pandas", "matplotlib"}.isdisjoint(done.stderr.split())
