"""Four ways to train against popularity. Each is written as a user's own loss would be.

Torch is imported inside each loss, so that a saved model loads without it.
"""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, FiniteFloat, NonNegativeFloat, PositiveFloat, PositiveInt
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

    The authors' code draws users with equal chances. Here a pair has the weight 1/n_u (ours).

    Args:
        learning_rate: by default 0.01, or 0.004 without layers.
        c: the authors' 40 suits their rate of 0.001 and their data, and can ruin other lists.
        crossed: as in the authors' code, which gave their results, the first term multiplies each
            score by the gates σ(y)·σ(y_u) of the batch's other triples. False is the formula above.
        group: a score meets the gates of so many random triples (ours), where theirs meets all.
    """

    epochs: PositiveInt = 150
    regularisation: NonNegativeFloat = 1e-5
    c: FiniteFloat = 10.0
    alpha: NonNegativeFloat = 0.01
    beta: NonNegativeFloat = 0.001
    crossed: bool = True
    group: Annotated[int, Field(ge=1, le=16_384)] = 8

    grid: ClassVar[dict[str, list[Any]]] = {
        "c": [0, 5, 10, 15, 20, 40],
        "learning_rate": [0.004, 0.01],
    }
    patience = 40  # its lists are the popular items for many epochs, before they improve
    _default_rates = 0.004, 0.01
    _scoring_settings: ClassVar[tuple[str, ...]] = ("c",)
    _former_settings: ClassVar[dict[str, Any]] = {"crossed": False}

    def initial_parameters(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: rng.normal(0, self.factors**-0.5, self.factors) for name in ("w", "v")}

    def loss(self, batch: "Batch") -> "Tensor":
        from torch.nn.functional import softplus

        def entropy(positive: "Tensor", negative: "Tensor", weights: "Tensor") -> "Tensor":
            return (weights * (softplus(-positive) + softplus(negative))).sum() / weights.sum()

        weights = 1 / batch.user_counts[batch.users]
        y_items = batch.q @ batch.parameters["w"]
        y_i, y_j = y_items[batch.positives], y_items[batch.negatives]
        y_u = (batch.p @ batch.parameters["v"])[batch.users]
        positive = batch.positive_scores * self._met(y_i.sigmoid() * y_u.sigmoid())
        negative = batch.negative_scores * self._met(y_j.sigmoid() * y_u.sigmoid())
        branches = self.alpha * entropy(y_i, y_j, weights) + self.beta * entropy(y_u, y_u, weights)
        pair_weights = weights * self._met(weights) if self.crossed else weights
        return entropy(positive, negative, pair_weights) + branches

    def _met(self, values: "Tensor") -> "Tensor":
        """For each triple, a column with the values of the next `group`, or else its own value."""
        from torch import stack

        shifts = range(1, min(self.group, len(values)) + 1)
        return stack([values.roll(-shift) for shift in shifts]) if self.crossed else values

    def score(self, users: Users) -> np.ndarray:
        p = self.user_vectors(users)
        y_u, y_i = p @ self.parameters_["v"], self.q_ @ self.parameters_["w"]
        return (p @ self.q_.T - self.c) * expit(y_i) * expit(y_u)[:, None]


@checked
class SampledSoftmax(LightGCN):
    """A softmax among the batch's items, in which a popular item is more often a negative.

    The loss is −log softmax of cos(p_u, q_i)/temperature.

    Args:
        group: a larger batch is cut into groups of so many pairs, each with its own softmax (ours).
            The time would otherwise grow with the square of the batch.
        cosine: rank by the cosine too. By default the score is p_u·q_i, as in BC-Loss's code.
    """

    temperature: PositiveFloat = 0.3
    group: Annotated[int, Field(ge=2, le=16_384)] = 128
    cosine: bool = False

    grid: ClassVar[dict[str, list[Any]]] = {
        "temperature": [0.07, 0.15, 0.3, 0.6],
        "regularisation": [0.0003, 0.002, 0.01],
    }
    _scoring_settings: ClassVar[tuple[str, ...]] = ("cosine",)
    _former_settings: ClassVar[dict[str, Any]] = {"cosine": True}

    def loss(self, batch: "Batch") -> "Tensor":
        from torch import cat
        from torch.nn.functional import normalize

        p, q = normalize(batch.user_vectors) / self.temperature, normalize(batch.positive_vectors)
        groups = zip(p.split(self.group), q.split(self.group), strict=True)
        own = [(users @ items.T).log_softmax(1).diagonal() for users, items in groups]
        return -cat(own).mean()

    def user_vectors(self, users: Users) -> np.ndarray:
        return self._scaled(super().user_vectors(users))

    @property
    def _item_vectors(self) -> np.ndarray:
        return self._scaled(self.q_)

    def _scaled(self, vectors: np.ndarray) -> np.ndarray:
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if self.cosine else vectors
