"""The installed command and package, as whole processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

COMMAND = Path(sys.executable).with_name("priorfit")


@pytest.fixture
def table(tmp_path):
    values = np.random.default_rng(0).normal(size=(20_000, 3))
    np.savetxt(tmp_path / "table.csv", values, "%.5f", ",", header="x,z,y", comments="")
    return tmp_path / "table.csv"


def packages_imported(*arguments):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    log = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.stderr.splitlines()}


def test_heavy_libraries_load_only_when_needed(table):
    assert "numpy" not in packages_imported(sys.executable, "-c", "import priorfit")
    loaded = packages_imported(COMMAND, "fit", table, "y")
    assert "polars" in loaded
    assert not loaded & {"numba", "sklearn", "pandas", "matplotlib", "dask"}


def test_a_closed_pipe_ends_the_command_quietly(table, run):
    model = table.with_name("model")
    assert run("fit", table, "y", "--save", model).status == 0
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "predict", model, table], **pipes) as process:
        assert b"prediction" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_an_error(table):
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run([COMMAND, "fit", table, "y"], stdout=full, stderr=subprocess.PIPE)
    assert ended.returncode == 2
    assert ended.stderr.decode().splitlines() == ["Error: No space left on device."]


def test_a_write_that_fails_midway_leaves_the_old_file(table):
    resource = pytest.importorskip("resource")
    model = table.with_name("model")
    model.write_text("the old model")
    ended = subprocess.run(
        [COMMAND, "fit", table, "y", "--save", model],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, ended.stderr) == (2, f"Error: {model}: File too large.\n")
    assert model.read_text() == "the old model"
    assert set(table.parent.iterdir()) == {table, model}


def test_output_that_the_terminal_cannot_encode_is_escaped(table):
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([COMMAND, "fit", table, "y"], env=environment)
    assert rb"R\xb2" in printed


def test_help_and_version(run):
    assert run("--version").out.startswith("priorfit 0.")
    for name in (
        "fit",
        "predict",
        "update",
        "curve",
        "ab",
        "rates",
        "denoise",
        "deblur",
        "inpaint",
    ):
        assert f"  {name} " in run("--help").out
        assert run(name, "--help").status == 0
    assert run("fitt").status == 2
