"""How long a small read takes while the daemon does long work on another table."""

import contextlib
import math
import shutil
import subprocess
from collections.abc import Iterator

from benchmark import mounts
from benchmark.lab import FILTER, TABLE, Lab, define, status
from benchmark.processes import expect, finish, output_file, run, running, wait_for
from benchmark.rows import Row, Rows, in_turn

WORKS = ["an import", "a scan", "a backfill", "a trim"]
FIGURES = [("99th percentile of a read", "ms", 0.02), ("slowest read", "ms", 0.3),
           ("peak memory", "MB", 64e6)]


@contextlib.contextmanager
def watching(lab: Lab, mount: mounts.Mount, figures: list[float]) -> Iterator[None]:
    """Reads a random item every 5 ms during the block, then adds FIGURES to `figures`."""
    with output_file() as output, mount.sampling_memory() as memory:
        with running(*lab.items.client("watch"), cwd=mount.path / TABLE, stdin=subprocess.PIPE,
                     stdout=output) as reader:
            yield
            assert reader.stdin
            reader.stdin.close()
            finish(reader)
        output.seek(0)
        seconds = sorted(map(float, output))
    figures += [seconds[math.ceil(0.99 * len(seconds)) - 1], seconds[-1], max(memory)]


def one_round(lab: Lab) -> list[float]:
    """FIGURES for each of WORKS."""
    figures: list[float] = []
    store = lab.new_store(lab.items).path
    with mounts.ddbfs(store) as mount:
        table = define(mount.path / "bulk")
        with watching(lab, mount, figures):
            lab.bulk.load(table)
        with watching(lab, mount, figures):
            run("cat", table / ".items", stdout=subprocess.DEVNULL)
            found = int(run("cat", table / FILTER / ".count").output)
        expect("the items that the scan found", found, lab.bulk.count // 100)
        with watching(lab, mount, figures):
            define(table, indexes={"by_author": {"hash": "author", "sort": "year:N"}})
            wait_for("the backfill",
                     lambda: status(table)["indexes"]["by_author"]["state"] == "active")
        expect("the index's items", status(table)["indexes"]["by_author"]["items"], lab.bulk.count)
    with mounts.ddbfs(store, "--retention", 1) as mount, watching(lab, mount, figures):
        wait_for("the trim", lambda: status(table)["stream"]["first"] > lab.bulk.count)
    shutil.rmtree(store)
    return figures


def busy(lab: Lab) -> Rows:
    """a small read, and memory, during an import, a scan, a backfill and a trim"""
    figures = iter(in_turn(lab.bulk_rounds, lambda: one_round(lab)))
    for work in WORKS:
        for name, unit, bound in FIGURES:
            values = next(figures)
            worst = values if "percentile" in name else [max(values)]
            yield Row(f"{name} during {work} of {lab.bulk.count:,}", worst, unit, at_most=bound)
