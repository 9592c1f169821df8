"""LightGCN's two costly steps on tensors: the layers and the scores. This file needs torch.

A table has a row for each user and then for each item.
"""

import warnings
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from poprec.data.ratings import Ratings
from poprec.kernels.graph import AHEAD, PART, Links, add_gradient, mean_of_layers, pair_scores
from poprec.kernels.lanes import padded
from poprec.resources import parallel_map


def adjacency(train: Ratings) -> sparse.csr_array:
    """Â: the symmetric graph of users and items, with the weights 1/√(n_u·n_i)."""
    n_u, n_i = train.user_counts.clip(1), train.item_counts.clip(1)
    pairs = train.rated / np.sqrt(n_u)[:, None] / np.sqrt(n_i)
    return sparse.block_array([[None, pairs], [pairs.T, None]], format="csr", dtype=np.float32)


def empty_like(table: Tensor) -> Tensor:
    """On a CPU the memory is NumPy's, whose large pages are quicker to get and to search."""
    if table.is_cuda:
        return torch.empty_like(table)
    memory = torch.from_numpy(np.empty(table.numel() + PART, np.float32))
    start = -memory.data_ptr() // 4 % PART  # so that rows start on a cache line
    return memory[start : start + table.numel()].view(table.shape)


class TorchGraph:
    """By torch's own operations, which run on any device."""

    def __init__(self, train: Ratings, layers: int, device: str) -> None:
        graph, self.layers = adjacency(train), layers
        indptr, indices, weights = map(torch.from_numpy, (graph.indptr, graph.indices, graph.data))
        with warnings.catch_warnings(action="ignore"):  # torch calls its CSR tensors "beta"
            self.matrix = torch.sparse_csr_tensor(
                indptr, indices, weights, graph.shape, device=device
            )

    def mean_of_layers(self, table: Tensor, out: Tensor) -> Tensor:
        """out = (E + ÂE + ... + Â^L·E)/(L + 1), as E + Â(E + Â(...))."""
        total = table
        for _ in range(self.layers):
            total = table + self.matrix @ total
        return out.copy_(total / (self.layers + 1))

    def scores(self, table: Tensor, users: Tensor, items: Tensor) -> Tensor:
        """The inner product of each user's row with that of each item in their column."""
        return (table[users] * table[items]).sum(-1)


class KernelGraph:
    """The same by our kernels, which are many times faster on a CPU."""

    def __init__(self, train: Ratings, layers: int, width: int) -> None:
        # In the order of their degrees, so that the processor foresees where each loop ends.
        users, items = (n.argsort(stable=True) for n in (train.user_counts, train.item_counts))
        rows = np.append(users, items + len(users))
        graph = adjacency(train)[rows][:, rows].tocsc()  # which sorts the neighbours
        self.links = Links(graph.indptr, np.pad(graph.indices, (0, AHEAD)).astype(np.uint32), rows)
        self.scratch = [padded(np.zeros((2 * len(rows), PART))) for _ in range(width // PART)]
        self.layers = layers

    def mean_of_layers(self, table: Tensor, out: Tensor) -> Tensor:
        table = table.contiguous()

        def fill(part: int) -> None:
            scratch = self.scratch[part]
            mean_of_layers(self.links, self.layers, table.numpy(), part, scratch, out.numpy())

        parallel_map(fill, range(len(self.scratch)))
        return out

    def scores(self, table: Tensor, users: Tensor, items: Tensor) -> Tensor:
        return _Scores.apply(table, users.numpy(), items.numpy())


class _Scores(torch.autograd.Function):
    """Torch would first copy every row of the batch, which takes most of its time."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, users: np.ndarray, items: np.ndarray) -> Tensor:
        ctx.arrays = table.detach().numpy(), users, items
        return torch.from_numpy(pair_scores(*ctx.arrays))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor, None, None]:
        out = empty_like(torch.from_numpy(ctx.arrays[0])).zero_()
        add_gradient(*ctx.arrays, slopes.contiguous().numpy(), out.numpy())
        return out, None, None
