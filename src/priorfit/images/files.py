"""Reading and writing PNG, TIFF and JPEG at their own bit depth.

Pillow reads headers and JPEG. It would cut colour to 8 bits, so imagecodecs codes PNG, and
tifffile TIFF.
"""

import io
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from priorfit._base.checks import check_choice
from priorfit._base.errors import InputError
from priorfit._base.files import write_atomically
from priorfit._base.types import FloatArray
from priorfit.images.picture import MAX_PIXELS, check_size, colors_of
from priorfit.images.tiles import strips, whole

if TYPE_CHECKING:
    from tifffile import TiffFile

TIFF_COLORS = "MINISBLACK", "MINISWHITE", "RGB", "PALETTE"
FORMATS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".jpg": "JPEG", ".jpeg": "JPEG"}
JPEG_QUALITY = 95
PNG_HEADER_BYTES = 33


@dataclass(frozen=True, eq=False)
class ImageFile:
    """Upright pixels, and under Pillow's names the colour profile, resolution and EXIF data."""

    pixels: NDArray[Any]
    details: dict[str, Any] = field(default_factory=dict)
    lossy: bool = False

    @property
    def channels(self) -> int:
        return np.atleast_3d(self.pixels).shape[2]

    @property
    def kind(self) -> str:
        number = {"f": " float", "i": " signed"}.get(self.pixels.dtype.kind, "")
        colors = ("grey", "grey and alpha", "RGB", "RGBA")[self.channels - 1]
        return f"{8 * self.pixels.itemsize}-bit{number} {colors}"

    def brightness(self) -> FloatArray:
        """The mean of the colours, up to a factor, as if the picture lay on black."""
        colors = colors_of(self.pixels)
        mean = colors.mean(axis=2, dtype=np.float64)
        return mean * self.pixels[..., -1] if self.channels > colors.shape[2] else mean

    def holding(self, image: FloatArray) -> "ImageFile":
        """The same kind of file with these values, rounded and clipped if it holds integers."""
        pixels = np.empty(image.shape, self.pixels.dtype)
        for strip in strips(whole(image.shape)):
            values = image[strip]
            if pixels.dtype.kind != "f":
                limits = np.iinfo(pixels.dtype)
                values = np.clip(np.rint(values), limits.min, limits.max)
            pixels[strip] = values
        return replace(self, pixels=pixels)


