"""The patch kernels against plain NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy import fft

from priorfit.images.groups import MEMBERS, find_groups, shrink_groups
from priorfit.images.sliding import THRESHOLD, shrink_cosines
from priorfit.images.tones import cluster_tones
from tests.images.scenes import noisy, photograph

SHAPES = [(15, 15), (23, 40), (141, 17)]


def plane_and_pilot(shape):
    pilot = (photograph(*shape) - 128) / 10
    return noisy(pilot, 1).astype(np.float32), pilot.astype(np.float32)


def average(shape, corners, patches, weights):
    sums, totals = np.zeros((2, *shape))
    for (y, x), patch, weight in zip(corners, patches, weights, strict=True):
        sums[y : y + 8, x : x + 8] += weight * patch
        totals[y : y + 8, x : x + 8] += weight
    return sums / totals


@pytest.mark.parametrize("hard", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_shrinking_cosines(shape, hard):
    plane, pilot = plane_and_pilot(shape)
    seen, expected = (
        fft.dctn(
            sliding_window_view(np.pad(part, 7, "symmetric"), (8, 8)), axes=(2, 3), norm="ortho"
        )
        for part in (plane, pilot)
    )
    gains = 1.0 * (np.abs(seen) > THRESHOLD) if hard else expected**2 / (expected**2 + 1)
    gains[..., 0, 0] = 1
    patches = fft.idctn(gains * seen, axes=(2, 3), norm="ortho").reshape(-1, 8, 8)
    weights = 1 / np.square(gains).sum(axis=(2, 3)).ravel()
    slow = average(np.add(shape, 14), np.ndindex(seen.shape[:2]), patches, weights)[7:-7, 7:-7]
    fast = shrink_cosines(plane[None], None if hard else pilot[None])[0]
    assert_allclose(fast, slow, atol=1e-4)


def corners_of(groups, width):
    return [
        np.divmod(group + band.rows.start * width, width)
        for band in groups.bands
        for group in band.members
    ]


def test_groups_hold_the_nearest_patches():
    plane, _ = plane_and_pilot((31, 39))
    patches = sliding_window_view(plane, (8, 8))
    for rows, columns in corners_of(find_groups(plane), 39):
        distances = np.square(patches - patches[rows[0], columns[0]]).sum(axis=(2, 3))
        nearest = np.sort(distances, axis=None)[:MEMBERS]
        assert_allclose(np.sort(distances[rows, columns]), nearest, rtol=1e-4)


def test_only_the_groups_of_wanted_pixels_are_found():
    plane, wanted = plane_and_pilot((60, 70))[0], np.zeros((60, 70), bool)
    wanted[0, 69] = wanted[30, 30] = True
    groups = find_groups(plane, wanted=wanted)
    assert [(y[0], x[0]) for y, x in corners_of(groups, 70)] == [(0, 62), (24, 24)]


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_shrinking_groups_is_the_gaussian_posterior_mean(shape, own):
    plane, pilot = plane_and_pilot(shape)
    groups, corners, restored = find_groups(pilot, 3, 7), [], []
    pilot = plane if own else pilot
    for group in corners_of(groups, shape[1]):
        seen, model = (
            sliding_window_view(part, (8, 8))[group].reshape(-1, 64) for part in (plane, pilot)
        )
        centered = model.astype(float) - model.mean()
        covariance = centered.T @ centered / MEMBERS
        gain = np.linalg.solve(covariance + 1.3 * np.eye(64), covariance)
        restored.extend(((seen - seen.mean()) @ gain + seen.mean()).reshape(-1, 8, 8))
        corners.extend(zip(*group, strict=True))
    slow = average(shape, corners, restored, np.ones(len(corners)))
    fast = shrink_groups(plane[None], None if own else pilot[None], groups, 1.3)[0]
    assert_allclose(fast, slow, atol=1e-3)


@pytest.mark.parametrize("count", [1, 3])
def test_pure_tones_are_moved_twice_to_the_mean_of_their_cluster(count):
    stripes = 20.0 * (np.indices((count, 70, 21))[2] % 5 < 2)
    planes = noisy(stripes, 0.2).astype(np.float32)
    slow = planes
    for _ in range(2):
        near = sliding_window_view(
            np.pad(slow, ((0, 0), (4, 4), (4, 4)), "reflect"), (9, 9), (1, 2)
        )
        weights = np.maximum(1 - np.square(near - slow[..., None, None]).sum(axis=0) / 16, 0) ** 2
        slow = (weights * near).sum(axis=(3, 4)) / weights.sum(axis=(2, 3))
    assert_allclose(cluster_tones(planes), slow, atol=1e-4)
