"""Write the files that pin the current format: ``python -m tests.workflow.keep_format``.

Run it once for each format version, before its release. The files of a released version must
never be written again, since they stand for what users have saved.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

import priorfit as pf
from priorfit.workflow.container import VERSION
from tests.workflow.houses import houses

KEPT = Path(__file__).with_name("kept")
FORMULA = "log(price) ~ area * garden + district + C(rooms)"


def examples(table):
    """Between them, these hold every class that a file can."""
    short = {"draws": 200, "chains": 2}
    bases = "price ~ poly(area, 2) + spline(year, 5) + gaussian(rooms, 2) + fourier(year, 1, 9)"
    joint = pf.MultivariateNormal([1, 0], [[1, 0.1], [0.1, 2]])
    return {
        "least-squares": pf.fit(FORMULA + " + I(2 * area)", table, model="least-squares"),
        "ridge": pf.fit(FORMULA, table, missing="indicator", penalty_factor={"district": 2}),
        "beliefs": pf.fit("price", table, priors={"area": pf.Normal(1, 0.1)}, row_sd="rooms"),
        "joint-beliefs": pf.fit("price ~ area + year", table, priors=joint),
        "bases": pf.fit(bases, table),
        "wide": pf.fit(FORMULA, table[:8]),
        "lasso": pf.fit(FORMULA, table, model="lasso", cv=3),
        "bayesian-lasso": pf.fit("price ~ area + garden", table, model="bayesian-lasso", **short),
        "horseshoe": pf.fit("price ~ area + garden", table, model="horseshoe", **short),
        "curve": pf.fit_curve(*table.drop_nulls().select("area", "price").to_numpy().T),
    }


def answers(model, new):
    """What a saved model must go on saying."""
    if isinstance(model, pf.Curve):
        x = new["area"].drop_nulls().to_numpy()
        return {"predictions": np.array([model.predict(x), *model.predict_interval(x)]).tolist()}
    predictions = model.predict(new).drop("note").to_numpy().tolist()
    found = {"coef": list(model.coef.values()), "predictions": predictions}
    if model.model in ("least-squares", "ridge", "lasso"):
        found["updated"] = list(model.update(new).coef.values())
    return found


if __name__ == "__main__":
    folder = KEPT / f"format-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    houses(10, seed=1, gaps=True).write_csv(folder / "new.csv")
    expected = {}
    for name, model in examples(houses(80, gaps=True)).items():
        model.save(folder / f"{name}.priorfit")
        expected[name] = answers(model, pl.read_csv(folder / "new.csv"))
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
