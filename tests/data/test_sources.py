"""From a dataset's settings to its splits. All the ratings here are synthetic."""

from pathlib import Path

import pytest

import poprec
from poprec.data.archive import read_archive, write_archive
from poprec.errors import DataError
from poprec.runs.dataset_settings import Cut, Source
from poprec.runs.sources import Data, load_data, read

FILES = {
    "ratings": "2,8\n1,8\n1,7\n3,8\n",
    "test": "2,7\n3,9\n",
    "validation": "3,7\n",
}


@pytest.fixture
def files(tmp_path):
    for name, text in FILES.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return {name: str(tmp_path / f"{name}.csv") for name in FILES}


def pairs(ratings):
    return ratings.to_frame()[["user", "item"]].to_numpy().tolist()


def test_a_training_set_carries_its_validation(files, tmp_path):
    write_archive(tmp_path / "train.npz", read(Source(**files), "").split(Cut(), 0)[0])
    assert pairs(read_archive(tmp_path / "train.npz").validation) == [[3, 7]]
    data = read(Source(ratings=files["ratings"], validation="uniform"), "")
    assert data.split(Cut(), 0)[0].validation == "uniform"
    assert data.ratings.checksum() != read(Source(ratings=files["ratings"]), "").ratings.checksum()


@pytest.mark.parametrize("other", ["ratings", "test"])
def test_a_validation_file_shares_no_pair_with_the_others(files, other):
    with pytest.raises(DataError, match="are also in"):
        read(Source(**files | {"validation": files[other]}), "")


def test_validation_is_a_split_unless_there_is_a_test_file(files):
    with pytest.raises(ValueError, match="random, latest, time, uniform, or a file beside"):
        Source(ratings=files["ratings"], validation="unifrom")


def test_a_given_split_knows_how_popular_its_test_items_are(files):
    train, test = poprec.read_split(files["ratings"], files["test"])
    assert train.test_popularity == pytest.approx(((1 + 0) / 2) / ((3 + 3 + 3 + 1) / 4))
    assert poprec.split(train)[0].test_popularity is None
    notes = dict(train.notes)
    assert Data(train, test).split(Cut(), 0)[0].notes["split"] == "the given test set"
    assert train.notes == notes


def test_a_given_test_set_shares_no_pair_with_training(small):
    with pytest.raises(DataError, match="are also in"):
        Data(small, poprec.split(small)[1]).split(Cut(), 0)


def test_a_misspelt_dataset_gets_the_names_and_a_missing_file_of_titles_does_not(files):
    with pytest.raises(DataError, match="ml-smal is neither a file nor one of ml-small, "):
        load_data("ml-smal")
    with pytest.raises(DataError, match=r"^absent\.csv is not a file\.$"):
        load_data(files["ratings"], titles="absent.csv")


def test_sort_orders_by_user_and_then_item(files):
    train, _ = load_data(files["ratings"], test=Path(files["test"]), sort=True)
    assert pairs(train) == [[1, 7], [1, 8], [2, 8], [3, 8]]


def test_what_is_shared_names_no_user_and_no_folder(tmp_path):
    (tmp_path / "log.csv").write_text("user,item\nAnn,7\nBob,7\n")
    source = Source(ratings=str(tmp_path / "log.csv"), missing_users=["Ann"])
    assert source.shareable == {"ratings": "log.csv", "missing_users": "given"}
    assert "Ann" not in str(read(source, "").ratings.summary())
