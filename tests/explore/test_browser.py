"""The explorer in real JupyterLab, on a laptop's screen with the file browser open."""

import json
import os
import re
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import jupyter_lab
import synthetic_ratings as synthetic
from jupyter_lab import command
from poprec.runs.notebooks import notebook_path

pytestmark = pytest.mark.browser

SLOW_MODEL = """import pathlib, time, poprec
from poprec.explore import Explorer
class Slow(poprec.Recommender):
    def learn(self, train):
        while pathlib.Path("hold").exists():
            pathlib.Path("training").touch()
            time.sleep(0.05)
    def score(self, users):
        return self.train.item_counts
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def page(root):
    """The tests share one explorer, as starting it takes longer than any of them."""
    shutil.copy(notebook_path("explore"), root)
    with jupyter_lab.lab(root, "explore.ipynb") as address, jupyter_lab.page() as page:
        jupyter_lab.open_notebook(page, address)
        command(page, "notebook:run-all-cells")
        expect(listed(page, "reranked")).to_have_count(10)
        yield page


def shown(page, selector):
    return page.locator(f"{selector} >> visible=true")


def listed(page, pane):
    return shown(page, f".poprec-{pane} td .title")


def open_tab(page, name):
    shown(page, ".poprec").get_by_role("tab", name=name).click()
    shown(page, ".poprec").evaluate("explorer => explorer.scrollIntoView()")


def choose(page, menu, option):
    shown(page, ".poprec").get_by_label(menu, exact=True).select_option(option)


def button(page, name):
    return shown(page, ".poprec").get_by_role("button", name=name, exact=True)


def type_in(page, name, text):
    shown(page, f".poprec-{name} input").fill(text)
    page.keyboard.press("Enter")


def rate(page, words, title, rating):
    shown(page, ".poprec-matches input").fill(words)
    row = shown(page, ".poprec-matches .poprec-row").first
    expect(row).to_contain_text(title)
    row = shown(page, ".poprec-matches .poprec-row").filter(has_text=title).first
    row.get_by_role("button", name=rating, exact=True).click()
    expect(said(page).first).to_contain_text(f"{rating}: {title}")


def said(page):
    return shown(page, ".poprec-feedback select").locator("option")


def run_alone(page, *sources):
    """Run these cells in place of all that the notebook holds."""
    command(page, "notebook:select-all")
    command(page, "notebook:delete-cell")
    for source in sources:
        command(page, "notebook:insert-cell-below")
        command(page, "notebook:replace-selection", text=source)
        command(page, "notebook:run-cell")


@contextmanager
def while_training(page, root, menu, option):
    """Make a choice that trains the slow model, which finishes only after the block."""
    (root / "training").unlink(missing_ok=True)
    (root / "hold").touch()
    try:
        choose(page, menu, option)
        deadline = time.monotonic() + jupyter_lab.PATIENCE
        while not (root / "training").exists():
            assert time.monotonic() < deadline, "The model did not start to train."
            page.wait_for_timeout(50)
        yield
    finally:
        (root / "hold").unlink()


def assert_in_view(page):
    """The controls and the tab fit the notebook's part of the window, with nothing to scroll."""
    explorer = shown(page, ".poprec")
    top, tab = explorer.bounding_box()["y"], shown(page, ".widget-tab-contents").bounding_box()
    room = shown(page, ".jp-WindowedPanel-outer").bounding_box()
    assert tab["y"] + tab["height"] - top <= room["height"]
    boxes = explorer.locator(".widget-box, .widget-tab-contents")
    assert boxes.evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth + 1)")


def screenshot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.mouse.move(0, 0)
        shown(page, ".poprec").evaluate("explorer => explorer.scrollIntoView({block: 'center'})")
        shown(page, ".poprec").screenshot(path=Path(folder, name))


def test_titles_sliders_lists_and_plots_are_in_view_together(page):
    expect(page.locator("#filebrowser")).to_be_visible()
    for width, height in ((1280, 720), (1366, 768)):
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_function(
            "width => document.querySelector('#main').offsetWidth == width", arg=width
        )
        open_tab(page, "Lists and cost")
        assert_in_view(page)
        for pane in ("base", "reranked"):
            assert listed(page, pane).first.bounding_box()["width"] > 180


def test_in_a_narrow_window_the_lists_are_stacked(page):
    for width in (960, 1024, 1366):
        page.set_viewport_size({"width": width, "height": 768})
        page.wait_for_function("w => document.querySelector('#main').offsetWidth == w", arg=width)
        open_tab(page, "Lists and cost")
        base, reranked = (listed(page, pane).first.bounding_box() for pane in ("base", "reranked"))
        assert min(base["width"], reranked["width"]) > 180
        assert (reranked["y"] > base["y"] + 100) == (width < 1366)


