"""The feedback loop, on synthetic ratings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import poprec
import reference
import synthetic_ratings as synthetic
from poprec.errors import DataError, SettingsError
from poprec.evaluation.loop import with_answers
from poprec.evaluation.tuning import Tuner
from poprec.models import products

PAIR = ["user", "item"]


@pytest.fixture(scope="module")
def world():
    return synthetic.ratings(per_user=(25, 45))


@pytest.fixture(scope="module")
def start(world):
    return poprec.split(world, share=0.6)


@pytest.fixture(scope="module")
def clicks(start):
    return tuple(part.at_least(3) for part in start)


def rows(table, *columns):
    return table[[*columns]].to_numpy().tolist()


def marks(loop):
    return loop.summary()["p_value"].notna()


def test_a_plain_loop_shows_the_same_items(start):
    train, test = start
    known = test.to_frame().query("item in @train.items.ids")
    opinions = np.full(train.matrix.shape, np.nan)
    opinions[train.users.rows(known["user"]), train.items.rows(known["item"])] = known["rating"]

    def ease(ratings):
        return np.nan_to_num(ratings) @ reference.ease_weights(np.nan_to_num(ratings), 50)

    plain = reference.feedback_loop(synthetic.dense(train), opinions, ease, rounds=4, n=3)
    shown = poprec.simulate([poprec.EASE(50, binary=False)], train, test, rounds=4, n=3).shown
    assert rows(shown, "round", *PAIR) == [
        [number, train.users.ids[u], train.items.ids[i]] for number, u, i in plain
    ]
    np.testing.assert_array_equal(shown["answer"], [opinions[u, i] for _, u, i in plain])


@pytest.mark.parametrize("lowest", [0, 1])
def test_the_refit_gets_every_answer_even_one_of_no_stars(start, lowest):
    frames = [part.to_frame().replace({"rating": {1: lowest}}) for part in start]
    train, test = (poprec.Ratings(frame, scale=(0, 5)) for frame in frames)
    shown = poprec.simulate(["Random"], train, test, rounds=1, n=40).shown
    answers = shown.dropna().rename(columns={"answer": "rating"})
    both = pd.concat([frames[0], answers])[[*PAIR, "rating"]]
    grown, expected = with_answers(train, shown), poprec.Ratings(both, scale=(0, 5))
    assert (answers["rating"] == lowest).any()
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(grown.matrix, part), getattr(expected.matrix, part))


def outside_scores(train):
    return poprec.TopPop().fit(train).recommend(60)[["user", "item", "score"]]


EVERY_KIND = {
    "TopPop": "TopPop",
    "recent": "Recent TopPop",
    "random": poprec.RandomList,
    "ItemKNN": {"method": "ItemKNN", "neighbours": 2},
    "UserKNN": "UserKNN",
    "iALS": poprec.IALS(4, 2),
    "pool": poprec.PBSVDpp(poprec.SVDpp(2, 2), pool=3),
    "no pool": poprec.PBSVDpp(poprec.SVDpp(2, 2), pool=None),
    "two re-rankers": poprec.XQuAD(poprec.Discounted(poprec.EASE()), pool=5),
    "outside": poprec.Scores(outside_scores),
    "re-ranked refinement": poprec.XQuAD(poprec.Refinement()),
    "page down": poprec.Refinement(poprec.MovieAvg(), dialogue=False, filling=False),
}


def test_everyone_sees_each_unrated_item_once_and_then_nothing(start):
    train, test = start
    shown = poprec.simulate(EVERY_KIND, train, test, rounds=5, n=15, metrics="precision").shown
    users, items = np.nonzero(np.isnan(synthetic.dense(train)))
    unrated = np.column_stack([train.users.ids[users], train.items.ids[items]]).tolist()
    assert shown["method"].unique().tolist() == [*EVERY_KIND]
    for _, own in shown.groupby("method"):
        assert sorted(rows(own, *PAIR)) == unrated


def test_pruned_lists_leave_out_what_was_shown(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": rng.integers(60, size=3000), "item": rng.zipf(1.2, 3000) % 2000})
    train, test = poprec.split(poprec.Ratings(frame))
    plain = poprec.simulate([poprec.IALS(4, 3)], train, test, rounds=3, n=2).shown
    calls, search = [], products.best_products
    monkeypatch.setattr(products, "best_products", lambda *a: calls.append(1) or search(*a))
    monkeypatch.setattr(products, "_FEWEST_ITEMS", 0)
    monkeypatch.setattr(products, "_FEWEST_SCORES", 0)
    assert poprec.simulate([poprec.IALS(4, 3)], train, test, rounds=3, n=2).shown.equals(plain)
    assert len(calls) >= 3


@pytest.mark.parametrize("method", [poprec.ItemKNN(), poprec.Refinement()])
def test_no_round_sees_an_answer_early(start, method):
    train, test = start
    first = poprec.simulate([method], train, test, rounds=3, n=4).shown
    frame = test.to_frame().merge(first.query("round == 1"), how="left", on=PAIR)
    frame["rating"] = frame["rating"].where(frame["round"] == 1, 6 - frame["rating"])
    flipped = poprec.Ratings(frame[[*PAIR, "rating"]], scale=(1, 5))
    second = poprec.simulate([method], train, flipped, rounds=3, n=4).shown
    for number, is_same in ((1, True), (2, True), (3, False)):
        lists = (rows(each[each["round"] == number], *PAIR) for each in (first, second))
        assert (next(lists) == next(lists)) == is_same


def test_metrics_keep_the_head_of_the_start(start):
    train, test = start[0].with_head(items=0.2), start[1]
    loop = poprec.simulate(["EASE"], train, test, rounds=4, n=3, metrics=["aplt", "arp", "recall"])
    shown = loop.shown
    in_turn = shown.assign(rank=3 * (shown["round"] - 1) + shown["rank"])
    for results, lists, n in (
        (loop, in_turn, 12),
        (loop.by_round[4], shown.query("round == 4"), 3),
    ):
        expected = poprec.evaluate(lists, test, n, "liked", train=train).iloc[0]
        for row in results.summary().itertuples():
            assert row.value == pytest.approx(expected[row.metric])
    curve = loop.curves_chart().table.query("round == 4")
    assert curve["value"].tolist() == loop.by_round[4].summary()["value"].tolist()
    assert len(loop.curves().axes) == 3
    assert "4 rounds of 3 items" in loop.table().to_latex()


def test_a_method_is_tuned_once_at_the_start(start, monkeypatch):
    tuned = {"method": "EASE", "grid": {"regularisation": [1, 30, 1000]}}
    best = poprec.run_trials([tuned], {"data": start}).trials.popitem()[1].listing.best
    sizes, choose = [], Tuner._choose
    monkeypatch.setattr(Tuner, "_choose", lambda t, m: sizes.append(len(t.train)) or choose(t, m))
    loop = poprec.simulate({"tuned": tuned, "fixed": poprec.EASE(**best)}, *start, rounds=3)
    assert sizes == [len(start[0])]
    own, fixed = (rows(each, *PAIR) for _, each in loop.shown.groupby("method"))
    assert own == fixed


def test_a_mark_needs_seeds_that_change_the_loop(world, start):
    def loop(*data, **options):
        return poprec.simulate(["TopPop", "EASE"], *data, rounds=2, n=3, **options)

    def by_seed(seed):
        return poprec.split(world, share=0.6, seed=seed)

    by_chance = poprec.clicks_by_rank(start[1])
    for one_draw in (loop(*start), loop(start[0], by_chance), loop(*start, seeds=3), loop(by_seed)):
        assert not marks(one_draw).any()
        assert not marks(one_draw.by_round[2]).any()
        assert "use several seeds that change" in one_draw.table().caption
    assert marks(loop(by_seed, seeds=[3, 4])).any()
    assert marks(loop(start[0], by_chance, seeds=2)).any()


@dataclass
class Erratic(poprec.Recommender):
    """Popularity, with an error that all users share. Two salts give equally good methods."""

    salt: int = 0
    seed: int = 0

    def score(self, users):
        rng = np.random.default_rng([self.salt, self.seed])
        return self.train.item_counts * rng.lognormal(size=len(self.train.items))


def false_marks(start, tables, seeds=3):
    """The share of tables with a mark; and of those that would have one from one seed's users."""
    found = []
    for table in range(tables):
        equals = {"a": Erratic(2 * table), "b": Erratic(2 * table + 1)}
        options = {"rounds": 2, "n": 3, "metrics": ["precision", "arp"]}
        loop = poprec.simulate(equals, *start, seeds=seeds, **options)
        first = [loop.values("synthetic", name, "arp")[0] for name in equals]
        by_users = poprec.statistics.Sample.of_means(first[0] - first[1]).estimate().p_value
        found.append([(loop.summary()["p_adjusted"] < 0.05).any(), by_users < 0.05])
    return np.mean(found, axis=0)


