"""What ridge needs of a summary at any alpha. Least squares is the case with every column free."""

import math
from functools import cached_property

import numpy as np

from priorfit._base.types import EPSILON, BoolArray, FloatArray, IntArray
from priorfit.regression.copies import could_be_copies
from priorfit.regression.gaussian.evidence import EXACT_SHARE, Evidence
from priorfit.regression.gaussian.free import FreeColumns, factor_free_columns
from priorfit.regression.gaussian.shrunk import ShrunkColumns
from priorfit.regression.gaussian.spectrum import Spectrum, find_spectrum
from priorfit.regression.row_blocks import column_squares, dense
from priorfit.regression.row_summary import RowSummary

Targets = slice | list[int]

NO_COLUMNS = np.empty(0, dtype=np.intp)


class RidgeSystem:
    """The regression in which coefficient j has the prior sd ``reach[j] * noise_sd / √alpha``.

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
        is_free = np.isinf(reach)
        is_shrunk = ~is_free
        if held.size:
            self.targets = np.hstack([dense(self.design[:, held]), self.targets])
            is_free[held] = is_shrunk[held] = False

        # Arithmetic blurs a column in step with its spread; storing it, with its mean too.
        spread, length = summary.spread(fit_intercept=fit_intercept), math.sqrt(summary.weight)
        steps, offsets = math.sqrt(min(self.design.shape) + 1), np.abs(self.center)
        self.lengths = length * spread
        self.rounding = EPSILON * length * (100 * steps * spread + offsets)

        self.free = FreeColumns(NO_COLUMNS, self.targets[:, :0], np.empty((0, 0)))
        if (free := is_free.nonzero()[0]).size:
            typical = spread + 1e-6 * offsets
            self.free = factor_free_columns(self.design, free, self.rounding, typical)
        self.dof = summary.count - fit_intercept - self.free.rank
        self.shrunk = self._shrunk_columns(is_shrunk)
        # A second round mends the basis's slight loss of orthogonality.
        self.unexplained = self.shrunk.project(self.shrunk.project(self.targets))

    def _shrunk_columns(self, is_shrunk: BoolArray) -> ShrunkColumns:
        positions = is_shrunk.nonzero()[0]
        reach = self.reach[positions]
        return ShrunkColumns(
            self.design,
            positions,
            np.where(is_shrunk, self.reach, 0.0),
            self.free.basis,
            squares=(self.lengths[positions] * reach) ** 2,
            rounding=self.rounding[positions] * reach,
            is_wide=self.summary.n_rows <= len(positions),
        )

    @cached_property
    def slopes(self) -> FloatArray:
        """The least-squares coefficients of every column on the free ones."""
        return self.free.regress(self.design)

    @cached_property
    def spectrum(self) -> Spectrum:
        return find_spectrum(self.shrunk)

    @property
    def has_spectrum(self) -> bool:
        """Whether it has been paid for already."""
        return "spectrum" in vars(self)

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

    @cached_property
    def rounding_rss(self) -> FloatArray:
        """For each of y's columns, the residual sum of squares that is only rounding."""
        return (EPSILON * self.lengths[self.summary.n_columns :]) ** 2

    def exact_by_copies(self, rss: FloatArray, rank: int) -> BoolArray:
        """For each of y's columns, whether ``rank`` directions fit it only because of copies."""
        size = self.summary.n_columns
        is_exact = rss < EXACT_SHARE * self.lengths[size:] ** 2
        n_varying = int(np.count_nonzero(np.delete(self.lengths[:size], self.free.positions)))
        return is_exact & could_be_copies(rank, self.dof, n_varying)

    def copies(self, rank: int) -> float:
        """How often each row appears on average, if ``rank`` degrees of freedom are distinct."""
        return self.summary.count / (self.summary.count - self.dof + rank)

    @cached_property
    def log_constant(self) -> float:
        """The part of the log evidence that depends on neither alpha, the noise nor y."""
        intercept = math.log(self.summary.weight) / 2 * self.fit_intercept
        return -intercept - self.free.log_volume - self.summary.log_row_sd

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
        if self.free.rank and positions.size:
            coef[self.free.positions] = -self.slopes @ coef
        return coef

    def coefficients(self, shrunk_coef: FloatArray, targets: Targets) -> FloatArray:
        coef = self.lift(shrunk_coef)
        if self.free.rank:
            coef[self.free.positions] += self.free.regress(self.targets[:, targets])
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

    @cached_property
    def free_root(self) -> FloatArray:
        """A root of the covariance that the free columns alone would have."""
        root = np.zeros((len(self.reach), self.free.rank))
        root[self.free.positions] = self.free.inverse
        return root

    def covariance_root(self, shrunk_root: FloatArray) -> FloatArray:
        """A root for the user's coefficients, from one for those of ``Z``."""
        lifted = self.lift(shrunk_root)
        return np.hstack([self.free_root, lifted]) if self.free.rank else lifted

    @cached_property
    def spectrum_root(self) -> FloatArray:
        """For tall data, shared by all alphas. The directions that the data miss come last."""
        right = self.spectrum.right
        assert right is not None
        if right.shape[1] < len(right):
            unseen = np.linalg.qr(right, mode="complete")[0][:, right.shape[1] :]
            right = np.hstack([right, unseen])
        return self.covariance_root(right)
