"""Ridge and the lasso as two priors, and what each does to the coefficients as it narrows.

The diabetes table is that of Efron and others (2004), which scikit-learn bundles.
Usage: python examples/ridge_and_lasso_paths.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes

import priorfit as pf
from priorfit.report.figures import COLORS, GREY, log_x_axis, new_figure, save_figure, styled

diabetes = load_diabetes(scaled=False)
X, y = diabetes.data, diabetes.target
NAMED = dict(zip(["s5", "bmi", "bp", "sex", "s1", "s2"], COLORS, strict=True))


def show_prior(ax, title, log_density):
    weights = np.linspace(-4, 4, 401)
    ax.fill_between(weights, np.exp(log_density(weights)), color=GREY, alpha=0.35, linewidth=0)
    ax.set(title=title, ylim=(0, 0.75), yticks=[], xticks=[0])
    ax.spines["left"].set_visible(False)


def show_path(ax, alphas, coef, chosen, rule):
    for name, effects in zip(diabetes.feature_names, (coef * X.std(axis=0)).T, strict=True):
        ax.plot(alphas, effects, color=NAMED.get(name, "0.75"), label=name if name in NAMED else "")
    ax.axvline(chosen, color=GREY, linestyle=":")
    ax.annotate(f" chosen by {rule}", (chosen, 37), color=GREY, fontsize="small")
    log_x_axis(ax, "alpha: a narrower prior →")
    ax.set_xlim(alphas.min(), alphas.max())
    ax.minorticks_off()
    ax.set_ylim(-40, 42)


ridge = pf.ridge_path(X, y, np.geomspace(0.1, 5e4, 100))
lasso = pf.lasso_path(X, y, np.geomspace(100, 0.01, 200))
with styled():
    figure = new_figure(8.4, 5.0)
    priors, paths = figure.subplots(2, 2, sharey="row", height_ratios=(1, 3.5))
    # Both priors have a standard deviation of 1.
    show_prior(priors[0], "Gaussian prior: ridge shrinks all", pf.Normal(0, 1).logpdf)
    show_prior(
        priors[1],
        "Laplace prior: the lasso drops some",
        lambda w: -np.sqrt(2) * np.abs(w) - np.log(2) / 2,
    )
    show_path(paths[0], ridge.alphas, ridge.coef, pf.Ridge().fit(X, y).alpha_, "the evidence")
    show_path(
        paths[1],
        lasso.alphas,
        lasso.coef.toarray(),
        pf.Lasso(alpha="cv-1se").fit(X, y).alpha_,
        "cv-1se",
    )
    paths[0].set_ylabel("effect of one standard deviation")
    paths[0].legend(ncols=2, fontsize="small", loc="lower right")
save_figure(figure, Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "ridge-and-lasso-paths.png")
