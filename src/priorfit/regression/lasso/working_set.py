"""The columns that a wide problem is solved on, until the screen asks for others."""

import numpy as np
from scipy import sparse

from priorfit._base.types import FloatArray, IntArray, Matrix
from priorfit.regression.lasso.designs import Design, product
from priorfit.regression.row_blocks import dense


class WorkingSet:
    """Each member has a slot, which indexes ``coef``, ``trend`` and the Gram matrix.

    ``coef`` is the latest solution, and ``trend`` its slope in alpha.
    """

    def __init__(self, design: Design, start: FloatArray) -> None:
        self.design, self.members = design, start.nonzero()[0]
        self.coef, self.trend = start[self.members], np.zeros(self.members.size)
        # Grown with room to spare. `_known` is the column that each slot's entries are for.
        self._gram, self._store = np.empty((0, 0)), np.empty((0, design.roots.size))
        self._known = np.empty(0, np.intp)

    def admit(self, new: IntArray, slots: IntArray) -> None:
        """Put new columns into ascending ``slots``, in place of idle members or after the last."""
        if new.size:
            size = max(self.members.size, slots[-1] + 1)
            self.members, self.coef, self.trend = (
                _enlarged(each, size) for each in (self.members, self.coef, self.trend)
            )
            self.members[slots] = new

    def gram(self) -> tuple[FloatArray, Matrix, FloatArray | None]:
        """The members' Gram matrix, in the corner of a larger one, and ``design.columns`` of them.

        Only the rows of new members are computed.
        """
        members, held, size = self.members, self._known.size, self.members.size
        stale = np.ones(size, bool)
        np.not_equal(members[:held], self._known, out=stale[:held])
        slots, self._known = stale.nonzero()[0], members
        if size > len(self._gram):
            room = min(size + size // 2 + 32, self.design.scale.size)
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


def _enlarged(array: np.ndarray, *shape: int) -> np.ndarray:
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
