"""Images

Quality is the mean PSNR over central 256 x 256 crops of pictures that come with scikit-image.
priorfit sees only the damaged picture, with its default settings. scikit-image gets the true
noise level, and for each picture the method and the weight that come closest to the truth:
non-local means, total variation or wavelets for noise; Wiener, on the picture padded three ways,
or Richardson-Lucy for blur; biharmonic for gaps. Blur is applied
before cropping, with noise of 2/255. Drawings are not deblurred: tuning the peer on them takes
too long.

| set | pictures |
| --- | --- |
| standard | camera, astronaut, coins, moon, chelsea, brick, in grey; not used in tuning |
| texture and text | grass, gravel, page, text |
| drawings | rendered print, and random black and white blobs; not used in tuning |
| colour | coffee, rocket, immunohistochemistry |

The priors' constants were tuned on smaller crops of other pictures, among them gravel, page and
the colour set, and on other drawings. The rows for photons and JPEG use the standard set, which
served to check those noise models, and compare with the damaged picture. Times are means over the
standard set unless a row names its pictures, through the public functions. The survey times parts
of the retina picture beside the peer's usual call, which is not tuned and measures no noise,
and the commands as whole processes beside a script.
"""

import hashlib
import io
import json
import subprocess
import sys
import textwrap
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import skimage
from PIL import Image, ImageDraw, ImageFont
from scipy.signal import fftconvolve
from skimage import color, data, restoration, transform

import priorfit as pf
from benchmarks.harness import BUILD, Row, across_sizes, best_times, faster, seconds

SETS = {
    "standard": ("camera", "astronaut", "coins", "moon", "chelsea", "brick"),
    "texture and text": ("grass", "gravel", "page", "text"),
    "drawings": ("print", "blobs"),
    "colour": ("coffee", "rocket", "immunohistochemistry"),
}
BLURS = {
    "Gaussian, sd 2": (pf.gaussian_psf(2), 0.7),
    "motion, 14 at 30°": (pf.motion_psf(14, 30), 3.0),
}


def printed_page():
    page = Image.new("L", (160, 160), 255)
    lines = textwrap.fill(__doc__.partition("\n")[2][:400], 28)
    ImageDraw.Draw(page).multiline_text((2, 2), lines, 0, ImageFont.load_default(14))
    return np.asarray(page)


def scene(name):
    drawn = {"print": printed_page, "blobs": partial(data.binary_blobs, 160, rng=1)}
    picture = skimage.img_as_float((drawn.get(name) or getattr(data, name))())
    return color.rgb2gray(picture) if picture.ndim == 3 and name not in SETS["colour"] else picture


