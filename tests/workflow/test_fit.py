import json
import math
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import priorfit as pf
from tests.workflow.houses import MODELS, assert_same_fit, figures, houses, indicators


@pytest.mark.parametrize(
    "formula",
    [
        "price ~ area + year + district + garden",
        "np.log(price) ~ np.sqrt(area) * district + I(year**2) + C(rooms)",
        "price ~ district * garden",
        "price ~ district + district:area",
        "price ~ district:garden + area:year",
        "price ~ 0 + district + garden",
        "price ~ district * garden * area",
        "price ~ 1",
    ],
)
def test_least_squares_matches_statsmodels(formula):
    table = houses().to_pandas()
    fit, peer = pf.fit(formula, table, model="least-squares"), smf.ols(formula, table).fit()
    assert len(fit.coef) == len(peer.params)
    predicted, expected = fit.predict(table), peer.get_prediction(table).summary_frame()
    assert_allclose(predicted.iloc[:, :3], expected[["mean", "obs_ci_lower", "obs_ci_upper"]])
    mean = fit.predict(table, noise=False)
    assert_allclose(mean[["low", "high"]], expected[["mean_ci_lower", "mean_ci_upper"]])
    if "district:garden" not in formula:  # patsy spans the same cells with other columns
        summary = fit.summary().to_pandas().sort_values("estimate")
        assert_allclose(summary["estimate"], peer.params.sort_values(), rtol=1e-7)
        assert_allclose(summary["se"], peer.bse[peer.params.sort_values().index], rtol=1e-7)


def test_ridge_standardises_numbers_and_not_indicators():
    table = houses()
    fit = pf.fit("price ~ area + district + garden", table, alpha=30)
    levels = ["district[east]", "district[north]", "district[south]", "district[west]"]
    assert list(fit.coef) == ["Intercept", "area", *levels, "garden[yes]"]
    X = np.column_stack([table["area"], indicators(table, "district"), table["garden"] == "yes"])
    X -= X.mean(axis=0)
    penalty = 30 * np.diag([X[:, 0].var(), 1, 1, 1, 1, 1])
    expected = np.linalg.solve(X.T @ X + penalty, X.T @ table["price"].to_numpy())
    assert_allclose(list(fit.coef.values())[1:], expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("model", "estimator", "options"),
    [
        ("ridge", "Ridge", {}),
        ("ridge", "Ridge", {"alpha": "loo"}),
        ("lasso", "Lasso", {}),
        ("lasso", "Lasso", {"alpha": "cv-1se", "cv": 5, "random_state": 3}),
    ],
)
def test_complete_numeric_rows_give_the_estimators_answer(model, estimator, options):
    table = houses(gaps=True).drop("district", "garden")
    complete = table.drop_nulls().to_numpy()
    peer = getattr(pf, estimator)(**options).fit(complete[:, 1:], complete[:, 0])
    fit = pf.fit("price", table, model=model, **options)
    assert_allclose(list(fit.coef.values()), [peer.intercept_, *peer.coef_], rtol=1e-8)
    assert_allclose(fit.alpha, peer.alpha_, rtol=1e-7)


@pytest.mark.parametrize("model", ["ridge", "lasso"])
def test_a_shrunk_fit_ignores_the_order_of_levels(model):
    table, formula = houses(80), "price ~ area * garden + district + district:garden"
    renamed = table.with_columns(
        pl.col("garden").replace({"yes": "a"}), pl.col("district").replace({"west": "a"})
    )
    one, other = (pf.fit(formula, each, model=model) for each in (table, renamed))
    assert_allclose(figures(one, table), figures(other, renamed), rtol=1e-7)


