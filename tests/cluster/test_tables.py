"""``pf.fit`` on Dask frames and on a cluster's files gives what it gives in memory."""

import json
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import priorfit as pf
from priorfit.tables import cluster as cluster_tables
from priorfit.tables import planning
from tests.cluster.data import CUTS, assert_same_fit, drifting_table, partitioned, write_parts

JOBS = [
    ("y", {}),
    ("y ~ time + x * group", {"model": "least-squares"}),
    ("y ~ spline(x, 8) + gappy + group", {"missing": "indicator", "sample_weight": "count"}),
    ("y ~ . - count", {"model": "lasso", "row_sd": "count"}),
]


@pytest.fixture(scope="module")
def table():
    return drifting_table()


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(("formula", "options"), JOBS)
def test_a_dask_frame_gives_the_fit_in_memory(formula, options, table):
    fitted = pf.fit(formula, partitioned(table), **options)
    assert_same_fit(fitted, pf.fit(formula, table, **options))


@pytest.mark.parametrize(("formula", "options"), JOBS)
def test_files_give_it_on_a_cluster_and_in_one_process(formula, options, table, address, tmp_path):
    paths, expected = write_parts(table, tmp_path), pf.fit(formula, table, **options)
    assert_same_fit(pf.fit(formula, paths, scheduler=address, **options), expected)
    assert_same_fit(pf.fit(formula, paths, **options), expected)


def test_marks_of_missing_labels_mean_the_same_on_a_cluster(table, address, tmp_path):
    table = table.assign(group=table["group"].mask(table.index % 7 == 0))
    table.to_csv(path := tmp_path / "from-r.csv", na_rep="NA", index=False)
    fitted = pf.fit("y ~ x + group", path, scheduler=address)
    assert "group[missing]" in fitted.coef
    assert_same_fit(fitted, pf.fit("y ~ x + group", path))


def test_a_sampler_agrees_within_monte_carlo_error(table, client):
    fitted = pf.fit("y ~ x + group", partitioned(table), model="horseshoe", random_state=1)
    expected = pf.fit("y ~ x + group", table, model="horseshoe").posterior
    error = np.sqrt(expected.cov().diagonal() * 2 / 400)  # both have converged: an ESS over 400
    assert (np.abs(fitted.posterior.mean() - expected.mean()) < 4 * error).all()


def test_no_row_reaches_the_client(table, client, tmp_path, monkeypatch):
    received, gather = [], client._gather

    async def recording(*arguments, **options):
        received.append(await gather(*arguments, **options))
        return received[-1]

    monkeypatch.setattr(client, "_gather", recording)
    for data in (write_parts(table, tmp_path), partitioned(table)):
        assert pf.fit("y", data, scheduler=client).fitted_rows() is None
    traffic = pickle.dumps(received)
    assert b"RowSummary" in traffic
    assert len(traffic) < table["y"].nbytes  # less than one column
    assert b"person 17" not in traffic


def test_columns_that_show_their_kind_late(table, monkeypatch):
    monkeypatch.setattr(planning, "SURVEYED_ROWS", 500)
    late = np.where(table.index > 2500, table["x"] ** 2, None)
    table = table.assign(late=pd.Series(late, dtype=object))
    with dask.config.set({"dataframe.convert-string": False}):
        fitted = pf.fit("y", partitioned(table), missing="indicator")
    assert "late" in fitted.coef
    assert_same_fit(fitted, pf.fit("y", table, missing="indicator"))


def test_categories_and_a_column_read_as_text(table):
    table = table.astype({"group": "category"})
    options = {"reading": pf.ReadOptions(text=["count"])}
    for formula in ("y ~ group + count", "y ~ group"):
        fitted = pf.fit(formula, partitioned(table), **options)
        assert_same_fit(fitted, pf.fit(formula, table, **options))


def test_a_frame_read_by_dask_from_parquet(table, tmp_path):
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path)
    lazy, columns = dd.read_parquet(tmp_path), ["time", "x", "count"]
    assert_same_fit(pf.fit("y ~ x", lazy, model="lasso"), pf.fit("y ~ x", table, model="lasso"))
    lazy, table = lazy.dropna(subset=["y"]), table.dropna(subset=["y"])
    fitted, expected = (pf.Ridge().fit(each[columns], each["y"]) for each in (lazy, table))
    assert_allclose(fitted.coef_, expected.coef_, rtol=1e-9)


def test_one_parquet_file_is_shared_between_the_workers(table, address, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_tables, "PIECE_BYTES", 20_000)
    table.to_parquet(path := tmp_path / "all.parquet")
    opened = cluster_tables.open_anywhere(path, None, address)
    assert len(opened.pieces(["x"])) > 3
    assert_same_fit(pf.fit("y", opened, model="lasso"), pf.fit("y", table, model="lasso"))
    table.assign(x=table["x"].mask(table.index == 2900, np.inf)).to_parquet(path)
    with pytest.raises(ValueError, match=r"all\.parquet, row 2901: x is infinite"):
        pf.fit("y ~ x", path, scheduler=address)


@pytest.mark.parametrize("model", ["ridge", "lasso"])
def test_an_update_brings_new_levels_and_keeps_the_folds(model, table):
    earlier = pf.fit("y ~ x + gappy + group", table[:1003], model=model)
    updated = earlier.update(dd.from_pandas(table[1003:], npartitions=3))
    assert_same_fit(updated, pf.fit("y ~ x + gappy + group", table, model=model))


def test_a_design_past_the_narrow_route():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(2200) // 2, "y": rng.normal(size=2200)}).astype(
        {"id": str}
    )
    fitted = pf.fit("y ~ id", dd.from_pandas(table, npartitions=3), alpha=1)
    assert_same_fit(fitted, pf.fit("y ~ id", table, alpha=1))


def test_predictions_are_a_lazy_frame(table, client):
    fitted, lazy = pf.fit("y ~ x + gappy + group", table[:2000]), partitioned(table)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too early")):
        predicted = fitted.predict(lazy, level=0.8)
        with pytest.raises(ValueError, match="no column 'group'"):
            fitted.predict(lazy[["x", "gappy"]])
    assert predicted.npartitions == len(CUTS) - 1
    expected = fitted.predict(table, level=0.8).astype({"note": "string"})
    assert expected["note"].str.contains("is new").any()
    pd.testing.assert_frame_equal(predicted.compute(), expected, rtol=1e-9)


def test_the_commands_take_names_relative_to_the_client(table, address, run, tmp_path, monkeypatch):
    (folder := tmp_path / "runs [1]").mkdir()
    monkeypatch.chdir(folder)
    *_, last = write_parts(table, folder)
    last.rename("more[a].csv")
    formula, cluster = "y ~ x + group", ["--scheduler", address]
    assert run("fit", "part-*", formula, "--save", "m.priorfit", *cluster).status == 0
    outcome = run("update", "m.priorfit", "more[a].csv", "--save", "m.priorfit", "--json", *cluster)
    expected = pf.fit(formula, table)
    assert json.loads(outcome.out)["rows"] == expected.rows
    assert_same_fit(pf.load("m.priorfit"), expected)
    assert "also an input" in run("fit", "part-*", "y", "--save", "part-0.csv", *cluster).err
