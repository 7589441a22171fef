"""``priorfit inpaint``."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from priorfit._base.errors import InputError
from priorfit.cli import pictures
from priorfit.cli.output import Json
from priorfit.cli.parsing import Option

if TYPE_CHECKING:
    from priorfit._base.types import BoolArray


def _read_mask(path: Path) -> "BoolArray":
    from priorfit.images.files import read_image

    brightness = read_image(path).brightness()
    # Half of the brightest serves 0 and 1 as well as 0 and 255, and ignores JPEG's ripples.
    mask = brightness > brightness.max() / 2
    if mask.all() or not mask.any():
        amount = "every" if mask.any() else "no"
        raise InputError(f"{path} marks {amount} pixel. Paint what is missing white, on black.")
    return mask


def inpaint(
    source: pictures.Source,
    target: pictures.Target,
    missing: Annotated[Path, Option("MASK", "A picture that is white where IN is missing.")],
    prior: pictures.PriorName = "patch",
    noise_sd: Annotated[
        float | None,
        Option(help="Also remove noise of this many levels from the known pixels."),
    ] = None,
    strength: pictures.Strength = None,
    plot: pictures.Comparison = None,
    sd: pictures.SdFile = None,
    json: Json = False,
) -> None:
    """Fill in the missing pixels of a picture."""
    from priorfit import images

    job = pictures.Job(source, target, prior, noise_sd, strength, plot, sd, json)
    job.run(partial(images.inpaint, missing=_read_mask(missing)), [missing])
