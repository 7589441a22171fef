"""Preconditioned conjugate gradients, on planes."""

from collections.abc import Callable

import numpy as np

from priorfit.images.picture import Planes


def conjugate_gradients(
    apply: Callable[[Planes], Planes],
    precondition: Callable[[Planes], Planes],
    solution: Planes,
    residual: Planes,
    tolerance: float,
    most_steps: int,
) -> bool:
    """Improve ``solution`` and its ``residual`` in place, and say whether the preconditioned
    residual, which estimates the error, fell to ``tolerance`` everywhere."""
    direction, previous = np.zeros_like(solution), 1.0
    for _ in range(most_steps):
        error = precondition(residual)
        size = float(np.vdot(residual, error))
        if size <= 0 or max(error.max(), -error.min()) <= tolerance:
            return True
        direction *= size / previous
        direction += error
        image = apply(direction)
        step, previous = size / float(np.vdot(direction, image)), size
        solution += np.multiply(direction, step, out=error)
        residual -= np.multiply(image, step, out=image)
    return False
