"""Files as people save them. All the ratings here are synthetic."""

import gzip
import json
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import pytest

from poprec import resources
from poprec.data.readers import unpacking
from poprec.data.readers.attributes import read_titles
from poprec.data.readers.reading import read_ratings, read_scores, read_split
from poprec.errors import DataError, SettingsError, TooLargeError

ROWS = [
    ["Zoë", "0104257", 3.5, 1_700_000_300],
    ["NA", "B00005N7P0", 0.0, 1_700_000_100],
    ["Zoë", "196", 1.0, 1_700_000_200],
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(save, encoding, newline):
    assert rows_of(read_ratings(save(BODY.replace("\n", newline).encode(encoding)))) == ROWS


@pytest.mark.parametrize(
    ("name", "encoding"), [("Zoë", "cp1252"), ("Łukasz", "cp1250"), ("Иван", "cp1251")]
)
def test_text_that_is_not_unicode_is_never_guessed_at(save, name, encoding):
    text = "".join(f"{user},1,{1 + user % 5}\n" for user in range(1, 30_000)) + f"{name},1,4\n"
    path = save(text.encode(encoding))
    with pytest.raises(DataError, match=r"line 30000: .* not UTF-8.*--encoding .encoding="):
        read_ratings(path)
    assert name in read_ratings(path, encoding=encoding).users
    with pytest.raises(DataError, match="'windows' is not an encoding"):
        read_ratings(path, encoding="windows")


@pytest.mark.parametrize(
    ("separator", "given"), [("\t", "tab"), ("\t", r"\t"), ("^", "^"), ("~~", "~~"), ("¦", "¦")]
)
def test_a_given_separator(save, separator, given):
    assert rows_of(read_ratings(save(CLEAN.replace(",", separator)), separator=given)) == ROWS


@pytest.mark.parametrize("count", [1, 3, 200])
@pytest.mark.parametrize("header", ["user,item,rating\n", ""])
def test_another_separator_inside_an_id_is_never_split_on(save, header, count):
    rows = [[at, f"shop::book::{at}", 1 + at % 5] for at in range(count)]
    path = save(header + "".join("{},{},{}\n".format(*row) for row in rows))
    assert rows_of(read_ratings(path, separator=",")) == rows
    try:
        assert rows_of(read_ratings(path)) == rows
    except DataError as refusal:
        assert not header and "--separator" in str(refusal)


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
    "NumPy's header": "# " + CLEAN,
    "remarks": "# Films, as rated by the club\n% 4 rows\n" + BODY,
    "Amazon 2023": "user_id,parent_asin,rating,timestamp\n" + BODY,
    "capitals": "USER ID , BOOK_ID , SCORE , TIME\n" + BODY,
}


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_same_as_the_clean_file(save, text):
    assert rows_of(read_ratings(save(text))) == ROWS


