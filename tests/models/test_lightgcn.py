"""LightGCN and its losses, against plain calculations and as full methods."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp

import poprec
from poprec.errors import DivergenceError, SettingsError

pytestmark = pytest.mark.torch

KINDS = [poprec.LightGCN, poprec.IPS, poprec.PD, poprec.MACR, poprec.SampledSoftmax]
QUICK = {"factors": 8, "epochs": 3, "batch_size": 200}


@pytest.fixture(scope="module")
def clubs():
    """Four clubs, whose users click only on the club's own 15 items."""
    rng = np.random.default_rng(0)
    items = {u: list(15 * (u % 4) + rng.choice(15, 9, replace=False)) for u in range(120)}
    pairs = pd.Series(items).explode().astype(int).rename_axis("user").reset_index(name="item")
    return poprec.split(poprec.Ratings(pairs), "random", count=2)


def softplus(x):
    return np.logaddexp(0, x)


def plain_loss(model, train, p, q, parameters, u, i, j):
    s, n = p @ q.T, train.item_counts
    match model:
        case poprec.IPS():
            return np.average(softplus(s[u, j] - s[u, i]), weights=n[i] ** -model.power)
        case poprec.PD():
            clicks = np.where(s > 0, s + 1, np.exp(s)) * (n / n.max()) ** model.gamma
            return softplus(clicks[u, j] - clicks[u, i]).mean()
        case poprec.MACR():
            y_item, y_user = q @ parameters["w"], p @ parameters["v"]
            g, weights = np.outer(expit(y_user), expit(y_item)), 1 / train.user_counts[u]
            # Row t has the gates of triple t, and column k the scores of triple k.
            terms = softplus(-np.outer(g[u, i], s[u, i])) + softplus(np.outer(g[u, j], s[u, j]))
            t, k = np.indices(terms.shape)
            if not model.crossed:
                met = np.diag(weights)
            elif model.group >= len(u):  # the authors' code
                met = np.outer(weights, weights)
            else:
                met = np.outer(weights, weights) * ((t - k - 1) % len(u) < model.group)
            branches = model.alpha * (softplus(-y_item[i]) + softplus(y_item[j]))
            branches += model.beta * (softplus(-y_user[u]) + softplus(y_user[u]))
            return np.average(terms, weights=met) + np.average(branches, weights=weights)
        case poprec.SampledSoftmax():
            s = s / np.outer(np.linalg.norm(p, axis=1), np.linalg.norm(q, axis=1))
            s, group = s / model.temperature, np.arange(len(u)) // model.group
            sums = [logsumexp(s[u[t], i[group == group[t]]]) for t in range(len(u))]
            return np.mean(sums - s[u, i])
    return softplus(s[u, j] - s[u, i]).mean()


@pytest.mark.parametrize("layers", [0, 2])
@pytest.mark.parametrize(
    "model",
    [
        poprec.LightGCN(),
        poprec.IPS(power=0.7),
        poprec.PD(gamma=0.3),
        poprec.MACR(alpha=0.2, beta=0.5, crossed=False),
        poprec.MACR(alpha=0.2, beta=0.5, group=1000),
        poprec.MACR(group=3),
        poprec.SampledSoftmax(temperature=0.3, group=1000),
        poprec.SampledSoftmax(group=7),
    ],
    ids=lambda model: type(model).__name__,
)
def test_each_loss_equals_a_plain_calculation(small, monkeypatch, model, layers):
    loss, seen = type(model).loss, []

    def checked_loss(self, batch):
        arrays = [each.detach().numpy() for each in (batch.p, batch.q)]
        rows = [each.numpy() for each in (batch.users, batch.positives, batch.negatives)]
        parameters = {name: each.detach().numpy() for name, each in batch.parameters.items()}
        value = loss(self, batch)
        expected = plain_loss(self, small, *arrays, parameters, *rows)
        assert value.item() == pytest.approx(expected, rel=1e-4)
        seen.append(np.column_stack(rows))
        return value

    monkeypatch.setattr(type(model), "loss", checked_loss)
    model.clone(**QUICK | {"epochs": 1}, layers=layers, learning_rate=0.3).fit(small)
    u, i, j = np.concatenate(seen).T
    assert max(map(len, seen)) <= QUICK["batch_size"]
    assert sorted(zip(u, i, strict=True)) == sorted(zip(*small.rated.nonzero(), strict=True))
    assert not small.rated[u, j].any()


