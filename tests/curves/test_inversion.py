"""From readings back to x."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import priorfit as pf

X = np.linspace(0, 10, 15)
NOISE = np.random.default_rng(5).normal(0, 0.2, 15)


def line(y, **options):
    return pf.fit_curve(X, y, basis=pf.Polynomial(1), **{"model": "least-squares", **options})


@pytest.mark.parametrize("slope", [2.0, -0.3])
@pytest.mark.parametrize("replicates", [1, 4])
def test_a_line_gives_fiellers_interval(slope, replicates):
    y, reading = 1 + slope * X + NOISE, 1 + slope * 3.3
    fitted = np.polynomial.Polynomial.fit(X, y, 1).convert()
    variance = np.sum((y - fitted(X)) ** 2) / 13 * stats.t.ppf(0.95, 13) ** 2
    spread = 1 / replicates + 1 / 15 + np.polynomial.Polynomial([-5, 1]) ** 2 / (15 * X.var())
    found = line(y).invert(reading, level=0.9, row_sd=replicates**-0.5)
    assert_allclose(found.x, (fitted - reading).roots()[0], rtol=1e-12)
    assert_allclose(
        found.interval, ((fitted - reading) ** 2 - variance * spread).roots(), rtol=1e-10
    )


def test_a_slope_that_may_be_zero_gives_no_bounds():
    assert line(NOISE).invert(NOISE.mean()).interval == (-np.inf, np.inf)


def test_a_level_curve_fits_no_single_x():
    assert "the curve is level" in repr(pf.fit_curve(X, 0 * X + 3).invert(3))


def test_no_solution_and_several_are_explained():
    curve = pf.fit_curve(X, (X - 4) ** 2 + NOISE)
    several, none = curve.invert([9, -5])
    assert_allclose([each.x for each in several.solutions], [1, 7], atol=0.05)
    with pytest.raises(pf.InputError, match=r"has 2 solutions.*within="):
        _ = several.x
    assert none.solutions == []
    with pytest.raises(pf.InputError, match="no solution: for x from 0 to 10"):
        _ = none.interval
    assert curve.invert(9, within=(4, 10)).x == pytest.approx(several.solutions[1].x)


def test_solutions_outside_the_data_are_marked():
    curve = line(2 * X + NOISE)
    assert curve.invert(curve.predict(10.05)).solutions[0].extrapolated
    assert not curve.invert(curve.predict(10)).solutions[0].extrapolated
    assert curve.invert(40).solutions == []
    assert "extrapolated" in repr(curve.invert(40, within=(0, 30)))


def test_intervals_cover_the_true_x():
    rng, covered = np.random.default_rng(6), []
    for _ in range(30):
        curve = pf.fit_curve(X, np.log(X + 2) + rng.normal(0, 0.01, 15))
        truth = rng.uniform(1, 9, 40)
        found = curve.invert(np.log(truth + 2) + rng.normal(0, 0.01, 40))
        low, high = np.transpose([each.interval for each in found])
        covered.append((low < truth) & (truth < high))
    assert 0.92 < np.mean(covered) < 0.98


def test_a_date_comes_back_as_a_date():
    days = np.datetime64("2024-01-01") + np.arange(15)
    found = pf.fit_curve(days, 3.0 * np.arange(15)).invert(13.5)
    assert abs(found.x - np.datetime64("2024-01-05T12:00")) < np.timedelta64(1, "ms")
    assert "2024-01-05 1" in repr(found)


def test_the_lasso_gives_a_solution_without_an_interval():
    found = line(2 * X + NOISE, model="lasso").invert(10)
    assert found.x == pytest.approx(5, abs=0.1)
    assert np.isnan(found.interval).all()


def test_a_users_function_is_not_asked_for_values_where_it_has_none():
    curve = pf.fit_curve(X + 1, np.log(X + 1) + NOISE / 10, basis=np.log)
    found = curve.invert(1.0)
    assert found.interval[0] < np.e < found.interval[1] < 3
    assert curve.plot().lines


def test_two_solutions_close_to_a_peak_are_both_found():
    parabola = pf.fit_curve(X, 1 - (X - np.pi) ** 2, basis=pf.Polynomial(2), model="least-squares")
    found = [each.x for each in parabola.invert(1 - 1e-8).solutions]
    assert_allclose(found, [np.pi - 1e-4, np.pi + 1e-4], rtol=1e-9)
