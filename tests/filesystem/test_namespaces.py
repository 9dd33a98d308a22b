"""A daemon in a pid namespace of its own, to which every caller has the pid 0."""

import contextlib
import errno
import os
import subprocess
import sys

import pytest

from support import shell
from support.mount import fails, opened, write_all
from support.shell import finish

ITEM = "things/a.json"
NEW = "things/new.json"
CREATE = os.O_WRONLY | os.O_CREAT
UNSHARE = ["unshare", "--pid", "--fork", "--kill-child"]


@pytest.fixture
def mnt(daemons):
    if shell.run([*UNSHARE, "true"], check=False).returncode:
        pytest.skip("this user cannot make a pid namespace")
    return daemons.mount(prefix=UNSHARE, listen=False)


@pytest.fixture
def things(mnt):
    mnt.table("things")
    mnt.write(ITEM, {"n": 0})
    with fails(errno.EINVAL):
        mnt.write(ITEM, "junk")
    assert mnt.errors()[0]["pid"] == 0
    return mnt


def test_removed_definition_is_hidden_from_nobody_else(things, tmp_path):
    things.sh("rm things/.table.json")
    things.sh(["cp", "-r", "things", tmp_path / "backup"])
    assert sorted(os.listdir(tmp_path / "backup")) == [".table.json", "a.json"]


@pytest.mark.parametrize("command", [["serve", "--listen", "0"], ["check"]], ids=lambda c: c[0])
def test_the_daemons_pid_is_not_offered_where_it_names_another_process(things, command):
    refused = shell.run([shell.PROGRAM, *command, things.store], check=False)
    assert refused.returncode == 1
    assert "is in use by a process in another pid namespace" in refused.stderr
    assert "kill" not in refused.stderr


def test_open_items_have_their_new_size_at_once_after_renames_through_a_write_step(mnt):
    table = mnt.table("things")
    items = [table / f"{n}.json" for n in range(40)]
    for item in items:
        mnt.write(item, {})
    with contextlib.ExitStack() as files:
        # All are opened first, since the kernel may cache no new name after the first rename.
        sizes = {item: os.fstat(files.enter_context(opened(item))).st_size for item in items}
        for item in items:
            (table / "tmp").write_text('{"note": "a longer text"}')
            (table / "tmp").rename(table / ".update" / item.name)
            assert item.stat().st_size == len(item.read_bytes()) > sizes[item]


def test_rm_r_drops_a_table(things):
    things.sh("rm -r things")
    assert things.ls() == []


def test_unfinished_item_is_not_seen_or_removed_by_another(things):
    with opened(things / NEW, CREATE) as file:
        write_all(file, '{"n": ')
        things.sh(f"test ! -e {NEW}; rm -f {NEW}")
        write_all(file, "1}")
    assert things.json(NEW)["n"] == 1


def test_empty_file_is_not_seen_by_another(things):
    things.sh(f"touch {NEW}; test ! -e {NEW}")


def test_removed_item_is_not_brought_back_by_another(things):
    things.sh(f"rm {ITEM}; touch {ITEM}")
    assert things.items("things") == []


def test_close_reports_short_text_unless_its_author_holds_on(things):
    with fails(errno.EINVAL):
        things.write(ITEM, '{"n": ')
    things.sh(f"""{{ printf '{{'; env printf '"n": 1'; printf '}}'; }} > {ITEM}""")
    assert things.json(ITEM)["n"] == 1


@pytest.mark.parametrize("lock, mode", [("flock", "r"), ("lockf", "r+")])
def test_updates_under_a_lock_are_never_lost(things, background, lock, mode):
    script = f"""
import fcntl, json
input()
for _ in range(30):
    with open({ITEM!r}, {mode!r}) as file:
        fcntl.{lock}(file, fcntl.LOCK_EX)
        n = json.load(file)["n"]
        with open({ITEM!r}, "w") as other:
            json.dump({{"n": n + 1}}, other)"""
    workers = [background([sys.executable, "-c", script], cwd=things.path, stdin=subprocess.PIPE)
               for _ in range(4)]
    for worker in workers:
        print(file=worker.stdin, flush=True)
    for worker in workers:
        finish(worker)
    assert things.json(ITEM)["n"] == 120
