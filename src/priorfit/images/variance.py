"""Each pixel's posterior variance under the smooth prior, without sampling."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise, product
from typing import TypeAlias

import numpy as np
from scipy import fft, linalg

from priorfit._base.errors import InputError
from priorfit._base.threads import parallel_map
from priorfit._base.types import BoolArray, FloatArray, IntArray, Matrix
from priorfit.images.blur import Canvas, Deconvolution
from priorfit.images.evidence import SmoothPrior
from priorfit.images.spectra import cosine_eigenvalues
from priorfit.images.tiles import Tile, cover_all, cover_holes

# A plane's variance over the noise's, from its prior.
OfPrior: TypeAlias = Callable[[SmoothPrior], FloatArray]

DENSE_SIDE = 48
FLAT = 1e10  # a prior variance, over the noise's, that is as good as infinite
TILE_SIDES = 1 / 16
MOST_BYTES = 2**30


def of_plane(relative: OfPrior, priors: list[SmoothPrior], plane: int) -> FloatArray:
    return priors[plane].noise_sd ** 2 * relative(priors[plane])


def denoised(shape: tuple[int, int], prior: SmoothPrior) -> FloatArray:
    """The sum over cosines of each one's variance times its square: a cosine twice as fast."""
    variance = 1 / (1 + prior.precision(cosine_eigenvalues(shape)))
    for _ in shape:
        side = len(variance)
        waves, half = np.zeros_like(variance), (side + 1) // 2
        waves[0] = variance.sum(axis=0)
        waves[2::2] = (variance[1:half] - variance[: side - half : -1]) / 2  # those past it fold
        variance = fft.dct(waves, 3, axis=0, overwrite_x=True).T / side
    return variance


def _knots(profile: FloatArray) -> IntArray:
    """A few places between which ``profile`` runs most nearly straight."""
    places = np.arange(len(profile))
    knots = np.unique(np.linspace(0, places[-1], 5).astype(int))
    for _ in range(6):
        errors = np.abs(np.interp(places, knots, profile[knots]) / profile - 1)
        knots = np.union1d(knots, [errors.argmax()])
    return knots


def _by_strips(shape: tuple[int, ...], psf: FloatArray, prior: SmoothPrior) -> FloatArray:
    """The sum of what each border adds, which is exact until two borders meet, times a correction
    that is interpolated between pixels whose variance is solved for."""
    canvas = Canvas(shape, psf)
    posterior = Deconvolution(canvas, prior.precision(canvas.eigenvalues), np.float64)
    inner, rows, columns = posterior.variance_parts()
    variance = inner + np.add.outer(rows, columns)
    knots = _knots(inner + rows), _knots(inner + columns)
    exact = inner + np.array(parallel_map(posterior.frame_variance, product(*knots)))
    down, across = (
        np.array([np.interp(np.arange(side), lines, unit) for unit in np.eye(len(lines))])
        for side, lines in zip(shape, knots, strict=True)
    )
    return variance * (down.T @ (exact.reshape(len(down), -1) / variance[np.ix_(*knots)]) @ across)


def _dense(shape: tuple[int, ...], psf: FloatArray, prior: SmoothPrior) -> FloatArray:
    """Exact everywhere, by conditioning on each datum."""
    canvas = Canvas(shape, psf)
    spectrum = 1 / np.maximum(prior.precision(canvas.eigenvalues), 1 / FLAT)
    lags = tuple(np.subtract.outer(*[place.ravel()] * 2) for place in np.indices(shape, np.int16))
    factor = linalg.cholesky(canvas.back(spectrum * canvas.gains + 1)[lags], lower=True)
    told = linalg.solve_triangular(
        factor, canvas.back(spectrum * canvas.transfer)[lags], lower=True
    )
    return (canvas.back(spectrum)[0, 0] - np.einsum("ij,ij->j", told, told)).reshape(shape)


