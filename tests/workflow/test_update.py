import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import priorfit as pf
from tests.workflow.houses import EXACT_MODELS, assert_same_fit, figures, houses

FORMULA = "price ~ area * district + garden + year"


@pytest.mark.parametrize("missing", ["drop", "indicator"])
@pytest.mark.parametrize("model", EXACT_MODELS)
def test_updating_a_saved_fit_equals_one_fit(model, missing, tmp_path):
    """The later rows bring the first gaps, and a level that sorts before all the others."""
    first, later = houses(203).filter(pl.col("district") != "east"), houses(seed=1, gaps=True)
    table = pl.concat([first, later])
    pf.fit(FORMULA, first, model=model, missing=missing).save(tmp_path / "first.priorfit")
    earlier = pf.load(tmp_path / "first.priorfit")
    updated = earlier.update(later[:1]).update(later[1:])
    assert_same_fit(updated, pf.fit(FORMULA, table, model=model, missing=missing), table)
    assert earlier.rows == len(first)


@pytest.mark.parametrize("model", ["bayesian-lasso", "horseshoe"])
def test_samplers_agree_within_their_error(model):
    table = houses()
    updated = pf.fit(FORMULA, table[:150], model=model).update(table[150:])
    whole = figures(pf.fit(FORMULA, table, model=model), table, noise=False)
    sd = (whole[:, 2] - whole[:, 1]) / 4
    assert (np.abs(figures(updated, table)[:, 0] - whole[:, 0]) < 0.2 * sd).all()


def test_a_basis_keeps_the_first_fits_range():
    table = houses().sort("area")
    first = pf.fit("price ~ poly(area, 2)", table[:200], model="least-squares")
    updated = first.update(table[200:])
    assert updated.layout.design.terms == first.layout.design.terms
    powers = np.polynomial.polynomial.polyfit(table["area"], table["price"], 2)
    assert_allclose(list(updated.coef.values()), powers, rtol=1e-9)


def test_fits_that_need_their_rows_say_so(tmp_path):
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 40)))
    for fit, table, reason in (
        (pf.fit("price", houses(), alpha="loo"), houses(), "needs every row"),
        (pf.fit("column_0", wide, model="lasso"), wide, "more columns than rows"),
    ):
        fit.save(tmp_path / "fit.priorfit")
        loaded = pf.load(tmp_path / "fit.priorfit")
        assert loaded.tally.summaries is None
        assert reason in loaded.summary().notes[-1]
        with pytest.raises(pf.InputError, match=f"cannot be updated exactly, because .*{reason}"):
            loaded.update(table)


def test_a_belief_is_not_moved_to_another_reference_level():
    first = houses().filter(pl.col("district") != "east")
    fit = pf.fit("price ~ district", first, alpha=0, priors={"district[west]": pf.Normal(5, 2)})
    with pytest.raises(pf.InputError, match=r"measured from district\[north\]"):
        fit.update(houses())


def test_numbers_in_a_column_that_began_empty_never_become_levels(tmp_path):
    first, later = tmp_path / "first.csv", houses(seed=1).with_columns(tax=pl.col("area") / 7)
    houses().with_columns(tax=None).write_csv(first, null_value="NA")
    assert list(pf.fit("price", first).update(later).coef) == list(pf.fit("price", houses()).coef)
    named = pf.fit("price ~ area + tax", first)
    with pytest.raises(pf.InputError, match="'tax' was empty in it, and now holds a number"):
        named.update(later)
    assert "tax[north]" in named.update(later.with_columns(tax="district")).coef
