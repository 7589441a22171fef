"""Calibrate a sensor from simulated standards, and turn a new reading back into a dose.

Usage: python examples/calibration.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import priorfit as pf
from priorfit.report.figures import COLORS, new_figure, save_figure, styled

rng = np.random.default_rng(0)
dose = np.repeat([0, 5, 10, 15, 20, 30, 40, 50, 60, 80, 100], 2)
signal = 2 * dose / (dose + 40) + rng.normal(0, 0.03, dose.size)

curve = pf.fit_curve(dose, signal)
found = curve.invert(0.9)
print(found)

with styled():
    figure = new_figure()
    ax = curve.plot(figure.subplots(), over=(-4, 115))
ax.plot(found.interval, [0.9, 0.9], "|-", color=COLORS[1], linewidth=2, zorder=4)
ax.text(found.interval[1], 0.84, "the dose for a reading of 0.9", color=COLORS[1], va="top")
ax.set(xlabel="dose", ylabel="signal")
save_figure(figure, Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "calibration.png")
