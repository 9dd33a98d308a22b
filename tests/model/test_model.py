"""Random operations on a mount agree with support/reference.py, on keys made to be awkward."""

import contextlib
import copy
import datetime
import errno
import itertools
import operator
import os
import random
import shutil

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from support.mount import fails, parse
from support.names import entry_name, item_name, item_path, joined_name, partition_name, spell
from support.reference import Reference, merge_items
from support.shell import ddbfs, wait_for
from support.soak import SEED, SHARES, scaled

OPERATIONS = scaled(5000)
RUN_LENGTH = 250
LONG = "x" * 1000
HASHES = ["a", "a,", ".", "%/", LONG + "a", LONG + "b"]
SHORT_SORTS = ["a", "a\0", "a,a", "a.json", "..", "é"]
SORTS = [*SHORT_SORTS, LONG, LONG + "a", LONG + "é"]
NUMBERS = [-1, 0, 2, 10]
KEYS = list(itertools.product(HASHES, SORTS))
BODIES = [{name: value for name, value in (("g", g), ("n", n)) if value is not None}
          for g in (None, "a", ",", LONG + "g") for n in (None, *NUMBERS)]
PICKS = range(64)
SIDE_NAMES = [".draft", ".draft~"]
EITHER = [False, True]
BOUNDS = {".after/{}": operator.gt, ".before/{}": operator.lt, ".begins/{}": str.startswith,
          "{}..": operator.ge, "..{}": operator.le}


def whole(key, body):
    return {**body, "pk": key[0], "sk": key[1]}


def typed(item):
    return {name: {"S": value} if isinstance(value, str) else {"N": str(value)}
            for name, value in item.items()}


def by_path(record):
    return record[0]


RULES = []


def operation(**choices):
    """Makes a rule whose arguments come from lists. One that has a `pick` needs an item to pick."""
    def applies(table):
        return "pick" not in choices or table.model.items

    def register(method):
        RULES.append((method, applies, choices))
        strategies = {name: st.sampled_from(values) for name, values in choices.items()}
        return precondition(applies)(rule(**strategies)(method))
    return register


