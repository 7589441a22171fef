"""Published and exactly computed answers."""

import csv
import json
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose

import priorfit as pf
from tests.hard_cases import assert_expected, hard_cases, regression_arrays

NIST_SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST_SETS += [f"Wampler{number}" for number in range(1, 6)]


def nist_problem(folder, name):
    certified = json.loads((folder / "nist" / "certified.json").read_text())[name]
    table = np.genfromtxt(folder / "nist" / f"{name}.csv", delimiter=",", names=True)
    X = np.column_stack([table[column] for column in table.dtype.names if column != "y"])
    if certified["degree"]:
        X = X ** np.arange(1, certified["degree"] + 1)
    return X, table["y"], certified


def correct_digits(values, certified):
    pairs = zip(map(Decimal, values), map(Decimal, certified), strict=True)
    worst = max(abs(value - exact) / (abs(exact) or 1) for value, exact in pairs)
    return min(15.0, -float(worst.log10()))


@pytest.mark.parametrize("name", NIST_SETS)
def test_nist_is_within_half_a_digit_of_exact_arithmetic(data_folder, name):
    X, y, certified = nist_problem(data_folder, name)
    with (data_folder / "nist" / "measured_digits.csv").open() as file:
        limits = {row["name"]: float(row["limit_powers_rounded"]) for row in csv.DictReader(file)}
    model = pf.LeastSquares(fit_intercept=certified["intercept"]).fit(X, y)
    first = 0 if certified["intercept"] else 1
    estimates = [model.intercept_, *model.coef_][first:]
    errors = [float(model.intercept_se_), *model.coef_se_][first:]
    assert correct_digits(estimates, certified["coef"]) >= limits[name] - 0.5
    expected = 6.5 if name == "Filip" else 11
    assert correct_digits(errors, certified["coef_sd"]) >= expected
    assert correct_digits([model.noise_sd_], [certified["residual_sd"]]) >= expected


@pytest.mark.parametrize("name", ["Wampler5", "Filip", "Longley"])
def test_nist_rows_repeated_many_times_give_the_same_fit(data_folder, name):
    X, y, _ = nist_problem(data_folder, name)
    repeated = pf.LeastSquares().fit(np.tile(X, (900, 1)), np.tile(y, 900))
    assert_allclose(repeated.coef_, pf.LeastSquares().fit(X, y).coef_, rtol=1e-10)


def test_prostate_tables(data_folder):
    published = json.loads((data_folder / "prostate_published.json").read_text())
    table = np.loadtxt(data_folder / "prostate.csv", delimiter=",", skiprows=1)
    X = (table[:, :8] - table[:, :8].mean(axis=0)) / table[:, :8].std(axis=0, ddof=1)
    y, train = table[:, 8], table[:, 9] == 1
    model = pf.LeastSquares().fit(X[train], y[train])
    coef, se = (
        np.append(model.intercept_, model.coef_),
        np.append(model.intercept_se_, model.coef_se_),
    )
    for key, values in {"coef": coef, "std_error": se, "z": coef / se}.items():
        assert [f"{value:.2f}" for value in values] == published["table_3_2"][key]
    squares, column = (y[~train] - model.predict(X[~train])) ** 2, published["table_3_3"]["ls"]
    assert [f"{value:.3f}" for value in coef] == column["coef"]
    assert f"{squares.mean():.3f}" == column["test_error"]
    assert f"{squares.std(ddof=1) / np.sqrt(squares.size):.3f}" == column["std_error"]


@hard_cases("least_squares", "ridge")
def test_hard_fits(case):
    given, (X, y) = case["input"], regression_arrays(case)
    model = pf.Ridge(given["alpha"], standardize=False) if "alpha" in given else pf.LeastSquares()
    model.set_params(fit_intercept=given.get("fit_intercept", True))
    model.fit(X, y, given.get("sample_weight"))
    assert_expected(case, coef=model.coef_, intercept=model.intercept_, fitted=model.predict(X))


@hard_cases("ridge_loo")
def test_hard_leave_one_out(case):
    path = pf.ridge_path(*regression_arrays(case), case["input"]["alphas"], standardize=False)
    assert_expected(case, loo_mse=path.loo_mse)
