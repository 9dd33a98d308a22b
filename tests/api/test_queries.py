"""Query and Scan."""

import pytest

from api.calls import item, load, refused, values

PARTITION = dict(TableName="things", KeyConditionExpression="pk = :pk", **values(pk="a"))


def pages(client, operation, size=None, **request):
    return list(client.get_paginator(operation).paginate(**request,
                                                         PaginationConfig={"PageSize": size}))


def numbers(found):
    return [int(each["sk"]["N"]) for page in found for each in page["Items"]]


@pytest.mark.parametrize("forward", [True, False])
def test_query_pages_cover_a_partition_in_order(indexed, forward):
    load(indexed, [item(pk=pk, sk=sk) for pk in "ab" for sk in range(-3, 9)])
    found = pages(indexed, "query", 4, **PARTITION, ScanIndexForward=forward)
    assert numbers(found) == sorted(range(-3, 9), reverse=not forward)
    assert [page["Count"] for page in found] == [4, 4, 4, 0]  # a full page always names a key


def test_limit_counts_items_read_and_not_items_shown(indexed):
    load(indexed, [item(pk="a", sk=sk, n=sk % 2) for sk in range(6)])
    page = indexed.query(**{**PARTITION, **values(pk="a", v=1)}, FilterExpression="n = :v", Limit=3)
    assert (page["Count"], page["ScannedCount"]) == (1, 3)
    assert page["LastEvaluatedKey"] == item(pk="a", sk=2)


def test_page_ends_after_a_megabyte(indexed):
    load(indexed, [item(pk="a", sk=sk, text="x" * 300_000) for sk in range(6)])
    found = pages(indexed, "query", **PARTITION, ProjectionExpression="sk")
    assert [page["Count"] for page in found] == [4, 2]


def test_index_pages_resume_among_equal_index_keys(indexed):
    load(indexed, [item(pk="a", sk=sk, kind="k") for sk in range(7)])
    found = pages(indexed, "query", 2, TableName="things", IndexName="by_kind",
                  KeyConditionExpression="kind = :k", **values(k="k"))
    assert sorted(numbers(found)) == list(range(7))


def test_segments_share_out_every_item_once(indexed):
    load(indexed, [item(pk=str(sk), sk=sk) for sk in range(60)])
    parts = [numbers(pages(indexed, "scan", 7, TableName="things", Segment=part, TotalSegments=3))
             for part in range(3)]
    assert all(parts)
    assert sorted(sum(parts, [])) == list(range(60))
    with refused("ValidationException", "correct Segment. TotalSegments: 3 Segment: 1"):
        indexed.scan(TableName="things", Segment=1, TotalSegments=3,
                     ExclusiveStartKey=item(pk=str(parts[0][0]), sk=parts[0][0]))


def test_local_index_fetches_what_it_lacks_and_shows_only_what_is_asked(indexed):
    whole = item(pk="a", sk=1, tag="t", extra=1)
    load(indexed, [whole, item(pk="a", sk=2, tag="u")])

    def first(**more):
        return indexed.query(**PARTITION, IndexName="by_tag", **more)["Items"][0]

    assert first() == item(pk="a", sk=1, tag="t")
    assert first(Select="ALL_ATTRIBUTES") == whole
    assert first(ProjectionExpression="extra") == item(extra=1)
    assert first(FilterExpression="attribute_exists(extra)") == item(pk="a", sk=1, tag="t")


def test_global_index_refuses_what_it_does_not_hold(indexed):
    for more, words in [
        ({"Select": "ALL_ATTRIBUTES"}, "its projection type is not ALL"),
        ({"ProjectionExpression": "pk, extra.deep"}, "by_kind does not project [extra]"),
        ({"FilterExpression": "extra = :k"}, "filter attributes: [extra]"),
        ({"ConsistentRead": True}, "not supported on global secondary indexes"),
    ]:
        with refused("ValidationException", words):
            indexed.query(TableName="things", IndexName="by_kind",
                          KeyConditionExpression="kind = :k", **values(k="k"), **more)


def test_starting_key_must_belong_to_the_query(indexed):
    for key, words in [
        (item(pk="a"), "The provided starting key is invalid"),
        (item(pk="b", sk=9), "outside query boundaries"),
        (item(pk="a", sk=1), "does not match the range key predicate"),
    ]:
        with refused("ValidationException", words):
            indexed.query(TableName="things", KeyConditionExpression="pk = :pk AND sk > :low",
                          **values(pk="a", low=5), ExclusiveStartKey=key)