@pytest.mark.parametrize("model", ["ridge", "lasso"])
@pytest.mark.parametrize(
    "terms",
    [
        "area * district + area * garden",
        "area * year",
        "area * year * garden",
        "poly(rooms,2)*area",
    ],
)
def test_interactions_ignore_the_origins_and_units_of_numbers(model, terms):
    table, formula = houses(), f"price ~ {terms}"
    moved = table.with_columns(pl.col("area") * 1e-3 + 2000, pl.col("year") - 1985)
    one, other = (pf.fit(formula, each, model=model) for each in (table, moved))
    assert_allclose(figures(one, table), figures(other, moved), rtol=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_reported_coefficients_rebuild_the_predictions(model):
    table = houses()
    formula = "price ~ area * district + poly(rooms, 2) * garden * year + area:year"
    fit = pf.fit(formula, table, model=model)

    def column(piece, row):
        name, _, level = piece.rstrip("]").partition("[")
        name, _, power = name.partition("^")
        return row[name] == level if level else row.get(name, 1) ** int(power or 1)

    rebuilt = [
        sum(
            value * np.prod([column(piece, row) for piece in term.split(":")])
            for term, value in fit.coef.items()
        )
        for row in table.head(20).to_dicts()
    ]
    assert_allclose(fit.predict(table.head(20))["prediction"], rebuilt, rtol=1e-10)
    assert fit.summary().to_polars()["estimate"].to_list() == pytest.approx(list(fit.coef.values()))


def test_a_product_is_shrunk_as_that_of_centred_columns():
    table = houses(40)
    area, year = (table[name].to_numpy() - table[name].mean() for name in ("area", "year"))
    peer = pf.Ridge().fit(np.column_stack([area, year, area * year]), table["price"])
    fit = pf.fit("price ~ area * year", table[:20]).update(table[20:])
    assert_allclose(fit.coef["area:year"], peer.coef_[2], rtol=1e-7)
    slope = peer.coef_[0] - table["year"].mean() * peer.coef_[2]
    assert_allclose(fit.posterior.marginal("area").mean(), slope, rtol=1e-7)


def test_positive_holds_for_the_coefficients_as_reported():
    fit = pf.fit("price ~ area * district", houses(), model="lasso", positive=True)
    assert min(list(fit.coef.values())[1:]) == 0
    with pytest.raises(ValueError, match="positive cannot bear on 'area'"):
        pf.fit("price ~ poly(area, 2)", houses(), model="lasso", positive=True)


@pytest.mark.parametrize("model", ["least-squares", "ridge"])
@pytest.mark.parametrize(
    "terms",
    ["area * year", "year + area:year", "area:year:rooms:garden", "area * year * garden"],
)
def test_a_gap_in_a_product_takes_the_mean_of_its_own_factor(terms, model, tmp_path):
    table = houses(gaps=True).sort("area", nulls_last=True)
    table[[3, 50, 200, 398, 399], "year"] = None
    by_hand = table.with_columns(
        pl.col("area", "year").cast(float).fill_null(strategy="mean"),
        no_area=pl.col("area").is_null(),
        no_year=pl.col("year").is_null(),
    )
    options = {"model": model} | ({"alpha": 3, "standardize": False} if model == "ridge" else {})
    pf.fit(f"price ~ {terms}", table[:100], missing="indicator", **options).save(tmp_path / "m")
    pf.load(tmp_path / "m").update(table[100:]).save(tmp_path / "m")
    fit = pf.load(tmp_path / "m")
    expected = pf.fit(f"price ~ {terms} + no_area + no_year", by_hand, **options)
    assert fit.rows == 400
    assert_allclose(figures(fit, table), figures(expected, by_hand), rtol=1e-8)


def test_a_gap_beside_a_basis_keeps_the_curve():
    table = houses(gaps=True)
    by_hand = table.with_columns(
        pl.col("area").fill_null(strategy="mean"), gap=pl.col("area").is_null()
    )
    formula, options = "price ~ area * poly(year, 3)", {"model": "least-squares"}
    fit = pf.fit(formula, table, missing="indicator", **options)
    expected = pf.fit(formula + " + gap", by_hand, **options)
    assert_allclose(figures(fit, table), figures(expected, by_hand), rtol=1e-9)


@pytest.mark.parametrize("model", MODELS[1:])
def test_a_free_column_of_text_is_measured_from_its_first_level(model):
    table, free = houses(), dict.fromkeys(["area", "district", "area:district"], 0)
    formula = "price ~ area * district + noise"
    table = table.with_columns(noise=np.random.default_rng(5).normal(size=400))
    fit = pf.fit(formula, table, model=model, penalty_factor=free)
    flat = pf.fit(formula, table, model="least-squares").summary().to_polars()
    assert list(fit.coef) == flat["term"].to_list()
    errors = (pl.Series(fit.coef.values()) - flat["estimate"]).abs() / flat["se"]
    assert errors.filter(flat["term"] != "noise").max() < 0.2


@pytest.mark.parametrize(
    ("terms", "free"),
    [
        ("area * year * district", ["area", "area:district"]),
        ("area * district * garden", ["district", "garden", "district:garden"]),
    ],
)
def test_a_freed_product_is_the_limit_of_a_light_penalty(terms, free):
    table = houses(gaps=True)
    fit, limit = (
        pf.fit(f"price ~ {terms}", table, alpha=50, penalty_factor=dict.fromkeys(free, factor))
        for factor in (0, 1e-9)
    )
    assert len(fit.coef) < len(limit.coef)
    assert_allclose(figures(fit, table)[:, 0], figures(limit, table)[:, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("terms", "free"),
    [
        ("area * year * district", ["area", "area:district"]),
        ("area * district * garden", ["district", "garden", "district:garden"]),
        ("0 + district + garden * area", ["district", "garden"]),
        ("0 + area * district", ["area", "area:district"]),
    ],
)
def test_freed_terms_report_coefficients_that_predict_whatever_the_levels_names(terms, free):
    table, options = houses(), {"alpha": 50, "penalty_factor": dict.fromkeys(free, 0)}
    fit = pf.fit(f"price ~ {terms}", table, **options)

    def column(factor):
        name, _, level = factor.rstrip("]").partition("[")
        return 1 if name == "Intercept" else (table[name] == level if level else table[name])

    by_hand = sum(
        value * math.prod(np.asarray(column(factor)) for factor in name.split(":"))
        for name, value in fit.coef.items()
    )
    assert_allclose(figures(fit, table)[:, 0], by_hand, rtol=1e-8)
    renamed = table.with_columns(pl.col("district", "garden").replace({"east": "z", "no": "z"}))
    other = pf.fit(f"price ~ {terms}", renamed, **options)
    assert_allclose(figures(other, renamed)[:, 0], by_hand, rtol=1e-8)


def test_a_gap_for_which_the_fit_kept_no_mean_gets_no_prediction():
    fit = pf.fit("price ~ year + area:year", houses(), missing="indicator")
    means = {
        at: mean for at, mean in fit.layout.means.items() if at[0] < len(fit.layout.design.terms)
    }
    lacking, new = replace(fit, layout=replace(fit.layout, means=means)), {"area": [None, 50]}
    new["year"] = [2000, 2000]
    assert fit.predict(new)["prediction"].null_count() == 0
    assert lacking.predict(new).row(0) == (
        None,
        None,
        None,
        "area is missing; area[missing] is new",
    )
    assert lacking.predict(new).row(1) == fit.predict(new).row(1)


def test_na_in_a_file_is_the_missing_level(tmp_path):
    table = houses(gaps=True)
    table.write_csv(tmp_path / "r.csv", null_value="NA")
    table.filter(pl.col("district").is_null()).write_csv(tmp_path / "gaps.csv", null_value="NA")
    fit = pf.fit("price", tmp_path / "r.csv")
    assert_same_fit(fit, pf.fit("price", table), table)
    assert list(fit.update(tmp_path / "gaps.csv").coef) == list(fit.coef)
    kept = pf.fit("price", tmp_path / "r.csv", reading=pf.ReadOptions(text="district"))
    assert "district[NA]" in kept.coef


def test_na_among_codes_stays_a_level_even_in_a_file_of_its_own(tmp_path):
    (tmp_path / "all.csv").write_text("y,country\n1,NA\n2,DE\n3,FR\n7,\n1,NA\n")
    (tmp_path / "one.csv").write_text("id,country\n1,NA\n")
    fit = pf.fit("y", tmp_path / "all.csv", model="least-squares")
    assert fit.predict(tmp_path / "one.csv")["prediction"][0] == pytest.approx(1)


def test_times_with_points_count_hours(tmp_path):
    (tmp_path / "air.csv").write_text("y,at\n18,18.00.00\n19.5,19.30.00\n1.25,01.15.00\n")
    fit = pf.fit("y ~ at", tmp_path / "air.csv", model="least-squares")
    assert fit.coef == pytest.approx({"Intercept": 0, "at": 1})


@pytest.mark.parametrize("missing", ["drop", "indicator"])
def test_names_are_never_patterns(missing, tmp_path):
    plain = houses(60, gaps=True)
    table = plain.rename(lambda name: "*" if name == "year" else f"^{name}$")
    table.write_csv(tmp_path / "odd.csv", null_value="NA")
    expected = figures(pf.fit("price", plain, missing=missing, sample_weight="rooms"), plain)
    for data in (table, table.to_pandas(), tmp_path / "odd.csv"):
        fit = pf.fit("^price$", data, missing=missing, sample_weight="^rooms$")
        assert_allclose(figures(fit, table), expected)


def test_names_are_found_as_the_frame_spells_them():
    table = {"sale  price ": [1, 2, 4], " lot  area": [0, 1, 3]}
    fit = pf.fit("sale  price ~ ` lot  area`", table, model="least-squares")
    assert fit.coef == pytest.approx({"Intercept": 1, "lot area": 1})


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("I(50 < area < 90)", "chains two comparisons"),
        ("I(garden == 'yes')", "cannot compare texts"),
        ("C(district, Treatment('west'))", "takes one"),
        ("area +", "after 'price ~ area \\+'"),
    ],
)
def test_habits_from_other_formula_languages_are_explained(terms, message):
    with pytest.raises(ValueError, match=message):
        pf.fit(f"price ~ {terms}", houses(10))


