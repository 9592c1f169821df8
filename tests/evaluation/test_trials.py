"""The runner and its results: who is tested, metrics of one's own, and the item side."""

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import DataError, SettingsError
from poprec.evaluation.groups import item_members
from poprec.evaluation.summaries import summary
from poprec.models.ties import lots_of

MODELS = {"TopPop": poprec.TopPop(), "EASE": poprec.EASE(5)}


def by_lot(train):
    return train.items.ids[np.argsort(-lots_of(train.items))]


@pytest.fixture(scope="module")
def parts():
    genres = pd.Series(["a", "b", "a|b", "c"] * 100, name="genre").rename_axis("item")
    frame = synthetic.frame(users=80)
    genres = genres[: frame["item"].nunique()].set_axis(np.sort(frame["item"].unique()))
    return poprec.split(poprec.Ratings(frame, item_info=genres.rename_axis("item")))


def test_users_whom_training_lacks_are_left_out_everywhere_and_counted(parts):
    train, test = parts
    fewer = train.of_users(train.users.ids[:50])
    lists = poprec.TopPop().fit(fewer).recommend(10)
    expected = poprec.evaluate(lists, test.of_users(fewer.users.ids), 10, "liked", train=fewer)
    found = poprec.evaluate(lists, test, 10, "liked", train=fewer)
    table = poprec.compare(MODELS, fewer, test, metrics=["ndcg"])
    assert found["ndcg"].item() == expected["ndcg"].item() == pytest.approx(table.data["value"][0])
    assert found[["users_not_in_training", "relevant"]].iloc[0].tolist() == [30, "liked"]
    assert "50 users tested" in table.caption
    assert "no training rating: 30" in table.caption
    with pytest.raises(DataError, match="None of the 30 test users"):
        poprec.compare(MODELS, fewer, test.of_users(train.users.ids[50:]))


def test_sets_with_different_thresholds_are_refused(parts):
    train, test = parts
    with pytest.raises(DataError, match=r"liked from 5.*liked from 4"):
        poprec.compare(MODELS, train.with_thresholds(liked=5), test)
    assert len(poprec.compare(MODELS, train.at_least(4), test).data)


@pytest.mark.parametrize("name", ["item", None])
def test_groups_by_item_do_not_pass_for_groups_by_user(name):
    frame = synthetic.frame()
    numbered = frame.assign(**{key: frame[key].rank(method="dense") for key in ("user", "item")})
    train, test = poprec.split(poprec.Ratings(numbered))
    by_item = pd.Series(train.items.ids % 2, pd.Index(train.items.ids, name=name))
    with pytest.raises(DataError, match="seem to be by item"):
        poprec.compare(MODELS, train, test, groups=by_item)
    with pytest.raises(DataError, match="seem to be by user"):
        poprec.compare(MODELS, train, test, item_groups=poprec.user_groups(train))
    assert "group" in poprec.compare(MODELS, train, test, item_groups=by_item).data


def test_a_metric_of_ones_own_gets_the_same_intervals_and_tests(parts):
    def my_arp(lists, test, train):
        counts = train.to_frame()["item"].value_counts()
        return lists["item"].map(counts).groupby(lists["user"]).mean()

    def shown(lists, test, train):
        return lists["item"].nunique() / len(train.items)

    my_arp.higher_is_better, metrics = False, ["arp", my_arp, "coverage", shown]
    splits = {"synthetic": lambda seed: poprec.split(parts[0], seed=seed)}
    results = poprec.run_trials(MODELS, splits, seeds=range(3), at=[3, 10], metrics=metrics)
    rows = summary(results).set_index("metric")[["value", "low", "difference_high", "p_value"]]
    np.testing.assert_allclose(rows.loc["my_arp"], rows.loc["arp"])
    np.testing.assert_allclose(rows.loc["shown"], rows.loc["coverage"])
    cells = poprec.Study(results).table().cells
    assert cells["my_arp"].tolist() == cells["arp"].tolist()


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda lists, test, train: lists, "gave a DataFrame"),
        (lambda lists, test, train: lists["rank"], "which is no user"),
        (lambda lists, test, _: lists.merge(test.to_frame()).groupby("user").size(), "omits"),
    ],
)
def test_a_faulty_metric_is_named(parts, metric, message):
    with pytest.raises(SettingsError, match=message):
        poprec.compare(MODELS, *parts, metrics=[metric])


def test_swapped_sets_are_refused(parts):
    with pytest.raises(poprec.errors.DataError, match="swapped"):
        poprec.compare(MODELS, *parts[::-1])


@pytest.mark.parametrize("head", [{"items": 0.2}, {"ratings": 0.5}])
def test_parity_and_item_groups_equal_a_plain_calculation(parts, head):
    train, test = parts[0].with_head(**head), parts[1]
    rated, held = train.to_frame(), test.to_frame().query("rating >= 4")
    counts = rated["item"].value_counts()[by_lot(train)].sort_values(ascending=False, kind="stable")
    size = (
        round(0.2 * len(counts))
        if "items" in head
        else (counts.cumsum() < len(rated) / 2).sum() + 1
    )
    lists = poprec.EASE(5).fit(train).recommend(10, test.users.ids)
    hits, shown, found = lists.merge(held, on=["user", "item"]), [], []
    for group in (counts.index[:size], counts.index[size:]):
        unrated = len(group) * len(test.users) - rated["item"].isin(group).sum()
        shown.append(lists["item"].isin(group).sum() / unrated)
        found.append(hits["item"].isin(group).sum() / held["item"].isin(group).sum())

    row = poprec.evaluate(lists, test, 10, "liked", train=train).iloc[0]
    assert row["pop_rsp"] == pytest.approx(np.std(shown) / np.mean(shown))
    assert row["pop_reo"] == pytest.approx(np.std(found) / np.mean(found))
    assert row["aplt"] == pytest.approx(lists["item"].isin(counts.index[size:]).mean())
    table = poprec.compare({"a": lists}, train, test, metrics=["aplt"], item_groups="head")
    values = table.data.set_index(["metric", "group"])["value"]
    in_head = held[held["item"].isin(counts.index[:size])]
    is_found = in_head.merge(lists, how="left", on=["user", "item"])["rank"].notna()
    expected = is_found.groupby(in_head["user"].to_numpy()).mean().mean()
    assert values["group_recall"].tolist() == pytest.approx([expected, row["tail_recall"]])
    assert values["listed_share", "tail"] == pytest.approx(row["aplt"])
    assert train.head_wording in table.caption


