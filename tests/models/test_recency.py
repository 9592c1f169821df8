"""Popularity that decays, and the two wrappers that rescale scores, against plain calculations."""

import tracemalloc
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec import resources
from poprec.errors import NeedsTimesError, SettingsError

RECENT = [
    poprec.TopPop(half_life=3),
    poprec.TopDPI(half_life=3),
    poprec.TopLiked(half_life=3),
    poprec.PBSVDpp(half_life=3),
    poprec.BalancedReranker(poprec.EASE(), None, half_life=3),
    poprec.Trending(poprec.ItemKNN(), half_life=3),
]
HOUR = 1 / 24


def plain_counts(frame, half_life, now=None):
    """In decimals, which do not underflow."""
    counts, now = defaultdict(Decimal), frame["timestamp"].max() if now is None else now
    for item, time in zip(frame["item"], frame["timestamp"], strict=True):
        counts[item] += 2 ** Decimal((time - now) / 86_400 / half_life)
    return counts


def shares(counts, damping=0, prior=None):
    total = sum(counts.values()) + damping
    return defaultdict(
        Decimal,
        {i: (counts[i] + damping * (prior or counts)[i]) / total for i in list(prior or counts)},
    )


def as_floats(values, items):
    return [float(values[item]) for item in items]


def listed(model, n=1000):
    return model.recommend(n).groupby("user")["item"].agg(list).to_dict()


@pytest.fixture(scope="module")
def years():
    """Ratings of 17 years, in which most items go out of fashion."""
    frame = synthetic.frame()
    frame["timestamp"] = 10**9 + frame["item"] * 3_000_000 + frame["timestamp"] % 100_003
    return poprec.Ratings(frame, scale=(1, 5))


@pytest.mark.parametrize("half_life", [0.5, 7, 1000])
def test_decayed_counts_equal_a_plain_calculation(small, half_life):
    frame = small.to_frame()
    positive = plain_counts(frame.query("rating >= 3"), half_life, frame["timestamp"].max())
    counts = {poprec.TopPop: plain_counts(frame, half_life), poprec.TopDPI: positive}
    liked = (frame["rating"] >= 4).groupby(frame["item"])
    share = (liked.sum() + 10 * (frame["rating"] >= 4).mean()) / (liked.size() + 10)
    counts[poprec.TopLiked] = {i: float(m) * share[i] for i, m in counts[poprec.TopPop].items()}
    for kind, expected in counts.items():
        lists = kind(half_life).fit(small).recommend(1000)
        np.testing.assert_allclose(lists["score"], as_floats(expected, lists["item"]), rtol=1e-6)
    dpi = poprec.dpi(small, half_life=half_life)
    np.testing.assert_allclose(dpi, as_floats(shares(positive), dpi.index))


def test_the_decayed_dpi_by_an_attribute_equals_a_plain_calculation(small):
    groups = pd.Series(small.users.ids % 3, pd.Index(small.users.ids, name="user"), name="group")
    kinds = pd.Series(small.items.ids % 4, pd.Index(small.items.ids, name="item"), name="kind")
    train = small.with_info(user_info=groups, item_info=kinds)
    positive, items = small.to_frame().query("rating >= 3"), small.items.ids
    now, overall = positive["timestamp"].max(), shares(plain_counts(positive, 2))

    in_group = shares(plain_counts(positive.query("user % 3 == 2"), 2, now), 5, overall)
    table = poprec.dpi(train, "group", damping=5, half_life=2)
    own = poprec.dpi(train, "group", user=101, damping=5, half_life=2)
    np.testing.assert_allclose([table[2], own], 2 * [as_floats(in_group, items)])

    in_kind = shares(plain_counts(positive.query("item % 4 == 1"), 2))
    np.testing.assert_allclose(poprec.dpi(train, "kind", half_life=2)[1], as_floats(in_kind, items))


def test_a_half_life_of_an_hour_on_years_of_data_leaves_no_ties(years):
    frame = years.to_frame()
    counts = plain_counts(frame, HOUR)
    for items in listed(poprec.TopPop(HOUR).fit(years)).values():
        assert items == sorted(items, key=counts.get, reverse=True)
    dpi = poprec.dpi(years, half_life=HOUR).loc[np.unique(frame.query("rating >= 3")["item"])]
    assert dpi.min() > 0
    assert (dpi.diff()[1:] > 0).all()  # the higher an item's ID, the newer its ratings


