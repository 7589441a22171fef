import pickle
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import priorfit as pf
from priorfit.regression.row_blocks import dense
from priorfit.regression.row_summary import summarize
from priorfit.tables import coded_rows, passes
from priorfit.tables.coded_rows import CodedRows
from priorfit.tables.source import open_table
from priorfit.tables.tally import Start, Tally, tally_batch
from priorfit.workflow.estimation import estimate
from tests.workflow.houses import EXACT_MODELS, assert_same_fit, houses

FORMULA = "price ~ area * district + poly(year, 2) + C(rooms):garden"


@pytest.mark.parametrize("missing", ["drop", "indicator"])
@pytest.mark.parametrize("model", EXACT_MODELS)
def test_chunks_of_sorted_rows_equal_one_batch(model, missing, monkeypatch):
    table = houses(gaps=True).sort("district", "area", descending=True, nulls_last=True)
    whole = pf.fit(FORMULA, table, model=model, missing=missing)
    monkeypatch.setattr(passes, "CHUNK_CELLS", 1)
    chunked = pf.fit(FORMULA, table, model=model, missing=missing)
    assert_same_fit(chunked, whole, table)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 400), max_size=5))
def test_tallies_of_any_split_add_in_any_grouping(cuts):
    table = houses(gaps=True)
    whole = pf.fit(FORMULA, table, model="lasso")
    design, rows = whole.layout.design, pl.concat(whole.layout.design.batches(open_table(table)))
    tallies = []
    for start, stop in pairwise([0, *sorted(cuts), 400]):
        job = (
            rows[start:stop],
            Start(start, rows["area"][:start].count()),
            design,
            whole.prior.folds,
        )
        tallies.append(pickle.loads(pickle.dumps(tally_batch(*pickle.loads(pickle.dumps(job))))))
    total = reduce(lambda later, earlier: add(earlier, later), reversed(tallies), Tally())
    layout, _, result = estimate(design, whole.prior, total, None)
    assert layout.names == whole.layout.names
    assert (total.missing, total.left_out_mark) == (whole.tally.missing, whole.tally.left_out_mark)
    assert_allclose(result.cv.mse, whole.estimate.cv.mse, rtol=1e-9)


def test_summarising_by_cells_matches_the_plain_route():
    table = houses(6000, gaps=True).with_columns(pl.col("year") + 10**9, flat=pl.lit(0.1))
    design = pf.fit("price", table[:50], missing="indicator").layout.design
    coded = CodedRows.of(design, pl.concat(design.batches(open_table(table))), np.arange(6000))
    assert coded._cells() is not None
    quick, plain = coded.summarize(), summarize(coded.rows())
    assert (quick.n_rows, quick.count, quick.weight) == (6000, 6000, 6000)
    assert_allclose(quick.mean, plain.mean, rtol=1e-13)
    spread = plain.spread(fit_intercept=True)
    assert_array_equal(quick.spread(fit_intercept=True) == 0, spread == 0)
    one, other = (dense(each.factor) / np.where(spread, spread, 1) for each in (quick, plain))
    assert_allclose(one.T @ one / 6000, other.T @ other / 6000, atol=1e-12)


@pytest.mark.parametrize("narrow", [1000, 20])
def test_many_levels_give_the_means_of_their_groups(narrow, monkeypatch):
    monkeypatch.setattr(passes, "NARROW", narrow)
    monkeypatch.setattr(passes, "CHUNK_CELLS", 3000)
    rng = np.random.default_rng(1)
    table = pl.DataFrame({"zip": np.sort(rng.integers(0, 120, 6000)), "y": rng.normal(size=6000)})
    fit = pf.fit("y ~ 0 + C(zip)", table, model="least-squares")
    means = table.group_by("zip").mean().sort("zip")
    assert list(fit.coef) == [f"C(zip)[{level}]" for level in means["zip"]]
    assert_allclose(list(fit.coef.values()), means["y"], atol=1e-12)


@pytest.mark.parametrize("model", EXACT_MODELS)
def test_the_sparse_summary_of_many_levels_gives_the_plain_fit(model, monkeypatch, tmp_path):
    table = houses(45_000).with_columns(shop=(pl.int_range(45_000) * 7 % 150).cast(pl.String))
    formula = "price ~ area + year + shop"
    pf.fit(formula, table, model=model).save(tmp_path / "shops")
    fit = pf.load(tmp_path / "shops")
    assert sparse.issparse(fit.tally.summaries[0].factor)
    monkeypatch.setattr(coded_rows, "FEWEST_ROWS", np.inf)
    assert_same_fit(fit, pf.fit(formula, table, model=model), table[:50], rtol=1e-7)
    both = pf.fit(formula, pl.concat([table, table[:50]]), model=model)
    assert_same_fit(fit.update(table[:50]), both, table[:50], rtol=1e-7)


def test_too_many_levels_are_refused_by_name():
    table = houses(40_000).with_row_index("parcel")
    with pytest.raises(pf.InputError, match=r"limit of 15,000: C\(parcel\) has 40,000, district"):
        pf.fit("price ~ area + district + C(parcel)", table)


def test_the_sample_is_bounded_and_ignores_the_split(monkeypatch):
    table = houses(23_000)
    whole = pf.fit("price", table).fitted_rows()
    monkeypatch.setattr(passes, "CHUNK_CELLS", 9000)
    fit = pf.fit("price", table[:7000]).update(table[7000:])
    assert abs(len(whole.observed) - 5000) < 10
    assert_array_equal(fit.fitted_rows().observed, whole.observed)
    assert_allclose(np.std(whole.observed - whole.predicted), fit.noise_sd, rtol=0.05)


def test_a_fit_keeps_no_view_of_the_callers_arrays():
    x, y = np.arange(6.0), np.array([1.0, 2, 4, 4, 7, 7])
    fit = pf.fit("y", {"x": x, "y": y}, model="least-squares")
    x[:] = 0
    assert_allclose(fit.update({"x": np.arange(6.0), "y": y}).coef["x"], fit.coef["x"])


def test_a_fault_in_a_late_chunk_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "CHUNK_CELLS", 100)
    table = houses(gaps=True)
    table[300, "area"] = 0.0
    table.write_csv(tmp_path / "late.csv")
    message = r"late.csv, line 302: log\(area\) is infinite, with area = 0"
    with pytest.raises(pf.InputError, match=message):
        pf.fit("price ~ log(area)", tmp_path / "late.csv")
    with pytest.raises(pf.InputError, match=message):
        pf.fit("price ~ log(area)", houses()).update(tmp_path / "late.csv")
