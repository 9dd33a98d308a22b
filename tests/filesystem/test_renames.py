"""What rename(2) means between items, side files and tables."""

import contextlib
import errno
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.library import (BOOKS, DEFINITION, DUNE, assert_holds, assert_only_dune_changed,
                             assert_untouched, book, changes)
from support.mount import fails, opened, write_all

TEMPORARY = "books/fiction/.Dune.tmp"


def rename(mount, source, target):
    os.rename(mount / source, mount / target)


def test_side_file_renamed_onto_an_item_is_one_put(books):
    books.write(TEMPORARY, book("Dune", price=11))
    text = books.text(TEMPORARY)
    rename(books, TEMPORARY, DUNE)
    assert_only_dune_changed(books, price=11)
    assert books.text(DUNE) == text
    assert not (books / TEMPORARY).exists()


def test_side_file_renamed_to_a_new_item_gains_its_keys(fs):
    fs.table("things")
    fs.write("things/draft", {"n": 1})
    rename(fs, "things/draft", "things/a.json")
    assert fs.json("things/a.json") == {"pk": "a", "n": 1}
    assert os.stat(fs / "things/a.json").st_size == len(fs.text("things/a.json"))
    assert fs.ls("things") == [".table.json", "a.json"]


@pytest.mark.parametrize("text", ["", "{", "nonsense", '{"title": "Emma"}', '{"year": "old"}'])
def test_refused_rename_leaves_both_files(books, text):
    books.write(TEMPORARY, text)
    with books.refuses(errno.EINVAL):
        rename(books, TEMPORARY, DUNE)
    assert books.text(TEMPORARY) == text
    assert_untouched(books)


def test_moving_an_item_rewrites_its_keys(books):
    assert books.json(DUNE) == book("Dune")
    rename(books, DUNE, "books/programming/Sand.json")
    assert_holds(books, [{**BOOKS[0], "category": "programming", "title": "Sand"}, *BOOKS[1:]])
    assert sorted(changes(books)) == [("INSERT", "programming/Sand.json"),
                                      ("REMOVE", "fiction/Dune.json")]
    assert not (books / DUNE).exists()


def test_moving_an_item_replaces_the_target(fs):
    fs.table("things")
    fs.write("things/a.json", {"n": 1})
    fs.write("things/b.json", {"n": 2})
    rename(fs, "things/a.json", "things/b.json")
    assert fs.items("things") == [fs.json("things/b.json")] == [{"pk": "b", "n": 1}]


def test_moving_an_item_keeps_its_mode(books):
    os.chmod(books / DUNE, 0o600)
    rename(books, DUNE, "books/fiction/Sand.json")
    assert os.stat(books.remount() / "books/fiction/Sand.json").st_mode & 0o777 == 0o600


def test_mv_n_keeps_the_target(books):
    books.run(f"mv -n {DUNE} books/fiction/Emma.json", check=False)
    assert_untouched(books)


@pytest.mark.parametrize("alias", ["books/fiction/A..Z/Dune.json", "books/.scan/fiction,Dune.json",
                                   "books/.clobber/fiction/Dune.json"])
def test_rename_between_two_names_of_one_key_does_nothing(books, alias):
    rename(books, DUNE, alias)
    assert_untouched(books)
    rename(books, alias, DUNE)
    assert_untouched(books)


def test_item_moves_to_a_table_with_the_same_keys(books):
    books.table("sold", DEFINITION["hash"], DEFINITION["sort"])
    books.sh(f"mkdir sold/fiction; mv {DUNE} sold/fiction/")
    assert books.items("sold") == [book("Dune")]
    assert_holds(books, BOOKS[1:])


def test_mv_to_a_table_with_other_keys_neither_copies_nor_deletes(books):
    books.table("other")
    assert books.run(f"mv {DUNE} other/", check=False).returncode == 1
    books.assert_explained([], "key")
    assert books.items("other") == []
    assert_untouched(books)


def test_item_renamed_to_a_side_name_is_deleted_and_its_text_kept(books):
    text = books.text(DUNE)
    rename(books, DUNE, DUNE + ".bak")
    assert books.text(DUNE + ".bak") == text
    assert_holds(books, BOOKS[1:])
    books.sh(f"mv {DUNE}.bak {DUNE}")
    assert_holds(books, BOOKS)


def test_rename_into_a_merge_directory_merges(books):
    books.write(TEMPORARY, {"price": 11})
    rename(books, TEMPORARY, "books/fiction/.update/Dune.json")
    assert_only_dune_changed(books, price=11)
    assert not (books / TEMPORARY).exists()


