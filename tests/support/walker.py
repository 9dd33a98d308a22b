"""Seeded random system calls on all kinds of paths: `walker.py MOUNT SEED STEPS`.

Most of them are refused, which is fine. It prints how many of each kind were not, and fails on an
errno that no caller should see.
"""

import collections
import contextlib
import errno
import fcntl
import json
import mmap
import os
import random
import shutil
import sys

LONG = "k" * 300
SORTED = {"hash": "p", "sort": "s", "indexes": {"idx": {"hash": "g"}}}
DEFINITIONS = [SORTED, {"hash": "p"}, {"hash": "p", "sort": "s", "version": "rev"},
               {**SORTED, "indexes": {"idx": {"hash": "g", "project": "keys"}}}]
TABLES = ["one", "two", "tre"]  # do_furnish gives each the definition at its position
PARTITIONS = ["x", "y"]
ITEMS = ["a.json", "b.json"]
SIDES = [".d", ".e", "x~", "tmp"]
STEPS = [".clobber", ".update", ".append-set", ".apply", ".if/attribute_exists(g)", ".where/n > 1",
         ".select/n", ".limit/1", ".reverse", ".eventual", ".scan", "a..b", ".from/a.json",
         ".index/idx", ".index", ".segment/0-of-2", ".where", ".since"]
VIRTUAL = [".items", ".paths", ".count", ".explain", ".describe", ".items.csv",
           ".status", ".stream", ".since/1", ".history/a.json", ".help",
           ".import", ".errors", ".transact", ".api/ListTables", "x,a.json", "0", "100%.json"]
ROOTS = [".snapshot/s", ".at/1s", ".snapshot", ".dropped", ".d"]
TEXTS = ["{}", '{"n": 1, "g": "x"}\n', '{"n": 22, "g": "y", "rev": 1}', '{"n": ', "}", "\n", "junk",
         "ADD n 1\n", '{"p": "x", "s": "b"}\n', json.dumps({"p": LONG, "s": LONG}) + "\n",
         '[{"delete": "one/x/a.json"}, {"put": "one/y/b.json", "item": {}}]']
FLAGS = [os.O_RDONLY, os.O_RDONLY | os.O_CREAT, os.O_WRONLY | os.O_APPEND, os.O_RDWR,
         os.O_RDWR | os.O_CREAT | os.O_EXCL, os.O_WRONLY | os.O_CREAT | os.O_TRUNC]
NEVER_SEEN = {errno.EIO, errno.ENOTCONN, errno.ECONNABORTED, errno.EXDEV, errno.EDQUOT,
              errno.ENOMEM}


def is_needlessly_stale(error):
    """The descriptor of a removed directory gives ESTALE once a file has taken its name."""
    if error.errno != errno.ESTALE or not error.filename:
        return False
    if not isinstance(error.filename, int):
        return True
    try:
        os.close(os.open(".", os.O_PATH, dir_fd=error.filename))
    except OSError as failure:
        return failure.errno == errno.ENOTDIR
    return False


