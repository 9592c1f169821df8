import os
import shutil

import pytest

import poprec
import synthetic_ratings


@pytest.fixture(scope="session")
def small():
    return synthetic_ratings.ratings()


@pytest.fixture(scope="session")
def ml_small():
    return poprec.load_dataset("ml-small")


@pytest.fixture(scope="session")
def ml_split(ml_small):
    return poprec.split(ml_small, "random", count=10)


@pytest.fixture(scope="session")
def ml_sample(ml_small):
    """Real ratings, few enough for plain Python loops."""
    return ml_small.subset((ml_small.item_rows < 400) & (ml_small.user_rows < 120))


@pytest.fixture(scope="session")
def program():
    """The path of a program that Python's packages do not bring. CI must have it."""

    def find(name):
        if path := shutil.which(name):
            return path
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")

    return find
