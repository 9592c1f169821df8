"""LightGCN (He et al. 2020), the base of every method that is a loss. Only a fit needs torch."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from importlib.util import find_spec
from math import ceil
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy import sparse

from poprec.data.ratings import Ratings
from poprec.errors import SettingsError
from poprec.models.base import Recommender, Users, checked
from poprec.models.factors.svdpp import Factors
from poprec.resources import progress, require_memory, serial_blas

if TYPE_CHECKING:
    from torch import Tensor

    from poprec.models.factors.training import Batch, Trainer

_STEPS_PER_EPOCH, _SMALLEST_BATCH = 16, 1024
_FOLD_IN_RIDGE = 0.1


@checked
class LightGCN(Recommender):
    """Matrix factorisation whose vectors are smoothed over the graph of users and items.

    He et al., "LightGCN", SIGIR 2020. Every rating counts as one interaction. E has a vector for
    each user and item, and Â links user u to item i with the weight 1/√(n_u·n_i). The final
    vectors p and q are the mean of E, ÂE, ..., Â^L·E, and the score is s_ui = p_u·q_i.

    A subclass writes `loss`. It may add `initial_parameters`, and a `score` of its own from
    `user_vectors(users)`, `q_` and `parameters_`. `losses_` has the mean loss of each epoch.

    Args:
        layers: L. With 0, this is plain matrix factorisation.
        batch_size: the most pairs in one step of Adam. Each step passes over the whole graph, so
            by default an epoch has 16 steps, or fewer on small data (ours).
        epochs: tuning stops at the best epoch up to this one.
        regularisation: λ in the penalty λ/2·(|e_u|² + |e_i|² + |e_j|²), on the rows of E.
        seed: draws the initial vectors, the order of the pairs and the negatives.
    """

    factors: Factors = 64
    layers: Annotated[int, Field(ge=0, le=16)] = 2
    batch_size: PositiveInt | None = None
    epochs: PositiveInt = 50
    learning_rate: PositiveFloat = 0.02
    regularisation: NonNegativeFloat = 0.002
    device: Literal["cpu", "cuda"] = "cpu"
    seed: NonNegativeInt = 0

    grid: ClassVar[dict[str, list[Any]]] = {
        "learning_rate": [0.01, 0.03],
        "regularisation": [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03],
    }

    def loss(self, batch: "Batch") -> "Tensor":
        """BPR's: the mean of softplus(s_uj − s_ui). The penalty is added to any loss."""
        from torch.nn.functional import softplus

        return softplus(batch.negative_scores - batch.positive_scores).mean()

    def initial_parameters(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """More arrays to learn, by name. They are `batch.parameters`, and then `parameters_`."""
        return {}

    def score(self, users: Users) -> np.ndarray:
        return self.user_vectors(users) @ self.q_.T

    def user_vectors(self, users: Users) -> np.ndarray:
        """p_u for each user. A new user's is predicted from their items' vectors (ours)."""
        return self._profiles(users.rated) @ self._fold_in if users.new else self.p_[users.rows]

    def learn(self, train: Ratings) -> None:
        with self._trainer() as trainer:
            for _ in progress(range(self.epochs), f"{type(self).__name__} epochs"):
                trainer.epoch()
            self._keep(trainer)

    def fit_until_best(self, train: Ratings, merit: Callable[[Self], float]) -> Self:
        """A fitted copy whose `epochs`, at most this model's, gives the highest `merit`.

        Judging costs about as much as an epoch, so each judged epoch is a fifth later than the one
        before. Training stops at 1.5 times the best epoch plus 15 (ours).
        """
        best, highest, judged = self, -np.inf, 0
        with self._started(train)._trainer() as trainer:
            for epoch in progress(range(1, self.epochs + 1), f"{type(self).__name__} epochs"):
                trainer.epoch()
                if epoch < min(1.2 * judged, self.epochs):
                    continue
                model, judged = self._started(train, epochs=epoch), epoch
                model._keep(trainer)
                value = np.nan_to_num(merit(model), nan=-np.inf)
                if epoch == 1 or value > highest:
                    best, highest = model, value
                elif epoch >= 1.5 * best.epochs + 15:
                    break
        return best

    def require_torch(self) -> None:
        """Say what to install, if a fit cannot run. This does not import torch, which is slow."""
        if find_spec("torch") is None:
            raise SettingsError(
                f"Fitting {type(self).__name__} needs PyTorch, which is the extra poprec[torch]. "
                "Install it with: pip install torch"
            )

    @property
    def pairs_per_batch(self) -> int:
        return self.batch_size or max(_SMALLEST_BATCH, ceil(len(self.train) / _STEPS_PER_EPOCH))

    def _trainer(self) -> AbstractContextManager["Trainer"]:
        name, k = type(self).__name__, self.factors
        self.require_torch()
        from poprec.models.factors.training import trainer

        size = 40 * k * sum(self.train.matrix.shape) + 100 * len(self.train)
        require_memory(size, f"{name} with {k} factors", "Use fewer factors.")
        return trainer(self)

    def _keep(self, trainer: "Trainer") -> None:
        self.p_, self.q_, self.parameters_ = trainer.learned()
        self.losses_ = np.array(trainer.losses)

    def _profiles(self, rated: sparse.csr_array) -> np.ndarray:
        """For each user, the mean of their items' vectors, and a 1."""
        counts = np.diff(rated.indptr)[:, None]
        return np.hstack([rated @ self.q_ / counts, np.ones_like(counts)])

    @cached_property
    def _fold_in(self) -> np.ndarray:
        """A ridge regression of the known users' vectors on their profiles. It suits any loss."""
        profiles = self._profiles(self.train.rated)
        with serial_blas():
            gram = profiles.T @ profiles
            ridge = _FOLD_IN_RIDGE * gram.diagonal()[:-1].mean() * np.eye(len(gram))
            return np.linalg.lstsq(gram + ridge, profiles.T @ self.p_)[0]
