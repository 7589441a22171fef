"""The public functions: they check their arguments and hand the job to a prior's module."""

from importlib import import_module
from types import ModuleType
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from priorfit._base.checks import check_choice, check_flag, check_number
from priorfit._base.errors import InputError
from priorfit._base.threads import serial_blas
from priorfit.images.picture import Picture
from priorfit.images.psf import check_psf
from priorfit.images.result import Restoration, Settings

Prior: TypeAlias = Literal["patch", "tv", "smooth"]

TOL = 1e-3
LARGEST_RATIO = 1e9  # of noise_sd or strength to the picture's range


def _module(prior: Prior) -> ModuleType:
    # Imported on use, because two of the priors need Numba.
    return import_module(f"priorfit.images.{check_choice(prior, 'prior', get_args(Prior))}")


def _settings(
    picture: Picture, noise_sd: float | None, strength: float | None, tol: float
) -> Settings:
    def in_planes(value: float | None, name: str) -> float | None:
        if value is None:
            return None
        scaled = check_number(value, name, allow_zero=True) / picture.scale
        if scaled > LARGEST_RATIO:
            raise InputError(
                f"{name} is {value!r}, but the picture runs from {picture.low:g} to "
                f"{picture.high:g}. Give it in the picture's units."
            )
        return scaled

    return Settings(
        in_planes(noise_sd, "noise_sd"), in_planes(strength, "strength"), check_number(tol, "tol")
    )


def denoise(
    image: ArrayLike,
    *,
    prior: Prior = "patch",
    noise_sd: float | None = None,
    strength: float | None = None,
    quick: bool = False,
    tol: float = TOL,
) -> Restoration:
    """Remove the noise from a picture.

    Parameters
    ----------
    image
        (rows, columns) or (rows, columns, channels): grey, grey and alpha, RGB or RGBA, of any
        real type and in any units. Alpha comes back as it was.
    prior
        ``"patch"`` learns from the picture's own similar patches and restores best. ``"tv"`` is a
        Laplace prior on the gradient, which gives flat areas with sharp edges. ``"smooth"`` is a
        Gaussian prior, and the one that gives each pixel's uncertainty.
    noise_sd
        The noise's standard deviation in the picture's units, for white noise that is equal in
        light and shade. If not given it is measured, and so is how it changes with the light.
    strength
        In the picture's units; chosen if not given. For ``"tv"`` it is w in
        ``|u - f|² / 2 + w TV(u)``, where TV is isotropic and joins the channels under one root.
        For ``"smooth"`` it is s in ``|u - f|² + (s / noise_sd)² u'L^exponent u``, where L is the
        Laplacian. For ``"patch"`` it is the noise level that is removed.
    quick
        For ``"patch"``: skip the search for similar patches. Several times faster, a little worse.
    tol
        For ``"tv"``: a bound on the duality gap over the objective.

    Examples
    --------
    >>> clean = np.kron(np.eye(4), np.full((16, 16), 100.0))
    >>> result = denoise(clean + np.random.default_rng(0).normal(0, 10, clean.shape))
    >>> round(result.noise_sd), bool(np.std(result.image - clean) < 2)
    (10, True)
    """
    module, picture = _module(prior), Picture.of(image)
    settings = _settings(picture, noise_sd, strength, tol)._replace(
        quick=check_flag(quick, "quick")
    )
    if prior == "patch" and min(picture.shape) < 8:  # no patch fits
        module = _module("smooth")
    with serial_blas():
        return module.denoise(picture, settings)


def deblur(
    image: ArrayLike,
    psf: ArrayLike,
    *,
    prior: Prior = "patch",
    noise_sd: float | None = None,
    strength: float | None = None,
    tol: float = TOL,
) -> Restoration:
    """Undo a known blur, and the noise that came after it.

    Nothing is assumed about the scene beyond the borders, so they do not ring.

    Parameters
    ----------
    image, prior, noise_sd, strength
        As for `denoise`, with the blurred estimate in place of u in the misfit. The noise is
        taken as at least a thousandth of the picture's standard deviation.
    psf
        The point spread function, such as `gaussian_psf` or `motion_psf` makes: the picture was
        convolved with it, centred on ``[rows // 2, columns // 2]``. It is scaled to sum to 1.
    tol
        For ``"tv"``: a bound on the solver's residuals, relative to the typical gradient.
    """
    module, picture = _module(prior), Picture.of(image)
    if strength is not None:
        check_number(strength, "strength")  # with no prior at all, a blur has no inverse
    settings = _settings(picture, noise_sd, strength, tol)
    with serial_blas():
        return module.deblur(picture, check_psf(psf, picture.shape), settings)


def inpaint(
    image: ArrayLike,
    missing: ArrayLike,
    *,
    prior: Prior = "patch",
    noise_sd: float | None = None,
    strength: float | None = None,
    tol: float = TOL,
) -> Restoration:
    """Fill in missing pixels, scattered or in holes.

    The known pixels come back exactly, and the others within their range, unless ``noise_sd`` or
    ``strength`` is given: then the whole picture is denoised too.

    Parameters
    ----------
    image, prior, noise_sd, strength, tol
        As for `denoise`, with the misfit over the known pixels. The smooth prior's exponent is 2.
    missing
        True where a pixel is missing, shaped (rows, columns). If it has the picture's channels
        too, a pixel is missing where any of them is. The picture may hold anything there, even NaN.
    """
    module, picture = _module(prior), Picture.of(image, np.asarray(missing))
    with serial_blas():
        result = module.inpaint(
            picture, picture.missing, _settings(picture, noise_sd, strength, tol)
        )
    if result.image.ndim == 3 and result.image.shape[2] in (2, 4):
        alpha = result.image[..., -1]
        if (lost := ~np.isfinite(alpha)).any():
            alpha[...] = inpaint(alpha, lost, prior="smooth").image
    return result
