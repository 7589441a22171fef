"""A horseshoe sweep with the large coefficients integrated out.

Correlated columns can explain the data in several ways. A plain sweep cannot pass between them,
since a column can only come or go if the others make up for it. Here they do, and a large and a
small column can also trade variances outright.

Whether a coefficient is integrated out depends on its variance alone. So the set that is
integrated out during a visit does not depend on the variance that the visit updates.
"""

import numpy as np
from numpy.random import Generator

from priorfit._base.types import IntArray
from priorfit.regression.sampling.moves.algebra import add_multiple, set_coefficient
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.members import admit, place_outside, project, release
from priorfit.regression.sampling.moves.priors import draw_horseshoe_variance
from priorfit.regression.sampling.moves.state import (
    LAST_MEMBERS,
    NOISE,
    SCALE,
    Collapsed,
    Design,
    State,
)
from priorfit.regression.sampling.moves.sweep import draw_coefficient

# The range of variance x squares that is worth integrating out, and that rounding allows.
LEAST_LEVERAGE, MOST_LEVERAGE = 4.0, 1e12
# Two columns are offered a trade from this squared partial correlation.
RIVALRY = 0.2


@compiled()
def collapsed_sweep(
    design: Design, state: State, group: Collapsed, size: int, rng: Generator
) -> None:
    noise, scale = state.scalars[NOISE], state.scalars[SCALE]
    variances, capacity, heaviest, total = state.variances, len(group.members), 0.0, 0.0
    for column in range(len(variances)):
        heaviest, total = max(heaviest, design.squares[column]), total + design.widths[column]
    # The prior expects at most `size` variances above the second bound.
    low = max(LEAST_LEVERAGE / heaviest, (scale / np.tan(np.pi / 2 * size / total)) ** 2)
    high, count = MOST_LEVERAGE / heaviest, 0
    for variance in variances:
        count += low < variance < high
    state.scalars[LAST_MEMBERS] = count
    if count > capacity:
        return  # to match, no visit below may overfill the group
    for column in range(len(variances)):
        if low < variances[column] < high:
            information, pull = project(design, state, group, column)
            admit(design, state, group, column, information, pull)

    for turn in range(len(state.order)):
        column = state.order[turn]
        is_member = low < variances[column] < high
        if is_member:
            release(group, _find(group.members, column))
        information, pull = project(design, state, group, column)
        if not is_member:
            information, pull = _trade(design, state, group, turn, information, pull, rng)
            column = state.order[turn]
        width = scale * design.widths[column]
        variance = draw_horseshoe_variance(variances[column], width, information, pull / noise, rng)
        if not (low < variance < high and group.n_members[0] == capacity):
            variances[column] = variance
        if low < variances[column] < high:
            admit(design, state, group, column, information, pull)
        else:
            coef = draw_coefficient(variances[column], information, pull, noise, rng)
            place_outside(design, state, group, column, coef)
    _draw_members(design, state, group, rng)


@compiled(forceinline=True)
def _find(values: IntArray, wanted: int) -> int:
    place = 0
    while values[place] != wanted:
        place += 1
    return place


@compiled()
def _trade(
    design: Design,
    state: State,
    group: Collapsed,
    turn: int,
    information: float,
    pull: float,
    rng: Generator,
) -> tuple[float, float]:
    """Offer the visited column's variance to each rival member; project whichever ends outside.

    Two columns that trade also trade turns, and rivals are taken by rising variance. A trade then
    leaves the schedule of offers as it was, which makes each offer reversible.
    """
    variances, order, passed = state.variances, state.order, 0.0
    while True:
        place = _next_rival(state, group, information, passed)
        if place < 0:
            return information, pull
        column, member = order[turn], group.members[place]
        passed = variances[member]
        gain = _trade_gain(state, group, place, column, information, pull)
        gain += _prior_gain(design, state, column, member)
        # Barker's rule. Under Metropolis's, twins would trade every time, in step with thinning.
        if rng.random() * (1 + np.exp(-gain)) < 1:
            release(group, place)
            variances[column], variances[member] = passed, variances[column]
            order[_find(order, member)] = column
            order[turn] = member
            information, pull = project(design, state, group, column)
            admit(design, state, group, column, information, pull)
            information, pull = project(design, state, group, member)


@compiled(forceinline=True)
def _next_rival(state: State, group: Collapsed, information: float, passed: float) -> int:
    """The place of the rival with the least variance above ``passed``, or -1."""
    found, least = -1, np.inf
    for place in range(group.n_members[0]):
        spread, slope = group.spread[place], group.slopes[place]
        variance = state.variances[group.members[place]]
        # The squared correlation of the two, given the other members, if both had this variance.
        # It is the same after a trade, so the offer is too.
        unshared = spread * (information + 1 / variance)
        if slope**2 > RIVALRY * (slope**2 + unshared) and passed < variance < least:
            found, least = place, variance
    return found


@compiled()
def _trade_gain(
    state: State, group: Collapsed, place: int, column: int, information: float, pull: float
) -> float:
    """The change in log evidence if this member and the outside column traded variances."""
    noise, slope, precision = state.scalars[NOISE], group.slopes[place], 1 / group.spread[place]
    inner, outer = state.variances[group.members[place]], state.variances[column]
    # The two columns' products with each other and with the residual, net of the other members.
    member_squares, crossed = max(precision - 1 / inner, 0.0), slope * precision
    column_squares = information + slope * crossed
    member_pull = precision * (group.mean[place] + slope * state.coef[column])
    column_pull = pull + slope * member_pull

    traded = column_squares + 1 / inner
    left_squares = max(member_squares - crossed**2 / traded, 0.0)
    left_pull = member_pull - crossed * column_pull / traded
    before, after = information + 1 / outer, left_squares + 1 / outer
    fit = column_pull**2 / traded - member_pull**2 / precision
    fit += left_pull**2 / after - pull**2 / before
    return (fit / noise**2 - np.log(traded * after / (precision * before))) / 2


@compiled(forceinline=True)
def _prior_gain(design: Design, state: State, first: int, second: int) -> float:
    """The change in log prior if two columns traded variances: none, where their widths agree."""
    a, b = design.widths[first] ** 2, design.widths[second] ** 2
    unit = state.scalars[SCALE] ** 2
    u, v = state.variances[first] / unit, state.variances[second] / unit
    return np.log((a + u) / (a + v) * (b + v) / (b + u))


@compiled()
def _draw_members(design: Design, state: State, group: Collapsed, rng: Generator) -> None:
    """Draw the members' coefficients, and leave the group empty."""
    count = group.n_members[0]
    for row in range(count):
        add_multiple(
            group.mean, state.scalars[NOISE] * rng.standard_normal(), group.root[row], count
        )
        group.root[row, :count] = 0.0
    for place in range(count):
        set_coefficient(design, state, group.members[place], group.mean[place])
    group.mean[:count] = 0.0
    group.n_members[0] = 0