@pytest.mark.parametrize("separator", [",", "::"])
def test_a_file_of_several_megabytes_is_parsed_in_blocks(save, separator):
    rows = [[at // 50, at % 977, 1 + at % 5, 10**9 + at] for at in range(120_000)]
    text = "".join(separator.join(map(str, row)) + "\n" for row in rows)
    assert rows_of(read_ratings(save(text))) == rows


def test_containers(save, tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER.strip().split(","))
    frame.set_index(["user", "item"]).to_parquet(tmp_path / "films.parquet")
    for name in ("films.parquet.gzip", "films.parquet.gz"):
        frame.to_parquet(tmp_path / name, compression="gzip")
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
    assert read_ratings(save(text)).notes == {
        "separator": "semicolon",
        "lines skipped above the table": 1,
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
    ("1,1,964982703\n1,2,964981247\n", "line 1: the rating 964982703 looks like a time"),
    ("0,1,2\n5,7,4\n5,8,1\n", "line 1: .* column numbers that pandas writes"),
    ("Ratings for 2024\n5 7 4\n5 8 1\n", "line 1: .*'Ratings'.* may be a title"),
    ("5 7 4 2024-01-31 10:00\n5 8 1 2024-01-31 09:00\n", "line 1: .* time of day are apart"),
    (START + "1,9.78E+12,3\n", "line 3: the item '9.78E.12' has lost digits"),
    ("s,d,y\n1,1,4\n1,2,3\n", "'s', 'd', 'y': none is known to be the user.*--columns"),
    ("customer_id,member_id,item,rating\n1,1,1,4\n", "'member_id' could be the user"),
    ("user,item,rating\n1,1,\n", "has no ratings"),
    ("user,item,rating\n", "no rows of data"),
    ("user,item,plays\n1,1,4\n1,2,3\n", "none is known to be the rating.*--implicit"),
    ("user_id,anime_id,user_rating,name,rating\n1,1,4,A,8.2\n", "'user_rating' or 'rating' could"),
    ("user,item,rating_x,rating_y\n1,1,4,3.2\n", "'rating_x' or 'rating_y' could be the rating"),
    ("1:\n1488844,3,2005-09-06\n822109,5,2005-05-13\n", "Netflix Prize's layout"),
    ("user,Heat,Up,Her,Big\nAnn,4,,2,5\nBob,,3,1,4\n", "looks like a matrix"),
    ("1" + ",1" * 2_000, "more than 2,000 columns"),
    ("\t10\n1\t20\n2\t10\n", "line 1: the user is empty"),
    (",0,1\n0,5,7\n1,5,8\n2,6,7\n", "line 1: the user is empty"),
    ("0,1\n5,7\n5,8\n", "line 1: .* column numbers that pandas writes"),
    ("Ann\nBob\n", "not clear what separates.*--separator"),
    (b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM\x0f\0\0\0x\x9c", "is a binary file"),
    (b"\x93NUMPY\1\0v\0{'descr'", "is a binary file"),
    ('{"user": 1, "item": 1, "rating": 4}\n{"user": 1,\n', "line 2: .* not a JSON object"),
    ('[{"user": 1, "item": 1, "rating": 4}]', "one whole object on each line"),
    ('{"user": 1, "item": [1, 2], "rating": 4}', "several items in one row"),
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
    titles = save(text, "titles.txt")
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
        ("7,Heat\n", "the item '7' stands where the ratings have '07'"),
        ("1,Heat\n", r"not in the ratings, such as '1'.*'07'"),
        ("item,title\n07,Good, the Bad\n", "line 2: .* has 3 field"),
        ("item,title\n07,\n", "no title for any item"),
        ("movieId,genres\n07,Drama\n", "Name one item and another title"),
    ],
)
def test_faulty_titles(save, text, message):
    with pytest.raises(DataError, match=message):
        read_ratings(save("1,07,4\n1,08,2\n"), titles=save(text, "titles.csv"))


def test_given_files_share_a_scale(save):
    files = save("1,1,2\n1,2,4\n2,1,3\n", "train.csv"), save("2,2,5\nAnn,1,5\n", "test.csv")
    with pytest.raises(DataError, match="state the scale with --scale"):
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
        read_split(save("1,1,1\n1,2,5\n2,1,3\n", "train.csv"), save(test, "test.csv"))


def test_given_files_share_their_options(save):
    train, test = read_split(
        save("1,1,1\n1,2,5\n2,1,3\n2,3,0\n", "train.csv"),
        save("2,2,3\n1,3,0\n", "test.csv"),
        missing=0,
        liked=3,
        user_info=save("user,age\n1,30\n2,40\n", "users.csv"),
    )
    assert (len(train), test.is_liked.tolist()) == (3, [True])
    assert test.user_attribute("age").to_dict() == {2: 40}


def test_given_files_are_both_implicit_or_neither(save):
    rated, plain = save("1,1,1\n2,2,5\n", "rated.csv"), save("1,2\n2,1\n", "plain.csv")
    with pytest.raises(DataError, match=r"plain\.csv has none.*--implicit"):
        read_split(rated, plain)
    with pytest.raises(DataError, match="scale is implicit"):
        read_split(plain, rated)
    assert all(part.implicit for part in read_split(rated, plain, implicit=True))


def test_the_test_file_does_not_move_the_scale(save):
    train, test = read_split(
        save("1,1,1\n1,2,5\n2,1,3\n", "train.csv"), save("2,2,0.5\n", "test.csv")
    )
    assert (train.scale.low, train.scale.positive, test.values.tolist()) == (1, 3, [0.5])


@pytest.mark.parametrize(
    "text",
    [
        "1,7\n2,8\n1,8\n1,8\n",
        "user\titem\n1\t7\n2\t8\n\n1\t8\n",
        ",user,item\n0,1,7\n1,2,8\n2,1,8\n",
        "Clicks\n\n1 7\n2 8\n1 8\n",
        "user,item,date\n1,7,2024-01-31\n2,8,2024-01-31\n1,8,2024-01-31\n",
        "1,7,5\n2,8,5\n1,8,5\n",
        "# item user\n7\t1\n8\t2\n8\t1\n",
    ],
)
def test_a_file_without_differing_ratings_is_implicit(save, text):
    ratings = read_ratings(save(text))
    assert ratings.implicit
    assert [row[:3] for row in rows_of(ratings)] == [[1, 7, 1], [2, 8, 1], [1, 8, 1]]


def test_two_columns_of_text_keep_their_first_row(save):
    ratings = read_ratings(save("Ann,Heat\nBob,2001\nBob,Toy Story\n"))
    assert rows_of(ratings) == [["Ann", "Heat", 1], ["Bob", "2001", 1], ["Bob", "Toy Story", 1]]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("user,item,plays\n1,7,50000\n2,8,1\n", {}),
        ("1,7,view\n2,8,buy\n", {}),
        ("user,item,clicked\n1,7,1\n1,8,0\n2,8,1\n", {"missing": 0}),
        ("user,item,rating\n1,7,0\n2,8,9\n", {"columns": "user,item"}),
        ("who,what,how\n1,7,0\n2,8,9\n", {"columns": "who,what"}),
    ],
)
def test_any_row_is_one_interaction_on_request(save, text, options):
    assert rows_of(read_ratings(save(text), implicit=True, **options)) == [[1, 7, 1], [2, 8, 1]]


