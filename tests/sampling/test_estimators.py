"""The samplers as users meet them: options, awkward data, threads and errors."""

import pickle
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import priorfit as pf
from priorfit.regression.sampling import chains, memory, running, schedule
from priorfit.regression.sampling.posterior import Draws

both_priors = pytest.mark.parametrize("estimator", [pf.BayesianLasso, pf.Horseshoe])
both_shapes = pytest.mark.parametrize("shape", [(40, 5), (15, 24)], ids=["tall", "wide"])
allow_short_runs = pytest.mark.filterwarnings("ignore::priorfit.ConvergenceWarning")


def problem(shape=(40, 5), noise=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    return X, 3 + X[:, :2] @ [2.0, -1.0] + noise * rng.normal(size=shape[0])


def assert_same_posterior(first, second, units=1.0):
    """Within Monte Carlo error: each quartile of one holds its share of the other's draws."""
    quartiles = np.quantile(first.draws_["coef"], [0.25, 0.5, 0.75], axis=(0, 1))
    shares = (second.draws_["coef"] * units < quartiles[:, None, None]).mean(axis=(1, 2))
    assert_allclose(shares.T - [0.25, 0.5, 0.75], 0, atol=0.07)


@allow_short_runs
@parametrize_with_checks([pf.BayesianLasso(draws=50, chains=1), pf.Horseshoe(draws=50, chains=1)])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@both_priors
@both_shapes
def test_units_do_not_matter(estimator, shape):
    X, y = problem(shape)
    row_sd, units = np.linspace(0.5, 2, len(y)), np.logspace(-8, 8, X.shape[1])
    plain = estimator().fit(X, y, row_sd=row_sd)
    scaled = estimator().fit((X + 1e4) * units, 1e-6 * (y + 1e3), row_sd=1e-6 * row_sd)
    assert_same_posterior(plain, scaled, 1e6 * units)
    assert_allclose(scaled.noise_sd_, plain.noise_sd_, rtol=0.1)


@both_priors
def test_weights_count_rows(estimator):
    X, y = problem()
    counts = np.arange(len(y)) % 4
    repeated = estimator().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(
        estimator().fit(X, y, counts).draws_["coef"], repeated.draws_["coef"], atol=1e-8
    )


@both_priors
@pytest.mark.parametrize("copies", [np.full(15, 3), 1 + (np.arange(15) < 4)], ids=["all", "some"])
def test_copies_of_wide_rows_do_not_prove_that_there_is_no_noise(estimator, copies):
    X, y = problem((15, 60))
    once, repeated = estimator().fit(X, y), estimator().fit(X.repeat(copies, 0), y.repeat(copies))
    assert repeated.converged_
    assert_allclose(repeated.noise_sd_, once.noise_sd_, rtol=0.15)
    if np.ptp(copies) == 0:
        assert_same_posterior(once, repeated)


@allow_short_runs
def test_copies_that_disagree_measure_the_noise():
    X, y = problem((15, 60))
    y = y.repeat(3) + np.tile([-0.01, 0, 0.01], 15)
    assert_allclose(pf.Horseshoe(draws=100).fit(X.repeat(3, 0), y).noise_sd_, 0.01, rtol=0.2)


@allow_short_runs
@both_priors
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_sweeps_on_sparse_rows_make_the_same_draws(estimator, fit_intercept, monkeypatch):
    routes, rng = [], np.random.default_rng(0)
    monkeypatch.setattr(  # the same cost gives the same schedule
        schedule, "_sweep_cost", lambda design, _: routes.append(design.sparse.lean.size) or 2e5
    )
    X = sparse.random_array((500, 210), density=0.02, rng=rng).toarray()
    X[:, 0], X[:, 5] = rng.normal(3, 1, 500), 0.0
    y, counts = 4 + X[:, :3] @ [1, 5, -4] + rng.normal(size=500), rng.integers(0, 4, 500)
    model = estimator(draws=5, chains=1, fit_intercept=fit_intercept)
    dense, thin = (model.fit(each, y, counts).draws_["coef"] for each in (X, sparse.csr_array(X)))
    assert (routes[0], routes[-1]) == (0, 210)
    assert_allclose(thin, dense, rtol=1e-4, atol=1e-6)


@both_shapes
def test_sparse_rows(shape):
    X, y = problem(shape)
    X[np.abs(X) < 1] = 0
    X = np.hstack([X, np.zeros((len(y), 0 if shape[0] > shape[1] else 200))])
    model = pf.BayesianLasso(2).fit(sparse.csr_array(X), y)
    assert_same_posterior(model, pf.BayesianLasso(2).fit(X, y))
    assert_allclose(model.predict_interval(sparse.csr_array(X)), model.predict_interval(X))


@both_priors
@both_shapes
def test_constant_columns_keep_the_prior_and_change_nothing_else(estimator, shape):
    X, y = problem(shape)
    padded = np.column_stack([X, np.zeros(len(y)), np.full(len(y), 1e18)])
    model, without = estimator().fit(padded, y), estimator().fit(X, y)
    assert model.converged_
    assert_array_equal(model.coef_[-2:], 0)
    assert "keep the prior" in model.summary().notes[-1]
    assert_allclose(model.predict_interval(padded), without.predict_interval(X), atol=0.5)
    draws = model.draws_
    scores = np.abs(draws["coef"][:, :, -2] / draws["noise_sd"] / draws["global_scale"])
    if estimator is pf.BayesianLasso:
        assert_allclose(np.median(scores), np.log(2), rtol=0.1)
    else:  # the size of a normal times a Cauchy has this mean logarithm
        assert_allclose(np.log(scores).mean(), -(np.euler_gamma + np.log(2)) / 2, atol=0.12)


@both_priors
def test_an_unseen_level_widens_as_an_empty_column_would(estimator):
    X, y = problem()
    model = estimator(draws=5000).fit(np.column_stack([X, np.zeros(len(y))]), y)
    draws, fit = model.draws_, model._fits[0]
    offsets = draws["coef"][:, :, -1] / draws["noise_sd"]
    half = special.ndtri(0.95) * np.hypot(1, fit.unseen_sd(0.9))
    assert_allclose(2 * special.ndtr(offsets - half).mean(), 0.1, atol=0.01)


@both_priors
@pytest.mark.parametrize("noise", [1e-5, 1e-9])
def test_faint_noise_beside_dependent_columns(estimator, noise):
    X, y = problem((200, 4), noise)
    model = estimator().fit(np.column_stack([X, X[:, 0]]), y)
    assert model.converged_
    assert_allclose(model.noise_sd_, pf.LeastSquares().fit(X, y).noise_sd_, rtol=0.03)
    assert_allclose(model.posterior_.contrast({0: 1, 4: 1}).interval(), 2, atol=noise / 2)


@both_priors
def test_exact_fits(estimator):
    X, y = problem(noise=0)
    model = estimator().fit(X, y)
    assert_allclose(model.coef_, [2, -1, 0, 0, 0], atol=1e-11)
    assert "exactly" in model.summary().notes[0]
    flat = estimator().fit(X, np.full(len(y), 7.0))
    assert_array_equal(flat.predict_interval(X), 7.0)
    assert flat.converged_


def test_each_target_is_fitted_as_if_alone():
    X, y = problem()
    targets = np.column_stack([y, X[:, 4] + y[::-1]])
    model = pf.Horseshoe().fit(X, targets)
    assert model.predict_interval(X)[0].shape == (40, 2)
    alone = pf.Horseshoe().fit(X, targets[:, 1])
    assert_allclose(model.coef_[1], alone.coef_, atol=0.05)


@allow_short_runs
@both_priors
@pytest.mark.parametrize("shape", [(3000, 150), (80, 300)], ids=["tall", "wide"])
def test_the_seed_alone_fixes_the_draws(estimator, shape, monkeypatch):
    X, y = problem(shape)
    first = estimator(draws=10, chains=2).fit(X, y).draws_
    monkeypatch.setattr(chains, "CALL_SECONDS", 1e-3)
    with threadpool_limits(1):
        second = estimator(draws=10, chains=2).fit(X, y).draws_
    for name in first:
        assert_array_equal(first[name], second[name])
    assert (first["coef"][0] != first["coef"][1]).all()


def test_another_seed_gives_other_draws():
    draws = [pf.BayesianLasso(random_state=seed).fit(*problem()).coef_ for seed in (0, 1, None)]
    assert len(np.unique(draws)) == 15


def test_it_runs_on_until_the_chains_agree_and_says_if_the_cap_comes_first(monkeypatch):
    monkeypatch.setattr(running, "usual_draws", lambda n_chains, n_columns: 150)
    X, y = problem((12, 24))
    with pytest.warns(pf.ConvergenceWarning, match="not converged.*max_sweeps"):
        capped = pf.Horseshoe(max_sweeps=1).fit(X, y)
    assert not capped.converged_
    model = pf.Horseshoe().fit(X, y)
    assert max(np.max(values) for values in model.r_hat_.values()) < 1.01
    assert min(np.min(values) for values in model.ess_.values()) > 400
    assert model.draws_["coef"].shape[1] <= 300


def test_a_short_fixed_run_says_that_it_has_not_converged():
    with pytest.warns(pf.ConvergenceWarning, match="Raise draws"):
        model = pf.Horseshoe(draws=21, chains=3).fit(*problem())
    assert model.draws_["coef"].shape == (3, 21, 5)
    assert model.summary().to_dict()["converged"] is False
    assert "not converged" in str(model.summary())


@pytest.mark.parametrize("level", [0.05, 0.5, 0.8, 0.999])
def test_no_interval_of_the_draws_is_shorter_than_the_hdi(level):
    values = np.random.default_rng(2).gamma(9, size=41)
    starts = np.linspace(0, 1 - level, 20_001)
    widths = np.quantile(values, np.minimum(starts + level, 1)) - np.quantile(values, starts)
    low, high = Draws(values, 9.0).hdi(level)
    assert widths.min() - 1e-3 < high - low <= widths.min() + 1e-12


def test_summary_and_posterior_describe_the_draws():
    model = pickle.loads(pickle.dumps(pf.Horseshoe().fit(*problem())))
    draws = model.draws_["coef"].reshape(-1, 5)
    table = model.summary(level=0.8).to_pandas()[1:]
    assert_allclose(table[["low", "median", "high"]].T, np.quantile(draws, [0.1, 0.5, 0.9], axis=0))
    assert_allclose(table["estimate"], draws.mean(axis=0))
    assert_allclose(table["prob_positive"], (draws > 0).mean(axis=0))
    assert_allclose(model.intercept_, model.draws_["intercept"].mean())
    posterior = model.posterior_
    assert_allclose(posterior.cov(), np.cov(draws.T))
    assert_array_equal(np.sort(posterior.sample(4000, rng=1), axis=0), np.sort(draws, axis=0))
    marginal = posterior.marginal("x0")
    low, high = marginal.hdi(0.8)
    assert_allclose(marginal.prob_between(low, high), 0.8, atol=1e-3)
    assert high - low <= np.diff(marginal.interval(0.8))
    assert low < marginal.mode() < high
    grid = np.linspace(0, 4, 400)
    assert_allclose(np.trapezoid(marginal.pdf(grid), grid), 1, rtol=1e-6)


@pytest.mark.parametrize("shape", [(400, 8), (15, 24)], ids=["tall", "wide"])
def test_predictive_intervals_hold_their_share_of_the_exact_mixture(shape):
    X, y = problem(shape)
    model = pf.Horseshoe().fit(X, y)
    new = np.random.default_rng(1).normal(size=(60, shape[1])) * np.geomspace(0.1, 30, 60)[:, None]
    draws = model.draws_
    means = draws["coef"] @ new.T + draws["intercept"][:, :, None]
    ends = model.predict_interval(new)
    for end, share in zip(ends, (0.025, 0.975), strict=True):
        below = special.ndtr((end - means) / draws["noise_sd"][:, :, None]).mean(axis=(0, 1))
        assert_allclose(below, share, atol=0.007)
    assert_allclose(model.predict_interval(new[40:41]), np.array(ends)[:, 40:41])
    assert model.predict_interval(new[:0])[0].shape == (0,)
    with pytest.raises(pf.InputError, match="NaN"):
        model.predict_interval(new * np.nan)


@allow_short_runs
def test_wide_data_need_no_square_of_the_columns():
    X, y = problem((10, 5000))
    tracemalloc.start()
    try:
        pf.BayesianLasso(draws=4, chains=1).fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 8 * 5000**2 / 10
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pf.BayesianLasso(0), "rate is 0"),
        (pf.BayesianLasso(1e200), "rate is 1e\\+200"),
        (pf.Horseshoe(expected_nonzero=5), "expected_nonzero is 5.*which is 5"),
        (pf.Horseshoe(expected_nonzero=1e-300), "expected_nonzero is 1e-300"),
        (pf.Horseshoe(penalty_factor=[0, 1e-200, 1, 1, 1]), r"penalty_factor\[1\] is 1e-200"),
        (pf.Horseshoe(draws=2.5), "draws is 2.5"),
        (pf.Horseshoe(chains=0), "chains is 0"),
        (pf.Horseshoe(random_state="a"), "random_state is 'a'"),
        (pf.Horseshoe(penalty_factor=[1, 1]), "each of the 5 columns"),
        (pf.Horseshoe(penalty_factor=[1, 1, 1, 0, 0]), "leaves 'x4' free"),
        (pf.Horseshoe(draws=10**12), "does not fit in memory.*draws="),
    ],
)
def test_bad_options(model, message):
    X, y = problem()
    X[:, 4] = 2 * X[:, 3] + 1
    with pytest.raises(pf.InputError, match=message):
        model.fit(X, y)