def test_a_slider_or_a_typed_number_reranks(page):
    open_tab(page, "Lists and cost")
    base, before = (listed(page, pane).all_text_contents() for pane in ("base", "reranked"))
    ring = page.locator(".poprec-tradeoff svg[role=img] circle").last
    type_in(page, "pool", "100")
    expect(page.locator(".poprec-reranked h4")).to_contain_text("pool 100,")
    expect(listed(page, "reranked")).not_to_have_text(before)
    expect(ring).to_contain_text("pool 100,")

    slider = page.locator(".poprec-weight .noUi-base")
    page.locator(".poprec-weight .noUi-handle").drag_to(slider, target_position={"x": 0, "y": 1})
    expect(page.locator(".poprec-weight input")).to_have_value(re.compile("^-"))
    expect(page.locator(".poprec-reranked h4")).to_contain_text("weight -")
    assert listed(page, "base").all_text_contents() == base

    choose(page, "Re-ranker", "xQuAD")
    expect(page.locator(".poprec-reranked h4")).to_contain_text("xQuAD")
    type_in(page, "weight", "0.75")
    expect(ring).to_contain_text("weight 0.75")
    type_in(page, "user", "17")
    expect(page.locator(".poprec-base h4")).to_contain_text("user 17 of")
    expect(page.locator(".poprec-reranked .tail").first).to_be_visible()
    expect(page.locator(".poprec-tradeoff .key")).to_have_count(4)
    choose(page, "Re-ranker", "Discounted")
    expect(page.locator(".poprec-reranked h4")).to_contain_text("Discounted")
    button(page, "× PBSVD++").click()
    expect(page.locator(".poprec-tradeoff .key").first).to_contain_text("xQuAD")
    assert_in_view(page)
    screenshot(page, "explorer.png")
    choose(page, "Re-ranker", "xQuAD")


def test_quick_clicks_land_where_aimed_and_a_switch_loses_nothing(page):
    open_tab(page, "Lists and cost")
    type_in(page, "user", "1")
    expect(page.locator(".poprec-base h4")).to_contain_text("user 1 of")
    open_tab(page, "Be the user")
    for words, title in {"Her": "Her (2013)", "oceans eleven": "Ocean's Eleven (2001)"}.items():
        page.locator(".poprec-matches input").fill(words)
        expect(page.locator(".poprec-matches .title").first).to_have_text(title)
    rate(page, "wall-e", "WALL·E (2008)", "5")
    rate(page, "finding nemo", "Finding Nemo (2003)", "4.5")
    rate(page, "toy story", "Toy Story (1995)", "5")
    page.locator(".poprec-matches input").fill("story")
    expect(page.locator(".poprec-count")).to_contain_text(re.compile(r"1–5 of \d\d"))
    expect(page.locator(".poprec-offers")).to_contain_text("Toy Story 2")

    offers = page.locator(".poprec-offers .title")
    titles = offers.all_text_contents()
    rejections = [each.bounding_box() for each in button(page, "Not interested").all()]
    for row, clicks in ((3, 2), (6, 1), (9, 1)):
        page.mouse.click(rejections[row]["x"] + 9, rejections[row]["y"] + 9, click_count=clicks)
    rejected = [f"not interested: {titles[row]}" for row in (9, 6, 3)]
    expect(said(page)).to_contain_text(rejected)
    expect(said(page)).to_have_count(6)
    assert_in_view(page)
    screenshot(page, "be_the_user.png")

    button(page, "Refine").click()
    expect(page.locator(".poprec-offers")).not_to_contain_text(titles[3])
    refined = offers.all_text_contents()
    for component in ("Dialogue", "Filling", "Popularised"):
        page.get_by_role("checkbox", name=component).uncheck()
    expect(offers).not_to_have_text(refined)
    for component in ("Dialogue", "Filling", "Popularised"):
        page.get_by_role("checkbox", name=component).check()
    expect(offers).to_have_text(refined)
    page.locator(".poprec-feedback select").select_option(index=0)
    button(page, "Undo").dblclick()
    expect(said(page).first).to_have_text(rejected[1])
    rate(page, titles[3], titles[3], "5")
    expect(said(page)).to_have_count(5)
    words = said(page).all_text_contents()

    choose(page, "Dataset", "insteval")
    expect(said(page)).to_have_count(0)
    choose(page, "Dataset", "ml-small random")
    expect(said(page)).to_have_text(words)
    expect(page.locator(".poprec-user input")).to_have_value("1")


def test_the_plots_follow_a_dark_theme(page):
    open_tab(page, "Lists and cost")
    command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(page.locator(".poprec-precision text").first).to_have_css("fill", "rgb(255, 255, 255)")
    expect(page.locator(".poprec-precision svg").first).to_have_css(
        "background-color", "rgba(0, 0, 0, 0)"
    )