def crop(picture, side=256):
    top, left = (max(0, length - side) // 2 for length in picture.shape[:2])
    return np.ascontiguousarray(picture[top : top + side, left : left + side])


def noisy(picture, sd):
    return picture + np.random.default_rng(0).normal(0, sd, picture.shape)


def blurred(picture, psf):
    layers = np.atleast_3d(picture)
    radius = max(psf.shape) // 2
    padded = np.pad(layers, ((radius, radius), (radius, radius), (0, 0)), "symmetric")
    spread = fftconvolve(padded, psf[..., None], "same", axes=(0, 1))
    return spread[radius:-radius, radius:-radius].reshape(picture.shape)


def scattered(picture, share):
    return np.random.default_rng(1).random(picture.shape[:2]) < share


def psnr(estimate, truth):
    return float(-10 * np.log10(np.mean((np.clip(estimate, 0, 1) - truth) ** 2)))


def channels(picture):
    return {"channel_axis": -1 if picture.ndim == 3 else None}


def climb(restore, start, truth, ratio=1.2):
    """The best PSNR of ``restore(weight)``, stepping the weight from ``start`` while it helps."""
    best = psnr(restore(start), truth)
    for step in (ratio, 1 / ratio):
        weight, first = start * step, best
        while (score := psnr(restore(weight), truth)) > best + 1e-3:
            best, weight = score, weight * step
        if best > first:
            break
    return best


def non_local_means(picture, sd, size, distance, h):
    return restoration.denoise_nl_means(picture, size, distance, h, sigma=sd, **channels(picture))


def best_denoised(truth, picture, sd):
    options = channels(picture)
    wavelet = partial(restoration.denoise_wavelet, picture, convert2ycbcr=picture.ndim == 3)
    methods = [
        partial(restoration.denoise_tv_chambolle, picture, **options),
        lambda sigma: wavelet(sigma, "sym4", **options),
        *(partial(non_local_means, picture, sd, *shape) for shape in ((3, 6), (5, 6), (7, 11))),
    ]
    return max(climb(method, 0.65 * sd, truth) for method in methods)


def best_deblurred(truth, picture, psf):
    def padded(method, mode, weight):
        def restore(plane):
            return method(np.pad(plane, 32, mode), weight)[32:-32, 32:-32]

        return np.dstack([*map(restore, np.atleast_3d(picture).transpose(2, 0, 1))]).reshape(
            truth.shape
        )

    def wiener(plane, balance):
        return restoration.wiener(plane, psf, balance)

    def lucy(plane, steps):
        return restoration.richardson_lucy(plane.clip(0), psf, round(steps))

    searches = [(wiener, mode, 0.005, 1.3) for mode in ("symmetric", "edge", "linear_ramp")]
    return max(
        climb(partial(padded, method, mode), start, truth, ratio)
        for method, mode, start, ratio in [*searches, (lucy, "edge", 20, 2)]
    )


def best_inpainted(truth, picture, missing):
    return psnr(restoration.inpaint_biharmonic(picture, missing, **channels(picture)), truth)


def cached(peer, *inputs):
    """The peer's PSNR, which is slow to find and depends only on its version and the inputs."""
    digest = hashlib.sha256(skimage.__version__.encode())
    for value in inputs:
        digest.update(np.ascontiguousarray(value).tobytes())
    path = BUILD / "cache" / f"{peer.__name__}-{digest.hexdigest()[:20]}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(peer(*inputs)))
    return json.loads(path.read_text())


def compare(job, case, target, sets=SETS):
    """A row for each set. ``case(scene)`` gives the truth, our function and the peer's PSNR."""
    for title, names in sets.items():
        cases = [case(scene(name)) for name in names]
        patch, tv, smooth = (
            np.mean([psnr(restore(prior=prior).image, truth) for truth, restore, _ in cases])
            for prior in ("patch", "tv", "smooth")
        )
        peer = np.mean([score for *_, score in cases])
        goal = (f"≥ +{target:g} dB", bool(patch - peer >= target)) if title == "standard" else ()
        ours = f"{patch:.2f} dB (tv {tv:.2f}, smooth {smooth:.2f})"
        yield Row(
            f"{job}: {title}", ours, f"scikit-image {peer:.2f} dB", f"{patch - peer:+.2f} dB", *goal
        )


def denoising():
    def case(whole, sd):
        truth = crop(whole)
        picture = noisy(truth, sd)
        return truth, partial(pf.denoise, picture), cached(best_denoised, truth, picture, sd)

    for level, target in ((15, 0.5), (25, 0.7), (50, 1.0)):
        yield from compare(f"Denoise, {level}/255", partial(case, sd=level / 255), target)


def deblurring():
    def case(whole, psf):
        truth, picture = crop(whole), noisy(crop(blurred(whole, psf)), 2 / 255)
        return truth, partial(pf.deblur, picture, psf), cached(best_deblurred, truth, picture, psf)

    sets = {title: names for title, names in SETS.items() if title != "drawings"}
    for name, (psf, target) in BLURS.items():
        yield from compare(f"Deblur, {name}", partial(case, psf=psf), target, sets)


def inpainting():
    def case(whole, share):
        truth = crop(whole)
        picture, missing = truth.copy(), scattered(truth, share)
        picture[missing] = 0
        return (
            truth,
            partial(pf.inpaint, picture, missing),
            cached(best_inpainted, truth, picture, missing),
        )

    for share, target in ((0.5, 1.0), (0.8, 0.5)):
        yield from compare(f"Inpaint, {share:.0%} missing", partial(case, share=share), target)


def real_noise():
    def photons(picture, peak):
        return np.random.default_rng(0).poisson(peak * picture.clip(0)) / peak

    def jpeg(picture, quality):
        file = io.BytesIO()
        Image.fromarray(skimage.img_as_ubyte(picture.clip(0, 1))).save(
            file, "JPEG", quality=quality
        )
        return np.asarray(Image.open(file)) / 255

    psf = pf.gaussian_psf(1.5)
    blur, deblur = partial(blurred, psf=psf), partial(pf.deblur, psf=psf)
    jobs = {
        "Denoise, 20 photons at white": (lambda u: photons(u, 20), pf.denoise),
        "Denoise, 12/255 saved as JPEG 60": (lambda u: jpeg(noisy(u, 12 / 255), 60), pf.denoise),
        "Deblur, Gaussian, 1000 photons at white": (lambda u: photons(blur(u), 1000), deblur),
        "Deblur, Gaussian, saved as JPEG 85": (lambda u: jpeg(blur(u), 85), deblur),
    }
    for job, (damage, restore) in jobs.items():
        cases = [(crop(whole), crop(damage(whole))) for whole in map(scene, SETS["standard"])]
        before = np.mean([psnr(picture, truth) for truth, picture in cases])
        after = np.mean([psnr(restore(picture).image, truth) for truth, picture in cases])
        yield Row(
            job, f"{after:.2f} dB", f"left alone {before:.2f} dB", f"{after - before:+.2f} dB"
        )


def mean_race(job, ours, peer_name, peers, target=None):
    """Each side's mean time over its calls, one for each picture."""
    ours[0]()
    sides = (lambda calls=calls: [call() for call in calls] for calls in (ours, peers))
    own, other = (total / len(ours) for total in best_times(*sides, budget=0.6))
    return faster(job, own, peer_name, other, target)


def tv_objective(estimate, picture, weight):
    down = np.diff(estimate, axis=0, append=estimate[-1:])
    across = np.diff(estimate, axis=1, append=estimate[:, -1:])
    return np.sum((estimate - picture) ** 2) / 2 + weight * np.hypot(down, across).sum()


def tv_race(title, pictures, weight):
    """At the loosest of our tolerances that reaches the peer's objective on each picture."""

    def matched(picture, peer):
        reached = tv_objective(peer(), picture, weight)
        tols = 0.1 / 1.5 ** np.arange(30)
        calls = (partial(pf.denoise, picture, prior="tv", strength=weight, tol=tol) for tol in tols)
        return next(
            call for call in calls if tv_objective(call().image, picture, weight) <= reached
        )

    peers = [partial(restoration.denoise_tv_chambolle, picture, weight) for picture in pictures]
    job = f"TV to the same objective, weight {weight:g}, {title}"
    return mean_race(job, list(map(matched, pictures, peers)), "denoise_tv_chambolle", peers, 8)


def judged_race(job, ours, peer_name, peer, cases, target=None, allowed_loss=0.0):
    """A race over (truth, *arguments) that we win only at a mean PSNR no lower than allowed."""
    calls = [[partial(function, *case[1:]) for case in cases] for function in (ours, peer)]
    row = mean_race(job, calls[0], peer_name, calls[1], target)
    gain = np.mean(
        [psnr(ours(*case).image, truth) - psnr(peer(*case), truth) for truth, *case in cases]
    )
    met = row.met and bool(gain >= -allowed_loss)
    return replace(row, result=f"{row.result}, {gain:+.2f} dB", met=met)


def standard():
    return [crop(scene(name)) for name in SETS["standard"]]


def denoising_speed():
    sd = 25 / 255
    sizes = {
        "256²": standard(),
        "512² camera and brick": [scene("camera"), scene("brick")],
        "1024² retina": [crop(scene("retina"), 1024)],
    }
    for title, truths in sizes.items():
        cases = [(truth, noisy(truth, sd)) for truth in truths]
        for weight in (0.05, 0.1, 0.2):
            yield tv_race(title, [picture for _, picture in cases], weight)
        peer = partial(non_local_means, sd=sd, size=5, distance=6, h=0.7 * sd)
        for name, quick, target in (("Quick", True, 4), ("Default", False, None)):
            job, ours = f"{name} denoise, {title}", partial(pf.denoise, quick=quick)
            yield judged_race(job, ours, "denoise_nl_means (5, 6)", peer, cases, target)


def other_speed():
    truths = standard()
    masks = {
        "50% missing": scattered(truths[0], 0.5),
        "80% missing": scattered(truths[0], 0.8),
        "10% in 16² holes": np.kron(scattered(truths[0][:16, :16], 0.1), np.ones((16, 16), bool)),
        "one 64² hole": np.pad(np.ones((64, 64), bool), 96),
    }
    peer = "inpaint_biharmonic", restoration.inpaint_biharmonic
    for name, missing in masks.items():
        cases, ours = (
            [(truth, truth, missing) for truth in truths],
            partial(pf.inpaint, prior="smooth"),
        )
        yield judged_race(f"Smooth inpaint, {name}", ours, *peer, cases, 8, 0.1)
    cases = [(truth, truth, masks["50% missing"]) for truth in truths]
    yield judged_race("Default inpaint, 50% missing", pf.inpaint, *peer, cases)
    psf = pf.motion_psf(14, 30)
    scenes = map(scene, SETS["standard"])
    cases = [(crop(whole), noisy(crop(blurred(whole, psf)), 2 / 255), psf) for whole in scenes]
    for name, prior in (("Smooth", "smooth"), ("Default", "patch")):
        ours = partial(pf.deblur, prior=prior)
        yield judged_race(
            f"{name} deblur, motion", ours, "unsupervised_wiener", blind_wiener, cases
        )


def blind_wiener(picture, psf):
    padded = np.pad(picture, 32, "edge")
    return restoration.unsupervised_wiener(padded, psf, rng=0)[0][32:-32, 32:-32]


def survey_jobs(colors):
    truth, psf, sd = color.rgb2gray(colors), pf.motion_psf(9, 70), 0.06
    grainy, tinted, smeared = noisy(truth, sd), noisy(colors, sd), noisy(blurred(truth, psf), 0.01)
    specks, scratches = scattered(truth, 0.25), np.indices(truth.shape).sum(axis=0) % 150 < 5
    means = partial(non_local_means, sd=sd, size=5, distance=6, h=0.7 * sd)
    wiener, biharmonic = partial(blind_wiener, psf=psf), restoration.inpaint_biharmonic
    jobs = {}

    def add(job, ours, peer_name, peer, *arguments):
        jobs[job] = partial(ours, *arguments), peer_name, partial(peer, *arguments)

    add("Denoise", pf.denoise, "denoise_nl_means", means, grainy)
    add("Denoise, colour", pf.denoise, "denoise_nl_means", means, tinted)
    for prior, peer in ("tv", "denoise_tv_chambolle"), ("smooth", "denoise_wavelet"):
        ours = partial(pf.denoise, prior=prior)
        add(f"Denoise, {prior}", ours, peer, getattr(restoration, peer), grainy)
    for prior in ("patch", "tv", "smooth"):
        deblur, inpaint = partial(pf.deblur, psf=psf, prior=prior), partial(pf.inpaint, prior=prior)
        add(f"Deblur, {prior}", deblur, "unsupervised_wiener", wiener, smeared)
        for name, missing in {"a quarter": specks, "scratches": scratches}.items():
            add(
                f"Inpaint {name}, {prior}",
                inpaint,
                "inpaint_biharmonic",
                biharmonic,
                truth,
                missing,
            )
    return jobs


def survey():
    retina, shapes = data.retina()[300:, 200:] / 255, ((24, 32), (210, 280), (660, 890))
    sizes = {
        f"{rows} x {columns}": survey_jobs(retina[:rows, :columns]) for rows, columns in shapes
    }
    for ours, _, _ in sizes["210 x 280"].values():
        ours()  # compiles the kernels
    yield from across_sizes(sizes, budget=0.05)


SCRIPT = """
import numpy as np
from PIL import Image
from skimage import restoration as r
u, mask, psf = np.asarray(Image.open("in.png")) / 255, Image.open("mask.png"), np.ones((1, 9)) / 9
Image.fromarray((255 * {}).clip(0, 255).round().astype(np.uint8)).save("out.png")
"""


def commands():
    folder, picture = BUILD / "cache", crop(scene("retina"), 720)
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(skimage.img_as_ubyte(noisy(picture, 0.02).clip(0, 1))).save(folder / "in.png")
    Image.fromarray(scattered(picture, 0.25)).save(folder / "mask.png")
    jobs = {
        "denoise": ([], "r.denoise_nl_means(u, 5, 6, 0.014, sigma=0.02)"),
        "deblur": (["--psf", "motion:8,0"], "r.unsupervised_wiener(u, psf)[0]"),
        "inpaint": (
            ["--missing", "mask.png"],
            "r.inpaint_biharmonic(u, np.asarray(mask.convert('L')) > 0)",
        ),
    }
    command = Path(sys.executable).with_name("priorfit")
    run = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
    for name, (options, call) in jobs.items():
        ours = partial(run, [command, name, "in.png", "out.png", *options])
        peer = partial(run, [sys.executable, "-c", SCRIPT.format(call)])
        yield mean_race(f"`priorfit {name}`, 720²", [ours], "a scikit-image script", [peer])


MEASURE = """
import resource, sys, time
from priorfit.cli import main
start = time.perf_counter()
try:
    main(sys.argv[1:])
except SystemExit as stopped:
    assert not stopped.code
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def photograph():
    """The command on a 6000 x 4000 colour JPEG, in a process of its own."""
    path = BUILD / "cache" / "photograph.jpg"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        part = np.tile(transform.resize(scene("coffee"), (1000, 1500)), (1, 4, 1))
        rows = [skimage.img_as_ubyte(noisy(part, 0.05).clip(0, 1))] * 4
        Image.fromarray(np.vstack(rows)).save(path, quality=100, subsampling=0)
    command = [sys.executable, "-c", MEASURE, "denoise", path, path.with_stem("out")]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    taken, peak = map(float, printed.split()[-2:])
    job = "`priorfit denoise`, 24 megapixels of colour"
    yield Row(job, seconds(taken), "", f"{peak / 1e9:.2f} GB at most", "< 2 GB", peak < 2e9)


PARTS = [
    denoising,
    deblurring,
    inpainting,
    real_noise,
    denoising_speed,
    other_speed,
    survey,
    commands,
    photograph,
]
