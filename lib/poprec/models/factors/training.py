"""The training loop of `LightGCN`, and the batches that a loss gets. This file needs torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import FiniteFloat
from torch import Tensor

from poprec.arguments import Count, checked_arguments
from poprec.errors import DataError, DivergenceError, SettingsError
from poprec.kernels.bpr import draw_triples
from poprec.kernels.graph import PART
from poprec.models.factors.graph import KernelGraph, TorchGraph, empty_like
from poprec.models.factors.negatives import Negatives

if TYPE_CHECKING:
    from poprec.models.factors.lightgcn import LightGCN


@dataclass
class Batch:
    """Triples of a user u, one of their items i, and an item j that they do not have.

    Everything is a tensor. Vectors are the final ones, after the layers.
    """

    users: Tensor
    """The row of each u. `positives` has the rows of i, and `negatives` those of j."""
    positives: Tensor
    negatives: Tensor
    user_counts: Tensor
    """n_u for every user of the training set, and `item_counts` has n_i for every item."""
    item_counts: Tensor
    parameters: dict[str, Tensor]
    """The current values of the model's `initial_parameters`."""
    _trainer: "Trainer"
    _table: Tensor

    @cached_property
    def p(self) -> Tensor:
        """The vector of every user of the training set."""
        return self._table[: len(self.user_counts), : self._trainer.model.factors]

    @cached_property
    def q(self) -> Tensor:
        """The vector of every item."""
        return self._table[len(self.user_counts) :, : self._trainer.model.factors]

    @property
    def user_vectors(self) -> Tensor:
        return self._vectors[0]

    @property
    def positive_vectors(self) -> Tensor:
        return self._vectors[1]

    @property
    def negative_vectors(self) -> Tensor:
        return self._vectors[2]

    @property
    def positive_scores(self) -> Tensor:
        """s_ui = p_u·q_i"""
        return self._scores[0]

    @property
    def negative_scores(self) -> Tensor:
        """s_uj = p_u·q_j"""
        return self._scores[1]

    @checked_arguments
    def draw_items(self, count: Count, power: FiniteFloat = 0) -> Tensor:
        """A row of `count` more items for each triple, none of which its user has. They are drawn
        with replacement, in proportion to n^power, where n is at least 1."""
        items = self._trainer.negatives(power).draw(self.users.cpu().numpy(), count)
        return torch.from_numpy(items).to(self.users.device)

    def scores(self, items: Tensor) -> Tensor:
        """Each triple's user's scores for a row of items, such as those of `draw_items`."""
        if items.ndim != 2 or len(items) != len(self.users):
            raise SettingsError(f"scores takes a row of items for each triple, not {items.shape}.")
        rows = torch.arange(len(self.user_counts), len(self._table), device=items.device)[items]
        return self._trainer.graph.scores(self._table, self.users, rows.T.contiguous()).T

    @cached_property
    def _rows(self) -> Tensor:
        """The rows of u, i and j in the table."""
        first = len(self.user_counts)
        return torch.stack([self.users, self.positives + first, self.negatives + first])

    @cached_property
    def _scores(self) -> Tensor:
        return self._trainer.graph.scores(self._table, self.users, self._rows[1:])

    @cached_property
    def _vectors(self) -> list[Tensor]:
        """In one look-up, since the gradient of each is as large as the table."""
        vectors = self._table.index_select(0, self._rows.ravel())[:, : self._trainer.model.factors]
        return [each.clone() for each in vectors.chunk(3)]  # a loss may change one in place