def test_an_arrow_record_batch_is_a_table():
    table = houses(20)
    assert pf.fit("price", table.to_arrow().to_batches()[0]).coef == pf.fit("price", table).coef


def test_a_polynomial_has_the_intervals_of_its_powers():
    table = houses()
    one, other = (
        pf.fit(formula, table, model="least-squares")
        for formula in ("price ~ poly(area, 3)", "price ~ area + I(area**2) + I(area**3)")
    )
    assert list(one.coef) == ["Intercept", "area", "area^2", "area^3"]
    assert_allclose(*(fit.summary().to_pandas().iloc[:, 1:] for fit in (one, other)), rtol=1e-8)
    assert_allclose(one.posterior.cov(), other.posterior.cov(), rtol=1e-8)


@pytest.mark.parametrize(
    ("term", "basis"),
    [
        ("spline(area, 8)", lambda: pf.Spline(8)),
        ("gaussian(area, 6)", lambda: pf.GaussianBasis(6)),
        ("fourier(area, 2, period=300)", lambda: pf.Fourier(2, 300)),
    ],
)
def test_bases_give_the_curves_answer(term, basis):
    table = houses()
    curve = pf.fit_curve(table["area"].to_numpy(), table["price"].to_numpy(), basis=basis())
    assert_allclose(list(pf.fit(f"price ~ {term}", table).coef.values()), curve.coef, rtol=1e-6)


