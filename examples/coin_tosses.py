"""Three people watch the same coin, and their different priors give way to the data.

Run it as ``python examples/coin_tosses.py [FOLDER]``.
"""

import sys
from pathlib import Path

import numpy as np

import priorfit as pf
from priorfit.report.figures import GREY, new_figure, save_figure, styled

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
priors = {
    "no opinion": pf.Beta(1, 1),
    "probably fair": pf.Beta(20, 20),
    "a trick coin": pf.Mixture([pf.Beta(20, 5), pf.Beta(5, 20)], [0.5, 0.5]),
}
true_chance = 0.7
tosses = np.random.default_rng(3).random(500) < true_chance

with styled():
    figure = new_figure(9.0, 2.9)
    for ax, trials in zip(figure.subplots(1, 3), (0, 10, 500), strict=True):
        heads = tosses[:trials].sum()
        for name, prior in priors.items():
            prior.update(successes=heads, trials=trials).plot(ax, label=name)
        ax.axvline(true_chance, color=GREY, linestyle=":")
        title = f"{heads} heads in {trials} tosses" if trials else "The priors"
        ax.set(title=title, xlim=(0, 1), xlabel="chance of heads", ylabel="", yticks=[])
        ax.get_legend().set_visible(trials == 500)
    save_figure(figure, folder / "coin_tosses.png")

# The evidence says whose prior predicted the tosses best.
data = {"successes": tosses.sum(), "trials": tosses.size}
for name, prior in priors.items():
    low, high = prior.update(**data).interval()
    factor = pf.bayes_factor(prior, priors["no opinion"], **data)
    print(f"{name:>13}: {low:.3f} to {high:.3f}, with {factor:.2f} times the flat prior's evidence")
