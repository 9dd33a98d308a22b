"""A store of any format so far opens whole, and takes more writes."""

import stat
from pathlib import Path

import pytest

from durability import sample
from durability.sample import FILES, LAST, LAST_TEXT, LONG, format_of
from support import shell, trees
from support.mount import parse

HERE = Path(__file__).parent
BOOKS = {name: parse(text) for name, text in {**FILES, LAST: LAST_TEXT}.items()
         if name.startswith("books/fiction/") and "/." not in name and name.endswith(".json")}


@pytest.fixture(params=sorted(path.name for path in HERE.glob("format-*.tar.gz")))
def kept_store(request, tmp_path):
    shell.run(["tar", "--extract", "--file", HERE / request.param, "--directory", tmp_path])
    return tmp_path / "store"


def assert_files(mount):
    texts = {name: text.encode() for name, text in {**FILES, LAST: LAST_TEXT}.items()}
    assert trees.contents(mount) == {**dict.fromkeys(sample.DIRECTORIES), **texts}
    for name, mode in sample.STAMPED.items():
        status = (mount / name).stat()
        assert (stat.S_IMODE(status.st_mode), status.st_mtime_ns) == (mode, sample.STAMP_TIME)


def assert_tables(mount):
    assert mount.items("books/fiction") == sorted(BOOKS.values(), key=lambda book: book["title"])
    assert mount.ls("readings/00ff") == ["-1.5.json", "0.json", "9.json", "10.json"]
    assert mount.items("books/.index/by_author/Anon") == [
        {"category": "fiction", "title": LONG + end, "author": "Anon", "year": year}
        for end, year in (("b", 1), ("a", 2))]
    assert [(book["title"], book.get("year")) for book in
            mount.items("books/.index/by_price/fiction")] == [
                ("Emma", None), ("Last", None), ("Dune", 1965)]
    assert mount.status("books")["items"] == len(BOOKS)
    assert sorted(sum(sample.book_segments(mount), [])) == sorted(
        book["title"] for book in BOOKS.values())
    assert mount.status("undefined")["state"] == "undefined"
    arn = mount.api("DescribeTable", {"TableName": "books"})["Table"]["TableArn"]
    assert mount.api("ListTagsOfResource", {"ResourceArn": arn})["Tags"] == sample.TAGS


def assert_streams(mount):
    assert [(record["seq"], record["path"], record["new"]) for record in mount.stream("books")] == [
        (seq, *book) for seq, book in enumerate(BOOKS.items(), 1)]
    assert [record["keys"]["at"] for record in mount.stream("readings")] == [10, -1.5, 0, 9]
    one, two = ({"id": "a", "n": n} for n in (1, 2))
    assert [(record["event"], record.get("old"), record.get("new"))
            for record in mount.stream(".dropped/gone")] == [
                ("INSERT", None, one), ("MODIFY", one, two), ("REMOVE", two, None)]


def assert_past(mount):
    for directory, changed in (".snapshot/kept", sample.SNAPSHOT), (".branch/kept", sample.BRANCH):
        assert {name: mount.text(f"{directory}/{name}") for name in FILES} == {**FILES, **changed}
    assert [mount.json(f".dropped/gone/.at/{seq}/a.json")["n"] for seq in (1, 2)] == [1, 2]
    records = mount.lines(".dropped/gone/.history/a.json")
    assert ["transaction" in record for record in records] == [False, True, False]
    assert all(record["writer"]["program"] for record in records)


def assert_games(mount, table):
    a, b, c = sample.GAME_ITEMS
    assert mount.items(f"{table}/.index/fixtures/north,2025") == [b, c, a]
    assert mount.ls(f"{table}/.index/by_style/.nearest/b.json") == ["c.json", "a.json"]


def assert_backup(mount):
    (backup,) = mount.api("ListBackups", {})["BackupSummaries"]
    mount.api("RestoreTableFromBackup", {"BackupArn": backup["BackupArn"],
                                         "TargetTableName": "restored"})
    shell.wait_for(lambda: mount.status("restored")["state"] == "active")
    assert_games(mount, "restored")


