"""The graph kernels against dense matrices, and their gradients against torch's."""

import numpy as np
import pytest
from scipy import sparse

from poprec.kernels.graph import AHEAD, PART, Links, add_gradient, mean_of_layers, pair_scores


def plain_mean(rated, table, layers):
    links = np.block([[0 * rated @ rated.T, rated], [rated.T, 0 * rated.T @ rated]])
    graph = links / np.sqrt(np.outer(links.sum(0), links.sum(0)))
    return np.mean([np.linalg.matrix_power(graph, k) @ table for k in range(layers + 1)], axis=0)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_the_kernel_gives_the_mean_of_the_layers(small, layers):
    rng, rated = np.random.default_rng(layers), small.rated
    graph = sparse.block_array([[None, rated], [rated.T, None]], format="csr")
    rows = rng.permutation(graph.shape[0])
    graph = graph[rows][:, rows]
    table = rng.standard_normal((len(rows), 2 * PART), np.float32)
    out, scratch = np.empty_like(table), np.empty((2 * len(rows), PART), np.float32)
    for part in range(2):
        links = Links(graph.indptr, np.pad(graph.indices, (0, AHEAD)).astype(np.uint32), rows)
        mean_of_layers(links, layers, table, part, scratch, out)
    np.testing.assert_allclose(out, plain_mean(rated.toarray(), table, layers), atol=1e-5)


def test_the_scores_and_their_gradient_add_up_repeated_rows():
    rng = np.random.default_rng(0)
    table = rng.standard_normal((9, 3 * PART), np.float32)
    users, items = rng.integers(4, size=30), rng.integers(4, 9, size=(2, 30))
    expected = (table[users] * table[items]).sum(-1)
    np.testing.assert_allclose(pair_scores(table, users, items), expected, atol=1e-4)

    slopes, out = rng.standard_normal((2, 30), np.float32), np.zeros_like(table)
    add_gradient(table, users, items, slopes, out)
    pairs = np.zeros((9, 9))
    np.add.at(pairs, (users, items), slopes)
    np.testing.assert_allclose(out, (pairs + pairs.T) @ table, atol=1e-4)


@pytest.mark.torch
@pytest.mark.parametrize("layers", [1, 3])
def test_products_and_gradients_equal_those_of_torch(small, layers):
    import torch

    from poprec.models.factors.graph import KernelGraph, TorchGraph

    rng = np.random.default_rng(0)
    start = rng.standard_normal((sum(small.matrix.shape), 2 * PART), np.float32)
    users = torch.tensor(small.user_rows, dtype=torch.int64)
    items = torch.tensor(np.stack([small.item_rows, rng.permutation(small.item_rows)])).long()
    own, kernels = TorchGraph(small, layers, "cpu"), KernelGraph(small, layers, 2 * PART)

    def back_from(final, graph):
        graph.scores(final, users, items + len(small.users)).sigmoid().sum().backward()

    table = torch.tensor(start, requires_grad=True)
    expected = own.mean_of_layers(table, torch.empty_like(table))
    back_from(expected, own)  # by torch's own gradient of the sparse product
    plain = plain_mean(small.rated.toarray(), start, layers)
    np.testing.assert_allclose(expected.detach(), plain, atol=1e-5)

    final = kernels.mean_of_layers(table.detach(), torch.empty_like(table)).requires_grad_()
    back_from(final, kernels)
    gradient = kernels.mean_of_layers(final.grad, torch.empty_like(table))
    torch.testing.assert_close((final, gradient), (expected, table.grad), rtol=1e-3, atol=1e-4)