class Table(RuleBasedStateMachine):
    """One run, in a table of its own. Each rule is one operation, checked as it is made."""

    def __init__(self, mount, number, trims=False):
        super().__init__()
        self.mount = mount
        self.name = f"table{number}"
        self.model = Reference()
        self.readers = []  # (descriptor, the item when it was opened)
        self.moments = []  # (directory, the model then, whether it has the side files too)
        self.trims = trims
        self.inherited = 0  # how many of the model's records were made before its branch
        (mount / self.name).mkdir()
        mount.write(f"{self.name}/.table.json", self.model.definition())

    def fork(self, name):
        twin = copy.copy(self)
        twin.mount, twin.model = self.mount.fork(name), copy.deepcopy(self.model)
        twin.readers, twin.moments, twin.inherited = [], [], len(self.model.records)
        return twin

    def run(self, chance, count, without=()):
        rules = [rule for rule in RULES if rule[0].__name__ not in without]
        for method, applies, choices in chance.choices(rules, k=count):
            if applies(self):
                method(self, **{name: chance.choice(values) for name, values in choices.items()})

    def path(self, key, step=""):
        return f"{self.name}/{partition_name(key[0])}/{step}{item_name(key[1])}"

    def existing(self, pick):
        return sorted(self.model.items)[pick % len(self.model.items)]

    def enter(self, pk):
        if pk not in self.model.partitions():
            (self.mount / self.name / partition_name(pk)).mkdir()
            self.model.kept.add(pk)

    def removed_by_path(self, key):
        self.model.set(key, None)
        if not self.model.partition(key[0]):
            self.model.kept.add(key[0])

    def removed_otherwise(self, key, may_stay):
        """Where either is right, the mount says whether the emptied partition is still there."""
        if self.model.items.get(key) and len(self.model.partition(key[0])) == 1 and may_stay:
            stays = (self.mount / self.name / partition_name(key[0])).exists()
            (self.model.kept.add if stays else self.model.kept.discard)(key[0])
        self.model.set(key, None)

    def api(self, operation, **request):
        response = self.mount.api(operation, {"TableName": self.name, **request})
        assert "__type" not in response
        return response

    @operation(key=KEYS, body=BODIES, step=["", "", ".clobber/"])
    def put(self, key, body, step):
        self.enter(key[0])
        self.mount.write(self.path(key, step), whole(key, body))
        self.model.set(key, body)

    @operation(pick=PICKS, text=["{", "[]", '{"n": "text"}', '{"sk": "other"}', "{}{}"])
    def put_bad_item(self, pick, text):
        with fails(errno.EINVAL):
            self.mount.write(self.path(self.existing(pick)), text)

    @operation(pick=PICKS, body=BODIES, n=NUMBERS)
    def put_if(self, pick, body, n):
        key = self.existing(pick)
        holds = self.model.items[key].get("n", n) <= n
        with contextlib.nullcontext() if holds else fails(errno.ECANCELED):
            self.mount.write(self.path(key, f".if/NOT n > {n}/"), whole(key, body))
            self.model.set(key, body)

    @operation(key=KEYS, body=BODIES)
    def merge(self, key, body):
        self.enter(key[0])
        patch = whole(key, {"g": None, **body})
        self.mount.write(self.path(key, ".update/"), patch)
        merged = {**self.model.items.get(key, {}), **patch}
        self.model.set(key, {name: value for name, value in merged.items() if value is not None})

    @operation(pick=PICKS, n=NUMBERS)
    def add(self, pick, n):
        key = self.existing(pick)
        self.mount.write(self.path(key, ".apply/"), f"ADD n {n}\n")
        item = self.model.items[key]
        self.model.set(key, {**item, "n": item.get("n", 0) + n})

    @operation(pick=PICKS)
    def unlink(self, pick):
        key = self.existing(pick)
        (self.mount / self.path(key)).unlink()
        self.removed_by_path(key)

    @operation(pick=PICKS, pk=HASHES, sk=SHORT_SORTS)
    def move(self, pick, pk, sk):
        source = self.existing(pick)
        if len(pk) > 255 and not self.model.partition(pk):
            return  # a cut name cannot say which key it stands for
        self.enter(pk)
        os.rename(self.mount / self.path(source), self.mount / self.path((pk, sk)))
        if source != (pk, sk):
            self.model.set((pk, sk), self.model.items[source])
            self.removed_by_path(source)

    @operation(pick=PICKS, name=SIDE_NAMES)
    def move_aside(self, pick, name):
        key = self.existing(pick)
        self.model.side_files[name] = self.mount.text(self.path(key))
        os.rename(self.mount / self.path(key), self.mount / self.name / name)
        self.removed_by_path(key)

    @operation(key=KEYS, body=BODIES, name=SIDE_NAMES)
    def put_by_rename(self, key, body, name):
        self.enter(key[0])
        self.mount.write(f"{self.name}/{name}", whole(key, body))
        os.rename(self.mount / self.name / name, self.mount / self.path(key))
        self.model.side_files.pop(name, None)
        self.model.set(key, body)

    @operation(pk=HASHES)
    def rmdir(self, pk):
        code = (errno.ENOTEMPTY if self.model.partition(pk)
                else None if pk in self.model.kept else errno.ENOENT)
        with fails(code) if code else contextlib.nullcontext():
            (self.mount / self.name / partition_name(pk)).rmdir()
            self.model.kept.remove(pk)

    @operation(pick=PICKS, key=KEYS, body=BODIES, holds=EITHER)
    def transact(self, pick, key, body, holds):
        doomed = self.existing(pick)
        actions = [{"put": self.path(key), "item": whole(key, body)},
                   {"delete": self.path(doomed), "if": f"{'' if holds else 'NOT '}size(pk) > 0"}]
        code = errno.EINVAL if key == doomed else None if holds else errno.ECANCELED
        with fails(code) if code else contextlib.nullcontext():
            self.mount.write(".transact", actions)
            self.model.set(key, body)
            self.removed_otherwise(doomed, may_stay=True)

    @operation(key=KEYS, body=BODIES)
    def import_line(self, key, body):
        self.mount.write(f"{self.name}/.import", whole(key, body))
        self.model.set(key, body)

    @operation(key=KEYS, body=BODIES)
    def api_put(self, key, body):
        old = self.model.items.get(key)
        response = self.api("PutItem", Item=typed(whole(key, body)), ReturnValues="ALL_OLD")
        assert response.get("Attributes") == (old and typed(old))
        self.model.set(key, body)

    @operation(pick=PICKS)
    def api_delete(self, pick):
        key = self.existing(pick)
        self.api("DeleteItem", Key=typed(whole(key, {})))
        self.removed_otherwise(key, may_stay=key[0] in self.model.kept)

    def execute(self, statement, *parameters, **more):
        """The response to a statement, in which TABLE stands for the table's name."""
        values = list(typed(dict(enumerate(parameters))).values())
        return self.mount.api("ExecuteStatement", {
            "Statement": statement.replace("TABLE", self.name), "Parameters": values, **more})

    @operation(key=KEYS, body=BODIES)
    def insert_statement(self, key, body):
        item = whole(key, body)
        members = ", ".join(f"'{name}': ?" for name in item)
        response = self.execute(f"INSERT INTO TABLE VALUE {{{members}}}", *item.values())
        if key in self.model.items:
            assert response["__type"].endswith("#DuplicateItemException")
        else:
            assert response == {"Items": []}
            self.model.set(key, body)

    @operation(pick=PICKS, other=[None, None, None, *KEYS[::9]], n=NUMBERS, unless=NUMBERS)
    def update_statement(self, pick, other, n, unless):
        key = other or self.existing(pick)
        response = self.execute("UPDATE TABLE SET n = ? REMOVE g WHERE pk = ? AND sk = ? AND n <> ?"
                                " RETURNING ALL NEW *", n, *key, unless)
        if key in self.model.items and self.model.items[key].get("n") != unless:
            assert response == {"Items": [typed(whole(key, {"n": n}))]}
            self.model.set(key, {"n": n})
        else:
            assert response["__type"].endswith("#ConditionalCheckFailedException")

    @operation(pick=PICKS, other=[None, *KEYS[::20]])
    def delete_statement(self, pick, other):
        key = other or self.existing(pick)
        old = self.model.items.get(key)
        response = self.execute("DELETE FROM TABLE WHERE sk = ? AND pk = ? RETURNING ALL OLD *",
                                *key[::-1])
        assert response == {"Items": [typed(old)] if old else []}
        self.removed_otherwise(key, may_stay=key[0] in self.model.kept)

    @operation(pick=PICKS, pk=HASHES, low=SORTS, high=SORTS, n=NUMBERS, limit=range(1, 5),
               reverse=EITHER)
    def select_statement(self, pick, pk, low, high, n, limit, reverse):
        pks = sorted({self.existing(pick)[0], pk})
        low, high = sorted([low, high])
        way = "DESC" if reverse else "ASC"
        found, more = [], {}
        while more is not None:
            page = self.execute(
                f"SELECT * FROM TABLE WHERE pk IN [{', '.join('?' * len(pks))}] AND n <> ?"
                f" AND (sk <= ? OR sk > ?) ORDER BY pk {way}, sk {way}",
                *pks, n, low, high, Limit=limit, **more)
            assert len(page["Items"]) <= limit
            found += page["Items"]
            more = {"NextToken": page["NextToken"]} if "NextToken" in page else None
        assert found[::-1 if reverse else 1] == [
            typed(item) for each in pks for item in self.model.partition(each)
            if item.get("n") != n and not low < item["sk"] <= high]

    @operation(key=KEYS)
    def read(self, key):
        with contextlib.nullcontext() if key in self.model.items else fails(errno.ENOENT):
            size = os.stat(self.mount / self.path(key)).st_size
            text = (self.mount / self.path(key)).read_bytes()
            assert (parse(text), size) == (self.model.items.get(key), len(text))

    @operation(pick=PICKS)
    def open_and_read_later(self, pick):
        key = self.existing(pick)
        self.readers.append((os.open(self.mount / self.path(key), os.O_RDONLY),
                             self.model.items[key]))

    @operation()
    def finish_reading(self):
        while self.readers:
            descriptor, item = self.readers.pop()
            with open(descriptor) as file:
                assert parse(file.read()) == item

    @operation()
    def list_directories(self):
        names = self.mount.ls(self.name)
        assert sorted(name for name in names if name[0] == ".") == sorted(
            [".table.json", *self.model.side_files])
        found, expected = [name for name in names if name[0] != "."], self.model.partition_names()
        assert sorted(found) == sorted(expected)
        keyless = {partition_name(pk) for pk in self.model.partitions()
                   if pk.startswith(LONG) and not self.model.partition(pk)}
        assert ([name for name in found if name not in keyless]
                == [name for name in expected if name not in keyless])
        for pk in self.model.partitions():
            assert self.mount.ls(f"{self.name}/{partition_name(pk)}") == self.model.item_names(pk)

    @operation(pick=PICKS, step=list(BOUNDS), n=NUMBERS, limit=range(1, 5),
               bound=[*SHORT_SORTS, "x", "y"], reverse=EITHER)
    def query(self, pick, step, bound, n, limit, reverse):
        pk = self.existing(pick)[0]
        found = [item for item in self.model.partition(pk)
                 if BOUNDS[step](item["sk"], bound) and item.get("n") != n]
        expected = found[::-1 if reverse else 1][:limit]
        directory = (f"{self.name}/{partition_name(pk)}/{step.format(spell(bound, also='.'))}"
                     f"/.where/n <> {n}/.limit/{limit}{'/.reverse' if reverse else ''}")
        assert self.mount.items(directory) == expected
        assert self.mount.ls(directory) == [item_name(item["sk"]) for item in expected]

    @operation(pick=PICKS, step=list(BOUNDS), bound=[*SHORT_SORTS, "x", "y"], reverse=EITHER)
    def query_by_several(self, pick, step, bound, reverse):
        entries = [item for _, item in self.model.index("several")]
        if "several" not in self.model.indexes or not entries:
            return
        wait_for(self.is_backfilled)
        index = f"{self.name}/.index/several"
        assert self.mount.ls(index) == list(dict.fromkeys(
            joined_name(item["g"], item["pk"]) for item in entries))
        fixed = {name: entries[pick % len(entries)][name] for name in ("g", "pk", "n")}
        alike = [item for item in entries if fixed.items() <= item.items()][::-1 if reverse else 1]
        expected = [item for item in alike if BOUNDS[step](item["sk"], bound)]
        start, slash, end = step.format(spell(bound, also=".,")).rpartition("/")
        directory = (f"{index}/{joined_name(fixed['g'], fixed['pk'])}/"
                     f"{start}{slash}{fixed['n']},{end}{'/.reverse' if reverse else ''}")
        names = [entry_name(item["n"], item["sk"]) for item in expected]
        assert self.mount.ls(directory) == names
        assert [self.mount.json(f"{directory}/{name}") for name in names] == expected
        assert self.api(
            "Query", IndexName="several", KeyConditionExpression="n = :n AND pk = :pk AND g = :g",
            ExpressionAttributeValues={f":{name}": value for name, value in typed(fixed).items()},
            ScanIndexForward=not reverse)["Items"] == [typed(item) for item in alike]

    @operation(name=["by_g", "inverted", "several"])
    def add_or_drop_index(self, name):
        self.model.indexes ^= {name}
        self.mount.write(f"{self.name}/.table.json", self.model.definition())

    def is_backfilled(self):
        table = self.api("DescribeTable")["Table"]
        return all(index["IndexStatus"] == "ACTIVE"
                   for index in table.get("GlobalSecondaryIndexes", []))

    @operation()
    def read_indexes(self):
        wait_for(self.is_backfilled)
        assert set(self.mount.ls(f"{self.name}/.index")) == self.model.indexes
        for name in self.model.indexes:
            directory = f"{self.name}/.index/{name}/.scan"
            entries = zip(self.mount.ls(directory), self.mount.items(directory), strict=True)
            assert list(entries) == self.model.index(name)

    @operation(form=[".at/{time}/{table}", "{table}/.at/{time}", "{table}/.at/{seq}",
                     ".at/{now}/{table}"])
    def note_moment(self, form):
        """A seq says when the items were so, but not which of the other changes came before."""
        wait_for(self.is_backfilled)  # else the moment has no whole index to read
        time = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="microseconds")
        now = os.readlink(self.mount / ".at/now") if "{now}" in form else None
        directory = form.format(table=self.name, time=time, now=now, seq=len(self.model.records))
        self.moments.append((directory, copy.deepcopy(self.model), "{seq}" not in form))

    def assert_moment(self, directory, model, exact):
        items = [model.items[key] for key in sorted(model.items)]
        assert self.mount.items(directory) == items
        assert self.mount.status(directory)["items"] == len(items)
        for key, item in model.items.items():
            assert self.mount.json(f"{directory}/{item_path(*key)}") == item
        for name in model.indexes if exact else ["by_n"]:
            index = f"{directory}/.index/{name}"
            if self.mount.status(directory)["indexes"][name]["state"] == "backfilling":
                with self.mount.refuses(errno.EBUSY, "backfilling"):
                    self.mount.items(index)
            else:
                assert self.mount.items(index) == [item for _, item in model.index(name)]
        if exact:
            assert self.mount.json(f"{directory}/.table.json") == model.definition()
            assert sorted(self.mount.ls(directory)) == sorted(
                [".table.json", *model.side_files, *model.partition_names()])
            for name, text in model.side_files.items():
                assert self.mount.text(f"{directory}/{name}") == text

    @operation(which=PICKS)
    def look_back(self, which):
        self.read_past(which)

    def read_past(self, which):
        """A moment is whole or, where the history is trimmed, refused at its door."""
        if self.moments:
            moment = self.moments[which % len(self.moments)]
            try:
                os.stat(self.mount / moment[0])
            except OSError as error:
                assert self.trims and error.errno == errno.ERANGE
                return False
            self.assert_moment(*moment)
        return True

    @operation(pick=PICKS)
    def read_item_history(self, pick):
        path = item_path(*self.existing(pick))
        found = [(path, record.get("old"), record.get("new"))
                 for record in self.mount.lines(f"{self.name}/.history/{path}")]
        wanted = [record for record in self.model.records[self.inherited:] if record[0] == path]
        assert found == (wanted[len(wanted) - len(found):] if self.trims else wanted)

    @operation(how=range(16))
    def sometimes_remount(self, how):
        if how in (7, 8):
            self.finish_reading()
            if how == 7:
                self.mount.kill()
            self.mount.remount()

    def assert_stream_is_the_history(self):
        """The records of one transaction may come in any order, but those of one key may not."""
        stream = self.mount.stream(self.name)
        assert [record["seq"] - self.inherited for record in stream] == list(
            range(1, len(stream) + 1))
        records = [(record["path"].split("/", 1)[1], record.get("old"), record.get("new"))
                   for record in stream]
        assert sorted(records, key=by_path) == sorted(self.model.records[self.inherited:],
                                                      key=by_path)

    def teardown(self):
        try:
            self.finish_reading()
            self.list_directories()
            self.read_indexes()
            self.assert_stream_is_the_history()
            for which in range(0, len(self.moments), 3):
                self.read_past(which)
            for key in self.model.items:
                self.read(key)
            for name, text in self.model.side_files.items():
                assert self.mount.text(f"{self.name}/{name}") == text
            assert self.mount.status(self.name)["items"] == len(self.model.items)
        finally:
            for descriptor, _ in self.readers:
                os.close(descriptor)


