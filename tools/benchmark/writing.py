"""Creating items one by one, and in bulk."""

import shutil

from benchmark import mounts
from benchmark.lab import TABLE, Items, Lab, define
from benchmark.processes import DDBFS, run
from benchmark.rows import RATE, Baseline, Row, Rows, in_turn

SYNCED_FILES = 2000  # at most: each waits for the disk


def disk_rate(lab: Lab, action: str, items: Items) -> list[float]:
    run("sync", "--file-system", lab.home)
    return [1 / items.seconds_each(action, lab.new_folder())]


def create(lab: Lab) -> Rows:
    """open, write and close of new items, in one process"""
    def in_ddbfs() -> list[float]:
        run("sync", "--file-system", lab.home)
        with mounts.ddbfs(lab.new_folder()) as mount:
            table = define(mount.path / TABLE)
            seconds = lab.items.seconds_each("create", table)
            lab.items.expect_in(table)
        return [1 / seconds]

    few = Items(min(lab.items.count, SYNCED_FILES))
    ours, plain, synced = in_turn(lab.rounds, in_ddbfs, lambda: disk_rate(lab, "create", lab.items),
                                  lambda: disk_rate(lab, "create-synced", few))
    yield Row("create items", ours, RATE, Baseline("disk", plain), at_least=0.3)
    yield Row("create items", ours, RATE, Baseline("disk, with fsync", synced), at_least=4)


def bulk_import(lab: Lab) -> Rows:
    """ddbfs import of JSON Lines, against the disk's rate in `create`"""
    source = lab.new_folder() / "items.jsonl"
    with source.open("wb") as file:
        run(*lab.bulk.client("print"), stdout=file)

    def in_ddbfs() -> list[float]:
        store = lab.new_folder()
        run("sync", "--file-system", lab.home)
        with mounts.ddbfs(store) as mount:
            table = define(mount.path / TABLE)
            seconds = run(DDBFS, "import", table, source).seconds
            lab.bulk.expect_in(table)
        shutil.rmtree(store)
        return [lab.bulk.count / seconds]

    disk, ours = in_turn(lab.bulk_rounds, lambda: disk_rate(lab, "create", lab.items), in_ddbfs)
    source.unlink()
    yield Row(f"`ddbfs import` of {lab.bulk.count:,} items", ours, RATE,
              Baseline("disk, creating files", disk), at_least=1.5)
