"""``priorfit denoise``."""

from functools import partial
from typing import Annotated

from priorfit.cli import pictures
from priorfit.cli.output import Json
from priorfit.cli.parsing import Option


def denoise(
    source: pictures.Source,
    target: pictures.Target,
    prior: pictures.PriorName = "patch",
    quick: Annotated[
        bool, Option(help="Skip the search for similar patches.", flag="--quick")
    ] = False,
    noise_sd: pictures.NoiseSd = None,
    strength: pictures.Strength = None,
    plot: pictures.Comparison = None,
    sd: pictures.SdFile = None,
    json: Json = False,
) -> None:
    """Remove the noise from a picture."""
    from priorfit import images

    job = pictures.Job(source, target, prior, noise_sd, strength, plot, sd, json)
    job.run(partial(images.denoise, quick=quick))
