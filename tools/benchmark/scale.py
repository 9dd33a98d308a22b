"""What changes as a table grows: time, memory and disk.

Each size has two tables: one with partitions of 100 items and the stream on, and one with a single
partition and the stream off.
"""

import functools
import itertools
import math
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmark import mounts
from benchmark.lab import TABLE, Items, Lab, Store, disk_bytes
from benchmark.processes import expect, run
from benchmark.reading import counting, lines
from benchmark.rows import Baseline, Row, Rows, in_turn

GROWTH = 1.5  # for each tenfold
AT_ONCE = 0.02  # seconds
OWN_MEMORY = 64e6
NODE_MEMORY = 150
MOST_NODES = 1_000_000  # the kernel may not keep more


def spread_out(lab: Lab, size: int) -> Store:
    return lab.store(Items(size))


def one_partition(lab: Lab, size: int) -> Store:
    return lab.store(Items(size, size), stream=False)


def at_each_size(lab: Lab, shape: Callable[[Lab, int], Store],
                 work: Callable[[Items, mounts.Mount], float]) -> list[list[float]]:
    """Each time in a fresh mount, with the store's files in the cache."""
    def side(store: Store) -> list[float]:
        run("sync", "--file-system", store.path)
        with mounts.ddbfs(store.path) as mount:
            return [work(store.items, mount)]

    stores = [shape(lab, size) for size in lab.sizes]
    for store in stores:
        run("cat", *store.path.iterdir(), stdout=subprocess.DEVNULL)
    return in_turn(lab.rounds, *(functools.partial(side, store) for store in stores))


def growth_rows(lab: Lab, name: str, unit: str, seconds: list[list[float]]) -> Rows:
    for (small, before), (large, after) in itertools.pairwise(zip(lab.sizes, seconds)):
        yield Row(f"{name}, {large:,} items", after, unit, Baseline(f"{small:,} items", before),
                  at_most=GROWTH ** math.log10(large / small))


def growth(lab: Lab) -> Rows:
    """a get, a put and a 100-item range, at random keys"""
    seeds = itertools.count(1)

    def work(action: str, times: int, items: Items, mount: mounts.Mount) -> float:
        return items.seconds_each(action, mount.path / TABLE, times, next(seeds))

    count = lab.items.count
    for shape, label in (spread_out, ""), (one_partition, " in one partition"):
        for action, times in ("get", count), ("put", count), ("range", count // 10):
            seconds = at_each_size(lab, shape, functools.partial(work, action, times))
            yield from growth_rows(lab, f"a {action}{label}", "µs", seconds)


def first_entries(folder: Path) -> float:
    start = time.perf_counter()
    with os.scandir(folder) as entries:
        found = list(itertools.islice(entries, 10))
    seconds = time.perf_counter() - start
    expect("the first entries", len(found), 10)
    return seconds


def starts(lab: Lab) -> Rows:
    """mounting, the first entries of a huge directory, .limit/10 and tail -n 10 .stream"""
    yield from growth_rows(lab, "mounting", "ms", at_each_size(
        lab, spread_out, lambda _, mount: mount.seconds_to_start))
    for name, shape, folder, work in [
        ("first entries of a table", spread_out, "", first_entries),
        ("first entries of a partition", one_partition, "p00000000", first_entries),
        ("`ls .limit/10`", one_partition, "p00000000", counting(lines, 10, "ls", ".limit/10")),
        ("`tail -n 10 .stream`", spread_out, "", counting(lines, 10, "tail", "-n10", ".stream")),
    ]:
        seconds = at_each_size(lab, shape, lambda _, mount: work(mount.path / TABLE / folder))
        for size, values in zip(lab.sizes, seconds):
            yield Row(f"{name}, {size:,} items", values, "ms", at_most=AT_ONCE)


def memory(lab: Lab) -> Rows:
    """the daemon's own memory, during an import and with a node for every item"""
    for size in lab.sizes:
        store = spread_out(lab, size)
        yield Row(f"peak memory, importing {size:,} items", [store.memory_to_load], "MB",
                  at_most=OWN_MEMORY)
        if size > MOST_NODES:
            continue
        with mounts.ddbfs(store.path) as mount, mount.sampling_memory() as samples:
            nodes = lines(run("find", mount.path / TABLE, "-printf", "%s\n").output)
        yield Row(f"peak memory, with {nodes:,} nodes", [max(samples)], "MB",
                  at_most=OWN_MEMORY + NODE_MEMORY * nodes)
        yield Row(f"memory for each of {nodes:,} nodes", [(samples[-1] - samples[0]) / nodes], "B",
                  at_most=NODE_MEMORY)


def disk(lab: Lab) -> Rows:
    """the store's size with the stream off, against the common table's files"""
    files = Baseline("disk", [disk_bytes(lab.tree) / lab.items.count])
    for size in lab.sizes:
        yield Row(f"disk for each of {size:,} items", [one_partition(lab, size).disk_bytes / size],
                  "B", files, at_most=1)
