"""``priorfit deblur``."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from priorfit._base.errors import InputError
from priorfit._base.progress import note
from priorfit.cli import pictures
from priorfit.cli.output import Json
from priorfit.cli.parsing import Option

if TYPE_CHECKING:
    from priorfit._base.types import FloatArray

FORMS = "gaussian:SD, motion:LENGTH,ANGLE or a picture of one blurred point"


def _without_background(point: "FloatArray") -> "FloatArray":
    """A camera's dark level looks black, but over many pixels it outweighs the point."""
    import numpy as np

    level = np.median(point)
    noise = 1.5 * np.median(np.abs(point - level))
    if not 2 * noise < level < point.max() / 5:
        return point
    note(f"Took an even background of {level:.3g} off the blurred point.")
    return np.where(point > level + 4 * noise, point - level, 0.0)


def _parse_psf(text: str) -> "FloatArray":
    from priorfit.images import gaussian_psf, motion_psf
    from priorfit.images.files import read_image

    if Path(text).is_file():
        return _without_background(read_image(Path(text)).brightness())
    name, _, rest = text.strip().lower().partition(":")
    try:
        numbers = [float(part) for part in rest.split(",")]
    except ValueError:
        numbers = []
    match name.strip(), numbers:
        case "gaussian", [sd]:
            return gaussian_psf(sd)
        case "motion", [length, angle]:
            return motion_psf(length, angle)
    raise InputError(f"--psf is {text!r}, which is no file. Give {FORMS}, such as gaussian:1.5.")


def deblur(
    source: pictures.Source,
    target: pictures.Target,
    psf: Annotated[
        str,
        Option("SPEC", f"The blur: {FORMS}. In pixels, and degrees anticlockwise."),
    ],
    prior: pictures.PriorName = "patch",
    noise_sd: pictures.NoiseSd = None,
    strength: pictures.Strength = None,
    plot: pictures.Comparison = None,
    sd: pictures.SdFile = None,
    json: Json = False,
) -> None:
    """Undo a known blur in a picture."""
    from priorfit import images

    job = pictures.Job(source, target, prior, noise_sd, strength, plot, sd, json)
    job.run(partial(images.deblur, psf=_parse_psf(psf)), [Path(psf)])