class Walker:
    def __init__(self, root, seed):
        self.root = root
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.files = []

    def maybe(self, chance, names):
        return [self.pick(names)] if self.random.random() < chance else []

    def directory(self):
        table = self.maybe(0.95, TABLES)
        partition = self.maybe(0.1 if table == ["two"] else 0.8, PARTITIONS)
        names = [*self.maybe(0.1, ROOTS), *table, *self.maybe(0.1, STEPS), *partition,
                 *self.maybe(0.25, STEPS), *self.maybe(0.1, SIDES)]
        return os.path.join(self.root, *(names or TABLES[:1]))

    def file(self):
        names = self.pick([ITEMS, ITEMS, ITEMS, SIDES, SIDES, VIRTUAL, [".table.json"]])
        return os.path.join(self.directory(), self.pick(names))

    def any(self):
        return self.pick([self.file, self.file, self.directory])()

    def held(self):
        return self.pick(self.files or [os.path.join(self.root, "nothing")])

    def descriptor(self):
        return self.pick(self.files or [2 ** 20])

    def text(self):
        return self.pick(TEXTS).encode()

    def save(self, path, text):
        with open(path, "wb", buffering=0) as file:
            file.write(text)

    def api(self, operation, **request):
        self.save(f"{self.root}/.api/{operation}", json.dumps(request).encode())

    def do_furnish(self):
        """Gives the other calls something to work on."""
        table = self.pick(TABLES)
        definition = DEFINITIONS[TABLES.index(table)]
        directory = os.path.join(self.root, table, *self.maybe("sort" in definition, PARTITIONS))
        os.makedirs(directory, exist_ok=True)
        if not os.path.exists(f"{self.root}/{table}/.table.json"):
            self.save(f"{self.root}/{table}/.table.json", json.dumps(definition).encode())
        for name in (*ITEMS, "tmp"):
            self.save(f"{directory}/.clobber/{name}", TEXTS[2].encode())

    def do_open(self):
        if len(self.files) > 5:
            self.do_close()
        self.files.append(os.open(self.any(), self.pick(FLAGS)))

    def do_reopen(self):
        os.close(os.open(f"/proc/self/fd/{self.descriptor()}", self.pick(FLAGS)))

    def do_close(self):
        if self.files:
            os.close(self.files.pop(self.random.randrange(len(self.files))))

    def do_write(self):
        file = self.descriptor()
        os.write(file, self.text())
        os.close(os.dup(file))  # or the key would stay reserved, and rivals wait a second each

    def do_save(self):
        self.save(self.file(), self.text())

    def do_put(self):
        self.save(os.path.join(self.directory(), self.pick(ITEMS + SIDES)),
                  self.pick(TEXTS[:3]).encode())

    def do_define(self):
        self.save(f"{self.root}/{self.pick(TABLES)}/.table.json",
                  json.dumps(self.pick(DEFINITIONS)).encode())

    def do_read(self):
        with open(self.file(), "rb", buffering=0) as file:
            file.read(1 << 16)

    def do_pread(self):
        os.pread(self.descriptor(), 100, self.pick([0, 5, 5000]))

    def do_map(self):
        with contextlib.suppress(ValueError):
            mmap.mmap(self.descriptor(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ).close()

    def do_list(self):
        for entry in os.scandir(self.pick([self.directory, self.held])()):
            entry.stat()

    def do_stat(self):
        os.stat(self.pick([self.any, self.held])())

    def do_access(self):
        os.access(self.any(), os.W_OK)

    def do_chmod(self):
        os.chmod(self.pick([self.any, self.held])(), self.pick([0o700, 0o755]))

    def do_touch(self):
        os.utime(self.pick([self.any, self.held])(), self.pick([None, (5, 5)]))

    def do_truncate(self):
        os.truncate(self.pick([self.file, self.held])(), self.pick([0, 2, 100]))

    def do_lock(self):
        fcntl.flock(self.descriptor(), self.pick([fcntl.LOCK_SH, fcntl.LOCK_EX]) | fcntl.LOCK_NB)

    def directory_or_snapshot(self):
        """Seldom the second: beside such busy files, taking one waits for the next second."""
        return f"{self.root}/.snapshot/s" if self.random.random() < 0.02 else self.directory()

    def do_mkdir(self):
        os.mkdir(self.directory_or_snapshot())

    def do_rmdir(self):
        os.rmdir(self.directory_or_snapshot())

    def do_unlink(self):
        os.unlink(self.file())

    def do_rename(self):
        choose = self.pick([self.file, self.file, self.directory, self.any])
        os.rename(choose(), choose())

    def do_rename_nearby(self):
        directory = self.directory()
        steps = self.maybe(0.5, STEPS)
        os.rename(os.path.join(directory, *steps, self.pick(ITEMS + SIDES)),
                  os.path.join(directory, self.pick(ITEMS + SIDES)))

    def do_wipe(self):
        if self.random.random() < 0.1:
            shutil.rmtree(self.directory())

    def do_api(self):
        table = self.pick(TABLES)
        key = {"p": {"S": self.pick(PARTITIONS)}, "s": {"S": self.pick("ab")}}
        chance = self.random.random()
        if chance < 0.03:
            self.api("DeleteTable", TableName=table)
        elif chance < 0.5:
            self.api("DeleteItem", TableName=table, Key=key)
        else:
            self.api("PutItem", TableName=table, Item=key)

    def walk(self, steps):
        calls = sorted(name for name in dir(self) if name.startswith("do_"))
        done = collections.Counter()
        for _ in range(steps):
            call = self.pick(calls)
            try:
                getattr(self, call)()
                done[call] += 1
            except OSError as error:
                if error.errno in NEVER_SEEN or is_needlessly_stale(error):
                    raise
        return done


if __name__ == "__main__":
    print(json.dumps(Walker(sys.argv[1], sys.argv[2]).walk(int(sys.argv[3]))))
