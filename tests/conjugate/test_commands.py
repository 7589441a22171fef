"""``priorfit ab`` and ``priorfit rates``, and the plots."""

import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import priorfit as pf
from priorfit.report.figures import new_figure

COLUMNS = "--arm", "arm", "--outcome", "y"
COUNTS = "--successes", "k", "--trials", "n"


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text.replace(" ", "\n") + "\n")
        return tmp_path / name

    return write


def test_na_is_neither_an_arm_nor_a_failure(run, table):
    path = table("arm,y A,buy A,left B,buy B,NA NA,buy")
    report = json.loads(run("ab", path, *COLUMNS, "--success", "buy", "--json").out)
    assert [(arm["arm"], arm["trials"]) for arm in report["arms"]] == [("A", 2), ("B", 1)]
    assert report["rows_left_out"] == 2


def test_column_names_are_never_patterns(run, table):
    path, flags = table("^g$,*,^n$ A,1,3 B,2,9"), ("--trials", "^n$", "--json")
    arms = json.loads(run("ab", path, "--arm", "^g$", "--outcome", "*", *flags).out)["arms"]
    groups = json.loads(run("rates", path, "--successes", "*", *flags).out)["groups"]
    assert [(arm["successes"], arm["trials"]) for arm in arms] == [(1, 3), (2, 9)]
    assert [group["raw"] for group in groups] == pytest.approx([1 / 3, 2 / 9])


def test_typed_arms(run, tmp_path):
    outcome = run("ab", "500/5,000", "530/5100", "--json", "--plot", tmp_path / "ab.png")
    result = pf.compare(pf.Beta(1, 1).update(successes=[500, 530], trials=[5000, 5100]))
    report = json.loads(outcome.out)
    assert_allclose([arm["prob_best"] for arm in report["arms"]], result.prob_best)
    assert_allclose(report["arms"][1]["lift"]["high"], result.lift(1).interval()[1])
    assert report["winner"] is None
    assert (tmp_path / "ab.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "start", "end"),
    [
        (
            ["500/5000", "530/5100"],
            "There is no clear winner",
            "7.4% lower and 17% higher than A's.",
        ),
        (["new=600/5000", "control=500/5000"], "Choose new:", "higher than control's."),
        (["600/5000", "500/5000", "--smaller-is-better"], "Choose B:", "lower than A's."),
        (["500/5000", "530/5100", "--level", "0.7"], "Choose B:", "than A's."),
        (["0/0", "30/1000"], "There is no clear winner", "A has too little data."),
        (["30/100000", "0/5"], "There is no clear winner", "B has too little data."),
        (["12/30.5", "40/29", "--kind", "events"], "Choose B:", "higher than A's."),
    ],
)
def test_the_last_line_is_the_decision(run, arguments, start, end):
    sentence = run("ab", *arguments).out.splitlines()[-1]
    assert sentence.startswith(start)
    assert sentence.endswith(end)


def test_cookie_cats_by_player_and_by_arm(run, data_folder):
    by_player = "cookie_cats.csv.gz", "--outcome", "retention_7"
    by_arm = "cookie_cats_by_arm.csv", "--outcome", "retained_7", "--trials", "players"
    first, second = (
        json.loads(
            run("ab", data_folder / "counts" / file, *flags, "--arm", "version", "--json").out
        )
        for file, *flags in (by_player, by_arm)
    )
    assert first["arms"] == second["arms"]
    assert first["winner"] == "gate_30"
    rates = stats.beta([8503, 8280], [36199, 37211])
    nearly = stats.norm.cdf(np.diff(rates.mean())[0] / np.hypot(*rates.std()))
    assert_allclose(first["arms"][1]["prob_best"], nearly, rtol=2e-3)


def test_outcomes_in_words_with_gaps(run, table):
    path = table("arm,y 01,Yes 01,no 1,YES 1,yes 1, ,no c,")
    outcome = run("ab", path, *COLUMNS, "--json")
    arms = [
        (arm["arm"], arm["successes"], arm["trials"]) for arm in json.loads(outcome.out)["arms"]
    ]
    assert arms == [("01", 1, 2), ("1", 2, 2), ("c", 0, 0)]
    assert "missing value: 3" in outcome.err
    report = json.loads(run("ab", path, *COLUMNS, "--success", "no", "--json").out)
    assert [arm["successes"] for arm in report["arms"]] == [1, 0, 0]


