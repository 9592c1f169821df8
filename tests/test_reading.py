"""Files as people save them. All the ratings here are synthetic."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from poprec.data.reading import read_ratings, read_split, read_titles
from poprec.errors import DataError

ROWS = [
    ["Zoë", "0104257", 3.5, 1_700_000_300],
    ["NA", "B00005N7P0", 0.0, 1_700_000_100],
    ["Zoë", "196", -1.0, 1_700_000_200],
    ["Åsa", "0104257", 4.5, 1_700_000_000],
]
HEADER = "user,item,rating,timestamp\n"
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = HEADER + BODY


@pytest.fixture
def save(tmp_path):
    def save(content, name="ratings.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def rows_of(ratings):
    return ratings.to_frame().to_numpy().tolist()


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("header", [HEADER, ""], ids=["header", "no header"])
@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   ", "|", "::", ", "])
def test_separators_and_decimal_commas(save, separator, header):
    text = (header + BODY).replace(",", separator)
    assert rows_of(read_ratings(save(text))) == ROWS
    if "," not in separator:
        assert rows_of(read_ratings(save(text.replace(".", ",")))) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(save, encoding, newline):
    assert rows_of(read_ratings(save(BODY.replace("\n", newline).encode(encoding)))) == ROWS


def test_an_accent_far_into_a_windows_file(save):
    text = "".join(f"{user},1,3\n" for user in range(1, 30_000)) + "Zoë,1,4\n"
    assert "Zoë" in read_ratings(save(text.encode("cp1252"))).users


SAME_AS_CLEAN = {
    "title": "Film ratings, March 2024\n\n" + CLEAN,
    "title and no header": "Film ratings\n\n" + BODY,
    "export details": "sep=,\nExported,2024-03-01,by,Ann\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\nNA", "\n\n  \n,,,\nNA") + "\n,,\n",
    "no last line end": CLEAN.rstrip(),
    "quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator in header": HEADER.replace("\n", ",\n") + BODY,
    "pandas index": pd.DataFrame(ROWS, columns=HEADER.strip().split(",")).to_csv(),
    "reversed": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "extra column": HEADER.replace("\n", ",tags\n") + BODY.replace("\n", ',"a|b|c,\nd;e"\n'),
    "accents apart": CLEAN.replace("ë", "e\u0308", 1),
    "MovieLens": "userId,movieId,rating,timestamp\n" + BODY,
    "RecBole": "user_id:token,item_id:token,rating:float,timestamp:float\n" + BODY,
    "Book-Crossing": "User-ID,ISBN,Book-Rating,Date\n" + BODY,
    "capitals": "USER ID , BOOK_ID , SCORE , TIME\n" + BODY,
}


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_same_as_the_clean_file(save, text):
    assert rows_of(read_ratings(save(text))) == ROWS


def test_containers(save, tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER.strip().split(","))
    frame.set_index(["user", "item"]).to_parquet(tmp_path / "films.parquet")
    frame.to_excel(tmp_path / "films.XLSX", engine="openpyxl")
    save(gzip.compress(CLEAN.encode("utf-16")), "films.csv.gz")
    with zipfile.ZipFile(tmp_path / "films.zip", "w") as archive:
        archive.writestr("export/mine.csv", CLEAN)
        archive.writestr("__MACOSX/export/._mine.csv", b"\0")
    for path in tmp_path.iterdir():
        ratings = read_ratings(path)
        assert (ratings.name, rows_of(ratings)) == ("films", ROWS)


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    day = pd.Timestamp("1970-01-02").to_pydatetime()
    table = [["Ratings"], [], [None, "user", "item", "rating", "date"]]
    table += [[None, "007", 104257, 4, day], [None, 7, 1104257.0, "2,5", day]]
    path = save_workbook(tmp_path / "r.xlsx", notes=[["About", "this", "file"]], data=table)
    book = openpyxl.load_workbook(path)
    book["data"]["C4"].number_format = "0000000"
    book.save(path)
    assert rows_of(read_ratings(path)) == [
        ["007", "0104257", 4, 86400],
        ["7", "1104257", 2.5, 86400],
    ]


def test_faulty_workbooks(tmp_path):
    table = [["user", "item", "rating"], [1, 1, 4], [1, 2, "#DIV/0!"]]
    with pytest.raises(DataError, match="row 3: the rating '#DIV/0!'"):
        read_ratings(save_workbook(tmp_path / "r.xlsx", data=table))
    with pytest.raises(DataError, match="'train', 'test'"):
        read_ratings(save_workbook(tmp_path / "r.xlsx", train=table, test=table))


def test_notes_say_what_was_done(save):
    text = "Títle\nuser;item;rating\n1;1;2\n1;2;\n\n1;1;5\n2;1;1\n"
    assert read_ratings(save(text.encode("cp1252"))).notes == {
        "separator": "semicolon",
        "lines skipped above the table": 1,
        "encoding": "windows-1252",
        "columns": "user=user, item=item, rating=rating",
        "rows skipped (empty rating)": 1,
        "duplicates dropped": 1,
    }


START = "user,item,rating\n1,1,4\n"
REFUSED = [
    (START + "\n \n1,2,good\n", "line 5: the rating 'good' is not a number"),
    (START + "1,2,NaN\n", "line 3: the rating 'NaN' is not a number"),
    (START + "1,2,inf\n", "line 3: the rating 'inf' is infinite"),
    (START + "1,2,like\n", "line 3: the rating 'like' is not a number"),
    (START + '1,2,"1,234"\n', "line 3: the rating '1,234' may have a decimal or a thousands"),
    (START + "\n1,2\n", "line 4: '1,2' has 2 field"),
    (START + "1,2,3,5\n1,3,4,5\n", "line 3: '1,2,3,5' has 4 field"),
    (START + ",2,3\n", "line 3: the user is empty"),
    (START + "1, ,3\n", "line 3: the item is empty"),
    (START + "Total,1,5\n", "line 3: 'Total' looks like a row of totals"),
    (START + '"a\nb",1,2\n1,2,x\n', "line 5: the rating 'x'"),
    (START + '"a\nb",1,2\n1,2\n', "line 5: '1,2' has 2 field"),
    ('user,item,rating,text\n1,1,4,"Good\n1,2,3,Bad\n2,2,1,Bad\n', "line 2: a quote is not closed"),
    ("1::2\n1::3::4\n2::3::5\n", "line 1: '1::2' has 2 field"),
    ("1\t1\t13\t5\n1\t2\t7\t3\n", "line 1: .* does not hold times.*--columns"),
    ("1,1,964982703\n1,2,964981247\n", "line 1: the rating '964982703' looks like a time"),
    ("0,1,2\n5,7,4\n5,8,1\n", "line 1: .* column numbers that pandas writes"),
    ("Ratings for 2024\n5 7 4\n5 8 1\n", "line 1: .*'Ratings'.* may be a title"),
    ("5 7 4 2024-01-31 10:00\n5 8 1 2024-01-31 09:00\n", "line 1: .* time of day are apart"),
    (START + "1,9.78E+12,3\n", "line 3: the item '9.78E.12' has lost digits"),
    ("s,d,y\n1,1,4\n1,2,3\n", "'s', 'd', 'y': none is known to be the user.*--columns"),
    ("customer_id,member_id,item,rating\n1,1,1,4\n", "more than one could be the user"),
    (START + "1,2,4\n", "one rating value only, 4. The models need"),
    ("user,item,rating\n1,1,\n", "has no ratings. The models need"),
    ("user,item,rating\n", "no rows of data. The models need"),
    ("", "no rows of data"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED)
def test_refusals_name_the_file_line_and_value(save, text, message):
    with pytest.raises(DataError, match=rf"ratings\.csv.*{message}"):
        read_ratings(save(text))


def test_a_rating_outside_the_stated_scale(save):
    with pytest.raises(DataError, match="line 3: the rating '6' is outside the scale 1 to 5"):
        read_ratings(save(START + "1,2,6\n"), scale=(1, 5))


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "zip", "parquet", "xlsx", "xls"])
def test_missing_and_damaged_files(save, tmp_path, suffix):
    with pytest.raises(DataError, match="No such file"):
        read_ratings(tmp_path / f"absent.{suffix}")
    with pytest.raises(DataError, match=f"noise.{suffix}"):
        read_ratings(save(np.random.default_rng(0).bytes(2000), f"noise.{suffix}"))


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("", "user,item,-,rating"),
        ("", ["user", "item", "grade", "rating"]),
        ("", {"rating": 3}),
        ("s d g y\n", "user,item,_,rating"),
        ("s d g y\n", "s,d,y"),
        ("A title\ns d g y\n", "user=S, item=d, rating=y"),
        ("user item rating stars\n", "rating=stars"),
    ],
)
def test_columns_settle_the_rest(save, header, columns):
    ratings = read_ratings(save(header + "1 8 13 5\n2 9 7 3\n"), columns=columns)
    assert rows_of(ratings) == [[1, 8, 5], [2, 9, 3]]


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n07,"Good, the Bad: é",A|B|C\n8,Heat,A|B|D\n',
        "07::Good, the Bad: é::A|B\n8::Heat::A|C\n",
        "07|Good, the Bad: é|01-Jan-1995||0|1\n8|Heat|01-Jan-1995||1|0\n",
        "Films\n\nName;Year;ID\nGood, the Bad: é;1966;07\nHeat;1995;8\n;1990;9\n",
        "07\tGood, the Bad: é\n8\tHeat\n",
    ],
)
def test_titles(save, text):
    titles = save(text.encode("cp1252"), "titles.txt")
    ratings = read_ratings(save("1,07,4\n1,8,2\n1,9,3\n"), titles=titles)
    assert ratings.title_of(["07", 8, 9]) == ["Good, the Bad: é", "Heat", "9"]
    assert ratings.notes["items with a title"] == 2


def test_a_movielens_title_keeps_its_quotes(save):
    assert read_titles(save('1::"Great" Cats::A\n2::"Heat::B\n')) == {
        "1": '"Great" Cats',
        "2": '"Heat',
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7,Heat\n", r"no title for any item.*'7'.*'07'"),
        ("item,title\n07,Good, the Bad\n", "line 2: .* has 3 field"),
        ("movieId,genres\n07,Drama\n", "Name one item and another title"),
    ],
)
def test_faulty_titles(save, text, message):
    with pytest.raises(DataError, match=message):
        read_ratings(save("1,07,4\n1,08,2\n"), titles=save(text, "titles.csv"))


def test_given_files_share_a_scale(save):
    files = save("1,1,2\n1,2,4\n2,1,3\n", "train.csv"), save("2,2,5\nAnn,1,5\n", "test.csv")
    with pytest.raises(DataError, match="state it with --scale"):
        read_split(*files)
    train, test = read_split(*files, scale=(2, 5))
    assert train.scale == test.scale
    assert (train.scale.low, train.scale.high, train.scale.positive) == (2, 5, 3.5)
    assert rows_of(test) == [["2", 2, 5], ["Ann", 1, 5]]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("Ann,1,5\n2,1,1\n2,2,5\n1,2,4\n2,9,1\n", "2 of the 5 .* first user 2 with item 1"),
        ("1,01,5\n2,02,1\n", "write IDs alike"),
    ],
)
def test_given_files_that_do_not_go_together(save, test, message):
    with pytest.raises(DataError, match=message):
        read_split(save("1,1,2\n1,2,4\n2,1,3\n", "train.csv"), save(test, "test.csv"))


def test_the_test_file_does_not_move_the_scale(save):
    train, test = read_split(
        save("1,1,1\n1,2,5\n2,1,3\n", "train.csv"), save("2,2,0.5\n", "test.csv")
    )
    assert (train.scale.low, train.scale.positive, test.values.tolist()) == (1, 3, [0.5])
