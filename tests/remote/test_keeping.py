"""What a service has no place for is kept in the user's state folder, or else refused."""

import errno
import os
import re
import shutil
import threading

import pytest

from support import library, shell
from support.library import DUNE
from support.mount import fails, opened
from support.remote import Proxy, lose_reply, refusal

KEY = {"KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
       "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
       "BillingMode": "PAY_PER_REQUEST"}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def mount(daemons, mnt, state):
    """Mounts `mnt`, which holds the library, as a service behind `mount.proxy`."""
    library.stock(mnt)
    with Proxy(mnt.url) as proxy:
        def start(*options, **settings):
            return daemons.mount_endpoint(proxy.url, "--allow-delete", "--cache", "0", *options,
                                          env={"XDG_STATE_HOME": state}, **settings)
        start.proxy = proxy
        yield start


def crash(peer):
    peer.kill()
    shell.run(["fusermount3", "-u", "-z", peer.point])
    peer.start()


def gone(peer):
    return [name for name in peer.ls() if ".gone-" in name]


@pytest.mark.parametrize("end", [lambda peer: peer.remount(), crash], ids=["unmount", "kill"])
def test_what_the_service_cannot_hold_outlasts_the_mount(mount, state, tmp_path, end):
    peer = mount()
    report = os.urandom(300_000)
    (tmp_path / "report.csv").write_bytes(report)
    definition = '{ "hash": "pk",  "version": "rev" }\n'
    peer.sh(f"""mv '{tmp_path}/report.csv' books/; echo top > README; echo x > old; rm old
        mkdir -m 750 books/poetry draft docs; echo '{{}}' > draft/a.json
        echo deep > books/fiction/notes.txt; chown 12:34 books/report.csv || [ $(id -u) != 0 ]
        chmod 600 books/report.csv; touch -d @1000000000 books/report.csv""")
    peer.write("docs/.table.json", definition)
    peer.put("docs/d.json", {"a": 1})
    arn = peer.api("DescribeTable", {"TableName": "books"})["Table"]["TableArn"]
    tags = [{"Key": "team", "Value": "shop"}]
    assert peer.api("TagResource", {"ResourceArn": arn, "Tags": tags}) == {}
    listing = "stat -c '%n %a %u %g %Y' books/report.csv books/poetry draft docs/.table.json"
    before = peer.sh(listing)
    end(peer)
    assert peer.text("draft/a.json") == "{}\n"
    assert sorted(peer.ls()) == ["README", "books", "docs", "draft"]
    assert (peer / "books/report.csv").read_bytes() == report
    assert peer.text("books/fiction/notes.txt") == "deep\n" and peer.ls("books/poetry") == []
    assert peer.sh(listing) == before and peer.text("docs/.table.json") == definition
    assert peer.api("ListTagsOfResource", {"ResourceArn": arn})["Tags"] == tags
    with peer.refuses(errno.ECANCELED, "stale"):
        peer.write("docs/d.json", {"a": 2, "rev": 7})
    peer.write("docs/d.json", {"a": 2, "rev": 1})
    assert peer.json("docs/d.json")["rev"] == 2
    [store] = (state / "ddbfs").iterdir()
    assert [path.stat().st_mode & 0o777 for path in (state, store.parent, store)] == [0o700] * 3


def test_version_stays_when_another_client_changes_the_table(mount, mnt):
    peer = mount()
    peer.table("docs", version="rev")
    peer.stop()
    mnt.write("docs/.table.json", {"hash": "pk", "indexes": {"by_a": {"hash": "a"}}})
    definition = peer.start().json("docs/.table.json")
    assert definition["version"] == "rev" and "by_a" in definition["indexes"]


def test_protection_that_another_client_lifts_does_not_stay(mount, mnt):
    peer = mount()
    definition = {"hash": "pk", "version": "rev", "protected": True}
    peer.table("docs", **definition)
    assert peer.remount().json("docs/.table.json") == definition
    for _ in range(2):
        assert mnt.api("DescribeTable", {"TableName": "docs"})["Table"]["DeletionProtectionEnabled"]
        mnt.api("UpdateTable", {"TableName": "docs", "DeletionProtectionEnabled": False})
        assert peer.remount().json("docs/.table.json") == {"hash": "pk", "version": "rev"}
        peer.put("docs/d.json")
        peer.sh("rm docs/d.json")
        peer.write("docs/.table.json", definition)


