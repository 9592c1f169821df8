"""Named datasets. The archives are synthetic, in the real layouts, and served on loopback."""

import gzip
import hashlib
import io
import os
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from poprec.data import datasets
from poprec.data.datasets import YAHOO_FILES, load_dataset, load_split
from poprec.errors import DataError, MissingDataError

ROWS = [[1, 7, 4, 978300760], [1, 8, 2, 978302109], [2, 7, 3, 978301968]]
TITLES = ["Misérables, Les (1995)", "Heat (1995)"]


def lines(separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in ROWS)


def flags(*ones):
    return "|".join(str(int(at in ones)) for at in range(19))


USERS = "1::M::24::10::48067\n2::F::53::16::02460\n"
MOVIES = f"7::{TITLES[0]}::Drama|Musical\n8::{TITLES[1]}::Action\n"
CSV_FILES = {
    "ratings.csv": "userId,movieId,rating,timestamp\n" + lines(","),
    "movies.csv": f'movieId,title,genres\n7,"{TITLES[0]}",Drama|Musical\n8,{TITLES[1]},Action\n',
    "genome-scores.csv": "movieId,tagId,relevance\n",
}
LAYOUTS = {
    "ml-100k": {
        "u.data": lines("\t"),
        "u.item": (
            f"7|{TITLES[0]}|01-Jan-1995||http://example.org/?Les%20(1995)|{flags(8, 12)}\n"
            f"8|{TITLES[1]}||||{flags(1)}\n9|unknown||||{flags(0)}\n"
        ).encode("latin-1"),
        "u.user": "1|24|M|technician|85711\n2|53|F|student|T8H1N\n",
        "ua.base": "",
    },
    "ml-1m": {
        "ratings.dat": lines("::"),
        "movies.dat": MOVIES.encode("latin-1"),
        "users.dat": USERS,
    },
    "ml-10m": {"ratings.dat": lines("::"), "movies.dat": MOVIES, "split_ratings.sh": ""},
    "ml-20m": CSV_FILES,
    "ml-25m": CSV_FILES,
    "ml-32m": CSV_FILES,
}


