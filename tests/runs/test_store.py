"""Replacing results is one step that happens or does not, and loses no file."""

import json
import os
import shutil
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.cli import main
from poprec.errors import SettingsError
from poprec.files import files_in, locked
from poprec.runs import store

TABLE = pd.DataFrame({"dataset": ["a"], "better": [9], "worse": [1], "equal": [90]})


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    synthetic.frame().to_csv("ratings.csv", index=False)


def start(name="mine", out="run", **settings):
    return poprec.start(name, ratings="ratings.csv", out=out, **settings)


def results(folder):
    files = (file for file in files_in(folder) if not file.startswith((".", "earlier/")))
    return {file: (folder / file).read_bytes() for file in files if "/.partial" not in file}


def export(folder, version):
    run = start(out=folder, seed=version)
    run.show(f"table{version}", TABLE)


def sweep(folder, version):
    with store.locked_draft(folder) as draft:
        for name in ("sweep.csv", f"table{version}.csv"):
            (draft / name).write_text(str(version))
        store.publish_sweep(folder, draft, {"version": str(version)})


@pytest.mark.parametrize("command", [export, sweep])
def test_a_stop_at_any_step_leaves_the_old_or_the_new_and_the_same_command_recovers(command):
    command(first := Path("first").absolute(), 0)
    command(whole := shutil.copytree(first, first.with_name("whole")), 1)
    old, new, seen = results(first), results(whole), []

    for stop in count():
        folder, killed = first.with_name(f"stopped{stop}"), first.with_name(f"killed{stop}")
        shutil.copytree(first, folder)
        steps = count()

        def stopping(change, steps=steps, stop=stop, folder=folder, killed=killed):
            def changed(*paths, **options):
                target = os.path.relpath(paths[-1], folder)
                if not (options or target.startswith(".partial")) and next(steps) == stop:
                    shutil.copytree(folder, killed)  # as a kill leaves it, with no clearing up
                    raise KeyboardInterrupt
                return change(*paths, **options)

            return changed

        with pytest.MonkeyPatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(os, name, stopping(getattr(os, name)))
            try:
                command(folder, 1)
                break
            except KeyboardInterrupt:
                pass
        assert results(folder) in (old, new)
        seen.append(results(killed) in (old, new))
        if command is export:
            poprec.Run(killed)
        else:
            with locked(killed):
                pass
        assert results(killed) in (old, new)
        command(killed, 1)
        assert results(killed) == new
        assert not [path for path in killed.rglob(".partial-*") if path.suffix != ".lock"]
        assert old in [results(version) for version in killed.glob("earlier/[!.]*")]
    assert not all(seen)  # some kills came in the middle


@pytest.mark.parametrize("edited", ["kept.csv", "added.csv"])
def test_an_edit_after_a_kill_is_kept_and_the_drafts_are_cleared(monkeypatch, edited):
    run = start()
    run.show("kept", TABLE)
    before, killed, replace = results(run.folder), Path("killed"), os.replace

    def kill_at_the_last_step(path, target):
        if Path(path) == run.folder / ".poprec-undo":
            shutil.copytree(run.folder, killed)
        replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", kill_at_the_last_step)
        run.show(Path(edited).stem, TABLE.assign(better=8))
    (killed / "results" / edited).write_text("my edit")
    assert list(killed.glob(".partial-*/"))
    poprec.Run(killed)
    assert results(killed) == before
    assert "my edit" in [path.read_text() for path in killed.glob(f"earlier/*/results/{edited}")]
    assert not list(killed.rglob(".partial-*"))


@pytest.mark.parametrize("held", range(3))
def test_a_folder_that_a_virus_scanner_holds_asks_for_the_command_again(monkeypatch, held):
    sweep(folder := Path("sweep"), 0)
    before, replace, folders = results(folder), os.replace, count()

    def scanned(path, target):
        if Path(path).is_dir() and next(folders) == held:
            raise PermissionError(13, "Access is denied", str(path))
        replace(path, target)

    monkeypatch.setattr(os, "replace", scanned)
    with pytest.raises(PermissionError, match=r"virus scanner.*run the command again"):
        sweep(folder, 1)
    assert results(folder) == before
    sweep(folder, 1)
    assert (folder / "sweep.csv").read_text() == "1"


