"""The evidence of many bases at once."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from priorfit._base.threads import parallel_map
from priorfit._base.types import EPSILON, FloatArray
from priorfit.curves.bases import Basis
from priorfit.curves.basis_fit import WHOLE_CELLS, columns_of
from priorfit.curves.points import BLOCK_POINTS, Points, PooledPoints
from priorfit.curves.polynomial import Polynomial
from priorfit.regression.factoring import triangle
from priorfit.regression.gaussian import RidgeModel
from priorfit.regression.gaussian.evidence import TINY, Evidence, log_alpha_prior
from priorfit.regression.gaussian.spectrum import NULL_SHARE

# From this many cells in a basis, candidates are worth handing to threads.
THREADED_CELLS = 50_000
# A log evidence from sums of products is found again, by a slower route, if it may be this far out.
# A candidate with no chance is allowed a thousand times as much.
MOST_ERROR = 1e-6


class Problem(NamedTuple):
    """A regression with no intercept or weights, whose ridge fit is that of the points."""

    design: FloatArray
    target: FloatArray
    scatter: float  # the squares of y that no curve can explain


class Spectrum(NamedTuple):
    values: FloatArray  # the singular values of the design
    right: FloatArray  # their right vectors
    along: FloatArray  # the target along their left vectors
    rss: float
    blur: float = 0.0  # how far rounding may have moved the values' squares


class Score(NamedTuple):
    basis: Basis
    log_evidence: float  # with the prior's strength integrated out
    log_weight: float  # the same, times the candidate's prior weight
    alpha: float
    spectrum: Spectrum

    @property
    def parameters(self) -> float:
        """How many the data determine."""
        return float(np.sum(1 / (1 + self.alpha / self.spectrum.values**2)))

    @property
    def coef(self) -> FloatArray:
        values, right, along = self.spectrum[:3]
        return right @ (values * along / (values**2 + self.alpha))


class Scorer:
    """Scores fixed bases on the same points."""

    def __init__(self, points: Points, model: RidgeModel) -> None:
        self.points, self.model, self.weights = points, model, points.weights
        self.totals = points.summary(Polynomial(0).fixed(0, 1))

    def __call__(self, candidates: Sequence[tuple[Basis, float]]) -> list[Score]:
        """Each basis comes with its prior weight."""
        bases, size = [basis for basis, _ in candidates], len(self.points.x)
        is_heavy = size * len(bases[-1].names()) > THREADED_CELLS
        run_all = parallel_map if is_heavy else lambda *task: list(map(*task))
        problems = list(chain(*run_all(self._problems, _nested_runs(bases))))
        spectra = run_all(_quick_spectrum, problems)
        alphas, log_evidence, errors = self._search(spectra)
        chances = np.exp(log_evidence - log_evidence.max())
        if doubtful := np.flatnonzero(errors > MOST_ERROR / (chances + 1e-3)).tolist():
            exact = run_all(_exact_spectrum, [problems[at] for at in doubtful])
            alphas[doubtful], log_evidence[doubtful], _ = self._search(exact)
            for at, spectrum in zip(doubtful, exact, strict=True):
                spectra[at] = spectrum
        log_weights = log_evidence + np.log([weight for _, weight in candidates])
        return list(map(Score, bases, log_evidence, log_weights, alphas, spectra))

    def _problems(self, run: list[Basis]) -> list[Problem]:
        basis, points, model = run[-1], self.points, self.model
        sizes = [len(each.names()) for each in run]
        if basis.unscaled and len(points.x) <= min(BLOCK_POINTS, WHOLE_CELLS / (1 + sizes[-1])):
            design, target = map(self._centred, (basis.columns(points.x), points.y[:, None]))
            scatter = points.scatter.sum() if isinstance(points, PooledPoints) else 0.0
        else:
            summary, scatter = points.summary(basis), 0.0
            design, target = summary.design(fit_intercept=model.fit_intercept)
            spread = summary.spread(fit_intercept=model.fit_intercept)
            design = design / columns_of(basis).scales(spread, standardize=model.standardize)
        return [Problem(design[:, :size], target[:, 0], scatter) for size in sizes]

    def _centred(self, columns: FloatArray) -> FloatArray:
        if self.model.fit_intercept:
            columns = columns - columns[self.weights.argmax()]  # which keeps an offset's digits
            columns -= self.weights @ columns / self.totals.weight
        is_weighted = self.points.counts is not None or self.points.row_sd is not None
        return columns * np.sqrt(self.weights)[:, None] if is_weighted else columns

    def _search(self, spectra: Sequence[Spectrum]) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each one's best alpha, its log evidence, and about how wrong rounding may make that."""
        model, totals, longest = self.model, self.totals, max(len(each.values) for each in spectra)
        padded = np.zeros((2, len(spectra), 1 + longest))
        for at, each in enumerate(spectra):
            padded[:, at, : len(each.values)] = each.values, each.along
        (squares, projections), (rss, blurs) = padded**2, np.array([each[3:] for each in spectra]).T
        rounding = 4 * EPSILON * projections.sum(axis=1) * (blurs > 0)
        floored = np.maximum(rss, np.maximum(rounding, totals.weight * self.points.rounding**2))
        typical = squares.sum(axis=1) / totals.count
        evidence = Evidence(
            squares=squares,
            projections=projections,
            rss=floored,
            dof=totals.count - model.fit_intercept,
            typical_alpha=np.where(typical > 0, typical, 1.0),
            log_constant=-np.log(totals.weight) / 2 * model.fit_intercept - totals.log_row_sd,
            noise_sd=model.noise_sd,
        )
        alphas = evidence.best_alpha()
        log_evidence = evidence.integrated(alphas)
        # The errors: of the squares at the best alpha, of the residuals, and of the alphas so small
        # that the blur hides what they would fit.
        kept = alphas[:, None] / (squares + alphas[:, None])
        variance = (floored + np.vecdot(kept, projections)) / evidence.dof + TINY
        errors = blurs / alphas * (1 + (1 - kept).sum(axis=1))
        errors += (floored - rss + rounding) / (model.noise_sd or np.sqrt(variance)) ** 2
        least = np.where(blurs > 0, np.minimum(4 * longest * blurs, alphas), alphas)
        hidden = evidence.log_at(least[:, None])[:, 0]
        hidden += log_alpha_prior(least, evidence.typical_alpha)
        return alphas, log_evidence, errors + np.exp(hidden - log_evidence)


