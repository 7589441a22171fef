"""The evidence of many bases at once."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from priorfit._base.threads import parallel_map
from priorfit._base.types import FloatArray
from priorfit.curves.bases import Basis
from priorfit.curves.basis_fit import columns_of
from priorfit.curves.points import Points
from priorfit.regression.gaussian import RidgeModel
from priorfit.regression.gaussian.evidence import Evidence
from priorfit.regression.gaussian.spectrum import NULL_SHARE
from priorfit.regression.row_summary import RowSummary

# From this many cells in a basis, candidates are worth handing to threads.
THREADED_CELLS = 50_000


class Spectrum(NamedTuple):
    values: FloatArray  # the singular values of the columns
    along: FloatArray  # y along their left vectors
    rss: float
    summary: RowSummary


class Score(NamedTuple):
    basis: Basis
    log_evidence: float  # with the prior's strength integrated out
    log_weight: float  # the same, times the candidate's prior weight
    parameters: float  # how many the data determine


def score(
    candidates: Sequence[tuple[Basis, float]], points: Points, model: RidgeModel
) -> list[Score]:
    """The evidence of fixed bases, each with its prior weight, in one search for their alphas."""
    bases = [basis for basis, _ in candidates]
    runs = _nested_runs(bases)
    is_heavy = len(points.x) * max(len(run[-1].names()) for run in runs) > THREADED_CELLS
    apply = parallel_map if is_heavy else map
    spectra = list(chain(*apply(lambda run: _spectra(run, points, model), runs)))
    squares, projections = np.zeros((2, len(bases), 1 + max(len(each.values) for each in spectra)))
    for at, (values, along, _, _) in enumerate(spectra):
        squares[at, : len(values)], projections[at, : len(values)] = values**2, along**2
    rss, shared = [each.rss for each in spectra], spectra[0].summary
    typical = squares.sum(axis=1) / shared.count
    evidence = Evidence(
        squares=squares,
        projections=projections,
        rss=np.maximum(rss, shared.weight * points.rounding**2),
        dof=shared.count - model.fit_intercept,
        typical_alpha=np.where(typical > 0, typical, 1.0),
        log_constant=-np.log(shared.weight) / 2 * model.fit_intercept - shared.log_row_sd,
        noise_sd=model.noise_sd,
    )
    alphas = evidence.best_alpha()
    log_evidence = evidence.integrated(alphas).tolist()
    parameters = np.sum(squares / (squares + alphas[:, None]), axis=1).tolist()
    return [
        Score(basis, own, own + np.log(weight), used)
        for (basis, weight), own, used in zip(candidates, log_evidence, parameters, strict=True)
    ]


def _nested_runs(bases: Sequence[Basis]) -> list[list[Basis]]:
    """The bases, in runs of which the last begins with all the others."""
    runs = [[bases[0]]]
    for earlier, basis in pairwise(bases):
        if not basis.begins_with(earlier):
            runs.append([])
        runs[-1].append(basis)
    return runs


def _spectra(run: Sequence[Basis], points: Points, model: RidgeModel) -> list[Spectrum]:
    """The spectrum of each basis of a run, from one pass over the points."""
    summary, columns = points.summary(run[-1]), columns_of(run[-1])
    design, target = summary.design(fit_intercept=model.fit_intercept)
    spread = summary.spread(fit_intercept=model.fit_intercept)
    design, y = design / columns.scales(spread, standardize=model.standardize), target[:, 0]
    spectra = []
    for size in [*(len(basis.names()) for basis in run[:-1]), columns.size]:
        left, values, _ = np.linalg.svd(design[:, :size], full_matrices=False)
        seen = values > NULL_SHARE * values.max(initial=0.0)
        along = y @ left[:, seen]
        rss = float(np.sum((y - left[:, seen] @ along) ** 2))
        spectra.append(Spectrum(values[seen], along, rss, summary))
    return spectra
