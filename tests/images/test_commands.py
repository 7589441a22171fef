"""The three commands, on files as other programs write them."""

import json
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps

import priorfit as pf
from priorfit.cli.deblur import _without_background
from priorfit.images.files import read_image
from tests.images.scenes import blurred, noisy, photograph, rms, scattered

COLOR = noisy(photograph(24, 40, color=True), 10).clip(0, 255).astype(np.uint8)
GREY = COLOR[..., 1].copy()
UNCHANGED = "--prior", "tv", "--strength", "0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(COLOR).save("in.png")
    return tmp_path


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("ending", "dtype"), [("png", "u1"), ("png", "u2"), ("tif", "u2"), ("tif", "i2"), ("tif", "f4")]
)
def test_depth_and_channels_are_kept(run, folder, ending, dtype, channels):
    values = noisy(np.dstack([COLOR, GREY]) * (0.5 if dtype == "u1" else 100), 1).clip(0)
    pixels = np.ascontiguousarray(values[..., :channels].squeeze(), dtype)
    source, target = folder / f"a.{ending}", folder / f"b.{ending.upper()}"
    if ending == "png":
        source.write_bytes(imagecodecs.png_encode(pixels))
    else:
        colors = "rgb" if channels > 2 else "minisblack"
        layout = "contig" if channels > 1 else None
        tifffile.imwrite(
            source,
            pixels,
            extrasamples=["unassalpha"] * (channels in (2, 4)) or None,
            photometric=colors,
            planarconfig=layout,
            compression="lzw",
        )
    assert run("denoise", source, target, "--quick").status == 0
    written = imagecodecs.imread(target)
    assert written.dtype == pixels.dtype
    expected = pf.denoise(pixels, quick=True).image
    assert_allclose(
        written, expected.clip(0 if "u" in dtype else None), atol=0.01 if dtype == "f4" else 0.5
    )


