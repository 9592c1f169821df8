"""Almu's Eq. 5: a target's mean, shifted by how a rater's ratings of its neighbours deviate."""

import numpy as np
from scipy import sparse

from poprec.data.ratings import with_values
from poprec.kernels.similarity import Evidence, mean_deviations, overlapping_deviations
from poprec.models.neighbours.cells import Cells
from poprec.models.neighbours.similarity import Similarity, deviations
from poprec.models.neighbours.space import HELD_CELLS, parts
from poprec.resources import blocks, parallel_map


class Equation5:
    """The shift Σ sim·(R − R̄)/Σ sim, over the k most similar of the targets that a rater rated.

    `cells` are raters x targets.
    """

    def __init__(self, space: Similarity, cells: Cells, k: int) -> None:
        self.space, self.cells, self.means = space, cells, space.means
        stars, k = cells.stars, min(k, len(self.means))
        self._deviations = with_values(stars, deviations(stars.data, self.means[stars.indices]))
        self._evidence = Evidence(parts(self._deviations), cells.weights, k, space.lots)

    def of_pairs(self, targets: np.ndarray, raters: np.ndarray) -> np.ndarray:
        """The shift for each pair of rows; NaN if there is no neighbour, or a row is -1."""
        known = np.flatnonzero((targets >= 0) & (raters >= 0))
        distinct, slots = np.unique(targets[known], return_inverse=True)
        pairs_of = sparse.csr_array(
            (np.ones(len(known)), (slots, known)), (len(distinct), len(targets))
        )
        space, evidence, shifts = self.space, self._evidence, np.full(len(targets), np.nan)

        def shift(job: tuple[np.ndarray, bool]) -> None:
            places, is_light = job
            rows, pairs = pairs_of[places].tocoo().coords
            own = raters[pairs].astype(np.int64)
            if is_light:
                overlaps = space.overlaps(targets[pairs], space.targets)
                shifts[pairs] = overlapping_deviations(*overlaps, own, evidence)
            else:
                shifts[pairs] = mean_deviations(
                    space.block(distinct[places]), rows.astype(np.int64), own, evidence
                )

        parallel_map(shift, space.jobs(distinct, space.targets), "Predictions")
        return shifts

    def of_raters(self, raters: np.ndarray) -> np.ndarray:
        """Some raters x all targets; 0 where there is no neighbour."""
        n, centred = len(self.means), self._deviations
        rated = np.unique(centred[raters].indices)
        if 2 * len(rated) < n and len(rated) * n <= HELD_CELLS:
            # Similarity is symmetric, so the few rows of what they rated hold all that is needed.
            places = np.zeros(n, centred.indices.dtype)
            places[rated] = np.arange(len(rated))
            cells = centred.indptr, places[centred.indices], centred.data
            narrow = self._evidence._replace(deviations=cells, lots=self.space.lots[rated])
            return self._grid(np.ascontiguousarray(self.space.block(rated).T), raters, narrow).T
        shifts = parallel_map(
            lambda some: self._grid(self.space.block(np.r_[some]), raters, self._evidence),
            blocks(n, n),
        )
        return np.concatenate(shifts).T

    def of_targets(self, similarities: np.ndarray) -> np.ndarray:
        """Some targets, given by their similarities, x all raters; 0 with no neighbour."""
        raters = np.arange(self._deviations.shape[0])
        shifts = parallel_map(
            lambda row: self._grid(row[None], raters, self._evidence), similarities
        )
        return np.reshape(shifts, (len(similarities), len(raters)))

    def _grid(self, similarities: np.ndarray, raters: np.ndarray, evidence: Evidence) -> np.ndarray:
        rows = np.repeat(np.arange(len(similarities)), len(raters))
        everyone = np.tile(raters.astype(np.int64), len(similarities))
        shifts = mean_deviations(similarities, rows, everyone, evidence)
        return np.nan_to_num(shifts, copy=False).reshape(len(similarities), len(raters))