def test_rows_left_out_are_counted_by_column():
    table = houses(gaps=True)
    table[0, "price"] = table[0, "area"] = None
    fit, left_out = pf.fit("price", table), table["area"].null_count()
    facts = fit.summary().to_dict()
    assert (facts["rows"], facts["rows_left_out"]) == (400 - left_out, left_out)
    assert facts["missing_by_column"] == {"area": left_out, "price": 1}
    assert f"lacking area ({left_out}), price (1)" in str(fit.summary())
    assert list(fit.coef)[-2] == "district[missing]"


def test_an_indicator_keeps_rows_at_the_columns_mean():
    table = houses(gaps=True)
    by_hand = table.with_columns(
        pl.col("area").fill_null(strategy="mean"), gap=pl.col("area").is_null()
    )
    fit = pf.fit("price ~ area * garden", table, missing="indicator", model="least-squares")
    expected = pf.fit("price ~ area + gap + garden + area:garden", by_hand, model="least-squares")
    assert (fit.rows, list(fit.coef)[2]) == (400, "area[missing]")
    assert_allclose(figures(fit, table), figures(expected, by_hand), rtol=1e-10)
    shrunk = pf.fit("price ~ area", table, missing="indicator")
    assert_allclose(figures(shrunk, table), figures(pf.fit("price ~ area + gap", by_hand), by_hand))