def test_rename_into_apply_updates(books):
    books.write(TEMPORARY, "ADD price 1\n")
    rename(books, TEMPORARY, "books/fiction/.apply/Dune.json")
    assert_only_dune_changed(books, price=11)


def test_rename_into_if_has_that_condition(books):
    books.write(TEMPORARY, book("Dune", price=11))
    with books.refuses(errno.ECANCELED):
        rename(books, TEMPORARY, "books/fiction/.if/price = 99/Dune.json")
    rename(books, TEMPORARY, "books/fiction/.if/price = 10/Dune.json")
    assert_only_dune_changed(books, price=11)


@pytest.mark.parametrize("target", ["books/.index/by_price/fiction/10,Dune.json", "books/.stream",
                                    "books/Dune.json", "books/fiction/.items", ".errors"])
def test_rename_to_where_no_item_can_go_fails_but_never_with_exdev(books, target):
    with fails(errno.EROFS, errno.EPERM, errno.EINVAL):
        rename(books, DUNE, target)
    assert_untouched(books)


def test_renamed_table_keeps_its_items_indexes_and_side_files(books):
    books.write("books/fiction/notes", "mine")
    rename(books, "books", "shelf")
    assert books.ls() == ["shelf"]
    assert books.json("shelf/fiction/Dune.json") == book("Dune")
    assert books.text("shelf/fiction/notes") == "mine"
    assert not (books / DUNE).exists()
    rename(books.remount(), "shelf", "books")
    assert_untouched(books)


def test_working_directory_follows_a_renamed_table(books):
    out = books.sh(f"cd books/fiction; mv '{books}/books' '{books}/shelf'; jq .year Dune.json; ls")
    assert out.split() == ["1965", "Dune.json", "Emma.json", "Persuasion.json"]


def test_table_does_not_replace_one_with_items(books):
    books.table("other")
    with fails(errno.ENOTEMPTY, errno.EEXIST):
        rename(books, "other", "books")
    assert_untouched(books)


@pytest.mark.parametrize("source", ["fiction/.if/price > 1/Dune.json", "fiction/A..E/Dune.json",
                                    ".scan/fiction,Dune.json"])
@pytest.mark.parametrize("target", ["Arrakis.json", "Dune.json~"])
def test_item_moved_out_of_a_step_is_gone_from_its_own_directory(books, source, target):
    os.stat(books / DUNE)
    rename(books, f"books/{source}", f"books/fiction/{target}")
    assert not (books / DUNE).exists()


@pytest.mark.parametrize("names", [["2.json", "1.json"], ["aside", "other", "1.json"]])
def test_renames_within_a_partition_do_not_make_it_outlive_its_items(mnt, names):
    mnt.table("things", "pk", "sk")
    key = {"pk": {"S": "a"}, "sk": {"S": "1"}}
    mnt.api("PutItem", {"TableName": "things", "Item": key})
    for source, target in zip(["1.json", *names], names):
        rename(mnt, f"things/a/{source}", f"things/a/{target}")
    mnt.api("DeleteItem", {"TableName": "things", "Key": key})
    assert mnt.ls("things") == [".table.json"]


@contextlib.contextmanager
def renamed_to_and_fro(here, there):
    """With --sync, each of these renames has been made for a while before it is answered."""
    ended = threading.Event()

    def shuttle():
        while not ended.is_set():
            here.rename(there)
            there.rename(here)

    with ThreadPoolExecutor() as pool:
        shuttling = pool.submit(shuttle)
        try:
            yield
        finally:
            ended.set()
        shuttling.result()


@pytest.mark.parametrize("here, there, name", [("things", "others", "a.json"),
                                               ("things/d", "things/e", "notes")])
def test_a_directory_keeps_its_files_while_its_rename_is_synced(daemons, here, there, name):
    mnt = daemons.mount("--sync")
    mnt.table("things")
    mnt.put(f"{here}/{name}")
    with opened(mnt / here) as directory, renamed_to_and_fro(mnt / here, mnt / there):
        for _ in range(2000):
            os.close(os.open(name, os.O_RDONLY, dir_fd=directory))