def test_numpy_integers_do_not_overflow_the_count_of_sweeps():
    X, y = problem((40, 2))
    narrow = pf.Horseshoe(draws=np.int16(17_000), chains=np.int8(1)).fit(X, y)
    assert_array_equal(narrow.coef_, pf.Horseshoe(draws=17_000, chains=1).fit(X, y).coef_)


def test_a_containers_memory_limit_refuses_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CONTAINER_LIMIT", tmp_path / "memory.max")
    monkeypatch.setattr(memory, "_ceiling", memory._ceiling.__wrapped__)
    memory.CONTAINER_LIMIT.write_text("1000000\n")
    with pytest.raises(pf.InputError, match="does not fit in memory"):
        pf.BayesianLasso().fit(*problem())
    memory.CONTAINER_LIMIT.write_text("max\n")
    assert pf.BayesianLasso().fit(*problem()).converged_


def test_sparse_rows_too_large_to_summarise_are_refused_first():
    with pytest.raises(pf.InputError, match=r"does not fit in memory.*fewer columns"):
        pf.Horseshoe().fit(sparse.eye_array(1_000_001, 1_000_000), np.arange(1_000_001))


def test_weights_that_leave_no_degrees_of_freedom_point_to_row_sd():
    with pytest.raises(pf.InputError, match="row_sd"):
        pf.Horseshoe().fit(*problem(), sample_weight=1 / 40)


LONG_FIT = """
import polars  # whose own handler of Ctrl-C must not keep ours waiting
import numpy as np
from priorfit import show_progress
from priorfit.regression.models import make_model
from priorfit.regression.model import Columns
from priorfit.regression.rows import check_rows

X = np.random.default_rng(0).normal(size=(200, 300))
with show_progress():
    make_model("horseshoe", draws=20_000).fit_rows(check_rows(X[:, 1:], X[:, 0]), Columns(299))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_progress_and_control_c():
    with subprocess.Popen(
        [sys.executable, "-c", LONG_FIT], stderr=subprocess.PIPE, text=True
    ) as job:
        try:
            assert any(line.startswith("Sampling") for line in job.stderr)
            sent = time.monotonic()
            job.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in job.stderr.read()
            job.wait()
            # Left to finish, the chains would take minutes.
            assert time.monotonic() - sent < 10
        finally:
            job.kill()
