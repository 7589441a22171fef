"""What every prior owes to every job, through the public functions."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data, restoration
from threadpoolctl import threadpool_limits

import priorfit as pf
from priorfit.images import picture, tiles
from tests.images.scenes import PRIORS, blurred, noisy, photograph, rms, scattered

pytestmark = pytest.mark.filterwarnings("error::priorfit.ConvergenceWarning")

PSF = pf.motion_psf(7, 30)
JOBS = ("denoise", "deblur", "inpaint")
every_job = pytest.mark.parametrize("job", JOBS)
every_prior = pytest.mark.parametrize("prior", PRIORS)


def damage(job, truth):
    if job == "denoise":
        return noisy(truth, 20)
    if job == "deblur":
        return noisy(blurred(truth, PSF), 2)
    image = truth.copy()
    image[scattered(truth.shape, 0.5)] = 0
    return image


def restore(job, image, **options):
    extra = {"denoise": [], "deblur": [PSF], "inpaint": [scattered(image.shape, 0.5)]}[job]
    return getattr(pf, job)(image, *extra, **options)


def plain_error(job, image, truth):
    """Of the textbook's linear method, at the setting that comes closest to the truth."""

    def wiener(plane, balance):
        return restoration.wiener(np.pad(plane, 16, "symmetric"), PSF, balance, clip=False)

    layers = np.moveaxis(np.atleast_3d(image), 2, 0)
    if job == "denoise":
        tries = [ndimage.gaussian_filter(layers, (0, sd, sd)) for sd in np.arange(0.6, 2, 0.1)]
    elif job == "deblur":
        balances = np.geomspace(1e-3, 0.1, 12)
        tries = [
            [wiener(plane, balance)[16:-16, 16:-16] for plane in layers] for balance in balances
        ]
    else:
        nearest = ndimage.distance_transform_edt(scattered(image.shape, 0.5), return_indices=True)
        tries = [layers[:, *nearest[1]]]
    return min(rms(np.dstack(planes) - np.atleast_3d(truth)) for planes in tries)


@every_job
@pytest.mark.parametrize("color", [False, True])
def test_every_prior_matches_the_tuned_textbook_method_and_patches_help_most(job, color):
    truth = photograph(color=color)
    image = damage(job, truth)
    patch, *others = (rms(restore(job, image, prior=prior).image - truth) for prior in PRIORS)
    assert patch < 0.95 * min(others)
    assert max(others) < 1.02 * plain_error(job, image, truth)  # ours never see the truth


def test_quick_beats_non_local_means():
    truth = photograph(128, 128)
    image = noisy(truth, 25)
    peer = min(
        rms(restoration.denoise_nl_means(image, 5, 6, h, sigma=25) - truth) for h in (12, 16, 20)
    )
    assert (
        rms(pf.denoise(image).image - truth)
        < rms(pf.denoise(image, quick=True).image - truth)
        < peer
    )


def test_every_prior_denoises_while_it_inpaints():
    truth = photograph()
    image = noisy(truth, 20)
    plain = rms(restore("inpaint", image).image - truth)
    patch, *others = (
        rms(restore("inpaint", image, prior=p, noise_sd=20).image - truth) for p in PRIORS
    )
    assert patch < min(others) <= max(others) < 0.8 * plain


@every_job
@every_prior
@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (257e150, 0), (1, 1e7)])
def test_the_units_do_not_matter(job, prior, factor, offset):
    image = damage(job, photograph(33, 41, color=True))
    plain, scaled = (
        restore(job, values, prior=prior) for values in (image, factor * image + offset)
    )
    assert_allclose((scaled.image - offset) / factor, plain.image, atol=0.05 if offset else 1e-6)
    assert_allclose(
        [scaled.noise_sd, scaled.strength],
        factor * np.array([plain.noise_sd, plain.strength]),
        rtol=1e-3,
    )


@every_job
@every_prior
@pytest.mark.parametrize("color", [7.3, [0, 0, 0], [255, 3, 90]])
def test_a_constant_picture_is_unchanged(job, prior, color):
    image = np.multiply.outer(np.ones((20, 31)), color)
    assert_allclose(restore(job, image, prior=prior).image, image, atol=1e-3)


def drawing():
    return 255.0 * data.binary_blobs(96, rng=1)