def _stretch(values: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """``values`` grown to ``shape`` by repeating their middle row and column."""

    def places(small: int, large: int) -> IntArray:
        line = np.arange(large)
        return np.maximum(np.minimum(line, small // 2), line - (large - small))

    return values[np.ix_(*map(places, values.shape, shape))]


def deblurred(shape: tuple[int, int], psf: FloatArray, prior: SmoothPrior) -> FloatArray:
    """The variance depends only on how near the borders are, so a smaller picture stands in."""
    if max(shape) <= DENSE_SIDE:
        return _dense(shape, psf, prior)
    smaller = tuple(min(side, 96 + 6 * max(psf.shape)) for side in shape)
    return _stretch(_by_strips(smaller, psf, prior), shape)


def _inverse_diagonal(precision: Matrix, edges: IntArray) -> FloatArray:
    """Of a sparse matrix that is tridiagonal in the blocks between ``edges``."""
    spans = [slice(*ends) for ends in pairwise(np.unique(edges))]
    links = [precision[above, below] for above, below in pairwise(spans)]
    inverses = [np.linalg.inv(precision[spans[0], spans[0]].toarray())]
    for span, link in zip(spans[1:], links, strict=True):
        passed = link.T @ inverses[-1] @ link
        inverses.append(np.linalg.inv(precision[span, span].toarray() - passed))
    covariance = inverses.pop()
    diagonals = [covariance.diagonal().copy()]
    for link in reversed(links):
        own = inverses.pop()
        gain = own @ link
        covariance = own + gain @ covariance @ gain.T
        diagonals.append(covariance.diagonal().copy())
    return np.concatenate(diagonals[::-1])


def _plate(missing: BoolArray, tiles: list[Tile], penalty: float) -> FloatArray:
    """Over the prior's variance. Bending links rows two apart, so pairs of rows are the blocks."""
    from scipy import sparse

    def chain(length: int) -> Matrix:
        steps = (
            sparse.eye_array(length - 1, length, k=1) - sparse.eye_array(length - 1, length)
            if length > 1
            else sparse.csr_array((1, 1))
        )
        return steps.T @ steps

    def solve(tile: Tile) -> None:
        hidden = missing[tile.window]
        free = hidden | (penalty > 0)
        edges = np.r_[0, np.cumsum(np.add.reduceat(free.sum(axis=1), np.arange(0, len(free), 2)))]
        if 8 * np.square(np.diff(edges)).sum() > MOST_BYTES:
            raise InputError(
                f"sd would need more than {MOST_BYTES / 2**30:g} GB for the hole near row "
                f"{tile.core[0].start}, column {tile.core[1].start}. Scale the picture down for it."
            )
        bend = sparse.kronsum(chain(free.shape[1]), chain(len(free)), "csc")[:, free.ravel()]
        precision = bend.T @ bend + sparse.diags_array(~hidden[free] / (penalty or 1))
        part = np.zeros(free.shape)
        part[free] = _inverse_diagonal(precision.tocsr(), edges)
        variance[tile.core] = part[tile.inside]

    variance = np.zeros(missing.shape)
    parallel_map(solve, tiles)
    return variance


def filled_near(missing: BoolArray, prior: SmoothPrior) -> FloatArray:
    """For a plate near noisy pixels."""
    tiles = cover_all(missing, int(6 * prior.reach), TILE_SIDES)
    return _plate(missing, tiles, prior.penalty) / prior.penalty


class Filled:
    """For a plate through exact pixels, where the planes differ only by their prior's scale."""

    def __init__(self, missing: BoolArray, scales: FloatArray) -> None:
        self.missing, self.scales = missing, scales

    @cached_property
    def _unit(self) -> FloatArray:
        return _plate(self.missing, cover_holes(self.missing, 2, TILE_SIDES), 0.0)

    def __call__(self, plane: int) -> FloatArray:
        return self.scales[plane] * self._unit
