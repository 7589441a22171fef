"""The linear algebra of ridge, from a summary. Least squares is the case with every column free."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from priorfit._base.types import EPSILON, FloatArray, IntArray
from priorfit.regression.factoring import WEAK_SHARE, lapack_threads
from priorfit.regression.gaussian.covariance import Covariance, Dependence, DualCovariance
from priorfit.regression.gaussian.evidence import Evidence
from priorfit.regression.gaussian.rank import full_rank
from priorfit.regression.gaussian.shrunk import ShrunkColumns
from priorfit.regression.gaussian.spectrum import Spectrum, find_spectrum
from priorfit.regression.row_blocks import column_squares, dense
from priorfit.regression.row_summary import RowSummary

Targets = slice | list[int]

NO_COLUMNS = np.empty(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Solution:
    """The posterior at one alpha, for each of some targets."""

    coef: FloatArray  # columns x targets
    residuals: FloatArray  # of the stand-in rows
    shrunk_coef: FloatArray  # times the root of alpha, so that its squares are the penalty
    log_det: float  # of I + Z'Z / alpha
    covariance: Covariance

    @property
    def penalized_rss(self) -> float:
        return float(sum(np.vdot(each, each) for each in (self.residuals, self.shrunk_coef)))

    def of_target(self, target: int) -> "Solution":
        parts = (
            each[:, target : target + 1] for each in (self.coef, self.residuals, self.shrunk_coef)
        )
        return Solution(*parts, self.log_det, self.covariance)


class RidgeSystem:
    """Solves for any alpha when coefficient j has the prior sd ``reach[j] * noise_sd / √alpha``.

    An infinite reach leaves a column free. ``held`` columns stay out of the regression, and are
    put before y as further targets.
    """

    def __init__(
        self,
        summary: RowSummary,
        reach: FloatArray,
        *,
        fit_intercept: bool,
        held: IntArray = NO_COLUMNS,
    ) -> None:
        self.summary, self.fit_intercept, self.reach = summary, fit_intercept, reach
        self.design, self.targets = summary.design(fit_intercept=fit_intercept)
        self.center = summary.mean * fit_intercept
        if held.size:
            self.targets = np.hstack([dense(self.design[:, held]), self.targets])
        is_free, is_shrunk = np.isinf(reach), np.isfinite(reach)
        is_free[held] = is_shrunk[held] = False
        self.free, positions = np.flatnonzero(is_free), np.flatnonzero(is_shrunk)

        # Arithmetic blurs a column in step with its spread; storing it, with its mean too.
        self.lengths = np.sqrt(summary.weight) * summary.spread(fit_intercept=fit_intercept)
        arithmetic = 100 * np.sqrt(min(self.design.shape) + 1) * self.lengths
        self.rounding = EPSILON * (arithmetic + np.sqrt(summary.weight) * np.abs(self.center))

        self.free_basis, self.free_inverse = self.targets[:, :0], np.empty((0, 0))
        self.free_log_volume = 0.0
        self.dependence: Dependence | None = None
        if self.free.size:
            self._factor_free_columns()
        self.dof = summary.count - fit_intercept - self.free_basis.shape[1]
        own_reach = reach[positions]
        self.shrunk = ShrunkColumns(
            self.design,
            positions,
            np.where(is_shrunk, reach, 0.0),
            self.free_basis,
            squares=(self.lengths[positions] * own_reach) ** 2,
            rounding=self.rounding[positions] * own_reach,
            is_wide=summary.n_rows <= len(positions),
        )
        self.unexplained = self.shrunk.project(self.targets)

    def _factor_free_columns(self) -> None:
        everything = len(self.free) == self.design.shape[1]
        columns = dense(self.design if everything else self.design[:, self.free])
        reduced = full_rank(columns, self.rounding[self.free])
        self.free_basis, self.free_inverse = reduced.basis, reduced.inverse()
        self.free_log_volume = reduced.log_volume()
        if reduced.tangled.size:
            tangled = self.free[reduced.tangled]
            typical = self.lengths / np.sqrt(self.summary.weight) + 1e-6 * np.abs(self.center)
            self.dependence = Dependence(tangled, reduced.row_space, typical[tangled])

    @cached_property
    def slopes(self) -> FloatArray:
        """The least-squares coefficients of every column on the free ones."""
        return self.free_inverse @ (self.free_basis.T @ self.design)

    @cached_property
    def spectrum(self) -> Spectrum:
        return find_spectrum(self.shrunk)

    @cached_property
    def projections(self) -> tuple[FloatArray, FloatArray]:
        """The targets along the left singular vectors, and what is left of them."""
        left = self.spectrum.left
        along = left.T @ self.unexplained
        # A second round mends the vectors' slight loss of orthogonality.
        along += left.T @ (self.unexplained - left @ along)
        return along, self.unexplained - left @ along

    @property
    def typical_alpha(self) -> float:
        """The alpha at which the prior expects as much signal as noise: p, when standardised."""
        return float(self.shrunk.squares.sum() / self.summary.count) or 1.0

    @property
    def rounding_rss(self) -> FloatArray:
        """For each of y's columns, the residual sum of squares that is only rounding."""
        return (EPSILON * self.lengths[self.summary.n_columns :]) ** 2

    @property
    def log_constant(self) -> float:
        """The part of the log evidence that depends on neither alpha, the noise nor y."""
        intercept = np.log(self.summary.weight) / 2 * self.fit_intercept
        return float(-intercept - self.free_log_volume - self.summary.log_row_sd)

    def evidence(self, noise_sd: float | None) -> Evidence:
        along, outside = self.projections
        return Evidence(
            squares=self.spectrum.values[None] ** 2,
            projections=along.T**2,
            rss=np.maximum(column_squares(outside), self.rounding_rss),
            dof=self.dof,
            typical_alpha=np.array([self.typical_alpha]),
            log_constant=self.log_constant,
            noise_sd=noise_sd,
        )

    def lift(self, shrunk_coef: FloatArray) -> FloatArray:
        """The change in the user's coefficients that goes with these coefficients of ``Z``."""
        positions, size = self.shrunk.positions, len(self.reach)
        if len(positions) == size:
            return shrunk_coef * self.reach[:, None]
        coef = np.zeros((size, shrunk_coef.shape[1]))
        coef[positions] = shrunk_coef * self.reach[positions, None]
        if self.free.size and positions.size:
            coef[self.free] = -self.slopes @ coef
        return coef

    def coefficients(self, shrunk_coef: FloatArray, targets: Targets) -> FloatArray:
        coef = self.lift(shrunk_coef)
        if self.free.size:
            coef[self.free] += self.free_inverse @ (self.free_basis.T @ self.targets[:, targets])
        return coef

    def from_spectrum(self, damped: FloatArray) -> FloatArray:
        """Coefficients of ``Z``, from projections that were divided by ``values² + alpha``."""
        left, values, right = self.spectrum
        if right is None:
            return self.shrunk.from_dual(left @ damped)
        return right @ (values[:, None] * damped)

    def intercepts(self, coef: FloatArray) -> FloatArray:
        """For coefficients whose last two axes are targets and columns."""
        size = len(self.reach)
        return self.center[size:] - coef @ self.center[:size]

    def path(self, alphas: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The coefficients, as alphas x targets x columns, and the intercepts."""
        gains = 1 / (self.spectrum.values[:, None] ** 2 + alphas)
        by_target = [
            self.coefficients(self.from_spectrum(gains * along[:, None]), [at]).T
            for at, along in enumerate(self.projections[0].T)
        ]
        coef = by_target[0][:, None] if len(by_target) == 1 else np.stack(by_target, axis=1)
        return coef, self.intercepts(coef)

    def solve(self, alpha: float, targets: Targets = slice(None)) -> Solution:
        if not self.shrunk.positions.size:
            none = np.empty((0, self.targets[:, targets].shape[1]))
            covariance = Covariance(self._with_free(none[:, :0]), np.ones(self.free_basis.shape[1]))
            coef = self.coefficients(none, targets)
            return Solution(coef, self.unexplained[:, targets], none, 0.0, covariance)
        has_spectrum = "spectrum" in vars(self)
        quick = None if has_spectrum else self._solve_by_cholesky(alpha, targets)
        return quick or self._solve_by_spectrum(alpha, targets)

    def _solve_by_cholesky(self, alpha: float, targets: Targets) -> Solution | None:
        """Several times quicker than the spectrum, for one alpha and well-separated columns."""
        shrunk, wanted = self.shrunk, self.unexplained[:, targets]
        matrix = shrunk.gram.copy()
        matrix.flat[:: len(matrix) + 1] += alpha
        if not matrix.size:
            return None
        # Rounding in an entry follows the lengths from before the free columns were taken out.
        sizes = alpha + (shrunk.squares if not shrunk.is_wide else np.diagonal(matrix))
        if shrunk.is_wide and self.free.size:
            sizes = sizes + shrunk.squares.sum() / len(matrix)
        with lapack_threads(len(matrix)):
            upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
            if failed:
                return None
            root = lapack.dtrtri(upper, overwrite_c=True)[0]
        log_det = -2 * np.log(np.diagonal(root) * np.sqrt(alpha)).sum()
        if (column_squares(root.T) * sizes).max() * WEAK_SHARE > 10:
            return None
        if shrunk.is_wide:
            root = shrunk.project(root)
            dual = root @ (root.T @ wanted)
            coef, residuals = shrunk.from_dual(dual), alpha * dual
        else:
            coef = root @ (root.T @ (shrunk.matrix.T @ wanted))
            residuals = wanted - shrunk.matrix @ coef
        covariance = self._covariance(self._root(root), np.ones(len(root)), alpha, root)
        shrunk_coef = np.sqrt(alpha) * coef
        return Solution(
            self.coefficients(coef, targets), residuals, shrunk_coef, float(log_det), covariance
        )

    def _solve_by_spectrum(self, alpha: float, targets: Targets) -> Solution:
        left, values, _ = self.spectrum
        along, outside = (each[:, targets] for each in self.projections)
        gains = 1 / (values**2 + alpha)
        damped = gains[:, None] * along
        coef = self.from_spectrum(damped)
        return Solution(
            self.coefficients(coef, targets),
            outside + left @ (alpha * damped),
            np.sqrt(alpha) * coef,
            float(np.log1p(values**2 / alpha).sum()),
            self._covariance(self._spectrum_root, gains, alpha, left),
        )

    @cached_property
    def _spectrum_root(self) -> FloatArray:
        """Shared by all alphas. The directions that the data do not see come last."""
        right = self.spectrum.right
        if right is None or self.shrunk.is_wide:
            return self._root(np.empty(0))
        if right.shape[1] < len(right):
            unseen = np.linalg.qr(right, mode="complete")[0][:, right.shape[1] :]
            right = np.hstack([right, unseen])
        return self._root(right)

    def _root(self, shrunk_root: FloatArray) -> FloatArray:
        if self.shrunk.is_wide:
            shrunk_root = np.empty((len(self.shrunk.positions), 0))
        return self._with_free(shrunk_root)

    def _with_free(self, shrunk_root: FloatArray) -> FloatArray:
        if not self.free.size:
            return self.lift(shrunk_root)
        free_root = np.zeros((len(self.reach), self.free_basis.shape[1]))
        free_root[self.free] = self.free_inverse
        return np.hstack([free_root, self.lift(shrunk_root)])

    def _covariance(
        self, root: FloatArray, gains: FloatArray, alpha: float, mix: FloatArray
    ) -> Covariance:
        ones = np.ones(self.free_basis.shape[1])
        if self.shrunk.is_wide:
            reach = self.shrunk.reach
            dual = DualCovariance(self.design, reach, mix, gains, alpha, self.free, self.slopes)
            return Covariance(root, ones, dual)
        unseen = np.full(len(self.shrunk.positions) - len(gains), 1 / alpha)
        return Covariance(root, np.concatenate([ones, gains, unseen]))
