"""The shapes of Beta and Dirichlet densities. Each parameter acts as a count already seen.

Run it as ``python examples/beta_and_dirichlet.py [FOLDER]``.
"""

import sys
from pathlib import Path

import numpy as np

import priorfit as pf
from priorfit.report.figures import new_figure, save_figure, styled

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
# Below 1 the mass flees to the edges, at 1 it is even, and above 1 it gathers round the mean.
betas = [pf.Beta(0.5, 0.5), pf.Beta(1, 1), pf.Beta(5, 5), pf.Beta(2, 8)]
dirichlets = [pf.Dirichlet(alpha) for alpha in ([0.5] * 3, [1] * 3, [5] * 3, [2, 8, 4])]

# Three probabilities that add up to 1 are a point in a triangle, whose corners are certainties.
corners = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
steps = np.array([(i, j, 90 - i - j) for i in range(91) for j in range(91 - i)])
shares = (steps + 0.1) / 90.3

with styled():
    figure = new_figure(9.0, 4.4)
    top, bottom = figure.subplots(2, 4)
    for ax, beta in zip(top, betas, strict=True):
        beta.plot(ax)
        ax.set(title=f"Beta({beta.a:g}, {beta.b:g})", xlim=(0, 1), ylim=(0, 3.8), ylabel="")
    for ax, dirichlet in zip(bottom, dirichlets, strict=True):
        heights = np.sqrt(dirichlet.pdf(shares))  # the root keeps the faint parts visible
        levels = np.linspace(0, 4, 17)
        ax.tricontourf(*(shares @ corners).T, heights, levels, cmap="Blues", extend="max")
        ax.fill(*corners.T, fill=False, linewidth=0.8)
        for name, corner in zip("123", corners, strict=True):
            ax.text(*(1.14 * corner - 0.14 * corners.mean(axis=0)), name, ha="center", va="center")
        listed = ", ".join(f"{count:g}" for count in dirichlet.alpha)
        ax.set(title=f"Dirichlet({listed})", aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 1.02))
        ax.set_axis_off()
    save_figure(figure, folder / "beta_and_dirichlet.png")
