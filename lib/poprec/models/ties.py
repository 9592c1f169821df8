"""The one fixed random order in which ties are broken.

The order of the IDs must not decide: old items often have low IDs, and the split ra tests them.
"""

from functools import lru_cache

import numpy as np
import pandas as pd

from poprec.data.ids import Vocabulary


@lru_cache(maxsize=8)
def lots_of(known: Vocabulary) -> np.ndarray:
    """A different number for each ID, in the order of their hashes. The higher one wins a tie."""
    hashes = pd.util.hash_array(known.ids, categorize=False)
    hashes[hashes == 0] = 1 << 63  # the ID 0 hashes to 0, and would win every tie
    return ranks(np.argsort(hashes))


def highest_first(values: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """The places of `values` from the highest down, with ties by lot."""
    by_lot = np.argsort(-lots)
    return by_lot[np.argsort(-values[by_lot], kind="stable")]


def ranks(order: np.ndarray) -> np.ndarray:
    """For each place, a number that is the higher the earlier it comes in `order`."""
    numbers = np.empty(len(order), np.float32)
    numbers[order] = np.arange(len(order), 0, -1)
    return numbers