def assert_whole(daemons, store):
    shell.ddbfs("check", store)
    has_past = format_of(store) > 1
    mount = daemons.mount(*sample.OPTIONS, store=store, listen=False)
    assert_files(mount)
    assert_tables(mount)
    assert_streams(mount)
    if has_past:
        assert_past(mount)
        assert_games(mount, ".snapshot/kept/games")
        assert_games(mount, ".branch/kept/games")
        assert_backup(mount)
    return mount


def test_a_kept_store_opens_whole_and_takes_writes(daemons, kept_store):
    mount = assert_whole(daemons, kept_store)
    mount.write("books/fiction/Emma.json", {"rev": 7, "author": "Austen", "year": 1815})
    mount.table("gone", "id")
    mount.write("gone/b.json", {})
    mount.restart()
    assert mount.json("books/fiction/Emma.json")["rev"] == 8
    assert mount.ls("books/.index/by_author/Austen") == ["1815,fiction,Emma.json"]
    assert mount.events("books", since=len(BOOKS)) == [("MODIFY", "fiction/Emma.json")]
    assert mount.stream("gone")[-1]["seq"] == 4


def test_the_current_format_has_a_kept_store(daemons):
    store = sample.make(daemons)
    assert_whole(daemons, store)
    assert (HERE / f"format-{format_of(store)}.tar.gz").exists(), "see sample.py"


@pytest.mark.parametrize("change", ["echo more >> $FILE", "truncate -s 5000 $FILE",
                                    "truncate -s 10 $FILE; truncate -s 20000 $FILE",
                                    "echo x | dd of=$FILE bs=1 seek=4079 conv=notrunc"])
def test_a_kept_side_file_takes_changes_in_place(daemons, kept_store, tmp_path, change):
    mount = daemons.mount(*sample.OPTIONS, store=kept_store, listen=False)
    name = "books/fiction/notes.txt"
    (tmp_path / "plain").write_text(FILES[name])
    for file in tmp_path / "plain", mount / name:
        shell.run(change, env={"FILE": file})
    assert mount.restart().text(name) == (tmp_path / "plain").read_text()


def test_a_snapshot_of_a_kept_store_stays_as_it_was_after_its_records_go(daemons, kept_store):
    mount = daemons.mount(*sample.OPTIONS, store=kept_store, listen=False)
    mount.sh("mkdir .snapshot/before; rm -r books")
    mount.remount("--retention", 0.05)
    shell.wait_for(lambda: not mount.ls(".dropped"))
    assert mount.status(".snapshot/before/books")["stream"]["last"] == len(BOOKS)
    for name, text in FILES.items():
        assert mount.text(f".snapshot/before/{name}") == text


def test_a_kept_store_is_rewound_over_its_old_records_and_new_ones(daemons, kept_store):
    mount = daemons.mount(*sample.OPTIONS, store=kept_store, listen=False)
    mount.write("readings/00ff/9.json", {"changed": True})
    shell.ddbfs("rewind", mount / "readings", "--to", 2)
    assert mount.ls("readings/00ff") == ["-1.5.json", "10.json"]


def test_a_damaged_key_does_not_make_a_store_pass_for_a_remote_mounts(daemons, tmp_path):
    shell.run(["tar", "--extract", "--file", HERE / "format-1.tar.gz", "--directory", tmp_path])
    with open(tmp_path / "store/data", "r+b") as data:
        data.seek(16380)
        assert data.read(2) == b"\0m"  # the key of the last id
        data.seek(16381)
        data.write(b"\0")
    shell.ddbfs("check", tmp_path / "store", "--salvage", tmp_path / "new", check=False)
    mount = daemons.mount(*sample.OPTIONS, store=tmp_path / "new", listen=False)
    assert mount.items("books/fiction") == sorted(BOOKS.values(), key=lambda book: book["title"])
