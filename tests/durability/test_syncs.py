"""Each way to ask for a sync covers each kind of change. The cut drops all that is not synced."""

import os

import pytest

from durability.changes import CHANGES, appearance
from durability.shim import Kind, write_files
from support.library import BOOKS, DUNE
from support.mount import opened


def assert_on_disk(daemons, shim, events, expected):
    store = daemons.directory / f"cut{len(daemons.all)}"
    write_files(store, shim.files_after(events, lambda file: 0))
    mount = daemons.mount(store=store, listen=False)
    assert appearance(mount) == expected
    mount.stop()


def test_with_sync_every_kind_of_change_is_on_disk_once_acknowledged(daemons, books, watch):
    shim = watch(books, "--sync")
    for change in CHANGES:
        before = appearance(books)
        books.sh(change)
        events = shim.events()
        assert appearance(books) != before, change
        assert_on_disk(daemons, shim, events, appearance(books))


@pytest.mark.parametrize("sync", [os.fsync, os.fdatasync])
@pytest.mark.parametrize("name", ["", "books/programming", DUNE, "books/.table.json"])
def test_a_sync_of_any_file_or_directory_covers_all_earlier_changes(daemons, books, watch, name,
                                                                    sync):
    shim = watch(books)
    with opened(books / name) as file:
        books.put("books/poetry/Odes.json")
        os.unlink(books / "books/fiction/Emma.json")
        sync(file)
        events = shim.events()
    assert_on_disk(daemons, shim, events, appearance(books))


@pytest.mark.parametrize("name", [".stream", f".since/{len(BOOKS)}"])
def test_a_change_is_on_disk_once_its_record_has_been_read(daemons, books, watch, name):
    shim = watch(books)
    books.put("books/poetry/Odes.json")
    assert books.lines(f"books/{name}")[-1]["path"] == "books/poetry/Odes.json"
    assert_on_disk(daemons, shim, shim.events(), appearance(books))


def test_a_killed_daemons_change_is_on_disk_once_a_read_only_mount_shows_it(daemons, books, watch):
    shim = watch(books)
    books.put("books/poetry/Odes.json")
    books.kill()
    books.restart("--read-only")
    assert books.stream("books")[-1]["path"] == "books/poetry/Odes.json"
    assert_on_disk(daemons, shim, shim.events(), appearance(books))


def test_opening_a_store_syncs_its_data_file_before_the_log_is_reused(books, watch):
    """The store may be a fresh copy, or a killed daemon's, that only the page cache has."""
    shim = watch(books)
    books.put("books/poetry/Odes.json")
    steps = [(event.kind, event.file.split(".")[0]) for event in shim.events()]
    assert steps.index((Kind.SYNC_ENDED, "data")) < steps.index((Kind.WROTE, "log"))


def test_sigterm_with_files_open_syncs_all_that_was_acknowledged(daemons, books, watch):
    shim = watch(books)
    expected = appearance(books)
    with pytest.raises(OSError), opened(books / DUNE, os.O_WRONLY) as file:
        os.unlink(books / "books/fiction/Emma.json")
        books.process.terminate()
        books.wait()
        os.write(file, b"{}")
    del expected["books/fiction/Emma.json"]
    assert_on_disk(daemons, shim, shim.events(), expected)
