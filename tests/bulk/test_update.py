"""`ddbfs update PATH EXPR` and `ddbfs delete`: which items they touch, and what they refuse."""

import json

import pytest

from support import library, shell
from support.changing import load, numbered, stored, summary, undo
from support.remote import Proxy
from support.shell import ddbfs

PATHS = [
    "books", "books/fiction", "books/fiction/Emma.json", "books/fiction/E..M/.reverse/.limit/2",
    "books/.where/price < 7/.limit/3", "books/.index/by_author/Jane Austen/1814..",
    "books/.index/by_price/fiction/..7", "books/.index/by_author/.where/year > 1850",
    "books/.select/price", "books/.select/price/.limit/4", "books/fiction/.select/price/.after/E",
    "books/fiction/.from/Emma.json", "books/.segment/1-of-3", "books/.where/price > 1000",
]


def listed(mount, path):
    if (mount / path).is_file():
        return {str(mount / path)}
    return set(mount.text(f"{path}/.paths").splitlines())


@pytest.mark.parametrize("path", PATHS)
def test_they_touch_exactly_what_the_path_lists(fs, path):
    library.stock(fs)
    everything, chosen, before = listed(fs, "books"), listed(fs, path), fs.items("books")
    update = ddbfs("update", fs / path, "ADD seen 1")
    assert listed(fs, "books/.where/attribute_exists(seen)") == chosen
    assert listed(fs, "books/.where/seen = 1") == chosen
    delete = ddbfs("delete", fs / path)
    assert listed(fs, "books") == everything - chosen
    if chosen:
        undo(delete)
        undo(update)
    assert fs.items("books") == before


def test_an_item_that_moves_within_the_index_is_updated_once(mnt):
    load(mnt, numbered(12000, g="all", pad="x" * 200),
         indexes={"by_n": {"hash": "g", "sort": "n:N"}})
    result = ddbfs("update", mnt / "things/.index/by_n/all", "ADD n 20000")
    assert summary(result) == "Changed 12000 items."
    assert [item["n"] for item in stored(mnt)] == list(range(20000, 32000))


def test_an_index_of_keys_only_still_gives_whole_items(fs):
    load(fs, numbered(3, g="all", big="kept"), indexes={"by_g": {"hash": "g", "project": "keys"}})
    ddbfs("update", fs / "things/.index/by_g/all", "SET m = n + 1")
    assert stored(fs) == [{**item, "m": item["n"] + 1} for item in numbered(3, g="all", big="kept")]
    undo(ddbfs("delete", fs / "things/.index/by_g/all"))
    assert [item["big"] for item in stored(fs)] == ["kept"] * 3


def test_a_dry_run_shows_each_attribute_and_changes_nothing(fs, tmp_path):
    load(fs, [{"pk": "a/b", "n": 1, "amt": "\x1b[2J"}, {"pk": "b", "n": 2, "amt": 3}])
    result = ddbfs("update", fs / "things/.where/n = 1", "SET amount = amt REMOVE amt ADD n 1",
                   "-n", "--undo-file", tmp_path / "undo")
    assert result.stdout.splitlines() == [
        "change things/a%2Fb.json", '  + amount: "\\u001b[2J"', '  - amt: "\\u001b[2J"',
        "  ~ n: 1 -> 2", "Would change 1 item."]
    assert [item["n"] for item in stored(fs)] == [1, 2]
    assert not (tmp_path / "undo").exists()


def test_a_read_only_mount_takes_a_dry_run_and_refuses_a_real_one(daemons, mnt):
    load(mnt, numbered(2, g="all"), indexes={"by_g": {"hash": "g", "project": "keys"}})
    peer = daemons.mount_endpoint(mnt.url, "--read-only")
    path = peer / "things/.index/by_g/all"
    assert "  ~ n: 1 -> 2" in ddbfs("update", path, "ADD n 1", "--dry-run").stdout
    refusal = ddbfs("update", path, "ADD n 1", check=False).stderr
    assert refusal.startswith(f"ddbfs: {peer} is mounted read-only\n")


@pytest.mark.parametrize("words", [["delete"], ["update", "REMOVE n"], ["delete", "--dry-run"],
                                   ["update", "--exec", "jq -c 'del(.n)'"]])