def test_means_at_an_offset_over_several_files(run, tmp_path):
    values = np.random.default_rng(0).normal(1e9, [[1], [3]], (2, 30))
    frame = pl.DataFrame({"arm": np.repeat(["a", "b"], 30), "y": values.ravel()})
    for index, part in enumerate(frame.iter_slices(25)):
        part.write_parquet(tmp_path / f"{index}.parquet")
    arms = json.loads(run("ab", tmp_path / "*.parquet", *COLUMNS, "--json").out)["arms"]
    for arm, own in zip(arms, values - 1e9, strict=True):
        wanted = stats.ttest_1samp(own, 0).confidence_interval()
        assert_allclose([arm["low"] - 1e9, arm["high"] - 1e9], wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["7/5", "1/2"], "more successes than trials"),
        (["1/2"], "from 2"),
        (["1,5/10", "1/2"], "is not an arm"),
        (["1/2", "A=1/2"], "named 'A'"),
        (["1/2", "1/3", "--baseline", "b"], "Did you mean 'B'"),
        (["1/2", "1/3", "--prior", "0,1"], "two positive numbers"),
        (["table.csv", "--arm", "arm"], "both --arm and --outcome"),
    ],
)
def test_bad_arms_are_named(run, arguments, message):
    outcome = run("ab", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    ("command", "text", "flags", "message"),
    [
        ("ab", "arm,y a,yes b,maybe", COLUMNS, "line 3: 'y' is 'maybe'"),
        ("ab", "arm,y a,1 a,0", COLUMNS, "two or more arms"),
        ("ab", "arm,y a,10 b,20", COLUMNS, "add --trials"),
        ("rates", "k,n 1,2 9,5 -1,2", COUNTS, "line 3: 'k' is 9, but must be no more than 'n'"),
        ("rates", "k,n 1,2 0.5,5", COUNTS, "line 3: 'k' is 0.5"),
        ("rates", "k,n 1,2 1,0", ("--events", "k", "--exposure", "n"), "line 3: 'k' is 1"),
        ("rates", "k,n 1,2", COUNTS[:2], "either"),
        ("rates", "k,n 0,0", COUNTS, "nothing to fit"),
    ],
)
def test_bad_rows_are_named(run, table, command, text, flags, message):
    outcome = run(command, table(text), *flags)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_rates_keeps_every_row_and_column(run, table, tmp_path):
    path = table("id,k,n,low 007,1,10,-1.50 =x,9,10,a 8,,4,b 9,0,0,c")
    outcome = run("rates", path, *COUNTS, "--plot", tmp_path / "rates.svg")
    rows = pl.read_csv(io.StringIO(outcome.out), infer_schema=False)
    assert rows.row(0)[:5] == ("007", "1", "10", "-1.50", "0.1")
    assert not rows["id"][1].startswith("=")
    prior = pf.Beta.fit(successes=[1, 9], trials=10)
    wanted = prior.update(successes=[1, 9, 0, 0], trials=[10, 10, 0, 0]).mean()
    assert_allclose(rows["rate_estimate"].cast(float), wanted * [1, 1, np.nan, 1])
    assert "no estimate: 1" in outcome.err
    assert run("rates", path, *COUNTS, "--out", path).status == 2


def test_streamed_rates_equal_those_in_memory(run, tmp_path):
    rng = np.random.default_rng(0)
    time = np.sort(10 ** rng.uniform(-1, 3, 900))
    data = {"events": rng.poisson(rng.gamma(2, 0.1, 900) * time), "exposure": time}
    for index, part in enumerate(pl.DataFrame(data).iter_slices(200)):
        part.write_csv(tmp_path / f"{index}.csv")
    flags = "--events", "events", "--exposure", "exposure", "--plot", tmp_path / "rates.png"
    report = json.loads(run("rates", tmp_path / "*.csv", *flags, "--json").out)
    prior = pf.Gamma.fit(**data)
    assert_allclose([report["prior"]["shape"], report["prior"]["rate"]], prior._parameters(), 1e-9)
    assert_allclose(
        [row["low"] for row in report["groups"]], prior.update(**data).interval()[0], 1e-9
    )


def test_a_plot_draws_each_density_under_its_name():
    beta = pf.Beta([2, 0.5], [5, 0.5])
    axes = beta.plot(new_figure().subplots(), label=["_first", "$2$"])
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["_first", "$2$"]
    for line, one in zip(axes.lines, beta, strict=True):
        assert_allclose(line.get_ydata(), one.pdf(line.get_xdata()))
    counts = beta[0].predictive(trials=4).plot(new_figure().subplots())
    assert_allclose(counts.lines[0].get_ydata().sum(), 1)
    with pytest.raises(pf.InputError, match="too many"):
        pf.Beta(np.ones(50), 1).plot()


@pytest.mark.parametrize("kind", ["rate", "events"])
def test_typed_arms_need_none_of_the_slow_imports(kind):
    code = (
        "import atexit, sys; from priorfit.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    command = [sys.executable, "-c", code, "ab", "0/20", "530/5100", "--kind", kind, "--json"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "priorfit.conjugate.contrasts" in loaded
    assert not loaded & {"scipy.special", "scipy.linalg", "polars", "rich", "numba"}
