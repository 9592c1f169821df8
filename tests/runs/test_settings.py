import os
import subprocess
import sys
from typing import get_args

import pytest

import synthetic_ratings
from poprec.cli import CHOICES, main
from poprec.data.splits import SplitName
from poprec.errors import SettingsError
from poprec.report.style import STYLES
from poprec.runs.notebooks import BY_NUMBER
from poprec.runs.run import Origin
from poprec.runs.settings import PRESETS, Baseline, Settings, resolve
from poprec.runs.sources import Datasets


def test_the_presets():
    assert resolve().labels == ["ml-small ra", "ml-small rb", "insteval"]
    paper = resolve(preset="paper")
    assert paper.labels == ["yahoo-r4", "ml-10m ra", "ml-10m rb"]
    assert [(paper.svdpp(name).factors, paper.svdpp(name).epochs) for name in paper.labels] == [
        (20, 15),
        (18, 15),
        (18, 15),
    ]
    assert [dataset.users for dataset in paper.datasets] == [None, 20_000, 20_000]
    assert type(paper.svdpp("ml-10m ra")).__name__ == "MahoutSVDpp"
    assert resolve(preset="exposure").notebooks == ["08"]
    own = resolve(preset="paper", data={"ratings": "mine.csv.gz"})
    assert (own.labels, own.datasets[0].users) == (["mine ra", "mine rb"], 20_000)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.toml",
            'learning_rate = 1e-3\npool = "all"\nseed = 4\n'
            '[[datasets]]\nratings = "r.csv"\nsplit = "time"\ncut = 2015-06-30',
        ),
        (
            "a.yaml",
            "\ufefflearning_rate: 1e-3\npool: null\nseed: 4\n"
            "datasets:\n- {ratings: r.csv, split: time, cut: 2015-06-30}",
        ),
    ],
)
def test_a_file_of_settings(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    settings = resolve(tmp_path / name, changes={"seed": 0})
    assert (settings.learning_rate, settings.pool, settings.seed) == (0.001, None, 0)
    assert (settings.datasets[0].ratings, settings.datasets[0].cut) == (
        str(tmp_path / "r.csv"),
        "2015-06-30",
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"factor": 3}, "factor: there is no such setting"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"seeds": 10**9}, "seeds cannot be .* at most 100"),
        ({"datasets": [{"ratings": "ml-small", "missing": 0}]}, "missing is for a ratings file"),
        ({"style": "nature"}, "'acm'"),
        (
            {"datasets": [{"ratings": "ml-small", "split": "ra", "share": 0.1}]},
            "does not take share",
        ),
        ({"datasets": [{"ratings": "a", "test": "b", "split": "ra"}]}, "take no split"),
        ({"datasets": ["ml-small", "ml-small"]}, "give each a name"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises(SettingsError, match=message):
        resolve(changes=changes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "epoch=3"], "epoch: there is no such setting"),
        (["--test", "test.csv"], "give ratings too"),
        (["--ratings", "absent.csv"], "neither a file nor"),
        (["--config", "absent.toml"], "cannot be read"),
    ],
)
def test_the_command_refuses_before_any_notebook_starts(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert main(["reproduce", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.ipynb"))


def test_help_loads_no_large_package_and_offers_the_real_choices():
    script = "import sys, poprec.cli; poprec.cli._parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "pydantic"}.isdisjoint(loaded)
    real = [PRESETS, get_args(SplitName), get_args(Baseline), STYLES, BY_NUMBER]
    assert list(map(set, CHOICES.values())) == list(map(set, real))


def test_inspect(tmp_path, capsys):
    (tmp_path / "r.csv").write_text("User;Item;Score\n007;a;1,5\n007;a;2,5\n8;b;\n8;a;4\n")
    assert main(["inspect", str(tmp_path / "r.csv")]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {
        "ratings 2",
        "duplicates dropped 1",
        "rows skipped (empty rating) 1",
        "007 a 2.5",
    } <= set(lines)


def test_an_empty_file_does_not_pass_for_the_defaults(tmp_path):
    (tmp_path / "a.toml").touch()
    with pytest.raises(SettingsError, match="must hold names with values"):
        resolve(tmp_path / "a.toml")


def test_the_flags_for_reading_reach_the_reader(tmp_path, capsys):
    text = "user~item~rating\nŁukasz~a~-1\nŁukasz~b~8\nEwa~a~?\nEwa~b~6\n"
    (tmp_path / "r.txt").write_text(text, encoding="cp1250")
    flags = [
        "--missing",
        "-1",
        "?",
        "--encoding",
        "cp1250",
        "--separator",
        "~",
        "--scale",
        "1",
        "10",
        "--liked",
        "6",
    ]
    assert main(["inspect", str(tmp_path / "r.txt"), *flags]) == 0
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert {"ratings 2", "liked share 100.0%", "Łukasz b 8"} <= lines


def test_a_batch_runs_copy_of_the_data_is_the_same(tmp_path):
    frame, file = synthetic_ratings.frame(), tmp_path / "ratings.csv"
    frame.to_csv(file, index=False)
    settings = Settings(datasets=[{"ratings": str(file)}, {"ratings": "ml-small", "core": 5}])

    def seen(copies):
        data = Datasets.read(settings, print, copies).whole.values()
        return [(each.ratings.checksum(), each.ratings.summary(), each.filters) for each in data]

    first = seen(None)
    assert seen(tmp_path) == first
    file.unlink()
    assert seen(tmp_path) == first


def test_the_head_is_a_setting_of_a_dataset():
    settings = resolve(data={"ratings": "insteval", "head": {"items": 0.2}})
    [(train, test)] = Datasets.read(settings, print, None).splits().values()
    assert train.head == test.head == ("items", 0.2)
    with pytest.raises(SettingsError, match="head"):
        resolve(data={"ratings": "insteval", "head": {"items": 0.2, "ratings": 0.5}})


def test_inspect_is_quiet_when_its_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "poprec", "inspect", "insteval"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""


def test_torchs_version_counts_only_for_a_run_that_needs_it(tmp_path, monkeypatch):
    monkeypatch.setattr("poprec.runs.provenance.version", lambda name: "1")
    (file := tmp_path / "ratings.csv").touch()
    runs = (resolve(preset=preset, data={"ratings": file}) for preset in ("default", "debiasing"))
    assert ["torch" in Origin.now(settings).versions for settings in runs] == [False, True]