COAT = {
    "train.ascii": "5 0 2 \n0 3 0 \n",
    "test.ascii": "4 1 0 \n0 0 4 \n",
    "user_item_features/user_features.ascii": "1 0 0 1\n0 1 1 0\n",
    "user_item_features/user_features_map.txt": "gender:men\ngender:women\nage:20-30\nage:over 60",
    "user_item_features/item_features.ascii": "1 0\n0 1\n0 0\n",
    "user_item_features/item_features_map.txt": "color:red\ncolor:blue",
}
CM100K = b"31\t74\t3\t0\r\n31\t68\t2\t0\r\n31\t88\t3\t1\r\n32\t74\t1\t1\r\n"
PLAIN_FILES = {
    "adressa": [b"2 0 6\n4 3\n", b"4 0\n"],
    "cm100k": [CM100K],
    "epinions": [b"5\t7\t1\t11\n5\t8\t1\t11\n6\t7\t1\t11\n5\t8\t1\t11\n"],
    "movietweetings": [
        b"1::0104257::8::1364690142\n2::1853728::3::1366576639\n",
        "0104257::Fantômas (1913)::Crime|Drama\n1853728::Heat (1995)::\n".encode(),
    ],
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        path = self.path.removeprefix("/mirror")
        body, fault = self.server.archives[path], self.server.fault
        if path != self.path and self.server.mirror_works:
            fault = None
        self.send_response(503 if fault == "server error" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "text/html" if fault == "login" else "application/zip")
        self.end_headers()
        self.wfile.write({None: body, "cut": body[:100]}.get(fault, body[::-1]))

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.archives, server.requests, server.fault = {}, [], None
    server.mirror_works = False
    for name, files in LAYOUTS.items():
        folder = "ml-10M100K" if name == "ml-10m" else name
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for file, content in {"": "", "README.txt": "Synthetic", **files}.items():
                archive.writestr(f"{folder}/{file}", content)
        server.archives[f"/{name}.zip"] = buffer.getvalue()
        sha256 = hashlib.sha256(buffer.getvalue()).hexdigest()
        monkeypatch.setitem(datasets.MOVIELENS, name, sha256)
    monkeypatch.setattr(datasets, "MOVIELENS_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(datasets, "MIRROR_URL", f"{datasets.MOVIELENS_URL}/mirror")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file, content in COAT.items():
            archive.writestr(f"coat/{file}", content)
    with zipfile.ZipFile(jokes := io.BytesIO(), "w") as archive:
        archive.writestr("jester-data-1.csv", "2,-7.82,99,0\n3,4.08,0,-9.66\n")
    bodies = PLAIN_FILES | {"coat": [buffer.getvalue()]}
    bodies |= dict.fromkeys(("jester", "jester-all"), (jokes.getvalue(),))
    for name, downloads in datasets.DOWNLOADS.items():
        local = []
        for (file, _, _), body in zip(downloads, bodies[name], strict=True):
            server.archives[f"/{file}"] = body
            url = f"{datasets.MOVIELENS_URL}/{file}"
            local.append(datasets.Download(file, url, hashlib.sha256(body).hexdigest()))
        monkeypatch.setitem(datasets.DOWNLOADS, name, local)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def rows_of(ratings):
    return ratings.to_frame().to_numpy().tolist()


def test_ml_small():
    ratings = load_dataset("ml-small")
    assert (len(ratings), len(ratings.users), len(ratings.items)) == (100_004, 671, 9_066)
    assert str(ratings.scale) == "0.5 to 5, positive from 2.75, liked from 4"
    assert ratings.title_of([1, 108583]) == ["Toy Story (1995)", "108583"]
    assert ratings.item_attribute("genres")[1] == "Adventure|Animation|Children|Comedy|Fantasy"
    assert len(ratings.item_values("genres")) == 19


def test_insteval():
    ratings = load_dataset("insteval")
    assert (len(ratings), len(ratings.users), len(ratings.items)) == (73_421, 2_972, 1_128)
    assert str(ratings.scale) == "1 to 5, positive from 3, liked from 4"
    assert set(ratings.user_attribute("studage")) == {2, 4, 6, 8}
    assert ratings.item_shares("dept").sum(axis=1).tolist() == [1] * 1_128


def test_coat(tmp_path):
    train, test = load_split("coat", data_dir=tmp_path)
    assert rows_of(train) == [[0, 0, 5], [0, 2, 2], [1, 1, 3]]
    assert rows_of(test) == [[0, 1, 1], [1, 2, 4]]
    assert test.notes["ratings dropped (also in training)"] == 1
    assert test.user_attribute("age").to_dict() == {0: "over 60", 1: "20-30"}
    assert train.item_attribute("color").dropna().to_dict() == {0: "red", 1: "blue"}


def test_adressa_knows_that_its_test_set_is_uniform(tmp_path):
    train, test = load_split("adressa", data_dir=tmp_path)
    assert (rows_of(train), rows_of(test)) == ([[2, 0, 1], [2, 6, 1], [4, 3, 1]], [[4, 0, 1]])
    assert train.split_rule == {"how": "uniform", "count": 4}


def test_cm100k_tests_on_unknown_tracks_and_is_liked_from_three(tmp_path):
    train, test = load_split("cm100k", data_dir=tmp_path)
    assert rows_of(train) == [[31, 88, 3], [32, 74, 1]]
    assert rows_of(test) == [[31, 74, 3], [31, 68, 2]]
    assert (test.is_liked.tolist(), (test.stars < test.scale.disliked_stars).tolist()) == (
        [True, False],
        [False, True],
    )


def test_epinions_is_implicit_and_drops_its_repeated_rows(tmp_path):
    ratings = load_dataset("epinions", data_dir=tmp_path)
    assert ratings.implicit
    assert sorted(rows_of(ratings)) == [[5, 7, 1], [5, 8, 1], [6, 7, 1]]


def test_movietweetings_keeps_its_leading_zeros_titles_and_genres(tmp_path):
    ratings = load_dataset("movietweetings", data_dir=tmp_path)
    assert rows_of(ratings) == [[1, "0104257", 8, 1364690142], [2, "1853728", 3, 1366576639]]
    assert str(ratings.scale) == "0 to 10, positive from 5, liked from 7.5"
    assert ratings.title_of(["0104257"]) == ["Fantômas (1913)"]
    assert ratings.item_attribute("genres").dropna().to_dict() == {"0104257": "Crime|Drama"}


def test_jester_holds_the_people_who_rated_every_joke(tmp_path):
    complete, everyone = (load_dataset(n, data_dir=tmp_path) for n in ("jester", "jester-all"))
    assert rows_of(complete) == [[2, 1, 4.08], [2, 2, 0], [2, 3, -9.66]]
    assert rows_of(everyone) == [[1, 1, -7.82], [1, 3, 0], *rows_of(complete)]
    assert str(complete.scale) == "-10 to 10, positive from 0, liked from 5"


def test_each_loader_points_to_the_other():
    with pytest.raises(DataError, match=r"load_split\('coat'\)"):
        load_dataset("coat")
    with pytest.raises(DataError, match=r"split\(load_dataset"):
        load_split("ml-small")


def test_every_dataset_is_described():
    assert tuple(datasets.ABOUT) == datasets.DATASETS


def test_an_unknown_name_lists_the_known():
    with pytest.raises(DataError, match=r"'ml-2m'; choose from ml-small.*yahoo-r4"):
        load_dataset("ml-2m")


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_edition_is_downloaded_once(server, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for ratings in (load_dataset(name), load_dataset(name, data_dir=tmp_path / "data/raw")):
        assert (ratings.name, rows_of(ratings), ratings.title_of([7, 8])) == (name, ROWS, TITLES)
        assert ratings.scale.positive == (3 if name in ("ml-100k", "ml-1m") else 2.75)
    assert server.requests == [f"/{name}.zip"]
    assert ratings.item_attribute("genres").to_dict() == {7: "Drama|Musical", 8: "Action"}
    if name in ("ml-100k", "ml-1m"):
        assert ratings.user_info[["gender", "age"]].to_numpy().tolist() == [["M", 24], ["F", 53]]


def test_a_download_is_as_readable_as_any_new_file(tmp_path):
    [path] = datasets.dataset_files("ml-1m", tmp_path)
    (tmp_path / "other").touch()
    assert path.stat().st_mode == (tmp_path / "other").stat().st_mode


def test_a_faulty_proxy_setting_is_not_called_a_wrong_checksum(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", "http://")
    with pytest.raises(DataError, match="proxy URL") as refusal:
        load_dataset("ml-1m", data_dir=tmp_path)
    assert "checksum" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("cut", "Connection broken"),
        ("wrong file", "checksum"),
        ("server error", "503"),
        ("login", "a web page came"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, tmp_path, fault, reason):
    server.fault = fault
    with pytest.raises(DataError, match=f"{reason}.*ml-10m.zip by hand") as refusal:
        load_dataset("ml-10m", data_dir=tmp_path)
    assert str(tmp_path / "ml-10m.zip") in str(refusal.value)
    assert [path for path in tmp_path.iterdir() if path.suffix != ".lock"] == []
    server.fault = None
    assert rows_of(load_dataset("ml-10m", data_dir=tmp_path)) == ROWS


@pytest.mark.parametrize("fault", ["cut", "wrong file", "server error", "login"])
def test_the_mirror_serves_when_grouplens_fails(server, tmp_path, fault):
    server.fault, server.mirror_works = fault, True
    assert rows_of(load_dataset("ml-10m", data_dir=tmp_path)) == ROWS
    assert server.requests == ["/ml-10m.zip", "/mirror/ml-10m.zip"]


def test_a_zip_placed_by_hand_needs_no_server_and_no_writing(server, tmp_path):
    (tmp_path / "ml-10m.zip").write_bytes(server.archives["/ml-10m.zip"])
    assert rows_of(load_dataset("ml-10m", data_dir=tmp_path)) == ROWS
    assert (server.requests, len(list(tmp_path.iterdir()))) == ([], 1)


@pytest.mark.parametrize(
    ("file", "message"),
    [("ml-10m.zip", "there now is damaged"), ("ml-10M100K/ratings.dat", "dat was not used")],
)
def test_half_a_zip_or_folder_is_never_read(server, tmp_path, file, message):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("1::7::4::978300760\n1::8::2::978302109\n")
    server.fault = "server error"
    with pytest.raises(DataError, match=message):
        load_dataset("ml-10m", data_dir=tmp_path)
    server.fault = None
    assert rows_of(load_dataset("ml-10m", data_dir=tmp_path)) == ROWS


def test_runs_at_once_share_one_download(server, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(load_dataset, "ml-1m", data_dir=tmp_path / "é {x}") for _ in range(3)]
    assert [rows_of(run.result()) for run in runs] == [ROWS] * 3
    assert len(server.requests) == 1


YAHOO = dict(zip(YAHOO_FILES, [b"1\t7\t13\t5\n2\t8\t4\t2\n", b"1\t8\t9\t4\n"], strict=True))


@pytest.mark.parametrize("form", ["txt", "gz", "tgz"])
def test_yahoo_uses_the_fourth_column(tmp_path, form):
    folder = tmp_path / "R4"
    folder.mkdir()
    for name, content in YAHOO.items():
        if form == "txt":
            (folder / name).write_bytes(content)
        else:
            (folder / f"{name}.gz").write_bytes(gzip.compress(content))
    if form == "tgz":
        with tarfile.open(tmp_path / "dataset.tgz", "w:gz") as archive:
            for path in list(folder.iterdir()):
                archive.add(path, f"R4/{path.name}")
                path.unlink()
    train, test = load_split("yahoo-r4", data_dir=tmp_path)
    assert (rows_of(train), rows_of(test)) == ([[1, 7, 5], [2, 8, 2]], [[1, 8, 4]])
    assert str(test.scale) == "1 to 5, positive from 3, liked from 4"
    assert load_dataset("yahoo-r4", data_dir=tmp_path).values.tolist() == [5, 2, 4]


def test_missing_yahoo_says_what_and_where(tmp_path):
    with pytest.raises(MissingDataError, match=YAHOO_FILES[0]):
        load_split("yahoo-r4", data_dir=tmp_path / "absent")
    (tmp_path / YAHOO_FILES[0]).write_bytes(YAHOO[YAHOO_FILES[0]])
    with pytest.raises(MissingDataError) as refusal:
        load_split("yahoo-r4", data_dir=tmp_path)
    assert f"no {YAHOO_FILES[1]} in {tmp_path}" in str(refusal.value)


def test_a_damaged_yahoo_archive_is_named(tmp_path):
    (tmp_path / "dataset.tgz").write_bytes(b"cut short")
    with pytest.raises(DataError, match=r"dataset\.tgz cannot be read"):
        load_split("yahoo-r4", data_dir=tmp_path)
