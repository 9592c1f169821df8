from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pydantic
import pytest

from poprec.arguments import Count, Seed, Share, checked_arguments, explain
from poprec.errors import SettingsError


@checked_arguments
def study(
    data: pd.DataFrame,
    how: Literal["random", "time"] = "random",
    *,
    at: Count | Sequence[Count] = 10,
    share: Share | None = None,
    seed: Seed = 0,
    **others: object,
):
    return data, at, seed, others


@pytest.mark.parametrize(
    ("name", "value"),
    [("at", 2.5), ("at", [5, 0]), ("seed", None), ("seed", -1), ("share", 1), ("how", "ra")],
)
def test_an_argument_outside_its_annotation_is_refused_by_name(name, value):
    with pytest.raises(SettingsError, match=f"^{name} cannot be "):
        study(None, **{name: value})


def test_numpy_numbers_pass_and_other_types_are_left_to_the_function():
    assert study("any", at=[np.int64(5)], seed=np.int32(3), x=1) == ("any", [5], 3, {"x": 1})


def test_each_fault_in_a_table_of_settings_gets_a_sentence():
    class Table(pydantic.BaseModel, extra="forbid"):
        name: str
        pool: Count = 1
        days: float = pydantic.Field(1, gt=1 / 86_400)

    with pytest.raises(pydantic.ValidationError) as caught:
        Table(pool=0, days=0, pol=1)
    assert explain(caught.value) == (
        "name: Field required. pool cannot be 0. It must be at least 1. "
        "days cannot be 0. It must be above 0.0000116. "
        "pol: there is no such setting."
    )
