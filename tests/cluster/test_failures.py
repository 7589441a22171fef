"""What goes wrong on a cluster is survived, or is named and harms nothing."""

import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import priorfit as pf
from priorfit._base import cluster as running
from tests.cluster.data import assert_same_fit, drifting_table, partitioned, write_parts


@pytest.fixture(scope="module")
def table():
    return drifting_table()


def spoil_cell(paths):
    lines = paths[4].read_text().splitlines()
    time, _, rest = lines[40].split(",", 2)
    paths[4].write_text("\n".join([*lines[:40], f"{time},oops,{rest}", *lines[41:]]))


def cut_short(paths):
    paths[5].write_bytes(paths[5].read_bytes()[:5000])


def rename_column(paths):
    paths[4].write_text(paths[4].read_text().replace("gappy", "other"))


def break_row(paths):
    lines = paths[4].read_text().splitlines()
    paths[4].write_text("\n".join([*lines[:500], lines[500] + ",1,2", *lines[501:]]))


def make_infinite(paths):
    part = pd.read_parquet(paths[5])
    part.assign(x=part["x"].mask(part.index == 8, np.inf)).to_parquet(paths[5])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (spoil_cell, ["part-4.csv, line 41", "'oops'"]),
        (cut_short, ["part-5.parquet is damaged"]),
        (rename_column, ["part-4.csv differs", "part-0.csv", "lacks 'gappy' and adds 'other'"]),
        (break_row, ["part-4.csv, line 501", "10 cells"]),
        (make_infinite, ["part-5.parquet, row 9", "x is infinite"]),
    ],
)
def test_a_bad_part_is_named_and_the_model_kept(spoil, words, table, address, run, tmp_path):
    spoil(paths := write_parts(table, tmp_path))
    (model := tmp_path / "model.priorfit").write_text("the earlier model")
    here = run("fit", *paths, "y ~ x + group", "--save", model)
    there = run("fit", *paths, "y ~ x + group", "--save", model, "--scheduler", address)
    assert here.status == there.status == 2
    assert here.err.splitlines()[-1] == there.err.splitlines()[-1]
    assert all(word in there.err for word in words), there.err
    assert model.read_text() == "the earlier model"
    assert set(tmp_path.iterdir()) == {*paths, model}


def test_a_bad_partition_is_named(table, client):
    spoilt = table.assign(x=table["x"].mask(table.index == 710, np.inf))
    with pytest.raises(ValueError, match="partition 4 of the Dask frame, row 11: x is infinite"):
        pf.fit("y ~ x", partitioned(spoilt))
    parts = [table[["x", "y"]], table[["x", "y"]].rename(columns={"x": "z"})]
    uneven = dd.from_map(lambda at: parts[at], [0, 1], meta=parts[0][:0], enforce_metadata=False)
    with pytest.raises(ValueError, match=r"partition 1 .* lacks 'x' and adds 'z'"):
        pf.fit("y", uneven)


