"""The evidence of many bases at once."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from priorfit._base.threads import parallel_map
from priorfit._base.types import FloatArray
from priorfit.curves.bases import Basis
from priorfit.curves.points import Points, PooledPoints
from priorfit.regression.gaussian import RidgeModel
from priorfit.regression.gaussian.evidence import Evidence
from priorfit.regression.gaussian.spectrum import NULL_SHARE
from priorfit.regression.model import Columns
from priorfit.regression.row_summary import RowSummary, summarize
from priorfit.regression.rows import Rows

# From this many cells in a basis, candidates are worth handing to threads.
THREADED_CELLS = 50_000
# Up to this many points, all the candidates' columns share one pass.
FEW_POINTS = 150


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
    spectra = _spectra(bases, points, model)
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


def _spectra(bases: Sequence[Basis], points: Points, model: RidgeModel) -> list[Spectrum]:
    runs = _nested_runs(bases)
    if len(points.x) <= FEW_POINTS and not isinstance(points, PooledPoints):
        X = np.hstack([run[-1].columns(points.x) for run in runs])
        summary = summarize(Rows(X, points.y[:, None], points.counts, points.row_sd))
        return _spectra_of_runs(runs, summary, model)

    def of_run(run: list[Basis]) -> list[Spectrum]:
        return _spectra_of_runs([run], points.summary(run[-1]), model)

    is_heavy = len(points.x) * max(len(run[-1].names()) for run in runs) > THREADED_CELLS
    return list(chain(*(parallel_map if is_heavy else map)(of_run, runs)))


def _nested_runs(bases: Sequence[Basis]) -> list[list[Basis]]:
    """The bases, in runs of which the last begins with all the others."""
    runs = [[bases[0]]]
    for earlier, basis in pairwise(bases):
        if not basis.begins_with(earlier):
            runs.append([])
        runs[-1].append(basis)
    return runs


def _spectra_of_runs(
    runs: Sequence[Sequence[Basis]], summary: RowSummary, model: RidgeModel
) -> list[Spectrum]:
    """The spectrum of each basis, from the summary of the runs' columns side by side."""
    sizes = [[len(basis.names()) for basis in run] for run in runs]
    widths = [own[-1] for own in sizes]
    columns = Columns(sum(widths), unscaled=np.repeat([run[-1].unscaled for run in runs], widths))
    design, target = summary.design(fit_intercept=model.fit_intercept)
    spread = summary.spread(fit_intercept=model.fit_intercept)
    design = design / columns.scales(spread, standardize=model.standardize)
    return [
        _spectrum(design[:, start : start + size], target[:, 0], summary)
        for start, own in zip(accumulate(widths, initial=0), sizes, strict=False)
        for size in own
    ]


def _spectrum(design: FloatArray, y: FloatArray, summary: RowSummary) -> Spectrum:
    left, values, _ = np.linalg.svd(design, full_matrices=False)
    rank = np.count_nonzero(values > NULL_SHARE * values[:1])
    along = y @ left[:, :rank]
    residuals = y - left[:, :rank] @ along
    return Spectrum(values[:rank], along, float(residuals @ residuals), summary)