def test_pop_reo_leaves_out_the_items_that_training_never_saw(parts):
    train, test = parts
    train = train.subset(train.item_rows % 4 > 0)
    seen = test.subset((train.items.find(test.items.ids) >= 0)[test.item_rows])
    lists = poprec.EASE(5).fit(train).recommend(20)
    whole, part = (poprec.evaluate(lists, each, 20, train=train).iloc[0] for each in (test, seen))
    assert whole["pop_reo"] == part["pop_reo"] > 0
    assert whole["tail_recall"] < part["tail_recall"]


def test_each_band_of_popularity_holds_a_fifth_of_the_ratings():
    counts = [10, 10, 5, 5, 4, 3, 3, 2, 2, 2, 2, 1, 1]
    rows = [(user, item, 5) for item, count in enumerate(counts) for user in range(count)]
    members = item_members("popularity", synthetic.of(rows, scale=(1, 5)))
    assert list(members) == ["top 20%", "20-40%", "40-60%", "60-80%", "last 20%"]
    assert [band[:-1] @ counts for band in members.values()] == 5 * [10]
    assert [band[-1] for band in members.values()] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(("option", "kind"), [("groups", "user"), ("item_groups", "item")])
def test_row_numbers_do_not_pass_for_ids(option, kind):
    frame = synthetic.frame()
    ids = {key: frame[key].rank(method="dense").astype(int) for key in ("user", "item")}
    train, test = poprec.split(poprec.Ratings(frame.assign(**ids)))
    table = pd.DataFrame({kind: np.unique(ids[kind])}).eval(f"odd = {kind} % 2")
    for rows in (table, table[1:], table.sort_values("odd")):
        with pytest.raises(DataError, match="row numbers"):
            poprec.compare(MODELS, train, test, **{option: rows["odd"]})
    assert (
        "group" in poprec.compare(MODELS, train, test, **{option: table.set_index(kind).odd}).data
    )


def test_an_item_of_two_genres_is_half_in_each(parts):
    train, test = parts
    lists = poprec.TopPop().fit(train).recommend(10, test.users.ids)
    data = poprec.compare({"a": lists}, train, test, item_groups="genre").data
    genres = lists["item"].map(train.item_attribute("genre"))
    shares = data.query("metric == 'listed_share'").set_index("group")["value"]
    assert shares["a"] == pytest.approx(genres.map({"a": 1, "a|b": 0.5}).fillna(0).mean())
    assert shares.sum() == pytest.approx(1)


def test_the_published_user_groups_go_by_the_share_of_head_items(parts):
    train = parts[0].with_head(items=0.2)
    rated = train.to_frame()
    head = rated["item"].value_counts()[by_lot(train)].nlargest(round(0.2 * len(train.items))).index
    share = rated["item"].isin(head).groupby(rated["user"]).mean()
    by_group = share.groupby(poprec.user_groups(train, by="head"), observed=True)
    assert by_group.size().tolist() == [16, 48, 16]
    assert (by_group.max().to_numpy()[:2] <= by_group.min().to_numpy()[1:]).all()


def test_a_share_that_rests_on_a_handful_of_items_is_neither_marked_nor_best(ml_split):
    methods = {"TopPop": poprec.TopPop()} | {f"Random {s}": poprec.RandomList(s) for s in range(4)}
    table = poprec.compare(methods, *ml_split, metrics=["disliked_share"])
    assert (table.data["value"] == 0).any()
    top, *others = table.cells["disliked_share"]
    assert top.bold
    assert "±" in top.text
    assert [(cell.bold, cell.mark, "±" in cell.text) for cell in others] == 4 * [(False, "", False)]


def test_compare_tests_a_reranker_against_its_own_model(parts):
    reranker = {"xQuAD": poprec.XQuAD(poprec.EASE(5), weight=0)}
    table = poprec.compare(MODELS | reranker, *parts, metrics=["ndcg"], reference="model")
    assert table.data["reference"].tolist() == ["TopPop", "TopPop", "EASE"]
    assert table.data["difference"][2] == 0
    with pytest.raises(SettingsError, match="add that as a method"):
        poprec.compare(reranker, *parts, reference="model")


def test_a_caption_is_made_from_the_models_that_ran(parts):
    model = poprec.PBSVDpp(poprec.SVDpp(4), pool=30)
    results = poprec.run_trials({"P": model}, {"d": parts}, seeds=[3, 4, 5], metrics=["ndcg"])
    model.pool = 99
    assert "factors 4" in results.settings("P")
    assert "pool 30" in results.settings("P")
    assert "Seeds 3 to 5" in results.setup


@pytest.mark.parametrize("seeds", [1, 5])
def test_methods_without_names_get_advice(parts, seeds):
    with pytest.raises(TypeError, match="Give each method a name"):
        poprec.compare(poprec.TopPop(), *parts, seeds=seeds)