def test_too_wide_a_design_is_refused_by_its_columns(client):
    table = pd.DataFrame({"shop": np.arange(80_000) // 4, "y": 1.0}).astype({"shop": str})
    with pytest.raises(ValueError, match="over the limit of 15,000: shop has"):
        pf.fit("y ~ shop", dd.from_pandas(table, npartitions=4))


def test_models_that_need_the_rows_are_refused(table):
    with pytest.raises(ValueError, match="cannot run on Dask, because alpha='loo'"):
        pf.fit("y ~ x", partitioned(table), alpha="loo")
    with pytest.raises(ValueError, match="cannot run on Dask, because the lasso has more columns"):
        pf.fit("y ~ x + name", partitioned(table), model="lasso")


def test_data_that_workers_cannot_read(table, address, tmp_path):
    for data in (table, "-", []):
        with pytest.raises(ValueError, match="must be files or a Dask frame"):
            pf.fit("y", data, scheduler=address)
    with pytest.raises(ValueError, match="No file is named or matches"):
        pf.fit("y", tmp_path / "*.csv", scheduler=address)
    with pytest.raises(ValueError, match="is a Dask Series, but must be a frame"):
        pf.fit("y", partitioned(table)["y"])
    with pytest.raises(ValueError, match="no rows in the Dask frame"):
        pf.fit("y ~ x", partitioned(table[:0]))


def test_a_scheduler_that_does_not_answer(run, monkeypatch):
    monkeypatch.setattr(running, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # holds a port on which nothing listens
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        for wrong in (address, f"pigeon://{address}"):
            outcome = run("fit", "a.csv", "y", "--scheduler", wrong)
            assert outcome.status == 2
            assert outcome.err.startswith(f"Error: No Dask scheduler answered at '{wrong}'")
    for wrong in (8786, ""):
        with pytest.raises(ValueError, match=r"must be a distributed\.Client or an address"):
            pf.fit("y", "a.csv", scheduler=wrong)


def test_without_the_extra(run, address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    outcome = run("fit", "a.csv", "y", "--scheduler", address)
    assert (outcome.status, "pip install 'priorfit[dask]'" in outcome.err) == (2, True)


def test_workers_with_another_priorfit(client, monkeypatch):
    monkeypatch.setattr(client, "run", lambda *_, **__: {"one": "0.0.1"})
    with pytest.raises(ValueError, match=r"worker at one has priorfit 0\.0\.1"):
        pf.fit("y", "a.csv", scheduler=client)


def test_ctrl_c_stops_the_job_and_writes_nothing(table, cluster, client, tmp_path):
    paths = write_parts(table, tmp_path)
    arguments = ["fit", *paths * 300, "y ~ x", "--save", tmp_path / "model.priorfit"]
    command = [sys.executable, "-c", "from priorfit.cli import main; main()", *arguments]
    command += ["--scheduler", cluster.scheduler_address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(cluster.scheduler.tasks) > len(paths) * 100 or process.poll())
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert set(tmp_path.iterdir()) == set(paths)
    wait_until(lambda: not cluster.scheduler.tasks)


def test_a_scheduler_that_dies_leaves_one_line(tmp_path):
    options = ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    start = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--no-dashboard", *options]
    start += ["--scheduler-file", tmp_path / "address.json"]
    with subprocess.Popen(start, stderr=subprocess.DEVNULL) as scheduler:
        try:
            with Client(scheduler_file=tmp_path / "address.json") as client:
                command = [sys.executable, "-c", "from priorfit.cli import main; main()", "fit"]
                command += ["a.csv", "y", "--scheduler", client.scheduler.address]
                fit = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
                wait_until(
                    partial(
                        client.run_on_scheduler, lambda dask_scheduler: bool(dask_scheduler.tasks)
                    )
                )
        finally:
            scheduler.kill()
    *_, last = lines = fit.communicate(timeout=30)[1].splitlines()
    assert (fit.returncode, len(lines)) == (2, 2), lines  # the first tells of having no worker
    assert last.startswith("Error: The cluster dropped the job")


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_killed_worker_changes_nothing(table, client, tmp_path):
    fuse, tester = tmp_path / "fuse", os.getpid()
    fuse.touch()

    def kill_once(partition):
        # Late in the pass, when the worker holds summaries that are lost with it.
        if 2600 in partition.index and os.getpid() != tester and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    lazy = dd.from_pandas(table, npartitions=20)
    before = set(client.run(os.getpid).values())
    fitted = pf.fit("y ~ x + group", lazy.map_partitions(kill_once, meta=lazy._meta))
    assert not fuse.exists()
    assert fitted.coef == pf.fit("y ~ x + group", lazy).coef
    assert_same_fit(fitted, pf.fit("y ~ x + group", table))
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1


def test_units_must_agree_between_workers_and_with_the_model(address, tmp_path):
    paths = [tmp_path / f"{number}.csv" for number in range(3)]
    for path, unit in zip(paths, ("", " kg", " g"), strict=True):
        path.write_text(f"mass,price\n1{unit},10\n2{unit},21\n3{unit},29\n")
    with pytest.raises(pf.InputError, match=r"has g in .*2.csv, but kg in .*1.csv"):
        pf.fit("price", paths, scheduler=address)
    with pytest.raises(pf.InputError, match="but kg in the fitted rows"):
        pf.fit("price", paths[:2], scheduler=address).update(paths[2], scheduler=address)
