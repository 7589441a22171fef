"""A sampled fit: its draws, and every question that they answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.fit_summary import FitSummary
from priorfit.regression.model import Interval, UncertainFit
from priorfit.regression.sampling.description import describe
from priorfit.regression.sampling.diagnostics import Diagnostics
from priorfit.regression.sampling.posterior import SampledPosterior, equal_tails
from priorfit.regression.sampling.predictive import Predictive, noise_quantile
from priorfit.regression.sampling.problem import intercepts


@dataclass(frozen=True, eq=False, kw_only=True)
class SampledFit(UncertainFit):
    """``coef``, ``intercept`` and ``noise_sd`` are posterior means."""

    model: str
    # Chain x draw x quantity: the coefficients, the noise's sd, the global scale, and the mean
    # response at `center`, which keeps digits that an intercept far from the data would lose.
    table: FloatArray
    center: FloatArray
    has_intercept: bool
    diagnostics: Diagnostics  # of the coefficients, the noise, the scale and the intercept
    sweeps: int  # by each chain, warm-up included
    fixed_length: bool  # whether the user chose the number of draws
    n_rows: int
    count: float
    uninformed: IntArray  # the columns whose coefficients keep the prior
    least_noise: float  # the smallest noise sd that the arithmetic resolves

    @property
    def draws(self) -> dict[str, FloatArray]:
        """Arrays of chain x draw; ``"coef"`` has the columns as a third axis."""
        return self.by_name(self.table) | {"intercept": intercepts(self.table, self.center)}

    @staticmethod
    def by_name(values: FloatArray) -> dict[str, FloatArray]:
        """Split an array whose last axis runs over the quantities."""
        noise_sd, global_scale, intercept = np.moveaxis(values[..., -3:], -1, 0)
        return {
            "coef": values[..., :-3],
            "intercept": intercept,
            "noise_sd": noise_sd,
            "global_scale": global_scale,
        }

    @property
    def pooled(self) -> FloatArray:
        """The table with the chains end to end."""
        return self.table.reshape(-1, self.table.shape[2])

    @property
    def posterior(self) -> SampledPosterior:
        return SampledPosterior(self)

    @cached_property
    def _predictive(self) -> Predictive:
        return Predictive(self.pooled, self.center, self.names)

    def coef_interval(self, level: float = 0.95) -> Interval:
        low, _, high = equal_tails(self.pooled[:, :-3], level)
        return low, high

    def predict_interval(
        self, X: Matrix, level: float = 0.95, row_sd: FloatArray | float = 1.0
    ) -> Interval:
        return self._predictive.interval(X, level, row_sd)

    def predict_sd(self, X: Matrix, row_sd: FloatArray | float = 1.0) -> FloatArray:
        return self._predictive.sd(X, row_sd)

    def unseen_sd(self, level: float, penalty_factor: float = 1.0) -> float:
        """The prior sd, over the noise's, of an unscaled column that no row had.

        The prior's tails are heavy, so this is the sd of the normal prior that would give a new
        observation the same interval at this ``level``.
        """
        if penalty_factor == 0:
            return np.inf
        scales = self.pooled[:, -2]
        scales = np.resize(scales, max(len(scales), 20_000)) / penalty_factor
        shares = (np.random.default_rng(0).permutation(len(scales)) + 0.5) / len(scales)
        is_horseshoe = self.model == "horseshoe"
        local = np.tan(np.pi / 2 * shares) if is_horseshoe else np.sqrt(-2 * np.log(shares))
        widening = noise_quantile(np.hypot(1, scales * local), level) / -ndtri((1 - level) / 2)
        return float(np.sqrt(max(widening**2 - 1, 0.0)))

    def summary(self, level: float = 0.95) -> FitSummary:
        return describe(self, level)

    def to_arviz(self) -> Any:
        """The draws as the ``posterior`` group of an ``xarray.DataTree``."""
        try:
            import xarray
        except ImportError as error:
            raise ImportError("to_arviz needs xarray: pip install 'priorfit[arviz]'.") from error

        axes, (n_chains, n_draws, _) = ("chain", "draw", "term"), self.table.shape
        labels = np.arange(n_chains), np.arange(n_draws), list(self.columns.names)
        posterior = xarray.Dataset(
            {name: (axes[: values.ndim], values.copy()) for name, values in self.draws.items()},
            coords=dict(zip(axes, labels, strict=True)),
            attrs={"inference_library": "priorfit", "model": self.model},
        )
        return xarray.DataTree.from_dict({"posterior": posterior})
