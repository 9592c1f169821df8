"""Logs of clicks and purchases. All of them are synthetic."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import poprec
from poprec.cli import main
from poprec.errors import DataError


@pytest.fixture
def save(tmp_path):
    def save(text, name="log.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def pairs(ratings):
    return ratings.to_frame()[["user", "item"]].to_numpy().tolist()


def hinted_columns(refusal):
    return shlex.split(re.search(r"--columns (.*) \(columns=", str(refusal.value))[1])[0]


@pytest.mark.parametrize("options", [{}, {"columns": "user,item"}], ids=["returns", "by order"])
@pytest.mark.parametrize("customer", ["CustomerID", "Customer ID"])
def test_the_hint_for_a_shops_orders_leads_to_the_right_columns(save, options, customer):
    path = save(f"OrderNo,Sku,Quantity,{customer}\n501,A,2,7\n502,B,-1,7\n503,A,1,8\n")
    with pytest.raises(DataError, match=f"user={customer},item=Sku") as refusal:
        poprec.read_ratings(path, implicit=True, **options)
    columns = hinted_columns(refusal).replace("NAME", "-")
    ratings = poprec.read_ratings(path, implicit=True, columns=columns)
    assert pairs(ratings) == [[7, "A"], [7, "B"], [8, "A"]]


def test_an_order_of_columns_must_not_contradict_the_header(save):
    path = save("user,item,price,rating\n1,1,3,5\n1,2,5,1\n")
    with pytest.raises(DataError, match="'price' the rating, and not 'rating'"):
        poprec.read_ratings(path, columns="user,item,rating")
    assert poprec.read_ratings(path, columns="rating=price").values.tolist() == [3, 5]


def visits(visitor, rows=600):
    lines = [f"{1 + at % 40},{1 + at}" for at in range(400)]
    return "user,item\n" + "\n".join(lines + [f"{visitor},{1 + at}" for at in range(rows)])


@pytest.mark.parametrize("visitor", ["NA", "NULL", "\\N", "guest", "(not set)", "-1", "0", "nan"])
def test_visitors_who_are_not_logged_in_are_no_user(save, visitor):
    path = save(visits(visitor))
    with pytest.raises(DataError, match=r"line 402: .* in 600 of the 1,000 rows.*--missing-users"):
        poprec.read_ratings(path)
    known = poprec.read_ratings(path, missing_users=visitor)
    assert known.users.ids.tolist() == list(range(1, 41))
    assert (len(known), known.notes["rows skipped (no user)"]) == (400, 600)
    assert len(poprec.read_ratings(path, missing_users=[]).users) == 41
    assert visitor in poprec.read_ratings(save(visits(visitor, rows=15))).users


def test_empty_ids_are_counted_and_can_be_skipped(save):
    frame = pd.DataFrame({"user": [7, np.nan, 8, 8, np.nan, 7], "item": [*"abc", None, *"ef"]})
    path = save(frame.to_csv(index=False))
    for read in (
        lambda **o: poprec.Ratings(frame, **o),
        lambda **o: poprec.read_ratings(path, **o),
    ):
        with pytest.raises(DataError, match=r"user is empty, in 2 of the 6 .*missing_users=\[\]"):
            read()
        with pytest.raises(DataError, match=r"item is empty, in 1 of .*--missing-items"):
            read(missing_users=[])
        ratings = read(missing_users=[], missing_items=[])
        assert pairs(ratings) == [[7, "a"], [8, "c"], [7, "f"]]
        assert [ratings.notes[f"rows skipped (no {kind})"] for kind in frame] == [2, 1]


def test_long_ids_are_exact_or_refused_in_each_format(save, tmp_path):
    frame = pd.DataFrame({"user": [2**60, 2**60 + 1], "item": [1, 2]})
    frame.to_excel(tmp_path / "log.xlsx", index=False)
    with pytest.raises(DataError, match="has lost digits"):
        poprec.read_ratings(tmp_path / "log.xlsx")
    path = save("\n".join(map(json.dumps, frame.to_dict("records"))), "log.json")
    assert pairs(poprec.read_ratings(path)) == [[str(2**60), 1], [str(2**60 + 1), 2]]
    gapped = pa.table({"user": [2**60, 2**60 + 1, None], "item": [1, 2, 3]})
    parquet.write_table(gapped, tmp_path / "log.parquet")
    assert len(poprec.read_ratings(tmp_path / "log.parquet", missing_users=[]).users) == 2


LINES = "0 5 9 12\n1 5 7\n2\n3 9\n"
PAIRS = [[0, 5], [0, 9], [0, 12], [1, 5], [1, 7], [3, 9]]


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        LINES.replace("\n", " \r\n\r\n"),
        LINES.replace(" ", "\t"),
        "0,5,9,12\n1,5,7,\n2,,,\n3,9,,\n",
        "0,5,9.0,12.0\n1,5,7.0,\n2,,,\n3,9,,\n",
        "0:5 9 12\n1:5 7\n2:\n3:9\n",
        "0: 5, 9, 12\n1 : 5, 7\n2:\n3: 9\n",
        "0\t5 9 12\n1\t5 7\n2\t\n3\t9\n",
        "\ufeffTraining set 2024\nuser items\n" + LINES,
    ],
)
def test_a_user_and_their_items_on_each_line(save, text):
    ratings = poprec.read_ratings(save(text), layout="adjacency")
    assert (pairs(ratings), ratings.implicit) == (PAIRS, True)
    assert ratings.notes["users with no items"] == 1


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "0 5 9 12\n1 5 7\n",
        "0 5 9 12\n1 5 7 8\n",
        "0 5 9 12 4 8\n1 5 7\n2 4 6 8 9\n",
        " ".join(map(str, range(3000))) + "\n1 5\n2 5 7\n",
    ],
)
def test_the_refusal_of_such_lines_names_the_layout(save, text):
    with pytest.raises(DataError, match='layout="adjacency"'):
        poprec.read_ratings(save(text))


MATRIX = np.random.default_rng(0).integers(6, size=(8, 2100))


@pytest.mark.parametrize("separator", [None, " "])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 10 11\n3 10 12 13\n2 12 14\n", "line 3: the user 2 has a second line, after line 1"),
        (pd.DataFrame(MATRIX[:, :40]).to_csv(sep=" ", header=False, index=False), "second line"),
        (pd.DataFrame(MATRIX[:, :40]).to_csv(sep=" ", header=False), "looks like a matrix"),
        ('user,items\n1,"[10, 11]"\n2,[10]\n', "line 2: the items are a list"),
    ],
    ids=["counts", "matrix", "matrix with users", "lists"],
)
def test_other_lines_of_numbers_are_refused(save, text, message, separator):
    with pytest.raises(DataError, match=f"{message}.*give poprec.Ratings"):
        poprec.read_ratings(save(text), layout="adjacency", separator=separator)


@pytest.mark.parametrize("width", [40, 2100])
def test_the_layout_is_not_offered_for_a_matrix(save, width):
    path = save(pd.DataFrame(MATRIX[:, :width]).to_csv(sep=" ", header=False, index=False))
    with pytest.raises(DataError, match=r"a matrix.*give poprec\.Ratings") as refusal:
        poprec.read_ratings(path)
    assert "adjacency" not in str(refusal.value)


def test_a_colon_ends_the_user_whatever_the_separator(save):
    ratings = poprec.read_ratings(save("1:10 11 12\n"), layout="adjacency", separator=" ")
    assert pairs(ratings) == [[1, 10], [1, 11], [1, 12]]


@pytest.mark.parametrize("kind", [list, set, tuple, np.array])
def test_a_column_of_lists_is_refused_in_a_file_as_in_memory(save, kind):
    frame = pd.DataFrame({"user": [1, 2], "item": [kind([10, 11]), kind([10, 12])]})
    with pytest.raises(DataError, match="several items in one row"):
        poprec.Ratings(frame)
    with pytest.raises(DataError, match="several items in one row"):
        poprec.read_ratings(save(frame.to_csv(index=False)))
    assert "[REC]" in poprec.read_ratings(save("user,item\n1,[REC]\n1,Up\n")).items


def test_such_lines_with_names_are_not_split_on_a_guess(save):
    path = save('user,items\nAnn,Toy Story,"Good, Bad"\nBob,Heat\n')
    with pytest.raises(DataError, match="--separator"):
        poprec.read_ratings(path, layout="adjacency")
    ratings = poprec.read_ratings(path, layout="adjacency", separator=",")
    assert pairs(ratings) == [["Ann", "Toy Story"], ["Ann", "Good, Bad"], ["Bob", "Heat"]]
    assert len(poprec.read_ratings(save("u1 a b\nu2 a\n"), layout="adjacency")) == 3
    for text in (
        LINES + "4 5:3.5\n",
        "0 5:1 9:4\n1 5:2\n",
        ",5,9\n1,5\n",
        "NaN 5 9\n1 5\n",
        '0,"1,200"\n',
    ):
        with pytest.raises(DataError, match=r"line \d: .* is not whole numbers"):
            poprec.read_ratings(save(text), layout="adjacency")


def test_the_new_options_hold_for_test_files_and_on_the_command_line(save, capsys):
    files = save(LINES + "-1 5\n", "train.txt"), save("0 7\n1 9 12\n-1 9\n3\n", "test.txt")
    train, test = poprec.read_split(*files, layout="adjacency", missing_users=-1)
    assert (pairs(train), pairs(test)) == (PAIRS, [[0, 7], [1, 9], [1, 12]])
    main(["inspect", str(files[0]), "--layout", "adjacency", "--missing-users", "-1"])
    assert re.search(r"no user\):? +1", capsys.readouterr().out)
    main(["inspect", str(save(visits(""))), "--missing-users"])
    assert re.search(r"no user\):? +600", capsys.readouterr().out)


@pytest.mark.parametrize("lengths", [[3, 1, 2, 5], [2, 2, 2, 2], [3, 3, 3, 3]], ids=str)
@pytest.mark.parametrize(
    ("line", "gap", "prefix"),
    [
        ("{}\t{}", ",", ""),
        ("{}\t{}", " ", ""),
        ("{} {}", ",", ""),
        ("{},{}", "|", ""),
        ("{}\t{}", ",", "id"),
        ("{}\t{}", " ", "id"),
    ],
)
def test_a_users_items_in_one_cell_are_refused_and_adjacency_reads_them(
    save, line, gap, prefix, lengths
):
    users = {
        f"{prefix}{7 + at}": [f"{prefix}{101 + at + step}" for step in range(length)]
        for at, length in enumerate(lengths)
    }
    path = save("\n".join(line.format(user, gap.join(own)) for user, own in users.items()))
    for implicit in (False, True):
        with pytest.raises(DataError, match=r"layout=.adjacency|'id103' is not a number"):
            poprec.read_ratings(path, implicit=implicit)
    ratings = poprec.read_ratings(path, layout="adjacency", separator=gap if prefix else None)
    assert ratings.checksum() == poprec.Ratings(users).checksum()


def test_baskets_are_refused_and_ids_with_commas_are_not(save):
    baskets = "".join(f"7\t{','.join(map(str, range(size)))}\n" for size in range(2, 8))
    with pytest.raises(DataError, match="several items in one row"):
        poprec.read_ratings(save(baskets), separator="tab")
    files = save("7\t999\n7\t1,234\n8\t2,345\n", "train.txt"), save("8\t1,234\n", "test.txt")
    assert pairs(poprec.read_split(*files, separator="tab")[1]) == [[8, "1,234"]]
    assert len(poprec.read_ratings(save("user,item\nweb|ann,7\nweb|bob,7\n"), separator=",")) == 2
