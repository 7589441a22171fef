"""Total variation against scikit-image run to convergence, and against a general optimiser."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, optimize
from skimage.restoration import denoise_tv_chambolle

import priorfit as pf
from priorfit.images import primal_dual
from priorfit.images.blur import Canvas
from tests.images.scenes import blurred, matrix_of, noisy, photograph, rms, scattered


def differences(u):
    return np.stack([np.diff(u, axis=0, append=u[-1:]), np.diff(u, axis=1, append=u[:, -1:])])


def variation(u):
    return np.sqrt(np.square(differences(np.atleast_3d(u))).sum(axis=(0, 3))).sum()


def minimum(observe, data, weight, shape):
    """By L-BFGS on TV with its corner rounded off ever less."""
    blur, gradient = matrix_of(observe, shape), matrix_of(differences, shape)

    def objective(u, corner):
        steps, misfit = (gradient @ u).reshape(2, -1), blur @ u - data.ravel()
        lengths = np.sqrt(np.square(steps).sum(axis=0) + corner**2)
        slope = blur.T @ misfit + weight * gradient.T @ (steps / lengths).ravel()
        return misfit @ misfit / 2 + weight * lengths.sum(), slope

    u = np.full(blur.shape[1], data.mean())
    for corner in (1, 0.1, 0.01, 0.001):
        options = {"ftol": 1e-12, "maxiter": 400}
        u = optimize.minimize(objective, u, (corner,), "L-BFGS-B", True, options=options).x
    return u.reshape(shape)


@pytest.mark.parametrize("weight", [3, 25])
def test_tol_bounds_the_distance_from_the_minimum(weight):
    image = noisy(photograph(19, 26), 20)
    best = denoise_tv_chambolle(image, weight, eps=1e-13, max_num_iter=3000)
    for tol in (1e-2, 1e-4, 1e-7):
        result = pf.denoise(image, prior="tv", strength=weight, tol=tol)
        ours, theirs = (
            np.sum((u - image) ** 2) / 2 + weight * variation(u) for u in (result.image, best)
        )
        assert ours - theirs <= tol * ours
        assert result.strength == pytest.approx(weight)


def test_a_step_shrinks_by_the_known_amount():
    # Each side of 6 pixels moves by strength / 6 along the jump, whose length in colour is 5.
    jump, side = np.array([3.0, 0, 4]), (np.arange(12) >= 6)[None, :, None] * np.ones((9, 1, 1))
    result = pf.denoise(side * jump, prior="tv", strength=3, tol=1e-9)
    assert_allclose(result.image, (0.1 + 0.8 * side) * jump, atol=1e-4)


def test_the_extremes_of_strength():
    image = noisy(photograph(), 20)
    assert_array_equal(pf.denoise(image, prior="tv", strength=0).image, image)
    assert_allclose(pf.denoise(image, prior="tv", strength=1e6).image, image.mean(), rtol=1e-6)


def test_bands_on_threads_change_nothing(monkeypatch):
    image = noisy(photograph(130, 40, color=True), 20)
    alone = pf.denoise(image, prior="tv", strength=30).image
    monkeypatch.setattr(primal_dual, "thread_count", lambda: 3)
    monkeypatch.setattr(primal_dual, "BAND_VALUES", 100)
    assert_array_equal(pf.denoise(image, prior="tv", strength=30).image, alone)


@pytest.mark.parametrize("color", [False, True])
def test_the_chosen_strength_is_nearly_the_best(color):
    truth = photograph(96, 96, color)
    image = noisy(truth, 20)
    best = min(
        rms(pf.denoise(image, prior="tv", strength=w).image - truth) for w in range(8, 36, 3)
    )
    assert rms(pf.denoise(image, prior="tv").image - truth) < 1.02 * best


def test_the_noise_is_that_of_the_picture_as_it_was_given():
    image = noisy(photograph(), 20)
    result = pf.denoise(image, prior="tv", strength=15)
    image[...] = result.image
    assert result.noise_sd == pytest.approx(20, rel=0.1)


def test_deblurring_reaches_the_minimum():
    psf = np.array([[0.2, 0.1, 0.0], [0.0, 0.5, 0.2]])
    image = noisy(blurred(photograph(8, 9), psf), 2)
    canvas = Canvas(image.shape, psf)
    best = minimum(lambda u: ndimage.convolve(u, psf)[canvas.inside], image, 0.5, canvas.shape)
    result = pf.deblur(image, psf, prior="tv", strength=0.5, tol=1e-5)
    assert rms(result.image - best[canvas.inside]) < 0.01 * image.std()


def test_inpainting_reaches_the_minimum():
    image, missing = noisy(photograph(12, 14), 5), scattered((12, 14), 0.4)
    best = minimum(lambda u: u[~missing], image[~missing], 4, image.shape)
    ours = pf.inpaint(image, missing, prior="tv", strength=4, tol=1e-6).image
    scores = [np.sum((u - image)[~missing] ** 2) / 2 + 4 * variation(u) for u in (ours, best)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-4)


@pytest.mark.parametrize(("options", "most"), [({}, 10), ({"tol": 1e-5}, 0.5)])
def test_a_straight_edge_goes_on_through_a_hole(options, most):
    # Any other filling has more variation.
    image, hole = np.tile(100.0 * (np.arange(40) >= 20), (40, 1)), np.zeros((40, 40), bool)
    hole[16:24, 10:30] = True
    assert_allclose(pf.inpaint(image, hole, prior="tv", **options).image, image, atol=most)


def test_stopping_short_warns(monkeypatch):
    monkeypatch.setattr(primal_dual, "MOST_ROUNDS", 2)
    with pytest.warns(pf.ConvergenceWarning, match="relative gap"):
        pf.denoise(noisy(photograph(), 20), prior="tv", strength=40, tol=1e-4)