def test_equal_methods_seldom_get_a_mark(start):
    marked, by_users_alone = false_marks(start, 40)
    assert marked <= 0.125  # a true 5% passes 99 times in 100
    assert by_users_alone > 0.5


def test_clicks_fall_with_the_rank_and_are_drawn_alike_for_all_methods():
    users, items = np.divmod(np.arange(2000 * 8), 8)
    train, test = poprec.split(
        poprec.Ratings(pd.DataFrame({"user": users, "item": items})), count=6
    )
    loop = poprec.simulate(["TopPop", "Random"], train, poprec.clicks_by_rank(test), rounds=2, n=3)
    shown = loop.shown.assign(clicked=lambda table: table["answer"] == 1)
    np.testing.assert_allclose(
        shown.groupby("rank")["clicked"].mean(), [1, 1 / 2, 1 / 3], atol=0.02
    )
    one, other = (each["clicked"].to_numpy() for _, each in shown.groupby("method"))
    assert (one == other).all()
    assert (one[:6000] != one[6000:]).any()


def test_users_who_click_nothing_count_in_precision(clicks):
    def one_user(shown, rng):
        return shown[shown["user"] == 100]

    def nobody(shown, rng):
        return shown.assign(rating=False)

    for people, share in ((one_user, 1 / len(clicks[0].users)), (nobody, 0)):
        loop = poprec.simulate(["TopPop"], clicks[0], people, rounds=2, n=3)
        assert loop.summary("precision")["value"].item() == pytest.approx(share)
    with pytest.raises(SettingsError, match="recall needs held-out ratings"):
        poprec.simulate(["TopPop"], clicks[0], nobody, metrics="recall")


