"""The state folder of a remote mount with one of everything, and the store of its service.

Each format keeps its sample for good. To add the sample of a new one, run in tests/:

    python3 -m remote.state_sample remote/state-N.tar.gz
"""

import os
import sys
import tempfile
from pathlib import Path

from durability.sample import archive
from support.daemons import Daemons

DEFINITION = '{ "hash": "shelf", "sort": "title",  "version": "rev" }\n'
SIDE_FILES = {"README": "top\n", "books/notes.txt": "long " * 2000,
              "books/fiction/.drafts/a.txt": "deep\n", "undefined/a.json": "{}\n"}
STAMPED, MODE, TIME = "books/notes.txt", 0o640, 1000000000123456789
TAGS = [{"Key": "team", "Value": "library"}]


def arn(mount):
    return mount.api("DescribeTable", {"TableName": "books"})["Table"]["TableArn"]


def make(daemons, folder):
    """Fills `folder` with the stores `service` and `state`."""
    server = daemons.serve(store=folder / "service")
    peer = daemons.mount_endpoint(server.url, env={"XDG_STATE_HOME": folder})
    peer.sh("mkdir books undefined")
    peer.write("books/.table.json", DEFINITION)
    peer.sh("mkdir -p books/fiction/.drafts books/poetry")
    peer.write("books/fiction/Dune.json", {})
    for name, text in SIDE_FILES.items():
        peer.write(name, text)
    os.chmod(peer / STAMPED, MODE)
    os.utime(peer / STAMPED, ns=(TIME, TIME))
    peer.api("TagResource", {"ResourceArn": arn(peer), "Tags": TAGS})
    peer.stop()
    server.stop()
    [state] = (folder / "ddbfs").iterdir()
    state.rename(folder / "state")
    state.parent.rmdir()
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Daemons(Path(scratch), 60) as started:
        stores = Path(scratch, "stores")
        stores.mkdir()
        archive(make(started, stores), sys.argv[1])
