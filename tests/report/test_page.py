import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import priorfit as pf
from priorfit.report.figures import new_figure
from priorfit.report.paths import find_path

MARKUP, MATHEMATICS = "<script>alert(1)</script>", r"$\oops$ 価格"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    area, age, town = 100 * rng.normal(size=80), rng.normal(size=80), rng.integers(3, size=80)
    return {
        "price": 0.05 * area - age + town + rng.normal(size=80),
        "area": area,
        MATHEMATICS: age,
        "town": np.array([MARKUP, "b\x1b[2J", "c"])[town],
    }


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", {}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            source, description = (dict(attributes)[name] for name in ("src", "alt"))
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.pictures[description] = "".join(ElementTree.fromstring(svg).itertext())

    def handle_data(self, data):
        self.text += data


def axes(fit, kind, **options):
    return fit.plot(kind, new_figure().subplots(), **options)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("ridge", ["Prior and posterior: area", "Coefficient path", "Evidence for each alpha"]),
        ("lasso", ["Coefficient path", "Cross-validation"]),
        ("least-squares", ["Prior and posterior: area"]),
        ("horseshoe", ["Prior and posterior: area"]),
    ],
)
def test_the_page_is_self_contained_and_keeps_text_as_text(table, tmp_path, model, expected):
    pf.fit("price", table, model=model).report(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert {"Observed and predicted", "Residuals", *expected} <= set(page.pictures)
    assert not page.tags & {"script", "link", "iframe"}
    assert MARKUP in page.text
    assert "\x1b" not in page.text
    assert MATHEMATICS in next(iter(page.pictures.values()))
    assert not any("mathdefault" in text for text in page.pictures.values())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("price ~ 1", {}),
        ("price ~ spline(area)", {"alpha": "loo"}),
        ("price ~ area + I(2 * area)", {"model": "least-squares"}),
        ("price ~ area", {"model": "lasso", "alpha": 1e9}),
    ],
)
def test_unusual_and_loaded_fits_have_a_page(table, tmp_path, formula, options):
    pf.fit(formula, table, **options).save(tmp_path / "model")
    loaded = pf.load(tmp_path / "model")
    loaded.report(tmp_path / "page.html")
    assert re.search(r"rows\s*80", Page(tmp_path / "page.html").text)
    with pytest.raises(pf.InputError, match="holds no rows"):
        axes(loaded, "residuals")
    with pytest.raises(pf.InputError, match="goes with the 'coefficients' plot"):
        axes(loaded, "path", level=0.9)


def test_effects_are_for_one_standard_deviation(table):
    fit = pf.fit("price ~ area", table)
    ax = axes(fit, "coefficients")
    assert_allclose(ax.lines[1].get_xdata(), fit.coef["area"] * table["area"].std())
    bounds = np.multiply(fit.posterior.marginal("area").interval(), table["area"].std())
    assert_allclose(ax.collections[0].get_segments()[0][:, 0], bounds)


def test_the_prior_drawn_is_the_one_that_alpha_stands_for(table):
    fit = pf.fit("price ~ area + town", table)
    x, density = axes(fit, "prior", term="area").lines[1].get_data()
    sd = pf.ridge_prior_sd(noise_sd=fit.noise_sd, alpha=fit.alpha) / table["area"].std()
    assert_allclose(density, stats.norm(0, sd).pdf(x))
    believer = pf.fit("price ~ area", table, priors={"area": pf.Normal(0.03, 0.01)})
    x, density = axes(believer, "prior").lines[1].get_data()
    assert_allclose(density, stats.norm(0.03, 0.01).pdf(x))


@pytest.mark.parametrize(
    ("formula", "term"), [("price ~ poly(area, 2)", "area^2"), ("price ~ area * town", "town[c]")]
)
def test_plots_show_the_coefficients_of_the_table(table, formula, term):
    fit = pf.fit(formula, table | {"area": table["area"] + 500})
    x, density = axes(fit, "prior", term=term).lines[0].get_data()
    assert_allclose(density, fit.posterior.marginal(term).pdf(x))
    path = find_path(fit)
    column = list(path.columns).index(list(fit.coef).index(term) - 1)
    at_alpha = np.interp(np.log(fit.alpha), np.log(path.alphas[::-1]), path.coef[::-1, column])
    assert_allclose(at_alpha, fit.coef[term], rtol=0.01)
