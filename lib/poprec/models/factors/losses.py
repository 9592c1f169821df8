"""Four ways to train against popularity. Each is written as a user's own loss would be.

Torch is imported inside each loss, so that a saved model loads without it.
"""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, FiniteFloat, NonNegativeFloat, PositiveFloat
from scipy.special import expit

from poprec.models.base import Users, checked
from poprec.models.factors.lightgcn import LightGCN

if TYPE_CHECKING:
    from torch import Tensor

    from poprec.models.factors.training import Batch

Exponent = Annotated[float, Field(ge=0, le=4)]


@checked
class IPS(LightGCN):
    """Inverse propensity scoring: a pair counts less in training if its item is popular.

    BPR's loss, weighted by n_i^−power and divided by the sum of the batch's weights.
    """

    power: Exponent = 0.5

    grid: ClassVar[dict[str, list[Any]]] = {
        "power": [0.1, 0.3, 0.6, 1],
        "regularisation": [0.0003, 0.002, 0.01],
    }

    def loss(self, batch: "Batch") -> "Tensor":
        from torch.nn.functional import softplus

        weights = batch.item_counts[batch.positives] ** -self.power
        errors = softplus(batch.negative_scores - batch.positive_scores)
        return (weights * errors).sum() / weights.sum()


@checked
class PD(LightGCN):
    """Popularity deconfounding: popularity explains clicks in training, and is left out of lists.

    Zhang et al., SIGIR 2021. BPR's loss on (elu(s_ui) + 1)·m_i^γ, with m_i = n_i / max n. The
    paper counts popularity by period; here it is one count over the training set.
    """

    gamma: Exponent = 0.1

    grid: ClassVar[dict[str, list[Any]]] = {
        "gamma": [0.02, 0.1, 0.25, 0.5],
        "regularisation": [0.0003, 0.002, 0.01],
    }

    def loss(self, batch: "Batch") -> "Tensor":
        from torch.nn.functional import elu, softplus

        popularity = (batch.item_counts / batch.item_counts.max()) ** self.gamma
        positive = (elu(batch.positive_scores) + 1) * popularity[batch.positives]
        negative = (elu(batch.negative_scores) + 1) * popularity[batch.negatives]
        return softplus(negative - positive).mean()


@checked
class MACR(LightGCN):
    """Counterfactual reasoning: learns what an item gets whoever the user is, and subtracts it.

    Wei et al., KDD 2021. With y_i = w·q_i, y_u = v·p_u and B(a, b) = softplus(−a) + softplus(b):

        loss   B(s_ui·σ(y_i)·σ(y_u), s_uj·σ(y_j)·σ(y_u)) + α·B(y_i, y_j) + β·B(y_u, y_u)
        score  (s_ui − c)·σ(y_i)·σ(y_u)

    The paper draws users with equal chances. Here a pair has the weight 1/n_u instead (ours).
    """

    regularisation: NonNegativeFloat = 1e-5
    c: FiniteFloat = 40.0
    alpha: NonNegativeFloat = 0.001
    beta: NonNegativeFloat = 0.001

    grid: ClassVar[dict[str, list[Any]]] = {
        "c": [0, 3, 15, 40],
        "regularisation": [0.00001, 0.0001, 0.001],
    }
    _scoring_settings: ClassVar[tuple[str, ...]] = ("c",)

    def initial_parameters(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: rng.normal(0, self.factors**-0.5, self.factors) for name in ("w", "v")}

    def loss(self, batch: "Batch") -> "Tensor":
        from torch.nn.functional import softplus

        weights = 1 / batch.user_counts[batch.users]

        def entropy(positive: "Tensor", negative: "Tensor") -> "Tensor":
            return (weights * (softplus(-positive) + softplus(negative))).sum() / weights.sum()

        y_items = batch.q @ batch.parameters["w"]
        y_i, y_j = y_items[batch.positives], y_items[batch.negatives]
        y_u = (batch.p @ batch.parameters["v"])[batch.users]
        positive = batch.positive_scores * y_i.sigmoid() * y_u.sigmoid()
        negative = batch.negative_scores * y_j.sigmoid() * y_u.sigmoid()
        branches = self.alpha * entropy(y_i, y_j) + self.beta * entropy(y_u, y_u)
        return entropy(positive, negative) + branches

    def score(self, users: Users) -> np.ndarray:
        p = self.user_vectors(users)
        y_u, y_i = p @ self.parameters_["v"], self.q_ @ self.parameters_["w"]
        return (p @ self.q_.T - self.c) * expit(y_i) * expit(y_u)[:, None]


@checked
class SampledSoftmax(LightGCN):
    """A softmax among the batch's items, in which a popular item is more often a negative.

    The loss is −log softmax of cos(p_u, q_i)/temperature, and the score is cos(p_u, q_i).

    Args:
        group: a larger batch is cut into groups of so many pairs, each with its own softmax (ours).
            The time would otherwise grow with the square of the batch.
    """

    temperature: PositiveFloat = 0.2
    group: Annotated[int, Field(ge=2, le=16_384)] = 128

    grid: ClassVar[dict[str, list[Any]]] = {
        "temperature": [0.05, 0.1, 0.2, 0.5],
        "regularisation": [0.0003, 0.002, 0.01],
    }

    def loss(self, batch: "Batch") -> "Tensor":
        from torch import cat
        from torch.nn.functional import normalize

        p = (normalize(batch.p) / self.temperature).index_select(0, batch.users)
        q = normalize(batch.q).index_select(0, batch.positives)
        groups = zip(p.split(self.group), q.split(self.group), strict=True)
        own = [(users @ items.T).log_softmax(1).diagonal() for users, items in groups]
        return -cat(own).mean()

    def score(self, users: Users) -> np.ndarray:
        p = self.user_vectors(users)
        return p @ self.q_.T / np.outer(np.linalg.norm(p, axis=1), np.linalg.norm(self.q_, axis=1))