@every_prior
@pytest.mark.parametrize(
    ("image", "most"),
    [
        (drawing(), 0),
        (np.add.outer(np.arange(50.0), np.arange(60.0) ** 1.3), 1e-3),
        (data.text()[:128, :128], 1),
        (data.camera()[50:250, 150:350], 1),
        (data.gravel()[:128, :128], 1),
    ],
)
def test_a_clean_picture_is_all_but_unchanged(prior, image, most):
    assert rms(pf.denoise(image, prior=prior).image - image) <= most


@pytest.mark.parametrize("sd", [15, 30])
def test_a_drawing_is_restored_better_than_by_tuned_non_local_means(sd):
    image = noisy(drawing(), sd)
    tries = (restoration.denoise_nl_means(image, 3, 6, h * sd, sigma=sd) for h in (0.6, 0.9, 1.2))
    assert rms(pf.denoise(image).image - drawing()) < min(rms(u - drawing()) for u in tries)


def test_faint_noise_beside_a_hot_pixel_is_removed():
    truth = photograph()
    truth[30, 30] = 1e8
    assert rms(pf.denoise(noisy(truth, 20)).image - truth) < 10


@every_job
@every_prior
def test_alpha_is_kept_and_grey_saved_as_colour_is_grey(job, prior):
    grey = damage(job, photograph(24, 30)).clip(0, 255).astype(np.uint8)
    alpha = np.random.default_rng(0).integers(0, 256, grey.shape, np.uint8)
    expected = restore(job, grey, prior=prior).image
    for copies in (1, 3):
        result = restore(job, np.dstack([grey] * copies + [alpha]), prior=prior)
        assert_array_equal(result.image[..., -1], alpha)
        assert_allclose(result.image[..., :-1], np.dstack([expected] * copies), atol=0.05)


@every_prior
def test_inpainting_keeps_known_pixels_and_ignores_missing_ones(prior):
    truth, missing = np.dstack([photograph(color=True), photograph()]), scattered((72, 80), 0.2)
    missing[20:45, :30] = True
    holed = np.where(missing[..., None], np.nan, truth)
    filled = pf.inpaint(holed, np.isnan(holed), prior=prior).image
    assert np.isfinite(filled).all()
    assert_array_equal(filled[~missing], truth[~missing])
    assert_array_equal(
        filled[..., :3], pf.inpaint(truth, 255 * missing, prior=prior).image[..., :3]
    )
    assert_array_equal(pf.inpaint(truth, np.zeros_like(missing), prior=prior).image, truth)


@every_prior
def test_the_borders_of_a_deblurred_crop_do_not_ring(prior):
    scene, psf, crop = photograph(140, 140), pf.motion_psf(14, 30), np.s_[20:-20, 20:-20]
    error = pf.deblur(noisy(blurred(scene, psf)[crop], 2), psf, prior=prior).image - scene[crop]
    assert rms(error) < 1.3 * rms(error[15:-15, 15:-15])


@every_job
@every_prior
def test_tiles_leave_no_seams(job, prior, monkeypatch):
    truth = photograph(50, 420)
    image = damage(job, truth)
    whole = restore(job, image, prior=prior).image
    monkeypatch.setattr(tiles, "SIDE", 140)
    tiled = restore(job, image, prior=prior).image
    assert not np.array_equal(tiled, whole)
    assert rms(tiled - truth) < 1.02 * rms(whole - truth)
    steps = np.sqrt(np.square(np.diff(tiled - whole, axis=1)).mean(axis=0))
    assert steps[[139, 209, 279]].max() < 0.5 * rms(whole - truth)  # where 2 or 3 tiles meet


@every_job
@every_prior
def test_threads_change_nothing(job, prior):
    image = damage(job, photograph(60, 30, color=True))
    with threadpool_limits(1):
        alone = restore(job, image, prior=prior).image
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(lambda _: restore(job, image, prior=prior), range(2)):
            assert_array_equal(result.image, alone)


@settings(max_examples=150)
@given(
    st.sampled_from(JOBS),
    st.sampled_from(PRIORS),
    st.tuples(st.integers(1, 20), st.integers(1, 20)),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from([bool, np.uint8, np.int16, np.float16, np.float32, ">u2"]),
    st.sampled_from([None, 0, 0.01, 10]),
    st.sampled_from([0.1, 0.5, 1]),
)
def test_any_small_picture_is_restored(job, prior, size, channels, dtype, noise_sd, share):
    values = np.random.default_rng(size).integers(0, 2 if dtype is bool else 200, size + channels)
    image, missing = np.asfortranarray(values.astype(dtype))[::-1], scattered(size, share)
    missing[0, 0], image.flags.writeable = False, False
    psf = np.array([[4, 1], [1, 1]])[: size[0], : size[1]]
    extra = {"denoise": [], "deblur": [psf], "inpaint": [missing]}[job]
    result = getattr(pf, job)(image, *extra, prior=prior, noise_sd=noise_sd)
    assert (result.image.shape, result.image.dtype) == (image.shape, np.float64)
    assert np.abs(result.image).max() < 1000
    assert np.isfinite([result.noise_sd, result.strength]).all()
    assert prior != "smooth" or np.isfinite(result.sd).all()


