"""A writer that knows every state that its table has been in."""

import hashlib
import os

from support.mount import opened, write_all

TABLE = "ledger"
# Two sort keys share more bytes than an LMDB key holds.
KEYS = [f"k{number}" for number in range(24)] + ["long" * 150 + end for end in "ab"]


def make_table(mount):
    mount.table(TABLE, "pk", "sk", indexes={"by_step": {"hash": "pk", "sort": "step:N"}})
    (mount / TABLE / "p").mkdir()


def name(key):
    digest = hashlib.sha256(key.encode()).hexdigest()
    return key if len(key) < 200 else f"{key[:200]}%~{digest[:32]}"


def item(key, step):
    size = 30000 if step % 97 == 0 else 3000 if step % 7 == 0 else step % 200
    return {"pk": "p", "sk": key, "step": step, "fill": (f"{step} " * size)[:size]}


def read_state(mount):
    """The step that wrote each key. Every item must be whole, and in the index."""
    items = mount.items(f"{TABLE}/p")
    assert items == [item(each["sk"], each["step"]) for each in items]
    assert sorted(mount.items(f"{TABLE}/.index/by_step/p"), key=lambda each: each["sk"]) == items
    return {each["sk"]: each["step"] for each in items}


class History:
    """`states[0]` is the state last verified, and each write adds one before it is sent."""

    def __init__(self, random):
        self.random = random
        self.step = 0
        self.states = [{}]
        self.acknowledged = 0  # an index into `states`

    def write(self, mount, sync=False):
        """One atomic change: a put, a delete or a transaction. With `sync`, a put and fsync()."""
        self.step += 1
        state = dict(self.states[-1])
        self.states.append(state)
        key = self.random.choice(KEYS)
        action = "put" if sync else self.random.choice(["put", "put", "delete", "transact"])
        if action == "transact":
            keys = self.random.sample(KEYS, 3)
            state.update(dict.fromkeys(keys, self.step))
            self.transact(mount, keys)
        elif action == "delete" and key in state:
            del state[key]
            os.unlink(mount / f"{TABLE}/p/{name(key)}.json")
        else:
            state[key] = self.step
            self.put(mount, key, sync)
        self.acknowledged = len(self.states) - 1

    def put(self, mount, key, sync):
        path = mount / f"{TABLE}/p/{name(key)}.json"
        with opened(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as file:
            write_all(file, item(key, self.step))
            if sync:
                os.fsync(file)

    def transact(self, mount, keys):
        mount.write(".transact", [{"put": f"{TABLE}/p/{name(key)}.json",
                                   "item": item(key, self.step)} for key in keys])

    def assert_between(self, state, first, last=None):
        """`state` must be one that the table was in, from `states[first]` to `states[last]`."""
        matches = [index for index, each in enumerate(self.states) if each == state]
        assert matches, "the table is in a state that it never had"
        assert max(matches) >= first, f"writes {max(matches) + 1} to {first} are lost"
        assert last is None or min(matches) <= last, "the table has a write from the future"

    def go_on_from(self, state):
        self.states = [state]
        self.acknowledged = 0

    def verify(self, mount):
        """The mount must have all that was acknowledged, and all or none of the write under way."""
        state = read_state(mount)
        self.assert_between(state, self.acknowledged)
        self.go_on_from(state)
