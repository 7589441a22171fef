"""A table that is hard to fit in parts, and the ways of cutting it."""

from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

CUTS = (0, 0, 1, 700, 700, 1913, 2990, 3001)


def drifting_table():
    """Sorted and drifting, with gaps, an empty column, labels, and a level only at the end."""
    rng, rows = np.random.default_rng(0), np.arange(CUTS[-1])
    x = rng.normal(rows / 500, 1 + rows / 1000)
    group = np.searchsorted([900, 2000, 2995], rows)
    y = 0.002 * rows + np.sin(x) + x + group**2 + rng.normal(size=len(rows))
    return pd.DataFrame(
        {
            "time": 1.7e9 + rows,
            "x": x,
            "gappy": np.where(rng.random(len(rows)) < 0.1, np.nan, rng.normal(size=len(rows))),
            "group": np.array(["west", "north", "south", "east"])[group],
            "count": rng.integers(1, 4, len(rows)),
            "name": [f"person {row}" for row in rows],
            "empty": np.nan,
            "y": np.where(rows % 97 == 5, np.nan, y),
        }
    )


def partitioned(table):
    return dd.from_map(lambda ends: table[slice(*ends)], list(pairwise(CUTS)), meta=table[:0])


def write_parts(table, folder):
    """CSV and Parquet by turns."""
    paths = []
    for number, (start, stop) in enumerate(pairwise(CUTS)):
        paths.append(folder / f"part-{number}.{'parquet' if number % 2 else 'csv'}")
        write = pd.DataFrame.to_parquet if number % 2 else pd.DataFrame.to_csv
        write(table[start:stop], paths[-1], index=False)
    return paths


def assert_same_fit(fitted, expected):
    assert list(fitted.coef) == list(expected.coef)
    assert (fitted.rows, fitted.rows_left_out) == (expected.rows, expected.rows_left_out)
    # By this mark `compare_models` knows that two fits used the same rows.
    assert fitted.tally.left_out_mark == expected.tally.left_out_mark
    assert_allclose(list(fitted.coef.values()), list(expected.coef.values()), 1e-9, atol=1e-12)
    for name in ("alpha", "noise_sd", "log_evidence"):
        if getattr(expected, name) is not None:
            assert_allclose(getattr(fitted, name), getattr(expected, name), 1e-9, err_msg=name)
    assert fitted.summary().notes == expected.summary().notes
