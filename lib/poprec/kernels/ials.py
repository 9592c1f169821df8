"""One side's step of iALS, by conjugate gradients. Factor matrices come from `lanes.padded`."""

from functools import cache
from typing import Any

import numpy as np

from poprec.kernels.jit import kernel
from poprec.kernels.lanes import dot, load_wide, prefetch, store

Array = np.ndarray

STEPS = 3


@cache
def solving_kernel(width: int) -> Any:
    """The solver, compiled for factor matrices of one padded width."""
    # The products of so many items are taken before any is added. For a wide row, doing both at
    # once runs out of registers.
    chunk = 1 if width <= 32 else 16

    def solve(
        indptr: Array, items: Array, p: Array, q: Array, diagonal: Array, ridges: Array
    ) -> None:
        """Move each p_u towards the solution of (Σ q_i·q_iᵀ + diagonal + ridge_u)·p_u = Σ q_i,
        with sums over the user's items. `diagonal` is a matrix of one row."""
        shared = load_wide(diagonal, 0, width)
        weights = np.empty(chunk, np.float32)

        def add_items(sums: Any, first: int, last: int, vector: Any, is_residual: bool) -> Any:
            """sums + Σ (q_i·vector)·q_i, or for the residual sums + Σ (1 − q_i·vector)·q_i."""
            for start in range(first, last, chunk):
                count = 1 if chunk == 1 else min(chunk, last - start)
                for t in range(count):
                    weights[t] = dot(load_wide(q, items[np.uint64(start + t)], width), vector)
                    if is_residual:  # which is the first pass over these items
                        weights[t] = np.float32(1) - weights[t]
                        ahead = items[np.uint64(min(start + t + 8, len(items) - 1))] * width
                        for offset in range(0, min(width, 64), 16):
                            prefetch(q, ahead + offset)
                for t in range(count):
                    sums = sums + weights[t] * load_wide(q, items[np.uint64(start + t)], width)
            return sums

        for user in range(len(p)):
            first, last, ridge = indptr[user], indptr[user + 1], ridges[user]
            x = load_wide(p, user, width)
            residual = add_items(-1 * (shared * x + ridge * x), first, last, x, True)
            direction, size = residual, dot(residual, residual)
            for _ in range(STEPS):
                if size < 1e-20:  # solved, and the next step would divide by 0
                    break
                image = shared * direction + ridge * direction
                image = add_items(image, first, last, direction, False)
                step = size / dot(direction, image)
                x, residual = x + step * direction, residual - step * image
                before, size = size, dot(residual, residual)
                direction = residual + size / before * direction
            store(p, user, x)

    solve.__qualname__ += f"_{width}"  # numba names its cache files after this
    return kernel(solve, fastmath={"contract"})
