"""The inotify events and directory times of changes, and that making them does no harm."""

import contextlib
import errno
import json
import os
import signal
import time
from pathlib import Path

import pytest

from support import shell
from support.daemon import branch_call
from support.library import DUNE
from support.mount import connections, fails, opened
from support.shell import ddbfs, wait_for
from support.soak import scaled
from support.watchers import inotifywait

WRITTEN = ["MODIFY", "CLOSE_WRITE,CLOSE"]


def put(mount, category, title, price=1):
    mount.api("PutItem", {"TableName": "books", "Item": {
        "category": {"S": category}, "title": {"S": title}, "price": {"N": str(price)}}})


def delete(mount, category, title):
    mount.api("DeleteItem", {"TableName": "books", "Key": {
        "category": {"S": category}, "title": {"S": title}}})


def create_table(client, name, **more):
    client.create_table(TableName=name, BillingMode="PAY_PER_REQUEST",
                        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
                        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
                        **more)


def lines_of(count):
    return "".join(json.dumps({"pk": str(n)}) + "\n" for n in range(count))


def helper_of(mount):
    (pid,) = Path(f"/proc/{mount.pid}/task/{mount.pid}/children").read_text().split()
    return int(pid)


def settle(mount, table="last"):
    """Waits until the changes so far have been announced, since notifications keep their order."""
    with inotifywait(mount.table(table)) as watcher:
        mount.write(f"{table}/.import", lines_of(1))
        watcher.hears("CLOSE_WRITE,CLOSE 0.json")


@pytest.fixture
def stocked(books):
    settle(books)
    return books


# ---- Events ----

def test_directory_hears_what_a_disk_would_give(stocked):
    written = [f"{event} Ulysses.json" for event in WRITTEN]
    with inotifywait(stocked / "books/fiction") as watcher:
        put(stocked, "fiction", "Ulysses")
        assert watcher.hears(*written) == ["CREATE Ulysses.json", *written]
        put(stocked, "fiction", "Ulysses", 2)
        assert watcher.hears(*written) == written
        delete(stocked, "fiction", "Ulysses")
        assert watcher.hears("DELETE Ulysses.json") == ["DELETE Ulysses.json"]


def test_what_the_kernel_announces_is_not_announced_again(stocked):
    with inotifywait(stocked / "books/fiction") as watcher:
        stocked.sh("cd books/fiction; echo {} > New.json; rm Emma.json; chmod 600 Dune.json")
        put(stocked, "fiction", "Last")
        heard = watcher.hears("CREATE Last.json")
    assert [line for line in heard if not line.startswith("MODIFY")] == [
        "CREATE New.json", "CLOSE_WRITE,CLOSE New.json", "DELETE Emma.json", "ATTRIB Dune.json",
        "CREATE Last.json"]


def test_file_that_stays_open_is_announced_once_it_is_stored(stocked):
    with (inotifywait(stocked / "books/fiction") as watcher,
          opened(stocked / "books/fiction/New.json", os.O_WRONLY | os.O_CREAT) as file):
        os.write(file, b"{}")
        watcher.hears("MODIFY New.json")
        os.fsync(file)
        watcher.hears("MODIFY New.json")


def test_item_watch_outlasts_changes_and_ends_with_the_item(stocked):
    with inotifywait(stocked / DUNE) as watcher:
        with open(stocked / DUNE, "rb", 0) as reader:
            text = reader.read()
            for price in 1, 2:
                put(stocked, "fiction", "Dune", price)
                assert watcher.hears(*WRITTEN) == WRITTEN
                assert stocked.json(DUNE)["price"] == price
            assert os.pread(reader.fileno(), 4096, 0) == text
            assert os.fstat(reader.fileno()).st_size == len(text)
        delete(stocked, "fiction", "Dune")
        assert watcher.hears("DELETE_SELF") == ["ATTRIB", "DELETE_SELF"]


def test_partition_is_announced_with_its_first_and_last_item(stocked):
    with inotifywait(stocked / "books") as watcher:
        put(stocked, "fiction", "Ulysses")
        put(stocked, "poetry", "Odes")
        assert watcher.hears("CREATE,ISDIR poetry") == ["CREATE,ISDIR poetry"]
        put(stocked, "poetry", "Sonnets")
        with inotifywait(stocked / "books/poetry") as inside:
            delete(stocked, "poetry", "Odes")
            delete(stocked, "poetry", "Sonnets")
            assert watcher.hears("DELETE,ISDIR poetry") == ["DELETE,ISDIR poetry"]
            inside.hears("DELETE Odes.json", "DELETE Sonnets.json")
            put(stocked, "poetry", "Odes")
            inside.hears("CREATE Odes.json")
    assert stocked.ls("books/poetry") == ["Odes.json"]


