"""`ddbfs why`."""

from support.shell import ddbfs


def refuse(mnt, *names):
    for name in names:
        assert mnt.run(["sh", "-c", 'echo nonsense > "$0"', f"notes/{name}.json"],
                       check=False).returncode != 0


def test_why_gives_the_cause_from_anywhere_in_the_mount(mnt):
    mnt.table("notes")
    refuse(mnt, "a")
    (refusal,) = mnt.errors()
    heading, cause = ddbfs("why", cwd=mnt / "notes").stdout.splitlines()
    assert heading.endswith("notes/a.json was refused:")
    assert cause == "  " + refusal["message"]


def test_why_shows_the_latest_with_the_newest_last(mnt):
    mnt.table("notes")
    refuse(mnt, *"abcde")

    def shown(*words):
        headings = ddbfs("why", *words).stdout.splitlines()[::2]
        return [line.split("notes/")[1][0] for line in headings]

    assert shown(mnt) == list("cde")
    assert shown("-n", "1", mnt / "notes/no/such/path") == ["e"]
    assert shown("--last", "1000", mnt) == list("abcde")


def test_why_escapes_control_characters(mnt):
    mnt.table("notes")
    refuse(mnt, "\x1b[2J")
    text = ddbfs("why", mnt).stdout
    assert "[2J" in text and "\x1b" not in text


def test_why_says_when_nothing_was_refused(mnt):
    assert ddbfs("why", mnt).stdout == "Nothing has been refused in this mount.\n"


def test_why_outside_a_mount_says_so(tmp_path):
    result = ddbfs("why", tmp_path, check=False)
    assert result.returncode == 1 and "is not in a ddbfs mount" in result.stderr
