"""Noise as pictures really carry it: in texture, clipped, counted and compressed."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from skimage import data

import priorfit as pf
from priorfit.images.counts import Counts
from priorfit.images.noise import Sample
from priorfit.images.picture import Picture
from priorfit.images.result import overall
from tests.images.scenes import PRIORS, as_jpeg, blurred, noisy, photograph, rms


def portrait(color=False):
    pixels = data.astronaut()[30:222, 130:322].astype(float)
    return pixels if color else pixels.mean(axis=2)


@pytest.mark.parametrize("sd", [8, 30])
@pytest.mark.parametrize("name", ["camera", "brick", "gravel", "page"])
def test_the_noise_is_measured_even_in_texture_and_inside_a_flat_frame(name, sd):
    image = np.pad(noisy(getattr(data, name)()[:190, :256], sd), 40)
    assert pf.denoise(image, quick=True).noise_sd == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize("shape", [(700, 650), (9, 50_000), (50_000, 20)])
def test_the_noise_of_a_large_picture_is_measured_on_pieces(shape):
    result = pf.denoise(noisy(np.zeros(shape), 3), prior="tv", strength=0)
    assert result.noise_sd == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize("part", [np.s_[100:103], np.s_[:, 90:91]])
def test_a_strip_too_thin_for_a_block_is_denoised(part):
    truth = data.chelsea()[part]
    result = pf.denoise(noisy(truth, 25))
    assert result.noise_sd == pytest.approx(25, rel=0.1)
    assert rms(result.image - truth) < 0.5 * 25


def test_stars_are_not_taken_for_photon_noise():
    rng = np.random.default_rng(0)
    stars = 200 * rng.random((200, 200)) * (rng.random((200, 200)) < 0.02)
    assert pf.denoise(noisy(stars, 2), quick=True).noise_sd == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("rows", [380, 400])
def test_fine_texture_in_one_shade_is_not_taken_for_photon_noise(rows):
    clean = data.coffee()[:rows, :400]  # the table's grain looks white, beside a smooth saucer
    assert rms(pf.denoise(clean, quick=True).image - clean) < 2


@pytest.mark.parametrize("name", ["camera", "chelsea", "coins", "immunohistochemistry"])
def test_grass_and_fur_are_not_taken_for_smeared_noise(name):
    whole = getattr(data, name)()
    for top, left in product(range(0, 200, 45), range(0, 260, 45)):
        clean = whole[-96 - top :, left:][:96, :96]
        sample = Sample.of(Picture.of(clean))
        raised = overall(sample.noise_sd()) - overall(sample.quiet_sd)  # over the finest grain
        assert raised * sample.picture.scale < 2


@pytest.mark.parametrize(
    ("truth", "most"),
    [(np.kron(np.eye(2), np.ones((48, 48))), 1.5), (data.binary_blobs(96, rng=1), 6)],
)
def test_clipped_noise_does_not_grey_the_white_and_black(truth, most):
    result = pf.denoise(noisy(255.0 * truth, 30).clip(0, 255).round())
    assert result.noise_sd == pytest.approx(30, rel=0.05)
    assert result.image[truth == 0].mean() < most  # the noisy pixels' mean is 12
    assert result.image[truth == 1].mean() > 255 - most


def test_counts_that_pile_up_on_zero_keep_their_mean():
    counts = np.random.default_rng(0).poisson(0.7, (96, 96))
    standard_error = np.sqrt(0.7 / counts.size)
    assert pf.denoise(counts).image.mean() == pytest.approx(counts.mean(), abs=2 * standard_error)


def test_the_mean_root_leads_back_to_the_mean_count():
    counts, means = Counts(zero=100, gain=-2.5), np.array([0, 0.1, 0.5, 2, 10, 60])
    seen = np.arange(200)[:, None]
    roots = (stats.poisson.pmf(seen, means) * counts.to_roots(100 - 2.5 * seen)).sum(axis=0)
    assert_allclose((100 - counts.from_roots(roots)) / 2.5, means, atol=0.02)


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize(("gain", "offset"), [(25, 0), (4, 100), (-10, 0)])
def test_photon_noise_is_removed_as_well_as_if_its_law_were_known(gain, offset, color):
    means = portrait(color) / abs(gain)
    counts = np.random.default_rng(0).poisson(means)
    roots = pf.denoise(2 * np.sqrt(counts + 3 / 8), noise_sd=1, quick=True).image
    result = pf.denoise(offset + gain * counts, quick=True)
    assert rms((result.image - offset) / gain - means) < 1.1 * rms(roots**2 / 4 - 1 / 8 - means)
    assert result.noise_sd == pytest.approx(abs(gain) * rms(counts - means), rel=0.2)


def test_bright_cells_among_stray_photons_are_no_drawing():
    means = np.pad(photograph(48, 48) / 3, 60) + 0.2
    counts = np.random.default_rng(0).poisson(means)
    assert rms(pf.denoise(counts).image - means) < 0.6 * rms(counts - means)


@pytest.mark.parametrize(("color", "quality"), [(True, 85), (True, 60), (False, 50)])
def test_noise_is_removed_from_a_jpeg_as_well_as_if_its_level_were_known(color, quality):
    truth = portrait(color)
    image = as_jpeg(noisy(truth, 15), quality)
    blind, told = (pf.denoise(image, noise_sd=sd, quick=True).image for sd in (None, 15))
    assert rms(blind - truth) < 1.1 * rms(told - truth)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("psf", [pf.gaussian_psf(1.5), pf.motion_psf(11, 10)])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: as_jpeg(image, 95),
        lambda image: as_jpeg(noisy(image, 4), 75),
        lambda image: np.random.default_rng(0).poisson(8 * image) / 8,
    ],
)
def test_deblurring_does_not_magnify_errors_that_quiet_blocks_hide(prior, psf, spoil):
    truth = portrait()[60:, 30:150]
    image = spoil(blurred(truth, psf))
    assert rms(pf.deblur(image, psf, prior=prior).image - truth) < 0.85 * rms(image - truth)
