"""Overfitting by degree, and its two cures: more data, or a prior.

The setting is that of chapter 1 of Bishop's Pattern Recognition and Machine Learning.
Usage: python examples/overfitting.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import priorfit as pf
from priorfit.report.figures import COLORS, GREY, new_figure, save_figure, styled

NOISE_SD = 0.3
GRID = np.linspace(0, 1, 300)
rng = np.random.default_rng(7)


def truth(x):
    return np.sin(2 * np.pi * x)


def readings(size):
    x = np.linspace(0, 1, size)
    return x, truth(x) + rng.normal(0, NOISE_SD, size)


def show(ax, title, x, y, degree, model="least-squares"):
    curve = pf.fit_curve(x, y, basis=pf.Polynomial(degree), model=model)
    ax.plot(GRID, truth(GRID), "--", color=GREY, linewidth=1, label="truth")
    ax.plot(GRID, curve.predict(GRID), label="fit")
    if curve.has_bands:  # ten coefficients leave ten points nothing to say of the noise
        band = curve.predict_interval(GRID, noise=False)
        ax.fill_between(GRID, *band, alpha=0.2, linewidth=0, label="95% band")
    ax.plot(x, y, ".", color="0.2", markersize=7 if len(x) < 50 else 3)
    ax.set(title=title, ylim=(-2, 2), xticks=[0, 1], yticks=[-1, 0, 1])


def errors(degree, model, x, y):
    """On the points fitted, and on new readings."""
    curve = pf.fit_curve(x, y, basis=pf.Polynomial(degree), model=model)
    missed = np.mean((curve.predict(GRID) - truth(GRID)) ** 2)
    return np.sqrt([np.mean((curve.predict(x) - y) ** 2), missed + NOISE_SD**2])


def show_errors(ax):
    samples, degrees = [readings(10) for _ in range(30)], range(10)
    flat, shrunk = (
        np.mean([[errors(degree, model, *each) for degree in degrees] for each in samples], axis=0)
        for model in ("least-squares", "ridge")
    )
    ax.plot(degrees, flat[:, 1], color=COLORS[1], label="test")
    ax.plot(degrees, shrunk[:, 1], color=COLORS[2], label="test, with ridge")
    ax.plot(degrees, flat[:, 0], color=GREY, label="training")
    ax.set(title="Error by degree", ylim=(0, 0.85), xticks=[0, 3, 6, 9])
    ax.legend(fontsize="small", loc="lower left", handlelength=1, labelspacing=0.2)


with styled():
    figure, few = new_figure(8.4, 5.0), readings(10)
    top, bottom = figure.subplots(2, 3)
    show(top[0], "Degree 1: too stiff", *few, 1)
    show(top[1], "Degree 3: about right", *few, 3)
    show(top[2], "Degree 9: fits the noise", *few, 9)
    show_errors(bottom[0])
    show(bottom[1], "Degree 9, 100 points", *readings(100), 9)
    show(bottom[2], "Degree 9, ridge", *few, 9, model="ridge")
    top[0].legend(fontsize="small", loc="lower left")
save_figure(figure, Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "overfitting.png")
