"""The catalogue's head and tail, and how a user's ratings are spread over them."""

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from poprec.data.ratings import Ratings, as_ones
from poprec.models.ties import highest_first, lots_of

BAND_EDGES = (0.2, 0.8)
"""The shares of all ratings at which the middle band and the tail band begin."""


def in_head(train: Ratings, lots: np.ndarray | None = None) -> np.ndarray:
    """Whether each item is in the head (see `Ratings.with_head`). Ties go by lot."""
    kind, share = train.head
    if kind == "ratings":
        return ratings_ahead(train, lots) < share * len(train)
    head = np.zeros(len(train.items), bool)
    head[_most_rated_first(train, lots)[: max(1, round(share * len(head)))]] = True
    return head


def bands(train: Ratings, lots: np.ndarray | None = None) -> np.ndarray:
    """0, 1 or 2 for each item: whether its ratings start in the first 20% of all ratings, counted
    from the most rated item down, in the next 60% or in the last 20%."""
    return np.digitize(ratings_ahead(train, lots), np.multiply(BAND_EDGES, len(train)))


def band_profile(stars: sparse.csr_array, bands: np.ndarray) -> np.ndarray:
    """Users x 3: each band's share of a user's stars, or of their items if all have 0 stars.

    A user with no item gets zeros.
    """
    membership = np.eye(3)[bands]
    totals = stars @ membership
    starless = ~totals.any(axis=1)
    if starless.any():
        totals[starless] = (as_ones(stars) @ membership)[starless]
    sums = totals.sum(axis=1, keepdims=True)
    return totals / np.where(sums > 0, sums, 1)


def jensen_shannon(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The divergence between distributions along the last axis, in bits: from 0 to 1."""
    middle = np.add(p, q) / 2
    return (rel_entr(p, middle) + rel_entr(q, middle)).sum(axis=-1) / (2 * np.log(2))


def _most_rated_first(train: Ratings, lots: np.ndarray | None) -> np.ndarray:
    return highest_first(train.item_counts, lots_of(train.items) if lots is None else lots)


def ratings_ahead(train: Ratings, lots: np.ndarray | None = None) -> np.ndarray:
    """For each item, the ratings of all that come before it, from the most rated down."""
    order = _most_rated_first(train, lots)
    ahead = np.empty(len(order))
    ahead[order] = train.item_counts[order].cumsum() - train.item_counts[order]
    return ahead
