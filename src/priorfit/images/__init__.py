"""Denoising, deblurring and inpainting, under a patch, total-variation or smooth prior."""

from priorfit.images.psf import gaussian_psf, motion_psf
from priorfit.images.restore import deblur, denoise, inpaint
from priorfit.images.result import Restoration

__all__ = ["Restoration", "deblur", "denoise", "gaussian_psf", "inpaint", "motion_psf"]
