import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import priorfit as pf
from tests.workflow.houses import MODELS, figures, houses, indicators

NEW = {"area": [100.0, 100.0, None, -1.0], "district": ["east", "docks", "east", "east"]}


def test_a_new_level_gets_what_a_column_of_zeros_would():
    table = houses(60)
    X = np.column_stack([table["area"], indicators(table, "district"), np.zeros(60)])
    peer = pf.Ridge(alpha=0.3, standardize=False, penalty_factor=[1, 2, 2, 2, 2, 2])
    peer.fit(X, table["price"].to_numpy())
    options = {"alpha": 0.3, "standardize": False, "penalty_factor": {"district": 2}}
    fit, row = pf.fit("price ~ area + district", table, **options), [[100, 0, 0, 0, 0, 1]]
    for noise in (True, False):
        expected = [peer.predict(row), *peer.predict_interval(row, noise=noise)]
        assert_allclose(figures(fit, NEW, noise=noise)[1], np.ravel(expected))


@pytest.mark.parametrize("model", MODELS)
def test_each_row_has_a_prediction_or_a_reason(model):
    fit = pf.fit("price ~ log(area) * district", houses(), model=model)
    seen, new, gap, negative = fit.predict(NEW).rows()
    assert seen[3] is None
    assert gap == (None, None, None, "area is missing")
    assert negative == (None, None, None, "log(area) is undefined")
    assert new[3].count("district[docks] is new") == 1
    assert (new[0] is None) == (model == "least-squares")
    if model == "lasso":
        assert seen[1:3] == new[1:3] == (None, None)
    elif model != "least-squares":
        assert new[2] - new[1] > 1.05 * (seen[2] - seen[1])


def test_a_third_level_lies_between_two():
    fit = pf.fit("price ~ garden", houses())
    no, yes, new, blank = figures(fit, {"garden": ["no", "yes", "shared", None]})
    assert_allclose(new[0], (no[0] + yes[0]) / 2)
    assert new[2] - new[1] > yes[2] - yes[1]
    assert_array_equal(blank, new)


def test_a_first_gap_takes_the_mean_and_a_wider_interval():
    table = houses()
    fit = pf.fit("price ~ area", table, missing="indicator")
    new = {"area": [None, table["area"].mean()]}
    gap, mean = figures(fit, new)
    assert_allclose(gap[0], mean[0])
    assert gap[2] > mean[2]
    assert fit.predict(new)["note"].to_list() == ["area[missing] is new", None]


def test_the_original_scale_undoes_the_response():
    table = houses()
    fit = pf.fit("log(price) ~ area", table)
    assert "on the scale of log(price)" in str(fit.summary())
    assert_allclose(figures(fit, table, original_scale=True), np.exp(figures(fit, table)))
    negated, plain = (pf.fit(f"{response} ~ area", table) for response in ("-price", "price"))
    assert_allclose(figures(negated, table, original_scale=True), figures(plain, table))
    with pytest.raises(pf.InputError, match="cannot be undone"):
        pf.fit("price / area ~ year", table).predict(table, original_scale=True)


def test_the_result_is_the_inputs_kind_of_frame():
    table = houses()
    fit, shuffled = pf.fit("price", table), table.to_pandas().sample(frac=1, random_state=0)
    predicted = fit.predict(shuffled)
    assert predicted.index.equals(shuffled.index)
    assert_allclose(predicted.sort_index().iloc[:, :3], figures(fit, table))
    assert isinstance(fit.predict(table.to_arrow()), pa.Table)
    assert fit.predict(table.clear()).schema == fit.predict(table).schema
    assert pf.fit("price ~ 1", table).predict(table).height == 400


def test_levels_are_matched_however_the_new_table_types_them(tmp_path):
    table = houses().with_columns(
        code=pl.col("district").replace({"east": "7", "west": "007"}), flag=pl.col("garden") == "no"
    )
    fit = pf.fit("price ~ code + C(rooms) + flag", table)
    (tmp_path / "new.csv").write_text("code,rooms,flag\n007,2.0,TRUE\n7,3,FALSE\n")
    typed = {"code": ["007", "7"], "rooms": [2, 3], "flag": [True, False]}
    assert fit.predict(tmp_path / "new.csv").equals(fit.predict(typed))
    assert fit.predict(typed)["note"].count() == 0


def test_a_lacking_column_is_named():
    with pytest.raises(pf.InputError, match="no column 'year'"):
        pf.fit("price", houses()).predict(houses().drop("year"))