def test_rows_that_say_not_clicked_are_not_taken_as_clicks(save):
    with pytest.raises(DataError, match=r"line 3: 1 of the 2 rows .*--missing 0"):
        read_ratings(save("user,item,clicked\n1,7,1\n1,8,0\n"), implicit=True)


def test_a_few_returns_in_a_shops_log_are_no_purchases(save):
    rows = [f"{user},7,1,2024-01-20\n" for user in range(300)] + ["1,8,-1,\n", "2,9,-12,\n"]
    path = save("CustomerID,StockCode,Quantity,InvoiceDate\n" + "".join(rows))
    with pytest.raises(DataError, match=r"2 of the 302 rows .*--missing 0"):
        read_ratings(path, implicit=True)
    log = read_ratings(path, implicit=True, missing=0)
    assert log.items.ids.tolist() == [7]
    assert set(log.times) == {1_705_708_800}


def test_an_id_in_full_width_digits_is_the_plain_one(save):
    log = read_ratings(save("user,item\n1,17\n2,\uff11\uff17\n"))
    assert log.items.ids.tolist() == [17]


def test_the_third_column_of_a_log_of_clicks_is_its_time(save):
    ratings = read_ratings(save("1,7,1700000300\n2,8,1700000100\n"), implicit=True)
    assert ratings.times.tolist() == [1_700_000_300, 1_700_000_100]


@pytest.mark.parametrize(("form", "user"), [("{1},{0}", 2), ("{0},{1}", 1)])
def test_amazons_files_in_either_order(save, form, user):
    pairs = [("A1XXXXXXXXXXXX", "B00AAAAAA1"), ("AXXXXXXXXXXXY", "000100039X")]
    lines = [f"{form.format(*pair)},{5 - 3 * at}.0,1400000000\n" for at, pair in enumerate(pairs)]
    ratings = read_ratings(save("".join(lines)))
    assert [tuple(row[:2]) for row in rows_of(ratings)] == pairs
    assert f"user=column {user}" in ratings.notes["columns"]
    assert "assumed" in ratings.summary()["columns"]


