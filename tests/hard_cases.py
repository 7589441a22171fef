"""Small inputs on which common tools go wrong, with answers from exact arithmetic."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

CASES = json.loads(Path(__file__).with_name("hard-cases.json").read_text())


def hard_cases(*models):
    """Parametrise a test's ``case`` over the cases of these models."""
    chosen = [pytest.param(case, id=case["id"]) for case in CASES if case["model"] in models]
    assert chosen
    return pytest.mark.parametrize("case", chosen)


def regression_arrays(case):
    given = case["input"]
    X, y = (np.array(given[name], dtype=given.get("dtype")) for name in ("X", "y"))
    return sparse.csr_array(X) if given.get("sparse") else X, y


def assert_expected(case, **got):
    for name, expected in case["expect"].items():
        assert_allclose(got[name], expected, rtol=case["rtol"], atol=case["atol"], err_msg=name)