@pytest.mark.parametrize("ending", ["png", "jpg", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_picture_stays_as_it_is_seen(run, ending, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(COLOR).save(f"a.{ending}", exif=exif)
    assert run("denoise", f"a.{ending}", "b.png", *UNCHANGED).status == 0
    with Image.open(f"a.{ending}") as source, Image.open("b.png") as target:
        assert_array_equal(ImageOps.exif_transpose(target), ImageOps.exif_transpose(source))


@pytest.mark.parametrize("source", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize("target", ["b.png", "b.jpg", "b.tif"])
def test_profile_resolution_and_exif_are_kept(run, source, target):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[272] = "A camera"
    Image.fromarray(COLOR).save(source, icc_profile=profile, dpi=(300, 300), exif=exif)
    assert run("denoise", source, target, *UNCHANGED).status == 0
    with Image.open(target) as written:
        assert written.info["icc_profile"] == profile
        assert_allclose(np.array(written.info["dpi"], float), 300, atol=0.01)
        assert "tif" in source + target or written.getexif()[272] == "A camera"


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(("mode", "seen"), [("P", "RGB"), ("1", "L"), ("LA", "LA")])
def test_palettes_and_bits_are_read_as_they_look(folder, name, mode, seen):
    image = Image.fromarray(COLOR).convert(mode)
    image.save(name)
    assert_array_equal(read_image(folder / name).pixels, image.convert(seen))


def test_premultiplied_colours_are_read_as_pillow_reads_them(folder):
    alpha = np.resize([0, 51, 128, 255], GREY.shape)[..., None]
    stored = np.dstack([np.rint(COLOR * (alpha / 255)), alpha]).astype(np.uint8)
    tifffile.imwrite(path := folder / "a.tif", stored, extrasamples=["assocalpha"])
    assert_allclose(read_image(path).pixels.astype(int), np.asarray(Image.open(path)), atol=1)


def test_a_dark_level_is_taken_off_a_measured_blur_and_no_other(folder):
    bead = np.pad(pf.gaussian_psf(1.5), 20)
    measured = noisy(100 + 4000 * bead / bead.max(), 3)
    found = _without_background(measured)
    assert np.abs(found / found.sum() - bead).sum() < 0.02
    wide = [pf.gaussian_psf(sd) for sd in (0.6, 1.2, 2, 4)]
    cut = [each[n:-n, n:-n] for each in wide for n in range(1, len(each) // 2)]
    for psf in (np.ones((5, 5)), pf.motion_psf(9, 30), *wide, *cut):
        assert _without_background(psf) is psf


def test_four_bits_are_stretched_and_stains_are_not_alpha(folder):
    tifffile.imwrite(path := folder / "a.tif", GREY >> 4, bitspersample=4)
    assert_array_equal(read_image(path).pixels, np.asarray(Image.open(path)))
    options = {"photometric": "minisblack", "planarconfig": "contig", "extrasamples": [0]}
    tifffile.imwrite(path, COLOR[..., :2], **options)
    with pytest.raises(pf.InputError, match="has 2 channels"):
        read_image(path)


def test_other_layouts_of_tiff_are_read_as_they_look(folder):
    path = folder / "a.tif"
    tifffile.imwrite(path, np.moveaxis(COLOR, 2, 0), photometric="rgb", planarconfig="separate")
    assert_array_equal(read_image(path).pixels, COLOR)
    tifffile.imwrite(path, 255 - GREY, photometric="miniswhite", byteorder=">", bigtiff=True)
    assert_array_equal(read_image(path).pixels, GREY)
    tifffile.imwrite(path, COLOR, compression="jpeg")
    assert rms(read_image(path).pixels.astype(int) - COLOR) < 12


@pytest.mark.parametrize(
    ("spec", "psf"),
    [
        ("gaussian:1.2", pf.gaussian_psf(1.2)),
        ("Motion: 6, -20", pf.motion_psf(6, -20)),
        ("point.png", np.array([[0, 200, 50], [10, 90, 0]], np.uint8)),
    ],
)
def test_deblur(run, spec, psf):
    pixels = blurred(photograph(24, 40), psf / psf.sum()).astype(np.uint8)
    Image.fromarray(pixels).save("a.png")
    Image.fromarray(psf.astype(np.uint8)).convert("RGBA").save("point.png")
    outcome = run("deblur", "a.png", "b.png", "--psf", spec, "--json")
    expected = pf.deblur(pixels, psf)
    assert json.loads(outcome.out)["noise_sd"] == pytest.approx(expected.noise_sd)
    assert_allclose(imagecodecs.imread("b.png"), expected.image.clip(0, 255), atol=0.51)


@pytest.mark.parametrize("name", ["bits.png", "ones.tif", "layer.png", "lossy.jpg"])
def test_inpaint_with_its_sd_and_picture(run, name):
    missing = scattered(COLOR.shape, 0.3)
    white = missing * np.uint8(255)
    layer = np.dstack([np.full_like(COLOR, 255), white])
    masks = {"bits.png": missing, "ones.tif": white // 255, "layer.png": layer, "lossy.jpg": white}
    Image.fromarray(masks[name]).save(name)
    options = "--prior", "smooth", "--sd", "sd.tif", *(["--plot", "both.png"] * ("bits" in name))
    outcome = run("inpaint", "in.png", "b.png", "--missing", name, *options)
    assert outcome.out.startswith("Wrote b.png: 40 x 24, 8-bit RGB.")
    expected = pf.inpaint(COLOR, missing, prior="smooth")
    assert_allclose(imagecodecs.imread("b.png"), expected.image, atol=0.5)
    assert_allclose(tifffile.imread("sd.tif"), expected.sd, rtol=1e-6)
    assert "bits" not in name or imagecodecs.imread("both.png").shape[1] > 1000


def test_the_soft_edge_of_a_mask_is_missing_too(run):
    paint = np.zeros(GREY.shape)
    paint[10:13, 5:30] = [[0.1], [1], [0.4]]
    Image.fromarray((20 + 235 * paint).astype(np.uint8)).save("mask.png")
    assert run("inpaint", "in.png", "b.png", "--missing", "mask.png").status == 0
    assert_allclose(imagecodecs.imread("b.png"), pf.inpaint(COLOR, paint > 0).image, atol=0.5)


def png_claiming(side, whole):
    header = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


@pytest.fixture
def bad_files(folder):
    whole = (folder / "in.png").read_bytes()
    contents = {
        "text.png": b"no picture",
        "empty.png": b"",
        "cut.png": whole[:900],
        "large.png": png_claiming(13_000, whole),
        "vast.png": png_claiming(90_000, whole),
        "cut.tif": imagecodecs.tiff_encode(COLOR)[:900],
        "cut.jpg": imagecodecs.jpeg_encode(COLOR)[:900],
        "deep.png": imagecodecs.png_encode(COLOR * np.uint16(257)),
        "black.png": imagecodecs.png_encode(0 * GREY),
        "small.png": imagecodecs.png_encode(np.eye(4, dtype=np.uint8)),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    for name in ("cmyk.jpg", "cmyk.tif"):
        Image.fromarray(COLOR).convert("CMYK").save(name)
    for name in ("stack.tif", "film.png"):
        Image.fromarray(GREY).save(name, save_all=True, append_images=[Image.fromarray(GREY // 2)])
    (folder / "link.png").symlink_to("in.png")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("denoise in.png in.png", "also an input"),
        ("denoise in.png link.png", "also an input"),
        ("denoise in.png b.png --plot in.png", "also an input"),
        ("inpaint in.png small.png --missing small.png", "also an input"),
        ("deblur in.png small.png --psf small.png", "also an input"),
        ("denoise absent.png b.png", "No such file"),
        ("denoise text.png b.png", "not a PNG, TIFF or JPEG"),
        ("denoise empty.png b.png", "not a PNG, TIFF or JPEG"),
        ("denoise cut.png b.png", "damaged or cut short"),
        ("denoise cut.tif b.png", "damaged or cut short"),
        ("denoise cut.jpg b.png", "damaged or cut short"),
        ("denoise large.png b.png", "past the limit"),
        ("denoise vast.png b.png", "past the limit"),
        ("denoise cmyk.jpg b.png", "4 channels"),
        ("denoise cmyk.tif b.png", "4 channels"),
        ("denoise stack.tif b.png", "several pictures"),
        ("denoise film.png b.png", "several pictures"),
        ("denoise deep.png b.jpg", "JPEG cannot hold 16-bit RGB. End b.jpg in .png or .tif"),
        ("denoise in.png b.gif", "The ending of b.gif"),
        ("denoise in.png b.png --plot c.gif", "The ending of c.gif"),
        ("denoise in.png b.png --sd c.tif", "--prior smooth"),
        ("deblur in.png b.png --psf gauss:2", "gaussian:SD"),
        ("deblur in.png b.png --psf gaussian:1,5", "gaussian:SD"),
        ("deblur in.png b.png --psf motion:5,nan", "angle is NaN"),
        ("deblur in.png b.png --psf gaussian:9", "larger than the picture"),
        ("deblur in.png b.png --psf black.png", "sums to zero"),
        ("inpaint in.png b.png --missing black.png", "marks no pixel"),
        ("inpaint in.png b.png --missing small.png", "missing has shape (4, 4)"),
    ],
)
@pytest.mark.usefixtures("bad_files")
def test_bad_input_is_named_and_nothing_is_written(run, folder, command, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    outcome = run(*command.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