def test_training_equals_a_plain_loop_in_torch(small, monkeypatch):
    import torch

    loss, batches = poprec.LightGCN.loss, []
    monkeypatch.setattr(poprec.LightGCN, "loss", lambda m, b: batches.append(b) or loss(m, b))
    model = poprec.LightGCN(**QUICK, learning_rate=0.02, regularisation=0.05).fit(small)

    rated, users = torch.tensor(small.rated.toarray()), len(small.users)
    graph = (rated / torch.outer(rated.sum(1), rated.sum(0)).sqrt()).float()
    start = np.random.default_rng(0).standard_normal((sum(rated.shape), 8), np.float32)
    table = torch.tensor(start * 0.1 / 8**0.5, requires_grad=True)

    def final():
        p, q = table[:users], table[users:]
        return (p + graph @ q + graph @ graph.T @ p) / 3, (q + graph.T @ (p + graph @ q)) / 3

    adam = torch.optim.Adam([table], model.learning_rate)
    for batch in batches:
        (p, q), u, i, j = final(), batch.users, batch.positives, batch.negatives
        errors = -(p[u] * (q[i] - q[j])).sum(1).sigmoid().log()
        squares = sum(table[rows].square().sum(1) for rows in (u, users + i, users + j))
        adam.zero_grad()
        (errors + 0.05 / 2 * squares).mean().backward()
        adam.step()
    for ours, plain in zip((model.p_, model.q_), final(), strict=True):
        np.testing.assert_allclose(ours, plain.detach(), atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_path_for_a_gpu_trains_as_the_kernels_do(small, monkeypatch, kind):
    from poprec.models.factors import graph, training

    by_kernels = kind(**QUICK).fit(small)
    monkeypatch.setattr(training, "KernelGraph", lambda t, n, _: graph.TorchGraph(t, n, "cpu"))
    np.testing.assert_allclose(kind(**QUICK).fit(small).q_, by_kernels.q_, atol=1e-4)


def test_scores_follow_their_formulas(small):
    users = poprec.Users.known(small)
    macr = poprec.MACR(**QUICK, c=3).fit(small)
    p, q, learned = macr.p_, macr.q_, macr.parameters_
    gates = np.outer(expit(p @ learned["v"]), expit(q @ learned["w"]))
    np.testing.assert_allclose(macr.score(users), (p @ q.T - 3) * gates, rtol=1e-5)

    softmax = poprec.SampledSoftmax(**QUICK).fit(small)
    np.testing.assert_allclose(softmax.score(users), softmax.p_ @ softmax.q_.T, atol=1e-5)
    softmax.cosine = True
    p, q = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (softmax.p_, softmax.q_))
    np.testing.assert_allclose(softmax.score(users), p @ q.T, atol=1e-5)