def test_a_filled_constant_stays_constant():
    table = houses(gaps=True).with_columns(area=pl.col("area") * 0 + 0.1)
    assert pf.fit("price ~ area + year", table, missing="indicator").coef["area"] == 0


def test_the_dot_passes_over_labels_dates_and_empty_columns():
    table = houses(60).with_columns(
        address=pl.Series([f"{number} High Street" for number in range(60)]),
        sold=pl.Series([date(2020, 1, 1) + timedelta(days) for days in range(60)]),
        spare=pl.lit(None, dtype=pl.Float64),
    )
    fit = pf.fit("price", table)
    assert_same_fit(fit, pf.fit("price", houses(60)), table)
    for words in ("every row: 'address'", "dates or times: 'sold'", "empty: 'spare'"):
        assert any(words in note for note in fit.summary().notes)
    assert "address" not in str(pf.fit("price ~ . - address", table).summary().notes)
    assert len(pf.fit("price ~ . + address", table).coef) == len(fit.coef) + 60
    trend = pf.fit("n ~ sold", table.with_columns(n=3 * pl.int_range(60)), model="least-squares")
    assert_allclose(trend.coef["sold"], 3)


def test_the_dot_passes_over_a_column_of_codes_for_missing(tmp_path):
    houses(60).with_columns(broken=-200.0, blank=None).write_csv(path := tmp_path / "air.csv")
    fit = pf.fit("price", path, reading=pf.ReadOptions(na=-200))
    assert fit.rows == 60
    assert "empty: 'broken', 'blank'" in fit.summary().notes[-1]


def test_levels_sort_by_value_and_keep_distinct_names():
    table = {
        "y": [1.0, 2, 3, 4, 5, 6],
        "n": [10.0, 9, 2.5, 10, None, 9],
        "flag": [True, False, None, True, True, False],
        "state": ["missing", None, "found", "found", None, "missing"],
    }
    assert list(pf.fit("y ~ C(n) + flag + state", table, alpha=1).coef)[1:] == [
        *("C(n)[2.5]", "C(n)[9]", "C(n)[10]", "C(n)[missing]"),
        *("flag[false]", "flag[true]", "flag[missing]"),
        *("state[found]", "state[missing]", "state[(missing)]"),
    ]


def test_every_kind_of_table_gives_the_same_fit(tmp_path):
    table = houses(gaps=True)
    table.write_parquet(tmp_path / "all.parquet")
    for part in range(2):
        table.slice(200 * part, 200).write_csv(tmp_path / f"part{part}.csv")
    unused_level = pl.Enum(["west", "south", "north", "east", "centre"])
    for data in (
        table.to_pandas(),
        table.to_pandas().astype({"district": "category"}),
        table.cast({"district": unused_level}),
        table.to_arrow(),
        table.to_dict(as_series=False),
        tmp_path / "all.parquet",
        str(tmp_path / "part*.csv"),
    ):
        assert_same_fit(pf.fit("price", data), pf.fit("price", table), table)


@pytest.mark.parametrize("missing", ["drop", "indicator"])
def test_weights_count_rows(missing):
    table, formula = houses(gaps=True), "price ~ area * district"
    repeated = table[np.repeat(np.arange(400), table["rooms"])]
    weighted = pf.fit(formula, table, sample_weight="rooms", missing=missing)
    assert_allclose(
        figures(weighted, table), figures(pf.fit(formula, repeated, missing=missing), table)
    )


def test_a_row_without_weight_brings_no_level():
    table = houses().with_columns(weight=pl.col("district").is_in(["east", "west"]).cast(int))
    fit = pf.fit("price ~ district", table, sample_weight="weight")
    assert list(fit.coef) == ["Intercept", "district[west]"]
    assert fit.rows == table["weight"].sum()
    with pytest.raises(pf.InputError, match=r"lacking a weight above zero \(400\)"):
        pf.fit("price ~ district", table.with_columns(weight=0), sample_weight="weight")


