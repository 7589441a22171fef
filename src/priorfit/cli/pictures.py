"""What ``denoise``, ``deblur`` and ``inpaint`` share: their options, files and summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from priorfit._base.checks import check_choice
from priorfit._base.errors import InputError
from priorfit._base.text import format_number, printable
from priorfit.cli.output import print_json, protect_inputs
from priorfit.cli.parsing import Argument, Option

if TYPE_CHECKING:
    from priorfit.images import Restoration

PLOT_ENDINGS = ".png", ".jpg", ".svg", ".pdf"

Source = Annotated[Path, Argument("IN", "A PNG, TIFF or JPEG picture.")]
Target = Annotated[
    Path,
    Argument("OUT", "The result, at the same bit depth: .png, .tif or .jpg."),
]
PriorName = Annotated[str, Option("NAME", "patch (best), tv or smooth.")]
NoiseSd = Annotated[
    float | None, Option(help="The noise in the file's own levels. Measured if not given.")
]
Strength = Annotated[
    float | None, Option(help="The prior's strength in those levels. Chosen if not given.")
]
Comparison = Annotated[
    Path | None,
    Option("FILE", "Write a before-and-after picture: .png, .svg or .pdf."),
]
SdFile = Annotated[
    Path | None,
    Option("FILE", "With --prior smooth: write each pixel's sd, as a float .tif."),
]


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    prior: str
    noise_sd: float | None
    strength: float | None
    plot: Path | None
    sd: Path | None
    json: bool

    def run(self, restore: Callable[..., "Restoration"], other_inputs: Sequence[Path] = ()) -> None:
        """Call ``restore(pixels, **options)``, having refused all that can be refused before."""
        from priorfit.images.files import ImageFile, check_format, read_image, write_image

        protect_inputs([self.target, self.plot, self.sd], [self.source, *other_inputs])
        if self.sd and (self.prior != "smooth" or self.sd.suffix.lower() not in (".tif", ".tiff")):
            raise InputError("--sd needs --prior smooth, and a file name that ends in .tif.")
        if self.plot:
            check_choice(self.plot.suffix.lower(), f"The ending of {self.plot}", PLOT_ENDINGS)
        picture = read_image(self.source)
        check_format(self.target, picture)
        options = {"prior": self.prior, "noise_sd": self.noise_sd, "strength": self.strength}
        result = restore(picture.pixels, **options)
        write_image(self.target, picture.holding(result.image))
        if self.sd and result.sd is not None:
            write_image(self.sd, ImageFile(result.sd.astype("float32")))
        if self.plot:
            self._draw(self.plot, picture.pixels, result)
        self._report(picture.kind, result)

    def _draw(self, path: Path, before: Any, result: "Restoration") -> None:
        from priorfit.report.figures import save_figure
        from priorfit.report.images import before_and_after

        save_figure(before_and_after(before, result.image, f"After, {self.prior} prior"), path)

    def _report(self, kind: str, result: "Restoration") -> None:
        height, width = result.image.shape[:2]
        figures = {"noise_sd": result.noise_sd, "strength": result.strength}
        if self.json:
            facts = {"out": str(self.target), "width": width, "height": height, "kind": kind}
            print_json({**facts, "prior": self.prior, **figures})
            return
        print(f"Wrote {printable(str(self.target))}: {width} x {height}, {kind}.")
        noise_sd, strength = (format_number(value, 3) for value in figures.values())
        print(f"Prior {self.prior}, noise sd {noise_sd}, strength {strength}.")