def _upright(pixels: NDArray[Any], orientation: object) -> NDArray[Any]:
    """The pixels as a viewer shows them, for EXIF's orientations 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    down, across = (-1 if orientation in flipped else 1 for flipped in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(pixels[::down, ::across])


def _without_premultiplying(pixels: NDArray[Any]) -> NDArray[Any]:
    values = pixels.astype(np.promote_types(pixels.dtype, np.float32))
    opacity = values[..., -1:] / (1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max)
    np.divide(values[..., :-1], opacity, out=values[..., :-1], where=opacity > 0)
    return ImageFile(pixels).holding(values).pixels


def _refuse(path: Path, problem: str) -> InputError:
    return InputError(f"{path} {problem}. Save it as one grey or RGB picture.")


def _check_tiff(path: Path, tiff: "TiffFile") -> None:
    page = tiff.pages.first
    check_size(page.imagelength, page.imagewidth, str(path))
    sizes = [series.size for series in tiff.series if not series.keyframe.is_reduced]
    if sum(sizes) > page.size or page.imagedepth > 1:
        raise _refuse(path, "holds several pictures")
    model = getattr(page.photometric, "name", "unknown colours")
    is_jpeg = model == "YCBCR" and page.compression == 7  # which decodes to RGB
    # Of two or four channels the last is taken for alpha, which a microscope's is not.
    lacks_alpha = model != "RGB" and page.samplesperpixel % 2 == 0 and not any(page.extrasamples)
    if page.samplesperpixel > 4 or lacks_alpha or not (model in TIFF_COLORS or is_jpeg):
        raise _refuse(path, f"has {page.samplesperpixel} channels of {model}")


def _read_tiff(path: Path, data: bytes) -> ImageFile:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        _check_tiff(path, tiff)
        page, colors = tiff.pages.first, tifffile.PHOTOMETRIC
        pixels = page.asarray()
        if page.axes == "SYX":
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == colors.PALETTE and page.colormap is not None:
            pixels = (page.colormap.T >> 8).astype(np.uint8)[pixels.astype(np.uint16)]
        elif page.bitspersample < 8:
            pixels = np.rint(pixels * np.float32(255 / (2**page.bitspersample - 1))).astype("u1")
        if page.photometric == colors.MINISWHITE:
            pixels = np.invert(pixels)
        if tifffile.EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
            pixels = _without_premultiplying(pixels)
        details: dict[str, Any] = {"icc_profile": page.iccprofile}
        if page.resolutionunit != tifffile.RESUNIT.NONE and "XResolution" in page.tags:
            details["dpi"] = page.get_resolution(tifffile.RESUNIT.INCH)
        upright = _upright(pixels, page.tags.valueof("Orientation"))
        return ImageFile(upright, details, page.compression == tifffile.COMPRESSION.JPEG)


def _read_png_or_jpeg(path: Path, data: bytes) -> ImageFile:
    with Image.open(io.BytesIO(data), formats=("PNG", "JPEG")) as image:
        check_size(image.height, image.width, str(path))
        if image.mode == "CMYK":
            raise _refuse(path, "has 4 channels of CMYK")
        if image.format == "PNG" and getattr(image, "is_animated", False):
            raise _refuse(path, "holds several pictures")
        exif = image.getexif()
        orientation = exif.pop(ExifTags.Base.Orientation, None)
        details = {name: image.info.get(name) for name in ("icc_profile", "dpi")}
        details["exif"] = exif.tobytes() if exif else None
        pixels = imagecodecs.png_decode(data) if image.format == "PNG" else np.asarray(image)
    return ImageFile(_upright(pixels, orientation), details, image.format != "PNG")


def read_image(path: Path) -> ImageFile:
    """The picture in a file, whose format is told by its content."""
    data = path.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return (_read_tiff if imagecodecs.tiff_check(data) else _read_png_or_jpeg)(path, data)
    except (InputError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a PNG, TIFF or JPEG picture.") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path} is past the limit of {MAX_PIXELS:,} pixels.") from None
    except Exception as error:  # each decoder has its own errors for a broken file
        raise InputError(f"{path} is damaged or cut short: {error}.") from None


def check_format(path: Path, picture: ImageFile) -> str:
    """The format that ``path`` names, if it can hold the picture's depth and channels."""
    name = FORMATS[check_choice(path.suffix.lower(), f"The ending of {path}", FORMATS)]
    dtype = picture.pixels.dtype
    holds = {
        ".png": dtype in (np.uint8, np.uint16),
        ".tif": True,
        ".jpg": dtype == np.uint8 and picture.channels in (1, 3),
    }
    fitting = [ending for ending, fits in holds.items() if fits]
    if name not in map(FORMATS.get, fitting):
        raise InputError(
            f"{name} cannot hold {picture.kind}. End {path} in {' or '.join(fitting)}."
        )
    return name


def _write_tiff(file: BinaryIO, picture: ImageFile, details: dict[str, Any]) -> None:
    import tifffile

    buffer = io.BytesIO()  # TIFF is not written in order, and the file may be a pipe
    tifffile.imwrite(
        buffer,
        picture.pixels,
        photometric="rgb" if picture.channels >= 3 else "minisblack",
        planarconfig="contig" if picture.channels > 1 else None,
        extrasamples=["unassalpha"] if picture.channels in (2, 4) else None,
        compression="zlib",
        iccprofile=details.get("icc_profile"),
        resolution=details.get("dpi"),
        metadata=None,
    )
    file.write(buffer.getbuffer())


def _write_png(file: BinaryIO, picture: ImageFile, details: dict[str, Any]) -> None:
    # The encoder takes no details, so their chunks come from a one-pixel file of Pillow's.
    stub = io.BytesIO()
    Image.new("L", (1, 1)).save(stub, "PNG", **details)
    chunks = stub.getvalue()[PNG_HEADER_BYTES : stub.getvalue().rindex(b"IDAT") - 4]
    coded = memoryview(imagecodecs.png_encode(picture.pixels, level=3))
    file.writelines([coded[:PNG_HEADER_BYTES], chunks, coded[PNG_HEADER_BYTES:]])


def _write_jpeg(file: BinaryIO, picture: ImageFile, details: dict[str, Any]) -> None:
    Image.fromarray(picture.pixels).save(
        file, "JPEG", quality=JPEG_QUALITY, subsampling=0, **details
    )


def write_image(path: Path, picture: ImageFile) -> None:
    write = {"PNG": _write_png, "TIFF": _write_tiff, "JPEG": _write_jpeg}[
        check_format(path, picture)
    ]
    with write_atomically(path) as file:
        write(file, picture, {name: value for name, value in picture.details.items() if value})
