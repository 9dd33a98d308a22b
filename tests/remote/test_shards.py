"""A table's stream, read across its shards. The proxy plays a stream that has several."""

import errno

from support import shell
from support.remote import refusal


class Stream:
    """Each shard is a list of pages, and each page a list of (key, second)."""

    def __init__(self, proxy):
        self.shards = {}
        proxy.spoil("DescribeStream", self.describe)
        proxy.spoil("GetShardIterator", self.iterator)
        proxy.spoil("GetRecords", self.records)

    def add(self, name, pages, parent=None, closed=False):
        self.shards[name] = {"pages": pages, "parent": parent, "closed": closed}

    def describe(self, request):
        """One shard a page, in the order in which they were added."""
        names = list(self.shards)
        after = request.body.get("ExclusiveStartShardId")
        name = names[names.index(after) + 1 if after else 0]
        shard = self.shards[name]
        end = {"EndingSequenceNumber": "9"} if shard["closed"] else {}
        described = {"ShardId": name, "ParentShardId": shard["parent"], "SequenceNumberRange": end}
        return 200, {"StreamDescription": {
            "Shards": [described], "LastEvaluatedShardId": None if name == names[-1] else name}}

    def iterator(self, request):
        page = int(request.body.get("SequenceNumber", -1)) + 1
        return 200, {"ShardIterator": f"{request.body['ShardId']} {page}"}

    def records(self, request):
        name, page = request.body["ShardIterator"].split()
        shard = self.shards[name]
        if int(page) == len(shard["pages"]):
            return 200, {"Records": [],
                         "NextShardIterator": None if shard["closed"] else f"{name} {page}"}
        return 200, {"NextShardIterator": f"{name} {int(page) + 1}", "Records": [
            {"eventName": "INSERT", "dynamodb": {"Keys": {"pk": {"S": key}}, "SequenceNumber": page,
                                                 "ApproximateCreationDateTime": second}}
            for key, second in shard["pages"][int(page)]]}


def keys(mount):
    return "".join(record["keys"]["pk"] for record in mount.stream("log"))


def test_parents_come_first_and_siblings_merge_by_time(own):
    own.table("log")
    stream = Stream(own.proxy)
    stream.add("left", [[("c", 2)], [], [("e", 5)]], parent="root")
    stream.add("right", [[], [], [], [("d", 3), ("f", 6)]], parent="root")
    stream.add("root", [[("a", 1)], [], [], [], [("b", 2)]], parent="expired", closed=True)
    assert keys(own) == "abcdef"
    assert [record["seq"] for record in own.stream("log")] == [1, 2, 3, 4, 5, 6]


def test_a_follower_goes_on_across_a_split_and_an_expired_iterator(own):
    own.table("log")
    stream = Stream(own.proxy)
    stream.add("root", [[("a", 1)]])
    assert keys(own) == "a"
    stream.add("child", [[("c", 3)]], parent="root")
    stream.add("root", [[("a", 1)], [("b", 2)]], closed=True)
    faults = iter([refusal("ExpiredIteratorException")])
    own.proxy.spoil("GetRecords", lambda request: next(faults, stream.records)(request))
    shell.wait_for(lambda: keys(own) != "a")
    assert keys(own) == "abc"


def test_records_that_were_missed_are_a_gap_that_since_reports(own):
    own.table("log")
    stream = Stream(own.proxy)
    stream.add("root", [[("a", 1)]])
    assert keys(own) == "a"
    stream.add("root", [[("z", 9)]])
    faults = iter([refusal("TrimmedDataAccessException")])
    own.proxy.spoil("GetRecords", lambda request: next(faults, stream.records)(request))
    shell.wait_for(lambda: keys(own) == "z")
    with own.refuses(errno.ERANGE):
        own.text("log/.since/1")


def test_tail_follows_the_writes_of_another_client(own, background):
    own.table("log")
    own.put("log/first.json")
    follower = background(["tail", "-s", "0.05", "-f", own / "log/.stream"])
    assert "first.json" in follower.stdout.readline()
    own.service.client.put_item(TableName="log", Item={"pk": {"S": "second"}})
    assert "second.json" in follower.stdout.readline()


def test_rewind_goes_no_further_back_than_the_stream(own):
    own.table("log", stream=False)
    own.put("log/a.json", {"n": 1})
    own.write("log/.table.json", {"hash": "pk"})
    own.put("log/a.json", {"n": 2})
    refused = shell.ddbfs("rewind", own / "log", "--to", "1h", check=False)
    assert "do not reach back" in refused.stderr and own.json("log/a.json")["n"] == 2
    shell.ddbfs("rewind", own / "log", "--to", "0")
    assert own.json("log/a.json")["n"] == 1


def test_rewind_goes_no_further_back_than_the_service_keeps_records(own):
    own.table("log")
    Stream(own.proxy).add("root", [])
    refused = shell.ddbfs("rewind", own / "log", "--to", "25h", check=False)
    assert "do not reach back" in refused.stderr
    assert "Nothing to rewind" in shell.ddbfs("rewind", own / "log", "--to", "23h").stdout
