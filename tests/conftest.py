import os
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest
from hypothesis import settings

from priorfit.cli import main

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """Public data with published answers, which live beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("PRIORFIT_REQUIRE_DATA") else pytest.skip
        stop("the reference data in ../shared/data are absent")
    return folder


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Run the command in this process: ``run("fit", path, "price")``."""

    def run_command(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run_command
