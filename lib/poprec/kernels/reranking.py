"""Saia's Algorithm 1 and its balanced form, for a block of users."""

import numpy as np

from poprec.kernels.jit import inlined, kernel, summing_kernel
from poprec.kernels.selection import select

Array = np.ndarray


@summing_kernel
def _sums(scores: Array, dpi: Array, cut: float) -> tuple[float, float]:
    """Σ|score| and Σ DPI over R."""
    score_sum = dpi_sum = 0.0
    for j in range(len(scores)):
        inside = scores[j] > cut
        score_sum += abs(np.float64(scores[j])) if inside else 0.0
        dpi_sum += dpi[j] * inside
    return score_sum, dpi_sum


@kernel
def _take(values: Array, places: Array) -> Array:
    """values[places], which numba takes a second longer to compile."""
    taken = np.empty(len(places), values.dtype)
    for k in range(len(places)):
        taken[k] = values[places[k]]
    return taken


@inlined
def _span(values: Array, scores: Array, cut: float) -> tuple[float, float]:
    """The lowest of `values` in R, and the distance from it to the highest."""
    low, high = np.inf, -np.inf
    for j in range(len(scores)):
        if scores[j] > cut:
            low, high = min(low, values[j]), max(high, values[j])
    return low, high - low


@kernel
def rerank(
    scores: Array,
    dpi: Array,
    favoured: Array,
    n: int,
    pool: int,
    window: float,
    weight: float,
    balanced: bool,
) -> tuple[Array, Array]:
    """Order each user's R by ρ, and follow it with the rest in the order of `scores`.

    A `pool` of 0 stands for every candidate. `favoured` lists all items by falling weight·DPI.
    Returns the items (-1 past the last), and four values for each: the new score, the two terms
    of ρ (NaN outside R) and the old score.
    """
    items = np.full((len(scores), n), -1, np.int32)
    values = np.full((4, len(scores), n), np.nan)
    leaders, members = np.empty(max(n, pool), np.int32), np.empty(len(dpi), np.int32)
    rho, ties = np.empty(len(dpi)), np.empty(len(dpi), np.float32)
    for user in range(len(scores)):
        s, listed = scores[user], items[user]
        found = select(s, s, -np.inf, leaders if pool else leaders[:1])
        if not found:
            continue
        best = np.float64(s[leaders[0]])
        cut = min(best - window, np.nextafter(best, -np.inf))  # the best is in R at any magnitude
        drawn = leaders[: min(found, pool)] if pool else favoured
        s_drawn, d_drawn = (_take(s, drawn), _take(dpi, drawn)) if pool else (s, dpi)
        if balanced:
            s_low, s_size = _span(s_drawn, s_drawn, cut)
            d_low, d_size = _span(d_drawn, s_drawn, cut)
        else:
            s_low = d_low = 0.0
            s_size, d_size = _sums(s_drawn, d_drawn, cut)
        s_scale = 1 / s_size if s_size > 0 else 0.0
        d_scale = weight / d_size if d_size > 0 else 0.0

        # With no pool, items come by falling DPI term. Once even the best score could not lift
        # one above all of the first n, none that follows can enter the list.
        size, bar = 0, np.inf
        for item in drawn:
            dpi_term = (dpi[item] - d_low) * d_scale
            if not pool and size >= n and (best - s_low) * s_scale + dpi_term < bar:
                break
            if s[item] > cut:
                members[size], ties[size] = item, s[item]
                rho[size] = (s[item] - s_low) * s_scale + dpi_term
                bar = min(bar, rho[size]) if size < n else bar
                size += 1

        inside = select(rho[:size], ties, -np.inf, listed)
        lowest = min(0.0, rho[listed[inside - 1]])
        if inside < n and not pool:
            found = select(s, s, -np.inf, leaders)
        for k in range(max(inside, min(found, n))):
            item = listed[k] = members[listed[k]] if k < inside else leaders[k]
            values[0, user, k] = lowest + s[item] - best
            values[3, user, k] = s[item]
            if k < inside:
                values[1, user, k] = (s[item] - s_low) * s_scale
                values[2, user, k] = (dpi[item] - d_low) * d_scale
                values[0, user, k] = values[1, user, k] + values[2, user, k]
    return items, values
