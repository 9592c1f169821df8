"""The numbered notebooks in real JupyterLab, from a checkout, as a person works in them."""

import shutil

import pytest
from playwright.sync_api import expect

import jupyter_lab
import synthetic_ratings as synthetic
from jupyter_lab import command
from poprec.runs.notebooks import notebook_path

pytestmark = pytest.mark.browser

CELLS = "jupyterapp.shell.currentWidget.content"


def select(page, text):
    script = f"text => {CELLS}.widgets.findIndex(c => c.model.sharedModel.source.includes(text))"
    index = page.evaluate(script, text)
    assert index >= 0
    page.evaluate(f"index => {{ {CELLS}.activeCellIndex = index }}", index)


def run_cell(page, text):
    select(page, text)
    command(page, "notebook:run-cell")


def retype(page, old, new):
    select(page, old)
    model = f"{CELLS}.activeCell.model.sharedModel"
    page.evaluate(f"([a, b]) => {{ {model}.source = {model}.source.replace(a, b) }}", [old, new])


def exports(folder):
    return {path.name: path.read_bytes() for path in folder.glob("figures/*")}


def test_rerunning_cells_loses_no_export_and_mixes_no_settings(tmp_path):
    (tmp_path / "lib/poprec").mkdir(parents=True)
    (tmp_path / "notebooks").mkdir()
    for name in ("01_data_prep", "05_figures"):
        shutil.copy(notebook_path(name), tmp_path / "notebooks")
    synthetic.frame().to_csv(tmp_path / "notebooks/synthetic.csv", index=False)

    with (
        jupyter_lab.lab(tmp_path, "notebooks/05_figures.ipynb") as address,
        jupyter_lab.page() as page,
    ):
        jupyter_lab.open_notebook(page, address)
        retype(page, "ratings = None", 'ratings = "synthetic.csv"')
        retype(page, "\nstyle = ", '\nstyle = "ieee"  # ')
        select(page, "## Fig. 2")
        command(page, "notebook:run-all-above")
        page.keyboard.press("Control+s")
        run_cell(page, "def fig2(")
        expect(page.get_by_role("link", name="figures/fig2.pdf")).to_be_visible()
        [folder] = tmp_path.glob("data/runs/*")
        both = exports(folder)
        assert {"fig1.pdf", "fig2.pdf"} <= both.keys()

        command(page, "docmanager:save")
        run_cell(page, "poprec.start(")
        run_cell(page, "def fig1(")
        assert exports(folder) == both

        command(page, "docmanager:open", path="notebooks/01_data_prep.ipynb")
        page.wait_for_function(
            "() => { const w = jupyterapp.shell.currentWidget;"
            " return w.title.label.startsWith('01')"
            " && w.sessionContext.session?.kernel?.status == 'idle' }"
        )
        retype(page, "ratings = None", 'ratings = "synthetic.csv"')
        command(page, "notebook:run-all-cells")
        assert "long_tail.pdf" in exports(folder)
        assert both.items() <= exports(folder).items()
        assert not (folder / "earlier").exists()

        run_cell(page, "run.finish(")
        page.get_by_role("link", name="report.html").last.click()
        expect(page.get_by_role("tab", name="report.html")).to_be_visible()
        report = page.frame_locator("iframe")
        expect(report.get_by_text("Open in New Browser Tab")).to_be_visible()
        expect(report.get_by_role("link", name="fig1.tex")).to_have_count(0)

        both = exports(folder)
        command(page, "docmanager:open", path="notebooks/05_figures.ipynb")
        retype(page, "pool = 20", "pool = 5")
        run_cell(page, "pool = 5")
        run_cell(page, "def fig1(")
        assert exports(folder) == both
        run_cell(page, "poprec.start(")
        run_cell(page, "def fig1(")
        [other] = tmp_path.glob("data/runs/*pool-5*")
        skipped = exports(other)
        command(page, "notebook:run-all-cells")
        assert "fig1.csv" in skipped
        assert skipped.items() < exports(other).items()
        assert "pool 5" in (other / "figures/fig1.tex").read_text()
        assert exports(other)["fig2.csv"] != both["fig2.csv"]
        assert exports(folder) == both