def test_json_lines(save):
    names = ["reviewerID", "asin", "overall", "unixReviewTime"]
    records = [dict(zip(names, row, strict=True), helpful=[0, 1], text="a,\nb") for row in ROWS]
    text = "\n".join(map(json.dumps, [*records, {"reviewerID": "Bob", "asin": "1"}])) + "\n\n"
    ratings = read_ratings(save(gzip.compress(text.encode()), "reviews.json.gz"))
    assert (rows_of(ratings), ratings.notes["rows skipped (empty rating)"]) == (ROWS, 1)


def test_rs_na_is_an_empty_rating_and_other_codes_can_be_given(save):
    text = '"","user","item","rating"\n"1",1,7,4\n"2",1,8,NA\n"3",2,8,1\n"4",2,9,?\n"5",2,7,-1.0\n'
    ratings = read_ratings(save(text), missing=["?", -1])
    assert rows_of(ratings) == [[1, 7, 4], [2, 8, 1]]
    assert ratings.notes["rows skipped (empty rating)"] == 1
    assert ratings.notes["rows skipped (marked as not rated)"] == 2


def test_a_few_ids_that_a_spreadsheet_rounded_are_skipped(save):
    text = "".join(f"{at % 9};0{at};{1 + at % 5}\n" for at in range(300)) + "77;9.78E+12;4\n" * 2
    ratings = read_ratings(save(text))
    assert (len(ratings), len(ratings.users), len(ratings.items)) == (300, 9, 300)
    assert ratings.notes["rows skipped (ID rounded by a spreadsheet)"] == 2


@pytest.mark.parametrize("columns", [None, "user,item,rating"])
def test_a_matrix_in_jesters_layout_is_named(save, columns):
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((200, 100)) < 0.3, 99, rng.uniform(-10, 10, (200, 100)).round(2))
    frame = pd.DataFrame(np.column_stack([(matrix != 99).sum(axis=1), matrix]))
    with pytest.raises(DataError, match="looks like a matrix"):
        read_ratings(save(frame.to_csv(header=False, index=False)), columns=columns)


def test_a_pivoted_frame_is_named(save, ml_sample):
    matrix = ml_sample.to_frame().pivot(index="user", columns="item", values="rating")
    with pytest.raises(DataError, match="looks like a matrix"):
        read_ratings(save(matrix.to_csv()))


def test_many_further_columns_do_not_make_a_matrix(save):
    text = "".join(f"{at % 7},{at},{1 + at % 5}{f',{at % 2}' * 19}\n" for at in range(60))
    assert len(read_ratings(save(text), columns="user,item,rating")) == 60


@pytest.mark.parametrize("suffix", ["csv.gz", "zip", "tgz", "xlsx", "parquet"])
def test_a_file_that_expands_hugely_is_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(unpacking, "ALWAYS_UNPACKED", 100_000)
    path, data = tmp_path / f"ratings.{suffix}", b"1,1,1\n" * 100_000
    if suffix == "csv.gz":
        path.write_bytes(gzip.compress(data))
    elif suffix == "tgz":
        (tmp_path / "ratings.csv").write_bytes(data)
        with tarfile.open(path, "w:gz") as archive:
            archive.add(tmp_path / "ratings.csv", "ratings.csv")
    elif suffix == "parquet":
        pd.DataFrame(1, range(100_000), ["user", "item", "rating"]).to_parquet(path)
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("ratings.csv", data)
    with pytest.raises(DataError, match="more than 50 times its size"):
        read_ratings(path)