@settings(max_examples=40)
@given(
    st.sampled_from(["denoise", "deblur"]),
    st.tuples(st.integers(9, 140), st.integers(9, 140)),
    st.integers(1, 8),
    st.sampled_from([1, 2, 9]),
    st.sampled_from([np.asarray, np.random.default_rng(0).poisson, lambda u: noisy(u, 9).clip(0)]),
)
def test_any_mosaic_is_restored(job, shape, cell, period, spoil):
    down, across = np.indices(shape) // cell
    image = spoil(200.0 * ((down + across) % (period + 1)) / period)
    result = restore(job, image)
    assert np.isfinite([result.noise_sd, *result.image.ravel()]).all()
    assert job == "deblur" or abs(result.image.mean() - image.mean()) < 20


@every_job
def test_a_result_pickles_prints_and_plots(job):
    result = restore(job, damage(job, photograph(20, 24)), prior="smooth")
    assert_array_equal(pickle.loads(pickle.dumps(result)).sd, result.sd)
    assert repr(result).startswith("Restoration(shape=(20, 24), noise_sd=")
    assert result.plot(Figure().subplots()).images[0].get_array().shape == (20, 24, 3)


def test_motion_runs_anticlockwise_with_the_variance_of_a_line():
    psf = pf.motion_psf(30, 30)
    down, across = (place - place.mean() for place in np.indices(psf.shape))
    moments = [np.sum(psf * product) for product in (across**2, down**2, -down * across)]
    line = 30**2 / 12 * np.array([0.75, 0.25, 0.75**0.5 / 2])
    assert_allclose(moments, line + np.array([1, 1, 0]) / 6, atol=0.03)


GREY = np.ones((10, 12))
HOLED = np.where(np.eye(10, 12, 2), np.nan, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pf.denoise(HOLED), r"image\[0, 2\] is NaN.*inpaint"),
        (lambda: pf.denoise(np.ma.masked_invalid(HOLED)), r"image\[0, 2\] is NaN"),
        (lambda: pf.inpaint(HOLED, np.eye(10, 12, dtype=bool)), "is NaN.*marked as missing"),
        (lambda: pf.denoise(np.ones((3, 20, 20))), "channels last"),
        (lambda: pf.denoise(np.ones(5)), r"shape \(5,\)"),
        (lambda: pf.denoise(np.ones((0, 5))), "not empty"),
        (lambda: pf.denoise("photo.png"), "real numbers"),
        (lambda: pf.denoise(np.broadcast_to(1, (20_000, 20_000))), f"{picture.MAX_PIXELS:,}"),
        (lambda: pf.denoise(GREY, prior="smoth"), "Did you mean 'smooth'"),
        (lambda: pf.denoise(GREY, noise_sd=-1), "noise_sd is -1"),
        (lambda: pf.denoise(np.eye(9), strength=1e30), "picture's units"),
        (lambda: pf.inpaint(GREY, np.zeros((12, 10), bool)), r"missing has shape \(12, 10\)"),
        (lambda: pf.inpaint(GREY, None), "missing has shape"),
        (lambda: pf.inpaint(GREY, GREY > 0), "marks every pixel"),
        (lambda: pf.inpaint(GREY, GREY / 2), "True or False"),
        (lambda: pf.inpaint(HOLED, np.isnan(HOLED), prior="smooth", strength=1), "Give noise_sd"),
        (lambda: pf.deblur(GREY, [[1, -1]]), "sums to zero"),
        (lambda: pf.deblur(GREY, [[0, 0]]), "sums to zero"),
        (lambda: pf.deblur(GREY, [[1, np.nan]]), r"psf\[0, 1\] is NaN"),
        (lambda: pf.deblur(GREY, [1, 1]), "rows, columns"),
        (lambda: pf.deblur(GREY, np.ones((11, 3))), "larger than the picture"),
        (lambda: pf.gaussian_psf(1e9), "past the limit"),
        (lambda: pf.motion_psf(0, 30), "length is 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(pf.InputError, match=message):
        call()