@pytest.mark.parametrize("layers", [0, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_each_method_finds_the_clubs_also_after_loading(clubs, tmp_path, kind, layers):
    model = kind(factors=8, layers=layers, epochs=25, batch_size=300, learning_rate=0.05)
    (model.clone(c=0) if kind is poprec.MACR else model).fit(clubs[0]).save(tmp_path / "m.npz")
    model = poprec.load_model(tmp_path / "m.npz")
    lists = model.recommend(4)
    assert (lists["item"] // 15 == lists["user"] % 4).mean() > 0.95
    assert set(model.recommend_for([31, 35, 40], 5)["item"] // 15) == {2}
    assert model.losses_[-1] < model.losses_[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_alone_decides_the_result(ml_split, kind):
    import torch

    def fitted(threads, seed):
        torch.set_num_threads(threads)
        with poprec.threads(threads):
            model = kind(epochs=1, seed=seed).fit(ml_split[0].sample_users(150))
        assert torch.get_num_threads() == threads
        return model.q_

    assert np.array_equal(fitted(1, seed=0), fitted(3, seed=0))
    assert not np.array_equal(fitted(1, seed=0), fitted(1, seed=1))


@dataclass
class Biased(poprec.LightGCN):
    """A user's method, with a learned bias that the lists leave out, and random numbers."""

    kept: float = 0.0
    grid = {"kept": [0.0, 1.0]}

    def initial_parameters(self, rng):
        return {"bias": np.zeros(len(self.train.items))}

    def loss(self, batch):
        from torch.nn.functional import dropout, softplus

        gaps = dropout(batch.user_vectors, 0.1) * (batch.negative_vectors - batch.positive_vectors)
        bias = batch.parameters["bias"]
        return softplus(gaps.sum(1) + bias[batch.negatives] - bias[batch.positives]).mean()

    def score(self, users):
        return self.user_vectors(users) @ self.q_.T + self.kept * self.parameters_["bias"]


def test_a_users_method_learns_its_parameters_and_is_repeatable(ml_split, tmp_path):
    import torch

    train, state = ml_split[0].sample_users(100), torch.get_rng_state()
    model = Biased(factors=8, epochs=3, kept=1.0).fit(train)
    assert torch.equal(state, torch.get_rng_state())
    assert np.corrcoef(model.parameters_["bias"], np.log(train.item_counts))[0, 1] > 0.5
    torch.rand(1)
    model.clone().fit(train).save(tmp_path / "m.npz")
    assert poprec.load_model(tmp_path / "m.npz").recommend(5).equals(model.recommend(5))
    with pytest.raises(SettingsError, match="layers"):
        Biased(layers=-1)


def test_it_is_tuned_compared_and_reranked(clubs):
    train, test = clubs
    tuning = poprec.tune(Biased(factors=8, epochs=12, batch_size=300), train)
    assert len(tuning.trials) == 2 and tuning.model.train is train
    assert len(tuning.model.losses_) == tuning.model.epochs == tuning.best["epochs"] > 1
    model = tuning.model
    methods = {"Pop": poprec.TopPop(), "Own": model, "Discounted": poprec.Discounted(model)}
    table = poprec.compare(methods | {"xQuAD": poprec.XQuAD(model)}, train, test, metrics=["ndcg"])
    ndcg = table.data.set_index("method")["value"]
    assert (ndcg.drop("Pop") > 2 * ndcg["Pop"]).all()


@pytest.mark.parametrize(
    ("loss", "error", "message"),
    [
        (lambda b: (b.positive_scores - 9).log().mean(), DivergenceError, "NaN.* in epoch 1"),
        (lambda b: (0 * b.positive_scores).sqrt().mean(), DivergenceError, "NaN.* in epoch 1"),
        (lambda b: b.positive_scores, SettingsError, "one number"),
        (lambda b: b.positive_scores.mean().item(), SettingsError, "one number"),
        (lambda b: b.draw_items(0), SettingsError, "count cannot be 0"),
        (lambda b: b.draw_items(2, np.nan), SettingsError, "power cannot be nan"),
        (lambda b: b.scores(b.negatives), SettingsError, "a row of items for each triple"),
        (lambda b: b.item_counts.mean(), SettingsError, "scores or vectors"),
        (lambda b: b.parameters["bias"].mean(), SettingsError, "scores or vectors"),
    ],
)
def test_a_faulty_loss_is_named(small, monkeypatch, loss, error, message):
    monkeypatch.setattr(Biased, "loss", lambda _, batch: loss(batch))
    model = Biased(factors=8, epochs=1, batch_size=10**6)
    with pytest.raises(error, match=message):
        model.fit(small)
    assert not model.fitted


@pytest.mark.parametrize("kind", KINDS)
def test_data_without_a_negative_item_is_refused(kind):
    train = poprec.Ratings(pd.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 1, 2]}))
    with pytest.raises(poprec.errors.DataError, match="Every user has every item"):
        kind().fit(train)


def batches_of(train, monkeypatch, look, **settings):
    """What `look` makes of each batch of one epoch."""
    loss, seen = poprec.LightGCN.loss, []
    with monkeypatch.context() as patch:
        patch.setattr(poprec.LightGCN, "loss", lambda m, b: seen.append(look(b)) or loss(m, b))
        poprec.LightGCN(**QUICK | {"epochs": 1} | settings).fit(train)
    return seen


def test_an_epoch_leaves_out_no_pair_of_dense_data(monkeypatch):
    has = np.random.default_rng(0).random((50, 40)).argsort() >= 2
    train = poprec.Ratings(pd.DataFrame(np.argwhere(has), columns=["user", "item"]))
    rows = batches_of(train, monkeypatch, lambda b: np.c_[b.users, b.positives, b.negatives])
    u, i, j = np.concatenate(rows).T
    assert sorted(zip(u, i, strict=True)) == list(zip(*has.nonzero(), strict=True))
    assert not has[u, j].any()


def test_drawn_items_are_seeded_and_not_the_users_and_change_no_triple(small, monkeypatch):
    def drawn(count, seed):
        def look(batch):
            return np.c_[batch.users, batch.negatives, batch.draw_items(count, power=0.75)]

        return np.concatenate(batches_of(small, monkeypatch, look, seed=seed, epochs=2))

    rows = drawn(5, seed=0)
    assert rows.shape == (2 * len(small), 2 + 5)
    assert not small.rated.toarray()[rows[:, :1], rows[:, 1:]].any()
    assert np.array_equal(rows, drawn(5, seed=0)) and not np.array_equal(rows, drawn(5, seed=1))
    assert np.array_equal(rows[:, :2], drawn(1, seed=0)[:, :2])


def test_scores_of_drawn_items_and_their_gradient_equal_plain_products(small, monkeypatch):
    import torch

    def look(batch):
        items = batch.draw_items(3)
        both = batch.scores(items), (batch.user_vectors[:, None] * batch.q[items]).sum(-1)
        torch.testing.assert_close(*both)
        slopes = [torch.autograd.grad(each.amax(1).sum(), batch._table)[0] for each in both]
        torch.testing.assert_close(*slopes)
        with pytest.raises(IndexError):  # the kernel does not check its rows
            batch.scores(items + len(small.items))

    assert batches_of(small, monkeypatch, look)


@pytest.mark.parametrize(
    ("layers", "given"), [(0, {"learning_rate": 0.01, "regularisation": 0.005}), (2, {})]
)
def test_the_default_rate_and_penalty_follow_the_layers(small, layers, given):
    given = {"learning_rate": 0.02, "regularisation": 0.002} | given
    model = poprec.PD(**QUICK).clone(layers=layers)
    assert np.array_equal(model.fit(small).q_, model.clone(**given).fit(small).q_)
    assert not np.array_equal(model.q_, model.clone(regularisation=0).fit(small).q_)


def test_weights_that_would_never_be_trained_are_refused(small, monkeypatch):
    import torch

    layer = torch.nn.Linear(8, 1)
    monkeypatch.setattr(Biased, "loss", lambda _, b: layer(b.user_vectors).square().mean())
    with pytest.raises(SettingsError, match=r"never be trained.*initial_parameters"):
        Biased(**QUICK).fit(small)
    layer.requires_grad_(False)
    losses = Biased(**QUICK).fit(small).losses_
    assert losses[-1] < losses[0]


def test_a_loss_may_change_the_batchs_vectors_in_place(small, monkeypatch):
    def loss(_, batch):
        return (
            batch.user_vectors * batch.positive_vectors
        ).sum() - batch.negative_vectors.relu_().sum()

    monkeypatch.setattr(Biased, "loss", loss)
    losses = Biased(**QUICK).fit(small).losses_
    assert losses[-1] < losses[0]


def test_a_fit_on_the_cpu_leaves_the_seed_of_a_gpu_alone(small, monkeypatch):
    seeds = []
    for name in ("manual_seed", "manual_seed_all"):
        monkeypatch.setattr(f"torch.cuda.{name}", seeds.append)
    Biased(**QUICK).fit(small)
    assert not seeds


def test_a_missing_gpu_is_named(small, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(SettingsError, match="no GPU"):
        poprec.LightGCN(device="cuda").fit(small)
