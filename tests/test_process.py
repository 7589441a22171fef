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
    assert run("fit", "-h").out == run("fit", "--help").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table.csv", "Missing argument 'DATA...' or 'FORMULA'"),
        ("y~x table.csv", "Give the files first, then the formula in quotes"),
        ("table.csv y ~ x", "Give the files first, then the formula in quotes"),
        ("table.csv y --save --json", "--save needs a value, but is followed by --json"),
        ("table.csv y --na --ragged", "--na needs a value, but is followed by --ragged"),
        ("table.csv y --save -", "--save needs the name of a file, not '-'"),
        ("table.csv y --save a --save=b", "--save is given 2 values"),
    ],
)
def test_a_slip_in_the_words_is_named_and_writes_nothing(words, message, table, run, monkeypatch):
    monkeypatch.chdir(table.parent)
    ended = run("fit", *words.split())
    assert ended.status == 2
    assert message in ended.err
    assert list(table.parent.iterdir()) == [table]


def test_a_word_in_another_encoding_is_an_error(run, tmp_path):
    (table := tmp_path / "labels.csv").write_text("y,group\n1,a\n2,b\n4,a\n")
    ended = run("fit", table, "y", "--na", "\udce9")
    assert ended.status == 2
    assert "not UTF-8" in ended.err


def test_closed_streams_give_no_traceback_and_no_notes_among_results(table, run, monkeypatch):
    arguments = "fit", table, "y", "--json", "--save", table.with_name("model")
    expected = run(*arguments).out
    for name, words, outcome in [
        ("stderr", arguments, (0, expected)),
        ("stdout", arguments, (0, "")),
        ("stdin", ("fit", "-", "y"), (2, "")),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(sys, name, None)
            assert run(*words)[:2] == outcome
            getattr(sys, name).close()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("words", ["ab 1/2", "ab --wrong"])
def test_a_full_disk_under_standard_error_keeps_the_status(words):
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([COMMAND, *words.split()], stderr=full).returncode == 2
