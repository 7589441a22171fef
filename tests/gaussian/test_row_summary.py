from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from priorfit.regression.folds import Folds
from priorfit.regression.model import Columns
from priorfit.regression.models import make_model
from priorfit.regression.row_blocks import dense
from priorfit.regression.row_summary import add_summaries, summarize
from priorfit.regression.rows import Rows, check_rows
from tests.gaussian.twin import problem


def scatter(summary):
    return dense(summary.factor).T @ dense(summary.factor)


@given(
    shape=st.sampled_from([(1, 3), (6, 3), (7, 120), (2500, 11)]),
    is_sparse=st.booleans(),
    parts=st.integers(1, 5),
    seed=st.integers(0, 10**6),
)
def test_summaries_of_any_split_add_to_the_moments_of_all_rows(shape, is_sparse, parts, seed):
    rng, (X, y) = np.random.default_rng(seed), problem(*shape, seed)
    X *= rng.random(shape) < (0.02 if is_sparse else 1)
    weights = np.append(1, rng.integers(0, 4, shape[0] - 1))
    rows = check_rows(sparse.csr_array(X) if is_sparse else X, y, weights)
    part_of_row = rng.integers(parts, size=shape[0])
    total = add_summaries(summarize(rows, np.flatnonzero(part_of_row == at)) for at in range(parts))
    both = np.column_stack([X, y])
    mean = np.average(both, axis=0, weights=weights)
    assert (total.n_rows, total.count) == (np.count_nonzero(weights), weights.sum())
    assert total.factor.shape[0] <= min(total.n_rows - 1, shape[1] + 1)
    assert_allclose(total.mean, mean, atol=1e-12)
    assert_allclose(scatter(total), (both - mean).T * weights @ (both - mean), atol=1e-8)


@pytest.mark.parametrize("gaps", [(1e-7,), (1e-7, 0.0), (1e-4, 1e-9)])
def test_nearly_dependent_columns_keep_their_digits(gaps):
    X, y = problem(6000, 8)
    for at, gap in enumerate(gaps, 1):
        X[:, at] = X[:, at - 1] + gap * X[:, at]
    factor = summarize(check_rows(X, y)).factor
    for at, gap in enumerate(gaps, 1):
        difference = X[:, at] - X[:, at - 1]
        length = np.linalg.norm(factor[:, at] - factor[:, at - 1])
        assert_allclose(length, np.linalg.norm(difference - difference.mean()), atol=1e-12)
        assert (length > 1e-12) == (gap > 0)


def test_a_small_spread_far_from_zero_survives_merging():
    values = 10**15 + np.random.default_rng(0).integers(0, 9, 999)
    rows = check_rows(values[:, None], np.zeros(999))
    total = add_summaries(Folds(7, 0).summarize(rows))
    mean = Fraction(sum(values.tolist()), 999)
    exact = sum((value - mean) ** 2 for value in values.tolist())
    assert_allclose(scatter(total)[0, 0], float(exact), rtol=1e-13)


def test_selecting_columns_equals_summarising_them():
    X, y = problem(50, 4)
    selected = summarize(check_rows(X, y)).select(np.array([2, -1, 0]))
    direct = summarize(check_rows(X[:, [2, 1, 0]] * [1, 0, 1], y))
    assert_allclose(scatter(selected), scatter(direct), atol=1e-11)
    assert_allclose(selected.mean, direct.mean)


def test_the_number_of_threads_changes_no_bit():
    rows = check_rows(*problem(30_000, 30))
    with threadpool_limits(1):
        alone = summarize(rows)
    assert_array_equal(summarize(rows).factor, alone.factor)


def test_folds_deal_each_block_and_ignore_how_rows_were_split():
    folds = Folds(5, seed=0).assign(1000)
    assert_array_equal(np.sort(folds.reshape(-1, 5)), np.tile(np.arange(5), (200, 1)))
    assert_array_equal(Folds(5, seed=0).assign(30, first_row=123), folds[123:153])
    assert len({tuple(block) for block in folds.reshape(-1, 5)}) > 80
    assert 0.7 < np.mean(Folds(5, seed=1).assign(1000) != folds) < 0.9


@pytest.mark.parametrize("name", ["ridge", "least-squares"])
def test_no_columns_leave_the_mean(name):
    y = np.array([1.0, 2.0, 6.0])
    (fit,) = make_model(name).fit_rows(Rows(np.empty((3, 0)), y[:, None]), Columns(0))
    (row,) = fit.summary().to_dict()["coefficients"]
    assert_allclose([row["estimate"], row["se"]], [3, np.sqrt(7 / 3)])
    assert_allclose(fit.predict_interval(np.empty((1, 0)), row_sd=0), [[row["low"]], [row["high"]]])
