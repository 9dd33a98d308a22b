"""The `console` blocks of the manual print what they show.

A page's commands run in one shell, in a directory where `mnt` is as tools/run leaves it. A command
follows `$ ` and continues after `> `. In its output, `...` stands for any text.
"""

import re

import pytest

from support import shell
from support.shell import ROOT

PAGES = ["README.md", "docs/cookbook.md", "docs/backup.md", "docs/paths.md", "docs/writes.md",
         "docs/expressions.md", "docs/import-export.md", "docs/rewind.md"]
SEPARATOR = "\x1e"


def transcript(page):
    """The page's (command, output) pairs."""
    blocks = re.findall(r"^```console\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    steps = re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)
    return [(command.replace("\n> ", "\n"), output) for command, output in steps]


def matches(shown, printed):
    pattern = ".*".join(re.escape(piece) for piece in shown.rstrip().split("..."))
    return re.fullmatch(pattern, printed.rstrip(), re.S)


@pytest.mark.parametrize("page", PAGES)
def test_commands_print_what_the_page_shows(daemons, tmp_path, page):
    daemons.mount(store=tmp_path / "store", path=tmp_path / "mnt")
    shell.run([ROOT / "tools/run"], cwd=tmp_path, env={"DDBFS": shell.PROGRAM})
    steps = transcript(page)
    assert steps
    script = "".join(f"{command}printf '{SEPARATOR}'\n" for command, _ in steps)
    out = shell.run(["bash", "-c", f"exec 2>&1\n{script}"], cwd=tmp_path).stdout
    outputs = re.sub(r"^(bash|environment): line \d+:", "bash:",
                     out.replace(SEPARATOR, f"\n{SEPARATOR}\n"), flags=re.M)
    outputs = outputs.split(f"\n{SEPARATOR}\n")
    for (command, shown), printed in zip(steps, outputs[:-1], strict=True):
        assert matches(shown, printed), f"$ {command}{printed}\nbut {page} shows\n{shown}"
