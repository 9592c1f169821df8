"""What a released version saved still opens, and gives the lists that it gave then."""

import json
import shutil
from pathlib import Path

import pytest

import poprec
from poprec.cli import main
from poprec.evaluation.description import with_its_tuning

STORED = Path(__file__).parent / "stored"


def lists_of(version):
    return json.loads((STORED / version / "lists.json").read_bytes())


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*.npz")), ids=lambda path: f"{path.parent.name} {path.stem}"
)
def test_a_model(path):
    lists = poprec.load_model(path).recommend(3)
    assert lists["item"].tolist() == lists_of(path.parent.name)[path.stem]


def test_a_model_keeps_its_attributes_and_thresholds():
    train = poprec.load_model(STORED / "format2/knn.npz").train
    assert train.scale.liked == 5
    assert train.user_attribute("group").tolist() == ["a", "b"] * 5
    assert list(train.item_values("genres")) == ["x", "y"]


def test_a_model_keeps_its_head_and_its_split():
    train = poprec.load_model(STORED / "format3/ials.npz").train
    assert train.head_wording == "the most rated 20% of the items"
    assert train.split_rule == {"how": "time", "share": 0.2}


def test_a_winner_keeps_the_tuning_that_chose_it():
    tuned = with_its_tuning(poprec.load_model(STORED / "format5/winner.npz"))
    assert (tuned.grid, tuned.n) == ({"power": [0, 1]}, 3)
    assert tuned.metric == poprec.Goal("ndcg", given={"aplt": 0.4})


def test_a_dialogue():
    dialogue = poprec.Dialogue.resume(
        poprec.load_model(STORED / "format1/knn.npz"), STORED / "format1/dialogue.json"
    )
    assert dialogue.show()["item"].tolist() == lists_of("format1")["dialogue"]


@pytest.mark.parametrize("version", [f"format{number}" for number in range(1, 6)])
def test_a_run_folder_opens_and_redraws_without_its_data(tmp_path, version):
    run = poprec.Run(shutil.copytree(STORED / version / "run", tmp_path / "run"))
    assert run.model("synthetic").recommend(3)["item"].tolist() == lists_of(version)["run"]
    assert len(run.splits()["synthetic"][0].users) == 10
    assert main(["redraw", str(run.folder), "--style", "ieee"]) == 0
    assert (run.folder / "figures/fig2.pdf").read_bytes().startswith(b"%PDF")


def test_a_folder_whose_notebooks_had_different_settings_stays_whole(tmp_path):
    folder = shutil.copytree(STORED / "format2/mixed", tmp_path / "run")
    assert main(["redraw", str(folder), "--style", "slides"]) == 0
    assert {path.stem for path in folder.glob("figures/*.pdf")} == {"fig1", "learning_curve"}
    report = (folder / "report.html").read_text(encoding="utf-8")
    for text in ("Found with 2 factors.", "Found with 3 factors.", "it used seed = 2; factors = 2"):
        assert text in report
    for seed, lists in lists_of("format2/mixed").items():
        model = poprec.Run(folder).model("synthetic", int(seed))
        assert model.recommend(3)["item"].tolist() == lists


def test_a_folder_keeps_a_setting_of_one_notebook():
    run = poprec.Run(STORED / "format4/run")
    assert (run.settings.both_baselines, run.origin.settings.both_baselines) == (False, True)


def test_a_newer_format_is_refused(tmp_path):
    manifest = json.loads((STORED / "format1/run/manifest.json").read_bytes())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(poprec.PoprecError, match="upgrade poprec"):
        poprec.Run(tmp_path)
