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

    file = read_image(path)
    brightness = file.brightness()
    black, white = brightness.min(), brightness.max()
    if not black < white:
        amount = "every" if white > 0 else "no"
        raise InputError(f"{path} marks {amount} pixel. Paint what is missing white, on black.")
    # The soft edge of a brush counts, or a ghost of the damage would stay. JPEG's ripples do not.
    return brightness > black + (white - black) / (2 if file.lossy else 50)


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
