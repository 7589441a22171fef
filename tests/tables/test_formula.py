import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import priorfit as pf
from priorfit.tables.arithmetic import evaluate, inverse
from priorfit.tables.expressions import Expression, parse
from priorfit.tables.files.layout import tidy
from priorfit.tables.formula import Formula, label

NAMES = ["y", "a", "b", "c", "Lot.Area", "1st floor", "class", "CO(GT)"]
TABLE = dict(zip(NAMES, np.random.default_rng(0).uniform(1, 2, (len(NAMES), 12)), strict=True))


def terms_of(text):
    formula = Formula.read(text, NAMES)
    dot = [name for name in "abc" if name not in formula.spanned_columns]
    terms, has_intercept = formula.expand(dot, dict.fromkeys(NAMES, False))
    return " ".join(["1"] * has_intercept + [label(term) for term in terms])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y", "1 a b c"),
        ("y~.-b", "1 a c"),
        ("a ~ .", "1 b c"),
        ("y ~ 1", "1"),
        ("y ~ a - 1", "a"),
        ("y ~ -1 + a", "a"),
        ("y ~ 0 + a", "a"),
        ("y ~ a:b + c + b:a", "1 c a:b"),
        ("y ~ a * b:c", "1 a b:c a:b:c"),
        ("y ~ a * b * c - a:b:c", "1 a b c a:b a:c b:c"),
        ("y ~ (a + b + c)^2", "1 a b c a:b a:c b:c"),
        ("y ~ .**2 - (a + b):c", "1 a b c a:b"),
        ("y ~ a:(b + c)", "1 a:b a:c"),
        ("y ~ . + C(a) + log(b)", "1 b c C(a) log(b)"),
        ("y ~ log(a) + np.log( a )", "1 log(a)"),
        ("y ~ Lot.Area + class + `1st floor` + 'CO(GT)'", "1 Lot.Area class 1st floor CO(GT)"),
        ('y ~ Q("1st floor")', "1 1st floor"),
        ("CO(GT) ~ a", "1 a"),
        ("1st floor", "1 a b c"),
    ],
)
def test_terms_are_those_of_r(text, expected):
    assert terms_of(text) == expected


@pytest.mark.parametrize(
    "text",
    ["-a**2", "a - b - c", "a / b / c * 2", "2**-a", "a**b**2", "(a - b) * -c", "1e-1 + .5*a"],
)
def test_arithmetic_binds_as_python_does(text):
    assert_allclose(evaluate(parse(text), TABLE), eval(text, {}, TABLE), rtol=1e-15)


def test_integers_do_not_overflow():
    x = np.array([1, 2, 4, 7]) * 10**9
    fit = pf.fit("y ~ 0 + I(x**3)", {"x": x, "y": (x / 1e9) ** 3}, model="least-squares")
    assert_allclose(fit.coef["I(x**3)"], 1e-27)


@pytest.mark.parametrize("text", ["log(y)", "sqrt(y + 1)", "-log10(3 * y)", "I(5 - y / 2)"])
def test_a_response_can_be_undone(text):
    assert_allclose(inverse(parse(text))(evaluate(parse(text), TABLE)), TABLE["y"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ a**2", r"Write I\(a\*\*2\)"),
        ("y ~ b + a^2", r"Write I\(a\^2\)"),
        ("y ~ a*a", r"Write I\(a\*a\)"),
        ("y ~ a/b", r"I\(a/b\) for a ratio"),
        ("y ~ a > 1", r"write I\(a > 1\)"),
        ("y ~ Lot.Aera", "Did you mean 'Lot.Area'"),
        ("y ~ . - Lot.Aera", "Did you mean 'Lot.Area'"),
        ("y ~ lgo(a)", "Did you mean 'log'"),
        ("y ~ 1st floor", "backticks or quotes"),
        ("y ~ 'a", "never closes"),
        ("y ~ a +", "ends too soon"),
        ("y ~ a ~ b", "no meaning|one '~'"),
        ("y ~ a + y", "both the response and a predictor"),
        ("y ~ 0", "neither a term nor an intercept"),
        ("y ~ poly(a)", r"Write poly\(x, 3\)"),
        ("y ~ poly(a, 2.5)", "whole number"),
        ("y ~ log(C(a))", "only stand among the predictors"),
        ("y ~ open(a)", "not one of a formula's functions"),
        ("y ~ I(a.__class__)", "no column"),
        pytest.param("y ~ " + "(" * 5000 + "a" + ")" * 5000, "nests more", id="brackets"),
        pytest.param("y ~ I(a" + "*a" * 5000 + ")", "nests more", id="product"),
        pytest.param("y ~ a" + "+a" * 10**5, "characters, over the limit", id="length"),
        ("y ~ .**7", "from 1 to 6 factors"),
        ("y ~ spline(a, 500):spline(b, 500)", r"spline\(b, 500\) has 249,001"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(text, TABLE)


def test_an_expansion_past_the_limit_is_refused():
    with pytest.raises(pf.InputError, match="multiplies out to 90,000 terms"):
        pf.fit("y ~ .:.**1 + .**2", {f"x{at}": [1.0] for at in range(300)} | {"y": [1.0]})


@given(st.text())
def test_any_name_can_be_quoted(name):
    assert parse(Expression.column(name).text).value == tidy(name)


PIECES = [
    *"ab.~+-*/:^(),=<`'012 ",
    "**",
    "log(",
    "C(",
    "I(",
    "poly(",
    "spline(",
    "fourier(",
    "1e999",
]
ATOMS = st.sampled_from(["a", "b", ".", "0", "1", "2", "1e999", "C(c)", "poly(a, 2)"])
SHAPES = [
    "{}+{}",
    "{}-{}",
    "({}):({})",
    "({})*({})",
    "({})**{}",
    "I({}/{})",
    "log({}-{})",
    "C({}>{})",
]
TREES = st.recursive(ATOMS, lambda tree: st.builds(str.format, st.sampled_from(SHAPES), tree, tree))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | TREES)
def test_any_formula_gives_a_fit_or_a_clear_error(text):
    with contextlib.suppress(pf.InputError):
        fit = pf.fit("y ~ " + text, TABLE)
        assert np.isfinite(fit.predict(TABLE)["prediction"].to_numpy()).all()
        assert len(fit.summary().terms) == len(fit.coef)