def test_known_errors_match_weighted_least_squares():
    table = houses()
    fit = pf.fit("price ~ area", table, row_sd="rooms", model="least-squares")
    weights = 1 / table["rooms"].to_numpy() ** 2
    peer = smf.wls("price ~ area", table.to_pandas(), weights=weights).fit()
    expected = peer.get_prediction(table.to_pandas(), weights=weights).conf_int(obs=True)
    assert_allclose(figures(fit, table)[:, 1:], expected)


def test_beliefs_and_penalty_factors_go_by_name():
    table, formula = houses(), "price ~ area * garden + district"
    fit = pf.fit(formula, table, priors={"garden[yes]": pf.Normal(-40, 1e-4)})
    assert_allclose(fit.coef["garden[yes]"], -40, atol=1e-3)
    assert "conflict on 'garden[yes]'" in str(fit.summary())
    named = pf.fit(
        "price ~ area + district", table, penalty_factor={"district[west]": 9, "district": 2}
    )
    listed = pf.fit("price ~ area + district", table, penalty_factor=[1, 2, 2, 2, 9])
    assert_same_fit(named, listed, table)
    flat = pf.fit(formula, table, alpha=0, priors={"district[west]": pf.Normal(7, 1e-4)})
    assert_allclose(flat.coef["district[west]"], 7, atol=1e-3)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("price", {"priors": {"aera": pf.Normal(0, 1)}}, "Did you mean 'area'"),
        ("price", {"priors": {"district[west]": pf.Normal(0, 1)}}, "not a difference"),
        ("price", {"priors": {"garden": pf.Normal(0, 1)}}, r"It has 'garden\[yes\]'"),
        ("price ~ poly(area, 2)", {"priors": {"area": pf.Normal(0, 1)}}, r"x \+ I\(x\*\*2\)"),
        ("price", {"penalty_factor": {"distict": 0}}, "Did you mean 'district'"),
        ("price", {"model": "rigde"}, "Did you mean 'ridge'"),
        ("price", {"missing": "keep"}, "'drop', 'indicator'"),
        ("price", {"sample_weight": np.ones(400)}, "name of a column"),
        ("price ~ area - 1", {"fit_intercept": True}, "removes the intercept"),
        ("price ~ sqrt(area - 100)", {}, "is undefined, with area = "),
        ("price ~ exp(2 * area)", {}, r"exp\(2 \* area\) is too large to square"),
        ("price ~ area + poly(area, 2)", {}, "both be called 'area'"),
        ("district", {}, "district"),
        ("price ~ log(district)", {}, "district"),
    ],
)
def test_bad_requests_are_refused_with_the_cause(formula, options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(formula, houses(), **options)


def test_a_table_without_usable_rows_is_refused():
    with pytest.raises(pf.InputError, match="no rows"):
        pf.fit("price", houses().clear())
    with pytest.raises(pf.InputError, match=r"lacking a \(1\), b \(1\)"):
        pf.fit("y", {"y": [1, 2], "a": [None, 1], "b": [1, None]})


def test_longley_keeps_its_certified_digits(data_folder):
    certified = json.loads((data_folder / "nist" / "certified.json").read_text())["Longley"]
    fit = pf.fit("y", data_folder / "nist" / "Longley.csv", model="least-squares")
    expected = [float(value) for value in certified["coef"]]
    assert_allclose(list(fit.coef.values()), expected, rtol=1e-13)


def test_every_ames_sale_is_predicted_with_honest_intervals(data_folder):
    table = pl.read_csv(data_folder / "tables" / "ames.csv.gz", infer_schema_length=None)
    earlier, later = table.filter(pl.col("Yr.Sold") < 2008), table.filter(pl.col("Yr.Sold") >= 2008)
    fit = pf.fit("log(price) ~ . - Order - PID", earlier, missing="indicator")
    predicted = fit.predict(later, original_scale=True)
    assert (fit.rows, predicted["prediction"].count()) == (1319, 1611)
    assert 0.92 < later["price"].is_between(predicted["low"], predicted["high"]).mean() < 0.98
