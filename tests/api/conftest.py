import pytest

from api.calls import index, table


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def things(client):
    """A client of a server that has the table `things`, keyed by `pk`."""
    client.create_table(**table())
    return client


@pytest.fixture
def indexed(client):
    """The same, keyed by `pk` and `sk`, with two indexes that hold only keys."""
    client.create_table(**table(
        keys=("pk", "sk"),
        LocalSecondaryIndexes=[index("by_tag", "pk", "tag", project="KEYS_ONLY")],
        GlobalSecondaryIndexes=[index("by_kind", "kind", project="KEYS_ONLY")]))
    return client