def test_a_stray_cell_far_from_the_table_is_refused(tmp_path):
    book = openpyxl.load_workbook(save_workbook(tmp_path / "r.xlsx", data=ROWS))
    book["data"]["XFD1048576"] = "x"
    book.save(tmp_path / "r.xlsx")
    with pytest.raises(DataError, match=r"row 1048576: .* stray cell"):
        read_ratings(tmp_path / "r.xlsx")


def test_a_file_too_large_for_the_memory_is_refused_before_it_is_parsed(save, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 100_000)
    with pytest.raises(TooLargeError, match=r"Reading .*ratings\.csv"):
        read_ratings(save(CLEAN + "\n" * 10_000))


SCORES = [["Ann", "07", 0.25], ["Ann", "8", -1e-07], ["Bob", "07", 1234.5]]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("user,item,score\n", "{},{},{}"),
        ("user_id;item_id;rating;prediction\n", "{};{};4;{}"),
        ("", "{}\t{}\t{}"),
        ("", "{} Q0 {} 1 {} als"),
        ("", "{}\tQ0\t{}\t0\t{}\trun-1"),
    ],
)
def test_scores(save, header, form):
    path = save(header + "".join(form.format(*row) + "\n" for row in SCORES), "run.txt")
    scores = read_scores(path)
    assert (list(scores), scores.to_numpy().tolist()) == (["user", "item", "score"], SCORES)
    pd.testing.assert_frame_equal(read_scores(scores.assign(rank=1).set_index("user")), scores)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,8,high\n", "line 3: the score 'high' is not a number"),
        ("1,8,\n", "line 3: the score is missing"),
        ("1,8,inf\n", "line 3: the score 'inf' is infinite"),
        (",8,1\n", "line 3: the user is empty"),
        ("1,7,0.5\n1,7,0.6\n", "line 4: user 1 has a second, different score for item 7"),
        ("1,8\n", "line 3: '1,8' has 2 field"),
    ],
)
def test_faulty_scores(save, rows, message):
    with pytest.raises(DataError, match=rf"scores\.csv, {message}"):
        read_scores(save("user,item,score\n1,7,0.5\n" + rows, "scores.csv"))


def test_lists_without_scores_are_not_scores():
    with pytest.raises(DataError, match="no single one is known to be the score"):
        read_scores(pd.DataFrame({"user": [1], "item": [7], "rank": [1]}))


def test_a_decimal_comma_does_not_make_two_columns_of_three(save):
    assert rows_of(read_ratings(save("1 2 3,5\n1 3 1,5\n"))) == [[1, 2, 3.5], [1, 3, 1.5]]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(("header", "row"), [("user,item", ""), ("user,item,rating", ",4")])
def test_files_joined_end_to_end_repeat_their_header(save, header, row, mark):
    parts = [f"{mark}{header}\nAnn,{item}{row}\nBob,{item}{row}\n" for item in "xy"]
    ratings = read_ratings(save("".join(parts).encode()))
    assert (list(ratings.users.ids), list(ratings.items.ids)) == (["Ann", "Bob"], ["x", "y"])


def test_the_row_numbers_of_clicks_are_not_taken_for_users(save):
    path = save("".join(f"{row},{10 + row % 7},{100 + row % 5}\n" for row in range(35)))
    with pytest.raises(DataError, match="only numbers the rows"):
        read_ratings(path, implicit=True)
    assert len(read_ratings(path, columns="-,user,item").users) == 7


def test_a_frame_in_place_of_a_path_is_named_and_not_printed():
    with pytest.raises(SettingsError, match=r"^path cannot be a DataFrame\. "):
        read_ratings(pd.DataFrame(ROWS))


def test_threads_read_a_short_and_a_long_file_at_once(save):
    titles = ["Up", "A long title; with many | marks, as in a list" * 3]
    paths = [save(f'item,title\n1,"{title}"\n', f"{len(title)}.csv") for title in titles]
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # so that a race shows
    try:
        with ThreadPoolExecutor(8) as pool:
            read = list(pool.map(read_titles, paths * 40))
    finally:
        sys.setswitchinterval(usual)
    assert read == [{"1": title} for title in titles] * 40
