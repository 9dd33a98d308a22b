"""Ordinary tools on a mount with the default options, which may delete nothing."""

import pytest

from support import library
from support.library import DUNE

EMACS = """(progn (setq backup-enable-predicate (lambda (_) t) make-backup-files t)
                  (find-file "Dune.json") (search-forward "1965") (replace-match "1966")
                  (save-buffer))"""


@pytest.mark.parametrize("command", [
    "sed -i s/1965/1966/ Dune.json",
    "jq '.year += 1' Dune.json | sponge Dune.json",
    "jq '.year += 1' Dune.json > ~/Dune.json; cp ~/Dune.json .",
    "jq '.year += 1' Dune.json > ~/Dune.json; rsync -I ~/Dune.json .",
    "vim -u NONE -i NONE -es '+set nocp backupskip= writebackup' +%s/1965/1966/ +wq Dune.json",
    f"mkdir ~/.emacs.d; emacs -Q --batch --eval '{EMACS}'",
], ids=["sed", "sponge", "cp", "rsync", "vim", "emacs"])
def test_an_edit_needs_no_leave_to_delete(daemons, peer, tmp_path, command):
    library.stock(peer)
    careful = daemons.mount_endpoint(peer.proxy.url)
    careful.sh(f"cd books/fiction; {command}", env={"HOME": tmp_path})
    assert peer.json(DUNE) == library.book("Dune", year=1966)