@pytest.mark.parametrize("half_life", [HOUR, 200])
@pytest.mark.parametrize("pool", [5, None])
def test_pbsvdpp_with_a_half_life_equals_a_plain_calculation(years, pool, half_life):
    svd, counts = (
        poprec.SVDpp().fit(years),
        plain_counts(years.to_frame().query("rating >= 3"), half_life),
    )
    lists = listed(poprec.PBSVDpp(svd, pool, half_life=half_life), 3)
    for user, own in svd.recommend(pool or 1000).groupby("user"):
        own = own[own["score"] > own["score"].max() - 1]
        dpi = as_floats(shares({item: counts[item] for item in own["item"]}), own["item"])
        order = np.argsort(-(own["score"] / own["score"].sum() + dpi).to_numpy(), kind="stable")
        expected = own["item"].iloc[order[:3]].tolist()
        assert lists[user][: len(expected)] == expected


@pytest.mark.parametrize(
    "base",
    [
        poprec.EASE(5),
        poprec.TopPop(),
        poprec.ItemKNN(neighbours=5),
        poprec.ItemKNN(neighbours=1),
        poprec.UserKNN(neighbours=3, rank="prediction"),
    ],
    ids=["dense", "one row", "dense votes", "few votes", "predictions"],
)
@pytest.mark.parametrize("half_life", [None, 300, HOUR])
@pytest.mark.parametrize("sparsely", [False, True])
def test_rescaled_lists_equal_a_plain_calculation(years, base, half_life, sparsely, monkeypatch):
    monkeypatch.setattr(resources, "BLOCK_CELLS", 1000)
    monkeypatch.setattr(poprec.ItemKNN, "_scores_sparsely", lambda _: sparsely)
    base, frame = base.clone().fit(years), years.to_frame()
    n = frame["item"].value_counts().to_dict()
    if half_life:
        model = poprec.Trending(base, half_life, power=0.5)
        factors = {i: (m / n[i]).sqrt() for i, m in plain_counts(frame, half_life).items()}
    else:
        model = poprec.Discounted(base, power=0.5)
        factors = {item: 1 / Decimal(count).sqrt() for item, count in n.items()}
    before, lists = base.recommend(1000), listed(model)
    for user, own in before.groupby("user"):
        positive = own[own["score"] > 0].set_index("item")["score"]
        head, rest = lists[user][: len(positive)], lists[user][len(positive) :]
        logs = np.array([float((Decimal(positive[i]) * factors[i]).log10()) for i in head])
        assert (np.diff(logs) <= 1e-6 * (1 + abs(logs[1:]))).all()
        assert rest == own["item"].tolist()[len(positive) :]
    assert base.recommend(1000).equals(before)


def test_power_zero_keeps_the_lists_and_their_details(small):
    base = poprec.ItemKNN(neighbours=2).fit(small)
    for model in (poprec.Discounted(base, 0), poprec.Trending(base, power=0)):
        assert model.recommend(50, details=True).equals(base.recommend(50, details=True))


@pytest.mark.parametrize("kind", [poprec.Discounted, poprec.Trending])
@pytest.mark.parametrize("base", [poprec.SVDpp(), poprec.EASE(), poprec.ItemKNN()], ids=repr)
def test_the_range_of_powers_comes_from_the_model(ml_sample, kind, base):
    def kept(model):
        return len(model.recommend(10).merge(own, on=["user", "item"])) / len(own)

    base = base.clone().fit(ml_sample)
    own, model = base.recommend(10), kind(base)
    assert 0.5 < kept(model.suggested()) < 0.95
    assert kept(kind(base, power=model.stops["power"][-1])) < 0.55
    assert 0 in model.stops["power"]
    assert model.grid["power"][0] == 0


def test_scores_that_spread_a_tenth_as_far_get_a_tenth_of_the_power(ml_sample):
    class Flat(poprec.EASE):
        def score(self, users):
            return super().score(users).clip(0) ** 0.1

    wide, flat = (poprec.Discounted(cls().fit(ml_sample)) for cls in (poprec.EASE, Flat))
    assert flat.grid["power"] == pytest.approx(np.divide(wide.grid["power"], 10))


