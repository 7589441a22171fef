"""NIST's certified polynomials, Bishop's tables, and the textbook's lessons."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import priorfit as pf


def nist(data_folder, name):
    table = np.genfromtxt(data_folder / "nist" / f"{name}.csv", delimiter=",", names=True)
    certified = json.loads((data_folder / "nist" / "certified.json").read_text())[name]
    return table["x"], table["y"], certified


@pytest.mark.parametrize("name", ["Filip", "Norris", "Pontius", "NoInt1", "NoInt2"])
def test_nist_coefficients_and_their_errors_to_twelve_digits(data_folder, name):
    x, y, certified = nist(data_folder, name)
    basis, has_intercept = pf.Polynomial(certified["degree"]), certified["intercept"]
    curve = pf.fit_curve(x, y, basis=basis, model="least-squares", fit_intercept=has_intercept)
    expected = np.array([0] * (not has_intercept) + certified["coef"], float)
    assert_allclose(curve.coef, expected, rtol=1e-12)
    assert_allclose(curve.summary().table["se"], np.array(certified["coef_sd"], float), rtol=1e-12)
    assert_allclose(curve.noise_sd, float(certified["residual_sd"]), rtol=1e-12)


@pytest.mark.parametrize(
    "basis", [None, pf.Polynomial, pf.Polynomial(), [pf.Polynomial(each) for each in range(7)]]
)
def test_the_load_cell_is_quadratic(data_folder, basis):
    x, y, certified = nist(data_folder, "Pontius")
    curve = pf.fit_curve(x, y, basis=basis)
    assert curve.basis.degree == 2
    assert_allclose(curve.coef, np.array(certified["coef"], float), rtol=1e-4)


@pytest.fixture
def bishop(data_folder):
    table = np.genfromtxt(data_folder / "curvefitting.csv", delimiter=",", names=True)
    published = json.loads((data_folder / "curvefitting_published.json").read_text())
    return np.arange(10) / 9, table["t"], published


def test_bishops_least_squares_table(bishop):
    x, t, published = bishop
    for column in published["least_squares"]:
        curve = pf.fit_curve(x, t, basis=pf.Polynomial(column["degree"]), model="least-squares")
        # The points are known to six decimals, which degree 9 magnifies to 0.12.
        tolerance = 0.13 if column["degree"] == 9 else 0.005
        assert_allclose(curve.coef, np.array(column["coef"], float), rtol=0, atol=tolerance)


def test_bishops_ridge_table(bishop):
    x, t, published = bishop
    for column in published["ridge_degree_9"]:
        curve = pf.fit_curve(
            x,
            t,
            basis=lambda x: np.vander(x, 10, increasing=True),
            alpha=column["reproduced_by_lambda"],
            standardize=False,
            fit_intercept=False,
        )
        assert_allclose(curve.coef, np.array([0, *column["coef"]], float), rtol=0, atol=0.005)


@pytest.mark.parametrize(
    ("basis", "functions"),
    [
        (pf.Polynomial(3), lambda x: [x, x**2, x**3]),
        (
            pf.GaussianBasis(2, centers=[1, 2], width=0.7),
            lambda x: [np.exp(-((x - center) ** 2) / (2 * 0.7**2)) for center in (1, 2)],
        ),
        (pf.Fourier(1, period=3), lambda x: [np.sin(2 * np.pi * x / 3), np.cos(2 * np.pi * x / 3)]),
        (lambda x: np.column_stack([np.log(x), 1 / x]), lambda x: [np.log(x), 1 / x]),
        (np.sqrt, lambda x: [np.sqrt(x)]),
    ],
)
def test_feature_functions_give_the_textbooks_least_squares_and_ridge(basis, functions):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0.5, 3, 23), rng.normal(size=23)
    X = np.column_stack([np.ones(23), *functions(x)])
    flat = pf.fit_curve(x, y, basis=basis, model="least-squares")
    assert_allclose(flat.coef, np.linalg.pinv(X) @ y, rtol=1e-9)
    penalty = 0.3 * np.diag(np.arange(X.shape[1]) > 0)
    ridge = pf.fit_curve(x, y, basis=basis, alpha=0.3, standardize=False)
    assert_allclose(ridge.coef, np.linalg.solve(X.T @ X + penalty, X.T @ y), rtol=1e-9)


def median_errors(size, degree, model):
    """Training and test errors on noisy sin 2πx."""
    rng, grid, errors = np.random.default_rng(1), np.linspace(0, 1, 200), []
    for _ in range(21):
        x = np.linspace(0, 1, size)
        y, fresh = (np.sin(2 * np.pi * at) + rng.normal(0, 0.3, len(at)) for at in (x, grid))
        curve = pf.fit_curve(x, y, basis=pf.Polynomial(degree), model=model)
        errors.append(
            [np.mean((curve.predict(x) - y) ** 2), np.mean((curve.predict(grid) - fresh) ** 2)]
        )
    return np.sqrt(np.median(errors, axis=0))


def test_overfitting_and_its_two_cures():
    training, test = np.transpose([median_errors(10, each, "least-squares") for each in range(10)])
    assert (np.diff(training) < 0).all()
    assert training[9] < 1e-12
    assert 3 <= test.argmin() <= 6
    assert test[9] > 1.3 * test.min()
    assert median_errors(100, 9, "least-squares")[1] < test.min()
    assert median_errors(10, 9, "ridge")[1] < 0.85 * test[9]


@pytest.mark.parametrize("name", [f"Wampler{number}" for number in range(1, 6)])
def test_wamplers_polynomials_keep_their_digits_in_powers(data_folder, name):
    x, y, certified = nist(data_folder, name)
    curve = pf.fit_curve(x, y, basis=pf.Polynomial(5), model="least-squares")
    assert_allclose(curve.coef, np.array(certified["coef"], float), rtol=2e-13)
    assert_allclose(curve.summary().table["estimate"], curve.coef, rtol=0)
