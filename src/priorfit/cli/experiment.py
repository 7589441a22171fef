"""The totals of an experiment's arms, as typed or as read, and their posteriors."""

import re
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.types import FloatArray
from priorfit.conjugate import Beta, Gamma, StudentT

MOST_ARMS = 200
_WHOLE = r"(?:[0-9]{1,15}|[1-9][0-9]{0,2}(?:[,_][0-9]{3}){1,4})"
_TRIALS = re.compile(rf"({_WHOLE})\s*/\s*({_WHOLE})")
_EVENTS = re.compile(rf"({_WHOLE})\s*/\s*({_WHOLE}(?:\.[0-9]+)?)")


class Kind(StrEnum):
    RATE = "rate"
    EVENTS = "events"
    MEAN = "mean"


@dataclass(frozen=True, eq=False)
class Experiment:
    kind: Kind
    names: list[str]
    sums: FloatArray  # successes, events, or the sum of the outcomes
    sizes: FloatArray  # trials, exposure, or the number of outcomes
    scatter: FloatArray | None = None  # the root of the sum of squares about the mean
    outcome: str | None = None
    rows_left_out: int = 0

    @property
    def measure(self) -> str:
        word = "mean" if self.kind is Kind.MEAN else "rate"
        return f"{word} of {self.outcome}" if self.outcome else word

    def posteriors(self, prior: str | None) -> Beta | Gamma | StudentT:
        if self.kind is Kind.RATE:
            return Beta(*_parse_prior(prior or "1,1")).update(
                successes=self.sums, trials=self.sizes
            )
        if self.kind is Kind.EVENTS:
            # One event at the pooled rate: a weak prior, whatever the unit of exposure.
            weak = 1.0, (self.sizes.sum() or 1.0) / (self.sums.sum() + 1)
            gamma = Gamma(*(_parse_prior(prior) if prior else weak))
            return gamma.update(events=self.sums, exposure=self.sizes)
        if prior:
            raise InputError("--prior is for rates and events. Means take the reference prior.")
        return self._means()

    def thinnest_if_unsupported(self, leader: int, smaller_is_better: bool) -> str | None:
        """The arm that most needs data, unless the data alone put ``leader`` ahead of all others.

        A flat prior expects a rate of 50%, so among rare events an untried arm looks the best.
        """
        if self.sizes.all():
            raw = self.sums / self.sizes * (-1 if smaller_is_better else 1)
            if np.count_nonzero(raw >= raw[leader]) == 1:
                return None
        return self.names[self.sizes.argmin()]

    def _means(self) -> StudentT:
        assert self.scatter is not None
        for name, size, scatter in zip(self.names, self.sizes, self.scatter, strict=True):
            if size < 2 or scatter == 0:
                raise InputError(
                    f"Arm {name!r} needs two different values of {self.outcome!r} to estimate a "
                    "mean. If the rows hold counts, add --trials or --exposure."
                )
        errors = self.scatter / np.sqrt(self.sizes * (self.sizes - 1))
        return StudentT(self.sizes - 1, self.sums / self.sizes, errors)


def _parse_prior(text: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(","))
    except ValueError:
        first = second = np.nan
    if not (1e-6 <= first <= 1e18 and 1e-18 <= second <= 1e18):
        raise InputError(f"--prior is {text!r}, but must be two positive numbers, such as 1,1.")
    return first, second


def _letters(index: int) -> str:
    """A, B, ..., Z, AA, AB, ..."""
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def parse_experiment(arms: list[str], kind: Kind) -> Experiment:
    """From arms typed as ``500/5000`` or ``name=500/5000``."""
    if kind is Kind.MEAN:
        raise InputError("Means need a table, with --arm and --outcome.")
    totals: dict[str, tuple[float, float]] = {}
    for index, text in enumerate(arms):
        name, _, counts = (part.strip() for part in text.rpartition("="))
        name = name or _letters(index)
        if not (match := (_TRIALS if kind is Kind.RATE else _EVENTS).fullmatch(counts)):
            raise InputError(
                f"{text!r} is not an arm. Type successes/trials, such as 500/5000 or "
                "control=500/5000. For a table, give --arm and --outcome."
            )
        count, size = (float(re.sub("[,_]", "", number)) for number in match.groups())
        if count > size and (kind is Kind.RATE or size == 0):
            cause = "more successes than trials" if kind is Kind.RATE else "events but no exposure"
            raise InputError(f"Arm {name!r} has {cause}: {counts}.")
        if name in totals:
            raise InputError(f"Two arms are named {name!r}. Give each its own name.")
        totals[name] = count, size
    if not 2 <= len(totals) <= MOST_ARMS:
        raise InputError(f"Give from 2 to {MOST_ARMS} arms, such as: priorfit ab 500/5000 530/5100")
    sums, sizes = np.array(list(totals.values())).T
    return Experiment(kind, list(totals), sums, sizes)
