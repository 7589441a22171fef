"""Keeping the Gaussian posterior of the integrated-out coefficients as they come and go.

A member's entry of ``coef`` is zero, so the residual is what the other columns leave.
"""

import numpy as np

from priorfit.regression.sampling.moves.algebra import (
    add_multiple,
    dot,
    dot_column,
    set_coefficient,
    whole_lanes,
)
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.state import Collapsed, Design, State


@compiled()
def project(design: Design, state: State, group: Collapsed, column: int) -> tuple[float, float]:
    """The information and pull of an outside column, net of the members. Sets ``slopes``."""
    count = group.n_members[0]
    width, products, slopes = whole_lanes(count), group.products, group.slopes
    if design.gram.size:
        for place in range(count):
            products[place] = design.gram[group.members[place], column]
    else:
        for place in range(count):
            products[place] = dot_column(design, column, design.columns[group.members[place]])
    slopes[:width] = 0.0
    information = design.squares[column]
    for row in range(count):
        share = dot(group.root[row], products, width)
        add_multiple(slopes, share, group.root[row], width)
        information -= share**2
    information = max(information, 0.0)
    pull = dot_column(design, column, state.residual) - dot(products, group.mean, width)
    return information, pull + information * state.coef[column]


@compiled()
def place_outside(design: Design, state: State, group: Collapsed, column: int, coef: float) -> None:
    """Give the column last projected this coefficient."""
    add_multiple(
        group.mean, state.coef[column] - coef, group.slopes, whole_lanes(group.n_members[0])
    )
    set_coefficient(design, state, column, coef)


@compiled()
def admit(
    design: Design, state: State, group: Collapsed, column: int, information: float, pull: float
) -> None:
    """Integrate out the column last projected."""
    last = group.n_members[0]
    spread = 1 / (information + 1 / state.variances[column])
    mean, sd = spread * pull, np.sqrt(spread)
    for place in range(last):
        group.mean[place] -= group.slopes[place] * (mean - state.coef[column])
        group.root[last, place] = -group.slopes[place] * sd
        group.spread[place] += group.slopes[place] ** 2 * spread
    set_coefficient(design, state, column, 0.0)
    group.members[last], group.mean[last] = column, mean
    group.root[last, last], group.spread[last] = sd, spread
    group.n_members[0] += 1


@compiled()
def release(group: Collapsed, place: int) -> None:
    """Drop a member, holding its coefficient at zero. The last member takes its place.

    A reflection gathers its column of the root into the last row, which then goes. Subtracting
    from the covariance itself would lose twice the digits.
    """
    last = group.n_members[0] - 1
    root, width, mirror = group.root, whole_lanes(last + 1), group.slopes
    mirror[:width] = 0.0
    for row in range(last + 1):
        add_multiple(mirror, root[row, place], root[row], width)
    spread = mirror[place]
    add_multiple(group.mean, -group.mean[place] / spread, mirror, width)
    length = np.copysign(np.sqrt(spread), root[last, place])
    add_multiple(mirror, length, root[last], width)
    weight = 1 / mirror[place]
    group.spread[:width] = 0.0
    for row in range(last):
        add_multiple(root[row], -weight * root[row, place], mirror, width)
        root[row, place] = root[row, last]
        root[row, last] = 0.0
        for other in range(width):
            group.spread[other] += root[row, other] ** 2
    root[last, :width] = 0.0
    group.members[place], group.mean[place] = group.members[last], group.mean[last]
    group.mean[last] = 0.0
    group.n_members[0] = last
