"""A small horseshoe problem inside a large one, in which many steps cost as little as one.

A half-Cauchy of width 1 is a mixture: with chance 1 / w it is one of width w, and otherwise it has
a light tail. Drawing each column's part of that mixture leaves a few columns under wider priors,
which any move can sample. The others keep their local scales and their standard scores, so they
act as one last column, which no sweep visits. Its squares and variance are set to zero, so that
it grows in full with the global scale and is never integrated out.
"""

import numpy as np
from numpy.random import Generator

from priorfit.regression.sampling.moves.algebra import add_column, set_multiple
from priorfit.regression.sampling.moves.compiling import compiled
from priorfit.regression.sampling.moves.state import SCALE, Design, Focus, State


@compiled()
def zoom_in(design: Design, state: State, focus: Focus, rng: Generator) -> tuple[Design, State]:
    """The problem of the columns drawn, which shares the residual and the scalars."""
    count, squared_scale = 0, state.scalars[SCALE] ** 2
    for column in range(len(state.coef)):
        variance, wider = state.variances[column], squared_scale * focus.widths[column] ** 2
        focus.chosen[count] = column
        count += rng.random() * (wider + variance) < squared_scale + variance
    part, own, length = focus.design, focus.state, len(state.residual)
    others = part.columns[count]
    for i in range(length):
        others[i] = design.response[i] - state.residual[i]
    for place in range(count):
        column = focus.chosen[place]
        set_multiple(part.columns[place], 1.0, design.columns[column], length)
        add_column(others, -state.coef[column], design, column)
        part.squares[place], part.widths[place] = design.squares[column], focus.widths[column]
        own.coef[place], own.variances[place] = state.coef[column], state.variances[column]
        turn = int(rng.random() * (place + 1))  # a collapsed sweep needs its order to be random
        own.order[place] = own.order[turn]
        own.order[turn] = place
    part.squares[count], part.widths[count] = 0.0, 1.0
    own.coef[count], own.variances[count] = 1.0, 0.0
    size = count + 1
    lines = part.columns[:size], design.response, part.squares[:size], part.widths[:size]
    return (
        Design(*lines, part.gram, design.n_rows, design.dof, design.floor, design.sparse),
        State(
            own.coef[:size], own.variances[:size], state.residual, state.scalars, own.order[:count]
        ),
    )


@compiled()
def zoom_out(state: State, own: State, focus: Focus, scale_before: float) -> None:
    size, count = len(state.coef), len(own.order)
    set_multiple(state.coef, own.coef[count], state.coef, size)
    growth = np.square(state.scalars[SCALE] / scale_before)
    set_multiple(state.variances, growth, state.variances, size)
    for place in range(count):
        column = focus.chosen[place]
        state.coef[column], state.variances[column] = own.coef[place], own.variances[place]