def test_tables_of_the_api_are_announced(mnt):
    with inotifywait(mnt.path) as root:
        create_table(mnt.client, "things")
        root.hears("CREATE,ISDIR things")
        with inotifywait(mnt / "things") as table:
            mnt.client.update_time_to_live(TableName="things", TimeToLiveSpecification={
                "Enabled": True, "AttributeName": "expires"})
            table.hears("CLOSE_WRITE,CLOSE .table.json")
            mnt.client.delete_table(TableName="things")
            root.hears("DELETE,ISDIR things")
            table.hears("DELETE_SELF")


def test_every_name_of_a_large_import_is_announced(mnt):
    with inotifywait(mnt.table("things")) as watcher:
        mnt.write("things/.import", lines_of(600))
        watcher.hears(*(f"CREATE {n}.json" for n in range(600)))


def test_announcing_changes_nothing(stocked):
    with inotifywait(stocked / "books/fiction", stocked / DUNE, stocked / "books/.stream") as heard:
        last = stocked.stream("books")[-1]["seq"]
        put(stocked, "fiction", "Dune")
        delete(stocked, "fiction", "Emma")
        put(stocked, "fiction", "Emma")
        look = "stat -c '%n %y %s %a' . .stream fiction fiction/*; cat .items"
        before = shell.run(look, cwd=stocked / "books").stdout
        heard.hears("CLOSE_WRITE,CLOSE Emma.json")
    assert shell.run(look, cwd=stocked / "books").stdout == before
    assert [event for event, _ in stocked.events("books", last)] == ["MODIFY", "REMOVE", "INSERT"]
    assert stocked.errors() == []


def test_mount_works_on_without_its_helper(stocked):
    os.kill(helper_of(stocked), signal.SIGKILL)
    put(stocked, "fiction", "Dune", 3)
    assert stocked.json(DUNE)["price"] == 3


