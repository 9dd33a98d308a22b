"""vim, nano and emacs, set to make the backup and swap files that they make outside /tmp."""

import os
import pty
import re

import pytest

from support import shell
from support.library import (BOOKS, DUNE, assert_holds, assert_only_dune_changed,
                             assert_untouched, book)


def vim(mount, home, old, new, *settings):
    commands = ["set nocompatible backupskip= writebackup", *settings, f"%s/{old}/{new}/", "wq"]
    mount.run(["vim", "-u", "NONE", "-i", "NONE", "-es", *(f"+{line}" for line in commands), DUNE],
              env={"HOME": home}, check=False)


def emacs(mount, home, old, new, *settings):
    program = f"""(progn (setq backup-enable-predicate (lambda (_) t) make-backup-files t
                               {' '.join(settings)})
                    (find-file "{DUNE}") (search-forward "{old}") (replace-match "{new}")
                    (save-buffer))"""
    mount.run(["emacs", "-Q", "--batch", "--eval", program], env={"HOME": home}, check=False)


def await_screen(terminal, pattern):
    screen = b""
    while not re.search(pattern, screen):
        screen += os.read(terminal, 4096)


def nano(mount, home, old, new):
    """Types at nano on a terminal: replace all, save, and leave without saving again."""
    terminal, device = pty.openpty()
    process = shell.start(["nano", "--ignorercfiles", "--locking", DUNE], cwd=mount.path,
                          env={"HOME": home, "TERM": "vt100"},
                          stdin=device, stdout=device, stderr=device)
    os.close(device)
    try:
        await_screen(terminal, rb"Exit")
        os.write(terminal, f"\x1c{old}\r{new}\ra\x13".encode())
        await_screen(terminal, rb"Wrote|Error")  # after an error, nano 8 drops what was typed ahead
        os.write(terminal, b"\x18n")
        process.wait(shell.PATIENCE)
    finally:
        shell.end(process)
        os.close(terminal)


@pytest.mark.parametrize("edit, settings", [
    (vim, []), (vim, ["set backupcopy=yes"]), (vim, ["set nowritebackup"]), (nano, []),
    (emacs, ["backup-by-copying t"]), (emacs, ["file-precious-flag t"]),
], ids=["vim", "vim copying", "vim without backup", "nano", "emacs copying", "emacs precious"])
def test_save_is_one_modify_and_a_refused_save_is_none(books, tmp_path, edit, settings):
    edit(books, tmp_path, "1965", "oops", *settings)
    books.assert_explained([], "line 5")
    assert_untouched(books)
    edit(books, tmp_path, "1965", "1966", *settings)
    assert_only_dune_changed(books, year=1966)


RENAMERS = pytest.mark.parametrize("edit, settings", [(emacs, []), (vim, ["set backupcopy=no"])],
                                   ids=["emacs", "vim"])


@RENAMERS
def test_editor_that_renames_the_item_away_still_saves(books, tmp_path, edit, settings):
    edit(books, tmp_path, "1965", "1966", *settings)
    assert_holds(books, [book("Dune", year=1966), *BOOKS[1:]])


@RENAMERS
def test_editor_that_renames_the_item_away_loses_nothing_when_refused(books, tmp_path, edit,
                                                                      settings):
    edit(books, tmp_path, "1965", "oops", *settings)
    books.assert_explained([], "line 5")
    assert_holds(books, BOOKS)


@pytest.mark.parametrize("edit", [vim, nano, emacs])
def test_save_raises_the_version_once(mnt, tmp_path, edit):
    mnt.table("books", "category", "title", version="rev")
    mnt.put(DUNE, book("Dune"))
    edit(mnt, tmp_path, "1965", "1966")
    assert mnt.json(DUNE) == book("Dune", year=1966, rev=2)
