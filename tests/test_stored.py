"""What a released version saved still opens, and gives the lists that it gave then."""

import json
import shutil
from pathlib import Path

import pytest

import poprec
from poprec.pipeline.cli import main

STORED = Path(__file__).parent / "stored" / "format1"
LISTS = json.loads((STORED / "lists.json").read_bytes())


@pytest.mark.parametrize("name", ["knn", "refreshed", "balanced"])
def test_a_model(name):
    assert poprec.load_model(STORED / f"{name}.npz").recommend(3)["item"].tolist() == LISTS[name]


def test_a_dialogue():
    dialogue = poprec.Dialogue.resume(
        poprec.load_model(STORED / "knn.npz"), STORED / "dialogue.json"
    )
    assert dialogue.show()["item"].tolist() == LISTS["dialogue"]


def test_a_run_folder_opens_and_redraws_without_its_data(tmp_path):
    run = poprec.Run(shutil.copytree(STORED / "run", tmp_path / "run"))
    assert run.model("synthetic").recommend(3)["item"].tolist() == LISTS["run"]
    assert len(run.splits()["synthetic"][0].users) == 10
    assert main(["redraw", str(run.folder), "--style", "ieee"]) == 0
    assert (run.folder / "figures/fig2.pdf").read_bytes().startswith(b"%PDF")


def test_a_newer_format_is_refused(tmp_path):
    manifest = json.loads((STORED / "run/manifest.json").read_bytes())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(poprec.PoprecError, match="upgrade poprec"):
        poprec.Run(tmp_path)
