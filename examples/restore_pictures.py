"""Damage a photograph in three ways, and restore it with nothing to tune.

The photograph of Eileen Collins is NASA's, in the public domain, and comes with scikit-image.
Usage: python examples/restore_pictures.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import convolve
from skimage import data

import priorfit as pf
from priorfit.report.figures import new_figure, save_figure
from priorfit.report.images import plot_picture

rng = np.random.default_rng(0)
scene, crop = data.astronaut().astype(float), np.s_[25:225, 125:325]
clean = scene[crop]

noisy = clean + rng.normal(0, 35, clean.shape)

psf = pf.motion_psf(14, 30)
blurred = convolve(scene, psf[..., None])[crop] + rng.normal(0, 2, clean.shape)

missing = rng.random(clean.shape[:2]) < 0.7
missing[150:156] = missing[:, 40:44] = True
holed = np.where(missing[..., None], np.nan, clean)

jobs = {
    "Noise of sd 35": (noisy, "denoise", pf.denoise(noisy)),
    "Motion of 14 pixels": (blurred, "deblur", pf.deblur(blurred, psf)),
    "70% and two scratches missing": (holed, "inpaint", pf.inpaint(holed, missing)),
}
figure = new_figure(5.0, 3.65)
for (top, bottom), (damage, (before, name, result)) in zip(
    figure.subplots(2, 3).T, jobs.items(), strict=True
):
    psnr = 20 * np.log10(255 / np.sqrt(np.mean((result.image - clean) ** 2)))
    plot_picture(before, (0, 255), top).set_title(damage, loc="left", size=7)
    plot_picture(result.image, (0, 255), bottom).set_title(
        f"{name}: {psnr:.1f} dB", loc="left", size=7
    )
save_figure(figure, Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "images.png")
