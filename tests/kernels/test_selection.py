import numpy as np
import pytest

from poprec.kernels.selection import top_n


@pytest.mark.parametrize("seed", range(40))
def test_top_n_sorts_by_score_and_then_by_lot(seed):
    rng = np.random.default_rng(seed)
    width, n = (
        rng.choice([1, 7, 255, 256, 257, 1000, 5003]),
        rng.choice([1, 2, 20, 33, 100, 600, 2500]),
    )
    scores = rng.normal(size=(5, width)).round(rng.choice([0, 1, 6])).astype(np.float32)
    scores[rng.random(scores.shape) < rng.choice([0, 0.5, 0.999])] = -np.inf
    scores[0].sort()
    scores[1] = 1
    floor = rng.choice([-np.inf, 0])
    lots = rng.permutation(scores.size).reshape(scores.shape).astype(np.float32)
    lots = lots if seed % 2 else lots[0]
    columns, values = top_n(scores, n, floor, lots)
    ties = np.broadcast_to(lots, scores.shape)
    for row, tie, found, kept in zip(scores, ties, columns, values, strict=True):
        expected = [
            j for j in sorted(range(width), key=lambda j: (-row[j], -tie[j])) if row[j] > floor
        ][:n]
        assert found.tolist() == expected + [-1] * (n - len(expected))
        assert kept[: len(expected)].tolist() == row[expected].tolist()
