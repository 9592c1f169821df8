import numpy as np
import pytest

import poprec
import reference
import synthetic_ratings as synthetic
from poprec import resources
from poprec.evaluation.fitting import Fitter
from poprec.models.neighbours import nearest, space, votes
from poprec.models.refinement import ANSWERS, Refined
from poprec.models.ties import lots_of

MEASURES = ["cosine", "modified_cosine", "adjusted_cosine", "pearson"]
KINDS = [poprec.ItemKNN, poprec.UserKNN]


def raters_by_targets(model):
    matrix = synthetic.dense(model.train)
    return matrix if isinstance(model, poprec.ItemKNN) else matrix.T


def by_lot(model):
    return np.argsort(-lots_of(model._targets))


def all_similarities(model):
    known = model.train.items if isinstance(model, poprec.ItemKNN) else model.train.users
    return model.similarities(known.ids).to_numpy(np.float64)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("popularity", "support"), [("none", 0), ("none", 7), ("penalised", 0), ("popularised", 50)]
)
def test_similarities_on_real_ratings(ml_sample, kind, measure, popularity, support):
    model = kind(measure, popularity=popularity, support=7 if support == 7 else None).fit(ml_sample)
    expected = reference.similarities(raters_by_targets(model), measure, popularity, support, 2.75)
    np.testing.assert_allclose(all_similarities(model), expected, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("measure", MEASURES)
def test_equation_5_and_the_vote_on_real_ratings(ml_sample, kind, measure):
    model = kind(measure, neighbours=5).fit(ml_sample)
    # The model's own similarities, checked above, so that rounding cannot reorder near-ties.
    matrix, similarity = raters_by_targets(model), all_similarities(model)
    flip = (lambda each: each) if kind is poprec.ItemKNN else np.transpose
    unrated = np.isnan(matrix)
    votes = reference.votes(matrix, similarity, 5, 2.5, by_lot(model))
    np.testing.assert_allclose(flip(synthetic.scores_of(model))[unrated], votes[unrated], atol=1e-5)

    raters, targets = np.random.default_rng(0).permutation(np.argwhere(unrated))[:250].T
    expected = [
        reference.equation_5(matrix, similarity, *pair, 5, by_lot(model))
        for pair in zip(raters, targets, strict=True)
    ]
    users, items = (raters, targets) if kind is poprec.ItemKNN else (targets, raters)
    predicted = model.predict(ml_sample.users.ids[users], ml_sample.items.ids[items], clip=False)
    np.testing.assert_allclose(predicted, expected, atol=1e-5)
    ranked = flip(synthetic.scores_of(model.clone(rank="prediction").fit(ml_sample)))
    np.testing.assert_allclose(ranked[raters, targets], expected, atol=1e-5)


@pytest.fixture
def worked():
    #      i  j  k  l     Item means: i 3, j 3, k 4, l 2. User means: a 4, b 2, c 2.75, d 4.
    # a    5  3  4  .     k has no variance, and l shares one rater with each other item.
    # b    0  2  4  .
    # c    4  3  .  .  and c also rated m (1) and l (3); d rated j (4); e rated l (1).
    triples = [
        ("a", "i", 5),
        ("a", "j", 3),
        ("a", "k", 4),
        ("b", "i", 0),
        ("b", "j", 2),
        ("b", "k", 4),
    ]
    triples += [
        ("c", "i", 4),
        ("c", "j", 3),
        ("c", "l", 3),
        ("c", "m", 1),
        ("d", "j", 4),
        ("e", "l", 1),
    ]
    return synthetic.of(triples, scale=(0, 5))


@pytest.mark.parametrize(
    ("measure", "i_j", "i_k", "i_l"),
    [
        ("cosine", 27 / np.sqrt(41 * 38), 20 / np.sqrt(41 * 32), 12 / np.sqrt(41 * 10)),
        # i is centred to (2, -3, 1), j to (0, -1, 0, 1), k to zeros and l to (1, -1).
        ("modified_cosine", 3 / np.sqrt(14 * 2), 0, 1 / np.sqrt(14 * 2)),
        ("pearson", 3 / np.sqrt(14 * 1), 0, 1),
        # i is centred to (1, -2, 1.25), j to (-1, 0, 0.25, 0), k to (0, 2) and l to (0.25, 0).
        (
            "adjusted_cosine",
            -0.6875 / np.sqrt(6.5625 * 1.0625),
            -2 / np.sqrt(6.5625),
            1.25 / np.sqrt(6.5625),
        ),
    ],
)
def test_hand_worked_similarities_with_a_zero_rating_no_variance_and_one_corater(
    worked, measure, i_j, i_k, i_l
):
    row = poprec.ItemKNN(measure).fit(worked).similarities("i").loc["i"]
    np.testing.assert_allclose(row[["j", "k", "l"]], [i_j, i_k, i_l], atol=1e-7)


def test_hand_worked_predictions(worked):
    items = poprec.ItemKNN("pearson").fit(worked)
    # l's only neighbour is i, which b rated 0, three below its mean. d's j is one above its mean.
    pairs = items.predictions(["b", "d", "e"], ["l", "i", "k"], clip=False)
    np.testing.assert_allclose(pairs["prediction"], [2 - 3, 3 + 1, 4])
    assert pairs["fallback"].tolist() == [False, False, True]
    # d shares only j. The cosines with a, b and c are 3/√50, 2/√20 and 3/√35.
    cosines = np.array([3 / 50**0.5, 2 / 20**0.5, 3 / 35**0.5])
    expected = 4 + cosines @ [5 - 4, 0 - 2, 4 - 2.75] / cosines.sum()
    assert poprec.UserKNN().fit(worked).predict("d", "i")[0] == pytest.approx(expected)


def test_a_rating_equal_to_the_mean_is_no_correlation_on_a_mapped_scale():
    triples = [("a", "i", 1), ("b", "i", 2), ("c", "i", 3), ("b", "j", 9), ("d", "j", 1)]
    model = poprec.ItemKNN("pearson").fit(synthetic.of(triples, scale=(0, 10)))
    assert model.similarities("i").loc["i", "j"] == 0


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("k", [1, 6, 100])
@pytest.mark.parametrize("held", [0, 40**2])
def test_neighbours_from_strips_of_the_triangle(monkeypatch, measure, k, held):
    monkeypatch.setattr(nearest, "HELD_CELLS", held)
    monkeypatch.setattr(resources, "BLOCK_CELLS", 7 * 40)
    train = synthetic.ratings(users=150, items=40, per_user=(3, 14))
    assert (train.user_counts**2).sum() > 4 * 40**2  # dense enough for that path
    model = poprec.ItemKNN(measure, k).fit(train)
    similarity = all_similarities(model)
    expected = reference.similarities(raters_by_targets(model), measure)
    np.testing.assert_allclose(similarity, expected, atol=1e-6)
    for item, row in enumerate(model.neighbours_.toarray()):
        expected = sorted(reference.nearest(similarity[item], by_lot(model), k))
        assert np.flatnonzero(row).tolist() == expected
        assert row[expected].tolist() == similarity[item, expected].tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rank", ["vote", "prediction"])
def test_an_explanation_adds_up_to_the_score(small, kind, rank):
    model, frame = kind(neighbours=6, rank=rank).fit(small), small.to_frame()
    for user, _, item, score in model.recommend(3, small.users.ids[:5]).itertuples(index=False):
        why = model.explain(user, item)
        own = (
            frame[frame["item"] == item] if kind is poprec.ItemKNN else frame[frame["user"] == user]
        )
        base = own["rating"].mean() if rank == "prediction" else 0
        assert base + why["contribution"].sum() == pytest.approx(score, abs=1e-5)
        named = why["item"] if kind is poprec.ItemKNN else why["shared_items"].explode()
        assert set(named) <= set(small.history(user)["item"])


def test_a_shared_fit_equals_one_with_fewer_neighbours(ml_sample):
    models = [poprec.ItemKNN(neighbours=k) for k in (50, 7)]
    assert Fitter(ml_sample).lists(models, None, 9)[1].equals(models[1].fit(ml_sample).recommend(9))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sparse_cost", [0, np.inf])
def test_items_without_evidence_go_by_popularity_and_are_marked(kind, sparse_cost, monkeypatch):
    monkeypatch.setattr(votes, "_SPARSE_COST", sparse_cost)
    # Item 1 leads to 2, and item 3, which "me" disliked, to 4. Nothing leads to 5, 6, 7 or 8.
    triples = [("me", 1, 5), ("me", 3, 1), ("a", 1, 5), ("a", 2, 5), ("b", 3, 1), ("b", 4, 1)]
    triples += [
        (f"u{k}", item, 4) for item, n in {5: 1, 6: 3, 7: 1, 8: 2}.items() for k in range(n)
    ]
    model = kind().fit(synthetic.of(triples, scale=(1, 5)))
    listed = model.recommend(9, "me", details=True)
    assert listed["item"].tolist() == [2, 6, 8, 7, 5, 4]  # 7 has a higher lot than 5
    assert listed["fallback"].tolist() == [False, True, True, True, True, False]
    for idle in (poprec.XQuAD(model, weight=0), poprec.BalancedReranker(model, None, 0)):
        assert idle.recommend(3, "me")["item"].tolist() == [2, 6, 8]
    model.rank = "prediction"
    listed = model.recommend(9, "me", details=True).query("item > 4")
    assert listed["item"].tolist() == [6, 8, 7, 5]
    assert listed["fallback"].all()


@pytest.mark.parametrize("settings", [{}, {"similarity": "pearson", "popularity": "popularised"}])
def test_the_sparse_and_the_dense_way_give_the_same_bits(monkeypatch, settings):
    train, results = synthetic.ratings(users=90, items=300, per_user=(2, 12)), []
    for light, sparse_cost in ((0, np.inf), (np.inf, 0)):
        monkeypatch.setattr(space, "_LIGHT", light)
        monkeypatch.setattr(votes, "_SPARSE_COST", sparse_cost)
        items, users = (kind(neighbours=4, **settings).fit(train) for kind in KINDS)
        answers = items.recommend(2).assign(answer=lambda x: ANSWERS.index[x["item"] % 3])
        filled = items.refreshed(poprec.fill_cells(train, answers[::2]))
        models = (items, users, filled, Refined(filled, answers), Refined(items, answers, 0))
        newcomer = dict.fromkeys(train.items.ids[:9], 4) | {train.items.ids[9]: 1}
        results.append([model.recommend(n, details=True) for model in models for n in (5, 999)])
        results[-1] += [model.recommend_for(newcomer, details=True) for model in models]
        pairs = (
            np.random.default_rng(0).choice(train.users.ids, 900),
            np.resize(train.items.ids, 900),
        )
        results[-1] += [model.predictions(*pairs) for model in (items, users, filled)]
    for dense, sparse in zip(*results, strict=True):
        assert dense.equals(sparse)


@pytest.mark.parametrize("measure", ["cosine", "pearson"])
def test_equation_5_for_one_user_is_their_part_of_everyones(ml_sample, measure):
    model = poprec.ItemKNN(measure, 5, rank="prediction").fit(ml_sample)
    everyone = model.recommend(30)
    for user in ml_sample.users.ids[:4]:
        own = everyone[everyone["user"] == user].reset_index(drop=True)
        assert model.recommend(30, user).equals(own)


def test_a_subclass_is_ranked_by_its_own_score(small, monkeypatch):
    class Contrary(poprec.ItemKNN):
        def score(self, users):
            return -super().score(users)

    monkeypatch.setattr(votes, "_SPARSE_COST", 0)
    scores = [synthetic.scores_of(kind().fit(small)) for kind in (Contrary, poprec.ItemKNN)]
    np.testing.assert_array_equal(scores[0], -scores[1])
