"""One change of each kind that a mount can store, for a mount that holds support/library.py."""

from support import trees

# Shell commands, each of which builds on those before it.
CHANGES = [
    "mkdir films",
    "/bin/echo {} > films/Alien.json",
    """/bin/echo '{"hash": "title"}' > films/.table.json""",
    "/bin/echo 'SET year = 1979' > films/.apply/Alien.json",
    """/bin/echo '{"rating": 5}' > films/.update/Alien.json""",
    """/bin/echo '{"title": "Brazil"}' > films/.import""",
    """/bin/echo '{"hash": "title", "indexes": {"all": {"hash": "a"}}}' > films/.table.json""",
    "chmod 600 films/Alien.json",
    "mv films/Alien.json films/Alien.json~",
    "mkdir films/.drafts",
    "/bin/echo text > films/.drafts/notes",
    "mv films movies",
    "mkdir books/poetry",
    "chmod 700 books/poetry",
    "rmdir books/poetry",
    "unlink movies/Alien.json~",
    "unlink movies/Brazil.json",
    "unlink movies/.drafts/notes",
    "rmdir movies/.drafts",
    "rmdir movies",
]


def appearance(mount):
    """Every path, with its mode and a file's bytes."""
    return {name: (oct((mount / name).stat().st_mode), content)
            for name, content in trees.contents(mount).items()}
