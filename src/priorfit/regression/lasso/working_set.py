"""The columns that a wide problem is solved on, until the screen asks for others."""

import numpy as np
from scipy import sparse

from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.lasso.design import Design, product
from priorfit.regression.row_blocks import dense


class WorkingSet:
    """Each member has a slot, which indexes ``coef``, ``trend`` and the Gram matrix.

    ``coef`` is the solution at ``alpha``, and ``trend`` its slope in alpha.
    """

    def __init__(self, design: Design, start: FloatArray, alpha: float) -> None:
        self.design, self.alpha, support = design, alpha, start.nonzero()[0]
        self._members, self._values = np.empty(start.size, np.intp), np.zeros((2, start.size))
        self._resize(support.size)
        self.members[:], self.coef[:] = support, start[support]
        # Grown with room to spare. `_known` is the column that each slot's entries are for.
        self._gram, self._store = np.empty((0, 0)), np.empty((0, design.roots.size))
        self._known = np.empty(0, np.intp)

    def admit(self, new: IntArray, slots: IntArray) -> None:
        """Put new columns into ascending ``slots``, in place of idle members or after the last."""
        if new.size:
            self._resize(max(self.members.size, slots[-1] + 1))
            self.members[slots] = new

    def move_to(self, path: FloatArray, alphas: FloatArray) -> None:
        """Take on the last of some solutions."""
        self.coef[:], self.alpha = path[-1], alphas[-1]
        if alphas.size > 1 and alphas[-1] < alphas[-2]:
            self.trend[:] = (path[-1] - path[-2]) / (alphas[-1] - alphas[-2])

    def without_idle_members(self) -> "WorkingSet":
        coef = np.zeros(self._members.size)
        coef[self.members] = self.coef
        return WorkingSet(self.design, coef, self.alpha)

    def _resize(self, size: int) -> None:
        self.members = self._members[:size]
        self.coef, self.trend = self._values[:, :size]

    def gram(self) -> tuple[FloatArray, Matrix, FloatArray | None]:
        """The members' Gram matrix, in the corner of a larger one, and ``design.columns`` of them.

        Only the rows of new members are computed.
        """
        members, held, size = self.members, self._known.size, self.members.size
        stale = np.ones(size, bool)
        np.not_equal(members[:held], self._known, out=stale[:held])
        slots, self._known = stale.nonzero()[0], members.copy()
        if size > len(self._gram):
            room = min(size + size // 4 + 100, self.design.scale.size)
            self._gram = _enlarged(self._gram[:held, :held], room, room)
        if sparse.issparse(self.design.X):
            block, lean = self.design.columns(members)
            products = dense(block[slots] @ block.T) - np.outer(lean[slots], lean)
        else:
            if size > len(self._store):
                self._store = _enlarged(self._store[:held], len(self._gram), self._store.shape[1])
            new, lean = self.design.columns(members[slots])
            block = self._store[:size]
            block[slots] = new
            products = product(new, block.T)
        self._gram[slots, :size] = products
        self._gram[:size, slots] = products.T
        return self._gram, block, lean


def _enlarged(array: FloatArray, *shape: int) -> FloatArray:
    larger = np.empty(shape)
    larger[: len(array), : array.shape[1]] = array
    return larger
