"""Undoing, under a stationary Gaussian prior, a blur whose light comes partly from outside.

The picture lies in the middle of a larger, periodic canvas, on which a convolution is a product
of spectra. The blurred values in the frame around the picture are unknowns like any other: once
they are set to their posterior mean, the periodic solution is the exact one.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import fft

from priorfit._base.threads import parallel_map, thread_count
from priorfit._base.types import FloatArray
from priorfit.images.conjugate_gradients import conjugate_gradients
from priorfit.images.picture import Planes
from priorfit.images.spectra import fourier_eigenvalues, transfer
from priorfit.images.tiles import Tile, cover, whole

GAP = 12  # pixels that no datum sees, which part opposite borders
MOST_STEPS = 500


def tiles_for(shape: tuple[int, int], psf: FloatArray) -> list[Tile]:
    return cover(whole(shape), 24 + 2 * max(psf.shape))


class Canvas:
    """The canvas for a blur and a picture of some shape."""

    def __init__(self, shape: tuple[int, ...], psf: FloatArray) -> None:
        height, width = self.shape = tuple(
            fft.next_fast_len(side + reach + GAP, real=True)
            for side, reach in zip(shape, psf.shape, strict=True)
        )
        top, left = (height - shape[0]) // 2, (width - shape[1]) // 2
        self.inside = np.s_[..., top : top + shape[0], left : left + shape[1]]
        self.margins = (top, height - shape[0] - top), (left, width - shape[1] - left)
        self.frame = np.pad(np.zeros(shape, bool), self.margins, constant_values=True)
        self.transfer = transfer(psf, self.shape)
        self.gains = np.abs(self.transfer) ** 2
        self.eigenvalues = fourier_eigenvalues(self.shape)

    def forward(self, plane: Planes) -> Planes:
        return fft.rfft2(plane, workers=self._workers())

    def back(self, spectrum: Planes) -> Planes:
        return fft.irfft2(spectrum, self.shape, overwrite_x=True, workers=self._workers())

    def _workers(self) -> int:
        return thread_count() if self.frame.size > 2**18 else 1

    def extend(self, planes: Planes) -> Planes:
        """Planes on the canvas, with a first guess in the frame."""
        return np.pad(planes, ((0, 0), *self.margins), "edge")


class Splitting:
    """Deconvolutions of ``data``, on the canvas, under white priors around centres that settle.

    The centres carry most of what is known of the frame, so one overlong step a call keeps up with
    its posterior mean, at a fifth of the cost of solving for it.
    """

    def __init__(self, canvas: Canvas, data: Planes) -> None:
        self.canvas, self.data, self.spectra = canvas, data, canvas.forward(data)
        self.transfer = canvas.transfer.astype(self.spectra.dtype)
        self.gains = canvas.gains.astype(data.dtype)

    def mean(self, centers: Planes, precisions: Sequence[float]) -> Planes:
        """The posterior mean, for each plane's prior precision over that of its noise."""

        def solve(index: int) -> Planes:
            canvas, data, prior = self.canvas, self.data[index], self.canvas.forward(centers[index])
            variances, expected = 1 / (self.gains + precisions[index]), prior * self.transfer
            step = (self.spectra[index] - expected) * (1.8 * precisions[index] * variances)
            np.subtract(data, canvas.back(step), out=data, where=canvas.frame)
            self.spectra[index] = canvas.forward(data)
            misfit = (self.spectra[index] - expected) * variances
            return canvas.back(prior + misfit * self.transfer.conj())

        return np.stack(parallel_map(solve, range(len(centers))))


class _Strip:
    """The rows (``axis`` 0) or the columns of the frame, which run right round the canvas.

    A stationary filter, restricted to them, is a Toeplitz matrix for each frequency along them.
    """

    def __init__(self, canvas: Canvas, taps: FloatArray, axis: int, dtype: type) -> None:
        before, after = canvas.margins[axis]
        self.axis, self.lines = axis, np.arange(-after, before)
        self.columns = fft.rfft(taps.swapaxes(0, axis)[: before + after])
        self.columns[0] += 1e-12  # keeps the recursion positive through rounding
        self.length = fft.next_fast_len(2 * len(self.lines) - 1)
        # Gohberg and Semencul: the inverse is a difference of two products of triangular
        # Toeplitz matrices, both made of the last predictor.
        (ahead,) = deque(self.predictors(), maxlen=1)
        behind = np.vstack([np.zeros_like(ahead[:1]), ahead[:0:-1].conj()])
        self.factors = fft.fft(np.stack([ahead, behind]), self.length, axis=1).astype(dtype)

    def predictors(self) -> Iterator[Planes]:
        """Levinson's recursion: prediction-error filters of each order, scaled to unit error."""
        taps, error = np.zeros_like(self.columns), self.columns[0].real
        taps[0] = 1
        yield taps[:1] / np.sqrt(error)
        for order in range(1, len(taps)):
            reflection = -np.einsum("ij,ij->j", taps[:order], self.columns[order:0:-1]) / error
            taps[1 : order + 1] += reflection * taps[order - 1 :: -1].conj()
            error = error * (1 - np.abs(reflection) ** 2)
            yield taps[: order + 1] / np.sqrt(error)

    def add_solution(self, residual: Planes, out: Planes) -> None:
        """Add to the strip in ``out`` the values that the filter turns into ``residual`` there."""
        values, count = residual.swapaxes(0, self.axis)[self.lines], len(self.lines)
        spectrum = fft.fft(fft.rfft(values), self.length, axis=0)
        halves = fft.ifft(self.factors.conj() * spectrum, axis=1)[:, :count]
        plus, minus = self.factors * fft.fft(halves, self.length, axis=1)
        solved = fft.irfft(fft.ifft(plus - minus, axis=0)[:count], values.shape[1])
        out.swapaxes(0, self.axis)[self.lines] += solved