def test_a_side_file_keeps_a_write_made_while_its_move_to_another_table_is_synced(daemons):
    mnt = daemons.mount("--sync")
    mnt.table("things")
    mnt.table("others")
    with opened(mnt / "others/.clobber") as mirror, ThreadPoolExecutor() as pool:
        for name in map(str, range(100)):
            (mnt / "things" / name).mkdir()
            with opened(mnt / "things" / name / "notes", os.O_WRONLY | os.O_CREAT) as file:
                moving = pool.submit(rename, mnt, f"things/{name}", f"others/{name}")
                while not (moving.done() or os.access(name, os.F_OK, dir_fd=mirror)):
                    pass
                write_all(file, "kept")
            moving.result()
    assert {mnt.text(f"others/{n}/notes") for n in range(100)} == {"kept"}


def test_item_that_is_renamed_while_open_has_its_new_size_at_once(mnt):
    table = mnt.table("things")
    for n in range(50):
        old, new = table / f"{n}-under-a-long-key.json", table / f"{n}.json"
        mnt.write(old, {})
        text = old.read_bytes()
        with opened(old) as reader:
            old.rename(new)
            assert new.stat().st_size == len(new.read_bytes()) < len(text)
            assert os.fstat(reader).st_size == len(text) and os.read(reader, 100) == text


def test_renamed_item_has_its_new_size_though_the_kernel_holds_an_older_file_of_its_name(mnt):
    table = mnt.table("things")
    names = [(table / f"{n}-under-a-long-key.json", table / f"{n}.json") for n in range(40)]
    with contextlib.ExitStack() as held:
        for old, _ in names:
            mnt.write(old, {})
            old.stat()
            item = {"pk": {"S": old.stem}, "n": {"N": "1"}}
            mnt.api("PutItem", {"TableName": "things", "Item": item})
            old.stat()
            held.enter_context(opened(old, os.O_PATH))
        time.sleep(1.1)  # the kernel may not cache the name of an item that has just changed
        for old, new in names:
            old.read_bytes()
            with opened(old):
                old.rename(new)
                assert new.stat().st_size == len(new.read_bytes())


@pytest.mark.parametrize("step", ["", ".clobber"])
def test_item_can_be_renamed_while_others_keep_opening_it(mnt, step):
    table = mnt.table("things")
    done = threading.Event()
    names = [table / "0.json"]

    def read():
        while not done.is_set():
            with contextlib.suppress(FileNotFoundError):
                names[-1].read_bytes()

    mnt.write(names[0], {})
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for n in range(1, 300):
                (table / step / names[-1].name).rename(table / f"{n}.json")
                names.append(table / f"{n}.json")
        finally:
            done.set()
    assert [reader.result() for reader in readers] == [None] * 3
    assert mnt.items("things/.scan") == [{"pk": "299"}]


@pytest.mark.parametrize("step, text", [
    (".apply", 'SET note = "a longer text"'),
    (".update", '{"note": "a longer text"}'),
    (".clobber", '{"note": "a longer text"}'),
])
def test_open_item_has_its_new_size_at_once_after_a_rename_through_a_write_step(mnt, step, text):
    table = mnt.table("things")
    for n in range(40):
        item = table / f"{n}.json"
        mnt.write(item, {})
        (table / "tmp").write_text(text)
        old = item.read_bytes()
        with opened(item) as reader:
            (table / "tmp").rename(table / step / item.name)
            assert item.stat().st_size == len(item.read_bytes()) > len(old)
            assert os.fstat(reader).st_size == len(old) and os.read(reader, 100) == old


def test_open_item_is_gone_at_once_after_a_rename_through_a_write_step(mnt):
    table = mnt.table("things")
    for n in range(40):
        item = table / f"{n}.json"
        mnt.write(item, {})
        with opened(item):
            (table / ".clobber" / item.name).rename(table / f"moved-{n}.json")
            assert not item.exists()


def test_open_item_has_its_new_size_at_once_after_a_rename_by_path_into_an_open_step(mnt):
    table = mnt.table("things")
    with opened(table / ".update") as step:
        for n in range(40):
            item = table / f"{n}.json"
            mnt.write(item, {})
            mnt.write("things/tmp", {"note": "a longer text"})
            old = item.read_bytes()
            with opened(item):
                os.rename(table / "tmp", item.name, dst_dir_fd=step)
                assert item.stat().st_size == len(item.read_bytes()) > len(old)


def test_open_item_takes_a_rename_between_directories_that_are_open(mnt):
    table = mnt.table("things")
    with opened(table) as home, opened(table / ".update") as step:
        for n in range(40):
            item = table / f"{n}.json"
            mnt.write(item, {})
            mnt.write("things/tmp", {"n": n})
            with opened(item):
                os.rename("tmp", item.name, src_dir_fd=home, dst_dir_fd=step)
                assert mnt.json(item) == {"pk": str(n), "n": n}
