"""LightGCN (He et al. 2020), the base of every method that is a loss. Only a fit needs torch."""

from functools import cached_property
from importlib.util import find_spec
from math import ceil
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy import sparse

from poprec.errors import SettingsError
from poprec.models.base import Users, checked
from poprec.models.epochs import Epochs, Iterative
from poprec.models.factors.svdpp import Factors
from poprec.models.products import VectorProduct
from poprec.resources import require_memory, serial_blas

if TYPE_CHECKING:
    from torch import Tensor

    from poprec.models.factors.training import Batch

_STEPS_PER_EPOCH, _SMALLEST_BATCH = 16, 1024
_FOLD_IN_RIDGE = 0.1


@checked
class LightGCN(Iterative, VectorProduct):
    """Matrix factorisation whose vectors are smoothed over the graph of users and items.

    He et al., "LightGCN", SIGIR 2020. It learns from `Ratings.interactions`. E has a vector for
    each user and item, and Â links user u to item i with the weight 1/√(n_u·n_i). The final
    vectors p and q are the mean of E, ÂE, ..., Â^L·E, and the score is s_ui = p_u·q_i.

    A subclass writes `loss`. It may add `initial_parameters`, and a `score` of its own from
    `user_vectors(users)`, `q_` and `parameters_`. `losses_` has the mean loss of each epoch.

    Args:
        layers: L. With 0, this is plain matrix factorisation.
        batch_size: the most pairs in one step of Adam. Each step passes over the whole graph, so
            by default an epoch has 16 steps, or fewer on small data (ours).
        epochs: tuning stops at the best epoch up to this one.
        learning_rate: by default 0.02, or 0.01 without layers, which would smooth Adam's noise.
        regularisation: λ in the penalty λ/2·(|e_u|² + |e_i|² + |e_j|²), on the rows of E. By
            default 0.002, or 0.005 without layers.
        seed: draws the initial vectors, the order of the pairs and the negatives.
    """

    factors: Factors = 64
    layers: Annotated[int, Field(ge=0, le=16)] = 2
    batch_size: PositiveInt | None = None
    epochs: PositiveInt = 50
    learning_rate: PositiveFloat | None = None
    regularisation: NonNegativeFloat | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    seed: NonNegativeInt = 0

    grid: ClassVar[dict[str, list[Any]]] = {
        "learning_rate": [0.01, 0.03],
        "regularisation": [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03],
    }
    stops_early = True
    _default_rates: ClassVar[tuple[float, float]] = 0.01, 0.02  # without layers, and with

    def loss(self, batch: "Batch") -> "Tensor":
        """BPR's: the mean of softplus(s_uj − s_ui). The penalty is added to any loss."""
        from torch.nn.functional import softplus

        return softplus(batch.negative_scores - batch.positive_scores).mean()

    def initial_parameters(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """More arrays to learn, by name. They are `batch.parameters`, and then `parameters_`."""
        return {}

    def user_vectors(self, users: Users) -> np.ndarray:
        """p_u for each user. A new user's is predicted from their items' vectors (ours)."""
        if users.new:
            return self._profiles(self.train.as_interactions(users.stars)) @ self._fold_in
        return self.p_[users.rows]

    def require_torch(self) -> None:
        """Say what to install, if a fit cannot run. This does not import torch, which is slow."""
        if find_spec("torch") is None:
            raise SettingsError(
                f"Fitting {type(self).__name__} needs PyTorch, which is the extra poprec[torch]. "
                "Install it with: pip install torch"
            )

    @property
    def pairs_per_batch(self) -> int:
        pairs = len(self.train.interactions)
        return self.batch_size or max(_SMALLEST_BATCH, ceil(pairs / _STEPS_PER_EPOCH))

    def _rate_and_penalty(self) -> tuple[float, float]:
        rate, penalty = self._default_rates[self.layers > 0], 0.002 if self.layers else 0.005
        given = self.regularisation
        return self.learning_rate or rate, penalty if given is None else given

    def _train_epochs(self) -> Epochs:
        name, k = type(self).__name__, self.factors
        self.require_torch()
        from poprec.models.factors.training import trainer

        size = 40 * k * sum(self.train.matrix.shape) + 100 * len(self.train)
        require_memory(size, f"{name} with {k} factors", "Use fewer factors.")
        with trainer(self) as training:
            while True:
                training.epoch()
                yield training.learned

    def _profiles(self, rated: sparse.csr_array) -> np.ndarray:
        """For each user, the mean of their items' vectors, and a 1."""
        counts = np.diff(rated.indptr)[:, None]
        return np.hstack([rated @ self.q_ / counts.clip(1), np.ones_like(counts)])

    @cached_property
    def _fold_in(self) -> np.ndarray:
        """A ridge regression of the known users' vectors on their profiles. It suits any loss."""
        profiles = self._profiles(self.train.interactions.rated)
        with serial_blas():
            gram = profiles.T @ profiles
            ridge = _FOLD_IN_RIDGE * gram.diagonal()[:-1].mean() * np.eye(len(gram))
            return np.linalg.lstsq(gram + ridge, profiles.T @ self.p_)[0]
