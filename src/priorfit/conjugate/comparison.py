"""Comparing the arms of an experiment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from priorfit._base.checks import check_choice, check_flag, check_integer, require
from priorfit._base.errors import InputError
from priorfit._base.text import format_number, format_table
from priorfit._base.types import FloatArray
from priorfit.conjugate.bells import Bell, StudentBell
from priorfit.conjugate.beta import Beta
from priorfit.conjugate.contrasts import Difference, Lift
from priorfit.conjugate.distribution import Distribution
from priorfit.conjugate.gamma import Gamma
from priorfit.conjugate.normal import Normal
from priorfit.conjugate.normal_inverse_gamma import NormalInverseGamma
from priorfit.conjugate.ranking import best_mean, rank
from priorfit.conjugate.student import StudentT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ARMS = 10_000
# With fewer degrees of freedom, an arm has mass beyond the largest float.
LEAST_DOF = 0.1

Arms = Beta | Gamma | StudentT


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of ``compare``. An arm is given by its position or its name.

    Attributes:
        arms: The posteriors, as one distribution with a group for each arm.
        names: Their names: "0", "1" and so on, unless they came in a mapping.
        prob_best: Each arm's probability of being the best.
        expected_loss: How far each is expected to fall short of the best: E[max - own], or
            E[own - min] if smaller is better.
    """

    arms: Arms
    names: tuple[str, ...]
    prob_best: FloatArray
    expected_loss: FloatArray
    smaller_is_better: bool

    @property
    def best(self) -> int:
        """The position of the arm with the least expected loss, which has the best mean."""
        return best_mean(_bell(self.arms), -1 if self.smaller_is_better else 1)[0]

    def lift(self, arm: int | str, baseline: int | str = 0) -> Distribution:
        """The distribution of arm / baseline - 1."""
        first, second = self._pair(arm, baseline)
        return Lift(first, second, _bell(first), _bell(second))

    def difference(self, arm: int | str, baseline: int | str = 0) -> Distribution:
        """The distribution of arm - baseline."""
        first, second = self._pair(arm, baseline)
        if isinstance(first, StudentT) and first.dof == second.dof == np.inf:
            return Normal(first.loc - second.loc, np.hypot(first.scale, second.scale))
        return Difference(first, second, _bell(first), _bell(second))

    def plot(self, ax: "Axes | None" = None, *, level: float = 0.95) -> "Axes":
        """Draw each arm's density, labelled with its probability of being the best."""
        from priorfit.report.distributions import plot_arms

        return plot_arms(self, ax, level=level)

    def __repr__(self) -> str:
        columns = self.arms.mean(), self.arms.sd(), self.prob_best, self.expected_loss
        rows = [
            [name, *map(format_number, row)]
            for name, *row in zip(self.names, *columns, strict=True)
        ]
        return format_table(["arm", "mean", "sd", "P(best)", "expected loss"], rows)

    def _pair(self, arm: int | str, baseline: int | str) -> tuple[Any, Any]:
        first, second = self._find(arm, "arm"), self._find(baseline, "baseline")
        if first == second:
            raise InputError(f"arm and baseline are both {arm!r}. Choose two different arms.")
        return self.arms[first], self.arms[second]

    def _find(self, arm: int | str, name: str) -> int:
        if isinstance(arm, str):
            return self.names.index(check_choice(arm, name, self.names))
        count = len(self.names)
        return check_integer(arm, name, least=-count, most=count - 1) % count


def compare(arms: Any, *, smaller_is_better: bool = False) -> Comparison:
    """Each arm's probability of being the best and its expected loss, by quadrature.

    ``arms`` holds independent posteriors: one distribution with a group for each arm, a list of
    single ones, or a mapping from names to them. They are all Beta, all Gamma, or all of means
    (Normal, StudentT or NormalInverseGamma).

    >>> compare(Beta(1, 1).update(successes=[500, 530], trials=[5000, 5100])).prob_best.round(4)
    array([0.2577, 0.7423])
    """
    sign = -1 if check_flag(smaller_is_better, "smaller_is_better") else 1
    together = _gather(arms.values() if isinstance(arms, Mapping) else arms)
    shape = together.batch_shape
    if len(shape) != 1 or not 2 <= shape[0] <= MOST_ARMS:
        raise InputError(
            f"The arms have shape {shape}, but must be a vector of 2 to {MOST_ARMS:,} posteriors."
        )
    if isinstance(together, StudentT):
        scale = together.scale
        require((scale > 0) & (scale < np.inf), scale, "scale", "positive and finite to compare")
        require(together.dof >= LEAST_DOF, together.dof, "dof", f"at least {LEAST_DOF} to compare")
    else:
        for name, sizes in zip(together._axes, together._parameters(), strict=True):
            require(abs(np.log10(sizes)) <= 150, sizes, name, "from 1e-150 to 1e150 to compare")
    names = tuple(map(str, arms if isinstance(arms, Mapping) else range(shape[0])))
    return Comparison(together, names, *rank(_bell(together), sign), smaller_is_better)


def _as_arm(arm: Any) -> Arms:
    if isinstance(arm, NormalInverseGamma):
        return arm.marginal(0)
    if isinstance(arm, Normal):
        return StudentT(np.inf, arm.loc, arm.scale)
    if not isinstance(arm, Arms):
        raise InputError(
            f"An arm is a {type(arm).__name__}, but must be a Beta, Gamma, Normal, StudentT or "
            "NormalInverseGamma posterior."
        )
    return arm


def _gather(arms: Any) -> Arms:
    if hasattr(arms, "batch_shape") or not isinstance(arms, Iterable):
        return _as_arm(arms)
    members: list[Any] = [_as_arm(arm) for arm in arms]
    if len({type(member) for member in members}) != 1 or any(one.batch_shape for one in members):
        raise InputError("The arms must be single posteriors: all Beta, all Gamma or all of means.")
    return members[0]._stack(members)


def _bell(arms: Arms) -> Bell:
    return (
        StudentBell(arms.dof, arms.loc, arms.scale) if isinstance(arms, StudentT) else arms._bell()
    )