@pytest.mark.parametrize("kind", [poprec.Discounted, poprec.Trending])
def test_a_model_with_no_positive_score_is_refused(small, kind):
    class LogShare(poprec.Recommender):
        def score(self, users):
            return np.log(self.train.item_counts / len(self.train))

    with pytest.raises(SettingsError, match="LogShare gives none"):
        kind(LogShare()).fit(small).recommend()


def test_a_changed_setting_takes_effect_at_once(small):
    model = poprec.Trending(poprec.EASE().fit(small), half_life=100)
    before = model.recommend()
    model.half_life = 1
    assert model.recommend().equals(poprec.Trending(model.model, 1).recommend())
    assert not model.recommend().equals(before)


@pytest.mark.parametrize("model", RECENT, ids=lambda model: type(model).__name__)
def test_a_recent_method_is_saved_and_serves_a_new_user(model, small, tmp_path):
    model, given = model.clone().fit(small), {small.items.ids[0]: 5}
    model.save(tmp_path / "model.npz")
    loaded = poprec.load_model(tmp_path / "model.npz")
    assert loaded.recommend().equals(model.recommend())
    assert loaded.recommend_for(given).equals(model.recommend_for(given))


@pytest.mark.parametrize("model", RECENT, ids=lambda model: type(model).__name__)
def test_data_without_usable_times_is_refused(model, small):
    frame = small.to_frame()
    with pytest.raises(NeedsTimesError, match="clicks has no times"):
        model.clone().fit(poprec.Ratings(frame.drop(columns="timestamp"), name="clicks"))
    with pytest.raises(NeedsTimesError, match="have the same time"):
        model.clone().fit(poprec.Ratings(frame.assign(timestamp=1_500_000_000)))


@pytest.mark.parametrize("half_life", [0, -1, np.nan, np.inf])
def test_a_half_life_must_be_a_length_of_time(small, half_life):
    with pytest.raises(SettingsError, match="half_life"):
        poprec.dpi(small, half_life=half_life)
    with pytest.raises(ValueError, match="half_life"):
        poprec.TopPop(half_life=half_life)


def test_only_a_list_with_a_half_life_is_tuned(small):
    assert poprec.TopPop().grid == poprec.TopDPI().grid == {}
    assert len(poprec.tune(poprec.TopPop(half_life=7), small).trials) == 12


def test_a_dpi_by_thousands_of_groups_needs_little_memory():
    users, items = np.nonzero(np.random.default_rng(0).random((1000, 60)) < 0.5)
    codes = pd.DataFrame({"user": range(1000), "postcode": range(1000)})
    train = poprec.Ratings(pd.DataFrame({"user": users, "item": items}), user_info=codes)
    model = poprec.BalancedReranker(poprec.TopPop().fit(train), by="postcode")
    model.recommend(users=[0])
    tracemalloc.start()
    model.recommend()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # each pool item's DPI in every group would take over 200 MB


def test_nothing_after_a_cut_changes_what_is_tuned_or_listed_before_it(small):
    frame = small.to_frame()
    cut, last_validated = frame["timestamp"].quantile([0.8, 0.65])

    def outcome(changed_from):
        """After that time, people choose other items, like them otherwise and come later."""
        late, log, seen = frame["timestamp"] >= changed_from, frame.copy(), []
        log.loc[late, "item"] += 1
        log.loc[late, "rating"] = 6 - log["rating"]
        log.loc[log["timestamp"] >= cut, "timestamp"] += int(changed_from < np.inf) * 10**8

        def kept(lists, test, train):
            seen.append(lists.to_numpy().tolist())
            return 0.0

        methods = {
            "counts": poprec.Tuned(poprec.TopLiked(half_life=7)),
            "DPI": poprec.Tuned(poprec.PBSVDpp(), {"half_life": [0.5, 5, None]}),
            "Trending": poprec.Tuned(poprec.Trending()),
        }
        split = poprec.split(poprec.Ratings(log, scale=(1, 5)), "time", cut=cut)
        choices = poprec.run_trials(methods, {"log": split}, metrics=[kept]).choices
        assert len(seen) == len(choices) == 3
        return choices.to_numpy().tolist(), seen

    choices, lists = outcome(np.inf)
    assert outcome(cut) == (choices, lists)
    other_choices, other_lists = outcome(last_validated)  # a change before the cut does show
    assert other_choices != choices
    assert other_lists != lists
