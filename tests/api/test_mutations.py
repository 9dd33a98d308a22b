"""The fuzzer's requests with their parts swapped about, which gets further than changing bytes."""

import json
import random
from pathlib import Path

from api.calls import connect, head, index, receive, table
from support.soak import SEED, scaled

SEEDS = Path(__file__).parents[1] / "fuzz/seeds/api"
ODD = [None, True, False, 0, -1, 2, 1.5, 2**63 - 1, 1e300, "", "a\0b", "%s%n", "é" * 300, [], {}]


def parts(value):
    """Each (container, key) in `value`."""
    if isinstance(value, (dict, list)):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from parts(value[key])


def mutate(request, pool, chance):
    container, key = chance.choice([*parts(request)] or [(request, "TableName")])
    name, other = json.loads(chance.choice(pool))
    match chance.randrange(5):
        case 0:
            container[key] = json.loads(json.dumps(chance.choice(ODD)))
        case 1:
            container[key] = other
        case 2 if isinstance(container, list):
            container.append(container[key])
        case 2 | 3 if isinstance(container, dict):
            container[str(name)] = other
        case _ if container:
            del container[key]


def test_no_mutated_request_is_an_internal_error(server):
    scripts = [[line.split(" ", 1) for line in seed.read_text().splitlines()]
               for seed in sorted(SEEDS.iterdir())]
    pool = [json.dumps([key, container[key]]) for script in scripts for _, body in script
            for container, key in parts(json.loads(body))]
    chance = random.Random(SEED)
    known, statuses = {}, set()
    with connect(server) as connection:
        def call(operation, request):
            body = json.dumps(request).encode()
            connection.sendall(head(operation, len(body)) + body)
            answer = receive(connection)
            assert answer.status in (200, 400), (operation, request, answer.body)
            known.update((key, container[key]) for container, key in parts(answer.body))
            return answer.status

        for _ in range(scaled(150)):
            call("CreateTable", table(keys=("pk", "sk"), LocalSecondaryIndexes=[
                index("by_tag", "pk", "tag", project="KEYS_ONLY")]))
            for operation, body in chance.choice(scripts):
                request = {name: known.get(name) if value == "?" else value
                           for name, value in json.loads(body).items()}
                for _ in range(chance.randrange(3)):
                    mutate(request, pool, chance)
                statuses.add(call(operation, request))
    assert statuses == {200, 400}