def _nested_runs(bases: Sequence[Basis]) -> list[list[Basis]]:
    """The bases, in runs of which the last begins with all the others."""
    runs = [[bases[0]]]
    for earlier, basis in pairwise(bases):
        if not basis.begins_with(earlier):
            runs.append([])
        runs[-1].append(basis)
    return runs


def _quick_spectrum(problem: Problem) -> Spectrum:
    """From sums of products, which blur the small values. Noisy points never need those."""
    design, target, scatter = problem
    is_wide = design.shape[0] < design.shape[1]
    squares, vectors = np.linalg.eigh(design @ design.T if is_wide else design.T @ design)
    blur = 8 * EPSILON * squares.max(initial=0.0)
    if not blur:
        return _exact_spectrum(problem)
    squares = np.maximum(squares, 0.0)
    values = np.sqrt(squares + blur)
    if is_wide:
        right, along = design.T @ vectors / values, target @ vectors * np.sqrt(squares) / values
    else:
        right, along = vectors, target @ design @ vectors / values
    return Spectrum(values, right, along, target @ target - along @ along + scatter, blur)


def _exact_spectrum(problem: Problem) -> Spectrum:
    design, target, scatter = problem
    if len(design) > 2 * design.shape[1]:
        upper = triangle(np.column_stack([design, target]))
        design, target = upper[:, :-1], upper[:, -1]
    left, values, turn = np.linalg.svd(design, full_matrices=False)
    rank = np.count_nonzero(values > NULL_SHARE * values[:1])
    along = target @ left[:, :rank]
    residuals = target - left[:, :rank] @ along
    return Spectrum(values[:rank], turn[:rank].T, along, residuals @ residuals + scatter)