class Trainer:
    """Adam on a model's loss. NumPy draws all random numbers, so every device gets the same."""

    def __init__(self, model: "LightGCN") -> None:
        if model.device != "cpu" and not torch.cuda.is_available():
            raise SettingsError('PyTorch finds no GPU here. Use device="cpu".')
        train, k = model.train.interactions, model.factors
        self.model, self.rng = model, np.random.default_rng(model.seed)
        self.negatives = cache(partial(Negatives, train, self.rng.spawn(1)[0]))
        self.counts = self._tensor(train.user_counts), self._tensor(train.item_counts)
        start = self.rng.standard_normal((sum(train.matrix.shape), k), np.float32) * 0.1 / k**0.5
        # The columns that fill up a row for the kernels get no gradient, and so they stay 0.
        table = self._tensor(np.pad(start, [(0, 0), (0, -k % PART)]))
        self.table = empty_like(table).copy_(table)
        self.graph = (
            KernelGraph(train, model.layers, self.table.shape[1])
            if model.device == "cpu"
            else TorchGraph(train, model.layers, model.device)
        )
        self.parameters = {
            name: self._tensor(values).requires_grad_()
            for name, values in model.initial_parameters(self.rng).items()
        }
        learned = [self.table, *self.parameters.values()]
        rate, self.penalty = model._rate_and_penalty()
        self.optimiser = torch.optim.Adam(learned, rate, fused=True)
        self.losses: list[float] = []

    def epoch(self) -> None:
        """Visit every training pair once, in a new order and with a new negative item."""
        matrix, size = self.model.train.interactions.matrix, self.model.pairs_per_batch
        users, chances = np.arange(matrix.shape[0]), np.ones(matrix.shape[1], np.int32)
        triples = draw_triples(users, matrix.indptr, matrix.indices, chances, self.rng)
        if not len(triples):
            raise DataError("Every user has every item, so there is no negative item to draw.")
        shuffled = triples.take(self.rng.permutation(len(triples)), axis=0)
        rows = torch.from_numpy(shuffled.T.astype(np.int64, order="C")).to(self.model.device)
        # Adam would take as long a step for a last batch of a few pairs, so all are of one size.
        batches = rows.tensor_split(ceil(len(triples) / size), dim=1)
        self.losses.append(torch.stack([self._step(*batch) for batch in batches]).mean().item())
        if not (np.isfinite(self.losses[-1]) and self.table.sum().isfinite()):
            raise DivergenceError(
                f"The loss of {type(self.model).__name__} or its gradient became NaN or infinite "
                f"in epoch {len(self.losses)}. Check the loss, or lower learning_rate."
            )

    def learned(self) -> dict[str, Any]:
        """Copies of the users' and items' final vectors, and of the model's own parameters."""
        table = _array(self._propagated(self.table)[:, : self.model.factors])
        p, q = np.split(table, [len(self.counts[0])])
        parameters = {name: _array(values) for name, values in self.parameters.items()}
        return {"p_": p, "q_": q, "parameters_": parameters, "losses_": np.array(self.losses)}

    def _step(self, users: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
        model, table = self.model, self.table
        rows, final = (users, positives, negatives), self._propagated(table).requires_grad_()
        batch = Batch(*rows, *self.counts, self.parameters, self, final)
        loss = model.loss(batch)
        for values in self.parameters.values():
            values.grad = None
        if isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad:
            self._refuse_untrained(loss, final)
            loss.backward()
        if final.grad is None:
            raise SettingsError(
                f"{type(model).__name__}.loss must return one number, such as a .mean(), that "
                "torch's functions computed from the batch's scores or vectors."
            )
        # Â is symmetric, so the gradient goes back through the same product.
        table.grad = self._propagated(final.grad, out=table.grad)
        # The gradient of λ/2·(|e_u|² + |e_i|² + |e_j|²), averaged over the batch.
        times = batch._rows.ravel().bincount(minlength=len(table)).float()
        table.grad.addcmul_(times[:, None], table, value=self.penalty / len(users))
        self.optimiser.step()
        return loss.detach()

    def _refuse_untrained(self, loss: Tensor, final: Tensor) -> None:
        """Weights that Adam does not know would keep their random start, and not be saved."""
        known, steps, seen = {final, *self.parameters.values()}, [loss.grad_fn], {loss.grad_fn}
        for step in filter(None, steps):  # back through the calculation, to each tensor it began at
            if getattr(step, "variable", final) not in known:
                raise SettingsError(
                    f"{type(self.model).__name__}.loss uses weights that would never be trained, "
                    "such as a torch.nn.Linear's. Return their start from initial_parameters, and "
                    "use batch.parameters. For weights that should stay fixed, use .detach()."
                )
            steps += (new := {before for before, _ in step.next_functions} - seen)
            seen |= new

    def _propagated(self, table: Tensor, out: Tensor | None = None) -> Tensor:
        if not self.model.layers:
            return table.detach()
        return self.graph.mean_of_layers(table, empty_like(table) if out is None else out)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.model.device)


@contextmanager
def trainer(model: "LightGCN") -> Iterator[Trainer]:
    """Torch is held to one thread, as its rounding depends on how it divides the work."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    # A user's loss may draw from torch's global generator. Ours do not, so threads can share it.
    own_code = not model.thread_safe
    gpus = ["cuda"] if model.device != "cpu" and torch.cuda.is_available() else []
    try:
        with torch.random.fork_rng(gpus, enabled=own_code), torch.enable_grad():
            if own_code:  # torch.manual_seed would reseed every GPU, also in a fit on the CPU
                torch.default_generator.manual_seed(model.seed)
            if own_code and gpus:
                torch.cuda.manual_seed(model.seed)
            yield Trainer(model)
    finally:
        torch.set_num_threads(threads)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()