def test_unwatched_import_leaves_no_backlog(mnt):
    def switches(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    count = 20_000
    mnt.table("things")
    mnt.write("things/.import", lines_of(count))
    # It is the daemon that comes to rest. Any mount on the machine wakes the helper.
    before = None
    while before != (before := switches(mnt.pid)):
        time.sleep(0.5)
        assert switches(helper_of(mnt)) < count  # each call takes several


# ---- Ending ----

def start_announcing(mount):
    """Leaves the helper with a long backlog, and returns its watcher."""
    watcher = inotifywait(mount / "things")
    ddbfs("import", mount / "things", "-", input="".join(
        json.dumps({"pk": str(n), "at": time.time()}) + "\n" for n in range(5000)))
    return watcher


@pytest.mark.parametrize("command", [["umount"], [shell.PROGRAM, "unmount"]],
                         ids=["umount", "ours"])
def test_unmount_is_not_busy_while_changes_are_announced(mnt, command):
    if command == ["umount"] and os.geteuid() != 0:
        command = ["fusermount3", "-u"]
    mnt.table("things")
    for _ in range(scaled(2)):
        with start_announcing(mnt):
            helper = helper_of(mnt)
            shell.run([*command, mnt.path])
            mnt.wait()
        assert connections(mnt.path) == [] and not Path(f"/proc/{helper}").exists()
        mnt.start()


def test_kill_while_announcing_ends_daemon_and_helper(mnt, background):
    def has_ended(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
        except (FileNotFoundError, ProcessLookupError):
            return True

    mnt.table("things")
    for _ in range(scaled(2)):
        with start_announcing(mnt):
            helper = helper_of(mnt)
            # Each change to an item that is open makes the daemon wait for the directory's lock.
            writer = background("for ((n = 0; ; n++)); do exec 3< $n.json; "
                                "echo 'ADD n 1' > .apply/$n.json; echo; done", cwd=mnt / "things")
            for _ in range(10):
                writer.stdout.readline()
            mnt.process.kill()
            wait_for(lambda: mnt.process.poll() is not None and has_ended(helper), timeout=20)
        shell.end(writer)
        shell.run(["fusermount3", "-u", "-z", mnt.path])
        mnt.start()


# ---- The times of directories ----

def times(mount):
    return [os.stat(mount / path).st_mtime_ns for path in ("books", "books/fiction")]


def test_directory_time_moves_with_its_entries_only(books):
    seen = times(books)
    put(books, "fiction", "Dune", 2)
    assert times(books) == seen
    for change in put, delete:
        change(books, "fiction", "Ulysses")
        assert times(books)[1] > seen[1]
        seen = times(books)
        change(books, "poetry", "Odes")
        assert times(books)[0] > seen[0] and times(books)[1] == seen[1]


def test_moved_time_is_in_snapshots_and_outlives_the_mount(books):
    put(books, "fiction", "Ulysses")
    seen = times(books)
    (books / ".snapshot/then").mkdir()
    assert times(books / ".snapshot/then") == seen == times(books)
    delete(books, "fiction", "Ulysses")
    seen = times(books)
    assert times(books.remount()) == seen


def test_time_that_is_set_replaces_one_that_has_moved(books):
    put(books, "fiction", "Ulysses")
    os.utime(books / "books/fiction", ns=(5, 5))
    assert times(books.remount())[1] == 5


def test_root_time_moves_with_a_table_of_the_api(mnt):
    before = os.stat(mnt.path).st_mtime_ns
    create_table(mnt.client, "things")
    assert os.stat(mnt.path).st_mtime_ns > before


# ---- Branches ----

def test_change_is_announced_on_its_own_side_only(stocked):
    branch = stocked.fork("trial")
    with (inotifywait(stocked / "books", stocked / "books/fiction", stocked / DUNE) as main,
          inotifywait(branch / "books", branch / "books/fiction") as own,
          inotifywait(branch / DUNE) as item, inotifywait(branch / "books/.stream") as stream):
        put(branch, "fiction", "Dune")
        put(branch, "poetry", "Odes")
        delete(branch, "fiction", "Emma")
        assert own.hears("DELETE Emma.json") == [
            *(f"{event} Dune.json" for event in WRITTEN), "CREATE,ISDIR poetry", "DELETE Emma.json"]
        item.hears(*WRITTEN)
        stream.hears(*WRITTEN)
        put(stocked, "fiction", "Main")
        assert main.hears("CREATE Main.json") == ["CREATE Main.json"]
        put(branch, "fiction", "Own")
        assert own.hears("CREATE Own.json") == ["CREATE Own.json"]
    assert stocked.errors() == []


def test_directory_times_of_a_branch_are_its_own_and_outlive_the_mount(books):
    def all_times(mount):
        return [os.stat(mount.path).st_mtime_ns, *times(mount)]

    create_table(books.client, "first")
    put(books, "fiction", "Before")
    seen = all_times(books)
    branch, other = books.fork("trial"), books.fork("other")
    assert all_times(branch) == seen
    put(branch, "fiction", "Ulysses")
    create_table(branch.client, "things")
    own = all_times(branch)
    assert all(new > old for new, old in zip(own, seen))
    assert all_times(books) == all_times(other) == seen
    books.remount()
    assert (all_times(books), all_times(branch)) == (seen, own)


def test_branch_made_again_has_none_of_the_old_ones_times(books):
    seen = times(books)
    put(books.fork("trial"), "fiction", "Ulysses")
    (books / ".branch/trial").rmdir()
    assert times(books.fork("trial")) == seen


def test_merge_is_announced_on_the_main_side(stocked):
    stocked.table("old")
    branch = stocked.fork("trial")
    branch.sh("rm books/fiction/Emma.json; echo {} > books/fiction/New.json; mv old renamed")
    put(branch, "fiction", "Dune")
    branch.table("made")
    put(stocked, "fiction", "Main")
    settle(stocked, "later")
    seen = [os.stat(stocked.path).st_mtime_ns, *times(stocked)]
    with inotifywait(stocked.path, stocked / "books/fiction") as watcher:
        ddbfs("merge", branch)
        watcher.hears("DELETE Emma.json", "CREATE New.json", "CLOSE_WRITE,CLOSE Dune.json",
                      "DELETE,ISDIR old", "CREATE,ISDIR renamed", "CREATE,ISDIR made")
    now = [os.stat(stocked.path).st_mtime_ns, *times(stocked)]
    assert all(new > old for new, old in zip(now, seen))
    assert stocked.ls() == ["books", "last", "later", "made", "renamed"]


def test_merge_announces_side_files_and_moves_their_directories_times(stocked):
    stocked.sh("mkdir -p books/.notes/gone; cd books/.notes; echo 1 | tee edited removed > kept")
    notes = stocked / "books/.notes"
    branch = stocked.fork("trial")
    branch.sh("cd books/.notes; echo 2 >> edited; rm -r removed gone; mkdir new; echo 3 > added")
    stocked.sh("touch books/.notes/own")
    before = os.stat(notes).st_mtime_ns
    with (inotifywait(notes) as directory, inotifywait(notes / "edited") as edited,
          inotifywait(notes / "removed") as removed, inotifywait(notes / "gone") as gone):
        ddbfs("merge", branch)
        heard = directory.hears("CREATE added", "CLOSE_WRITE,CLOSE edited", "DELETE,ISDIR gone",
                                "CREATE,ISDIR new", "DELETE removed")
        edited.hears(*WRITTEN)
        removed.hears("DELETE_SELF")
        gone.hears("DELETE_SELF")
    assert not [line for line in heard if line.endswith(("kept", "own"))]
    assert os.stat(notes).st_mtime_ns > before
    assert (notes / "edited").read_text() == "1\n2\n"
    assert sorted(os.listdir(notes)) == ["added", "edited", "kept", "new", "own"]


@pytest.mark.parametrize("by_api", [False, True], ids=["rmdir", "api"])
def test_discard_ends_every_watch_in_the_branch(stocked, by_api):
    branch = stocked.fork("trial", make=False)
    with contextlib.ExitStack() as stack:
        branches = stack.enter_context(inotifywait(stocked / ".branch"))
        before = os.stat(stocked / ".branch").st_mtime_ns
        branch_call(branch.url, "PUT") if by_api else branch.path.mkdir()
        assert branches.hears("CREATE,ISDIR trial") == ["CREATE,ISDIR trial"]
        assert os.stat(stocked / ".branch").st_mtime_ns > before
        inside = [stack.enter_context(inotifywait(branch / path))
                  for path in ("", "books", "books/fiction", DUNE)]
        branch_call(branch.url, "DELETE") if by_api else branch.path.rmdir()
        assert branches.hears("DELETE,ISDIR trial") == ["DELETE,ISDIR trial"]
        for watcher in inside:
            watcher.hears("DELETE_SELF")
    assert stocked.fork("trial").json(DUNE) == stocked.json(DUNE)


def test_discard_ends_a_watch_on_a_directory_that_the_kernel_cannot_move_yet(daemons, background):
    """A rename that waits for capacity holds a lock that the helper's call needs too."""
    mnt = daemons.mount("--burst", "0")
    mnt.table("slow", sort="sk", capacity={"write": 1})
    mnt.put("slow/p/large.json", {"pad": "x" * 300_000})
    (mnt / "slow/q").mkdir()
    branch = mnt.fork("trial")
    with inotifywait(mnt / ".branch") as branches, inotifywait(branch / "slow") as watcher:
        # The write above must have been announced, or that would wait for the rename too.
        branch_call(f"{mnt.url}/branch/later", "PUT")
        branches.hears("CREATE,ISDIR later")
        mover = background(["mv", "p/large.json", "q"], cwd=mnt / "slow")
        wait_for(lambda: mnt.status("slow")["throttled"])
        with opened(branch / "slow", os.O_PATH):  # so that the kernel keeps its old name
            branch_call(branch.url, "DELETE")
            branches.hears("DELETE,ISDIR trial")
            time.sleep(0.2)  # a chance to give up
            shell.end(mover)
        watcher.hears("DELETE_SELF")


def test_dropped_table_ends_the_watch_on_its_partition(stocked):
    with inotifywait(stocked / "books/fiction") as watcher:
        stocked.client.delete_table(TableName="books")
        watcher.hears("DELETE Dune.json", "DELETE_SELF")


# ---- A service ----

@pytest.mark.parametrize("flags", [[], ["--read-only"]], ids=["writable", "read-only"])
def test_watched_table_of_a_service_announces_the_changes_of_others(daemons, server, flags):
    create_table(server.client, "things", StreamSpecification={
        "StreamEnabled": True, "StreamViewType": "KEYS_ONLY"})
    mount = daemons.mount_endpoint(server.url, "--watch", "things", "--cache", "0.3", *flags)
    with inotifywait(mount / "things") as watcher:
        for n in 1, 2:
            server.client.put_item(TableName="things", Item={"pk": {"S": "a"}, "n": {"N": str(n)}})
            watcher.hears("CLOSE_WRITE,CLOSE a.json")
            assert mount.json("things/a.json")["n"] == n
        if flags:
            with fails(errno.EROFS):
                mount.write("things/a.json", {})
        server.client.delete_item(TableName="things", Key={"pk": {"S": "a"}})
        watcher.hears("DELETE a.json")
        assert not (mount / "things/a.json").exists()


@pytest.mark.parametrize("table, reason", [("missing", ""), ("things", "its stream is off")])
def test_table_that_cannot_be_watched_fails_the_mount(server, tmp_path, table, reason):
    create_table(server.client, "things")
    done = ddbfs("mount", "-f", "--endpoint", server.url, "--watch", table, tmp_path / "mnt",
                 check=False)
    assert done.returncode == 1 and f"cannot watch the table {table}: {reason}" in done.stderr
