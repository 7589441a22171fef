import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import priorfit as pf
from priorfit.regression.sampling.diagnostics import diagnose


@pytest.fixture(scope="module")
def arviz():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return pytest.importorskip("arviz")


@pytest.mark.parametrize("shape", [(4, 500), (2, 64), (3, 22), (4, 8), (3, 301)])
def test_agrees_with_arviz(arviz, shape):
    rng = np.random.default_rng(0)
    noise, chain = rng.normal(size=shape), np.arange(shape[0])[:, None]
    quantities = [lfilter([1], [1, -memory], noise) for memory in (-0.7, 0, 0.5, 0.9, 0.999)]
    quantities += [noise + chain, noise * (1 + chain), rng.standard_cauchy(shape), noise.round()]
    found = diagnose(np.stack(quantities, axis=-1))
    assert_allclose(found.r_hat, [arviz.rhat(each) for each in quantities], rtol=1e-9)
    assert_allclose(found.ess_bulk, [arviz.ess(each) for each in quantities], rtol=1e-9)
    tails = [arviz.ess(each, method="tail", prob=(0.05, 0.95)) for each in quantities]
    assert_allclose(found.ess_tail, tails, rtol=1e-9)


def test_arviz_reads_the_export_and_gives_the_same_verdict(arviz):
    rng = np.random.default_rng(1)
    X = rng.normal(3, size=(40, 3))
    model = pf.Horseshoe().fit(X, X[:, 0] + rng.normal(size=40))
    posterior = model.to_arviz()["posterior"].to_dataset()
    assert posterior["coef"].dims == ("chain", "draw", "term")
    r_hat, bulk, tail = (
        arviz.rhat(posterior),
        arviz.ess(posterior),
        arviz.ess(posterior, method="tail", prob=(0.05, 0.95)),
    )
    for name in model.draws_:
        assert_allclose(model.r_hat_[name], r_hat[name])
        assert_allclose(model.ess_[name], np.minimum(bulk[name], tail[name]))


def test_chains_stuck_at_different_values_have_not_converged():
    assert not diagnose(np.repeat(np.arange(4.0), 1000).reshape(4, 1000, 1)).converged


def test_a_constant_has_converged():
    assert diagnose(np.ones((4, 1000, 1))).converged