class Deconvolution:
    """The posterior for a prior with this spectrum of precisions, relative to the noise's."""

    def __init__(self, canvas: Canvas, precision: FloatArray | float, dtype: type) -> None:
        complex_type = np.result_type(dtype, np.complex64).type
        self.canvas, self.variances = canvas, 1 / (canvas.gains + precision)
        self.transfer = canvas.transfer.astype(complex_type, copy=False)
        self.response = self.transfer.conj() * self.variances.astype(dtype)
        whitening = precision * self.variances  # the precision of the blurred canvas
        taps = canvas.back(whitening)
        self.strips = [_Strip(canvas, taps, axis, complex_type) for axis in (0, 1)]
        self.whitening: Planes = whitening.astype(dtype, copy=False)

    def _whiten_frame(self, spectrum: Planes) -> Planes:
        plane = self.canvas.back(np.multiply(spectrum, self.whitening, out=spectrum))
        plane[self.canvas.inside] = 0
        return plane

    def _solve_strips(self, residual: Planes) -> Planes:
        out = np.zeros_like(residual)
        for strip in self.strips:
            strip.add_solution(residual, out)
        return out

    def _settle(self, frame: Planes, residual: Planes, tolerance: float, steps: int) -> bool:
        def apply(plane: Planes) -> Planes:
            return self._whiten_frame(self.canvas.forward(plane))

        return conjugate_gradients(apply, self._solve_strips, frame, residual, tolerance, steps)

    def mean(
        self, data: Planes, prior_mean: Planes | None, tolerance: float, steps: int = MOST_STEPS
    ) -> tuple[Planes, bool]:
        """The posterior mean of one plane, and whether its frame settled within ``steps``.

        ``data`` lies on the canvas. Its frame is improved in place, ready for the next call.
        """
        forward = self.canvas.forward
        prior = np.zeros_like(self.transfer) if prior_mean is None else forward(prior_mean)
        expected = prior * self.transfer
        settled = self._settle(data, self._whiten_frame(expected - forward(data)), tolerance, steps)
        return self.canvas.back(prior + (forward(data) - expected) * self.response), settled

    def frame_variance(self, pixel: tuple[int, ...]) -> float:
        """Over the noise's: the variance that one pixel gains because the frame is not seen."""
        (top, _), (left, _) = self.canvas.margins
        weights = np.roll(self._weights, (top + pixel[0], left + pixel[1]), (0, 1))
        weights[self.canvas.inside] = 0
        solution, rough = np.zeros_like(weights), self._solve_strips(weights)
        self._settle(solution, weights.copy(), np.abs(rough).max() / 30, MOST_STEPS)
        return float(np.vdot(weights, solution))

    @cached_property
    def _weights(self) -> Planes:
        """Of the data, in the posterior mean of the canvas's first pixel."""
        return self.canvas.back(self.response.conj())

    def variance_parts(self) -> tuple[float, FloatArray, FloatArray]:
        """Over the noise's: the posterior variance far from the borders, and what each row and
        each column gains from the strip that is not seen beyond them."""
        taps, gains = self.canvas.back(self.response.copy()), []
        for strip in self.strips:
            lines = np.roll(taps.swapaxes(0, strip.axis), strip.lines[0], axis=0)
            spectrum, gain = fft.fft(fft.rfft(lines), axis=0), np.zeros(len(lines))
            for predictor in strip.predictors():
                innovation = fft.fft(predictor[::-1].conj(), len(lines), axis=0)
                effect = fft.irfft(fft.ifft(spectrum * innovation, axis=0), lines.shape[1])
                gain += np.einsum("ij,ij->i", effect, effect)
            gains.append(gain[self.canvas.inside[1 + strip.axis]])
        return float(self.canvas.back(self.variances.copy())[0, 0]), gains[0], gains[1]
