"""Sample one of priorfit's models with PyMC and nutpie: ``python pymc_peer.py FOLDER``.

It runs in an environment of its own. The folder holds ``data.npz`` and ``job.json``, and gains one
file of draws and seconds for each form of the model.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import nutpie
import pymc as pm


def build_model(X, y, prior, centred):
    """The model of standardised data, with the intercept integrated out."""
    n_rows, size = X.shape
    if n_rows > size:  # the same likelihood from fewer rows
        triangle = np.linalg.qr(np.column_stack([X, y]), mode="r")
        X, y = np.ascontiguousarray(triangle[:, :-1]), triangle[:, -1].copy()
    with pm.Model() as model:
        log_noise = pm.Flat("log_noise", initval=-1.0)
        noise = pm.Deterministic("noise_sd", pm.math.exp(log_noise))
        # The product of the noise and the global scale is less tied to the noise than the scale is.
        width = pm.math.exp(pm.Flat("log_width", initval=-4.0))
        scale = pm.Deterministic("global_scale", width / noise)
        if prior == "lasso":
            family, value, hyperprior = pm.Laplace, scale**-2, pm.Exponential.dist(0.001)
        else:
            expected = min(10, size / 2)
            hyperprior = pm.HalfCauchy.dist(expected / (size - expected) / np.sqrt(n_rows))
            family, value = pm.Normal, scale
            width *= pm.HalfCauchy("local", 1, shape=size)
        pm.Potential("scale_prior", pm.logp(hyperprior, value) + pm.math.log(value))
        if centred:
            coef = family("coef", 0, width, shape=size)
        else:
            coef = pm.Deterministic("coef", width * family("unit", 0, 1, shape=size))
        squares = pm.math.sum((y - pm.math.dot(X, coef)) ** 2)
        pm.Potential("fit", -(n_rows - 1) * log_noise - squares / (2 * noise**2))
    return model


def sample(compiled, job, low_rank):
    """The draws as chain x draw x quantity, and the seconds taken."""
    start = time.perf_counter()
    trace = nutpie.sample(
        compiled,
        tune=job["tune"],
        draws=job["draws"],
        chains=job["cores"],
        cores=job["cores"],
        seed=1,
        low_rank_modified_mass_matrix=low_rank,
        save_warmup=False,
        progress_bar=False,
    )
    seconds = time.perf_counter() - start
    posterior = trace.posterior
    return np.dstack([posterior[name] for name in ("coef", "noise_sd", "global_scale")]), seconds


def main(folder):
    job, data = json.loads((folder / "job.json").read_text()), np.load(folder / "data.npz")
    compiled = {}
    for form in job["forms"]:
        centred = form.startswith("centred")
        if centred not in compiled:
            model = build_model(data["X"], data["y"], job["prior"], centred)
            compiled[centred] = nutpie.compile_pymc_model(model)
        draws, seconds = sample(compiled[centred], job, "low-rank" in form)
        np.savez(folder / f"{form}.npz", draws=draws, seconds=seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
