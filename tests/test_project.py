"""The rules of the layout, and the examples in the docs."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import poprec
from poprec.runs.dataset_settings import Dataset
from poprec.runs.settings import Settings, read_file, resolve, validate
from poprec.runs.sweeps.plan import Plan

ROOT = Path(__file__).parents[1]
LAYERS = ["kernels", "data", "models", "evaluation", "report", "runs", "explore", "cli"]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def with_examples():
    for page in PAGES:
        if code := "".join(blocks(page, "python")):
            marks = [pytest.mark.torch] if "torch" in code else []
            yield pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", list(with_examples()))
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    if page.name == "study.md":
        for name in ("listings", "lift", "profiles", "tradeoff", "differences"):
            assert (tmp_path / f"study/{name}-clicks-random.pdf").exists()
    if page.name == "new-method.md":
        ndcg = namespace["table"].data.query("metric == 'ndcg'").set_index("method")["value"]
        assert ndcg["RandomWalk"] > ndcg["TopPop"]


def test_the_settings_in_the_docs_are_valid_and_complete(tmp_path):
    path = tmp_path / "example.toml"
    path.write_text(blocks(ROOT / "docs/settings.md", "toml")[0])
    assert resolve(path).labels
    path.write_text(blocks(ROOT / "docs/sweeps.md", "toml")[0])
    assert validate(Plan, read_file(path)).methods
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert [
        name for name in Settings.model_fields | Dataset.model_fields if f"`{name}`" not in page
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def parts_used(source):
    """The parts of poprec that code imports. The package itself imports every part."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names.append(node.module)
    parts = {name.split(".")[1] for name in names if name.startswith("poprec.")}
    return parts | set(LAYERS) if "poprec" in names else parts


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_up_only(layer):
    package = ROOT / "lib/poprec"
    paths = [*package.glob(f"{layer}/**/*.py"), *package.glob(f"{layer}.py")]
    used = set().union(*(parts_used(path.read_text(encoding="utf-8")) for path in paths))
    assert used
    assert used.isdisjoint(LAYERS[LAYERS.index(layer) + 1 :])


@pytest.mark.parametrize(
    "source", ["import poprec", "from poprec import sweep", "def f():\n import poprec.runs.run"]
)
def test_the_rule_of_imports_sees_every_form(source):
    assert "runs" in parts_used(source)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_has_one_cell_of_plain_parameters(path):
    cells = json.loads(path.read_bytes())["cells"]
    [parameters] = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    lines = ast.parse("".join(parameters["source"])).body
    values = {line.targets[0].id: ast.literal_eval(line.value) for line in lines}
    assert "ratings" in values


def test_kernels_compile_for_a_processor_without_vector_extensions_and_with_no_cache(
    small, tmp_path
):
    script = """
import numba.core.caching
def unwritable(self): raise OSError
numba.core.caching._CacheLocator.ensure_cache_path = unwritable
import poprec, synthetic_ratings
print(poprec.SVDpp().fit(synthetic_ratings.ratings()).q_.sum())
"""
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=ROOT / "tests", env=os.environ | variables
    )
    assert float(printed) == pytest.approx(poprec.SVDpp().fit(small).q_.sum(), abs=1e-4)
    assert not list(tmp_path.rglob("*.nbc"))
