"""A synthetic table with every kind of column, and what tests of fits share."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

EXACT_MODELS = ["least-squares", "ridge", "lasso"]
MODELS = [*EXACT_MODELS, "bayesian-lasso", "horseshoe"]


def houses(rows=400, seed=0, *, gaps=False):
    rng = np.random.default_rng(seed)
    area, year = rng.uniform(40, 200, rows), rng.integers(1950, 2020, rows)
    district, garden = rng.integers(0, 4, rows), rng.integers(0, 2, rows)
    price = 50 + (1 + 0.2 * district) * area + 0.4 * (year - 1950) + 15 * garden
    table = pl.DataFrame(
        {
            "price": price + rng.normal(0, 10, rows),
            "area": area,
            "year": year,
            "rooms": rng.integers(1, 5, rows),
            "district": np.array(["north", "east", "south", "west"])[district],
            "garden": np.array(["no", "yes"])[garden],
        }
    )
    for name in ("area", "district") if gaps else ():
        table = table.with_columns(table[name].scatter(rng.choice(rows, rows // 10, False), None))
    return table


def indicators(table, name):
    levels = table[name].unique().sort()
    return np.column_stack([(table[name] == level).to_numpy() for level in levels]).astype(float)


def figures(fit, table, **options):
    return fit.predict(table, **options).select("prediction", "low", "high").to_numpy()


def assert_same_fit(got, expected, table, rtol=1e-9):
    assert list(got.coef) == list(expected.coef)
    assert (got.rows, got.rows_left_out) == (expected.rows, expected.rows_left_out)
    assert_allclose(list(got.coef.values()), list(expected.coef.values()), rtol=rtol, atol=1e-11)
    assert_allclose(figures(got, table), figures(expected, table), rtol=rtol)