def test_recovery_that_another_client_switches_off_does_not_seem_on(mount, mnt):
    peer = mount()
    definition = {"hash": "pk", "version": "rev", "recovery": 35}
    peer.table("docs", **definition)
    mnt.client.update_continuous_backups(
        TableName="docs", PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": False})
    assert peer.remount().json("docs/.table.json") == {"hash": "pk", "version": "rev"}
    peer.write("docs/.table.json", definition)
    assert mnt.json("docs/.table.json")["recovery"] == 35


def test_a_stream_that_another_client_switches_on_is_described(mount, mnt):
    peer = mount()
    stream = {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}
    assert "TableDescription" in peer.api(
        "UpdateTable", {"TableName": "books", "StreamSpecification": {"StreamEnabled": False}})
    mnt.client.update_table(TableName="books", StreamSpecification=stream)
    table = peer.remount().api("DescribeTable", {"TableName": "books"})["Table"]
    assert table["StreamSpecification"] == stream


def test_items_and_followers_make_no_folder_and_positions_end_with_the_mount(mount, state):
    peer = mount()
    peer.sh(f"echo {{}} > books/fiction/Ubik.json; rm {DUNE}; echo 1 > books/.position/a; sync .")
    assert peer.text("books/.position/a") == "1\n"
    peer.remount()
    assert not state.exists()
    peer.sh("echo hi > books/notes.txt; echo 1 > books/.position/a")
    assert peer.remount().text("books/.position/a") == ""


def test_a_read_only_mount_shows_what_is_kept_and_makes_nothing(mount, state):
    reader = mount("--read-only")
    assert reader.ls() == ["books"]
    reader.stop()
    assert not state.exists()
    writer = mount(path=reader.path)
    writer.write("books/notes.txt", "hi")
    writer.stop()
    assert reader.start().text("books/notes.txt") == "hi"


def test_each_mount_point_and_service_has_its_own(mount, daemons, server, state):
    peers = [mount(), mount()]
    for peer in peers:
        peer.write("books/notes.txt", str(peer))
        peer.write("README", "hi")
    assert [peer.remount().text("books/notes.txt") for peer in peers] == list(map(str, peers))
    peers[0].stop()
    other = daemons.mount_endpoint(server.url, path=peers[0].path, env={"XDG_STATE_HOME": state})
    assert other.ls() == []


@pytest.mark.parametrize("remade", [False, True])
@pytest.mark.parametrize("mounted", [False, True])
def test_the_side_files_of_a_table_that_has_gone_are_set_aside(mount, mnt, remade, mounted):
    peer = mount()
    peer.sh("echo top > books/README; echo deep > books/fiction/notes.txt; mkdir books/poetry")
    peer.table("docs", version="rev")
    if not mounted:
        peer.stop()
    for name in "books", "docs":
        mnt.client.delete_table(TableName=name)
        if remade:
            mnt.client.create_table(TableName=name, **KEY)
    if not mounted:
        peer.start()
    if remade:
        assert peer.ls("books") == [".table.json"]
        assert "version" not in peer.json("docs/.table.json")
    [aside] = gone(peer)
    assert re.fullmatch(r"books\.gone-[0-9a-f]{6}", aside)
    for _ in range(2):
        assert peer.sh(f"cd {aside}; grep -r . | sort") == "README:top\nfiction/notes.txt:deep\n"
        peer.remount()
    peer.sh(f"mv {aside}/README .; rm -r {aside}")
    assert sorted(peer.remount().ls()) == ["README", *(["books", "docs"] if remade else [])]


def test_files_meant_for_a_table_do_not_join_another_of_its_name(mount, mnt):
    peer = mount()
    peer.sh("mkdir draft empty; echo '{}' > draft/a.json")
    peer.stop()
    mnt.table("draft")
    mnt.table("empty")
    [aside] = gone(peer.start())
    assert peer.ls(aside) == ["a.json"] and peer.ls("draft") == peer.ls("empty") == [".table.json"]
    mnt.client.delete_table(TableName="empty")
    assert sorted(peer.remount().ls()) == ["books", "draft", aside]


@pytest.mark.parametrize("exception", ["ResourceNotFoundException", "AccessDeniedException"])
def test_a_table_that_is_out_of_sight_for_a_while_loses_nothing(mount, exception):
    peer = mount()
    peer.table("docs", version="rev")
    peer.write("docs/notes.txt", "hi")
    mount.proxy.spoil("DescribeTable", refusal(exception))
    mount.proxy.spoil("ListTables", lambda request: (200, {"TableNames": []}))
    assert "docs" not in peer.remount().ls()
    mount.proxy.faults.clear()
    for _ in range(2):
        assert peer.text("docs/notes.txt") == "hi" and peer.ls() == ["books", "docs"]
        assert peer.json("docs/.table.json")["version"] == "rev"
        peer.remount()


def test_a_table_removed_through_the_mount_leaves_nothing(mount):
    peer = mount()
    peer.sh("mkdir draft; echo hi > books/notes.txt; mkdir books/poetry; rmdir books/poetry")
    assert "poetry" not in peer.remount().ls("books")
    peer.sh("rmdir draft")
    assert "TableDescription" in peer.api("DeleteTable", {"TableName": "books"})
    assert peer.remount().ls() == []


def test_with_no_state_folder_items_work_and_the_rest_is_refused(mount, mnt, state):
    state.write_text("a file is in the way, even for root")
    peer = mount()
    for change in (lambda: peer.write("books/report.csv", "a,b\n"),
                   lambda: (peer / "books/fiction/drafts").mkdir(),
                   lambda: (peer / DUNE).rename(peer / "books/fiction/Dune.bak"),
                   lambda: peer.write("books/.table.json", {**library.DEFINITION, "version": "v"})):
        with peer.refuses(errno.EPERM, "cannot be kept", str(state), "XDG_STATE_HOME"):
            change()
    assert mnt.json(DUNE) == library.book("Dune")
    peer.put("books/fiction/Ubik.json")
    assert (mnt / "books/fiction/Ubik.json").exists()
    peer.sh("rm -r books/fiction")
    assert mnt.items("books/fiction") == []
    state.unlink()
    peer.write("books/report.csv", "a,b\n")
    assert peer.remount().text("books/report.csv") == "a,b\n"


def test_with_no_state_folder_tables_and_partitions_can_be_made(mount, mnt, state, tmp_path):
    state.write_text("a file is in the way, even for root")
    peer = mount()
    peer.sh(f"""mkdir books/poetry books/empty docs; echo {{}} > books/poetry/Odes.json
        echo '{{"hash": "pk"}}' > docs/.table.json; echo {{}} > docs/a.json
        mkdir '{tmp_path}/drama'; echo {{}} > '{tmp_path}/drama/Lear.json'
        cp -a '{tmp_path}/drama' books/; chmod 700 books""")
    peer.write("docs/.table.json", {"hash": "pk", "indexes": {"by_a": {"hash": "a"}}})
    assert "TableDescription" in peer.api("CreateTable", {"TableName": "plain", **KEY})
    for precious in {"Tags": [{"Key": "a", "Value": "b"}]}, {"DeletionProtectionEnabled": True}:
        reply = peer.api("CreateTable", {"TableName": "other", **KEY, **precious})
        assert "cannot be kept" in str(reply)
    assert peer.ls("books/empty") == [] and (peer / "books").stat().st_mode & 0o777 == 0o700
    assert sorted(mnt.ls()) == sorted(peer.remount().ls()) == ["books", "docs", "plain"]
    assert mnt.items("docs") == [{"pk": "a"}] and "by_a" in mnt.json("docs/.table.json")["indexes"]
    assert peer.ls("books/poetry") == ["Odes.json"] and peer.ls("books/drama") == ["Lear.json"]


def test_a_table_dropped_while_its_files_are_sent_does_not_come_back(mount, mnt):
    peer = mount()
    peer.sh("mkdir draft; echo '{}' > draft/a.json")

    def drop(request):
        peer.api("DeleteTable", {"TableName": "draft"})
        return request.forward()

    mount.proxy.spoil("BatchWriteItem", drop, times=1)
    with pytest.raises(OSError):
        peer.write("draft/.table.json", {"hash": "pk"})
    assert mnt.ls() == peer.remount().ls() == ["books"]


def test_fsync_and_writes_fail_once_the_store_is_deleted(mount, state):
    peer = mount()
    peer.write("books/notes.txt", "hi")
    shutil.rmtree(state)
    with opened(peer / "books/notes.txt", os.O_WRONLY) as descriptor, fails(errno.EIO):
        os.fsync(descriptor)
    with peer.refuses(errno.EIO, "cannot be kept"):
        peer.write("books/more.txt", "hi")
    assert peer.text("books/notes.txt") == "hi"
    peer.kill()


def test_a_damaged_store_stops_the_mount(mount, state):
    peer = mount()
    peer.table("docs", version="rev")
    peer.stop()
    [store] = (state / "ddbfs").iterdir()
    (store / "format").write_text("rubbish")
    done = shell.ddbfs("mount", "-f", "--endpoint", mount.proxy.url, peer.path, env=peer.env,
                       check=False)
    assert done.returncode == 1 and str(store) in done.stderr and "side files" in done.stderr


@pytest.mark.parametrize("command", ["check STATE", "check STATE --salvage new", "mount STATE new",
                                     "mount --read-only STATE new", "serve STATE --listen 0"])
@pytest.mark.parametrize("kept", ["README", "books/notes.txt"])
def test_the_state_folder_is_not_taken_for_a_store_of_tables(mount, state, tmp_path, command, kept):
    peer = mount()
    peer.write(kept, "mine\n")
    peer.stop()
    [store] = (state / "ddbfs").iterdir()
    places = {"STATE": store, "new": tmp_path / "new"}
    done = shell.ddbfs(*(places.get(word, word) for word in command.split()), check=False)
    assert done.returncode == 1 and f"{store} is not a store of tables" in done.stderr
    assert peer.start().text(kept) == "mine\n"


def test_an_item_that_becomes_a_side_file_is_on_disk_before_it_is_deleted(mount, mnt, background):
    peer = mount()
    mount.proxy.spoil("DeleteItem", refusal("AccessDeniedException"), times=1)
    with fails(errno.EACCES):
        (peer / DUNE).rename(peer / "books/fiction/Dune.bak")
    assert "Dune.bak" not in peer.remount().ls("books/fiction")
    killed = threading.Event()

    def delete_and_kill(request):
        request.forward()
        peer.cut_off()
        killed.set()

    mount.proxy.spoil("DeleteItem", delete_and_kill)
    background(["mv", peer / DUNE, peer / "books/fiction/Dune.bak"])
    assert killed.wait(shell.PATIENCE) and not (mnt / DUNE).exists()
    crash(peer)
    assert peer.json("books/fiction/Dune.bak") == library.book("Dune")


def test_an_item_whose_deletion_is_in_doubt_stays_as_a_side_file(mount, mnt):
    peer = mount()
    mount.proxy.spoil("DeleteItem", lose_reply)
    with fails(errno.EIO):
        (peer / DUNE).rename(peer / "books/fiction/Dune.bak")
    assert not (mnt / DUNE).exists() and "Dune.bak" in peer.ls("books/fiction")
    assert peer.remount().json("books/fiction/Dune.bak") == library.book("Dune")


def test_a_folder_that_was_becoming_a_table_at_a_kill_is_finished(mount, mnt, background):
    peer = mount()
    peer.sh("""mkdir .new; cd .new; echo '{"hash": "pk"}' > .table.json; echo '{}' > a.json""")
    killed = threading.Event()
    mount.proxy.spoil("BatchWriteItem", lambda request: peer.cut_off() or killed.set(), times=1)
    background(["mv", peer / ".new", peer / "made"])
    assert killed.wait(shell.PATIENCE) and mnt.items("made") == []
    crash(peer)
    shell.wait_for(lambda: mnt.items("made") == [{"pk": "a"}])
