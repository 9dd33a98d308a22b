"""What the store's history takes, and how a full disk tells of it."""

import errno
import os

from durability.disk import fill_up
from support.shell import ddbfs


def test_small_updates_of_a_large_item_cost_about_their_own_size(mnt):
    mnt.table("things", indexes={"by_g": {"hash": "g"}})
    mnt.write("things/a.json", {"g": "x", "pad": os.urandom(50000).hex()})
    mnt.write("things/.apply/a.json", "ADD n 1\n" * 100)
    status = mnt.status("things")
    assert status["space"]["data"] == status["space"]["indexes"] == status["bytes"]
    assert 0 < status["space"]["history"] < 3 * status["bytes"]
    assert [record["new"].get("n") for record in mnt.stream("things")] == [None, *range(1, 101)]


def test_a_full_disk_says_what_holds_the_space_and_what_frees_it(disk, daemons):
    mount = daemons.mount(store=disk / "store", listen=False)
    mount.table("things")
    fill_up(disk)
    with mount.refuses(errno.ENOSPC, "MB of history", "--keep"):
        while True:
            mount.write("things/a.json", {"pad": os.urandom(50000).hex()})


def test_why_knows_of_a_full_disk_that_has_stopped_a_bulk_update(disk, daemons):
    mount = daemons.mount(store=disk / "store", listen=False)
    mount.table("things")
    mount.write("things/.import", "".join(f'{{"pk": "{n}"}}\n' for n in range(5000)))
    fill_up(disk)
    done = ddbfs("update", mount / "things", f'SET pad = "{os.urandom(1500).hex()}"', check=False)
    assert done.returncode == 1 and "No space left" in done.stderr
    assert "MB of history" in ddbfs("why", mount).stdout
