"""A writer that knows every state that its table has been in."""

import collections
import http.client
import os

from api import calls
from support.mount import opened, write_all
from support.names import item_name

TABLE = "ledger"
SHORT_KEYS = [f"k{number}" for number in range(24)]
# Two sort keys share more bytes than an LMDB key holds.
KEYS = SHORT_KEYS + ["long" * 150 + end for end in "ab"]
DRAFT = f"{TABLE}/p/.draft"
# The step that last wrote each key, and the number of change records so far.
State = collections.namedtuple("State", "steps records")


def make_table(mount):
    mount.table(TABLE, "pk", "sk", indexes={"by_step": {"hash": "pk", "sort": "step:N"}})
    (mount / TABLE / "p").mkdir()


def path(key):
    return f"{TABLE}/p/{item_name(key)}"


def item(key, step):
    size = 30000 if step % 97 == 0 else 3000 if step % 7 == 0 else step % 200
    return {"pk": "p", "sk": key, "step": step, "fill": (f"{step} " * size)[:size]}


def read_state(mount):
    """Every item must be whole and in the index, and the side file that it came from gone."""
    items = mount.items(f"{TABLE}/p")
    assert items == [item(each["sk"], each["step"]) for each in items]
    assert sorted(mount.items(f"{TABLE}/.index/by_step"), key=lambda each: each["sk"]) == items
    if (mount / DRAFT).exists():
        assert not any(draft in items for draft in mount.lines(DRAFT))
    return State({each["sk"]: each["step"] for each in items},
                 mount.status(TABLE)["stream"]["last"])


class History:
    """`states[0]` is the state last verified, and each write adds one before it is sent."""

    def __init__(self, random):
        self.random = random
        self.step = 0
        self.states = [State({}, 0)]
        self.acknowledged = 0  # an index into `states`
        self.removed = set()  # (the daemon's pid, key)

    def write(self, mount, sync=False, kind=None):
        """One atomic change: by the method `kind`, or any, also over HTTP if the mount listens.

        With `sync`, a put and fsync(). Raises OSError unless it is acknowledged.
        """
        self.step += 1
        if sync:
            self.put(mount, sync)
        else:
            kinds = [self.put, self.put, self.rename, self.delete, self.transact, self.move]
            (kind or self.random.choice(kinds + [self.post] * bool(mount.url)))(mount)
        self.acknowledged = len(self.states) - 1

    def expect(self, written=(), deleted=()):
        steps, records = self.states[-1]
        steps = {key: step for key, step in steps.items() if key not in deleted}
        steps.update(dict.fromkeys(written, self.step))
        self.states.append(State(steps, records + len(written) + len(deleted)))

    def key_to_write(self, mount):
        """Never a name that this process has removed: a refusal would bring that item back."""
        return self.random.choice([key for key in KEYS if key in self.states[-1].steps
                                   or (mount.pid, key) not in self.removed])

    def put(self, mount, sync=False):
        key = self.key_to_write(mount)
        self.expect([key])
        with opened(mount / path(key), os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as file:
            write_all(file, item(key, self.step))
            if sync:
                os.fsync(file)

    def rename(self, mount):
        key = self.key_to_write(mount)
        self.expect([key])
        mount.write(DRAFT, item(key, self.step))
        os.rename(mount / DRAFT, mount / path(key))

    def delete(self, mount):
        if len(self.states[-1].steps) < 2:
            return self.put(mount)
        key = self.random.choice(sorted(self.states[-1].steps))
        self.expect(deleted=[key])
        self.removed.add((mount.pid, key))
        os.unlink(mount / path(key))

    def transact(self, mount):
        keys = self.random.sample(KEYS, 3)
        self.expect(keys)
        mount.write(".transact", [{"put": path(key), "item": item(key, self.step)} for key in keys])

    def move(self, mount):
        """Renames an item, which keeps its step, onto another key."""
        steps, records = self.states[-1]
        source = self.random.choice(sorted(steps) or KEYS)
        target = self.random.choice(SHORT_KEYS)  # a cut name cannot supply its key
        if source not in steps or steps[source] == steps.get(target):
            return self.put(mount)
        moved = {key: step for key, step in steps.items() if key != source}
        self.states.append(State({**moved, target: steps[source]}, records + 2))
        self.removed.add((mount.pid, source))
        os.rename(mount / path(source), mount / path(target))

    def post(self, server):
        keys = self.random.sample(KEYS, self.random.choice([1, 3]))
        self.expect(keys)
        puts = [{"TableName": TABLE, "Item": calls.item(**item(key, self.step))} for key in keys]
        try:
            response = (calls.post(server, "PutItem", puts[0]) if len(puts) == 1 else
                        calls.post(server, "TransactWriteItems",
                                   {"TransactItems": [{"Put": put} for put in puts]}))
        except http.client.HTTPException as error:
            raise ConnectionError from error
        if response.status >= 500:
            raise OSError(response.message)
        assert response.status == 200, response.body

    def assert_between(self, state, first, last=None):
        """`state` must be one that the table was in, from `states[first]` to `states[last]`."""
        assert state in self.states, "the table is in a state that it never had"
        found = self.states.index(state)
        assert found >= first, f"writes {found + 1} to {first} are lost"
        assert last is None or found <= last, "the table has a write from the future"

    def go_on_from(self, state):
        self.states = [state]
        self.acknowledged = 0

    def verify(self, mount):
        """The mount must have all that was acknowledged, and all or none of the write under way."""
        state = read_state(mount)
        self.assert_between(state, self.acknowledged)
        self.go_on_from(state)
