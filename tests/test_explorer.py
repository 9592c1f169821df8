"""The explorer's widgets, driven from Python. test_browser.py drives them in JupyterLab."""

import json

import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.explore import Explorer


@pytest.fixture
def explorer(tmp_path):
    frame = synthetic.frame()
    frame.to_csv(tmp_path / "ratings.csv", index=False)
    items = frame["item"].unique()
    titles = pd.DataFrame({"item": items, "title": [f'Été <i>"{item}"</i>' for item in items]})
    titles.to_csv(tmp_path / "titles.csv", index=False)
    own = {"ratings": "ratings.csv", "titles": "titles.csv"}
    datasets = [own, own | {"split": "ra"}, "absent.csv"]
    (tmp_path / "config.json").write_text(json.dumps({"datasets": datasets}))
    return Explorer(tmp_path / "config.json")


def listed(pane):
    return [int(part.split("&quot;")[1]) for part in pane.value.split('title="Été')[1:]]


def test_sliders_redraw_the_list_and_the_curve_without_training(explorer, monkeypatch):
    monkeypatch.setattr(poprec.SVDpp, "fit", None)
    svd, user = explorer.session.svdpp, explorer.user.value
    for slider, value in ((explorer.pool, 0), (explorer.window, 0.5), (explorer.weight, -1)):
        curve = explorer.curve.value
        slider.value = value
        assert explorer.curve.value != curve
    expected = poprec.PBSVDpp(svd, None, 0.5, -1)
    assert listed(explorer.panes["reranked"]) == expected.recommend(10, [user])["item"].tolist()
    precision = poprec.evaluate(expected.recommend(20), explorer.session.test, range(2, 21, 2))[
        "precision"
    ]
    assert list(explorer._figure.axes[0].lines[1].get_ydata()) == precision.tolist()
    explorer.weight.value = 0
    assert listed(explorer.panes["reranked"]) == listed(explorer.panes["svdpp"])


def test_test_hits_are_marked_and_titles_stay_text(explorer):
    session, marked = explorer.session, 0
    for user in explorer.user.options[:8]:
        explorer.user.value = user
        pane = explorer.panes["knn"]
        hits = set(listed(pane)) & set(session.test.history(user)["item"])
        assert pane.value.count('class="hit"') == len(hits)
        assert "<i>" not in pane.value
        marked += len(hits)
    assert marked


def test_a_dataset_that_cannot_be_read_is_explained_and_the_last_one_stays(explorer):
    explorer.dataset.value = "ratings ra"
    explorer.dataset.value = "absent"
    assert "absent.csv" in explorer.status.value
    assert explorer.dataset.value == explorer.session.name == "ratings ra"


def test_being_the_user(explorer):
    visitor = explorer.visitor
    visitor.search.value = 'ETE "10"'
    assert [row.item for row in visitor.matches if row.layout.display != "none"] == [10]
    visitor.matches[0].buttons[4].click()
    assert (
        listed(visitor.svdpp) == explorer.session.svdpp.recommend_for({10: 5}, 10)["item"].tolist()
    )
    rejected = visitor.offers[0].item
    visitor.offers[0].buttons[1].click()
    visitor.search.value = ""
    visitor.matches[0].buttons[3].click()
    assert rejected not in [row.item for row in visitor.offers] + listed(visitor.reranked)
