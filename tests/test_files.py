"""Saving a table or a figure never costs the user a file."""

import pandas as pd
import pytest

from poprec.errors import SettingsError
from poprec.files import drafting, write_text
from poprec.report import figures
from poprec.report.tables import Table

DATA = pd.DataFrame({"dataset": ["a"], "better": [9], "worse": [1], "equal": [90]})
SAVES = {
    "table": lambda data, stem: Table.of(data).save(stem),
    "figure": lambda data, stem: figures.export(figures.fig1(data), data, stem, "A caption."),
}


@pytest.mark.parametrize("kind", SAVES)
@pytest.mark.parametrize("name", ["clicks.csv", "clicks.tex"])
def test_a_file_of_the_users_own_is_not_replaced(tmp_path, kind, name):
    (tmp_path / name).write_text("user,item\n1,2\n")
    with pytest.raises(SettingsError, match=f"{name} exists"):
        SAVES[kind](DATA, tmp_path / "clicks")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["user,item\n1,2\n"]


def test_an_earlier_export_is_replaced_and_kept_once(tmp_path):
    for better in (9, 9, 8, 9, 8):
        Table.of(DATA.assign(better=better)).save(tmp_path / "v1.2")
    assert pd.read_csv(tmp_path / "v1.2.csv")["better"].item() == 8
    kept = [pd.read_csv(path)["better"].item() for path in tmp_path.glob("earlier/*/v1.2.csv")]
    assert sorted(kept) == [8, 9]


def test_saving_clears_the_draft_of_a_killed_process_and_no_draft_in_use(tmp_path):
    with drafting(tmp_path) as in_use:
        write_text(tmp_path / ".partial-killed/table.csv", "half")
        Table.of(DATA).save(tmp_path / "table")
        assert list(tmp_path.glob(".partial-*/")) == [in_use]
    assert not list(tmp_path.glob(".*"))


def test_a_failed_write_names_the_file_that_was_asked_for(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError, match="taken") as error:
        write_text(tmp_path / "taken", "text")
    assert "partial" not in str(error.value)