def test_a_function_that_always_looks_equals_the_held_out_ratings(start):
    loops = [
        poprec.simulate(["ItemKNN"], start[0], people, rounds=3, n=3)
        for people in (start[1], poprec.clicks_by_rank(start[1], power=0))
    ]
    assert loops[0].shown.equals(loops[1].shown)
    shares = [each.summary("liked_share")["value"].item() for each in loops]
    assert shares[0] == pytest.approx(shares[1])


def test_a_dislike_is_no_click(start, clicks):
    """Whether the data is clicks, or ratings of two values."""

    def of_two(part):
        frame = part.to_frame()
        return poprec.Ratings(frame.assign(rating=1 * (frame["rating"] >= 4)), scale=(0, 1))

    def lists(train, test):
        shown = poprec.simulate(["EASE"], train, test, rounds=3, n=3).shown
        return shown[shown["user"].isin(liked.users.ids)].reset_index()[PAIR]

    liked, two = start[1].at_least(4), of_two(start[1])
    assert lists(clicks[0], start[1]).equals(lists(clicks[0], liked))
    only_ones = two.subset(two.values == 1)
    assert lists(of_two(start[0]), two).equals(lists(of_two(start[0]), only_ones))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda shown: shown.assign(item=-5, rating=4), "item -5 for user 100, which .* not shown"),
        (lambda shown: shown.assign(user=7, rating=4), "user 7, which that user was not shown"),
        (lambda shown: pd.concat([shown, shown[:1]]).assign(rating=4), "user 100, twice"),
        (lambda shown: shown.assign(rating=7), "not on the scale 1 to 5"),
        (lambda shown: shown.assign(rating="good"), "not on the scale"),
        (lambda shown: shown, r"columns \['user', 'item', 'rating'\]"),
        (lambda shown: shown.assign(rating=4, clicked=False), "no other new one.*'clicked'"),
        (lambda shown: shown["rank"] == 1, "It returned Series"),
        (lambda shown: None, "It returned NoneType"),
    ],
)
def test_a_wrong_reply_is_refused_with_its_cause(start, reply, cause):
    with pytest.raises(DataError, match=cause):
        poprec.simulate(["TopPop"], start[0], lambda shown, rng: reply(shown))


def test_what_cannot_run_in_a_loop_is_refused(start, clicks):
    train, test = start
    lists = poprec.TopPop().fit(train).recommend(10)
    for method in (lists, poprec.Scores(lists[[*PAIR, "score"]])):
        with pytest.raises(SettingsError, match="cannot be refitted"):
            poprec.simulate([method], train, test)
    with pytest.raises(SettingsError, match="all methods start from train"):
        poprec.simulate([poprec.EASE().fit(clicks[0])], train, test)
    with pytest.raises(SettingsError, match="Give train and people"):
        poprec.simulate(["EASE"], train)
    with pytest.raises(DataError, match="must give ratings too"):
        poprec.simulate(["EASE"], train, clicks[1])
    with pytest.raises(DataError, match="not 0 or 1"):
        poprec.simulate(["EASE"], clicks[0], poprec.clicks_by_rank(test))
    with pytest.raises(DataError, match="also in the training set"):
        poprec.simulate(["EASE"], train, poprec.Ratings(train.to_frame()))
    with pytest.raises(ValueError, match="Answers refine an ItemKNN"):
        poprec.Refinement(poprec.EASE())


def test_a_method_that_fails_is_left_out_with_a_note(clicks):
    for people in (clicks[1], poprec.clicks_by_rank(clicks[1])):
        loop = poprec.simulate(["MovieAvg", "TopPop"], clicks[0], people, rounds=2)
        assert loop.methods() == loop.curves_chart().table["method"].unique().tolist() == ["TopPop"]
        assert loop.tradeoff_chart().table["precision"].item() > 0
        assert "MovieAvg was left out" in loop.table().caption


def test_simulation_is_a_case_of_the_loop(start):
    train, test = start
    knn = poprec.ItemKNN().fit(train)
    case = poprec.Simulation(knn, test, dialogue=True, fill=True, rounds=3, n=4)
    frame = test.to_frame().merge(case.errors[[*PAIR, "error"]], how="left")
    people = test.subset(frame["error"].isna().to_numpy())
    loop = poprec.simulate([poprec.Refinement(knn)], train, people, rounds=3, n=4)
    assert rows(loop.shown, "round", *PAIR) == rows(case.answers, "round", *PAIR)
