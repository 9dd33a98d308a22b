"""Concurrent clients of the mount and of the API see one order of events."""

import contextlib
import errno
import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.history import ANY, Call, first_violation
from support.soak import SEED, scaled

KEYS = "abc"
CLIENTS = 6


@pytest.mark.parametrize("calls, culprit", [
    ([(0, 3, ANY, 1), (1, 2, 1, 1), (4, 5, 1, 2)], None),
    ([(0, 5, ANY, 1), (1, 4, ANY, 2), (6, 7, 2, 2)], None),
    ([(0, 1, ANY, 1), (2, 3, None, None)], 1),
    ([(0, 9, ANY, 1), (1, 2, 1, 1), (3, 4, None, None)], 2),
    ([(0, 2, None, 1), (1, 3, None, 2)], 1),
    ([(0, 1, 1, 1), (2, 3, ANY, 1)], 0),
], ids=["early read", "either order", "stale read", "read goes back", "lost update", "future read"])
def test_checker_finds_the_call_that_no_order_explains(calls, culprit):
    calls = [Call(*call) for call in calls]
    assert first_violation(calls) == (None if culprit is None else calls[culprit])


def typed_key(key):
    return {"TableName": "things", "Key": {"pk": {"S": key}}}


@contextlib.contextmanager
def unless_cancelled(mount):
    """Skips the rest of the block if a condition fails or a rival holds the key."""
    errors = mount.client.exceptions
    try:
        yield
    except (errors.ConditionalCheckFailedException, errors.TransactionConflictException,
            errors.TransactionCanceledException):
        pass
    except OSError as error:
        if error.errno != errno.ECANCELED:
            raise


class Client:
    """Each action returns what it proves, as {key: (value found, value left)}.

    Every value is written once, so a read names the write that it saw.
    """

    def __init__(self, mount, number, clock):
        self.mount = mount
        self.number = number
        self.clock = clock
        self.chance = random.Random(f"{SEED} {number}")
        self.seen = dict.fromkeys(KEYS, 0)

    def read_file(self, key, _):
        directory = self.chance.choice(["things", "things", "things/.scan"])
        try:
            value = self.mount.json(f"{directory}/{key}.json")["v"]
        except FileNotFoundError:
            value = None
        return {key: (value, value)}

    def read_query(self, *_):
        values = {item["pk"]: item["v"] for item in self.mount.items("things")}
        return {key: (values.get(key),) * 2 for key in KEYS}

    def read_http(self, key, _):
        item = self.mount.client.get_item(**typed_key(key), ConsistentRead=True).get("Item")
        value = item and int(item["v"]["N"])
        return {key: (value, value)}

    def put_file(self, key, value):
        self.mount.write(f"things/{key}.json", {"v": value})
        return {key: (ANY, value)}

    def put_by_rename(self, key, value):
        self.mount.write(f"things/draft{self.number}", {"v": value})
        os.rename(self.mount / f"things/draft{self.number}", self.mount / f"things/{key}.json")
        return {key: (ANY, value)}

    def put_http(self, key, value):
        self.mount.client.put_item(TableName="things",
                                   Item={"pk": {"S": key}, "v": {"N": str(value)}})
        return {key: (ANY, value)}

    def delete_http(self, key, _):
        self.mount.client.delete_item(**typed_key(key))
        return {key: (ANY, None)}

    def swap(self, key, value):
        self.mount.write(f"things/.if/v = {self.seen[key]}/.apply/{key}.json", f"SET v = {value}\n")
        return {key: (self.seen[key], value)}

    def transact(self, key, value):
        other = KEYS[KEYS.index(key) - 1]
        self.mount.write(".transact", [
            {"update": f"things/{key}.json", "apply": f"SET v = {value}",
             "if": f"v = {self.seen[key]}"},
            {"put": f"things/{other}.json", "item": {"v": value}}])
        return {key: (self.seen[key], value), other: (ANY, value)}

    ACTIONS = [read_file] * 6 + [read_query, read_http, put_file, put_by_rename, put_http,
                                 delete_http, swap, swap, transact, transact]

    def run(self, count):
        """Returns (key, Call) for all that took effect."""
        history = []
        for _ in range(count):
            action, start = self.chance.choice(self.ACTIONS), next(self.clock)
            with unless_cancelled(self.mount):
                effects = action(self, self.chance.choice(KEYS), start)
                end = next(self.clock)
                for key, (found, left) in effects.items():
                    history.append((key, Call(start, end, found, left)))
                    self.seen[key] = left or 0
        return history


def test_each_key_is_linearizable(mnt):
    mnt.table("things")
    assert mnt.client.list_tables()["TableNames"] == ["things"]
    clock = itertools.count(1)
    with ThreadPoolExecutor(CLIENTS) as pool:
        history = sum(pool.map(lambda n: Client(mnt, n, clock).run(scaled(1000)), range(CLIENTS)),
                      [])
    for key in KEYS:
        calls = [call for name, call in history if name == key]
        assert any(call.found not in (ANY, call.left) for call in calls), "no swap succeeded"
        culprit = first_violation(calls)
        assert culprit is None, [call for call in calls if abs(call.end - culprit.end) < 60]


def test_no_reader_sees_half_a_transaction(mnt):
    mnt.table("things")
    actions = [{"update": f"things/{key}.json", "apply": "ADD v 1"} for key in KEYS]
    mnt.write(".transact", actions)
    gets = [{"Get": typed_key(key)} for key in KEYS]
    updates = [{"Update": {**typed_key(key), "UpdateExpression": "ADD v :one",
                           "ExpressionAttributeValues": {":one": {"N": "1"}}}} for key in KEYS]
    client = mnt.client

    def write(transact):
        for _ in range(scaled(200)):
            with unless_cancelled(mnt):
                transact()

    def files_in_any_order_never_go_back():
        values = [mnt.json(f"things/{key}.json")["v"] for key in KEYS + KEYS[::-1]]
        assert values == sorted(values)

    def transactional_read_is_level():
        with unless_cancelled(mnt):
            responses = client.transact_get_items(TransactItems=gets)["Responses"]
            assert len({response["Item"]["v"]["N"] for response in responses}) == 1

    def snapshot_is_level():
        (mnt / ".snapshot/now").mkdir()
        assert len({mnt.json(f".snapshot/now/things/{key}.json")["v"] for key in KEYS}) == 1
        (mnt / ".snapshot/now").rmdir()

    def repeat(check):
        while not all(writer.done() for writer in writers):
            check()

    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(write, lambda: mnt.write(".transact", actions)),
                   pool.submit(write, lambda: client.transact_write_items(TransactItems=updates))]
        list(pool.map(repeat, [files_in_any_order_never_go_back, transactional_read_is_level,
                               snapshot_is_level]))
        for writer in writers:
            writer.result()
    assert mnt.json("things/a.json")["v"] > scaled(200)
