"""A remote mount finds the state folder of any format so far, and reads it whole."""

import errno
import stat
from pathlib import Path

import pytest

from durability.sample import format_of
from remote import state_sample as sample
from support import shell

HERE = Path(__file__).parent


def mix(word):
    for _ in range(2):
        word = (word ^ word >> 32) * 0xD6E8FEB86659FD93 % 2**64
    return word ^ word >> 32


def folder_id(*texts):
    """The hash in the folder's name. If ddbfs came to another, users' folders would be lost."""
    state = 0
    for text in map(str.encode, texts):
        state = mix((state + 0x9E3779B97F4A7C15 * (len(text) + 1)) % 2**64)
        for at in range(0, len(text), 8):
            state = mix(state ^ int.from_bytes(text[at:at + 8], "little"))
    return f"{state:016x}"


def assert_whole(daemons, stores, tmp_path):
    server = daemons.serve(store=stores / "service")
    point = tmp_path / "cloud"
    name = "mount-cloud-" + folder_id(server.url, "us-east-1", "default", str(point))
    (tmp_path / "ddbfs").mkdir()
    (stores / "state").rename(tmp_path / "ddbfs" / name)
    peer = daemons.mount_endpoint(server.url, path=point, env={"XDG_STATE_HOME": tmp_path})
    assert sorted(peer.ls()) == ["README", "books", "undefined"]
    assert {name: peer.text(name) for name in sample.SIDE_FILES} == sample.SIDE_FILES
    assert peer.ls("books/poetry") == [] and peer.text("books/.table.json") == sample.DEFINITION
    status = (peer / sample.STAMPED).stat()
    assert (stat.S_IMODE(status.st_mode), status.st_mtime_ns) == (sample.MODE, sample.TIME)
    assert peer.api("ListTagsOfResource", {"ResourceArn": sample.arn(peer)})["Tags"] == sample.TAGS
    with peer.refuses(errno.ECANCELED, "stale"):
        peer.write("books/fiction/Dune.json", {"year": 1965, "rev": 7})
    peer.write("README", "changed\n")
    assert peer.remount().text("README") == "changed\n"


@pytest.mark.parametrize("kept", sorted(path.name for path in HERE.glob("state-*.tar.gz")))
def test_a_kept_state_folder_opens_whole_and_takes_writes(daemons, tmp_path, kept):
    shell.run(["tar", "--extract", "--file", HERE / kept, "--directory", tmp_path])
    assert_whole(daemons, tmp_path / "store", tmp_path)


def test_the_current_format_has_a_kept_state_folder(daemons, tmp_path):
    (tmp_path / "made").mkdir()
    stores = sample.make(daemons, tmp_path / "made")
    assert (HERE / f"state-{format_of(stores / 'state')}.tar.gz").exists(), "see state_sample.py"
    assert_whole(daemons, stores, tmp_path)
