import contextlib
import hashlib
import json
import pickle
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal

import priorfit as pf
from priorfit.workflow.container import VERSION
from tests.workflow.houses import houses
from tests.workflow.keep_format import KEPT, answers, examples

pytestmark = pytest.mark.filterwarnings("ignore::priorfit.ConvergenceWarning")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Each example, and the path of its file."""
    folder, models = tmp_path_factory.mktemp("saved"), examples(houses(80, gaps=True))
    for name, model in models.items():
        model.save(folder / name)
    return {name: (model, folder / name) for name, model in models.items()}


def test_a_loaded_model_answers_identically(saved):
    new = houses(50, seed=2, gaps=True).with_columns(pl.col("district").replace({"east": "new"}))
    for model, path in saved.values():
        loaded = pf.load(path)
        assert_equal(answers(loaded, new)["predictions"], answers(model, new)["predictions"])
        assert str(loaded.summary()) == str(model.summary())
        loaded.save(path.with_name("again"))
        assert path.with_name("again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_files_of_every_version_open_whole(version):
    folder = KEPT / f"format-{version}"
    new = pl.read_csv(folder / "new.csv")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = answers(pf.load(folder / f"{name}.priorfit"), new)
        for key, values in expected.items():
            assert_allclose(found[key], values, rtol=1e-7, atol=1e-12, err_msg=f"{name}: {key}")


def test_the_file_holds_no_rows_and_does_not_grow_with_them(tmp_path):
    sizes = []
    for rows in (200, 20_000):
        fit = pf.fit("price", houses(rows))
        fit.save(tmp_path / "fit")
        sizes.append((tmp_path / "fit").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0] < 8_000
    assert pf.load(tmp_path / "fit").fitted_rows() is None


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "old").write_text("old")
    fit = pf.fit("price", houses(), model="lasso", cv=[(np.arange(200), np.arange(200, 400))] * 2)
    with pytest.raises(pf.InputError, match="cannot be saved"):
        fit.save(tmp_path / "old")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "empty or cut short"),
        (lambda data: data[:10], "empty or cut short"),
        (lambda data: data[:30], "cut short or changed"),
        (lambda data: data[:-1], "cut short or changed"),
        (lambda data: data.replace(b"garden", b"garage"), "cut short or changed"),
        (lambda data: data.replace(b"format 1", b"format 99"), "format 99, from a newer priorfit"),
        (lambda data: pickle.dumps({"coef": 1}), "is not a model saved by priorfit"),
        (lambda data: b"price,area\n1,2\n", "is not a model saved by priorfit"),
    ],
)
def test_a_spoilt_file_is_refused(saved, tmp_path, spoil, message):
    (tmp_path / "bad").write_bytes(spoil(saved["ridge"][1].read_bytes()))
    with pytest.raises(pf.InputError, match=message):
        pf.load(tmp_path / "bad")


def rewritten(path, change):
    """A copy with other JSON and the right checksum, as another program might write."""
    first_line, text, arrays = path.read_bytes()[:-32].split(b"\n", 2)
    body = b"\n".join([first_line, change(text.decode()).encode(), arrays])
    path.with_name("rewritten").write_bytes(body + hashlib.sha256(body).digest())
    return path.with_name("rewritten")


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ('"RidgeModel"', '"Path"', "no part of a model"),
        (r'"expression":"log\(price\)"', '"expression":"print(price)"', "not one of a formula's"),
        (r'"shape":\[\d+', '"shape":[1000000000000', "larger than itself"),
        ('"<f8"', '"|O"', "array of type"),
        (r'"n_rows":\d+', '"n_rows":"many"', "wrong 'n_rows'"),
        ("^", "[" * 100_000, "(recursion|overflow)"),
    ],
    ids=["class", "function", "size", "objects", "type", "nesting"],
)
def test_only_what_a_model_holds_is_built(saved, pattern, replacement, message):
    path = rewritten(saved["ridge"][1], lambda text: re.sub(pattern, replacement, text, count=1))
    with pytest.raises(pf.InputError, match=f"not a valid priorfit model: .*{message}"):
        pf.load(path)


@settings(max_examples=200)
@given(
    name=st.sampled_from(["ridge", "beliefs", "bases", "wide", "lasso", "least-squares", "curve"]),
    place=st.integers(0, 10**6),
    value=st.sampled_from(["null", "-1", "0", "3", "0.5", "999999999", '"area"', "[]", "true"]),
)
def test_any_changed_value_gives_a_model_or_a_clear_error(saved, name, place, value):
    def change(text):
        leaves = list(re.finditer(r'(?<=[:,\[])("[^"]*"|[-+.\w]+)(?=[,\]}])', text))
        start, end = leaves[place % len(leaves)].span()
        return text[:start] + value + text[end:]

    with contextlib.suppress(pf.InputError), np.errstate(all="ignore"):
        model = pf.load(rewritten(saved[name][1], change))
        assert model.summary().terms
        assert answers(model, houses(5))["predictions"]
