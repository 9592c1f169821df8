import numpy as np
import pytest

import poprec
from poprec.errors import SettingsError
from poprec.report import study as studies, text
from poprec.report.comparison import comparison


@pytest.fixture(scope="module")
def split(small):
    return poprec.split(small, "random")


@pytest.fixture(scope="module")
def study(split):
    methods = {"TopPop": poprec.TopPop(), "EASE": poprec.EASE()}
    return poprec.Study(poprec.run_trials(methods, {"a": split}, at=[3, 5], groups="head"))


def test_listings_count_the_lists_that_hold_each_item(study, split):
    train, test = split
    ratings = train.to_frame()["item"].value_counts()
    listed = poprec.EASE().fit(train).recommend(5, test.users.ids)["item"].value_counts()
    expected = sorted((count, listed.get(item, 0)) for item, count in ratings.items())
    table = study.listings_chart(5, ["EASE"]).table
    assert list(table) == ["dataset", "method", "ratings", "listed", "items"]
    rows = table.loc[table.index.repeat(table["items"])]
    assert list(zip(rows["ratings"], rows["listed"], strict=True)) == expected
    [axes] = study.listings(5, ["EASE"]).axes
    assert set(map(tuple, axes.lines[0].get_xydata())) == set(expected)
    assert -1 < axes.get_ylim()[0] < 0


def test_listings_say_when_methods_are_not_shown(study, monkeypatch):
    monkeypatch.setattr(studies, "MOST_PANELS", 1)
    assert "1 of the 2 methods are shown" in study.listings_chart().caption
    with pytest.raises(SettingsError, match="'Ease'"):
        study.listings(methods=["Ease"])


def test_the_bars_are_each_groups_popularity_lift(study, split):
    train, test = split
    rated, groups = train.to_frame(), poprec.user_groups(train, by="head")
    popularity = rated["item"].value_counts()
    lists = poprec.TopPop().fit(train).recommend(3, test.users.ids)

    def by_group(frame):
        by_user = frame["item"].map(popularity).groupby(frame["user"]).mean()[test.users.ids]
        return by_user.groupby(groups, observed=True).mean()

    bars = study.group_lift().axes[0].containers[0]
    top_pop = [bar.get_width() for bar in bars if round(bar.get_center()[1]) == 0]
    assert top_pop == pytest.approx((by_group(lists) / by_group(rated) - 1).tolist())


def test_profiles_hold_every_user_and_name_none(study, split):
    rated = split[0].to_frame()
    users = rated["item"].map(rated["item"].value_counts()).groupby(rated["user"])
    table = study.profiles_chart().table
    assert list(table) == ["dataset", "size", "popularity", "users"]
    for column, exact in (("size", users.size()), ("popularity", users.mean())):
        rounded = np.sort(table[column].repeat(table["users"]))
        assert rounded == pytest.approx(np.sort(exact), rel=0.02)


def test_the_lift_by_group_needs_groups(split):
    study = poprec.Study(poprec.run_trials({"TopPop": poprec.TopPop()}, {"a": split}))
    with pytest.raises(SettingsError, match="no user groups"):
        study.group_lift()


@pytest.fixture(scope="module")
def varied(split):
    settings = {"EASE": {"method": "EASE"}}
    methods = {"EASE": poprec.EASE()}
    for strength, power in [(5, 0.5), (5, 0.0), (50, 0.5), (50, 0.0)]:
        label = f"D {strength} {power}"
        methods[label] = poprec.Discounted(poprec.EASE(strength), power=power)
        settings[label] = {"method": "Discounted", "model": f"EASE {strength}", "power": power}
    results = poprec.run_trials(methods, {"a": split}, item_groups="popularity", groups="head")
    return poprec.Study(results, ["ndcg", "aplt"], settings=settings)


def test_sensitivity_has_a_line_for_each_method_that_varies(varied):
    values = varied.table().data.set_index(["metric", "method"])["value"]
    figure = varied.sensitivity("power")
    names = [each.get_text() for each in figure.legends[0].get_texts()]
    assert names == ["Discounted: on EASE 5", "Discounted: on EASE 50"]
    for axes, metric in zip(figure.axes, ["ndcg", "aplt"], strict=True):
        assert [each.get_text() for each in axes.get_xticklabels()] == ["0.0", "0.5"]
        assert (
            axes.lines[1].get_ydata().tolist() == values[metric][["D 50 0.0", "D 50 0.5"]].tolist()
        )
    assert set(varied.tradeoff_chart().table["method"]) == {"EASE", *names}
    with pytest.raises(SettingsError, match="here: power"):
        varied.sensitivity("pwer")


def test_the_bands_share_out_the_lists_and_their_table_has_no_empty_cell(varied):
    recall, exposure = varied.item_groups().axes
    assert (recall.get_title("left"), len(recall.get_xticks())) == ("recall", 5)
    assert [line.get_ydata().sum() for line in exposure.lines] == pytest.approx([1] * 5)
    table = varied.by_item_group(metrics=["ndcg"])
    assert table.cells.shape == (5, 1 + 1 + 10)
    both = comparison(varied.results, ["ndcg"], by_user=True, by_item=True)
    assert "|  |" not in table.to_markdown() + both.to_markdown()


def test_every_caption_says_what_its_marks_mean_before_its_note(varied):
    for each in [varied.table(), varied.by_item_group(), *varied.charts().values()]:
        assert text.caption_and_note(each.caption)[0] == each.caption.partition("\n\n")[0]
