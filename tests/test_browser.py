"""The explorer in real JupyterLab, driven through Chromium."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from poprec.pipeline.run import notebook_path

pytestmark = pytest.mark.browser


@pytest.fixture
def lab(tmp_path):
    """The address of explore.ipynb in a JupyterLab that knows nothing of the user's own."""
    shutil.copy(notebook_path("explore"), tmp_path)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(16)
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    quiet = tmp_path / ".JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    quiet.mkdir(parents=True)
    (quiet / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    server = subprocess.Popen(
        [
            *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
            *("--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"),
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
            "--LabApp.expose_app_in_browser=True",
        ],
        cwd=tmp_path,
        env=os.environ
        | {name: str(tmp_path / f".{name}") for name in folders}
        | {"JUPYTER_TOKEN": token},
    )
    try:
        for _ in range(120):
            try:
                build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/api").close()
                break
            except OSError:
                time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/lab/tree/explore.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture
def page():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "Install Chromium, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1500, "height": 1150})
        browser.close()


def screenshot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.mouse.move(0, 0)
        page.locator(".poprec").screenshot(path=Path(folder, name))


def test_a_slider_reranks_and_a_rejected_film_leaves(lab, page):
    expect.set_options(timeout=30_000)
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=90_000)
    page.evaluate("jupyterapp.commands.execute('application:toggle-left-area')")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")

    reranked, svdpp = (page.locator(f".poprec-{name} td.text") for name in ("reranked", "svdpp"))
    expect(reranked).to_have_count(10, timeout=90_000)
    before, baseline = reranked.all_inner_texts(), svdpp.all_inner_texts()
    curve = page.locator(".poprec-curve")
    picture = curve.get_attribute("src")

    handle = page.locator(".poprec-pool .noUi-handle")
    handle.hover()
    page.mouse.down()
    page.mouse.move(handle.bounding_box()["x"] + 75, handle.bounding_box()["y"], steps=5)
    page.mouse.up()
    expect(page.locator(".poprec-pool .widget-readout")).not_to_have_text("20")
    expect(reranked).not_to_have_text(before)
    expect(curve).not_to_have_attribute("src", picture)
    assert svdpp.all_inner_texts() == baseline
    screenshot(page, "explorer.png")

    page.get_by_text("Be the user", exact=True).last.click()
    matches = page.locator(".poprec-matches .one-line")
    for words, title in {"toy story": "Toy Story (1995)", "amelie": "Amelie"}.items():
        page.get_by_placeholder("words from a title").fill(words)
        expect(matches.first).to_contain_text(title)
        page.locator(".poprec-matches").get_by_role("button", name="5", exact=True).first.click()
        expect(page.locator(".poprec-said")).to_contain_text(title)
    offers = page.locator(".poprec-offers .one-line")
    expect(offers).to_have_count(10)
    expect(page.get_by_text("| Idle")).to_be_visible()
    rejected = offers.first.inner_text()
    page.get_by_role("button", name="Not interested").first.click()
    expect(page.locator(".poprec-said")).to_contain_text(f"{rejected}: not interested")
    expect(page.locator(".poprec-offers")).not_to_contain_text(rejected)
    expect(page.locator(".poprec-new-reranked")).not_to_contain_text(rejected)
    expect(offers).to_have_count(10)
    screenshot(page, "be_the_user.png")