def test_an_export_resumes_after_a_restart(page, root):
    open_tab(page, "Lists and cost")
    type_in(page, "pool", "77")
    expect(page.locator(".poprec-reranked h4")).to_contain_text("pool 77,")
    before = listed(page, "reranked").all_text_contents()
    open_tab(page, "Take it away")
    expect(page.locator(".poprec-code")).to_contain_text("pool=77")
    button(page, "Export").dblclick()
    expect(page.locator(".poprec-status")).to_contain_text("Exported to")
    button(page, "Save the state").click()
    expect(page.locator(".poprec-status")).to_contain_text("Saved as")
    [folder] = (root / "data/explorer").glob("*/")
    assert "pool 77" in (folder / "tradeoff.tex").read_text()

    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    command(page, "notebook:run-all-cells")
    expect(page.locator(".poprec-reranked h4")).to_contain_text("pool 20,")
    open_tab(page, "Take it away")
    button(page, "Resume").click()
    open_tab(page, "Lists and cost")
    expect(listed(page, "reranked")).to_have_text(before)


def test_a_settings_file_of_large_data_on_ten_points(page, root):
    rng = np.random.default_rng(0)  # synthetic
    users = np.repeat(np.arange(1, 3101), 6)
    items = rng.random((3100, 40)).argsort()[:, :6].ravel()
    ratings = pd.DataFrame(
        {"user": users, "item": items, "rating": rng.integers(1, 11, len(users))}
    )
    ratings.to_csv(root / "many.csv", index=False)
    settings = {"datasets": ["many.csv", "insteval"], "relevant": "liked"}
    (root / "own.json").write_text(json.dumps(settings))
    run_alone(
        page, SLOW_MODEL, 'Explorer(ratings="nowhere.csv")', 'Explorer("own.json", model=Slow)'
    )

    error = page.locator(".jp-RenderedText", has_text="nowhere.csv")
    assert len(error.inner_text().strip().splitlines()) == 1
    expect(page.locator(".poprec-cost")).to_contain_text("a sample of 3,000 of the 3,100")
    expect(page.get_by_label("Relevant")).to_have_value("liked")
    open_tab(page, "Be the user")
    buttons = page.locator(".poprec-matches .poprec-row").first.get_by_role("button")
    expect(buttons).to_have_text([*map(str, range(1, 11)), "×"])

    open_tab(page, "Lists and cost")
    with while_training(page, root, "Dataset", "insteval"):
        expect(page.get_by_text("Working…")).to_be_visible()
        command(page, "notebook:interrupt-kernel")
        expect(page.locator(".poprec-status")).to_contain_text("Stopped")
    expect(page.get_by_label("Dataset")).to_have_value("many")
    expect(page.locator(".poprec-base h4")).to_contain_text("of many")


@pytest.fixture
def slow(page, root, request):
    """An explorer with the slow model, on two synthetic datasets that share their item IDs."""
    datasets = ["first.csv", "second.csv"]
    for seed, name in enumerate(datasets):
        synthetic.frame(seed=seed).to_csv(root / name, index=False)
    (root / "slow.json").write_text(json.dumps({"datasets": datasets}))
    run_alone(page, f"{SLOW_MODEL}Explorer('slow.json', model=Slow, out={request.node.name!r})")
    expect(page.locator(".poprec-base h4")).to_contain_text("of first")


def test_a_reranker_picked_while_a_model_trains_is_the_one_used(page, root, slow):
    choose(page, "Model", "SVD++")
    choose(page, "Dataset", "second")
    expect(page.locator(".poprec-base h4")).to_contain_text(re.compile(r"SVD\+\+ .* of second"))
    choose(page, "Re-ranker", "PBSVD++")
    expect(page.locator(".poprec-reranked h4")).to_contain_text("PBSVD++")
    with while_training(page, root, "Model", "Own Slow"):  # which PBSVD++ cannot re-rank
        choose(page, "Re-ranker", "xQuAD")
    expect(page.locator(".poprec-reranked h4")).to_contain_text("xQuAD")
    expect(page.locator(".poprec-base h4")).to_contain_text("Own Slow")
    expect(page.get_by_label("Re-ranker")).to_have_value("xQuAD")


def test_a_rating_clicked_while_the_dataset_changes_is_dropped(page, root, slow):
    open_tab(page, "Be the user")
    with while_training(page, root, "Dataset", "second"):
        button(page, "5").first.click()
    expect(page.locator(".poprec-status")).to_contain_text("Ignored: that was for first")
    expect(page.locator(".poprec-reading")).to_contain_text("second:")
    expect(said(page)).to_have_count(0)
    choose(page, "Dataset", "first")
    expect(page.locator(".poprec-reading")).to_contain_text("first:")
    expect(button(page, "5")).to_have_count(5)
    expect(page.locator(".poprec-matches .mod-active")).to_have_count(0)
    expect(said(page)).to_have_count(0)


def test_ratings_are_offered_back_after_a_rerun_and_after_a_restart(page, slow):
    open_tab(page, "Be the user")
    expect(button(page, "4")).to_have_count(5)
    for each in button(page, "4").all():
        each.click()
    expect(said(page)).to_have_count(5)
    ratings = said(page).all_text_contents()
    for restart in (False, True):
        if restart:
            page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        command(page, "notebook:run-all-cells")
        page.get_by_role("button", name=re.compile("Restore .*first; 5 ratings")).click()
        expect(page.locator(".poprec-status")).to_contain_text("Resumed")
        open_tab(page, "Be the user")
        expect(said(page)).to_have_text(ratings)