def test_a_file_that_cannot_be_replaced_stops_a_redraw_whole(monkeypatch, capsys):
    run = start()
    run.figure("fig1", TABLE, "A caption.")
    before, replace = results(run.folder), os.replace

    def held_open(path, target):
        if Path(target) == run.folder / "figures/fig1.svg":
            raise PermissionError(13, "In use", str(path))
        replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", held_open)
        assert main(["redraw", "run", "--style", "slides"]) == 1
    assert "figures/fig1.svg" in capsys.readouterr().err
    assert results(run.folder) == before


def test_a_name_that_changes_only_its_case_is_the_same_export():
    start().show("Summary", TABLE)
    run = start()
    run.show("summary", TABLE.assign(better=8))
    assert files_in(run.folder / "results") == ["summary.csv", "summary.md", "summary.tex"]
    run.finish()
    assert run.table("summary")["better"].item() == 8
    with pytest.raises(SettingsError, match="'summary' is mine's"):
        start("other").show("SUMMARY", TABLE)


def test_one_restyled_figure_does_not_keep_the_others_from_a_redraw():
    start().figure("one", TABLE, "A caption.", "fig1")
    start(style="slides").figure("two", TABLE, "A caption.", "fig1")
    assert main(["redraw", "run", "--style", "slides"]) == 0
    assert Path("run/figures/one.png").read_bytes() == Path("run/figures/two.png").read_bytes()
    assert [path.name[20:] for path in Path("run/earlier").iterdir()] == ["style-acm"]


def test_a_table_may_be_called_fig2():
    start().show("fig2", TABLE, "A table.")
    assert "A table." in Path("run/report.html").read_text(encoding="utf-8")


def test_an_edit_keeps_only_the_export_that_it_replaces():
    run = start()
    run.keep_splits(run.data.splits())
    run.show("other", TABLE)
    for caption in ("One.", "Two."):
        run.show("edited", TABLE, caption)
    [version] = run.folder.glob("earlier/*")
    assert {Path(file).stem for file in files_in(version)} == {"edited"}
    assert "One." in (version / "results/edited.tex").read_text()


def test_a_sweep_leaves_its_plan_and_the_users_files_alone():
    plan = json.dumps({"datasets": ["ratings.csv"], "methods": ["TopPop"]})
    Path("sweep.json").write_text(plan)
    store.check_sweep_folder(Path())
    for version in (0, 1):
        sweep(Path(), version)
    assert Path("sweep.json").read_text() == plan

    Path("table2.csv").write_text("mine")
    with pytest.raises(SettingsError, match=r"table2\.csv is not a sweep's"):
        sweep(Path(), 2)
    assert (Path("table2.csv").read_text(), Path("sweep.csv").read_text()) == ("mine", "1")

    Path("other/jobs").mkdir(parents=True)
    Path("other/sweep.csv").write_text("mine")
    with pytest.raises(SettingsError, match=r"sweep\.csv is not a sweep's"):
        store.check_sweep_folder(Path("other"))


def test_a_sweep_of_format_3_is_replaced_whole():
    record = {"format": 3, "files": ["table-old.csv"], "settings": {"version": "9"}}
    Path("sweep.json").write_text(json.dumps(record))
    Path("table-old.csv").write_text("old")
    sweep(Path(), 0)
    [version] = Path("earlier").glob("*version-9")
    assert files_in(version) == ["sweep.json", "table-old.csv"]
    assert not Path("table-old.csv").exists()


def test_the_report_names_no_missing_user():
    frame = synthetic.frame()
    frame["user"] = frame["user"].astype(str).replace(str(frame["user"][0]), "ann@example.org")
    frame.to_csv("ratings.csv", index=False)
    dataset = {"ratings": "ratings.csv", "missing_users": ["ann@example.org"]}
    run = poprec.start("mine", datasets=[dataset], own={"user": "bob@example.org"}, out="run")
    run.show("table", TABLE, run.describe(run.data.splits()))
    for file in ("report.html", "results/table.tex"):
        assert "example.org" not in (run.folder / file).read_text(encoding="utf-8")
