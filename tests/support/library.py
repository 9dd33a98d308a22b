"""A small table of books with an index of each kind, and what must be true of any such table."""

import json

from support.names import entry_name, item_path

DEFINITION = {
    "hash": "category",
    "sort": "title",
    "indexes": {
        "by_author": {"hash": "author", "sort": "year:N"},
        "by_price": {"local": True, "sort": "price:N", "project": ["author"]},
    },
}

BOOKS = [dict(zip(("category", "title", "author", "year", "price"), row)) for row in [
    ("fiction", "Dune", "Frank Herbert", 1965, 10),
    ("fiction", "Emma", "Jane Austen", 1815, 7),
    ("fiction", "Persuasion", "Jane Austen", 1817, 8),
    ("programming", "Analysis Patterns", "Martin Fowler", 1996, 55),
    ("programming", "Clean Code", "Robert Martin", 2008, 33),
    ("programming", "Mastering Regular Expressions", "Jeffrey Friedl", 1997, 29),
    ("programming", "NoSQL Distilled", "Martin Fowler", 2012, 25),
    ("programming", "Refactoring", "Martin Fowler", 1999, 48),
    ("programming", "SICP", "Harold Abelson", 1985, 100),
]]

DUNE = "books/fiction/Dune.json"


def book(title, **changes):
    return {**next(each for each in BOOKS if each["title"] == title), **changes}


def book_path(item):
    return "books/" + item_path(item["category"], item["title"])


def titles(items):
    return [item["title"] for item in items]


def stock(mount, **settings):
    """Makes the table `books`, one indented file for each of BOOKS. Returns the mount."""
    mount.table("books", **DEFINITION, **settings)
    for item in BOOKS:
        mount.put(book_path(item), json.dumps(item, indent=2) + "\n")
    return mount


def changes(mount):
    """The events of `books` since stock()."""
    return mount.events("books", since=len(BOOKS))


def by_key(item):
    return item["category"].encode(), item["title"].encode()


def replay(records):
    """The items that a whole stream leads to, by path. Each old image must be the one before."""
    items = {}
    for seq, record in enumerate(records, 1):
        assert record["seq"] == seq
        assert record.get("old") == items.pop(record["path"], None)
        if record["event"] != "REMOVE":
            items[record["path"]] = record["new"]
    return items


def assert_holds(mount, expected):
    """The files, both indexes, the count and the replayed stream all show just these books."""
    expected = sorted(expected, key=by_key)
    assert sorted(mount.items("books"), key=by_key) == expected
    assert [mount.json(book_path(item)) for item in expected] == expected
    assert mount.status("books")["items"] == len(expected)
    assert replay(mount.stream("books")) == {book_path(item): item for item in expected}
    assert sorted(mount.ls("books/.index/by_author/.scan")) == sorted(
        entry_name(item["author"], item["year"], item["category"], item["title"])
        for item in expected if "author" in item and "year" in item)
    assert sorted(mount.items("books/.index/by_price"), key=by_key) == [
        {name: item[name] for name in ("category", "title", "price", "author") if name in item}
        for item in expected if "price" in item]


def assert_only_dune_changed(mount, **attributes):
    """One MODIFY gave Dune these attributes, and nothing else has happened since stock()."""
    assert changes(mount) == [("MODIFY", "fiction/Dune.json")]
    assert_holds(mount, [book("Dune", **attributes), *BOOKS[1:]])


def assert_untouched(mount):
    assert changes(mount) == []
    assert_holds(mount, BOOKS)