def test_an_unquoted_word_stops_the_run_before_any_change(fs, words):
    items = [*numbered(300, status="NEW", SHIPPED="x"), {"pk": "z", "status": "SHIPPED"}]
    load(fs, items)
    result = ddbfs(words[0], fs / "things/.where/status <> SHIPPED", *words[1:], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert '"SHIPPED"' in result.stderr
    assert stored(fs) == items


def test_items_that_are_refused_are_named_and_the_others_are_done(fs):
    load(fs, [{"pk": "a", "amt": "x"}, {"pk": "b"}, {"pk": "c", "amt": 1}, {"pk": "d", "amt": "y"}],
         indexes={"by_amount": {"hash": "amount"}})
    result = ddbfs("update", fs / "things", "SET amount = amt REMOVE amt", check=False)
    assert (result.returncode, summary(result)) == (1, "Changed 2 items; 2 were refused.")
    assert "things/b.json: " in result.stderr and "things/c.json: " in result.stderr
    assert [item.get("amount") for item in stored(fs)] == ["x", None, None, "y"]


@pytest.mark.parametrize("path, expression, message", [
    ("things", 'SET pk = "x"', "part of the key"),
    ("things", "ADD rev 1", "version attribute"),
    ("things", "SET n == 1", "Syntax error"),
    ("things/.apply", "ADD n 1", "says how to write"),
    ("things/none.json", "ADD n 1", "No such file"),
    (".snapshot/old/things", "ADD n 1", "read-only"),
    (".", "ADD n 1", "not in a table"),
])
def test_what_cannot_work_is_refused_at_once(mnt, path, expression, message):
    load(mnt, numbered(2), version="rev")
    (mnt / ".snapshot/old").mkdir()
    result = ddbfs("update", mnt / path, expression, check=False)
    assert result.returncode == 1 and message in result.stderr
    assert stored(mnt) == numbered(2)


def test_a_change_and_its_undo_each_raise_the_version(fs):
    load(fs, [{"pk": "a", "n": 1, "rev": 7}, {"pk": "b", "n": 2, "rev": 7}], version="rev")
    result = ddbfs("update", fs / "things", "SET n = 2")
    assert summary(result) == "Changed 1 item; 1 needed no change."
    assert [(item["n"], item["rev"]) for item in stored(fs)] == [(2, 8), (2, 7)]
    undo(result)
    undo(ddbfs("delete", fs / "things"))
    assert [(item["n"], item["rev"]) for item in stored(fs)] == [(1, 9), (2, 7)]


def test_an_index_key_of_the_wrong_type_bars_neither_an_update_nor_an_undo(mnt):
    load(mnt, [{"pk": "a", "g": 5}], indexes={"by_g": {"hash": "g"}})
    ddbfs("update", mnt / "things", "SET n = 1")
    undo(ddbfs("update", mnt / "things", 'SET g = "five"'))
    assert stored(mnt) == [{"pk": "a", "g": 5, "n": 1}]


def test_delete_works_under_deletion_protection(mnt):
    load(mnt, numbered(3))
    reply = mnt.api("UpdateTable", {"TableName": "things", "DeletionProtectionEnabled": True})
    assert reply["TableDescription"]["DeletionProtectionEnabled"]
    ddbfs("delete", mnt / "things/.where/n > 0")
    assert stored(mnt) == numbered(1)


def test_a_service_that_allows_no_deleting_stops_the_run(daemons, mnt):
    load(mnt, numbered(40))
    result = ddbfs("delete", daemons.mount_endpoint(mnt.url) / "things", check=False)
    assert result.returncode == 1 and result.stderr.count("--allow-delete") == 1
    assert "To undo" not in result.stderr
    assert stored(mnt) == numbered(40)


def test_wide_and_large_items_are_changed_and_undone(fs):
    items = [{"pk": "wide", **{f"a{n}": n for n in range(400)}}, *numbered(15, pad="x" * 390_000)]
    load(fs, items)
    before = stored(fs)
    update = ddbfs("update", fs / "things", "ADD a399 1")
    assert fs.json("things/wide.json")["a399"] == 400
    undo(ddbfs("delete", fs / "things"))
    undo(update)
    assert stored(fs) == before


def test_a_terminal_gets_a_progress_bar(mnt):
    load(mnt, numbered(5))
    shown = shell.on_terminal(["ddbfs", "update", mnt / "things", "ADD n 1"], "stderr")
    assert b"#] 100%  5 items" in shown and shown.endswith(b"\r\x1b[K")


@pytest.fixture
def raced(daemons, mnt):
    """Runs a command on a service, where `script` runs just before its first write arrives."""
    def run(script, operation, command, path, *words):
        def race(request):
            mnt.sh(script)
            return request.forward()

        with Proxy(mnt.url) as proxy:
            mount = daemons.mount_endpoint(proxy.url, "--allow-delete", "--cache", "0")
            proxy.spoil(operation, race, times=1)
            return ddbfs(command, mount / path, *words)

    return run


def test_a_service_loses_no_write_that_left_the_version_alone(mnt, raced):
    load(mnt, [{"pk": "a", "n": 1, "rev": 1}], version="rev")
    result = raced("""echo '{"n": 2, "rev": 1}' > things/.clobber/a.json""",
                   "UpdateItem", "update", "things", "ADD n 1")
    assert mnt.json("things/a.json")["n"] == 3
    undo(result, "--table", mnt / "things")
    assert mnt.json("things/a.json")["n"] == 2


def test_a_service_keeps_an_item_that_gains_what_the_filter_excludes(mnt, raced):
    load(mnt, numbered(1))
    result = raced("echo 'SET keep = true' > things/.apply/k00000.json", "DeleteItem",
                   "delete", "things/.where/attribute_not_exists(keep)")
    assert result.stdout == "Changed nothing; 1 no longer matched.\n"
    assert stored(mnt) == numbered(1, keep=True)


def test_undo_brings_back_what_an_item_gained_just_before_a_service_deleted_it(mnt, raced):
    load(mnt, numbered(1))
    result = raced("echo 'SET late = true' > things/.apply/k00000.json", "DeleteItem",
                   "delete", "things")
    assert stored(mnt) == []
    undo(result, "--table", mnt / "things")
    assert stored(mnt) == numbered(1, late=True)


def test_an_import_of_new_items_stores_none_after_the_one_that_stops_it(mnt):
    load(mnt, [], indexes={"by_g": {"hash": "g"}})
    items = numbered(9100, g="a")
    items[9000]["g"] = 5
    lines = [json.dumps(item) + "\n" for item in items]
    result = ddbfs("import", mnt / "things", "-", "--merge", input="".join(lines), check=False)
    assert result.returncode == 1 and "line 9001" in result.stderr
    assert len(stored(mnt)) == 9000
