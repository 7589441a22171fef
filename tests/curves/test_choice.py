"""Choosing a basis: the evidence, the bands, awkward points and very many points."""

import datetime as dt
import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import priorfit as pf
from priorfit.curves import basis_fit, fitting, scoring


def noisy(truth, size, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(size)
    return x, truth(x) + rng.normal(0, noise, size)


def wave(x):
    return np.sin(7 * x)


GRID = np.linspace(0.03, 0.97, 201)


def test_the_evidence_is_the_integral_of_a_dense_gaussian_process():
    x, y = noisy(wave, 17, 0.3)
    contrasts = np.linalg.svd(np.ones((1, 17)))[2][1:]
    for candidate in pf.fit_curve(x, y).candidates[::5]:
        columns = contrasts @ candidate.basis.columns(x)
        kernel = columns @ columns.T * 17 / np.sum(columns**2)

        def density(log_ratio, kernel=kernel):
            covariance = np.eye(16) + np.exp(2 * log_ratio) * kernel
            squares = contrasts @ y @ np.linalg.solve(covariance, contrasts @ y)
            log = (
                special.gammaln(8)
                - 8 * np.log(np.pi * squares)
                - np.linalg.slogdet(covariance)[1] / 2
            )
            return np.exp(log + log_ratio) * stats.halfcauchy.pdf(np.exp(log_ratio)) / np.sqrt(17)

        evidence = integrate.quad(density, -25, 12, epsabs=0, epsrel=1e-7)[0]
        assert_allclose(candidate.log_evidence, np.log(evidence), atol=1e-5)


@pytest.mark.parametrize(
    "x", [np.linspace(0, 1, 21), np.geomspace(1e-3, 1e3, 40)], ids=["even", "uneven"]
)
def test_leave_one_out_errors_match_refitting(x):
    y = np.log(x + 0.01) + np.random.default_rng(0).normal(0, 0.1, len(x))
    for candidate in pf.fit_curve(x, y).candidates[::9]:
        X = candidate.basis.columns(x)
        ridge = pf.Ridge(alpha=pf.Ridge(standardize=False).fit(X, y).alpha_, standardize=False)
        errors = [
            ridge.fit(np.delete(X, at, 0), np.delete(y, at)).predict(X[[at]]) - y[at]
            for at in range(len(x))
        ]
        assert_allclose(candidate.loo_rmse, np.sqrt(np.mean(np.square(errors))), rtol=1e-5)


def test_candidates_are_ranked_and_the_first_is_the_curve():
    curve = pf.fit_curve(*noisy(wave, 40))
    probabilities = [each.probability for each in curve.candidates]
    assert probabilities == sorted(probabilities, reverse=True)
    assert_allclose(sum(probabilities), 1)
    assert curve.candidates[0].basis == curve.basis
    assert {type(each.basis) for each in curve.candidates} == {
        pf.Polynomial,
        pf.Spline,
        pf.GaussianBasis,
    }
    assert "leave-one-out error" in repr(curve.candidates)


def test_listed_bases_are_equally_likely_beforehand():
    x, y = noisy(np.sqrt, 30, 0.05)
    curve = pf.fit_curve(x, y, basis=[pf.Polynomial(1), np.sqrt, pf.Spline(9), pf.Polynomial(2)])
    assert curve.basis.function is np.sqrt
    alone = [
        pf.fit_curve(x, y, basis=each.basis).candidates[0].log_evidence for each in curve.candidates
    ]
    assert_allclose(
        [each.probability for each in curve.candidates], special.softmax(alone), rtol=1e-6
    )


def test_the_number_of_harmonics_is_chosen():
    x, y = noisy(lambda x: np.sin(20 * x) + np.cos(60 * x), 200)
    assert pf.fit_curve(x, y, basis=pf.Fourier(period=np.pi / 10)).basis.size == 3


@pytest.mark.parametrize("size", [15, 60])
def test_bands_cover_new_readings_and_the_curve(size):
    truths = [wave, np.exp, lambda x: x, lambda x: np.tanh(8 * x - 4), lambda x: np.abs(x - 0.4)]
    readings, curves = [], []
    for seed in range(75):
        truth = truths[seed % 5]
        x, y = noisy(truth, size, seed=seed)
        curve, grid = pf.fit_curve(x, y), np.linspace(x.min(), x.max(), 50)
        low, high = special.ndtr((curve.predict_interval(grid) - truth(grid)) / 0.1)
        readings.append(high - low)
        low, high = curve.predict_interval(grid, noise=False)
        curves.append((low < truth(grid)) & (truth(grid) < high))
    assert 0.92 < np.mean(readings) < 0.98
    assert 0.92 < np.mean(curves) < 0.98


@pytest.mark.parametrize("basis", [None, pf.GaussianBasis(), pf.Spline(smoothness=1)], ids=repr)
def test_bands_stay_wide_far_from_the_data(basis):
    curve = pf.fit_curve(*noisy(lambda x: np.sin(20 * x), 300), basis=basis)
    far = np.linspace(1.3, 4, 50)
    low, high = curve.predict_interval(far, noise=False)
    assert ((low < np.sin(20 * far)) & (np.sin(20 * far) < high)).all()
    assert_array_equal(curve.extrapolates([-0.1, 0.5, 1.1]), [True, False, True])


@pytest.mark.parametrize(
    ("truth", "size", "noise", "most_error"),
    [
        (lambda x: np.sin(250 * x), 1000, 0.2, 0.09),
        (lambda x: 100 * x + 0.3 * np.sin(120 * x), 600, 0.1, 0.05),
        (lambda x: 1.0 * (x > 0.4), 300, 0.05, 0.07),
        (wave, 200, 0, 1e-10),
        (lambda x: np.abs(x - 0.4), 100, 0, 1e-3),
        (lambda x: 0 * x + 3, 20, 0, 1e-14),
    ],
    ids=["fast wave", "ripple", "step", "exact wave", "exact corner", "constant"],
)
def test_hard_truths_are_followed(truth, size, noise, most_error):
    curve = pf.fit_curve(*noisy(truth, size, noise))
    assert np.sqrt(np.mean((curve.predict(GRID) - truth(GRID)) ** 2)) < most_error


def test_distant_clusters_each_get_knots():
    x, y = noisy(wave, 200)
    x[::2] += 100
    assert np.std(pf.fit_curve(x, y).predict(GRID + 100) - wave(GRID)) < 0.06


@pytest.mark.parametrize("size", [3, 4, 50, 6000])
def test_an_exact_line_is_a_line(size):
    years = 1900 + np.arange(size)
    assert_allclose(pf.fit_curve(years, 0.1 * years - 7).coef, [-7, 0.1], rtol=1e-10)


def test_two_levels_of_x_give_a_line_and_three_points_a_wide_band():
    assert pf.fit_curve([0, 0, 0, 5, 5], [1.0, 1.1, 0.9, 3.0, 3.1]).basis.degree == 1
    low, high = pf.fit_curve([1, 2, 3], [1.0, 3.0, 2.0]).predict_interval(2)
    assert -10 < low < 1 < 3 < high < 14


@pytest.mark.parametrize(
    "basis", [pf.Spline(200), pf.GaussianBasis(50, width=0.2), pf.Polynomial(30)], ids=repr
)
def test_more_functions_than_points_match_a_dense_posterior(basis):
    x, y = noisy(wave, 12, 0.05)
    curve = pf.fit_curve(x, y, basis=basis)
    X, new = (curve.basis.columns(at) - curve.basis.columns(x).mean(axis=0) for at in (x, GRID))
    precision = X.T @ X + curve.summary().to_dict()["alpha"] * np.eye(X.shape[1])
    coef = np.linalg.solve(precision, X.T @ y)
    noise = (y - y.mean()) @ (y - X @ coef) / 11
    spread = 1 + 1 / 12 + np.sum(new.T * np.linalg.solve(precision, new.T), axis=0)
    expected = stats.t.interval(0.95, 11, y.mean() + new @ coef, np.sqrt(noise * spread))
    assert_allclose(curve.predict_interval(GRID), expected, atol=1e-6)


@settings(max_examples=15)
@given(
    st.integers(0, 99),
    st.integers(-40, 40),
    st.integers(-40, 40),
    st.floats(-1e5, 1e5),
    st.sampled_from([-1, 1]),
)
def test_units_offsets_and_order_do_not_matter(seed, x_power, y_power, offset, sign):
    x, y = noisy(wave, 30, seed=seed)
    x_unit, y_unit = sign * 10.0**x_power, 10.0**y_power
    moved = pf.fit_curve((x[::-1] + offset) * x_unit, (y[::-1] - offset) * y_unit)
    got = np.array(moved.predict_interval((GRID + offset) * x_unit)) / y_unit + offset
    assert_allclose(got, pf.fit_curve(x, y).predict_interval(GRID), atol=1e-6)


def test_a_table_gives_its_column_by_name():
    x, y = noisy(wave, 20)
    table = pd.DataFrame({"y": y, "depth": x})
    curve = pf.fit_curve(table[["depth"]], table["y"])
    assert_array_equal(curve.predict(table), curve.predict(x))
    with pytest.raises(pf.InputError, match="no column 'depth'"):
        curve.predict(table[["y"]])


def test_weights_count_readings():
    x, y = noisy(wave, 30)
    counts = np.arange(30) % 4
    weighted = pf.fit_curve(x, y, sample_weight=counts, basis=pf.Polynomial)
    repeated = pf.fit_curve(np.repeat(x, counts), np.repeat(y, counts), basis=pf.Polynomial)
    assert_allclose(weighted.predict_interval(GRID), repeated.predict_interval(GRID), atol=1e-7)


def test_known_errors_give_weighted_least_squares_and_bands_of_their_size():
    x, sd = np.linspace(0, 1, 40), np.geomspace(0.01, 0.3, 40)
    y = 2 * x + np.random.default_rng(0).normal(0, sd)
    line = pf.fit_curve(x, y, basis=pf.Polynomial(1), model="least-squares", row_sd=sd, noise_sd=1)
    coef, cov = np.polyfit(x, y, 1, w=1 / sd, cov="unscaled")
    assert_allclose(line.coef, coef[::-1])
    assert_allclose(line.summary().table["se"], np.sqrt(np.diag(cov))[::-1])
    curve = pf.fit_curve(x, y, row_sd=sd, noise_sd=1)
    reading, own = (np.ptp(curve.predict_interval(x, noise=each), axis=0) for each in (True, False))
    assert_allclose(np.sqrt(reading**2 - own**2), 3.92 * sd, rtol=1e-4)
    assert_allclose(np.ptp(curve.predict_interval(0.5, row_sd=7)), 3.92 * 7, rtol=1e-3)


HOURS = pd.date_range("2024-03-30", periods=60, freq="h", tz="UTC")


@pytest.mark.parametrize(
    "times",
    [
        HOURS,
        pd.Series(HOURS.tz_convert("Europe/Paris")),
        pl.Series(HOURS.to_pydatetime().tolist()),
        HOURS.to_pydatetime().tolist(),
        HOURS.tz_localize(None).to_numpy().astype("datetime64[ns]"),
        HOURS - HOURS[0],
        HOURS.as_unit("ns").asi8,
    ],
    ids=["index", "zoned", "polars", "objects", "numpy", "durations", "nanoseconds"],
)
def test_timestamps_give_the_curve_of_plain_hours(times):
    hours = np.arange(60)
    y = np.sin(hours / 4) + np.random.default_rng(0).normal(0, 0.1, 60)
    assert_allclose(
        pf.fit_curve(times, y).predict(times), pf.fit_curve(hours, y).predict(hours), atol=1e-7
    )


def test_a_period_may_be_a_duration_and_dates_do_not_mix_with_numbers():
    y = np.cos(np.arange(60) * np.pi / 12)
    curve = pf.fit_curve(HOURS, y, basis=pf.Fourier(1, dt.timedelta(hours=24)))
    assert_allclose(curve.coef, [0, 0, 1], atol=1e-9)
    with pytest.raises(pf.InputError, match="holds numbers, but the curve was fitted to dates"):
        curve.predict(1.7e9)


@pytest.mark.parametrize("layout", ["random", "repeated", "skewed and weighted"])
def test_pooling_changes_nothing(monkeypatch, layout):
    rng = np.random.default_rng(4)
    x, options = rng.random(12_001), {}
    if layout == "repeated":
        x = x.round(2)
    if layout == "skewed and weighted":
        x = x**4
        options = {"row_sd": 0.5 + x, "sample_weight": rng.integers(1, 4, len(x))}
    y = 1e6 + wave(x) + rng.normal(0, 0.1, len(x))
    pooled = pf.fit_curve(x, y, **options)
    assert len(pooled.points.x) <= 3072 * (2 if "skewed" in layout else 1)
    monkeypatch.setattr(fitting, "MOST_PLAIN_POINTS", 10**9)
    plain = pf.fit_curve(x, y, **options)
    assert_allclose(pooled.choice.log_evidence, plain.choice.log_evidence, rtol=0, atol=1e-3)
    assert_allclose(
        pooled.predict_interval(GRID, row_sd=1),
        plain.predict_interval(GRID, row_sd=1),
        rtol=0,
        atol=1e-7,
    )
    assert_allclose(
        pooled.leading_candidates(1)[0].loo_rmse, plain.leading_candidates(1)[0].loo_rmse, rtol=1e-4
    )
    assert pooled.summary().to_dict()["rows"] == len(x)


@pytest.mark.parametrize("model", ["least-squares", "ridge", "lasso"])
def test_a_fit_in_blocks_equals_a_fit_at_once(monkeypatch, model):
    x, y = noisy(wave, 20_001)
    whole = pf.fit_curve(x, y, basis=pf.Polynomial(5), model=model)
    monkeypatch.setattr(basis_fit, "WHOLE_CELLS", 0)
    assert_allclose(
        pf.fit_curve(x, y, basis=pf.Polynomial(5), model=model).coef, whole.coef, rtol=1e-7
    )


@pytest.mark.parametrize("basis", [None, pf.Spline(40)], ids=repr)
def test_memory_is_a_few_copies_of_the_points(basis):
    x, y = noisy(wave, 400_000)
    tracemalloc.start()
    curve = pf.fit_curve(x, y, basis=basis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * (x.nbytes + y.nbytes)
    assert np.std(curve.predict(GRID) - wave(GRID)) < 0.002


def test_fits_from_several_threads_agree_and_keep_their_own_points():
    x, y = noisy(wave, 2000)
    with ThreadPoolExecutor(3) as pool:
        curves = list(pool.map(lambda _: pf.fit_curve(x, y), range(3)))
    expected = pf.fit_curve(x, y).predict_interval(GRID)
    y[:] = 0
    for curve in curves:
        assert_allclose(curve.predict_interval(GRID), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([], [], {}, "no points"),
        ([1, 2, 3], [1, 2], {}, "x has 3 values but y has 2"),
        ([1, np.nan, 3], [1, 2, 3], {}, r"x\[1\] is NaN"),
        (["a", "b", "c"], [1, 2, 3], {}, "x must hold real numbers"),
        (np.ones((3, 2)), [1, 2, 3], {}, "several predictors"),
        ([2, 2, 2], [1, 2, 3], {}, "same x"),
        ([1, 2], [1, 2], {}, "Two points"),
        ([1, 2, 3], [1, 2, 4], {"model": "lasso"}, "needs the ridge model"),
        ([1, 2, 3], [1, 2, 4], {"alpha": 1.0}, "without alpha"),
        ([1, 2, 3], [1, 2, 4], {"row_sd": [1, 0, 1]}, r"row_sd\[1\] is 0"),
        ([1, 2, 3], [1, 2, 4], {"sample_weight": [0.2, 0.3, 0.5]}, "row_sd"),
        ([1, 2, 3], [1, 2, 4], {"basis": pf.Spline(5), "fit_intercept": False}, "intercept"),
        (
            [1, 2, 3],
            [1, 2, 4],
            {"basis": [pf.Spline(), pf.Polynomial(1)]},
            "with a size and without",
        ),
        ([1, 2, 3], HOURS[:3], {}, "y holds dates"),
        ([1, 2, 3], [1, 2, 4], {"basis": math.sin}, "must take a whole array"),
        ([1, 2, 3], [1, 2, 4], {"basis": pf.GaussianBasis(width=1e-9)}, "larger width"),
        (
            [1, 2, 3],
            [1, 2, 4],
            {"basis": pf.Polynomial(1), "priors": {"x": pf.Normal(1, 1)}},
            "plain powers",
        ),
        ([1, 2, 3], [1e200, 2, 4], {}, "other units"),
        ([-1e308, 0, 1e308], [1, 2, 4], {}, "other units"),
    ],
)
def test_bad_points_are_refused(x, y, options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit_curve(x, y, **options)


@pytest.mark.parametrize("kind", ["resampled", "a few copies", "means"])
def test_readings_that_repeat_exactly_do_not_pass_for_a_lack_of_noise(kind):
    x, y = noisy(wave, 40)
    rng, counts = np.random.default_rng(1), None
    if kind == "means":
        counts = rng.integers(2, 9, 40)
        y = wave(x) + rng.normal(0, 0.1 / np.sqrt(counts))
    else:
        rows = rng.integers(40, size=40) if kind == "resampled" else np.arange(46) % 40
        x, y = x[rows], y[rows]
    curve = pf.fit_curve(x, y, sample_weight=counts)
    assert 0.07 < curve.noise_sd < 0.16
    inside = np.linspace(x.min(), x.max(), 200)
    assert np.std(curve.predict(inside) - wave(inside)) < 0.1
    assert "never differ" in curve.summary().notes[-1]


@pytest.mark.parametrize("size", [12, 25, 400])
@pytest.mark.parametrize("noise", [0.3, 1e-4, 1e-9])
def test_the_quick_evidence_equals_the_careful_one(monkeypatch, size, noise):
    x, y = noisy(wave, size, noise)
    quick = pf.fit_curve(x, y, row_sd=1 + x)
    monkeypatch.setattr(scoring, "_quick_spectrum", scoring._exact_spectrum)
    monkeypatch.setattr(scoring, "WHOLE_CELLS", 0)
    careful = pf.fit_curve(x, y, row_sd=1 + x)
    assert_allclose(quick.choice.probabilities, careful.choice.probabilities, rtol=0, atol=1e-6)
    assert_allclose(quick.choice.log_evidence, careful.choice.log_evidence, rtol=0, atol=2e-3)
    alone = pf.fit_curve(x, y, row_sd=1 + x, basis=quick.basis)
    assert_allclose(quick.predict(x), alone.predict(x), rtol=0, atol=1e-4 * noise)


def sigmoid(dose):
    return dose / (dose + 0.05)


@pytest.mark.parametrize(
    "x",
    [
        np.repeat(3.0 ** np.arange(-9, 4), 3),
        np.repeat([0, *3.0 ** np.arange(-7, 4)], 3),
        np.geomspace(1e-5, 1e3, 300),
        np.geomspace(1e-5, 1e3, 6000),
    ],
    ids=["dilutions", "with a blank", "sweep", "pooled"],
)
def test_points_over_many_decades_are_fitted_in_their_logarithm(x, tmp_path):
    y = sigmoid(x) + np.random.default_rng(0).normal(0, 0.02, len(x))
    curve, grid = pf.fit_curve(x, y), np.geomspace(1e-3, 20, 50)
    assert "in log x" in repr(curve)
    assert np.sqrt(np.mean((curve.predict(grid) - sigmoid(grid)) ** 2)) < 0.1 / len(x) ** 0.5
    low, high = curve.invert(0.5).interval
    assert 0.03 < low < 0.05 < high < 0.08
    assert np.isfinite(curve.predict_interval([-1, 0, 1e9])).all()
    assert curve.plot().get_xscale() == ("log" if x[0] else "symlog")
    curve.save(tmp_path / "curve")
    assert_array_equal(pf.load(tmp_path / "curve").predict_interval(x), curve.predict_interval(x))


def test_laws_over_many_decades_keep_their_own_coefficients():
    x = np.geomspace(1e-3, 1e3, 20)
    logarithmic = pf.fit_curve(x, 2 - 3 * np.log10(x))
    assert_allclose(logarithmic.coef, [2, -3])
    assert logarithmic.summary().terms == ["Intercept", "log10(x)"]
    assert_allclose(pf.fit_curve(x, 2 - 3 * x).coef, [2, -3])
    assert "log" not in repr(pf.fit_curve(x, np.log(x), basis=pf.Polynomial()))


@pytest.mark.parametrize("noise", [0.1, 1e-9])
def test_bands_at_many_places_equal_those_at_few(noise):
    places, y = noisy(lambda x: 1.0 * (x > 0.4), 30, noise)
    curve = pf.fit_curve(places, y, basis=pf.Spline(), noise_sd=noise)
    x = np.append(places, np.random.default_rng(0).uniform(-0.2, 1.2, 30_000))
    many = np.array(curve.predict_interval(x, noise=False))
    assert_allclose(many[:, :200], curve.predict_interval(x[:200], noise=False), atol=1e-12)


def test_units_that_cannot_work_are_named():
    x, y = noisy(wave, 30)
    with pytest.raises(pf.InputError, match="too large for float64"):
        pf.fit_curve(x * 1e-30, y, basis=pf.Polynomial(12)).summary()
    with pytest.raises(pf.InputError, match="months or years"):
        pf.fit_curve(np.arange(30).astype("timedelta64[M]"), y)


def test_a_logarithm_claims_to_know_nothing_at_zero_or_below():
    x = np.geomspace(1e-3, 1e3, 25)
    curve = pf.fit_curve(x, 2 - 3 * np.log10(x) + np.random.default_rng(0).normal(0, 0.02, 25))
    low, high = curve.predict_interval([-1, 0, 1e-4])
    assert (low[:2] < curve.predict(x[0])).all()
    assert 13.8 < low[2] < 14 < high[2] < 14.2


def test_a_reading_is_inverted_just_below_points_that_span_decades():
    x = np.geomspace(1e-9, 1e3, 40)
    curve = pf.fit_curve(x, (np.log10(x) + 10) ** 2 + np.random.default_rng(0).normal(0, 0.05, 40))
    answer = curve.invert(curve.predict(0.98e-9))
    assert answer.x == pytest.approx(0.98e-9, rel=1e-9, abs=0)
    assert answer.solutions[0].extrapolated
    assert "x = 9.8" in repr(answer)
    assert "from 1.00e-09 to 1,000" in repr(curve.invert(1e4))


@pytest.mark.parametrize("step", [3.0, 4.0])
def test_a_dose_response_does_not_sag_between_its_dilutions(step):
    def truth(dose):
        return 2 / (1 + (step**4 / dose) ** 1.5)

    rng, doses = np.random.default_rng(0), np.repeat(step ** np.arange(8), 3)
    between = step ** np.arange(0.5, 7)
    for _ in range(6):
        curve = pf.fit_curve(doses, truth(doses) + rng.normal(0, 0.03, doses.size))
        assert np.abs(curve.predict(between) - truth(between)).max() < 0.15
