"""One side's step of iALS, by conjugate gradients. Factor matrices come from `lanes.padded`."""

from functools import cache
from typing import Any

import numpy as np

from poprec.kernels.jit import kernel
from poprec.kernels.lanes import dot, load_wide, prefetch, store

Array = np.ndarray

STEPS = 3
_CHUNK = 16
"""Items whose products are taken before any is added. Doing both at once runs out of registers."""


@cache
def solving_kernel(width: int) -> Any:
    """The solver, compiled for factor matrices of one padded width."""

    def solve(
        indptr: Array, items: Array, p: Array, q: Array, diagonal: Array, ridges: Array
    ) -> None:
        """Move each p_u towards the solution of (Σ q_i·q_iᵀ + diagonal + ridge_u)·p_u = Σ q_i,
        with sums over the user's items. `diagonal` is a matrix of one row."""
        shared = load_wide(diagonal, 0, width)
        weights = np.empty(_CHUNK, np.float32)
        for user in range(len(p)):
            first, last, ridge = indptr[user], indptr[user + 1], ridges[user]
            x = load_wide(p, user, width)
            residual = -1 * (shared * x + ridge * x)
            for start in range(first, last, _CHUNK):
                chunk = items[start : min(start + _CHUNK, last)]
                for t, item in enumerate(chunk):
                    ahead = items[min(start + t + 8, len(items) - 1)] * width
                    for offset in range(0, min(width, 64), 16):
                        prefetch(q, ahead + offset)
                    weights[t] = np.float32(1) - dot(load_wide(q, item, width), x)
                for t, item in enumerate(chunk):
                    residual = residual + weights[t] * load_wide(q, item, width)
            direction, size = residual, dot(residual, residual)
            for _ in range(STEPS):
                if size < 1e-20:  # solved, and the next step would divide by 0
                    break
                image = shared * direction + ridge * direction
                for start in range(first, last, _CHUNK):
                    chunk = items[start : min(start + _CHUNK, last)]
                    for t, item in enumerate(chunk):
                        weights[t] = dot(load_wide(q, item, width), direction)
                    for t, item in enumerate(chunk):
                        image = image + weights[t] * load_wide(q, item, width)
                step = size / dot(direction, image)
                x, residual = x + step * direction, residual - step * image
                before, size = size, dot(residual, residual)
                direction = residual + size / before * direction
            store(p, user, x)

    solve.__qualname__ += f"_{width}"  # numba names its cache files after this
    return kernel(solve, fastmath={"contract"})