@pytest.mark.timeout(900)
def test_mount_agrees_with_the_reference_in_runs_that_shrink(daemons):
    mount = daemons.mount(listen=False)
    numbers = itertools.count()
    settings = hypothesis.settings(max_examples=20, stateful_step_count=40, deadline=None,
                                   database=None, report_multiple_bugs=False,
                                   suppress_health_check=list(hypothesis.HealthCheck))
    run_state_machine_as_test(hypothesis.seed(SEED)(lambda: Table(mount, next(numbers))),
                              settings=settings)


@pytest.mark.timeout(scaled(900))
@pytest.mark.parametrize("share", range(SHARES))
def test_mount_agrees_with_the_reference_in_long_runs(daemons, share):
    """Hypothesis takes far longer to choose an operation than ddbfs to do it, so these do without.
    As there, each run leaves some rules out."""
    mount = daemons.mount(listen=False)
    chance = random.Random(SEED * SHARES + share)
    done = 0
    while done < OPERATIONS / SHARES:
        table = Table(mount, done)
        rules = chance.sample(RULES, chance.randint(len(RULES) // 2, len(RULES)))
        for method, applies, choices in chance.choices(rules, k=RUN_LENGTH):
            if applies(table):
                method(table, **{name: chance.choice(values) for name, values in choices.items()})
                done += 1
        table.teardown()
        shutil.rmtree(mount / table.name)
    print(f"{done} operations agreed")


@pytest.mark.timeout(scaled(900))
def test_past_moments_agree_with_the_reference_across_remounts_and_trims(daemons):
    """It runs until the first moments have been trimmed while later ones are kept."""
    table = Table(daemons.mount("--retention", "2", listen=False), 0, trims=True)
    chance = random.Random(SEED)
    rounds = 0
    while rounds < scaled(8) or table.read_past(0):
        rounds += 1
        table.run(chance, 30)
        table.note_moment(".at/{now}/{table}")
        table.put(chance.choice(KEYS), chance.choice(BODIES), "")
        assert table.read_past(-1)
        if rounds % 2:
            table.sometimes_remount(chance.choice([7, 8]))
        for back in range(1, 6):
            table.read_past(-back)
    table.finish_reading()


def item_texts(table):
    """A branch's diff counts a change of layout too, of which the reference knows nothing."""
    return {key: table.mount.text(table.path(key)) for key in table.model.items}


def merge_and_undo(main, branch, base):
    """Conflicts are settled in the branch, by taking the main side's item or definition."""
    sides = base, main.model, branch.model
    _, conflicts = merge_items(*(side.items for side in sides))
    expected = [(main.path(key), name) for key, name in conflicts]
    if len({frozenset(side.indexes) for side in sides}) == 3:
        expected.append((main.name, ""))
    assert sorted((line["path"], line.get("attribute", ""))
                  for line in branch.mount.lines(".conflicts")) == sorted(expected)
    if expected:
        assert ddbfs("merge", branch.mount, check=False).returncode == 1
        main.assert_stream_is_the_history()
    for key in {key for key, _ in conflicts}:
        if key in main.model.items:
            branch.import_line(key, main.model.items[key])
        else:
            branch.unlink(sorted(branch.model.items).index(key))
    if (main.name, "") in expected:
        for name in main.model.indexes ^ branch.model.indexes:
            branch.add_or_drop_index(name)

    before = dict(main.model.items)
    seq = len(main.model.records)
    ddbfs("merge", branch.mount)
    merged, _ = merge_items(*(side.items for side in sides))
    for key in merged.keys() | before.keys():
        main.model.set(key, merged.get(key))
    for name in "indexes", "side_files":
        if getattr(branch.model, name) != getattr(base, name):
            setattr(main.model, name, getattr(branch.model, name))
    main.read_indexes()
    main.assert_stream_is_the_history()
    assert main.mount.items(main.name) == [merged[key] for key in sorted(merged)]
    assert {name: main.mount.text(f"{main.name}/{name}") for name in main.mount.ls(main.name)
            if name in SIDE_NAMES} == main.model.side_files
    if len(main.model.records) > seq:
        ddbfs("undo", main.mount / main.name, f"{seq + 1}..{len(main.model.records)}")
    assert main.mount.items(main.name) == [before[key] for key in sorted(before)]
    return bool(expected)


@pytest.mark.timeout(scaled(900))
@pytest.mark.parametrize("share", range(SHARES))
def test_branches_and_their_merges_agree_with_the_reference(daemons, share):
    """The reference has no rule for side files that both sides change, so only one does."""
    mount = daemons.mount(listen=False)
    chance = random.Random(SEED * SHARES + share)
    never = ["sometimes_remount", "open_and_read_later"]
    in_conflict = 0
    numbers = range(share, scaled(5), SHARES)
    for number in numbers:
        main = Table(mount, number)
        main.run(chance, 100, never)
        base = copy.deepcopy(main.model)
        base_texts = item_texts(main)
        branch = main.fork("fork")
        for _ in range(chance.randint(1, 4)):
            main.run(chance, 25, [*never, "move_aside", "put_by_rename"])
            branch.run(chance, 25, never)
            main.sometimes_remount(chance.randrange(16))
        main.teardown()
        branch.teardown()
        texts = item_texts(branch)
        assert {line["path"]: (line.get("old"), line.get("new"))
                for line in branch.mount.lines(".diff") if "keys" in line} == {
            main.path(key): (base.items.get(key), branch.model.items.get(key))
            for key in KEYS if base_texts.get(key) != texts.get(key)}
        in_conflict += merge_and_undo(main, branch, base)
        branch.teardown()
        branch.mount.path.rmdir()
        shutil.rmtree(mount / main.name)
    print(f"{len(numbers)} merges agreed, {in_conflict} of them after conflicts")
